//! Removes the pods and Secrets that no runner on the roster accounts for: those of a manager
//! that died, and those whose first deletion failed.

use std::{
    fmt::Debug,
    sync::Arc,
    time::{Duration, Instant},
};

use k8s_openapi::{
    NamespaceResourceScope,
    api::core::v1::{Pod, Secret},
};
use kube::{
    Api, Resource, ResourceExt,
    api::{ApiResource, DeleteParams, ListParams},
};
use pinnace_client::RawMetadata;
use serde::de::DeserializeOwned;

use crate::{
    Shared, launch,
    roster::{Anchor, Key},
};

/// Pods are judged from the watch's cache, at no cost.
const POD_PERIOD: Duration = Duration::from_secs(2);
/// Secrets have to be listed.
const SECRET_PERIOD: Duration = Duration::from_mins(10);

pub(crate) async fn run(shared: Arc<Shared>) {
    let mut secrets = Vec::new();
    let mut next_list = Instant::now();
    loop {
        let orphans = shared.roster().orphans(jiff::Timestamp::now());
        for pod in orphans {
            delete::<Pod>(&shared, &pod).await;
        }
        if Instant::now() >= next_list {
            match list_secrets(&shared).await {
                Ok(listed) => (secrets, next_list) = (listed, Instant::now() + SECRET_PERIOD),
                Err(error) => tracing::warn!(%error, "cannot list runners' Secrets"),
            }
        }
        secrets.append(&mut shared.roster().undeleted_secrets);
        for secret in std::mem::take(&mut secrets) {
            let is_wanted = shared.roster().may_have(&secret.1);
            if is_wanted {
                secrets.push(secret);
            } else {
                delete_secret(&shared, secret).await;
            }
        }
        tokio::time::sleep(POD_PERIOD).await;
    }
}

async fn list_secrets(shared: &Shared) -> kube::Result<Vec<Key>> {
    // From the server's cache: otherwise it would read every Helm record in the cluster.
    let params = ListParams::default().match_any();
    let params = params.labels(&launch::selector(shared));
    let secrets = ApiResource::erase::<Secret>(&());
    let secrets = Api::<RawMetadata>::all_with(shared.client.clone(), &secrets);
    let secrets = secrets.list(&params).await?;
    let keys = secrets.iter().map(key);
    Ok(keys
        .filter(|(_, name)| launch::is_runner_name(name))
        .collect())
}

pub(crate) fn key(object: &impl ResourceExt) -> Key {
    (object.namespace().unwrap_or_default(), object.name_any())
}

/// Revokes the tokens that are bound to the Secret, or leaves that to the next sweep.
pub(crate) async fn delete_secret(shared: &Shared, secret: Key) {
    match delete::<Secret>(shared, &secret).await {
        Deletion::Done => {
            shared.roster().missing_for(Anchor::Secret, secret);
        }
        Deletion::Begun => {}
        Deletion::Failed => shared.roster().undeleted_secrets.push(secret),
    }
}

pub(crate) enum Deletion {
    Done,
    /// A finalizer or a grace period keeps the object.
    Begun,
    Failed,
}

pub(crate) async fn delete<K>(shared: &Shared, (namespace, name): &Key) -> Deletion
where
    K: Resource<Scope = NamespaceResourceScope, DynamicType = ()>
        + Clone
        + DeserializeOwned
        + Debug,
{
    let objects = Api::<K>::namespaced(shared.client.clone(), namespace);
    match objects.delete(name, &DeleteParams::default()).await {
        Ok(answer) if answer.is_left() => Deletion::Begun,
        Ok(_) => Deletion::Done,
        Err(kube::Error::Api(status)) if status.is_not_found() => Deletion::Done,
        Err(error) => {
            tracing::warn!(%error, kind = &*K::kind(&()), namespace, name, "cannot delete");
            Deletion::Failed
        }
    }
}
