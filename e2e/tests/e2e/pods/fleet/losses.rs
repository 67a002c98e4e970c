//! Runners that die in the middle of a job.

use std::{
    sync::{Arc, Mutex, mpsc},
    thread,
    time::Duration,
};

use k8s_openapi::jiff::Timestamp;
use pinnace_e2e::{Case, Chart, Object, Release, eventually, kind, merged};
use serde_json::json;

use super::{
    props::{Class, Process, assert_no_retry_spent, container, count_events},
    webhook::{Webhook, Write},
};
use crate::fixtures::{assert_contains, installed, saying};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fault {
    Kill,
    Evict,
    /// Frozen until the manager has given it up, and then free to carry on.
    CutOff,
}

/// One release, whose runner is struck at one write of its record.
#[derive(Clone, Copy, Debug)]
struct Scenario {
    fault: Fault,
    /// The revision that is written, and the status that it gets.
    write: (u64, &'static str),
    after: bool,
}

const INSTALL: [(u64, &str); 2] = [(1, "pending-install"), (1, "deployed")];
const UPGRADE: [(u64, &str); 3] = [(2, "pending-upgrade"), (1, "superseded"), (2, "deployed")];

impl Scenario {
    fn name(self) -> String {
        let (when, (revision, status)) = (if self.after { "after" } else { "before" }, self.write);
        format!("{:?}-{when}-{status}-{revision}", self.fault).to_lowercase()
    }

    fn is_due(self, write: &Write) -> bool {
        let secret = format!("sh.helm.release.v1.{}.v{}", self.name(), self.write.0);
        write.record() == (&secret, self.write.1)
    }

    fn play(self, case: &Case, class: &Class, due: &mpsc::Receiver<Write>) {
        // With these, a failure that counted would roll back or uninstall, and stall.
        let remediation = json!({"remediation": {"remediateLastFailure": true}});
        let chart = json!({"name": "probe"});
        let spec = json!({"chartRef": chart, "install": remediation, "upgrade": remediation});
        let mut message = "hello";
        let release = class.declare(case, &self.name(), spec);
        if UPGRADE.contains(&self.write) {
            release.ready_at(1);
            message = "upgraded";
            release.patch(saying(message));
        }
        self.strike(
            case,
            &release,
            due.recv_timeout(Duration::from_mins(3)).unwrap(),
        );

        assert_no_retry_spent(&release.ready());
        let live = case.api(kind::CONFIG_MAP).get(&self.name());
        assert_eq!(live.text("/data/message"), message);
        let mut records = release.records();
        assert_eq!(records.pop().unwrap().1, "deployed", "{self:?}");
        for (_, status) in records {
            assert!(
                matches!(&*status, "superseded" | "failed"),
                "{self:?}: {status}"
            );
        }
        for remedy in ["RollbackSucceeded", "UninstallSucceeded"] {
            assert_eq!(count_events(&release, remedy), 0, "{self:?}");
        }
    }

    fn strike(self, case: &Case, release: &Release, write: Write) {
        let pod = case.api(kind::POD).get(write.pod());
        let runner = Process::of(&pod).unwrap();
        runner.signal("STOP");
        let mut held = Some(write);
        if let Some(write) = held.take_if(|_| self.after) {
            let secret = write.record().0.to_owned();
            drop(write);
            case.api(kind::SECRET).wait(&secret, "the write", |record| {
                record.text("/metadata/labels/status") == self.write.1
            });
        }
        match self.fault {
            Fault::Kill => {
                runner.signal("KILL");
                held.take().into_iter().for_each(Write::refuse);
            }
            Fault::Evict => evict(case, pod.name()),
            Fault::CutOff => {
                release.event_with("RunnerLost", "out of reach");
                // The next runner is kept from the record for as long as this one could wake.
                eventually("the fence", || {
                    let is_pending = release.history().contains("pending");
                    let is_fenced = release.get().to_string().contains("until its writer");
                    (is_fenced || !is_pending || !runner.is_alive()).then_some(())
                });
            }
        }
        if self.fault != Fault::Kill {
            // So that it wakes to the kubelet's signal as well as to the API server's answer.
            eventually("SIGTERM", || {
                (!runner.read("status").contains("ShdPnd:\t0000000000000000")).then_some(())
            });
        }
        drop(held);
        runner.signal("CONT");
    }
}

fn evict(case: &Case, pod: &str) {
    let eviction =
        json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod}});
    let body = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&body, eviction.to_string()).unwrap();
    let path = format!(
        "/api/v1/namespaces/{}/pods/{pod}/eviction",
        case.namespace()
    );
    (case.kubectl()).run(&[
        "create",
        "--raw",
        &path,
        "-f",
        body.path().to_str().unwrap(),
    ]);
}

/// Hands each scenario its write, and notes any write by one runner while another that left the
/// record pending is still alive.
fn referee(
    writes: mpsc::Receiver<Write>,
    pods: &pinnace_e2e::Objects,
    mut due: Vec<(Scenario, mpsc::Sender<Write>)>,
    overlaps: &Mutex<Vec<String>>,
) {
    for write in writes {
        if !["", write.pod()].contains(&write.pending_by())
            && let Some(earlier) = pods.find(write.pending_by())
            && Process::of(&earlier).is_some_and(|process| process.is_alive())
        {
            overlaps
                .lock()
                .unwrap()
                .push(format!("{:?}", write.record()));
        }
        if let Some(index) = due.iter().position(|(it, _)| it.is_due(&write)) {
            drop(due.swap_remove(index).1.send(write));
        }
    }
}

fn converge_after(fault: Fault, writes: &[(u64, &'static str)]) {
    let case = Case::installed(&format!("{fault:?}").to_lowercase());
    case.publish("probe", &Chart::probe());
    let class = Class::new(&case, "own", &json!({"isolation": "Release"}));
    let (_webhook, seen) = Webhook::install(&case);
    let (mut due, mut plays) = (Vec::new(), Vec::new());
    for (&write, after) in writes.iter().flat_map(|it| [(it, false), (it, true)]) {
        let (scenario, (sender, receiver)) = (
            Scenario {
                fault,
                write,
                after,
            },
            mpsc::channel(),
        );
        due.push((scenario, sender));
        plays.push((scenario, receiver));
    }
    let overlaps = Arc::new(Mutex::new(Vec::new()));
    let (pods, noted) = (case.api(kind::POD), overlaps.clone());
    thread::spawn(move || referee(seen, &pods, due, &noted));
    thread::scope(|scope| {
        for (scenario, due) in plays {
            let (case, class) = (&case, &class);
            scope.spawn(move || scenario.play(case, class, &due));
        }
    });
    assert_eq!(*overlaps.lock().unwrap(), [""; 0], "two writers at once");
}

#[test]
fn a_release_converges_when_its_runner_is_killed() {
    converge_after(Fault::Kill, &[&INSTALL[..], &UPGRADE].concat());
}

#[test]
fn a_release_converges_when_its_runner_is_evicted() {
    converge_after(Fault::Evict, &UPGRADE);
}

#[test]
fn a_release_converges_when_its_runner_is_cut_off() {
    converge_after(Fault::CutOff, &UPGRADE);
}

#[test]
fn a_chart_that_exhausts_its_runner_fails_alone() {
    const HOARD: &str = r#"{{ $all := dict }}
        {{ range until 200 }}{{ $_ := set $all (toString .) (repeat 1000000 "x") }}{{ end }}"#;
    let case = Case::installed("out-of-memory");
    let small = container(&json!({"resources": {"limits": {"memory": "64Mi"}}}));
    let small = merged(small, &json!({"pool": {"keepFailedFor": "1h"}}));
    let class = Class::new(&case, "small", &small);
    case.publish("heavy", &Chart::probe().template("hoard.yaml", HOARD));
    let heavy = class.declare(&case, "heavy", json!({}));
    let light = class.probe(&case, "light", json!({}));

    let failed = heavy.failed("RunnerOutOfMemory");
    assert_contains(failed.message(), &["out of memory", "64Mi", "RunnerClass"]);
    assert_no_retry_spent(&failed);
    light.ready_at(1);
    assert_eq!(count_events(&light, "RunnerOutOfMemory"), 0);
    // Two more pod starts' worth of time, in which a tight loop would have gone round.
    installed(&case, json!({}));
    installed(&Case::installed("bystander"), json!({}));
    // The class keeps each failed pod. Its end dates the try, which may have taken an idle runner.
    let pods = class.pods().into_iter();
    let ending = |field: &str| format!("/status/containerStatuses/0/state/terminated/{field}");
    let failed = pods.filter(|pod| pod.text(&ending("reason")) == "OOMKilled");
    let ended = |pod: Object| pod.text(&ending("finishedAt")).parse::<Timestamp>();
    let mut tries: Vec<_> = failed.map(|pod| ended(pod).unwrap().as_second()).collect();
    tries.sort_unstable();
    assert!(
        !tries.is_empty() && tries.is_sorted_by(|a, b| b - a >= 25),
        "{tries:?}"
    );

    case.publish("heavy", &Chart::probe().version("2.0.0"));
    heavy.ready_at(1);
}
