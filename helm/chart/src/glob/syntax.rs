//! Reads patterns. None means that one is malformed.

use std::iter::Peekable;
use std::str::Chars;

use super::Piece;

const MAX_BRACE_DEPTH: usize = 100;

type Input<'a> = Peekable<Chars<'a>>;

pub(super) fn shell(text: &str) -> Option<Vec<Piece>> {
    let (mut input, mut pieces) = (text.chars().peekable(), Vec::new());
    while let Some(next) = input.next() {
        match next {
            '*' => pieces.push(Piece::Run {
                crosses_folders: false,
            }),
            '?' => pieces.push(any_character()),
            '[' => pieces.push(shell_class(&mut input)?),
            '\\' => push_text(&mut pieces, input.next()?),
            _ => push_text(&mut pieces, next),
        }
    }
    Some(pieces)
}

fn shell_class(input: &mut Input) -> Option<Piece> {
    let bound = |input: &mut Input| match input.next()? {
        '-' | ']' => None,
        '\\' => input.next(),
        plain => Some(plain),
    };
    let negated = input.next_if_eq(&'^').is_some();
    let mut ranges = Vec::new();
    while ranges.is_empty() || input.next_if_eq(&']').is_none() {
        let low = bound(input)?;
        let high = if input.next_if_eq(&'-').is_some() {
            bound(input)?
        } else {
            low
        };
        ranges.push(low..=high);
    }
    Some(Piece::Class { ranges, negated })
}

pub(super) fn extended(text: &str) -> Option<Vec<Piece>> {
    sequence(&mut text.chars().peekable(), 0)
}

/// Reads to the end of the pattern or, inside braces, of one choice.
fn sequence(input: &mut Input, depth: usize) -> Option<Vec<Piece>> {
    let mut pieces = Vec::new();
    while let Some(next) = input.next_if(|next| depth == 0 || !matches!(next, ',' | '}')) {
        match next {
            '*' => pieces.push(Piece::Run {
                crosses_folders: input.next_if_eq(&'*').is_some(),
            }),
            '?' => pieces.push(any_character()),
            '[' => pieces.push(extended_class(input)?),
            '{' if depth == MAX_BRACE_DEPTH => return None,
            '{' => {
                let mut choices = vec![sequence(input, depth + 1)?];
                while input.next() == Some(',') {
                    choices.push(sequence(input, depth + 1)?);
                }
                pieces.push(Piece::OneOf(choices));
            }
            '\\' => input
                .next()
                .into_iter()
                .for_each(|escaped| push_text(&mut pieces, escaped)),
            _ => push_text(&mut pieces, next),
        }
    }
    Some(pieces)
}

/// One range or a list of characters, never both: `[a-z0-9]` is malformed.
fn extended_class(input: &mut Input) -> Option<Piece> {
    let negated = input.next_if_eq(&'!').is_some();
    let mut ranges = Vec::new();
    if input.clone().nth(1) == Some('-') {
        let (low, high) = (input.next()?, input.nth(1)?);
        ranges.extend((low <= high).then_some(low..=high));
    } else {
        while let Some(next) = input.next_if(|next| *next != ']') {
            let listed = if next == '\\' { input.next()? } else { next };
            ranges.push(listed..=listed);
        }
    }
    (input.next()? == ']' && !ranges.is_empty()).then_some(Piece::Class { ranges, negated })
}

fn any_character() -> Piece {
    Piece::Class {
        ranges: Vec::from_iter(Some('/'..='/')),
        negated: true,
    }
}

fn push_text(pieces: &mut Vec<Piece>, character: char) {
    match pieces.last_mut() {
        Some(Piece::Text(text)) => text.push(character),
        _ => pieces.push(Piece::Text(character.into())),
    }
}
