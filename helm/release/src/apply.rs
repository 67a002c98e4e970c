//! Writes objects to the cluster: kinds in the order given, the objects of one kind side by side.

pub(crate) mod managers;
pub(crate) mod ownership;
pub(crate) mod preflight;
pub(crate) mod remove;
pub(crate) mod unchanged;

use std::collections::{HashMap, HashSet};

use futures::future::join_all;
use http::StatusCode;
use parking_lot::Mutex;
use serde_json::Value;

use crate::cluster::{ApiError, Call, PatchType, Reply};
use crate::error::{During, Error, Result};
use crate::fields::text;
use crate::object::{Address, Identity, Object};
use crate::observer::Phase;
use crate::options::Readiness;
use crate::session::Session;

/// How often a write is tried against an object that keeps changing.
pub(crate) const CONFLICT_ATTEMPTS: usize = 5;
/// The field manager of the `helm` command.
const HELM_MANAGER: &str = "helm";

/// How an object is written.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum Method {
    /// Server-side apply that takes contested fields.
    ServerSide,
    /// The same, for objects that are known to have been written client-side until now.
    ServerSideFirstTime,
    /// Server-side apply that fails on contested fields.
    ServerSideUnforced,
    /// Create, or patch from the object's last manifest.
    ClientSide,
    /// Create, or replace whole.
    Replace,
    /// Create, and fail if it exists.
    Create,
}

/// An object as the server returned it.
pub(crate) struct Applied {
    pub address: Address,
    /// Only its metadata, unless readiness is to be judged from more.
    pub live: Value,
}

pub(crate) struct Applier<'a> {
    pub session: &'a Session,
    pub method: Method,
    /// The objects as the revision being replaced had them.
    pub originals: HashMap<Identity<'a>, &'a Value>,
    /// Report unknown fields.
    pub validate: bool,
    /// The rules that will judge the written objects, if they are awaited.
    pub judged_by: Option<&'a Readiness>,
    created: Mutex<Vec<Address>>,
}

impl<'a> Applier<'a> {
    pub fn new(session: &'a Session, method: Method) -> Self {
        Self {
            session,
            method,
            originals: HashMap::new(),
            validate: true,
            judged_by: None,
            created: Mutex::default(),
        }
    }

    /// The objects that did not exist before this applier wrote them.
    pub fn created(&self) -> Vec<Address> {
        self.created.lock().clone()
    }

    /// Writes the objects. After a failure, later kinds are written only with `keep_going`.
    pub async fn apply_all(&self, objects: &[Object], keep_going: bool) -> Result<Vec<Applied>> {
        let mut applied = Vec::with_capacity(objects.len());
        let mut errors = Vec::new();
        self.session
            .log(format!("applying {} resources", objects.len()));
        for batch in batches(objects) {
            let message = format!("applying {}", name_batch(&batch[0].address, batch.len()));
            self.session
                .report(Phase::Applying, message, applied.len(), objects.len());
            let results = join_all(batch.iter().map(|object| self.apply(object))).await;
            let partly = results.iter().any(Result::is_ok);
            for (object, result) in batch.iter().zip(results) {
                // Helm updates one at a time, so an object may count on a port or host name that
                // its neighbour gives up.
                let result = match result {
                    Err(_) if partly => self.apply(object).await,
                    result => result,
                };
                match result {
                    Ok(object) => applied.push(object),
                    Err(error) => errors.push(self.as_helm_words_it(object, error)),
                }
            }
            if !errors.is_empty() && !keep_going {
                break;
            }
        }
        self.gather(errors).map(|()| applied)
    }

    fn gather(&self, errors: Vec<Error>) -> Result<()> {
        Error::gather(
            errors,
            if self.originals.is_empty() {
                "\n"
            } else {
                " && "
            },
        )
    }

    fn as_helm_words_it(&self, object: &Object, error: Error) -> Error {
        if self.originals.is_empty() || self.original(object).is_some() {
            error
        } else {
            error.during("failed to create resource")
        }
    }

    fn original(&self, object: &Object) -> Option<&'a Value> {
        let originals: &HashMap<Identity<'_>, &'a Value> = &self.originals;
        originals.get(&object.address.identity()).copied()
    }

    pub async fn apply(&self, object: &Object) -> Result<Applied> {
        let live = match self.unchanged(object).await {
            Some(live) => live,
            None => self.write(object, false).await?,
        };
        let address = object.address.sibling(text(&live["metadata"]["name"]));
        Ok(Applied { address, live })
    }

    /// The live object, if it is a CRD that needs no write.
    async fn unchanged(&self, Object { address, body }: &Object) -> Option<Value> {
        let writes_whole = matches!(self.method, Method::ServerSide | Method::Replace);
        if !(writes_whole && address.resource.is_crd() && address.is_named()) {
            return None;
        }
        let live = self.session.api().fetch(Call::get(address)).await.ok()?;
        unchanged::is_unchanged_crd(body, &live).then_some(live)
    }

    /// The object as the server would store it.
    pub async fn dry_run(&self, object: &Object) -> Result<Value> {
        self.write(object, true).await
    }

    async fn write(&self, object: &Object, dry_run: bool) -> Result<Value> {
        if !object.address.is_named() {
            return Ok(self.create(object, dry_run).await?);
        }
        match self.method {
            Method::Create => Ok(self.create(object, dry_run).await?),
            Method::ClientSide | Method::Replace => self.client_side(object, dry_run).await,
            Method::ServerSide | Method::ServerSideFirstTime | Method::ServerSideUnforced => {
                self.server_side(object, dry_run).await
            }
        }
    }

    /// Fields that this release wrote some other way are not ours to the server, and would stay
    /// when the chart drops them. They are rare, so the answer to the apply is what reveals them.
    async fn server_side(&self, object: &Object, dry_run: bool) -> Result<Value> {
        let (api, address) = (self.session.api(), &object.address);
        let is_ours = self.original(object).is_some();
        let former = |manager: &str, operation: &str| {
            (manager == api.field_manager && operation == "Update")
                || (is_ours && manager == HELM_MANAGER)
        };
        if self.method == Method::ServerSideFirstTime && is_ours && !dry_run {
            managers::take_over(api, address, &former).await?;
        }
        let first = self.send_apply(object, dry_run).await;
        let suspect = match &first {
            _ if self.method == Method::ServerSideUnforced => false,
            Ok(live) => !dry_run && managers::any(live, &former),
            Err(error) => error.api().is_some_and(|error| error.code == 422),
        };
        if !suspect {
            return first;
        }
        if dry_run {
            let live = api
                .find::<Value>(Call::get(address).metadata_only())
                .await?;
            let excused = live.is_some_and(|live| managers::any(&live, &former));
            return if excused {
                Ok(object.body.clone())
            } else {
                first
            };
        }
        if managers::take_over(api, address, &former).await? {
            self.send_apply(object, false).await
        } else {
            first
        }
    }

    async fn send_apply(&self, object: &Object, dry_run: bool) -> Result<Value> {
        let force = if self.method == Method::ServerSideUnforced {
            "false"
        } else {
            "true"
        };
        let call =
            Call::patch(&object.address, PatchType::Apply, &object.body).query("force", force);
        self.send(object, call, "Strict", dry_run)
            .await
            .map_err(|error| {
                let step = if error.is_conflict() {
                    "conflict occurred while applying object"
                } else {
                    "server-side apply failed for object"
                };
                Error::from(error).during(format!("{step} {}", object.address.with_version()))
            })
    }

    async fn create(&self, object: &Object, dry_run: bool) -> Result<Value, ApiError> {
        self.send(
            object,
            Call::create(&object.address, &object.body),
            "Warn",
            dry_run,
        )
        .await
    }

    async fn client_side(&self, object: &Object, dry_run: bool) -> Result<Value> {
        if self.original(object).is_none() {
            match self.create(object, dry_run).await {
                Err(error) if error.already_exists() => {}
                // The server validates before it looks for an object of that name.
                Err(error) if error.code == 422 || error.is_forbidden() => {
                    let call = Call::get(&object.address).metadata_only();
                    if !matches!(self.session.api().find::<Value>(call).await, Ok(Some(_))) {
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
                None => self
                    .create(object, dry_run)
                    .await
                    .during(|| "failed to create resource"),
                Some(live) if self.method == Method::Replace => {
                    self.replace(object, &live, dry_run).await
                }
                Some(live) => self.patch(object, live, dry_run).await,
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

    async fn replace(&self, object: &Object, live: &Value, dry_run: bool) -> Result<Value> {
        let mut body = object.body.clone();
        body["metadata"]["resourceVersion"] = live["metadata"]["resourceVersion"].clone();
        let call = Call::replace(&object.address, &body);
        self.send(object, call, "Strict", dry_run)
            .await
            .during(|| "failed to replace object")
    }

    async fn patch(&self, object: &Object, live: Value, dry_run: bool) -> Result<Value> {
        let (format, patch) = client_side_patch(object, self.original(object), &live)?;
        if patch.as_object().is_some_and(serde_json::Map::is_empty) {
            return Ok(live);
        }
        let Address { resource, name, .. } = &object.address;
        (self
            .send(
                object,
                Call::patch(&object.address, format, &patch),
                "Warn",
                dry_run,
            )
            .await)
            .during(|| format!("cannot patch {name:?} with kind {}", resource.kind))
    }

    /// `validation` is what Helm asks of the server for this sort of request.
    async fn send(
        &self,
        object: &Object,
        call: Call,
        validation: &str,
        dry_run: bool,
    ) -> Result<Value, ApiError> {
        let address = &object.address;
        let mut call = call.query(
            "fieldValidation",
            if self.validate { validation } else { "Ignore" },
        );
        if dry_run {
            return self.session.api().fetch(call.dry_run()).await;
        }
        if !self
            .judged_by
            .is_some_and(|rules| reads_body(rules, address))
        {
            call = call.metadata_only();
        }
        let reply: Reply = self.session.api().send(call).await?;
        for warning in reply.warnings() {
            self.session.log(format!("warning: {address}: {warning}"));
        }
        let live: Value = reply.json()?;
        if reply.status == StatusCode::CREATED {
            self.created
                .lock()
                .push(address.sibling(text(&live["metadata"]["name"])));
        }
        Ok(live)
    }
}

/// ConfigMaps and Secrets are large and have no status, so only a health check looks inside them.
fn reads_body(rules: &Readiness, address: &Address) -> bool {
    let (group, kind) = address.resource.group_kind();
    !matches!((group, kind), ("", "ConfigMap" | "Secret"))
        || matches!(rules, Readiness::Status(checks) if checks.covers(group, kind))
}

/// Helm's patch for an object. One with no `original` is being adopted, and loses no field.
pub(crate) fn client_side_patch(
    object: &Object,
    original: Option<&Value>,
    live: &Value,
) -> Result<(PatchType, Value)> {
    let body = &object.body;
    if pinnace_patch::is_built_in(text(&body["apiVersion"]), text(&body["kind"])) {
        let patch = pinnace_patch::strategic_patch(original.unwrap_or(body), body, live).map_err(
            |error| {
                Error::Invalid(format!(
                    "failed to create patch: {}: {error}",
                    object.address
                ))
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

/// Runs of one kind. An object that a chart holds twice starts a new run, so that the last wins.
pub(crate) fn batches(objects: &[Object]) -> Vec<&[Object]> {
    let mut seen = HashSet::new();
    let same_batch = |before: &Object, next: &Object| {
        seen.insert(before.address.clone());
        before.address.resource.kind == next.address.resource.kind && !seen.contains(&next.address)
    };
    objects.chunk_by(same_batch).collect()
}

fn name_batch(first: &Address, size: usize) -> String {
    match size {
        1 => first.to_string(),
        _ => format!("{size} objects of kind {}", first.resource.kind),
    }
}
