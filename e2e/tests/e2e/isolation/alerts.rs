//! A cause that repeats makes no storm.

use pinnace_e2e::Case;
use serde_json::json;

use crate::fixtures::installed;

#[test]
fn one_object_makes_only_so_many_events() {
    let case = Case::hosted(
        "event-limit",
        &["--min-retry-delay=10ms", "--max-retry-delay=10ms"],
    );
    let release = case.declare("app", json!({}));
    for n in 0..30 {
        let name = format!("missing-{n}");
        release.patch(json!({"chartRef": {"name": name}}));
        release.failed_with("ArtifactFailed", &name);
    }
    let stored: i64 = release
        .events()
        .iter()
        .map(|event| event.number("/count"))
        .sum();
    assert!((1..=25).contains(&stored), "{stored} events");
}

#[test]
fn the_last_jobs_log_is_kept_however_many_came_before() {
    let case = Case::hosted("many-jobs", &[]);
    let release = installed(&case, json!({}));
    for _ in 0..30 {
        release.force();
    }
    let last = release.event_with("UpgradeSucceeded", "app.v31");
    assert!(last["metadata"]["annotations"]["pinnace.dev/log"].is_string());
}
