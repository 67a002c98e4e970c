//! The values of string, character and number literals.

use std::borrow::Cow;

use super::Number;
use crate::go::{number, unicode};
use crate::value::Str;

const INVALID: &str = "invalid syntax";

/// `text` includes its quotes.
pub(super) fn string(text: &[u8]) -> Result<Cow<'_, [u8]>, String> {
    let mut rest = &text[1..text.len() - 1];
    if text[0] == b'`' {
        let is_clean = memchr::memchr(b'\r', rest).is_none();
        return Ok(if is_clean {
            rest.into()
        } else {
            rest.split(|&byte| byte == b'\r')
                .collect::<Vec<_>>()
                .concat()
                .into()
        });
    }
    if rest.iter().all(|&byte| byte.is_ascii() && byte != b'\\') {
        return Ok(rest.into());
    }
    let mut bytes = Vec::with_capacity(rest.len());
    while !rest.is_empty() {
        match element(&mut rest, b'"').ok_or(INVALID)? {
            Element::Byte(byte) => bytes.push(byte),
            Element::Character(character) => unicode::push(&mut bytes, character),
        }
    }
    Ok(bytes.into())
}

/// `text` includes its quotes.
pub(super) fn character(text: &[u8]) -> Result<Number, String> {
    let mut rest = &text[1..text.len() - 1];
    let code = match element(&mut rest, b'\'').ok_or(INVALID)? {
        Element::Byte(byte) => u32::from(byte),
        Element::Character(character) => u32::from(character),
    };
    if !rest.is_empty() {
        return Err(format!("malformed character constant: {}", Str::from(text)));
    }
    Ok(Number::Int(code.into()))
}

enum Element {
    Byte(u8),
    Character(char),
}

/// Takes one character or escape off the front of quoted text.
fn element(rest: &mut &[u8], quote: u8) -> Option<Element> {
    let text = *rest;
    let code = |start: usize, end: usize, radix: u32| {
        let mut digits = text
            .get(start..end)?
            .iter()
            .map(|&digit| char::from(digit).to_digit(radix));
        digits.try_fold(0, |code: u32, digit| Some(code * radix + digit?))
    };
    let (element, width) = match text {
        [] | [b'\\'] => return None,
        [b'\\', b'x', ..] => (Element::Byte(code(2, 4, 16)?.try_into().ok()?), 4),
        [b'\\', b'0'..=b'7', ..] => (Element::Byte(code(1, 4, 8)?.try_into().ok()?), 4),
        [b'\\', b'u', ..] => (Element::Character(char::from_u32(code(2, 6, 16)?)?), 6),
        [b'\\', b'U', ..] => (Element::Character(char::from_u32(code(2, 10, 16)?)?), 10),
        [b'\\', same, ..] if *same == quote || *same == b'\\' => (Element::Byte(*same), 2),
        [b'\\', letter, ..] => (Element::Byte(crate::go::quote::control_named(*letter)?), 2),
        _ => {
            let (character, width) = unicode::decode(text);
            (Element::Character(character), width)
        }
    };
    *rest = &text[width..];
    Some(element)
}

pub(super) fn number(text: &[u8]) -> Result<Number, String> {
    let text = str::from_utf8(text).unwrap_or_default();
    let illegal = || format!("illegal number syntax: {text:?}");
    if let Some(parts) = text.strip_suffix('i') {
        return complex(parts).ok_or_else(illegal);
    }
    // Go takes any such letter for an exponent, even a digit of a signed hexadecimal integer.
    let is_hex_integer =
        (text.starts_with("0x") || text.starts_with("0X")) && !text.contains(['p', 'P']);
    let looks_fractional = !is_hex_integer && text.contains(['.', 'e', 'E', 'p', 'P']);
    let integer = number::parse_prefixed_integer(text);
    match (
        integer.and_then(|n| i64::try_from(n).ok()),
        integer.and_then(|n| u64::try_from(n).ok()),
    ) {
        (Some(small), _) if looks_fractional => Ok(Number::Float(number::to_float(small))),
        (Some(small), _) => Ok(Number::Int(small)),
        (None, Some(large)) if !text.starts_with('+') => Ok(Number::Unsigned(large)),
        _ => match number::parse_float(text) {
            Some(float) if looks_fractional => Ok(Number::Float(float)),
            Some(_) => Err(format!("integer overflow: {text:?}")),
            None => Err(illegal()),
        },
    }
}

fn complex(parts: &str) -> Option<Number> {
    if let Some(imaginary) = number::parse_float(parts) {
        return Some(Number::Complex(0.0, imaginary));
    }
    parts.match_indices(['+', '-']).find_map(|(sign, _)| {
        let (real, imaginary) = parts.split_at(sign);
        Some(Number::Complex(
            number::parse_float(real)?,
            number::parse_float(imaginary)?,
        ))
    })
}
