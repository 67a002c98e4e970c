//! Keys and certificates. They are random, so they are compared with Helm's by their structure, and
//! each engine must accept what the other made.

use aws_lc_rs::signature::{self, UnparsedPublicKey, VerificationAlgorithm};
use x509_parser::prelude::{FromDer as _, X509Certificate};

use crate::engines::{helm, ours};

fn both(case: &str) -> [String; 2] {
    [helm(&[case]).unwrap().remove(0), ours(case).unwrap()]
        .map(|text| String::from_utf8(text).unwrap())
}

fn certificates(text: &str) -> Vec<Vec<u8>> {
    pem::parse_many(text)
        .unwrap()
        .into_iter()
        .map(pem::Pem::into_contents)
        .collect()
}

/// All that does not depend on chance or the clock.
fn structure(der: &[u8]) -> String {
    let (_, certificate) = X509Certificate::from_der(der).unwrap();
    let validity = certificate.validity();
    let extensions: Vec<_> = certificate
        .extensions()
        .iter()
        .map(|e| (e.oid.to_id_string(), e.critical, e.value))
        .collect();
    let days = (validity.not_after.timestamp() - validity.not_before.timestamp()) / 86_400;
    let names = (
        certificate.subject().as_raw(),
        certificate.issuer().as_raw(),
    );
    let algorithm = &certificate.signature_algorithm;
    format!(
        "{names:?} {days} {algorithm:?} {extensions:?} {:?}",
        certificate.public_key().raw
    )
}

fn assert_signed(der: &[u8], issuer: &[u8], algorithm: &'static dyn VerificationAlgorithm) {
    let [certificate, issuer] = [der, issuer].map(|der| X509Certificate::from_der(der).unwrap().1);
    let key = UnparsedPublicKey::new(algorithm, &issuer.public_key().subject_public_key.data);
    key.verify(
        certificate.tbs_certificate.as_ref(),
        &certificate.signature_value.data,
    )
    .unwrap();
}

#[test]
fn certificates_have_helms_structure_with_keys_from_either_engine() {
    let kinds: [(&str, &dyn VerificationAlgorithm); 3] = [
        (
            r#"(genCA "x" 1).Key"#,
            &signature::RSA_PKCS1_2048_8192_SHA256,
        ),
        (
            r#"genPrivateKey "ecdsa""#,
            &signature::ECDSA_P256_SHA256_ASN1,
        ),
        (r#"genPrivateKey "ed25519""#, &signature::ED25519),
    ];
    for (source, algorithm) in kinds {
        let [helms_key, our_key] = both(&format!("{{{{ {source} }}}}"));
        let case = format!(
            r#"{{{{ $ca := genCAWithKey "my-ca" 36500 `{helms_key}` }}}}{{{{ $key := `{our_key}` }}}}
            {{{{- $leaf := genSignedCertWithKey "*.é" (list "10.0.0.1" "::1" "::ffff:1.2.3.4") (list "a.b" "*.c") 30 $ca $key }}}}
            {{{{- $ca.Cert }}}}{{{{ $leaf.Cert }}}}{{{{ (genSignedCertWithKey "my-ca" nil nil -1 $ca $key).Cert }}}}
            {{{{- (genSelfSignedCertWithKey "" nil (list "a") 1 $key).Cert }}}}¦{{{{ $ca.Key }}}}{{{{ $leaf.Key }}}}"#
        );
        let [expected, actual] = both(&case).map(|text| {
            let (issued, keys) = text.split_once('¦').unwrap();
            assert_eq!(keys, format!("{helms_key}{our_key}"));
            certificates(issued)
        });
        assert_eq!(actual.len(), 4);
        for ((actual_one, expected_one), issuer) in actual.iter().zip(&expected).zip([0, 0, 0, 3]) {
            assert_eq!(structure(actual_one), structure(expected_one));
            assert_signed(actual_one, &actual[issuer], algorithm);
        }
    }
}

#[test]
fn helm_signs_with_our_authority() {
    let case = r#"{{ $ca := genCA "ca" 1 }}{{ $ca.Cert }}{{ (genSignedCert "a" nil nil 1 $ca).Cert }}¦{{ b64enc $ca.Cert | quote }} {{ b64enc $ca.Key | quote }}"#;
    let text = String::from_utf8(ours(case).unwrap()).unwrap();
    let (issued, authority) = text.split_once('¦').unwrap();
    let [helms_leaf, _] = both(&format!(
        r#"{{{{ (genSignedCert "a" nil nil 1 (buildCustomCert {authority})).Cert }}}}"#
    ));
    let chain = certificates(&(issued.to_owned() + &helms_leaf));
    assert_eq!(chain.len(), 3);
    for certificate in &chain {
        assert_signed(
            certificate,
            &chain[0],
            &signature::RSA_PKCS1_2048_8192_SHA256,
        );
    }
}

#[test]
fn helm_reads_our_large_keys_and_our_ciphertext() {
    let made = ours(r#"{{ list (genPrivateKey "rsa") (genPrivateKey "dsa") (encryptAES "k" "secret") | toJson }}"#).unwrap();
    let [rsa, dsa, ciphertext]: [String; 3] = serde_json::from_slice(&made).unwrap();
    let case = format!(
        r#"{{{{ $ca := genCAWithKey "ca" 1 `{rsa}` }}}}{{{{ $ca.Key }}}}
        {{{{- (buildCustomCert (b64enc $ca.Cert) (b64enc `{dsa}`)).Key }}}}{{{{ decryptAES "k" "{ciphertext}" }}}}"#
    );
    assert_eq!(both(&case), [(); 2].map(|()| format!("{rsa}{dsa}secret")));
    assert!(rsa.len() > 3000, "the key should have 4096 bits");
}

#[test]
fn a_password_verifies_against_its_hash() {
    let hash = String::from_utf8(ours(r#"{{ bcrypt "pass" }}"#).unwrap()).unwrap();
    assert!(bcrypt::verify("pass", &hash).unwrap());
    assert!(!bcrypt::verify("other", &hash).unwrap());
}
