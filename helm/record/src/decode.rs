//! From a Secret's payload to a release.

use std::io::Read;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use flate2::bufread::MultiGzDecoder;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};

use crate::fields::{Bytes, nullable};
use crate::time::or_never;
use crate::{
    Bulk, Chart, ChartFiles, ChartHead, File, Lock, MAX_JSON, Map, Metadata, Release, Time, gzip,
};

/// Why a payload is not a release. No message quotes the record, which holds secrets.
#[derive(Debug, thiserror::Error)]
pub enum DecodeError {
    /// The payload is not base64.
    #[error("the release record is not base64: {0}")]
    Base64(#[from] base64::DecodeError),
    /// The gzip stream is cut short or altered.
    #[error("the release record cannot be decompressed: {0}")]
    Gzip(#[from] std::io::Error),
    /// It unpacks to more than [`MAX_JSON`].
    #[error("the release record unpacks to more than {} MiB", MAX_JSON >> 20)]
    TooLarge,
    /// Its JSON is broken, or has another shape.
    #[error("the release record {problem} (line {line}, column {column} of its JSON)")]
    Json {
        /// What is wrong.
        problem: &'static str,
        /// From 1.
        line: usize,
        /// From 1.
        column: usize,
    },
}

impl Release {
    /// Reads the value of a Secret's `release` key.
    pub fn decode(payload: &[u8]) -> Result<Self, DecodeError> {
        decode(payload)
    }
}

impl Release<ChartHead> {
    /// Reads what the digests cover, and skips the chart's files and values.
    pub fn decode_light(payload: &[u8]) -> Result<Self, DecodeError> {
        decode(payload)
    }
}

fn decode<T: DeserializeOwned>(payload: &[u8]) -> Result<T, DecodeError> {
    serde_json::from_slice(&unpack(payload)?).map_err(|error| DecodeError::Json {
        problem: if error.is_data() {
            "has a field that Helm would not write"
        } else {
            "is not valid JSON"
        },
        line: error.line(),
        column: error.column(),
    })
}

fn unpack(payload: &[u8]) -> Result<Vec<u8>, DecodeError> {
    // Go skips line breaks, which a record mended with the `base64` command has.
    let packed = if payload.contains(&b'\n') {
        let mut joined = payload.to_vec();
        joined.retain(|byte| !matches!(byte, b'\r' | b'\n'));
        BASE64_STANDARD.decode(joined)?
    } else {
        BASE64_STANDARD.decode(payload)?
    };
    if !packed.starts_with(&gzip::MAGIC) {
        return Ok(packed);
    }
    // The stream ends with its plain size. That may be a lie, so it only saves growing the buffer.
    let stated = packed.last_chunk().copied().map_or(0, u32::from_le_bytes) as usize;
    let mut json = Vec::with_capacity(stated.min(packed.len() * 32) + 64);
    MultiGzDecoder::new(&*packed)
        .take(MAX_JSON as u64 + 1)
        .read_to_end(&mut json)?;
    if json.len() > MAX_JSON {
        return Err(DecodeError::TooLarge);
    }
    Ok(json)
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct StoredChart {
    #[serde(deserialize_with = "nullable")]
    metadata: Metadata,
    lock: Option<Lock>,
    #[serde(deserialize_with = "nullable")]
    templates: Vec<File>,
    #[serde(deserialize_with = "nullable")]
    values: Bulk<Map>,
    schema: Option<Bytes>,
    #[serde(deserialize_with = "or_never")]
    schemamodtime: Option<Time>,
    #[serde(deserialize_with = "nullable")]
    files: Vec<File>,
    #[serde(deserialize_with = "or_never")]
    modtime: Option<Time>,
    #[serde(flatten)]
    unknown: Map,
}

impl<'de> Deserialize<'de> for Chart {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let stored = StoredChart::deserialize(input)?;
        Ok(Self {
            metadata: stored.metadata,
            values: stored.values,
            files: Bulk::from(ChartFiles {
                lock: stored.lock,
                templates: stored.templates,
                schema: stored.schema.map(|schema| schema.0),
                schema_modtime: stored.schemamodtime,
                files: stored.files,
                modtime: stored.modtime,
            }),
            unknown: stored.unknown,
        })
    }
}
