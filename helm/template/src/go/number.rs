//! Go's reading of numbers, and its conversions between them.

use std::borrow::Cow;

/// 2^63, the first float beyond `int64`.
const INT64_END: f64 = 9_223_372_036_854_775_808.0;

#[expect(clippy::cast_precision_loss, reason = "Go rounds the same way")]
pub(crate) fn to_float(integer: impl Into<i128>) -> f64 {
    integer.into() as f64
}

/// Go's `int64(float)` on x86-64, where what does not fit becomes the smallest integer.
#[expect(
    clippy::cast_possible_truncation,
    reason = "dropping the fraction is the purpose"
)]
pub(crate) fn to_integer(float: f64) -> i64 {
    if (-INT64_END..INT64_END).contains(&float) {
        float as i64
    } else {
        i64::MIN
    }
}

pub(crate) fn to_exact_integer(float: f64) -> Option<i64> {
    (float.fract() == 0.0 && (-INT64_END..INT64_END).contains(&float)).then(|| to_integer(float))
}

/// An integer in Go's syntax: a sign, a prefix for the base (`0` alone is octal) and underscores.
pub(crate) fn parse_prefixed_integer(text: &str) -> Option<i128> {
    let text = without_underscores(text)?;
    let (is_negative, unsigned) = split_sign(&text);
    let (radix, digits) = match unsigned.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &unsigned[2..]),
        [b'0', b'o' | b'O', ..] => (8, &unsigned[2..]),
        [b'0', b'b' | b'B', ..] => (2, &unsigned[2..]),
        [b'0', ..] => (8, unsigned),
        _ => (10, unsigned),
    };
    let magnitude = u64::from_str_radix(digits, radix)
        .ok()
        .filter(|_| !digits.starts_with('+'))?;
    Some(if is_negative {
        -i128::from(magnitude)
    } else {
        magnitude.into()
    })
}

/// What Go's parsers leave when their error is ignored: zero, or the bound that was passed.
pub(crate) fn parse_or_clamp(text: &str) -> i64 {
    use std::num::IntErrorKind::{NegOverflow, PosOverflow};
    text.parse::<i64>()
        .unwrap_or_else(|error| match error.kind() {
            PosOverflow => i64::MAX,
            NegOverflow => i64::MIN,
            _ => 0,
        })
}

/// A decimal or hexadecimal float, `inf` or `nan`. One too large for 64 bits is refused.
pub(crate) fn parse_float(text: &str) -> Option<f64> {
    let text = without_underscores(text)?;
    let (is_negative, unsigned) = split_sign(&text);
    let magnitude = match unsigned.as_bytes() {
        [b'0', b'x' | b'X', ..] => {
            hexadecimal_float(&unsigned[2..]).filter(|float| float.is_finite())
        }
        [b'0'..=b'9' | b'.', ..] => unsigned
            .parse()
            .ok()
            .filter(|float: &f64| float.is_finite()),
        [b'i' | b'I', ..] => unsigned.parse().ok(),
        _ => text.eq_ignore_ascii_case("nan").then_some(f64::NAN),
    }?;
    Some(if is_negative { -magnitude } else { magnitude })
}

fn hexadecimal_float(text: &str) -> Option<f64> {
    let (mantissa, exponent) = text.split_once(['p', 'P'])?;
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    if whole.is_empty() && fraction.is_empty() {
        return None;
    }
    let mut exponent = exponent.parse::<i64>().ok()?.clamp(-1 << 40, 1 << 40)
        - 4 * i64::try_from(fraction.len()).ok()?;
    let mut bits = 0_i128;
    for digit in whole.chars().chain(fraction.chars()) {
        let digit = i128::from(digit.to_digit(16)?);
        if bits >> 100 == 0 {
            bits = bits << 4 | digit;
        } else {
            // Digits that do not fit still break a tie in rounding.
            bits |= i128::from(digit != 0);
            exponent += 4;
        }
    }
    // In two halves, since the whole power may not be a float when the product is.
    let exponent = i32::try_from(exponent.clamp(-2000, 2000)).ok()?;
    Some(to_float(bits) * 2_f64.powi(exponent / 2) * 2_f64.powi(exponent - exponent / 2))
}

fn split_sign(text: &str) -> (bool, &str) {
    (
        text.starts_with('-'),
        text.strip_prefix(['+', '-']).unwrap_or(text),
    )
}

/// Removes underscores, if each stands between two digits or after a base prefix.
fn without_underscores(text: &str) -> Option<Cow<'_, str>> {
    if !text.contains('_') {
        return Some(text.into());
    }
    let unsigned = split_sign(text).1.to_ascii_lowercase();
    let has_prefix = ["0x", "0o", "0b"]
        .iter()
        .any(|prefix| unsigned.starts_with(prefix));
    let radix = if unsigned.starts_with("0x") { 16 } else { 10 };
    let is_digit = |c: char| c.is_digit(radix);
    let is_well_placed = |(position, _)| {
        let (before, after): (&str, &str) = (&unsigned[..position], &unsigned[position + 1..]);
        (before.ends_with(is_digit) || (has_prefix && position == 2)) && after.starts_with(is_digit)
    };
    unsigned
        .match_indices('_')
        .all(is_well_placed)
        .then(|| text.replace('_', "").into())
}
