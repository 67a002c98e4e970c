//! A job through disconnections, dropped handles and a change of leader.

use pinnace_proto::{FailureKind, Grant, JobProgress, MAX_TEXT_BYTES, Place, Progress, writer};

use super::*;
use crate::launch::PodView;

async fn result_of(job: &mut RunningJob) -> JobResult {
    match job.next().await {
        JobEvent::Done(result) => *result,
        other => panic!("expected a result, got {other:?}"),
    }
}

fn step(claim: &Claim, sequence: u64) -> report::Report {
    report::Report::Progress(JobProgress {
        job_id: claim.job_id.clone(),
        progress: Some(Progress {
            sequence,
            ..Progress::default()
        }),
    })
}

#[tokio::test]
async fn a_class_that_is_missing_or_closed_is_named() {
    let manager = Manager::start(&new_keyring(&[])).await;
    let mut missing = request("team-a");
    missing.class = Some("large".into());
    for (request, expected) in [
        (missing, "RunnerClass 'large' not found"),
        (request("other"), "spec.allowedNamespaces"),
    ] {
        let error = manager.fleet.reserve(request, |_| {}).await.err().unwrap();
        assert!(error.to_string().contains(expected), "{error}");
    }
}

#[tokio::test]
async fn what_a_runner_missed_is_sent_again_and_what_it_repeats_is_heard_once() {
    let mut manager = Manager::start(&new_keyring(&[])).await;
    let (mut reservation, papers, _deaf) = manager.reserve("team-a").await;
    let mut job = reservation.start(upgrade(""), None);

    let mut session = manager.attach(&papers, None).await.unwrap();
    let claim = session.assignment().await.claim.unwrap();
    session.report(step(&claim, 1)).await;
    assert!(matches!(job.next().await, JobEvent::Progress(it) if it.sequence == 1));
    job.cancel();

    let mut session = manager.attach(&papers, Some(claim.clone())).await.unwrap();
    let cancel = order::Order::Cancel(claim.job_id.clone());
    assert_eq!(session.order().await, Some(cancel));
    session.report(step(&claim, 1)).await;
    session.report(step(&claim, 2)).await;
    assert!(matches!(job.next().await, JobEvent::Progress(it) if it.sequence == 2));
}

#[tokio::test]
async fn a_runner_cannot_end_anothers_job_nor_send_endless_text() {
    let mut manager = Manager::start(&new_keyring(&[])).await;
    let (mut reservation, _, mut ours) = manager.reserve("team-a").await;
    let (mut other_lease, _, mut theirs) = manager.reserve("team-b").await;
    let mut job = reservation.start(upgrade(""), None);
    let mut other_job = other_lease.start(upgrade(""), None);
    let claim = ours.assignment().await.claim.unwrap();
    let other_claim = theirs.assignment().await.claim.unwrap();

    let endless = JobResult::failed(FailureKind::Action, "x".repeat(1 << 20));
    theirs.finish(&claim, endless.clone()).await;
    theirs.finish(&other_claim, endless).await;
    let failure = result_of(&mut other_job).await.failure.unwrap();
    assert_eq!(failure.message.len(), MAX_TEXT_BYTES);
    ours.finish(&claim, JobResult::default()).await;
    assert_eq!(result_of(&mut job).await.failure, None);
}

#[tokio::test]
async fn a_result_is_kept_until_it_is_acknowledged() {
    let mut manager = Manager::start(&new_keyring(&[])).await;
    let (mut reservation, _, mut session) = manager.reserve("team-a").await;
    let (fleet, runner) = (&manager.fleet, reservation.runner().to_owned());
    let mut job = reservation.start(upgrade(""), None);
    let assignment = session.assignment().await;
    let (claim, labels) = (assignment.claim.unwrap(), assignment.writer_labels);
    assert!(matches!(fleet.fence(&labels).await, Fence::Running { who, .. } if who == runner));
    session.finish(&claim, JobResult::default()).await;
    result_of(&mut job).await;
    assert_eq!(fleet.fence(&labels).await, Fence::Stopped);
    drop((job, reservation));

    assert!(fleet.resume(&release("team-b")).await.is_none());
    let (mut job, context) = fleet.resume(&release("team-a")).await.unwrap();
    assert_eq!(
        (result_of(&mut job).await.failure, &*context),
        (None, &b"context"[..])
    );
    job.acknowledge();
    let acknowledge = order::Order::Acknowledge(claim.job_id);
    assert_eq!(session.order().await, Some(acknowledge));
    assert!(fleet.resume(&release("team-a")).await.is_none());
    let next = fleet.reserve(request("team-a"), |_| {}).await.unwrap();
    assert_eq!(next.runner(), runner);
}

#[tokio::test]
async fn a_request_that_is_dropped_as_it_is_granted_gives_the_runner_back() {
    let mut manager = Manager::start(&new_keyring(&[])).await;
    let (reservation, _, _session) = manager.reserve("team-a").await;
    let runner = reservation.runner().to_owned();
    let mut abandoned = manager.fleet.reserve(request("team-a"), |_| {}).boxed();
    assert!((&mut abandoned).now_or_never().is_none());
    drop(reservation);
    drop(abandoned);
    let next = manager
        .fleet
        .reserve(request("team-a"), |_| {})
        .now_or_never();
    assert_eq!(next.unwrap().unwrap().runner(), runner);
}

#[tokio::test]
async fn a_runner_that_stays_away_is_cut_off() {
    let mut manager = Manager::start(&new_keyring(&[])).await;
    let (mut reservation, _, session) = manager.reserve("team-a").await;
    let mut job = reservation.start(upgrade(""), None);
    drop(session);
    assert!(matches!(job.next().await, JobEvent::Lost(loss) if loss.cause == LossCause::CutOff));
}

#[tokio::test]
async fn only_a_sealed_claim_is_resumed_by_the_next_leader() {
    let keyring = new_keyring(&[]);
    let identity = RunnerIdentity {
        name: "pinnace-runner-1".into(),
        tenant: "team-a".into(),
        class: "default".into(),
        place: Place::Pod {
            namespace: "team-a".into(),
            uid: "pod-uid".into(),
        },
        grant: Grant::None,
    };
    let papers = Papers::issue(&keyring, &identity);
    let sealed_for = |runner: &str| {
        let mut claim = Claim {
            job_id: "1".into(),
            release_uid: release("team-a").uid,
            action: "upgrade".into(),
            ..Claim::default()
        };
        (Trust::new(keyring.clone(), unix_now()).unwrap()).seal(runner, &mut claim);
        claim
    };
    let genuine = sealed_for(&identity.name);
    let mut edited = genuine.clone();
    edited.context = b"forged".into();
    for (claim, pod_uid, is_resumed) in [
        (genuine.clone(), "pod-uid", true),
        (genuine, "a-later-pod", false),
        (edited, "pod-uid", false),
        (sealed_for("pinnace-runner-2"), "pod-uid", false),
    ] {
        // Its CA was replaced meanwhile, too.
        let next = Manager::start(&new_keyring(&[&keyring])).await;
        let running = json!({"name": "runner", "state": {"running": {}}});
        let pod = json!({"metadata": {"uid": pod_uid}, "status": {"containerStatuses": [running]}});
        let pod = PodView::of(&serde_json::from_value(pod).unwrap());
        let key = ("team-a".into(), identity.name.clone());
        next.fleet.0.roster().pod_changed(key, pod);
        next.fleet.0.roster().inherit_pods();
        let waits_for = |tenant| next.fleet.resume(&release(tenant)).now_or_never().is_none();
        assert_eq!((waits_for("team-a"), waits_for("team-b")), (true, false));

        let session = next.attach(&papers, Some(claim.clone())).await;
        let resumed = next
            .fleet
            .resume(&release("team-a"))
            .now_or_never()
            .flatten();
        assert_eq!(
            (session.is_ok(), resumed.is_some()),
            (is_resumed, is_resumed)
        );
        if let (Ok(session), Some((mut job, _))) = (session, resumed) {
            session.finish(&claim, JobResult::default()).await;
            result_of(&mut job).await;
            job.acknowledge();
            assert!(!next.fleet.0.roster().has(&identity.name));
        }
    }
}

#[tokio::test]
async fn a_record_is_foreign_without_a_runners_labels_and_free_past_its_deadline() {
    let manager = Manager::start(&new_keyring(&[])).await;
    let past = (unix_now() - 60).to_string();
    for (runner, expected) in [
        ("pinnace-runner-1", Fence::Stopped),
        ("coredns", Fence::Foreign),
        ("pinnace-runner-1/../x", Fence::Foreign),
    ] {
        let labels = [
            (writer::RUNNER, runner),
            (writer::JOB, "1"),
            (writer::ANCHOR, "none"),
            (writer::NAMESPACE, "team-a"),
            (writer::DEADLINE, &past),
        ];
        let labels = labels.map(|(key, value)| (key.to_owned(), value.to_owned()));
        let labels = std::collections::BTreeMap::from(labels);
        assert_eq!(manager.fleet.fence(&labels).await, expected, "{runner}");
    }
}

#[tokio::test]
async fn draining_refuses_leases_and_waits_for_a_child_process() {
    let mut manager = Manager::start(&new_keyring(&[])).await;
    let (reservation, _, mut session) = manager.reserve("team-a").await;
    let fleet = &manager.fleet;
    assert!(fleet.drain().now_or_never().is_none());
    let refused = fleet.reserve(request("team-a"), |_| {}).await;
    assert!(matches!(refused, Err(ReservationError::Draining)));
    drop(reservation);
    assert_eq!(session.order().await, None);
    fleet.0.roster().supervision_ended();
    fleet.drain().await;
}
