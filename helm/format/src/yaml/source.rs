//! Turns input bytes into text whose only line break is `\n`.

use std::borrow::Cow;

use super::error::{Error, Position, Stage};
use crate::scan;

/// Longer input is refused, so that every offset into it or into text made from it fits a `u32`.
const MAX_INPUT: usize = 512 << 20;

/// go-yaml checks characters a block at a time, just ahead of its scanner. It
/// never sees a bad one in a block past the first document's end.
const READ_BLOCK: usize = 512;

#[derive(Debug)]
pub(super) struct Source<'a> {
    /// Holds no control character but tab and `\n`.
    pub text: Cow<'a, str>,
    /// Each `\n` that was U+2028 or U+2029, which scalars keep, by offset.
    separators: Vec<(usize, char)>,
    /// Set if the text stops short of the input, to be reported on getting there.
    pub fault: Option<Error>,
}

impl<'a> Source<'a> {
    pub fn new(input: &'a [u8]) -> Self {
        let (mut text, mut problem) = decode(input);
        let mut foreign_breaks = false;
        let mut at = 0;
        let unusual = |byte| byte >= 0x7f || (byte < 0x20 && byte != b'\n' && byte != b'\t');
        while let Some(skipped) = scan::position(&text.as_bytes()[at..], unusual) {
            at += skipped;
            let character = text[at..].chars().next().unwrap_or_default();
            match character {
                '\r' | '\u{85}' | '\u{2028}' | '\u{2029}' => foreign_breaks = true,
                ..'\u{a0}' | '\u{fffe}' | '\u{ffff}' => {
                    problem = Some("control characters are not allowed");
                    truncate(&mut text, at);
                    break;
                }
                _ => {}
            }
            at += character.len_utf8();
        }
        let fault = problem.map(|problem| {
            let fault = unreadable(problem, &text);
            let end = text.floor_char_boundary(text.len() / READ_BLOCK * READ_BLOCK);
            truncate(&mut text, end);
            fault
        });
        let mut separators = Vec::new();
        if foreign_breaks {
            text = Cow::Owned(unify_breaks(&text, &mut separators));
        }
        Self {
            text,
            separators,
            fault,
        }
    }

    /// The character that the `\n` at this offset stands for.
    pub fn break_at(&self, offset: usize) -> char {
        (self.separators.binary_search_by_key(&offset, |(at, _)| *at))
            .map_or('\n', |index| self.separators[index].1)
    }
}

/// The error for a problem that comes right after this text.
pub(super) fn unreadable(problem: &str, before: &str) -> Error {
    Error::new(
        Stage::Yaml(0),
        problem,
        Some(Position::of(before, before.len())),
    )
}

/// The input without its byte order mark, up to the first encoding problem.
pub(super) fn decode(input: &[u8]) -> (Cow<'_, str>, Option<&'static str>) {
    match input {
        _ if input.len() > MAX_INPUT => ("".into(), Some("the input is larger than 512 MiB")),
        [0xff, 0xfe, rest @ ..] => decode_utf16(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => decode_utf16(rest, u16::from_be_bytes),
        [0xef, 0xbb, 0xbf, rest @ ..] | rest => match str::from_utf8(rest) {
            Ok(text) => (text.into(), None),
            Err(error) => {
                let (valid, invalid) = rest.split_at(error.valid_up_to());
                (String::from_utf8_lossy(valid), Some(utf8_problem(invalid)))
            }
        },
    }
}

fn utf8_problem(invalid: &[u8]) -> &'static str {
    let width = invalid[0].leading_ones() as usize;
    match invalid.get(..width) {
        _ if !(2..=4).contains(&width) => "invalid leading UTF-8 octet",
        None => "incomplete UTF-8 octet sequence",
        Some([_, rest @ ..]) if rest.iter().any(|byte| byte.leading_ones() != 1) => {
            "invalid trailing UTF-8 octet"
        }
        Some([0xc0 | 0xc1, ..] | [0xe0, ..0xa0, ..] | [0xf0, ..0x90, ..]) => {
            "invalid length of a UTF-8 sequence"
        }
        Some(_) => "invalid Unicode character",
    }
}

fn decode_utf16(input: &[u8], unit: fn([u8; 2]) -> u16) -> (Cow<'_, str>, Option<&'static str>) {
    let (pairs, odd) = input.as_chunks();
    let mut text = String::with_capacity(pairs.len());
    for decoded in char::decode_utf16(pairs.iter().copied().map(unit)) {
        let problem = match decoded {
            Ok(character) => {
                text.push(character);
                continue;
            }
            Err(error) if error.unpaired_surrogate() >= 0xdc00 => "unexpected low surrogate area",
            Err(_) if text.encode_utf16().count() + 1 == pairs.len() => {
                "incomplete UTF-16 surrogate pair"
            }
            Err(_) => "expected low surrogate area",
        };
        return (text.into(), Some(problem));
    }
    (
        text.into(),
        (!odd.is_empty()).then_some("incomplete UTF-16 character"),
    )
}

fn truncate(text: &mut Cow<'_, str>, length: usize) {
    match text {
        Cow::Borrowed(text) => *text = &text[..length],
        Cow::Owned(text) => text.truncate(length),
    }
}

fn unify_breaks(text: &str, separators: &mut Vec<(usize, char)>) -> String {
    let mut unified = String::with_capacity(text.len());
    let mut copied = 0;
    for (at, found) in text.match_indices(['\r', '\u{85}', '\u{2028}', '\u{2029}']) {
        unified.push_str(&text[copied..at]);
        copied = at + found.len();
        match found {
            "\r" if text[copied..].starts_with('\n') => continue,
            "\u{2028}" => separators.push((unified.len(), '\u{2028}')),
            "\u{2029}" => separators.push((unified.len(), '\u{2029}')),
            _ => {}
        }
        unified.push('\n');
    }
    unified + &text[copied..]
}
