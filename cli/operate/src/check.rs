//! `pinnace check`: from the CRDs to a real runner, up to the first thing that is wrong.

use anyhow::{Context, Result, bail, ensure};
use kube::api::{ApiResource, DeleteParams, DynamicObject, PostParams};
use kube::{Api, ResourceExt};
use pinnace_api::activity::Activity;
use pinnace_api::conditions::{CHECKED, Condition, Conditions, FORBIDDEN, Truth};
use pinnace_api::{names, source};
use pinnace_patch::LabelSelector;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::connection::{explain, unless_gone};
use crate::install::NO_SOURCES;
use crate::system_namespace::flux::HelmController;
use crate::system_namespace::installation::{Installation, lease_holders};
use crate::system_namespace::workload::Workload;
use crate::system_namespace::{Seen, SystemFlags, SystemNamespace};
use crate::{Format, Palette, Tone, printable};

#[derive(clap::Args)]
pub struct Arguments {
    /// Try a runner for this namespace [default: Pinnace's own]
    #[arg(long, value_name = "NAMESPACE")]
    tenant: Option<String>,
    /// With the rights of this service account
    #[arg(long, value_name = "NAME")]
    service_account: Option<String>,
    /// Of this RunnerClass
    #[arg(long, value_name = "NAME")]
    runner_class: Option<String>,
    /// The format
    #[arg(short, long, default_value = "table")]
    output: Format,
    #[command(flatten)]
    system: SystemFlags,
}

#[derive(Serialize)]
struct Finding {
    passed: bool,
    message: String,
}

impl Finding {
    fn of(outcome: Result<String>) -> Self {
        Self {
            passed: outcome.is_ok(),
            message: outcome.unwrap_or_else(|error| explain(&error)),
        }
    }

    fn line(&self) -> String {
        let (tone, mark) = if self.passed {
            (Tone::Good, "✓")
        } else {
            (Tone::Bad, "✗")
        };
        let mark = Palette::stdout().paint(tone, mark);
        format!("{mark} {}\n", printable(&self.message))
    }
}

impl Arguments {
    pub(crate) async fn run(&self) -> Result<()> {
        let system = self.system.open().await?;
        let mut findings = Vec::new();
        if let Err(error) = self.examine(&system, &mut findings).await {
            findings.push(Finding::of(Err(error)));
        }
        system.console.clear();
        (self.output).print(&findings, || findings.iter().map(Finding::line).collect())?;
        ensure!(findings.iter().all(|it| it.passed), "the check failed");
        Ok(())
    }

    async fn examine(&self, system: &SystemNamespace, findings: &mut Vec<Finding>) -> Result<()> {
        let mut found = |outcome| findings.push(Finding::of(outcome));
        let kind = system.connection.helm_release_kind().await?;
        found(Ok(format!(
            "the cluster serves HelmRelease {}",
            kind.version
        )));
        let sources = system.connection.served(source::GROUP, "HelmChart").await?;
        let sources = sources.context(NO_SOURCES);
        found(sources.map(|kind| format!("the cluster serves HelmChart {}", kind.version)));

        let mut installations = Installation::all(system).await?;
        installations.retain(|installation| !installation.is_rehearsal());
        ensure!(
            !installations.is_empty(),
            "Pinnace is not installed in {}; check --namespace, or run `pinnace install`",
            system.namespace()
        );
        for installation in &installations {
            let leader = find_leader(system, installation).await;
            let manager = installation.manager.as_ref().filter(|_| leader.is_ok());
            found(leader);
            if let Some(manager) = manager {
                found(self.try_runner(system, &kind, manager).await);
            }
        }
        Ok(())
    }

    /// The HelmRelease that asks is suspended, so no controller would ever release it.
    async fn try_runner(
        &self,
        system: &SystemNamespace,
        kind: &ApiResource,
        manager: &Workload,
    ) -> Result<String> {
        let tenant = self.tenant.as_deref().unwrap_or(system.namespace());
        ensure!(
            tenant == system.namespace() || manager.switch("watch-all-namespaces") != Some(false),
            "{} watches only its own namespace; drop --tenant",
            manager.name
        );
        let mut annotations = json!({names::CHECK: "true"});
        if let Some(class) = &self.runner_class {
            annotations[names::RUNNER_CLASS] = class.as_str().into();
        }
        let labels = manager.shard().parse::<LabelSelector>()?.example();
        let chart =
            json!({"chart": "none", "sourceRef": {"kind": "HelmRepository", "name": "none"}});
        let question: DynamicObject = serde_json::from_value(json!({
            "apiVersion": kind.api_version, "kind": kind.kind,
            "metadata": {"generateName": "pinnace-check-", "labels": labels, "annotations": annotations},
            "spec": {
                "suspend": true, "interval": "1h", "chart": {"spec": chart},
                "serviceAccountName": self.service_account,
            },
        }))?;
        let releases = Api::namespaced_with(system.connection.client.clone(), tenant, kind);
        let question = releases.create(&PostParams::default(), &question).await;
        let name = question.context("cannot ask for a runner")?.name_any();
        let answer = await_answer(system, &releases, &name).await;
        unless_gone(releases.delete(&name, &DeleteParams::default()).await)
            .with_context(|| format!("cannot delete the HelmRelease {tenant}/{name}"))?;
        self.judge(&answer?, tenant)
    }

    fn judge(&self, answer: &Condition, tenant: &str) -> Result<String> {
        let message = &answer.message;
        let asked_for_rights = self.tenant.is_some() || self.service_account.is_some();
        match answer.reason.as_str() {
            _ if answer.status == Truth::True => Ok(format!(
                "runner {message} started, enrolled and read Helm's storage in {tenant}"
            )),
            FORBIDDEN => {
                ensure!(
                    !asked_for_rights,
                    "a runner started, but its account lacks rights: {message}; name another with \
                     --service-account, or make one with the chart's value `tenants`"
                );
                Ok("a runner started, enrolled and reached the API server".to_owned())
            }
            reason => bail!(
                "no runner worked for {tenant}: {reason}: {message}; the chart's values `image` and \
                 `runnerClasses` shape its pod"
            ),
        }
    }
}

async fn find_leader(system: &SystemNamespace, installation: &Installation) -> Result<String> {
    let name = &installation.release;
    let manager = installation.manager.as_ref().filter(|it| it.replicas() > 0);
    let manager = manager
        .with_context(|| format!("{name} is scaled to zero; `pinnace install` repairs that"))?;
    let ready = async || manager.ready_pod(system).await;
    system.wait(&format!("{name} to be ready"), ready).await?;
    let holders = lease_holders(system).await?;
    for controller in HelmController::all(system).await? {
        let pods = controller.0.pods(system).await?;
        let leads = pods.iter().any(|pod| holders.contains(&pod.name_any()));
        ensure!(
            !(leads && controller.competes_with(manager.shard())),
            "{} is at work, not or not only {name}; scale it to zero, or run `pinnace uninstall` \
             and then `pinnace takeover`",
            controller.0.name
        );
    }
    let leader = installation.await_leader(system).await?;
    Ok(format!("manager {leader} is ready and leads"))
}

async fn await_answer(
    system: &SystemNamespace,
    releases: &Api<DynamicObject>,
    name: &str,
) -> Result<Condition> {
    let look = async || {
        let release = releases.get(name).await?;
        let conditions = Conditions::deserialize(&release.data["status"]["conditions"]);
        let conditions = conditions.unwrap_or_default();
        let activity = Activity::of(&conditions);
        Ok(match conditions.get(CHECKED) {
            Some(answer) => Seen::Done(answer.clone()),
            None => Seen::Waiting(activity.map_or("", |job| job.detail).to_owned()),
        })
    };
    system.wait("a runner's answer", look).await
}
