//! Finds the cluster as kubectl does, and says what to do when it cannot be used.

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, ensure};
use kube::api::DynamicObject;
use kube::config::{KubeConfigOptions, Kubeconfig, KubeconfigError};
use kube::{Api, Client, Config, Resource};
use pinnace_api::helm_release::HelmRelease;

/// kubectl's flags that pick a cluster and a namespace.
#[derive(clap::Args)]
pub struct ClusterFlags {
    /// The kubeconfig file [default: $KUBECONFIG, or ~/.kube/config]
    #[arg(long, value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,
    /// The kubeconfig's context to use
    #[arg(long, value_name = "NAME")]
    pub context: Option<String>,
    /// The namespace
    #[arg(short, long)]
    pub namespace: Option<String>,
}

/// A cluster, with the caller's rights.
#[derive(Clone)]
pub struct Connection {
    /// The client.
    pub client: Client,
    /// What the client was made from.
    pub config: Config,
    /// The namespace of `-n`, or else of the context.
    pub namespace: String,
}

impl ClusterFlags {
    /// Reads the credentials. Nothing is sent yet.
    pub async fn connect(&self) -> Result<Connection> {
        let config = match self.read_kubeconfig()? {
            Some(file) => self.select(file).await?,
            None => Config::incluster()
                .ok()
                .filter(|_| self.context.is_none())
                .context("there is no kubeconfig; pass --kubeconfig or set KUBECONFIG")?,
        };
        let namespace = self.namespace.as_ref().filter(|name| !name.is_empty());
        Ok(Connection {
            client: pinnace_client::connect(config.clone())?,
            namespace: namespace.unwrap_or(&config.default_namespace).clone(),
            config,
        })
    }

    /// Only a file that the flag names has to exist.
    fn read_kubeconfig(&self) -> Result<Option<Kubeconfig>> {
        let paths = if let Some(path) = &self.kubeconfig {
            vec![path.clone()]
        } else {
            let listed = std::env::var_os("KUBECONFIG").filter(|list| !list.is_empty());
            let mut paths: Vec<_> = match listed {
                Some(list) => std::env::split_paths(&list).collect(),
                None => (std::env::home_dir().iter())
                    .map(|home| home.join(".kube/config"))
                    .collect(),
            };
            paths.retain(|path| path.exists());
            paths
        };
        let mut merged = None::<Kubeconfig>;
        for path in paths {
            let next = Kubeconfig::read_from(&path).map_err(|error| match error {
                KubeconfigError::ReadConfig(cause, _) => anyhow!(cause),
                // The parser's message quotes the file, credentials and all.
                _ => anyhow!("it is malformed; `kubectl config view` says where"),
            });
            let next = next.with_context(|| format!("cannot read {}", path.display()))?;
            merged = Some(merged.unwrap_or_default().merge(next)?);
        }
        Ok(merged)
    }

    async fn select(&self, file: Kubeconfig) -> Result<Config> {
        let known: Vec<_> = file.contexts.iter().map(|it| it.name.as_str()).collect();
        let context = self.context.as_ref().or(file.current_context.as_ref());
        let context = context.cloned().unwrap_or_default();
        ensure!(
            known.contains(&context.as_str()),
            "the kubeconfig has no context {context:?}; pass --context with one of: {}",
            known.join(", ")
        );
        let options = KubeConfigOptions {
            context: Some(context.clone()),
            ..KubeConfigOptions::default()
        };
        let config = Config::from_custom_kubeconfig(file, &options).await;
        config.map_err(|error| anyhow!("cannot use the context {context:?}: {error}"))
    }
}

impl Connection {
    /// The HelmReleases of a namespace, or of all, at the version that the cluster prefers.
    pub async fn helm_releases(&self, namespace: Option<&str>) -> Result<Api<DynamicObject>> {
        let resource = self.helm_release_kind().await?;
        Ok(match namespace {
            Some(namespace) => Api::namespaced_with(self.client.clone(), namespace, &resource),
            None => Api::all_with(self.client.clone(), &resource),
        })
    }

    /// One HelmRelease of the namespace.
    pub async fn helm_release(&self, name: &str) -> Result<DynamicObject> {
        let releases = self.helm_releases(Some(&self.namespace)).await?;
        let release = releases.get_opt(name).await?;
        release.ok_or_else(|| self.no_such_release(name))
    }

    pub(crate) fn no_such_release(&self, name: &str) -> anyhow::Error {
        anyhow!(
            "there is no HelmRelease {name:?} in namespace {}; `pinnace status -A` lists them all",
            self.namespace
        )
    }

    pub(crate) async fn helm_release_kind(&self) -> Result<kube::api::ApiResource> {
        let (group, kind) = (HelmRelease::group(&()), HelmRelease::kind(&()));
        let served = self.served(&group, &kind);
        (served.await?).context(
            "this cluster has no HelmRelease CRD; check --context, or run `pinnace install`",
        )
    }

    pub(crate) async fn served(
        &self,
        group: &str,
        kind: &str,
    ) -> Result<Option<kube::api::ApiResource>> {
        let group = match kube::discovery::group(&self.client, group).await {
            Err(kube::Error::Discovery(_)) => return Ok(None),
            group => group?,
        };
        let resources = group.resources_by_stability().into_iter();
        let mut resources = resources.map(|(resource, _)| resource);
        Ok(resources.find(|resource| resource.kind == kind))
    }
}

/// Runs a verb that talks to a cluster, and adds advice to the client's errors.
pub fn block_on<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let mut runtime = tokio::runtime::Builder::new_multi_thread();
    let runtime = runtime.worker_threads(2).enable_all().build()?;
    let outcome = runtime.block_on(Box::pin(work));
    runtime.shutdown_background();
    outcome.map_err(|error| match client_error(&error) {
        Some(_) => anyhow!(explain(&error)),
        None => error,
    })
}

fn client_error(error: &anyhow::Error) -> Option<&kube::Error> {
    error.chain().find_map(|cause| cause.downcast_ref())
}

/// Whether the same request may well succeed in a moment.
pub(crate) fn is_passing(error: &anyhow::Error) -> bool {
    match client_error(error) {
        Some(kube::Error::Api(status)) => matches!(status.code, 409 | 429 | 500..),
        Some(kube::Error::Service(_) | kube::Error::HyperError(_)) => true,
        _ => false,
    }
}

/// An error on one line, without the client's wrapping and with advice.
pub(crate) fn explain(error: &anyhow::Error) -> String {
    let Some(client) = client_error(error) else {
        return format!("{error:#}");
    };
    let root = error.root_cause();
    let words = match client {
        kube::Error::Api(status) if status.code == 401 => {
            "the cluster does not accept your credentials; log in again, or check --context".into()
        }
        kube::Error::Api(status) if status.code == 403 => {
            let message = &status.message;
            format!("{message}; check --context and --namespace, or ask an administrator")
        }
        kube::Error::Api(status) => status.message.clone(),
        kube::Error::Auth(cause) => {
            format!("cannot get credentials: {cause}; check the kubeconfig's user")
        }
        kube::Error::Service(_) | kube::Error::HyperError(_) => {
            format!("cannot reach the cluster: {root}; check --kubeconfig and --context")
        }
        other => other.to_string(),
    };
    let steps = error.chain().take_while(|cause| !cause.is::<kube::Error>());
    let steps: Vec<_> = steps.map(ToString::to_string).chain([words]).collect();
    steps.join(": ")
}

/// Treats an object that is already gone as dealt with.
pub(crate) fn unless_gone<T>(outcome: kube::Result<T>) -> Result<()> {
    match outcome {
        Err(error) if pinnace_client::is_not_found(&error) => Ok(()),
        outcome => Ok(outcome.map(drop)?),
    }
}
