//! Reading gives the value or the error text that `fromYaml` gives.

use pinnace_format::json::{self, Style};
use pinnace_format::yaml::{self, Document, Error, Numbers};
use proptest::prelude::*;
use proptest::sample::select;
use serde_json::{Value, json};

use crate::generate::{SCALARS, SYNTAX, damaged, joined, sample, value};
use crate::helm;

fn from_yaml(input: &[u8]) -> Value {
    yaml::to_map(input, Numbers::Float)
        .map_or_else(|error| json!({"Error": error.to_string()}), Value::from)
}

fn from_yaml_array(input: &[u8]) -> Value {
    let read = || -> Result<Value, Error> {
        Document::parse(input)?
            .root()
            .expect_list()?
            .to_value(Numbers::Float)
    };
    match read() {
        Ok(Value::Null) => json!([]),
        Ok(list) => list,
        Err(error) => json!([error.to_string()]),
    }
}

#[track_caller]
fn assert_reads_as_helm(inputs: &[impl AsRef<[u8]>]) {
    helm::assert_agrees_by(
        "list (fromYaml $in) (fromYamlArray $in) | toJson",
        inputs,
        |input| {
            let both = json!([from_yaml(input.as_ref()), from_yaml_array(input.as_ref())]);
            json::to_string(&both, Style::COMPACT).unwrap()
        },
        // Of several bad keys Go names any, and it prints keys of mixed types in address order.
        |ours, helm| {
            let both = |words: &str| ours.contains(words) && helm.contains(words);
            ours == helm || both("unsupported map key") || (both("invalid map key") && both(", "))
        },
    );
}

const DOCUMENTS: &[&str] = &[
    "",
    "# only a comment",
    "---\n",
    "a: 1\nb:\n  c: [x, 'y', \"z\"]  # note\n  d:\n  - e: f\n    g: h\n  - - i\n    - j\nk: {l: m, n: [o]}\n",
    "base: &base\n  a: 1\n  b: 2\nother: &other {b: 3, c: 4}\nboth:\n  a: 0\n  <<: [*base, *other]\n  c: 5\n",
    "a: |\n  one\n    two\n\n  three\nb: >-\n  one\n  two\n\n   three\n  four\nc: |+\n  kept\n\n\nd: |2\n    in\n",
    "a: one\n  two\n\n  three\nb: 'one\n  it''s\n\n  two'\nc: \"one\\\n  two \\\n\n \\ three\\t\n  \\u00e9\"\n",
    "? a\n: - b\n  - c\n? |\n  d\n: e\n? f\n",
    "- a\n- b: c\n  d:\n-\n- [e: f, g]\n- &x h\n- *x\n- !!str 1\n",
    "%YAML 1.1\n%TAG !e! tag:yaml.org,2002:\n---\na: !e!int '1'\nb: !<tag:yaml.org,2002:str> 2\n...\n---\nc: d\n",
    "{\"a\": [1, 2.5, {\"b\":null}],\n \"c\":\"d\",\n\t\"e\": true}\n",
    "a: !!binary |\n  aGVsbG8g\n  /8A=\nb: !!float 1\nc: !!null ''\nd: !!timestamp 2001-01-01\ne: !x y\n",
    "a:\r\n  - b\r\n  - |\r\n    c\r\n    d\r\n",
    "url: http://host:80/a#b\ntime: 12:30:45\nquote: it's \"so\"\ndash: -x\nmark: ?x\ncolon: :x\n",
];

#[test]
fn documents() {
    assert_reads_as_helm(DOCUMENTS);
}

#[test]
fn departures_from_the_specification() {
    assert_reads_as_helm(&[
        "a: {b:}",
        "a: {b:c}",
        "a: \"\\'\"",
        "a: \"\\/\"",
        "a: [b?c]",
        "a:\n  b: 'under\nindented'",
        "a:\n  b: [under,\nindented]",
        "a: 1\n{}\nb: 2",
        "a: 1\n[]\n",
        "{}: a",
        "- a\n- [b]{}- c",
        "[{}: a]",
        "[? : a]",
        "[?]]",
        "a: 1\na: 2",
        "a: .inf\na: 1",
        "a: 1\n---\n@",
        "- [a,, b]\nstray\n- c",
        "a: \"\\ud83d\\ude00\"",
    ]);
}

#[test]
fn faults_are_worded_as_go_words_them() {
    let inputs = [
        "a: b: c",
        "a: 1\n b: 2",
        "a: 1\nb\nc: 2",
        "a:\n\tb: 1",
        "a:\n  b: 1\n c: 2",
        "a: [1, 2",
        "a: 'open\n",
        "a: {{ .Values.x }}",
        "a: {{ b: [1, 2.5, true, ~, \"\\t\"] }}",
        "? [\"é 😀\\_\\u200b\\U00015573\"]",
        "~: a",
        "18446744073709551615: [a]",
        "a: *nowhere",
        "a: &x [*x]",
        "<<: 1",
        "a: &x [1]\n<<: *x",
        "a: .nan",
        "a: -.inf",
        "a: !!int x",
        "a: !!bool 1",
        "a: !!float 18446744073709551615",
        "a: !!binary '?'",
        "a: !%ff b",
        "a: !%c3%41 b",
        "%YAML 1.2\n---\n",
        "%YAML 111.1\n---\n",
        "%TAG !a b\n---\n",
        "%WHAT\n",
        "a: |0\n",
        "text",
        "1",
        "true",
    ];
    helm::assert_agrees("fromYaml $in | toJson", &inputs, |input| {
        json::to_string(&from_yaml(input.as_bytes()), Style::COMPACT).unwrap()
    });
}

#[test]
fn long_keys_need_a_question_mark() {
    let inputs: Vec<_> = (1021..1027)
        .flat_map(|length| ["k", "é"].map(|letter| letter.repeat(length)))
        .flat_map(|key| {
            [
                format!("{key}: 1"),
                format!("a: 1\n'{key}': 2"),
                format!("{{{key}: 1}}"),
            ]
        })
        .collect();
    assert_reads_as_helm(&inputs);
}

fn utf16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    format!("\u{feff}{text}")
        .encode_utf16()
        .flat_map(bytes)
        .collect()
}

#[test]
fn encodings() {
    let padding = format!("a: 1\n---\n{}", "# padding\n".repeat(100));
    let mut inputs = vec![
        "\u{feff}a: é".into(),
        "\u{feff}# comment\na: 1".into(),
        "a: 1\n\u{feff}b: 2".into(),
        utf16("a: é😀\r\nb: 2\r\n", u16::to_le_bytes),
        utf16("a: é😀\n", u16::to_be_bytes),
        [padding.as_bytes(), b"\0"].concat(),
    ];
    let bad: [&[u8]; 14] = [
        b"a: \0",
        b"a: \x7f",
        b"# \x1b\na: 1",
        b"a: \xc2\x80",
        b"a: \xef\xbf\xbe",
        b"a: caf\xe9 au lait",
        b"a: \xff",
        b"a: \xe2\x82",
        b"a: \xc0\x80",
        b"a: \xed\xa0\x80",
        b"\xff\xfea\0:",
        b"\xff\xfe\0\xdc",
        b"\xff\xfe\0\xd8",
        b"\xff\xfe\0\xd8a\0",
    ];
    inputs.extend(bad.map(Vec::from));
    assert_reads_as_helm(&inputs);
}

#[test]
fn alias_expansion_stops_where_helms_does() {
    let fan = |width: usize, uses: usize| {
        format!(
            "a: &a [{}]\nb: [{}]",
            "0,".repeat(width),
            "*a,".repeat(uses)
        )
    };
    let inputs: Vec<_> = (195..205)
        .map(|uses| fan(200, uses))
        .chain([fan(200, 150), fan(200, 300)])
        .collect();
    helm::assert_agrees("fromYaml $in | toJson | len", &inputs, |input| {
        json::to_string(&from_yaml(input.as_bytes()), Style::COMPACT)
            .unwrap()
            .len()
            .to_string()
    });
}

#[test]
fn random_syntax() {
    assert_reads_as_helm(&sample(6000, joined(SYNTAX, 10)));
}

#[test]
fn random_scalars_as_values_and_keys() {
    let place = select(
        &[
            "a: @",
            "@: a",
            "a: !!int @",
            "a: !!float @",
            "a: !!timestamp @",
        ][..],
    );
    let inputs =
        (place, joined(SCALARS, 4)).prop_map(|(place, scalar)| place.replace('@', &scalar));
    assert_reads_as_helm(&sample(5000, inputs));
}

#[test]
fn random_multi_line_scalars() {
    let opening = select(&["|", ">", "|+", ">+", "|-", ">1", "|2+", "x", "'", "\""][..]);
    let lines = "\n¦\n ¦\n  ¦\n  ¦\n   ¦\n    ¦x¦y z¦ ¦\t¦#¦\\¦\u{2028}  ¦\r\n  ";
    let inputs = (
        select(&["a: ", "- a: ", "- "][..]),
        opening,
        joined(lines, 12),
    )
        .prop_map(|(place, opening, body)| {
            let closing = if "'\"".contains(opening) { opening } else { "" };
            format!("{place}{opening}{body}{closing}")
        });
    assert_reads_as_helm(&sample(3000, inputs));
}

#[test]
fn damaged_documents() {
    assert_reads_as_helm(&sample(
        4000,
        damaged(select(DOCUMENTS).prop_map(String::from)),
    ));
    let written = value().prop_map(|value| yaml::to_string_pretty(&json!([value])).unwrap());
    assert_reads_as_helm(&sample(500, damaged(written)));
}

/// The lexer works in batches, and no token may fall between two.
#[test]
fn long_documents() {
    let inputs: Vec<_> = (0..40)
        .flat_map(|shift| {
            let start = "- a\n".repeat(shift);
            let lines =
                ["- 'k': [a, {b: c}]\n", "- &x k: {}\n  \"l\": *x\n"].map(|line| line.repeat(60));
            let one_line = format!("- [{}]\n", "{\"k\": [1, {\"l\": 2}]}, ".repeat(90));
            [start.clone() + &lines.concat(), start + &one_line + "- }"]
        })
        .collect();
    assert_reads_as_helm(&inputs);
}

#[test]
fn values_files_split_as_helm_splits_them() {
    let files: [&[u8]; 7] = [
        b"a: 1\n---\nb: 2\n--- # note\nc: |\n  no final newline",
        b"---\n---\na: 1\n---\n",
        b"\xef\xbb\xbf---\r\na: |\r\n  x\r\n---\r\nb: 2\r\n",
        b"a: 1\n...\nb: 2\n",
        b"a: 1\n--- b\n",
        b"a: 1\n----\n",
        b"",
    ];
    for file in files {
        let read = || -> Result<Value, Error> {
            let mut values = serde_json::Map::new();
            for document in yaml::split(file)? {
                values.extend(yaml::to_map(document.as_bytes(), Numbers::Float)?);
            }
            Ok(values.into())
        };
        match (
            read(),
            helm::evaluate_in(&[("values.yaml", file)], "toJson .Values"),
        ) {
            (Ok(ours), Ok(helm)) => {
                assert_eq!(json::to_string(&ours, Style::COMPACT).unwrap(), helm);
            }
            (Err(ours), Err(helm)) => assert!(helm.contains(&ours.to_string()), "{ours} / {helm}"),
            (ours, helm) => panic!("{}: {ours:?} / {helm:?}", file.escape_ascii()),
        }
    }
}

#[test]
fn utf16_files_split_like_utf8() {
    let text = "a: é\r\n---\r\nb: 2\r\n";
    assert_eq!(
        yaml::split(&utf16(text, u16::to_le_bytes)),
        yaml::split(text.as_bytes())
    );
    assert_eq!(yaml::split(text.as_bytes()).unwrap().len(), 2);
}
