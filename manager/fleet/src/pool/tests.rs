//! The pool against a simulated cluster, in which a pod takes a second to start.

use std::collections::BTreeSet;

use proptest::{prelude::*, test_runner::RngSeed};

use super::*;

const STEP: Duration = Duration::from_millis(50);
const START: Duration = Duration::from_secs(1);
const QUICK: Option<Duration> = Some(Duration::from_millis(100));
const NEVER_READY: Option<Duration> = None;

fn seconds(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

/// From `namespace` or `namespace/account`.
fn tenant(name: &str) -> Arc<Tenant> {
    let (namespace, account) = name.split_once('/').unwrap_or((name, "default"));
    Arc::new(Tenant {
        namespace: namespace.into(),
        authority: Authority::ServiceAccount(account.into()),
        trusted: false,
        release: None,
    })
}

fn caps(max_runners: u32, max_runners_per_namespace: u32) -> Limits {
    Limits {
        max_runners,
        max_runners_per_namespace,
        ..Limits::default()
    }
}

struct Request {
    tenant: Arc<Tenant>,
    work: Option<Duration>,
    asked: Instant,
    granted: Option<Instant>,
}

struct Cluster {
    pool: Pool,
    now: Instant,
    requests: Vec<Request>,
    /// Each runner's tenant, and when it will next be free.
    runners: BTreeMap<String, (Arc<Tenant>, Option<Instant>)>,
    reserved: BTreeSet<String>,
    starts: usize,
}

impl Cluster {
    fn new(limits: Limits) -> Self {
        Self {
            pool: Pool::new(limits),
            now: Instant::now(),
            requests: Vec::new(),
            runners: BTreeMap::new(),
            reserved: BTreeSet::new(),
            starts: 0,
        }
    }

    fn ask(&mut self, who: &str, release: &str, urgency: Urgency, work: Option<Duration>) -> usize {
        let (tenant, ticket) = (tenant(who), self.requests.len());
        (self.pool).enqueue(ticket as Ticket, &tenant, release, urgency, self.now);
        self.requests.push(Request {
            tenant,
            work,
            asked: self.now,
            granted: None,
        });
        ticket
    }

    /// Asks for `count` releases, named after their tickets, and returns the last ticket.
    fn change(&mut self, who: &str, count: usize, work: Option<Duration>) -> usize {
        for _ in 0..count {
            self.ask(who, &self.requests.len().to_string(), Urgency::Change, work);
        }
        self.requests.len() - 1
    }

    /// Changes a release of the namespace `stuck` that is still queued.
    fn correct(&mut self, ticket: usize, work: Option<Duration>) -> usize {
        (self.pool).withdraw(ticket as Ticket, &tenant("stuck"), self.now);
        self.ask("stuck", &ticket.to_string(), Urgency::Change, work)
    }

    fn plan(&mut self) -> Vec<Step> {
        self.pool.plan(self.now, || {
            self.starts += 1;
            format!("runner-{}", self.starts)
        })
    }

    fn run(&mut self, time: Duration) {
        let end = self.now + time;
        while self.now < end {
            for (name, (_, free_at)) in &mut self.runners {
                if free_at.take_if(|at| *at <= self.now).is_some() {
                    self.reserved.remove(name);
                    self.pool.free(name, self.now);
                }
            }
            self.plan().into_iter().for_each(|step| self.take(step));
            self.check_caps();
            self.pool.forget(self.now);
            self.now += STEP;
        }
    }

    fn take(&mut self, step: Step) {
        match step {
            Step::Start { runner, tenant } => {
                self.runners
                    .insert(runner, (tenant, Some(self.now + START)));
            }
            Step::Retire { runner } => {
                assert!(
                    !self.reserved.contains(&runner),
                    "retired a reserved runner"
                );
                self.runners.remove(&runner).unwrap();
            }
            Step::Grant { ticket, runner } => {
                let request = &mut self.requests[usize::try_from(ticket).unwrap()];
                let (tenant, free_at) = self.runners.get_mut(&runner).unwrap();
                assert_eq!(*tenant, request.tenant, "a runner served a second tenant");
                assert!(free_at.is_none() && self.reserved.insert(runner.clone()));
                assert_eq!(request.granted.replace(self.now), None);
                *free_at = request.work.map(|work| self.now + work);
                (self.pool).set_waiting(&runner, request.work.is_none(), self.now);
            }
        }
    }

    fn check_caps(&self) {
        let limits = self.pool.limits;
        assert!(self.runners.len() <= limits.max_runners as usize);
        for (tenant, _) in self.runners.values() {
            assert!(
                self.runners_in(&tenant.namespace) <= limits.max_runners_per_namespace as usize
            );
        }
    }

    fn runners_in(&self, namespace: &str) -> usize {
        let runners = self.runners.values();
        runners.filter(|(it, _)| it.namespace == namespace).count()
    }

    fn waited(&self, ticket: usize) -> Duration {
        let request = &self.requests[ticket];
        request
            .granted
            .map_or(Duration::MAX, |at| at - request.asked)
    }

    fn is_served(&self) -> bool {
        self.requests.iter().all(|it| it.granted.is_some())
    }
}

#[test]
fn the_pool_starts_few_pods_for_quick_work_and_more_for_slow() {
    for (namespaces, releases, work, starts) in [
        (1, 1, 100, 1..=1),
        (1, 10, 100, 1..=1),
        (10, 100, 100, 10..=10),
        (1, 1000, 100, 4..=8),
        (1, 20, 10_000, 4..=8),
    ] {
        let mut cluster = Cluster::new(Limits::default());
        for namespace in 0..namespaces {
            let work = Some(Duration::from_millis(work));
            cluster.change(&namespace.to_string(), releases, work);
        }
        cluster.run(seconds(45));
        let case = format!("{namespaces} x {releases} x {work} ms: {}", cluster.starts);
        assert!(
            cluster.is_served() && starts.contains(&cluster.starts),
            "{case}"
        );
    }
}

#[test]
fn at_rest_only_the_warm_minimum_is_left() {
    for min_warm in [0, 1] {
        let mut cluster = Cluster::new(Limits {
            min_warm,
            ..Limits::default()
        });
        cluster.change("a", 200, QUICK);
        cluster.run(seconds(55));
        assert!(cluster.runners.len() > 1);
        cluster.run(seconds(30));
        assert_eq!(cluster.runners.len(), min_warm as usize);
        assert_eq!(cluster.pool.demands.len(), min_warm as usize);
    }
}

#[test]
fn a_warm_runner_serves_its_own_tenant_at_once_and_no_other() {
    let mut cluster = Cluster::new(Limits::default());
    cluster.change("a/one", 1, QUICK);
    cluster.run(seconds(10));
    let same = cluster.change("a/one", 1, QUICK);
    let other = cluster.change("a/two", 1, QUICK);
    cluster.run(seconds(2));
    assert_eq!(
        (cluster.waited(same), cluster.waited(other)),
        (Duration::ZERO, START)
    );
}

#[test]
fn releases_that_never_become_ready_hold_up_nothing_else() {
    // While the pool is still growing for them, and once it has stopped.
    for head_start in [2, 5, 60] {
        let mut cluster = Cluster::new(Limits::default());
        let queued = cluster.change("stuck", 50, NEVER_READY);
        cluster.run(seconds(head_start));
        let elsewhere = cluster.change("other", 1, QUICK);
        let new = cluster.change("stuck", 1, QUICK);
        let fix = cluster.correct(queued, QUICK);
        cluster.run(seconds(60));
        assert_eq!(cluster.waited(elsewhere), START);
        assert!(cluster.waited(fix) <= START * 2, "after {head_start} s");
        assert!(cluster.waited(new) <= START * 4, "after {head_start} s");
        assert_eq!(cluster.reserved.len(), 15);
        let obstacle = cluster.pool.obstacle(&tenant("stuck"));
        assert_eq!(obstacle, Some(&Obstacle::NamespaceFull));
    }
}

#[test]
fn a_fix_gets_through_even_if_the_stuck_releases_came_one_by_one() {
    let mut cluster = Cluster::new(Limits::default());
    for _ in 0..50 {
        cluster.change("stuck", 1, NEVER_READY);
        cluster.run(seconds(2));
    }
    let fix = cluster.correct(49, QUICK);
    cluster.run(seconds(2));
    assert_eq!(cluster.waited(fix), START);
}

#[test]
fn fixes_that_come_together_go_first_and_leave_room_for_one_more() {
    for (work, served) in [(QUICK, 20), (NEVER_READY, 4)] {
        let mut cluster = Cluster::new(Limits::default());
        cluster.change("stuck", 50, NEVER_READY);
        cluster.run(seconds(60));
        let fixes: Vec<_> = (30..50).map(|it| cluster.correct(it, work)).collect();
        cluster.run(seconds(10));
        let is_served = |fix: &&usize| cluster.waited(**fix) < seconds(10);
        assert_eq!(fixes.iter().filter(is_served).count(), served);
        let last = cluster.correct(29, QUICK);
        cluster.run(seconds(2));
        assert!(cluster.waited(last) <= START);
    }
}

#[test]
fn stuck_namespaces_leave_room_in_the_class_for_another() {
    let mut cluster = Cluster::new(caps(16, 16));
    for namespace in ["a", "b", "c"] {
        cluster.change(namespace, 20, NEVER_READY);
    }
    cluster.run(seconds(60));
    assert_eq!(["a", "b", "c"].map(|it| cluster.runners_in(it)), [4, 4, 4]);
    let late = cluster.change("d", 5, QUICK);
    cluster.run(seconds(3));
    assert!(cluster.waited(late) < START * 2);
}

#[test]
fn changes_go_ahead_of_periodic_checks() {
    let mut cluster = Cluster::new(caps(1, 1));
    let periodic = cluster.ask("a", "old", Urgency::Periodic, QUICK);
    let change = cluster.change("a", 3, QUICK);
    cluster.run(seconds(3));
    assert!(cluster.waited(change) < cluster.waited(periodic) && cluster.is_served());
}

#[test]
fn tenants_take_turns_at_a_single_runner_without_a_start_for_each_release() {
    for other in ["a/two", "b/one"] {
        let mut cluster = Cluster::new(caps(1, 1));
        cluster.change("a/one", 200, QUICK);
        cluster.run(seconds(2));
        let first = cluster.change(other, 1, QUICK);
        cluster.change(other, 199, QUICK);
        cluster.run(seconds(60));
        assert!(cluster.waited(first) < seconds(7), "{other}");
        assert!(
            cluster.is_served() && cluster.starts <= 12,
            "{}",
            cluster.starts
        );
    }
}

#[test]
fn failed_starts_fail_the_queue_and_back_off() {
    let mut cluster = Cluster::new(Limits::default());
    let mut delays = Vec::new();
    for _ in 0..8 {
        let (ticket, asked) = (cluster.change("a", 1, QUICK), cluster.now);
        while cluster.plan().is_empty() {
            let obstacle = cluster.pool.obstacle(&tenant("a"));
            assert_eq!(obstacle, Some(&Obstacle::BackOff("quota".into())));
            cluster.pool.forget(cluster.now);
            cluster.now += STEP;
        }
        delays.push((cluster.now - asked).as_secs());
        let runner = format!("runner-{}", cluster.starts);
        let failed = cluster.pool.start_failed(&runner, "quota", cluster.now);
        assert_eq!(failed, [ticket as Ticket]);
    }
    assert_eq!(delays, [0, 1, 2, 4, 8, 16, 30, 30]);
}

#[test]
fn a_tenant_whose_quota_admits_one_runner_keeps_its_queue() {
    let mut cluster = Cluster::new(Limits::default());
    cluster.change("a", 1, Some(seconds(10)));
    cluster.run(seconds(8));
    cluster.change("a", 1, QUICK);
    assert!(matches!(cluster.plan()[..], [Step::Start { .. }]));
    let failed = cluster.pool.start_failed("runner-2", "quota", cluster.now);
    assert_eq!((failed, cluster.pool.queued()), (vec![], 1));
}

#[test]
fn a_changed_class_replaces_its_runners_as_they_come_free() {
    let mut cluster = Cluster::new(caps(1, 1));
    let queued = cluster.change("a", 2, Some(seconds(2)));
    cluster.run(seconds(2));
    assert_eq!(cluster.pool.reset(caps(1, 1)), [queued as Ticket]);
    let again = cluster.change("a", 1, QUICK);
    cluster.run(seconds(5));
    assert_eq!(cluster.waited(again), seconds(1) + START);
    assert_eq!(cluster.runners.keys().collect::<Vec<_>>(), ["runner-2"]);
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 48,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    /// The simulation itself checks the caps and that no runner changes tenant.
    #[test]
    fn every_request_is_served_and_the_pool_ends_empty(
        max in 1..12u32,
        per_namespace in 1..9u32,
        requests in prop::collection::vec((0..4, 0..3, any::<bool>(), 0..3000u64, 0..400u64), 1..40),
    ) {
        let idle_timeout = pinnace_api::Duration(seconds(3));
        let mut cluster = Cluster::new(Limits { idle_timeout, ..caps(max, per_namespace) });
        for (namespace, account, is_change, work, pause) in requests {
            let urgency = if is_change { Urgency::Change } else { Urgency::Periodic };
            let work = Some(Duration::from_millis(work));
            cluster.ask(&format!("{namespace}/{account}"), "", urgency, work);
            cluster.run(Duration::from_millis(pause));
        }
        cluster.run(seconds(180));
        prop_assert!(cluster.is_served());
        prop_assert!(cluster.runners.is_empty() && cluster.pool.demands.is_empty());
    }
}
