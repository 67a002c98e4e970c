//! Which kinds a cluster serves.
//!
//! An API that is listed but down is kept apart from one that is not listed, so that an outage is
//! never taken for a removal.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::future::join_all;
use http::StatusCode;
use serde::Deserialize;
use serde_json::Value;

use super::{Api, ApiError, Call};
use crate::fields::{group_version, items, text};
use crate::object::Resource;

const AGGREGATED: &str = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,\
    application/json;g=apidiscovery.k8s.io;v=v2beta1;as=APIGroupDiscoveryList,application/json";

/// The kinds of every API version.
#[derive(Clone, Debug, Default)]
pub(crate) struct Discovery {
    versions: BTreeMap<String, Served>,
}

#[derive(Clone, Debug, Default)]
struct Served {
    /// The server behind this version does not answer, so its kinds are not all known.
    down: bool,
    resources: Vec<Arc<Resource>>,
    /// Kinds that only subresources have, such as `Scale`. Charts can test for them too.
    subresource_kinds: Vec<String>,
}

impl Served {
    fn add(
        &mut self,
        api_version: &str,
        kind: &str,
        plural: &str,
        namespaced: bool,
        has: impl Fn(&str) -> bool,
    ) {
        let (group, version) = group_version(api_version);
        self.resources.push(Arc::new(Resource {
            plural: plural.to_owned(),
            namespaced,
            has_status: has("status"),
            scalable: has("scale"),
            ..Resource::new(group, version, kind)
        }));
    }

    fn find(&self, kind: &str) -> Option<&Arc<Resource>> {
        self.resources.iter().find(|resource| resource.kind == kind)
    }
}

impl Discovery {
    pub fn find(&self, api_version: &str, kind: &str) -> Option<Arc<Resource>> {
        self.versions.get(api_version)?.find(kind).cloned()
    }

    /// Where objects that were written with `api_version` can be reached today.
    pub fn find_successor(&self, api_version: &str, kind: &str) -> Option<Arc<Resource>> {
        let group = match (group_version(api_version).0, kind) {
            ("extensions", "DaemonSet" | "Deployment" | "ReplicaSet") => "apps",
            ("extensions", "Ingress" | "NetworkPolicy") => "networking.k8s.io",
            ("extensions", "PodSecurityPolicy") => "policy",
            (group, _) => group,
        };
        self.find(api_version, kind).or_else(|| {
            self.in_group(group)
                .find_map(|served| served.find(kind))
                .cloned()
        })
    }

    fn in_group(&self, group: &str) -> impl Iterator<Item = &Served> {
        self.versions
            .iter()
            .filter(move |(api_version, _)| group_version(api_version).0 == group)
            .map(|(_, served)| served)
    }

    pub fn serves(&self, api_version: &str) -> bool {
        self.versions.contains_key(api_version)
    }

    /// Whether some version of this version's group is listed but does not answer.
    pub fn is_down(&self, api_version: &str) -> bool {
        self.in_group(group_version(api_version).0)
            .any(|served| served.down)
    }

    /// The entries of `.Capabilities.APIVersions`.
    pub fn capabilities(&self) -> Vec<String> {
        let mut entries = Vec::new();
        for (api_version, served) in &self.versions {
            entries.push(api_version.clone());
            let kinds = served.resources.iter().map(|resource| &resource.kind);
            let kinds = kinds.chain(&served.subresource_kinds);
            entries.extend(kinds.map(|kind| format!("{api_version}/{kind}")));
        }
        entries.sort_unstable();
        entries.dedup();
        entries
    }

    /// Makes this what the cluster will serve once the CRD is established.
    pub fn anticipate(&mut self, crd: &Value) {
        let spec = &crd["spec"];
        let (group, plural) = (text(&spec["group"]), text(&spec["names"]["plural"]));
        for served in self.versions.values_mut() {
            served
                .resources
                .retain(|resource| resource.group != group || resource.plural != plural);
        }
        for (api_version, version) in served_versions(crd) {
            let kind = text(&spec["names"]["kind"]);
            let served = self.versions.entry(api_version.clone()).or_default();
            let has = |name: &str| version["subresources"][name].is_object();
            served.add(
                &api_version,
                kind,
                plural,
                spec["scope"] == "Namespaced",
                has,
            );
        }
        self.versions.retain(|api_version, served| {
            group_version(api_version).0 != group || !served.resources.is_empty()
        });
    }

    /// Whether any version of the CRD's kind is served.
    pub fn knows(&self, crd: &Value) -> bool {
        let spec = &crd["spec"];
        self.in_group(text(&spec["group"]))
            .any(|served| served.find(text(&spec["names"]["kind"])).is_some())
    }

    /// Whether every version that the CRD offers is served.
    pub fn reflects(&self, crd: &Value) -> bool {
        let kind = text(&crd["spec"]["names"]["kind"]);
        served_versions(crd).all(|(api_version, _)| self.find(&api_version, kind).is_some())
    }

    pub fn merged(core: &Self, groups: &Self) -> Self {
        let mut all = groups.clone();
        all.versions.extend(core.versions.clone());
        all
    }
}

fn served_versions(crd: &Value) -> impl Iterator<Item = (String, &Value)> {
    let spec = &crd["spec"];
    items(&spec["versions"])
        .iter()
        .filter(|version| version["served"] == true)
        .map(|version| {
            (
                format!("{}/{}", text(&spec["group"]), text(&version["name"])),
                version,
            )
        })
}

/// What `/api` or `/apis` last said.
#[derive(Default)]
pub(super) struct Document {
    etag: Option<String>,
    pub discovery: Discovery,
}

impl Document {
    /// Reads the document again. `None` means that it has not changed.
    pub async fn revalidate(&self, api: &Api, root: &str) -> Result<Option<Self>, ApiError> {
        let call = Call::path(root).accept(AGGREGATED);
        let reply = api
            .send(call.unless_unchanged(self.etag.as_deref()))
            .await?;
        if reply.status == StatusCode::NOT_MODIFIED {
            return Ok(None);
        }
        let list: GroupList = reply.json()?;
        if list.kind != "APIGroupDiscoveryList" {
            let discovery = one_by_one(api, &reply.json()?).await;
            return Ok(Some(Self {
                etag: None,
                discovery,
            }));
        }
        Ok(Some(Self {
            etag: reply.etag(),
            discovery: list.into(),
        }))
    }
}

/// For servers, and proxies in front of them, that offer no aggregated discovery.
async fn one_by_one(api: &Api, root: &Value) -> Discovery {
    let core = items(&root["versions"]).iter();
    let groups = items(&root["groups"])
        .iter()
        .flat_map(|group| items(&group["versions"]));
    let names: Vec<&Value> = core
        .chain(groups.map(|version| &version["groupVersion"]))
        .collect();
    let mut reads = Vec::new();
    for name in names {
        reads.push(read_version(api, text(name)));
    }
    Discovery {
        versions: join_all(reads).await.into_iter().collect(),
    }
}

async fn read_version(api: &Api, api_version: &str) -> (String, Served) {
    let root = if api_version.contains('/') {
        "apis"
    } else {
        "api"
    };
    let list = api
        .fetch::<Value>(Call::path(&format!("/{root}/{api_version}")))
        .await;
    let mut served = Served {
        down: list.is_err(),
        ..Served::default()
    };
    let list = list.unwrap_or_default();
    let entries = items(&list["resources"]);
    for entry in entries {
        let (name, kind) = (text(&entry["name"]), text(&entry["kind"]));
        if name.contains('/') {
            served.subresource_kinds.push(kind.to_owned());
        } else {
            let has = |part: &str| {
                let is_it =
                    |other: &Value| text(&other["name"]).split_once('/') == Some((name, part));
                entries.iter().any(is_it)
            };
            served.add(api_version, kind, name, entry["namespaced"] == true, has);
        }
    }
    (api_version.to_owned(), served)
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct GroupList {
    kind: String,
    items: Option<Vec<Group>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Group {
    metadata: Named,
    versions: Vec<Version>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Named {
    name: String,
    kind: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Version {
    #[serde(rename = "version")]
    name: String,
    resources: Vec<Entry>,
    freshness: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Entry {
    resource: String,
    subresource: String,
    response_kind: Option<Named>,
    scope: String,
    subresources: Vec<Entry>,
}

impl Entry {
    fn kind(&self) -> Option<&str> {
        let kind = &self.response_kind.as_ref()?.kind;
        (!kind.is_empty()).then_some(kind)
    }
}

impl From<GroupList> for Discovery {
    fn from(list: GroupList) -> Self {
        let mut versions = BTreeMap::new();
        for group in list.items.unwrap_or_default() {
            for version in group.versions {
                let api_version = match group.metadata.name.as_str() {
                    "" => version.name,
                    name => format!("{name}/{}", version.name),
                };
                let mut served = Served {
                    down: version.freshness == "Stale",
                    ..Served::default()
                };
                for entry in &version.resources {
                    if let Some(kind) = entry.kind() {
                        served.add(
                            &api_version,
                            kind,
                            &entry.resource,
                            entry.scope == "Namespaced",
                            |part| entry.subresources.iter().any(|it| it.subresource == part),
                        );
                    }
                    let kinds = entry.subresources.iter().filter_map(Entry::kind);
                    served.subresource_kinds.extend(kinds.map(str::to_owned));
                }
                versions.insert(api_version, served);
            }
        }
        Self { versions }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn both_forms_of_discovery_agree_and_an_unchanged_one_is_not_read_again() {
        let plane = pinnace_e2e::ControlPlane::without_controllers();
        let api = Api::new(plane.cluster().config(), "test").unwrap();
        for root in ["/api", "/apis"] {
            let aggregated = Document::default()
                .revalidate(&api, root)
                .await
                .unwrap()
                .unwrap();
            let plain = one_by_one(&api, &api.fetch(Call::path(root)).await.unwrap()).await;
            assert!(plain.capabilities().len() > 10);
            assert_eq!(plain.capabilities(), aggregated.discovery.capabilities());
            assert_eq!(
                plain.find("v1", "Node"),
                aggregated.discovery.find("v1", "Node")
            );
            assert!(aggregated.revalidate(&api, root).await.unwrap().is_none());
        }
    }
}
