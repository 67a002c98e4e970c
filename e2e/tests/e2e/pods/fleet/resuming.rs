//! An action whose runner is lost goes on where it was, as if it had never been.

use pinnace_e2e::{Case, Release, kind, merged};
use serde_json::{Value, json};

use super::props::{Class, Process, assert_no_retry_spent, gated};
use crate::fixtures::{
    exists, finish_job, held_hook, message, running_job, saying, uid, with_objects,
};
use crate::never_worse::editing::{chart_with_password, renderings};

/// With these settings, a failure that counted would uninstall or roll back.
fn start(name: &str, spec: &Value) -> (Case, Class, Release) {
    let case = Case::installed(name);
    let class = Class::new(&case, "own", &json!({}));
    case.publish("app", &chart_with_password());
    let remediation = json!({"remediation": {"remediateLastFailure": true}});
    let remediated = json!({"timeout": "1h", "install": remediation, "upgrade": remediation});
    let release = class.declare(&case, "app", merged(remediated, spec));
    (case, class, release)
}

/// Ends the runner with this signal, and waits until another has taken its place.
fn replace_runner(case: &Case, class: &Class, release: &Release, signal: &str, working_on: &str) {
    let mut pods = class.pods().into_iter();
    let (runner, process) = pods
        .find_map(|pod| Some((pod.name().to_owned(), Process::of(&pod)?)))
        .unwrap();
    process.signal(signal);
    case.api(kind::POD).wait_gone(&runner);
    release.wait("the next runner", |release| {
        let progress = release.condition("Reconciling").map_or("", |it| it.message);
        progress.contains(working_on) && !progress.contains(&runner)
    });
}

#[test]
fn an_install_keeps_its_revision_its_password_and_its_running_hook() {
    let hooks = [
        held_hook("prepare", "pre-install"),
        held_hook("seed", "post-install"),
    ];
    let (case, class, release) = start("resume-install", &with_objects(&hooks, &gated(1)));
    let prepare = running_job(&case, "prepare");
    let password = case.api(kind::SECRET).get("password");
    replace_runner(&case, &class, &release, "KILL", "waiting for Job/");
    finish_job(&case, "prepare");
    case.wait_gate("app", 1);
    replace_runner(&case, &class, &release, "KILL", "waiting for Gate/");
    case.open_gate("app", 1);
    let seed = running_job(&case, "seed");
    replace_runner(&case, &class, &release, "TERM", "waiting for Job/");
    finish_job(&case, "seed");

    assert_no_retry_spent(&release.ready_at(1));
    assert_eq!(release.history(), "1 deployed");
    assert_eq!(case.api(kind::SECRET).get("password"), password);
    for job in [prepare, seed] {
        assert_eq!(
            uid(&case, kind::JOB, job.name()).unwrap(),
            job.text("/metadata/uid")
        );
    }
}

#[test]
fn an_edit_waits_until_the_lost_install_is_finished() {
    let hooks = [held_hook("seed", "post-install")];
    let (case, class, release) = start("resume-edited", &with_objects(&hooks, &gated(1)));
    case.wait_gate("app", 1);
    release.patch(saying("edited"));
    replace_runner(&case, &class, &release, "KILL", "waiting for Gate/");
    case.open_gate("app", 1);
    finish_job(&case, "seed");
    assert_no_retry_spent(&release.ready_at(2));
    assert_eq!(message(&case), "edited");
    assert_eq!(renderings(&case), ["seen-1 true", "seen-2 false"]);
}

#[test]
fn a_lost_install_is_still_uninstalled_after_a_rename() {
    let (case, class, release) = start("resume-renamed", &gated(1));
    case.wait_gate("app", 1);
    release.patch(json!({"releaseName": "second"}));
    replace_runner(&case, &class, &release, "KILL", "/second");
    case.open_gate("second", 1);
    release.ready_at(1);
    assert!(!exists(&case, "app"));
    assert_eq!(release.history(), "");
}

#[test]
fn a_test_a_rollback_and_an_uninstall_run_their_hooks_once() {
    let hooks = ["test", "pre-rollback", "pre-delete"].map(|event| held_hook(event, event));
    let (case, class, release) = start(
        "resume-others",
        &with_objects(&hooks, &json!({"test": {"enable": true}})),
    );
    let runs_once = |name: &str| {
        let first = running_job(&case, name);
        replace_runner(&case, &class, &release, "KILL", "waiting for Job/");
        assert_eq!(
            finish_job(&case, name)["metadata"]["uid"],
            first["metadata"]["uid"],
            "{name}"
        );
    };
    runs_once("test");
    release.ready_at(1);
    release.patch(json!({"values": {"reject": true}}));
    runs_once("pre-rollback");
    release.stalled("RetriesExceeded");
    assert_eq!(release.history(), "1 superseded, 2 failed, 3 deployed");
    release.delete();
    runs_once("pre-delete");
    release.wait_gone();
}
