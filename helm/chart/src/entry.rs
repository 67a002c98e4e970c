//! One file of a chart. In a folder it is read only when needed: most of a large chart is
//! documentation, CRDs and disabled subcharts.

use std::io::{self, Read};
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::{fs, iter};

use pinnace_record::{File, Time};

use crate::LoadError;

pub(crate) struct Entry {
    pub name: String,
    pub modtime: Option<Time>,
    pub size: usize,
    contents: Contents,
}

enum Contents {
    Loaded(Arc<[u8]>),
    OnDisk {
        path: PathBuf,
        cached: OnceLock<Arc<[u8]>>,
        failure: ReadFailure,
    },
}

/// The first of a chart's files that could not be read. Such a file reads as empty, so whatever
/// reads files must call `check` before it hands out a result.
#[derive(Clone, Default)]
pub(crate) struct ReadFailure(Arc<OnceLock<(PathBuf, io::Error)>>);

impl Entry {
    pub fn loaded(name: String, modtime: Option<Time>, data: &[u8]) -> Self {
        Self {
            name,
            modtime,
            size: data.len(),
            contents: Contents::Loaded(without_bom(data).into()),
        }
    }

    pub fn on_disk(
        name: String,
        modtime: Option<Time>,
        size: usize,
        path: PathBuf,
        failure: ReadFailure,
    ) -> Self {
        Self {
            name,
            modtime,
            size,
            contents: Contents::OnDisk {
                path,
                cached: OnceLock::new(),
                failure,
            },
        }
    }

    /// The contents, kept for the next call.
    pub fn data(&self) -> Arc<[u8]> {
        match &self.contents {
            Contents::Loaded(data) => data.clone(),
            Contents::OnDisk { cached, .. } => cached.get_or_init(|| self.read()).clone(),
        }
    }

    /// The contents, for a caller that needs them once.
    pub fn read(&self) -> Arc<[u8]> {
        let Contents::OnDisk { path, failure, .. } = &self.contents else {
            return self.data();
        };
        let mut data: Arc<[u8]> = iter::repeat_n(0, self.size).collect();
        let outcome =
            fs::File::open(path).and_then(|mut file| file.read_exact(Arc::make_mut(&mut data)));
        if let Err(cause) = outcome {
            failure.0.get_or_init(|| (path.clone(), cause));
            return Arc::default();
        }
        if without_bom(&data).len() < data.len() {
            without_bom(&data).into()
        } else {
            data
        }
    }

    pub fn stored(&self) -> File {
        File {
            name: self.name.clone(),
            data: self.data(),
            modtime: self.modtime,
        }
    }
}

impl ReadFailure {
    pub fn check(&self) -> Result<(), LoadError> {
        self.0.get().map_or(Ok(()), |(path, cause)| {
            let cause = io::Error::new(cause.kind(), cause.to_string());
            Err(LoadError::Read {
                path: path.display().to_string(),
                cause,
            })
        })
    }
}

/// Helm drops a byte order mark from every file, data files included.
fn without_bom(data: &[u8]) -> &[u8] {
    data.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(data)
}
