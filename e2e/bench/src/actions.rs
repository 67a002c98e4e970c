//! A release's other actions, on a small and a large chart that are not among the install charts.

use std::{slice::from_ref, time::Duration};

use pinnace_e2e::{Artifact, Chart, install_charts::InstallChart, merged};
use serde_json::json;

use crate::{
    charts::BREATH,
    releases::Wanted,
    report::{Sheet, Unit},
    stage::Stage,
};

const CHARTS: [InstallChart; 2] = [
    InstallChart::new(
        "state",
        "prometheus-community+helm-charts+kube-state-metrics",
        "podAnnotations",
        &[],
    ),
    InstallChart::new(
        "mimir",
        "bitnami+charts+grafana-mimir",
        "gateway.podAnnotations",
        &["minio.provisioning.enabled"],
    ),
];

/// A test that needs no image, and a hook that fails an upgrade once all of it has been applied.
const HOOKS: &str = r"
apiVersion: v1
kind: ConfigMap
metadata: {name: bench-test, annotations: {helm.sh/hook: test}}
{{- if .Values.benchFault }}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: not_a_valid_name, annotations: {helm.sh/hook: post-upgrade}}
{{- end }}
";

pub fn run(mut sheet: Sheet) {
    let stage = Stage::start();
    let _running = sheet.contender.start(&stage);
    let (namespace, empty) = (stage.tenant("tenant"), Chart::new("empty", "1.0.0"));
    stage.publish(&namespace, &empty, &Artifact::of(&empty));
    let kubeconfig = std::fs::read_to_string(stage.cluster.kubeconfig()).expect("a kubeconfig");
    stage.cluster.apply(&json!({
        "apiVersion": "v1", "kind": "Secret",
        "metadata": {"name": "remote", "namespace": namespace},
        "stringData": {"value": kubeconfig},
    }));
    stage.pause_controllers();
    // These start the two runners.
    let remote = json!({"kubeConfig": {"secretRef": {"name": "remote"}}});
    let mut warmers = ["near", "far"].map(|name| Wanted::new(&namespace, name, &empty, json!({})));
    warmers[1].spec = remote.clone();
    stage.declare(&warmers);

    for install in &CHARTS {
        let chart = install.chart().template("bench-hooks.yaml", HOOKS);
        stage.publish(&namespace, &chart, &Artifact::of(&chart));
        std::thread::sleep(BREATH);
        let mut add = |step: &str, time: Duration| {
            let title = format!("{}: {step}", chart.field("name"));
            sheet.add(title, Unit::Seconds, time.as_secs_f64());
            std::thread::sleep(BREATH);
        };
        let first = Wanted::new(&namespace, install.name, &chart, install.values());
        let mut release = first.clone();
        add("install", stage.declare(from_ref(&release)));
        release.values = merged(install.values(), &install.change()["values"]);
        add("upgrade", stage.declare(from_ref(&release)));

        release.spec = json!({"driftDetection": {"mode": "enabled"}});
        stage.declare(from_ref(&release));
        add("drift check on request", stage.reconcile(&release));
        release.spec = json!({"test": {"enable": true}});
        add("test", stage.declare(from_ref(&release)));

        release.spec = json!({"upgrade": {"remediation": {"remediateLastFailure": true}}});
        release.values = merged(install.values(), &json!({"benchFault": true}));
        add("failed upgrade and rollback", stage.remediate(&release));
        add("uninstall", stage.withdraw(from_ref(&release)));

        let far = Wanted {
            spec: remote.clone(),
            ..first
        };
        add("install by kubeconfig", stage.declare(from_ref(&far)));
        stage.withdraw(from_ref(&far));
    }
}
