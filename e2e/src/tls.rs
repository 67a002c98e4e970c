//! A TLS listener for the harness's servers.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::serve::Listener;
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::{ServerConfig, crypto::aws_lc_rs};
use tokio_rustls::server::TlsStream;

/// Accepts connections from any client that completes a handshake.
pub struct TlsListener(TcpListener, TlsAcceptor);

impl TlsListener {
    /// Presents this certificate.
    pub fn new(tcp: TcpListener, certificate: &rcgen::Certificate, key: rcgen::KeyPair) -> Self {
        let tls = ServerConfig::builder_with_provider(aws_lc_rs::default_provider().into());
        let tls = tls.with_safe_default_protocol_versions().expect("TLS");
        let chain = vec![certificate.der().clone()];
        let tls = tls
            .with_no_client_auth()
            .with_single_cert(chain, key.into());
        Self(tcp, Arc::new(tls.expect("a matching key")).into())
    }
}

impl Listener for TlsListener {
    type Io = TlsStream<TcpStream>;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Self::Io, Self::Addr) {
        loop {
            let (tcp, peer) = Listener::accept(&mut self.0).await;
            drop(tcp.set_nodelay(true));
            // A client that is killed in mid-handshake must not keep the others out.
            let handshake = tokio::time::timeout(Duration::from_secs(2), self.1.accept(tcp));
            if let Ok(Ok(stream)) = handshake.await {
                return (stream, peer);
            }
        }
    }

    fn local_addr(&self) -> io::Result<Self::Addr> {
        self.0.local_addr()
    }
}
