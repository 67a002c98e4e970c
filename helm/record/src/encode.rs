//! From a release to a Secret's payload.
//!
//! An action writes its record several times, changing only `info` and the hooks' runs. So the JSON
//! is cut into a small head and four large parts, each of which is compressed once:
//!
//! ```text
//! {HEAD,"chart":{METADATA  ,FILES  ,"values":VALUES}  ,"config":CONFIG  ,"manifest":MANIFEST}
//! ```

use std::cmp::Reverse;
use std::fmt;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use pinnace_format::json;
use serde::Serialize;
use serde_json::Value;

use crate::fields::Bytes;
use crate::gzip::{self, Effort, Segment};
use crate::time::or_zero;
use crate::{
    ApplyMethod, ChartFiles, File, Hook, Info, Lock, MAX_JSON, MAX_PAYLOAD, Map, Metadata, Release,
    Time,
};

/// The JSON reader stops at 128 levels, and nothing is stored that it could not read.
const MAX_VALUES_DEPTH: usize = 120;
/// The most that fits a Secret once it is base64.
const MAX_STREAM: usize = MAX_PAYLOAD / 4 * 3;
const PARTS_NAMED: usize = 5;

/// Why a release cannot be stored.
#[derive(Debug, thiserror::Error)]
pub enum EncodeError {
    /// It does not fit a Secret.
    #[error(
        "the release record needs {size} bytes, but a Secret holds {MAX_PAYLOAD}; its largest parts, compressed, are {}",
        list(.largest)
    )]
    TooLarge {
        /// Of the payload.
        size: usize,
        /// Largest first.
        largest: Vec<Part>,
    },
    /// It would unpack to more than [`MAX_JSON`].
    #[error("the release record is {size} bytes before compression; the limit is {} MiB", MAX_JSON >> 20)]
    TooMuchJson {
        /// Of the JSON.
        size: usize,
    },
    /// Its values are nested too deeply to be read again.
    #[error("the release's values are nested more than {MAX_VALUES_DEPTH} levels deep")]
    TooDeep,
    /// It has no JSON form.
    #[error("the release record cannot be written as JSON: {0}")]
    Json(#[from] serde_json::Error),
}

/// Something in a record, and roughly how much of the Secret it takes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Part {
    /// Such as "chart file files/logo.png".
    pub name: String,
    /// In bytes.
    pub size: usize,
}

impl fmt::Display for Part {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({} KiB)", self.name, self.size.div_ceil(1024))
    }
}

fn list(parts: &[Part]) -> String {
    let parts: Vec<_> = parts.iter().map(Part::to_string).collect();
    parts.join(", ")
}

impl Release {
    /// The value of a Secret's `release` key.
    pub fn encode(&self) -> Result<Vec<u8>, EncodeError> {
        let head = self.head()?;
        let mut stream = self.compress(&head, Effort::Fast)?;
        if stream.len() > MAX_STREAM {
            stream = self.compress(&head, Effort::Best)?;
        }
        // Parts that share no history cost a little more, and what fits under Helm must fit here.
        if (MAX_STREAM + 1..MAX_STREAM + MAX_STREAM / 20).contains(&stream.len()) {
            stream = gzip::squeeze(&stream).map_err(serde_json::Error::io)?;
        }
        let payload = BASE64_STANDARD.encode(stream).into_bytes();
        if payload.len() <= MAX_PAYLOAD {
            return Ok(payload);
        }
        Err(EncodeError::TooLarge {
            size: payload.len(),
            largest: self.largest_parts()?,
        })
    }

    fn compress(&self, head: &[u8], effort: Effort) -> Result<Vec<u8>, EncodeError> {
        let segments = [
            &Segment::new(head, effort),
            self.chart.files.segment(effort, files_json)?,
            self.chart.values.segment(effort, |values| {
                between(r#","values":"#, readable(values)?, "}")
            })?,
            self.config.segment(effort, |config| {
                between(r#","config":"#, readable(config)?, "")
            })?,
            self.manifest
                .segment(effort, |text| between(r#","manifest":"#, text, "}"))?,
        ];
        let size = segments.iter().map(|segment| segment.plain_size()).sum();
        if size > MAX_JSON {
            return Err(EncodeError::TooMuchJson { size });
        }
        Ok(gzip::join(&segments))
    }

    /// The JSON up to the chart's files, with the release's and the chart's objects left open.
    fn head(&self) -> Result<Vec<u8>, EncodeError> {
        #[derive(Serialize)]
        struct Head<'a> {
            name: &'a str,
            namespace: &'a str,
            version: u64,
            #[serde(skip_serializing_if = "Option::is_none")]
            apply_method: Option<ApplyMethod>,
            info: &'a Info,
            #[serde(skip_serializing_if = "<[_]>::is_empty")]
            hooks: &'a [Hook],
            #[serde(flatten)]
            unknown: &'a Map,
            chart: OpenChart<'a>,
        }
        #[derive(Serialize)]
        struct OpenChart<'a> {
            metadata: &'a Metadata,
            #[serde(flatten)]
            unknown: &'a Map,
        }
        let mut json = serde_json::to_vec(&Head {
            name: &self.name,
            namespace: &self.namespace,
            version: self.version,
            apply_method: self.apply_method,
            info: &self.info,
            hooks: &self.hooks,
            unknown: &self.unknown,
            chart: OpenChart {
                metadata: &self.chart.metadata,
                unknown: &self.chart.unknown,
            },
        })?;
        json.truncate(json.len() - "}}".len());
        Ok(json)
    }

    fn largest_parts(&self) -> Result<Vec<Part>, EncodeError> {
        let chart = &*self.chart.files;
        let mut parts = vec![
            part("the values", &*self.config)?,
            part("the chart's default values", &*self.chart.values)?,
            part("the manifest", &*self.manifest)?,
            part("the notes", &self.info.notes)?,
            part("chart file Chart.yaml", &self.chart.metadata)?,
            part(
                "chart file values.schema.json",
                &chart.schema.clone().map(Bytes),
            )?,
            part("the chart's templates", &chart.templates)?,
        ];
        for hook in &self.hooks {
            parts.push(part(&format!("hook {}/{}", hook.kind, hook.name), hook)?);
        }
        // A folder of many small files counts as one, since it is removed as one.
        let mut folders = std::collections::BTreeMap::<_, Vec<&File>>::new();
        for file in &chart.files {
            let folder = file.name.split_inclusive('/').next();
            folders.entry(folder.unwrap_or("")).or_default().push(file);
        }
        for (folder, files) in folders {
            let name = match files[..] {
                [file] => format!("chart file {}", file.name),
                _ => format!("chart folder {folder}"),
            };
            parts.push(part(&name, &files)?);
        }
        parts.sort_by_key(|part| Reverse(part.size));
        parts.truncate(PARTS_NAMED);
        let floor = parts[0].size / 100;
        parts.retain(|part| part.size >= floor);
        Ok(parts)
    }
}

fn part(name: &str, content: &impl Serialize) -> Result<Part, EncodeError> {
    let compressed = Segment::new(&serde_json::to_vec(content)?, Effort::Fast);
    Ok(Part {
        name: name.to_owned(),
        size: compressed.size() / 3 * 4,
    })
}

fn between(before: &str, value: &impl Serialize, after: &str) -> Result<Vec<u8>, EncodeError> {
    let mut json = before.as_bytes().to_vec();
    json::serialize_into(&mut json, value, json::Style::RAW)?;
    json.extend_from_slice(after.as_bytes());
    Ok(json)
}

/// The files as further members of the chart's object.
fn files_json(chart: &ChartFiles) -> Result<Vec<u8>, EncodeError> {
    #[derive(Serialize)]
    struct Members<'a> {
        lock: Option<&'a Lock>,
        templates: &'a [File],
        schema: Option<Bytes>,
        #[serde(serialize_with = "or_zero")]
        schemamodtime: Option<Time>,
        files: &'a [File],
        #[serde(skip_serializing_if = "Option::is_none")]
        modtime: Option<Time>,
    }
    let mut json = serde_json::to_vec(&Members {
        lock: chart.lock.as_ref(),
        templates: &chart.templates,
        schema: chart.schema.clone().map(Bytes),
        schemamodtime: chart.schema_modtime,
        files: &chart.files,
        modtime: chart.modtime,
    })?;
    json[0] = b',';
    json.pop();
    Ok(json)
}

fn readable(values: &Map) -> Result<&Map, EncodeError> {
    fn fits(value: &Value, levels: usize) -> bool {
        match value {
            Value::Array(items) => levels > 0 && items.iter().all(|item| fits(item, levels - 1)),
            Value::Object(map) => levels > 0 && map.values().all(|item| fits(item, levels - 1)),
            _ => true,
        }
    }
    if values.values().all(|value| fits(value, MAX_VALUES_DEPTH)) {
        Ok(values)
    } else {
        Err(EncodeError::TooDeep)
    }
}
