//! An action whose runner is lost goes on where it was, as if it had never been.

use pinnace_e2e::{Case, Release, kind, merged};
use serde_json::{Value, json};

use super::props::{Class, Process, assert_no_retry_spent, gated};
use crate::fixtures::{
    assert_contains, exists, failing_hook, finish_job, held_hook, held_job, message, running_job,
    saying, uid, with_objects,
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

/// The name and process of the class's one living runner.
fn runner_of(class: &Class) -> (String, Process) {
    let mut pods = class.pods().into_iter();
    pods.find_map(|pod| Some((pod.name().to_owned(), Process::of(&pod)?)))
        .unwrap()
}

/// Ends the runner with this signal, and waits until another has taken its place.
fn replace_runner(case: &Case, class: &Class, release: &Release, signal: &str, working_on: &str) {
    let (runner, process) = runner_of(class);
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

#[test]
fn a_lost_install_that_fails_is_remediated_before_an_edit_is_released() {
    let hooks = [held_hook("prepare", "pre-install")];
    let (case, class, release) = start("resume-failing", &with_objects(&hooks, &json!({})));
    running_job(&case, "prepare");
    release.patch(saying("edited"));
    replace_runner(&case, &class, &release, "TERM", "waiting for Job/");
    case.kubectl().run(&["delete", "job", "prepare"]);
    finish_job(&case, "prepare");
    release.ready_at(1);
    assert_eq!(message(&case), "edited");
    assert_eq!(renderings(&case), ["seen-1 true"]);
}

#[test]
fn a_hook_with_a_generated_name_or_a_ttl_runs_once() {
    let generated = json!({"metadata": {"name": null, "generateName": "generated-", "labels": {"generated": "yes"}}});
    let hooks = [
        merged(held_hook("", "pre-install"), &generated),
        merged(
            held_hook("expiring", "post-install"),
            &json!({"spec": {"ttlSecondsAfterFinished": 0}}),
        ),
    ];
    let (case, class, release) = start("resume-unnamed", &with_objects(&hooks, &json!({})));
    let jobs = case.api(kind::JOB);
    release.wait_message("waiting for Job/");
    replace_runner(&case, &class, &release, "KILL", "waiting for Job/");
    let generated = jobs.list("generated=yes");
    assert_eq!(generated.len(), 1);
    finish_job(&case, generated[0].name());

    // The record names the Job by the time that it is awaited.
    release.wait_message(&format!("waiting for Job/{}/expiring", case.namespace()));
    let (_, runner) = runner_of(&class);
    runner.signal("STOP");
    finish_job(&case, "expiring");
    jobs.wait_gone("expiring");
    runner.signal("KILL");
    release.ready_at(1);
}

#[test]
fn a_resumed_upgrade_neither_replaces_nor_forgets_what_it_created() {
    for (name, upgrade) in [
        ("resume-force", json!({"force": true})),
        ("resume-cleanup", json!({"cleanupOnFail": true})),
    ] {
        let spec = json!({"install": {"serverSideApply": false}, "upgrade": merged(upgrade, &json!({"remediation": {"remediateLastFailure": false}}))});
        let (case, class, release) = start(name, &spec);
        release.ready_at(1);
        let objects = [held_job("migrate"), failing_hook("check", "post-upgrade")];
        release.patch(with_objects(&objects, &json!({})));
        release.wait_message("waiting for Job/");
        replace_runner(&case, &class, &release, "KILL", "waiting for Job/");
        finish_job(&case, "migrate");
        assert_contains(
            release.stalled("RetriesExceeded").message(),
            &["post-upgrade"],
        );
        assert_eq!(
            uid(&case, kind::JOB, "migrate").is_some(),
            name == "resume-force"
        );
    }
}
