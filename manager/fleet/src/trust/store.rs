//! Keeps the keyring in the Secret `NAME-ca`, so that runners outlive their manager.
//!
//! A CA that the administrator supplies is copied there, which is how the one before it is still
//! known after it has been replaced.

use std::{sync::Arc, time::Duration};

use futures::{StreamExt, stream};
use k8s_openapi::{ByteString, api::core::v1::Secret};
use kube::{
    Api,
    api::PostParams,
    runtime::{WatchStreamExt, watcher},
};

use super::{CertificateAuthority, Keyring, Trust, TrustError, unix_now};
use crate::{FleetOptions, Shared};

const CERTIFICATE: &str = "tls.crt";
const KEY: &str = "tls.key";
const RETIRED: &str = "retired.json";
const SEAL_KEY: &str = "seal.key";

pub(crate) struct Store {
    secrets: Api<Secret>,
    name: String,
    supplied: Option<String>,
    overlap: Duration,
}

impl Store {
    pub fn new(client: kube::Client, namespace: &str, options: &FleetOptions) -> Self {
        Self {
            secrets: Api::namespaced(client, namespace),
            name: format!("{}-ca", options.fleet_name),
            supplied: options.runner_ca_secret.clone(),
            overlap: options.runner_certificate_lifetime.0 * 2,
        }
    }

    /// Reads the keyring, and replaces its CA if that is missing, ageing or not the supplied one.
    pub async fn sync(&self, in_use: Option<&Keyring>) -> Result<Keyring, TrustError> {
        let now = unix_now();
        let secret = self.get(&self.name).await?;
        let stored = secret.as_ref().map(read_keyring).transpose();
        let stored = stored.map_err(|reason| unusable(&self.name, reason))?;
        let current = match (&self.supplied, &stored) {
            (Some(name), _) => self.read_supplied(name, now).await?,
            (None, Some(stored)) if is_young(&stored.current, now) => stored.current.clone(),
            (None, _) => CertificateAuthority::generate(now)?,
        };
        let earlier: Vec<_> = in_use.into_iter().chain(&stored).collect();
        let keyring = Keyring::after(&earlier, current, self.overlap, now);
        if stored.as_ref() != Some(&keyring) {
            self.write(secret, &keyring).await?;
        }
        Ok(keyring)
    }

    /// Follows the Secrets and the clock for as long as it is polled.
    pub async fn follow(self, shared: Arc<Shared>) {
        let names = self.supplied.iter().chain([&self.name]);
        let mut changes = stream::select_all(names.map(|name| {
            let config = watcher::Config::default().fields(&format!("metadata.name={name}"));
            (watcher(self.secrets.clone(), config).default_backoff()).boxed()
        }));
        loop {
            let period = (self.overlap / 4).min(Duration::from_mins(10));
            let _changed_or_due = tokio::time::timeout(period, changes.next()).await;
            let in_use = shared.trust().keyring.clone();
            let keyring = self.sync(Some(&in_use)).await.unwrap_or_else(|error| {
                tracing::warn!(%error, "keeping the runner CA that is in use");
                in_use.clone()
            });
            if keyring.current != in_use.current {
                tracing::info!("the runner CA was replaced");
            }
            match Trust::new(keyring, unix_now()) {
                Ok(trust) => {
                    if let Ok(validity) = trust.keyring.current.validity() {
                        shared.metrics.ca_expires(validity.until);
                    }
                    shared.trust.send_replace(trust.into());
                }
                Err(error) => tracing::error!(%error, "cannot renew the manager's certificate"),
            }
        }
    }

    async fn read_supplied(
        &self,
        name: &str,
        now: i64,
    ) -> Result<CertificateAuthority, TrustError> {
        let secret = self.get(name).await?;
        let secret = secret.ok_or_else(|| unusable(name, "it does not exist".into()))?;
        let authority = read_authority(&secret).map_err(|reason| unusable(name, reason))?;
        if authority.validity().is_ok_and(|valid| valid.until < now) {
            return Err(unusable(name, "tls.crt has expired".into()));
        }
        Ok(authority)
    }

    async fn get(&self, name: &str) -> Result<Option<Secret>, TrustError> {
        let secret = self.secrets.get_opt(name).await;
        secret.map_err(|error| api_error(name, error))
    }

    async fn write(&self, existing: Option<Secret>, keyring: &Keyring) -> Result<(), TrustError> {
        let exists = existing.is_some();
        let mut secret = existing.unwrap_or_default();
        secret.metadata.name = Some(self.name.clone());
        let retired = serde_json::json!(keyring.retired).to_string();
        let entries = [
            (CERTIFICATE, keyring.current.certificate.as_bytes()),
            (KEY, keyring.current.key.as_bytes()),
            (RETIRED, retired.as_bytes()),
            (SEAL_KEY, &keyring.seal_key),
        ];
        let entries = entries.map(|(key, value)| (key.into(), ByteString(value.into())));
        secret.data.get_or_insert_default().extend(entries);
        let params = PostParams::default();
        let written = if exists {
            self.secrets.replace(&self.name, &params, &secret).await
        } else {
            self.secrets.create(&params, &secret).await
        };
        (written.map(drop)).map_err(|error| api_error(&self.name, error))
    }
}

/// Whether a third of its life is still ahead.
fn is_young(authority: &CertificateAuthority, now: i64) -> bool {
    (authority.validity()).is_ok_and(|valid| now < valid.until - (valid.until - valid.from) / 3)
}

fn entry<'a>(secret: &'a Secret, key: &str) -> &'a [u8] {
    let value = secret.data.as_ref().and_then(|data| data.get(key));
    value.map_or(&[], |value| &value.0)
}

fn read_authority(secret: &Secret) -> Result<CertificateAuthority, String> {
    let text = |key| String::from_utf8_lossy(entry(secret, key)).into_owned();
    let authority = CertificateAuthority {
        certificate: text(CERTIFICATE),
        key: text(KEY),
    };
    authority.validity().map(|_| authority)
}

fn read_keyring(secret: &Secret) -> Result<Keyring, String> {
    Ok(Keyring {
        current: read_authority(secret)?,
        retired: match entry(secret, RETIRED) {
            [] => Vec::new(),
            json => serde_json::from_slice(json).map_err(|_| format!("{RETIRED} is damaged"))?,
        },
        seal_key: entry(secret, SEAL_KEY).into(),
    })
}

fn unusable(secret: &str, reason: String) -> TrustError {
    let secret = secret.into();
    TrustError::Unusable { secret, reason }
}

fn api_error(secret: &str, error: kube::Error) -> TrustError {
    TrustError::Api {
        secret: secret.into(),
        source: error.into(),
    }
}
