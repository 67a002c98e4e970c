//! `pinnace diff`: a HelmRelease or a chart against the cluster, with the caller's rights.

use std::io::ErrorKind;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube::Api;
use parking_lot::{Mutex, MutexGuard};
use pinnace_api::helm_release::{ConfigKind, HelmRelease};
use pinnace_chart::Chart;
use pinnace_decision::approval::Change;
use pinnace_decision::report::Report;
use pinnace_decision::values::{Objects, Values, compose};
use pinnace_decision::{ChartIdentity, target_change};
use pinnace_job::{FIELD_MANAGER, plan, request};
use pinnace_operate::{ClusterFlags, Connection, Console};
use pinnace_proto::Redactor;
use pinnace_record::Labels;
use pinnace_release::{Cluster, Derived, Observer, Progress, PublicValues, Session, is_filled_in};
use serde_json::json;

use crate::documents::{Documents, data_of, decode};
use crate::output::Format;
use crate::recipe::{Flags, Recipe, identity};
use crate::source;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    flags: Flags,
    /// The chart: a folder or an archive [default: the one that its source serves]
    #[arg(long, value_name = "PATH")]
    chart: Option<PathBuf>,
    /// Hosts other than Services that the source's chart may be fetched from
    #[arg(long, value_name = "HOST:PORT", value_delimiter = ',')]
    artifact_hosts: Vec<String>,
    /// The output's format
    #[arg(short, long, default_value = "text")]
    output: Format,
    /// Also show what is derived from Secrets, and errors that may quote it
    #[arg(long)]
    reveal: bool,
    /// The kubeconfig's context for the cluster that spec.kubeConfig points to
    #[arg(long, value_name = "NAME")]
    target_context: Option<String>,
    #[command(flatten)]
    cluster: ClusterFlags,
}

/// Gathers what must not be printed.
struct Masks(Mutex<Redactor>);

impl Masks {
    fn redactor(&self) -> MutexGuard<'_, Redactor> {
        self.0.lock()
    }
}

impl Observer for Masks {
    fn progress(&self, _: Progress) {}

    fn log(&self, _: String) {}

    fn warn(&self, warning: String) {
        Console::new().warn(&self.redactor().redact(&warning));
    }

    fn secrets(&self, values: Vec<String>) {
        self.redactor().add(values);
    }
}

impl Arguments {
    pub async fn run(&self) -> Result<ExitCode> {
        let documents = Documents::read(&self.flags.files)?;
        let connection = self.cluster.connect().await?;
        let (release, live) = self.release(&documents, &connection).await?;
        let cluster = self.target(&release, &connection).await?;
        let objects = values_objects(&release, &documents, &connection).await?;
        let chart = self.chart(&connection, &release, live.as_ref()).await?;
        let mut public = None;
        if !self.reveal {
            let mut current = Values::new();
            if let Some(live) = live {
                current = public_values(live, &Documents::default(), &connection).await?;
            }
            let wanted = public_values(release.clone(), &documents, &connection).await?;
            let spec = &release.spec;
            let fills_in_patches =
                is_filled_in(&json!([spec.post_renderers, spec.common_metadata]));
            public = Some(PublicValues {
                wanted,
                current,
                fills_in_patches,
            });
        }
        let public = public.as_ref();
        let mut recipe = Recipe::new(release, &objects, chart, self.flags.defaults())?;
        let masks = Arc::new(Masks(Mutex::new(Redactor::new(&recipe.secrets))));

        let mut removal = None;
        if target_change(&recipe.draft, &recipe.inputs.wanted.chart.name).is_some() {
            removal = compare(&cluster, &recipe, true, &masks, public).await?;
        }
        recipe.draft.forget_release();
        let report = compare(&cluster, &recipe, false, &masks, public).await?;
        let mut report = report.unwrap_or_default();
        if let Some(removal) = removal {
            report.summary = format!("{}, then {}", removal.summary, report.summary);
            report.changes.splice(..0, removal.changes);
        }
        // `| head` must not turn differences into none.
        if let Err(error) = self.output.print(&report)
            && error.kind() != ErrorKind::BrokenPipe
        {
            return Err(error.into());
        }
        Ok(ExitCode::from(u8::from(report.differs())))
    }

    /// The HelmRelease to preview, with the status that it has in the cluster, and the cluster's.
    async fn release(
        &self,
        documents: &Documents,
        connection: &Connection,
    ) -> Result<(HelmRelease, Option<HelmRelease>)> {
        let name = self.flags.name.as_deref();
        let local = documents.release(name, &connection.namespace)?;
        let object = if let Some(local) = &local {
            let releases = connection.helm_releases(Some(local.home())).await?;
            releases.get_opt(local.name()).await?
        } else {
            let name = name.context("name a HelmRelease, or pass its file with -f")?;
            Some(connection.helm_release(name).await?)
        };
        let status = object.as_ref().map(|object| object.data["status"].clone());
        let live = object.map(|object| decode(json!(object), &connection.namespace));
        let live = live.transpose()?;
        let mut release = local.or(live.clone()).context("there is no HelmRelease")?;
        release.status = serde_json::from_value(status.unwrap_or_default())?;
        Ok((release, live))
    }

    async fn target(&self, release: &HelmRelease, connection: &Connection) -> Result<Cluster> {
        let config = if let Some(context) = &self.target_context {
            let flags = ClusterFlags {
                kubeconfig: self.cluster.kubeconfig.clone(),
                context: Some(context.clone()),
                namespace: None,
            };
            flags.connect().await?.config
        } else {
            ensure!(
                release.spec.kube_config.is_none(),
                "this release goes to another cluster; pass --target-context with your context for it"
            );
            connection.config.clone()
        };
        Cluster::new(config, FIELD_MANAGER).map_err(|error| anyhow!("{error}"))
    }

    async fn chart(
        &self,
        connection: &Connection,
        release: &HelmRelease,
        live: Option<&HelmRelease>,
    ) -> Result<(Chart, ChartIdentity)> {
        let Some(path) = &self.chart else {
            let served = source::chart(
                &connection.client,
                release,
                live,
                self.flags.defaults(),
                &self.artifact_hosts,
            );
            return served.await.context("cannot get the chart (pass --chart)");
        };
        let chart = self.flags.load(path)?;
        let mut identity = identity(&chart);
        // An OCI source adds its digest to the version, which would show in most labels.
        let latest = (release.status.as_ref()).and_then(|status| status.history.latest());
        if let Some(latest) = latest.filter(|latest| !latest.oci_digest.is_empty())
            && latest.chart_version.split('+').next() == Some(&identity.version)
        {
            identity.version.clone_from(&latest.chart_version);
            identity.oci_digest.clone_from(&latest.oci_digest);
        }
        Ok((chart, identity))
    }
}

/// From the files, or else from the cluster.
async fn values_objects(
    release: &HelmRelease,
    documents: &Documents,
    Connection { client, .. }: &Connection,
) -> Result<Objects> {
    let (mut objects, home) = (Objects::new(), release.home());
    for reference in &release.spec.values_from {
        let (kind, name) = (reference.kind, &reference.name);
        let mut data = documents.config(kind, home, name)?;
        if data.is_none() {
            let object = match kind {
                ConfigKind::ConfigMap => {
                    let maps = Api::<ConfigMap>::namespaced(client.clone(), home);
                    maps.get_opt(name).await?.map(|map| json!(map))
                }
                ConfigKind::Secret => {
                    let secrets = Api::<Secret>::namespaced(client.clone(), home);
                    secrets.get_opt(name).await?.map(|secret| json!(secret))
                }
            };
            data = object.map(|object| data_of(kind, &object)).transpose()?;
        }
        objects.extend(data.map(|data| ((kind, name.clone()), data)));
    }
    Ok(objects)
}

/// What the values would be without any Secret.
async fn public_values(
    mut release: HelmRelease,
    documents: &Documents,
    connection: &Connection,
) -> Result<Values> {
    let references = &mut release.spec.values_from;
    references.retain(|reference| reference.kind == ConfigKind::ConfigMap);
    for reference in references {
        reference.optional = true;
    }
    let objects = values_objects(&release, documents, connection).await?;
    // The cluster's HelmRelease may be broken, and nothing of it is then known to be public.
    Ok(compose(&release, &objects).unwrap_or_default().values)
}

/// Plans the release that the draft describes, or its removal. `None` if there is none to remove.
///
/// Given the values that are `public`, it hides all that depends on any other.
async fn compare(
    cluster: &Cluster,
    recipe: &Recipe,
    removal: bool,
    masks: &Arc<Masks>,
    public: Option<&PublicValues>,
) -> Result<Option<Report>> {
    let redacted = |message: &str| anyhow!(masks.redactor().redact(message).into_owned());
    let target = request::target(&recipe.job(Change::Uninstall)?.0, Labels::new());
    let (_running, stop) = tokio::sync::watch::channel(None);
    let session = Session::open(cluster, target, masks.clone(), stop).await;
    let session = session.map_err(|error| redacted(&error.to_string()))?;
    let change = match (removal, session.is_installed()) {
        (true, false) => return Ok(None),
        (true, true) => Change::Uninstall,
        (false, false) => Change::Install,
        (false, true) => Change::Upgrade,
    };
    let (_, action, desired) = recipe.job(change)?;
    let tell = |secrets| masks.secrets(secrets);
    let preview = Box::pin(plan::preview(
        &session,
        &action,
        desired,
        &recipe.secrets,
        &tell,
    ));
    let preview = preview.await.map_err(|failure| match public {
        Some(_) if !failure.details.is_empty() => redacted(&format!(
            "{}; --reveal shows the rest, which may quote a secret",
            failure.message
        )),
        _ => redacted(failure.whole()),
    })?;
    // A removal renders nothing, but needs the chart to render what it removes.
    let rendering = if removal { Change::Install } else { change };
    let mut hidden = Derived::default();
    if let Some((public, desired)) = public.zip(recipe.job(rendering)?.2) {
        let derived = Box::pin(session.derived_from_secrets(&preview, &desired, public));
        hidden = (derived.await).map_err(|error| redacted(&error.summary()))?;
    }
    if hidden.hides_all() {
        Console::new().warn(
            "the chart does not render with decoys for its secrets, so its values are all hidden; \
             --reveal shows them",
        );
    }
    let mut outline = plan::outline(preview, &hidden);
    for text in outline.texts_mut() {
        *text = masks.redactor().redact(text).into_owned();
    }
    let chart = &recipe.inputs.wanted.chart;
    Ok(Some(Report::new(change, chart, outline)))
}
