//! Pinnace's own chart, embedded, and released with Pinnace's own engine.

use std::sync::Arc;

use anyhow::{Result, anyhow, bail};
use flate2::{Compression, write::GzEncoder};
use pinnace_chart::{Capabilities, Chart, Offline, ReleaseInfo, RenderOptions, Values};
use pinnace_fetch::Fetcher;
use pinnace_format::values;
use pinnace_record::{Labels, Status};
use pinnace_release::{
    Cluster, CrdPolicy, Desired, Execution, Install, Session, Stored, Target, Uninstall, Upgrade,
};
use serde_json::{Value, json};

use super::SystemNamespace;
use crate::ValueFlags;

const FILES: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/chart.rs"));
/// Helm's own, so that `helm upgrade` meets no conflict.
const FIELD_MANAGER: &str = "helm";
/// As Helm keeps.
const HISTORY: usize = 10;

#[derive(clap::Args)]
#[command(next_help_heading = "Chart values")]
pub struct ChartFlags {
    /// Where the images pinnace-manager and pinnace-runner are, such as registry.example.com/platform
    #[arg(long)]
    registry: Option<String>,
    /// The images' tag
    #[arg(long)]
    tag: Option<String>,
    /// A Secret with which to pull the images; may be repeated
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    image_pull_secret: Vec<String>,
    #[command(flatten)]
    values: ValueFlags,
}

impl ChartFlags {
    /// Blocks, and so must be called outside the runtime.
    pub fn values(&self) -> Result<Values> {
        let mut values = self.values.merge(&Fetcher::any_host())?;
        let secrets = Some(&self.image_pull_secret).filter(|names| !names.is_empty());
        for (key, value) in [
            ("registry", json!(self.registry)),
            ("tag", json!(self.tag)),
            ("pullSecrets", json!(secrets)),
        ] {
            if !value.is_null() {
                overlay(&mut values, json!({"image": {key: value}}));
            }
        }
        Ok(values)
    }
}

/// Merges a map into values.
pub fn overlay(base: &mut Values, map: Value) {
    if let Value::Object(map) = map {
        values::merge(base, map);
    }
}

fn load() -> Result<Chart> {
    let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::none()));
    for (name, content) in FILES {
        let mut header = tar::Header::new_gnu();
        header.set_size(content.len() as u64);
        archive.append_data(&mut header, format!("pinnace/{name}"), *content)?;
    }
    Chart::from_archive(&archive.into_inner()?.finish()?).map_err(flatten)
}

/// The engine's messages already hold their causes.
fn flatten(error: impl std::fmt::Display) -> anyhow::Error {
    anyhow!("{error}")
}

/// The manifests, with no cluster. The HelmRelease CRD is a hook, and left out: it would replace Flux's.
pub fn export(release: &str, namespace: &str, values: Values) -> Result<String> {
    let resolved = load()?.resolve(values, None).map_err(flatten)?;
    let rendered = resolved.render(RenderOptions {
        release: &ReleaseInfo {
            name: release.to_owned(),
            namespace: namespace.to_owned(),
            revision: 1,
            is_upgrade: false,
        },
        capabilities: &Capabilities::default(),
        host: &Offline,
        schemas: Some(&Fetcher::only_hosts(Vec::new())),
        post_render: None,
    });
    let crds = resolved.crds().into_iter();
    let crds = crds.map(|crd| format!("---\n{}", String::from_utf8_lossy(&crd.data)));
    Ok(crds.collect::<String>() + &rendered.map_err(flatten)?.manifest())
}

/// A release of the chart, which need not exist.
pub struct Release<'a> {
    system: &'a SystemNamespace,
    name: &'a str,
    session: Session,
    pub newest: Option<Arc<Stored>>,
}

impl<'a> Release<'a> {
    /// `labels` go on the revisions that it creates.
    pub async fn open(system: &'a SystemNamespace, name: &'a str, labels: Labels) -> Result<Self> {
        let connect = async || Cluster::new(system.connection.config.clone(), FIELD_MANAGER);
        let cluster = system.engine.get_or_try_init(connect).await;
        let target = Target {
            name: name.to_owned(),
            namespace: system.namespace().to_owned(),
            storage_namespace: system.namespace().to_owned(),
            max_history: HISTORY,
            labels,
            ..Target::default()
        };
        let observer = Arc::new(system.console.clone());
        let session = Session::open(
            cluster.map_err(flatten)?,
            target,
            observer,
            system.stop.clone(),
        );
        let session = session.await.map_err(flatten)?;
        let newest = match session.history().last() {
            None | Some((_, Status::Uninstalled)) => None,
            Some((version, _)) => session.record(*version).await.map_err(flatten)?,
        };
        if let Some(newest) = &newest
            && newest.release.chart.metadata.name != "pinnace"
        {
            bail!(
                "the Helm release {name} is of the chart {}, not of Pinnace; check --name",
                newest.release.chart.metadata.name
            );
        }
        Ok(Self {
            system,
            name,
            session,
            newest,
        })
    }

    /// The values that the deployed revision, or else the newest, was given.
    pub async fn values(&self) -> Result<Values> {
        let mut history = self.session.history().into_iter();
        let deployed = match history.rfind(|(_, status)| *status == Status::Deployed) {
            Some((version, _)) => self.session.record(version).await.map_err(flatten)?,
            None => self.newest.clone(),
        };
        let stored = deployed.map(|stored| Values::clone(&stored.release.config));
        Ok(stored.unwrap_or_default())
    }

    /// Frees a revision that an interrupted command left pending.
    pub async fn unlock(&self) -> Result<()> {
        match &self.newest {
            Some(newest) => (self.session.unlock(newest.release.version).await).map_err(flatten),
            None => Ok(()),
        }
    }

    /// Installs or upgrades, which also restores whatever was edited or deleted. Returns the notes.
    pub async fn apply(&self, values: Values) -> Result<String> {
        let desired = Desired {
            crds: CrdPolicy::CreateReplace,
            take_ownership: false,
            schemas: Some(Arc::new(Fetcher::only_hosts(Vec::new()))),
            ..Desired::new(load()?, values)
        };
        let execution = execution(self.system);
        let applied = match self.session.history().last() {
            Some((version, status)) if status.is_pending() => bail!(
                "revision {version} of {} is {status}; unless another command is still at work on \
                 it, run `pinnace install --unlock`",
                self.name
            ),
            None | Some((_, Status::Uninstalled)) => {
                let options = Install {
                    create_namespace: true,
                };
                Box::pin(self.session.install(desired, &execution, options)).await
            }
            Some(_) => {
                Box::pin(
                    self.session
                        .upgrade(desired, &execution, Upgrade::default()),
                )
                .await
            }
        };
        applied.map_err(flatten)?;
        let written = self.session.written();
        let notes = written.first().map(|it| it.release.info.notes.clone());
        Ok(notes.unwrap_or_default())
    }
}

fn execution(system: &SystemNamespace) -> Execution {
    Execution {
        timeout: system.timeout.0,
        ..Execution::default()
    }
}

/// Uninstalls a release of the chart, if it exists.
pub async fn uninstall(system: &SystemNamespace, name: &str) -> Result<()> {
    let release = Release::open(system, name, Labels::new()).await?;
    if release.newest.is_none() {
        return Ok(());
    }
    let execution = execution(system);
    let uninstall = release.session.uninstall(&execution, Uninstall::default());
    Box::pin(uninstall).await.map_err(flatten)
}
