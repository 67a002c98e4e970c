//! Requests to the API server, on untyped JSON.
//!
//! A client bounds its requests in flight, so callers may start as many as they like at once.

use std::error::Error as _;
use std::fmt::Write as _;

use bytes::Bytes;
use futures::{AsyncBufReadExt, Stream, StreamExt};
use http::header::{ACCEPT, CONTENT_TYPE, ETAG, IF_NONE_MATCH, WARNING};
use http::{HeaderMap, Method, StatusCode};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::Semaphore;

use super::refusal;
use crate::fields::text;
use crate::object::Address;

const IN_FLIGHT: usize = 12;
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

const JSON: &str = "application/json";
const METADATA: &str =
    "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json";
const METADATA_LIST: &str =
    "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";

/// A request that the API server refused or did not answer.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct ApiError {
    /// The HTTP status; 0 if there was no answer.
    pub(crate) code: u16,
    pub(crate) reason: String,
    pub(crate) message: String,
    /// The message without what the server echoes.
    pub(crate) summary: String,
    /// The control plane failed, rather than the request, which may have taken effect all the same.
    pub(crate) outage: bool,
}

impl ApiError {
    pub(crate) fn new(code: u16, message: String) -> Self {
        Self {
            code,
            reason: String::new(),
            outage: pinnace_client::is_outage(code, &message),
            summary: message.clone(),
            message,
        }
    }

    fn from_answer(code: StatusCode, body: &[u8]) -> Self {
        let status: Value = serde_json::from_slice(body).unwrap_or_default();
        let message = match text(&status["message"]) {
            "" => {
                let start = String::from_utf8_lossy(&body[..body.len().min(200)]);
                format!("the server answered {code}: {}", start.trim())
            }
            message => message.to_owned(),
        };
        // The words for an aggregated API that is down, which may be the chart's own doing.
        let is_aggregated = body.trim_ascii() == b"service unavailable"
            || message.starts_with("error trying to reach service");
        let code = code.as_u16();
        let outage = !is_aggregated && pinnace_client::is_outage(code, text(&status["message"]));
        Self {
            code,
            reason: text(&status["reason"]).to_owned(),
            outage,
            summary: if outage {
                message.clone()
            } else {
                refusal::summary(code, &status, &message)
            },
            message,
        }
    }

    fn from_client(error: &kube::Error) -> Self {
        if let kube::Error::Api(status) = error {
            return Self::new(status.code, status.message.clone());
        }
        let causes = std::iter::successors(error.source(), |cause| (*cause).source());
        let cause = causes
            .last()
            .map_or_else(|| error.to_string(), ToString::to_string);
        Self::new(0, format!("no answer from the API server: {cause}"))
    }

    pub(crate) fn is_not_found(&self) -> bool {
        self.code == 404
    }

    pub(crate) fn is_forbidden(&self) -> bool {
        self.code == 403
    }

    pub(crate) fn is_conflict(&self) -> bool {
        self.code == 409
    }

    pub(crate) fn already_exists(&self) -> bool {
        self.reason == "AlreadyExists"
    }
}

/// The patch formats of the API.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum PatchType {
    Apply,
    Strategic,
    Merge,
    Json,
}

/// A request under construction.
#[derive(Clone)]
pub(crate) struct Call {
    method: Method,
    uri: Result<String, ApiError>,
    accept: &'static str,
    content_type: &'static str,
    etag: Option<String>,
    field_manager: Option<&'static str>,
    body: Bytes,
}

impl Call {
    fn new(method: Method, uri: Result<String, ApiError>) -> Self {
        Self {
            method,
            uri,
            accept: JSON,
            content_type: JSON,
            etag: None,
            field_manager: None,
            body: Bytes::new(),
        }
    }

    /// Reads a path that is no object, such as a discovery document.
    pub fn path(path: &str) -> Self {
        Self::new(Method::GET, Ok(path.to_owned()))
    }

    /// Reads an object, or lists a collection.
    pub fn get(address: &Address) -> Self {
        Self::new(Method::GET, path(address))
    }

    pub fn logs(pod: &Address) -> Self {
        Self::new(Method::GET, path(pod).map(|path| path + "/log")).accept("*/*")
    }

    pub fn create(address: &Address, body: &Value) -> Self {
        Self::new(Method::POST, path(&address.collection())).body(body)
    }

    pub fn replace(address: &Address, body: &Value) -> Self {
        Self::new(Method::PUT, named_path(address)).body(body)
    }

    pub fn patch(address: &Address, format: PatchType, body: &Value) -> Self {
        let content_type = match format {
            PatchType::Apply => "application/apply-patch+yaml",
            PatchType::Strategic => "application/strategic-merge-patch+json",
            PatchType::Merge => "application/merge-patch+json",
            PatchType::Json => "application/json-patch+json",
        };
        let mut call = Self::new(Method::PATCH, named_path(address)).body(body);
        call.content_type = content_type;
        if format == PatchType::Apply {
            call.body = safe_as_yaml(call.body);
        }
        call
    }

    pub fn delete(address: &Address, options: &Value) -> Self {
        Self::new(Method::DELETE, named_path(address)).body(options)
    }

    fn body(mut self, body: &Value) -> Self {
        match serde_json::to_vec(body) {
            Ok(json) => self.body = json.into(),
            Err(error) => self.uri = Err(ApiError::new(400, error.to_string())),
        }
        self
    }

    pub fn query(mut self, name: &str, value: &str) -> Self {
        if let Ok(uri) = &mut self.uri {
            let separator = if uri.contains('?') { '&' } else { '?' };
            let value = utf8_percent_encode(value, RESERVED);
            let _ = write!(uri, "{separator}{name}={value}");
        }
        self
    }

    pub fn dry_run(self) -> Self {
        self.query("dryRun", "All")
    }

    /// Writes as another field manager than the client's own.
    pub fn by(mut self, field_manager: Option<&'static str>) -> Self {
        self.field_manager = field_manager;
        self
    }

    pub fn accept(mut self, accept: &'static str) -> Self {
        self.accept = accept;
        self
    }

    /// Asks for only the metadata of the object in the answer.
    pub fn metadata_only(self) -> Self {
        self.accept(METADATA)
    }

    /// Asks for only the metadata of the listed objects.
    pub fn metadata_list(self) -> Self {
        self.accept(METADATA_LIST)
    }

    pub fn unless_unchanged(mut self, etag: Option<&str>) -> Self {
        self.etag = etag.map(str::to_owned);
        self
    }

    fn request<B>(&self, body: B) -> Result<http::Request<B>, ApiError> {
        let mut request = http::Request::builder()
            .method(self.method.clone())
            .uri(self.uri.clone()?)
            .header(ACCEPT, self.accept);
        if !self.body.is_empty() {
            request = request.header(CONTENT_TYPE, self.content_type);
        }
        if let Some(etag) = &self.etag {
            request = request.header(IF_NONE_MATCH, etag);
        }
        request
            .body(body)
            .map_err(|error| ApiError::new(400, error.to_string()))
    }
}

/// The server reads an apply's JSON as YAML, which folds or refuses these characters unless they
/// are escaped. In JSON they can only stand inside strings.
fn safe_as_yaml(json: Bytes) -> Bytes {
    let is_unsafe = |character| {
        matches!(
            character,
            '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}'
        )
    };
    let highest = json.iter().copied().max().unwrap_or_default();
    if highest < 0x7f {
        return json;
    }
    let mut escaped = String::with_capacity(json.len());
    for character in String::from_utf8_lossy(&json).chars() {
        if is_unsafe(character) {
            let _ = write!(escaped, "\\u{:04x}", u32::from(character));
        } else {
            escaped.push(character);
        }
    }
    escaped.into()
}

/// Names come from charts, and must not be able to steer a request to another path.
fn path(address: &Address) -> Result<String, ApiError> {
    let resource = &address.resource;
    let root = if resource.group.is_empty() {
        "api"
    } else {
        "apis"
    };
    let scope = if address.namespace.is_empty() {
        ""
    } else {
        "namespaces"
    };
    let mut path = String::new();
    for segment in [
        root,
        &resource.group,
        &resource.version,
        scope,
        &address.namespace,
        &resource.plural,
        &address.name,
    ] {
        if matches!(segment, "." | "..") || segment.contains(['/', '%']) {
            let rule = "may not be '.' or '..', or contain '/' or '%'";
            return Err(ApiError::new(
                400,
                format!("invalid resource name {segment:?}: {rule}"),
            ));
        }
        if !segment.is_empty() {
            path.push('/');
            path.extend(utf8_percent_encode(segment, RESERVED));
        }
    }
    Ok(path)
}

/// Without a name, a write would go to the whole collection.
fn named_path(address: &Address) -> Result<String, ApiError> {
    if address.is_named() {
        path(address)
    } else {
        Err(ApiError::new(
            400,
            "resource name may not be empty".to_owned(),
        ))
    }
}

/// An answer of the server.
pub(crate) struct Reply {
    pub status: StatusCode,
    pub body: Bytes,
    headers: HeaderMap,
}

impl Reply {
    pub fn json<'a, T: Deserialize<'a>>(&'a self) -> Result<T, ApiError> {
        serde_json::from_slice(&self.body).map_err(|error| {
            ApiError::new(
                500,
                format!("the API server's answer cannot be read: {error}"),
            )
        })
    }

    pub fn etag(&self) -> Option<String> {
        Some(self.headers.get(ETAG)?.to_str().ok()?.to_owned())
    }

    /// What the server had to say of a request that it accepted, such as unknown fields.
    pub fn warnings(&self) -> impl Iterator<Item = String> {
        self.headers.get_all(WARNING).iter().filter_map(|header| {
            let quoted = header.to_str().ok()?.strip_prefix("299 - ")?;
            serde_json::from_str(quoted).ok()
        })
    }
}

/// A connection to an API server.
pub(crate) struct Api {
    client: kube::Client,
    slots: Semaphore,
    /// Owns the fields that this client writes.
    pub field_manager: String,
}

impl Api {
    pub fn new(config: kube::Config, field_manager: &str) -> Result<Self, ApiError> {
        let client = pinnace_client::connect(config)
            .map_err(|error| ApiError::new(0, format!("unusable kubeconfig: {error}")))?;
        Ok(Self {
            client,
            slots: Semaphore::new(IN_FLIGHT),
            field_manager: field_manager.to_owned(),
        })
    }

    pub async fn send(&self, mut call: Call) -> Result<Reply, ApiError> {
        if matches!(call.method, Method::POST | Method::PUT | Method::PATCH) {
            let manager = call.field_manager.unwrap_or(&self.field_manager);
            call = call.query("fieldManager", manager);
        }
        let request = call.request(kube::client::Body::from(call.body.clone()))?;
        let _slot = self.slots.acquire().await;
        let unanswered = |error| ApiError::from_client(&error);
        let answer = self.client.send(request).await.map_err(unanswered)?;
        let (head, body) = answer.into_parts();
        let body = body.collect_bytes().await.map_err(unanswered)?;
        if !head.status.is_success() && head.status != StatusCode::NOT_MODIFIED {
            return Err(ApiError::from_answer(head.status, &body));
        }
        Ok(Reply {
            status: head.status,
            body,
            headers: head.headers,
        })
    }

    pub async fn fetch<T: DeserializeOwned>(&self, call: Call) -> Result<T, ApiError> {
        self.send(call).await?.json()
    }

    /// As [`Api::fetch`], with `None` for what does not exist.
    pub async fn find<T: DeserializeOwned>(&self, call: Call) -> Result<Option<T>, ApiError> {
        match self.fetch(call).await {
            Err(error) if error.is_not_found() => Ok(None),
            found => found.map(Some),
        }
    }

    /// Turns a list into a watch. The stream ends at the first event that cannot be read.
    pub async fn watch(&self, list: Call) -> Result<impl Stream<Item = Value> + use<>, ApiError> {
        let request = list.query("watch", "true").request(Vec::new())?;
        let body = self.client.request_stream(request).await;
        let lines = body.map_err(|error| ApiError::from_client(&error))?.lines();
        Ok(lines.scan((), |(), line| {
            std::future::ready(line.ok().and_then(|line| serde_json::from_str(&line).ok()))
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::object::Resource;

    fn secret(namespace: &str, name: &str) -> Address {
        Address::new(Resource::core("Secret", "secrets"), namespace, name)
    }

    #[test]
    fn an_aggregated_api_that_is_down_is_no_outage_of_the_cluster() {
        let is_outage = |body| ApiError::from_answer(StatusCode::SERVICE_UNAVAILABLE, body).outage;
        assert!(!is_outage(b"service unavailable\n"));
        assert!(!is_outage(
            br#"{"message": "error trying to reach service: EOF"}"#
        ));
        assert!(is_outage(b"no healthy upstream"));
    }

    #[test]
    fn names_cannot_steer_a_request() {
        assert_eq!(
            path(&secret("apps", "a:b?watch=1 #")).unwrap(),
            "/api/v1/namespaces/apps/secrets/a%3Ab%3Fwatch%3D1%20%23"
        );
        for (namespace, name) in [("apps", ".."), ("a/pods", "x"), ("apps", "%2f")] {
            assert!(
                path(&secret(namespace, name)).is_err(),
                "{namespace} {name}"
            );
        }
        assert!(Call::delete(&secret("apps", ""), &Value::Null).uri.is_err());
    }
}
