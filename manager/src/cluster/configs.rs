//! Watches the metadata of Secrets and ConfigMaps: for values, kubeconfigs and Helm's records.

use std::{fmt::Debug, sync::Arc};

use k8s_openapi::{
    NamespaceResourceScope,
    api::core::v1::{ConfigMap, Secret},
};
use kube::{Api, Resource, core::PartialObjectMeta};
use pinnace_api::helm_release::ConfigKind;
use pinnace_decision::values::Data;
use tokio::{task::JoinSet, time::sleep};
use tokio_util::sync::CancellationToken;

use super::{
    Key,
    watch::{Change, RECHECK, follow},
};
use crate::{
    controller::Controller,
    process::gates::Gate,
    workers::{Signal, Subject},
};

/// Returns once Helm's records have been listed.
pub async fn start(controller: &Arc<Controller>, tasks: &mut JoinSet<()>) {
    let listed = CancellationToken::new();
    tasks.spawn(watch::<Secret>(
        Arc::clone(controller),
        ConfigKind::Secret,
        listed.clone(),
    ));
    if !controller.options.gate(Gate::DisableConfigWatchers) {
        tasks.spawn(watch::<ConfigMap>(
            Arc::clone(controller),
            ConfigKind::ConfigMap,
            CancellationToken::new(),
        ));
    }
    listed.cancelled().await;
}

async fn watch<K>(controller: Arc<Controller>, kind: ConfigKind, listed: CancellationToken)
where
    K: Resource<DynamicType = (), Scope = NamespaceResourceScope> + Clone + Debug + Send + 'static,
{
    let Controller {
        options,
        client,
        records,
        workers,
        ..
    } = &*controller;
    let api: Api<PartialObjectMeta<K>> = match options.scope() {
        Some(namespace) => Api::namespaced(client.clone(), namespace),
        None => Api::all(client.clone()),
    };
    let only_records = options.gate(Gate::DisableConfigWatchers);
    let report = |change: Change<PartialObjectMeta<K>>| {
        if kind == ConfigKind::Secret {
            records.learn(&change);
        }
        let metadata = match change {
            Change::Complete(_) => return listed.cancel(),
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
        workers.signal(&Subject::Config(kind, Key::of(&metadata)), signal);
    };
    // Rights that were granted with the manager's installation may take a moment to arrive.
    loop {
        follow(
            api.clone(),
            if only_records { "owner=helm" } else { "" },
            &report,
        )
        .await;
        sleep(RECHECK).await;
    }
}

impl Controller {
    /// The `data` of a ConfigMap or Secret, read from the API server.
    pub async fn config(
        &self,
        kind: ConfigKind,
        namespace: &str,
        name: &str,
    ) -> kube::Result<Option<Data>> {
        let client = self.client.clone();
        Ok(match kind {
            ConfigKind::Secret => (Api::<Secret>::namespaced(client, namespace)
                .get_opt(name)
                .await?)
                .map(|secret| {
                    secret
                        .data
                        .into_iter()
                        .flatten()
                        .map(|(key, bytes)| (key, bytes.0))
                        .collect()
                }),
            ConfigKind::ConfigMap => (Api::<ConfigMap>::namespaced(client, namespace)
                .get_opt(name)
                .await?)
                .map(|map| {
                    map.data
                        .into_iter()
                        .flatten()
                        .map(|(key, text)| (key, text.into_bytes()))
                        .collect()
                }),
        })
    }
}
