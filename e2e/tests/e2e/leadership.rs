//! Leader election on Flux's Lease.

use pinnace_e2e::{Case, Object, Program, kind};
use serde_json::json;
use sha2::{Digest, Sha256};

use crate::fixtures::{installed, probe, saying};

const LEASE: &str = "helm-controller-leader-election";
const ELECTING: [&str; 4] = [
    "--enable-leader-election",
    "--leader-election-lease-duration=15s",
    "--leader-election-renew-deadline=12s",
    "--leader-election-retry-period=500ms",
];

fn holder(lease: &Object) -> &str {
    lease.text("/spec/holderIdentity")
}

#[test]
fn a_standby_takes_over_when_the_leader_stops_or_dies() {
    let case = Case::unattended("leader");
    let lease = format!(
        "{LEASE}-{}",
        &hex::encode(Sha256::digest(case.selector()))[..8]
    );
    let leases = case.api(kind::LEASE);
    let next_holder = |last: &str| {
        let held = leases.wait(&lease, "a new holder", |l| !["", last].contains(&holder(l)));
        holder(&held).to_owned()
    };
    let start = || {
        let controller = case.start(Program::Pinnace, &ELECTING);
        controller.wait_probe("/readyz");
        controller
    };
    let first = start();
    let first_holder = next_holder("");
    let second = start();
    let release = installed(&case, json!({}));

    assert!(first.stop().success());
    assert_ne!(
        holder(&leases.get(&lease)),
        first_holder,
        "the Lease was not released"
    );
    let second_holder = next_holder(&first_holder);
    let _third = start();
    second.kill();
    release.patch(saying("second"));
    next_holder(&second_holder);
    release.ready_at(2);
    assert_eq!(release.history(), "1 superseded, 2 deployed");
}

#[test]
fn nothing_is_reconciled_while_helm_controller_holds_the_lease() {
    let case = Case::unattended("foreign-lease");
    let hold = |holder: &str| {
        case.apply(json!({
            "apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": {"name": LEASE},
            // As in client-go, a holder's clock is not trusted: this old time frees nothing.
            "spec": {
                "holderIdentity": holder, "leaseDurationSeconds": 3600,
                "renewTime": "2020-01-01T00:00:00.000000Z",
            },
        }))
    };
    hold("helm-controller-0_1234");
    let release = probe(&case, json!({}));
    let unsharded = ["--watch-all-namespaces=false", "--watch-label-selector="];
    let controller = case.start(Program::Pinnace, &[&ELECTING[..], &unsharded].concat());
    controller.wait_probe("/readyz");
    // A whole install under another controller gives this one ample time to misbehave.
    installed(&Case::hosted("meanwhile", &[]), json!({}));
    assert_eq!(release.get()["metadata"].get("finalizers"), None);
    hold("");
    release.ready_at(1);

    hold("helm-controller-0_1234");
    assert!(
        !controller.wait_exit().success(),
        "a deposed leader must stop"
    );
}
