//! A release and its storage, built from a few words.

use std::sync::Arc;

use jiff::Timestamp;
use pinnace_api::helm_release::HelmRelease;
use pinnace_decision::{ChartIdentity, Defaults, Inputs, StatusDraft, values::Values};
use pinnace_format::values::merge;
use pinnace_proto::Record;
use pinnace_record::owner_labels;
use serde_json::{Value, json};

pub fn map(value: &Value) -> Values {
    value.as_object().cloned().unwrap_or_default()
}

/// `apps/web` at generation 2, with `overlay` laid over it.
pub fn release(overlay: &Value) -> HelmRelease {
    let mut object = map(&json!({
        "apiVersion": "helm.toolkit.fluxcd.io/v2",
        "kind": "HelmRelease",
        "metadata": {"name": "web", "namespace": "apps", "generation": 2},
        "spec": {"interval": "1m", "chartRef": {"kind": "HelmChart", "name": "web"}},
    }));
    merge(&mut object, map(overlay));
    serde_json::from_value(object.into()).expect("a valid HelmRelease")
}

pub fn draft(overlay: &Value) -> StatusDraft {
    StatusDraft::new(Arc::new(release(overlay)), Defaults::default(), || {
        Timestamp::UNIX_EPOCH
    })
}

pub fn inputs() -> Inputs {
    let chart = ChartIdentity {
        name: "web".into(),
        version: "1.0.0".into(),
        ..Default::default()
    };
    Inputs::new(chart, &map(&json!({"replicas": 1})), Defaults::default())
}

/// A record of [`inputs`] that `apps/web` wrote.
pub fn record(version: u64, status: &str) -> Record {
    Record {
        name: "web".into(),
        namespace: "apps".into(),
        version,
        status: status.into(),
        digest: format!("sha256:{version}-{status}"),
        config_digest: inputs().wanted.config_digest,
        chart_name: "web".into(),
        chart_version: "1.0.0".into(),
        labels: owner_labels("apps", "web"),
        ..Default::default()
    }
}

/// The snapshot of [`record`], with `overlay` laid over it.
pub fn snapshot(version: u64, status: &str, overlay: &Value) -> Value {
    let record = record(version, status);
    let mut snapshot = map(&json!({
        "apiVersion": "v2", "name": "web", "namespace": "apps", "version": version, "status": status,
        "digest": record.digest, "configDigest": record.config_digest,
        "chartName": "web", "chartVersion": "1.0.0",
        "firstDeployed": "2026-01-01T00:00:00Z", "lastDeployed": "2026-01-01T00:00:00Z",
    }));
    merge(&mut snapshot, map(overlay));
    snapshot.into()
}
