//! Keeps each source's newest archive on disk.
//!
//! The cache is keyed by source as well as digest: naming another tenant's digest must not yield its
//! archive. A download belongs to its entry, so it goes on whoever waits for it.

use std::{any::Any, collections::HashMap, fs::File, io, sync::Arc, time::Duration};

use parking_lot::Mutex;
use pinnace_record::Digest;
use tempfile::TempPath;
use tokio::{
    sync::{OnceCell, watch},
    time::{Instant, sleep_until},
};
use tokio_util::task::AbortOnDropHandle;

use super::{Source, download::Downloader, origin::Origin};
use crate::{
    control::{Signal, Subject, signals::Followers},
    process::options::Options,
};

/// What the archives may take together. Those that have gone unused for longest make room.
const MAX_CACHED: u64 = 1 << 30;
/// A download that fails and then succeeds within this time is not worth a word.
const PATIENCE: Duration = Duration::from_secs(5);

/// A verified archive. Its file goes with the last reference.
pub struct Archive {
    path: TempPath,
    size: u64,
    summary: OnceCell<Box<dyn Any + Send + Sync>>,
}

impl Archive {
    pub(super) fn new(path: TempPath, size: u64) -> Self {
        Self {
            path,
            size,
            summary: OnceCell::new(),
        }
    }

    pub fn open(&self) -> io::Result<File> {
        File::open(&self.path)
    }

    /// What `read` makes of the archive. It is asked once, however many objects use the archive.
    pub async fn summary<T: Any + Clone + Send + Sync>(
        &self,
        read: impl Future<Output = T>,
    ) -> Option<T> {
        let read = || async { Box::new(read.await) as Box<dyn Any + Send + Sync> };
        self.summary.get_or_init(read).await.downcast_ref().cloned()
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum FetchError {
    /// The source may not serve it from there.
    Denied(String),
    NotFound,
    /// The object or its source has moved on meanwhile.
    Outdated,
    Failed(String),
}

#[derive(Clone)]
enum State {
    /// With the last try's error, if there has been one.
    Running(Option<String>),
    Ended(Result<Arc<Archive>, FetchError>),
}

/// A view of a download, which may have ended.
#[derive(Clone)]
pub(super) struct Download {
    pub started: Instant,
    /// By when a try will have failed, unless it is queued behind others.
    overdue: Option<Instant>,
    state: watch::Receiver<State>,
}

impl Download {
    /// The archive, or the error once there is one that is worth reporting. Retries go on after that.
    pub async fn outcome(&mut self) -> Result<Arc<Archive>, FetchError> {
        loop {
            let state = self.state.borrow_and_update().clone();
            let (report_at, problem) = match state {
                State::Ended(outcome) => return outcome,
                State::Running(Some(error)) => (Some(self.started + PATIENCE), error),
                State::Running(None) => (self.overdue, "the download has yet to finish".to_owned()),
            };
            tokio::select! {
                biased;
                changed = self.state.changed() => changed.map_err(|_| FetchError::Outdated)?,
                () = sleep_until(report_at.unwrap_or(self.started)), if report_at.is_some() => {
                    return Err(FetchError::Failed(format!("{problem}; still trying")));
                }
            }
        }
    }
}

struct Entry {
    digest: Digest,
    url: url::Url,
    download: Download,
    last_used: Instant,
    _task: AbortOnDropHandle<()>,
}

impl Entry {
    fn serves(&self, digest: &Digest, origin: &Origin) -> bool {
        self.digest == *digest
            && match &*self.download.state.borrow() {
                State::Running(_) => self.url == origin.url,
                State::Ended(outcome) => outcome.as_ref().is_ok_and(|it| it.path.exists()),
            }
    }

    fn size(&self) -> u64 {
        match &*self.download.state.borrow() {
            State::Ended(Ok(archive)) => archive.size,
            State::Ended(Err(_)) | State::Running(_) => 0,
        }
    }
}

pub(in crate::control) struct Artifacts {
    downloader: Arc<Downloader>,
    followers: Arc<Followers>,
    try_time: Duration,
    /// By the source's UID.
    cached: Mutex<HashMap<String, Entry>>,
}

impl Artifacts {
    pub fn new(options: &Options, followers: Arc<Followers>) -> anyhow::Result<Self> {
        Ok(Self {
            downloader: Arc::new(Downloader::new(options)?),
            followers,
            try_time: options.http_timeout.0,
            cached: Mutex::default(),
        })
    }

    pub(super) fn forget(&self, source_uid: &str) {
        self.cached.lock().remove(source_uid);
    }

    /// Objects that ask for the same archive share one download.
    pub(super) fn get(&self, source: &Source, origin: Origin, digest: Digest) -> Download {
        let mut cached = self.cached.lock();
        let known = cached.get_mut(&source.uid);
        if let Some(entry) = known.filter(|entry| entry.serves(&digest, &origin)) {
            entry.last_used = Instant::now();
            return entry.download.clone();
        }
        cached.remove(&source.uid);
        make_room(&mut cached, MAX_CACHED);
        let entry = self.start(source, origin, digest);
        let download = entry.download.clone();
        cached.insert(source.uid.clone(), entry);
        download
    }

    fn start(&self, source: &Source, origin: Origin, digest: Digest) -> Entry {
        let ((progress, state), started) = (watch::channel(State::Running(None)), Instant::now());
        let (downloader, followers) = (Arc::clone(&self.downloader), Arc::clone(&self.followers));
        let (kind, key, wanted, url) = (
            source.kind,
            source.key.clone(),
            digest.clone(),
            origin.url.clone(),
        );
        let task = tokio::spawn(async move {
            let failed = |error| drop(progress.send_replace(State::Running(Some(error))));
            let outcome = downloader
                .fetch(&key.namespace, &origin, &wanted, failed)
                .await;
            let has_mended = outcome.is_ok() && started.elapsed() >= PATIENCE;
            progress.send_replace(State::Ended(outcome.map(Arc::new)));
            if has_mended {
                followers.signal(&Subject::Source(kind, key), Signal::Input);
            }
        });
        let overdue = (!self.try_time.is_zero()).then(|| started + self.try_time + PATIENCE);
        Entry {
            digest,
            url,
            download: Download {
                started,
                overdue,
                state,
            },
            last_used: started,
            _task: AbortOnDropHandle::new(task),
        }
    }
}

fn make_room(cached: &mut HashMap<String, Entry>, limit: u64) {
    let mut total: u64 = cached.values().map(Entry::size).sum();
    if total <= limit {
        return;
    }
    let stored = cached.iter().filter(|(_, entry)| entry.size() > 0);
    let mut stored: Vec<_> = stored
        .map(|(uid, it)| (it.last_used, uid.clone()))
        .collect();
    stored.sort();
    for (_, uid) in stored {
        if total > limit {
            total = total.saturating_sub(cached.remove(&uid).map_or(0, |entry| entry.size()));
        }
    }
}

#[cfg(test)]
impl Entry {
    fn holding(digest: &Digest, archive: Archive) -> Self {
        Self {
            digest: digest.clone(),
            url: "http://localhost".parse().unwrap(),
            download: Download {
                started: Instant::now(),
                overdue: None,
                state: watch::channel(State::Ended(Ok(Arc::new(archive)))).1,
            },
            last_used: Instant::now(),
            _task: AbortOnDropHandle::new(tokio::spawn(async {})),
        }
    }
}

#[cfg(test)]
impl crate::control::Control {
    /// Puts an archive in the cache, as if it had been downloaded.
    pub fn preload(&self, source_uid: &str, digest: &Digest, content: &[u8]) {
        let file = tempfile::NamedTempFile::new().unwrap().into_temp_path();
        std::fs::write(&file, content).unwrap();
        let entry = Entry::holding(digest, Archive::new(file, content.len() as u64));
        (self.artifacts.cached.lock()).insert(source_uid.to_owned(), entry);
    }
}

#[cfg(test)]
mod tests {
    use pinnace_record::Algorithm;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn the_archives_unused_for_longest_make_room() {
        let (mut cached, mut files) = (HashMap::new(), Vec::new());
        for uid in ["oldest", "older", "newer", "newest"] {
            let file = tempfile::NamedTempFile::new().unwrap().into_temp_path();
            files.push(file.to_path_buf());
            let digest = Digest::of(Algorithm::Sha256, b"");
            cached.insert(
                uid.to_owned(),
                Entry::holding(&digest, Archive::new(file, 10)),
            );
            tokio::time::advance(Duration::from_secs(1)).await;
        }
        make_room(&mut cached, 25);
        let kept: Vec<_> = files.iter().map(|file| file.exists()).collect();
        assert_eq!(kept, [false, false, true, true]);
    }
}
