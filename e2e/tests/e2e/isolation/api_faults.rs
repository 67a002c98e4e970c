//! A fault of the API server spends no retry and makes no revision.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use pinnace_e2e::{Case, Chart, Controller, Fault, Program, Proxy, eventually, kind};
use serde_json::json;

use crate::fixtures::{exists, hook, installed, message, saying, with_objects};

/// A manager and runners that reach the API server through the proxy.
fn behind(proxy: &Proxy, case: &Case, flags: &[&str]) -> Controller {
    let kubeconfig = proxy.kubeconfig();
    let environment = [("KUBECONFIG", &*kubeconfig.to_string_lossy())];
    let manager = case.start_with(Program::Pinnace, flags, &environment);
    manager.wait_log("its start", |line| {
        line["msg"] == "reconciling HelmReleases"
    });
    manager
}

/// Spoils those of the requests that `matches` whose number is in `numbers`. Returns their count so far.
fn spoil(
    proxy: &Proxy,
    fault: Fault,
    numbers: std::ops::Range<usize>,
    matches: impl Fn(&str) -> bool + Send + 'static,
) -> impl Fn() -> usize {
    let count = Arc::new(AtomicUsize::new(0));
    let counter = Arc::clone(&count);
    proxy.spoil(move |request| {
        let agent = (request.headers.get("user-agent")).map_or("", |it| it.to_str().unwrap());
        matches(&format!("{agent} {} {}", request.method, request.uri)).then_some(())?;
        numbers
            .contains(&counter.fetch_add(1, Ordering::Relaxed))
            .then_some(fault)
    });
    move || count.load(Ordering::Relaxed)
}

/// Spoils the first request of an install, an upgrade and an uninstall, then the second, and so on.
fn sweep(fault: Fault, server_side: bool) {
    let case = Case::unattended("sweep");
    let proxy = Proxy::before(case.cluster());
    let _manager = behind(&proxy, &case, &["--min-retry-delay=10ms"]);
    case.publish("app", &Chart::probe());
    for n in 0.. {
        let arm = || {
            spoil(&proxy, fault, n..n + 1, |it| {
                !it.contains("watch=true") && !it.contains("/events")
            })
        };
        let name = format!("r{n}");
        let hooks = [hook(
            &format!("hook-{n}"),
            "pre-install,post-upgrade,pre-delete",
        )];
        let spec =
            json!({"chartRef": {"name": "app"}, "install": {"serverSideApply": server_side}});
        let installing = arm();
        let release = case.declare(&name, with_objects(&hooks, &spec));
        release.ready_at(1);
        let upgrading = arm();
        release.patch(saying("edited"));
        assert!(
            release.ready_at(2)["status"]["failures"].is_null(),
            "request {n}"
        );
        assert_eq!(release.history(), "1 superseded, 2 deployed", "request {n}");
        let uninstalling = arm();
        release.remove();
        assert!(
            !exists(&case, &name) && release.history().is_empty(),
            "request {n}"
        );
        if installing().max(upgrading()).max(uninstalling()) <= n {
            assert!(n > 10, "only {n} requests passed the proxy");
            return;
        }
    }
}

#[test]
fn any_request_may_be_turned_away() {
    sweep(Fault::TurnedAway, true);
}

#[test]
fn any_request_may_meet_a_bad_gateway() {
    sweep(Fault::BadGateway, false);
}

#[test]
fn any_request_may_take_effect_and_fail() {
    sweep(Fault::StorageFailure, true);
}

#[test]
fn any_answer_may_be_lost() {
    sweep(Fault::AnswerLost, false);
}

#[test]
fn an_outage_does_not_count_against_the_timeout() {
    let case = Case::unattended("outage");
    let proxy = Proxy::before(case.cluster());
    let _manager = behind(&proxy, &case, &[]);
    let release = installed(&case, json!({"upgrade": {"remediation": {"retries": 1}}}));
    // The wait's own watch is the last request to pass, so no slowness uses the timeout up first.
    let waiting = AtomicBool::new(false);
    let requests = spoil(&proxy, Fault::BadGateway, 1..usize::MAX, move |it| {
        let is_watch = it.contains("/gates?") && it.contains("watch=true");
        it.starts_with("pinnace-runner/")
            && (waiting.fetch_or(is_watch, Ordering::Relaxed) || is_watch)
    });
    release.patch(json!({"timeout": "5s", "values": {"gate": 1}}));
    eventually("the wait", || (requests() > 0).then_some(()));
    let outage = std::time::Instant::now();
    eventually("refusals for twice the timeout", || {
        (requests() > 1 && outage.elapsed().as_secs() >= 10).then_some(())
    });
    case.open_gate("app", 1);
    proxy.spoil(|_| None);
    assert!(release.ready_at(2)["status"]["failures"].is_null());
}

#[test]
fn a_request_that_gets_no_answer_is_sent_again() {
    let case = Case::unattended("silent-request");
    let proxy = Proxy::before(case.cluster());
    let applies = spoil(&proxy, Fault::Silence, 0..1, |it| {
        it.contains("PATCH") && it.contains("/configmaps/")
    });
    let _manager = behind(&proxy, &case, &[]);
    assert!(installed(&case, json!({})).get()["status"]["failures"].is_null());
    assert_eq!(applies(), 2);
}

#[test]
fn an_uninstall_that_is_slow_to_start_spares_the_release_of_a_successor() {
    let case = Case::unattended("overtaken-uninstall");
    let proxy = Proxy::before(case.cluster());
    let manager = behind(&proxy, &case, &[]);
    let predecessor = installed(&case, json!({}));
    let looks = spoil(&proxy, Fault::Silence, 0..1, |it| {
        it.starts_with("pinnace-runner/") && it.contains("/secrets")
    });
    predecessor.delete();
    eventually("the uninstall to start", || (looks() > 0).then_some(()));
    let unguarded = json!({"metadata": {"finalizers": null}});
    case.api(kind::HELM_RELEASE).patch("app", &unguarded);
    predecessor.wait_gone();
    let successor = case.declare("app", saying("successor"));
    successor.ready_at(2);
    manager.wait_log("the uninstall to give up", |line| {
        line.to_string()
            .contains("another writer has changed the release")
    });
    assert_eq!(successor.history(), "1 superseded, 2 deployed");
    assert_eq!(message(&case), "successor");
}

fn spoil_the_first_watch(fault: Fault) {
    let case = Case::unattended("spoilt-watch");
    let proxy = Proxy::before(case.cluster());
    let own = |it: &str| {
        it.contains("/helmreleases?") && it.contains("watch=true") && it.contains("labelSelector")
    };
    let watches = spoil(&proxy, fault, 0..1, own);
    let _manager = behind(&proxy, &case, &[]);
    eventually("the first watch", || (watches() > 0).then_some(()));
    installed(&case, json!({}));
    assert!(watches() > 1);
}

#[test]
fn a_watch_that_falls_silent_is_opened_again() {
    spoil_the_first_watch(Fault::Silence);
}

#[test]
fn a_watch_that_is_refused_is_opened_again() {
    spoil_the_first_watch(Fault::Forbidden);
}

#[test]
fn a_renewal_that_gets_no_answer_does_not_cost_the_lease() {
    let case = Case::unattended("silent-lease");
    let proxy = Proxy::before(case.cluster());
    let renewals = spoil(&proxy, Fault::Silence, 0..1, |it| {
        it.contains("PUT") && it.contains("leader-election")
    });
    let flags = [
        "--enable-leader-election=true",
        "--leader-election-retry-period=1s",
    ];
    let manager = behind(&proxy, &case, &flags);
    eventually("later renewals", || (renewals() > 2).then_some(()));
    assert_eq!(manager.exit_status(), None);
}

#[test]
fn a_request_or_an_edit_does_not_trust_a_watch_that_lags() {
    let request = json!({"metadata": {"annotations": {"reconcile.fluxcd.io/requestedAt": "now"}}});
    for prompt in [request, json!({"spec": {"interval": "2h"}})] {
        let case = Case::unattended("lagging-watch");
        let proxy = Proxy::before(case.cluster());
        let _manager = behind(&proxy, &case, &[]);
        let release = installed(&case, json!({}));
        proxy.stall("/api/v1/secrets");
        (case.helm()).run(&["rollback", "app", "1", "--force-conflicts"]);
        case.api(kind::HELM_RELEASE).patch("app", &prompt);
        eventually("the release to be taken back", || {
            release.history().ends_with("3 deployed").then_some(())
        });
    }
}
