//! Any archive loads or gives an error, and no file of a loaded chart lies outside it.
//!
//! Random bytes rarely get past gzip's and tar's checksums, so each input is tried
//! three ways: as it is, as a tar stream to repair and compress, and as a list of files.

#![no_main]

use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;
use pinnace_chart::{Chart, Values};

const BLOCK: usize = 512;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    load(input);
    load(&gzip(&with_checksums(input)));
    load(&gzip(&tar_of_files(input)));
});

fn load(archive: &[u8]) {
    let Ok(chart) = Chart::from_archive(archive) else {
        return;
    };
    let Ok(resolved) = chart.resolve(Values::new(), None) else {
        return;
    };
    let Ok(stored) = resolved.stored() else {
        return;
    };
    for file in stored.files.templates.iter().chain(&stored.files.files) {
        let escapes = file.name.starts_with('/') || file.name.split('/').any(|part| part == "..");
        assert!(!escapes, "{} is outside the chart", file.name);
    }
}

fn gzip(data: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::none());
    encoder.write_all(data).unwrap();
    encoder.finish().unwrap()
}

/// Corrects the checksum of each block that claims to be a header.
fn with_checksums(input: &[u8]) -> Vec<u8> {
    let mut stream = input.to_vec();
    stream.resize(input.len().next_multiple_of(BLOCK), 0);
    for block in stream
        .chunks_mut(BLOCK)
        .filter(|block| &block[257..262] == b"ustar")
    {
        let mut header = tar::Header::from_byte_slice(block).clone();
        header.set_cksum();
        block.copy_from_slice(header.as_bytes());
    }
    stream
}

/// Files are separated by `|`, and the first line of each is its path.
fn tar_of_files(input: &[u8]) -> Vec<u8> {
    let mut builder = tar::Builder::new(Vec::new());
    for file in input.split(|&byte| byte == b'|') {
        let mut parts = file.splitn(2, |&byte| byte == b'\n');
        let (path, content) = (parts.next().unwrap(), parts.next().unwrap_or_default());
        let mut header = tar::Header::new_gnu();
        // `set_path` would refuse the paths that matter most.
        for (slot, &byte) in header.as_old_mut().name.iter_mut().zip(path) {
            *slot = byte;
        }
        header.set_size(content.len() as u64);
        header.set_cksum();
        builder.append(&header, content).unwrap();
    }
    builder.into_inner().unwrap()
}
