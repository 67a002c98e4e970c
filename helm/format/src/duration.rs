//! Go's `time.Duration` as text. A duration is a signed count of nanoseconds.

use std::fmt::{self, Write};

const MICROSECOND: u64 = 1_000;
const MILLISECOND: u64 = 1_000 * MICROSECOND;
const SECOND: u64 = 1_000 * MILLISECOND;
const MINUTE: u64 = 60 * SECOND;
const HOUR: u64 = 60 * MINUTE;

/// Why text is not a duration, in Go's words.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The text is malformed or out of range.
    #[error("time: invalid duration {}", Quoted(.0))]
    Invalid(String),
    /// A number has no unit.
    #[error("time: missing unit in duration {}", Quoted(.0))]
    MissingUnit(String),
    /// A unit is not one of Go's.
    #[error("time: unknown unit {} in duration {}", Quoted(.unit), Quoted(.text))]
    UnknownUnit {
        /// The unit as written.
        unit: String,
        /// The whole duration.
        text: String,
    },
}

/// Parses as `time.ParseDuration`: `1h30m`, `-1.5s`, `0`.
pub fn parse(text: &str) -> Result<i64, Error> {
    let invalid = || Error::Invalid(text.to_owned());
    let mut rest = text.strip_prefix(['+', '-']).unwrap_or(text);
    match rest {
        "0" => return Ok(0),
        "" => return Err(invalid()),
        _ => {}
    }
    let mut total = 0_i128;
    while !rest.is_empty() {
        let whole = take(&mut rest, |c| c.is_ascii_digit());
        let fraction = rest.strip_prefix('.').map_or("", |after| {
            rest = after;
            take(&mut rest, |c| c.is_ascii_digit())
        });
        let count = match whole {
            "" if !fraction.is_empty() => 0,
            _ => whole
                .parse()
                .ok()
                .filter(|count| *count <= 1_u64 << 63)
                .ok_or_else(invalid)?,
        };
        let unit = match take(&mut rest, |c| c != '.' && !c.is_ascii_digit()) {
            "ns" => 1,
            "us" | "\u{b5}s" | "\u{3bc}s" => MICROSECOND,
            "ms" => MILLISECOND,
            "s" => SECOND,
            "m" => MINUTE,
            "h" => HOUR,
            "" => return Err(Error::MissingUnit(text.to_owned())),
            unit => {
                return Err(Error::UnknownUnit {
                    unit: unit.to_owned(),
                    text: text.to_owned(),
                });
            }
        };
        total += i128::from(count) * i128::from(unit) + i128::from(part_of(unit, fraction));
        if total > 1 << 63 {
            return Err(invalid());
        }
    }
    i64::try_from(if text.starts_with('-') { -total } else { total }).map_err(|_| invalid())
}

/// Formats as `Duration.String`: `5m0s`, `1.5ms`, `0s`.
pub fn format(nanoseconds: i64) -> String {
    let sign = if nanoseconds < 0 { "-" } else { "" };
    let length = nanoseconds.unsigned_abs();
    let seconds = || in_units(length % MINUTE, SECOND);
    match length {
        0 => "0s".to_owned(),
        1..MICROSECOND => format!("{sign}{length}ns"),
        MICROSECOND..MILLISECOND => format!("{sign}{}\u{b5}s", in_units(length, MICROSECOND)),
        MILLISECOND..SECOND => format!("{sign}{}ms", in_units(length, MILLISECOND)),
        SECOND..MINUTE => format!("{sign}{}s", seconds()),
        MINUTE..HOUR => format!("{sign}{}m{}s", length / MINUTE, seconds()),
        HOUR.. => format!(
            "{sign}{}h{}m{}s",
            length / HOUR,
            length % HOUR / MINUTE,
            seconds()
        ),
    }
}

fn in_units(length: u64, unit: u64) -> String {
    let places = unit.ilog10() as usize;
    let text = format!("{}.{:0places$}", length / unit, length % unit);
    text.trim_end_matches('0').trim_end_matches('.').to_owned()
}

fn take<'a>(rest: &mut &'a str, wanted: impl Fn(char) -> bool) -> &'a str {
    let (taken, after) = rest.split_at(rest.find(|c| !wanted(c)).unwrap_or(rest.len()));
    *rest = after;
    taken
}

/// The nanoseconds in `0.fraction` of a unit.
#[expect(
    clippy::cast_precision_loss,
    clippy::cast_possible_truncation,
    clippy::cast_sign_loss,
    reason = "Go rounds through float64, and the last nanosecond must agree"
)]
fn part_of(unit: u64, fraction: &str) -> u64 {
    let (mut numerator, mut denominator) = (0_u128, 1.0);
    for digit in fraction.bytes() {
        let longer = numerator * 10 + u128::from(digit - b'0');
        if longer > 1 << 63 {
            break;
        }
        numerator = longer;
        denominator *= 10.0;
    }
    (numerator as f64 * (unit as f64 / denominator)) as u64
}

/// Text quoted as Go's `time` package does, with bytes outside ASCII in hex.
struct Quoted<'a>(&'a str);

impl fmt::Display for Quoted<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_char('"')?;
        for byte in self.0.bytes() {
            match byte {
                b'"' | b'\\' => write!(out, "\\{}", char::from(byte))?,
                0x20..0x80 => out.write_char(char::from(byte))?,
                _ => write!(out, "\\x{byte:02x}")?,
            }
        }
        out.write_char('"')
    }
}
