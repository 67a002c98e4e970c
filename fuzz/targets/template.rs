//! Any bytes parse as a template or give an error that prints, and rendering one ends.

#![no_main]

use pinnace_template::{Error, Limits, Offline, Renderer, Template, TemplateSet, Value};
use serde_json::json;

const NAME: &str = "chart/templates/fuzzed.yaml";

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    if let Err(error) = parse_and_render(input) {
        assert!(!error.to_string().is_empty());
    }
});

fn parse_and_render(input: &[u8]) -> Result<Vec<u8>, Error> {
    let mut set = TemplateSet::new();
    set.add(NAME, &Template::parse(NAME, input)?)?;
    // Small limits keep each run short, and put the limits themselves in reach.
    let limits = Limits {
        text_bytes: 1 << 16,
        list_items: 1000,
        steps: 5000,
        nesting: 200,
    };
    let data = json!({
        "Template": {"Name": NAME, "BasePath": "chart/templates"},
        "Values": {"s": "é b", "n": 1.5, "i": -3, "l": [1, "a", null], "m": {"k": {}}},
    });
    Renderer::new(&set, &Offline, limits).render(NAME, &Value::from_json(&data))
}
