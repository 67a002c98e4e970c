//! When each release is reconciled next.

use std::{panic::AssertUnwindSafe, sync::Arc, time::Duration};

use futures::FutureExt;
use pinnace_decision::End;
use tokio::{
    sync::watch,
    task::JoinSet,
    time::{Instant, sleep, sleep_until},
};
use tracing::Instrument;

use super::{Arrivals, Signals, Slot};
use crate::{
    cluster::Key,
    controller::Controller,
    process::options::Options,
    reconcile::{self, Memory},
};

/// The first delay after a failure that cost a pod.
const COSTLY_DELAY: Duration = Duration::from_secs(30);

/// Runs a worker for each release. Dropping this future stops them all.
pub async fn supervise(controller: Arc<Controller>, mut arrivals: Arrivals) {
    let mut workers = JoinSet::new();
    loop {
        tokio::select! {
            Some(slot) = arrivals.recv() => drop(workers.spawn(work(Arc::clone(&controller), slot))),
            Some(_) = workers.join_next() => {}
            else => return,
        }
    }
}

async fn work(controller: Arc<Controller>, mut slot: watch::Receiver<Slot>) {
    let key = Key::of(&slot.borrow().release.metadata);
    let mut memory = Memory::default();
    let mut failures = 0;
    while slot.has_changed().is_ok() && !controller.stopping.is_cancelled() {
        let Ok(turn) = controller.turns.acquire().await else {
            break;
        };
        let seen = slot.borrow().signals;
        let span = tracing::error_span!(
            "reconcile",
            controller = "helmrelease",
            controllerGroup = "helm.toolkit.fluxcd.io",
            controllerKind = "HelmRelease",
            namespace = key.namespace,
            name = key.name,
        );
        controller.metrics.started(&key);
        // Boxed, so that an idle worker holds none of a reconcile's state.
        let pass =
            Box::pin(reconcile::run(&controller, slot.clone(), &mut memory, turn).instrument(span));
        let end = AssertUnwindSafe(pass)
            .catch_unwind()
            .await
            .unwrap_or(End::Backoff);
        controller.metrics.ended(&key, end);

        let changed = |now: Signals| now.triggers != seen.triggers || now.inputs != seen.inputs;
        let interval = slot.borrow().release.spec.interval.0;
        let delay = delay(end, failures, interval, &controller.options);
        failures = if matches!(end, End::Backoff | End::Blocked | End::Costly) {
            failures + 1
        } else {
            0
        };
        let mut hints = slot.clone();
        let drifted = async {
            let _ = hints
                .wait_for(|slot| slot.signals.drifts != seen.drifts)
                .await;
            sleep_until(memory.vigil.paused_until.unwrap_or_else(Instant::now)).await;
        };
        tokio::select! {
            () = drifted, if matches!(end, End::Settled | End::Held { .. }) => {}
            () = sleep(delay.unwrap_or_default()), if delay.is_some() => {}
            _ = slot.wait_for(|slot| wakes(end, seen, slot.signals)) => {}
        }
        if changed(slot.borrow().signals) {
            failures = 0;
        }
    }
    controller.metrics.forget(&key);
}

fn wakes(end: End, seen: Signals, now: Signals) -> bool {
    now.triggers != seen.triggers
        || match end {
            End::Settled | End::Suspended => false,
            End::AwaitRelease => now.dependencies != seen.dependencies,
            _ => now.inputs != seen.inputs,
        }
}

/// The time until the next reconcile, if one is due without a signal.
fn delay(end: End, failures: u32, interval: Duration, options: &Options) -> Option<Duration> {
    let spread = f64::from(options.interval_jitter_percentage) / 100.0;
    let jitter = |delay: Duration| delay.mul_f64(1.0 + spread * rand::random_range(-1.0..=1.0));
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
        End::Backoff => Some(grown(options.min_retry_delay.0)),
        End::Blocked => Some(grown(options.min_retry_delay.0).min(patience)),
        End::Costly => Some(grown(COSTLY_DELAY)),
        End::AwaitInput | End::AwaitRelease | End::Contested | End::Held { deleted: true } => {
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
            delay(end, failures, Duration::ZERO, &options).map(|delay| delay.as_millis())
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
    fn only_a_trigger_wakes_a_settled_release() {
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
        assert_eq!(woken(End::AwaitRelease), [true, false, true]);
    }
}
