//! The marks by which Helm knows an object as a release's.

use std::collections::HashSet;

use futures::future::join_all;
use serde_json::Value;

use crate::cluster::Call;
use crate::error::{During, Error, Result};
use crate::fields::{annotation, label};
use crate::manifest::set_metadata;
use crate::object::Address;
use crate::session::Session;

const MANAGED_BY: (&str, &str) = ("app.kubernetes.io/managed-by", "Helm");
const RELEASE_NAME: &str = "meta.helm.sh/release-name";
const RELEASE_NAMESPACE: &str = "meta.helm.sh/release-namespace";

/// Marks an object that is about to be applied. Stored manifests are not marked.
pub(crate) fn stamp(body: &mut Value, name: &str, namespace: &str) {
    set_metadata(body, "labels", [MANAGED_BY]);
    set_metadata(
        body,
        "annotations",
        [(RELEASE_NAME, name), (RELEASE_NAMESPACE, namespace)],
    );
}

/// The name and namespace of the release that an object is marked for.
pub(crate) fn owner(object: &Value) -> Option<(&str, &str)> {
    annotation(object, RELEASE_NAME).zip(annotation(object, RELEASE_NAMESPACE))
}

/// Checks that objects new to the release are its to write.
///
/// When anything may be adopted, one read for each collection is enough. It still shows missing
/// rights before a revision is spent and half of it is installed.
pub(crate) async fn check(
    session: &Session,
    mut newcomers: Vec<&Address>,
    take_ownership: bool,
) -> Result<()> {
    let mut collections = HashSet::new();
    newcomers.retain(|address| {
        address.is_named() && (!take_ownership || collections.insert(address.collection()))
    });
    let mut checks = Vec::new();
    for address in newcomers {
        checks.push(check_one(session, address, take_ownership));
    }
    join_all(checks).await.into_iter().collect()
}

async fn check_one(session: &Session, address: &Address, take_ownership: bool) -> Result<()> {
    let live = (session
        .api()
        .find::<Value>(Call::get(address).metadata_only())
        .await)
        .during(|| {
            format!(
                "could not get information about the resource {}",
                address.in_words()
            )
        })?;
    live.filter(|_| !take_ownership)
        .map_or(Ok(()), |live| verify(session, address, &live))
}

/// Fails unless a live object is marked as this release's.
pub(crate) fn verify(session: &Session, address: &Address, live: &Value) -> Result<()> {
    let faults = faults(live, &session.target.name, &session.target.namespace);
    if faults.is_empty() {
        return Ok(());
    }
    Err(Error::Invalid(format!(
        "{} exists and cannot be imported into the current release: invalid ownership metadata; {}",
        address.in_words(),
        faults.join("; ")
    )))
}

fn faults(live: &Value, name: &str, namespace: &str) -> Vec<String> {
    let marks = [
        (
            "label",
            MANAGED_BY.0,
            label(live, MANAGED_BY.0),
            MANAGED_BY.1,
        ),
        (
            "annotation",
            RELEASE_NAME,
            annotation(live, RELEASE_NAME),
            name,
        ),
        (
            "annotation",
            RELEASE_NAMESPACE,
            annotation(live, RELEASE_NAMESPACE),
            namespace,
        ),
    ];
    let fault = |(sort, key, found, wanted): (&str, &str, Option<&str>, &str)| {
        let problem = match found {
            Some(found) if found == wanted => return None,
            Some(found) => format!("key {key:?} must equal {wanted:?}: current value is {found:?}"),
            None => format!("missing key {key:?}: must be set to {wanted:?}"),
        };
        Some(format!("{sort} validation error: {problem}"))
    };
    marks.into_iter().filter_map(fault).collect()
}
