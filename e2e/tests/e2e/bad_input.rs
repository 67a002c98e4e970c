//! Bad input is named in Ready and in an event, harms nothing that runs, and heals by itself.

use pinnace_e2e::{Artifact, Case, Chart, Object, Release, kind};
use serde_json::json;

use crate::fixtures::{config_map, installed, message, saying, with_objects};

/// A running release, and its object as it was before the bad input.
struct Running {
    case: Case,
    release: Release,
    before: Object,
}

impl Running {
    fn new(name: &str) -> Self {
        let case = Case::new(name);
        let release = installed(&case, saying("running"));
        let before = case.api(kind::CONFIG_MAP).get("app");
        Self {
            case,
            release,
            before,
        }
    }

    #[track_caller]
    fn assert_refused(&self, reason: &str, cause: &str) {
        self.release.failed_with(reason, cause);
        assert_eq!(self.release.event_with(reason, cause)["type"], "Warning");
        assert_eq!(self.case.api(kind::CONFIG_MAP).get("app"), self.before);
        assert!(self.release.history().starts_with("1 deployed"));
    }

    #[track_caller]
    fn assert_healed_by_a_good_chart(&self) {
        self.case.publish("app", &Chart::probe().version("1.2.0"));
        self.release.wait("the good chart", |release| {
            release.is_ready() && release.text("/status/history/0/chartVersion") == "1.2.0"
        });
        let live = self.case.api(kind::CONFIG_MAP).get("app");
        assert_eq!(
            live["data"],
            json!({"chart": "1.2.0", "message": "running"})
        );
    }

    fn serve(&self, artifact: &Artifact) {
        self.case.source(kind::HELM_CHART, "app").serve(artifact);
    }
}

fn next_chart() -> Chart {
    Chart::probe().version("1.1.0")
}

#[test]
fn a_missing_source() {
    let running = Running::new("missing-source");
    running
        .release
        .patch(json!({"chartRef": {"name": "absent"}}));
    running.assert_refused("ArtifactFailed", "absent");
    running.case.publish("absent", &next_chart());
    running.release.ready_at(2);
}

#[test]
fn a_wrong_digest() {
    let running = Running::new("wrong-digest");
    let mut artifact = Artifact::of(&next_chart());
    artifact.digest = format!("sha256:{}", "0".repeat(64));
    running.serve(&artifact);
    running.assert_refused("ArtifactFailed", "digest");
    running.assert_healed_by_a_good_chart();
}

#[test]
fn a_corrupt_archive() {
    let running = Running::new("corrupt-archive");
    running.serve(&Artifact::new(b"<html>Not a chart</html>".into(), "1.0.1"));
    running.assert_refused("ArtifactFailed", "gzip");
    let mut truncated = next_chart().archive();
    truncated.truncate(truncated.len() / 2);
    running.serve(&Artifact::new(truncated, "1.1.0"));
    running.assert_refused("ArtifactFailed", "incomplete");
    running.assert_healed_by_a_good_chart();
}

#[test]
fn a_template_error() {
    let running = Running::new("template-error");
    let broken = next_chart().template("broken.yaml", "\n{{ .Values.no.such.key }}");
    running.case.publish("app", &broken);
    running.assert_refused("UpgradeFailed", "templates/broken.yaml:2");
    // Nothing was stored, so no retry is spent and it keeps trying.
    let failing = (running.release).wait("a second try", |r| r.number("/status/failures") >= 2);
    assert_eq!(failing.number("/status/upgradeFailures"), 0);
    assert_eq!(failing.condition("Stalled"), None);
    running.assert_healed_by_a_good_chart();
}

#[test]
fn an_object_that_the_api_rejects() {
    let running = Running::new("rejected-object");
    running.release.patch(json!({"values": {"reject": true}}));
    running.assert_refused("UpgradeFailed", "app-rejected");
    running.release.patch(json!({"values": {"reject": false}}));
    running.release.ready();
    assert_eq!(message(&running.case), "running");
}

#[test]
fn an_unknown_kind() {
    let running = Running::new("unknown-kind");
    let object =
        json!({"apiVersion": "none.example/v1", "kind": "Mystery", "metadata": {"name": "x"}});
    running
        .release
        .patch(with_objects(&[object], &saying("changed")));
    running.assert_refused("UpgradeFailed", "Mystery");
    running.release.patch(with_objects(&[], &json!({})));
    running.release.ready_at(2);
}

#[test]
fn values_that_break_the_schema() {
    let case = Case::new("schema");
    let schema = json!({"properties": {"message": {"type": "integer"}}}).to_string();
    let chart = Chart::probe().file("values.schema.json", schema);
    let release = case.release("app", &chart, json!({}));
    release.failed_with("InstallFailed", "message");
    assert_eq!(release.history(), "");
    release.patch(json!({"install": {"disableSchemaValidation": true}}));
    release.ready_at(1);

    release.patch(saying("still text"));
    release.failed_with("UpgradeFailed", "message");
    release.patch(json!({"upgrade": {"disableSchemaValidation": true}}));
    release.ready_at(2);
}

#[test]
fn an_unknown_field_is_refused_by_server_side_apply_only() {
    let case = Case::new("unknown-field");
    let with_typo = |name| pinnace_e2e::merged(config_map(name, &json!({})), &json!({"datum": 1}));
    let client_side = json!({"install": {"serverSideApply": false}});
    let release = installed(&case, with_objects(&[with_typo("one")], &client_side));
    release.patch(with_objects(&[with_typo("two")], &json!({})));
    release.ready_at(2);

    release.patch(json!({"upgrade": {"serverSideApply": "enabled"}}));
    release.force();
    release.failed_with("UpgradeFailed", "datum");
}
