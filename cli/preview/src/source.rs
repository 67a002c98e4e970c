//! The chart that a HelmRelease's source serves, for a diff that is given none.

use anyhow::{Context, Result, anyhow, ensure};
use futures::AsyncReadExt;
use kube::api::{ApiResource, DynamicObject};
use kube::{Api, Client};
use pinnace_api::helm_release::{ChartTemplate, HelmRelease};
use pinnace_api::source::{ArtifactFolder, GROUP, SourceKind, SourceStatus};
use pinnace_chart::Chart;
use pinnace_decision::{ChartIdentity, Defaults};
use pinnace_fetch::Fetcher;
use pinnace_record::Digest;
use serde_json::{Value, json};

use crate::recipe::identity;

/// Larger than any chart that Helm would load.
const MAX_ARCHIVE: u64 = 128 << 20;

/// `live` is the HelmRelease as the cluster has it.
pub async fn chart(
    client: &Client,
    release: &HelmRelease,
    live: Option<&HelmRelease>,
    defaults: Defaults,
    hosts: &[String],
) -> Result<(Chart, ChartIdentity)> {
    let (kind, namespace, name) = if let Some(to) = &release.spec.chart_ref {
        let namespace = release.or_home(to.namespace.as_ref());
        (to.kind, namespace, to.name.clone())
    } else {
        let template = release.spec.chart.as_ref().context("it names no chart")?;
        let built = live.and_then(|live| live.spec.chart.as_deref());
        ensure!(
            built.map(artifact_inputs) == Some(artifact_inputs(template)),
            "the cluster has not built this spec.chart yet"
        );
        let namespace = release.or_home(template.spec.source_ref.namespace.as_ref());
        let name = format!("{}-{}", release.home(), release.name());
        (SourceKind::HelmChart, namespace, name)
    };
    let sources = Api::<DynamicObject>::namespaced_with(
        client.clone(),
        namespace,
        &resource(client, kind).await?,
    );
    let mut source = sources.get(&name).await?;
    let status: Option<SourceStatus> = serde_json::from_value(source.data["status"].take())?;
    let artifact = status.and_then(|status| status.artifact);
    let artifact = artifact.with_context(|| format!("{kind} {name} has no artifact"))?;
    let archive = download(
        client,
        &ArtifactFolder::of(kind, namespace, &name),
        artifact.url,
        hosts,
    )
    .await?;
    artifact.digest.parse::<Digest>()?.verify(&archive)?;
    let chart = Chart::from_archive(&archive).map_err(|error| anyhow!("{error}"))?;
    let identity = identity(&chart).at_revision(kind, &artifact.revision, defaults)?;
    Ok((chart, identity))
}

/// The fields that decide which archive a chart template gets.
fn artifact_inputs(template: &ChartTemplate) -> [Value; 4] {
    let mut spec = json!(template.spec);
    if spec["version"].as_str().is_none_or(str::is_empty) {
        spec["version"] = "*".into();
    }
    ["chart", "version", "sourceRef", "valuesFiles"].map(|field| spec[field].take())
}

async fn resource(client: &Client, kind: SourceKind) -> Result<ApiResource> {
    let served = kube::discovery::group(client, GROUP).await?;
    let mut served = served.resources_by_stability().into_iter();
    let found = served.find(|(resource, _)| resource.kind == kind.name());
    Ok(found.with_context(|| format!("no {kind} is served"))?.0)
}

/// Tenants may edit a source's status, so its URL is not followed just anywhere from the caller's machine.
async fn download(
    client: &Client,
    folder: &ArtifactFolder,
    url: String,
    hosts: &[String],
) -> Result<Vec<u8>> {
    let parsed: http::Uri = url.parse()?;
    ensure!(
        folder.holds(parsed.path()),
        "its artifact's path is not under {folder}"
    );
    let Some(path) = proxy_path(&parsed) else {
        let fetcher = Fetcher::only_hosts(hosts.to_vec());
        let archive = tokio::task::spawn_blocking(move || fetcher.get(&url)).await?;
        return archive
            .context("an artifact that no Service serves needs its host in --artifact-hosts");
    };
    let request = http::Request::get(path).body(Vec::new())?;
    let mut body = Box::pin(client.request_stream(request).await?).take(MAX_ARCHIVE);
    let mut archive = Vec::new();
    body.read_to_end(&mut archive).await?;
    Ok(archive)
}

/// A Service is out of a laptop's reach, but not of the API server's.
fn proxy_path(url: &http::Uri) -> Option<String> {
    let labels: Vec<_> = url.host()?.split('.').collect();
    let [service, namespace, "svc", ..] = labels[..] else {
        return None;
    };
    let scheme = url.scheme_str()?;
    let port = (url.port_u16()).unwrap_or(if scheme == "https" { 443 } else { 80 });
    Some(format!(
        "/api/v1/namespaces/{namespace}/services/{scheme}:{service}:{port}/proxy{}",
        url.path()
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_service_is_reached_through_the_api_server() {
        let path = |url: &str| proxy_path(&url.parse().unwrap());
        assert_eq!(
            path("http://source-controller.flux-system.svc.cluster.local./a/b.tgz").unwrap(),
            "/api/v1/namespaces/flux-system/services/http:source-controller:80/proxy/a/b.tgz"
        );
        assert_eq!(path("http://127.0.0.1:9790/a.tgz"), None);
    }
}
