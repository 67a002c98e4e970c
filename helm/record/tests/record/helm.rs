//! Records pass between this crate and the real Helm 3 and Helm 4, on a real API server.

use std::fs;
use std::path::Path;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use pinnace_e2e::{ControlPlane, Tool};
use pinnace_record::{
    Labels, MAX_PAYLOAD, Release, SECRET_KEY, SECRET_TYPE, Status, Time, Write, secret_name,
};
use serde_json::{Value, json};

use crate::{json_in, noise};

const NAMESPACE: &str = "default";
const TEMPLATE: &str = "\
apiVersion: v1
kind: ConfigMap
metadata: {name: {{ .Release.Name }}}
data: {given: {{ toJson .Values | quote }}}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-hook
  annotations: {helm.sh/hook: 'pre-install,post-rollback', helm.sh/hook-weight: '-2', helm.sh/hook-delete-policy: hook-succeeded}
";

fn write_chart(folder: &Path) {
    fs::create_dir_all(folder.join("templates")).unwrap();
    for (name, content) in [
        (
            "Chart.yaml",
            &b"{apiVersion: v2, name: kept, version: 1.0.0, maintainers: [{name: Team}]}"[..],
        ),
        (
            "values.yaml",
            "{ratio: 0.5, text: <\u{fc}&>, nothing: null}".as_bytes(),
        ),
        ("values.schema.json", b"{}"),
        ("templates/objects.yaml", TEMPLATE.as_bytes()),
        ("templates/NOTES.txt", b"Installed.\n"),
        ("logo", &noise(100)),
    ] {
        fs::write(folder.join(name), content).unwrap();
    }
}

fn stored(kubectl: &Tool, release: &str) -> Vec<u8> {
    let secret = kubectl.json(&["get", "secret", &secret_name(release, 1)]);
    BASE64_STANDARD
        .decode(secret["data"][SECRET_KEY].as_str().unwrap())
        .unwrap()
}

/// Without what Go reads as unset, which Helm's versions spell differently.
fn significant(value: Value) -> Value {
    let unset = [
        json!(null),
        json!(""),
        json!([]),
        json!({}),
        json!("0001-01-01T00:00:00Z"),
    ];
    match value {
        Value::Object(fields) => fields
            .into_iter()
            .map(|(name, field)| (name, significant(field)))
            .filter(|(_, field)| !unset.contains(field))
            .collect(),
        Value::Array(items) => items.into_iter().map(significant).collect(),
        other => other,
    }
}

#[test]
fn either_helm_reads_and_rolls_back_to_a_rewritten_record_of_either() {
    let plane = ControlPlane::without_controllers();
    let cluster = plane.cluster();
    let kubectl = cluster.kubectl(NAMESPACE);
    let helms = [
        ("three", cluster.helm3(NAMESPACE)),
        ("four", cluster.helm(NAMESPACE)),
    ];
    let folder = tempfile::tempdir().unwrap();
    let chart = folder.path().join("chart");
    write_chart(&chart);
    for (name, writer) in &helms {
        writer.run(&[
            "install",
            name,
            chart.to_str().unwrap(),
            "--set",
            "id=1234567890123456789",
        ]);
        let payload = stored(&kubectl, name);
        let mut release = Release::decode(&payload).unwrap();
        assert_eq!(
            significant(json_in(&release.encode().unwrap())),
            significant(json_in(&payload))
        );

        release.version = 2;
        release.info.status = Status::Failed;
        release.info.description = "Written by Pinnace".into();
        let secret = json!({
            "apiVersion": "v1", "kind": "Secret", "type": SECRET_TYPE,
            "metadata": {
                "name": secret_name(name, 2), "namespace": NAMESPACE,
                "labels": release.secret_labels(&Labels::new(), Write::Create, Time::now()),
            },
            "data": {SECRET_KEY: BASE64_STANDARD.encode(release.encode().unwrap())},
        });
        cluster.apply(&secret);
        for (_, reader) in &helms {
            let status = reader.json(&["status", name, "--revision", "2"]);
            assert_eq!(status["info"]["description"], "Written by Pinnace");
            assert_eq!(status["manifest"], **release.manifest);
            assert_eq!(status["hooks"][0]["weight"], -2);
            reader.run(&["rollback", name, "2"]);
        }
    }
}

#[test]
fn what_barely_fits_under_helm_fits() {
    let plane = ControlPlane::without_controllers();
    let (helm, kubectl) = (
        plane.cluster().helm(NAMESPACE),
        plane.cluster().kubectl(NAMESPACE),
    );
    let folder = tempfile::tempdir().unwrap();
    // Helm compresses hex better than zlib does by default, at any level.
    let hex = format!("a: x{}", hex::encode(noise(1 << 20))).into_bytes();
    for (name, file, content) in [
        ("hex", "values.yaml", hex),
        ("binary", "ballast", noise(1 << 20)),
    ] {
        // Size grows in proportion, so a few trials close in on the limit.
        let mut length = 400_000;
        let mut payload = Vec::new();
        for (trial, spare) in [20_000, 1500, 0].into_iter().enumerate() {
            let name = format!("{name}{trial}");
            write_chart(folder.path());
            fs::write(folder.path().join(file), &content[..length]).unwrap();
            helm.run(&[
                "install",
                &name,
                folder.path().to_str().unwrap(),
                "--no-hooks",
            ]);
            payload = stored(&kubectl, &name);
            length = length * (MAX_PAYLOAD - spare) / payload.len();
        }
        assert!(
            MAX_PAYLOAD - payload.len() < 3000,
            "{name}: {}",
            payload.len()
        );
        let release = Release::decode(&payload).unwrap();
        assert_eq!(
            Release::decode(&release.encode().unwrap()).unwrap(),
            release
        );
    }
}
