use std::io::Write;

use pinnace_record::{Algorithm, Digest, Hasher, Map, config_digest, legacy_values_checksum};
use serde_json::json;

fn values(text: &str) -> Map {
    serde_json::from_str(text).unwrap()
}

#[test]
fn each_algorithm_gives_its_published_digest_of_abc() {
    for expected in [
        "sha1:a9993e364706816aba3e25717850c26c9cd0d89d",
        "sha256:ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad",
        "sha384:cb00753f45a35e8bb5a03d699ac65007272c32ab0eded1631a8b605a43ff5bed8086072ba1e7cc2358baeca134c825a7",
        "sha512:ddaf35a193617abacc417349ae20413112e6fa4e89a97ea20a9eeee64b55d39a2192992a274fc1a836ba3c23a3feebbd454d4423643ce80e2a9ac94fa54ca49f",
        "blake3:6437b3ac38465133ffb63b75273a8db548c558465d79db03fd359c6cd5bd9d85",
    ] {
        let digest: Digest = serde_json::from_value(json!(expected)).unwrap();
        assert_eq!(json!(Digest::of(digest.algorithm(), b"abc")), expected);
        let mut hasher = Hasher::new(digest.algorithm());
        hasher.update(b"a");
        hasher.write_all(b"bc").unwrap();
        hasher.verify(&digest).unwrap();
        let error = digest.verify(b"abd").unwrap_err().to_string();
        assert!(
            error.ends_with(&format!("but {expected} was expected")),
            "{error}"
        );
    }
}

#[test]
fn malformed_digests_are_refused() {
    let hex = "a".repeat(64);
    for text in [
        String::new(),
        hex.clone(),
        format!("md5:{hex}"),
        format!("sha512:{hex}"),
        format!("sha256:{}", hex.to_uppercase()),
        format!("sha256:../{}", &hex[3..]),
    ] {
        assert!(text.parse::<Digest>().is_err(), "{text}");
    }
}

#[test]
fn values_are_digested_as_yaml_and_no_values_as_nothing() {
    let sha256 = Algorithm::Sha256;
    assert_eq!(config_digest(sha256, &Map::new()), Digest::of(sha256, b""));
    assert_eq!(
        legacy_values_checksum(&values(r#"{"b": 2.0, "a": [1]}"#)),
        Digest::of(Algorithm::Sha1, b"a:\n- 1\nb: 2\n").hex()
    );
}

#[test]
fn a_large_number_has_one_digest_in_the_spec_and_in_the_record() {
    let digest = |text| config_digest(Algorithm::Sha256, &values(text));
    // Go stores the float on the left as the digits on the right.
    assert_eq!(
        digest(r#"{"id": 1.2345678901234568e18}"#),
        digest(r#"{"id": 1234567890123456800}"#)
    );
    // A targetPath makes true integers.
    assert_eq!(
        digest(r#"{"id": 1234567890123456789}"#),
        Digest::of(Algorithm::Sha256, b"id: 1234567890123456789\n")
    );
}
