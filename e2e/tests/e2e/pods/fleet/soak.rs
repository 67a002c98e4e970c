//! Releases that keep changing while runners, the manager and the API server are killed.

use std::{
    collections::BTreeMap,
    thread::sleep,
    time::{Duration, Instant},
};

use pinnace_e2e::{
    Case, Chart, Object, Release, Tool, eventually, kind, repository, required_path,
};
use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};
use serde_json::json;

use super::props::{Class, Process, SYSTEM, kill_leader};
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
    }
}

#[test]
#[ignore = "takes a quarter of an hour; `make soak` runs it"]
fn releases_converge_while_everything_is_killed() {
    let seed = setting("PINNACE_SOAK_SEED", 1);
    let time = Duration::from_mins(setting("PINNACE_SOAK_MINUTES", 15));
    let mut random = StdRng::seed_from_u64(seed);
    let cases: Vec<_> = (0..NAMESPACES).map(|_| Case::installed("soak")).collect();
    let classes = ["Tenant", "System"].map(|placement| {
        let spec = json!({"placement": placement, "pool": {"idleTimeout": "20s"}});
        Class::new(&cases[0], &placement.to_lowercase(), &spec)
    });
    let mut subjects = Vec::new();
    for (case, class) in cases.iter().zip(classes.iter().cycle()) {
        case.publish("probe", &Chart::probe());
        for name in (0..RELEASES_EACH).map(|index| format!("app-{index}")) {
            let hooks = [hook(&format!("{name}-hook"), "pre-upgrade,post-upgrade")];
            // An API server that dies under a job fails it, as it would fail Helm.
            let retry = json!({"strategy": {"name": "RetryOnFailure", "retryInterval": "5s"}});
            let spec = json!({
                "chartRef": {"name": "probe"}, "install": retry, "upgrade": retry,
                "values": {"message": "0", "objects": hooks},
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
