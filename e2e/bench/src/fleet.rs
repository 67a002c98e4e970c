//! Many podinfo releases at zero replicas, in ten namespaces.

use std::time::Duration;

use pinnace_e2e::{Artifact, Chart, eventually, install_charts::INSTALL_CHARTS, merged};
use serde_json::{Value, json};

use crate::{
    contender::{Contender, Entrant, Running},
    floor::Writes,
    releases::Wanted,
    report::{Sheet, Unit, figure},
    stage::{Stage, apply},
    usage::{Family, Gauge},
};

const NAMESPACES: usize = 10;
const CHAIN: usize = 10;
/// The size of the fleet that picks a rival's concurrency.
const PILOT: usize = 40;
/// The interval at which unchanged releases are watched, and for how long.
const REST: Duration = Duration::from_secs(30);

#[derive(Clone, Copy)]
pub struct Fleet {
    pub releases: usize,
    pub wait: bool,
    pub extra_crds: usize,
}

/// A fleet that is ready to be installed.
struct Muster<'a> {
    stage: &'a Stage,
    running: Running<'a>,
    releases: Vec<Wanted<'a>>,
    writes: Writes,
}

fn podinfo<'a>(chart: &'a Chart, namespace: &str, name: &str, wait: bool) -> Wanted<'a> {
    // Or kube-proxy would rewrite thousands of rules, again and again, on the machine being measured.
    let unproxied = json!({"service.kubernetes.io/service-proxy-name": "none"});
    let values = json!({"replicaCount": 0, "service": {"additionalLabels": unproxied}});
    Wanted {
        wait,
        spec: json!({"driftDetection": {"mode": "enabled"}}),
        ..Wanted::new(namespace, name, chart, values)
    }
}

fn changed(release: &Wanted) -> Value {
    merged(
        release.values.clone(),
        &INSTALL_CHARTS[0].change()["values"],
    )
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

/// Returns once the garbage collector watches them all, which it starts to do within half a minute.
fn add_crds(stage: &Stage, count: usize) {
    let crds = (0..count).map(|index| apply(&extra_crd(index), ""));
    stage.runtime.block_on(stage.send_all(crds, 4));
    let watched = || {
        let metrics = stage.read("/metrics").expect("the API server's metrics");
        let is_watch = |line: &&str| {
            line.starts_with("apiserver_longrunning_requests{") && line.contains("=\"thing")
        };
        metrics.lines().filter(is_watch).count()
    };
    eventually("the CRDs to be watched", || {
        (watched() >= count).then_some(())
    });
}

impl Fleet {
    fn muster<T>(self, contender: Contender, trial: impl FnOnce(Muster) -> T) -> T {
        let stage = Stage::start();
        add_crds(&stage, self.extra_crds);
        let chart = INSTALL_CHARTS[0].chart();
        let namespaces = tenants(&stage, &chart, NAMESPACES);
        let model = podinfo(&chart, &stage.tenant("model"), "model-release", self.wait);
        let release = |index: usize| {
            let namespace = &namespaces[index % NAMESPACES];
            podinfo(&chart, namespace, &format!("app{index}"), self.wait)
        };
        trial(Muster {
            stage: &stage,
            writes: Writes::capture(&stage, &model, &changed(&model)),
            releases: (0..self.releases).map(release).collect(),
            running: contender.start(&stage),
        })
    }

    fn count(self) -> f64 {
        f64::from(u32::try_from(self.releases).expect("a fleet that fits one machine"))
    }

    /// A rival at the concurrency at which it installs a small fleet soonest.
    pub fn at_its_best(self, entrant: Entrant, concurrencies: &[usize]) -> Contender {
        if entrant == Entrant::Pinnace || concurrencies.len() == 1 {
            return entrant.at(concurrencies[0]);
        }
        let pilot = Self {
            releases: PILOT,
            ..self
        };
        let time = |&at_once: &usize| {
            let install = |it: Muster| it.running.release(&it.releases, &it.writes, 1);
            let time = pilot.muster(entrant.at(at_once), install);
            let (wait, seconds) = (self.wait, figure(time.as_secs_f64()));
            eprintln!("pilot, wait {wait}, {entrant:?} at {at_once}: {seconds}");
            (time, at_once)
        };
        entrant.at(concurrencies.iter().map(time).min().unwrap_or_default().1)
    }

    pub fn run(self, mut sheet: Sheet) {
        let (contender, count) = (sheet.contender, self.count());
        let wait = if self.wait { "on" } else { "off" };
        let title = |what: &str| format!("{} releases, wait {wait}: {what}", self.releases);
        let is_controller = contender.entrant.is_controller();
        if contender.entrant != Entrant::Pinnace {
            let at_once = f64::from(u32::try_from(contender.at_once).unwrap_or(u32::MAX));
            sheet.add(title("concurrency"), Unit::Count, at_once);
        }
        self.muster(contender, |mut muster| {
            let (stage, family) = (muster.stage, Family::of(muster.stage));
            let gauge = Gauge::start(stage);
            for (step, revision) in [("install", 1), ("upgrade", 2)] {
                let (requests, pods) = (stage.requests(), stage.pods_started());
                let before = family.work();
                let time = (muster.running).release(&muster.releases, &muster.writes, revision);
                let work = family.work() - before;
                sheet.add(title(step), Unit::Seconds, time.as_secs_f64());
                sheet.add_work(&title(&format!("CPU per {step}")), work, count);
                if is_controller {
                    let requests = (stage.requests() - requests) / count;
                    sheet.add(
                        title(&format!("requests per {step}")),
                        Unit::Count,
                        requests,
                    );
                    let pods = stage.pods_started() - pods;
                    sheet.add(title(&format!("pods to {step} all")), Unit::Count, pods);
                }
                for release in &mut muster.releases {
                    release.values = changed(release);
                }
            }
            sheet.add_peaks(title, gauge.finish());
            let mut add = |what, unit, value| sheet.add(title(what), unit, value);
            // Neither depends on waiting, so they are measured once.
            if is_controller && !self.wait {
                let time = muster.running.restart(count).as_secs_f64();
                add("restart until all are confirmed", Unit::Seconds, time);
                let (requests, pods) = rest(&mut muster, count);
                add("requests per unchanged release", Unit::Count, requests);
                add("pods while unchanged", Unit::Count, pods);
            }
        });
    }

    /// The cost of one release in a fleet of this size.
    pub fn scale(self, mut sheet: Sheet) {
        let (releases, crds) = (self.releases, self.extra_crds);
        let title = |what: &str| format!("{releases} releases, {crds} more CRDs: {what}");
        self.muster(sheet.contender, |muster| {
            let (family, gauge) = (Family::of(muster.stage), Gauge::start(muster.stage));
            let before = family.work();
            let time = muster.running.release(&muster.releases, &muster.writes, 1);
            let (work, peaks) = (family.work() - before, gauge.finish());
            let each = time.as_secs_f64() / self.count();
            sheet.add(title("time per install"), Unit::Seconds, each);
            sheet.add_work(&title("CPU per install"), work, self.count());
            sheet.add_peaks(title, peaks);
        });
    }
}

/// The requests per reconcile, and the pods started, while nothing changes.
fn rest(muster: &mut Muster, count: f64) -> (f64, f64) {
    let (stage, running, releases) = (muster.stage, &mut muster.running, &mut muster.releases);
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
pub fn chain(mut sheet: Sheet) {
    let stage = Stage::start();
    let chart = INSTALL_CHARTS[0].chart();
    let namespace = &tenants(&stage, &chart, 1)[0];
    let link = |index: usize| {
        let mut release = podinfo(&chart, namespace, &format!("link{index}"), true);
        if let Some(previous) = index.checked_sub(1) {
            release.spec["dependsOn"] = json!([{"name": format!("link{previous}")}]);
        }
        release
    };
    let _running = sheet.contender.start(&stage);
    let time = stage.declare(&(0..CHAIN).map(link).collect::<Vec<_>>());
    let title = format!("a chain of {CHAIN} dependencies: install");
    sheet.add(title, Unit::Seconds, time.as_secs_f64());
}
