//! Connections with Nagle's algorithm off.
//!
//! With kube's own connector, a request on a new connection and the end of a large one wait 40 ms
//! for a delayed acknowledgement. That connector takes no options, so its layers are stacked here.

use std::time::Duration;

use http::header::{HeaderValue, USER_AGENT};
use http::{Request, Response};
use http_body_util::BodyExt;
use hyper_timeout::TimeoutConnector;
use hyper_util::client::legacy::{self, connect::HttpConnector};
use hyper_util::rt::{TokioExecutor, TokioTimer};
use kube::client::{Body, ClientBuilder, ConfigExt, DynBody};
use kube::{Client, Config};
use tower::layer::layer_fn;
use tower::util::BoxService;
use tower::{BoxError, ServiceBuilder, ServiceExt};
use tower_http::decompression::DecompressionLayer;

use crate::Retrying;

/// Shorter than it takes to notice a silent connection, so that the next try is not sent down
/// another that fell silent with it.
const IDLE_LIFETIME: Duration = Duration::from_secs(30);

type Transport = BoxService<Request<Body>, Response<Box<DynBody>>, BoxError>;

/// A client; nothing is sent yet.
pub fn connect(config: Config) -> kube::Result<Client> {
    Ok(builder(config)?.build())
}

/// As [`connect`], for a caller with layers of its own.
pub fn builder(mut config: Config) -> kube::Result<ClientBuilder<Retrying<Transport>>> {
    config.default_retry = false;
    config.headers.push((USER_AGENT, user_agent()));
    Ok(transport(config)?.with_layer(&layer_fn(Retrying::new)))
}

/// The program and its version, as audit logs show them.
fn user_agent() -> HeaderValue {
    let path = std::path::PathBuf::from(std::env::args_os().next().unwrap_or_default());
    let program = path.file_name().unwrap_or_default().to_string_lossy();
    HeaderValue::try_from(format!("{program}/{}", env!("CARGO_PKG_VERSION")))
        .unwrap_or(HeaderValue::from_static("pinnace"))
}

fn transport(config: Config) -> kube::Result<ClientBuilder<Transport>> {
    if config.proxy_url.is_some() {
        return config.try_into();
    }
    let mut connector = TimeoutConnector::new(config.rustls_https_connector_with_connector(tcp())?);
    connector.set_connect_timeout(config.connect_timeout);
    connector.set_read_timeout(config.read_timeout);
    connector.set_write_timeout(config.write_timeout);
    let pool = legacy::Builder::new(TokioExecutor::new())
        .pool_timer(TokioTimer::new())
        .pool_idle_timeout(IDLE_LIFETIME)
        .build(connector);

    let stack = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .layer(DecompressionLayer::new().gzip(!config.disable_compression))
        .option_layer(config.auth_layer()?)
        .layer(config.extra_headers_layer()?)
        .map_err(BoxError::from)
        .service(pool)
        .map_response(|response| {
            response.map(|body| Box::new(body.boxed_unsync()) as Box<DynBody>)
        });
    Ok(ClientBuilder::new(stack.boxed(), config.default_namespace))
}

fn tcp() -> HttpConnector {
    let mut connector = HttpConnector::new();
    connector.enforce_http(false);
    connector.set_nodelay(true);
    connector.set_keepalive(Some(IDLE_LIFETIME));
    connector
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_connection_holds_no_write_back() {
        let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let address = format!("https://{}", server.local_addr().unwrap());
        let stream = tcp().oneshot(address.parse().unwrap()).await.unwrap();
        assert!(stream.inner().nodelay().unwrap());
    }
}
