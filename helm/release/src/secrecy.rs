//! Finds the text of a preview that depends on a Secret, however a template has transformed it.
//!
//! Each revision is rendered again with [decoys](Decoy) for all that may be secret. Text that such
//! a render gives too cannot hold a secret. All other text may, so a render that fails or differs
//! for another reason hides more and never less.

mod decoy;
mod derived;

use std::sync::Arc;

use futures::future::{OptionFuture, try_join_all};
use pinnace_format::values::Values;
use pinnace_record::Release;
use serde_json::Value;

pub(crate) use self::decoy::Decoy;
use self::decoy::Likeness;
pub use self::decoy::is_filled_in;
pub use self::derived::Derived;
use self::derived::Vocabulary;
use crate::actions::Preview;
use crate::error::{ErrorKind, Result};
use crate::options::{CrdPolicy, Desired};
use crate::prepare::{CrdsFirst, Draft};
use crate::session::Session;
use crate::{history, manifest};

/// Values that are known to come from no Secret.
pub struct PublicValues {
    /// Of the spec that is previewed.
    pub wanted: Values,
    /// Of the spec in the cluster.
    pub current: Values,
    /// The previewed spec has [text that Flux fills in](is_filled_in) outside its values.
    pub fills_in_patches: bool,
}

/// A revision's objects, and what became of them with decoys.
struct Renders {
    real: Vec<Value>,
    /// Each render that succeeded. `None` if the revision has nothing to do with any Secret.
    with_decoys: Option<Vec<Vec<Value>>>,
    /// If none of those has succeeded, what the chart gives for the public values alone.
    without_secrets: Vec<Value>,
}

impl Renders {
    /// The render that has least to do with any secret.
    fn most_public(&self) -> &[Value] {
        match &self.with_decoys {
            None => &self.real,
            Some(renders) => renders.last().unwrap_or(&self.without_secrets),
        }
    }
}

impl Session {
    /// Finds what depends on a Secret in the previewed revision, and in those whose objects are in
    /// the cluster. A value counts as secret unless it is `public` at the same path.
    pub async fn derived_from_secrets(
        &self,
        preview: &Preview,
        desired: &Desired,
        public: &PublicValues,
    ) -> Result<Derived> {
        let versions = history::in_cluster(&self.history());
        let records = try_join_all(versions.into_iter().map(|it| self.record(it))).await?;
        let records: Vec<_> = records.into_iter().flatten().collect();
        let all_public = records.iter().filter(|it| it.has_public_values());
        let mut known: Vec<_> = all_public.map(|it| &*it.release.config).collect();
        known.extend([&public.current, &public.wanted]);

        let stored = try_join_all(records.iter().map(|stored| {
            let release = &stored.release;
            let lost_inputs = has_subcharts(release) || public.fills_in_patches;
            let desired = Desired {
                chart: desired.chart.with_stored_root(&release.chart),
                chart_version: None,
                crds: CrdPolicy::Skip,
                ..desired.clone()
            };
            self.render_with_decoys(release, desired, release.version > 1, &known, lost_inputs)
        }));
        let next = async {
            let (next, is_upgrade) = (&preview.release, preview.previous.is_some());
            // A value that moves into a Secret is secret from now on, unless it is only preserved.
            let preserves = *next.config != desired.values;
            let known = if preserves {
                &known
            } else {
                &[&public.wanted][..]
            };
            let renders = self.render_with_decoys(next, desired.clone(), is_upgrade, known, false);
            // An uninstall makes no revision.
            OptionFuture::from((next.version > 0).then_some(renders))
                .await
                .transpose()
        };
        let (stored, next) = tokio::try_join!(stored, next)?;
        let revisions = || stored.iter().chain(&next);
        let vocabulary = Vocabulary::of(revisions().flat_map(Renders::most_public));
        let mut derived = Derived::default();
        for renders in revisions() {
            derived.learn(&renders.real, renders.with_decoys.as_deref(), &vocabulary);
        }
        derived.note_stored(stored.iter().flat_map(|renders| &renders.real));
        Ok(derived)
    }

    async fn render_with_decoys(
        &self,
        release: &Release,
        desired: Desired,
        is_upgrade: bool,
        public: &[&Values],
        lost_inputs: bool,
    ) -> Result<Renders> {
        let render = async |values, decoy| {
            let desired = Desired {
                values,
                schemas: None,
                ..desired.clone()
            };
            let draft = Draft {
                release: release.clone(),
                is_upgrade,
                reuse: None,
                decoy: Some(decoy),
            };
            match self.prepare(desired, draft, CrdsFirst::Never).await {
                Ok(prepared) => bodies(&prepared.release).map(Some),
                Err(error) if error.kind() == ErrorKind::Action => Ok(None),
                Err(error) => Err(error),
            }
        };
        let (mut with_decoys, mut sees_secrets) = (Vec::new(), false);
        for likeness in [Likeness::SameShape, Likeness::Unrelated] {
            let decoy = Arc::new(Decoy::new(likeness));
            with_decoys.extend(render(decoy.values(&release.config, public), decoy.clone()).await?);
            sees_secrets |= decoy.was_used();
            if !sees_secrets {
                break;
            }
        }
        let mut without_secrets = Vec::new();
        if let Some(&values) = public.last().filter(|_| with_decoys.is_empty()) {
            let decoy = Arc::new(Decoy::new(Likeness::Unrelated));
            without_secrets = render(values.clone(), decoy).await?.unwrap_or_default();
        }
        let real = bodies(release)?;
        // A chart may make a password up, and use it outside the Secret that it keeps it in.
        let makes_secrets = real.iter().any(|body| body["kind"] == "Secret");
        // What could not be rendered again may have looked one up.
        let is_unknown = lost_inputs || with_decoys.is_empty();
        let with_decoys = (sees_secrets || makes_secrets || is_unknown).then_some(with_decoys);
        Ok(Renders {
            real,
            with_decoys,
            without_secrets,
        })
    }
}

/// Declared or not. A record does not keep them, and today's may differ.
fn has_subcharts(release: &Release) -> bool {
    let sources = release.manifest.lines();
    let sources = sources.filter(|line| line.starts_with("# Source: "));
    let mut paths = sources.chain(release.hooks.iter().map(|hook| hook.path.as_str()));
    !release.chart.metadata.dependencies.is_empty() || paths.any(|path| path.contains("/charts/"))
}

fn bodies(release: &Release) -> Result<Vec<Value>> {
    let mut bodies = manifest::parse(release.manifest.as_bytes())?;
    for hook in &release.hooks {
        // A hook that cannot be read is never shown.
        bodies.extend(manifest::parse(hook.manifest.as_bytes()).unwrap_or_default());
    }
    Ok(bodies)
}
