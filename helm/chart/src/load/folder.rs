//! Lists the files of a chart's folder, in name order and without those that `.helmignore` names.

use std::fs::{self, DirEntry};
use std::io;
use std::path::{Path, PathBuf};

use pinnace_record::Time;

use super::Budget;
use super::ignore::Rules;
use crate::entry::{Entry, ReadFailure};
use crate::{Links, LoadError, limits};

pub(super) fn list(
    root: &Path,
    links: Links,
    budget: &mut Budget,
    failure: &ReadFailure,
) -> Result<Vec<Entry>, LoadError> {
    let mut walk = Walk {
        root,
        links,
        budget,
        failure,
        rules: Rules::parse("")?,
        files: Vec::new(),
    };
    let ignore_file = root.join(".helmignore");
    if let Some(facts) = fs::metadata(&ignore_file)
        .ok()
        .filter(fs::Metadata::is_file)
    {
        walk.check_link(&ignore_file, ".helmignore")?;
        let text = walk
            .entry(ignore_file, ".helmignore".to_owned(), &facts)?
            .read();
        walk.rules = Rules::parse(&String::from_utf8_lossy(&text))?;
    }
    if !root.join("Chart.yaml").exists() {
        // Said before the walk: the folder may be a whole home directory.
        return Err(LoadError::NoChartFile {
            folder: root.join("").display().to_string(),
        });
    }
    if walk.rules.excludes("Chart.yaml", false) {
        return Err(LoadError::ChartFileIgnored);
    }
    walk.folder(root, "", 0)?;
    Ok(walk.files)
}

struct Walk<'a> {
    root: &'a Path,
    links: Links,
    budget: &'a mut Budget,
    rules: Rules,
    failure: &'a ReadFailure,
    files: Vec<Entry>,
}

impl Walk<'_> {
    /// `prefix` is the folder's name in the chart: empty, or ending in a slash.
    fn folder(&mut self, path: &Path, prefix: &str, depth: usize) -> Result<(), LoadError> {
        if depth > limits::FOLDER_DEPTH {
            return Err(LoadError::TooDeep {
                path: prefix.to_owned(),
                limit: limits::FOLDER_DEPTH,
            });
        }
        self.budget.charge(prefix, 0)?;
        let listed = fs::read_dir(path).and_then(Iterator::collect::<io::Result<Vec<DirEntry>>>);
        let mut entries = listed.map_err(unreadable(path))?;
        entries.sort_by_cached_key(DirEntry::file_name);
        for entry in entries {
            let path = entry.path();
            let name = format!("{prefix}{}", entry.file_name().to_string_lossy());
            let mut kind = entry.file_type().map_err(unreadable(&path))?;
            let is_link = kind.is_symlink();
            if is_link {
                kind = fs::metadata(&path).map_err(unreadable(&path))?.file_type();
            }
            if self.rules.excludes(&name, kind.is_dir()) {
                continue;
            }
            if is_link {
                self.check_link(&path, &name)?;
            }
            if kind.is_dir() {
                self.folder(&path, &format!("{name}/"), depth + 1)?;
            } else if kind.is_file() {
                let facts = if is_link {
                    fs::metadata(&path)
                } else {
                    entry.metadata()
                };
                let facts = facts.map_err(unreadable(&path))?;
                let file = self.entry(path, name, &facts)?;
                self.files.push(file);
            } else {
                return Err(LoadError::Irregular { path: name });
            }
        }
        Ok(())
    }

    fn check_link(&self, path: &Path, name: &str) -> Result<(), LoadError> {
        if self.links == Links::Anywhere || !path.is_symlink() {
            return Ok(());
        }
        let resolve =
            |path: &Path| -> Result<PathBuf, _> { path.canonicalize().map_err(unreadable(path)) };
        let target = resolve(path)?;
        if target.starts_with(resolve(self.root)?) {
            return Ok(());
        }
        Err(LoadError::OutsideLink {
            path: name.to_owned(),
            target: target.display().to_string(),
        })
    }

    fn entry(
        &mut self,
        path: PathBuf,
        name: String,
        facts: &fs::Metadata,
    ) -> Result<Entry, LoadError> {
        self.budget.charge(&name, facts.len())?;
        let size = usize::try_from(facts.len()).map_err(|_| LoadError::ChartTooLarge)?;
        let modified = facts
            .modified()
            .ok()
            .and_then(|time| jiff::Timestamp::try_from(time).ok());
        Ok(Entry::on_disk(
            name,
            modified.map(Time::from),
            size,
            path,
            self.failure.clone(),
        ))
    }
}

fn unreadable(path: &Path) -> impl Fn(io::Error) -> LoadError {
    move |cause| LoadError::Read {
        path: path.display().to_string(),
        cause,
    }
}
