//! The ways of making a release that are compared.

use std::{
    sync::Mutex,
    time::{Duration, Instant},
};

use clap::ValueEnum;
use pinnace_e2e::{Cluster, Controller, Program, Tool, eventually, kind, repository};

use crate::{
    floor::Writes,
    releases::Wanted,
    stage::{SYSTEM, Stage, total},
};

const MANAGER: &str = "app.kubernetes.io/component=manager";

/// In the order of the table's columns.
#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum Entrant {
    Pinnace,
    #[value(name = "helm-controller")]
    Peer,
    Helm,
    Floor,
}

#[derive(Clone, Copy)]
pub struct Contender {
    pub entrant: Entrant,
    /// How many releases a rival makes at once. Pinnace keeps its defaults.
    pub at_once: usize,
}

/// A contender at work on a stage.
pub struct Running<'a> {
    stage: &'a Stage,
    contender: Contender,
    peer: Option<Controller>,
}

impl Entrant {
    pub fn is_controller(self) -> bool {
        matches!(self, Self::Pinnace | Self::Peer)
    }

    pub fn at(self, at_once: usize) -> Contender {
        Contender {
            entrant: self,
            at_once,
        }
    }
}

impl Contender {
    pub fn start(self, stage: &Stage) -> Running<'_> {
        let mut running = Running {
            stage,
            contender: self,
            peer: None,
        };
        match self.entrant {
            Entrant::Pinnace => {
                let programs = std::env::current_exe()
                    .expect("this program's path")
                    .with_file_name("");
                let install =
                    Tool::new(repository("e2e/install")).env("PINNACE_BINARIES", programs);
                install.run(&[&stage.dir.to_string_lossy()]);
            }
            Entrant::Peer => running.peer = Some(start_peer(stage, self.at_once)),
            Entrant::Helm | Entrant::Floor => {}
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
        match self.contender.entrant {
            Entrant::Pinnace | Entrant::Peer => self.stage.declare(releases),
            Entrant::Floor => writes.send(self.stage, releases, revision, self.contender.at_once),
            Entrant::Helm => {
                let verb = if revision == 1 { "install" } else { "upgrade" };
                let archive = writes.archive.to_string_lossy();
                self.helm(releases, |release| {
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
        match self.contender.entrant {
            Entrant::Pinnace | Entrant::Peer => self.stage.withdraw(releases),
            Entrant::Floor => writes.delete(self.stage, releases),
            Entrant::Helm => self.helm(releases, |release| {
                vec!["uninstall".to_owned(), release.name.clone()]
            }),
        }
    }

    fn helm(
        &self,
        releases: &[Wanted],
        arguments: impl Fn(&Wanted) -> Vec<String> + Sync,
    ) -> Duration {
        let (queue, cluster, start) = (
            Mutex::new(releases.iter()),
            &self.stage.cluster,
            Instant::now(),
        );
        let next = || queue.lock().expect("a lock").next();
        std::thread::scope(|scope| {
            for _ in 0..self.contender.at_once {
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
        match self.contender.entrant {
            Entrant::Peer => self.peer = Some(start_peer(self.stage, self.contender.at_once)),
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

    fn stop(&mut self) {
        if self.contender.entrant == Entrant::Pinnace {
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
