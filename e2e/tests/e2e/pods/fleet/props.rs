//! Runner classes, and the processes behind pods.

use std::{fs, path::PathBuf};

use pinnace_e2e::{Case, Chart, Cluster, Object, Release, Tool, eventually, kind, merged};
use serde_json::{Value, json};

pub const SYSTEM: &str = "flux-system";
pub const RUNNERS: &str = "app.kubernetes.io/component=runner";
pub const MANAGERS: &str = "app.kubernetes.io/component=manager";

/// A RunnerClass of one test's own. Its runners go with it.
pub struct Class {
    cluster: Cluster,
    name: String,
}

impl Class {
    pub fn new(case: &Case, suffix: &str, spec: &Value) -> Self {
        let class = Self {
            cluster: case.cluster().clone(),
            name: format!("{}-{suffix}", case.namespace()),
        };
        class.set(spec);
        class
    }

    pub fn set(&self, spec: &Value) {
        self.cluster.apply(&json!({
            "apiVersion": kind::RUNNER_CLASS.api_version, "kind": kind::RUNNER_CLASS.kind,
            "metadata": {"name": self.name}, "spec": spec,
        }));
    }

    /// A release of the probe chart in this class.
    pub fn probe(&self, case: &Case, name: &str, spec: Value) -> Release {
        case.publish(name, &Chart::probe());
        self.declare(case, name, spec)
    }

    pub fn declare(&self, case: &Case, name: &str, spec: Value) -> Release {
        let annotations = json!({"pinnace.dev/runner-class": self.name});
        let patch = json!({"metadata": {"annotations": annotations}});
        case.create(merged(case.manifest(name, spec), &patch))
    }

    fn selector(&self) -> String {
        format!("{RUNNERS},pinnace.dev/runner-class={}", self.name)
    }

    /// Its pods, in any namespace.
    pub fn pods(&self) -> Vec<Object> {
        self.cluster.api(kind::POD, "").list(&self.selector())
    }

    #[track_caller]
    pub fn only_pod(&self) -> Object {
        let mut pods = self.pods();
        assert_eq!(pods.len(), 1, "{pods:?}");
        pods.remove(0)
    }

    #[track_caller]
    pub fn wait_empty(&self) {
        let pods = self.cluster.api(kind::POD, "");
        pods.wait_all(&self.selector(), "no runner", <[_]>::is_empty);
    }
}

impl Drop for Class {
    fn drop(&mut self) {
        let delete = ["delete", "runnerclass", &self.name, "--wait=false"];
        let _already_gone = self.cluster.kubectl(SYSTEM).try_run(&delete);
    }
}

/// A class's spec that sets these fields of the runner's container.
pub fn container(fields: &Value) -> Value {
    let runner = merged(json!({"name": "runner"}), fields);
    json!({"template": {"spec": {"containers": [runner]}}})
}

/// A class's spec whose runners outlast the test, however slowly that runs.
pub fn lasting(spec: &Value) -> Value {
    merged(json!({"pool": {"idleTimeout": "1h"}}), spec)
}

pub fn gated(round: i64) -> Value {
    json!({"values": {"gate": round}})
}

#[track_caller]
pub fn assert_no_retry_spent(release: &Object) {
    let spent = ["/status/installFailures", "/status/upgradeFailures"].map(|it| release.number(it));
    assert_eq!(spent, [0, 0], "{release:?}");
}

pub fn count_events(release: &Release, reason: &str) -> i64 {
    let events = release.events().into_iter();
    let events = events.filter(|event| event.text("/reason") == reason);
    events.map(|event| event.number("/count").max(1)).sum()
}

/// Kills the leading manager, and spares the next the wait for its Lease to run out.
pub fn kill_leader(cluster: &Cluster) {
    const LEASE: &str = "helm-controller-leader-election";
    let leases = cluster.api(kind::LEASE, SYSTEM);
    let process = eventually("a leader", || {
        let lease = leases.get(LEASE);
        let (pod, _) = lease.text("/spec/holderIdentity").split_once('_')?;
        Process::of(&cluster.api(kind::POD, SYSTEM).find(pod)?)
    });
    process.signal("KILL");
    eventually("the manager's death", || {
        (!process.is_alive()).then_some(())
    });
    leases.patch(LEASE, &json!({"spec": {"holderIdentity": ""}}));
}

/// The Pinnace program of one pod of the test's cluster, as the host sees it.
#[derive(Clone)]
pub struct Process(PathBuf);

impl Process {
    /// Found by the pod's UID in its control group, so that it can be no other cluster's.
    pub fn of(pod: &Object) -> Option<Self> {
        let uid = pod.text("/metadata/uid");
        assert_ne!(uid, "");
        let folders = fs::read_dir("/proc").unwrap().flatten();
        folders.map(|it| Self(it.path())).find(|process| {
            process.read("comm").starts_with("pinnace-") && process.read("cgroup").contains(uid)
        })
    }

    /// A file under `/proc/PID`; empty once the process has gone.
    pub fn read(&self, file: &str) -> String {
        fs::read_to_string(self.0.join(file)).unwrap_or_default()
    }

    /// A zombie has no command line.
    pub fn is_alive(&self) -> bool {
        self.read("cmdline").contains("pinnace-")
    }

    pub fn signal(&self, signal: &str) {
        let id = self.0.file_name().unwrap().to_str().unwrap();
        if self.is_alive() {
            let _exited_meanwhile = Tool::new("kill").try_run(&["-s", signal, id]);
        }
    }
}
