//! Jobs and quiet releases across a change of manager.

use pinnace_e2e::{Case, Program, Release, Tool, eventually, kind, repository, required_path};
use serde_json::{Value, json};

use super::props::{
    Class, MANAGERS, Process, SYSTEM, assert_no_retry_spent, count_events, kill_leader,
};
use crate::fixtures::hook;

/// An upgrade that has run its first hook and is waiting for its gate.
struct Upgrade<'a> {
    case: &'a Case,
    name: &'a str,
    release: Release,
    first_hook: Value,
}

impl<'a> Upgrade<'a> {
    fn start(case: &'a Case, class: &Class, name: &'a str) -> Self {
        let release = class.probe(case, name, json!({}));
        release.ready_at(1);
        let hooks =
            ["pre", "post"].map(|it| hook(&format!("{name}-{it}"), &format!("{it}-upgrade")));
        release.patch(json!({"values": {"gate": 1, "objects": hooks}}));
        case.wait_gate(name, 1);
        let first_hook = case.api(kind::CONFIG_MAP).get(&format!("{name}-pre"));
        Self {
            case,
            name,
            release,
            first_hook: first_hook["metadata"]["uid"].clone(),
        }
    }

    fn let_finish(&self) {
        self.case.open_gate(self.name, 1);
        eventually("the runner to store revision 2", || {
            (self.release.history() == "1 superseded, 2 deployed").then_some(())
        });
    }

    /// A hook that ran again would have been made anew.
    fn assert_ran_once(&self) {
        assert_no_retry_spent(&self.release.ready_at(2));
        assert_eq!(self.release.history(), "1 superseded, 2 deployed");
        let hooks = self.case.api(kind::CONFIG_MAP);
        let first = hooks.get(&format!("{}-pre", self.name));
        assert_eq!(first["metadata"]["uid"], self.first_hook);
        hooks.get(&format!("{}-post", self.name));
        self.release.event("UpgradeSucceeded");
        assert_eq!(count_events(&self.release, "UpgradeSucceeded"), 1);
    }
}

/// Sets the number of managers, and waits until that many run.
fn scale(case: &Case, replicas: usize) {
    let deployments = case.cluster().api(kind::DEPLOYMENT, SYSTEM);
    deployments.patch("pinnace", &json!({"spec": {"replicas": replicas}}));
    let pods = case.cluster().api(kind::POD, SYSTEM);
    pods.wait_all(MANAGERS, "the managers", |pods| {
        let is_ready = |pod: &_| pinnace_e2e::Object::has(pod, "Ready", "True", "");
        pods.len() == replicas && pods.iter().all(is_ready)
    });
}

/// Leaves one manager running, however the test ends.
struct OneManager<'a>(&'a Case);

impl Drop for OneManager<'_> {
    fn drop(&mut self) {
        let kubectl = self.0.cluster().kubectl(SYSTEM);
        let _ = kubectl.try_run(&["scale", "deployment/pinnace", "--replicas=1"]);
    }
}

#[test]
fn an_upgrade_outlives_a_killed_manager() {
    let case = Case::exclusive("killed-manager");
    let _restore = OneManager(&case);
    scale(&case, 2);
    let [tenant, system] = ["Tenant", "System"].map(|placement| {
        let spec = json!({"placement": placement, "pool": {"idleTimeout": "5s"}});
        Class::new(&case, &placement.to_lowercase(), &spec)
    });
    let ends_unseen = Upgrade::start(&case, &tenant, "unseen");
    let still_running = Upgrade::start(&case, &system, "running");

    kill_leader(case.cluster());
    ends_unseen.let_finish();
    ends_unseen.assert_ran_once();
    still_running.let_finish();
    still_running.assert_ran_once();
    // The new leader has no further use for the old one's runners.
    tenant.wait_empty();
    system.wait_empty();
    let anchors = case.api(kind::SECRET);
    anchors.wait_all("pinnace.dev/fleet", "no token's Secret", <[_]>::is_empty);
    scale(&case, 1);
}

#[test]
#[ignore = "needs the manager at PINNACE_E2E_FORMAT_1, with its runner beside it"]
fn runners_of_format_1_finish_their_jobs_for_the_new_manager() {
    let case = Case::exclusive("older-runners");
    let _restore = OneManager(&case);
    let cluster = required_path("PINNACE_E2E_CLUSTER");
    let install = |program: Program| {
        let script = Tool::new(repository("e2e/install"));
        let script = script.env("PINNACE_BINARIES", program.path().with_file_name(""));
        let cluster = cluster.to_str().unwrap();
        script.run(&[cluster, "--all-flux-crds", "--reuse-values"]);
    };
    install(Program::Format1);
    scale(&case, 1);
    let [tenant, system] = ["Tenant", "System"].map(|placement| {
        Class::new(
            &case,
            &placement.to_lowercase(),
            &json!({"placement": placement}),
        )
    });
    let ends_unseen = Upgrade::start(&case, &tenant, "unseen");
    let still_running = Upgrade::start(&case, &system, "running");

    scale(&case, 0);
    ends_unseen.let_finish();
    install(Program::Pinnace);
    ends_unseen.assert_ran_once();
    still_running.let_finish();
    still_running.assert_ran_once();
    // They get no further job, so new runners take the next.
    tenant.wait_empty();
    system.wait_empty();
    ends_unseen.release.force();
    ends_unseen.release.ready_at(3);
}

#[test]
fn an_upgrade_outlives_its_ca() {
    let case = Case::exclusive("rotated-ca");
    let _restore = OneManager(&case);
    let class = Class::new(&case, "system", &json!({"placement": "System"}));
    let upgrade = Upgrade::start(&case, &class, "app");
    let runner = Process::of(&class.only_pod()).unwrap();
    let token = || runner.read("root/var/run/pinnace.dev/token");

    let secrets = case.cluster().api(kind::SECRET, SYSTEM);
    let old = secrets.get("pinnace-ca");
    secrets.delete("pinnace-ca");
    secrets.wait("pinnace-ca", "a new CA", |new| {
        new["data"]["tls.crt"] != old["data"]["tls.crt"]
    });
    // Its token is renewed with its certificate, so from here on the new CA vouches for it.
    let before = token();
    eventually("a renewal", || (token() != before).then_some(()));
    assert!(runner.is_alive());
    scale(&case, 0);
    upgrade.let_finish();
    scale(&case, 1);
    upgrade.assert_ran_once();
}

#[test]
fn unchanged_releases_start_no_pod() {
    let case = Case::exclusive("at-rest");
    let _restore = OneManager(&case);
    let class = Class::new(&case, "brief", &json!({"pool": {"idleTimeout": "1s"}}));
    let releases = ["a", "b", "c"].map(|name| class.probe(&case, name, json!({"interval": "1s"})));
    for release in &releases {
        release.ready_at(1);
    }
    class.wait_empty();
    // From here on a release that wanted a pod would say so.
    class.set(&json!({"allowedNamespaces": []}));
    let check = || {
        for release in &releases {
            assert!(release.reconcile().is_ready());
            assert_eq!(count_events(release, "AccessDenied"), 0);
        }
    };

    check();
    scale(&case, 0);
    scale(&case, 1);
    check();
    releases[0].force();
    releases[0].failed("AccessDenied");
}
