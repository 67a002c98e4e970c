//! Reads JSON as Go does. `fromJson` hands its error messages to the chart, so they match too.

use super::{quote, unicode};
use crate::limits::with_small_stack;
use crate::value::{Map, Str, Value};

const MAX_DEPTH: usize = 10_000;

/// A document that is well formed.
pub(crate) struct Decoded {
    pub value: Value,
    /// Go reads a number that is too large as nil, and reports the first at the end.
    pub overflow: Option<String>,
}

pub(crate) fn decode(text: &[u8]) -> Result<Decoded, String> {
    let mut reader = Reader {
        rest: text,
        overflow: None,
    };
    let value = reader.value(0)?;
    if reader.peek_past_space().is_some() {
        return Err(reader.complain("after top-level value"));
    }
    Ok(Decoded {
        value,
        overflow: reader.overflow,
    })
}

struct Reader<'t> {
    rest: &'t [u8],
    overflow: Option<String>,
}

impl Reader<'_> {
    fn peek_past_space(&mut self) -> Option<u8> {
        while let [b' ' | b'\t' | b'\r' | b'\n', rest @ ..] = self.rest {
            self.rest = rest;
        }
        self.rest.first().copied()
    }

    fn eat(&mut self, any_of: &[u8]) -> bool {
        let found = self.rest.first().is_some_and(|byte| any_of.contains(byte));
        self.rest = &self.rest[usize::from(found)..];
        found
    }

    fn eat_past_space(&mut self, byte: u8) -> bool {
        self.peek_past_space();
        self.eat(&[byte])
    }

    fn complain(&self, context: &str) -> String {
        if self.rest.is_empty() {
            return "unexpected end of JSON input".to_owned();
        }
        self.complain_within_token(context)
    }

    /// Go feeds its scanner a space at the end of the input, which an unfinished token refuses.
    fn complain_within_token(&self, context: &str) -> String {
        let character = char::from(self.rest.first().copied().unwrap_or(b' '));
        let mut shown = Vec::new();
        quote::write(&mut shown, character.to_string().as_bytes(), b'\'', false);
        format!("invalid character {} {context}", Str::from(shown))
    }

    fn value(&mut self, depth: usize) -> Result<Value, String> {
        match self.peek_past_space() {
            Some(b'{' | b'[') if depth == MAX_DEPTH => Err(self.complain("exceeded max depth")),
            Some(b'{') => with_small_stack(|| self.object(depth + 1)),
            Some(b'[') => with_small_stack(|| self.array(depth + 1)),
            Some(b'"') => self.string().map(Value::String),
            Some(b'-' | b'0'..=b'9') => self.number(),
            Some(b't') => self.word("true", Value::Bool(true)),
            Some(b'f') => self.word("false", Value::Bool(false)),
            Some(b'n') => self.word("null", Value::Nil),
            _ => Err(self.complain("looking for beginning of value")),
        }
    }

    fn word(&mut self, word: &str, value: Value) -> Result<Value, String> {
        match word
            .bytes()
            .find(|&letter| !self.eat(&[letter]))
            .map(char::from)
        {
            Some(letter) => {
                Err(self
                    .complain_within_token(&format!("in literal {word} (expecting '{letter}')")))
            }
            None => Ok(value),
        }
    }

    /// Reads the members between an opening bracket and `close`.
    fn members(
        &mut self,
        close: u8,
        after_member: &str,
        mut member: impl FnMut(&mut Self) -> Result<(), String>,
    ) -> Result<(), String> {
        self.rest = &self.rest[1..];
        if self.eat_past_space(close) {
            return Ok(());
        }
        loop {
            member(self)?;
            if self.eat_past_space(close) {
                return Ok(());
            }
            if !self.eat(b",") {
                return Err(self.complain(after_member));
            }
        }
    }

    fn object(&mut self, depth: usize) -> Result<Value, String> {
        let map = Map::new();
        self.members(b'}', "after object key:value pair", |this| {
            if this.peek_past_space() != Some(b'"') {
                return Err(this.complain("looking for beginning of object key string"));
            }
            let key = this.string()?;
            if !this.eat_past_space(b':') {
                return Err(this.complain("after object key"));
            }
            this.value(depth).map(|value| map.insert(key, value))
        })?;
        Ok(map.into())
    }

    fn array(&mut self, depth: usize) -> Result<Value, String> {
        let mut items = Vec::new();
        self.members(b']', "after array element", |this| {
            this.value(depth).map(|item| items.push(item))
        })?;
        Ok(Value::List(items.into_iter().collect()))
    }

    fn digits(&mut self, context: &str) -> Result<(), String> {
        let count = self
            .rest
            .iter()
            .take_while(|byte| byte.is_ascii_digit())
            .count();
        self.rest = &self.rest[count..];
        if count == 0 {
            Err(self.complain_within_token(context))
        } else {
            Ok(())
        }
    }

    fn number(&mut self) -> Result<Value, String> {
        let start = self.rest;
        self.eat(b"-");
        if !self.eat(b"0") {
            self.digits("in numeric literal")?;
        }
        if self.eat(b".") {
            self.digits("after decimal point in numeric literal")?;
        }
        if self.eat(b"eE") {
            self.eat(b"+-");
            self.digits("in exponent of numeric literal")?;
        }
        let text = String::from_utf8_lossy(&start[..start.len() - self.rest.len()]);
        Ok(super::number::parse_float(&text).map_or_else(
            || {
                let complaint = || {
                    format!("json: cannot unmarshal number {text} into Go value of type float64")
                };
                self.overflow.get_or_insert_with(complaint);
                Value::Nil
            },
            Value::Float,
        ))
    }

    fn string(&mut self) -> Result<Str, String> {
        self.rest = &self.rest[1..];
        let mut text = Vec::new();
        loop {
            let is_plain =
                |byte: &&u8| matches!(**byte, b' '..=0x7F) && !matches!(**byte, b'"' | b'\\');
            let (plain, rest) = self
                .rest
                .split_at(self.rest.iter().take_while(is_plain).count());
            text.extend_from_slice(plain);
            self.rest = rest;
            let character = match rest {
                _ if self.eat(b"\"") => return Ok(text.into()),
                _ if self.eat(b"\\") => self.escape()?,
                [] | [..0x80, ..] => return Err(self.complain("in string literal")),
                _ => {
                    let (character, width) = unicode::decode(rest);
                    self.rest = &rest[width..];
                    character
                }
            };
            unicode::push(&mut text, character);
        }
    }

    fn escape(&mut self) -> Result<char, String> {
        let letter = self.rest.first().copied().unwrap_or_default();
        if self.eat(b"\"\\/bfnrt") {
            return Ok(char::from(quote::control_named(letter).unwrap_or(letter)));
        }
        if !self.eat(b"u") {
            return Err(self.complain_within_token("in string escape code"));
        }
        let first = self.code_unit()?;
        let mut ahead = Self {
            rest: self.rest,
            overflow: None,
        };
        if (0xD800..0xDC00).contains(&first)
            && ahead.eat(b"\\")
            && ahead.eat(b"u")
            && let Ok(second) = ahead.code_unit()
            && let Some(Ok(character)) = char::decode_utf16([first, second]).next()
        {
            self.rest = ahead.rest;
            return Ok(character);
        }
        Ok(char::from_u32(first.into()).unwrap_or(char::REPLACEMENT_CHARACTER))
    }

    fn code_unit(&mut self) -> Result<u16, String> {
        let start = self.rest;
        if !(0..4).all(|_| self.eat(b"0123456789abcdefABCDEF")) {
            return Err(self.complain_within_token("in \\u hexadecimal character escape"));
        }
        Ok(u16::from_str_radix(&String::from_utf8_lossy(&start[..4]), 16).unwrap_or_default())
    }
}
