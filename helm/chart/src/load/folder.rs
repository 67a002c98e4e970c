//! Reads the files of a chart's folder, in name order and without those that `.helmignore` lists.

use std::fs::{self, DirEntry};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use pinnace_record::{File, Time};

use super::ignore::Rules;
use super::{Budget, without_bom};
use crate::{Links, LoadError, limits};

pub(super) fn read(root: &Path, links: Links, budget: &mut Budget) -> Result<Vec<File>, LoadError> {
    let mut walk = Walk {
        root,
        links,
        budget,
        rules: Rules::parse("")?,
        files: Vec::new(),
    };
    let ignore_file = root.join(".helmignore");
    if ignore_file.is_file() {
        walk.check_link(&ignore_file, ".helmignore")?;
        let text = walk.read_file(&ignore_file, ".helmignore".to_owned())?.data;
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
    files: Vec<File>,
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
                let file = self.read_file(&path, name)?;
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

    fn read_file(&mut self, path: &Path, name: String) -> Result<File, LoadError> {
        let mut file = fs::File::open(path).map_err(unreadable(path))?;
        let facts = file.metadata().map_err(unreadable(path))?;
        self.budget.charge(&name, facts.len())?;
        // Read in place: most of a large chart is CRDs that nothing looks at again.
        let length = usize::try_from(facts.len()).map_err(|_| LoadError::ChartTooLarge)?;
        let mut data: Arc<[u8]> = std::iter::repeat_n(0, length).collect();
        file.read_exact(Arc::make_mut(&mut data))
            .map_err(unreadable(path))?;
        if without_bom(&data).len() < length {
            data = without_bom(&data).into();
        }
        let modified = facts
            .modified()
            .ok()
            .and_then(|time| jiff::Timestamp::try_from(time).ok());
        Ok(File {
            name,
            data,
            modtime: modified.map(Time::from),
        })
    }
}

fn unreadable(path: &Path) -> impl Fn(io::Error) -> LoadError {
    move |cause| LoadError::Read {
        path: path.display().to_string(),
        cause,
    }
}
