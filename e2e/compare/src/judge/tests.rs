use serde_json::{Value, json};

use super::{Ending, Point, Verdict, judge};
use crate::observation::Observation;

/// Judges steps that are given as departures from a Ready release with a Secret.
fn verdict(ours: &[Value], peer: &[Value]) -> Verdict {
    let side = |steps: &[Value]| -> Vec<Observation> {
        let ready =
            json!({"state": "Ready", "current": true, "objects": ["Secret/a"], "attempts": 1});
        let steps = steps
            .iter()
            .map(|step| pinnace_e2e::merged(ready.clone(), step));
        steps
            .map(|step| serde_json::from_value(step).unwrap())
            .collect()
    };
    judge(&side(ours), &side(peer))
}

#[test]
fn each_point_can_fail() {
    use Point::*;
    let (same, failed, wedged) = (
        json!({}),
        json!({"state": "NotReady"}),
        json!({"state": "Wedged"}),
    );
    let table = [
        (
            DeletesNoMore,
            json!({"deleted": ["Secret/a"], "objects": []}),
            &same,
        ),
        (DeletesNoMore, json!({"deleted": ["Secret/a"]}), &same),
        (DeletesNoMore, json!({"uninstalls": 1}), &wedged),
        (
            DeletesNoMore,
            json!({"deleted": ["Secret/a"], "still_named": ["Secret/a"]}),
            &wedged,
        ),
        (
            DeletesNoMore,
            json!({"state": "NotReady", "attempts": 2, "deleted": ["Secret/a"]}),
            &json!({"state": "NotReady", "reason": "UninstallFailed"}),
        ),
        (
            DeletesNoMore,
            json!({"state": "Gone", "uninstalls": 1, "uninstalled_own_attempt": true}),
            &json!({"state": "Gone", "attempts": 0}),
        ),
        (ReadyOnlyIfCurrent, json!({"current": false}), &failed),
        (ReadyOnlyIfCurrent, json!({"current": false}), &wedged),
        (ReadyOnlyIfCurrent, json!({"dropped_field": true}), &same),
        (ReachesReady, json!({"state": "NotReady"}), &same),
        (ReachesReady, json!({"attempts": 2}), &same),
        (
            ReachesReady,
            json!({"state": "NotReady"}),
            &json!({"state": "Gone"}),
        ),
        (
            RunsNoMore,
            json!({"hook_runs": {"test": 2}}),
            &json!({"hook_runs": {"test": 1}}),
        ),
        (
            RunsNoMore,
            json!({"renderings": ["install=true"]}),
            &json!({"renderings": ["install=false"]}),
        ),
        (
            FaultsCostNothing,
            json!({"runner_killed": true, "retries_spent": 1}),
            &same,
        ),
        (
            FaultsCostNothing,
            json!({"runner_killed": true, "rollbacks": 1}),
            &same,
        ),
    ];
    for (point, ours, peer) in table {
        let found = verdict(&[same.clone(), ours.clone()], &[same.clone(), peer.clone()]);
        assert_eq!(
            (found.steps, found.broken_points()),
            (2, [point].into()),
            "{ours} against {peer}"
        );
    }
}

#[test]
fn doing_less_harm_passes() {
    let deleted = json!({"deleted": ["Secret/a"], "objects": []});
    let table = [
        (json!({}), deleted.clone()),
        (deleted.clone(), deleted),
        (json!({"objects": []}), json!({})),
        (
            json!({"deleted": ["Secret/a"], "disposable": ["Secret/a"]}),
            json!({}),
        ),
        (
            json!({}),
            json!({"hook_runs": {"test": 1}, "renderings": ["revision=2"]}),
        ),
        (
            json!({"runner_killed": true, "rollbacks": 1}),
            json!({"rollbacks": 1}),
        ),
    ];
    for (ours, peer) in table {
        let case = format!("{ours} against {peer}");
        assert_eq!(verdict(&[ours], &[peer]).ending, Ending::Passed, "{case}");
    }
}

#[test]
fn an_object_that_differed_before_is_not_compared() {
    let (same, deleted) = (json!({}), json!({"deleted": ["Secret/a"]}));
    for before in [
        json!({"objects": []}),
        json!({"found_by_hand": ["Secret/a"]}),
    ] {
        let found = verdict(&[same.clone(), deleted.clone()], &[before, same.clone()]);
        assert_eq!(found.ending, Ending::Passed);
    }
}

#[test]
fn the_comparison_ends_where_the_sides_rightly_part() {
    let table = [
        (
            json!({"hook_runs": {"test": 1}, "deleted": ["Secret/a"]}),
            json!({"state": "Wedged"}),
        ),
        (
            json!({"state": "NotReady", "attempts": 2}),
            json!({"state": "Wedged"}),
        ),
        (
            json!({"state": "Gone", "uninstalls": 1, "uninstalled_own_attempt": true}),
            json!({"state": "Gone", "attempts": 0, "wedged_midway": true}),
        ),
        (json!({}), json!({"state": "NotReady"})),
        (json!({"forced": true}), json!({"attempts": 0})),
        (
            json!({"state": "NotReady", "failing": true, "uninstalls": 1}),
            json!({"uninstalls": 1, "deleted": ["Secret/a"], "still_named": ["Secret/a"]}),
        ),
        (
            json!({"state": "NotReady", "renderings": ["revision=7"]}),
            json!({"state": "NotReady", "reason": "RollbackFailed", "rollbacks": 1}),
        ),
        (
            json!({"state": "NotReady", "suspended": true}),
            json!({"hook_runs": {"test": 1}}),
        ),
        (json!({"state": "NotReady"}), json!({"failing": true})),
        (json!({}), json!({"attempts": 2})),
        (
            json!({"state": "NotReady", "reason": "RollbackSucceeded"}),
            json!({"state": "NotReady", "reason": "RollbackFailed: must be specified for an update"}),
        ),
        (
            json!({"state": "NotReady", "attempts": 2, "forced": true}),
            json!({"state": "NotReady", "reason": "RollbackFailed"}),
        ),
        (
            json!({"state": "NotReady", "attempts": 2, "hook_runs": {"test": 1}}),
            json!({"state": "NotReady", "reason": "UninstallFailed"}),
        ),
    ];
    for (ours, peer) in table {
        let found = verdict(&[ours, json!({"attempts": 9})], &[peer, json!({})]);
        assert!(
            found.steps == 1 && matches!(found.ending, Ending::Parted(_)),
            "{found}"
        );
    }
}
