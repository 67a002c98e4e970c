//! Passes on what the engine says while it works.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};
use pinnace_proto::{Phase, Progress};
use pinnace_release::Observer;

use super::Host;
use super::transcript::Transcript;

/// As many as Flux appends to a failure's event.
const LOG_LINES: usize = 10;

pub struct Reporter {
    progress: Arc<dyn Fn(Progress) + Send + Sync>,
    secrets: Arc<dyn Fn(Vec<String>) + Send + Sync>,
    said: Mutex<Said>,
}

#[derive(Default)]
struct Said {
    progress: Option<pinnace_release::Progress>,
    lines: VecDeque<String>,
    transcript: Transcript,
    quoted: Transcript,
}

impl Reporter {
    pub fn new(host: &Host) -> Self {
        Self {
            progress: host.progress.clone(),
            secrets: host.secrets.clone(),
            said: Mutex::default(),
        }
    }

    pub fn last_lines(&self) -> Vec<String> {
        self.said().lines.iter().cloned().collect()
    }

    /// The log, and the lines that it leaves out because they may quote a value.
    pub fn transcripts(&self) -> (String, String) {
        let said = self.said();
        (said.transcript.to_string(), said.quoted.to_string())
    }

    fn said(&self) -> MutexGuard<'_, Said> {
        self.said.lock()
    }
}

impl Observer for Reporter {
    fn progress(&self, progress: pinnace_release::Progress) {
        if self.said().progress.replace(progress.clone()).as_ref() == Some(&progress) {
            return;
        }
        (self.said().transcript).add(progress.message.lines().next().unwrap_or_default());
        let phase = match progress.phase {
            pinnace_release::Phase::Preparing => Phase::Preparing,
            pinnace_release::Phase::Rendering => Phase::Rendering,
            pinnace_release::Phase::Hooks => Phase::Hooks,
            pinnace_release::Phase::Applying => Phase::Applying,
            pinnace_release::Phase::Waiting => Phase::Waiting,
            pinnace_release::Phase::Testing => Phase::Testing,
            pinnace_release::Phase::Deleting => Phase::Deleting,
        };
        (self.progress)(Progress {
            sequence: 0,
            phase: phase.into(),
            message: progress.message,
            done: super::outcome::narrow(progress.done),
            total: super::outcome::narrow(progress.total),
        });
    }

    fn log(&self, line: String) {
        self.said().transcript.add(&line);
        let lines = &mut self.said().lines;
        if lines.len() == LOG_LINES {
            lines.pop_front();
        }
        lines.push_back(line);
    }

    fn log_quoted(&self, line: String) {
        self.said().quoted.keep(&line);
    }

    fn secrets(&self, values: Vec<String>) {
        if !values.is_empty() {
            (self.secrets)(values);
        }
    }
}
