//! One task for each object, so that none is reconciled twice at once and none waits for another.

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    panic::AssertUnwindSafe,
    sync::Arc,
    time::Duration,
};

use futures::FutureExt;
use pinnace_decision::End;
use tokio::{
    sync::mpsc,
    task::JoinSet,
    time::{Instant, sleep, sleep_until},
};
use tracing::Instrument;

use super::{Object, Objects, Reconciler, Visit, objects::Entry, signals::Signals};
use crate::process::options::Options;

/// The first delay after a failure that cost a pod.
const COSTLY_DELAY: Duration = Duration::from_secs(30);

/// A number from 0 to 1 that is the object's own, to keep objects from acting in step.
pub fn spread(object: &impl Object) -> f64 {
    let mut hasher = DefaultHasher::new();
    object.uid().hash(&mut hasher);
    let [.., last] = hasher.finish().to_be_bytes();
    f64::from(last) / 256.0
}

/// Watches a kind and reconciles its objects, for ever. Dropping this future stops all of that.
pub async fn reconcile_all<R: Reconciler>(objects: Arc<Objects<R::Object>>, reconciler: Arc<R>) {
    // There is one entry for each object, so the cluster bounds its length.
    let (arrived, mut arrivals) = mpsc::unbounded_channel();
    let mut workers = JoinSet::new();
    let mut watch = Box::pin(objects.watch(|entry| drop(arrived.send(entry))));
    loop {
        tokio::select! {
            biased;
            () = &mut watch => return,
            Some(entry) = arrivals.recv() => {
                workers.spawn(work(Arc::clone(&objects), Arc::clone(&reconciler), entry));
            }
            Some(_) = workers.join_next() => {}
        }
    }
}

async fn work<R: Reconciler>(
    objects: Arc<Objects<R::Object>>,
    reconciler: Arc<R>,
    entry: Arc<Entry<R::Object>>,
) {
    let (control, mut memory, mut failures) = (&objects.control, R::Memory::default(), 0);
    // Boxed, so that an idle worker holds none of a reconcile's state.
    while let Some((end, seen)) = Box::pin(visit(&objects, &*reconciler, &entry, &mut memory)).await
    {
        let delay = {
            let object = entry.object();
            delay(
                end,
                failures,
                object.interval(),
                spread(&*object),
                &control.options,
            )
        };
        let (mut signals, mut hints) = (entry.signals.subscribe(), entry.signals.subscribe());
        let hints_wait_until = R::hints_wait_until(&memory);
        let hinted = async {
            drop(hints.wait_for(|now| now.hints != seen.hints).await);
            sleep_until(hints_wait_until.unwrap_or_else(Instant::now)).await;
        };
        tokio::select! {
            biased;
            _ = signals.wait_for(|now| wakes(end, seen, *now)) => {}
            () = hinted, if matches!(end, End::Settled | End::Held { .. }) => {}
            () = sleep(delay.unwrap_or_default()), if delay.is_some() => {}
        }
        let failed = matches!(end, End::Backoff | End::Blocked | End::Costly | End::Gone);
        let changed = entry.signals.borrow().show_a_change_since(seen);
        failures = if failed && !changed { failures + 1 } else { 0 };
    }
    let key = entry.object().key();
    if objects.get(&key).is_none() {
        control.metrics.forget(R::Object::KIND.kind, &key);
    }
}

/// Reconciles the object once, if it is still to be, and says which signals that took into account.
async fn visit<R: Reconciler>(
    objects: &Arc<Objects<R::Object>>,
    reconciler: &R,
    entry: &Arc<Entry<R::Object>>,
    memory: &mut R::Memory,
) -> Option<(End, Signals)> {
    let (control, visit) = (&objects.control, Visit::begin(objects, entry).await);
    if !visit.is_ours() || control.stopping.is_cancelled() {
        return None;
    }
    let (name, key) = (R::Object::KIND, visit.object.key());
    let span = tracing::error_span!(
        "reconcile",
        controller = name.kind.to_lowercase(),
        controllerGroup = name.group,
        controllerKind = name.kind,
        namespace = key.namespace,
        name = key.name,
    );
    control.metrics.started(name.kind, visit.object.uid());
    let guarded = async {
        let (cluster, runners) = visit.interfaces();
        let reconcile = AssertUnwindSafe(reconciler.reconcile(cluster, runners, memory));
        if let Ok(end) = reconcile.catch_unwind().await {
            return end;
        }
        *memory = R::Memory::default();
        visit.set_holds_result(false);
        visit.interfaces().0.report_crash().await;
        End::Backoff
    };
    let end = guarded.instrument(span).await;
    (control.metrics).ended(name.kind, visit.object.uid(), &key, end);
    Some((end, visit.seen))
}

fn wakes(end: End, seen: Signals, now: Signals) -> bool {
    (now.triggers, now.presence) != (seen.triggers, seen.presence)
        || match end {
            End::Settled | End::Suspended | End::Gone => false,
            End::AwaitDependency => now.dependencies != seen.dependencies,
            _ => now.inputs != seen.inputs,
        }
}

/// The time until the next reconcile, if one is due without a signal.
fn delay(
    end: End,
    failures: u32,
    interval: Duration,
    spread: f64,
    options: &Options,
) -> Option<Duration> {
    let reach = f64::from(options.interval_jitter_percentage) / 100.0;
    let jitter = |delay: Duration| delay.mul_f64(1.0 + reach * (2.0 * spread - 1.0));
    let grown = |first: Duration| {
        first
            .saturating_mul(1 << failures.min(30))
            .min(options.max_retry_delay.0)
    };
    let patience = options.requeue_dependency.0;
    match end {
        End::Stalled | End::Suspended => None,
        End::Settled | End::Held { deleted: false } => {
            (!interval.is_zero()).then(|| jitter(interval))
        }
        End::RetryAfter(interval) => (!interval.0.is_zero()).then(|| jitter(interval.0)),
        // The watch has the last word on what is gone: a 404 may mean a change of API version.
        End::Backoff | End::Gone => Some(grown(options.min_retry_delay.0)),
        End::Blocked => Some(grown(options.min_retry_delay.0).min(patience)),
        End::Costly => Some(grown(COSTLY_DELAY)),
        End::AwaitInput | End::AwaitDependency | End::Contested | End::Held { deleted: true } => {
            Some(jitter(patience))
        }
        End::AwaitWriter(fence) => Some(fence.0),
        End::Again => Some(Duration::ZERO),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn delays_double_up_to_their_cap() {
        let options = Options::for_test(&[]);
        let millis = |end, failures| {
            delay(end, failures, Duration::ZERO, 0.5, &options).map(|delay| delay.as_millis())
        };
        assert_eq!(
            [0, 1, 99].map(|n| millis(End::Backoff, n)),
            [Some(750), Some(1500), Some(900_000)]
        );
        assert_eq!(
            [0, 99].map(|n| millis(End::Blocked, n)),
            [Some(750), Some(30_000)]
        );
        assert_eq!(
            [0, 1].map(|n| millis(End::Costly, n)),
            [Some(30_000), Some(60_000)]
        );
        assert_eq!(
            [End::Stalled, End::Settled].map(|end| millis(end, 0)),
            [None, None]
        );
    }

    #[test]
    fn only_a_trigger_wakes_a_settled_object() {
        let seen = Signals::default();
        let (input, dependency) = (
            Signals { inputs: 1, ..seen },
            Signals {
                dependencies: 1,
                ..seen
            },
        );
        let woken = |end| {
            [
                Signals {
                    triggers: 1,
                    ..seen
                },
                input,
                dependency,
            ]
            .map(|now| wakes(end, seen, now))
        };
        assert_eq!(woken(End::Settled), [true, false, false]);
        assert_eq!(woken(End::Stalled), [true, true, false]);
        assert_eq!(woken(End::AwaitDependency), [true, false, true]);
    }
}
