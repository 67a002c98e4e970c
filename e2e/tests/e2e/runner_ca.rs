//! The CA that signs runners' certificates: the manager's own, and one that is supplied.

use base64::prelude::{BASE64_STANDARD, Engine};
use pinnace_e2e::{Case, Object, Program, kind};
use rcgen::{BasicConstraints, CertificateParams, IsCa, KeyPair, date_time_ymd};
use serde_json::{Value, json};

use crate::fixtures::{assert_contains, installed, secret};

pub const CA: IsCa = IsCa::Ca(BasicConstraints::Unconstrained);

/// The data of a TLS Secret.
pub fn certificate(is_ca: IsCa, until_year: i32) -> Value {
    let (mut params, key) = (CertificateParams::default(), KeyPair::generate().unwrap());
    params.is_ca = is_ca;
    params.not_before = date_time_ymd(1000, 1, 1);
    params.not_after = date_time_ymd(until_year, 1, 1);
    json!({"tls.crt": params.self_signed(&key).unwrap().pem(), "tls.key": key.serialize_pem()})
}

fn entry(secret: &Object, key: &str) -> String {
    let decoded = BASE64_STANDARD.decode(secret.text(&format!("/data/{key}")));
    String::from_utf8(decoded.unwrap()).unwrap()
}

/// Waits until the manager has stored another CA than `old`, which must still be trusted.
fn successor_of(case: &Case, old: &Value) -> String {
    let stored = (case.api(kind::SECRET)).wait("pinnace-ca", "another CA", |stored| {
        entry(stored, "tls.crt") != old["tls.crt"]
    });
    assert_contains(
        &entry(&stored, "retired.json"),
        &[&old["tls.crt"].to_string()],
    );
    entry(&stored, "tls.crt")
}

#[test]
fn a_ca_in_the_last_third_of_its_life_is_replaced() {
    let case = Case::unattended("ageing-ca");
    let ageing = certificate(CA, 2300);
    case.apply(secret("pinnace-ca", &ageing));
    let _manager = case.start(Program::Pinnace, &[]);
    successor_of(&case, &ageing);
    installed(&case, json!({}));
}

#[test]
fn a_supplied_ca_is_used_and_followed() {
    let case = Case::unattended("supplied-ca");
    let (first, second) = (certificate(CA, 2300), certificate(CA, 2300));
    case.apply(secret("ours", &first));
    let _manager = case.start(Program::Pinnace, &["--runner-ca-secret=ours"]);
    installed(&case, json!({}));
    let stored = case.api(kind::SECRET).get("pinnace-ca");
    assert_eq!(entry(&stored, "tls.crt"), first["tls.crt"]);

    case.apply(secret("ours", &second));
    assert_eq!(successor_of(&case, &first), second["tls.crt"]);
    case.cluster().admin_account(case.namespace(), "newcomer");
    let spec = json!({"serviceAccountName": "newcomer"});
    (case.release("later", &pinnace_e2e::Chart::probe(), spec)).ready_at(1);
}

#[test]
fn a_supplied_ca_that_cannot_sign_is_named() {
    let case = Case::unattended("unusable-ca");
    let mut mismatched = certificate(CA, 2300);
    mismatched["tls.key"] = certificate(CA, 2300)["tls.key"].take();
    for (data, cause) in [
        (certificate(IsCa::NoCa, 2300), "not a CA certificate"),
        (certificate(CA, 2001), "has expired"),
        (mismatched, "not the key of tls.crt"),
        (
            json!({"tls.crt": "", "tls.key": ""}),
            "not a PEM certificate",
        ),
    ] {
        case.apply(secret("ours", &data));
        let manager = case.start(Program::Pinnace, &["--runner-ca-secret=ours"]);
        assert!(!manager.wait_exit().success());
        assert_contains(&manager.log(), &["Secret 'ours'", cause]);
    }
}
