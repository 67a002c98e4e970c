//! A Kubernetes client with Nagle's algorithm off.
//!
//! With kube's own connector, a request on a new connection and the end of a large one wait 40 ms
//! for a delayed acknowledgement. That connector takes no options, so its layers are stacked here.

use http::{Request, Response};
use http_body_util::BodyExt;
use hyper_timeout::TimeoutConnector;
use hyper_util::client::legacy::{self, connect::HttpConnector};
use hyper_util::rt::{TokioExecutor, TokioTimer};
use kube::client::retry::RetryPolicy;
use kube::client::{Body, ClientBuilder, ConfigExt, DynBody};
use kube::{Client, Config};
use tower::retry::RetryLayer;
use tower::util::BoxService;
use tower::{BoxError, ServiceBuilder, ServiceExt};
use tower_http::decompression::DecompressionLayer;

/// What a [`ClientBuilder`] holds before more layers are added.
pub type Stack = BoxService<Request<Body>, Response<Box<DynBody>>, BoxError>;

/// A client; nothing is sent yet.
pub fn connect(config: Config) -> kube::Result<Client> {
    Ok(builder(config)?.build())
}

/// As [`connect`], for a caller with layers of its own.
pub fn builder(config: Config) -> kube::Result<ClientBuilder<Stack>> {
    if config.proxy_url.is_some() {
        return config.try_into();
    }
    let mut connector = TimeoutConnector::new(config.rustls_https_connector_with_connector(tcp())?);
    connector.set_connect_timeout(config.connect_timeout);
    connector.set_read_timeout(config.read_timeout);
    connector.set_write_timeout(config.write_timeout);
    let mut pool = legacy::Builder::new(TokioExecutor::new());
    let pool = pool.pool_timer(TokioTimer::new()).build(connector);

    let retries = || RetryLayer::new(RetryPolicy::server_retry());
    let stack = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .layer(DecompressionLayer::new().gzip(!config.disable_compression))
        .option_layer(config.default_retry.then(retries))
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
