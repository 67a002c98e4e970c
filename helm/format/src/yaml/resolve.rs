//! What an unquoted scalar means.

use std::borrow::Cow;

use super::timestamp::Timestamp;

/// What `!!` stands for.
pub(super) const CORE_PREFIX: &str = "tag:yaml.org,2002:";

/// The major version of go-yaml whose rules apply.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    /// Helm's and Kubernetes': `yes`, `no`, `on`, `off`, `y` and `n` are booleans.
    V2,
    /// Kustomize's and `toYamlPretty`'s: those are strings.
    V3,
}

/// The meaning of an unquoted scalar.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Plain {
    /// Null.
    Null,
    /// A boolean.
    Bool(bool),
    /// An integer.
    Int(i64),
    /// An integer too large for `Int`.
    Uint(u64),
    /// Any other number.
    Float(f64),
    /// A date, with or without a time.
    Timestamp,
    /// A string.
    Str,
}

/// Says what an unquoted scalar means.
#[inline]
pub fn resolve(text: &str, dialect: Dialect) -> Plain {
    match text.as_bytes().first() {
        None => Plain::Null,
        Some(b'0'..=b'9' | b'+' | b'-' | b'.') => number(text, dialect),
        Some(_) if text.len() > 5 => Plain::Str,
        Some(_) => word(text, dialect),
    }
}

fn word(text: &str, dialect: Dialect) -> Plain {
    match (text, dialect) {
        ("~" | "null" | "Null" | "NULL", _) => Plain::Null,
        ("true" | "True" | "TRUE", _)
        | ("y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON", Dialect::V2) => {
            Plain::Bool(true)
        }
        ("false" | "False" | "FALSE", _)
        | ("n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF", Dialect::V2) => {
            Plain::Bool(false)
        }
        _ => Plain::Str,
    }
}

fn number(text: &str, dialect: Dialect) -> Plain {
    let (negative, unsigned) = split_sign(text);
    match unsigned {
        ".inf" | ".Inf" | ".INF" if negative => return Plain::Float(f64::NEG_INFINITY),
        ".inf" | ".Inf" | ".INF" => return Plain::Float(f64::INFINITY),
        ".nan" | ".NaN" | ".NAN" if unsigned == text => return Plain::Float(f64::NAN),
        _ => {}
    }
    if Timestamp::parse(text).is_some() {
        return Plain::Timestamp;
    }
    let bare = if text.contains('_') {
        // After a leading point they must sit between digits; elsewhere they may be anywhere.
        if text.starts_with('.') && !underscores_join_digits(text.as_bytes()) {
            return Plain::Str;
        }
        Cow::Owned(text.replace('_', ""))
    } else {
        Cow::Borrowed(text)
    };
    integer(&bare, dialect)
        .or_else(|| decimal_float(&bare))
        .unwrap_or(Plain::Str)
}

fn split_sign(text: &str) -> (bool, &str) {
    (
        text.starts_with('-'),
        text.strip_prefix(['+', '-']).unwrap_or(text),
    )
}

fn underscores_join_digits(text: &[u8]) -> bool {
    let is_digit = |at: usize| text.get(at).is_some_and(u8::is_ascii_digit);
    (1..text.len()).all(|at| text[at] != b'_' || (is_digit(at - 1) && is_digit(at + 1)))
}

fn integer(text: &str, dialect: Dialect) -> Option<Plain> {
    let (negative, unsigned) = split_sign(text);
    let has_sign = unsigned.len() < text.len();
    let (radix, digits) = match unsigned.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &unsigned[2..]),
        [b'0', b'o' | b'O', ..] => (8, &unsigned[2..]),
        [b'0', b'b' | b'B', ..] => (2, &unsigned[2..]),
        [b'0', ..] => (8, unsigned),
        _ => (10, unsigned),
    };
    if digits.starts_with(['+', '-']) {
        // go-yaml lets a sign follow these prefixes.
        let allowed = text.starts_with("0b") || (text.starts_with("0o") && dialect == Dialect::V3);
        return i64::from_str_radix(digits, radix)
            .ok()
            .filter(|_| allowed)
            .map(Plain::Int);
    }
    let magnitude = u64::from_str_radix(digits, radix).ok()?;
    let value = if negative {
        -i128::from(magnitude)
    } else {
        i128::from(magnitude)
    };
    match i64::try_from(value) {
        Ok(value) => Some(Plain::Int(value)),
        Err(_) => (!has_sign).then_some(Plain::Uint(magnitude)),
    }
}

/// Rust's grammar is go-yaml's, but for `inf` and `nan`; those and overflow are not finite.
fn decimal_float(text: &str) -> Option<Plain> {
    text.parse()
        .ok()
        .filter(|value: &f64| value.is_finite())
        .map(Plain::Float)
}

/// Whether YAML 1.1 would read a base 60 number, as in `1:30`. go-yaml does
/// not, but quotes such strings for readers that do.
pub(super) fn is_sexagesimal(text: &str) -> bool {
    let (_, unsigned) = split_sign(text);
    if !unsigned.starts_with(|first: char| first.is_ascii_digit()) {
        return false;
    }
    let is_digits = |part: &str| {
        part.bytes()
            .all(|byte| byte.is_ascii_digit() || byte == b'_')
    };
    let is_place =
        |part: &str| matches!(part.as_bytes(), [b'0'..=b'9'] | [b'0'..=b'5', b'0'..=b'9']);
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    whole.split_once(':').is_some_and(|(first, places)| {
        is_digits(first) && places.split(':').all(is_place) && is_digits(fraction)
    })
}

/// Respells Go's names for NaN and the infinities as YAML's.
pub(super) fn spell_non_finite(float: String) -> String {
    match float.as_str() {
        "+Inf" => ".inf".to_owned(),
        "-Inf" => "-.inf".to_owned(),
        "NaN" => ".nan".to_owned(),
        _ => float,
    }
}
