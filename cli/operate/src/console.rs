//! Progress, on standard error: one line that is rewritten on a terminal, plain lines elsewhere.

use std::io::{self, Write};
use std::sync::Arc;

use parking_lot::Mutex;
use pinnace_release::{Observer, Progress};

use crate::{Palette, Tone, printable};

const ERASE_LINE: &str = "\r\x1b[2K";
/// A line that wrapped could not be erased.
const WRAP_OFF: &str = "\x1b[?7l";
const WRAP_ON: &str = "\x1b[?7h";

/// Tells a person what a verb is doing. Clones share the line.
#[derive(Clone)]
pub struct Console {
    palette: Palette,
    doing: Arc<Mutex<String>>,
}

impl Default for Console {
    fn default() -> Self {
        Self::new()
    }
}

impl Console {
    /// On standard error.
    pub fn new() -> Self {
        Self {
            palette: Palette::stderr(),
            doing: Arc::default(),
        }
    }

    /// Says what is under way. A repeat prints nothing.
    pub fn doing(&self, text: &str) {
        let line = printable(text.lines().next().unwrap_or_default());
        let mut doing = self.doing.lock();
        if *doing == line {
            return;
        }
        let mark = self.palette.paint(Tone::Busy, "…");
        if self.palette.terminal {
            write(&format!("{ERASE_LINE}{WRAP_OFF}{mark} {line}{WRAP_ON}"));
        } else {
            write(&format!("{mark} {line}\n"));
        }
        *doing = line;
    }

    /// Says what has been achieved or found.
    pub fn done(&self, text: &str) {
        self.say(Tone::Good, "✓", text);
    }

    /// Says what the user should know.
    pub fn warn(&self, text: &str) {
        self.say(Tone::Busy, "!", text);
    }

    /// Takes the line of progress off a terminal, before a result is printed.
    pub fn clear(&self) {
        let mut doing = self.doing.lock();
        if !std::mem::take(&mut *doing).is_empty() && self.palette.terminal {
            write(ERASE_LINE);
        }
    }

    fn say(&self, tone: Tone, mark: &str, text: &str) {
        self.clear();
        let text = printable(text.trim()).replace('\n', "\n  ");
        write(&format!("{} {text}\n", self.palette.paint(tone, mark)));
    }
}

/// The last one leaves the line free for an error.
impl Drop for Console {
    fn drop(&mut self) {
        if Arc::strong_count(&self.doing) == 1 {
            self.clear();
        }
    }
}

/// A terminal that has gone must not stop a switch halfway.
fn write(text: &str) {
    let _ = io::stderr().write_all(text.as_bytes());
}

impl Observer for Console {
    fn progress(&self, progress: Progress) {
        self.doing(&progress.message);
    }

    fn log(&self, _: String) {}

    fn warn(&self, warning: String) {
        Self::warn(self, &warning);
    }

    fn warn_quoted(&self, warning: String) {
        Self::warn(self, &warning);
    }

    fn secrets(&self, _: Vec<String>) {}
}
