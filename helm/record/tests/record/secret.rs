use pinnace_record::{
    Labels, OWNER_NAME_LABEL, Release, Status, Time, Write, custom_labels, owner_labels,
    parse_secret_name, secret_name, shorten_name,
};
use serde_json::json;

#[test]
fn a_secret_name_gives_back_its_release_and_revision() {
    assert_eq!(
        parse_secret_name(&secret_name("web.v2", 10)),
        Some(("web.v2", 10))
    );
    for other in [
        "web.v1",
        "sh.helm.release.v1.web",
        "sh.helm.release.v1.web.v01",
    ] {
        assert_eq!(parse_secret_name(other), None);
    }
}

#[test]
fn helms_labels_are_laid_over_the_carried_ones() {
    let mut release = <Release>::default();
    (release.name, release.version, release.info.status) = ("web".into(), 2, Status::Deployed);
    let carried = json!({"team": "a", "status": "failed", "createdAt": "1", "modifiedAt": "2"});
    let carried: Labels = serde_json::from_value(carried).unwrap();
    let labels = |write| json!(release.secret_labels(&carried, write, Time::from_unix(9).unwrap()));
    let mut expected = json!({"team": "a", "name": "web", "owner": "helm", "status": "deployed", "version": "2", "createdAt": "9"});
    assert_eq!(labels(Write::Create), expected);
    (expected["createdAt"], expected["modifiedAt"]) = (json!("1"), json!("9"));
    assert_eq!(labels(Write::Update), expected);
    assert_eq!(json!(custom_labels(&carried)), json!({"team": "a"}));
}

#[test]
fn long_names_end_in_a_hash() {
    assert_eq!(shorten_name(&"a".repeat(53)), "a".repeat(53));
    assert_eq!(
        shorten_name(&"a".repeat(54)),
        format!("{}-a3f01b693925", "a".repeat(40))
    );
    // Stored on records, so it must never change.
    let label = |length| owner_labels("team", &"a".repeat(length))[OWNER_NAME_LABEL].clone();
    assert_eq!(label(63), "a".repeat(63));
    assert_eq!(label(64), format!("{}-ffe054fe7ae0cb6d", "a".repeat(46)));
}
