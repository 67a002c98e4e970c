//! Floats as Go's `strconv` and `encoding/json` print them.

use std::iter::repeat_n;

/// A float64 has no nonzero decimal digit past this many places.
const EXACT_PLACES: usize = 1100;

/// The format letter of `strconv.FormatFloat`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Notation {
    /// `e`: `1.5e+06`.
    Exponent,
    /// `f`: `1500000`.
    Fixed,
    /// `g`: an exponent only for large and small numbers.
    General,
}

/// Formats as `strconv.FormatFloat`. With no precision, it uses the fewest
/// digits that read back as the same value.
pub fn format(value: f64, notation: Notation, precision: Option<usize>) -> String {
    if !value.is_finite() {
        return non_finite(value).to_owned();
    }
    match (notation, precision) {
        (Notation::Exponent, None) => Decimal::shortest(value).scientific(),
        (Notation::Fixed, None) => Decimal::shortest(value).positional(),
        (Notation::General, None) => Decimal::shortest(value).general(6),
        (Notation::Exponent, Some(places)) => {
            let mut decimal = Decimal::rounded(value, places);
            decimal
                .digits
                .extend(repeat_n('0', places + 1 - decimal.digits.len()));
            decimal.scientific()
        }
        (Notation::Fixed, Some(places)) => {
            let mut text = format!("{value:.*}", places.min(EXACT_PLACES));
            text.extend(repeat_n('0', places.saturating_sub(EXACT_PLACES)));
            text
        }
        (Notation::General, Some(digits)) => {
            let digits = digits.max(1);
            Decimal::rounded(value, digits - 1).general(digits)
        }
    }
}

/// Formats as `%v` and `%g`: `1e+06`.
pub fn shortest(value: f64) -> String {
    match small_whole(value) {
        Some(whole) if whole.abs() < 1_000_000 && whole != 0 => whole.to_string(),
        _ => format(value, Notation::General, None),
    }
}

/// Formats as `encoding/json`: `1000000`, `1e+21`, `1e-7`.
pub fn json(value: f64) -> String {
    match small_whole(value) {
        Some(whole) if whole != 0 => whole.to_string(),
        _ if value == 0.0 || (1e-6..1e21).contains(&value.abs()) => {
            format(value, Notation::Fixed, None)
        }
        _ => format(value, Notation::Exponent, None).replace("e-0", "e-"),
    }
}

/// Formats as `%v` after narrowing to a float32.
pub(crate) fn shortest_single(value: f64) -> String {
    #[expect(clippy::cast_possible_truncation, reason = "narrowing is the purpose")]
    let single = value as f32;
    if single.is_finite() {
        Decimal::parse(&serde_json::to_string(&single).unwrap_or_default()).general(6)
    } else {
        non_finite(single.into()).to_owned()
    }
}

/// The integer that a float becomes once it is written as JSON and read back.
pub(crate) fn through_json(value: f64) -> Option<i128> {
    match small_whole(value) {
        Some(whole) => Some(whole.into()),
        None if value.fract() == 0.0 => json(value).parse().ok(),
        None => None,
    }
}

/// The value as an integer, if it is whole and too small to have been rounded.
#[expect(
    clippy::cast_possible_truncation,
    reason = "the value is whole and in range"
)]
fn small_whole(value: f64) -> Option<i64> {
    (value.fract() == 0.0 && value.abs() < 9e15).then_some(value as i64)
}

fn non_finite(value: f64) -> &'static str {
    if value.is_nan() {
        "NaN"
    } else if value > 0.0 {
        "+Inf"
    } else {
        "-Inf"
    }
}

/// A finite number as `d.ddd` times ten to the `exponent`.
struct Decimal {
    sign: &'static str,
    digits: String,
    exponent: isize,
}

impl Decimal {
    /// Between two equally close candidates serde_json picks the even one, as
    /// Go does and Rust's `Display` does not.
    fn shortest(value: f64) -> Self {
        Self::parse(&serde_json::to_string(&value).unwrap_or_default())
    }

    fn rounded(value: f64, places: usize) -> Self {
        Self::parse(&format!("{value:.*e}", places.min(EXACT_PLACES)))
    }

    fn parse(text: &str) -> Self {
        let (sign, text) = text.split_at(usize::from(text.starts_with('-')));
        let sign = if sign.is_empty() { "" } else { "-" };
        let (mantissa, exponent) = text.split_once('e').unwrap_or((text, "0"));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let all = [whole, fraction].concat();
        let significant = all.trim_start_matches('0');
        if significant.is_empty() {
            return Self {
                sign,
                digits: "0".to_owned(),
                exponent: 0,
            };
        }
        let shift = significant.len().cast_signed() - fraction.len().cast_signed() - 1;
        Self {
            sign,
            digits: significant.trim_end_matches('0').to_owned(),
            exponent: exponent.parse().unwrap_or(0) + shift,
        }
    }

    fn general(&self, positional_digits: usize) -> String {
        if (-4..positional_digits.cast_signed()).contains(&self.exponent) {
            self.positional()
        } else {
            self.scientific()
        }
    }

    fn scientific(&self) -> String {
        let (first, rest) = self.digits.split_at(1);
        let point = if rest.is_empty() { "" } else { "." };
        format!("{}{first}{point}{rest}e{:+03}", self.sign, self.exponent)
    }

    fn positional(&self) -> String {
        let Self {
            sign,
            digits,
            exponent,
        } = self;
        let magnitude = exponent.unsigned_abs();
        if *exponent < 0 {
            format!("{sign}0.{}{digits}", "0".repeat(magnitude - 1))
        } else if digits.len() > magnitude + 1 {
            let (whole, fraction) = digits.split_at(magnitude + 1);
            format!("{sign}{whole}.{fraction}")
        } else {
            format!("{sign}{digits}{}", "0".repeat(magnitude + 1 - digits.len()))
        }
    }
}
