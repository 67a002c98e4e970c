//! A job's log, which goes to the pod's output and, to outlive the pod, into the result.

use std::collections::VecDeque;
use std::fmt;

use jiff::Timestamp;
use pinnace_proto::MAX_TEXT_BYTES;

/// Leaves room for the note on what was left out.
const BUDGET: usize = MAX_TEXT_BYTES - 64;
/// The first entries are kept up to this size, since they say how the job began.
const HEAD: usize = BUDGET / 8;

/// Entries are only ever dropped whole: half a secret would not be recognised and masked.
#[derive(Default)]
pub struct Transcript {
    head: String,
    tail: VecDeque<String>,
    tail_bytes: usize,
    dropped: usize,
    last: String,
}

impl Transcript {
    pub fn add(&mut self, text: &str) {
        // The engine says some things both as progress and in its log.
        if self.last == text {
            return;
        }
        text.clone_into(&mut self.last);
        tracing::info!("{text}");
        self.keep(text);
    }

    /// Adds an entry that must stay out of the pod's output.
    pub fn keep(&mut self, text: &str) {
        let entry = format!("{:.6} {text}\n", Timestamp::now());
        if self.tail.is_empty() && self.head.len() + entry.len() <= HEAD {
            self.head += &entry;
            return;
        }
        self.tail_bytes += entry.len();
        self.tail.push_back(entry);
        while self.head.len() + self.tail_bytes > BUDGET && self.tail.len() > 1 {
            self.tail_bytes -= self.tail.pop_front().map_or(0, |entry| entry.len());
            self.dropped += 1;
        }
    }
}

impl fmt::Display for Transcript {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.head)?;
        if self.dropped > 0 {
            writeln!(out, "... {} entries left out ...", self.dropped)?;
        }
        self.tail.iter().try_for_each(|entry| out.write_str(entry))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_log_keeps_its_start_and_end_within_the_limit() {
        let mut transcript = Transcript::default();
        for step in 0..2000 {
            transcript.add(&format!("step {step}"));
        }
        let text = transcript.to_string();
        assert!(text.len() <= MAX_TEXT_BYTES, "{}", text.len());
        assert!(text.contains(" step 0\n") && text.ends_with(" step 1999\n"));
        let kept = text.matches(" step ").count();
        assert!(text.contains(&format!("... {} entries left out", 2000 - kept)));
    }
}
