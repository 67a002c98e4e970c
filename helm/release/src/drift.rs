//! Finds, and can undo, changes made to a release's objects behind its back.
//!
//! An object has drifted if applying its manifest would change it. A correction makes no revision.

mod diff;

use futures::future::join_all;
use pinnace_patch::{Matcher, Selector};
use pinnace_record::STAND_IN_MANAGER;
use serde_json::Value;

use crate::apply::preflight::is_malformed;
use crate::apply::unchanged::is_unchanged_crd;
use crate::apply::{Applier, CONFLICT_ATTEMPTS, Method, batches, client_side_patch, managers};
use crate::cluster::{Call, PatchType};
use crate::error::{During, Error, Result};
use crate::fields::{annotation, label};
use crate::manifest;
use crate::object::{Object, ObjectId};
use crate::observer::Phase;
use crate::session::Session;
pub use diff::Difference;

/// Options of [`Session::drift`].
#[derive(Clone, Debug, Default)]
pub struct Drift {
    /// Undo what is found.
    pub correct: bool,
    /// Fields that may differ.
    pub ignore: Vec<IgnoreRule>,
    /// A label or annotation, as key and value, that exempts an object in the chart or the cluster.
    pub exemption: Option<(String, String)>,
    /// Prefixes of field managers whose fields are taken over first, so that what they added
    /// counts as drift too.
    pub overridden_managers: Vec<String>,
}

/// Fields that may differ from the manifest.
#[derive(Clone, Debug, Default)]
pub struct IgnoreRule {
    /// JSON pointers. The empty one stands for the whole object.
    pub paths: Vec<String>,
    /// The objects that it covers; `None` for all.
    pub target: Option<Selector>,
}

/// An object that differs from the manifest.
#[derive(Debug)]
pub struct Drifted {
    /// The object.
    pub id: ObjectId,
    /// How it differs; `None` if it is gone.
    pub difference: Option<Difference>,
    /// How its correction went, if one was asked for.
    pub correction: Option<Result<()>>,
}

enum Finding {
    Missing,
    Changed {
        patch: json_patch::Patch,
        resource_version: Value,
    },
}

struct Check<'a> {
    session: &'a Session,
    options: &'a Drift,
    rules: Vec<(Option<Matcher>, &'a [String])>,
    /// Recreates missing objects as the release first made them.
    applier: Applier<'a>,
}

impl Session {
    /// Compares the newest revision's manifest with the cluster. Objects that cannot be compared
    /// are an error only if no other has drifted.
    pub async fn drift(&self, options: &Drift) -> Result<Vec<Drifted>> {
        self.interruptible(async {
            let (newest, discovery) = tokio::try_join!(self.newest(), self.discovery())?;
            let release = &newest.release;
            let bodies = self.stored_bodies(newest.clone()).await?;
            let mut objects =
                manifest::resolve_stored(bodies, self.api(), &discovery, &release.namespace)
                    .await?;
            objects.retain(|object| object.address.is_named());
            for object in &mut objects {
                diff::normalise(&mut object.body);
            }

            let server_side = release.apply_method == Some(pinnace_record::ApplyMethod::ServerSide);
            let applier = Applier::new(
                self,
                if server_side {
                    Method::ServerSide
                } else {
                    Method::Create
                },
            );
            let mut rules = Vec::new();
            for rule in &options.ignore {
                let matcher = rule.target.as_ref().map(Selector::compile).transpose();
                let matcher = matcher.map_err(|error| {
                    Error::Invalid(format!("failed to create ignore rule selector: {error}"))
                })?;
                diff::check_pointers(&rule.paths)?;
                rules.push((matcher, rule.paths.as_slice()));
            }
            Check {
                session: self,
                options,
                rules,
                applier,
            }
            .run(&objects)
            .await
        })
        .await
    }
}

impl Check<'_> {
    async fn run(&self, objects: &[Object]) -> Result<Vec<Drifted>> {
        let message = format!("comparing {} objects with the cluster", objects.len());
        self.session
            .report(Phase::Preparing, message, 0, objects.len());
        let results = join_all(objects.iter().map(|object| self.compare(object))).await;
        let (mut changed, mut findings, mut errors) = (Vec::new(), Vec::new(), Vec::new());
        for (object, result) in objects.iter().zip(results) {
            match result {
                Ok(None) => {}
                Ok(Some(finding)) => {
                    changed.push(object.clone());
                    findings.push(finding);
                }
                Err(error) => errors.push(error),
            }
        }
        if changed.is_empty() {
            return Error::gather(errors, ", ").map(|()| Vec::new());
        }
        for error in errors {
            self.session.log_quoted(format!("not compared: {error}"));
        }
        let mut findings = findings.into_iter();
        let mut drifted = Vec::new();
        for batch in batches(&changed) {
            let mut reports = Vec::new();
            for (object, finding) in batch.iter().zip(&mut findings) {
                reports.push(self.report(object, finding));
            }
            drifted.extend(join_all(reports).await);
        }
        for correction in drifted.iter().filter_map(|it| it.correction.as_ref()) {
            if let Err(error) = correction {
                self.session
                    .log(format!("not corrected: {}", error.summary()));
                self.session.log_quoted(error.to_string());
            }
        }
        Ok(drifted)
    }

    async fn report(&self, object: &Object, finding: Finding) -> Drifted {
        let difference = match &finding {
            Finding::Missing => None,
            Finding::Changed { patch, .. } => Some(Difference::of(
                patch,
                object.address.resource.group_kind() == ("", "Secret"),
            )),
        };
        let correction = if self.options.correct {
            Some(self.correct(object, finding).await)
        } else {
            None
        };
        Drifted {
            id: object.address.id(),
            difference,
            correction,
        }
    }

    fn is_exempt(&self, object: &Value) -> bool {
        self.options.exemption.as_ref().is_some_and(|(key, value)| {
            [label(object, key), annotation(object, key)]
                .iter()
                .flatten()
                .any(|found| found.eq_ignore_ascii_case(value))
        })
    }

    async fn compare(&self, object: &Object) -> Result<Option<Finding>> {
        let (api, Object { address, body, .. }) = (self.session.api(), object);
        let covering = self
            .rules
            .iter()
            .filter(|(matcher, _)| matcher.as_ref().is_none_or(|matcher| matcher.matches(body)));
        let ignored: Vec<&String> = covering.flat_map(|(_, paths)| *paths).collect();
        if self.is_exempt(body) || ignored.iter().any(|path| path.is_empty()) {
            return Ok(None);
        }
        let overridden = |manager: &str, _: &str| {
            self.options
                .overridden_managers
                .iter()
                .any(|prefix| manager.starts_with(prefix))
        };
        let mut attempt = 1;
        loop {
            let Some(live) = api
                .find::<Value>(Call::get(address))
                .await
                .during(|| address.to_string())?
            else {
                // A Job that has expired has done its work, which must not be done again.
                return Ok((!object.expires()).then_some(Finding::Missing));
            };
            if self.is_exempt(&live) || (address.resource.is_crd() && is_unchanged_crd(body, &live))
            {
                return Ok(None);
            }
            if managers::any(&live, &overridden) {
                managers::take_over(api, address, &overridden).await?;
            }
            let applied = self
                .dry_run(object, &live)
                .await
                .during(|| format!("{address} dry-run failed"))?;
            let resource_version = applied["metadata"]["resourceVersion"].clone();
            let same_state = resource_version == live["metadata"]["resourceVersion"];
            let patch = diff::between(live, applied, &ignored);
            if patch.0.is_empty() {
                return Ok(None);
            }
            // Otherwise the patch would also undo whatever changed between the two requests.
            if same_state || attempt == CONFLICT_ATTEMPTS {
                return Ok(Some(Finding::Changed {
                    patch,
                    resource_version,
                }));
            }
            attempt += 1;
        }
    }

    async fn dry_run(&self, object: &Object, live: &Value) -> Result<Value> {
        let api = self.session.api();
        let mut applier = Applier::new(self.session, Method::ServerSide);
        applier.validate = false;
        match applier.dry_run(object).await {
            // Client-side apply lets unknown fields through; this cannot.
            Err(error) if error.api().is_some_and(is_malformed) => {
                let (format, patch) = client_side_patch(object, None, live)?;
                Ok(api
                    .fetch(Call::patch(&object.address, format, &patch).dry_run())
                    .await?)
            }
            outcome => outcome,
        }
    }

    async fn correct(&self, object: &Object, mut finding: Finding) -> Result<()> {
        let address = &object.address;
        let mut attempt = 1;
        loop {
            let Finding::Changed {
                patch,
                resource_version,
            } = finding
            else {
                return self
                    .applier
                    .apply(object)
                    .await
                    .map(drop)
                    .during(|| format!("{address} creation failure"));
            };
            let call = Call::patch(
                address,
                PatchType::Json,
                &diff::guarded(&patch, &resource_version),
            );
            // So that the next apply takes the fields over, and they are still the chart's to drop.
            let call =
                call.by((self.applier.method == Method::ServerSide).then_some(STAND_IN_MANAGER));
            match self.session.api().send(call.metadata_only()).await {
                Err(error) if error.is_conflict() && attempt < CONFLICT_ATTEMPTS => attempt += 1,
                result => {
                    return result
                        .map(drop)
                        .during(|| format!("{address} patch failure"));
                }
            }
            let Some(fresh) = self.compare(object).await? else {
                return Ok(());
            };
            finding = fresh;
        }
    }
}
