//! Version ranges such as `>= 1.21-0, < 2 || ~3.1`.

use super::{Error, Parts, Version};

pub(super) const MAX_BYTES: usize = 512;
pub(super) const MAX_ALTERNATIVES: usize = 32;

/// Alternatives, each a list of conditions that must all hold.
#[derive(Clone, Debug)]
pub struct Constraints(Vec<Vec<Condition>>);

impl Constraints {
    /// Reads constraints, as in a chart's `kubeVersion` or a dependency's `version`.
    pub fn parse(text: &str) -> Result<Self, Error> {
        if text.len() > MAX_BYTES {
            return Err(Error::ConstraintTooLong);
        }
        let text = expand_hyphen_ranges(text);
        if text.split("||").count() > MAX_ALTERNATIVES {
            return Err(Error::TooManyAlternatives);
        }
        text.split("||")
            .map(parse_alternative)
            .collect::<Result<_, _>>()
            .map(Self)
    }

    /// Whether `version` is in range. A prerelease only meets an alternative that names one.
    pub fn matches(&self, version: &Version) -> bool {
        self.0.iter().any(|conditions| {
            let admitted = version.prerelease.is_empty()
                || conditions
                    .iter()
                    .any(|condition| !condition.bound.prerelease.is_empty());
            admitted && conditions.iter().all(|condition| condition.holds(version))
        })
    }
}

#[derive(Clone, Copy, Debug)]
enum Operator {
    Equal,
    NotEqual,
    Greater,
    Less,
    AtLeast,
    AtMost,
    Tilde,
    Caret,
}

/// Longer spellings come before their prefixes.
const OPERATORS: [(&str, Operator); 11] = [
    ("!=", Operator::NotEqual),
    (">=", Operator::AtLeast),
    ("=>", Operator::AtLeast),
    ("<=", Operator::AtMost),
    ("=<", Operator::AtMost),
    ("~>", Operator::Tilde),
    ("=", Operator::Equal),
    (">", Operator::Greater),
    ("<", Operator::Less),
    ("~", Operator::Tilde),
    ("^", Operator::Caret),
];

#[derive(Clone, Debug)]
struct Condition {
    operator: Operator,
    /// Wildcards and missing segments are zero here.
    bound: Version,
    /// How many leading segments were written as numbers.
    given: usize,
}

impl Condition {
    fn new(operator: Operator, mut parts: Parts<'_>) -> Result<Self, Error> {
        let is_given = |segment: &&&str| !matches!(**segment, "" | "x" | "X" | "*");
        let given = parts.segments.iter().take_while(is_given).count();
        parts.segments[given..].fill("");
        let bound = Version::from_parts(&parts, "").map_err(|_| Error::ConstraintVersion)?;
        Ok(Self {
            operator,
            bound,
            given,
        })
    }

    /// A lone wildcard is the bound 0.0.0, so `<=*` and `^*` admit less than one would expect.
    fn holds(&self, version: &Version) -> bool {
        let Self { bound, given, .. } = self;
        let leading = |count: usize| version.numbers[..count].cmp(&bound.numbers[..count]);
        match (self.operator, *given) {
            (Operator::Equal, 3) => version == bound,
            (Operator::Equal | Operator::Tilde, _) => {
                let pinned = match (given, bound.numbers) {
                    (0 | 3, [0, 0, 0]) => 0,
                    (1, _) => 1,
                    _ => 2,
                };
                version >= bound && leading(pinned).is_eq()
            }
            (Operator::Caret, _) => {
                let pinned = match (given, bound.numbers) {
                    (1, _) | (_, [(1..), _, _]) => 1,
                    (2, _) | (_, [_, (1..), _]) => 2,
                    _ => 3,
                };
                version >= bound && leading(pinned).is_eq()
            }
            (Operator::NotEqual, 1) => leading(1).is_ne(),
            (Operator::NotEqual, 2) => leading(2).is_ne() || version.prerelease != bound.prerelease,
            (Operator::NotEqual, _) => version != bound,
            (Operator::Greater, 1 | 2) => leading(*given).is_gt(),
            (Operator::Greater, _) => version > bound,
            (Operator::Less, _) => version < bound,
            (Operator::AtLeast, _) => version >= bound,
            (Operator::AtMost, 3) => version <= bound,
            (Operator::AtMost, 1) => leading(1).is_le(),
            (Operator::AtMost, _) => leading(2).is_le(),
        }
    }
}

fn parse_alternative(text: &str) -> Result<Vec<Condition>, Error> {
    let improper = || Error::ImproperConstraint(text.to_owned());
    let mut terms = Vec::new();
    let mut rest = text.trim_ascii_start();
    loop {
        let (operator, operand) = OPERATORS
            .iter()
            .find_map(|&(spelling, operator)| Some((operator, rest.strip_prefix(spelling)?)))
            .unwrap_or((Operator::Equal, rest));
        let (parts, after) = scan_pattern(operand.trim_ascii_start()).ok_or_else(improper)?;
        terms.push((operator, parts));
        rest = after.trim_ascii_start();
        if rest.is_empty() {
            return terms
                .into_iter()
                .map(|(op, parts)| Condition::new(op, parts))
                .collect();
        }
        if let Some(next) = rest.strip_prefix(',') {
            rest = next.trim_ascii_start();
        } else if rest.len() == after.len() {
            return Err(improper());
        }
    }
}

/// Helm lets `|` into a segment, which decides how it reads a range that touches `||`.
fn scan_pattern(text: &str) -> Option<(Parts<'_>, &str)> {
    Parts::scan(text, |byte| {
        matches!(byte, b'0'..=b'9' | b'x' | b'X' | b'*' | b'|')
    })
}

/// Spells each `a - b` as `>= a, <= b`.
fn expand_hyphen_ranges(text: &str) -> String {
    let mut expanded = String::with_capacity(text.len());
    let mut rest = text;
    while let Some(first) = rest.chars().next() {
        if let Some((low, high, after)) = hyphen_range(rest) {
            expanded.extend([">= ", low, ", <= ", high, " "]);
            rest = after;
        } else {
            expanded.push(first);
            rest = &rest[first.len_utf8()..];
        }
    }
    expanded
}

fn hyphen_range(text: &str) -> Option<(&str, &str, &str)> {
    fn pattern(text: &str) -> Option<(&str, &str)> {
        scan_pattern(text).map(|(_, after)| text.split_at(text.len() - after.len()))
    }
    fn after_space(text: &str) -> Option<&str> {
        Some(text.trim_ascii_start()).filter(|rest| rest.len() < text.len())
    }
    let (low, rest) = pattern(text.trim_ascii_start())?;
    let (high, rest) = pattern(after_space(after_space(rest)?.strip_prefix('-')?)?)?;
    Some((low, high, rest.trim_ascii_start()))
}
