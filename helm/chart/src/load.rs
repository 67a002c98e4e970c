//! From a folder or an archive to a [`Chart`]: lists the files, then gives each its role.

mod archive;
mod folder;
mod ignore;
mod metadata;

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use pinnace_format::{values, yaml};

use crate::chart::{ParsedTexts, Source, Unit, index_of};
use crate::entry::{Entry, ReadFailure};
use crate::head_start::HeadStart;
use crate::schema::Schema;
use crate::{Chart, Links, LoadError, limits, parallel};

pub(crate) fn path(path: &Path, links: Links) -> Result<Chart, LoadError> {
    let name = path.display().to_string();
    let unreadable = |cause| LoadError::Read {
        path: name.clone(),
        cause,
    };
    let (mut loader, failure) = (Loader::default(), ReadFailure::default());
    let files = if fs::metadata(path).map_err(unreadable)?.is_dir() {
        folder::list(path, links, &mut loader.budget, &failure)?
    } else {
        let file = fs::File::open(path).map_err(unreadable)?;
        archive::read(std::io::BufReader::new(file), &name, &mut loader.budget)?
    };
    let chart = loader.finish(files, failure.clone());
    failure.check().and(chart)
}

pub(crate) fn archive(bytes: &[u8], name: &str) -> Result<Chart, LoadError> {
    let mut loader = Loader::default();
    let files = archive::read(bytes, name, &mut loader.budget)?;
    loader.finish(files, ReadFailure::default())
}

/// The bytes of the files so far, over all nested archives.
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

#[derive(Default)]
struct Loader {
    budget: Budget,
    units: Vec<Unit>,
    /// Each values.yaml by its unit and path; they are parsed together at the end.
    values: Vec<(usize, String, Entry)>,
}

impl Loader {
    fn finish(mut self, files: Vec<Entry>, failure: ReadFailure) -> Result<Chart, LoadError> {
        self.add_chart(files, "", 0)?;
        let texts = Arc::new(ParsedTexts::default());
        let head_start = HeadStart::begin(&self.units, &texts);
        // Values files are mostly comments, which cost little.
        let work = self.values.iter().map(|(_, _, file)| file.size / 2).sum();
        let parsed = parallel::map(&self.values, work, |(_, _, file)| {
            values::from_yaml(&file.read())
        });
        for ((unit, path, _), values) in self.values.into_iter().zip(parsed) {
            self.units[unit].values = values
                .map_err(|cause| LoadError::Yaml { path, cause })?
                .into();
        }
        Ok(Chart {
            units: self.units.into(),
            texts,
            head_start,
            failure,
            size: self.budget.0,
        })
    }

    /// `folder` is empty or ends in a slash. Returns the chart's index among the units.
    fn add_chart(
        &mut self,
        files: Vec<Entry>,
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
        let mut unit = Unit {
            metadata,
            declares_dependencies,
            ..Unit::default()
        };
        let mut templates = Vec::new();
        let mut subcharts = BTreeMap::<String, Vec<Entry>>::new();
        for mut file in files {
            match file.name.as_str() {
                "Chart.yaml" => unit.modtime = file.modtime,
                "values.yaml" => self
                    .values
                    .push((index, format!("{folder}values.yaml"), file)),
                "values.schema.json" => unit.schema = Some(Schema::new(file)),
                "Chart.lock" => unit.lock = read_yaml(&file, folder)?,
                name @ ("requirements.yaml" | "requirements.lock") => {
                    if name == "requirements.lock" {
                        unit.lock = read_yaml(&file, folder)?;
                    }
                    unit.files.extend(is_v1.then(|| Arc::new(file)));
                }
                name if name.starts_with("templates/") => {
                    templates.push(Source {
                        file,
                        parsed: OnceLock::new(),
                    });
                }
                name => match name
                    .strip_prefix("charts/")
                    .filter(|_| !has_suffix(name, "prov"))
                {
                    None => unit.files.push(Arc::new(file)),
                    Some(path) => {
                        let (subchart, inner) = path.split_once('/').unwrap_or((path, ""));
                        let files = subcharts.entry(subchart.to_owned()).or_default();
                        file.name.drain(..file.name.len() - inner.len());
                        files.push(file);
                    }
                },
            }
        }
        unit.templates = Arc::new(templates);
        unit.file_index = index_of(&unit.files);
        self.units.push(unit);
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
        mut files: Vec<Entry>,
        path: &str,
        depth: usize,
    ) -> Result<usize, LoadError> {
        if has_suffix(path, "tgz") {
            let packed = files.first().filter(|file| file.name.is_empty());
            let packed = packed.ok_or_else(|| LoadError::NotAnArchive {
                path: path.to_owned(),
            })?;
            files = archive::read(&*packed.read(), path, &mut self.budget)?;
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

fn read_yaml<T: serde::de::DeserializeOwned>(file: &Entry, folder: &str) -> Result<T, LoadError> {
    yaml::from_slice(&file.read()).map_err(|cause| LoadError::Yaml {
        path: format!("{folder}{}", file.name),
        cause,
    })
}
