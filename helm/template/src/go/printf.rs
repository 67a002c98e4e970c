//! Go's format strings. Mistakes in one are reported in the output, as in `%!d(string=a)`.

use super::print::{self, Printer};
use super::unicode;
use super::verb::Verb;
use crate::value::Value;

/// Go refuses widths, precisions and indexes above this.
const MAX_NUMBER: usize = 1_000_000;

/// Formats `arguments`, stopping early once the result is longer than `stop_at`.
pub(crate) fn format(pattern: &[u8], arguments: &[Value], stop_at: usize) -> Vec<u8> {
    let mut formatter = Formatter {
        out: Vec::with_capacity(pattern.len() + 64),
        rest: pattern,
        arguments,
        next: 0,
        is_reordered: false,
        has_bad_index: false,
    };
    while formatter.out.len() <= stop_at && formatter.copy_text() {
        formatter.directive(stop_at);
    }
    formatter.report_extra();
    formatter.out
}

struct Formatter<'f> {
    out: Vec<u8>,
    rest: &'f [u8],
    arguments: &'f [Value],
    next: usize,
    /// Once an index has named an argument, unused ones are not reported.
    is_reordered: bool,
    has_bad_index: bool,
}

impl Formatter<'_> {
    fn push(&mut self, text: &str) {
        self.out.extend_from_slice(text.as_bytes());
    }

    fn eat(&mut self, byte: u8) -> bool {
        self.rest
            .strip_prefix(&[byte])
            .map(|rest| self.rest = rest)
            .is_some()
    }

    /// Copies up to the next `%`, and says whether there is one.
    fn copy_text(&mut self) -> bool {
        let (text, rest) = self
            .rest
            .split_at(self.rest.iter().take_while(|&&byte| byte != b'%').count());
        self.out.extend_from_slice(text);
        self.rest = rest;
        self.eat(b'%')
    }

    fn directive(&mut self, stop_at: usize) {
        self.has_bad_index = false;
        if let ([b's' | b'v', rest @ ..], Some(Value::String(text))) =
            (self.rest, self.arguments.get(self.next))
        {
            self.out.extend_from_slice(text);
            (self.rest, self.next) = (rest, self.next + 1);
            return;
        }
        let mut verb = self.modifiers();
        let (letter, width) = unicode::decode(self.rest);
        self.rest = &self.rest[width..];
        match self.arguments.get(self.next) {
            _ if width == 0 => self.push("%!(NOVERB)"),
            _ if letter == '%' => self.push("%"),
            _ if self.has_bad_index => self.push(&format!("%!{letter}(BADINDEX)")),
            None => self.push(&format!("%!{letter}(MISSING)")),
            Some(argument) => {
                verb.letter = letter;
                if matches!(letter, 'v' | 'w') {
                    verb.go_syntax = std::mem::take(&mut verb.sharp);
                    verb.field_names = std::mem::take(&mut verb.plus);
                }
                Printer::new(&mut self.out, verb, stop_at).argument(argument);
                self.next += 1;
            }
        }
    }

    /// Reads all that stands between the `%` and the letter.
    fn modifiers(&mut self) -> Verb {
        let mut verb = Verb::PLAIN;
        while let [flag, rest @ ..] = self.rest {
            *match flag {
                b'#' => &mut verb.sharp,
                b'0' => &mut verb.zero,
                b'+' => &mut verb.plus,
                b'-' => &mut verb.minus,
                b' ' => &mut verb.space,
                _ => break,
            } = true;
            self.rest = rest;
        }

        let mut follows_index = self.index();
        if self.eat(b'*') {
            follows_index = false;
            match self.number_from_argument() {
                Some((is_negative, width)) => {
                    (verb.width, verb.minus) = (width, verb.minus || is_negative);
                }
                None => self.push("%!(BADWIDTH)"),
            }
        } else if let Some(width) = take_number(&mut self.rest) {
            verb.width = width;
            self.has_bad_index |= follows_index;
        }

        if self.rest.len() > 1 && self.eat(b'.') {
            self.has_bad_index |= follows_index;
            follows_index = self.index();
            if self.eat(b'*') {
                follows_index = false;
                match self.number_from_argument() {
                    Some((false, precision)) => verb.precision = Some(precision),
                    _ => self.push("%!(BADPREC)"),
                }
            } else {
                verb.precision = take_number(&mut self.rest).or(Some(0));
            }
        }
        if !follows_index {
            self.index();
        }
        verb
    }

    /// Follows an index such as `[2]`, and says whether there was a well-formed one.
    fn index(&mut self) -> bool {
        let is_long_enough = self.rest.len() >= 3;
        if !self.eat(b'[') {
            return false;
        }
        self.is_reordered = true;
        let Some(close) = memchr::memchr(b']', self.rest).filter(|_| is_long_enough) else {
            self.has_bad_index = true;
            return false;
        };
        let mut digits = &self.rest[..close];
        self.rest = &self.rest[close + 1..];
        let is_short = digits.len() <= 7;
        let index = take_number(&mut digits).filter(|_| digits.is_empty() && is_short);
        match index {
            Some(index) if (1..=self.arguments.len()).contains(&index) => self.next = index - 1,
            _ => self.has_bad_index = true,
        }
        index.is_some()
    }

    /// The next argument as a sign and a size, for a `*`.
    fn number_from_argument(&mut self) -> Option<(bool, usize)> {
        let argument = self.arguments.get(self.next)?.underlying();
        self.next += 1;
        let number = match *argument {
            Value::Int(number) | Value::Int64(number) => number,
            Value::Uint64(number) => number.try_into().ok()?,
            Value::Uint8(number) => number.into(),
            _ => return None,
        };
        let size = usize::try_from(number.unsigned_abs()).ok()?;
        (size <= MAX_NUMBER).then_some((number < 0, size))
    }

    fn report_extra(&mut self) {
        if self.is_reordered || self.next >= self.arguments.len() {
            return;
        }
        for (position, argument) in self.arguments[self.next..].iter().enumerate() {
            self.push(if position == 0 { "%!(EXTRA " } else { ", " });
            if !matches!(argument, Value::Nil) {
                self.push(argument.type_name());
                self.push("=");
            }
            print::write(&mut self.out, argument);
        }
        self.push(")");
    }
}

/// Takes leading digits. Too many of them swallow all the text, as in Go.
fn take_number(text: &mut &[u8]) -> Option<usize> {
    let mut number = None;
    while let [digit @ b'0'..=b'9', rest @ ..] = *text {
        if number.is_some_and(|number| number > MAX_NUMBER) {
            *text = &[];
            return None;
        }
        number = Some(number.unwrap_or(0) * 10 + usize::from(digit - b'0'));
        *text = rest;
    }
    number
}
