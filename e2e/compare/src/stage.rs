//! One API server with no node, and the controllers that serve every history on it.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};

use parking_lot::{Condvar, Mutex};
use pinnace_e2e::{ControlPlane, Controller, Object, Program, Server, kind};
use serde_json::json;

use crate::site::{CLAIM, DATABASE, GROUP, Site, crd};

/// The label that routes a HelmRelease to one of the controllers.
pub const ROUTE: &str = "compare.pinnace.dev/controller";

/// An object, with whether it was deleted.
pub type Event = (Object, bool);

/// One of the controller processes.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Route {
    Peer,
    Pinnace,
    /// Stands in for the peer when a history switches controller.
    SecondPinnace,
}

pub struct Stage {
    _watches: Vec<Box<dyn Send + Sync>>,
    controllers: HashMap<Route, Controller>,
    pub artifacts: Server,
    listeners: Arc<Mutex<HashMap<String, mpsc::Sender<Event>>>>,
    sites: AtomicUsize,
    vacancies: Mutex<usize>,
    vacated: Condvar,
    plane: ControlPlane,
}

/// The right to run on a site, and the changes that happen there.
pub struct Tenancy<'a> {
    pub stage: &'a Stage,
    pub site: Site,
    pub events: mpsc::Receiver<Event>,
}

impl Route {
    pub fn label(self) -> &'static str {
        match self {
            Self::Peer => "peer",
            Self::Pinnace => "pinnace",
            Self::SecondPinnace => "second",
        }
    }
}

impl Stage {
    /// Starts each of `programs`. At most `parallel` runs are under way at once.
    pub fn start(programs: &[(Route, PathBuf)], parallel: usize) -> Self {
        let plane = ControlPlane::without_controllers();
        let cluster = plane.cluster();
        pinnace_e2e::prepare(cluster);
        let anything = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
        let databases = crd(GROUP, DATABASE.kind, &anything, &json!({"status": {}}));
        cluster.install_crds(&[pinnace_e2e::helm_release_crd(), databases]);
        let pool = json!({"maxRunners": 4 * parallel + 100, "concurrency": parallel, "idleTimeout": "15s"});
        (cluster.api(kind::RUNNER_CLASS, "")).patch("default", &json!({"spec": {"pool": pool}}));
        let mut stage = Self {
            _watches: Vec::new(),
            controllers: HashMap::new(),
            artifacts: Server::loopback(),
            listeners: Arc::default(),
            sites: AtomicUsize::new(0),
            vacancies: Mutex::new(parallel),
            vacated: Condvar::new(),
            plane,
        };
        for (route, executable) in programs {
            let controller = stage.start_controller(*route, executable, parallel);
            stage.controllers.insert(*route, controller);
        }
        Self {
            _watches: stage.watch(),
            ..stage
        }
    }

    fn start_controller(&self, route: Route, executable: &Path, parallel: usize) -> Controller {
        let selector = format!("--watch-label-selector={ROUTE}={}", route.label());
        let concurrent = format!("--concurrent={}", parallel + 4);
        // No retry happens by itself: each is asked for, so that both sides get the same number.
        let mut flags = vec![
            &*selector,
            &*concurrent,
            "--min-retry-delay=1h",
            "--max-retry-delay=1h",
        ];
        let fleet = format!("--fleet-name={}", route.label());
        let cluster = self.plane.cluster();
        let namespace = cluster.namespace(route.label());
        let program = if route == Route::Peer {
            flags.extend([
                "--kube-api-qps=10000",
                "--kube-api-burst=10000",
                "--log-level=error",
            ]);
            Program::Peer
        } else {
            cluster.admin_account(&namespace, &format!("{}-admin", route.label()));
            flags.extend(["--trusted-namespaces=*", &fleet]);
            Program::Pinnace
        };
        let controller =
            Controller::start_from(executable, program, cluster, &namespace, &flags, &[]);
        controller.wait_probe("/readyz");
        controller
    }

    /// One watch for each kind serves all sites.
    fn watch(&self) -> Vec<Box<dyn Send + Sync>> {
        let kinds = [
            kind::HELM_RELEASE,
            kind::SECRET,
            kind::CONFIG_MAP,
            kind::POD,
            kind::DEPLOYMENT,
            CLAIM,
            DATABASE,
        ];
        let watch = |kind| {
            let listeners = self.listeners.clone();
            self.plane
                .cluster()
                .api(kind, "")
                .report_changes(move |change| {
                    let listeners = listeners.lock();
                    match change {
                        Ok(change) => {
                            if let Some(listener) = listeners.get(Site::name_of(&change.0)) {
                                let _ = listener.send(change);
                            }
                        }
                        Err(error) => {
                            // Later runs would wait in vain, and none could be trusted.
                            eprintln!("the watch on {} broke: {error}", kind.kind);
                            std::process::exit(2);
                        }
                    }
                })
        };
        kinds.into_iter().map(watch).collect()
    }

    pub fn controller(&self, route: Route) -> Option<&Controller> {
        self.controllers.get(&route)
    }

    /// Waits for a vacancy, and opens a new site.
    pub fn admit(&self) -> Tenancy<'_> {
        let mut vacancies = self.vacancies.lock();
        self.vacated.wait_while(&mut vacancies, |left| *left == 0);
        *vacancies -= 1;
        let name = format!("run{}", self.sites.fetch_add(1, Ordering::Relaxed));
        let (listener, events) = mpsc::channel();
        self.listeners.lock().insert(name.clone(), listener);
        let site = Site {
            cluster: self.plane.cluster().clone(),
            name,
        };
        Tenancy {
            stage: self,
            site,
            events,
        }
    }
}

impl Drop for Tenancy<'_> {
    fn drop(&mut self) {
        self.stage.listeners.lock().remove(&self.site.name);
        *self.stage.vacancies.lock() += 1;
        self.stage.vacated.notify_one();
    }
}
