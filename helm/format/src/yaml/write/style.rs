//! Chooses how a string is quoted.

use crate::scan::ControlsAnd;
use crate::yaml::resolve::{Dialect, Plain, is_sexagesimal, resolve};

/// What the middle of a plain ASCII scalar is without.
static NOTABLE: ControlsAnd<2> = ControlsAnd::new(*b":#", 0x7f);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Style {
    Plain,
    SingleQuoted,
    DoubleQuoted,
    Literal,
}

/// What a string holds that rules styles out.
#[derive(Clone, Copy, Default)]
pub(super) struct Analysis {
    pub has_break: bool,
    newline: bool,
    tab: bool,
    unprintable: bool,
    /// Unquoted, part of it would be read as syntax.
    syntax: bool,
    space_before_break: bool,
    space_after_break: bool,
}

impl Analysis {
    pub fn of(text: &str) -> Self {
        let bytes = text.as_bytes();
        let blank_at = |at: usize| matches!(bytes.get(at), None | Some(b' ' | b'\t'));
        let syntax = match bytes {
            [b'-', b'-', b'-', ..] | [b'.', b'.', b'.', ..] | [b' ', ..] | [.., b' '] => true,
            [b'-' | b'?', ..] => blank_at(1),
            [first, ..] => b"#,[]{}&*!|>'\"%@`".contains(first),
            [] => false,
        };
        let mut found = Self {
            syntax,
            ..Self::default()
        };
        let mut at = 0;
        while let Some(skipped) = NOTABLE.find(&bytes[at..]) {
            at += skipped;
            let character = text[at..].chars().next().unwrap_or_default();
            let after_space = at > 0 && bytes[at - 1] == b' ';
            at += character.len_utf8();
            match character {
                ':' => found.syntax |= blank_at(at),
                '#' => found.syntax |= after_space,
                '\t' => found.tab = true,
                _ => found.unprintable |= !is_printable(character),
            }
            if is_break(character) {
                found.has_break = true;
                found.newline |= character == '\n';
                found.space_before_break |= after_space;
                found.space_after_break |= bytes.get(at) == Some(&b' ');
            }
        }
        found
    }

    /// The style for the analysed text. A tag already says that it is a string.
    pub fn style(self, text: &str, tagged: bool, dialect: Dialect) -> Style {
        if self.unprintable || self.space_before_break {
            Style::DoubleQuoted
        } else if self.newline {
            let fits = !text.ends_with(' ') && (!self.tab || dialect == Dialect::V3);
            if fits {
                Style::Literal
            } else {
                Style::DoubleQuoted
            }
        } else if self.tab || self.space_after_break || (!tagged && is_ambiguous(text, dialect)) {
            Style::DoubleQuoted
        } else if self.syntax || self.has_break {
            Style::SingleQuoted
        } else {
            Style::Plain
        }
    }
}

/// Whether some reader would take the bare text for something other than a string.
fn is_ambiguous(text: &str, dialect: Dialect) -> bool {
    resolve(text, Dialect::V2) != Plain::Str
        || is_sexagesimal(text)
        || (dialect == Dialect::V3 && resolve(text, dialect) != Plain::Str)
}

/// go-yaml counts nothing past U+FFFD as printable, so emoji are escaped.
pub(super) fn is_printable(character: char) -> bool {
    matches!(character, '\n' | ' '..='~' | '\u{a0}'..='\u{fefe}' | '\u{ff00}'..='\u{fffd}')
}

pub(super) fn is_break(character: char) -> bool {
    matches!(character, '\n' | '\r' | '\u{85}' | '\u{2028}' | '\u{2029}')
}
