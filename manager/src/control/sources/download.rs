//! Downloads an archive into the cache's folder, and verifies it.

use std::{
    io::{self, Write},
    sync::OnceLock,
    time::Duration,
};

use anyhow::Context;
use pinnace_client::causes;
use pinnace_record::{Digest, Hasher};
use reqwest::{Response, StatusCode, header::LOCATION, redirect};
use tempfile::{NamedTempFile, TempDir};
use tokio::time::sleep;

use super::{Archive, FetchError, origin::Origin};
use crate::{control::turns::Turns, process::options::Options};

/// Helm refuses a chart that unpacks to more than this, so no archive is larger.
const MAX_ARCHIVE: usize = 100 << 20;
const MAX_REDIRECTS: usize = 10;
const PER_NAMESPACE: usize = 4;
const BUSY_NAMESPACES: usize = 8;
const FIRST_WAIT: Duration = Duration::from_secs(1);
const LONGEST_WAIT: Duration = Duration::from_secs(30);
const FOLDER_PREFIX: &str = "pinnace-artifacts-";

enum Failure {
    Passing(String),
    Lasting(FetchError),
}

fn passing(error: &reqwest::Error) -> Failure {
    Failure::Passing(causes(error))
}

fn lasting(message: String) -> Failure {
    Failure::Lasting(FetchError::Failed(message))
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        lasting(format!("cannot cache the artifact: {error}"))
    }
}

pub struct Downloader {
    /// Made at the first download, since a manager with nothing to change needs no certificates.
    http: OnceLock<reqwest::Result<reqwest::Client>>,
    try_time: Duration,
    retries: u32,
    folder: TempDir,
    turns: Turns,
}

impl Downloader {
    pub fn new(options: &Options) -> anyhow::Result<Self> {
        let parent = options.cache_dir.clone().unwrap_or_else(std::env::temp_dir);
        let prepare = || {
            std::fs::create_dir_all(&parent)?;
            // A pod's volume outlives a crashed container. A shared temporary folder is not ours to tidy.
            if options.cache_dir.is_some() {
                for entry in std::fs::read_dir(&parent)?.flatten() {
                    if (entry.file_name().to_string_lossy()).starts_with(FOLDER_PREFIX) {
                        std::fs::remove_dir_all(entry.path())?;
                    }
                }
            }
            TempDir::with_prefix_in(FOLDER_PREFIX, &parent)
        };
        Ok(Self {
            http: OnceLock::new(),
            try_time: options.http_timeout.0,
            retries: options.http_retry,
            folder: prepare()
                .with_context(|| format!("cannot use {} as the cache", parent.display()))?,
            turns: Turns::new(PER_NAMESPACE, BUSY_NAMESPACES),
        })
    }

    /// `failed` is told the error of each try that is followed by another.
    pub async fn fetch(
        &self,
        namespace: &str,
        origin: &Origin,
        digest: &Digest,
        failed: impl Fn(String),
    ) -> Result<Archive, FetchError> {
        let mut tries = 0;
        loop {
            let turn = self.turns.take(namespace).await;
            let error = match self.download(origin, digest).await {
                Ok(archive) => return Ok(archive),
                Err(Failure::Lasting(error)) => return Err(error),
                Err(Failure::Passing(error)) => error,
            };
            drop(turn);
            if tries == self.retries {
                return Err(FetchError::Failed(error));
            }
            tracing::info!(error, "the artifact download failed; retrying");
            failed(error);
            sleep((FIRST_WAIT.saturating_mul(1 << tries.min(8))).min(LONGEST_WAIT)).await;
            tries += 1;
        }
    }

    async fn download(&self, origin: &Origin, digest: &Digest) -> Result<Archive, Failure> {
        let mut response = self.request(origin).await?;
        // Whatever tidies temporary files may have removed it.
        std::fs::create_dir_all(&self.folder)?;
        let mut file = NamedTempFile::new_in(&self.folder)?;
        let (mut hasher, mut size) = (Hasher::new(digest.algorithm()), 0);
        while let Some(chunk) = response.chunk().await.map_err(|error| passing(&error))? {
            size += chunk.len();
            if size > MAX_ARCHIVE {
                let limit = MAX_ARCHIVE >> 20;
                return Err(lasting(format!("the artifact is larger than {limit} MiB")));
            }
            hasher.update(&chunk);
            file.write_all(&chunk)?;
        }
        if hasher.finish() != *digest {
            return Err(lasting(format!(
                "integrity failure: computed digest doesn't match '{digest}'"
            )));
        }
        Ok(Archive::new(file.into_temp_path(), size as u64))
    }

    async fn request(&self, origin: &Origin) -> Result<Response, Failure> {
        let http = self.http.get_or_init(|| {
            let mut http = reqwest::Client::builder().redirect(redirect::Policy::none());
            if !self.try_time.is_zero() {
                http = http.timeout(self.try_time);
            }
            http.build()
        });
        let http = http.as_ref().map_err(|error| lasting(causes(error)))?;
        let mut url = origin.url.clone();
        for _ in 0..=MAX_REDIRECTS {
            let response = (http.get(url.clone()).send().await).map_err(|error| passing(&error))?;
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
                (StatusCode::NOT_FOUND, _) => return Err(Failure::Lasting(FetchError::NotFound)),
                (_, Some(next)) if status.is_redirection() && origin.may_redirect => next,
                _ if status.is_redirection() => {
                    return Err(lasting(format!(
                        "{failure}: redirects are followed only in trustedNamespaces"
                    )));
                }
                _ if status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS => {
                    return Err(Failure::Passing(failure));
                }
                _ => return Err(lasting(failure)),
            };
        }
        Err(lasting(format!(
            "'{}' redirects more than {MAX_REDIRECTS} times",
            origin.url
        )))
    }
}
