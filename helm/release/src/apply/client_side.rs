//! Client-side apply: create an object, or else change it from what the cluster holds.

use pinnace_record::STAND_IN_MANAGER;
use serde_json::Value;

use super::{Applier, CONFLICT_ATTEMPTS};
use crate::cluster::{ApiError, Call, PatchType};
use crate::error::{During, Error, Result};
use crate::object::{Address, Object};

/// How an object that exists is changed.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Style {
    /// By Helm's patch.
    Patch,
    /// By replacing it whole.
    Replace,
    /// By Helm's patch, in place of a server-side apply that failed.
    StandInPatch,
    /// The same with each list sent whole, which is exact even where its keys repeat.
    StandInMerge,
}

impl Style {
    /// The field manager, if it is not the client's own, and what the server is to make of unknown fields.
    fn terms(self) -> (Option<&'static str>, &'static str) {
        match self {
            Self::Patch => (None, "Warn"),
            Self::Replace => (None, "Strict"),
            Self::StandInPatch | Self::StandInMerge => (Some(STAND_IN_MANAGER), "Strict"),
        }
    }
}

impl Applier<'_> {
    pub(super) async fn client_side(
        &self,
        object: &Object,
        style: Style,
        dry_run: bool,
    ) -> Result<Value> {
        let create = || async {
            if style != Style::StandInMerge {
                return self.create(object, dry_run).await;
            }
            let (manager, validation) = style.terms();
            let call = Call::create(&object.address, &object.body).by(manager);
            self.send(object, call, validation, dry_run).await
        };
        if self.original(object).is_none() {
            match create().await {
                Err(error) if error.already_exists() => {}
                // The server validates before it looks for an object of that name.
                Err(error) if error.code == 422 || error.is_forbidden() => {
                    if !self.exists(object).await {
                        return Err(error.into());
                    }
                }
                created => return Ok(created?),
            }
        }
        let mut attempt = 1;
        loop {
            let live = (self.session.api().find(Call::get(&object.address)).await)
                .during(|| "could not get information about the resource")?;
            let result = match live {
                None => create().await.during(|| "failed to create resource"),
                Some(live) => self.change(object, live, style, dry_run).await,
            };
            match result {
                Err(error)
                    if error.api().is_some_and(ApiError::is_conflict)
                        && attempt < CONFLICT_ATTEMPTS =>
                {
                    attempt += 1;
                }
                result => return result,
            }
        }
    }

    pub(super) async fn change(
        &self,
        object: &Object,
        live: Value,
        style: Style,
        dry_run: bool,
    ) -> Result<Value> {
        let object = &*self.keeping_replicas(object, &live, style == Style::Replace);
        let (Object { address, body, .. }, original) = (object, self.original(object));
        let (manager, validation) = style.terms();
        let (format, patch) = match style {
            Style::Replace => {
                let mut body = body.clone();
                body["metadata"]["resourceVersion"] = live["metadata"]["resourceVersion"].clone();
                let sent = self.send(object, Call::replace(address, &body), validation, dry_run);
                return sent.await.during(|| "failed to replace object");
            }
            Style::Patch | Style::StandInPatch => client_side_patch(object, original, &live)?,
            // An apply would also remove the fields that failed revisions set.
            Style::StandInMerge => {
                let mut ever = body.clone();
                for earlier in original.into_iter().chain(self.attempts(object)) {
                    json_patch::merge(&mut ever, earlier);
                }
                (
                    PatchType::Merge,
                    pinnace_patch::three_way_merge_patch(&ever, body, &live),
                )
            }
        };
        if patch.as_object().is_some_and(serde_json::Map::is_empty) {
            return Ok(live);
        }
        let Address { resource, name, .. } = address;
        let call = Call::patch(address, format, &patch).by(manager);
        (self.send(object, call, validation, dry_run).await)
            .during(|| format!("cannot patch {name:?} with kind {}", resource.kind))
    }
}

/// Helm's patch for an object. One with no `original` is being adopted, and loses no field.
pub(crate) fn client_side_patch(
    Object { address, body, .. }: &Object,
    original: Option<&Value>,
    live: &Value,
) -> Result<(PatchType, Value)> {
    if address.resource.is_built_in() {
        let patch = pinnace_patch::strategic_patch(original.unwrap_or(body), body, live).map_err(
            |error| {
                let summary = format!("failed to create patch: {address}");
                Error::Invalid(format!("{summary}: {error}")).summarised_as(summary)
            },
        )?;
        return Ok((PatchType::Strategic, patch));
    }
    let patch = match original {
        Some(original) => pinnace_patch::merge_patch(original, body),
        None => pinnace_patch::three_way_merge_patch(body, body, live),
    };
    Ok((PatchType::Merge, patch))
}
