//! Releases that keep changing while runners, the manager and the API server are killed, and a
//! proxy spoils their requests.

use std::{
    collections::BTreeMap,
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering},
    },
    thread::sleep,
    time::{Duration, Instant},
};

use pinnace_e2e::{
    Case, Chart, Fault, Object, Proxy, Release, Tool, eventually, kind, merged, repository,
    required_path,
};
use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};
use serde_json::json;

use super::props::{Class, Process, SYSTEM, container, kill_leader};
use crate::fixtures::{hook, saying};

const NAMESPACES: usize = 5;
const RELEASES_EACH: usize = 20;
const CHANGE_PERIOD: Duration = Duration::from_millis(250);
/// The kubelet holds back a container that keeps dying, for up to five minutes.
const SETTLING_TIME: Duration = Duration::from_mins(10);

struct Subject<'a> {
    case: &'a Case,
    name: String,
    release: Release,
    message: String,
}

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().unwrap())
}

/// Spoils one request in fifty, and all for eight seconds in every three minutes. Counts those.
fn spoil_requests(proxy: &Proxy, seed: u64) -> Arc<AtomicU32> {
    let (mut random, started) = (StdRng::seed_from_u64(!seed), Instant::now());
    let count = Arc::new(AtomicU32::new(0));
    let counter = Arc::clone(&count);
    proxy.spoil(move |_| {
        let fault = match random.random_range(0..1000) {
            _ if started.elapsed().as_secs() % 180 >= 172 => Fault::BadGateway,
            0 => Fault::Silence,
            1..5 => Fault::BadGateway,
            5..10 => Fault::TurnedAway,
            10..15 => Fault::StorageFailure,
            15..20 => Fault::AnswerLost,
            _ => return None,
        };
        counter.fetch_add(1, Ordering::Relaxed);
        Some(fault)
    });
    count
}

fn put_manager_behind(proxy: &Proxy, case: &Case) {
    let manager = json!({"name": "manager", "env": proxy.environment()});
    let patch = json!({"spec": {"template": {"spec": {"containers": [manager]}}}});
    let kubectl = case.cluster().kubectl(SYSTEM);
    kubectl.run(&["patch", "deployment/pinnace", "--patch", &patch.to_string()]);
    kubectl.run(&["rollout", "status", "deployment/pinnace", "--timeout=2m"]);
}

/// Strikes now and then, and says how.
fn strike(random: &mut StdRng, case: &Case, classes: &[Class]) -> Option<&'static str> {
    // Drawn first, so that a seed gives the same faults whichever pods there are.
    let (fault, victim) = (random.random_range(0..720), random.random::<u32>() as usize);
    let runner = || {
        let pods: Vec<_> = classes.iter().flat_map(Class::pods).collect();
        pods.get(victim % pods.len().max(1)).cloned()
    };
    match fault {
        0..24 => {
            Process::of(&runner()?)?.signal("KILL");
            Some("runners killed")
        }
        24..36 => {
            let pod = runner()?;
            let kubectl = case.cluster().kubectl(pod.text("/metadata/namespace"));
            (kubectl.try_run(&["delete", "pod", pod.name(), "--wait=false"])).ok()?;
            Some("runners deleted")
        }
        36..38 => {
            kill_leader(case.cluster());
            // A new pod starts at once, where a restarted container would back off.
            let kubectl = case.cluster().kubectl(SYSTEM);
            kubectl.run(&[
                "delete",
                "pods",
                "--selector",
                super::props::MANAGERS,
                "--wait=false",
            ]);
            Some("managers killed")
        }
        38 => {
            let cluster = required_path("PINNACE_E2E_CLUSTER");
            let restart = ["restart", cluster.to_str().unwrap(), "apiserver"];
            Tool::new(repository("e2e/cluster")).run(&restart);
            let kubectl = case.kubectl();
            eventually("the API server", || {
                kubectl.try_run(&["get", "--raw=/readyz"]).ok()
            });
            Some("API servers killed")
        }
        _ => None,
    }
}

impl Subject<'_> {
    fn assert_sound(&self) {
        let status = self.release.get();
        let live = self.case.api(kind::CONFIG_MAP).get(&self.name);
        assert_eq!(live.text("/data/message"), self.message, "{status:?}");
        let mut records = self.release.records();
        let history = format!("{}/{}: {records:?}", self.case.namespace(), self.name);
        let (newest, state) = records.pop().unwrap();
        assert_eq!(state, "deployed", "{history}");
        assert_eq!(
            status["status"]["history"][0]["version"], newest,
            "{history}"
        );
        assert_eq!(
            self.release.record(newest).text("/config/message"),
            self.message
        );
        for (_, state) in records {
            assert!(matches!(&*state, "superseded" | "failed"), "{history}");
        }
        // Nothing is wrong with the chart, so no fault may count as its failure.
        for event in self.release.events() {
            let failures = ["InstallFailed", "UpgradeFailed", "RollbackSucceeded"];
            assert!(!failures.contains(&event.text("/reason")), "{event:?}");
        }
    }
}

#[test]
#[ignore = "takes a quarter of an hour; `make soak` runs it"]
fn releases_converge_while_everything_is_killed() {
    let seed = setting("PINNACE_SOAK_SEED", 1);
    let time = Duration::from_mins(setting("PINNACE_SOAK_MINUTES", 15));
    let mut random = StdRng::seed_from_u64(seed);
    let cases: Vec<_> = (0..NAMESPACES).map(|_| Case::installed("soak")).collect();
    let proxy = Proxy::for_pods(cases[0].cluster(), cases[0].artifacts().address().ip());
    put_manager_behind(&proxy, &cases[0]);
    let spoilt = spoil_requests(&proxy, seed);
    let classes = ["Tenant", "System"].map(|placement| {
        let spec = json!({"placement": placement, "pool": {"idleTimeout": "20s"}});
        let spec = merged(spec, &container(&json!({"env": proxy.environment()})));
        Class::new(&cases[0], &placement.to_lowercase(), &spec)
    });
    let mut subjects = Vec::new();
    for (case, class) in cases.iter().zip(classes.iter().cycle()) {
        case.publish("probe", &Chart::probe());
        for name in (0..RELEASES_EACH).map(|index| format!("app-{index}")) {
            let hooks = [hook(&format!("{name}-hook"), "pre-upgrade,post-upgrade")];
            let spec = json!({
                "chartRef": {"name": "probe"}, "values": {"message": "0", "objects": hooks},
                "upgrade": {"remediation": {"remediateLastFailure": true}},
            });
            let (release, message) = (class.declare(case, &name, spec), "0".into());
            subjects.push(Subject {
                case,
                name,
                release,
                message,
            });
        }
    }

    let (started, mut counts) = (Instant::now(), BTreeMap::<_, u32>::new());
    let indices: Vec<_> = (0..subjects.len()).collect();
    while started.elapsed() < time {
        let changes = counts.entry("changes").or_default();
        *changes += 1;
        let subject = &mut subjects[*indices.choose(&mut random).unwrap()];
        subject.message = changes.to_string();
        subject.release.patch(saying(&subject.message));
        if let Some(fault) = strike(&mut random, &cases[0], &classes) {
            *counts.entry(fault).or_default() += 1;
        }
        sleep(CHANGE_PERIOD);
    }

    proxy.spoil(|_| None);
    counts.insert("requests spoilt", spoilt.load(Ordering::Relaxed));
    let calm = Instant::now();
    let all = || {
        cases
            .iter()
            .flat_map(|case| case.api(kind::HELM_RELEASE).list(""))
    };
    while !all().all(|release| release.is_ready()) {
        let unready: Vec<Object> = all().filter(|release| !release.is_ready()).collect();
        assert!(calm.elapsed() < SETTLING_TIME, "{unready:#?}");
        sleep(Duration::from_secs(1));
    }
    let settled = calm.elapsed();
    subjects.iter().for_each(Subject::assert_sound);
    classes.iter().for_each(Class::wait_empty);
    for case in &cases {
        (case.api(kind::SECRET)).wait_all(
            "pinnace.dev/fleet",
            "no token's Secret",
            <[_]>::is_empty,
        );
    }
    println!("seed {seed}: {counts:?}; all Ready {settled:.0?} after the last change");
}
