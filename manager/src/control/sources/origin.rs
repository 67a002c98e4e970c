//! Decides whether an artifact's URL may be fetched.
//!
//! Tenants may edit a source's status, so outside the trusted namespaces a URL is only believed if
//! it points at that source's own folder on a server that the administrator runs.

use pinnace_api::source::{ArtifactFolder, SourceKind};
use pinnace_client::Key;
use url::Url;

use super::FetchError;
use crate::process::options::Options;

/// A URL that may be fetched.
#[derive(Debug, PartialEq)]
pub struct Origin {
    pub url: Url,
    pub may_redirect: bool,
}

pub fn check(
    options: &Options,
    kind: SourceKind,
    source: &Key,
    url: &str,
) -> Result<Origin, FetchError> {
    let invalid = |cause| FetchError::Failed(format!("invalid URL '{url}': {cause}"));
    let parsed = Url::parse(url).map_err(invalid)?;
    let trusted = options.trusts(&source.namespace);
    let refusal = |why: String| {
        FetchError::Denied(format!(
            "the artifact of {kind} '{source}' is not fetched: {why}"
        ))
    };
    if !trusted {
        let host = parsed.host_str().unwrap_or_default();
        let address = format!(
            "{host}:{}",
            parsed.port_or_known_default().unwrap_or_default()
        );
        if !is_own_service(options, host)
            && !options
                .artifact_hosts
                .iter()
                .any(|listed| listed.eq_ignore_ascii_case(&address))
        {
            let namespace = options.own_namespace();
            return Err(refusal(format!(
                "'{address}' is not a Service in namespace '{namespace}'; an administrator can add it to artifactHosts"
            )));
        }
        let folder = ArtifactFolder::of(kind, &source.namespace, &source.name);
        if !folder.holds(parsed.path()) {
            return Err(refusal(format!(
                "its path is not under '{folder}'; an administrator can add '{}' to trustedNamespaces",
                source.namespace
            )));
        }
    }
    Ok(Origin {
        url: with_local_host(parsed).map_err(invalid)?,
        may_redirect: trusted,
    })
}

fn is_own_service(options: &Options, host: &str) -> bool {
    let Some((_, domain)) = host.trim_end_matches('.').split_once('.') else {
        return false;
    };
    let short = format!("{}.svc", options.own_namespace());
    domain == short || domain == format!("{short}.{}", options.cluster_domain.trim_end_matches('.'))
}

/// Flux's variables for running a controller outside its cluster.
fn with_local_host(url: Url) -> Result<Url, url::ParseError> {
    let watcher = url
        .host_str()
        .is_some_and(|host| host.starts_with("source-watcher"));
    match std::env::var(if watcher {
        "SOURCE_WATCHER_LOCALHOST"
    } else {
        "SOURCE_CONTROLLER_LOCALHOST"
    }) {
        Ok(host) if !host.is_empty() => Url::parse(&format!(
            "{}://{host}{}",
            url.scheme(),
            &url[url::Position::BeforePath..]
        )),
        _ => Ok(url),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn allowed(namespace: &str, url: &str) -> bool {
        let options = Options::for_test(&["--artifact-hosts=charts.example:8443"]);
        check(
            &options,
            SourceKind::HelmChart,
            &Key::new(namespace, "web"),
            url,
        )
        .is_ok()
    }

    #[test]
    fn a_tenants_source_is_fetched_from_its_own_folder_on_a_known_host() {
        for url in [
            "http://source-controller.flux-system.svc.cluster.local./helmchart/a/web/web-1.0.0+b.tgz",
            "http://source-controller.flux-system.svc/helmchart/a/web/web-1.0.0%2Bb.tgz",
            "https://charts.example:8443/helmchart/a/web/x.tgz",
        ] {
            assert!(allowed("a", url), "{url}");
        }
    }

    #[test]
    fn any_other_host_or_folder_is_refused() {
        for url in [
            "http://source-controller.a.svc/helmchart/a/web/x.tgz",
            "http://source-controller.flux-system.svc.example/helmchart/a/web/x.tgz",
            "http://source-controller.flux-system.svc@other.example/helmchart/a/web/x.tgz",
            "https://charts.example/helmchart/a/web/x.tgz",
            "http://source-controller.flux-system.svc/helmchart/b/web/x.tgz",
            "http://source-controller.flux-system.svc/helmchart/a/web2/x.tgz",
            "http://source-controller.flux-system.svc/helmchart/a/web/../../b/web/x.tgz",
            "http://source-controller.flux-system.svc/helmchart/a/web/%2e%2e/%2E%2E/b/web/x.tgz",
            "http://source-controller.flux-system.svc/helmchart/a/web/..%2F..%2Fb/web/x.tgz",
            "http://source-controller.flux-system.svc/helmchart/a/web/..;/..;/b/web/x.tgz",
        ] {
            assert!(!allowed("a", url), "{url}");
        }
    }

    #[test]
    fn a_trusted_source_may_point_anywhere() {
        assert!(allowed("flux-system", "http://other.example/x.tgz"));
    }
}
