//! What one tenant costs the manager is bounded, and is not another's to wait for.

use std::net::TcpListener;

use pinnace_e2e::{Artifact, Case, Chart, kind};
use serde_json::json;

use super::{block_class, create_class, in_class, neighbour};
use crate::fixtures::{config_map, installed, probe};

fn resident_mebibytes(case: &Case) -> f64 {
    let metrics = case.controller().metrics();
    let bytes =
        (metrics.lines()).find_map(|line| line.strip_prefix("process_resident_memory_bytes "));
    bytes.unwrap().parse::<f64>().unwrap() / f64::from(1 << 20)
}

#[test]
fn target_paths_cannot_add_up_to_huge_values() {
    let case = Case::hosted("padded-values", &[]);
    case.apply(config_map("one", &json!({"values.yaml": "1"})));
    let entry = |n| json!({"kind": "ConfigMap", "name": "one", "targetPath": format!("k{n}[65535].a[65535].b[65535]")});
    let release = probe(
        &case,
        json!({"valuesFrom": (0..20).map(entry).collect::<Vec<_>>()}),
    );
    release.failed_with("ValuesError", "more than 32 MiB");
}

#[test]
fn releases_that_wait_for_a_runner_hold_no_values() {
    let case = Case::hosted("queued-values", &[]);
    create_class(&case);
    case.publish("app", &Chart::probe());
    block_class(&case);
    let values = json!({"padding": "x".repeat(1_000_000)}).to_string();
    case.apply(config_map("large", &json!({"values.yaml": values})));
    let before = resident_mebibytes(&case);
    let spec = json!({"valuesFrom": [{"kind": "ConfigMap", "name": "large"}]});
    let releases: Vec<_> = (0..100)
        .map(|n| in_class(&case, &format!("r{n}"), &spec))
        .collect();
    for release in &releases {
        release.wait_message("waiting for a runner");
    }
    let grown = resident_mebibytes(&case) - before;
    assert!(grown < 60.0, "the manager grew by {grown} MiB");

    for release in &releases[1..] {
        release.patch(json!({"suspend": true}));
    }
    case.open_gate("blocker", 1);
    releases[0].ready_at(1);
    assert_eq!(
        releases[0].record(1).text("/config/padding").len(),
        1_000_000
    );
}

#[test]
fn slow_expressions_hold_up_no_other_release() {
    let case = Case::hosted("slow-expressions", &[]);
    let hosts: Vec<_> = (0..900).map(|n| format!("host-{n}.example.com")).collect();
    let first = installed(&case, json!({"values": {"hosts": hosts}}));
    let slow =
        "dep.spec.values.hosts.all(a, dep.spec.values.hosts.exists(b, b.matches('^' + a + '$')))";
    for n in 0..40 {
        case.declare(
            &format!("slow-{n}"),
            json!({"dependsOn": [{"name": "app", "readyExpr": slow}]}),
        );
    }
    let releases = case.api(kind::HELM_RELEASE);
    releases.wait_any("", "a timeout", |it| {
        it.message().contains("it ran for more than")
    });
    neighbour(&case).ready_at(1);
    first.force();
    let judged = releases
        .list("")
        .into_iter()
        .filter(|it| it.message().contains("it ran for"));
    assert!(judged.count() < 20);
}

#[test]
fn a_download_that_hangs_is_reported_and_holds_up_nobody() {
    let case = Case::hosted("hanging-download", &["--http-timeout=2s"]);
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/chart.tgz", silent.local_addr().unwrap());
    let (source, artifact) = (
        case.source(kind::HELM_CHART, "app"),
        Artifact::of(&Chart::probe()),
    );
    source.create();
    source.announce(&artifact, &json!({"artifact": {"url": url}}));
    let spec = json!({"chartRef": {"name": "app"}});
    let releases: Vec<_> = (0..8)
        .map(|n| case.declare(&format!("r{n}"), spec.clone()))
        .collect();
    neighbour(&case).ready_at(1);
    for release in &releases {
        release.failed_with("ArtifactFailed", "still trying");
    }
    source.serve(&artifact);
    for release in &releases {
        release.ready_at(1);
    }
}
