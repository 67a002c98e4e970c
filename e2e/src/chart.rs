//! Charts assembled in memory.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use flate2::{Compression, write::GzEncoder};
use serde_json::{Value, json};

use crate::{documents, merged, repository};

/// A chart's metadata and its other files.
#[derive(Clone)]
#[must_use]
pub struct Chart {
    metadata: Value,
    files: BTreeMap<String, Vec<u8>>,
}

impl Chart {
    /// A chart with no files.
    pub fn new(name: &str, version: &str) -> Self {
        Self {
            metadata: json!({"apiVersion": "v2", "name": name, "version": version}),
            files: BTreeMap::new(),
        }
    }

    /// `e2e/charts/probe`: a ConfigMap, and faults that its values switch on.
    pub fn probe() -> Self {
        Self::from_dir(&repository("e2e/charts/probe"))
    }

    /// Reads every file under a chart's folder.
    pub fn from_dir(dir: &Path) -> Self {
        let mut files = BTreeMap::new();
        let mut pending = vec![dir.to_owned()];
        while let Some(path) = pending.pop() {
            if path.is_dir() {
                let entries = fs::read_dir(path).expect("a readable folder");
                pending.extend(entries.map(|entry| entry.expect("an entry").path()));
            } else {
                let content = fs::read(&path).unwrap_or_else(|e| panic!("{}: {e}", path.display()));
                let name = path.strip_prefix(dir).expect("a path inside the chart");
                files.insert(name.to_string_lossy().into_owned(), content);
            }
        }
        let metadata = files.remove("Chart.yaml").expect("a Chart.yaml");
        let metadata = documents(&String::from_utf8_lossy(&metadata)).remove(0);
        Self { metadata, files }
    }

    /// Adds or replaces a file.
    pub fn file(mut self, path: &str, content: impl Into<Vec<u8>>) -> Self {
        self.files.insert(path.into(), content.into());
        self
    }

    /// Adds or replaces a file under `templates/`.
    pub fn template(self, name: &str, text: &str) -> Self {
        self.file(&format!("templates/{name}"), text)
    }

    /// Merges `patch` into Chart.yaml.
    pub fn metadata(mut self, patch: &Value) -> Self {
        self.metadata = merged(self.metadata, patch);
        self
    }

    /// Sets the chart's version.
    pub fn version(self, version: &str) -> Self {
        self.metadata(&json!({"version": version}))
    }

    /// A string field of Chart.yaml.
    pub fn field(&self, key: &str) -> &str {
        self.metadata[key].as_str().expect("a field of Chart.yaml")
    }

    /// The chart as a `.tgz`. Equal charts give equal bytes.
    pub fn archive(&self) -> Vec<u8> {
        let mut tar = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
        let metadata = ("Chart.yaml".into(), self.metadata.to_string().into_bytes());
        for (path, content) in [(&metadata.0, &metadata.1)].into_iter().chain(&self.files) {
            let mut header = tar::Header::new_gnu();
            header.set_size(content.len() as u64);
            header.set_mode(0o644);
            let path = format!("{}/{path}", self.field("name"));
            let appended = tar.append_data(&mut header, path, content.as_slice());
            appended.expect("writing to memory");
        }
        let archive = tar.into_inner().and_then(GzEncoder::finish);
        archive.expect("writing to memory")
    }

    /// Writes the archive into `dir`, for the `helm` command.
    pub fn save(&self, dir: &Path) -> PathBuf {
        let (name, version) = (self.field("name"), self.field("version"));
        let path = dir.join(format!("{name}-{version}.tgz"));
        fs::write(&path, self.archive()).expect("a writable folder");
        path
    }
}
