//! Compiles a schema, with its remote parts fetched through the caller's resolver.
//!
//! The validator wants a retriever that it can own, and ours is borrowed. So it is given one that
//! only notes what is missing; that is fetched, and the schema is compiled again.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Instant;

use jsonschema::{PatternOptions, Retrieve, Uri, Validator};
use parking_lot::{Mutex, MutexGuard};
use pinnace_format::semver::Version;
use serde_json::{Value, json};

use super::{SchemaResolver, dialect, meter};
use crate::{BoxError, limits};

pub(super) struct Compiled {
    pub validator: Validator,
    pub has_remote_parts: bool,
}

pub(super) fn compile(text: &[u8], resolver: &dyn SchemaResolver) -> Result<Compiled, String> {
    let mut reader = Reader {
        resolver,
        started: Instant::now(),
        fetched: 0,
        bytes: 0,
        references: 0,
        unmetered: None,
    };
    let schema = reader
        .parse(text)
        .map_err(|error| format!("values.schema.json is not valid JSON: {error}"))?;
    let library = Library::default();
    let mut failures = BTreeMap::new();
    loop {
        reader.check_limits()?;
        let built = build(&schema, library.clone());
        let missing = std::mem::take(&mut library.shelves().missing);
        if missing.is_empty() {
            // The validator overlooks a metaschema that could not be had.
            let metaschema = schema["$schema"]
                .as_str()
                .map(|url| url.trim_end_matches('#'));
            if let Some(failure) = metaschema.and_then(|url| failures.remove(url)) {
                return Err(failure);
            }
            return match built {
                Ok(validator) => Ok(Compiled {
                    validator,
                    has_remote_parts: reader.fetched > 0,
                }),
                Err(_) if !failures.is_empty() => {
                    Err(failures.into_values().collect::<Vec<_>>().join("\n"))
                }
                Err(fault) => Err(fault),
            };
        }
        for url in missing {
            // Helm loads only what the schema can reach, so a failure counts only if it is reached.
            let document = reader.fetch(&url).unwrap_or_else(|cause| {
                failures.insert(url.clone(), format!("cannot load {url}: {cause}"));
                json!({"pattern": dialect::MALFORMED})
            });
            reader.check_limits()?;
            library.shelves().known.insert(url, document);
        }
    }
}

fn build(schema: &Value, library: Library) -> Result<Validator, String> {
    jsonschema::options()
        .with_base_uri("file:///values.schema.json")
        .with_retriever(library)
        .with_keyword(meter::KEYWORD, |_, count, _| {
            Ok(Box::new(meter::Steps::new(count)))
        })
        .with_pattern_options(PatternOptions::regex())
        // Helm knows three more formats under the older drafts, lacks two, and never decodes content.
        .with_format("semver", |text| Version::parse_strict(text).is_ok())
        .with_format("uuid", jsonschema::formats::is_valid_uuid)
        .with_format("duration", jsonschema::formats::is_valid_duration)
        .with_format("idn-email", |_| true)
        .with_format("idn-hostname", |_| true)
        .without_content_media_type_support("application/json")
        .without_content_encoding_support("base64")
        .build(schema)
        .map_err(|error| {
            format!(
                "values.schema.json is not a valid schema: at '{}': {}",
                error.instance_path(),
                error.masked()
            )
        })
}

#[derive(Clone, Default)]
struct Library(Arc<Mutex<Shelves>>);

#[derive(Default)]
struct Shelves {
    known: BTreeMap<String, Value>,
    missing: BTreeSet<String>,
}

impl Library {
    fn shelves(&self) -> MutexGuard<'_, Shelves> {
        self.0.lock()
    }
}

impl Retrieve for Library {
    fn retrieve(&self, uri: &Uri<String>) -> Result<Value, BoxError> {
        let mut shelves = self.shelves();
        if let Some(document) = shelves.known.get(uri.as_str()) {
            return Ok(document.clone());
        }
        // Helm lets a URN stand for a schema that accepts anything.
        if uri.scheme().as_str() != "urn" {
            shelves.missing.insert(uri.as_str().to_owned());
        }
        Ok(true.into())
    }
}

/// Reads the documents of one schema, and counts what they cost.
struct Reader<'a> {
    resolver: &'a dyn SchemaResolver,
    started: Instant,
    fetched: usize,
    bytes: u64,
    references: usize,
    /// A reference that leads where the work of checking cannot be counted.
    unmetered: Option<String>,
}

impl Reader<'_> {
    fn parse(&mut self, text: &[u8]) -> serde_json::Result<Value> {
        let mut document = serde_json::from_slice(text)?;
        self.bytes += text.len() as u64;
        if let Some(url) = dialect::reference_to_data(&document) {
            self.unmetered = Some(url.to_owned());
        }
        self.references += dialect::adapt(&mut document, 0);
        Ok(document)
    }

    fn fetch(&mut self, url: &str) -> Result<Value, BoxError> {
        self.fetched += 1;
        if !url.starts_with("http://") && !url.starts_with("https://") {
            return Err("only http and https references are followed, never files".into());
        }
        let body = self.resolver.fetch(url)?;
        self.parse(&body)
            .map_err(|error| format!("it is not valid JSON: {error}").into())
    }

    fn check_limits(&self) -> Result<(), String> {
        if let Some(url) = &self.unmetered {
            return Err(format!(
                "values.schema.json uses the data at {url:?} as a schema; move it to $defs"
            ));
        }
        let limit = if self.references > limits::SCHEMA_REFERENCES {
            format!("{} references", limits::SCHEMA_REFERENCES)
        } else if self.fetched > limits::REMOTE_SCHEMAS {
            format!("{} documents", limits::REMOTE_SCHEMAS)
        } else if self.bytes > limits::REMOTE_SCHEMA_BYTES {
            format!("{} MiB", limits::REMOTE_SCHEMA_BYTES / limits::MIB)
        } else if self.started.elapsed() > limits::REMOTE_SCHEMA_TIME {
            format!("{} seconds", limits::REMOTE_SCHEMA_TIME.as_secs())
        } else {
            return Ok(());
        };
        Err(format!(
            "values.schema.json and what it refers to exceed the limit of {limit}"
        ))
    }
}
