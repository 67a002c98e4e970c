//! The runner's way into its own cluster.

use std::path::{Path, PathBuf};

use anyhow::Context;
use pinnace_proto::{IssuedAccess, credentials::Access};

pub fn config(access: Option<&Access>, scratch: &Path) -> anyhow::Result<Option<kube::Config>> {
    Ok(match access {
        None => None,
        Some(Access::Mounted(_)) => {
            Some(kube::Config::incluster().context("cannot read the pod's service account")?)
        }
        Some(Access::Issued(issued)) => {
            let mut config = kube::Config::new(server(issued)?.parse()?);
            config.root_cert = Some(issued.authorities.clone()).filter(|all| !all.is_empty());
            config.tls_server_name =
                Some(issued.tls_server_name.clone()).filter(|it| !it.is_empty());
            let token_file = store_token(issued, scratch)?;
            config.auth_info.token_file = Some(token_file.to_string_lossy().into());
            Some(config)
        }
    })
}

/// Clients read the file again each minute, so a job in flight picks up a renewed token.
pub fn store_token(issued: &IssuedAccess, scratch: &Path) -> anyhow::Result<PathBuf> {
    let (next, file) = (scratch.join("token.next"), scratch.join("token"));
    let stored = std::fs::write(&next, &issued.token).and_then(|()| std::fs::rename(&next, &file));
    stored.context("cannot store the service account's token")?;
    Ok(file)
}

fn server(issued: &IssuedAccess) -> anyhow::Result<String> {
    if !issued.server.is_empty() {
        return Ok(issued.server.clone());
    }
    let variable = |name| std::env::var(name).with_context(|| format!("cannot read {name}"));
    let host = variable("KUBERNETES_SERVICE_HOST")?;
    let port = variable("KUBERNETES_SERVICE_PORT")?;
    Ok(if host.contains(':') {
        format!("https://[{host}]:{port}")
    } else {
        format!("https://{host}:{port}")
    })
}
