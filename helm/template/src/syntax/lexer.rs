//! Cuts template source into text and the tokens of actions.

use std::sync::LazyLock;

use memchr::memmem::{self, Finder};

use super::{Parsed, Span, narrow, refuse};
use crate::go::{quote, unicode};

static OPENING: LazyLock<Finder<'static>> = LazyLock::new(|| Finder::new(b"{{"));

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Kind {
    #[default]
    Eof,
    Text,
    Open,
    Close,
    LeftParen,
    RightParen,
    Pipe,
    Comma,
    Assign,
    Declare,
    /// Punctuation with no meaning.
    Stray,
    Dot,
    Field,
    Variable,
    Identifier,
    String,
    Char,
    Number,
    Bool,
    Nil,
    Keyword(Keyword),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Keyword {
    Block,
    Break,
    Continue,
    Define,
    Else,
    End,
    If,
    Range,
    Template,
    With,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Token {
    pub kind: Kind,
    pub text: Span,
    /// Space separates `.a .b`, two operands, from `.a.b`, one.
    pub follows_space: bool,
}

#[derive(Clone)]
pub(super) struct Lexer<'s> {
    source: &'s [u8],
    position: usize,
    /// The offset of the `{{` that is open.
    action: Option<usize>,
    open_parens: usize,
}

impl<'s> Lexer<'s> {
    pub fn new(source: &'s [u8]) -> Self {
        Self {
            source,
            position: 0,
            action: None,
            open_parens: 0,
        }
    }

    #[inline]
    pub fn next_token(&mut self) -> Parsed<Token> {
        match self.action {
            Some(opened) => self.action_token(opened),
            None => self.text_token(),
        }
    }

    fn rest(&self) -> &'s [u8] {
        &self.source[self.position..]
    }

    fn text_token(&mut self) -> Parsed<Token> {
        let token = |kind, start, end| {
            Ok(Token {
                kind,
                text: Span::new(start, end),
                follows_space: false,
            })
        };
        loop {
            let (start, rest) = (self.position, self.rest());
            let found = if rest.starts_with(b"{{") {
                Some(0)
            } else {
                OPENING.find(rest)
            };
            let Some(length) = found else {
                self.position = self.source.len();
                return token(
                    if rest.is_empty() {
                        Kind::Eof
                    } else {
                        Kind::Text
                    },
                    start,
                    self.position,
                );
            };
            let opening = start + length;
            let trims = matches!(rest[length + 2..], [b'-', next, ..] if is_space(next));
            let trimmed = if trims {
                rest[..length]
                    .iter()
                    .rev()
                    .take_while(|&&b| is_space(b))
                    .count()
            } else {
                0
            };
            if trimmed < length {
                self.position = opening;
                return token(Kind::Text, start, opening - trimmed);
            }
            self.position = opening + if trims { 4 } else { 2 };
            if !self.rest().starts_with(b"/*") {
                self.action = Some(opening);
                return token(Kind::Open, opening, opening + 2);
            }
            self.skip_comment()?;
        }
    }

    fn skip_comment(&mut self) -> Parsed<()> {
        let start = narrow(self.position);
        let Some(length) = memmem::find(&self.rest()[2..], b"*/") else {
            return refuse(start, "unclosed comment");
        };
        self.position += length + 4;
        match self.rest() {
            [b'}', b'}', ..] => self.position += 2,
            [space, b'-', b'}', b'}', ..] if is_space(*space) => {
                self.position += 4;
                self.skip(is_space);
            }
            _ => return refuse(start, "comment ends before closing delimiter"),
        }
        Ok(())
    }

    fn action_token(&mut self, opened: usize) -> Parsed<Token> {
        let follows_space = self.skip(is_space) > 0;
        let start = self.position;
        let kind = match self.rest() {
            [] => return refuse(narrow(opened), "unclosed action"),
            [b'}', b'}', ..] => return self.close(false),
            [b'-', b'}', b'}', ..] if follows_space => return self.close(true),
            [b'.', b'0'..=b'9', ..] | [b'+' | b'-' | b'0'..=b'9', ..] => self.number()?,
            [b'.', ..] => {
                self.position += 1;
                if self.name()?.is_empty() {
                    Kind::Dot
                } else {
                    Kind::Field
                }
            }
            [b'$', ..] => {
                self.position += 1;
                self.name().map(|_| Kind::Variable)?
            }
            [b'"', ..] => self
                .quoted(b'"', "unterminated quoted string")
                .map(|()| Kind::String)?,
            [b'\'', ..] => self
                .quoted(b'\'', "unterminated character constant")
                .map(|()| Kind::Char)?,
            [b'`', rest @ ..] => match memchr::memchr(b'`', rest) {
                Some(length) => self.take(length + 2, Kind::String),
                None => return refuse(narrow(start), "unterminated raw quoted string"),
            },
            [b':', b'=', ..] => self.take(2, Kind::Declare),
            [b':', ..] => return refuse(narrow(start), "expected :="),
            [b'=', ..] => self.take(1, Kind::Assign),
            [b'|', ..] => self.take(1, Kind::Pipe),
            [b',', ..] => self.take(1, Kind::Comma),
            [b'(', ..] => {
                self.open_parens += 1;
                self.take(1, Kind::LeftParen)
            }
            [b')', ..] if self.open_parens == 0 => {
                return refuse(narrow(start), "unexpected right paren");
            }
            [b')', ..] => {
                self.open_parens -= 1;
                self.take(1, Kind::RightParen)
            }
            rest if name_character(rest).is_some() => word(self.name()?),
            [byte, ..] if byte.is_ascii_graphic() => self.take(1, Kind::Stray),
            _ => return self.bad_character("unrecognized character in action:"),
        };
        Ok(Token {
            kind,
            text: Span::new(start, self.position),
            follows_space,
        })
    }

    fn take(&mut self, length: usize, kind: Kind) -> Kind {
        self.position += length;
        kind
    }

    #[inline]
    fn skip(&mut self, wanted: impl Fn(u8) -> bool) -> usize {
        let length = self.rest().iter().take_while(|&&byte| wanted(byte)).count();
        self.position += length;
        length
    }

    fn skip_one(&mut self, wanted: &[u8]) -> bool {
        let found = self
            .rest()
            .first()
            .is_some_and(|byte| wanted.contains(byte));
        self.position += usize::from(found);
        found
    }

    fn close(&mut self, trims: bool) -> Parsed<Token> {
        if self.open_parens > 0 {
            return refuse(narrow(self.position), "unclosed left paren");
        }
        self.position += 2 + usize::from(trims);
        let text = Span::new(self.position - 2, self.position);
        if trims {
            self.skip(is_space);
        }
        self.action = None;
        Ok(Token {
            kind: Kind::Close,
            text,
            follows_space: false,
        })
    }

    #[inline]
    fn name(&mut self) -> Parsed<&'s [u8]> {
        let start = self.position;
        self.skip(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        while let Some(width) = name_character(self.rest()) {
            self.position += width;
        }
        match self.rest() {
            [] | [b'.' | b',' | b'|' | b':' | b'(' | b')', ..] | [b'}', b'}', ..] => {}
            [byte, ..] if is_space(*byte) => {}
            _ => return self.bad_character("bad character"),
        }
        Ok(&self.source[start..self.position])
    }

    #[cold]
    fn bad_character<T>(&self, complaint: &str) -> Parsed<T> {
        let (character, _) = unicode::decode(self.rest());
        let shown = if unicode::is_printable(character) {
            format!(" '{character}'")
        } else {
            String::new()
        };
        refuse(
            narrow(self.position),
            format!("{complaint} U+{:04X}{shown}", u32::from(character)),
        )
    }

    fn quoted(&mut self, quote: u8, unterminated: &str) -> Parsed<()> {
        let start = self.position;
        self.position += 1;
        loop {
            self.skip(|byte| byte != quote && byte != b'\\' && byte != b'\n');
            match self.rest() {
                [b'\\', escaped, ..] if *escaped != b'\n' => self.position += 2,
                [byte, ..] if *byte == quote => {
                    self.position += 1;
                    return Ok(());
                }
                _ => return refuse(narrow(start), unterminated),
            }
        }
    }

    /// Finds the end of a real or complex number. Whether it has a value is the parser's concern.
    fn number(&mut self) -> Parsed<Kind> {
        let start = self.position;
        let mut is_whole_word = self.real_or_imaginary();
        if is_whole_word && matches!(self.rest(), [b'+' | b'-', ..]) {
            is_whole_word = self.real_or_imaginary() && self.source[self.position - 1] == b'i';
        }
        if is_whole_word {
            return Ok(Kind::Number);
        }
        let text = quote::quoted(&self.source[start..self.position]);
        refuse(narrow(start), format!("bad number syntax: {text}"))
    }

    fn real_or_imaginary(&mut self) -> bool {
        self.skip_one(b"+-");
        let (radix, exponent_marks): (u32, &[u8]) = match self.rest() {
            [b'0', b'x' | b'X', ..] => (16, b"pP"),
            [b'0', b'o' | b'O', ..] => (8, b""),
            [b'0', b'b' | b'B', ..] => (2, b""),
            _ => (10, b"eE"),
        };
        if radix != 10 {
            self.position += 2;
        }
        let digits = |radix| move |byte| byte == b'_' || char::from(byte).is_digit(radix);
        self.skip(digits(radix));
        if self.skip_one(b".") {
            self.skip(digits(radix));
        }
        if self.skip_one(exponent_marks) {
            self.skip_one(b"+-");
            self.skip(digits(10));
        }
        self.skip_one(b"i");
        let run_on = name_character(self.rest());
        self.position += run_on.unwrap_or(0);
        run_on.is_none()
    }
}

#[inline]
fn is_space(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\r' | b'\n')
}

/// The width of the first character, if names may contain it.
#[inline]
fn name_character(text: &[u8]) -> Option<usize> {
    let first = *text.first()?;
    if first.is_ascii() {
        return (first.is_ascii_alphanumeric() || first == b'_').then_some(1);
    }
    let (character, width) = unicode::decode(text);
    (unicode::is_letter(character) || unicode::is_digit(character)).then_some(width)
}

fn word(text: &[u8]) -> Kind {
    Kind::Keyword(match text {
        b"block" => Keyword::Block,
        b"break" => Keyword::Break,
        b"continue" => Keyword::Continue,
        b"define" => Keyword::Define,
        b"else" => Keyword::Else,
        b"end" => Keyword::End,
        b"if" => Keyword::If,
        b"range" => Keyword::Range,
        b"template" => Keyword::Template,
        b"with" => Keyword::With,
        b"nil" => return Kind::Nil,
        b"true" | b"false" => return Kind::Bool,
        _ => return Kind::Identifier,
    })
}
