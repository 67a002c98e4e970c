//! Plain and quoted scalars, whose line breaks fold into spaces.

use super::structure::MAX_KEY;
use super::{Kind, Lexer, is_blank, is_separator};
use crate::scan;
use crate::yaml::error::{Error, Position};
use crate::yaml::tape::{ScalarStyle, Span};

const PLAIN: Kind = Kind::Scalar(ScalarStyle::Plain);

/// The white space between two lines of a scalar.
#[derive(Clone, Copy)]
struct Gap {
    first_break: usize,
    last_break: usize,
}

impl Lexer<'_> {
    #[inline]
    pub(super) fn plain_scalar(&mut self) -> Result<(), Error> {
        let start = self.at;
        let may_be_key = self.key_allowed;
        self.note_candidate()?;
        let end = self.plain_line();
        // Most lines start with such a key, and marking it now saves inserting later.
        if may_be_key && self.byte(0) == b':' && self.at - start <= MAX_KEY {
            self.candidate.open = false;
            if self.indent_to(start) {
                self.push(Kind::BlockMap, start, Span::default());
            }
            self.push(Kind::Key, start, Span::default());
            self.push(PLAIN, start, Span::raw(start..end));
            self.take(Kind::Colon, 1);
            return Ok(());
        }
        let from = self.cooked.len();
        while self.byte(0) == b'\n' {
            let gap = self.skip_gap(self.margin)?;
            self.key_allowed = true;
            let outdented = self.column() < self.margin && !self.in_flow();
            if outdented || self.byte(0) == b'#' || self.at_document_marker() {
                break;
            }
            let line_start = self.at;
            let line_end = self.plain_line();
            if line_end == line_start {
                break;
            }
            if self.cooked.len() == from {
                self.cooked.push_str(&self.text[start..end]);
            }
            self.fold(gap);
            self.cooked.push_str(&self.text[line_start..line_end]);
            self.key_allowed = false;
        }
        if self.cooked.len() == from {
            self.push(PLAIN, start, Span::raw(start..end));
        } else {
            self.push_cooked(PLAIN, start, from);
        }
        Ok(())
    }

    /// Moves to whatever ends a plain scalar's text on this line, and returns
    /// where that text ends without its trailing blanks.
    #[inline]
    fn plain_line(&mut self) -> usize {
        let start = self.at;
        loop {
            let rest = self.rest();
            let stop = if self.in_flow() {
                rest.iter().position(|byte| b"\n:#,?[]{}".contains(byte))
            } else {
                memchr::memchr3(b'\n', b':', b'#', rest)
            };
            self.at += stop.unwrap_or(rest.len());
            match self.byte(0) {
                b':' if !is_separator(self.byte(1)) => self.at += 1,
                b'#' if !is_blank(self.text.as_bytes()[self.at - 1]) => self.at += 1,
                _ => return self.before_blanks(start),
            }
        }
    }

    #[inline]
    fn before_blanks(&self, start: usize) -> usize {
        let line = &self.text.as_bytes()[start..self.at];
        self.at
            - line
                .iter()
                .rev()
                .take_while(|&&byte| is_blank(byte))
                .count()
    }

    /// Moves from a line break past all white space, refusing tabs left of `margin`.
    #[inline]
    fn skip_gap(&mut self, margin: usize) -> Result<Gap, Error> {
        let first_break = self.at;
        loop {
            match self.byte(0) {
                b'\n' => self.next_line(),
                b'\t' if self.column() < margin => {
                    return Err(self.fail("found a tab character that violates indentation"));
                }
                b'\t' => self.at += 1,
                _ => {
                    return Ok(Gap {
                        first_break,
                        last_break: self.line_start - 1,
                    });
                }
            }
            self.at += scan::leading_spaces(self.rest());
        }
    }

    fn fold(
        &mut self,
        Gap {
            first_break,
            last_break,
        }: Gap,
    ) {
        match self.source.break_at(first_break) {
            '\n' if first_break == last_break => self.cooked.push(' '),
            '\n' => {}
            separator => self.cooked.push(separator),
        }
        self.cook_breaks(first_break + 1, last_break + 1);
    }

    pub(super) fn quoted_scalar(&mut self) -> Result<(), Error> {
        let (offset, quote) = (self.at, self.byte(0));
        let (kind, escape) = match quote {
            b'"' => (Kind::Scalar(ScalarStyle::DoubleQuoted), b'\\'),
            _ => (Kind::Scalar(ScalarStyle::SingleQuoted), quote),
        };
        let from = self.cooked.len();
        self.at += 1;
        loop {
            if self.at_document_marker() {
                return Err(self.fail("found unexpected document indicator"));
            }
            let (start, rest) = (self.at, self.rest());
            self.at += memchr::memchr3(quote, escape, b'\n', rest).unwrap_or(rest.len());
            let run = &self.text[start..self.at];
            match (self.byte(0), self.byte(1)) {
                (0, _) => {
                    let opening = Position::of(self.text, offset);
                    return Err(self.fail("found unexpected end of stream").at(opening));
                }
                (b'\n', _) => {
                    self.cooked
                        .push_str(&self.text[start..self.before_blanks(start)]);
                    let gap = self.skip_gap(0)?;
                    self.fold(gap);
                }
                (b'\'', b'\'') => {
                    self.cooked.extend([run, "'"]);
                    self.at += 2;
                }
                (b'\\', _) => {
                    self.cooked.push_str(run);
                    self.escape()?;
                }
                _ if start == offset + 1 => {
                    self.push(kind, offset, Span::raw(start..self.at));
                    break;
                }
                _ => {
                    self.cooked.push_str(run);
                    self.push_cooked(kind, offset, from);
                    break;
                }
            }
        }
        self.at += 1;
        Ok(())
    }

    fn escape(&mut self) -> Result<(), Error> {
        let character = match self.byte(1) {
            b'\n' => {
                self.at += 1;
                let gap = self.skip_gap(0)?;
                self.cook_breaks(gap.first_break + 1, gap.last_break + 1);
                return Ok(());
            }
            b'0' => '\0',
            b'a' => '\x07',
            b'b' => '\x08',
            b't' => '\t',
            b'n' => '\n',
            b'v' => '\x0b',
            b'f' => '\x0c',
            b'r' => '\r',
            b'e' => '\x1b',
            b'N' => '\u{85}',
            b'_' => '\u{a0}',
            b'L' => '\u{2028}',
            b'P' => '\u{2029}',
            // Unlike YAML, go-yaml has `\'` and lacks `\/`.
            itself @ (b' ' | b'\t' | b'"' | b'\'' | b'\\') => char::from(itself),
            b'x' => self.code_point(2)?,
            b'u' => self.code_point(4)?,
            b'U' => self.code_point(8)?,
            _ => return Err(self.fail("found unknown escape character")),
        };
        self.cooked.push(character);
        self.at += 2;
        Ok(())
    }

    fn code_point(&mut self, digits: usize) -> Result<char, Error> {
        let code = (2..2 + digits)
            .try_fold(0, |code, ahead| {
                Some(code << 4 | char::from(self.byte(ahead)).to_digit(16)?)
            })
            .ok_or_else(|| self.fail("did not find expected hexdecimal number"))?;
        let character = char::from_u32(code)
            .ok_or_else(|| self.fail("found invalid Unicode character escape code"))?;
        self.at += digits;
        Ok(character)
    }
}
