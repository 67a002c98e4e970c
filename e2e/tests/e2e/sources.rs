//! Where charts come from.

use pinnace_e2e::{Artifact, Case, Chart, Object, Program, Server, Source, kind};
use serde_json::{Value, json};

use crate::fixtures::{assert_contains, exists, installed};

const DIGEST: &str = "sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef";

fn probe_at(version: &str, revision: &str) -> Artifact {
    Artifact::new(Chart::probe().version(version).archive(), revision)
}

/// A spec with a chart template in place of a `chartRef`.
pub fn templated(chart_spec: &Value) -> Value {
    let base = json!({"chart": "probe", "sourceRef": {"kind": "HelmRepository", "name": "charts"}});
    json!({"chartRef": null, "chart": {"spec": pinnace_e2e::merged(base, chart_spec)}})
}

#[test]
fn a_chart_template_becomes_a_helm_chart() {
    let case = Case::new("template");
    let namespace = case.namespace();
    let wanted = json!({
        "chart": "charts/probe", "version": "1.x", "interval": "7m0s", "reconcileStrategy": "Revision",
        "sourceRef": {"kind": "GitRepository", "name": "charts"},
        "valuesFiles": ["values.yaml", "more.yaml"], "ignoreMissingValuesFiles": true,
    });
    let mut spec = templated(&wanted);
    spec["chart"]["metadata"] =
        json!({"labels": {"a": "label"}, "annotations": {"an": "annotation"}});
    let release = case.declare("app", spec);
    release.failed("SourceNotReady");
    release.event("HelmChartCreated");
    let (name, charts) = (format!("{namespace}-app"), case.api(kind::HELM_CHART));
    let source = case.source(kind::HELM_CHART, &name);
    let made = source.serve(&Artifact::of(&Chart::probe()));
    assert_eq!(made["spec"], wanted);
    assert_eq!(made["metadata"]["annotations"], json!({"an": "annotation"}));
    let labels = json!({
        "a": "label", "helm.toolkit.fluxcd.io/name": "app", "helm.toolkit.fluxcd.io/namespace": namespace,
    });
    assert_eq!(made["metadata"]["labels"], labels);
    let status = release.ready_at(1);
    assert_eq!(
        status.text("/status/helmChart"),
        format!("{namespace}/{name}")
    );

    let verify = json!({"provider": "notation", "secretRef": {"name": "keys"}});
    release.patch(json!({"chart": {"spec": {
        "sourceRef": {"kind": "HelmRepository"}, "verify": verify, "interval": null, "version": null,
    }}}));
    release.event("HelmChartConfigured");
    let changed = source.serve(&probe_at("1.1.0", "1.1.0"));
    assert_eq!(changed["spec"]["verify"], verify);
    assert_eq!(
        [&changed["spec"]["interval"], &changed["spec"]["version"]],
        ["1h0m0s", "*"]
    );
    release.ready_at(2);

    release.remove();
    assert_eq!(charts.find(&name), None);
}

#[test]
fn the_helm_chart_follows_its_source_and_goes_with_the_template() {
    let case = Case::hosted("template-move", &[]);
    let other = case.cluster().namespace("sources");
    let name = format!("{}-app", case.namespace());
    let release = case.declare("app", templated(&json!({})));
    let artifact = Artifact::of(&Chart::probe());
    case.source(kind::HELM_CHART, &name).serve(&artifact);
    release.ready_at(1);

    release.patch(templated(
        &json!({"sourceRef": {"namespace": other, "kind": "Bucket", "name": "b"}}),
    ));
    case.source_in(&other, kind::HELM_CHART, &name)
        .serve(&artifact);
    release.ready_at(1);
    assert_eq!(case.api(kind::HELM_CHART).find(&name), None);

    case.publish("own", &Chart::probe());
    release.patch(json!({"chart": null, "chartRef": {"kind": "HelmChart", "name": "own"}}));
    assert_eq!(release.ready_at(1).text("/status/helmChart"), "");
    assert_eq!(
        case.cluster().api(kind::HELM_CHART, &other).find(&name),
        None
    );
    release.event("HelmChartDeleted");
}

#[test]
fn an_oci_digest_goes_into_the_chart_version() {
    let case = Case::new("oci");
    let source = case.source(kind::OCI_REPOSITORY, "app");
    source.publish(&probe_at("v1.0.0+old", &format!("1.0.0_old@{DIGEST}")));
    let release = case.declare("app", json!({"chartRef": source.reference()}));
    let status = release.ready_at(1);
    assert_eq!(status.text("/status/history/0/ociDigest"), DIGEST);
    let live = case.api(kind::CONFIG_MAP).get("app");
    assert_eq!(live.text("/data/chart"), "1.0.0+0123456789ab");

    let moved = format!("latest@{}", DIGEST.replace("0123", "ffff"));
    source.serve(&probe_at("v1.0.0+old", &moved));
    let status = release.ready_at(2);
    assert_eq!(
        status.text("/status/history/0/chartVersion"),
        "1.0.0+ffff456789ab"
    );
    assert_eq!(status.text("/status/lastAttemptedRevisionDigest"), moved);

    source.serve(&probe_at("1.0.0", &format!("2.0.0@{DIGEST}")));
    release.failed_with("ChartMutateError", "2.0.0");
}

#[test]
fn digest_tracking_can_be_disabled() {
    let case = Case::hosted(
        "no-tracking",
        &["--feature-gates=DisableChartDigestTracking=true"],
    );
    let source = case.source(kind::OCI_REPOSITORY, "app");
    source.publish(&probe_at("1.0.0", &format!("1.0.0@{DIGEST}")));
    let status = case
        .declare("app", json!({"chartRef": source.reference()}))
        .ready_at(1);
    assert_eq!(status.text("/status/history/0/chartVersion"), "1.0.0");
    assert_eq!(status.text("/status/history/0/ociDigest"), DIGEST);
}

#[test]
fn an_external_artifact_is_a_source() {
    let case = Case::new("external");
    let source = case.source(kind::EXTERNAL_ARTIFACT, "app");
    source.create();
    let release = case.declare("app", json!({"chartRef": source.reference()}));
    release.failed_with("SourceNotReady", "does not have an artifact");
    source.serve(&probe_at("1.0.0", "any revision"));
    assert_eq!(
        release.ready_at(1).text("/status/lastAttemptedRevision"),
        "1.0.0"
    );
    source.serve(&probe_at("1.0.0", DIGEST));
    let status = release.ready_at(2);
    assert_eq!(
        status.text("/status/lastAttemptedRevision"),
        "1.0.0+0123456789ab"
    );
}

#[test]
fn an_external_artifact_needs_its_gate() {
    let case = Case::hosted("external-gate", &["--feature-gates="]);
    let source = case.source(kind::EXTERNAL_ARTIFACT, "app");
    source.publish(&Artifact::of(&Chart::probe()));
    let release = case.declare("app", json!({"chartRef": source.reference()}));
    assert_contains(release.stalled("AccessDenied").message(), &["feature gate"]);
    assert_eq!(release.event("AccessDenied")["type"], "Warning");
}

#[test]
fn a_source_must_be_observed_and_not_stalled() {
    let case = Case::new("source-state");
    let source = case.source(kind::HELM_CHART, "app");
    let artifact = Artifact::of(&Chart::probe());
    case.artifacts()
        .put(&source.path(&artifact), artifact.bytes.clone());
    source.create();
    source.announce(&artifact, &json!({"observedGeneration": -1}));
    let release = case.declare("app", json!({}));
    let waiting = release.failed_with("SourceNotReady", "latest generation");
    assert!(!waiting.is_observed());

    let report = |kind, status, message| {
        let conditions = [Source::condition(kind, status, message)];
        source.announce(&artifact, &json!({"conditions": conditions}));
        release.reconcile();
    };
    report("Stalled", "True", "no such chart");
    release.failed_with("SourceNotReady", "no such chart");
    assert!(!exists(&case, "app"));
    report("Ready", "False", "the last fetch failed");
    release.ready_at(1);
}

#[test]
fn a_download_is_retried() {
    let case = Case::hosted("download", &["--requeue-dependency=1s"]);
    let source = case.source(kind::HELM_CHART, "app");
    let artifact = Artifact::of(&Chart::probe());
    let (server, path) = (case.artifacts(), source.path(&artifact));
    source.create();
    source.announce(&artifact, &json!({}));
    let release = case.declare("app", json!({}));
    release.failed_with("ArtifactFailed", "artifact not found");

    server.refuse_once(&path, 503);
    server.put(&path, artifact.bytes.clone());
    release.ready_at(1);
    let reported = release.events();
    // The namespace's random name may hold the bare number.
    let tells = |event: &Object| event.text("/message").contains("503 Service Unavailable");
    assert!(!reported.iter().any(tells), "{reported:?}");
}

#[test]
fn the_artifact_host_can_be_replaced_for_local_runs() {
    let case = Case::unattended("localhost");
    let (advertised, actual) = (Server::loopback(), case.artifacts().address().to_string());
    let environment = [("SOURCE_CONTROLLER_LOCALHOST", actual.as_str())];
    let _controller = case.start_with(Program::under_test(), &[], &environment);
    let source = case.source(kind::HELM_CHART, "app");
    let artifact = Artifact::of(&Chart::probe());
    let path = source.path(&artifact);
    source.publish(&artifact);
    source.announce(
        &artifact,
        &json!({"artifact": {"url": advertised.url(&path)}}),
    );
    case.declare("app", json!({})).ready_at(1);
    assert_eq!(advertised.requests(&path), 0);
}

#[test]
fn cross_namespace_sources_can_be_forbidden() {
    let case = Case::unattended("cross-namespace");
    let other = case.cluster().namespace("sources");
    let source = case.source_in(&other, kind::HELM_CHART, "shared");
    source.publish(&Artifact::of(&Chart::probe()));
    let release = case.declare("app", json!({"chartRef": source.reference()}));
    let strict = case.start(Program::under_test(), &["--no-cross-namespace-refs=true"]);
    assert_contains(release.stalled("AccessDenied").message(), &[&other]);
    drop(strict);
    let _lenient = case.start(
        Program::under_test(),
        &["--feature-gates=DirectSourceFetch=true"],
    );
    release.ready_at(1);
}

#[test]
fn deletion_needs_no_source() {
    let case = Case::new("sourceless");
    let release = installed(&case, json!({}));
    case.api(kind::HELM_CHART).delete("app");
    release.remove();
    assert!(!exists(&case, "app"));
}
