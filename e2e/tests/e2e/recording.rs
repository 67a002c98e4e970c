//! Compares each step of a scenario with what helm-controller did, as kept in `tests/recorded`.
//!
//! `PINNACE_E2E_RECORD=1` runs the peer and rewrites those files. `PINNACE_E2E_VECTORS=DIR` also
//! saves each step's HelmRelease and release Secrets whole, as test vectors for the digests.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{env, fs};

use pinnace_e2e::{Case, Chart, Controller, Object, Program, Release, Server, kind, repository};
use serde_json::{Value, json};

/// The HelmRelease `app` under a controller of its own.
pub struct Scenario {
    name: &'static str,
    pub case: Case,
    release: Option<Release>,
    receiver: Server,
    events_seen: usize,
    /// Absent while recording.
    expected: Option<Vec<Value>>,
    steps: Vec<Value>,
    _controller: Controller,
}

impl Scenario {
    pub fn play(name: &'static str, flags: &[&str], steps: impl FnOnce(&mut Self)) {
        let file = repository(&format!("e2e/tests/recorded/{name}.json"));
        let (program, expected) = if env::var_os("PINNACE_E2E_RECORD").is_some() {
            (Program::Peer, None)
        } else {
            let recorded = serde_json::from_slice(&fs::read(&file).unwrap()).unwrap();
            (Program::under_test(), Some(recorded))
        };
        let (case, receiver) = (Case::unattended(name), Server::loopback());
        let events = format!("--events-addr={}", receiver.url("/"));
        let mut scenario = Self {
            name,
            _controller: case.start(program, &[flags, &[&events]].concat()),
            case,
            release: None,
            receiver,
            events_seen: 0,
            expected,
            steps: Vec::new(),
        };
        steps(&mut scenario);
        match &scenario.expected {
            Some(expected) => assert_eq!(scenario.steps.len(), expected.len(), "steps"),
            None => save(&file, &scenario.steps.clone().into()),
        }
    }

    pub fn release(&self) -> &Release {
        self.release.as_ref().expect("a declared release")
    }

    /// Declares a release of the probe chart.
    pub fn install(&mut self, spec: Value) {
        self.case.publish("app", &Chart::probe());
        self.declare(spec);
    }

    pub fn declare(&mut self, mut spec: Value) {
        // When a rollback prunes a record, helm-controller adds that one to its history by mistake.
        spec["maxHistory"] = 20.into();
        self.release = Some(self.case.declare("app", spec));
        self.check("declare");
    }

    pub fn change(&mut self, spec: Value) {
        self.release().patch(spec);
        self.check("change");
    }

    pub fn publish(&mut self, chart: &Chart) {
        self.case.publish("app", chart);
        self.release().wait("the new chart to be tried", |release| {
            release.text("/status/lastAttemptedRevision") == chart.field("version")
        });
        self.check("publish");
    }

    pub fn reconcile(&mut self) {
        self.release().reconcile();
        self.check("reconcile");
    }

    pub fn force(&mut self) {
        self.release().force();
        self.check("force");
    }

    pub fn reset(&mut self) {
        self.release().reset();
        self.check("reset");
    }

    /// Changes things while the release is suspended, so that a controller that watches sees the
    /// change when one that polls does.
    pub fn unwatched(&mut self, change: impl FnOnce(&Case, &Release)) {
        self.release().patch(json!({"suspend": true}));
        self.release().wait("suspension", Object::is_observed);
        change(&self.case, self.release());
        self.change(json!({"suspend": false}));
    }

    fn check(&mut self, step: &str) {
        self.release().wait("the step to end", is_settled);
        let number = self.steps.len();
        let expected = self.expected.as_ref().map(|steps| &steps[number]);
        // Neither controller writes conditions, counters and events in one request.
        let deadline =
            Instant::now() + Duration::from_secs(if expected.is_some() { 30 } else { 3 });
        let (seen, events) = loop {
            let events = self.receiver.posts();
            let seen = self.observe(step, &events[self.events_seen..]);
            if Some(&seen) == expected || Instant::now() > deadline {
                break (seen, events.len());
            }
            std::thread::sleep(Duration::from_millis(500));
        };
        if let Some(expected) = expected {
            let differences = differences(expected, &seen);
            assert!(differences.is_empty(), "step {number}:\n{differences}");
        }
        if let Some(dir) = env::var_os("PINNACE_E2E_VECTORS") {
            self.save_vector(&PathBuf::from(dir).join(format!("{}-{number}.json", self.name)));
        }
        self.events_seen = events;
        self.steps.push(seen);
    }

    fn observe(&self, step: &str, events: &[Object]) -> Value {
        let release = self.release().get();
        let status = Object(release["status"].clone());
        let history = self.case.helm().try_run(&["history", "app", "-o", "json"]);
        let history = history.map_or_else(
            |error| {
                assert!(error.contains("release: not found"), "{error}");
                Value::Null
            },
            |text| serde_json::from_str(&text).unwrap(),
        );
        let mut conditions = lines(status.items("/conditions"), |c| {
            let behind = release.number("/metadata/generation") - c.number("/observedGeneration");
            let head = fields(c, &["type", "status", "reason"]);
            format!("{head} ({behind} behind): {}", gist(c))
        });
        conditions.sort();
        let mut inventory = lines(status.items("/inventory/entries"), |e| {
            fields(e, &["id", "v"])
        });
        inventory.sort();
        let mut events: Vec<_> = events.iter().map(event_line).collect();
        events.dedup();
        let seen = json!({
            "step": step,
            "conditions": conditions,
            "counters": (["failures", "installFailures", "upgradeFailures"])
                .map(|key| format!("{key}={}", status.number(&format!("/{key}"))))
                .join(" "),
            "attempted": fields(&status, &[
                "lastAttemptedReleaseAction", "lastAttemptedRevision",
                "lastAttemptedRevisionDigest", "lastAttemptedConfigDigest",
            ]),
            "digests": fields(&status, &["observedPostRenderersDigest", "observedCommonMetadataDigest"]),
            // On older snapshots, helm-controller drops or overwrites the action as it rehashes them.
            "action": status.text("/history/0/action"),
            "snapshots": lines(status.items("/history"), snapshot_line),
            "inventory": inventory,
            "helm": lines(Object(history).items(""), |entry| {
                let head = fields(entry, &["revision", "status", "chart"]);
                format!("{head}: {}", before_cause(entry.text("/description")))
            }),
            "events": events,
        });
        serde_json::from_str(&seen.to_string().replace(self.case.namespace(), "NS")).unwrap()
    }

    fn save_vector(&self, file: &Path) {
        let secrets = self.case.api(kind::SECRET).list("owner=helm");
        let vector = json!({
            "helmRelease": self.release().get().0,
            "secrets": secrets.into_iter().map(|secret| secret.0).collect::<Value>(),
            "events": self.receiver.posts().into_iter().map(|event| event.0).collect::<Value>(),
        });
        save(file, &vector);
    }
}

/// Done with the current spec, or waiting out a retry interval.
fn is_settled(release: &Object) -> bool {
    let reconciling = release.condition("Reconciling");
    release.is_observed() && reconciling.is_none_or(|c| c.message.starts_with("retrying after"))
}

fn save(file: &Path, content: &Value) {
    fs::write(file, format!("{content:#}\n")).unwrap();
}

fn differences(expected: &Value, seen: &Value) -> String {
    let differing = expected.as_object().unwrap().iter();
    let differing = differing.filter(|(key, value)| seen[key] != **value);
    let show = |(key, value): (&String, &Value)| {
        format!("{key}: Flux has {value:#}\nbut here is {:#}", seen[key])
    };
    differing.map(show).collect::<Vec<_>>().join("\n")
}

fn lines(entries: &[Value], line: impl Fn(&Object) -> String) -> Vec<String> {
    entries.iter().map(|e| line(&Object(e.clone()))).collect()
}

fn fields(object: &Value, keys: &[&str]) -> String {
    let show = |key: &&str| match &object[key] {
        Value::Null => "-".into(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    };
    keys.iter().map(show).collect::<Vec<_>>().join(" ")
}

fn snapshot_line(snapshot: &Object) -> String {
    let head = ["version", "status", "chartName", "chartVersion"];
    let digests = ["appVersion", "configDigest", "ociDigest"];
    let tests = snapshot["testHooks"].as_object().map(|hooks| {
        let phases = hooks.iter().map(|(name, run)| (name, run["phase"].clone()));
        phases.collect::<Value>()
    });
    let tests = tests.map_or("untested".into(), |t| t.to_string().replace('"', ""));
    let head = fields(snapshot, &[&head[..], &digests].concat());
    format!("{head} {tests}")
}

fn event_line(event: &Object) -> String {
    let keys = ["revision", "token", "app-version", "oci-digest"];
    let keys = keys.map(|key| format!("helm.toolkit.fluxcd.io/{key}"));
    let metadata = fields(&event["metadata"], &keys.each_ref().map(String::as_str));
    let head = fields(event, &["severity", "reason"]);
    format!("{head}: {} [{metadata}]", gist(event))
}

/// A message, less the cause of a failure: that is each engine's own wording.
fn gist(report: &Object) -> &str {
    let message = report.text("/message");
    if report.text("/reason").ends_with("Failed") {
        before_cause(message)
    } else {
        message
    }
}

fn before_cause(text: &str) -> &str {
    text.split_once(": ").map_or(text, |(head, _)| head)
}
