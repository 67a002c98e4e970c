//! TLS 1.3 between the manager and its runners, trusting only the fleet's CAs.

use std::{io, sync::Arc, time::Duration};

use hyper_util::rt::TokioIo;
use rustls::{
    ClientConfig, RootCertStore, ServerConfig,
    client::Resumption,
    crypto::{CryptoProvider, aws_lc_rs},
    pki_types::{CertificateDer, PrivateKeyDer, ServerName, pem, pem::PemObject},
    server::{NoServerSessionStorage, VerifierBuilderError, WebPkiClientVerifier},
    version::TLS13,
};
use tokio::{net::TcpStream, time::timeout};
use tokio_rustls::TlsConnector;
use tonic::transport::{Channel, Endpoint};

/// The name in the manager's certificate. Runners dial an IP address, which is in no certificate.
pub const MANAGER_NAME: &str = "manager.pinnace.internal";

/// How often each end checks that the other is still there, and how long it waits for the answer.
pub const KEEP_ALIVE: Duration = Duration::from_secs(5);

/// A Service may still route to a manager that is gone, and the next try may reach the new one.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(1);

/// How long either end waits for the TLS handshake.
pub const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);

/// A certificate and its private key.
pub struct KeyedCertificate {
    /// Signed directly by one of the fleet's CAs.
    pub certificate: CertificateDer<'static>,
    /// The certificate's key.
    pub key: PrivateKeyDer<'static>,
}

/// Why TLS could not be set up.
#[derive(Debug, thiserror::Error)]
pub enum TlsError {
    /// The CA bundle is not PEM.
    #[error("cannot read the CA bundle: {0}")]
    Bundle(#[from] pem::Error),
    /// The CA bundle is empty.
    #[error("cannot verify runners: {0}")]
    Verifier(#[from] VerifierBuilderError),
    /// A certificate or key was refused.
    #[error("cannot set up TLS: {0}")]
    Config(#[from] rustls::Error),
}

/// The manager's side. A client may come without a certificate, to enrol; one that it does
/// present must be signed by one of `authorities`.
pub fn server_config(authorities: &str, own: KeyedCertificate) -> Result<ServerConfig, TlsError> {
    let verifier = WebPkiClientVerifier::builder_with_provider(roots(authorities)?, provider())
        .allow_unauthenticated()
        .build()?;
    let mut config = ServerConfig::builder_with_provider(provider())
        .with_protocol_versions(&[&TLS13])?
        .with_client_cert_verifier(verifier)
        .with_single_cert(vec![own.certificate], own.key)?;
    config.alpn_protocols = vec![b"h2".to_vec()];
    // A resumed session would skip the check of the certificate's expiry.
    config.session_storage = Arc::new(NoServerSessionStorage {});
    config.send_tls13_tickets = 0;
    Ok(config)
}

/// The runner's side; it has no certificate of its own until it has enrolled.
pub fn client_config(
    authorities: &str,
    own: Option<KeyedCertificate>,
) -> Result<ClientConfig, TlsError> {
    let builder = ClientConfig::builder_with_provider(provider())
        .with_protocol_versions(&[&TLS13])?
        .with_root_certificates(roots(authorities)?);
    let mut config = match own {
        Some(own) => builder.with_client_auth_cert(vec![own.certificate], own.key)?,
        None => builder.with_no_client_auth(),
    };
    config.alpn_protocols = vec![b"h2".to_vec()];
    config.resumption = Resumption::disabled();
    Ok(config)
}

/// Dials the manager at `address` (`host:port`).
pub async fn connect(
    address: &str,
    config: Arc<ClientConfig>,
) -> Result<Channel, tonic::transport::Error> {
    let address: Arc<str> = address.into();
    let connector = tower::service_fn(move |_| {
        let (address, tls) = (address.clone(), TlsConnector::from(config.clone()));
        async move {
            let tcp = timeout(CONNECT_TIMEOUT, TcpStream::connect(&*address)).await??;
            tcp.set_nodelay(true)?;
            let name = ServerName::try_from(MANAGER_NAME).map_err(io::Error::other)?;
            let stream = timeout(HANDSHAKE_TIMEOUT, tls.connect(name, tcp)).await??;
            Ok::<_, io::Error>(TokioIo::new(stream))
        }
    });
    // The scheme only tells tonic not to add TLS of its own.
    Endpoint::from_shared(format!("http://{MANAGER_NAME}"))?
        .http2_keep_alive_interval(KEEP_ALIVE)
        .keep_alive_timeout(KEEP_ALIVE)
        .connect_with_connector(connector)
        .await
}

fn provider() -> Arc<CryptoProvider> {
    Arc::new(aws_lc_rs::default_provider())
}

fn roots(authorities: &str) -> Result<Arc<RootCertStore>, TlsError> {
    let mut roots = RootCertStore::empty();
    for certificate in CertificateDer::pem_slice_iter(authorities.as_bytes()) {
        roots.add(certificate?)?;
    }
    Ok(Arc::new(roots))
}
