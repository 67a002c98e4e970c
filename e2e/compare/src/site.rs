//! Where one run of one history lives: two namespaces and an API group.

use pinnace_e2e::{Cluster, Kind, Object, Objects, kind};
use serde_json::{Value, json};

pub const GROUP: &str = "compare.pinnace.dev";
pub const CLAIM: Kind = Kind {
    api_version: "v1",
    kind: "PersistentVolumeClaim",
};
pub const DATABASE: Kind = Kind {
    api_version: "compare.pinnace.dev/v1",
    kind: "Database",
};

/// Ends the name of the namespace to which a target or the storage can move.
const MOVED: &str = "-moved";

#[derive(Clone)]
pub struct Site {
    pub cluster: Cluster,
    /// Also the name of the HelmRelease's namespace.
    pub name: String,
}

/// An object that may exist on a site.
pub struct Place {
    pub kind: Kind,
    pub moved: bool,
    pub name: String,
}

impl Site {
    pub fn name_of(object: &Object) -> &str {
        object.text("/metadata/namespace").trim_end_matches(MOVED)
    }

    pub fn namespace(&self, moved: bool) -> String {
        format!("{}{}", self.name, if moved { MOVED } else { "" })
    }

    pub fn create_namespace(&self, moved: bool) {
        let metadata = json!({"name": self.namespace(moved)});
        (self.cluster)
            .apply(&json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}));
    }

    /// The API group of the history's own CRD.
    pub fn group(&self) -> String {
        format!("{}.{GROUP}", self.name)
    }

    pub fn api(&self, place: &Place) -> Objects {
        self.cluster.api(place.kind, &self.namespace(place.moved))
    }

    pub fn patch(&self, seen: &Object, patch: &Value) -> Option<Object> {
        self.cluster.collection_of(seen).patch_seen(seen, patch)
    }

    pub fn find_crd(&self) -> Option<Object> {
        self.cluster
            .api(kind::CRD, "")
            .find(&format!("widgets.{}", self.group()))
    }
}

impl Place {
    pub fn id(&self) -> String {
        id(self.kind.kind, self.moved, &self.name)
    }
}

/// Names an object in the same way on every site.
pub fn id_of(object: &Object) -> String {
    let moved = object.text("/metadata/namespace").ends_with(MOVED);
    let name = object.name().split_once("sh.helm.release.v1.");
    match (object.text("/kind"), name) {
        (_, Some((_, revision))) => id("Record", moved, revision),
        ("CustomResourceDefinition", _) => id("CRD", moved, "widgets"),
        (kind, _) => id(kind, moved, object.name()),
    }
}

fn id(kind: &str, moved: bool, name: &str) -> String {
    format!("{kind}/{}{name}", if moved { "moved/" } else { "" })
}

pub fn annotation<'a>(object: &'a Object, name: &str) -> &'a str {
    object["metadata"]["annotations"][name]
        .as_str()
        .unwrap_or("")
}

pub fn uid(object: &Object) -> &str {
    object.text("/metadata/uid")
}

pub fn is_terminating(object: &Object) -> bool {
    !object.text("/metadata/deletionTimestamp").is_empty()
}

pub fn crd(group: &str, kind: &str, schema: &Value, subresources: &Value) -> Value {
    let plural = format!("{}s", kind.to_lowercase());
    json!({
        "apiVersion": kind::CRD.api_version, "kind": kind::CRD.kind,
        "metadata": {"name": format!("{plural}.{group}")},
        "spec": {
            "group": group, "scope": "Namespaced", "names": {"kind": kind, "plural": plural},
            "versions": [{
                "name": "v1", "served": true, "storage": true, "subresources": subresources,
                "schema": {"openAPIV3Schema": schema},
            }],
        },
    })
}
