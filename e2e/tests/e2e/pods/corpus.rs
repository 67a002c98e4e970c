//! The eight install charts, through runner pods and under the real `helm` and `flux`.

use pinnace_e2e::{Case, Object, documents};
use serde_json::json;

use crate::fixtures::assert_contains;
use pinnace_e2e::install_charts::{INSTALL_CHARTS, InstallChart, MARK};

/// Keeps the node from trying to pull the charts' images.
fn admit_only_runner_pods(case: &Case) {
    let (name, api) = (case.namespace(), "admissionregistration.k8s.io/v1");
    let pods = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]});
    case.cluster().apply(&json!({
        "apiVersion": api, "kind": "ValidatingAdmissionPolicy", "metadata": {"name": name},
        "spec": {
            "matchConstraints": {
                "resourceRules": [pods],
                "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": name}},
            },
            "validations": [{"expression": "object.spec.containers[0].name == 'runner'"}],
        },
    }));
    case.cluster().apply(&json!({
        "apiVersion": api, "kind": "ValidatingAdmissionPolicyBinding", "metadata": {"name": name},
        "spec": {"policyName": name, "validationActions": ["Deny"]},
    }));
    let probe = [
        "run",
        "probe",
        "--image=localhost/busybox:dev",
        "--dry-run=server",
    ];
    pinnace_e2e::eventually("the policy to apply", || {
        case.kubectl().try_run(&probe).err()
    });
}

fn live_through(case: &Case, chart: &InstallChart) {
    let (name, helm) = (chart.name, case.helm());
    let workloads = || {
        case.kubectl()
            .json(&["get", "deployments,statefulsets,daemonsets"])
    };
    let is_changed = || {
        let all = Object(workloads());
        let mut annotations = all
            .items("/items")
            .iter()
            .map(|w| &w["spec"]["template"]["metadata"]["annotations"]);
        annotations.any(|annotations| annotations[MARK] == "yes")
    };
    let release = chart.release(case, &json!({}));
    let status = release.ready_at(1);
    assert_eq!(helm.json(&["list"])[0]["status"], "deployed", "{name}");
    let objects = documents(&helm.run(&["get", "manifest", name])).len();
    assert!(
        (2..=status.items("/status/inventory/entries").len()).contains(&objects),
        "{name}"
    );
    let row = case.flux().run(&["get", "helmreleases", "--no-header"]);
    assert_contains(&row, &[name, "True", "Helm install succeeded"]);
    assert!(!is_changed());

    release.patch(chart.change());
    release.ready_at(2);
    assert!(is_changed(), "{name}");
    let history = helm.json(&["history", name]);
    assert_eq!(
        [&history[0]["status"], &history[1]["status"]],
        ["superseded", "deployed"]
    );

    release.patch(json!({"suspend": true}));
    release.reconcile();
    // Server-side apply would leave the added annotation, which belongs to the controller.
    helm.run(&["rollback", name, "1", "--server-side=false"]);
    assert!(!is_changed(), "{name}");
    release.patch(json!({"suspend": false}));
    release.ready_at(4);

    release.remove();
    assert_eq!(release.history(), "");
    assert_eq!(workloads()["items"], json!([]), "{name}");
    println!("{name}: {objects} objects");
}

#[test]
#[ignore = "needs the public charts at PINNACE_E2E_CORPUS"]
fn the_install_charts_install_upgrade_roll_back_and_uninstall() {
    let case = Case::installed("corpus");
    admit_only_runner_pods(&case);
    for chart in &INSTALL_CHARTS {
        live_through(&case, chart);
    }
}
