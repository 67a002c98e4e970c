//! Reads what jobs left out of conditions and Events because it may quote a value.

use k8s_openapi::api::core::v1::Secret;
use kube::Api;
use pinnace_api::details::Details;
use pinnace_api::names;

use crate::{Connection, Console};

/// The details of a release's last jobs. Without the right to read them, it says so and has none.
pub(crate) async fn read(connection: &Connection, release: &str) -> Vec<Details> {
    let secrets = Api::<Secret>::namespaced(connection.client.clone(), &connection.namespace);
    let name = names::details_secret(release);
    let secret = secrets.get_opt(&name).await.unwrap_or_else(|error| {
        let cause = pinnace_client::explain(&error);
        Console::new().warn(&format!(
            "any details in Secret {name} are left out: {cause}"
        ));
        None
    });
    let entries = secret.and_then(|secret| secret.data).unwrap_or_default();
    (entries
        .values()
        .filter_map(|json| serde_json::from_slice(&json.0).ok()))
    .collect()
}
