//! The proof that a takeover changes nothing: the manager itself, run with `--dry-run`.
//!
//! It runs in the cluster as a release of its own, with the values that the real one will have. So
//! it applies the same rules with the same rights, and reaches the same sources and clusters.

use anyhow::{Context, Result, bail, ensure};
use futures::future::join_all;
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use kube::api::LogParams;
use pinnace_api::dry_run::{Finding, Line, Outcome};
use pinnace_record::Labels;
use serde_json::{Value, json};

use super::Shard;
use crate::connection::explain;
use crate::output::count;
use crate::printable;
use crate::system_namespace::chart::{Release, overlay};
use crate::system_namespace::installation::Installation;
use crate::system_namespace::workload::Workload;
use crate::system_namespace::{Seen, SystemNamespace};

/// Lines in which the end of the report is looked for; the manager's own log may follow it.
const TAIL: i64 = 50;

fn rehearsal_of(release: &str) -> String {
    format!("{release}-rehearsal")
}

/// Installs a shard's rehearsal, with no replica and nothing that the real release will own.
pub async fn set_up(system: &SystemNamespace, shard: &Shard<'_>) -> Result<()> {
    let name = rehearsal_of(&shard.release);
    let mut values = shard.values.clone();
    let mut class = values["defaultRunnerClass"]
        .as_str()
        .unwrap_or_default()
        .to_owned();
    let mut classes = json!({"default": null});
    // A class that the values do not describe is already in the cluster.
    if let spec @ Value::Object(_) = &values.remove("runnerClasses").unwrap_or_default()[&class] {
        class = format!("{name}.{}", system.namespace());
        classes[&class] = spec.clone();
    }
    for shared in ["tenants", "serviceMonitor", "dashboard"] {
        values.remove(shared);
    }
    let own = json!({
        "fullnameOverride": name, "replicas": 0, "flags": {"dry-run": true, "log-level": "error"},
        "defaultRunnerClass": class, "runnerClasses": classes,
    });
    overlay(&mut values, own);
    let release = Release::open(system, &name, Labels::new()).await?;
    release.unlock().await?;
    release.apply(values).await.map(drop)
}

/// Removes a rehearsal, if there is one.
pub async fn dismantle(system: &SystemNamespace, release: &str) {
    let name = rehearsal_of(release);
    let removal = async {
        let rehearsal = Installation::named(system, &name).await?;
        rehearsal.stop(system, false).await?;
        rehearsal.delete(system).await
    };
    if let Err(error) = removal.await {
        (system.console).warn(&format!(
            "cannot remove the dry run; `pinnace uninstall --name {name}` does: {}",
            explain(&error)
        ));
    }
}

/// Fails unless, in every shard, a runner starts and no release would be changed or obstructed.
pub async fn run(system: &SystemNamespace, shards: &[Shard<'_>]) -> Result<()> {
    let reports = join_all(shards.iter().map(|shard| rehearse(system, shard))).await;
    let mut findings = Vec::new();
    for report in reports {
        findings.extend(report?);
    }
    findings.sort_by(|a, b| (&a.namespace, &a.name).cmp(&(&b.namespace, &b.name)));
    let mut faults = Vec::new();
    for finding in &findings {
        let Finding {
            namespace,
            name,
            detail,
            ..
        } = finding;
        match finding.outcome {
            Outcome::Unchanged | Outcome::Suspended => {}
            Outcome::StillNotReady => {
                (system.console).warn(&format!(
                    "{namespace}/{name} would stay not Ready: {detail}"
                ));
            }
            Outcome::Obstructed => faults.push(format!("{namespace}/{name} would fail: {detail}")),
            Outcome::Changed => faults.push(format!("{namespace}/{name} would run: {detail}")),
        }
    }
    ensure!(
        faults.is_empty(),
        "the dry run found {}:\n  {}\nLet helm-controller settle each, mend it, or `flux suspend \
         helmrelease` it, and try again",
        count(faults.len(), "fault"),
        printable(&faults.join("\n  ")),
    );
    let suspended = findings
        .iter()
        .filter(|it| it.outcome == Outcome::Suspended);
    (system.console).done(&format!(
        "dry run of {} ({} suspended): none would be installed, upgraded, unlocked, rolled back or \
         uninstalled, and a runner started",
        count(findings.len(), "release"),
        suspended.count(),
    ));
    Ok(())
}

/// A new pod each time, so that no report is older than the call.
async fn rehearse(system: &SystemNamespace, shard: &Shard<'_>) -> Result<Vec<Finding>> {
    let rehearsal = Installation::named(system, &rehearsal_of(&shard.release)).await?;
    let manager = rehearsal.manager.context("the dry run has been deleted")?;
    manager.await_exit(system).await?;
    manager.scale(system, 1).await?;
    let look = async || read_report(system, &manager).await;
    let lines = system.wait("the dry run", look).await?;
    manager.scale(system, 0).await?;
    let mut findings = Vec::new();
    for line in lines {
        match line {
            Line::Release(finding) => findings.push(finding),
            Line::End {
                runner: Err(cause), ..
            } => bail!(
                "no runner can start: {}; see --registry, --tag, --image-pull-secret and the value \
                 `runnerClasses`",
                printable(&cause)
            ),
            Line::End { releases, .. } if releases == findings.len() => return Ok(findings),
            Line::End { .. } => {}
        }
    }
    bail!("the kubelet has dropped part of the dry run's report; raise its containerLogMaxSize")
}

async fn read_report(system: &SystemNamespace, manager: &Workload) -> Result<Seen<Vec<Line>>> {
    let pod = match manager.ready_pod(system).await? {
        Seen::Done(pod) => pod.name_any(),
        Seen::Waiting(obstacle) => return Ok(Seen::Waiting(obstacle)),
    };
    let read = async |tail_lines| {
        let params = LogParams {
            container: Some(manager.container.name.clone()),
            tail_lines,
            ..LogParams::default()
        };
        let log = system.api::<Pod>().logs(&pod, &params).await?;
        let lines = log.lines().filter_map(|it| serde_json::from_str(it).ok());
        anyhow::Ok(lines.collect::<Vec<Line>>())
    };
    Ok(match read(Some(TAIL)).await?.last() {
        Some(Line::End { .. }) => Seen::Done(read(None).await?),
        _ => Seen::Waiting(String::new()),
    })
}
