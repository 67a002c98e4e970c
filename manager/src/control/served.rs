//! Follows whichever version of a custom kind the cluster serves.

use std::time::Duration;

use kube::{
    Api, Client,
    api::{ApiResource, GroupVersionKind},
};
use parking_lot::Mutex;
use pinnace_client::{RawObject, explain, is_not_found};
use tokio::time::sleep;

use super::Control;

/// How often to look again for a kind that is missing, not allowed, or may have a newer version.
pub(super) const RECHECK: Duration = Duration::from_secs(3);

/// A custom kind.
#[derive(Clone, Copy)]
pub struct KindName {
    pub group: &'static str,
    pub kind: &'static str,
    pub plural: &'static str,
    /// Best first.
    pub versions: &'static [&'static str],
}

/// A custom kind, and the version of it that the cluster serves.
pub(super) struct Served {
    name: KindName,
    current: Mutex<Option<&'static str>>,
}

/// The objects of a kind in one namespace, or in all.
pub(super) fn api_of<const METADATA_ONLY: bool>(
    client: &Client,
    namespace: Option<&str>,
    resource: &ApiResource,
) -> Api<RawObject<METADATA_ONLY>> {
    match namespace {
        Some(namespace) => Api::namespaced_with(client.clone(), namespace, resource),
        None => Api::all_with(client.clone(), resource),
    }
}

impl Served {
    pub fn new(name: &KindName) -> Self {
        Self {
            name: *name,
            current: Mutex::default(),
        }
    }

    /// The served version or, while none is known, the best.
    pub fn resource(&self) -> ApiResource {
        let version = self.current.lock().unwrap_or(self.name.versions[0]);
        ApiResource::from_gvk_with_plural(
            &GroupVersionKind::gvk(self.name.group, version, self.name.kind),
            self.name.plural,
        )
    }

    pub fn api<const METADATA_ONLY: bool>(
        &self,
        client: &Client,
        namespace: Option<&str>,
    ) -> Api<RawObject<METADATA_ONLY>> {
        api_of(client, namespace, &self.resource())
    }

    pub fn crd_name(&self) -> String {
        format!("{}.{}", self.name.plural, self.name.group)
    }

    /// Runs `watch` for the best version that is served, again whenever that changes, for ever.
    /// Calls `missing` while the cluster serves none.
    pub async fn track<F: Future>(
        &self,
        control: &Control,
        watch: impl Fn() -> F,
        missing: impl Fn(),
    ) {
        let (client, mut announced) = (&control.client, false);
        loop {
            match self.discover(client).await {
                Ok(Some(version)) => {
                    tracing::info!(crd = self.crd_name(), version, "watching");
                    announced = false;
                    *self.current.lock() = Some(version);
                    tokio::select! {
                        biased;
                        _ = watch() => {}
                        () = self.superseded(client, version) => continue,
                    }
                }
                Ok(None) => {
                    missing();
                    if !std::mem::replace(&mut announced, true) {
                        let (crd, versions) = (self.crd_name(), self.name.versions.join(", "));
                        tracing::info!(
                            "waiting for the CRD {crd}, which is missing or serves none of {versions}"
                        );
                    }
                }
                Err(error) => {
                    let crd = self.crd_name();
                    tracing::error!(crd, error = explain(&error), "cannot look up");
                    control.health.failed(&format!("look up {crd}"));
                }
            }
            sleep(RECHECK).await;
        }
    }

    /// Looks the served version up once, for a caller that does not [`track`](Self::track) it.
    pub async fn look_up(&self, client: &Client) -> kube::Result<()> {
        let version = self.discover(client).await?;
        *self.current.lock() = version;
        Ok(())
    }

    async fn superseded(&self, client: &Client, version: &str) {
        if version == self.name.versions[0] {
            return std::future::pending().await;
        }
        loop {
            sleep(RECHECK).await;
            if self
                .discover(client)
                .await
                .is_ok_and(|best| best != Some(version))
            {
                return;
            }
        }
    }

    async fn discover(&self, client: &Client) -> kube::Result<Option<&'static str>> {
        for version in self.name.versions {
            match client
                .list_api_group_resources(&format!("{}/{version}", self.name.group))
                .await
            {
                Ok(list)
                    if list
                        .resources
                        .iter()
                        .any(|resource| resource.name == self.name.plural) =>
                {
                    return Ok(Some(version));
                }
                Err(error) if !is_not_found(&error) => return Err(error),
                _ => {}
            }
        }
        Ok(None)
    }
}
