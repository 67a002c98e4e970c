//! Downloads chart archives, verifies them and keeps each source's newest on disk.
//!
//! The cache is keyed by source as well as digest: naming another tenant's digest must not yield its chart.

use std::{
    collections::HashMap,
    fs::File,
    io::{self, Write},
    sync::Arc,
    time::Duration,
};

use anyhow::Context;
use parking_lot::Mutex;
use pinnace_decision::ChartIdentity;
use pinnace_record::{Digest, Hasher};
use reqwest::{Response, StatusCode, header::LOCATION, redirect};
use tempfile::{NamedTempFile, TempDir, TempPath};
use tokio::{sync::OnceCell, time::sleep};

use super::{origin::Origin, peek};
use crate::{cluster::causes, process::options::Options};

/// Helm refuses a chart that unpacks to more than this, so no archive is larger.
const MAX_ARCHIVE: usize = 100 << 20;
const MAX_REDIRECTS: usize = 10;
const FIRST_WAIT: Duration = Duration::from_secs(1);
const LONGEST_WAIT: Duration = Duration::from_secs(30);
const FOLDER_PREFIX: &str = "pinnace-artifacts-";

/// A verified archive. Its file goes with the last reference.
pub struct Archive {
    path: TempPath,
    pub chart: ChartIdentity,
}

impl Archive {
    pub fn open(&self) -> io::Result<File> {
        File::open(&self.path)
    }
}

#[derive(Debug, thiserror::Error)]
pub enum FetchError {
    #[error("artifact not found")]
    NotFound,
    #[error("{0}")]
    Passing(String),
    #[error("{0}")]
    Lasting(String),
}

impl From<io::Error> for FetchError {
    fn from(error: io::Error) -> Self {
        Self::Lasting(format!("cannot cache the artifact: {error}"))
    }
}

type Entry = (Digest, Arc<OnceCell<Arc<Archive>>>);

pub struct Artifacts {
    http: reqwest::Client,
    retries: u32,
    folder: TempDir,
    /// By the source's UID.
    cached: Mutex<HashMap<String, Entry>>,
}

impl Artifacts {
    pub fn new(options: &Options) -> anyhow::Result<Self> {
        let parent = options.cache_dir.clone().unwrap_or_else(std::env::temp_dir);
        let prepare = || {
            std::fs::create_dir_all(&parent)?;
            // A pod's volume outlives a crashed container. A shared temporary folder is not ours to tidy.
            for entry in std::fs::read_dir(&parent)?
                .flatten()
                .filter(|_| options.cache_dir.is_some())
            {
                if entry
                    .file_name()
                    .to_string_lossy()
                    .starts_with(FOLDER_PREFIX)
                {
                    std::fs::remove_dir_all(entry.path())?;
                }
            }
            TempDir::with_prefix_in(FOLDER_PREFIX, &parent)
        };
        let mut http = reqwest::Client::builder().redirect(redirect::Policy::none());
        if !options.http_timeout.0.is_zero() {
            http = http.timeout(options.http_timeout.0);
        }
        Ok(Self {
            http: http.build()?,
            retries: options.http_retry,
            folder: prepare()
                .with_context(|| format!("cannot use {} as the cache", parent.display()))?,
            cached: Mutex::default(),
        })
    }

    pub fn forget(&self, source_uid: &str) {
        self.cached.lock().remove(source_uid);
    }

    /// Releases that ask for the same archive at once share one download.
    /// Calls `on_wait` if the answer is not going to be quick.
    pub async fn get(
        &self,
        source_uid: &str,
        origin: &Origin,
        digest: &str,
        on_wait: impl FnOnce() + Send,
    ) -> Result<Arc<Archive>, FetchError> {
        let digest: Digest = digest.parse().map_err(|error| {
            FetchError::Lasting(format!("failed to parse digest '{digest}': {error}"))
        })?;
        let cell = {
            let mut cached = self.cached.lock();
            let entry = cached
                .entry(source_uid.to_owned())
                .or_insert_with(|| (digest.clone(), Arc::default()));
            if entry.0 != digest {
                *entry = (digest.clone(), Arc::default());
            }
            Arc::clone(&entry.1)
        };
        let mut fetch =
            std::pin::pin!(cell.get_or_try_init(|| self.download_patiently(origin, &digest)));
        if let Ok(fetched) = tokio::time::timeout(FIRST_WAIT, &mut fetch).await {
            return fetched.cloned();
        }
        on_wait();
        fetch.await.cloned()
    }

    async fn download_patiently(
        &self,
        origin: &Origin,
        digest: &Digest,
    ) -> Result<Arc<Archive>, FetchError> {
        let mut tries = 0;
        loop {
            match self.download(origin, digest).await {
                Err(FetchError::Passing(error)) if tries < self.retries => {
                    tracing::info!(error, "the artifact download failed; retrying");
                    sleep(
                        FIRST_WAIT
                            .saturating_mul(1 << tries.min(8))
                            .min(LONGEST_WAIT),
                    )
                    .await;
                    tries += 1;
                }
                outcome => return outcome.map(Arc::new),
            }
        }
    }

    async fn download(&self, origin: &Origin, digest: &Digest) -> Result<Archive, FetchError> {
        let mut response = self.request(origin).await?;
        let mut file = NamedTempFile::new_in(&self.folder)?;
        let (mut hasher, mut size) = (Hasher::new(digest.algorithm()), 0);
        while let Some(chunk) = response
            .chunk()
            .await
            .map_err(|error| FetchError::Passing(causes(&error)))?
        {
            size += chunk.len();
            if size > MAX_ARCHIVE {
                return Err(FetchError::Lasting(format!(
                    "the artifact is larger than {} MiB",
                    MAX_ARCHIVE >> 20
                )));
            }
            hasher.update(&chunk);
            file.write_all(&chunk)?;
        }
        if hasher.finish() != *digest {
            return Err(FetchError::Lasting(format!(
                "integrity failure: computed digest doesn't match '{digest}'"
            )));
        }
        let (written, path) = (file.reopen()?, file.into_temp_path());
        let chart = tokio::task::spawn_blocking(|| peek::identify(written))
            .await
            .map_err(io::Error::other)?;
        Ok(Archive {
            path,
            chart: chart.map_err(FetchError::Lasting)?,
        })
    }

    async fn request(&self, origin: &Origin) -> Result<Response, FetchError> {
        let mut url = origin.url.clone();
        for _ in 0..=MAX_REDIRECTS {
            let response = self
                .http
                .get(url.clone())
                .send()
                .await
                .map_err(|error| FetchError::Passing(causes(&error)))?;
            let status = response.status();
            let failure = format!(
                "failed to download chart from '{}' (status: {status})",
                origin.url
            );
            let location = response
                .headers()
                .get(LOCATION)
                .and_then(|to| url.join(to.to_str().ok()?).ok());
            url = match (status, location) {
                (StatusCode::OK, _) => return Ok(response),
                (StatusCode::NOT_FOUND, _) => return Err(FetchError::NotFound),
                (_, Some(next)) if status.is_redirection() && origin.may_redirect => next,
                _ if status.is_redirection() => {
                    return Err(FetchError::Lasting(format!(
                        "{failure}: redirects are followed only in trustedNamespaces"
                    )));
                }
                _ if status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS => {
                    return Err(FetchError::Passing(failure));
                }
                _ => return Err(FetchError::Lasting(failure)),
            };
        }
        Err(FetchError::Lasting(format!(
            "'{}' redirects more than {MAX_REDIRECTS} times",
            origin.url
        )))
    }
}
