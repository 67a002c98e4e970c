//! The connection to whichever manager leads: enrolment, the session, renewal and redialling.

mod charts;

use std::{convert::Infallible, sync::Arc, time::Duration};

use anyhow::{Context, bail};
use pinnace_proto::{
    Credentials, EnrolRequest, MAX_ORDER_BYTES, PROTOCOL, RenewRequest,
    credentials::Access,
    dispatch_client::DispatchClient,
    enrolment_client::EnrolmentClient,
    order::Order,
    tls::{self, KeyedCertificate},
};
use rcgen::{KeyPair, PublicKeyData};
use rustls::ClientConfig;
use tokio::{
    sync::watch,
    time::{Instant, sleep, sleep_until, timeout},
};
use tonic::{Code, Status, transport::Channel};

use crate::{access, settings::Settings, work::Work};

pub use charts::{ChartError, Charts};

/// Longer than the manager waits by default, so that it is the one to say that a start failed.
const ENROLMENT_PATIENCE: Duration = Duration::from_mins(10);
/// No later manager has a use for a runner without a job.
const IDLE_PATIENCE: Duration = Duration::from_secs(30);
const CALL_TIMEOUT: Duration = Duration::from_secs(15);
const RENEWAL_RETRY: Duration = Duration::from_secs(2);

type Client = DispatchClient<Channel>;

pub struct Link<'a> {
    settings: &'a Settings,
    certificate: Certificate,
    connected: watch::Sender<Option<Client>>,
}

struct Certificate {
    tls: Arc<ClientConfig>,
    renew_at: Instant,
    expires_at: Instant,
}

impl Certificate {
    fn new(credentials: Credentials, key: KeyPair) -> anyhow::Result<Self> {
        let own = KeyedCertificate {
            certificate: credentials.certificate.into(),
            key: key.into(),
        };
        let (now, lifetime) = (Instant::now(), credentials.lifetime_millis);
        Ok(Self {
            tls: tls::client_config(&credentials.authorities, Some(own))?.into(),
            renew_at: now + Duration::from_millis(lifetime / 3),
            expires_at: now + Duration::from_millis(lifetime),
        })
    }
}

impl<'a> Link<'a> {
    /// Gets the first certificate, and the runner's access to its own cluster if it has any.
    pub async fn enrol(settings: &'a Settings) -> anyhow::Result<(Self, Option<kube::Config>)> {
        let key = KeyPair::generate()?;
        let anonymous = Arc::new(tls::client_config(&settings.authorities, None)?);
        let mut dialling = Dialling::new();
        let credentials = loop {
            let request = EnrolRequest {
                runner: settings.name.clone(),
                token: settings.enrolment_token()?,
                public_key: key.subject_public_key_info(),
                protocol: PROTOCOL,
            };
            let attempt = async {
                let channel = tls::connect(&settings.manager, anonymous.clone()).await?;
                let answer =
                    timeout(CALL_TIMEOUT, EnrolmentClient::new(channel).enrol(request)).await;
                anyhow::Ok(answer??.into_inner())
            };
            match attempt.await {
                Ok(credentials) => break credentials,
                Err(error) if is_dismissal(&error) || dialling.time() > ENROLMENT_PATIENCE => {
                    return Err(error.context("cannot enrol with the manager"));
                }
                Err(error) => dialling.pause(&error).await,
            }
        };
        let cluster = access::config(credentials.access.as_ref(), &settings.scratch)?;
        let link = Self {
            settings,
            certificate: Certificate::new(credentials, key)?,
            connected: watch::Sender::new(None),
        };
        Ok((link, cluster))
    }

    pub fn charts(&self) -> Charts {
        Charts::new(self.connected.subscribe())
    }

    /// Returns when the manager wants this runner no more, or there is no point in dialling on.
    pub async fn serve(mut self, work: &Work) {
        let mut dialling = Dialling::new();
        loop {
            let Err(error) = self.session(work).await;
            if self.connected.send_replace(None).is_some() {
                dialling = Dialling::new();
            }
            if is_dismissal(&error) {
                return tracing::info!("dismissed by the manager");
            }
            let is_expired = Instant::now() > self.certificate.expires_at;
            if is_expired || (work.is_idle() && dialling.time() > IDLE_PATIENCE) {
                tracing::warn!("giving up on the manager: {error:#}");
                return work.ended().await;
            }
            dialling.pause(&error).await;
        }
    }

    async fn session(&mut self, work: &Work) -> anyhow::Result<Infallible> {
        let channel = tls::connect(&self.settings.manager, self.certificate.tls.clone()).await?;
        let mut client = Client::new(channel).max_decoding_message_size(MAX_ORDER_BYTES);
        let attached = timeout(CALL_TIMEOUT, client.attach(work.reports())).await??;
        let mut orders = attached.into_inner();
        self.connected.send_replace(Some(client.clone()));
        let obey = async {
            while let Some(order) = orders.message().await? {
                match order.order {
                    Some(Order::Assign(assignment)) => work.start(assignment),
                    Some(Order::Cancel(job)) => work.cancel(&job),
                    Some(Order::Acknowledge(job)) => work.forget(&job),
                    None => {}
                }
            }
            bail!("the manager closed the session")
        };
        tokio::select! {
            closed = obey => closed,
            never = self.keep_renewing(client) => Ok(never),
        }
    }

    async fn keep_renewing(&mut self, mut client: Client) -> Infallible {
        loop {
            sleep_until(self.certificate.renew_at).await;
            match self.renew(&mut client).await {
                Ok(certificate) => self.certificate = certificate,
                Err(error) => {
                    tracing::warn!("cannot renew the certificate: {error:#}");
                    sleep(RENEWAL_RETRY).await;
                }
            }
        }
    }

    async fn renew(&self, client: &mut Client) -> anyhow::Result<Certificate> {
        let key = KeyPair::generate()?;
        let public_key = key.subject_public_key_info();
        let answer = timeout(CALL_TIMEOUT, client.renew(RenewRequest { public_key })).await;
        let credentials = answer.context("no answer")??.into_inner();
        if let Some(Access::Issued(issued)) = &credentials.access {
            access::store_token(issued, &self.settings.scratch)?;
        }
        Certificate::new(credentials, key)
    }
}

fn is_dismissal(error: &anyhow::Error) -> bool {
    let code = error.downcast_ref::<Status>().map(Status::code);
    matches!(code, Some(Code::PermissionDenied | Code::Unimplemented))
}

/// A run of failed attempts to reach the manager.
struct Dialling {
    since: Instant,
    attempts: u32,
}

impl Dialling {
    fn new() -> Self {
        Self {
            since: Instant::now(),
            attempts: 0,
        }
    }

    fn time(&self) -> Duration {
        self.since.elapsed()
    }

    /// Short at first: the Service sends some calls to a standby manager, which refuses them.
    async fn pause(&mut self, error: &anyhow::Error) {
        const QUICK_ATTEMPTS: u32 = 10;
        const ATTEMPTS_PER_LOG_LINE: u32 = 200;
        self.attempts += 1;
        if self.attempts % ATTEMPTS_PER_LOG_LINE == QUICK_ATTEMPTS {
            tracing::warn!("cannot reach the manager, and will keep trying: {error:#}");
        }
        let millis = if self.attempts < QUICK_ATTEMPTS {
            20
        } else {
            250
        };
        sleep(Duration::from_millis(millis)).await;
    }
}
