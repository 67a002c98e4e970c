//! The environment variables through which the manager tells a new runner how to reach it.

/// The runner's name.
pub const NAME: &str = "PINNACE_RUNNER";
/// The manager's address, as `host:port`.
pub const MANAGER: &str = "PINNACE_MANAGER";
/// The CAs that may sign the manager's certificate, as PEM.
pub const AUTHORITIES: &str = "PINNACE_AUTHORITIES";
/// In a pod: the file that holds the enrolment token.
pub const TOKEN_FILE: &str = "PINNACE_TOKEN_FILE";
/// In a child process: the enrolment token. Such a runner stops when its standard input closes.
pub const TOKEN: &str = "PINNACE_TOKEN";
/// A folder of the runner's own, for a token that the manager issues.
pub const SCRATCH: &str = "PINNACE_SCRATCH";
