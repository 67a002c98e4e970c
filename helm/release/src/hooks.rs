//! Runs a revision's hooks for one event, one at a time, and cleans up as their policies say.

use std::time::Duration;

use pinnace_record::{Hook, HookEvent, HookPhase, HookPolicy, HookRun, Time};

use crate::apply::{Applied, Applier, Method};
use crate::cluster::Call;
use crate::deletion::{Candidate, Ground};
use crate::error::{During, Error, Result};
use crate::manifest;
use crate::object::{Address, Object, job_ttl};
use crate::observer::Phase;
use crate::options::{Execution, Propagation, TestFilter};
use crate::revision::Revision;
use crate::session::Session;
use crate::wait::{Goal, cause};

/// The hooks of one event, and how to run them.
pub(crate) struct Batch<'a> {
    pub event: HookEvent,
    pub filter: &'a TestFilter,
    pub server_side: bool,
    pub execution: &'a Execution,
    /// The steps of the action that come before the first of these hooks.
    pub first_step: usize,
}

/// Selects every hook.
pub(crate) static UNFILTERED: TestFilter = TestFilter {
    include: Vec::new(),
    exclude: Vec::new(),
};

impl Batch<'_> {
    /// Positions in `hooks`, in the order in which they run.
    pub fn order(&self, hooks: &[Hook]) -> Vec<usize> {
        let TestFilter { include, exclude } = self.filter;
        let runs = |hook: &Hook| {
            self.execution.hooks
                && hook.events.contains(&self.event)
                && !exclude.contains(&hook.name)
                && (include.is_empty() || include.contains(&hook.name))
        };
        let mut order: Vec<usize> = (0..hooks.len())
            .filter(|index| runs(&hooks[*index]))
            .collect();
        order.sort_by_key(|index| (hooks[*index].weight, &hooks[*index].name));
        order
    }

    /// The action's first step after these hooks and their clean-up, whether or not they are to run.
    pub fn next_step(&self, hooks: &[Hook]) -> usize {
        let own = hooks
            .iter()
            .filter(|hook| hook.events.contains(&self.event));
        self.first_step + own.count() + 1
    }

    fn phase(&self) -> Phase {
        if self.event == HookEvent::Test {
            Phase::Testing
        } else {
            Phase::Hooks
        }
    }

    fn timeout(&self) -> Duration {
        self.execution.timeout
    }
}

impl Revision<'_> {
    /// Runs the hooks up to the first that fails, except those that an earlier writer finished.
    /// The last outcome is in the release, and may not be saved yet.
    pub async fn run_hooks(&mut self, batch: &Batch<'_>) -> Result<()> {
        let session = self.session;
        let order = batch.order(&self.release.hooks);
        let clean_up_step = batch.next_step(&self.release.hooks) - 1;
        if order.is_empty() || self.has_done(clean_up_step) {
            return Ok(());
        }
        let mut spent = Vec::new();
        let mut outcome = Ok(());
        for (done, index) in order.iter().enumerate() {
            let hook = &self.release.hooks[*index];
            let message = format!("running {} hook {}/{}", batch.event, hook.kind, hook.name);
            let step = batch.first_step + done;
            if !self.has_done(step) {
                session.log(message.clone());
                session.report(batch.phase(), message, done, order.len());
            }
            outcome = Box::pin(self.run_hook(*index, step, batch, &mut spent)).await;
            if outcome.is_err() {
                break;
            }
        }
        // What comes next may destroy the evidence that the hooks have run, or reuse their names.
        let more_follows = batch.first_step == 0 && batch.event != HookEvent::Test;
        if !spent.is_empty() && !outcome.as_ref().is_err_and(Error::halts) {
            if outcome.is_ok() {
                self.save().await?;
            }
            spent.reverse();
            match self
                .step(delete(session, &spent, batch.execution.wait, batch))
                .await
            {
                Err(error) if outcome.is_err() || batch.event == HookEvent::Test => {
                    session.log_quoted(format!("error deleting hook resources: {error}"));
                }
                cleaned => cleaned?,
            }
        }
        outcome?;
        self.note_done(clean_up_step);
        if more_follows {
            self.save().await?;
        }
        Ok(())
    }

    /// Keeps in `spent` the objects that are to go when the batch ends.
    async fn run_hook(
        &mut self,
        index: usize,
        step: usize,
        batch: &Batch<'_>,
        spent: &mut Vec<Address>,
    ) -> Result<()> {
        let session = self.session;
        let policies = &mut self.release.hooks[index].delete_policies;
        if policies.is_empty() {
            policies.push(HookPolicy::BeforeCreation);
        }
        let hook = self.release.hooks[index].clone();
        let (event, namespace) = (&batch.event, self.release.namespace.clone());
        let deletes = |policy| hook.delete_policies.contains(&policy);
        // As in Helm, a hook that cannot even start leaves the earlier ones where they are.
        let mut earlier = std::mem::take(spent);
        let objects =
            (self.step(objects(session, &hook, event, &namespace)).await).during(|| {
                format!(
                    "unable to build kubernetes object for {event} hook {}",
                    hook.path
                )
            })?;
        let mut addresses: Vec<Address> = objects.iter().map(|it| it.address.clone()).collect();
        let mut outcome = Ok(());
        if !self.has_done(step) {
            let left_running = self.is_resumed()
                && matches!(hook.last_run.phase, HookPhase::Running | HookPhase::Unknown);
            if !left_running {
                if deletes(HookPolicy::BeforeCreation) {
                    self.step(delete(session, &addresses, true, batch)).await?;
                }
                self.release.hooks[index].last_run = HookRun {
                    started_at: Some(Time::now()),
                    completed_at: None,
                    phase: HookPhase::Running,
                };
            }
            // Other kinds are done as soon as they exist, so nobody could see them running.
            if matches!(hook.kind.as_str(), "Job" | "Pod") {
                self.save().await?;
            }
            let left = left_running.then(|| self.traces.started.clone());
            let started = start(session, &hook, &objects, batch, left.as_deref());
            let running = (self.step(started).await)
                .inspect_err(|error| self.note_run(index, Some(error)))?;
            addresses = running.iter().map(|it| it.address.clone()).collect();
            if objects
                .iter()
                .any(|it| it.expires() || !it.address.is_named())
                && !running.is_empty()
            {
                self.traces.started = addresses.iter().map(|it| it.name.clone()).collect();
                self.save().await?;
            }
            outcome = self.step(await_end(session, &hook, running, batch)).await;
            self.note_run(index, outcome.as_ref().err());
        }
        let policy = if outcome.is_ok() {
            self.note_done(step);
            HookPolicy::Succeeded
        } else {
            HookPolicy::Failed
        };
        spent.append(&mut earlier);
        if deletes(policy) {
            spent.append(&mut addresses);
        }
        outcome
    }

    fn note_run(&mut self, index: usize, error: Option<&Error>) {
        if !error.is_some_and(Error::halts) {
            self.traces.started.clear();
        }
        let run = &mut self.release.hooks[index].last_run;
        run.completed_at = Some(Time::now());
        run.phase = match error {
            None => HookPhase::Succeeded,
            Some(error) if error.halts() => HookPhase::Unknown,
            Some(_) => HookPhase::Failed,
        };
    }
}

async fn objects(
    session: &Session,
    hook: &Hook,
    event: &HookEvent,
    namespace: &str,
) -> Result<Vec<Object>> {
    let bodies = manifest::parse(hook.manifest.as_bytes())?;
    session.observer.secrets(manifest::secret_values(&bodies));
    if let Ok(objects) = manifest::resolve(bodies.clone(), &*session.discovery().await?, namespace)
    {
        return Ok(objects);
    }
    // The manifest or an earlier hook may have brought the kind's CRD.
    let discovery = session.rediscover().await?;
    if matches!(event, HookEvent::PreDelete | HookEvent::PostDelete) {
        manifest::resolve_stored(bodies, session.api(), &discovery, namespace).await
    } else {
        manifest::resolve(bodies, &discovery, namespace)
    }
}

/// Creates the hook's objects. If an earlier writer left the hook running, `left` has the names that
/// it is known to have started, and what it made is taken as it is.
async fn start(
    session: &Session,
    hook: &Hook,
    objects: &[Object],
    batch: &Batch<'_>,
    left: Option<&[String]>,
) -> Result<Vec<Applied>> {
    let method = if batch.server_side {
        Method::ServerSideUnforced
    } else {
        Method::Create
    };
    let mut applier = Applier::new(session, method);
    applier.judged_by = Some(&batch.execution.readiness);
    let mut running = Vec::new();
    for (position, object) in objects.iter().enumerate() {
        let started = left.and_then(|names| names.get(position));
        let address = &object
            .address
            .sibling(started.unwrap_or(&object.address.name));
        let mut live = None;
        if left.is_some() && address.is_named() {
            live = session.api().find(Call::get(address)).await?;
        }
        // As in any wait, a Job that had the time to finish and expire unseen has done so.
        let began = hook.last_run.started_at.map_or(0, Time::unix_seconds);
        let unseen_for = Duration::from_secs(Time::now().unix_seconds().abs_diff(began));
        let expired = job_ttl(&address.resource, &object.body).is_some_and(|ttl| ttl <= unseen_for);
        if live.is_none() && started.is_some() && expired {
            continue;
        }
        running.push(match live {
            Some(live) => Applied::new(address, live),
            None => (applier.apply(object).await)
                .during(|| format!("warning: Hook {} {} failed", batch.event, hook.path))?,
        });
    }
    Ok(running)
}

async fn await_end(
    session: &Session,
    hook: &Hook,
    running: Vec<Applied>,
    batch: &Batch<'_>,
) -> Result<()> {
    let addresses: Vec<Address> = running.iter().map(|it| it.address.clone()).collect();
    let goal = Goal::Finished(&batch.execution.readiness);
    (session.wait(running, goal, batch.phase(), batch.timeout())).await?;
    // A failed hook's log is part of its error, whatever its policy.
    if hook.output_log_policies.contains(&HookPolicy::Succeeded) {
        for address in &addresses {
            if let Some(output) = cause::output(session.api(), address).await {
                session.log_quoted(format!("{address}: {output}"));
            }
        }
    }
    Ok(())
}

async fn delete(
    session: &Session,
    addresses: &[Address],
    wait: bool,
    batch: &Batch<'_>,
) -> Result<()> {
    let mut lingering = Vec::new();
    for address in addresses.iter().filter(|address| address.is_named()) {
        if let Ok(permit) = Candidate::new(address, Ground::HookPolicy).judge() {
            lingering.extend(session.remove(&permit, Propagation::Background).await?);
        }
    }
    if wait {
        session
            .wait(lingering, Goal::Gone, batch.phase(), batch.timeout())
            .await?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn order(event: HookEvent, include: &[&str], exclude: &[&str]) -> Vec<usize> {
        let hook = |name: &str, weight, events: &[HookEvent]| Hook {
            name: name.to_owned(),
            weight,
            events: events.to_vec(),
            ..Hook::default()
        };
        let hooks = [
            hook("b", 0, &[HookEvent::PreInstall, HookEvent::Test]),
            hook("a", 10, &[HookEvent::PreInstall]),
            hook("z", -1, &[HookEvent::PreInstall, HookEvent::Test]),
            hook("a", 0, &[HookEvent::PreInstall, HookEvent::Test]),
            hook("a", 0, &[HookEvent::PreInstall]),
            hook("c", 2, &[HookEvent::PreInstall]),
        ];
        let names = |names: &[&str]| names.iter().map(|name| (*name).to_owned()).collect();
        let batch = Batch {
            event,
            filter: &TestFilter {
                include: names(include),
                exclude: names(exclude),
            },
            server_side: true,
            execution: &Execution::default(),
            first_step: 0,
        };
        batch.order(&hooks)
    }

    #[test]
    fn hooks_run_by_weight_then_name_then_position() {
        assert_eq!(order(HookEvent::PreInstall, &[], &[]), [2, 3, 4, 0, 5, 1]);
        assert_eq!(order(HookEvent::PostInstall, &[], &[]), [] as [usize; 0]);
    }

    #[test]
    fn exclusion_wins_over_inclusion() {
        assert_eq!(order(HookEvent::Test, &[], &["z"]), [3, 0]);
        assert_eq!(order(HookEvent::Test, &["b", "z"], &["z"]), [0]);
    }
}
