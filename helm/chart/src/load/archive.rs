//! Reads the files of a gzipped tar archive into memory. Nothing is written to disk.

use std::io::{self, BufRead, Read};

use flate2::bufread::MultiGzDecoder;
use pinnace_record::Time;

use super::Budget;
use crate::entry::Entry;
use crate::{LoadError, limits};

pub(super) fn read(
    mut packed: impl BufRead,
    path: &str,
    budget: &mut Budget,
) -> Result<Vec<Entry>, LoadError> {
    let broken = |cause| LoadError::Unpack {
        path: path.to_owned(),
        cause,
    };
    if !packed.fill_buf().map_err(broken)?.starts_with(b"\x1F\x8B") {
        return Err(LoadError::NotAnArchive {
            path: path.to_owned(),
        });
    }
    // Long names, extended headers and skipped entries are unpacked too, so the stream has a limit
    // of its own, and all of it is charged.
    let before = budget.0;
    let allowed = limits::CHART_BYTES - before;
    let mut stream =
        io::BufReader::with_capacity(32 << 10, MultiGzDecoder::new(packed).take(allowed));
    let files = entries(&mut stream, path, budget);
    match stream.get_ref().limit() {
        0 => Err(LoadError::ChartTooLarge),
        left => {
            budget.0 = budget.0.max(before + allowed - left);
            files
        }
    }
}

fn entries(stream: impl Read, path: &str, budget: &mut Budget) -> Result<Vec<Entry>, LoadError> {
    let broken = |cause| LoadError::Unpack {
        path: path.to_owned(),
        cause,
    };
    let (mut files, mut data, mut total) = (Vec::new(), Vec::new(), 0);
    for entry in tar::Archive::new(stream).entries().map_err(broken)? {
        let mut entry = entry.map_err(broken)?;
        let full_name = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
        let kind = entry.header().entry_type();
        if kind.is_dir() || kind.is_pax_global_extensions() || full_name.ends_with('/') {
            continue;
        }
        budget.charge(&full_name, entry.size())?;
        total += entry.size();
        if total >= limits::ARCHIVE_BYTES {
            return Err(LoadError::ArchiveTooLarge {
                path: path.to_owned(),
            });
        }
        let Some(name) = name_in_chart(&full_name) else {
            return Err(LoadError::OutsideArchive {
                archive: path.to_owned(),
                entry: full_name,
            });
        };
        // A link has no contents, so it becomes an empty file, as in Helm.
        data.clear();
        if entry.read_to_end(&mut data).map_err(broken)? as u64 != entry.size() {
            return Err(broken(io::ErrorKind::UnexpectedEof.into()));
        }
        let seconds = entry
            .header()
            .mtime()
            .ok()
            .and_then(|seconds| i64::try_from(seconds).ok());
        let modtime = seconds.and_then(Time::from_unix);
        files.push(Entry::loaded(name, modtime, &data));
    }
    Ok(files)
}

/// The path below the archive's top folder, unless it leads elsewhere.
fn name_in_chart(entry: &str) -> Option<String> {
    let separator = if entry.contains('\\') { '\\' } else { '/' };
    let (top, below) = entry.split_once(separator)?;
    if top == "Chart.yaml" || below.starts_with(['/', '\\']) {
        return None;
    }
    let mut parts = Vec::new();
    for part in below.split(['/', '\\']) {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop()?),
            _ => parts.push(part),
        }
    }
    let name = parts.join("/");
    let is_drive =
        matches!(name.as_bytes(), [letter, b':', b'/', ..] if letter.is_ascii_alphabetic());
    (!name.is_empty() && !name.starts_with("..") && !is_drive).then_some(name)
}
