//! Releases that wait for ever, and those around them.

use pinnace_e2e::{Case, Chart, Object, Release, eventually, kind, merged};
use serde_json::json;

use super::props::{Class, gated, lasting};

/// The fifty time out only after an hour, so whatever gets a runner here did not wait for them.
#[test]
fn fifty_stuck_releases_hold_up_neither_another_namespace_nor_a_fix() {
    let (stuck, other) = (Case::installed("stuck"), Case::installed("unstuck"));
    let limits = json!({"pool": {"maxRunners": 10, "maxRunnersPerNamespace": 8}});
    let class = Class::new(&stuck, "shared", &limits);
    stuck.publish("probe", &Chart::probe());
    let spec = merged(
        gated(1),
        &json!({"chartRef": {"name": "probe"}, "timeout": "1h"}),
    );
    let declare = |index| class.declare(&stuck, &format!("app-{index}"), spec.clone());
    let fifty: Vec<_> = (0..50).map(declare).collect();

    class.probe(&other, "early", json!({})).ready_at(1);
    let releases = stuck.api(kind::HELM_RELEASE);
    let names_cap = |it: &&Object| it.message().contains("maxRunnersPerNamespace");
    // While a runner starts, the release that will get it names the cap too.
    let all = releases.wait_all("", "the namespace's cap to be reached", |all| {
        let served = all.iter().filter(|it| it.message().contains("on runner"));
        all.iter().any(|it| names_cap(&it)) && served.count() == stuck.api(kind::POD).list("").len()
    });
    let queued = all.iter().find(names_cap).unwrap();
    class.probe(&other, "late", json!({})).ready_at(1);

    let queued = Release::new(stuck.cluster(), queued);
    queued.patch(gated(0));
    queued.ready();
    let running = eventually("a release that waits for its gate", || {
        fifty.iter().find(|it| it.history() == "1 pending-install")
    });
    running.patch(gated(0));
    stuck.open_gate(running.get().name(), 1);
    running.ready();

    let ready = releases.list("").into_iter().filter(Object::is_ready);
    assert_eq!(ready.count(), 2);
    let pods = class.pods().into_iter();
    assert!(
        pods.filter(|pod| pod["metadata"]["deletionTimestamp"].is_null())
            .count()
            <= 10
    );
    // The pods belong to their class.
    let pods = stuck.api(kind::POD);
    drop(class);
    pods.wait_all("", "no runner", <[_]>::is_empty);
}

#[test]
fn a_tenants_releases_share_a_runner_unless_the_class_forbids_it() {
    let case = Case::installed("reuse");
    case.cluster().admin_account(case.namespace(), "other");
    let shared = Class::new(&case, "shared", &lasting(&json!({})));
    for name in ["a", "b", "c"] {
        shared.probe(&case, name, json!({})).ready_at(1);
    }
    assert_eq!(
        shared.only_pod().text("/spec/serviceAccountName"),
        "deployer"
    );
    (shared.probe(&case, "d", json!({"serviceAccountName": "other"}))).ready_at(1);
    assert_eq!(shared.pods().len(), 2);

    let apart = Class::new(&case, "apart", &lasting(&json!({"isolation": "Release"})));
    for name in ["e", "f"] {
        apart.probe(&case, name, json!({})).ready_at(1);
    }
    assert_eq!(apart.pods().len(), 2);
}
