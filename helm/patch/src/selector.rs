//! Which objects a patch or a drift rule applies to.

use regex::Regex;
use serde_json::Value;

use crate::LabelSelector;
use crate::schema::split_api_version;

/// Picks objects. An empty field picks all; the first five are regular expressions for a whole value.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Selector {
    /// The API group.
    pub group: String,
    /// The API version, without the group.
    pub version: String,
    /// The kind.
    pub kind: String,
    /// The namespace.
    pub namespace: String,
    /// The name.
    pub name: String,
    /// A label selector, matched against annotations.
    pub annotation_selector: String,
    /// A label selector.
    pub label_selector: String,
}

/// Why a selector is malformed.
#[derive(Clone, Debug, thiserror::Error)]
pub enum SelectorError {
    /// A field is not a regular expression.
    #[error("the {field} {pattern:?} is not a regular expression: {problem}")]
    Pattern {
        /// As the spec names it.
        field: &'static str,
        /// Its value.
        pattern: String,
        /// What is wrong.
        problem: String,
    },
    /// A label or annotation selector does not parse.
    #[error("invalid selector {selector:?}: {problem}")]
    Labels {
        /// Its text.
        selector: String,
        /// What is wrong.
        problem: String,
    },
}

/// A compiled [`Selector`].
#[derive(Clone, Debug)]
pub struct Matcher {
    group: Pattern,
    version: Pattern,
    kind: Pattern,
    namespace: Pattern,
    name: Pattern,
    annotations: LabelSelector,
    labels: LabelSelector,
}

#[derive(Clone, Debug)]
enum Pattern {
    Any,
    /// Most patterns are plain words, and compiling one costs more than all its matching.
    Word(String),
    Regex(Regex),
}

impl Selector {
    /// Parses its expressions.
    pub fn compile(&self) -> Result<Matcher, SelectorError> {
        Ok(Matcher {
            group: Pattern::new("group", &self.group)?,
            version: Pattern::new("version", &self.version)?,
            kind: Pattern::new("kind", &self.kind)?,
            namespace: Pattern::new("namespace", &self.namespace)?,
            name: Pattern::new("name", &self.name)?,
            annotations: self.annotation_selector.parse()?,
            labels: self.label_selector.parse()?,
        })
    }
}

impl Matcher {
    /// Whether it picks an object, going by the namespace that is written in it.
    pub fn matches(&self, object: &Value) -> bool {
        fn text(value: &Value) -> &str {
            value.as_str().unwrap_or_default()
        }
        let metadata = &object["metadata"];
        self.matches_parts(
            text(&object["apiVersion"]),
            text(&object["kind"]),
            &[text(&metadata["namespace"])],
            &[text(&metadata["name"])],
            |field, key| metadata[field][key].as_str(),
        )
    }

    /// `entry` looks a key up in `labels` or `annotations`.
    pub(crate) fn matches_parts<'a>(
        &self,
        api_version: &str,
        kind: &str,
        namespaces: &[&str],
        names: &[&str],
        entry: impl Fn(&str, &str) -> Option<&'a str>,
    ) -> bool {
        let (group, version) = split_api_version(api_version);
        self.kind.matches(kind)
            && self.group.matches(group)
            && self.version.matches(version)
            && namespaces
                .iter()
                .any(|namespace| self.namespace.matches(namespace))
            && names.iter().any(|name| self.name.matches(name))
            && self.labels.matches_with(|key| entry("labels", key))
            && self
                .annotations
                .matches_with(|key| entry("annotations", key))
    }
}

impl Pattern {
    fn new(field: &'static str, pattern: &str) -> Result<Self, SelectorError> {
        if pattern.is_empty() {
            return Ok(Self::Any);
        }
        if pattern
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || c == '-')
        {
            return Ok(Self::Word(pattern.to_owned()));
        }
        let regex = Regex::new(&format!("^(?:{pattern})$")).map_err(|error| {
            // The lines before the last draw the pattern, with our anchors in it.
            let message = error.to_string();
            let problem = message
                .lines()
                .last()
                .unwrap_or_default()
                .trim_start_matches("error: ");
            SelectorError::Pattern {
                field,
                pattern: pattern.to_owned(),
                problem: problem.to_owned(),
            }
        })?;
        Ok(Self::Regex(regex))
    }

    fn matches(&self, text: &str) -> bool {
        match self {
            Self::Any => true,
            Self::Word(word) => word == text,
            Self::Regex(regex) => regex.is_match(text),
        }
    }
}
