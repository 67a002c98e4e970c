//! The pool's rules: who is served next, when a runner is worth starting, and when one goes.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use super::{Demand, Member, Obstacle, Pool, Priority, State, Step, Tenant, census::Census};

/// Pods that start together slow each other down, and those of other namespaces too.
const STARTS_PER_NAMESPACE: u32 = 2;
/// More are allowed for tenants that have no runner at work.
const FIRST_STARTS_PER_NAMESPACE: u32 = 4;
/// A tenant that has had no runner for this long goes first, even at the cost of a pod start.
const STARVATION: Duration = Duration::from_secs(5);

enum Move {
    Reuse,
    /// Start a runner, retiring this idle one if a cap leaves no room otherwise.
    Start(Option<String>),
}

/// Who goes first: the least.
#[derive(Eq, Ord, PartialEq, PartialOrd)]
struct Turn {
    is_fed: bool,
    is_periodic: bool,
    namespace_share: u32,
    priority: Priority,
    tenant_share: u32,
    needs_start: bool,
    waiting_since: Instant,
}

impl Pool {
    /// Decides all that can be decided now. `new_name` names a runner that is to be started.
    pub fn plan(&mut self, now: Instant, mut new_name: impl FnMut() -> String) -> Vec<Step> {
        let mut steps = Vec::new();
        self.retire(&mut steps, |_, member| {
            member.outdated && !matches!(member.state, State::Reserved { .. })
        });
        while let Some((tenant, next)) = self.choose(now) {
            match next {
                Move::Reuse => steps.extend(self.grant(&tenant, now)),
                Move::Start(displaced) => {
                    self.retire(&mut steps, |name, _| Some(name) == displaced.as_deref());
                    steps.push(self.start(new_name(), tenant, now));
                }
            }
        }
        while let Some(expired) = self.expired(now) {
            self.retire(&mut steps, |name, _| name == expired);
        }
        steps
    }

    /// The tenant whose turn it is, of those for which something can be done. The others learn
    /// their obstacle.
    fn choose(&mut self, now: Instant) -> Option<(Arc<Tenant>, Move)> {
        let census = Census::take(self.members.values(), now);
        let wanting = self.demands.iter().filter(|(_, it)| !it.queue.is_empty());
        let options: Vec<_> = wanting
            .map(|(tenant, demand)| self.consider(tenant, demand, &census, now))
            .collect();
        let wanting = (self.demands.iter_mut()).filter(|(_, it)| !it.queue.is_empty());
        let mut best: Option<(Turn, &Arc<Tenant>, Move)> = None;
        for ((tenant, demand), option) in wanting.zip(options) {
            match option {
                Err(obstacle) => demand.obstacle = obstacle,
                Ok((priority, next)) => {
                    let tenant_share = census.tenant(tenant).engaged();
                    let turn = Turn {
                        is_fed: tenant_share > 0 || now - demand.moved < STARVATION,
                        is_periodic: priority == Priority::Periodic,
                        namespace_share: census.namespace(tenant).engaged(),
                        priority,
                        tenant_share,
                        needs_start: matches!(next, Move::Start(_)),
                        waiting_since: demand.moved,
                    };
                    if best.as_ref().is_none_or(|(best, ..)| turn < *best) {
                        best = Some((turn, tenant, next));
                    }
                }
            }
        }
        best.map(|(_, tenant, next)| (tenant.clone(), next))
    }

    fn consider(
        &self,
        tenant: &Tenant,
        demand: &Demand,
        census: &Census,
        now: Instant,
    ) -> Result<(Priority, Move), Obstacle> {
        let (own, namespace) = (census.tenant(tenant), census.namespace(tenant));
        // The head of the queue takes an idle runner. Failing that, as many as there are runners
        // starting are already provided for.
        let provided_for = if own.idle > 0 { 0 } else { own.starting };
        let Some(&(priority, _)) = demand.queue.keys().nth(provided_for as usize) else {
            return Err(self.patience(tenant, own.starting));
        };
        if namespace.engaged() >= reach(self.limits.max_runners_per_namespace, priority) {
            return Err(Obstacle::NamespaceFull);
        }
        let rank_in_class = match namespace.engaged() {
            0 => Priority::Correction,
            _ => priority,
        };
        if census.class.engaged() >= reach(self.limits.max_runners, rank_in_class) {
            return Err(Obstacle::ClassFull);
        }
        if own.idle > 0 {
            return Ok((priority, Move::Reuse));
        }
        if let Some(back_off) = demand.back_off.as_ref().filter(|it| now < it.until) {
            return Err(Obstacle::BackOff(back_off.cause.clone()));
        }
        if !self.is_worth_a_start(tenant, demand, census) {
            return Err(self.patience(tenant, own.starting));
        }
        let displaced = if namespace.all() >= self.limits.max_runners_per_namespace {
            let spare = self.spare(|other| other.namespace == tenant.namespace);
            Some(spare.ok_or(Obstacle::NamespaceFull)?)
        } else if census.class.all() >= self.limits.max_runners {
            Some(self.spare(|_| true).ok_or(Obstacle::ClassFull)?)
        } else {
            None
        };
        Ok((priority, Move::Start(displaced)))
    }

    fn is_worth_a_start(&self, tenant: &Tenant, demand: &Demand, census: &Census) -> bool {
        let (own, starting) = (census.tenant(tenant), census.namespace(tenant).starting);
        if own.active() == 0 {
            return starting < FIRST_STARTS_PER_NAMESPACE;
        }
        if starting >= STARTS_PER_NAMESPACE || census.class.active() >= self.limits.concurrency {
            return false;
        }
        // With n runners the backlog takes backlog / n, so one more saves backlog / (n (n + 1)).
        let lease_time = demand.lease_time.unwrap_or(own.longest_lease);
        let queued = u32::try_from(demand.queue.len()).unwrap_or(u32::MAX) - own.starting;
        let backlog = lease_time.max(own.longest_work) * queued;
        backlog > self.start_time * own.active() * (own.active() + 1)
    }

    /// The obstacle of a tenant that only has to wait its turn.
    fn patience(&self, tenant: &Tenant, starting: u32) -> Obstacle {
        let is_starting =
            |it: &Member| matches!(it.state, State::Starting) && *it.tenant == *tenant;
        let mut members = self.members.iter().take_while(|_| starting > 0);
        let first = members.find(|(_, member)| is_starting(member));
        first.map_or(Obstacle::Busy, |(name, _)| Obstacle::Starting(name.clone()))
    }

    /// The runner that has been idle longest. One that has just started is left for the request
    /// that it was started for, or two tenants could displace each other for ever.
    fn spare(&self, among: impl Fn(&Tenant) -> bool) -> Option<String> {
        let is_awaited = |member: &Member| {
            let demand = self.demands.get(&member.tenant);
            !member.has_served && demand.is_some_and(|demand| !demand.queue.is_empty())
        };
        let spare = self.idle();
        let spare = spare.filter(|(_, member)| among(&member.tenant) && !is_awaited(member));
        let (name, _) = spare.min_by_key(|(_, member)| member.since)?;
        Some(name.clone())
    }

    fn expired(&self, now: Instant) -> Option<String> {
        let is_kept_warm = |tenant: &Arc<Tenant>| {
            let own = self.members.values().filter(|it| it.tenant == *tenant);
            own.count() <= self.limits.min_warm as usize
        };
        let (name, _) = self.idle().find(|(_, member)| {
            now - member.since >= self.limits.idle_timeout.0 && !is_kept_warm(&member.tenant)
        })?;
        Some(name.clone())
    }

    fn idle(&self) -> impl Iterator<Item = (&String, &Member)> {
        (self.members.iter()).filter(|(_, member)| matches!(member.state, State::Idle))
    }

    /// Leases the runner that was used last, so that the others can expire.
    fn grant(&mut self, tenant: &Arc<Tenant>, now: Instant) -> Option<Step> {
        let demand = self.demands.get_mut(tenant)?;
        let ((_, ticket), _) = demand.queue.pop_first()?;
        demand.moved = now;
        let (runner, member) = (self.members.iter_mut())
            .filter(|(_, member)| matches!(member.state, State::Idle) && member.tenant == *tenant)
            .max_by_key(|(_, member)| member.since)?;
        member.state = State::Reserved {
            waiting_since: None,
        };
        member.since = now;
        member.has_served = true;
        let runner = runner.clone();
        Some(Step::Grant { ticket, runner })
    }

    fn start(&mut self, runner: String, tenant: Arc<Tenant>, now: Instant) -> Step {
        let member = Member {
            tenant: tenant.clone(),
            state: State::Starting,
            since: now,
            has_served: false,
            outdated: false,
        };
        self.members.insert(runner.clone(), member);
        Step::Start { runner, tenant }
    }

    fn retire(&mut self, steps: &mut Vec<Step>, which: impl Fn(&str, &Member) -> bool) {
        let retired = self.members.extract_if(.., |name, it| which(name, it));
        steps.extend(retired.map(|(runner, _)| Step::Retire { runner }));
    }
}

/// How much of a cap a request may fill. The rest is kept spare, so that a backlog of releases
/// that never become ready cannot hold up the next change, nor the fix to one of them.
fn reach(cap: u32, priority: Priority) -> u32 {
    match priority {
        Priority::Correction => cap,
        Priority::Corrections => cap - cap / 16,
        Priority::Single => cap - cap / 8,
        Priority::Batch | Priority::Periodic => cap - cap / 4,
    }
}
