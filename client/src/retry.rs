//! Gives every request a deadline, and sends it again where that can help and cannot harm.

use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Bytes;
use futures::FutureExt;
use futures::future::BoxFuture;
use http::header::{CONTENT_TYPE, RETRY_AFTER};
use http::request::Parts;
use http::{Method, Request, Response};
use http_body_util::{BodyExt, Full};
use kube::client::{Body, DynBody};
use serde_json::Value;
use tokio::sync::Mutex;
use tokio::time::{Instant, sleep, timeout};
use tower::{BoxError, Service, ServiceExt};

use crate::is_outage;

/// The server itself gives a write up after 34 s.
const DEADLINE: Duration = Duration::from_secs(40);
/// As in client-go.
const RETRIES_ON_REQUEST: u32 = 10;
const LONGEST_REQUESTED_WAIT: Duration = Duration::from_secs(10);
const RETRIES: u32 = 5;
const FIRST_WAIT: Duration = Duration::from_millis(100);
/// After this only a first retry is made, so that retries do not multiply a timeout.
const RETRY_WINDOW: Duration = Duration::from_secs(10);

type Answer = Response<Box<DynBody>>;

/// A transport with deadlines and retries.
pub struct Retrying<S>(Arc<Mutex<S>>);

impl<S> Retrying<S> {
    /// Wraps a transport.
    pub fn new(transport: S) -> Self {
        Self(Arc::new(Mutex::new(transport)))
    }
}

impl<S> Service<Request<Body>> for Retrying<S>
where
    S: Service<Request<Body>, Response = Answer, Error = BoxError, Future: Send> + Send + 'static,
{
    type Response = Answer;
    type Error = BoxError;
    type Future = BoxFuture<'static, Result<Answer, BoxError>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), BoxError>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<Body>) -> Self::Future {
        let transport = Arc::clone(&self.0);
        async move {
            let (head, body) = request.into_parts();
            let body = body.collect_bytes().await?;
            let (started, mut retries) = (Instant::now(), 0);
            loop {
                let silence = |_| Err(format!("no answer within {DEADLINE:?}").into());
                let exchanged = timeout(DEADLINE, exchange(&transport, &head, &body)).await;
                let (outcome, failure) = match exchanged.unwrap_or_else(silence) {
                    Ok((answer, failure)) => (Ok(answer), failure),
                    Err(error) => {
                        let failure = Failure::of_error(&error);
                        (Err(error), Some(failure))
                    }
                };
                let wait = failure.and_then(|it| it.wait(&head, retries, started.elapsed()));
                let Some(wait) = wait else { return outcome };
                sleep(wait).await;
                retries += 1;
            }
        }
        .boxed()
    }
}

/// Reads the whole answer unless it is a stream, so that the deadline covers it.
async fn exchange<S>(
    transport: &Mutex<S>,
    head: &Parts,
    body: &Bytes,
) -> Result<(Answer, Option<Failure>), BoxError>
where
    S: Service<Request<Body>, Response = Answer, Error = BoxError>,
{
    let request = Request::from_parts(head.clone(), body.clone().into());
    let sent = transport.lock().await.ready().await?.call(request);
    let answer = sent.await?;
    let mut query = head.uri.query().unwrap_or_default().split('&');
    if answer.status().is_success() && query.any(|it| matches!(it, "watch=true" | "follow=true")) {
        return Ok((answer, None));
    }
    let (head, body) = answer.into_parts();
    let body = body.collect().await?.to_bytes();
    let failure = Failure::of_answer(&head, &body);
    let body: Box<DynBody> = Box::new(Full::new(body).map_err(BoxError::from));
    Ok((Response::from_parts(head, body), failure))
}

/// A failure that may pass.
struct Failure {
    /// The request has certainly had no effect.
    untouched: bool,
    retry_after: Option<Duration>,
}

impl Failure {
    fn of_error(error: &BoxError) -> Self {
        let error = error.downcast_ref::<hyper_util::client::legacy::Error>();
        Self {
            untouched: error.is_some_and(hyper_util::client::legacy::Error::is_connect),
            retry_after: None,
        }
    }

    fn of_answer(head: &http::response::Parts, body: &[u8]) -> Option<Self> {
        let code = Some(head.status.as_u16()).filter(|code| *code >= 400)?;
        let status: Value = serde_json::from_slice(body).unwrap_or_default();
        let message = status["message"].as_str().unwrap_or_default();
        let seconds = (head.headers.get(RETRY_AFTER)).and_then(|it| it.to_str().ok()?.parse().ok());
        let retry_after = seconds.map(|it| Duration::from_secs(it).min(LONGEST_REQUESTED_WAIT));
        // Quota admission loses races against itself when objects are created side by side.
        let raced = code == 409 && message.contains(" on resourcequotas ");
        let turned_away = code == 429 || (code == 503 && retry_after.is_some());
        let passes = raced || is_outage(code, message) || (code >= 500 && retry_after.is_some());
        passes.then_some(Self {
            untouched: raced || turned_away,
            retry_after,
        })
    }

    /// The time until the next try, if there is to be one.
    fn wait(&self, request: &Parts, retries: u32, spent: Duration) -> Option<Duration> {
        if !self.untouched && !is_repeatable(request) {
            return None;
        }
        match self.retry_after {
            Some(wait) => (retries < RETRIES_ON_REQUEST).then_some(wait),
            None => (retries == 0 || (retries < RETRIES && spent < RETRY_WINDOW))
                .then(|| FIRST_WAIT * (1 << retries)),
        }
    }
}

/// Whether sending it twice does no more than sending it once.
fn is_repeatable(request: &Parts) -> bool {
    let format = request.headers.get(CONTENT_TYPE);
    only_asks(request)
        || (request.method != Method::POST
            && format.is_none_or(|format| format != "application/json-patch+json"))
}

/// Whether a request stores nothing: a read, a review or a request for a token.
pub fn only_asks(request: &Parts) -> bool {
    let path = request.uri.path();
    request.method == Method::GET
        || path.starts_with("/apis/authorization.k8s.io/")
        || path.starts_with("/apis/authentication.k8s.io/")
        || (request.method == Method::POST && path.ends_with("/token"))
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicU32, Ordering};

    use super::*;

    /// Sends a request to a server that always answers so, or never if the code is 0.
    /// Returns the number of tries and the whole seconds that they took.
    async fn tries(
        method: &str,
        code: u16,
        retry_after: bool,
        message: &'static str,
    ) -> (u32, u64) {
        let (count, started) = (Arc::new(AtomicU32::new(0)), Instant::now());
        let counter = Arc::clone(&count);
        let server = tower::service_fn(move |_: Request<Body>| {
            counter.fetch_add(1, Ordering::Relaxed);
            async move {
                if code == 0 {
                    std::future::pending::<()>().await;
                }
                let mut answer = Response::builder().status(code);
                if retry_after {
                    answer = answer.header(RETRY_AFTER, "2");
                }
                let status = serde_json::json!({"message": message}).to_string();
                let body: Box<DynBody> =
                    Box::new(Full::new(Bytes::from(status)).map_err(BoxError::from));
                Ok::<_, BoxError>(answer.body(body)?)
            }
        });
        let request = Request::builder().method(method).uri("/a");
        let answer = Retrying::new(server).oneshot(request.body(Body::empty()).unwrap());
        assert_eq!(answer.await.map_or(0, |it| it.status().as_u16()), code);
        (count.load(Ordering::Relaxed), started.elapsed().as_secs())
    }

    #[tokio::test(start_paused = true)]
    async fn a_request_is_repeated_only_where_that_is_safe() {
        let quota = "Operation cannot be fulfilled on resourcequotas \"a\"";
        for (method, code, retry_after, message, expected) in [
            ("POST", 503, true, "apiserver is shutting down", (11, 20)),
            ("POST", 429, true, "", (11, 20)),
            ("POST", 409, false, quota, (6, 3)),
            ("POST", 504, true, "Timeout", (1, 0)),
            ("POST", 502, false, "", (1, 0)),
            ("POST", 0, false, "", (1, 40)),
            ("PATCH", 504, true, "Timeout", (11, 20)),
            ("PATCH", 500, false, "etcdserver: leader changed", (6, 3)),
            ("PATCH", 500, false, "failed calling webhook \"a\"", (1, 0)),
            ("PUT", 409, false, "the object has been modified", (1, 0)),
            ("GET", 0, false, "", (2, 80)),
            ("GET", 200, false, "", (1, 0)),
        ] {
            let found = tries(method, code, retry_after, message).await;
            assert_eq!(found, expected, "{method} {code} {message}");
        }
    }
}
