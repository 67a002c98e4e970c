//! Spreads independent work over a few threads, when there is enough of it to pay for them.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{panic, thread};

/// With less than this to parse, a thread costs more than it saves.
const BYTES_PER_THREAD: usize = 40 << 10;
const MAX_THREADS: usize = 4;
const STACK_BYTES: usize = 8 << 20;

/// The results of `work`, in the order of `items`. `bytes` is the size of the whole input.
pub(crate) fn map<'a, T: Sync, R: Send>(
    items: &'a [T],
    bytes: usize,
    work: impl Fn(&'a T) -> R + Sync,
) -> Vec<R> {
    let wanted = (bytes / BYTES_PER_THREAD).min(items.len());
    if wanted < 2 || cores() < 2 {
        return items.iter().map(work).collect();
    }
    let next = AtomicUsize::new(0);
    let share = || -> Vec<(usize, R)> {
        let claims = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        claims
            .map_while(|index| Some((index, work(items.get(index)?))))
            .collect()
    };
    let mut results = thread::scope(|scope| {
        // A helper that cannot be started leaves its share to the others.
        let start = |_| helper().spawn_scoped(scope, share).ok();
        let helpers: Vec<_> = (1..wanted.min(cores())).filter_map(start).collect();
        let mut results = share();
        results.extend(helpers.into_iter().flat_map(join));
        results
    });
    results.sort_unstable_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
}

/// Starts work that nothing waits for, if it is worth a thread and one can be had.
pub(crate) fn speculate(bytes: usize, work: impl FnOnce() + Send + 'static) {
    if bytes >= BYTES_PER_THREAD / 2 && cores() > 1 {
        drop(helper().spawn(work));
    }
}

fn helper() -> thread::Builder {
    thread::Builder::new().stack_size(STACK_BYTES)
}

pub(crate) fn join<R>(helper: thread::ScopedJoinHandle<'_, R>) -> R {
    helper
        .join()
        .unwrap_or_else(|payload| panic::resume_unwind(payload))
}

fn cores() -> usize {
    static CORES: OnceLock<usize> = OnceLock::new();
    *CORES.get_or_init(|| thread::available_parallelism().map_or(1, |n| n.get().min(MAX_THREADS)))
}
