//! Compares `pinnace template` with `helm template` in output, time and peak memory.
//!
//! `cargo bench -p pinnace --bench render -- FOLDER` takes a folder of charts; without one it uses
//! the test cases. It needs `helm` and GNU `time` on the path, and fails if any output differs.

#[path = "../tests/template/compare.rs"]
mod compare;

use std::path::Path;
use std::process::Output;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use compare::{Case, HELM, PINNACE};

const SLOWEST_SHOWN: usize = 10;

struct Run {
    output: Output,
    seconds: f64,
    peak_kib: f64,
}

fn main() -> Result<()> {
    let folder = std::env::args()
        .skip(1)
        .find(|argument| !argument.starts_with("--"));
    let folder =
        folder.unwrap_or_else(|| concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cases").to_owned());
    let cases = Case::find(Path::new(&folder));
    let (mut differing, mut speeds, mut memory) = (0, Vec::new(), Vec::new());
    for case in &cases {
        let (helm, ours) = (measure(case, HELM)?, measure(case, PINNACE)?);
        if let Some(difference) = case.difference(&helm.output, &ours.output) {
            differing += 1;
            println!("{} differs: {difference}", case.name);
        } else if helm.output.status.success() {
            speeds.push((helm.seconds / ours.seconds, &case.name));
            memory.push(ours.peak_kib / helm.peak_kib);
        }
    }
    ensure!(
        !speeds.is_empty(),
        "nothing in {folder} rendered; give an absolute path to a folder of charts"
    );
    speeds.sort_by(|a, b| a.0.total_cmp(&b.0));
    for (speed, name) in speeds.iter().take(SLOWEST_SHOWN) {
        println!("{speed:5.1}x  {name}");
    }
    println!(
        "{} of {} cases agree; {:.1}x Helm's speed, {:.2} of its memory",
        cases.len() - differing,
        cases.len(),
        geometric_mean(speeds.iter().map(|(speed, _)| *speed)),
        geometric_mean(memory.into_iter()),
    );
    ensure!(differing == 0, "{differing} cases differ");
    Ok(())
}

fn measure(case: &Case, program: &str) -> Result<Run> {
    let start = Instant::now();
    let output = case.run(&["time", "--quiet", "--format=%M", program]);
    let seconds = start.elapsed().as_secs_f64();
    let report = String::from_utf8_lossy(&output.stderr);
    let peak_kib = report.lines().last().and_then(|line| line.parse().ok());
    let peak_kib = peak_kib.with_context(|| format!("GNU time gave no peak memory: {report}"))?;
    Ok(Run {
        output,
        seconds,
        peak_kib,
    })
}

fn geometric_mean(ratios: impl Iterator<Item = f64>) -> f64 {
    let (sum, count) = ratios.fold((0.0, 0.0), |(sum, count), ratio| {
        (sum + ratio.ln(), count + 1.0)
    });
    (sum / count).exp()
}
