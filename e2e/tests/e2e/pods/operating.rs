//! The verbs that install and remove Pinnace, on a cluster of their own.
//!
//! Each test's controllers watch only its namespace, so the tests run side by side.

mod installing;
mod switching;

use std::path::PathBuf;
use std::sync::LazyLock;

use pinnace_e2e::{Artifact, Case, Chart, Cluster, Object, Program, Server, Source, Tool};
use pinnace_e2e::{documents, kind, repository};

use crate::cli::pinnace;

struct Node {
    cluster: Cluster,
    artifacts: Server,
}

/// It has Flux's CRDs and Pinnace's images, and ends with this process.
static NODE: LazyLock<Node> = LazyLock::new(|| {
    let dir = tempfile::TempDir::with_prefix("pinnace-node-");
    let dir = dir.unwrap().keep();
    let images = tempfile::tempdir().unwrap();
    let text = |path: PathBuf| path.to_str().unwrap().to_owned();
    let (script, folder) = (Tool::new(repository("e2e/cluster")), text(dir.clone()));
    std::thread::scope(|scope| {
        scope.spawn(|| {
            let built = || Program::Pinnace.path().with_file_name("");
            let binaries = std::env::var_os("PINNACE_BINARIES").map_or_else(built, Into::into);
            Tool::new(repository("e2e/images"))
                .run(&[&text(binaries), &text(images.path().into())]);
        });
        let owner = std::process::id().to_string();
        script.run(&["up", &folder, "--node", "--owner", &owner]);
    });
    let [manager, runner] = ["manager.tar", "runner.tar"].map(|it| text(images.path().join(it)));
    script.run(&["load", &folder, &manager, &runner]);
    let cluster = Cluster::connect(&dir.join("kubeconfig"));
    cluster.install_flux_crds();
    let gate = std::fs::read_to_string(repository("e2e/charts/gate-crd.yaml")).unwrap();
    cluster.install_crds(&documents(&gate));
    let host = std::fs::read_to_string(dir.join("host")).unwrap();
    let artifacts = Server::on_first_free(&format!("{}:0", host.trim()));
    Node { cluster, artifacts }
});

/// A namespace with no controller, and the probe chart as the HelmChart `app`.
fn case(name: &str) -> Case {
    let case = Case::on(&NODE.cluster, name);
    let (cluster, namespace) = (case.cluster(), case.namespace());
    let source = Source::new(cluster, &NODE.artifacts, kind::HELM_CHART, namespace, "app");
    source.publish(&Artifact::of(&Chart::probe()));
    case
}

/// The flag that confines a Pinnace to the case's namespace.
fn confined(case: &Case) -> String {
    let class = case.namespace();
    format!(
        "--set=flags.watch-all-namespaces=false,defaultRunnerClass={class},\
         runnerClasses.default=null,runnerClasses.{class}.placement=Tenant"
    )
}

fn install(case: &Case) -> String {
    pinnace(case, &["install", &confined(case)]).succeeds()
}

/// The namespace's Deployments, as `name=replicas`.
fn deployments(case: &Case) -> String {
    let all = case.api(kind::DEPLOYMENT).list("").into_iter();
    let all = all.map(|it| format!("{}={}", it.name(), it.number("/spec/replicas")));
    all.collect::<Vec<_>>().join(" ")
}

/// Waits until no pod or Secret of any Pinnace is left.
fn assert_no_trace(case: &Case) {
    let pods = case.api(kind::POD);
    pods.wait_all("app.kubernetes.io/name=pinnace", "no pod", <[_]>::is_empty);
    let mut secrets = case.api(kind::SECRET).list("");
    secrets.retain(|secret| secret.name().contains("pinnace"));
    let names: Vec<_> = secrets.iter().map(Object::name).collect();
    assert_eq!(names, [""; 0]);
}
