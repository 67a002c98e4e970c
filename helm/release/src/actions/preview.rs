//! What an install, upgrade or uninstall would do, by server dry run.

use std::sync::Arc;

use futures::future::try_join_all;
use pinnace_record::{Hook, HookEvent, Release, Status};
use serde_json::Value;

use super::deploy::{Action, Deployment};
use crate::apply::{Applier, CONFLICT_ATTEMPTS, Method, ownership, unchanged};
use crate::cluster::Call;
use crate::error::{Error, Result};
use crate::fields::{group_version, items, text};
use crate::footprint::{Footprint, Occasion};
use crate::manifest;
use crate::object::{Address, Object, ObjectId};
use crate::options::{Desired, Execution, Uninstall, Upgrade};
use crate::prepare::{CrdsFirst, Prepared};
use crate::session::Session;
use crate::storage::Stored;

/// The next revision, and what it would do to the cluster.
pub struct Preview {
    /// The record that would be stored, with its manifest and hooks. Empty for an uninstall.
    pub release: Release,
    /// The revision that it would replace.
    pub previous: Option<Arc<Stored>>,
    /// The CRDs that would be written, the manifest's objects, then those that would be pruned.
    pub changes: Vec<Change>,
    /// The hooks that would run, each as the previous revision has it and as the next would.
    pub hooks: Vec<(HookEvent, Change)>,
}

/// One object, before and after. Secret data is not masked.
pub struct Change {
    /// The object.
    pub id: ObjectId,
    /// As it is; `None` if it would be created.
    pub before: Option<Value>,
    /// As the server would store it, or with the chart's fields laid over it if the server refuses
    /// to say; `None` if it would be deleted.
    pub after: Option<Value>,
    /// Why the object may not be adopted, or why the server refused the dry run. The server cannot
    /// know of other objects that the same revision would create first.
    pub refusal: Option<Error>,
    /// The keys that a Secret's `stringData` no longer has, and that stay in its data all the same.
    pub leftover_keys: Vec<String>,
}

/// What the action would check before it writes an object.
#[derive(Clone, Copy)]
struct Checks {
    validate: bool,
    ownership: bool,
}

impl Checks {
    fn of(desired: &Desired) -> Self {
        Self {
            validate: desired.validate_objects,
            ownership: !desired.take_ownership,
        }
    }
}

impl Session {
    /// Renders and prepares as [`Session::upgrade`] does, or [`Session::install`] if nothing is
    /// installed, and writes nothing.
    pub async fn preview(
        &self,
        desired: Desired,
        execution: &Execution,
        options: Upgrade,
    ) -> Result<Preview> {
        if !self.is_installed() {
            return self.preview_install(desired, execution).await;
        }
        self.interruptible(async {
            let checks = Checks::of(&desired);
            let planned = self
                .plan_upgrade(desired, execution.apply_method, options, CrdsFirst::Never)
                .await?;
            let (footprint, base) = (&planned.footprint, Some(planned.base));
            self.try_out(planned.prepared, footprint, base, execution, checks)
                .await
        })
        .await
    }

    /// Whether there is a revision to upgrade from.
    pub fn is_installed(&self) -> bool {
        !matches!(self.history().last(), None | Some((_, Status::Uninstalled)))
    }

    /// Renders and prepares as [`Session::install`] does, and writes nothing.
    pub async fn preview_install(
        &self,
        desired: Desired,
        execution: &Execution,
    ) -> Result<Preview> {
        self.interruptible(async {
            let checks = Checks::of(&desired);
            let draft = self.first_draft(execution.apply_method);
            let prepared = self.prepare(desired, draft, CrdsFirst::Never).await?;
            let footprint = self.footprint().await?;
            self.try_out(prepared, &footprint, None, execution, checks)
                .await
        })
        .await
    }

    /// Finds what [`Session::uninstall`] would delete and run, and writes nothing.
    pub async fn preview_uninstall(
        &self,
        execution: &Execution,
        options: Uninstall,
    ) -> Result<Preview> {
        self.interruptible(async {
            let newest = self.newest().await?;
            let footprint = self.footprint().await?;
            let moved = options.moved;
            let doomed = footprint
                .removable(self, Occasion::Uninstall { moved })
                .await?;
            let events = [HookEvent::PreDelete, HookEvent::PostDelete];
            let release = &newest.release;
            Ok(Preview {
                release: Release::default(),
                changes: try_join_all(doomed.iter().map(|it| self.live(it.address()))).await?,
                hooks: self.due_hooks(release, Some(release), events, execution)?,
                previous: Some(newest.clone()),
            })
        })
        .await
    }

    async fn try_out(
        &self,
        prepared: Prepared,
        footprint: &Footprint,
        previous: Option<Arc<Stored>>,
        execution: &Execution,
        checks: Checks,
    ) -> Result<Preview> {
        let base = previous.as_ref().map(|base| &base.release);
        let deployment = Deployment {
            action: base.map_or(Action::Install, |_| Action::Upgrade),
            execution,
            footprint,
            base,
            validate: checks.validate,
        };
        let applier = deployment.applier(self, &prepared.release);
        let crds =
            (prepared.crds.as_ref()).map(|crds| (Applier::new(self, crds.method), &crds.due));
        let mut writes = Vec::new();
        if let Some((applier, due)) = &crds {
            writes.extend(due.iter().map(|crd| written(applier, crd, false)));
        }
        for object in &prepared.objects {
            let is_new = !applier.originals.contains_key(&object.address.identity());
            writes.push(written(&applier, object, checks.ownership && is_new));
        }
        let pruned = async {
            let dropped = deployment
                .prunable(self, &prepared.release, &prepared.objects)
                .await?;
            try_join_all(dropped.iter().map(|it| self.live(it.address()))).await
        };
        let (mut changes, pruned) = tokio::try_join!(try_join_all(writes), pruned)?;
        changes.extend(pruned);
        let events = deployment.action.events();
        Ok(Preview {
            hooks: self.due_hooks(&prepared.release, base, events, execution)?,
            release: prepared.release.clone(),
            previous: previous.clone(),
            changes,
        })
    }

    /// The object as it is, with nothing after.
    async fn live(&self, address: &Address) -> Result<Change> {
        let mut before = None;
        if address.is_named() {
            before = self.api().find(Call::get(address)).await?;
            self.observer.secrets(manifest::secret_values(&before));
        }
        Ok(Change {
            id: address.id(),
            before,
            after: None,
            refusal: None,
            leftover_keys: Vec::new(),
        })
    }

    fn due_hooks(
        &self,
        release: &Release,
        previous: Option<&Release>,
        events: [HookEvent; 2],
        execution: &Execution,
    ) -> Result<Vec<(HookEvent, Change)>> {
        let body = |hook: &Hook| -> Result<Option<Value>> {
            let bodies = manifest::parse(hook.manifest.as_bytes())?;
            self.observer.secrets(manifest::secret_values(&bodies));
            Ok(bodies.into_iter().next())
        };
        let mut hooks: Vec<&Hook> = release.hooks.iter().filter(|_| execution.hooks).collect();
        hooks.sort_by_key(|hook| (hook.weight, hook.name.clone()));
        let mut due = Vec::new();
        for event in events {
            for hook in hooks.iter().filter(|hook| hook.events.contains(&event)) {
                let Some(after) = body(hook)? else { continue };
                let mut earlier = previous.iter().flat_map(|previous| &previous.hooks);
                let earlier = earlier.find(|it| it.kind == hook.kind && it.name == hook.name);
                let (group, version) = group_version(text(&after["apiVersion"]));
                let id = ObjectId {
                    group: group.to_owned(),
                    version: version.to_owned(),
                    kind: hook.kind.clone(),
                    namespace: text(&after["metadata"]["namespace"]).to_owned(),
                    name: hook.name.clone(),
                };
                let change = Change {
                    id,
                    before: earlier.and_then(|hook| body(hook).ok().flatten()),
                    after: Some(after),
                    refusal: None,
                    leftover_keys: Vec::new(),
                };
                due.push((event.clone(), change));
            }
        }
        Ok(due)
    }
}

/// Tries again if the object changed between the read and the dry run, or that change would show too.
async fn written(applier: &Applier<'_>, object: &Object, must_be_ours: bool) -> Result<Change> {
    for _ in 1..CONFLICT_ATTEMPTS {
        let change = try_write(applier, object, must_be_ours).await?;
        let [before, after] = [&change.before, &change.after]
            .map(|side| side.as_ref()?.pointer("/metadata/resourceVersion"));
        if before
            .zip(after)
            .is_none_or(|(before, after)| before == after)
        {
            return Ok(change);
        }
    }
    try_write(applier, object, must_be_ours).await
}

async fn try_write(applier: &Applier<'_>, object: &Object, must_be_ours: bool) -> Result<Change> {
    let mut change = applier.session.live(&object.address).await?;
    let before = change.before.as_ref();
    let foreign = (before.filter(|_| must_be_ours))
        .and_then(|live| ownership::verify(applier.session, &object.address, live).err());
    if before.is_some_and(|live| stays(applier, object, live)) {
        change.after = before.cloned();
        return Ok(change);
    }
    let outcome = match foreign {
        Some(refusal) => Err(refusal),
        None => applier.dry_run(object).await,
    };
    let after = outcome.unwrap_or_else(|error| {
        // Its namespace or CRD comes with the same revision.
        let early = before.is_none() && error.api().is_some_and(|error| error.code == 404);
        change.refusal = (!early).then_some(error);
        let mut guess = before.cloned().unwrap_or_default();
        json_patch::merge(&mut guess, &object.body);
        guess
    });
    if let Some(original) = applier.originals.get(&object.address.identity()) {
        change.leftover_keys = leftover_keys(original, &object.body, &after);
    }
    change.after = Some(after);
    Ok(change)
}

/// The server moves `stringData` into `data` and forgets where it came from, so nothing removes it.
fn leftover_keys(original: &Value, body: &Value, after: &Value) -> Vec<String> {
    let once = original["stringData"].as_object().into_iter().flatten();
    let is_left = |key: &&String| {
        body["stringData"][*key].is_null()
            && body["data"][*key].is_null()
            && !after["data"][*key].is_null()
    };
    once.map(|(key, _)| key).filter(is_left).cloned().collect()
}

/// Whether a read shows that the write would change nothing. A dry run costs the server far more.
fn stays(applier: &Applier<'_>, Object { address, body, .. }: &Object, live: &Value) -> bool {
    if applier.method == Method::Create
        || (address.resource.is_crd() && unchanged::is_unchanged_crd(body, live))
    {
        return true;
    }
    let ours = applier.session.api().field_manager.as_str();
    let mut managers = items(&live["metadata"]["managedFields"]).iter();
    applier.method != Method::Replace
        && applier.originals.get(&address.identity()) == Some(&body)
        && managers.all(|entry| entry["manager"] == ours || entry["subresource"] == "status")
        && holds(live, body)
}

/// Whether `live` has all that `wanted` sets. The server leaves out empty maps and lists.
fn holds(live: &Value, wanted: &Value) -> bool {
    match wanted {
        Value::Object(fields) => fields.iter().all(|(key, field)| holds(&live[key], field)),
        Value::Array(wanted) => {
            let live = items(live);
            live.len() == wanted.len() && live.iter().zip(wanted).all(|(a, b)| holds(a, b))
        }
        _ => live == wanted,
    }
}
