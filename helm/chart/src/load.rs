//! From a folder or an archive to a [`Chart`]: reads the files, then gives each its role.

mod archive;
mod folder;
mod ignore;
mod metadata;

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::sync::Arc;

use foldhash::HashMap;
use pinnace_format::{values, yaml};
use pinnace_record::{Bulk, ChartFiles, File, Lock};

use crate::chart::{Source, Unit};
use crate::schema::Schema;
use crate::{Chart, Links, LoadError, limits, parallel};

pub(crate) fn path(path: &Path, links: Links) -> Result<Chart, LoadError> {
    let name = path.display().to_string();
    let unreadable = |cause| LoadError::Read {
        path: name.clone(),
        cause,
    };
    let mut loader = Loader::default();
    let files = if fs::metadata(path).map_err(unreadable)?.is_dir() {
        folder::read(path, links, &mut loader.budget)?
    } else {
        let file = fs::File::open(path).map_err(unreadable)?;
        archive::read(std::io::BufReader::new(file), &name, &mut loader.budget)?
    };
    loader.finish(files)
}

pub(crate) fn archive(bytes: &[u8], name: &str) -> Result<Chart, LoadError> {
    let mut loader = Loader::default();
    let files = archive::read(bytes, name, &mut loader.budget)?;
    loader.finish(files)
}

/// The bytes read so far, over all nested archives.
#[derive(Default)]
struct Budget(u64);

impl Budget {
    /// Call before reading a file or entering a folder.
    fn charge(&mut self, path: &str, bytes: u64) -> Result<(), LoadError> {
        if bytes > limits::FILE_BYTES {
            return Err(LoadError::FileTooLarge {
                path: path.to_owned(),
            });
        }
        self.0 += bytes + path.len() as u64 + limits::ENTRY_BYTES;
        if self.0 > limits::CHART_BYTES {
            Err(LoadError::ChartTooLarge)
        } else {
            Ok(())
        }
    }
}

/// Helm drops a byte order mark from every file, data files included.
fn without_bom(data: &[u8]) -> &[u8] {
    data.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(data)
}

#[derive(Default)]
struct Loader {
    budget: Budget,
    units: Vec<Unit>,
    /// Each values.yaml by its unit and path; they are parsed together at the end.
    values: Vec<(usize, String, Arc<[u8]>)>,
    sources: HashMap<Arc<[u8]>, Arc<Source>>,
    schemas: HashMap<Arc<[u8]>, Arc<Schema>>,
}

impl Loader {
    fn finish(mut self, files: Vec<File>) -> Result<Chart, LoadError> {
        self.add_chart(files, "", 0)?;
        let bytes = self.values.iter().map(|(_, _, text)| text.len()).sum();
        let parsed = parallel::map(&self.values, bytes, |(_, _, text)| values::from_yaml(text));
        for ((unit, path, _), values) in self.values.into_iter().zip(parsed) {
            self.units[unit].values = values
                .map_err(|cause| LoadError::Yaml { path, cause })?
                .into();
        }
        Ok(Chart {
            units: self.units.into(),
            size: self.budget.0,
        })
    }

    /// `folder` is empty or ends in a slash. Returns the chart's index among the units.
    fn add_chart(
        &mut self,
        files: Vec<File>,
        folder: &str,
        depth: usize,
    ) -> Result<usize, LoadError> {
        if depth > limits::CHART_DEPTH {
            return Err(LoadError::TooDeep {
                path: folder.to_owned(),
                limit: limits::CHART_DEPTH,
            });
        }
        let index = self.units.len();
        let (metadata, declares_dependencies) = metadata::read(&files, folder, depth == 0)?;
        let is_v1 = metadata.api_version == "v1";
        let mut stored = ChartFiles::default();
        let mut subcharts = BTreeMap::<String, Vec<File>>::new();
        for file in files {
            match file.name.as_str() {
                "Chart.yaml" => stored.modtime = file.modtime,
                "values.yaml" => {
                    self.values
                        .push((index, format!("{folder}values.yaml"), file.data));
                }
                "values.schema.json" => {
                    (stored.schema, stored.schema_modtime) = (Some(file.data), file.modtime);
                }
                "Chart.lock" => stored.lock = read_lock(&file, folder)?,
                name @ ("requirements.yaml" | "requirements.lock") => {
                    if name == "requirements.lock" {
                        stored.lock = read_lock(&file, folder)?;
                    }
                    stored.files.extend(is_v1.then_some(file));
                }
                name if name.starts_with("templates/") => stored.templates.push(file),
                name => match name
                    .strip_prefix("charts/")
                    .filter(|_| !has_suffix(name, "prov"))
                {
                    None => stored.files.push(file),
                    Some(path) => {
                        let (subchart, inner) = path.split_once('/').unwrap_or((path, ""));
                        let (subchart, name) = (subchart.to_owned(), inner.to_owned());
                        subcharts
                            .entry(subchart)
                            .or_default()
                            .push(File { name, ..file });
                    }
                },
            }
        }
        let source = |file: &File| share(&mut self.sources, &file.data, Source::new);
        self.units.push(Unit {
            metadata,
            declares_dependencies,
            values: Bulk::default(),
            sources: stored.templates.iter().map(source).collect(),
            schema: stored
                .schema
                .as_ref()
                .map(|text| share(&mut self.schemas, text, Schema::new)),
            files: Arc::new(
                stored
                    .files
                    .iter()
                    .map(|f| (f.name.clone(), f.data.clone()))
                    .collect(),
            ),
            stored: stored.into(),
            subcharts: Vec::new(),
        });
        for (name, files) in subcharts
            .into_iter()
            .filter(|(name, _)| !name.starts_with(['_', '.']))
        {
            let subchart =
                self.add_subchart(files, &format!("{folder}charts/{name}"), depth + 1)?;
            self.units[index].subcharts.push(subchart);
        }
        Ok(index)
    }

    /// A file with no name is the entry at `path` itself.
    fn add_subchart(
        &mut self,
        mut files: Vec<File>,
        path: &str,
        depth: usize,
    ) -> Result<usize, LoadError> {
        if has_suffix(path, "tgz") {
            let packed = files.first().filter(|file| file.name.is_empty());
            let packed = packed.ok_or_else(|| LoadError::NotAnArchive {
                path: path.to_owned(),
            })?;
            files = archive::read(&*packed.data, path, &mut self.budget)?;
        }
        files.retain(|file| !file.name.is_empty());
        self.add_chart(files, &format!("{path}/"), depth)
    }
}

/// Case counts, as it does in Helm.
fn has_suffix(path: &str, extension: &str) -> bool {
    path.rsplit_once('.')
        .is_some_and(|(_, found)| found == extension)
}

/// Umbrella charts carry many copies of one library chart; each text is parsed once.
fn share<T>(
    known: &mut HashMap<Arc<[u8]>, Arc<T>>,
    text: &Arc<[u8]>,
    new: fn(Arc<[u8]>) -> T,
) -> Arc<T> {
    known
        .entry(text.clone())
        .or_insert_with(|| Arc::new(new(text.clone())))
        .clone()
}

fn read_lock(file: &File, folder: &str) -> Result<Option<Lock>, LoadError> {
    read_yaml(file, folder)
}

fn read_yaml<T: serde::de::DeserializeOwned>(file: &File, folder: &str) -> Result<T, LoadError> {
    yaml::from_slice(&file.data).map_err(|cause| LoadError::Yaml {
        path: format!("{folder}{}", file.name),
        cause,
    })
}
