//! Samples the resident memory of the controller and its runners.

use std::{
    fs,
    sync::mpsc::{self, RecvTimeoutError},
    thread::JoinHandle,
    time::Duration,
};

use crate::stage::Stage;

const PERIOD: Duration = Duration::from_millis(500);

/// Peaks, in MiB.
#[derive(Clone, Copy, Default)]
pub struct Peaks {
    pub controller: f64,
    pub largest_runner: f64,
    /// Pages that runners share count once for each.
    pub together: f64,
}

pub struct Gauge {
    stop: mpsc::Sender<()>,
    thread: JoinHandle<Peaks>,
}

fn field(process: &str, name: &str) -> Option<String> {
    let status = fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    Some(
        status
            .lines()
            .find_map(|line| line.strip_prefix(name))?
            .split_whitespace()
            .next()?
            .to_owned(),
    )
}

fn mebibytes(process: &str, name: &str) -> f64 {
    field(process, name)
        .and_then(|kib| kib.parse().ok())
        .unwrap_or(0.0)
        / 1024.0
}

fn sample(ancestors: &[String], peaks: &mut Peaks) {
    let mut together = 0.0;
    for entry in fs::read_dir("/proc").expect("/proc").flatten() {
        let process = entry.file_name().to_string_lossy().into_owned();
        let peak = match fs::read_to_string(entry.path().join("comm"))
            .unwrap_or_default()
            .trim()
        {
            "pinnace-manager" | "helm-controller" => &mut peaks.controller,
            "pinnace-runner" => &mut peaks.largest_runner,
            _ => continue,
        };
        let mut lineage =
            std::iter::successors(Some(process.clone()), |child| field(child, "PPid:"));
        if lineage.any(|parent| ancestors.contains(&parent)) {
            *peak = peak.max(mebibytes(&process, "VmHWM:"));
            together += mebibytes(&process, "VmRSS:");
        }
    }
    peaks.together = peaks.together.max(together).max(peaks.controller);
}

impl Gauge {
    /// Counts only the processes of this program and of its cluster.
    pub fn start(stage: &Stage) -> Self {
        let ancestors = [std::process::id().to_string(), stage.process("init")];
        let (stop, stopped) = mpsc::channel();
        let thread = std::thread::spawn(move || {
            let mut peaks = Peaks::default();
            loop {
                let last = stopped.recv_timeout(PERIOD) != Err(RecvTimeoutError::Timeout);
                sample(&ancestors, &mut peaks);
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
