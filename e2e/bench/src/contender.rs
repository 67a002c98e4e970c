//! The ways of making a release that are compared.

use std::{
    sync::Mutex,
    time::{Duration, Instant},
};

use pinnace_e2e::{Cluster, Controller, Program, Tool, eventually, kind, repository};

use crate::{
    floor::Writes,
    releases::Wanted,
    stage::{SYSTEM, Stage, total},
};

const MANAGER: &str = "app.kubernetes.io/component=manager";

/// A contender and, for the rivals, how many releases it makes at once.
#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub enum Contender {
    Pinnace,
    Peer(usize),
    Helm(usize),
    Floor(usize),
}

/// A contender at work on a stage.
pub struct Running<'a> {
    stage: &'a Stage,
    contender: Contender,
    peer: Option<Controller>,
}

impl Contender {
    pub fn name(self) -> &'static str {
        match self {
            Self::Pinnace => "Pinnace",
            Self::Peer(_) => "helm-controller",
            Self::Helm(_) => "helm",
            Self::Floor(_) => "floor",
        }
    }

    pub fn is_controller(self) -> bool {
        matches!(self, Self::Pinnace | Self::Peer(_))
    }

    pub fn start(self, stage: &Stage) -> Running<'_> {
        let mut running = Running {
            stage,
            contender: self,
            peer: None,
        };
        match self {
            Self::Pinnace => {
                let programs = std::env::current_exe()
                    .expect("this program's path")
                    .with_file_name("");
                let install =
                    Tool::new(repository("e2e/install")).env("PINNACE_BINARIES", programs);
                install.run(&[&stage.dir.to_string_lossy()]);
            }
            Self::Peer(at_once) => running.peer = Some(start_peer(stage, at_once)),
            Self::Helm(_) | Self::Floor(_) => {}
        }
        running
    }
}

/// The peer runs as a service account, as Pinnace does, so that the server treats and counts both alike.
fn start_peer(stage: &Stage, at_once: usize) -> Controller {
    let path = stage.dir.join("peer.kubeconfig");
    if !path.exists() {
        stage.cluster.admin_account(SYSTEM, "helm-controller");
        let token = stage.cluster.kubectl(SYSTEM).run(&[
            "create",
            "token",
            "helm-controller",
            "--duration=24h",
        ]);
        std::fs::copy(stage.cluster.kubeconfig(), &path).expect("a copy of the kubeconfig");
        let config = Tool::new("kubectl").env("KUBECONFIG", &path);
        config.run(&["config", "set-credentials", "peer", "--token", token.trim()]);
        config.run(&["config", "set-context", "--current", "--user=peer"]);
    }
    let concurrent = format!("--concurrent={at_once}");
    let flags = [
        &concurrent,
        "--kube-api-qps=10000",
        "--kube-api-burst=10000",
        "--requeue-dependency=",
    ];
    let peer = Controller::start(Program::Peer, &Cluster::connect(&path), SYSTEM, &flags);
    peer.wait_log("its workers", |line| {
        line.text("/msg") == "Starting workers"
    });
    peer
}

impl Running<'_> {
    /// Installs or upgrades. `writes` is what the floor sends for each release.
    pub fn release(&self, releases: &[Wanted], writes: &Writes, revision: u32) -> Duration {
        match self.contender {
            Contender::Pinnace | Contender::Peer(_) => self.stage.declare(releases),
            Contender::Floor(at_once) => writes.send(self.stage, releases, revision, at_once),
            Contender::Helm(at_once) => {
                let verb = if revision == 1 { "install" } else { "upgrade" };
                let archive = writes.archive.to_string_lossy();
                self.helm(releases, at_once, |release| {
                    let values = format!("--set-json={}", release.values);
                    // As controllers do by default: the model leaves behind what its chart marks to keep.
                    [verb, &release.name, &archive, &values, "--take-ownership"]
                        .map(str::to_owned)
                        .into()
                })
            }
        }
    }

    pub fn uninstall(&self, releases: &[Wanted], writes: &Writes) -> Duration {
        match self.contender {
            Contender::Pinnace | Contender::Peer(_) => self.stage.withdraw(releases),
            Contender::Floor(_) => writes.delete(self.stage, releases),
            Contender::Helm(at_once) => self.helm(releases, at_once, |release| {
                vec!["uninstall".to_owned(), release.name.clone()]
            }),
        }
    }

    fn helm(
        &self,
        releases: &[Wanted],
        at_once: usize,
        arguments: impl Fn(&Wanted) -> Vec<String> + Sync,
    ) -> Duration {
        let (queue, cluster, start) = (
            Mutex::new(releases.iter()),
            &self.stage.cluster,
            Instant::now(),
        );
        let next = || queue.lock().expect("a lock").next();
        std::thread::scope(|scope| {
            for _ in 0..at_once {
                scope.spawn(|| {
                    while let Some(release) = next() {
                        let arguments = arguments(release);
                        let arguments: Vec<_> = arguments
                            .iter()
                            .map(String::as_str)
                            .chain(release.wait.then_some("--wait"))
                            .collect();
                        cluster.helm(&release.namespace).run(&arguments);
                    }
                });
            }
        });
        start.elapsed()
    }

    /// Reconciles since the controller started, once it says.
    pub fn reconciles(&self) -> Option<f64> {
        let metrics = if let Some(peer) = &self.peer {
            peer.metrics()
        } else {
            let pods = self.stage.cluster.api(kind::POD, SYSTEM).list(MANAGER);
            let pod = pods
                .iter()
                .find(|pod| pod.text("/metadata/deletionTimestamp").is_empty())?;
            self.stage.read(&format!(
                "/api/v1/namespaces/{SYSTEM}/pods/{}:8080/proxy/metrics",
                pod.name()
            ))?
        };
        Some(total(&metrics, "controller_runtime_reconcile_total", ""))
    }

    /// Stops the controller, then times a new one until it has confirmed this many releases.
    pub fn restart(&mut self, releases: f64) -> Duration {
        self.stop();
        let start = Instant::now();
        match self.contender {
            Contender::Peer(at_once) => self.peer = Some(start_peer(self.stage, at_once)),
            _ => self.scale(1),
        }
        while self.reconciles().is_none_or(|done| done < releases) {
            assert!(
                start.elapsed() < Duration::from_hours(1),
                "the releases were never confirmed"
            );
            std::thread::sleep(start.elapsed() / 20 + Duration::from_millis(50));
        }
        start.elapsed()
    }

    pub fn stop(&mut self) {
        if self.contender == Contender::Pinnace {
            self.scale(0);
            let pods = self.stage.cluster.api(kind::POD, "");
            eventually("Pinnace's pods to go", || {
                pods.list("app.kubernetes.io/name=pinnace")
                    .is_empty()
                    .then_some(())
            });
        }
        self.peer = None;
    }

    fn scale(&self, replicas: u8) {
        let deployments = self
            .stage
            .cluster
            .collection("apps/v1", "Deployment", SYSTEM);
        deployments.patch(
            "pinnace",
            &serde_json::json!({"spec": {"replicas": replicas}}),
        );
    }
}
