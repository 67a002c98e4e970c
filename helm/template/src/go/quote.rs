//! Go's quoted strings and characters.

use std::io::Write as _;

use super::unicode;

const NAMED_CONTROLS: [(u8, u8); 7] = [
    (b'a', 7),
    (b'b', 8),
    (b'f', 12),
    (b'n', b'\n'),
    (b'r', b'\r'),
    (b't', b'\t'),
    (b'v', 11),
];

/// The control character that a backslash and `letter` stand for.
pub(crate) fn control_named(letter: u8) -> Option<u8> {
    NAMED_CONTROLS
        .iter()
        .find(|(name, _)| *name == letter)
        .map(|(_, control)| *control)
}

/// `text` as `%q` prints it.
pub(crate) fn quoted(text: &[u8]) -> String {
    let mut out = Vec::with_capacity(text.len() + 2);
    write(&mut out, text, b'"', false);
    String::from_utf8(out).unwrap_or_default()
}

/// Writes `text` between two `quote`s, escaping what is unprintable or, if asked, not ASCII.
pub(crate) fn write(out: &mut Vec<u8>, mut text: &[u8], quote: u8, ascii_only: bool) {
    out.push(quote);
    loop {
        let is_plain = |byte: u8| matches!(byte, b' '..=b'~') && byte != quote && byte != b'\\';
        let (plain, rest) = text.split_at(text.iter().take_while(|&&byte| is_plain(byte)).count());
        out.extend_from_slice(plain);
        let (character, width) = unicode::decode(rest);
        let code = u32::from(character);
        // Writing to a vector cannot fail.
        let _ = match rest[..width] {
            [] => break,
            [byte] if byte == quote || byte == b'\\' => out.write_all(&[b'\\', byte]),
            [byte] => match NAMED_CONTROLS.iter().find(|(_, control)| *control == byte) {
                Some((name, _)) => out.write_all(&[b'\\', *name]),
                None => write!(out, "\\x{byte:02x}"),
            },
            _ if !ascii_only && unicode::is_printable(character) => out.write_all(&rest[..width]),
            _ if code <= 0xFFFF => write!(out, "\\u{code:04x}"),
            _ => write!(out, "\\U{code:08x}"),
        };
        text = &rest[width..];
    }
    out.push(quote);
}

/// Whether `text` can stand between backquotes on one line.
pub(crate) fn can_backquote(text: &[u8]) -> bool {
    let is_unfit = |c: char| c == '`' || c == '\u{FEFF}' || (c.is_ascii_control() && c != '\t');
    str::from_utf8(text).is_ok_and(|text| !text.contains(is_unfit))
}
