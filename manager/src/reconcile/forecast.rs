//! `--dry-run`: takes each release through a real reconcile, up to its first Helm action.
//!
//! The client turns every write into a server dry run, and runners are only asked to inspect.

use std::sync::Arc;

use futures::{StreamExt, stream};
use kube::api::{DynamicObject, ListParams};
use pinnace_api::{
    conditions::{READY, Truth},
    forecast::{Forecast, Line, Outlook},
    helm_release::{HelmRelease, Spec},
};
use pinnace_decision::{End, Step};
use serde_json::json;
use tokio::sync::watch;

use super::{Memory, Reconcile};
use crate::{
    cluster::{Key, versions},
    controller::Controller,
    workers::{Signals, Slot},
};

/// Releases that are judged at once.
const AT_ONCE: usize = 32;
const PAGE: u32 = 500;

/// Prints the report to standard output.
pub async fn report(controller: &Arc<Controller>) -> kube::Result<()> {
    let served = &controller.releases.0;
    served.settle(&controller.client).await?;
    let api = served.api(&controller.client, controller.options.scope());
    let judge_all = async {
        let selector = &controller.options.watch_label_selector;
        let mut page = ListParams::default().labels(selector).limit(PAGE);
        let mut releases = 0;
        loop {
            let list = api.list(&page).await?;
            releases += list.items.len();
            let forecasts = stream::iter(list.items).map(|object| foresee(controller, object));
            let mut forecasts = forecasts.buffer_unordered(AT_ONCE);
            while let Some(forecast) = forecasts.next().await {
                println!("{}", json!(Line::Forecast(forecast)));
            }
            page.continue_token = list.metadata.continue_.filter(|token| !token.is_empty());
            if page.continue_token.is_none() {
                return Ok::<_, kube::Error>(releases);
            }
        }
    };
    let (releases, runner) = tokio::join!(judge_all, Box::pin(try_a_runner(controller)));
    let releases = releases?;
    println!("{}", json!(Line::End { releases, runner }));
    Ok(())
}

/// A slot that nothing ever signals.
fn slot_of(release: HelmRelease) -> watch::Sender<Slot> {
    watch::Sender::new(Slot {
        release: Arc::new(release),
        signals: Signals::default(),
        last_editor: None,
    })
}

async fn try_a_runner(controller: &Arc<Controller>) -> Result<String, String> {
    let options = &controller.options;
    let mut release = HelmRelease::new(&options.fleet.fleet_name, Spec::default());
    release.metadata.namespace = Some(options.own_namespace().to_owned());
    let (slot, mut memory) = (slot_of(release), Memory::default());
    let mut reconcile = Reconcile::new(controller, slot.subscribe(), &mut memory, None);
    let outcome = reconcile.try_runner().await;
    let cause = reconcile.ledger.status.conditions.message(READY);
    match (outcome, &reconcile.lease) {
        (Ok(runner), _) => Ok(runner),
        // Under a lockdown the default account has no rights; the server's refusal is still an answer.
        (Err(_), Some(lease)) if cause.contains("is forbidden") => Ok(lease.runner().to_owned()),
        (Err(_), _) => Err(cause.to_owned()),
    }
}

async fn foresee(controller: &Arc<Controller>, object: DynamicObject) -> Forecast {
    let Key { namespace, name } = Key::of(&object.metadata);
    let (outlook, detail) = match versions::decode(object) {
        Ok(release) => Box::pin(outlook(controller, release)).await,
        Err(error) => (Outlook::Obstructed, format!("it cannot be read: {error}")),
    };
    Forecast {
        namespace,
        name,
        outlook,
        detail,
    }
}

async fn outlook(controller: &Arc<Controller>, release: HelmRelease) -> (Outlook, String) {
    let before = release.status.clone().unwrap_or_default().conditions;
    let (slot, mut memory) = (slot_of(release), Memory::default());
    let mut reconcile = Reconcile::new(controller, slot.subscribe(), &mut memory, None);
    // Correcting drift makes no revision, and the controller being replaced would do it too.
    reconcile.ledger.pass.drift_checked = true;
    let (Ok(end) | Err(end)) = reconcile.pass().await;
    let step = match end {
        End::AwaitWriter(_) => Some(Step::Unlock(0)),
        // The archive is not the chart that was released.
        End::Again => Some(Step::Upgrade),
        _ => reconcile.foreseen,
    };
    let after = &reconcile.ledger.status.conditions;
    let cause = format!("{}: {}", after.reason(READY), after.message(READY));
    match (step, end) {
        (Some(step), _) => (Outlook::Changed, step.name().to_owned()),
        (None, End::Suspended) if reconcile.ledger.release.spec.suspend => {
            (Outlook::Suspended, String::new())
        }
        // Deleted, with nothing to uninstall.
        (None, End::Suspended) => (Outlook::Unchanged, String::new()),
        (None, End::Settled) if after.is(READY, Truth::True) => {
            // Flux impersonates an account, which need not exist. A runner needs its token.
            match reconcile.missing_account().await {
                Some(cause) => (Outlook::Obstructed, cause),
                None => (Outlook::Unchanged, String::new()),
            }
        }
        _ if !before.is(READY, Truth::True) && before.reason(READY) == after.reason(READY) => {
            (Outlook::StillNotReady, cause)
        }
        _ => (Outlook::Obstructed, cause),
    }
}
