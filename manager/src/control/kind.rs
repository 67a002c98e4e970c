//! What a kind must supply.

use std::time::Duration;

use kube::api::ObjectMeta;
use pinnace_api::conditions::Conditions;
use pinnace_client::{Flaw, Key, RawObject};
use pinnace_decision::End;
use tokio::time::Instant;

use super::{Cluster, KindName, Runners, Subject};

/// An object that the manager reconciles.
pub trait Object: Send + Sync + Sized + 'static {
    const KIND: &'static KindName;
    /// Holds the object until what it made has been cleaned up.
    const FINALIZER: &'static str;

    /// Cannot fail: what is unreadable is left out, and named in [`Self::flaws`].
    fn read(object: RawObject) -> Self;
    fn flaws(&self) -> &[Flaw];
    fn metadata(&self) -> &ObjectMeta;
    fn interval(&self) -> Duration;
    fn is_suspended(&self) -> bool;
    fn observed_generation(&self) -> i64;
    fn conditions(&self) -> Conditions;
    /// Whether a job's result has been entered in its status since the earlier state.
    fn has_progressed_since(&self, earlier: &Self) -> bool;
    /// Objects of the same kind that must be ready first.
    fn dependencies(&self) -> Vec<Dependency>;
    /// All else that it refers to.
    fn inputs(&self) -> Vec<Subject>;

    fn key(&self) -> Key {
        Key::of(self.metadata())
    }

    fn uid(&self) -> &str {
        self.metadata().uid.as_deref().unwrap_or_default()
    }

    fn is_deleted(&self) -> bool {
        self.metadata().deletion_timestamp.is_some()
    }

    fn has_finalizer(&self) -> bool {
        let mut finalizers = self.metadata().finalizers.iter().flatten();
        finalizers.any(|name| name == Self::FINALIZER)
    }

    fn annotation(&self, key: &str) -> Option<&str> {
        let annotations = self.metadata().annotations.as_ref()?;
        annotations.get(key).map(String::as_str)
    }

    /// Whether any of these annotations differs from the other's.
    fn differs_in(&self, other: &Self, annotations: &[&str]) -> bool {
        (annotations.iter()).any(|key| self.annotation(key) != other.annotation(key))
    }
}

pub struct Dependency {
    pub key: Key,
    /// A CEL expression that judges it, or nothing for its Ready condition.
    pub ready_expr: String,
}

/// Brings the objects of a kind to their specs.
pub trait Reconciler: Send + Sync + 'static {
    type Object: Object;
    /// What is kept of one object from one reconcile to the next.
    type Memory: Default + Send;

    fn reconcile<'a>(
        &'a self,
        cluster: Cluster<'a, Self::Object>,
        runners: Runners<'a, Self::Object>,
        memory: &'a mut Self::Memory,
    ) -> impl Future<Output = End> + Send + 'a;

    /// A [hint](super::Signal::Hint) starts no reconcile before this.
    fn hints_wait_until(memory: &Self::Memory) -> Option<Instant>;
}
