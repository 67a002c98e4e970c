//! Source objects, with the status that source-controller would give them.

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::{Chart, Cluster, Kind, Object, Objects, Server, kind, merged};

const LONG_AGO: &str = "2020-01-01T00:00:00Z";

/// An archive and what a source's status says of it.
#[derive(Clone)]
pub struct Artifact {
    /// What is served.
    pub bytes: Vec<u8>,
    /// As `algorithm:hex`.
    pub digest: String,
    /// A chart version, or `tag@digest`.
    pub revision: String,
}

impl Artifact {
    /// Any bytes, with their true digest.
    pub fn new(bytes: Vec<u8>, revision: &str) -> Self {
        Self {
            digest: format!("sha256:{}", hex::encode(Sha256::digest(&bytes))),
            bytes,
            revision: revision.into(),
        }
    }

    /// A chart whose revision is its version, as a HelmChart gives it.
    pub fn of(chart: &Chart) -> Self {
        Self::new(chart.archive(), chart.field("version"))
    }
}

/// An OCIRepository, HelmChart or ExternalArtifact.
pub struct Source {
    cluster: Cluster,
    server: Server,
    kind: Kind,
    namespace: String,
    name: String,
}

impl Source {
    /// A handle on an object that need not exist yet.
    pub fn new(
        cluster: &Cluster,
        server: &Server,
        kind: Kind,
        namespace: &str,
        name: &str,
    ) -> Self {
        Self {
            cluster: cluster.clone(),
            server: server.clone(),
            kind,
            namespace: namespace.into(),
            name: name.into(),
        }
    }

    /// The value for a HelmRelease's `chartRef`.
    pub fn reference(&self) -> Value {
        json!({"kind": self.kind.kind, "name": self.name, "namespace": self.namespace})
    }

    /// Creates the object, with no status.
    pub fn create(&self) {
        let spec = match self.kind {
            kind::HELM_CHART => json!({
                "interval": "1h", "chart": self.name,
                "sourceRef": {"kind": "HelmRepository", "name": "charts"},
            }),
            kind::OCI_REPOSITORY => json!({"interval": "1h", "url": "oci://localhost/charts"}),
            _ => json!({}),
        };
        self.cluster.apply(&json!({
            "apiVersion": self.kind.api_version, "kind": self.kind.kind,
            "metadata": {"name": self.name, "namespace": self.namespace},
            "spec": spec,
        }));
    }

    /// Creates the object and serves `artifact` from it.
    pub fn publish(&self, artifact: &Artifact) -> Object {
        self.create();
        self.serve(artifact)
    }

    /// Waits for the object, then serves `artifact` from it and marks it Ready.
    pub fn serve(&self, artifact: &Artifact) -> Object {
        self.server
            .put(&self.path(artifact), artifact.bytes.clone());
        self.announce(artifact, &json!({}))
    }

    /// Writes the status of a source that has `artifact`, with `changes`, and serves nothing.
    pub fn announce(&self, artifact: &Artifact, changes: &Value) -> Object {
        let object = self.api().wait(&self.name, "creation", |_| true);
        let path = self.path(artifact);
        let mut status = json!({
            "conditions": [Self::condition("Ready", "True", "stored artifact")],
            "artifact": {
                "path": path[1..], "url": self.server.url(&path), "size": artifact.bytes.len(),
                "digest": artifact.digest, "revision": artifact.revision, "lastUpdateTime": LONG_AGO,
            },
        });
        if self.kind != kind::EXTERNAL_ARTIFACT {
            status["observedGeneration"] = object["metadata"]["generation"].clone();
        }
        let status = json!({"status": merged(status, changes)});
        self.api().patch_status(&self.name, &status)
    }

    /// A condition for [`Self::announce`].
    pub fn condition(kind: &str, status: &str, message: &str) -> Value {
        json!({
            "type": kind, "status": status, "reason": "Reported", "message": message,
            "lastTransitionTime": LONG_AGO,
        })
    }

    /// The URL path of an artifact of this source.
    pub fn path(&self, artifact: &Artifact) -> String {
        let (kind, file) = (self.kind.kind.to_lowercase(), &artifact.digest[7..19]);
        format!("/{kind}/{}/{}/{file}.tgz", self.namespace, self.name)
    }

    fn api(&self) -> Objects {
        self.cluster.api(self.kind, &self.namespace)
    }
}
