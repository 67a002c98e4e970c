//! When new inputs may end a running wait.
//!
//! helm-controller always sits a wait out, and its outcome decides what happens next. Pinnace does
//! not learn the outcome of a wait that it ends, so it ends only those whose outcome changes nothing.

use pinnace_api::helm_release::{Attempt, HelmRelease};

use crate::{Ledger, Wanted, policy::Policy};

/// Whether an upgrade from the `running` inputs to the `new` ones is due however the wait ends, and
/// is all that is due. `now` is the HelmRelease as it is by now.
pub fn upgrade_follows_either_way(
    ledger: &Ledger,
    attempt: Attempt,
    running: &Wanted,
    now: &HelmRelease,
    new: &Wanted,
) -> bool {
    let then = &*ledger.release;
    let next_policy = Policy::of(Attempt::Upgrade, &now.spec, &ledger.status, ledger.defaults);
    let place = |release: &HelmRelease| {
        let namespaces = [release.storage_namespace(), release.release_namespace()];
        (
            namespaces.map(str::to_owned),
            release.release_name(),
            release.spec.kube_config.clone(),
        )
    };
    new.fingerprint(now) != running.fingerprint(then)
        && new.chart.name == running.chart.name
        && place(now) == place(then)
        && !now.spec.suspend
        && !ledger.policy_of(attempt).remediates()
        && !next_policy.remediates()
        // These values are laid over those of whichever revision is deployed.
        && !now.spec.upgrade.preserve_values
}
