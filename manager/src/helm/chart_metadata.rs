//! Reads a chart's name and version from its archive, without loading the chart.

use std::{
    io::{self, Read},
    path::Path,
};

use flate2::read::MultiGzDecoder;
use pinnace_decision::ChartIdentity;
use pinnace_format::yaml;
use serde::Deserialize;

/// Helm's limits on a chart's unpacked size and on one file, with room for tar's headers.
const MAX_UNPACKED: u64 = 128 << 20;
const MAX_FILE: u64 = 5 << 20;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ChartFile {
    name: String,
    version: String,
    app_version: String,
}

/// Reads to the end, so that a damaged archive is refused before anything is uninstalled for its sake.
pub fn identify(archive: impl Read) -> Result<ChartIdentity, String> {
    let text = chart_file(archive)
        .map_err(|error| format!("the artifact is not a valid chart archive: {error}"))?;
    let text = text.ok_or("Chart.yaml file is missing")?;
    let ChartFile {
        name,
        version,
        app_version,
    } = yaml::from_slice(&text).map_err(|error| format!("cannot load Chart.yaml: {error}"))?;
    if name.is_empty() || version.is_empty() {
        return Err("Chart.yaml needs a name and a version".to_owned());
    }
    Ok(ChartIdentity {
        name,
        version,
        app_version,
        oci_digest: String::new(),
    })
}

fn chart_file(archive: impl Read) -> io::Result<Option<Vec<u8>>> {
    let mut unpacked = MultiGzDecoder::new(archive).take(MAX_UNPACKED);
    let mut found = None;
    let read = tar::Archive::new(&mut unpacked)
        .entries()
        .and_then(|entries| {
            for entry in entries {
                let entry = entry?;
                // Archives made on Windows may separate with backslashes.
                let path = String::from_utf8_lossy(&entry.path_bytes()).replace('\\', "/");
                if path
                    .split_once('/')
                    .is_some_and(|(_, inner)| Path::new(inner) == Path::new("Chart.yaml"))
                {
                    entry.take(MAX_FILE).read_to_end(found.insert(Vec::new()))?;
                }
            }
            Ok(())
        });
    if unpacked.limit() == 0 {
        return Err(io::Error::other(format!(
            "it unpacks to more than {} MiB",
            MAX_UNPACKED >> 20
        )));
    }
    read.map(|()| found)
}

#[cfg(test)]
mod tests {
    use flate2::{Compression, write::GzEncoder};

    use super::*;

    fn archive(files: &[(&str, &str)]) -> Vec<u8> {
        let mut tar = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::none()));
        for (path, text) in files {
            let mut header = tar::Header::new_gnu();
            header.set_size(text.len() as u64);
            tar.append_data(&mut header, path, text.as_bytes()).unwrap();
        }
        tar.into_inner().unwrap().finish().unwrap()
    }

    #[test]
    fn the_root_chart_is_named_not_a_subchart() {
        let files = [
            (
                "web/Chart.yaml",
                "\u{feff}name: web\r\nversion: 1.2.3\r\nappVersion: 2\r\n",
            ),
            ("web/charts/db/Chart.yaml", "name: db"),
        ];
        let chart = identify(&archive(&files)[..]).unwrap();
        assert_eq!(
            [chart.name, chart.version, chart.app_version],
            ["web", "1.2.3", "2"]
        );
    }

    #[test]
    fn an_archive_cut_after_chart_yaml_is_refused() {
        let whole = archive(&[
            ("web/Chart.yaml", "name: web\nversion: 1.0.0"),
            ("web/big", &"x".repeat(9000)),
        ]);
        let error = identify(&whole[..whole.len() / 2]).unwrap_err();
        assert!(error.contains("not a valid chart archive"), "{error}");
    }
}
