//! Runs `pinnace`: the one that is built beside the tests, or the file at `PINNACE_E2E_CLI`.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use pinnace_e2e::{Case, Program, Tool, eventually};
use serde_json::Value;
use tempfile::TempDir;

pub fn program() -> PathBuf {
    let built = || Program::Pinnace.path().with_file_name("pinnace");
    std::env::var_os("PINNACE_E2E_CLI").map_or_else(built, Into::into)
}

/// A run, in an empty folder. It is killed on drop.
pub struct Run {
    process: Child,
    folder: TempDir,
}

/// Starts a verb in the case's namespace.
pub fn pinnace(case: &Case, args: &[&str]) -> Run {
    let mut command = Command::new(program());
    command.args(args).args(["-n", case.namespace()]);
    Run::start(command.env("KUBECONFIG", case.cluster().kubeconfig()))
}

impl Run {
    pub fn start(command: &mut Command) -> Self {
        let folder = TempDir::new().unwrap();
        let file = |name| File::create(folder.path().join(name)).unwrap();
        command.current_dir(folder.path()).stdin(Stdio::null());
        let process = command.stdout(file("out")).stderr(file("err")).spawn();
        Self {
            process: process.unwrap(),
            folder,
        }
    }

    pub fn stdout(&self) -> String {
        fs::read_to_string(self.folder.path().join("out")).unwrap()
    }

    /// Standard output, then standard error.
    pub fn output(&self) -> String {
        self.stdout() + &fs::read_to_string(self.folder.path().join("err")).unwrap()
    }

    /// Waits until it has printed `text`.
    #[track_caller]
    pub fn says(&mut self, text: &str) {
        let said = eventually(text, || {
            let ended = self.process.try_wait().unwrap().is_some();
            let said = self.output().contains(text);
            (said || ended).then_some(said)
        });
        assert!(said, "it ended without saying {text:?}");
    }

    pub fn signal(&self, name: &str) {
        let id = self.process.id().to_string();
        Tool::new("bash").run(&["-c", r#"kill -s "$0" "$1""#, name, &id]);
    }

    #[track_caller]
    pub fn ends_with(&mut self, code: i32) -> String {
        let status = eventually("pinnace to end", || self.process.try_wait().unwrap());
        assert_eq!(status.code(), Some(code));
        self.output()
    }

    /// All that it printed.
    #[track_caller]
    pub fn succeeds(&mut self) -> String {
        self.ends_with(0)
    }

    #[track_caller]
    pub fn fails(&mut self) -> String {
        self.ends_with(1)
    }

    #[track_caller]
    pub fn json(&mut self) -> Value {
        self.succeeds();
        serde_json::from_str(&self.stdout()).unwrap()
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
        if std::thread::panicking() {
            eprintln!("--- pinnace printed\n{}", self.output());
        }
    }
}
