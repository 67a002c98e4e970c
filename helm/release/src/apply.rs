//! Writes objects to the cluster: kinds in the order given, the objects of one kind side by side.

mod client_side;
pub(crate) mod definitions;
pub(crate) mod managers;
mod nulls;
pub(crate) mod ownership;
pub(crate) mod preflight;
pub(crate) mod remove;
mod replicas;
mod server_side;
pub(crate) mod unchanged;

use std::collections::{HashMap, HashSet};

use futures::future::{join_all, try_join_all};
use http::StatusCode;
use parking_lot::Mutex;
use serde_json::Value;

use crate::cluster::{ApiError, Call, Reply};
use crate::error::{Error, Result};
use crate::fields::text;
use crate::object::{Address, Identity, Object};
use crate::observer::Phase;
use crate::options::Readiness;
use crate::session::Session;
use client_side::Style;
pub(crate) use client_side::client_side_patch;

/// How often a write is tried against an object that keeps changing.
pub(crate) const CONFLICT_ATTEMPTS: usize = 5;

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
    /// Its spec is new, so its status may not speak of it yet.
    pub respecified: bool,
}

impl Applied {
    pub fn new(address: &Address, live: Value) -> Self {
        Self {
            address: address.clone(),
            live,
            respecified: false,
        }
    }
}

pub(crate) struct Applier<'a> {
    pub session: &'a Session,
    pub method: Method,
    /// The objects as the revision being replaced had them.
    pub originals: HashMap<Identity<'a>, &'a Value>,
    /// The objects as failed revisions had them, which may have left their fields behind.
    pub attempts: HashMap<Identity<'a>, Vec<&'a Value>>,
    /// Scale no workload down for the lack of `replicas`.
    pub keeps_sizes: bool,
    /// An earlier writer of the same revision may have created some of the objects.
    pub resumed: bool,
    /// Take over the fields that this client once wrote client-side.
    pub reclaims: bool,
    /// Report unknown fields.
    pub validate: bool,
    /// The rules that will judge the written objects, if they are awaited.
    pub judged_by: Option<&'a Readiness>,
    created: Mutex<Vec<String>>,
}

impl<'a> Applier<'a> {
    pub fn new(session: &'a Session, method: Method) -> Self {
        Self {
            session,
            method,
            originals: HashMap::new(),
            attempts: HashMap::new(),
            keeps_sizes: false,
            resumed: false,
            reclaims: method == Method::ServerSideFirstTime,
            validate: true,
            judged_by: None,
            created: Mutex::default(),
        }
    }

    /// The UIDs of the objects that did not exist before this applier wrote them.
    pub fn take_created(&self) -> Vec<String> {
        std::mem::take(&mut self.created.lock())
    }

    /// Writes the objects. As in Helm a rejection does not stop the rest, since a later object may
    /// be what lets the next attempt pass. With `needs_each`, one that cannot be created does.
    pub async fn apply_all(&self, objects: &[Object], needs_each: bool) -> Result<Vec<Applied>> {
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
            let mut stop = false;
            for (object, result) in batch.iter().zip(results) {
                // Helm updates one at a time, so an object may count on a port or host name that
                // its neighbour gives up.
                let result = match result {
                    Err(_) if partly => self.apply(object).await,
                    result => result,
                };
                match result {
                    Ok(object) => applied.push(object),
                    Err(error) => {
                        stop = stop || error.halts() || (needs_each && !self.exists(object).await);
                        errors.push(self.as_helm_words_it(object, error));
                    }
                }
            }
            if stop {
                break;
            }
        }
        self.gather(errors).map(|()| applied)
    }

    async fn exists(&self, object: &Object) -> bool {
        let call = Call::get(&object.address).metadata_only();
        matches!(self.session.api().find::<Value>(call).await, Ok(Some(_)))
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

    fn attempts(&self, object: &Object) -> Vec<&'a Value> {
        let attempts: &HashMap<Identity<'_>, Vec<&'a Value>> = &self.attempts;
        attempts
            .get(&object.address.identity())
            .cloned()
            .unwrap_or_default()
    }

    /// The objects as an earlier writer of the same revision left them. Any that is gone is written
    /// again, unless it is a Job that has run and expired.
    pub async fn find_all(&self, objects: &[Object]) -> Result<Vec<Applied>> {
        let find = async |object: &Object| match self
            .session
            .api()
            .find(Call::get(&object.address))
            .await?
        {
            Some(live) => Ok(Some(self.applied(object, live))),
            None if object.expires() => Ok(None),
            None => self.apply(object).await.map(Some),
        };
        let mut found = Vec::new();
        for batch in batches(objects) {
            let mut reads = Vec::new();
            for object in batch {
                reads.push(find(object));
            }
            found.extend(try_join_all(reads).await?.into_iter().flatten());
        }
        Ok(found)
    }

    pub async fn apply(&self, object: &Object) -> Result<Applied> {
        let live = if object.address.resource.is_crd() {
            Box::pin(self.write_crd(object)).await?
        } else {
            self.await_definition(object).await;
            self.write(object, false).await?
        };
        Ok(self.applied(object, live))
    }

    fn applied(&self, object: &Object, live: Value) -> Applied {
        let original = self.original(object);
        Applied {
            address: object.address.sibling(text(&live["metadata"]["name"])),
            live,
            respecified: original.is_none_or(|original| original["spec"] != object.body["spec"]),
        }
    }

    /// The object as the server would store it.
    pub async fn dry_run(&self, object: &Object) -> Result<Value> {
        self.write(object, true).await
    }

    async fn write(&self, object: &Object, dry_run: bool) -> Result<Value> {
        match self.method {
            _ if !object.address.is_named() => Ok(self.create(object, dry_run).await?),
            Method::Create => Ok(self.create(object, dry_run).await?),
            Method::ClientSide => self.client_side(object, Style::Patch, dry_run).await,
            // The server refuses to replace some objects, such as Jobs, even with themselves.
            Method::Replace if self.resumed && self.original(object).is_none() => {
                self.client_side(object, Style::Patch, dry_run).await
            }
            Method::Replace => self.client_side(object, Style::Replace, dry_run).await,
            Method::ServerSide | Method::ServerSideFirstTime | Method::ServerSideUnforced => {
                self.server_side(object, dry_run).await
            }
        }
    }

    async fn create(&self, object: &Object, dry_run: bool) -> Result<Value, ApiError> {
        let call = Call::create(&object.address, &object.body);
        self.send(object, call, "Warn", dry_run).await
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
            (self.session.observer).warn_quoted(format!("{address}: {warning}"));
        }
        let live: Value = reply.json()?;
        if reply.status == StatusCode::CREATED {
            self.created
                .lock()
                .push(text(&live["metadata"]["uid"]).to_owned());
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

/// Runs of one kind. A CRD that two subcharts hold starts a new run, so that the last wins.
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
