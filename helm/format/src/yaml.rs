//! YAML as Helm and Kubernetes read and write it: sigs.k8s.io/yaml over go-yaml v2.
//!
//! That dialect is YAML 1.1 passed through JSON, so keys become strings, and it
//! accepts some text that the specification does not. Errors keep Go's wording,
//! because `fromYaml` puts them in a chart's output.
//!
//! Reading has three steps. `source` turns bytes into checked text, `lexer` cuts
//! it into tokens, and `parser` lays those out as a flat `tape` that borrows the
//! text. A [`Node`] gives the tape its meaning on demand, so a caller pays only
//! for the parts that it builds.

mod audit;
mod build;
mod document;
mod error;
mod go_syntax;
mod lexer;
mod meaning;
mod parser;
mod resolve;
mod source;
mod split;
mod tape;
mod timestamp;
mod typed;
mod write;

use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

pub use self::build::{Build, Numbers};
pub use self::document::{Document, Items, Node, Syntax};
pub use self::error::{Error, Position};
pub use self::meaning::{Content, Scalar};
pub use self::resolve::{Dialect, Plain, resolve};
pub use self::split::split;
pub use self::tape::ScalarStyle;
pub use self::timestamp::timestamp;
pub use self::write::{to_digest_form, to_string, to_string_kustomized, to_string_pretty};

/// Reads the first document. Input with no document is null.
pub fn to_value(input: &[u8], numbers: Numbers) -> Result<Value, Error> {
    Document::parse(input)?.root().to_value(numbers)
}

/// Reads the first document, which must be a map or null.
pub fn to_map(input: &[u8], numbers: Numbers) -> Result<Map<String, Value>, Error> {
    match Document::parse(input)?
        .root()
        .expect_map()?
        .to_value(numbers)?
    {
        Value::Object(map) => Ok(map),
        _ => Ok(Map::new()),
    }
}

/// Reads the first document into a struct; see [`Node::deserialize`].
pub fn from_slice<T: DeserializeOwned>(input: &[u8]) -> Result<T, Error> {
    Document::parse(input)?.root().deserialize()
}
