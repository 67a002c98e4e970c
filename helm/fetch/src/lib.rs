//! A chart's reach into the network: host names, and small documents over HTTP(S), within a time, a
//! size and perhaps a list of hosts.

#[cfg(test)]
mod tests;

use std::io::Read;
use std::net::ToSocketAddrs;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use pinnace_chart::{BoxError, SchemaResolver};
use reqwest::blocking::Client;
use reqwest::{StatusCode, Url, redirect};

/// As in Helm.
const TIMEOUT: Duration = Duration::from_secs(15);
const MAX_BYTES: u64 = 16 << 20;
const MAX_REDIRECTS: usize = 10;

/// Why a document could not be had.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The text is not an HTTP(S) URL.
    #[error("it is not an http or https URL")]
    NotHttp,
    /// The URL, or a redirect, names a host that is not listed.
    #[error("{0} is not among the allowed hosts")]
    HostNotAllowed(String),
    /// The server answered with something other than 200.
    #[error("the server answered {0}")]
    Status(StatusCode),
    /// The body is too long.
    #[error("it is larger than the limit of {} MiB", MAX_BYTES >> 20)]
    TooLarge,
    /// The request failed or took too long.
    #[error("{0}")]
    Transport(String),
}

/// A blocking HTTP client: do not call it on an async worker. It costs nothing until it is used.
#[derive(Debug)]
pub struct Fetcher {
    hosts: Hosts,
    timeout: Duration,
    client: OnceLock<Client>,
}

/// None allows any.
#[derive(Clone, Debug)]
struct Hosts(Option<Arc<[String]>>);

impl Fetcher {
    /// Reaches any host.
    pub fn any_host() -> Self {
        Self {
            hosts: Hosts(None),
            timeout: TIMEOUT,
            client: OnceLock::new(),
        }
    }

    /// Reaches only `hosts`, by redirect too. Each is `host`, for any port, or `host:port`.
    pub fn only_hosts(hosts: Vec<String>) -> Self {
        Self {
            hosts: Hosts(Some(hosts.into())),
            ..Self::any_host()
        }
    }

    /// The body at `url`.
    pub fn get(&self, url: &str) -> Result<Vec<u8>, Error> {
        let url = Url::parse(url).map_err(|_| Error::NotHttp)?;
        self.hosts.check(&url)?;
        // On the request, the timeout covers the whole body; on the client, only each read.
        let request = self.client()?.get(url).timeout(self.timeout);
        let response = request
            .send()
            .map_err(|error| transport(&error.without_url()))?;
        if response.status() != StatusCode::OK {
            return Err(Error::Status(response.status()));
        }
        let mut body = Vec::new();
        response
            .take(MAX_BYTES + 1)
            .read_to_end(&mut body)
            .map_err(|error| transport(&error))?;
        if body.len() as u64 > MAX_BYTES {
            Err(Error::TooLarge)
        } else {
            Ok(body)
        }
    }

    fn client(&self) -> Result<&Client, Error> {
        if let Some(client) = self.client.get() {
            return Ok(client);
        }
        let hosts = self.hosts.clone();
        let redirects = redirect::Policy::custom(move |attempt| match hosts.check(attempt.url()) {
            Ok(()) => redirect::Policy::limited(MAX_REDIRECTS).redirect(attempt),
            Err(refusal) => attempt.error(refusal),
        });
        let agent = concat!("pinnace/", env!("CARGO_PKG_VERSION"));
        let client = Client::builder()
            .user_agent(agent)
            .redirect(redirects)
            .build();
        let client = client.map_err(|error| transport(&error))?;
        Ok(self.client.get_or_init(|| client))
    }
}

impl SchemaResolver for Fetcher {
    fn fetch(&self, url: &str) -> Result<Vec<u8>, BoxError> {
        Ok(self.get(url)?)
    }
}

impl Hosts {
    fn check(&self, url: &Url) -> Result<(), Error> {
        let ("http" | "https", Some(host), Some(port)) =
            (url.scheme(), url.host_str(), url.port_or_known_default())
        else {
            return Err(Error::NotHttp);
        };
        let with_port = format!("{host}:{port}");
        let names_it = |listed: &String| {
            [host, &with_port]
                .iter()
                .any(|name| listed.eq_ignore_ascii_case(name))
        };
        if self
            .0
            .as_ref()
            .is_none_or(|hosts| hosts.iter().any(names_it))
        {
            Ok(())
        } else {
            Err(Error::HostNotAllowed(with_port))
        }
    }
}

/// The first address of `host`, for `getHostByName`.
pub fn resolve_host(host: &str) -> Result<String, String> {
    let mut found = (host, 0)
        .to_socket_addrs()
        .map_err(|error| format!("lookup {host}: {error}"))?;
    found
        .next()
        .map(|socket| socket.ip().to_string())
        .ok_or_else(|| format!("lookup {host}: no such host"))
}

/// The cause, such as a refused connection, is at the end of a chain of sources.
fn transport(error: &dyn std::error::Error) -> Error {
    let chain = std::iter::successors(Some(error), |error| error.source());
    Error::Transport(
        chain
            .map(ToString::to_string)
            .collect::<Vec<_>>()
            .join(": "),
    )
}
