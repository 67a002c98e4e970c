//! The one rule for deleting an object. Nothing is deleted without the [`Permit`] that it gives.
//!
//! It permits nothing that Helm would keep, with one exception: what a failed attempt of this
//! release provably created, if that is not marked to be kept and holds no data.

use std::fmt;

use serde_json::Value;

use crate::apply::ownership;
use crate::fields::{annotation, text};
use crate::object::{Address, Resource};

pub(crate) const RESOURCE_POLICY: &str = "helm.sh/resource-policy";

/// Why an object comes up for deletion.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum Ground {
    /// The revision being replaced has it, and the new one does not.
    Dropped,
    /// The revision being uninstalled has it.
    Uninstalled,
    /// Only an attempt that never succeeded has it. Helm leaves such objects for ever.
    Leftover,
    /// The action that has just failed created it, and `cleanupOnFail` is set.
    Cleanup,
    /// It is a hook, and its delete policy says so.
    HookPolicy,
}

/// What is known of an object that comes up for deletion.
pub(crate) struct Candidate<'a> {
    pub address: &'a Address,
    pub ground: Ground,
    /// The name and namespace of the release that would delete it.
    pub release: (&'a str, &'a str),
    /// Its metadata in the cluster. `None` if that was not read, or may not be.
    pub live: Option<&'a Value>,
    /// The newest revision has it and was applied in full, so it is ours even without its marks.
    pub surely_written: bool,
    /// A failed attempt's record names its UID among those that the attempt created.
    pub created_by_failure: bool,
    /// A manifest that may be in the cluster gives it a resource policy.
    pub has_policy: bool,
    /// A hook of the running action has just written it.
    pub now_a_hook: bool,
    /// It names no namespace, and the caller's release has moved to another.
    pub in_former_namespace: bool,
}

/// Why an object stays.
#[derive(Clone, Debug, Eq, PartialEq, thiserror::Error)]
pub(crate) enum Spared {
    #[error("its resource policy keeps it")]
    Kept,
    #[error("it now belongs to release {0}")]
    AnotherRelease(String),
    #[error("it does not carry this release's marks")]
    Unmarked,
    #[error("it may not be read")]
    Unreadable,
    #[error("it is now a hook")]
    NowAHook,
    #[error("it is in the release's former namespace")]
    InFormerNamespace,
    #[error("no failed attempt is known to have created it")]
    NotProvablyCreated,
    #[error("it may hold data")]
    MayHoldData,
}

/// Leave to delete one object.
#[derive(Debug)]
pub(crate) struct Permit {
    address: Address,
    ground: Ground,
    uid: Option<String>,
}

impl Permit {
    pub fn address(&self) -> &Address {
        &self.address
    }

    /// The object that was judged, so that another of the same name is not deleted in its place.
    pub fn uid(&self) -> Option<&str> {
        self.uid.as_deref()
    }
}

impl fmt::Display for Permit {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let reason = match self.ground {
            Ground::Dropped => "the new revision does not have it",
            Ground::Uninstalled => "its release is being uninstalled",
            Ground::Leftover => "a failed attempt left it behind",
            Ground::Cleanup => "the failed action created it",
            Ground::HookPolicy => "its hook's delete policy says so",
        };
        write!(out, "{}, because {reason}", self.address)
    }
}

impl<'a> Candidate<'a> {
    /// An object of which nothing is known but its ground.
    pub fn new(address: &'a Address, ground: Ground) -> Self {
        Self {
            address,
            ground,
            release: ("", ""),
            live: None,
            surely_written: false,
            created_by_failure: false,
            has_policy: false,
            now_a_hook: false,
            in_former_namespace: false,
        }
    }

    /// Whether the object may be deleted.
    pub fn judge(&self) -> Result<Permit, Spared> {
        let unless = |spared: bool, reason| if spared { Err(reason) } else { Ok(()) };
        let resource = &*self.address.resource;
        match self.ground {
            Ground::Cleanup => {}
            Ground::HookPolicy => unless(resource.is_crd(), Spared::MayHoldData)?,
            // When it prunes, Helm reads the policy from the cluster alone.
            Ground::Dropped => {
                unless(self.live.is_none(), Spared::Unreadable)?;
                self.is_ours_to_delete()?;
            }
            Ground::Uninstalled => {
                unless(self.has_policy, Spared::Kept)?;
                self.is_ours_to_delete()?;
            }
            Ground::Leftover => {
                unless(!self.created_by_failure, Spared::NotProvablyCreated)?;
                unless(self.has_policy, Spared::Kept)?;
                unless(may_hold_data(resource), Spared::MayHoldData)?;
                self.is_ours_to_delete()?;
            }
        }
        Ok(Permit {
            address: self.address.clone(),
            ground: self.ground,
            uid: (self.live).map(|live| text(&live["metadata"]["uid"]).to_owned()),
        })
    }

    fn is_ours_to_delete(&self) -> Result<(), Spared> {
        if self.now_a_hook {
            return Err(Spared::NowAHook);
        }
        if self.in_former_namespace {
            return Err(Spared::InFormerNamespace);
        }
        if self.live.and_then(|live| annotation(live, RESOURCE_POLICY)) == Some("keep") {
            return Err(Spared::Kept);
        }
        match self.live.map(ownership::owner) {
            Some(Some(owner)) if owner == self.release => Ok(()),
            Some(Some((name, namespace))) => {
                Err(Spared::AnotherRelease(format!("{namespace}/{name}")))
            }
            Some(None) if !self.surely_written => Err(Spared::Unmarked),
            // Helm uninstalls without reading, so an account needs no right to.
            Some(None) | None => Ok(()),
        }
    }
}

/// Any custom resource may stand for a database or a bucket.
fn may_hold_data(resource: &Resource) -> bool {
    resource.is_custom()
        || resource.is_crd()
        || matches!(
            resource.group_kind(),
            (
                "",
                "Namespace" | "PersistentVolume" | "PersistentVolumeClaim" | "Secret"
            ) | ("apps", "StatefulSet")
        )
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use serde_json::json;

    use super::Ground::{Cleanup, Dropped, HookPolicy, Leftover, Uninstalled};
    use super::Spared::*;
    use super::*;
    use crate::fields::group_version;

    /// Judges an object of `kind` that is marked as ours, unless `facts` say otherwise.
    fn judge(ground: Ground, kind: &str, facts: &str) -> Result<Option<String>, Spared> {
        let (group, kind) = group_version(kind);
        let resource = Arc::new(Resource::new(group, "v1", kind));
        let address = Address::new(resource, "team", "thing");
        let is = |fact: &str| facts.split(' ').any(|word| word == fact);
        let mut live = json!({"metadata": {"uid": "1"}});
        if !is("unmarked") {
            ownership::stamp(&mut live, if is("theirs") { "db" } else { "app" }, "team");
        }
        if is("live-keep") {
            live["metadata"]["annotations"][RESOURCE_POLICY] = "keep".into();
        }
        let candidate = Candidate {
            release: ("app", "team"),
            live: (!is("unread")).then_some(&live),
            surely_written: is("written"),
            created_by_failure: is("created"),
            has_policy: is("policy"),
            now_a_hook: is("hook"),
            in_former_namespace: is("moved"),
            ..Candidate::new(&address, ground)
        };
        candidate.judge().map(|permit| permit.uid)
    }

    #[test]
    fn only_what_helm_deletes_or_a_failure_provably_left_may_go() {
        const CRD: &str = "apiextensions.k8s.io/CustomResourceDefinition";
        let theirs = || Some(AnotherRelease("team/db".to_owned()));
        for (ground, kind, facts, spared) in [
            (Dropped, "Secret", "", None),
            (Dropped, "Secret", "policy", None),
            (Dropped, "Secret", "unmarked written", None),
            (Dropped, "Secret", "unmarked", Some(Unmarked)),
            (Dropped, "Secret", "live-keep", Some(Kept)),
            (Dropped, "Secret", "theirs written", theirs()),
            (Dropped, "Secret", "unread written", Some(Unreadable)),
            (Dropped, "Secret", "hook written", Some(NowAHook)),
            (Uninstalled, "PersistentVolumeClaim", "", None),
            (Uninstalled, "Secret", "unread", None),
            (Uninstalled, "Secret", "unmarked written", None),
            (Uninstalled, "Secret", "unmarked", Some(Unmarked)),
            (Uninstalled, "Secret", "policy", Some(Kept)),
            (Uninstalled, "Secret", "live-keep", Some(Kept)),
            (Uninstalled, "Secret", "theirs", theirs()),
            (Uninstalled, "Secret", "moved", Some(InFormerNamespace)),
            (Leftover, "ConfigMap", "created", None),
            (Leftover, "apps/Deployment", "created", None),
            (Leftover, "ConfigMap", "written", Some(NotProvablyCreated)),
            (Leftover, "ConfigMap", "created policy", Some(Kept)),
            (Leftover, "ConfigMap", "created live-keep", Some(Kept)),
            (Leftover, "ConfigMap", "created theirs", theirs()),
            (Leftover, "ConfigMap", "created hook", Some(NowAHook)),
            (Leftover, "Secret", "created", Some(MayHoldData)),
            (Leftover, "Namespace", "created", Some(MayHoldData)),
            (Leftover, "PersistentVolume", "created", Some(MayHoldData)),
            (
                Leftover,
                "PersistentVolumeClaim",
                "created",
                Some(MayHoldData),
            ),
            (Leftover, "apps/StatefulSet", "created", Some(MayHoldData)),
            (
                Leftover,
                "example.com/Database",
                "created",
                Some(MayHoldData),
            ),
            (Leftover, CRD, "created", Some(MayHoldData)),
            (Cleanup, "Secret", "unread", None),
            (HookPolicy, "Secret", "unread", None),
            (HookPolicy, CRD, "unread", Some(MayHoldData)),
        ] {
            let uid = (!facts.contains("unread")).then(|| "1".to_owned());
            let expected = spared.map_or(Ok(uid), Err);
            assert_eq!(
                judge(ground, kind, facts),
                expected,
                "{ground:?} {kind} {facts}"
            );
        }
    }
}
