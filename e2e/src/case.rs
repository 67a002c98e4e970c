//! One test's namespace, under a running controller.

use std::fs::File;
use std::panic::{AssertUnwindSafe, catch_unwind};

use serde_json::{Value, json};

use crate::controller::overridden;
use crate::shared_clusters::{
    HOSTED, HOSTED_ARTIFACTS, INSTALLED, INSTALLED_ARTIFACTS, INSTALLED_KUBECONFIG,
};
use crate::{Artifact, Chart, Cluster, Controller, Kind, Object, Objects, Program, Release};
use crate::{Server, Source, Tool, kind, merged};

/// A hosted controller watches only the HelmReleases that carry its case's namespace here.
const CASE_LABEL: &str = "e2e.pinnace.dev/case";

/// A fresh namespace with the account `deployer`, which is cluster-admin.
///
/// If the test panics, dropping it prints what the namespace holds.
pub struct Case {
    cluster: Cluster,
    artifacts: &'static Server,
    namespace: String,
    controller: Option<Controller>,
    /// Held on the installed cluster: shared, or exclusive.
    turn: Option<File>,
}

impl Case {
    /// Under the installed Pinnace, beside other tests. Where none is given, or
    /// `PINNACE_E2E_CONTROLLER` is set, it is [`Self::hosted`].
    pub fn new(name: &str) -> Self {
        let is_set = |variable| std::env::var_os(variable).is_some();
        if is_set(INSTALLED_KUBECONFIG) && !is_set("PINNACE_E2E_CONTROLLER") {
            Self::installed(name)
        } else {
            Self::hosted(name, &[])
        }
    }

    /// Under the installed Pinnace, beside other tests.
    pub fn installed(name: &str) -> Self {
        Self::taking_turn(name, File::lock_shared)
    }

    /// Under the installed Pinnace, while no other test of any process uses it.
    pub fn exclusive(name: &str) -> Self {
        Self::taking_turn(name, File::lock)
    }

    /// Under a controller process of its own, which runs in this namespace and so trusts it.
    pub fn hosted(name: &str, flags: &[&str]) -> Self {
        let mut case = Self::unattended(name);
        case.controller = Some(case.start(Program::under_test(), flags));
        case
    }

    /// On the control plane of hosted cases, with no controller until [`Self::start`].
    pub fn unattended(name: &str) -> Self {
        Self::on(HOSTED.cluster(), name)
    }

    /// On a control plane of the caller's, with no controller until [`Self::start`].
    pub fn on(cluster: &Cluster, name: &str) -> Self {
        Self::open(cluster, &HOSTED_ARTIFACTS, cluster.namespace(name), None)
    }

    /// As [`Self::on`], in a namespace of exactly this name.
    pub fn in_namespace(cluster: &Cluster, namespace: &str) -> Self {
        cluster.create_namespace(namespace);
        Self::open(cluster, &HOSTED_ARTIFACTS, namespace.to_owned(), None)
    }

    fn taking_turn(name: &str, lock: fn(&File) -> std::io::Result<()>) -> Self {
        let turn = File::open(INSTALLED.kubeconfig()).expect("the kubeconfig");
        lock(&turn).expect("a file lock");
        Self::open(
            &INSTALLED,
            &INSTALLED_ARTIFACTS,
            INSTALLED.namespace(name),
            Some(turn),
        )
    }

    fn open(
        cluster: &Cluster,
        artifacts: &'static Server,
        namespace: String,
        turn: Option<File>,
    ) -> Self {
        cluster.admin_account(&namespace, "deployer");
        Self {
            cluster: cluster.clone(),
            artifacts,
            namespace,
            controller: None,
            turn,
        }
    }

    /// Starts a controller for this case's HelmReleases. `--name=` drops a default flag.
    pub fn start(&self, program: Program, flags: &[&str]) -> Controller {
        self.start_with(program, flags, &[])
    }

    /// As [`Self::start`], with further environment variables.
    pub fn start_with(&self, program: Program, flags: &[&str], env: &[(&str, &str)]) -> Controller {
        let mut defaults = vec![
            format!("--watch-label-selector={}", self.selector()),
            "--feature-gates=ExternalArtifact=true".into(),
            "--min-retry-delay=200ms".into(),
            "--max-retry-delay=2s".into(),
        ];
        if program.is_pinnace() {
            defaults.push(format!("--artifact-hosts={}", self.artifacts.address()));
        }
        let flags = overridden(&defaults, flags);
        Controller::start_with(program, &self.cluster, &self.namespace, &flags, env)
    }

    /// The controller of a hosted case.
    pub fn controller(&self) -> &Controller {
        self.controller.as_ref().expect("a hosted case")
    }

    /// The label selector that matches this case's HelmReleases.
    pub fn selector(&self) -> String {
        format!("{CASE_LABEL}={}", self.namespace)
    }

    /// The namespace's name.
    pub fn namespace(&self) -> &str {
        &self.namespace
    }

    /// The cluster that it is in.
    pub fn cluster(&self) -> &Cluster {
        &self.cluster
    }

    /// The server behind its sources.
    pub fn artifacts(&self) -> &'static Server {
        self.artifacts
    }

    /// The namespace's objects of a kind.
    pub fn api(&self, kind: Kind) -> Objects {
        self.cluster.api(kind, &self.namespace)
    }

    /// Applies an object, in this namespace unless it names another.
    #[track_caller]
    pub fn apply(&self, mut object: Value) -> Object {
        if object["metadata"]["namespace"].is_null() {
            object["metadata"]["namespace"] = self.namespace().into();
        }
        self.cluster.apply(&object)
    }

    /// Helm 4, in this namespace.
    pub fn helm(&self) -> Tool {
        self.cluster.helm(&self.namespace)
    }

    /// Helm 3, in this namespace.
    pub fn helm3(&self) -> Tool {
        self.cluster.helm3(&self.namespace)
    }

    /// The Flux command line, in this namespace.
    pub fn flux(&self) -> Tool {
        self.cluster.flux(&self.namespace)
    }

    /// kubectl, in this namespace.
    pub fn kubectl(&self) -> Tool {
        self.cluster.kubectl(&self.namespace)
    }

    /// A source in this namespace, which need not exist yet.
    pub fn source(&self, kind: Kind, name: &str) -> Source {
        self.source_in(&self.namespace, kind, name)
    }

    /// A source in any namespace.
    pub fn source_in(&self, namespace: &str, kind: Kind, name: &str) -> Source {
        Source::new(&self.cluster, self.artifacts, kind, namespace, name)
    }

    /// Serves `chart` from the HelmChart `name`, in place of any earlier one.
    pub fn publish(&self, name: &str, chart: &Chart) -> Object {
        let source = self.source(kind::HELM_CHART, name);
        source.publish(&Artifact::of(chart))
    }

    /// Publishes `chart` as `name`, and declares a HelmRelease of it.
    #[track_caller]
    pub fn release(&self, name: &str, chart: &Chart, spec: Value) -> Release {
        self.publish(name, chart);
        self.declare(name, spec)
    }

    /// Creates the HelmRelease of [`Self::manifest`].
    #[track_caller]
    pub fn declare(&self, name: &str, spec: Value) -> Release {
        self.create(self.manifest(name, spec))
    }

    /// Creates a HelmRelease from its whole manifest.
    #[track_caller]
    pub fn create(&self, manifest: Value) -> Release {
        Release::new(&self.cluster, &self.apply(manifest))
    }

    /// A HelmRelease of the HelmChart `name`, deployed as `deployer`, with `spec` merged over that.
    pub fn manifest(&self, name: &str, mut spec: Value) -> Value {
        // Values are not merged, since null means something there.
        let values = spec.as_object_mut().and_then(|spec| spec.remove("values"));
        let defaults = json!({
            "interval": "1h", "serviceAccountName": "deployer",
            "chartRef": {"kind": "HelmChart", "name": name},
        });
        let mut spec = merged(defaults, &spec);
        if let Some(values) = values {
            spec["values"] = values;
        }
        json!({
            "apiVersion": kind::HELM_RELEASE.api_version, "kind": kind::HELM_RELEASE.kind,
            "metadata": {"name": name, "labels": {CASE_LABEL: self.namespace}},
            "spec": spec,
        })
    }

    /// Lets the Gate `name` become ready, once its `spec.round` is `round`.
    #[track_caller]
    pub fn open_gate(&self, name: &str, round: i64) {
        let gate = self.wait_gate(name, round);
        let status = json!({"status": {"observedGeneration": gate["metadata"]["generation"]}});
        self.api(kind::GATE).patch_status(name, &status);
    }

    /// Waits until a release has applied the Gate `name` at `round`.
    #[track_caller]
    pub fn wait_gate(&self, name: &str, round: i64) -> Object {
        let gates = self.api(kind::GATE);
        gates.wait(name, "the round", |g| g.number("/spec/round") == round)
    }

    fn describe(&self) {
        eprintln!("--- namespace {}", self.namespace);
        for release in self.api(kind::HELM_RELEASE).list("") {
            eprintln!("HelmRelease {}: {}", release.name(), release["status"]);
        }
        for pod in self.api(kind::POD).list("") {
            eprintln!("Pod {}: {}", pod.name(), pod.text("/status/phase"));
        }
        for event in self.api(kind::EVENT).list("") {
            let [object, reason, message] =
                ["/involvedObject/name", "/reason", "/message"].map(|field| event.text(field));
            eprintln!("Event {object} {reason}: {message}");
        }
        if self.turn.is_some() {
            let selector = "--selector=app.kubernetes.io/component=manager";
            let kubectl = self.cluster.kubectl("flux-system");
            let log = kubectl.try_run(&["logs", selector, "--tail=5000"]);
            let log = log.unwrap_or_default();
            for line in log.lines().filter(|line| line.contains(&self.namespace)) {
                eprintln!("{line}");
            }
        }
    }

    /// Keeps releases that never settle from taking runners from later tests.
    fn suspend_all(&self) {
        let releases = self.api(kind::HELM_RELEASE);
        for release in releases.list("").iter().filter(|r| !r.is_ready()) {
            releases.patch(release.name(), &json!({"spec": {"suspend": true}}));
        }
    }
}

impl Drop for Case {
    fn drop(&mut self) {
        let failed = std::thread::panicking();
        // The cluster may be what broke, and a panic that left `drop` would abort the other tests.
        let _ = catch_unwind(AssertUnwindSafe(|| {
            if failed {
                self.describe();
            }
            if self.turn.is_some() {
                self.suspend_all();
            }
        }));
    }
}
