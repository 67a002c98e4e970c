//! Secrets that the reconciled object owns, for text that may quote a value.

use std::collections::BTreeMap;

use k8s_openapi::{
    ByteString, api::core::v1::Secret, apimachinery::pkg::apis::meta::v1::OwnerReference,
};
use kube::{Api, api::PostParams};
use pinnace_client::explain;

use super::{Cluster, Object};

impl<K: Object> Cluster<'_, K> {
    /// Sets these keys of a Secret, which it makes if need be. It never writes another's Secret.
    pub async fn store_in_secret(
        &self,
        name: &str,
        data: BTreeMap<String, String>,
    ) -> Result<(), String> {
        let (resource, key) = (self.resource(), self.object().key());
        let owner = OwnerReference {
            api_version: resource.api_version,
            kind: resource.kind,
            name: key.name,
            uid: self.object().uid().to_owned(),
            ..OwnerReference::default()
        };
        let failed = |error| format!("cannot write Secret {name}: {}", explain(&error));
        let writer = self.writer().map_err(|error| error.to_string())?;
        let secrets = Api::<Secret>::namespaced(writer, &key.namespace);
        let existing = secrets.get_opt(name).await.map_err(failed)?;
        // By name, since the Secret of an object that was made anew may still await collection.
        let is_ours = |secret: &Secret| {
            let mut owners = secret.metadata.owner_references.iter().flatten();
            owners.any(|other| other.kind == owner.kind && other.name == owner.name)
        };
        if !existing.as_ref().is_none_or(is_ours) {
            let kind = &owner.kind;
            return Err(format!(
                "Secret {name} does not belong to this {kind}; rename or delete it"
            ));
        }
        let mut secret = existing.unwrap_or_default();
        secret.metadata.name = Some(name.to_owned());
        secret.metadata.owner_references = Some(vec![owner]);
        let data = data
            .into_iter()
            .map(|(key, text)| (key, ByteString(text.into())));
        secret.data.get_or_insert_default().extend(data);
        let params = PostParams::default();
        let written = match secret.metadata.resource_version {
            Some(_) => secrets.replace(name, &params, &secret).await,
            None => secrets.create(&params, &secret).await,
        };
        written.map(drop).map_err(failed)
    }
}
