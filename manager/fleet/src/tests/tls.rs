//! Who gets a job, and who does not.

use pinnace_proto::{ChartRequest, RenewRequest};
use tonic::Code;

use super::*;

fn refusal<T>(outcome: Result<T, Status>) -> Code {
    outcome.err().expect("the call should be refused").code()
}

#[tokio::test]
async fn only_a_certificate_from_the_fleets_ca_gets_a_job() {
    let keyring = new_keyring(&[]);
    let mut manager = Manager::start(&keyring).await;
    let (reservation, launch) = manager.want("team-a").await;
    let genuine = Papers::issue(&keyring, &launch.identity);

    let anonymous = manager.dial(&genuine.authorities, None).await.unwrap();
    let without = Session::open(anonymous, None).await;
    assert_eq!(refusal(without), Code::Unimplemented);

    let foreign = Papers {
        authorities: genuine.authorities.clone(),
        ..Papers::issue(&new_keyring(&[]), &launch.identity)
    };
    assert!(manager.attach(&foreign, None).await.is_err());
    assert!(!reservation.is_finished());

    let mut session = manager.attach(&genuine, None).await.unwrap();
    let _job = reservation.await.unwrap().start(upgrade(""), None);
    assert_eq!(session.assignment().await.claim.unwrap().action, "upgrade");
}

#[tokio::test]
async fn an_expired_certificate_gets_no_job() {
    let authority = CertificateAuthority::generate(unix_now()).unwrap();
    let keyring = Keyring::after(&[], authority.clone(), HOUR, unix_now());
    let mut manager = Manager::start(&keyring).await;
    let (_lease, launch) = manager.want("team-a").await;
    let mut papers = Papers::issue(&keyring, &launch.identity);
    let key = papers.key.subject_public_key_info();
    for (age, is_accepted) in [(3700, false), (3500, true)] {
        let certificate = authority.certify_runner(&launch.identity, &key, HOUR, unix_now() - age);
        papers.certificate = certificate.unwrap();
        assert_eq!(manager.attach(&papers, None).await.is_ok(), is_accepted);
    }
}

#[tokio::test]
async fn a_runner_does_not_talk_to_a_manager_of_another_ca() {
    let manager = Manager::start(&new_keyring(&[])).await;
    let other = Trust::new(new_keyring(&[]), unix_now()).unwrap();
    let error = manager.dial(&other.bundle, None).await.unwrap_err();
    assert!(error.message().contains("UnknownIssuer"), "{error}");
}

#[tokio::test]
async fn enrolment_needs_the_runners_own_token_and_ends_once_it_has_attached() {
    let mut manager = Manager::start(&new_keyring(&[])).await;
    let (_lease, ours) = manager.want("team-a").await;
    let (_lease, theirs) = manager.want("team-b").await;
    let (name, token) = (&ours.identity.name, &ours.token.unwrap());
    let stolen = theirs.token.unwrap();
    for (name, token) in [(&**name, &*stolen), (name, ""), ("unknown", token)] {
        let enrolled = manager.enrol(name, token).await;
        assert_eq!(refusal(enrolled), Code::PermissionDenied);
    }
    let papers = manager.enrol(name, token).await.unwrap();
    let _session = manager.attach(&papers, None).await.unwrap();
    let again = manager.enrol(name, token).await;
    assert_eq!(refusal(again), Code::PermissionDenied);
}

#[tokio::test]
async fn a_certificate_is_worthless_once_its_runner_is_gone() {
    let mut manager = Manager::start(&new_keyring(&[])).await;
    let (reservation, papers, mut session) = manager.reserve("team-a").await;
    (manager.fleet.0.roster()).lost(reservation.runner(), LossCause::Evicted, "was deleted");

    assert_eq!(session.order().await, None);
    let public_key = papers.key.subject_public_key_info();
    let renewed = session.client.renew(RenewRequest { public_key }).await;
    assert!(renewed.is_err());
    let attached = manager.attach(&papers, None).await;
    assert_eq!(refusal(attached), Code::Unimplemented);
}

#[tokio::test]
async fn a_runner_has_one_connection_at_a_time() {
    let mut manager = Manager::start(&new_keyring(&[])).await;
    let (_lease, papers, mut first) = manager.reserve("team-a").await;
    let _second = manager.dial(&papers.authorities, Some(&papers)).await;
    assert_eq!(first.order().await, None);
}

#[tokio::test]
async fn a_runner_gets_the_chart_of_its_own_job_and_no_other() {
    let mut manager = Manager::start(&new_keyring(&[])).await;
    let (mut reservation, _, mut ours) = manager.reserve("team-a").await;
    let (_lease, _, mut theirs) = manager.reserve("team-b").await;
    // Larger than a gRPC message may be.
    let archive: Vec<u8> = (0..=250).cycle().take(5 << 20).collect();
    let mut file = tempfile::tempfile().unwrap();
    std::io::Write::write_all(&mut file, &archive).unwrap();
    let _job = reservation.start(upgrade("sha256:a"), Some(file));
    let chart = |digest: &str| ChartRequest {
        digest: digest.into(),
    };

    let chunks = ours.client.fetch_chart(chart("sha256:a")).await;
    let (mut chunks, mut fetched) = (chunks.unwrap().into_inner(), Vec::new());
    while let Some(chunk) = chunks.message().await.unwrap() {
        fetched.extend(chunk.data);
    }
    assert!(fetched == archive);
    let other = ours.client.fetch_chart(chart("sha256:b")).await;
    assert_eq!(refusal(other), Code::NotFound);
    let stolen = theirs.client.fetch_chart(chart("sha256:a")).await;
    assert_eq!(refusal(stolen), Code::NotFound);
}

#[tokio::test]
async fn a_replaced_ca_is_trusted_until_the_overlap_ends() {
    let first = new_keyring(&[]);
    let mut manager = Manager::start(&first).await;
    let (_lease, old, _session) = manager.reserve("team-a").await;
    let switch_to = |keyring: Keyring| {
        let trust = Trust::new(keyring, unix_now()).unwrap();
        manager.fleet.0.trust.send_replace(trust.into());
    };

    let second = CertificateAuthority::generate(unix_now()).unwrap();
    let overlapping = Keyring::after(&[&first], second.clone(), HOUR, unix_now());
    switch_to(overlapping.clone());
    let mut session = manager.attach(&old, None).await.unwrap();
    let public_key = old.key.subject_public_key_info();
    let renewed = session.client.renew(RenewRequest { public_key }).await;
    let renewed = renewed.unwrap().into_inner();
    let new = Papers {
        authorities: renewed.authorities,
        certificate: renewed.certificate,
        key: old.key.clone(),
    };

    switch_to(Keyring::after(
        &[&overlapping],
        second,
        HOUR,
        unix_now() + 3601,
    ));
    assert!(manager.attach(&new, None).await.is_ok());
    let authorities = new.authorities;
    let old = Papers { authorities, ..old };
    assert!(manager.attach(&old, None).await.is_err());
}
