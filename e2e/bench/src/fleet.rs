//! Many podinfo releases at zero replicas, in ten namespaces.

use std::time::Duration;

use pinnace_e2e::{Artifact, Chart, install_charts::INSTALL_CHARTS, merged};
use serde_json::{Value, json};

use crate::{
    contender::{Contender, Running},
    floor::Writes,
    memory::Gauge,
    releases::Wanted,
    report::{Samples, Unit},
    stage::{Stage, apply},
};

const NAMESPACES: usize = 10;
const CHAIN: usize = 10;
/// The interval at which unchanged releases are watched, and for how long.
const REST: Duration = Duration::from_secs(30);

pub struct Fleet {
    pub releases: usize,
    pub wait: bool,
    pub extra_crds: usize,
}

fn podinfo<'a>(chart: &'a Chart, namespace: &str, name: String, wait: bool) -> Wanted<'a> {
    let spec = json!({"driftDetection": {"mode": "enabled"}});
    Wanted {
        namespace: namespace.to_owned(),
        name,
        chart,
        values: json!({"replicaCount": 0}),
        wait,
        spec,
    }
}

fn tenants(stage: &Stage, chart: &Chart, count: usize) -> Vec<String> {
    let (namespaces, artifact): (Vec<_>, _) = (
        (0..count).map(|_| stage.tenant("tenant")).collect(),
        Artifact::of(chart),
    );
    for namespace in &namespaces {
        stage.publish(namespace, chart, &artifact);
    }
    namespaces
}

fn extra_crd(index: usize) -> Value {
    let group = format!("group{}.example.com", index / 10);
    json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("thing{index}s.{group}")},
        "spec": {
            "group": group, "scope": "Namespaced",
            "names": {"kind": format!("Thing{index}"), "plural": format!("thing{index}s")},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": {"type": "object"}}}],
        },
    })
}

impl Fleet {
    pub fn run(&self, contender: Contender, samples: &mut Samples) {
        let stage = Stage::start();
        stage.runtime.block_on(stage.send_all(
            (0..self.extra_crds).map(|index| apply(&extra_crd(index), "")),
            4,
        ));
        let chart = INSTALL_CHARTS[0].chart();
        let namespaces = tenants(&stage, &chart, NAMESPACES);
        let model = podinfo(
            &chart,
            &stage.tenant("model"),
            "model-release".to_owned(),
            self.wait,
        );
        let changed = merged(model.values.clone(), &INSTALL_CHARTS[0].change()["values"]);
        let writes = Writes::capture(&stage, &model, &changed);
        let release = |index: usize| {
            podinfo(
                &chart,
                &namespaces[index % NAMESPACES],
                format!("app{index}"),
                self.wait,
            )
        };
        let mut releases: Vec<_> = (0..self.releases).map(release).collect();

        let crds = if self.extra_crds > 0 {
            format!(", {} more CRDs", self.extra_crds)
        } else {
            String::new()
        };
        let title = format!(
            "{} releases, wait {}{crds}",
            self.releases,
            if self.wait { "on" } else { "off" }
        );
        let mut add = |what: &str, unit, value| {
            samples.add(format!("{title}: {what}"), unit, contender, value);
        };
        let count = f64::from(u32::try_from(self.releases).expect("a fleet that fits one machine"));
        let mut running = contender.start(&stage);
        let gauge = Gauge::start(&stage);
        for (step, revision) in [("install", 1), ("upgrade", 2)] {
            let (requests, pods) = (stage.requests(), stage.pods_started());
            add(
                step,
                Unit::Seconds,
                running.release(&releases, &writes, revision).as_secs_f64(),
            );
            if contender.is_controller() {
                add(
                    &format!("API requests per {step}"),
                    Unit::Count,
                    (stage.requests() - requests) / count,
                );
                add(
                    &format!("pods started to {step} all"),
                    Unit::Count,
                    stage.pods_started() - pods,
                );
            }
            for release in &mut releases {
                release.values = changed.clone();
            }
        }
        let peaks = gauge.finish();
        if contender.is_controller() {
            add(
                "controller's peak memory",
                Unit::Mebibytes,
                peaks.controller,
            );
            add("peak memory with runners", Unit::Mebibytes, peaks.together);
        }
        // Neither depends on waiting, so they are measured once.
        if contender.is_controller() && self.wait {
            add(
                "restart until all are confirmed",
                Unit::Seconds,
                running.restart(count).as_secs_f64(),
            );
            let (requests, pods) = rest(&stage, &mut running, &mut releases, count);
            add("API requests per unchanged release", Unit::Count, requests);
            add("pods started while unchanged", Unit::Count, pods);
        }
    }
}

/// The requests per reconcile, and the pods started, while nothing changes.
fn rest(stage: &Stage, running: &mut Running, releases: &mut [Wanted], count: f64) -> (f64, f64) {
    for release in &mut *releases {
        release.spec["interval"] = format!("{}s", REST.as_secs()).into();
    }
    stage.declare(releases);
    // A new process has no runners left over from that change.
    running.restart(count);
    let read = || {
        (
            stage.requests(),
            running.reconciles().expect("the controller's metrics"),
            stage.pods_started(),
        )
    };
    let before = read();
    std::thread::sleep(REST + REST / 10);
    let after = read();
    (
        (after.0 - before.0) / (after.1 - before.1),
        after.2 - before.2,
    )
}

/// Times releases that are declared at once, each depending on the one before.
pub fn chain(contender: Contender, samples: &mut Samples) {
    let stage = Stage::start();
    let chart = INSTALL_CHARTS[0].chart();
    let namespace = &tenants(&stage, &chart, 1)[0];
    let link = |index: usize| {
        let mut release = podinfo(&chart, namespace, format!("link{index}"), true);
        if let Some(previous) = index.checked_sub(1) {
            release.spec["dependsOn"] = json!([{"name": format!("link{previous}")}]);
        }
        release
    };
    let _running = contender.start(&stage);
    let time = stage.declare(&(0..CHAIN).map(link).collect::<Vec<_>>());
    samples.add(
        format!("a chain of {CHAIN} dependencies: install"),
        Unit::Seconds,
        contender,
        time.as_secs_f64(),
    );
}
