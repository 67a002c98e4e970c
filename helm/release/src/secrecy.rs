//! Finds the text of a preview that depends on a Secret, however a template has transformed it.
//!
//! Each revision is rendered again with [decoys](Decoy) for all that may be secret. Text that such
//! a render gives too cannot hold a secret. All other text may, so a render that fails or differs
//! for another reason hides more and never less.

mod decoy;
mod derived;

use std::sync::Arc;

use futures::future::try_join_all;
use pinnace_format::values::Values;
use pinnace_record::Release;
use serde_json::Value;

pub(crate) use self::decoy::Decoy;
use self::decoy::Likeness;
pub use self::derived::Derived;
use crate::actions::Preview;
use crate::error::{ErrorKind, Result};
use crate::options::{CrdPolicy, Desired};
use crate::prepare::{CrdsFirst, Draft};
use crate::session::Session;
use crate::{history, manifest};

/// A revision's objects, and the same from each render with decoys that succeeded.
struct Renders {
    real: Vec<Value>,
    with_decoys: Vec<Vec<Value>>,
}

impl Session {
    /// Finds what depends on a Secret in the previewed revision, and in those whose objects are in
    /// the cluster. A value counts as secret unless one of `public` has it at the same path.
    pub async fn derived_from_secrets(
        &self,
        preview: &Preview,
        desired: &Desired,
        public: &[Values],
    ) -> Result<Derived> {
        let versions = history::in_cluster(&self.history());
        let records = try_join_all(versions.into_iter().map(|it| self.record(it))).await?;
        let records: Vec<_> = records.into_iter().flatten().collect();
        let all_public = records.iter().filter(|it| it.has_public_values());
        let public: Vec<_> = (all_public.map(|it| &*it.release.config).chain(public)).collect();

        let mut revisions = Vec::new();
        for release in records.iter().map(|stored| &stored.release) {
            let desired = Desired {
                chart: desired.chart.with_stored_root(&release.chart),
                chart_version: None,
                crds: CrdPolicy::Skip,
                ..desired.clone()
            };
            revisions.push(self.render_with_decoys(release, desired, release.version > 1, &public));
        }
        // An uninstall makes no revision.
        if preview.release.version > 0 {
            let (next, is_upgrade) = (&preview.release, preview.previous.is_some());
            revisions.push(self.render_with_decoys(next, desired.clone(), is_upgrade, &public));
        }
        let mut derived = Derived::default();
        for Renders { real, with_decoys } in try_join_all(revisions).await?.iter().flatten() {
            derived.learn(real, with_decoys);
        }
        Ok(derived)
    }

    /// `None` for a revision that has nothing to do with any Secret.
    async fn render_with_decoys(
        &self,
        release: &Release,
        desired: Desired,
        is_upgrade: bool,
        public: &[&Values],
    ) -> Result<Option<Renders>> {
        let (mut with_decoys, mut sees_secrets) = (Vec::new(), false);
        for likeness in [Likeness::SameShape, Likeness::Unrelated] {
            let decoy = Arc::new(Decoy::new(likeness));
            let desired = Desired {
                values: decoy.values(&release.config, public),
                schemas: None,
                ..desired.clone()
            };
            let draft = Draft {
                release: release.clone(),
                is_upgrade,
                reuse: None,
                decoy: Some(decoy.clone()),
            };
            match self.prepare(desired, draft, CrdsFirst::Never).await {
                Ok(prepared) => with_decoys.push(bodies(&prepared.release)?),
                Err(error) if error.kind() == ErrorKind::Action => {}
                Err(error) => return Err(error),
            }
            sees_secrets |= decoy.was_used();
            if !sees_secrets {
                break;
            }
        }
        let real = bodies(release)?;
        // A chart may make a password up, and use it outside the Secret that it keeps it in.
        let makes_secrets = real.iter().any(|body| body["kind"] == "Secret");
        Ok((sees_secrets || makes_secrets).then_some(Renders { real, with_decoys }))
    }
}

fn bodies(release: &Release) -> Result<Vec<Value>> {
    let mut bodies = manifest::parse(release.manifest.as_bytes())?;
    for hook in &release.hooks {
        // A hook that cannot be read is never shown.
        bodies.extend(manifest::parse(hook.manifest.as_bytes()).unwrap_or_default());
    }
    Ok(bodies)
}
