//! The names and labels of release Secrets.

use pinnace_format::yaml;
use serde::Deserialize;

use crate::{Algorithm, Digest, Labels, Release, Time};

/// The `type` of a release Secret.
pub const SECRET_TYPE: &str = "helm.sh/release.v1";
/// The key of a release Secret's payload.
pub const SECRET_KEY: &str = "release";
/// On a record: the namespace of the HelmRelease that owns it.
pub const OWNER_NAMESPACE_LABEL: &str = "pinnace.dev/owner-namespace";
/// On a record: the name of the HelmRelease that owns it, shortened to fit.
pub const OWNER_NAME_LABEL: &str = "pinnace.dev/owner-name";
/// On a record: its own revision, if none of its values came from a Secret. Helm copies labels to
/// later revisions, for which it then does not count.
pub const PUBLIC_VALUES_LABEL: &str = "pinnace.dev/public-values";
/// The field manager of what is patched in place of a server-side apply. The next apply takes it over.
pub const STAND_IN_MANAGER: &str = "pinnace-stand-in";

const ORIGIN_NAMESPACE_LABEL: &str = "helm.toolkit.fluxcd.io/namespace";
const ORIGIN_NAME_LABEL: &str = "helm.toolkit.fluxcd.io/name";
const SECRET_PREFIX: &str = "sh.helm.release.v1.";
const HELM_LABELS: [&str; 6] = [
    "name",
    "owner",
    "status",
    "version",
    "createdAt",
    "modifiedAt",
];
const MAX_RELEASE_NAME: usize = 53;
const MAX_LABEL_VALUE: usize = 63;

/// The name of the Secret that holds a revision.
pub fn secret_name(release: &str, version: u64) -> String {
    format!("{SECRET_PREFIX}{release}.v{version}")
}

/// The release and revision that a Secret's name stands for.
pub fn parse_secret_name(secret: &str) -> Option<(&str, u64)> {
    let (release, digits) = secret.strip_prefix(SECRET_PREFIX)?.rsplit_once(".v")?;
    let version: u64 = digits.parse().ok()?;
    (version.to_string() == digits).then_some((release, version))
}

/// The label selector for all of a release's Secrets.
pub fn secret_selector(release: &str) -> String {
    format!("owner=helm,name={release}")
}

/// A Secret's labels without Helm's own.
pub fn custom_labels(secret_labels: &Labels) -> Labels {
    let mut labels = secret_labels.clone();
    labels.retain(|key, _| !HELM_LABELS.contains(&key.as_str()));
    labels
}

/// Whether a Secret is new.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Write {
    /// It is being created.
    Create,
    /// It is being replaced.
    Update,
}

impl<C> Release<C> {
    /// The labels of this revision's Secret: Helm's own, laid over those carried from before.
    pub fn secret_labels(&self, carried: &Labels, write: Write, now: Time) -> Labels {
        let (mut labels, stamp) = match write {
            Write::Create => (custom_labels(carried), "createdAt"),
            Write::Update => (carried.clone(), "modifiedAt"),
        };
        let own = [
            ("name", self.name.clone()),
            ("owner", "helm".to_owned()),
            ("status", self.info.status.to_string()),
            ("version", self.version.to_string()),
            (stamp, now.unix_seconds().to_string()),
        ];
        labels.extend(own.map(|(key, value)| (key.to_owned(), value)));
        labels
    }

    /// The owner labels that the manifest implies. Flux puts none on a record, but it puts origin
    /// labels on every object.
    pub fn implied_owner_labels(&self) -> Option<Labels> {
        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct Object {
            metadata: ObjectMeta,
        }
        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct ObjectMeta {
            labels: Labels,
        }
        let end = self.manifest.find("\n---").unwrap_or(self.manifest.len());
        let first: Object = yaml::from_slice(&self.manifest.as_bytes()[..end]).ok()?;
        let labels = first.metadata.labels;
        Some(owner_labels(
            labels.get(ORIGIN_NAMESPACE_LABEL)?,
            labels.get(ORIGIN_NAME_LABEL)?,
        ))
    }
}

/// The release name that Flux uses for a name that may be too long for Helm.
pub fn shorten_name(name: &str) -> String {
    shorten(name, MAX_RELEASE_NAME, 12)
}

/// The labels that say which HelmRelease owns a record.
pub fn owner_labels(namespace: &str, name: &str) -> Labels {
    Labels::from([
        (OWNER_NAMESPACE_LABEL.to_owned(), namespace.to_owned()),
        (
            OWNER_NAME_LABEL.to_owned(),
            shorten(name, MAX_LABEL_VALUE, 16),
        ),
    ])
}

/// The labels that say which HelmRelease an object came from.
pub fn origin_labels(namespace: &str, name: &str) -> Labels {
    Labels::from([
        (ORIGIN_NAMESPACE_LABEL.to_owned(), namespace.to_owned()),
        (ORIGIN_NAME_LABEL.to_owned(), name.to_owned()),
    ])
}

fn shorten(name: &str, limit: usize, hash_digits: usize) -> String {
    if name.len() <= limit {
        return name.to_owned();
    }
    let kept = &name[..name.floor_char_boundary(limit - hash_digits - 1)];
    let hash = Digest::of(Algorithm::Sha256, name.as_bytes());
    format!("{kept}-{}", &hash.hex()[..hash_digits])
}
