//! Writing gives the bytes that Helm's functions give.

use pinnace_format::json::{self, Style};
use pinnace_format::yaml::{self, Numbers};
use pinnace_format::{Shape, View, WriteError};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use serde_json::{Value, json};

use crate::generate::{SCALARS, joined, sample, value};
use crate::helm;

/// Helm's functions drop the final newline, and give nothing on an error.
fn as_helm(written: Result<String, WriteError>) -> String {
    written.map_or_else(
        |_| String::new(),
        |text| text.strip_suffix('\n').unwrap_or(&text).to_owned(),
    )
}

#[track_caller]
fn assert_writes_as_helm(function: &str, values: &[Value], write: impl Fn(&Value) -> String) {
    let inputs: Vec<_> = values
        .iter()
        .map(|value| json!([value]).to_string())
        .collect();
    helm::assert_agrees(
        &format!("fromJsonArray $in | first | {function}"),
        &inputs,
        |input| write(&serde_json::from_str::<Value>(input).unwrap()[0]),
    );
}

#[track_caller]
fn assert_yaml_as_helm(values: &[Value]) {
    assert_writes_as_helm("toYaml", values, |value| as_helm(yaml::to_string(value)));
    assert_writes_as_helm("toYamlPretty", values, |value| {
        as_helm(yaml::to_string_pretty(value))
    });
}

#[test]
fn yaml_edge_cases() {
    let words = "word ".repeat(40);
    let mut values = vec![
        json!({"a": [], "b": {}, "c": [[], {}, [[1.0]], {"d": [null]}], "": ""}),
        json!([
            1e6,
            1e20,
            1e21,
            1.5e-7,
            -0.0,
            2_f64.powi(63),
            2_f64.powi(64),
            -(2_f64.powi(63)),
            123_456_789.5
        ]),
        json!([
            "keep\n\n",
            "\n",
            " lead\nx",
            "tab\t\nx",
            "trail \nx",
            "😀",
            "\u{feff}a b"
        ]),
        json!([
            words.trim(),
            words,
            format!("\t{words}  {words}"),
            format!("é{}", words.trim())
        ]),
        json!({"two\nlines": {"a": [1.0]}, words.trim(): ["a"], "<<": {"a": "b"}}),
        json!(["a\u{85}b", "a \u{85}\u{85} b"]),
        json!("\x7f"),
        json!({"a\u{85}b": null}),
    ];
    values.extend([128, 129, 1022, 1023].map(|length| json!({"k".repeat(length): "v"})));
    values.extend([170, 171].map(|length| json!({"<".repeat(length): "v"})));
    assert_yaml_as_helm(&values);
}

#[test]
fn random_values_as_yaml() {
    assert_yaml_as_helm(&sample(1500, value()));
}

#[test]
fn strings_that_look_like_other_types_are_quoted() {
    assert_yaml_as_helm(&sample(4000, joined(SCALARS, 4).prop_map(Value::from)));
}

/// Two keys at a time, since with more go-yaml's order can depend on chance.
#[test]
fn keys_are_in_natural_order() {
    let piece = || joined("a¦B¦é¦0¦0¦1¦2¦10¦-¦.¦_¦/¦€¦Ⅷ¦٣¦²¦ा¦99999999999999999999", 3);
    let pairs = (piece(), piece(), piece()).prop_map(|(shared, left, right)| {
        json!({format!("{shared}{left}"): null, format!("{shared}{right}"): null})
    });
    let mut values = sample(3000, pairs);
    values.push(
        (0..40)
            .map(|index| (format!("key{}", index * 7), Value::Null))
            .collect(),
    );
    assert_yaml_as_helm(&values);
}

#[test]
fn keys_whose_order_has_cycles_are_all_written() {
    for keys in sample(50, vec(joined("a¦b¦0¦1¦2¦10", 4), 200)) {
        let map: Value = keys.into_iter().map(|key| (key, Value::Null)).collect();
        let written = yaml::to_string(&map).unwrap();
        assert_eq!(
            yaml::to_value(written.as_bytes(), Numbers::Float).unwrap(),
            map
        );
    }
}

#[test]
fn random_values_as_json() {
    let values = sample(800, value());
    let styles = [
        ("toJson", Style::COMPACT),
        ("toPrettyJson", Style::PRETTY),
        ("toRawJson", Style::RAW),
    ];
    for (function, style) in styles {
        assert_writes_as_helm(function, &values, |value| {
            let written = json::to_string(value, style).unwrap();
            assert_eq!(json::serialize(value, style).unwrap(), written.as_bytes());
            written
        });
    }
}

/// The parts of a Go value that JSON values lack.
enum Go {
    Bytes(Vec<u8>),
    Float(f64),
    Time(&'static str),
    Struct(Vec<(Vec<u8>, Go)>),
}

impl View for Go {
    fn view<R>(&self, visit: impl FnOnce(Shape<'_, Self>) -> R) -> R {
        visit(match self {
            Self::Bytes(bytes) => Shape::Str(bytes),
            Self::Time(text) => Shape::Timestamp(text),
            Self::Float(value) => Shape::Float(*value),
            Self::Struct(fields) => Shape::Struct(
                fields
                    .iter()
                    .map(|(name, value)| (&name[..], value))
                    .collect(),
            ),
        })
    }
}

#[test]
fn strings_that_are_not_utf8() {
    let inputs = sample(
        300,
        vec(select(&b"a \n\xff\xc3\xa9\xe2\x82\xf0\x9f"[..]), 0..110),
    );
    let entry = |bytes: &Vec<u8>| Go::Struct(vec![(bytes.clone(), Go::Bytes(bytes.clone()))]);
    helm::assert_agrees("dict $in $in | toYaml", &inputs, |bytes| {
        as_helm(yaml::to_string(&entry(bytes)))
    });
    helm::assert_agrees("dict $in $in | toYamlPretty", &inputs, |bytes| {
        as_helm(yaml::to_string_pretty(&entry(bytes)))
    });
    helm::assert_agrees("dict $in $in | toJson", &inputs, |bytes| {
        json::to_string(&entry(bytes), Style::COMPACT).unwrap()
    });
}

#[test]
fn floats_that_are_not_finite() {
    let inputs = ["NaN", "inf", "-inf"];
    let float = |text: &&str| Go::Float(text.parse().unwrap());
    helm::assert_agrees("float64 $in | toYaml", &inputs, |text| {
        as_helm(yaml::to_string(&float(text)))
    });
    helm::assert_agrees("float64 $in | toYamlPretty", &inputs, |text| {
        as_helm(yaml::to_string_pretty(&float(text)))
    });
    let ours = json::to_string(&Go::Float(f64::INFINITY), Style::COMPACT)
        .unwrap_err()
        .to_string();
    let helm = helm::evaluate_in(&[], "float64 \"inf\" | mustToJson").unwrap_err();
    assert!(helm.contains(&ours), "{ours} / {helm}");
}

#[test]
fn times() {
    let inputs = ["2020-02-29T01:02:03.5+01:00"];
    let time = "toDate \"2006-01-02T15:04:05Z07:00\" $in";
    helm::assert_agrees(&format!("{time} | toYaml"), &inputs, |text| {
        as_helm(yaml::to_string(&Go::Time(text)))
    });
    helm::assert_agrees(&format!("{time} | toYamlPretty"), &inputs, |text| {
        as_helm(yaml::to_string_pretty(&Go::Time(text)))
    });
    helm::assert_agrees(&format!("{time} | toJson"), &inputs, |text| {
        json::to_string(&Go::Time(text), Style::COMPACT).unwrap()
    });
}

#[test]
fn only_to_yaml_sorts_a_struct() {
    let fields = Go::Struct(vec![
        (b"b".into(), Go::Float(1.0)),
        (b"a".into(), Go::Float(2.0)),
    ]);
    assert_eq!(
        json::to_string(&fields, Style::COMPACT).unwrap(),
        r#"{"b":1,"a":2}"#
    );
    assert_eq!(yaml::to_string_pretty(&fields).unwrap(), "b: 1\na: 2\n");
    assert_eq!(yaml::to_string(&fields).unwrap(), "a: 2\nb: 1\n");
}

/// Flux and `toYaml` share go-yaml's emitter, so Helm can judge all but order and large numbers.
#[test]
fn digest_form_is_to_yaml_with_keys_in_byte_order() {
    let words = "word ".repeat(30);
    let values = [
        json!({"a": [1e6, 1.5, "1", "yes", words.trim(), "two\nlines", {}, []], "b": {"c": null}}),
    ];
    assert_writes_as_helm("toYaml", &values, |value| {
        as_helm(yaml::to_digest_form(value))
    });

    let form = |value| yaml::to_digest_form(&value).unwrap();
    assert_eq!(
        form(json!({"a2": 1, "a10": 2, "B": 3, "_": 4})),
        "B: 3\n_: 4\na10: 2\na2: 1\n"
    );
    assert_eq!(
        form(json!({"a": 2_f64.powi(63)})),
        "a: 9223372036854775808\n"
    );
    assert_eq!(form(json!({"a": "\x7f"})), "a: \"\\x7F\"\n");
    assert_eq!(form(json!({})), "");
    assert_eq!(form(Value::Null), "");
}

#[test]
fn kustomized_form_does_not_fold() {
    let words = "word ".repeat(30);
    let written = yaml::to_string_kustomized(&json!({"a": [words.trim(), words]})).unwrap();
    assert_eq!(written, format!("a:\n- {}\n- '{words}'\n", words.trim()));
}
