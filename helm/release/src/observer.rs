//! How a caller follows and stops an action.

use std::fmt;

/// Hears what an action is doing. Its methods must not block.
pub trait Observer: Send + Sync {
    /// The action reached a new step, or its step moved on.
    fn progress(&self, progress: Progress);
    /// A line for the action's log.
    fn log(&self, line: String);
    /// A line for the log that may quote a value, such as a container's output.
    fn log_quoted(&self, line: String) {
        self.log(line);
    }
    /// Something that deserves attention, though the action goes on.
    fn warn(&self, warning: String) {
        self.log(format!("warning: {warning}"));
    }
    /// The same from the API server, which may quote a value.
    fn warn_quoted(&self, warning: String) {
        self.log_quoted(format!("warning: {warning}"));
    }
    /// Data of Secrets that the action handles, told before any message could quote it.
    fn secrets(&self, values: Vec<String>);
}

/// Where an action stands.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Progress {
    /// The step.
    pub phase: Phase,
    /// One line for people. A wait adds a line starting with `- ` for each other pending object.
    pub message: String,
    /// Objects finished in this phase.
    pub done: usize,
    /// Objects in this phase.
    pub total: usize,
}

/// A step of an action.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Phase {
    /// Checking objects and installing CRDs.
    Preparing,
    /// Rendering the chart.
    Rendering,
    /// Running hooks other than tests.
    Hooks,
    /// Writing the manifest's objects.
    Applying,
    /// Waiting for them to be ready.
    Waiting,
    /// Running test hooks.
    Testing,
    /// Removing objects.
    Deleting,
}

/// Why a caller stops an action.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Stop {
    /// Its result is no longer wanted, so it fails.
    Cancelled,
    /// The process that runs it is ending, and another may resume it.
    Interrupted,
}

impl fmt::Display for Stop {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::Cancelled => "context canceled",
            Self::Interrupted => {
                "context canceled: the process running the action was told to stop"
            }
        })
    }
}
