//! JSON as Go's `encoding/json` writes it.

mod formatter;

use std::io;

use serde::Serialize;

use self::formatter::GoFormatter;
use crate::scan::{ControlsAnd, push_spaces};
use crate::view::{check_depth, check_size};
use crate::{Shape, View, WriteError, float};

/// The layout and escaping of JSON text.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Style {
    /// One element a line, indented by two spaces.
    pub indent: bool,
    /// Write `<`, `>` and `&` as `\u` escapes.
    pub escape_html: bool,
}

impl Style {
    /// As `json.Marshal`.
    pub const COMPACT: Self = Self {
        indent: false,
        escape_html: true,
    };
    /// As `json.MarshalIndent` with two spaces.
    pub const PRETTY: Self = Self {
        indent: true,
        escape_html: true,
    };
    /// Compact, with HTML escaping turned off.
    pub const RAW: Self = Self {
        indent: false,
        escape_html: false,
    };
}

/// Writes a value, with map keys in byte order and no final newline.
pub fn to_string(value: &impl View, style: Style) -> Result<String, WriteError> {
    let mut writer = Writer {
        out: String::new(),
        style,
        depth: 0,
    };
    writer.value(value)?;
    Ok(writer.out)
}

/// Writes any serde value. Fields and keys keep the order that it gives them.
pub fn serialize<T: Serialize + ?Sized>(value: &T, style: Style) -> serde_json::Result<Vec<u8>> {
    let mut out = Vec::new();
    serialize_into(&mut out, value, style)?;
    Ok(out)
}

/// As [`serialize`], into a writer. It makes many small writes.
pub fn serialize_into<T: Serialize + ?Sized>(
    out: impl io::Write,
    value: &T,
    style: Style,
) -> serde_json::Result<()> {
    value.serialize(&mut serde_json::Serializer::with_formatter(
        out,
        GoFormatter::new(style),
    ))
}

/// Appends a string literal.
pub(crate) fn push_string(out: &mut String, bytes: &[u8], escape_html: bool) {
    out.push('"');
    if let Ok(text) = str::from_utf8(bytes) {
        push_escaped(out, text, escape_html);
    } else {
        for chunk in bytes.utf8_chunks() {
            push_escaped(out, chunk.valid(), escape_html);
            out.extend(chunk.invalid().iter().map(|_| "\\ufffd"));
        }
    }
    out.push('"');
}

fn push_escaped(out: &mut String, mut text: &str, escape_html: bool) {
    while let Some((before, escape, after)) = split_at_escape(text, escape_html) {
        out.push_str(before);
        out.push_str(escape);
        text = after;
    }
    out.push_str(text);
}

/// Splits around the first character that Go escapes, and gives its escape.
fn split_at_escape(text: &str, escape_html: bool) -> Option<(&str, &'static str, &str)> {
    const CONTROLS: [&str; 32] = [
        "\\u0000", "\\u0001", "\\u0002", "\\u0003", "\\u0004", "\\u0005", "\\u0006", "\\u0007",
        "\\b", "\\t", "\\n", "\\u000b", "\\f", "\\r", "\\u000e", "\\u000f", "\\u0010", "\\u0011",
        "\\u0012", "\\u0013", "\\u0014", "\\u0015", "\\u0016", "\\u0017", "\\u0018", "\\u0019",
        "\\u001a", "\\u001b", "\\u001c", "\\u001d", "\\u001e", "\\u001f",
    ];
    static NOTABLE: ControlsAnd<6> = ControlsAnd::new(*b"\"\\<>&\xe2", 0xff);
    let mut at = 0;
    loop {
        at += NOTABLE.find(&text.as_bytes()[at..])?;
        let (escape, width) = match text.as_bytes()[at..] {
            [control @ ..0x20, ..] => (CONTROLS[usize::from(control)], 1),
            [b'"', ..] => ("\\\"", 1),
            [b'\\', ..] => ("\\\\", 1),
            [b'<', ..] if escape_html => ("\\u003c", 1),
            [b'>', ..] if escape_html => ("\\u003e", 1),
            [b'&', ..] if escape_html => ("\\u0026", 1),
            [0xe2, 0x80, 0xa8, ..] => ("\\u2028", 3),
            [0xe2, 0x80, 0xa9, ..] => ("\\u2029", 3),
            _ => {
                at += 1;
                continue;
            }
        };
        return Some((&text[..at], escape, &text[at + width..]));
    }
}

struct Writer {
    out: String,
    style: Style,
    depth: usize,
}

impl Writer {
    fn value<V: View>(&mut self, value: &V) -> Result<(), WriteError> {
        value.view(|shape| match shape {
            Shape::List(items) => self.list(items),
            Shape::Map(mut entries) => {
                entries.sort_unstable_by_key(|(key, _)| *key);
                self.object(&entries)
            }
            Shape::Struct(fields) => self.object(&fields),
            scalar => self.scalar(&scalar),
        })
    }

    fn scalar<V>(&mut self, shape: &Shape<'_, V>) -> Result<(), WriteError> {
        match *shape {
            Shape::Bool(value) => self.out.push_str(if value { "true" } else { "false" }),
            Shape::Int(value) => self.out.push_str(&value.to_string()),
            Shape::Uint(value) => self.out.push_str(&value.to_string()),
            Shape::Float(value) if value.is_finite() => self.out.push_str(&float::json(value)),
            Shape::Float(value) => return Err(WriteError::NonFinite(value)),
            Shape::Str(bytes) => push_string(&mut self.out, bytes, self.style.escape_html),
            Shape::Timestamp(text) => push_string(&mut self.out, text.as_bytes(), false),
            _ => self.out.push_str("null"),
        }
        check_size(self.out.len())
    }

    fn list<V: View>(&mut self, items: &[V]) -> Result<(), WriteError> {
        self.open('[')?;
        for (index, item) in items.iter().enumerate() {
            self.separate(index);
            self.value(item)?;
        }
        self.close(']', items.is_empty())
    }

    fn object<V: View>(&mut self, entries: &[(&[u8], &V)]) -> Result<(), WriteError> {
        self.open('{')?;
        for (index, (key, value)) in entries.iter().enumerate() {
            self.separate(index);
            push_string(&mut self.out, key, self.style.escape_html);
            self.out
                .push_str(if self.style.indent { ": " } else { ":" });
            self.value(*value)?;
        }
        self.close('}', entries.is_empty())
    }

    fn open(&mut self, bracket: char) -> Result<(), WriteError> {
        check_depth(self.depth)?;
        self.depth += 1;
        self.out.push(bracket);
        check_size(self.out.len())
    }

    fn separate(&mut self, index: usize) {
        if index > 0 {
            self.out.push(',');
        }
        self.new_line();
    }

    fn close(&mut self, bracket: char, empty: bool) -> Result<(), WriteError> {
        self.depth -= 1;
        if !empty {
            self.new_line();
        }
        self.out.push(bracket);
        check_size(self.out.len())
    }

    fn new_line(&mut self) {
        if self.style.indent {
            self.out.push('\n');
            push_spaces(&mut self.out, 2 * self.depth);
        }
    }
}
