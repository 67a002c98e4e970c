//! A loaded chart: immutable, shared, and parsed no further than its renders have needed.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use foldhash::HashMap;
use parking_lot::Mutex;
use pinnace_record::{Bulk, ChartFiles, File, Lock, Metadata, Time};
use pinnace_template::Template;

use crate::entry::{Entry, ReadFailure};
use crate::head_start::HeadStart;
use crate::schema::Schema;
use crate::{LoadError, NotInstallable, Values, load};

/// A chart with its subcharts. Clones share everything, including what rendering has parsed.
#[derive(Clone)]
pub struct Chart {
    /// The root chart comes first.
    pub(crate) units: Arc<[Unit]>,
    pub(crate) texts: Arc<ParsedTexts>,
    pub(crate) head_start: HeadStart,
    pub(crate) failure: ReadFailure,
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
#[derive(Default)]
pub(crate) struct Unit {
    pub metadata: Metadata,
    /// True for `dependencies: []` too, which makes Helm process those of the subcharts.
    pub declares_dependencies: bool,
    pub values: Bulk<Values>,
    pub templates: Arc<Vec<Source>>,
    pub schema: Option<Schema>,
    /// The files that have no other role, in the order in which they came.
    pub files: Vec<Arc<Entry>>,
    /// The same by name, as templates see them in `.Files`.
    pub file_index: Arc<FileIndex>,
    pub lock: Option<Lock>,
    pub modtime: Option<Time>,
    /// Kept, because a record compresses it only once.
    pub stored: OnceLock<Bulk<ChartFiles>>,
    /// Indexes into the chart's units.
    pub subcharts: Vec<usize>,
}

pub(crate) type FileIndex = BTreeMap<String, Arc<Entry>>;

pub(crate) fn index_of(files: &[Arc<Entry>]) -> Arc<FileIndex> {
    let named = files.iter().map(|file| (file.name.clone(), file.clone()));
    Arc::new(named.collect())
}

/// A template file.
pub(crate) struct Source {
    pub file: Entry,
    pub parsed: OnceLock<Template>,
}

/// Templates by their text: an umbrella chart carries many copies of one library chart.
#[derive(Default)]
pub(crate) struct ParsedTexts(Mutex<HashMap<Arc<[u8]>, Template>>);

impl Chart {
    /// Loads a gzipped tar archive.
    pub fn from_archive(archive: &[u8]) -> Result<Self, LoadError> {
        load::archive(archive, "the chart")
    }

    /// Loads a folder or an archive. A folder's files are read as renders need them, so it must
    /// stay in place.
    pub fn from_path(path: &Path, links: Links) -> Result<Self, LoadError> {
        load::path(path, links)
    }

    /// The chart of a stored revision. Helm stores no subcharts, so this chart lends its own.
    #[must_use]
    pub fn with_stored_root(&self, stored: &pinnace_record::Chart) -> Self {
        let entry = |file: &File| Entry::loaded(file.name.clone(), file.modtime, &file.data);
        let source = |file| Source {
            file: entry(file),
            parsed: OnceLock::new(),
        };
        let files: Vec<_> = (stored.files.files.iter().map(entry).map(Arc::new)).collect();
        let root = Unit {
            metadata: Metadata {
                dependencies: self.metadata().dependencies.clone(),
                ..stored.metadata.clone()
            },
            values: stored.values.clone(),
            templates: Arc::new(stored.files.templates.iter().map(source).collect()),
            file_index: index_of(&files),
            files,
            ..self.root().without_schema()
        };
        let subcharts = self.units[1..].iter().map(Unit::without_schema);
        Self {
            units: std::iter::once(root).chain(subcharts).collect(),
            ..self.clone()
        }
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

    fn without_schema(&self) -> Self {
        Self {
            metadata: self.metadata.clone(),
            declares_dependencies: self.declares_dependencies,
            values: self.values.clone(),
            templates: self.templates.clone(),
            files: self.files.clone(),
            file_index: self.file_index.clone(),
            subcharts: self.subcharts.clone(),
            ..Self::default()
        }
    }

    pub fn stored_files(&self) -> Bulk<ChartFiles> {
        let schema = self.schema.as_ref().map(|schema| &schema.file);
        let gather = || ChartFiles {
            lock: self.lock.clone(),
            templates: self
                .templates
                .iter()
                .map(|source| source.file.stored())
                .collect(),
            schema: schema.map(Entry::data),
            schema_modtime: schema.and_then(|file| file.modtime),
            files: self.files.iter().map(|file| file.stored()).collect(),
            modtime: self.modtime,
        };
        self.stored.get_or_init(|| gather().into()).clone()
    }
}

impl Source {
    /// The bytes that `parse` has yet to read.
    pub fn unparsed_bytes(&self) -> usize {
        if self.parsed.get().is_some() {
            0
        } else {
            self.file.size
        }
    }

    /// `path` names the file in an error.
    pub fn parse(
        &self,
        path: &str,
        texts: &ParsedTexts,
    ) -> Result<&Template, pinnace_template::Error> {
        if let Some(template) = self.parsed.get() {
            return Ok(template);
        }
        let texts = || texts.0.lock();
        let text = self.file.read();
        let known = texts().get(&text).cloned();
        let template = known.map_or_else(|| Template::parse(path, text.clone()), Ok)?;
        texts().entry(text).or_insert_with(|| template.clone());
        Ok(self.parsed.get_or_init(|| template))
    }
}
