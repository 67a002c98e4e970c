//! Runs a revision's hooks for one event, one at a time, and cleans up as their policies say.

use std::time::Duration;

use pinnace_record::{Hook, HookEvent, HookPhase, HookPolicy, HookRun, Time};

use crate::apply::{Applier, Method};
use crate::error::{During, Error, Result};
use crate::manifest;
use crate::object::{Address, CRD, Object};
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
    /// Runs the hooks up to the first that fails. Their outcomes are in the release, not yet saved.
    pub async fn run_hooks(&mut self, batch: &Batch<'_>) -> Result<()> {
        let session = self.session;
        let order = batch.order(&self.release.hooks);
        let mut spent = Vec::new();
        let mut outcome = Ok(());
        for (done, index) in order.iter().enumerate() {
            let hook = &self.release.hooks[*index];
            let message = format!("running {} hook {}/{}", batch.event, hook.kind, hook.name);
            session.log(message.clone());
            session.report(batch.phase(), message, done, order.len());
            outcome = Box::pin(self.run_hook(*index, batch, &mut spent)).await;
            if outcome.is_err() {
                break;
            }
        }
        if spent.is_empty() || outcome.as_ref().is_err_and(Error::halts) {
            return outcome;
        }
        spent.reverse();
        match self
            .step(delete(session, &spent, batch.execution.wait, batch))
            .await
        {
            Err(error) if outcome.is_err() || batch.event == HookEvent::Test => {
                session.log(format!("error deleting hook resources: {error}"));
                outcome
            }
            cleaned => outcome.and(cleaned),
        }
    }

    /// Adds to `spent` the objects that are to go when the batch ends.
    async fn run_hook(
        &mut self,
        index: usize,
        batch: &Batch<'_>,
        spent: &mut Vec<Address>,
    ) -> Result<()> {
        let session = self.session;
        let policies = &mut self.release.hooks[index].delete_policies;
        if policies.is_empty() {
            policies.push(HookPolicy::BeforeCreation);
        }
        let hook = self.release.hooks[index].clone();
        let event = &batch.event;
        let deletes =
            |policy: &HookPolicy| hook.kind != CRD.1 && hook.delete_policies.contains(policy);
        let namespace = self.release.namespace.clone();
        let objects =
            (self.step(objects(session, &hook, event, &namespace)).await).during(|| {
                format!(
                    "unable to build kubernetes object for {event} hook {}",
                    hook.path
                )
            })?;
        if deletes(&HookPolicy::BeforeCreation) {
            let addresses: Vec<Address> = objects
                .iter()
                .map(|object| object.address.clone())
                .collect();
            self.step(delete(session, &addresses, true, batch)).await?;
        }

        self.release.hooks[index].last_run = HookRun {
            started_at: Some(Time::now()),
            completed_at: None,
            phase: HookPhase::Running,
        };
        // Other kinds are done as soon as they exist, so nobody could see them running.
        if matches!(hook.kind.as_str(), "Job" | "Pod") {
            self.save().await?;
        }
        let mut created = Vec::new();
        let outcome = self
            .step(execute(session, &hook, &objects, batch, &mut created))
            .await;
        let (phase, policy) = match &outcome {
            Ok(()) => (HookPhase::Succeeded, HookPolicy::Succeeded),
            Err(error) if error.halts() => (HookPhase::Unknown, HookPolicy::Failed),
            Err(_) => (HookPhase::Failed, HookPolicy::Failed),
        };
        let run = &mut self.release.hooks[index].last_run;
        run.completed_at = Some(Time::now());
        run.phase = phase;
        if deletes(&policy) {
            spent.append(&mut created);
        }
        outcome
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

async fn execute(
    session: &Session,
    hook: &Hook,
    objects: &[Object],
    batch: &Batch<'_>,
    created: &mut Vec<Address>,
) -> Result<()> {
    let method = if batch.server_side {
        Method::ServerSideUnforced
    } else {
        Method::Create
    };
    let mut applier = Applier::new(session, method);
    applier.judged_by = Some(&batch.execution.readiness);
    let mut running = Vec::new();
    for object in objects {
        let object = (applier.apply(object).await)
            .during(|| format!("warning: Hook {} {} failed", batch.event, hook.path))?;
        created.push(object.address.clone());
        running.push(object);
    }
    session
        .wait(
            running,
            Goal::Finished(&batch.execution.readiness),
            batch.phase(),
            batch.timeout(),
        )
        .await?;
    // A failed hook's log is part of its error, whatever its policy.
    if hook.output_log_policies.contains(&HookPolicy::Succeeded) {
        for address in created.iter() {
            if let Some(output) = cause::output(session.api(), address).await {
                session.log(format!("{address}: {output}"));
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
    for address in addresses {
        if address.is_named() {
            lingering.extend(session.remove(address, Propagation::Background).await?);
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
        };
        batch.order(&hooks)
    }

    #[test]
    fn hooks_run_by_weight_then_name_then_position() {
        assert_eq!(order(HookEvent::PreInstall, &[], &[]), [2, 3, 4, 0, 5, 1]);
        assert!(order(HookEvent::PostInstall, &[], &[]).is_empty());
    }

    #[test]
    fn exclusion_wins_over_inclusion() {
        assert_eq!(order(HookEvent::Test, &[], &["z"]), [3, 0]);
        assert_eq!(order(HookEvent::Test, &["b", "z"], &["z"]), [0]);
    }
}
