//! The port that runners dial.
//!
//! A connection goes to one of two servers. Only that of a wanted runner, shown by its
//! certificate, reaches the one that has jobs and takes large messages.

mod dispatch;
mod throttle;

use std::{io, net::Shutdown, os::fd::AsFd, sync::Arc, time::Duration};

use futures::{Stream, StreamExt};
use pinnace_proto::{
    Credentials, EnrolRequest, MAX_REPORT_BYTES, RunnerIdentity,
    dispatch_server::DispatchServer,
    enrolment_server::{Enrolment, EnrolmentServer},
    tls::{HANDSHAKE_TIMEOUT, KEEP_ALIVE},
};
use tokio::{
    net::{TcpListener, TcpStream},
    sync::{Semaphore, mpsc},
};
use tokio_rustls::server::TlsStream;
use tokio_stream::wrappers::ReceiverStream;
use tonic::{Request, Response, Status, transport::Server};

use crate::{Shared, enrol};

const HANDSHAKES: usize = 256;
const MAX_ENROLMENT_BYTES: usize = 16 << 10;
const ENROLMENT_TIME: Duration = Duration::from_secs(10);
/// A session, a renewal and a chart.
const STREAMS_PER_CONNECTION: u32 = 3;

type Connection = TlsStream<TcpStream>;

struct Service(Arc<Shared>);

/// Cuts a connection when it is dropped.
pub(crate) struct Socket(std::net::TcpStream);

impl Drop for Socket {
    fn drop(&mut self) {
        let _already_closed = self.0.shutdown(Shutdown::Both);
    }
}

/// Listens on `[HOST]:PORT`. Without a host that is both IP families, or IPv4 where the kernel
/// has no other.
pub async fn listen(address: &str) -> io::Result<TcpListener> {
    if !address.starts_with(':') {
        return TcpListener::bind(address).await;
    }
    match TcpListener::bind(format!("[::]{address}")).await {
        Ok(listener) => Ok(listener),
        Err(_) => TcpListener::bind(format!("0.0.0.0{address}")).await,
    }
}

pub(crate) fn serve(shared: &Arc<Shared>, listener: TcpListener) {
    let server = || Server::builder().max_concurrent_streams(STREAMS_PER_CONNECTION);
    let stop = || shared.shutdown.clone().cancelled_owned();

    let (anonymous, connections) = channel();
    let enrolment = EnrolmentServer::new(Service(shared.clone()));
    let enrolment = enrolment.max_decoding_message_size(MAX_ENROLMENT_BYTES);
    let enrolling = server().max_connection_age(ENROLMENT_TIME);
    let enrolling = enrolling.max_connection_age_grace(ENROLMENT_TIME);
    shared.spawn_essential(enrolling.serve_with_incoming_shutdown(enrolment, connections, stop()));

    let (certified, connections) = channel();
    let dispatch = DispatchServer::new(Service(shared.clone()));
    let dispatch = dispatch.max_decoding_message_size(MAX_REPORT_BYTES);
    let dispatching = server().http2_keepalive_interval(Some(KEEP_ALIVE));
    let dispatching = dispatching.http2_keepalive_timeout(Some(KEEP_ALIVE));
    shared.spawn_essential(dispatching.serve_with_incoming_shutdown(dispatch, connections, stop()));

    shared.spawn_essential(accept(shared.clone(), listener, anonymous, certified));
}

fn channel() -> (
    mpsc::Sender<Connection>,
    impl Stream<Item = io::Result<Connection>>,
) {
    let (sender, receiver) = mpsc::channel(1);
    (sender, ReceiverStream::new(receiver).map(Ok))
}

async fn accept(
    shared: Arc<Shared>,
    listener: TcpListener,
    anonymous: mpsc::Sender<Connection>,
    certified: mpsc::Sender<Connection>,
) {
    let handshakes = Arc::new(Semaphore::new(HANDSHAKES));
    while let Ok(permit) = handshakes.clone().acquire_owned().await {
        let (tcp, peer) = match listener.accept().await {
            Ok(accepted) => accepted,
            Err(error) => {
                tracing::warn!(%error, "cannot accept a runner's connection");
                tokio::time::sleep(crate::TICK).await;
                continue;
            }
        };
        let acceptor = shared.trust().acceptor.clone();
        let (anonymous, certified) = (anonymous.clone(), certified.clone());
        let task_shared = shared.clone();
        shared.spawn(async move {
            let handshake = async {
                tcp.set_nodelay(true)?;
                tokio::time::timeout(HANDSHAKE_TIMEOUT, acceptor.accept(tcp)).await?
            };
            match handshake.await {
                Ok(connection) => {
                    let is_wanted = admit(&task_shared, &connection).is_some();
                    let server = if is_wanted { certified } else { anonymous };
                    let _stopping = server.send(connection).await;
                }
                Err(error) => tracing::debug!(%error, %peer, "refused a connection"),
            }
            drop(permit);
        });
    }
}

/// Makes this the one connection of the runner that it names, if that runner is wanted.
fn admit(shared: &Shared, connection: &Connection) -> Option<()> {
    let (tcp, tls) = connection.get_ref();
    let runner = RunnerIdentity::from_certificate(tls.peer_certificates()?.first()?).ok()?;
    let socket = || Some(Socket(tcp.as_fd().try_clone_to_owned().ok()?.into()));
    shared.roster().connect(runner.name, socket).then_some(())
}

#[tonic::async_trait]
impl Enrolment for Service {
    async fn enrol(&self, request: Request<EnrolRequest>) -> Result<Response<Credentials>, Status> {
        (enrol::enrol(&self.0, request.into_inner()).await).map(Response::new)
    }
}
