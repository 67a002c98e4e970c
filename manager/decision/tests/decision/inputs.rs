//! Values, chart versions and their digests.

use pinnace_api::{helm_release::ConfigKind, source::SourceKind};
use pinnace_decision::{
    ChartIdentity, Defaults, Inputs, PostRenderDigests,
    values::{Composed, Objects, ValuesError, compose},
};
use pinnace_record::{Algorithm, config_digest};
use serde_json::{Value, json};

use crate::world::{map, release};

#[test]
fn digests_are_those_that_helm_controller_stored() {
    let recorded: Value = serde_json::from_str(include_str!("digests.json")).unwrap();
    let (release, defaults) = (release(&recorded), Defaults::default());
    let status = release.status.as_ref().unwrap();
    let digests = PostRenderDigests::of(&release, defaults);
    assert_eq!(
        digests.post_renderers,
        status.observed_post_renderers_digest
    );
    assert_eq!(
        digests.common_metadata,
        status.observed_common_metadata_digest
    );
    let values = compose(&release, &Objects::new()).unwrap().values;
    let inputs = Inputs::new(ChartIdentity::default(), &values, defaults);
    assert_eq!(
        inputs.wanted.config_digest,
        status.last_attempted_config_digest
    );
}

#[test]
fn an_oci_digest_marks_the_chart_version() {
    let digest = "sha256:0123456789abcdef";
    let marked = |kind, revision: &str| {
        let chart = ChartIdentity {
            version: "v1.2+own".into(),
            ..Default::default()
        };
        let chart = chart.at_revision(kind, revision, Defaults::default());
        chart
            .map(|chart| format!("{} {}", chart.version, chart.oci_digest))
            .map_err(|error| error.to_string())
    };
    let oci = |revision: String| marked(SourceKind::OciRepository, &revision);
    assert_eq!(
        oci(format!("1.2.0_x@{digest}")),
        Ok(format!("1.2.0+0123456789ab {digest}"))
    );
    assert_eq!(
        oci(format!("latest@{digest}")),
        Ok(format!("1.2.0+0123456789ab latest@{digest}"))
    );
    assert_eq!(
        oci(digest.into()),
        Ok(format!("1.2.0+0123456789ab {digest}"))
    );
    assert_eq!(
        oci(format!("2.0.0@{digest}")),
        Err("artifact revision 2.0.0 does not match chart version v1.2+own".into())
    );
    assert_eq!(
        oci("sha256:short".into()),
        Err("invalid artifact revision sha256:short".into())
    );
    assert_eq!(
        marked(SourceKind::ExternalArtifact, "3.0.0"),
        Ok("v1.2+own ".into())
    );
    assert_eq!(
        marked(SourceKind::HelmChart, digest),
        Ok("v1.2+own ".into())
    );
}

/// Composes `inline` with one Secret per entry of `(text, targetPath)`.
fn from_secrets(entries: &[(&str, Option<&str>)], inline: &Value) -> Result<Composed, ValuesError> {
    let (mut references, mut objects) = (Vec::new(), Objects::new());
    for (index, (text, path)) in entries.iter().enumerate() {
        references.push(json!({"kind": "Secret", "name": index.to_string(), "targetPath": path}));
        objects.insert(
            (ConfigKind::Secret, index.to_string()),
            [("values.yaml".into(), text.as_bytes().into())].into(),
        );
    }
    compose(
        &release(&json!({"spec": {"valuesFrom": references, "values": inline}})),
        &objects,
    )
}

#[test]
fn a_target_path_beats_only_the_inline_values_that_flux_shares() {
    let inline = json!({"top": "inline", "map": {"key": "inline"}, "list": ["inline"]});
    for (entries, pointer, expected) in [
        (&[("set", Some("top"))][..], "/top", json!("inline")),
        (&[("set", Some("map.key"))], "/map/key", json!("set")),
        (
            &[("map: {other: a}", None), ("set", Some("map.key"))],
            "/map/key",
            json!("inline"),
        ),
        (
            &[("a", Some("other")), ("set", Some("map.key"))],
            "/map/key",
            json!("inline"),
        ),
        (
            &[("a", Some("other")), ("set", Some("list[0]"))],
            "/list",
            json!(["set"]),
        ),
        (&[("set", Some("list[1]"))], "/list", json!(["inline"])),
    ] {
        let values = Value::from(from_secrets(entries, &inline).unwrap().values);
        assert_eq!(values.pointer(pointer), Some(&expected), "{entries:?}");
    }
}

#[test]
fn text_from_secrets_is_listed_for_masking_and_never_quoted() {
    let entries = [
        ("db: {passwords: [first-marker], pin: 12345678}", None),
        ("'second-marker'", Some("token")),
    ];
    let secrets = from_secrets(&entries, &json!({})).unwrap().secrets;
    for marker in ["first-marker", "12345678", "second-marker"] {
        assert!(
            secrets.iter().any(|secret| secret == marker),
            "{marker} in {secrets:?}"
        );
    }
    for broken in [
        ("a: *marker", None),
        ("marker", None),
        ("a: !!int marker", None),
        ("a,marker", Some("token")),
    ] {
        let error = from_secrets(&[broken], &json!({})).unwrap_err().to_string();
        assert!(
            error.contains("Secret chart values reference 'apps/0'") && !error.contains("marker"),
            "{error}"
        );
    }
}

#[test]
fn values_are_kept_as_json_and_still_match_a_digest_of_another_algorithm() {
    let values = map(&json!({"float": 3.0, "integer": 3}));
    let inputs = Inputs::new(ChartIdentity::default(), &values, Defaults::default());
    assert_eq!(inputs.values, br#"{"float":3.0,"integer":3}"#);
    for algorithm in [Algorithm::Sha256, Algorithm::Sha512] {
        let matches =
            |values: &_| inputs.values_match(&config_digest(algorithm, values).to_string());
        assert!(matches(&values));
        assert!(!matches(&map(&json!({}))));
    }
}
