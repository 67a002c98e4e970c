//! Renders the next revision and checks all that can be checked before anything is written.
//!
//! Helm installs a chart's CRDs and then renders. Here the chart is rendered against what the
//! cluster will serve once they are in, so that a template error leaves the CRDs alone too.

use std::sync::Arc;

use pinnace_chart::{
    BoxError, Capabilities, Host, PostRender, ReleaseInfo, RenderOptions, Rendered, Resolved,
    SchemaResolver,
};
use pinnace_record::{ApplyMethod, Release};

use crate::apply::ownership;
use crate::cluster::Discovery;
use crate::crds::Crds;
use crate::error::{During, Result, blocking};
use crate::lookup::Lookup;
use crate::object::{Object, ObjectId};
use crate::observer::{Observer, Phase};
use crate::options::Desired;
use crate::secrecy::Decoy;
use crate::session::Session;
use crate::storage::{Encoded, Stored};
use crate::{manifest, marked_version};

/// What is known of a revision before its chart is rendered.
#[derive(Clone)]
pub(crate) struct Draft {
    /// Its name, number, status and apply method.
    pub release: Release,
    pub is_upgrade: bool,
    /// The revision whose values lie under the new ones.
    pub reuse: Option<Arc<Stored>>,
    /// Replaces the data of the Secrets that templates look up.
    pub decoy: Option<Arc<Decoy>>,
}

/// A revision that is ready to be written.
pub(crate) struct Prepared {
    pub release: Release,
    pub encoded: Encoded,
    pub objects: Vec<Object>,
    /// The chart's CRDs that are still to be written.
    pub crds: Option<Arc<Crds>>,
    pub inventory: Vec<ObjectId>,
    /// None of its values came from a Secret.
    pub has_public_values: bool,
}

/// Whether a chart whose templates look for its own CRDs has them installed before it renders.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum CrdsFirst {
    IfAskedFor,
    Never,
}

impl Desired {
    /// Renders and post-renders the chart, as [`Chart::resolve`](pinnace_chart::Chart::resolve)
    /// gave it, exactly as an install or upgrade does. It blocks, and needs no cluster.
    pub fn render(
        &self,
        chart: &Resolved,
        release: &ReleaseInfo,
        capabilities: &Capabilities,
        host: &dyn Host,
    ) -> Result<Rendered> {
        let edit = self.post_render.as_ref().map(|(renderer, strategy)| {
            let run = |stream: &str,
                       documents: &[(&str, &str)]|
             -> Result<Vec<(String, String)>, BoxError> {
                let edited = renderer.run(stream, documents.iter().copied())?;
                Ok(edited
                    .into_iter()
                    .map(|document| (document.path, document.text))
                    .collect())
            };
            (run, *strategy)
        });
        Ok(chart.render(RenderOptions {
            release,
            capabilities,
            host,
            schemas: self
                .schemas
                .as_deref()
                .map(|schemas| schemas as &dyn SchemaResolver),
            post_render: edit.as_ref().map(|(run, strategy)| PostRender {
                strategy: *strategy,
                run,
            }),
        })?)
    }
}

/// A chart with its values, before it meets the cluster.
struct Source {
    desired: Desired,
    draft: Draft,
    chart: Resolved,
    crds: Arc<Crds>,
}

impl Session {
    pub(crate) async fn prepare(
        &self,
        mut desired: Desired,
        draft: Draft,
        crds_first: CrdsFirst,
    ) -> Result<Prepared> {
        // Nothing says where an earlier revision's values came from.
        desired.has_secret_values |= draft.reuse.is_some();
        let secret = desired.has_secret_values;
        let metadata = desired.chart.metadata();
        let version = desired.chart_version.as_ref().unwrap_or(&metadata.version);
        self.report(
            Phase::Rendering,
            format!("rendering {}@{version}", metadata.name),
            0,
            0,
        );
        let (discovery, observer) = (self.discovery().await?, self.observer.clone());
        let source = blocking(move || Source::new(desired, draft, &discovery, &*observer)).await;
        let source = Arc::new(source.map_err(|error| error.with_secret_input(secret))?);

        let (prepared, asked_about_crds) = self.render(&source, true).await?;
        if !asked_about_crds || source.crds.due.is_empty() || crds_first == CrdsFirst::Never {
            return prepared;
        }
        source.crds.install(self).await?;
        self.render(&source, false).await?.0
    }

    async fn render(
        &self,
        source: &Arc<Source>,
        crds_due: bool,
    ) -> Result<(Result<Prepared>, bool)> {
        let mut discovery = self.discovery().await?;
        let kube_version = self.cluster.version().await;
        let (source, observer) = (source.clone(), self.observer.clone());
        let allow_dns = source.desired.allow_dns_lookups;
        let lookup = Lookup::new(
            self.cluster.clone(),
            discovery.clone(),
            observer.clone(),
            allow_dns,
            source.draft.decoy.clone(),
        );
        blocking(move || {
            let crds = crds_due.then(|| source.crds.clone());
            for crd in crds.iter().flat_map(|crds| &crds.due) {
                Arc::make_mut(&mut discovery).anticipate(&crd.body);
            }
            let capabilities = Capabilities {
                kube_version,
                api_versions: discovery.capabilities(),
            };
            let prepared = source.render(&capabilities, &discovery, &lookup, &*observer);
            let secret = source.desired.has_secret_values || lookup.has_read_secrets();
            let prepared = prepared.map_err(|error| error.with_secret_input(secret));
            Ok((
                prepared.map(|prepared| Prepared { crds, ..prepared }),
                lookup.asked_about_crds(),
            ))
        })
        .await
    }
}

impl Source {
    fn new(
        mut desired: Desired,
        draft: Draft,
        discovery: &Discovery,
        observer: &dyn Observer,
    ) -> Result<Self> {
        let (values, version) = (
            std::mem::take(&mut desired.values),
            desired.chart_version.as_deref(),
        );
        let chart = match &draft.reuse {
            Some(stored) => desired
                .chart
                .resolve_reusing(values, version, &stored.release)?,
            None => desired.chart.resolve(values, version)?,
        };
        let server_side = draft.release.apply_method == Some(ApplyMethod::ServerSide);
        let crds = Crds::plan(&chart, &desired, server_side, discovery, observer)
            .during(|| "failed to apply CustomResourceDefinitions")?;
        Ok(Self {
            desired,
            draft,
            chart,
            crds: Arc::new(crds),
        })
    }

    fn render(
        &self,
        capabilities: &Capabilities,
        discovery: &Discovery,
        lookup: &Lookup,
        observer: &dyn Observer,
    ) -> Result<Prepared> {
        let Draft {
            release,
            is_upgrade,
            ..
        } = &self.draft;
        let info = ReleaseInfo {
            name: release.name.clone(),
            namespace: release.namespace.clone(),
            // Helm tells an install that it is the first revision even when it replaces others.
            revision: if *is_upgrade { release.version } else { 1 },
            is_upgrade: *is_upgrade,
        };
        let render = |chart| self.desired.render(chart, &info, capabilities, lookup);
        let mut rendered = render(&self.chart)?;
        let marked = self.desired.chart_version.as_deref().unwrap_or_default();
        let unmarked =
            marked_version::spoils(&rendered, marked).then(|| self.chart.with_own_version());
        if let Some(Some(chart)) = &unmarked {
            rendered = render(chart)?;
        }
        let mut release = Release {
            chart: self.chart.stored()?,
            config: self.chart.values().clone().into(),
            manifest: rendered.manifest().into(),
            hooks: rendered.hooks,
            ..release.clone()
        };
        release.info.notes = rendered.notes;

        let objects = manifest::parse(release.manifest.as_bytes()).and_then(|mut bodies| {
            // Decoys are only compared, so the cluster need not know their kinds.
            if self.draft.decoy.is_some() {
                return Ok(Vec::new());
            }
            observer.secrets(manifest::secret_values(&bodies));
            for body in &mut bodies {
                ownership::stamp(body, &release.name, &release.namespace);
            }
            manifest::resolve(bodies, discovery, &release.namespace)
        });
        let objects =
            objects.during(|| "unable to build kubernetes objects from release manifest")?;
        let mut inventory = inventory(&objects);
        inventory.extend(self.crds.ids.iter().cloned());
        Ok(Prepared {
            encoded: Encoded::new(release.clone())?,
            release,
            objects,
            crds: None,
            inventory,
            has_public_values: !self.desired.has_secret_values,
        })
    }
}

pub(crate) fn inventory(objects: &[Object]) -> Vec<ObjectId> {
    let named = objects.iter().filter(|object| object.address.is_named());
    named.map(|object| object.address.id()).collect()
}
