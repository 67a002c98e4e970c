//! An HTTP server that stands in for source-controller and notification-controller.

use std::collections::HashMap;
use std::net::{SocketAddr, TcpListener};
use std::sync::{Arc, Mutex, MutexGuard};

use axum::body::Bytes;
use axum::extract::State;
use axum::http::{Method, StatusCode, Uri};
use tokio_util::task::AbortOnDropHandle;

use crate::Object;
use crate::runtime::RUNTIME;

/// Serves the files that it is given, and keeps the JSON that is posted to it. It stops with
/// its last clone.
#[derive(Clone)]
pub struct Server {
    address: SocketAddr,
    content: Shared,
    _task: Arc<AbortOnDropHandle<()>>,
}

#[derive(Clone, Default)]
struct Shared(Arc<Mutex<Content>>);

#[derive(Default)]
struct Content {
    files: HashMap<String, Bytes>,
    requests: HashMap<String, usize>,
    refusals: HashMap<String, Vec<StatusCode>>,
    posts: Vec<Object>,
}

impl Shared {
    fn lock(&self) -> MutexGuard<'_, Content> {
        self.0.lock().expect("no handler has panicked")
    }
}

impl Server {
    /// Listens on a free loopback port.
    pub fn loopback() -> Self {
        Self::on_first_free("127.0.0.1:0")
    }

    /// Listens on the first free one of a comma-separated list of addresses.
    pub fn on_first_free(addresses: &str) -> Self {
        let listener = addresses
            .split(',')
            .find_map(|address| TcpListener::bind(address).ok())
            .unwrap_or_else(|| panic!("cannot listen on any of {addresses}"));
        listener.set_nonblocking(true).expect("a socket");
        let content = Shared::default();
        let router = axum::Router::new().fallback(answer);
        let router = router.with_state(content.clone());
        Self {
            address: listener.local_addr().expect("a bound address"),
            content,
            _task: Arc::new(AbortOnDropHandle::new(RUNTIME.spawn(async move {
                let listener = tokio::net::TcpListener::from_std(listener).expect("a socket");
                axum::serve(listener, router).await.expect("serving");
            }))),
        }
    }

    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// The URL of a path, which starts with a slash.
    pub fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.address)
    }

    /// Serves `content` at `path`.
    pub fn put(&self, path: &str, content: Vec<u8>) {
        let files = &mut self.content.lock().files;
        files.insert(path.into(), content.into());
    }

    /// Stops serving `path`.
    pub fn remove(&self, path: &str) {
        self.content.lock().files.remove(path);
    }

    /// Answers the next request for `path` with this status instead.
    pub fn refuse_once(&self, path: &str, status: u16) {
        let status = StatusCode::from_u16(status).expect("an HTTP status");
        let refusals = &mut self.content.lock().refusals;
        refusals.entry(path.into()).or_default().push(status);
    }

    /// How many requests `path` has had.
    pub fn requests(&self, path: &str) -> usize {
        self.content.lock().requests.get(path).copied().unwrap_or(0)
    }

    /// The bodies of the POST requests that it accepted, oldest first.
    pub fn posts(&self) -> Vec<Object> {
        self.content.lock().posts.clone()
    }
}

async fn answer(
    State(content): State<Shared>,
    method: Method,
    uri: Uri,
    body: Bytes,
) -> Result<Bytes, StatusCode> {
    let (mut content, path) = (content.lock(), uri.path());
    *content.requests.entry(path.into()).or_default() += 1;
    if let Some(status) = content.refusals.get_mut(path).and_then(Vec::pop) {
        return Err(status);
    }
    if method == Method::POST {
        let body = serde_json::from_slice(&body).map_err(|_| StatusCode::BAD_REQUEST)?;
        content.posts.push(Object(body));
        return Ok(Bytes::new());
    }
    (content.files.get(path).cloned()).ok_or(StatusCode::NOT_FOUND)
}
