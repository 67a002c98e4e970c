//! Keeps the current job's secrets out of all that leaves the process.

use std::{
    io::{self, Write},
    sync::Arc,
};

use parking_lot::RwLock;
use pinnace_proto::{Redactor, bound_text};

#[derive(Clone, Default)]
pub struct Masks(Arc<RwLock<Redactor>>);

impl Masks {
    /// Sends logs and panic messages to standard error, redacted.
    pub fn cover_logs(&self) {
        let masks = self.clone();
        let logs = tracing_subscriber::fmt().with_target(false);
        logs.with_writer(move || masks.clone()).init();
        std::panic::set_hook(Box::new(|panic| tracing::error!("{panic}")));
    }

    /// Forgets the secrets of the job before.
    pub fn reset(&self, secrets: &[String]) {
        *self.0.write() = Redactor::new(secrets);
    }

    pub fn add(&self, secrets: Vec<String>) {
        self.0.write().add(secrets);
    }

    /// Makes `text` fit to report.
    pub fn clean(&self, text: &mut String) {
        let redactor = self.0.read();
        *text = redactor.redact(text).into_owned();
        bound_text(text);
    }
}

/// The subscriber writes each event whole, so no secret is split between two writes.
impl Write for Masks {
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        let mut line = String::from_utf8_lossy(event.trim_ascii_end()).into_owned();
        self.clean(&mut line);
        line.push('\n');
        io::stderr().write_all(line.as_bytes())?;
        Ok(event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
