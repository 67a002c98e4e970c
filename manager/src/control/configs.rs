//! Watches the metadata of Secrets and ConfigMaps, and reads their data.

use std::{collections::BTreeMap, sync::Arc};

use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube::{Api, api::ApiResource};
use pinnace_api::helm_release::ConfigKind;
use pinnace_client::{Key, RawMetadata, watch::Change};
use tokio::{task::JoinSet, time::sleep};
use tokio_util::sync::CancellationToken;

use super::{
    Cluster, Control, Object, Signal, Subject,
    served::{RECHECK, api_of},
};
use crate::process::gates::Gate;

/// The `data` of a ConfigMap or Secret.
pub type Data = BTreeMap<String, Vec<u8>>;

impl Control {
    /// The token is cancelled once the Secrets have been listed.
    pub(super) fn watch_configs(
        self: &Arc<Self>,
        tasks: &mut JoinSet<()>,
        on_secret: impl Fn(&Change<RawMetadata>) + Send + Sync + 'static,
    ) -> CancellationToken {
        let listed = CancellationToken::new();
        tasks.spawn(Arc::clone(self).watch_config(ConfigKind::Secret, listed.clone(), on_secret));
        if !self.options.gate(Gate::DisableConfigWatchers) {
            let listed = CancellationToken::new();
            tasks.spawn(Arc::clone(self).watch_config(ConfigKind::ConfigMap, listed, |_| {}));
        }
        listed
    }

    async fn watch_config(
        self: Arc<Self>,
        kind: ConfigKind,
        listed: CancellationToken,
        observe: impl Fn(&Change<RawMetadata>) + Sync,
    ) {
        let options = &self.options;
        let resource = match kind {
            ConfigKind::Secret => ApiResource::erase::<Secret>(&()),
            ConfigKind::ConfigMap => ApiResource::erase::<ConfigMap>(&()),
        };
        let only_records = options.gate(Gate::DisableConfigWatchers);
        let report = |change: Change<RawMetadata>| {
            observe(&change);
            let metadata = match change {
                Change::Complete(_) => return listed.cancel(),
                Change::Unavailable => return,
                _ if only_records => return,
                Change::Listed(_) if !listed.is_cancelled() => return,
                Change::Put(object) | Change::Listed(object) | Change::Removed(object) => {
                    object.metadata
                }
            };
            let labels = metadata.labels.as_ref();
            let watched = options
                .watch_configs_label_selector
                .matches_with(|key| labels?.get(key).map(String::as_str));
            let signal = if watched {
                Signal::Trigger
            } else {
                Signal::Input
            };
            self.signal(&Subject::Config(kind, Key::of(&metadata)), signal);
        };
        let labels = if only_records { "owner=helm" } else { "" };
        // Rights that were granted with the manager's installation may take a moment to arrive.
        loop {
            let api = api_of(&self.client, options.scope(), &resource);
            self.follow(api, labels, &report).await;
            sleep(RECHECK).await;
        }
    }
}

impl<K: Object> Cluster<'_, K> {
    /// Reads a ConfigMap or Secret of the object's namespace from the API server.
    pub async fn config(&self, kind: ConfigKind, name: &str) -> kube::Result<Option<Data>> {
        let (client, namespace) = (self.reader(), self.visit.namespace());
        Ok(match kind {
            ConfigKind::Secret => {
                let secret = Api::<Secret>::namespaced(client, namespace);
                secret.get_opt(name).await?.map(|secret| {
                    let entries = secret.data.into_iter().flatten();
                    entries.map(|(key, bytes)| (key, bytes.0)).collect()
                })
            }
            ConfigKind::ConfigMap => {
                let map = Api::<ConfigMap>::namespaced(client, namespace);
                map.get_opt(name).await?.map(|map| {
                    let entries = map.data.into_iter().flatten();
                    entries.map(|(key, text)| (key, text.into())).collect()
                })
            }
        })
    }
}
