//! Hooks and tests.

use std::time::Duration;

use pinnace_e2e::kind;
use pinnace_record::ApplyMethod::ClientSide;
use pinnace_record::Status::{Deployed, Failed};
use pinnace_record::{HookPhase, HookPolicy};
use pinnace_release::TestFilter;
use serde_json::json;

use crate::rig::{Rig, annotated, config_map, deployment, fails, pod_hook};

fn end(rig: &Rig, pod: &str, phase: &str) {
    rig.hear(&format!("waiting for Pod/{}/{pod}: pending", rig.namespace));
    rig.api(kind::POD)
        .patch_status(pod, &json!({"status": {"phase": phase}}));
}

fn phases(rig: &Rig, version: u64) -> Vec<(String, HookPhase)> {
    let hooks = &rig.record(version).release.hooks;
    hooks
        .iter()
        .map(|hook| (hook.name.clone(), hook.last_run.phase))
        .collect()
}

#[test]
fn hooks_run_around_the_manifest_and_go_as_their_policies_say() {
    let mut rig = Rig::new();
    rig.execution.apply_method = Some(ClientSide);
    let events = "helm.sh/hook: 'pre-install,pre-upgrade'";
    let template = annotated(
        "setup",
        &format!("{events}, helm.sh/hook-weight: '-1', helm.sh/hook-delete-policy: hook-succeeded"),
        "",
    ) + &pod_hook("migrate", events, "true")
        + &annotated("after", "helm.sh/hook: post-install", "")
        + &config_map("main", "");
    let installed = rig.during(
        || rig.install(&template),
        || {
            rig.hear("waiting for Pod/");
            assert_eq!(rig.config_maps(), ["setup"]);
            assert!(phases(&rig, 1).contains(&("migrate".to_owned(), HookPhase::Running)));
            end(&rig, "migrate", "Succeeded");
        },
    );
    installed.unwrap();
    assert_eq!(rig.config_maps(), ["after", "main"]);
    let record = rig.record(1);
    assert!(
        record
            .release
            .hooks
            .iter()
            .all(|hook| hook.last_run.phase == HookPhase::Succeeded)
    );
    assert_eq!(
        record.release.hooks[2].delete_policies,
        [HookPolicy::BeforeCreation]
    );

    // Were the old pod not deleted first, creating this one would fail.
    rig.during(
        || rig.upgrade(&template),
        || end(&rig, "migrate", "Succeeded"),
    )
    .unwrap();
    rig.execution.hooks = false;
    rig.upgrade(&template).unwrap();
    assert!(
        phases(&rig, 3)
            .iter()
            .all(|(_, phase)| *phase == HookPhase::NotRun)
    );
}

#[test]
fn a_failed_hook_stops_the_action_and_cleans_up() {
    let rig = Rig::new();
    let template = annotated(
        "early",
        "helm.sh/hook: pre-install, helm.sh/hook-delete-policy: hook-succeeded",
        "",
    ) + &pod_hook(
        "migrate",
        "helm.sh/hook: pre-install, helm.sh/hook-delete-policy: hook-failed",
        "false",
    ) + &config_map("main", "");
    let result = rig.during(|| rig.install(&template), || end(&rig, "migrate", "Failed"));
    fails(
        result,
        &[
            "failed pre-install: failed early due to stalled resources: [Pod/",
            "/migrate status: 'Failed']",
        ],
    );
    assert_eq!(rig.statuses(), [Failed]);
    assert_eq!(phases(&rig, 1)[1].1, HookPhase::Failed);
    assert!(rig.config_maps().is_empty() && rig.api(kind::POD).find("migrate").is_none());
}

#[test]
fn a_hook_may_clear_the_way_for_an_immutable_change() {
    let mut rig = Rig::new();
    rig.execution.wait = false;
    rig.install(&deployment("web", "")).unwrap();
    let hook = pod_hook("clear", "helm.sh/hook: pre-upgrade", "true");

    fails(
        rig.upgrade(&(hook.clone() + &deployment("web", "tpyo: 1"))),
        &["tpyo"],
    );
    assert!(
        rig.api(kind::POD).find("clear").is_none(),
        "no hook can mend a typo"
    );

    let reselected = hook + &deployment("web", "").replace("app: web", "app: other");
    let upgraded = rig.during(
        || rig.upgrade(&reselected),
        || {
            rig.hear("waiting for Pod/");
            rig.deployments().delete("web");
            end(&rig, "clear", "Succeeded");
        },
    );
    upgraded.unwrap();
}

#[test]
fn tests_are_filtered_and_recorded() {
    let rig = Rig::new();
    let template = ["a", "b", "c"]
        .map(|name| pod_hook(name, "helm.sh/hook: test", "true"))
        .concat();
    rig.install(&template).unwrap();
    let filter = TestFilter {
        exclude: vec!["b".to_owned()],
        ..TestFilter::default()
    };
    let test = || rig.act(async |session| session.test(&filter, Duration::from_mins(1)).await);
    let result = rig.during(test, || {
        end(&rig, "a", "Succeeded");
        end(&rig, "c", "Failed");
    });
    fails(result, &["/c status: 'Failed'"]);
    let outcomes: Vec<HookPhase> = phases(&rig, 1)
        .into_iter()
        .map(|(_, phase)| phase)
        .collect();
    assert_eq!(
        outcomes,
        [HookPhase::Succeeded, HookPhase::NotRun, HookPhase::Failed]
    );
    assert_eq!(rig.statuses(), [Deployed]);
}

#[test]
fn rollback_and_uninstall_run_their_hooks() {
    let rig = Rig::new();
    let events = ["pre-rollback", "post-rollback", "pre-delete", "post-delete"];
    rig.install(
        &events
            .map(|event| annotated(event, &format!("helm.sh/hook: {event}"), ""))
            .concat(),
    )
    .unwrap();
    rig.rollback(1).unwrap();
    rig.uninstall().unwrap();
    let mut ran: Vec<String> = rig
        .lines()
        .iter()
        .filter_map(|line| Some(line.split_once(" hook ConfigMap/")?.1.to_owned()))
        .collect();
    ran.dedup();
    assert_eq!(ran, events);
    assert_eq!(rig.config_maps().len(), 4);
}

#[test]
fn secrets_are_known_before_a_test_could_print_them() {
    let rig = Rig::new();
    let secret = |name: &str, annotations: &str| {
        format!(
            "---\napiVersion: v1\nkind: Secret\nmetadata: {{name: {name}, annotations: {{{annotations}}}}}\nstringData: {{k: {name}-value}}\n"
        )
    };
    let template = secret("plain", "")
        + &secret("hooked", "helm.sh/hook: pre-install")
        + &annotated("check", "helm.sh/hook: test", "");
    rig.install(&template).unwrap();
    rig.heard.secrets.lock().unwrap().clear();
    rig.act(async |session| {
        session
            .test(&TestFilter::default(), Duration::from_mins(1))
            .await
    })
    .unwrap();
    assert_eq!(
        *rig.heard.secrets.lock().unwrap(),
        ["plain-value", "hooked-value"]
    );
}
