use std::io::Write;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use pinnace_record::{
    Algorithm, ChartFiles, DecodeError, EncodeError, File, MAX_JSON, Map, Release, Status, Time,
};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use crate::{json_in, noise};

/// Helm also reads records that are not compressed.
fn decode(record: &Value) -> Result<Release, DecodeError> {
    Release::decode(BASE64_STANDARD.encode(record.to_string()).as_bytes())
}

fn full_record() -> Value {
    json!({
        "name": "web", "namespace": "team", "version": 3, "apply_method": "ssa", "manifest": "a: <b>\n",
        "info": {"first_deployed": "2024-05-01T10:00:00.12-07:30", "status": "deployed", "notes": "n"},
        "config": {"id": 9_007_199_254_740_993_u64, "ratio": 0.1, "nothing": null},
        "hooks": [{"name": "h", "events": ["crd-install"], "delete_policies": ["never"], "weight": -1, "last_run": {"phase": ""}}],
        "chart": {
            "metadata": {"name": "web"}, "values": {"a": 1}, "schema": "e30=", "schemamodtime": "0001-01-01T00:00:00Z",
            "lock": {"generated": "2024-05-01T10:00:00Z", "digest": "d", "dependencies": [{"name": "db", "repository": ""}]},
            "templates": [{"name": "templates/a", "data": "/wA=", "modtime": "1970-01-01T00:00:00Z"}], "files": [],
        },
    })
}

#[test]
fn a_rewrite_keeps_even_what_it_does_not_understand_and_digests_none_of_it() {
    let mut record = full_record();
    for place in ["", "/info", "/hooks/0", "/chart", "/chart/metadata"] {
        record.pointer_mut(place).unwrap()["fromTheFuture"] = json!({"at": place});
    }
    let release = decode(&record).unwrap();
    assert_eq!(json_in(&release.encode().unwrap()), record);
    let known = decode(&full_record()).unwrap();
    assert_eq!(
        release.digest(Algorithm::Sha256, ""),
        known.digest(Algorithm::Sha256, "")
    );
}

#[test]
fn each_write_of_an_action_holds_its_own_state() {
    let mut release = decode(&full_record()).unwrap();
    release.encode().unwrap();
    release.info.status = Status::Failed;
    release.chart.metadata.version = "2.0.0".into();
    release.manifest = "changed".to_owned().into();
    assert_eq!(
        Release::decode(&release.encode().unwrap()).unwrap(),
        release
    );
}

#[test]
fn times_keep_their_offset_and_lose_trailing_zeros() {
    for (stored, printed) in [
        (
            "2024-05-01T10:00:00.500000000+05:45",
            "2024-05-01T10:00:00.5+05:45",
        ),
        ("2024-05-01T10:00:00.000+00:00", "2024-05-01T10:00:00Z"),
        (
            "2024-05-01T10:00:00.123456789Z",
            "2024-05-01T10:00:00.123456789Z",
        ),
    ] {
        assert_eq!(stored.parse::<Time>().unwrap().to_string(), printed);
    }
    for never in [json!(""), json!(null), json!("0001-01-01T00:00:00Z")] {
        assert_eq!(
            decode(&json!({"info": {"deleted": never}}))
                .unwrap()
                .info
                .deleted,
            None
        );
    }
}

#[test]
fn a_record_that_is_too_large_names_its_largest_parts() {
    let file = |name: &str, size| File {
        name: name.into(),
        data: noise(size).into(),
        modtime: None,
    };
    let mut release = <Release>::default();
    let files = vec![
        file("README.md", 10),
        file("files/dump.sql", 600_000),
        file("docs/a", 150_000),
        file("docs/b", 150_000),
    ];
    release.chart.files = ChartFiles {
        files,
        ..ChartFiles::default()
    }
    .into();
    let Err(error @ EncodeError::TooLarge { .. }) = release.encode() else {
        panic!("it was stored");
    };
    let message: String = error
        .to_string()
        .chars()
        .filter(|c| !c.is_ascii_digit())
        .collect();
    assert!(
        message.ends_with("are chart file files/dump.sql ( KiB), chart folder docs/ ( KiB)"),
        "{error}"
    );
}

#[test]
fn a_record_that_fits_only_when_compressed_as_a_whole_is_stored() {
    let text = |bytes: &[u8]| BASE64_STANDARD.encode(bytes);
    let bytes = noise(770_000);
    // The values come again at the start of the manifest.
    let config = Map::from_iter([("a".to_owned(), text(&bytes[..21_000]).into())]);
    let release = Release {
        config: config.into(),
        manifest: text(&bytes).into(),
        ..Release::default()
    };
    assert_eq!(
        Release::decode(&release.encode().unwrap()).unwrap(),
        release
    );
}

#[test]
fn nothing_is_stored_that_cannot_be_read_again() {
    let mut stored = 0;
    for depth in 115..130 {
        let nested = (0..depth).fold(json!(1), |inner, _| json!([inner]));
        let mut release = <Release>::default();
        release.chart.values = json!({"a": nested}).as_object().unwrap().clone().into();
        match release.encode() {
            Ok(payload) => stored += usize::from(Release::decode(&payload).unwrap() == release),
            Err(error) => assert!(matches!(error, EncodeError::TooDeep)),
        }
    }
    assert_eq!(stored, 6);
}

#[test]
fn a_payload_that_unpacks_without_end_is_refused() {
    let mut member = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
    member.write_all(&vec![b' '; MAX_JSON / 100]).unwrap();
    let payload = BASE64_STANDARD.encode(member.finish().unwrap().repeat(700));
    assert!(matches!(
        Release::decode_light(payload.as_bytes()),
        Err(DecodeError::TooLarge)
    ));
}

#[test]
fn an_error_does_not_quote_the_record() {
    let error = decode(&json!({"config": "hunter2"}))
        .unwrap_err()
        .to_string();
    assert!(
        error.contains("a field that Helm would not write") && !error.contains("hunter2"),
        "{error}"
    );
}

#[test]
fn a_payload_wrapped_by_the_base64_command_is_read() {
    let release = decode(&full_record()).unwrap();
    let wrapped = release
        .encode()
        .unwrap()
        .chunks(76)
        .collect::<Vec<_>>()
        .join(&b'\n');
    assert_eq!(Release::decode(&wrapped).unwrap(), release);
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 100,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_content_survives_storage(manifest: String, notes: String, size in 0..100_000_usize, number in -1e9..1e9) {
        let mut release = decode(&full_record()).unwrap();
        release.manifest = manifest.into();
        release.info.notes = notes;
        release.config = json!({"number": number}).as_object().unwrap().clone().into();
        release.chart.files = ChartFiles { schema: Some(noise(size).into()), ..ChartFiles::default() }.into();
        prop_assert_eq!(Release::decode(&release.encode().unwrap()).unwrap(), release);
    }

    #[test]
    fn a_payload_that_is_cut_short_is_refused(cut: prop::sample::Index) {
        let payload = decode(&full_record()).unwrap().encode().unwrap();
        prop_assert!(Release::decode(&payload[..cut.index(payload.len())]).is_err());
    }
}
