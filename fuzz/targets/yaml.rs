//! Any bytes read as a value or an error, and a value that was read survives being written.

#![no_main]

use std::collections::BTreeMap;

use pinnace_format::yaml::{self, Document, Numbers};
use pinnace_format::{WriteError, json};
use serde_json::Value;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let _ = yaml::split(input);
    let _ = Document::parse_syntax(input);
    let _ = Document::parse_all(input);
    let _ = yaml::from_slice::<BTreeMap<String, Option<Vec<String>>>>(input);
    match yaml::to_value(input, Numbers::Float) {
        Ok(value) => write_and_read_back(&value),
        Err(error) => assert!(error.position().is_some(), "{error} has no position"),
    }
});

fn write_and_read_back(value: &Value) {
    assert!(matches!(
        yaml::to_string(value),
        Ok(_) | Err(WriteError::Unreadable(_))
    ));
    assert!(yaml::to_string_pretty(value).is_ok());
    let text = json::to_string(value, json::Style::COMPACT).unwrap();
    assert_eq!(
        json::serialize(value, json::Style::COMPACT).unwrap(),
        text.as_bytes()
    );

    // The digest form alone is not altered by a trip through JSON. Even so go-yaml
    // writes the key `<<` bare, and it reads back as a merge.
    let written = yaml::to_digest_form(value).unwrap();
    if !written.is_empty() && !text.contains(r#""\u003c\u003c":"#) {
        let read = yaml::to_value(written.as_bytes(), Numbers::Float);
        assert_eq!(read.as_ref(), Ok(value), "{written}");
    }
}
