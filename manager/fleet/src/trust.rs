//! The fleet's certificate authorities, and their rotation.
//!
//! The newest CA signs runners' certificates. A replaced one stays trusted until every
//! certificate that it signed has expired, and meanwhile goes on signing the manager's: a runner
//! learns of the new CA only when it renews.

mod authority;
pub(crate) mod store;

use std::{sync::Arc, time::Duration};

use aws_lc_rs::hmac;
use pinnace_proto::{Claim, RunnerIdentity, tls};
use serde::{Deserialize, Serialize};
use tokio_rustls::TlsAcceptor;

pub(crate) use authority::CertificateAuthority;

/// Why a CA cannot be read, stored or used.
#[derive(Debug, thiserror::Error)]
pub enum TrustError {
    /// A Secret could not be read or written.
    #[error("cannot read or write Secret '{secret}': {source}")]
    Api {
        /// The Secret's name.
        secret: String,
        /// What the API server said.
        source: Box<kube::Error>,
    },
    /// A Secret does not hold a usable CA.
    #[error("Secret '{secret}' holds no usable CA: {reason}")]
    Unusable {
        /// The Secret's name.
        secret: String,
        /// What is wrong with it.
        reason: String,
    },
    /// A certificate could not be made.
    #[error("cannot make a certificate: {0}")]
    Signing(#[from] rcgen::Error),
    /// TLS refused a certificate.
    #[error(transparent)]
    Tls(#[from] tls::TlsError),
}

#[derive(Clone, Deserialize, PartialEq, Serialize)]
struct Retired {
    #[serde(flatten)]
    authority: CertificateAuthority,
    /// Unix seconds.
    until: i64,
}

/// All that is stored.
#[derive(Clone, PartialEq)]
pub(crate) struct Keyring {
    current: CertificateAuthority,
    /// Oldest first.
    retired: Vec<Retired>,
    seal_key: Vec<u8>,
}

impl Keyring {
    /// The keyring in which `current` signs, and what the `earlier` ones trusted stays trusted
    /// for `overlap`.
    pub fn after(
        earlier: &[&Self],
        current: CertificateAuthority,
        overlap: Duration,
        now: i64,
    ) -> Self {
        let replaced = earlier.iter().map(|keyring| Retired {
            authority: keyring.current.clone(),
            until: now.saturating_add_unsigned(overlap.as_secs()),
        });
        let already = earlier.iter().flat_map(|keyring| keyring.retired.clone());
        let mut retired: Vec<Retired> = Vec::new();
        for old in already.chain(replaced) {
            if old.authority != current && retired.iter().all(|it| it.authority != old.authority) {
                retired.push(old);
            }
        }
        retired.retain(|old| now < old.until);
        retired.sort_by_key(|old| old.until);
        let kept_key = earlier.iter().find(|keyring| !keyring.seal_key.is_empty());
        let new_key = || rand::random::<[u8; 32]>().into();
        Self {
            current,
            retired,
            seal_key: kept_key.map_or_else(new_key, |keyring| keyring.seal_key.clone()),
        }
    }
}

/// A keyring, ready for use.
pub(crate) struct Trust {
    keyring: Keyring,
    /// Every trusted CA, as PEM.
    pub bundle: String,
    pub acceptor: TlsAcceptor,
}

impl Trust {
    pub fn new(keyring: Keyring, now: i64) -> Result<Self, TrustError> {
        let retired = keyring.retired.iter().map(|old| &old.authority);
        let all: Vec<_> = retired.chain([&keyring.current]).collect();
        let bundle: String = all.iter().map(|ca| ca.certificate_pem()).collect();
        let config = tls::server_config(&bundle, all[0].certify_manager(now)?)?;
        Ok(Self {
            bundle,
            acceptor: Arc::new(config).into(),
            keyring,
        })
    }

    pub fn certify(
        &self,
        runner: &RunnerIdentity,
        public_key: &[u8],
        lifetime: Duration,
    ) -> Result<Vec<u8>, rcgen::Error> {
        (self.keyring.current).certify_runner(runner, public_key, lifetime, unix_now())
    }

    /// Makes a claim that only `runner` can present, to this leader or a later one.
    pub fn seal(&self, runner: &str, claim: &mut Claim) {
        let seal = hmac::sign(&self.seal_key(), &sealed_bytes(runner, claim));
        claim.seal = seal.as_ref().into();
    }

    pub fn is_sealed(&self, runner: &str, claim: &Claim) -> bool {
        hmac::verify(&self.seal_key(), &sealed_bytes(runner, claim), &claim.seal).is_ok()
    }

    fn seal_key(&self) -> hmac::Key {
        hmac::Key::new(hmac::HMAC_SHA256, &self.keyring.seal_key)
    }
}

fn sealed_bytes(runner: &str, claim: &Claim) -> Vec<u8> {
    let mut bytes = Vec::new();
    for text in [runner, &claim.job_id, &claim.release_uid, &claim.action] {
        bytes.extend((text.len() as u64).to_be_bytes());
        bytes.extend(text.as_bytes());
    }
    bytes.extend(&claim.context);
    bytes
}

pub(crate) fn unix_now() -> i64 {
    jiff::Timestamp::now().as_second()
}
