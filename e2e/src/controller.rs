//! A controller as a process on this machine, bound to loopback.

use std::fs::{self, File};
use std::io::Write;
use std::net::TcpListener;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering};

use tempfile::TempDir;

use crate::runtime::block;
use crate::{Cluster, Object, Tool, eventually, required_path};

/// Which controller to run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Program {
    /// `pinnace-manager` from the target folder, with process runners.
    Pinnace,
    /// The `pinnace-manager` at `PINNACE_E2E_FORMAT_1`, built from the last commit that stored format 1.
    Format1,
    /// The helm-controller binary at `PINNACE_E2E_PEER`.
    Peer,
    /// The source-controller binary at `PINNACE_E2E_SOURCE_CONTROLLER`.
    Source,
}

impl Program {
    /// Pinnace, unless `PINNACE_E2E_CONTROLLER=peer` asks to check the tests against Flux.
    pub fn under_test() -> Self {
        match std::env::var("PINNACE_E2E_CONTROLLER").as_deref() {
            Ok("peer") => Self::Peer,
            Ok("process") | Err(_) => Self::Pinnace,
            Ok(other) => panic!("PINNACE_E2E_CONTROLLER is peer or process, not {other}"),
        }
    }

    /// Its executable.
    pub fn path(self) -> PathBuf {
        match self {
            Self::Pinnace => {
                let test = std::env::current_exe().expect("the test's path");
                let mut beside = test.ancestors().map(|it| it.join("pinnace-manager"));
                let built = beside.find(|program| program.is_file());
                built.expect("pinnace-manager in the target folder")
            }
            Self::Format1 => required_path("PINNACE_E2E_FORMAT_1"),
            Self::Peer => required_path("PINNACE_E2E_PEER"),
            Self::Source => required_path("PINNACE_E2E_SOURCE_CONTROLLER"),
        }
    }

    pub(crate) fn is_pinnace(self) -> bool {
        matches!(self, Self::Pinnace | Self::Format1)
    }

    fn flags(self, scratch: &TempDir) -> Vec<String> {
        let scratch = scratch.path().display();
        match self {
            Self::Pinnace | Self::Format1 => vec![
                format!("--cache-dir={scratch}/cache"),
                "--runner-addr=127.0.0.1:0".into(),
            ],
            // It polls where Pinnace watches.
            Self::Peer => vec!["--requeue-dependency=1s".into()],
            Self::Source => vec![format!("--storage-path={scratch}")],
        }
    }
}

/// A running controller. It is killed on drop, or when this process ends, however that ends.
pub struct Controller {
    process: Mutex<Child>,
    reaper: Child,
    scratch: TempDir,
    metrics: String,
    health: String,
}

impl Controller {
    /// Starts one with `namespace` as its own. Flags read `--name=value` and replace the defaults.
    pub fn start(program: Program, cluster: &Cluster, namespace: &str, flags: &[&str]) -> Self {
        Self::start_with(program, cluster, namespace, flags, &[])
    }

    /// As [`Self::start`], with further environment variables.
    pub fn start_with(
        program: Program,
        cluster: &Cluster,
        namespace: &str,
        flags: &[&str],
        environment: &[(&str, &str)],
    ) -> Self {
        Self::start_from(
            &program.path(),
            program,
            cluster,
            namespace,
            flags,
            environment,
        )
    }

    /// As [`Self::start_with`], from another build of the program.
    pub fn start_from(
        executable: &Path,
        program: Program,
        cluster: &Cluster,
        namespace: &str,
        flags: &[&str],
        environment: &[(&str, &str)],
    ) -> Self {
        if program.is_pinnace() {
            cluster.admin_account(namespace, "pinnace-admin");
            cluster.account(namespace, "pinnace-runner");
        }
        let scratch = TempDir::with_prefix("pinnace-controller-").expect("a temporary folder");
        let (metrics, health) = (Self::free_address(), Self::free_address());
        let mut defaults = program.flags(&scratch);
        defaults.push(format!("--metrics-addr={metrics}"));
        defaults.push(format!("--health-addr={health}"));
        let log = File::create(scratch.path().join("log")).expect("a log file");
        let process = Command::new(executable)
            .args(overridden(&defaults, flags))
            .env("KUBECONFIG", cluster.kubeconfig())
            .env("RUNTIME_NAMESPACE", namespace)
            .env("TMPDIR", scratch.path())
            .envs(environment.iter().copied())
            .stdin(Stdio::null())
            .stdout(log.try_clone().expect("a log file"))
            .stderr(log)
            .process_group(0)
            .spawn()
            .unwrap_or_else(|error| panic!("cannot run {}: {error}", executable.display()));
        // Its input closes when this process ends. The group holds the controller and its runners.
        let reaper = Command::new("bash")
            .args(["-c", r#"read -r _; kill -KILL -- "-$0""#])
            .arg(process.id().to_string())
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()
            .expect("bash");
        Self {
            process: Mutex::new(process),
            reaper,
            scratch,
            metrics,
            health,
        }
    }

    /// A free loopback address, below the ports that the kernel gives to outgoing connections.
    pub fn free_address() -> String {
        static NEXT: AtomicU32 = AtomicU32::new(0);
        let base = std::process::id() * 997 % 9000;
        let candidates = std::iter::repeat_with(|| NEXT.fetch_add(1, Ordering::Relaxed));
        candidates
            .take(9000)
            .map(|offset| format!("127.0.0.1:{}", 11000 + (base + offset) % 9000))
            .find(|address| TcpListener::bind(address).is_ok())
            .expect("a free port")
    }

    /// Its process ID.
    pub fn id(&self) -> u32 {
        self.process.lock().expect("a lock").id()
    }

    /// All that it has printed.
    pub fn log(&self) -> String {
        let bytes = fs::read(self.scratch.path().join("log")).expect("the log file");
        String::from_utf8_lossy(&bytes).into_owned()
    }

    /// Waits for a JSON log line that passes `accept`.
    pub fn wait_log(&self, what: &str, accept: impl Fn(&Object) -> bool) -> Object {
        eventually(what, || {
            let log = self.log();
            let lines = log.lines().filter_map(|l| serde_json::from_str(l).ok());
            lines.map(Object).find(&accept)
        })
    }

    /// Its metrics, once it serves them.
    pub fn metrics(&self) -> String {
        self.fetch(&self.metrics, "/metrics")
    }

    /// Waits until a probe such as `/readyz` passes.
    pub fn wait_probe(&self, path: &str) {
        self.fetch(&self.health, path);
    }

    /// Sends SIGTERM and waits for the exit.
    pub fn stop(&self) -> ExitStatus {
        self.signal("TERM");
        self.wait_exit()
    }

    /// Sends SIGKILL and waits for the exit.
    pub fn kill(&self) {
        self.signal("KILL");
        self.wait_exit();
    }

    /// Sends a signal by name, if it still runs.
    pub fn signal(&self, name: &str) {
        if self.exit_status().is_none() {
            let id = self.id().to_string();
            Tool::new("bash").run(&["-c", r#"kill -s "$0" "$1""#, name, &id]);
        }
    }

    /// Waits for it to exit.
    pub fn wait_exit(&self) -> ExitStatus {
        eventually("the controller to exit", || self.exit_status())
    }

    /// How it ended, if it has.
    pub fn exit_status(&self) -> Option<ExitStatus> {
        let mut process = self.process.lock().expect("a lock");
        process.try_wait().expect("a child process")
    }

    fn fetch(&self, address: &str, path: &str) -> String {
        let url = format!("http://{address}{path}");
        eventually(&url, || {
            assert_eq!(self.exit_status(), None, "the controller has exited");
            let url = url.clone();
            block(async move {
                let client = reqwest::Client::builder().no_proxy().tls_certs_only([]);
                let reply = client.build()?.get(url).send().await?;
                reply.error_for_status()?.text().await
            })
            .ok()
        })
    }
}

impl Drop for Controller {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let log = self.log();
            let lines: Vec<_> = log.lines().collect();
            let tail = lines[lines.len().saturating_sub(12)..].join("\n");
            eprintln!("--- the controller's last log lines\n{tail}");
        }
        if let Some(mut input) = self.reaper.stdin.take() {
            let _ = writeln!(input);
        }
        let _ = self.reaper.wait();
        if let Ok(process) = self.process.get_mut() {
            let _ = process.wait();
        }
    }
}

/// `flags`, after those of `defaults` that they do not name. `--name=` only drops a default.
pub(crate) fn overridden<'a>(defaults: &'a [String], flags: &[&'a str]) -> Vec<&'a str> {
    let name = |flag: &'a str| flag.split('=').next();
    let kept = defaults.iter().map(String::as_str);
    let kept = kept.filter(|default| flags.iter().all(|flag| name(flag) != name(default)));
    let given = flags.iter().copied().filter(|flag| !flag.ends_with('='));
    kept.chain(given).collect()
}
