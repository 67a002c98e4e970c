//! Events, metrics, logs and probes.

use pinnace_e2e::{Artifact, Case, Chart, Object, Server, eventually, kind};
use serde_json::json;

use crate::fixtures::{assert_contains, installed, probe};
use crate::sources::templated;

fn posting_case(name: &str) -> (Case, Server) {
    let receiver = Server::loopback();
    let flag = format!("--events-addr={}", receiver.url("/"));
    (Case::hosted(name, &[&flag]), receiver)
}

fn posted(receiver: &Server, reason: &str) -> Object {
    eventually(reason, || {
        receiver
            .posts()
            .into_iter()
            .find(|post| post["reason"] == reason)
    })
}

#[test]
fn events_are_recorded_and_posted() {
    let (case, receiver) = posting_case("events");
    let mut manifest = case.manifest("app", templated(&json!({})));
    manifest["metadata"]["annotations"] =
        json!({"event.toolkit.fluxcd.io/env": "test", "other": "no"});
    let release = case.create(manifest);
    let chart = case.source(kind::HELM_CHART, &format!("{}-app", case.namespace()));
    chart.serve(&Artifact::of(&Chart::probe()));
    let object = release.ready_at(1);

    let metadata = json!({
        "event.toolkit.fluxcd.io/env": "test",
        "helm.toolkit.fluxcd.io/app-version": "7.1",
        "helm.toolkit.fluxcd.io/revision": "1.0.0",
        "helm.toolkit.fluxcd.io/token": object["status"]["lastAttemptedConfigDigest"],
    });
    let event = release.event("InstallSucceeded");
    assert_eq!(event["source"]["component"], "helm-controller");
    let without_log = json!({"pinnace.dev/log": null});
    let annotations = event["metadata"]["annotations"].clone();
    assert_eq!(pinnace_e2e::merged(annotations, &without_log), metadata);
    assert_eq!(event["involvedObject"]["uid"], object["metadata"]["uid"]);

    let post = posted(&receiver, "InstallSucceeded");
    assert_eq!(post["metadata"], metadata);
    assert_eq!(
        [&post["severity"], &post["reportingController"]],
        ["info", "helm-controller"]
    );
    assert_eq!(post["message"], object.message());
    assert!(post.text("/timestamp") >= object.text("/metadata/creationTimestamp"));
    assert_ne!(post.text("/reportingInstance"), "");
    for key in ["apiVersion", "kind", "name", "namespace", "uid"] {
        assert_eq!(
            post["involvedObject"][key], event["involvedObject"][key],
            "{key}"
        );
    }
    release.event("HelmChartCreated");
    assert!(
        receiver
            .posts()
            .iter()
            .all(|post| post["reason"] != "HelmChartCreated")
    );
}

#[test]
fn a_failure_event_ends_with_the_last_log_lines() {
    let case = Case::new("event-log");
    let event =
        probe(&case, json!({"values": {"gate": 1}, "timeout": "1s"})).event("InstallFailed");
    let (_, log) = event
        .text("/message")
        .split_once("\n\nLast Helm logs:\n\n")
        .unwrap();
    assert!((1..=10).contains(&log.lines().count()), "{log}");
}

#[test]
fn a_refused_post_is_retried_unless_it_was_rate_limited() {
    let (case, receiver) = posting_case("event-retry");
    receiver.refuse_once("/", 503);
    let release = installed(&case, json!({}));
    posted(&receiver, "InstallSucceeded");
    assert_eq!(receiver.requests("/"), 2);

    receiver.refuse_once("/", 429);
    release.force();
    eventually("the refused post", || {
        (receiver.requests("/") == 3).then_some(())
    });
    release.remove();
    posted(&receiver, "UninstallSucceeded");
    assert_eq!(receiver.requests("/"), 4);
}

#[test]
fn metrics_are_those_that_flux_dashboards_query() {
    let case = Case::hosted("metrics", &[]);
    let release = installed(&case, json!({}));
    let labels = format!(
        r#"kind="HelmRelease",name="app",namespace="{}""#,
        case.namespace()
    );
    let series = format!("gotk_reconcile_duration_seconds_count{{{labels}}}");
    let scrape = |present: bool| {
        eventually("the release's series", || {
            Some(case.controller().metrics()).filter(|text| text.contains(&series) == present)
        })
    };
    let metrics = scrape(true);
    let buckets = metrics
        .lines()
        .filter(|l| l.starts_with("gotk_reconcile_duration_seconds_bucket"));
    let bounds: Vec<f64> = buckets
        .map(|line| {
            line.split("le=\"")
                .nth(1)
                .unwrap()
                .split('"')
                .next()
                .unwrap()
                .parse()
                .unwrap()
        })
        .collect();
    assert_eq!(bounds.len(), 11);
    assert!(
        (bounds[0] - 0.01).abs() < 1e-9 && (bounds[9] - 1800.0).abs() < 1e-6,
        "{bounds:?}"
    );
    assert_contains(
        &metrics,
        &[
            "\ncontroller_runtime_reconcile_total{controller=\"helmrelease\",result=\"",
            "\ncontroller_runtime_reconcile_time_seconds_count{controller=\"helmrelease\"}",
            "\nworkqueue_longest_running_processor_seconds{",
            "\nworkqueue_work_duration_seconds_count{",
            "\nrest_client_requests_total{code=\"200\",",
            "\nprocess_cpu_seconds_total ",
        ],
    );
    release.remove();
    scrape(false);
}

#[test]
fn logs_have_the_keys_that_flux_logs_reads() {
    let case = Case::hosted("logs", &[]);
    probe(&case, json!({"values": {"fail": "a \"quoted\"\nfailure"}}));
    let line = case.controller().wait_log("an error", |line| {
        line["level"] == "error" && line.text("/error").contains("a \"quoted\"\nfailure")
    });
    assert_eq!(
        [&line["controllerKind"], &line["name"]],
        ["HelmRelease", "app"]
    );
    assert_eq!(line["namespace"], case.namespace());
    assert_ne!(line.text("/msg"), "");
    assert_eq!(line.text("/ts").len(), "2006-01-02T15:04:05.000Z".len());
}

#[test]
fn the_log_level_and_encoding_can_be_chosen() {
    let case = Case::hosted(
        "log-flags",
        &["--log-level=error", "--log-encoding=console"],
    );
    installed(&case, json!({})).patch(json!({"values": {"fail": "on purpose"}}));
    let log = eventually("an error", || {
        Some(case.controller().log()).filter(|log| log.contains("on purpose"))
    });
    assert!(!log.starts_with('{') && !log.contains("info"), "{log}");
}

#[test]
fn probes_answer() {
    let case = Case::hosted("probes", &[]);
    case.controller().wait_probe("/healthz");
    case.controller().wait_probe("/readyz");
    assert!(case.controller().stop().success());
}
