//! Tests of the stored release, against the real Helm and records from the real helm-controller.
#![cfg(test)]

mod digests;
mod flux;
mod helm;
mod payload;
mod secret;

use std::io::Read;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value;

/// A payload's JSON, read without the code under test.
fn json_in(payload: &[u8]) -> Value {
    let packed = BASE64_STANDARD.decode(payload).unwrap();
    let mut json = Vec::new();
    flate2::read::GzDecoder::new(&*packed)
        .read_to_end(&mut json)
        .unwrap();
    serde_json::from_slice(&json).unwrap()
}

/// Repeatable bytes that do not compress.
fn noise(length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    blake3::Hasher::new().finalize_xof().fill(&mut bytes);
    bytes
}
