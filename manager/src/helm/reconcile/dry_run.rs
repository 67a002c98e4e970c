//! `--dry-run`: takes each release through a real reconcile, up to its first Helm action.
//!
//! The client turns every write into a server dry run, and runners are only asked to inspect.

use futures::{StreamExt, stream};
use kube::api::ListParams;
use pinnace_api::{
    conditions::{READY, Truth},
    dry_run::{Finding, Line, Outcome},
    helm_release::{HelmRelease, Spec},
};
use pinnace_client::{Key, RawObject};
use pinnace_decision::{End, Step};
use serde_json::json;

use super::{Memory, Reconcile};
use crate::{
    control::{Object, Visit},
    helm::{Helm, ReleaseObject},
    process::options::Options,
};

/// Releases that are judged at once.
const AT_ONCE: usize = 32;
const PAGE: u32 = 500;

impl Helm {
    /// Prints the report to standard output.
    pub async fn dry_run(&self, options: &Options) -> kube::Result<()> {
        let api = self.releases.look_up().await?;
        let judge_all = async {
            let selector = &options.watch_label_selector;
            let mut page = ListParams::default().labels(selector).limit(PAGE);
            let mut releases = 0;
            loop {
                let list = api.list(&page).await?;
                releases += list.items.len();
                let findings = stream::iter(list.items).map(|object| judge(self, object));
                let mut findings = findings.buffer_unordered(AT_ONCE);
                while let Some(finding) = findings.next().await {
                    println!("{}", json!(Line::Release(finding)));
                }
                page.continue_token = list.metadata.continue_.filter(|token| !token.is_empty());
                if page.continue_token.is_none() {
                    return Ok::<_, kube::Error>(releases);
                }
            }
        };
        let (releases, runner) = tokio::join!(judge_all, Box::pin(try_a_runner(self, options)));
        let releases = releases?;
        println!("{}", json!(Line::End { releases, runner }));
        Ok(())
    }
}

async fn try_a_runner(helm: &Helm, options: &Options) -> Result<String, String> {
    let mut release = HelmRelease::new(&options.fleet.fleet_name, Spec::default());
    release.metadata.namespace = Some(options.own_namespace().to_owned());
    let (visit, mut memory) = (
        Visit::once(&helm.releases, release.into()).await,
        Memory::default(),
    );
    let mut reconcile = Reconcile::new(helm, visit.interfaces(), &mut memory);
    let outcome = reconcile.try_runner().await;
    let cause = reconcile.draft.status.conditions.message(READY);
    match (outcome, reconcile.runners.runner()) {
        (Ok(runner), _) => Ok(runner),
        // Under a lockdown the default account has no rights; the server's refusal is still an answer.
        (Err(_), Some(runner)) if cause.contains("is forbidden") => Ok(runner.to_owned()),
        (Err(_), _) => Err(cause.to_owned()),
    }
}

async fn judge(helm: &Helm, object: RawObject) -> Finding {
    let Key { namespace, name } = Key::of(&object.metadata);
    let (outcome, detail) = Box::pin(outcome(helm, ReleaseObject::read(object))).await;
    Finding {
        namespace,
        name,
        outcome,
        detail,
    }
}

async fn outcome(helm: &Helm, object: ReleaseObject) -> (Outcome, String) {
    let before = object.conditions();
    let (visit, mut memory) = (Visit::once(&helm.releases, object).await, Memory::default());
    let mut reconcile = Reconcile::new(helm, visit.interfaces(), &mut memory);
    // Correcting drift makes no revision, and the controller being replaced would do it too.
    reconcile.draft.pass.drift_checked = true;
    let end = reconcile.pass().await;
    let step = match end {
        End::AwaitWriter(_) => Some(Step::Unlock(0)),
        // The archive is not the chart that was released.
        End::Again => Some(Step::Upgrade),
        _ => reconcile.stopped_at,
    };
    let after = &reconcile.draft.status.conditions;
    let cause = format!("{}: {}", after.reason(READY), after.message(READY));
    match (step, end) {
        (Some(step), _) => (Outcome::Changed, step.name().to_owned()),
        (None, End::Suspended) if reconcile.draft.release.spec.suspend => {
            (Outcome::Suspended, String::new())
        }
        // Deleted, with nothing to uninstall.
        (None, End::Suspended | End::Gone) => (Outcome::Unchanged, String::new()),
        (None, End::Settled) if after.is(READY, Truth::True) => {
            // Flux impersonates an account, which need not exist. A runner needs its token.
            match reconcile.missing_account().await {
                Some(cause) => (Outcome::Obstructed, cause),
                None => (Outcome::Unchanged, String::new()),
            }
        }
        _ if !before.is(READY, Truth::True) && before.reason(READY) == after.reason(READY) => {
            (Outcome::StillNotReady, cause)
        }
        _ => (Outcome::Obstructed, cause),
    }
}
