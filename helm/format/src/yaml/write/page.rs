//! The text being written: indentation, quoting and the folding of long lines.

use std::fmt::Write;

use super::style::{Style, is_break, is_printable};
use crate::view::check_size;
use crate::{WriteError, scan};

/// A scalar moves to a new line at its first space past this column.
const WIDTH: usize = 80;

pub(super) struct Page {
    text: String,
    line_start: usize,
    folds: bool,
}

impl Page {
    pub fn new(folds: bool) -> Self {
        Self {
            text: String::with_capacity(256),
            line_start: 0,
            folds,
        }
    }

    pub fn into_text(self) -> String {
        self.text
    }

    pub fn len(&self) -> usize {
        self.text.len()
    }

    /// Appends text that holds no line break.
    #[inline]
    pub fn push(&mut self, text: &str) {
        self.text.push_str(text);
    }

    /// Ends the line unless it is empty, and indents.
    #[inline]
    pub fn new_line(&mut self, indent: usize) {
        if self.text.len() > self.line_start {
            self.push_break('\n');
        }
        scan::push_spaces(&mut self.text, indent);
    }

    fn push_break(&mut self, line_break: char) {
        self.text.push(line_break);
        self.line_start = self.text.len();
    }

    /// Writes a scalar. With no indent for later lines, it stays on one.
    pub fn scalar(
        &mut self,
        text: &str,
        style: Style,
        indent: Option<usize>,
    ) -> Result<(), WriteError> {
        let short = self.text.len() - self.line_start + text.len() <= WIDTH;
        match style {
            Style::Plain if short || !self.folds || !text.contains(' ') => {
                self.push(text);
                Ok(())
            }
            Style::Literal => self.literal(text, indent.unwrap_or_default()),
            Style::Plain => self.flowing(text, None, indent),
            Style::SingleQuoted => self.flowing(text, Some('\''), indent),
            Style::DoubleQuoted => self.flowing(text, Some('"'), indent),
        }
    }

    fn literal(&mut self, text: &str, indent: usize) -> Result<(), WriteError> {
        self.push(
            if text.starts_with(|first| first == ' ' || is_break(first)) {
                "|2"
            } else {
                "|"
            },
        );
        self.push(match text.strip_suffix(is_break) {
            None => "-",
            Some(rest) if rest.is_empty() || rest.ends_with(is_break) => "+",
            Some(_) => "",
        });
        self.push_break('\n');
        let mut rest = text;
        while !rest.is_empty() {
            let (line, after) = rest.split_at(line_length(rest));
            if !line.is_empty() {
                scan::push_spaces(&mut self.text, indent);
                self.push(line);
                check_size(self.text.len())?;
            }
            let mut after = after.chars();
            if let Some(line_break) = after.next() {
                self.push_break(line_break);
            }
            rest = after.as_str();
        }
        Ok(())
    }

    /// Writes a plain or quoted scalar, turning spaces into line breaks where it may.
    fn flowing(
        &mut self,
        text: &str,
        quote: Option<char>,
        indent: Option<usize>,
    ) -> Result<(), WriteError> {
        let double = quote == Some('"');
        // go-yaml tests the string's first character for a byte order mark, whichever it is at.
        let escape_all = text.starts_with('\u{feff}');
        self.text.extend(quote);
        let mut column = self.text[self.line_start..].chars().count();
        let mut previous = ' ';
        for (at, character) in text.char_indices() {
            let before = self.text.len();
            if before == self.line_start && at > 0 && !is_break(character) {
                column = self.continue_at(indent)?;
            }
            match character {
                _ if double && (escape_all || needs_escape(character)) => {
                    self.escape(character);
                    column += self.text.len() - before;
                }
                ' ' if column > WIDTH && previous != ' ' && self.folds && indent.is_some() => {
                    match (text.as_bytes().get(at + 1), double) {
                        (None, _) | (Some(b' '), false) => self.push(" "),
                        (Some(b' '), true) => {
                            column = self.continue_at(indent)? + 1;
                            self.push("\\");
                        }
                        (Some(_), _) => column = self.continue_at(indent)?,
                    }
                }
                '\'' if quote == Some('\'') => {
                    self.push("''");
                    column += 2;
                }
                _ if is_break(character) => self.push_break(character),
                _ => {
                    self.text.push(character);
                    column += 1;
                }
            }
            previous = character;
        }
        self.text.extend(quote);
        Ok(())
    }

    /// Goes on with a scalar on a new line, and returns the column.
    fn continue_at(&mut self, indent: Option<usize>) -> Result<usize, WriteError> {
        let indent = indent.unwrap_or_default();
        self.new_line(indent);
        check_size(self.text.len()).map(|()| indent)
    }

    fn escape(&mut self, character: char) {
        let code = u32::from(character);
        self.text.push('\\');
        let letter = match character {
            '\0' => '0',
            '\x07'..='\r' => char::from(b"abtnvfr"[code as usize - 7]),
            '\x1b' => 'e',
            '"' | '\\' => character,
            '\u{85}' => 'N',
            '\u{a0}' => '_',
            '\u{2028}' => 'L',
            '\u{2029}' => 'P',
            _ => {
                // Writing to a string cannot fail.
                let _ = match code {
                    ..=0xff => write!(self.text, "x{code:02X}"),
                    0x100..=0xffff => write!(self.text, "u{code:04X}"),
                    _ => write!(self.text, "U{code:08X}"),
                };
                return;
            }
        };
        self.text.push(letter);
    }
}

fn needs_escape(character: char) -> bool {
    matches!(character, '"' | '\\') || is_break(character) || !is_printable(character)
}

/// The length of the first line of a literal block, whose only breaks are `\n`, U+2028 and U+2029.
fn line_length(text: &str) -> usize {
    memchr::memchr2_iter(b'\n', 0xe2, text.as_bytes())
        .find(|&at| text[at..].starts_with(is_break))
        .unwrap_or(text.len())
}
