//! A loaded chart: immutable, shared, and parsed no further than its renders have needed.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use pinnace_record::{Bulk, ChartFiles, Metadata};
use pinnace_template::Template;

use crate::schema::Schema;
use crate::{LoadError, NotInstallable, Values, load};

/// A chart with its subcharts. Clones share everything, including what rendering has parsed.
#[derive(Clone)]
pub struct Chart {
    /// The root chart comes first.
    pub(crate) units: Arc<[Unit]>,
    pub(crate) size: u64,
}

/// Where the symbolic links in a chart's folder may lead.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Links {
    /// A link to anything outside the folder is an error.
    InsideChart,
    /// As in Helm: a chart can read any file that the process can.
    Anywhere,
}

/// One chart without its subcharts.
pub(crate) struct Unit {
    pub metadata: Metadata,
    /// True for `dependencies: []` too, which makes Helm process those of the subcharts.
    pub declares_dependencies: bool,
    pub values: Bulk<Values>,
    /// One for each of `stored.templates`.
    pub sources: Vec<Arc<Source>>,
    pub schema: Option<Arc<Schema>>,
    /// What templates see as `.Files`.
    pub files: Arc<FileIndex>,
    pub stored: Bulk<ChartFiles>,
    /// Indexes into the chart's units.
    pub subcharts: Vec<usize>,
}

pub(crate) type FileIndex = BTreeMap<String, Arc<[u8]>>;

/// The text of a template, shared by all of the files that hold the same.
pub(crate) struct Source {
    text: Arc<[u8]>,
    parsed: OnceLock<Option<Template>>,
}

impl Chart {
    /// Loads a gzipped tar archive.
    pub fn from_archive(archive: &[u8]) -> Result<Self, LoadError> {
        load::archive(archive, "the chart")
    }

    /// Loads a folder or an archive.
    pub fn from_path(path: &Path, links: Links) -> Result<Self, LoadError> {
        load::path(path, links)
    }

    /// The root chart's Chart.yaml.
    pub fn metadata(&self) -> &Metadata {
        &self.root().metadata
    }

    /// Roughly the bytes of the chart when unpacked.
    pub fn size(&self) -> u64 {
        self.size
    }

    /// Makes the checks of Helm's command line, which its library and Flux leave out.
    pub fn check_installable(&self) -> Result<(), NotInstallable> {
        let root = self.root();
        if root.is_library() {
            return Err(NotInstallable::Library);
        }
        let is_present = |name: &str| {
            root.subcharts
                .iter()
                .any(|&unit| self.units[unit].metadata.name == name)
        };
        let names = root
            .metadata
            .dependencies
            .iter()
            .map(|dependency| &dependency.name);
        let missing: Vec<_> = names.filter(|name| !is_present(name)).cloned().collect();
        if missing.is_empty() {
            Ok(())
        } else {
            Err(NotInstallable::MissingDependencies(missing))
        }
    }

    pub(crate) fn root(&self) -> &Unit {
        &self.units[0]
    }
}

impl std::fmt::Debug for Chart {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            f,
            "Chart({} {})",
            self.metadata().name,
            self.metadata().version
        )
    }
}

impl Unit {
    pub fn is_library(&self) -> bool {
        self.metadata.chart_type == "library"
    }
}

impl Source {
    pub fn new(text: Arc<[u8]>) -> Self {
        Self {
            text,
            parsed: OnceLock::new(),
        }
    }

    /// The bytes that `parse` has yet to read.
    pub fn unparsed_bytes(&self) -> usize {
        if self.parsed.get().is_some() {
            0
        } else {
            self.text.len()
        }
    }

    pub fn parse(&self, path: &str) -> Result<Template, pinnace_template::Error> {
        let parse = || Template::parse(path, self.text.clone());
        // An error names one of the files that share this text, so it is not kept.
        self.parsed
            .get_or_init(|| parse().ok())
            .clone()
            .map_or_else(parse, Ok)
    }
}
