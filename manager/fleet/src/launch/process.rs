//! A runner as a child of the manager.

use std::{
    io,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr},
    path::{Path, PathBuf},
    process::{ExitStatus, Stdio},
    time::Duration,
};

use pinnace_proto::environment;
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, BufReader},
    process::{Child, ChildStderr, ChildStdout, Command},
};

use super::Supervision;
use crate::{LossCause, ReservationError, Shared, StartCause};

/// How long a child has to mark its record failed once it is told to stop.
const GRACE: Duration = Duration::from_secs(20);

/// All that a child gets of the manager's environment, which may name the manager's credentials.
const INHERITED: [&str; 5] = [
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "NO_PROXY",
    "SSL_CERT_DIR",
    "SSL_CERT_FILE",
];

/// Runs the runner until it exits.
pub(super) async fn run(shared: &Shared, runner: &Supervision) -> Result<(), ReservationError> {
    let failed = |step: &str, error| StartCause::Other.because(format!("cannot {step}: {error}"));
    let program = program(shared).map_err(|error| failed("find the runner's program", error))?;
    let scratch = tempfile::tempdir().map_err(|error| failed("make a folder", error))?;
    let child = spawn(shared, runner, &program, scratch.path());
    let mut child = child.map_err(|error| failed(&format!("run {}", program.display()), error))?;
    let (log, output) = (child.stderr.take(), child.stdout.take());
    let (status, (), cause) = tokio::join!(
        wait(shared, runner, child),
        relay(runner, log),
        cause_of_exit(output)
    );
    let status = status.map_err(|error| failed("follow the runner", error))?;
    let (mut roster, name) = (shared.roster(), &runner.identity.name);
    roster.exited((shared.namespace.clone(), name.clone()));
    roster.lost(
        name,
        LossCause::Exited,
        &format!("ended with {status}{cause}"),
    );
    Ok(())
}

fn program(shared: &Shared) -> io::Result<PathBuf> {
    match &shared.options.runner_binary {
        Some(program) => Ok(program.clone()),
        None => Ok(std::env::current_exe()?.with_file_name("pinnace-runner")),
    }
}

fn spawn(
    shared: &Shared,
    runner: &Supervision,
    program: &Path,
    scratch: &Path,
) -> io::Result<Child> {
    let ip = match shared.listening.ip() {
        IpAddr::V4(Ipv4Addr::UNSPECIFIED) | IpAddr::V6(Ipv6Addr::UNSPECIFIED) => {
            Ipv4Addr::LOCALHOST.into()
        }
        ip => ip,
    };
    let manager = SocketAddr::new(ip, shared.listening.port());
    let is_inherited = |name: &str| INHERITED.iter().any(|it| it.eq_ignore_ascii_case(name));
    let inherited = std::env::vars_os().filter(|(name, _)| name.to_str().is_some_and(is_inherited));
    Command::new(program)
        .env_clear()
        .envs(inherited)
        .env(environment::NAME, &runner.identity.name)
        .env(environment::MANAGER, manager.to_string())
        .env(environment::AUTHORITIES, &shared.trust().bundle)
        .env(environment::TOKEN, runner.token.as_deref().unwrap_or(""))
        .env(environment::SCRATCH, scratch)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
}

/// Puts the child's log, which it has redacted, into the manager's.
async fn relay(runner: &Supervision, log: Option<ChildStderr>) {
    let Some(log) = log else { return };
    let mut lines = BufReader::new(log).lines();
    while let Ok(Some(line)) = lines.next_line().await {
        tracing::debug!(runner = runner.identity.name, "{line}");
    }
}

/// A child's only output is the error that it exits with. Returns that as the end of a sentence.
async fn cause_of_exit(output: Option<ChildStdout>) -> String {
    let mut cause = String::new();
    if let Some(mut output) = output {
        drop(output.read_to_string(&mut cause).await);
    }
    match cause.trim() {
        "" => String::new(),
        cause => format!(": {cause}"),
    }
}

/// Closing its standard input tells the child to stop, and so does the manager's death.
async fn wait(shared: &Shared, runner: &Supervision, mut child: Child) -> io::Result<ExitStatus> {
    let lifeline = child.stdin.take();
    tokio::select! {
        status = child.wait() => return status,
        () = runner.retired.cancelled() => drop(lifeline),
        () = shared.shutdown.cancelled() => drop(lifeline),
    }
    if tokio::time::timeout(GRACE, child.wait()).await.is_err() {
        child.start_kill()?;
    }
    child.wait().await
}
