//! Sprig's functions that change the case of letters.

use super::{Function, function};
use crate::go::unicode::{self, is_lower, is_upper, to_lower, to_title, to_upper};
use crate::value::Param::String as Text;
use crate::value::Value;

pub(super) const FUNCTIONS: &[Function] = &[
    function("upper", &[Text], |_, args| {
        Ok(recase(
            args[0].as_bytes(),
            <[u8]>::to_ascii_uppercase,
            to_upper,
        ))
    }),
    function("lower", &[Text], |_, args| {
        Ok(recase(
            args[0].as_bytes(),
            <[u8]>::to_ascii_lowercase,
            to_lower,
        ))
    }),
    function("title", &[Text], |_, args| {
        Ok(recase_initials(
            args[0].as_bytes(),
            separates_words,
            to_title,
        ))
    }),
    function("untitle", &[Text], |_, args| {
        Ok(recase_initials(
            args[0].as_bytes(),
            char::is_whitespace,
            to_lower,
        ))
    }),
    function("swapcase", &[Text], |_, args| {
        Ok(swap_case(args[0].as_bytes()).into())
    }),
    function("camelcase", &[Text], |_, args| {
        Ok(pascal_case(args[0].as_bytes()).into())
    }),
    function("snakecase", &[Text], |_, args| {
        Ok(delimit(args[0].as_bytes(), '_').into())
    }),
    function("kebabcase", &[Text], |_, args| {
        Ok(delimit(args[0].as_bytes(), '-').into())
    }),
];

fn recase(text: &[u8], ascii: fn(&[u8]) -> Vec<u8>, any: fn(char) -> char) -> Value {
    if text.is_ascii() {
        ascii(text).into()
    } else {
        unicode::characters(text)
            .map(any)
            .collect::<String>()
            .into()
    }
}

fn separates_words(character: char) -> bool {
    if character.is_ascii() {
        !character.is_ascii_alphanumeric() && character != '_'
    } else {
        character.is_whitespace()
    }
}

fn recase_initials(text: &[u8], separates: fn(char) -> bool, change: fn(char) -> char) -> Value {
    let recased = unicode::characters(text).scan(' ', |previous, character| {
        Some(if separates(std::mem::replace(previous, character)) {
            change(character)
        } else {
            character
        })
    });
    recased.collect::<String>().into()
}

fn swap_case(text: &[u8]) -> String {
    let swapped = unicode::characters(text).scan(' ', |previous, character| {
        Some(
            match std::mem::replace(previous, character).is_whitespace() {
                _ if is_upper(character) || unicode::is_title(character) => to_lower(character),
                _ if !is_lower(character) => character,
                true => to_title(character),
                false => to_upper(character),
            },
        )
    });
    swapped.collect()
}

fn is_connector(character: char) -> bool {
    character == '-' || character == '_' || character.is_whitespace()
}

/// Capitalises each word and drops one connector before it. A word's leading run of capitals
/// becomes a single one.
fn pascal_case(text: &[u8]) -> String {
    let mut out = String::with_capacity(text.len());
    let mut previous = None;
    let mut has_word = false;
    let mut in_capitals = false;
    for character in unicode::characters(text) {
        if is_connector(character) {
            out.push(character);
        } else if previous.is_none_or(is_connector) {
            if has_word {
                out.pop();
            }
            out.push(to_upper(character));
            (has_word, in_capitals) = (true, is_upper(character));
        } else {
            in_capitals &= is_upper(character);
            out.push(if in_capitals {
                to_lower(character)
            } else {
                character
            });
        }
        previous = Some(character);
    }
    // Sprig doubles the last character of a text that has no word.
    out.extend(previous.filter(|_| !has_word));
    out
}

#[derive(Clone, Copy, PartialEq)]
enum Class {
    Connector,
    Punctuation,
    /// A word that starts with a capital, or a run of capitals.
    Capital,
    Letter,
    Number,
    Other,
}

fn classify(character: char) -> Class {
    // Han characters are letters, but have neither case nor words.
    let is_han = matches!(character, '\u{3400}'..='\u{4D85}' | '\u{4E00}'..='\u{9FCC}' | '\u{20000}'..='\u{2B81D}');
    match character {
        _ if is_connector(character) => Class::Connector,
        _ if unicode::is_punctuation(character) => Class::Punctuation,
        _ if is_upper(character) => Class::Capital,
        _ if unicode::is_letter(character) && !is_han => Class::Letter,
        _ if character.is_numeric() => Class::Number,
        _ => Class::Other,
    }
}

/// The class and length of each word. Damaged bytes go with the character after them.
fn words(text: &[u8]) -> Vec<(Class, usize)> {
    let mut words: Vec<(Class, usize)> = Vec::new();
    let (mut previous, mut previous_width) = (Class::Other, 0);
    let mut width = 0;
    for (character, bytes) in unicode::pieces(text) {
        width += bytes.len();
        if character == char::REPLACEMENT_CHARACTER {
            continue;
        }
        let class = classify(character);
        match words.last_mut() {
            // The last of several capitals starts the next word: HTTPServer.
            Some((_, length))
                if (previous, class) == (Class::Capital, Class::Letter)
                    && *length > previous_width =>
            {
                *length -= previous_width;
                words.push((Class::Capital, previous_width + width));
            }
            Some((_, length))
                if class == previous
                    || (previous, class) == (Class::Capital, Class::Letter)
                    || (previous, class) == (Class::Punctuation, Class::Connector)
                        && unicode::is_punctuation(character) =>
            {
                *length += width;
                if previous == Class::Punctuation {
                    width = 0;
                    continue;
                }
            }
            _ => words.push((class, width)),
        }
        (previous, previous_width) = (class, std::mem::take(&mut width));
    }
    match words.last_mut() {
        Some((_, length)) => *length += width,
        None => words.push((Class::Other, width)),
    }
    words
}

/// Lower-cases the text and puts `connector` between its words.
///
/// A number joins the word before it (`http2_x`) unless small letters follow it (`http_2xx`), and
/// then it takes in all the letters and numbers after it.
fn delimit(mut text: &[u8], connector: char) -> Vec<u8> {
    let words = words(text);
    let mut out = Vec::with_capacity(text.len() + words.len());
    let mut previous = Class::Connector;
    let mut follows_number = false;
    for (position, &(class, length)) in words.iter().enumerate() {
        let is_gap = |class| matches!(class, Class::Connector | Class::Punctuation);
        let leads_letters = words
            .get(position + 1)
            .is_some_and(|(next, _)| *next == Class::Letter);
        let is_joined = match class {
            Class::Letter => follows_number,
            Class::Number => follows_number || !leads_letters,
            _ => false,
        };
        if !is_joined && !is_gap(class) && !is_gap(previous) {
            unicode::push(&mut out, connector);
        }
        follows_number = class == Class::Number || (follows_number && class == Class::Letter);
        previous = class;

        let word = text.split_off(..length).unwrap_or_default();
        if !matches!(class, Class::Capital | Class::Connector) {
            out.extend_from_slice(word);
            continue;
        }
        for character in unicode::characters(word) {
            unicode::push(
                &mut out,
                if is_connector(character) {
                    connector
                } else {
                    to_lower(character)
                },
            );
        }
    }
    out
}
