//! Plays the kubelet and the controllers of workloads, claims and Databases on one site.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use pinnace_e2e::Object;
use serde_json::{Value, json};

use crate::history::{Part, Setting};
use crate::site::{Site, annotation, id_of, is_terminating, uid};
use crate::wanted::Wanted;

/// How long a Database's controller takes to report.
const REPORT_DELAY: Duration = Duration::from_millis(300);

/// When a failed workload that has changed is observed, with its old failure, and when that is
/// replaced. Both fall between helm-controller's first two polls, so that it wins this race.
const STALE_FAILURE: [Duration; 2] = [Duration::from_millis(2500), Duration::from_millis(2700)];

/// How late a workload is when its Database has failed. helm-controller ends a poll as soon as the
/// workload is ready, and may miss the Database's report, so one poll must come before that.
const LATE_START: Duration = Duration::from_secs(8);

struct Write {
    due: Instant,
    object: Object,
    status: Value,
}

#[derive(Default)]
enum Hold {
    #[default]
    Nothing,
    Awaiting(Part),
    Holding(Object),
}

pub struct World {
    site: Site,
    /// The Deployments and Databases that exist, by UID.
    reported_on: BTreeMap<String, Object>,
    /// By UID, the generation that has had its outcome.
    answered: BTreeMap<String, i64>,
    failed: BTreeSet<String>,
    writes: Vec<Write>,
    hold: Hold,
    /// Whether a hook has failed since the newest revision was stored.
    pub hook_failed: bool,
}

impl World {
    pub fn new(site: Site) -> Self {
        Self {
            site,
            reported_on: BTreeMap::new(),
            answered: BTreeMap::new(),
            failed: BTreeSet::new(),
            writes: Vec::new(),
            hold: Hold::Nothing,
            hook_failed: false,
        }
    }

    pub fn see(&mut self, object: &Object, deleted: bool, wanted: &Wanted) {
        match object.text("/kind") {
            "Deployment" | "Database" if deleted => drop(self.reported_on.remove(uid(object))),
            _ if deleted => {}
            "Deployment" | "Database" => {
                self.reported_on.insert(uid(object).into(), object.clone());
                self.answer_all(wanted);
            }
            // Deleting a hook's last Pod gives it a new generation, but is no new run.
            "Pod" if !is_terminating(object) => self.answer(object, wanted),
            "PersistentVolumeClaim" if is_terminating(object) => {
                self.site
                    .patch(object, &json!({"metadata": {"finalizers": null}}));
            }
            "PersistentVolumeClaim" if object.text("/status/phase") != "Bound" => {
                self.write(Duration::ZERO, object, json!({"phase": "Bound"}));
            }
            _ => {}
        }
    }

    /// Gives whatever has failed another try, as its controller would.
    pub fn retry_failures(&mut self, wanted: &Wanted) {
        let is_retried =
            |uid: &String| self.failed.contains(uid) && self.reported_on.contains_key(uid);
        self.answered.retain(|uid, _| !is_retried(uid));
        self.answer_all(wanted);
    }

    pub fn has_failed(&self, object: &Object) -> bool {
        self.failed.contains(uid(object))
    }

    /// Leaves the next run or rollout of `part` unanswered.
    pub fn hold(&mut self, part: Part) {
        self.hold = Hold::Awaiting(part);
    }

    pub fn is_holding(&self) -> bool {
        matches!(self.hold, Hold::Holding(_))
    }

    /// Ends the hold. What was held gets its outcome, unless it has changed since.
    pub fn release(&mut self, passes: bool, wanted: &Wanted) {
        if let Hold::Holding(held) = std::mem::take(&mut self.hold)
            && self.answered.get(uid(&held)) == Some(&generation(&held))
        {
            self.conclude(&held, passes && !is_doomed(&held, wanted), wanted);
        }
    }

    /// Makes the writes that are due, and says when the next one is.
    pub fn work(&mut self) -> Option<Instant> {
        let now = Instant::now();
        for write in self.writes.extract_if(.., |write| write.due <= now) {
            self.site
                .patch(&write.object, &json!({"status": write.status}));
        }
        self.writes.iter().map(|write| write.due).min()
    }

    fn answer_all(&mut self, wanted: &Wanted) {
        let all = self.reported_on.values();
        let due = all.filter(|object| !self.is_answered(object) && !self.awaits_database(object));
        for object in due.cloned().collect::<Vec<_>>() {
            self.answer(&object, wanted);
        }
    }

    fn is_answered(&self, object: &Object) -> bool {
        self.answered.get(uid(object)) >= Some(&generation(object))
    }

    /// A workload starts after its Database has reported, so that no wait can end before that.
    fn awaits_database(&self, workload: &Object) -> bool {
        annotation(workload, "needs-database") == "true"
            && self.reported_database(workload).is_none()
    }

    fn reported_database(&self, workload: &Object) -> Option<&Object> {
        let id = id_of(workload)
            .replace("Deployment", "Database")
            .replace("-workload", "-database");
        self.reported_on
            .values()
            .find(|database| id_of(database) == id && database.is_observed())
    }

    fn answer(&mut self, object: &Object, wanted: &Wanted) {
        if self.is_answered(object) {
            return;
        }
        self.answered.insert(uid(object).into(), generation(object));
        self.writes
            .retain(|write| uid(&write.object) != uid(object));
        if matches!(self.hold, Hold::Awaiting(part) if part.chart_name() == part_name(object)) {
            self.hold = Hold::Holding(object.clone());
        } else {
            self.conclude(object, !is_doomed(object, wanted), wanted);
        }
    }

    fn conclude(&mut self, object: &Object, passes: bool, wanted: &Wanted) {
        let had_failed = self.failed.remove(uid(object));
        self.failed
            .extend((!passes).then(|| uid(object).to_owned()));
        match object.text("/kind") {
            "Pod" => {
                self.hook_failed |= !passes;
                let phase = if passes { "Succeeded" } else { "Failed" };
                self.write(Duration::ZERO, object, json!({"phase": phase}));
            }
            "Database" => {
                let conditions = [
                    condition("Ready", passes, "Reported"),
                    condition("Stalled", !passes, "Reported"),
                ];
                let status =
                    json!({"observedGeneration": generation(object), "conditions": conditions});
                self.write(REPORT_DELAY, object, status);
            }
            _ => {
                if wanted.has(Setting::LegacyWait) {
                    self.keep_replica_set(object, passes);
                }
                self.roll_out(object, had_failed, passes);
            }
        }
    }

    fn roll_out(&mut self, workload: &Object, had_failed: bool, passes: bool) {
        let mut delay = Duration::ZERO;
        if had_failed {
            self.write(
                STALE_FAILURE[0],
                workload,
                json!({"observedGeneration": generation(workload)}),
            );
            delay = STALE_FAILURE[1];
        }
        if self
            .reported_database(workload)
            .is_some_and(|database| self.has_failed(database))
        {
            delay = LATE_START;
        }
        let progress = if passes {
            "NewReplicaSetAvailable"
        } else {
            "ProgressDeadlineExceeded"
        };
        let status = json!({
            "observedGeneration": generation(workload), "replicas": 1, "updatedReplicas": 1,
            "readyReplicas": u8::from(passes), "availableReplicas": u8::from(passes),
            "conditions": [condition("Available", passes, "Reported"), condition("Progressing", passes, progress)],
        });
        self.write(delay, workload, status);
    }

    /// The legacy wait judges a Deployment by its ReplicaSet.
    fn keep_replica_set(&mut self, workload: &Object, passes: bool) {
        let spec = &workload["spec"];
        let set = self.site.cluster.apply(&json!({
            "apiVersion": "apps/v1", "kind": "ReplicaSet",
            "metadata": {
                "name": workload.name(), "namespace": workload["metadata"]["namespace"],
                "labels": spec["selector"]["matchLabels"],
                "ownerReferences": [{
                    "apiVersion": "apps/v1", "kind": "Deployment", "controller": true,
                    "name": workload.name(), "uid": uid(workload),
                }],
            },
            "spec": {"selector": spec["selector"], "template": spec["template"]},
        }));
        let status = json!({"observedGeneration": generation(&set), "replicas": 1, "readyReplicas": u8::from(passes)});
        self.write(Duration::ZERO, &set, status);
    }

    fn write(&mut self, delay: Duration, object: &Object, status: Value) {
        self.writes.push(Write {
            due: Instant::now() + delay,
            object: object.clone(),
            status,
        });
    }
}

fn generation(object: &Object) -> i64 {
    object.number("/metadata/generation")
}

fn part_name(object: &Object) -> &str {
    match object.text("/kind") {
        "Deployment" => "workload",
        "Database" => "database",
        _ => annotation(object, "helm.sh/hook"),
    }
}

fn is_doomed(object: &Object, wanted: &Wanted) -> bool {
    annotation(object, "fails") == "true"
        || (wanted.failing_outside.iter()).any(|part| part.chart_name() == part_name(object))
}

fn condition(kind: &str, holds: bool, reason: &str) -> Value {
    json!({"type": kind, "status": if holds { "True" } else { "False" }, "reason": reason})
}
