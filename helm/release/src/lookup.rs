//! What templates may ask of the world: `lookup`, with the release's own rights, and DNS.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;
use serde_json::Value;
use tokio::runtime::Handle;

use crate::cluster::{Call, Cluster, Discovery};
use crate::fields::items;
use crate::manifest::secret_values;
use crate::object::Address;
use crate::observer::Observer;
use crate::secrecy::Decoy;

/// Serves one render, on a blocking thread.
pub(crate) struct Lookup {
    cluster: Cluster,
    discovery: Arc<Discovery>,
    observer: Arc<dyn Observer>,
    runtime: Handle,
    allow_dns: bool,
    decoy: Option<Arc<Decoy>>,
    /// Charts ask for the same Secret once for each of its keys.
    answers: Mutex<HashMap<Address, Option<Value>>>,
    asked_about_crds: AtomicBool,
}

impl Lookup {
    pub fn new(
        cluster: Cluster,
        discovery: Arc<Discovery>,
        observer: Arc<dyn Observer>,
        allow_dns: bool,
        decoy: Option<Arc<Decoy>>,
    ) -> Self {
        Self {
            cluster,
            discovery,
            observer,
            runtime: Handle::current(),
            allow_dns,
            decoy,
            answers: Mutex::default(),
            asked_about_crds: AtomicBool::new(false),
        }
    }

    /// Whether an answer could be different once the chart's CRDs are installed.
    pub fn asked_about_crds(&self) -> bool {
        self.asked_about_crds.load(Ordering::Relaxed)
    }

    pub fn has_read_secrets(&self) -> bool {
        let answers = self.answers.lock();
        let mut found = answers.iter().filter(|(_, answer)| answer.is_some());
        found.any(|(address, _)| address.resource.group_kind() == ("", "Secret"))
    }

    fn fetch(&self, address: &Address) -> Result<Option<Value>, String> {
        let found = self
            .runtime
            .block_on(self.cluster.api().find::<Value>(Call::get(address)));
        let Some(mut found) = found.map_err(|error| error.to_string())? else {
            return Ok(None);
        };
        if address.is_named() {
            self.observer.secrets(secret_values([&found]));
            return Ok(Some(found));
        }
        // The server leaves these out of a list of a built-in kind; Helm's client fills them in.
        let members = found
            .get_mut("items")
            .and_then(Value::as_array_mut)
            .into_iter()
            .flatten();
        for member in members.filter_map(Value::as_object_mut) {
            member.insert(
                "apiVersion".to_owned(),
                address.resource.api_version().into(),
            );
            member.insert("kind".to_owned(), address.resource.kind.as_str().into());
        }
        self.observer.secrets(secret_values(items(&found["items"])));
        Ok(Some(found))
    }
}

impl pinnace_chart::Host for Lookup {
    fn lookup(
        &self,
        api_version: &str,
        kind: &str,
        namespace: &str,
        name: &str,
    ) -> Result<Option<Value>, String> {
        let resource = self.discovery.find(api_version, kind);
        if resource.as_ref().is_none_or(|resource| resource.is_crd()) {
            self.asked_about_crds.store(true, Ordering::Relaxed);
        }
        let Some(resource) = resource else {
            let problem = if self.discovery.is_down(api_version) {
                "the server is currently unable to handle the request"
            } else if self.discovery.serves(api_version) {
                return Ok(None);
            } else {
                "the server could not find the requested resource"
            };
            return Err(format!(
                "unable to get apiresource from unstructured: {api_version}, Kind={kind}: {problem}"
            ));
        };
        let address = Address::new(resource, namespace, name);
        if let Some(answer) = self.answers.lock().get(&address) {
            return Ok(answer.clone());
        }
        let mut answer = self.fetch(&address)?;
        if let Some(decoy) = &self.decoy
            && address.resource.group_kind() == ("", "Secret")
        {
            decoy.replace_in_secrets(answer.as_mut());
        }
        self.answers.lock().insert(address, answer.clone());
        Ok(answer)
    }

    fn resolve(&self, host: &str) -> Result<String, String> {
        if !self.allow_dns {
            return Ok(String::new());
        }
        pinnace_fetch::resolve_host(host)
    }
}
