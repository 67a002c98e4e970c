//! The files in recorded/ hold a HelmRelease and its Secrets' payloads as helm-controller left them,
//! for the charts in e2e/charts.

use pinnace_format::values;
use pinnace_record::{Digest, Release, config_digest, owner_labels, secret_name};
use serde::{Deserialize, Serialize};
use serde_json::Value;

const RECORDED: [&str; 4] = [
    include_str!("recorded/install.json"),
    include_str!("recorded/upgrades.json"),
    include_str!("recorded/sha512.json"),
    include_str!("recorded/oci.json"),
];

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

fn digest(value: &Value) -> Digest {
    text(value).parse().unwrap()
}

fn recordings() -> impl Iterator<Item = Value> {
    RECORDED
        .iter()
        .map(|json| serde_json::from_str(json).unwrap())
}

/// Each snapshot, with its recording and its payload.
fn snapshots() -> Vec<(Value, Value, Vec<u8>)> {
    let mut all = Vec::new();
    for recording in recordings() {
        for snapshot in recording["status"]["history"].as_array().unwrap() {
            let name = secret_name(
                text(&snapshot["name"]),
                snapshot["version"].as_u64().unwrap(),
            );
            let payload = text(&recording["payloads"][name]).into();
            all.push((recording.clone(), snapshot.clone(), payload));
        }
    }
    assert!(all.len() > RECORDED.len());
    all
}

#[test]
fn history_digests_match_before_and_after_a_rewrite() {
    for (_, snapshot, payload) in snapshots() {
        let expected = digest(&snapshot["digest"]);
        let oci_digest = snapshot["ociDigest"].as_str().unwrap_or_default();
        let rewritten = Release::decode(&payload).unwrap().encode().unwrap();
        for payload in [payload, rewritten] {
            let whole = Release::decode(&payload).unwrap();
            let light = Release::decode_light(&payload).unwrap();
            assert_eq!(whole.digest(expected.algorithm(), oci_digest), expected);
            assert_eq!(light.digest(expected.algorithm(), oci_digest), expected);
            let config = config_digest(expected.algorithm(), &light.config);
            assert_eq!(config, digest(&snapshot["configDigest"]));
        }
    }
}

#[test]
fn the_values_in_the_spec_have_the_digest_that_flux_attempted() {
    for recording in recordings() {
        let expected = digest(&recording["status"]["lastAttemptedConfigDigest"]);
        let mut given = recording["spec"]["values"].clone();
        values::floats(&mut given);
        let given = given.as_object().cloned().unwrap_or_default();
        assert_eq!(config_digest(expected.algorithm(), &given), expected);
    }
}

#[test]
fn a_struct_is_digested_as_go_encodes_it() {
    #[derive(Serialize, Deserialize)]
    struct CommonMetadata {
        annotations: Value,
        labels: Value,
    }
    let recording = recordings().next().unwrap();
    let expected = digest(&recording["status"]["observedCommonMetadataDigest"]);
    let metadata = CommonMetadata::deserialize(&recording["spec"]["commonMetadata"]).unwrap();
    assert_eq!(
        Digest::of_json(expected.algorithm(), &metadata).unwrap(),
        expected
    );
}

#[test]
fn the_manifest_implies_the_owner() {
    for (recording, _, payload) in snapshots() {
        let owner = &recording["owner"];
        assert_eq!(
            Release::decode_light(&payload)
                .unwrap()
                .implied_owner_labels(),
            Some(owner_labels(
                text(&owner["namespace"]),
                text(&owner["name"])
            ))
        );
    }
    assert_eq!(<Release>::default().implied_owner_labels(), None);
}
