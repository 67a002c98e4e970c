//! As much of an API server as the manager uses: versions, generations, finalizers, the status
//! subresource, merge patches, and lists and watches by label.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use bytes::Bytes;
use futures::{Stream, StreamExt, stream};
use http::{Method, Request, Response};
use http_body_util::StreamBody;
use hyper::body::Frame;
use kube::client::{Body, DynBody};
use parking_lot::Mutex;
use pinnace_client::{Key, Retrying};
use serde_json::{Value, json};
use tokio::{
    sync::watch,
    time::{Instant, timeout_at},
};
use tower::BoxError;

use super::dice::Dice;

type Answer = Response<Box<DynBody>>;

/// One change of an object. Null stands for its absence.
pub struct Stored {
    pub at: Instant,
    pub plural: String,
    pub old: Arc<Value>,
    pub new: Arc<Value>,
}

pub struct ApiServer {
    dice: Arc<Dice>,
    objects: Mutex<BTreeMap<(String, Key), Arc<Value>>>,
    /// An object's version is its change's place here, counted from 1.
    pub log: watch::Sender<Vec<Arc<Stored>>>,
}

fn streamed(code: u16, chunks: impl Stream<Item = String> + Send + 'static) -> Answer {
    let frames = chunks.map(|chunk| Ok::<_, BoxError>(Frame::data(Bytes::from(chunk))));
    let body: Box<DynBody> = Box::new(StreamBody::new(frames.boxed()));
    Response::builder().status(code).body(body).unwrap()
}

fn answer(code: u16, body: &Value) -> Answer {
    streamed(code, stream::iter([body.to_string()]))
}

fn status(code: u16, message: &str) -> Value {
    json!({"status": "Failure", "code": code, "message": message, "reason": ""})
}

fn refusal(code: u16, message: &str) -> Answer {
    answer(code, &status(code, message))
}

/// The selector is empty or `key=value`.
fn is_selected(object: &Value, selector: &str) -> bool {
    let term = selector.split_once('=');
    !object.is_null() && term.is_none_or(|(key, value)| object["metadata"]["labels"][key] == value)
}

impl ApiServer {
    pub fn new(dice: &Arc<Dice>) -> Arc<Self> {
        Arc::new(Self {
            dice: Arc::clone(dice),
            objects: Mutex::default(),
            log: watch::Sender::default(),
        })
    }

    pub fn client(self: &Arc<Self>) -> kube::Client {
        let server = Arc::clone(self);
        let transport = tower::service_fn(move |request| Arc::clone(&server).carry(request));
        kube::Client::new(Retrying::new(transport), "default")
    }

    pub fn get(&self, plural: &str, key: &Key) -> Arc<Value> {
        let id = (plural.to_owned(), key.clone());
        self.objects.lock().get(&id).cloned().unwrap_or_default()
    }

    /// Merges a patch into an object, which it creates if need be. A null patch removes it outright.
    pub fn patch(&self, plural: &str, key: &Key, patch: &Value) -> Arc<Value> {
        let (old, version) = (self.get(plural, key), self.log.borrow().len() + 1);
        let mut new = (*old).clone();
        json_patch::merge(&mut new, patch);
        if new == *old {
            return old;
        }
        if !new.is_null() {
            let changed = |pointer| new.pointer(pointer) != old.pointer(pointer);
            let is_new_generation = changed("/spec") || changed("/metadata/deletionTimestamp");
            let generation = old["metadata"]["generation"].as_u64().unwrap_or(0);
            let uid = old["metadata"]["uid"].as_str();
            let metadata = json!({"metadata": {
                "name": key.name, "namespace": key.namespace, "resourceVersion": version.to_string(),
                "uid": uid.map_or_else(|| format!("uid-{version}"), str::to_owned),
                "generation": generation + u64::from(is_new_generation),
            }});
            json_patch::merge(&mut new, &metadata);
        }
        let (written, id) = (Arc::new(new), (plural.to_owned(), key.clone()));
        let metadata = &written["metadata"];
        let new = if !metadata["deletionTimestamp"].is_null() && metadata["finalizers"][0].is_null()
        {
            Arc::default()
        } else {
            Arc::clone(&written)
        };
        self.objects.lock().insert(id, Arc::clone(&new));
        let (at, plural) = (Instant::now(), plural.to_owned());
        (self.log).send_modify(|log| {
            log.push(Arc::new(Stored {
                at,
                plural,
                old,
                new,
            }));
        });
        written
    }

    /// The network between a client and the server.
    async fn carry(self: Arc<Self>, request: Request<Body>) -> Result<Answer, BoxError> {
        let dice = Arc::clone(&self.dice);
        dice.delay(&[0, 5, 20]).await;
        if dice.strikes(4) {
            let mut busy = refusal(503, "apiserver is shutting down");
            busy.headers_mut().insert("retry-after", 1.into());
            return Ok(busy);
        }
        if dice.strikes(4) {
            return Ok(refusal(500, "etcdserver: leader changed"));
        }
        if dice.strikes(1) {
            // It lands after its sender has given up, and perhaps after its successor.
            tokio::spawn(async move {
                self.dice.delay(&[5000]).await;
                self.serve(request).await;
            });
            return Err("connection reset".into());
        }
        let answer = self.serve(request).await;
        dice.delay(&[0, 5, 20]).await;
        if dice.strikes(1) {
            std::future::pending::<()>().await;
        }
        if dice.strikes(4) {
            return Err("connection reset".into());
        }
        Ok(answer)
    }

    async fn serve(self: Arc<Self>, request: Request<Body>) -> Answer {
        let (head, body) = request.into_parts();
        let body = body.collect_bytes().await.unwrap();
        let query = url::form_urlencoded::parse(head.uri.query().unwrap_or_default().as_bytes());
        let query: BTreeMap<_, _> = query.into_owned().collect();
        let selector = query.get("labelSelector").cloned().unwrap_or_default();
        let segments: Vec<_> = head.uri.path().split('/').skip(1).collect();
        let (["api", _, rest @ ..] | ["apis", _, _, rest @ ..]) = &segments[..] else {
            panic!("{}", head.uri);
        };
        match (head.method, rest) {
            (Method::GET, []) => {
                let resources = ["helmreleases", "helmcharts", "ocirepositories"].map(|name| {
                    json!({"name": name, "singularName": "", "kind": "", "namespaced": true, "verbs": []})
                });
                answer(200, &json!({"groupVersion": "", "resources": resources}))
            }
            (Method::GET, [plural] | ["namespaces", _, plural]) if query.contains_key("watch") => {
                let since = query["resourceVersion"].parse().unwrap();
                self.watch((*plural).to_owned(), selector, since)
            }
            (Method::GET, [plural]) => {
                let objects = self.objects.lock();
                let all = objects
                    .iter()
                    .filter(|((of, _), _)| of == plural)
                    .map(|(_, it)| it);
                let items: Vec<_> = all.filter(|it| is_selected(it, &selector)).collect();
                let version = self.log.borrow().len().to_string();
                answer(
                    200,
                    &json!({"metadata": {"resourceVersion": version}, "items": items}),
                )
            }
            (Method::GET, ["namespaces", namespace, plural, name]) => {
                match &*self.get(plural, &Key::new(namespace, name)) {
                    Value::Null => refusal(404, "not found"),
                    object => answer(200, object),
                }
            }
            (Method::PATCH, ["namespaces", namespace, "helmreleases", name, part @ ..]) => {
                let patch = serde_json::from_slice(&body).unwrap();
                self.patch_release(&Key::new(namespace, name), patch, !part.is_empty())
            }
            // Events, reviews and plans are taken, and nothing comes of them.
            _ => answer(
                200,
                &json!({"metadata": {}, "involvedObject": {}, "spec": {}}),
            ),
        }
    }

    fn patch_release(&self, key: &Key, mut patch: Value, is_status: bool) -> Answer {
        let old = self.get("helmreleases", key);
        let expected = patch["metadata"]["resourceVersion"].take();
        if old.is_null() {
            return refusal(404, "not found");
        }
        if !expected.is_null() && expected != old["metadata"]["resourceVersion"] {
            return refusal(409, "the object has been modified");
        }
        patch["metadata"]["resourceVersion"] = old["metadata"]["resourceVersion"].clone();
        if is_status {
            patch = json!({"status": patch["status"]});
        }
        answer(200, &self.patch("helmreleases", key, &patch))
    }

    fn watch(self: Arc<Self>, plural: String, selector: String, since: usize) -> Answer {
        let event = |kind, object: &Value| format!("{{\"type\":\"{kind}\",\"object\":{object}}}\n");
        if self.dice.strikes(5) {
            return streamed(200, stream::iter([event("ERROR", &status(410, "too old"))]));
        }
        if self.dice.strikes(3) {
            return streamed(200, stream::pending());
        }
        let (end, log) = (
            Instant::now() + Duration::from_secs(30),
            self.log.subscribe(),
        );
        let events = stream::unfold((self, log, since), move |(server, mut log, mut seen)| {
            let (plural, selector) = (plural.clone(), selector.clone());
            async move {
                loop {
                    let grown = timeout_at(end, log.wait_for(|log| log.len() > seen)).await;
                    let change = Arc::clone(&grown.ok()?.ok()?[seen]);
                    seen += 1;
                    let selected =
                        |object| change.plural == plural && is_selected(object, &selector);
                    let line = match (selected(&change.old), selected(&change.new)) {
                        (false, false) => continue,
                        (false, true) => event("ADDED", &change.new),
                        (true, true) => event("MODIFIED", &change.new),
                        (true, false) => {
                            let mut last = (*change.old).clone();
                            last["metadata"]["resourceVersion"] = seen.to_string().into();
                            event("DELETED", &last)
                        }
                    };
                    let lag = if server.dice.strikes(10) { 5000 } else { 50 };
                    server.dice.delay(&[0, lag]).await;
                    return Some((line, (server, log, seen)));
                }
            }
        });
        streamed(200, events)
    }
}
