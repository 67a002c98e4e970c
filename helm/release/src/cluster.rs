//! A cluster as one identity sees it, with what is worth remembering between actions.

mod api;
mod discovery;
mod refusal;

use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};
use pinnace_chart::KubeVersion;

use serde_json::Value;
use tokio::time::Instant;

pub use api::ApiError;
pub(crate) use api::{Api, Call, PatchType, Reply};
pub(crate) use discovery::Discovery;
use discovery::Document;

use crate::error::{During, Error, Result};
use crate::fields::text;
use crate::storage::Stored;

/// The server's version and the core group change only when the server is upgraded.
const CORE_LIFETIME: Duration = Duration::from_secs(30);

/// A client and its caches. Clones share them; keep one for as long as its credentials last.
#[derive(Clone)]
pub struct Cluster(Arc<Shared>);

struct Shared {
    api: Api,
    catalogue: tokio::sync::Mutex<Catalogue>,
    recent_records: Mutex<Vec<Arc<Stored>>>,
}

#[derive(Default)]
struct Catalogue {
    core: Document,
    groups: Document,
    merged: Arc<Discovery>,
    version: Value,
    core_read: Option<Instant>,
}

impl Cluster {
    /// Prepares a client; nothing is sent yet. `field_manager` owns the fields that it writes.
    pub fn new(config: kube::Config, field_manager: &str) -> Result<Self> {
        let api = Api::new(config, field_manager).map_err(|error| Error::from(error).access())?;
        Ok(Self(Arc::new(Shared {
            api,
            catalogue: tokio::sync::Mutex::default(),
            recent_records: Mutex::default(),
        })))
    }

    pub(crate) fn api(&self) -> &Api {
        &self.0.api
    }

    /// The decoded records of the release last worked on.
    pub(crate) fn recent_records(&self) -> MutexGuard<'_, Vec<Arc<Stored>>> {
        self.0.recent_records.lock()
    }

    /// What the cluster serves now. Costs one empty answer while nothing changes.
    pub(crate) async fn discover(&self) -> Result<Arc<Discovery>> {
        let mut catalogue = self.0.catalogue.lock().await;
        catalogue
            .refresh(self.api())
            .await
            .during(|| "could not get apiVersions from Kubernetes")
            .map_err(Error::access)?;
        Ok(catalogue.merged.clone())
    }

    /// The server's version, as of the last [`Cluster::discover`].
    pub(crate) async fn version(&self) -> KubeVersion {
        let version = &self.0.catalogue.lock().await.version;
        let [git, major, minor] = ["gitVersion", "major", "minor"].map(|key| text(&version[key]));
        KubeVersion::from_server(git, major, minor)
    }
}

impl Catalogue {
    async fn refresh(&mut self, api: &Api) -> Result<(), ApiError> {
        let fresh = self
            .core_read
            .is_some_and(|read| read.elapsed() < CORE_LIFETIME);
        let core = async {
            if fresh {
                return Ok(None);
            }
            let version = api.fetch::<Value>(Call::path("/version"));
            tokio::try_join!(version, self.core.revalidate(api, "/api")).map(Some)
        };
        let (core, groups) = tokio::try_join!(core, self.groups.revalidate(api, "/apis"))?;
        let core = core.and_then(|(version, document)| {
            self.version = version;
            self.core_read = Some(Instant::now());
            document
        });
        let mut changed = false;
        for (held, read) in [(&mut self.core, core), (&mut self.groups, groups)] {
            if let Some(document) = read {
                *held = document;
                changed = true;
            }
        }
        if changed {
            self.merged = Arc::new(Discovery::merged(
                &self.core.discovery,
                &self.groups.discovery,
            ));
        }
        Ok(())
    }
}
