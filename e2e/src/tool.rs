//! Command-line programs.

use std::ffi::OsString;
use std::process::{Command, Stdio};

use serde_json::Value;

/// A program with the arguments and environment that each of its runs shares.
#[derive(Clone)]
pub struct Tool {
    program: OsString,
    trailing: Vec<String>,
    environment: Vec<(&'static str, OsString)>,
}

impl Tool {
    /// A program by path, or by name on `PATH`.
    pub fn new(program: impl Into<OsString>) -> Self {
        Self {
            program: program.into(),
            trailing: Vec::new(),
            environment: Vec::new(),
        }
    }

    pub(crate) fn flag(mut self, flag: String) -> Self {
        self.trailing.push(flag);
        self
    }

    /// Sets an environment variable.
    #[must_use]
    pub fn env(mut self, name: &'static str, value: impl Into<OsString>) -> Self {
        self.environment.push((name, value.into()));
        self
    }

    /// The standard output of a successful run, or all that a failed one printed.
    pub fn try_run(&self, args: &[&str]) -> Result<String, String> {
        let mut command = Command::new(&self.program);
        command.args(args).args(&self.trailing).stdin(Stdio::null());
        command.envs(self.environment.iter().cloned());
        let output = command
            .output()
            .unwrap_or_else(|error| panic!("cannot run {}: {error}", self.program.display()));
        let stdout = String::from_utf8_lossy(&output.stdout).into_owned();
        if output.status.success() {
            return Ok(stdout);
        }
        let stderr = String::from_utf8_lossy(&output.stderr);
        Err(format!("{command:?}: {}\n{stdout}{stderr}", output.status))
    }

    /// The standard output of a run that must succeed.
    #[track_caller]
    pub fn run(&self, args: &[&str]) -> String {
        match self.try_run(args) {
            Ok(stdout) => stdout,
            Err(output) => panic!("{output}"),
        }
    }

    /// Runs it with `-o json`.
    #[track_caller]
    pub fn json(&self, args: &[&str]) -> Value {
        serde_json::from_str(&self.run(&[args, &["-o", "json"]].concat())).expect("JSON output")
    }
}
