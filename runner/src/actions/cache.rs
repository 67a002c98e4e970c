//! What a runner keeps between jobs. It serves one tenant, so nothing here crosses to another.

use std::collections::VecDeque;

use kube::config::{KubeConfigOptions, Kubeconfig};
use pinnace_chart::Chart;
use pinnace_job::{FIELD_MANAGER, failure, of_error};
use pinnace_proto::{Failure, FailureKind, Remote};
use pinnace_release::Cluster;
use tokio::sync::Mutex;

use super::FetchChart;

/// In unpacked bytes; parsed, a chart takes a few times that. The newest is kept whatever its size.
const CHART_BUDGET: u64 = 12 << 20;

/// Parsed charts by digest, most recently used first.
#[derive(Default)]
pub struct Charts(Mutex<VecDeque<(String, Chart)>>);

impl Charts {
    pub async fn get(&self, digest: &str, fetch: &FetchChart) -> Result<Chart, Failure> {
        let mut charts = self.0.lock().await;
        let position = charts.iter().position(|(known, _)| known == digest);
        let chart = match position.and_then(|position| charts.remove(position)) {
            Some((_, chart)) => chart,
            None => load(digest, fetch)
                .await
                .map_err(|message| failure(FailureKind::Chart, message))?,
        };
        let mut used = chart.size();
        charts.retain(|(_, older)| {
            used += older.size();
            used <= CHART_BUDGET
        });
        charts.push_front((digest.to_owned(), chart.clone()));
        Ok(chart)
    }
}

async fn load(digest: &str, fetch: &FetchChart) -> Result<Chart, String> {
    let archive = fetch(digest.to_owned()).await?;
    let loaded = tokio::task::spawn_blocking(move || Chart::from_archive(&archive)).await;
    loaded
        .map_err(|error| error.to_string())?
        .map_err(|error| error.to_string())
}

/// The client last used, with its connections and discovery.
pub struct Clusters {
    local: Option<kube::Config>,
    current: Mutex<Option<(Option<Remote>, Cluster)>>,
}

impl Clusters {
    pub fn new(mut local: Option<kube::Config>) -> Self {
        if let Some(config) = &mut local {
            // Within a cluster, compressing an answer takes longer than sending it.
            config.disable_compression = true;
        }
        Self {
            local,
            current: Mutex::default(),
        }
    }

    pub async fn get(&self, remote: Option<&Remote>) -> Result<Cluster, Failure> {
        let mut current = self.current.lock().await;
        if let Some((known, cluster)) = &*current
            && known.as_ref() == remote
        {
            return Ok(cluster.clone());
        }
        let config = match remote {
            Some(remote) => remote_config(remote)
                .await
                .map_err(|error| format!("unusable kubeconfig: {error}")),
            None => self
                .local
                .clone()
                .ok_or_else(|| "this runner has no rights in its own cluster".to_owned()),
        };
        let config = config.map_err(|message| failure(FailureKind::Access, message))?;
        let cluster = Cluster::new(config, FIELD_MANAGER).map_err(of_error)?;
        *current = Some((remote.cloned(), cluster.clone()));
        Ok(cluster)
    }
}

async fn remote_config(remote: &Remote) -> Result<kube::Config, String> {
    // The parser's own message would quote the credentials around the fault.
    let kubeconfig =
        Kubeconfig::from_yaml(&remote.kubeconfig).map_err(|_| "it cannot be parsed")?;
    let config =
        kube::Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default()).await;
    let mut config = config.map_err(|error| error.to_string())?;
    if !remote.impersonate.is_empty() {
        config.auth_info.impersonate = Some(remote.impersonate.clone());
    }
    Ok(config)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_chart_that_cannot_be_had_is_the_charts_fault_and_is_not_kept() {
        let charts = Charts::default();
        for answer in [
            Err("digest mismatch".to_owned()),
            Ok(b"no archive".to_vec()),
        ] {
            let fetch = move |_| Box::pin(std::future::ready(answer.clone())) as _;
            let failure = charts.get("sha256:00", &fetch).await.err().unwrap();
            assert_eq!(failure.kind(), FailureKind::Chart);
            assert!(charts.0.lock().await.is_empty());
        }
    }

    #[tokio::test]
    async fn a_broken_kubeconfig_is_not_quoted() {
        let remote = Remote {
            kubeconfig: "users: [{user: {token: hunter2".to_owned(),
            impersonate: String::new(),
        };
        let failure = Clusters::new(None).get(Some(&remote)).await.err().unwrap();
        assert_eq!(failure.kind(), FailureKind::Access);
        assert!(!failure.message.contains("hunter2"), "{}", failure.message);
    }
}
