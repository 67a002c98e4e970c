//! Kubernetes' label selectors in their text form, such as `tier in (web,api),!canary`.

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;

use crate::{Labels, SelectorError};

/// Requirements on labels, all of which must hold. The default has none.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct LabelSelector(Vec<Requirement>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Requirement {
    key: String,
    test: Test,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Test {
    Present,
    Absent,
    /// With the operator as it was written.
    Equal(&'static str, String),
    NotEqual(String),
    In(BTreeSet<String>),
    NotIn(BTreeSet<String>),
    Above(i64),
    Below(i64),
}

impl LabelSelector {
    /// Whether it has no requirements, and so matches everything.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether labels meet it.
    pub fn matches(&self, labels: &Labels) -> bool {
        self.matches_with(|key| labels.get(key).map(String::as_str))
    }

    /// Whether the labels that `get` looks up meet it.
    pub fn matches_with<'a>(&self, get: impl Fn(&str) -> Option<&'a str>) -> bool {
        self.0.iter().all(|requirement| {
            let value = get(&requirement.key);
            let number = || value.and_then(|value| value.parse::<i64>().ok());
            match &requirement.test {
                Test::Present => value.is_some(),
                Test::Absent => value.is_none(),
                Test::Equal(_, wanted) => value == Some(wanted),
                Test::NotEqual(unwanted) => value != Some(unwanted),
                Test::In(set) => value.is_some_and(|value| set.contains(value)),
                Test::NotIn(set) => value.is_none_or(|value| !set.contains(value)),
                Test::Above(bound) => number().is_some_and(|number| number > *bound),
                Test::Below(bound) => number().is_some_and(|number| number < *bound),
            }
        })
    }

    /// Labels that meet it, unless it asks several things of one key.
    pub fn example(&self) -> Labels {
        let label = |Requirement { key, test }: &Requirement| {
            let value = match test {
                Test::Absent | Test::NotEqual(_) | Test::NotIn(_) => return None,
                Test::Present => "any".to_owned(),
                Test::Equal(_, value) => value.clone(),
                Test::In(set) => set.first()?.clone(),
                Test::Above(bound) => bound.saturating_add(1).to_string(),
                Test::Below(bound) => bound.saturating_sub(1).to_string(),
            };
            Some((key.clone(), value))
        };
        self.0.iter().filter_map(label).collect()
    }
}

impl FromStr for LabelSelector {
    type Err = SelectorError;

    fn from_str(text: &str) -> Result<Self, SelectorError> {
        if text.trim().is_empty() {
            return Ok(Self::default());
        }
        let mut in_set = false;
        let parts = text.split(|c| {
            in_set = c == '(' || (in_set && c != ')');
            c == ',' && !in_set
        });
        let mut requirements = parts
            .map(|part| requirement(part.trim()))
            .collect::<Result<Vec<_>, _>>()
            .map_err(|problem| SelectorError::Labels {
                selector: text.to_owned(),
                problem,
            })?;
        requirements.sort_by(|a, b| a.key.cmp(&b.key));
        Ok(Self(requirements))
    }
}

fn requirement(source: &str) -> Result<Requirement, String> {
    if let Some(rest) = source.strip_prefix('!') {
        return Ok(Requirement {
            key: key(rest.trim())?,
            test: Test::Absent,
        });
    }
    let end = source.find(|c: char| c.is_whitespace() || "=!<>()".contains(c));
    let (name, rest) = source.split_at(end.unwrap_or(source.len()));
    let rest = rest.trim();
    let operator = ["==", "=", "!=", ">", "<", "in", "notin"]
        .into_iter()
        .find(|operator| rest.starts_with(operator));
    let operand = rest[operator.map_or(0, str::len)..].trim();
    let bound = || {
        value(operand)?
            .parse()
            .map_err(|_| format!("{operand:?} is not an integer"))
    };
    let test = match operator {
        None if rest.is_empty() => Test::Present,
        None => {
            return Err(format!(
                "expected =, ==, !=, <, >, in or notin before {rest:?}"
            ));
        }
        Some("!=") => Test::NotEqual(value(operand)?),
        Some(">") => Test::Above(bound()?),
        Some("<") => Test::Below(bound()?),
        Some("in") => Test::In(set(operand)?),
        Some("notin") => Test::NotIn(set(operand)?),
        Some(equals) => Test::Equal(equals, value(operand)?),
    };
    Ok(Requirement {
        key: key(name)?,
        test,
    })
}

fn set(text: &str) -> Result<BTreeSet<String>, String> {
    let inner = text
        .strip_prefix('(')
        .and_then(|rest| rest.strip_suffix(')'));
    let inner = inner.ok_or_else(|| format!("expected values in parentheses, not {text:?}"))?;
    inner.split(',').map(|item| value(item.trim())).collect()
}

/// Letters and digits, with `punctuation` allowed between them.
fn is_word(text: &str, punctuation: &str) -> bool {
    let is_alphanumeric = |c: char| c.is_ascii_alphanumeric();
    text.starts_with(is_alphanumeric)
        && text.ends_with(is_alphanumeric)
        && text
            .chars()
            .all(|c| is_alphanumeric(c) || punctuation.contains(c))
}

fn is_name(text: &str) -> bool {
    text.len() <= 63 && is_word(text, "-_.")
}

fn is_domain(text: &str) -> bool {
    text.len() <= 253
        && !text.contains(|c: char| c.is_ascii_uppercase())
        && text.split('.').all(|part| is_word(part, "-"))
}

fn key(text: &str) -> Result<String, String> {
    let valid = match text.split_once('/') {
        Some((prefix, name)) => is_domain(prefix) && is_name(name),
        None => is_name(text),
    };
    valid
        .then(|| text.to_owned())
        .ok_or_else(|| format!("{text:?} is not a label key"))
}

fn value(text: &str) -> Result<String, String> {
    let valid = text.is_empty() || is_name(text);
    valid
        .then(|| text.to_owned())
        .ok_or_else(|| format!("{text:?} is not a label value"))
}

/// Kubernetes' canonical form: sorted, and without needless spaces.
impl fmt::Display for LabelSelector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let list = |set: &BTreeSet<String>| set.iter().cloned().collect::<Vec<_>>().join(",");
        for (index, Requirement { key, test }) in self.0.iter().enumerate() {
            if index > 0 {
                f.write_str(",")?;
            }
            match test {
                Test::Present => write!(f, "{key}"),
                Test::Absent => write!(f, "!{key}"),
                Test::Equal(operator, value) => write!(f, "{key}{operator}{value}"),
                Test::NotEqual(value) => write!(f, "{key}!={value}"),
                Test::In(set) => write!(f, "{key} in ({})", list(set)),
                Test::NotIn(set) => write!(f, "{key} notin ({})", list(set)),
                Test::Above(bound) => write!(f, "{key}>{bound}"),
                Test::Below(bound) => write!(f, "{key}<{bound}"),
            }?;
        }
        Ok(())
    }
}
