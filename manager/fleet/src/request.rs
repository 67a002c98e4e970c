//! What is asked of the fleet, and why it may refuse.

/// The object that work is done for.
#[derive(Clone, Debug)]
pub struct ObjectRef {
    /// Its namespace.
    pub namespace: String,
    /// Its name.
    pub name: String,
    /// Its UID.
    pub uid: String,
}

/// A request for a runner.
#[derive(Clone, Debug)]
pub struct ReservationRequest {
    /// The release that it will work for.
    pub release: ObjectRef,
    /// The rights that it needs.
    pub authority: Authority,
    /// Whether the release's namespace is a trusted one.
    pub trusted: bool,
    /// The RunnerClass, or the default.
    pub class: Option<String>,
    /// Its place in the queue.
    pub urgency: Urgency,
}

/// The rights with which a release is worked on.
#[derive(Clone, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub enum Authority {
    /// Those of this account in the release's namespace.
    ServiceAccount(String),
    /// All. Such a runner never runs outside Pinnace's namespace.
    ClusterAdmin,
    /// None here: its jobs bring a kubeconfig.
    Remote {
        /// Equal for releases that may share a runner.
        identity: String,
    },
}

/// Changes go ahead of periodic work.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Urgency {
    /// The release's inputs changed, or someone asked.
    Change,
    /// A check, or a retry with the same inputs.
    Periodic,
}

/// Why a release gets no runner. The text is meant for its status.
#[derive(Clone, Debug, thiserror::Error)]
pub enum ReservationError {
    /// There is no such class.
    #[error(
        "RunnerClass '{class}' not found: an administrator can create it, or the annotation \
         pinnace.dev/runner-class can name another"
    )]
    ClassNotFound {
        /// The class's name.
        class: String,
    },
    /// The class does not list the namespace.
    #[error(
        "RunnerClass '{class}' is not open to namespace '{namespace}': an administrator can add \
         it to the class's spec.allowedNamespaces"
    )]
    ClassNotOpen {
        /// The class's name.
        class: String,
        /// The release's namespace.
        namespace: String,
    },
    /// The release's service account does not exist.
    #[error(
        "ServiceAccount '{namespace}/{name}' not found: create it, or name another in \
         spec.serviceAccountName"
    )]
    ServiceAccountMissing {
        /// The account's namespace.
        namespace: String,
        /// The account's name.
        name: String,
    },
    /// The namespace admits no new pod or token.
    #[error("namespace '{namespace}' is being deleted, so no runner can start for it")]
    NamespaceTerminating {
        /// The release's namespace.
        namespace: String,
    },
    /// A runner could not be started.
    #[error("cannot start a runner: {message}{}", cause.remedy())]
    Start {
        /// The kind of failure.
        cause: StartCause,
        /// What the cluster said.
        message: String,
    },
    /// The manager is stopping.
    #[error("the manager is shutting down")]
    Draining,
}

/// What stopped a runner from starting.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum StartCause {
    /// A ResourceQuota or LimitRange.
    Quota,
    /// Pod Security admission.
    PodSecurity,
    /// Another admission rule, or an invalid template.
    Admission,
    /// The image cannot be pulled or is of another version.
    Image,
    /// No node fits.
    Scheduling,
    /// It did not connect in time.
    Timeout,
    /// It ended before it connected.
    Crashed,
    /// Anything else, such as an API server that cannot be reached.
    Other,
}

impl StartCause {
    fn remedy(self) -> &'static str {
        match self {
            Self::Quota => {
                "; an administrator can raise the limit, or change the RunnerClass's resources or \
                 set its placement to System"
            }
            Self::PodSecurity | Self::Admission => {
                "; an administrator can change the RunnerClass's template or placement"
            }
            Self::Image => {
                "; an administrator can set the image or its pull secrets in the RunnerClass's \
                 template"
            }
            Self::Scheduling => {
                "; an administrator can change the RunnerClass's resources or scheduling rules"
            }
            Self::Timeout => {
                "; an administrator can check that network policies let runners reach the \
                 manager, or raise the RunnerClass's pool.startTimeout"
            }
            Self::Crashed | Self::Other => "",
        }
    }

    pub(crate) fn because(self, message: impl Into<String>) -> ReservationError {
        ReservationError::Start {
            cause: self,
            message: message.into(),
        }
    }
}
