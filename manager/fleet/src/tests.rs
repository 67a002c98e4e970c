//! The fleet over real TLS on loopback, with the test in the part of the runners.
//!
//! Runners for a remote cluster need nothing from the API server, so there is none.

mod jobs;
mod tls;

use std::sync::Arc;

use clap::Parser;
use pinnace_proto::{
    Assignment, Claim, EnrolRequest, Hello, Job, JobDone, JobResult, Order, PROTOCOL, Report,
    RunnerIdentity, Upgrade,
    dispatch_client::DispatchClient,
    enrolment_client::EnrolmentClient,
    job::Action,
    order, report,
    tls::{KeyedCertificate, client_config, connect},
};
use prost::Message;
use rcgen::{KeyPair, PublicKeyData};
use serde_json::json;
use tokio_stream::wrappers::ReceiverStream;
use tonic::{Status, Streaming, transport::Channel};

use super::*;
use crate::{
    roster::Class,
    trust::{CertificateAuthority, Keyring, unix_now},
};

const HOUR: Duration = Duration::from_hours(1);

#[derive(Parser)]
struct Flags {
    #[command(flatten)]
    options: FleetOptions,
}

struct Manager {
    fleet: Fleet,
    launches: mpsc::UnboundedReceiver<Supervision>,
}

/// What an enrolled runner has.
#[derive(Clone)]
struct Papers {
    authorities: String,
    certificate: Vec<u8>,
    key: Arc<KeyPair>,
}

struct Session {
    client: DispatchClient<Channel>,
    reports: mpsc::Sender<Report>,
    orders: Streaming<Order>,
}

fn new_keyring(earlier: &[&Keyring]) -> Keyring {
    let authority = CertificateAuthority::generate(unix_now()).unwrap();
    Keyring::after(earlier, authority, HOUR, unix_now())
}

fn release(namespace: &str) -> ObjectRef {
    ObjectRef {
        namespace: namespace.into(),
        name: "web".into(),
        uid: format!("uid-{namespace}"),
    }
}

fn request(namespace: &str) -> ReservationRequest {
    ReservationRequest {
        release: release(namespace),
        authority: Authority::Remote {
            identity: "there".into(),
        },
        trusted: false,
        class: None,
        urgency: Urgency::Change,
    }
}

fn upgrade(chart_digest: &str) -> Job {
    let desired = Some(pinnace_proto::Desired {
        chart_digest: chart_digest.into(),
        ..Default::default()
    });
    Job {
        context: b"context".into(),
        action: Some(Action::Upgrade(Upgrade {
            desired,
            ..Upgrade::default()
        })),
        ..Job::default()
    }
}

impl Papers {
    /// As `keyring` would issue them.
    fn issue(keyring: &Keyring, identity: &RunnerIdentity) -> Self {
        let trust = Trust::new(keyring.clone(), unix_now()).unwrap();
        let key = KeyPair::generate().unwrap();
        let certificate = trust.certify(identity, &key.subject_public_key_info(), HOUR);
        Self {
            certificate: certificate.unwrap(),
            authorities: trust.bundle,
            key: key.into(),
        }
    }
}

impl Manager {
    async fn start(keyring: &Keyring) -> Self {
        let options = Flags::parse_from(["test", "--runner-reconnect-timeout=3s"]).options;
        let listener = listen("127.0.0.1:0").await.unwrap();
        let listening = listener.local_addr().unwrap();
        let metrics = FleetMetrics::register(&mut prometheus_client::registry::Registry::default());
        let (mut roster, launches) = Roster::new(&options, "system", metrics.clone());
        let spec = json!({"placement": "Process", "allowedNamespaces": ["team-*"]});
        let class = Class {
            name: "default".into(),
            uid: "1".into(),
            spec: serde_json::from_value(spec).unwrap(),
        };
        roster.set_class("default", Some(class));
        // Never called.
        let config = kube::Config::new(format!("http://{listening}").parse().unwrap());
        let shared = Arc::new(Shared {
            client: config.clone().try_into().unwrap(),
            config,
            options,
            namespace: "system".into(),
            listening,
            metrics,
            trust: watch::Sender::new(Trust::new(keyring.clone(), unix_now()).unwrap().into()),
            roster: roster.into(),
            shutdown: CancellationToken::new(),
        });
        server::serve(&shared, listener);
        shared.spawn(keep_time(shared.clone()));
        let fleet = Fleet(shared);
        Self { fleet, launches }
    }

    async fn dial(&self, authorities: &str, own: Option<&Papers>) -> Result<Channel, Status> {
        let own = own.map(|papers| KeyedCertificate {
            certificate: papers.certificate.clone().into(),
            key: papers.key.serialize_der().try_into().unwrap(),
        });
        let config = client_config(authorities, own).unwrap();
        let channel = connect(&self.fleet.0.listening.to_string(), config.into()).await;
        channel.map_err(|error| Status::unavailable(format!("{error:?}")))
    }

    async fn enrol(&self, runner: &str, token: &str) -> Result<Papers, Status> {
        let key = KeyPair::generate().unwrap();
        let channel = self.dial(&self.fleet.0.trust().bundle, None).await?;
        let request = EnrolRequest {
            runner: runner.into(),
            token: token.into(),
            public_key: key.subject_public_key_info(),
            protocol: PROTOCOL,
        };
        let issued = EnrolmentClient::new(channel).enrol(request).await?;
        let issued = issued.into_inner();
        Ok(Papers {
            authorities: issued.authorities,
            certificate: issued.certificate,
            key: key.into(),
        })
    }

    async fn attach(&self, papers: &Papers, held: Option<Claim>) -> Result<Session, Status> {
        Session::open(self.dial(&papers.authorities, Some(papers)).await?, held).await
    }

    /// Asks for a reservation, and returns once a runner is to be launched for it.
    async fn want(
        &mut self,
        namespace: &str,
    ) -> (tokio::task::JoinHandle<Reservation>, Supervision) {
        let (fleet, request) = (self.fleet.clone(), request(namespace));
        let reservation =
            tokio::spawn(async move { fleet.reserve(request, |_| {}).await.unwrap() });
        (reservation, self.launches.recv().await.unwrap())
    }

    async fn reserve(&mut self, namespace: &str) -> (Reservation, Papers, Session) {
        let (reservation, launch) = self.want(namespace).await;
        let token = launch.token.unwrap();
        let papers = self.enrol(&launch.identity.name, &token).await.unwrap();
        let session = self.attach(&papers, None).await.unwrap();
        (reservation.await.unwrap(), papers, session)
    }
}

impl Session {
    async fn open(channel: Channel, held: Option<Claim>) -> Result<Self, Status> {
        let (reports, stream) = mpsc::channel(8);
        let report = Some(report::Report::Hello(Hello { held }));
        reports.send(Report { report }).await.unwrap();
        let mut client = DispatchClient::new(channel);
        let orders = client.attach(ReceiverStream::new(stream)).await?;
        Ok(Self {
            client,
            reports,
            orders: orders.into_inner(),
        })
    }

    /// None once the manager has closed the session.
    async fn order(&mut self) -> Option<order::Order> {
        let order = tokio::time::timeout(Duration::from_secs(30), self.orders.message()).await;
        order.unwrap().ok()??.order
    }

    async fn assignment(&mut self) -> Assignment {
        match self.order().await {
            Some(order::Order::Assign(assignment)) => assignment,
            other => panic!("expected a job, got {other:?}"),
        }
    }

    async fn report(&self, report: report::Report) {
        let report = Some(report);
        self.reports.send(Report { report }).await.unwrap();
    }

    async fn finish(&self, claim: &Claim, result: JobResult) {
        let (job_id, result) = (claim.job_id.clone(), result.encode_to_vec());
        let done = report::Report::Done(JobDone { job_id, result });
        self.report(done).await;
    }
}
