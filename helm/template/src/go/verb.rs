//! One `printf` verb with its flags, applied to a scalar.

use std::iter::repeat_n;

use pinnace_format::float::{self, Notation};

use super::{quote, unicode};
use crate::value::Value;

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Verb {
    pub letter: char,
    pub width: usize,
    pub precision: Option<usize>,
    pub minus: bool,
    pub plus: bool,
    pub sharp: bool,
    pub space: bool,
    pub zero: bool,
    /// `%+v`
    pub field_names: bool,
    /// `%#v`
    pub go_syntax: bool,
}

impl Verb {
    pub const PLAIN: Self = Self {
        letter: 'v',
        width: 0,
        precision: None,
        minus: false,
        plus: false,
        sharp: false,
        space: false,
        zero: false,
        field_names: false,
        go_syntax: false,
    };

    /// Writes `value`, or nothing and returns false if the verb does not suit its type.
    pub fn scalar(self, out: &mut Vec<u8>, value: &Value) -> bool {
        let unsigned = if self.go_syntax {
            Self {
                letter: 'x',
                sharp: true,
                ..self
            }
        } else {
            self
        };
        match value {
            Value::String(text) => self.string(out, text),
            Value::Int(number) | Value::Int64(number) => self.integer(out, (*number).into()),
            Value::Uint64(number) => unsigned.integer(out, (*number).into()),
            Value::Uint8(number) => unsigned.integer(out, (*number).into()),
            Value::Float(number) => self.float(out, *number),
            Value::Complex(real, imaginary) if "vbeEfFgGxX".contains(self.letter) => {
                out.push(b'(');
                self.float(out, *real);
                Self { plus: true, ..self }.float(out, *imaginary);
                out.extend_from_slice(b"i)");
                true
            }
            Value::Bool(truth) if matches!(self.letter, 't' | 'v') => {
                self.pad(out, if *truth { b"true" } else { b"false" });
                true
            }
            _ => false,
        }
    }

    pub fn pad(self, out: &mut Vec<u8>, text: &[u8]) {
        let missing = match self.width {
            0 => 0,
            width => width.saturating_sub(unicode::characters(text).count()),
        };
        if !self.minus {
            out.extend(repeat_n(if self.zero { b'0' } else { b' ' }, missing));
        }
        out.extend_from_slice(text);
        if self.minus {
            out.extend(repeat_n(b' ', missing));
        }
    }

    fn pad_with_spaces(self, out: &mut Vec<u8>, text: &str) {
        Self {
            zero: false,
            ..self
        }
        .pad(out, text.as_bytes());
    }

    fn shorten(self, text: &[u8]) -> &[u8] {
        self.precision
            .map_or(text, |count| unicode::first_characters(text, count))
    }

    pub fn text(self, out: &mut Vec<u8>, text: &[u8]) {
        self.pad(out, self.shorten(text));
    }

    pub fn string(self, out: &mut Vec<u8>, text: &[u8]) -> bool {
        match self.letter {
            's' => self.text(out, text),
            'v' if !self.go_syntax => self.text(out, text),
            'q' if self.sharp && quote::can_backquote(self.shorten(text)) => {
                self.pad(out, &[b"`", self.shorten(text), b"`"].concat());
            }
            'q' | 'v' => self.quoted(out, self.shorten(text), b'"'),
            'x' | 'X' => self.hexadecimal(out, text),
            _ => return false,
        }
        true
    }

    fn quoted(self, out: &mut Vec<u8>, text: &[u8], quote: u8) {
        let mut quoted = Vec::with_capacity(text.len() + 2);
        quote::write(&mut quoted, text, quote, self.plus);
        self.pad(out, &quoted);
    }

    fn hexadecimal(self, out: &mut Vec<u8>, bytes: &[u8]) {
        let mut text = String::new();
        for (position, byte) in bytes
            .iter()
            .take(self.precision.unwrap_or(usize::MAX))
            .enumerate()
        {
            if self.space && position > 0 {
                text.push(' ');
            }
            if self.sharp && (self.space || position == 0) {
                text.push_str("0x");
            }
            text.push_str(&hex::encode([*byte]));
        }
        self.pad(out, self.cased(text).as_bytes());
    }

    fn cased(self, mut text: String) -> String {
        if matches!(self.letter, 'X' | 'E' | 'G') {
            text.make_ascii_uppercase();
        }
        text
    }

    fn sign(self, is_negative: bool) -> &'static str {
        match (is_negative, self.plus, self.space) {
            (true, ..) => "-",
            (_, true, _) => "+",
            (.., true) => " ",
            _ => "",
        }
    }

    fn pads_with_zeros(self) -> bool {
        self.zero && !self.minus
    }

    fn integer(self, out: &mut Vec<u8>, number: i128) -> bool {
        let magnitude = u64::try_from(number.unsigned_abs()).unwrap_or(u64::MAX);
        let digits = match self.letter {
            'd' | 'v' => magnitude.to_string(),
            'b' => format!("{magnitude:b}"),
            'o' | 'O' => format!("{magnitude:o}"),
            'x' | 'X' => format!("{magnitude:x}"),
            'c' | 'q' | 'U' => {
                self.character(out, number);
                return true;
            }
            _ => return false,
        };
        let sign = self.sign(number < 0);
        let least_digits = match self.precision {
            Some(0) if number == 0 => {
                self.pad_with_spaces(out, "");
                return true;
            }
            Some(precision) => precision,
            None if self.pads_with_zeros() => self.width.saturating_sub(sign.len()),
            None => 0,
        };
        let zeros = "0".repeat(least_digits.saturating_sub(digits.len()));
        let prefix = match self.letter {
            'b' if self.sharp => "0b",
            'x' | 'X' if self.sharp => "0x",
            'o' | 'O' if self.sharp && zeros.is_empty() && number != 0 => "0",
            _ => "",
        };
        let octal_mark = if self.letter == 'O' { "0o" } else { "" };
        self.pad_with_spaces(
            out,
            &self.cased([sign, octal_mark, prefix, &zeros, &digits].concat()),
        );
        true
    }

    fn character(self, out: &mut Vec<u8>, code: i128) {
        let valid = u32::try_from(code).ok().and_then(char::from_u32);
        let text = valid.unwrap_or(char::REPLACEMENT_CHARACTER).to_string();
        match self.letter {
            'c' => self.pad(out, text.as_bytes()),
            'q' => self.quoted(out, text.as_bytes(), b'\''),
            _ => {
                let digits = format!("{:X}", code.rem_euclid(1 << 64));
                let zeros = "0".repeat(
                    self.precision
                        .unwrap_or(0)
                        .max(4)
                        .saturating_sub(digits.len()),
                );
                let is_shown = self.sharp && valid.is_some_and(unicode::is_printable);
                let shown = if is_shown {
                    format!(" '{text}'")
                } else {
                    String::new()
                };
                self.pad_with_spaces(out, &format!("U+{zeros}{digits}{shown}"));
            }
        }
    }

    fn float(self, out: &mut Vec<u8>, number: f64) -> bool {
        if !"vbeEfFgGxX".contains(self.letter) {
            return false;
        }
        if number.is_nan() {
            self.pad_with_spaces(out, &[self.sign(false), "NaN"].concat());
        } else if number.is_infinite() {
            let always_signed = Self {
                plus: self.plus || !self.space,
                ..self
            };
            self.pad_with_spaces(out, &[always_signed.sign(number < 0.0), "Inf"].concat());
        } else {
            let (sign, digits) = (
                self.sign(number.is_sign_negative()),
                self.float_digits(number.abs()),
            );
            let missing = if self.pads_with_zeros() {
                self.width.saturating_sub(sign.len() + digits.len())
            } else {
                0
            };
            self.pad_with_spaces(out, &[sign, &"0".repeat(missing), &digits].concat());
        }
        true
    }

    fn float_digits(self, magnitude: f64) -> String {
        let digits = match self.letter {
            'b' => {
                let (mantissa, exponent) = binary_parts(magnitude);
                return format!("{mantissa}p{exponent:+}");
            }
            'x' | 'X' => hexadecimal_float(magnitude, self.precision),
            'e' | 'E' => float::format(magnitude, Notation::Exponent, self.precision.or(Some(6))),
            'f' | 'F' => float::format(magnitude, Notation::Fixed, self.precision.or(Some(6))),
            _ => float::format(magnitude, Notation::General, self.precision),
        };
        self.cased(if self.sharp {
            self.with_point(&digits)
        } else {
            digits
        })
    }

    /// `#` always shows the point, and for `%g` and `%x` keeps the trailing zeros too.
    fn with_point(self, number: &str) -> String {
        let exponent_mark = if number.starts_with("0x") { 'p' } else { 'e' };
        let (mantissa, exponent) =
            number.split_at(number.find(exponent_mark).unwrap_or(number.len()));
        let wanted = if "vgGx".contains(self.letter) {
            self.precision.unwrap_or(6)
        } else {
            0
        };
        let significant = mantissa
            .trim_start_matches(['0', '.'])
            .replace('.', "")
            .len()
            + usize::from(mantissa == "0");
        let point = if mantissa.contains('.') { "" } else { "." };
        [
            mantissa,
            point,
            &"0".repeat(wanted.saturating_sub(significant)),
            exponent,
        ]
        .concat()
    }
}

/// A whole mantissa and the power of two that scales it.
fn binary_parts(magnitude: f64) -> (u64, i64) {
    let bits = magnitude.to_bits();
    let (fraction, biased) = (bits & ((1 << 52) - 1), (bits >> 52).cast_signed());
    if biased == 0 {
        (fraction, -1074)
    } else {
        (fraction | 1 << 52, biased - 1075)
    }
}

fn hexadecimal_float(magnitude: f64, precision: Option<usize>) -> String {
    let (mut mantissa, mut exponent) = binary_parts(magnitude);
    if mantissa == 0 {
        exponent = 0;
    } else {
        let shift = mantissa.leading_zeros() - 11;
        mantissa <<= shift;
        exponent += 52 - i64::from(shift);
    }
    if let Some(kept @ ..13) = precision {
        // Half rounds to even.
        let unit = 1_u64 << (52 - 4 * kept);
        mantissa = (mantissa + unit / 2 - u64::from(mantissa & unit == 0)) & !(unit - 1);
        if mantissa >> 53 != 0 {
            mantissa >>= 1;
            exponent += 1;
        }
    }
    let all_digits = format!("{:013x}", mantissa & ((1 << 52) - 1));
    let digits = all_digits.trim_end_matches('0');
    let zeros = "0".repeat(precision.unwrap_or(0).saturating_sub(digits.len()));
    let point = if digits.is_empty() && zeros.is_empty() {
        ""
    } else {
        "."
    };
    format!("0x{}{point}{digits}{zeros}p{exponent:+03}", mantissa >> 52)
}
