//! Driving one HelmRelease.

use std::io::Write;

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::{Compression, read::GzDecoder, write::GzEncoder};
use serde_json::{Map, Value, json};

use crate::{Cluster, Object, Objects, kind};

/// A HelmRelease in a cluster.
pub struct Release {
    cluster: Cluster,
    api: Objects,
    name: String,
    namespace: String,
}

impl Release {
    /// A handle on a stored HelmRelease, at that object's API version.
    pub fn new(cluster: &Cluster, object: &Object) -> Self {
        Self {
            cluster: cluster.clone(),
            api: cluster.collection_of(object),
            name: object.name().into(),
            namespace: object.text("/metadata/namespace").into(),
        }
    }

    /// The object as it is now.
    #[track_caller]
    pub fn get(&self) -> Object {
        self.api.get(&self.name)
    }

    /// Merges `spec` into its spec.
    #[track_caller]
    pub fn patch(&self, spec: Value) -> Object {
        let patch = Map::from_iter([("spec".into(), spec)]);
        self.api.patch(&self.name, &patch.into())
    }

    /// Merges `status` into its status.
    #[track_caller]
    pub fn patch_status(&self, status: Value) -> Object {
        let patch = Map::from_iter([("status".into(), status)]);
        self.api.patch_status(&self.name, &patch.into())
    }

    /// Merges `annotations` into its own.
    #[track_caller]
    pub fn annotate(&self, annotations: &Value) -> Object {
        let patch = json!({"metadata": {"annotations": annotations}});
        self.api.patch(&self.name, &patch)
    }

    /// Waits until it passes `accept`.
    #[track_caller]
    pub fn wait(&self, what: &str, accept: impl FnMut(&Object) -> bool) -> Object {
        self.api.wait(&self.name, what, accept)
    }

    /// Waits until it is Ready at its current spec.
    #[track_caller]
    pub fn ready(&self) -> Object {
        self.wait("Ready", Object::is_ready)
    }

    /// Waits until it is Ready with this Helm revision as its newest.
    #[track_caller]
    pub fn ready_at(&self, revision: i64) -> Object {
        let newest = |release: &Object| release.number("/status/history/0/version");
        let release = self.wait(&format!("Ready at revision {revision}"), |release| {
            release.is_ready() && newest(release) >= revision
        });
        assert_eq!(newest(&release), revision, "revisions of {release:?}");
        release
    }

    /// Waits for Ready=False with this reason.
    #[track_caller]
    pub fn failed(&self, reason: &str) -> Object {
        self.failed_with(reason, "")
    }

    /// Waits for Ready=False with this reason and with `text` in the message.
    #[track_caller]
    pub fn failed_with(&self, reason: &str, text: &str) -> Object {
        self.wait(&format!("Ready=False, {reason}, {text:?}"), |release| {
            release.has("Ready", "False", reason) && release.message().contains(text)
        })
    }

    /// Waits for Stalled=True with this reason, at its current spec.
    #[track_caller]
    pub fn stalled(&self, reason: &str) -> Object {
        self.wait(&format!("Stalled, {reason}"), |release| {
            release.is_observed() && release.has("Stalled", "True", reason)
        })
    }

    /// Waits for `text` in the message of its Ready condition.
    #[track_caller]
    pub fn wait_message(&self, text: &str) -> Object {
        self.wait(&format!("the message {text:?}"), |release| {
            release.message().contains(text)
        })
    }

    /// Asks for a reconcile and waits until that request is handled.
    #[track_caller]
    pub fn reconcile(&self) -> Object {
        self.request(&[])
    }

    /// As [`Self::reconcile`], forcing a release.
    #[track_caller]
    pub fn force(&self) -> Object {
        self.request(&["forceAt"])
    }

    /// As [`Self::reconcile`], resetting the failure counts.
    #[track_caller]
    pub fn reset(&self) -> Object {
        self.request(&["resetAt"])
    }

    #[track_caller]
    fn request(&self, extras: &[&str]) -> Object {
        let token = format!("{:x}", rand::random::<u64>());
        let keys = extras.iter().chain(&["requestedAt"]);
        let annotations = keys.map(|key| (format!("reconcile.fluxcd.io/{key}"), token.as_str()));
        self.annotate(&annotations.collect());
        self.wait("the request to be handled", |release| {
            release.text("/status/lastHandledReconcileAt") == token
        })
    }

    /// Asks for its deletion.
    #[track_caller]
    pub fn delete(&self) {
        self.api.delete(&self.name);
    }

    /// Waits until it is gone.
    #[track_caller]
    pub fn wait_gone(&self) {
        self.api.wait_gone(&self.name);
    }

    /// Deletes it and waits until it is gone.
    #[track_caller]
    pub fn remove(&self) {
        self.delete();
        self.wait_gone();
    }

    /// Waits for an event about it with this reason.
    #[track_caller]
    pub fn event(&self, reason: &str) -> Object {
        self.event_with(reason, "")
    }

    /// Waits for an event about it with this reason and with `text` in the message.
    #[track_caller]
    pub fn event_with(&self, reason: &str, text: &str) -> Object {
        let events = self.cluster.api(kind::EVENT, &self.namespace);
        events.wait_any("", &format!("{reason}, {text:?}"), |event| {
            self.is_subject(event)
                && event.text("/reason") == reason
                && event.text("/message").contains(text)
        })
    }

    /// The events about it so far.
    pub fn events(&self) -> Vec<Object> {
        let mut events = self.cluster.api(kind::EVENT, &self.namespace).list("");
        events.retain(|event| self.is_subject(event));
        events
    }

    fn is_subject(&self, event: &Object) -> bool {
        event.text("/involvedObject/kind") == kind::HELM_RELEASE.kind
            && event.text("/involvedObject/name") == self.name
    }

    /// The revision and status of each Helm record of its own name and namespace, oldest first.
    pub fn records(&self) -> Vec<(u64, String)> {
        let selector = format!("owner=helm,name={}", self.name);
        let secrets = self.secrets().list(&selector);
        let summary = |secret: &Object| {
            let revision = secret.text("/metadata/labels/version").parse();
            let status = secret.text("/metadata/labels/status");
            (revision.expect("a revision"), status.to_owned())
        };
        let mut records: Vec<_> = secrets.iter().map(summary).collect();
        records.sort();
        records
    }

    /// [`Self::records`] on one line, such as `1 superseded, 2 deployed`.
    pub fn history(&self) -> String {
        let records = self.records().into_iter();
        let records = records.map(|(revision, status)| format!("{revision} {status}"));
        records.collect::<Vec<_>>().join(", ")
    }

    /// The Secret that holds a revision.
    #[track_caller]
    pub fn secret(&self, revision: u64) -> Object {
        self.secrets().get(&self.secret_name(revision))
    }

    /// A revision's record, decoded.
    #[track_caller]
    pub fn record(&self, revision: u64) -> Object {
        let stored = BASE64_STANDARD.decode(self.secret(revision).text("/data/release"));
        let zipped = BASE64_STANDARD.decode(stored.expect("a Secret's base64"));
        let zipped = zipped.expect("Helm's base64");
        let json = std::io::read_to_string(GzDecoder::new(&*zipped)).expect("gzip");
        Object(serde_json::from_str(&json).expect("JSON"))
    }

    /// Merges `patch` into a revision's record, behind the controller's back.
    #[track_caller]
    pub fn rewrite_record(&self, revision: u64, patch: &Value) {
        let record = Object(crate::merged(self.record(revision).0, patch));
        let mut zipped = GzEncoder::new(Vec::new(), Compression::fast());
        write!(zipped, "{}", record.0).expect("writing to memory");
        let stored = BASE64_STANDARD.encode(zipped.finish().expect("writing to memory"));
        let secret = json!({
            "metadata": {"labels": {"status": record.text("/info/status")}},
            "stringData": {"release": stored},
        });
        self.secrets().patch(&self.secret_name(revision), &secret);
    }

    /// Deletes a revision's record, behind the controller's back.
    #[track_caller]
    pub fn delete_record(&self, revision: u64) {
        self.secrets().delete(&self.secret_name(revision));
    }

    fn secret_name(&self, revision: u64) -> String {
        format!("sh.helm.release.v1.{}.v{revision}", self.name)
    }

    fn secrets(&self) -> Objects {
        self.cluster.api(kind::SECRET, &self.namespace)
    }
}
