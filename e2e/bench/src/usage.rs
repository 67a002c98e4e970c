//! The memory and processor time of the contender and of the cluster, read from `/proc`.

use std::{
    fs,
    ops::{Add, Sub},
    sync::mpsc::{self, RecvTimeoutError},
    thread::JoinHandle,
    time::Duration,
};

use crate::stage::Stage;

const PERIOD: Duration = Duration::from_millis(500);
/// The processes that `e2e/cluster` starts. Pods descend from the first.
const CLUSTER: [&str; 8] = [
    "init",
    "etcd",
    "apiserver",
    "controller-manager",
    "scheduler",
    "containerd",
    "kubelet",
    "proxy",
];
/// Linux's `USER_HZ`.
const TICKS_PER_SECOND: f64 = 100.0;

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Controller,
    Runner,
    /// With etcd.
    ApiServer,
    /// The rest of Kubernetes.
    Bystander,
}

/// The processes of this program and of its cluster.
pub struct Family(Vec<String>);

/// Processor time, in seconds.
#[derive(Clone, Copy, Default)]
pub struct Work {
    pub contender: f64,
    pub api_server: f64,
    pub bystanders: f64,
}

/// Peaks, in MiB.
#[derive(Clone, Copy, Default)]
pub struct Peaks {
    pub controller: f64,
    pub largest_runner: f64,
    /// Pages that runners share count once.
    pub together: f64,
}

pub struct Gauge {
    stop: mpsc::Sender<()>,
    thread: JoinHandle<Peaks>,
}

fn read(process: &str, file: &str) -> String {
    fs::read_to_string(format!("/proc/{process}/{file}")).unwrap_or_default()
}

fn field(process: &str, file: &str, name: &str) -> Option<String> {
    let text = read(process, file);
    let line = text.lines().find_map(|line| line.strip_prefix(name))?;
    Some(line.split_whitespace().next()?.to_owned())
}

fn mebibytes(process: &str, file: &str, name: &str) -> f64 {
    let kib = field(process, file, name).and_then(|kib| kib.parse().ok());
    kib.unwrap_or(0.0) / 1024.0
}

/// In user and kernel mode, which are the 12th and 13th fields after the name.
fn seconds(process: &str) -> f64 {
    let stat = read(process, "stat");
    let fields = stat.rsplit(") ").next().unwrap_or_default().split(' ');
    let ticks = fields.skip(11).take(2).flat_map(str::parse::<f64>);
    ticks.sum::<f64>() / TICKS_PER_SECOND
}

impl Family {
    pub fn of(stage: &Stage) -> Self {
        let cluster = CLUSTER.map(|name| stage.process(name));
        Self([&cluster[..], &[std::process::id().to_string()]].concat())
    }

    fn members(&self) -> impl Iterator<Item = (String, Role)> {
        let entries = fs::read_dir("/proc").expect("/proc").flatten();
        entries.filter_map(|entry| {
            let process = entry.file_name().into_string().ok()?;
            let role = match read(&process, "comm").trim() {
                "pinnace-manager" | "helm-controller" => Role::Controller,
                "pinnace-runner" => Role::Runner,
                "kube-apiserver" | "etcd" => Role::ApiServer,
                name if name.starts_with("kube") || name == "containerd" => Role::Bystander,
                _ => return None,
            };
            let parent = |child: &String| field(child, "status", "PPid:");
            let mut lineage = std::iter::successors(Some(process.clone()), parent);
            let is_ours = lineage.any(|ancestor| self.0.contains(&ancestor));
            is_ours.then_some((process, role))
        })
    }

    /// So far. A process that has ended no longer counts.
    pub fn work(&self) -> Work {
        let mut work = Work::default();
        for (process, role) in self.members() {
            *match role {
                Role::Controller | Role::Runner => &mut work.contender,
                Role::ApiServer => &mut work.api_server,
                Role::Bystander => &mut work.bystanders,
            } += seconds(&process);
        }
        work
    }

    fn sample(&self, peaks: &mut Peaks) {
        let mut together = 0.0;
        for (process, role) in self.members() {
            let peak = match role {
                Role::Controller => &mut peaks.controller,
                Role::Runner => &mut peaks.largest_runner,
                Role::ApiServer | Role::Bystander => continue,
            };
            *peak = peak.max(mebibytes(&process, "status", "VmHWM:"));
            together += mebibytes(&process, "smaps_rollup", "Pss:");
        }
        peaks.together = peaks.together.max(together).max(peaks.controller);
    }
}

impl Work {
    fn combine(self, other: Self, sign: f64) -> Self {
        Self {
            contender: self.contender + sign * other.contender,
            api_server: self.api_server + sign * other.api_server,
            bystanders: self.bystanders + sign * other.bystanders,
        }
    }
}

impl Add for Work {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        self.combine(other, 1.0)
    }
}

impl Sub for Work {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self.combine(other, -1.0)
    }
}

impl Gauge {
    pub fn start(stage: &Stage) -> Self {
        let family = Family::of(stage);
        let (stop, stopped) = mpsc::channel();
        let thread = std::thread::spawn(move || {
            let mut peaks = Peaks::default();
            loop {
                let last = stopped.recv_timeout(PERIOD) != Err(RecvTimeoutError::Timeout);
                family.sample(&mut peaks);
                if last {
                    return peaks;
                }
            }
        });
        Self { stop, thread }
    }

    pub fn finish(self) -> Peaks {
        drop(self.stop);
        self.thread.join().expect("the sampler's peaks")
    }
}
