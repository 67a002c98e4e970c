//! How a reconcile of any kind ends, and who hears of what it did.

use pinnace_api::Duration;

/// How a reconcile ends.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum End {
    /// Nothing is due before the next interval.
    Settled,
    /// A change awaits approval.
    Held {
        /// It is the clean-up after a deleted object, whose namespace may go without notice.
        deleted: bool,
    },
    /// The failed action is retried after this long.
    RetryAfter(Duration),
    /// Nothing is due until an input changes.
    Stalled,
    /// Stalled because another object owns what this one names, which may end without notice.
    Contested,
    /// The object is suspended, or has been finalised.
    Suspended,
    /// The object is gone, or belongs to another shard.
    Gone,
    /// Work remains, and is retried with a growing delay.
    Backoff,
    /// As `Backoff`, but the cause lies elsewhere and may go without notice, so the delay stays short.
    Blocked,
    /// As `Backoff`, but each try costs a pod, so the delay starts long.
    Costly,
    /// A source or a values object is awaited.
    AwaitInput,
    /// A dependency is awaited.
    AwaitDependency,
    /// A fence lifts after this long.
    AwaitWriter(Duration),
    /// The inputs have changed; start over now.
    Again,
}

/// Who hears of an event.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub enum Severity {
    /// A Normal event that is not posted to notification-controller.
    Trace,
    /// A Normal event.
    Info,
    /// A Warning event.
    Error,
}
