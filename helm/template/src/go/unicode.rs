//! Go's view of bytes as characters: a byte that is not UTF-8 is one U+FFFD, and changing case
//! never changes the number of characters.

pub(crate) use pinnace_format::unicode::is_printable;
use unicode_general_category::{GeneralCategory as Category, get_general_category as category};

/// The first character of `text` and its width, which is zero at the end.
#[inline]
pub(crate) fn decode(text: &[u8]) -> (char, usize) {
    let width = match text.first() {
        None => return (char::REPLACEMENT_CHARACTER, 0),
        Some(byte @ ..0x80) => return (char::from(*byte), 1),
        Some(..0xE0) => 2,
        Some(..0xF0) => 3,
        Some(_) => 4,
    };
    let character = text
        .get(..width)
        .and_then(|bytes| str::from_utf8(bytes).ok()?.chars().next());
    character.map_or((char::REPLACEMENT_CHARACTER, 1), |character| {
        (character, width)
    })
}

fn decode_last(text: &[u8]) -> (char, usize) {
    (1..=text.len().min(4))
        .map(|width| (decode(&text[text.len() - width..]), width))
        .find(|&((character, found), width)| found == width && (width > 1 || character.is_ascii()))
        .map_or((char::REPLACEMENT_CHARACTER, 1), |(decoded, _)| decoded)
}

/// Each character with the bytes that it came from.
pub(crate) fn pieces(mut text: &[u8]) -> impl Iterator<Item = (char, &[u8])> + Clone {
    std::iter::from_fn(move || {
        let (character, width) = decode(text);
        (width > 0).then(|| (character, text.split_off(..width).unwrap_or_default()))
    })
}

pub(crate) fn characters(text: &[u8]) -> impl Iterator<Item = char> + Clone {
    pieces(text).map(|(character, _)| character)
}

pub(crate) fn first_characters(text: &[u8], count: usize) -> &[u8] {
    &text[..pieces(text).take(count).map(|(_, bytes)| bytes.len()).sum()]
}

#[inline]
pub(crate) fn push(bytes: &mut Vec<u8>, character: char) {
    bytes.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes());
}

pub(crate) fn trim(mut text: &[u8], unwanted: impl Fn(char) -> bool) -> &[u8] {
    while let (character, width @ 1..) = decode(text)
        && unwanted(character)
    {
        text = &text[width..];
    }
    while !text.is_empty()
        && let (character, width) = decode_last(text)
        && unwanted(character)
    {
        text = &text[..text.len() - width];
    }
    text
}

pub(crate) fn trim_space(text: &[u8]) -> &[u8] {
    trim(text, char::is_whitespace)
}

pub(crate) fn is_letter(character: char) -> bool {
    category(character).abbreviation().starts_with('L')
}

pub(crate) fn is_digit(character: char) -> bool {
    category(character) == Category::DecimalNumber
}

pub(crate) fn is_punctuation(character: char) -> bool {
    category(character).abbreviation().starts_with('P')
}

pub(crate) fn is_upper(character: char) -> bool {
    category(character) == Category::UppercaseLetter
}

pub(crate) fn is_lower(character: char) -> bool {
    category(character) == Category::LowercaseLetter
}

pub(crate) fn is_title(character: char) -> bool {
    category(character) == Category::TitlecaseLetter
}

pub(crate) fn to_lower(character: char) -> char {
    character.to_lowercase().next().unwrap_or(character)
}

pub(crate) fn to_upper(character: char) -> char {
    let mut upper = character.to_uppercase();
    if upper.len() == 1 {
        return upper.next().unwrap_or(character);
    }
    // Of the letters whose capital is several, only Greek ones with an iota below have a simple one.
    let distance = match u32::from(character) {
        0x1F80..=0x1F87 | 0x1F90..=0x1F97 | 0x1FA0..=0x1FA7 => 8,
        0x1FB3 | 0x1FC3 | 0x1FF3 => 9,
        _ => 0,
    };
    char::from_u32(u32::from(character) + distance).unwrap_or(character)
}

pub(crate) fn to_title(character: char) -> char {
    match character {
        'Ǆ'..='ǆ' => 'ǅ',
        'Ǉ'..='ǉ' => 'ǈ',
        'Ǌ'..='ǌ' => 'ǋ',
        'Ǳ'..='ǳ' => 'ǲ',
        // Georgian has capitals but does not start words with them.
        '\u{10D0}'..='\u{10FF}' => character,
        _ => to_upper(character),
    }
}
