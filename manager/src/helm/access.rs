//! Whose rights a release has, and in which cluster.

use k8s_openapi::api::{
    authentication::v1::{SelfSubjectReview, TokenRequest, TokenRequestSpec},
    core::v1::ServiceAccount,
};
use kube::{Api, api::PostParams};
use pinnace_api::helm_release::{ConfigKind, KubeConfig};
use pinnace_client::{Key, explain};
use pinnace_fleet::Authority;
use pinnace_proto::Remote;
use pinnace_record::{Algorithm, Digest};

use super::{
    Cluster,
    kubeconfig::{self, Kubeconfig},
};
use crate::{
    control::{Data, Obstacle},
    process::gates::Gate,
};

/// Long enough for a queue and several actions; a token is asked for anew in each reconcile.
const TOKEN_SECONDS: i64 = 2 * 3600;

/// How a release reaches its cluster.
#[derive(Clone)]
pub struct Access {
    pub authority: Authority,
    pub remote: Option<Remote>,
    /// Credentials, to be masked.
    pub secrets: Vec<String>,
}

pub enum AccessError {
    /// The kubeconfig's Secret or ConfigMap is gone.
    Missing(String),
    Unusable(String),
}

impl From<AccessError> for Obstacle {
    fn from(error: AccessError) -> Self {
        let (AccessError::Missing(message) | AccessError::Unusable(message)) = error;
        Self::Failed("RESTClientError", message)
    }
}

impl From<String> for AccessError {
    fn from(message: String) -> Self {
        Self::Unusable(message)
    }
}

pub async fn resolve(cluster: &Cluster<'_>) -> Result<Access, AccessError> {
    let release = &cluster.object().release;
    let (options, home) = (cluster.options(), release.home());
    let account = (release.spec.service_account_name.as_deref())
        .or(Some(options.default_service_account.as_str()).filter(|name| !name.is_empty()))
        .or((!options.trusts(home)).then_some("default"));
    let Some(reference) = &release.spec.kube_config else {
        let authority = account.map_or(Authority::ClusterAdmin, |name| {
            Authority::ServiceAccount(name.to_owned())
        });
        return Ok(Access {
            authority,
            remote: None,
            secrets: Vec::new(),
        });
    };
    let (Kubeconfig { text, secrets }, identity) = remote(cluster, home, reference).await?;
    let impersonate = account.map_or_default(|name| format!("system:serviceaccount:{home}:{name}"));
    let identity = Digest::of(
        Algorithm::Sha256,
        format!("{impersonate}\n{identity}").as_bytes(),
    )
    .hex()
    .to_owned();
    let remote = Some(Remote {
        kubeconfig: text,
        impersonate,
    });
    Ok(Access {
        authority: Authority::Remote { identity },
        remote,
        secrets,
    })
}

/// The kubeconfig, and text that is the same exactly when its rights are.
async fn remote(
    cluster: &Cluster<'_>,
    home: &str,
    reference: &KubeConfig,
) -> Result<(Kubeconfig, String), AccessError> {
    let read = async |kind, name: &str| {
        let failure =
            |cause: &str| format!("could not get KubeConfig {kind:?} '{home}/{name}': {cause}");
        let data = cluster
            .config(kind, name)
            .await
            .map_err(|error| failure(&explain(&error)))?;
        data.ok_or_else(|| AccessError::Missing(failure("not found")))
    };
    match (&reference.secret_ref, &reference.config_map_ref) {
        (Some(secret), None) => {
            let data = read(ConfigKind::Secret, &secret.name).await?;
            let keys = if secret.key.is_empty() {
                vec!["value", "value.yaml"]
            } else {
                vec![secret.key.as_str()]
            };
            let name = Key::new(home, &secret.name);
            let text = keys.iter().find_map(|key| data.get(*key)).ok_or_else(|| {
                format!(
                    "KubeConfig secret '{name}' does not contain a '{}' key with data",
                    keys.join("' or '")
                )
            })?;
            let kubeconfig = kubeconfig::restrict(text, cluster.options()).map_err(|cause| {
                format!("failed to load KubeConfig from secret '{name}': {cause}")
            })?;
            let identity = kubeconfig.text.clone();
            Ok((kubeconfig, identity))
        }
        (None, Some(map)) => {
            let data = read(ConfigKind::ConfigMap, &map.name).await?;
            Ok((
                by_provider(cluster, home, &data).await?,
                format!("{data:?}"),
            ))
        }
        _ => Err(
            "exactly one of spec.kubeConfig.configMapRef or spec.kubeConfig.secretRef must be set"
                .to_owned()
                .into(),
        ),
    }
}

/// Reaches a cluster that accepts this one's service account tokens.
async fn by_provider(cluster: &Cluster<'_>, home: &str, data: &Data) -> Result<Kubeconfig, String> {
    let text = |key: &str| {
        data.get(key)
            .map_or_default(|bytes| String::from_utf8_lossy(bytes).trim().to_owned())
    };
    match text("provider").as_str() {
        "generic" => {}
        cloud @ ("aws" | "azure" | "gcp") => {
            return Err(format!(
                "the kubeconfig provider '{cloud}' is not supported: use 'generic' or spec.kubeConfig.secretRef"
            ));
        }
        other => {
            return Err(format!(
                "the kubeconfig provider '{other}' is unknown: use 'generic'"
            ));
        }
    }
    let address = text("address");
    if !url::Url::parse(&address).is_ok_and(|url| url.scheme() == "https") {
        return Err(format!(
            "the cluster address '{address}' must be an https URL"
        ));
    }
    let mut audiences: Vec<_> = text("audiences")
        .lines()
        .map(str::trim)
        .filter(|line| !line.is_empty())
        .map(str::to_owned)
        .collect();
    if audiences.is_empty() {
        audiences.push(address.clone());
    }
    let account = token_account(cluster, home, &text("serviceAccountName")).await?;
    let spec = TokenRequestSpec {
        audiences,
        expiration_seconds: Some(TOKEN_SECONDS),
        bound_object_ref: None,
    };
    let accounts = Api::<ServiceAccount>::namespaced(cluster.reader(), &account.namespace);
    let request = TokenRequest {
        spec,
        ..Default::default()
    };
    let issued = (accounts
        .create_token_request(&account.name, &PostParams::default(), &request)
        .await)
        .map_err(|error| {
            format!(
                "cannot get a token for service account '{account}': {}",
                explain(&error)
            )
        })?;
    Ok(kubeconfig::with_token(
        &address,
        &text("ca.crt"),
        &issued.status.map_or_default(|status| status.token),
    ))
}

async fn token_account(cluster: &Cluster<'_>, home: &str, named: &str) -> Result<Key, String> {
    let options = cluster.options();
    let name = if named.is_empty() {
        &options.default_kubeconfig_service_account
    } else {
        named
    };
    if !name.is_empty() {
        return (options
            .gate(Gate::ObjectLevelWorkloadIdentity)
            .then(|| Key::new(home, name)))
        .ok_or_else(|| {
            "serviceAccountName needs the feature gate ObjectLevelWorkloadIdentity".to_owned()
        });
    }
    // The manager's own token would go to an address, and for an audience, of the tenant's choosing.
    if !options.trusts(home) {
        return Err(format!(
            "the kubeconfig ConfigMap must name a serviceAccountName, unless an administrator adds '{home}' to trustedNamespaces"
        ));
    }
    let review = Api::all(cluster.reader())
        .create(&PostParams::default(), &SelfSubjectReview::default())
        .await;
    let user = review
        .map_err(|error| explain(&error))?
        .status
        .and_then(|status| status.user_info?.username)
        .unwrap_or_default();
    let account = user
        .strip_prefix("system:serviceaccount:")
        .and_then(|account| account.split_once(':'));
    account
        .map(|(namespace, name)| Key::new(namespace, name))
        .ok_or(format!(
            "the manager runs as '{user}', not as a service account"
        ))
}
