//! Prints a node as Go's `%#v` prints go-yaml's value for it, for error messages.

use std::fmt::{self, Display, Formatter, Write};

use crate::unicode::is_printable;

use super::document::{Items, Node, Syntax};
use super::meaning::{Scalar, assignments, keep_last_by_key};
use crate::float;

pub(super) struct GoSyntax<'d>(pub Node<'d>);

impl Display for GoSyntax<'_> {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        write_node(out, self.0, 0)
    }
}

/// A message that goes deeper helps nobody, and formatting is hungry for stack.
const MAX_SHOWN_DEPTH: usize = 32;

fn write_node(out: &mut Formatter<'_>, node: Node<'_>, depth: usize) -> fmt::Result {
    match node.target().syntax() {
        _ if depth > MAX_SHOWN_DEPTH => out.write_str("..."),
        Syntax::List(items) => {
            out.write_str("[]interface {}{")?;
            for (index, item) in items.enumerate() {
                out.write_str(if index > 0 { ", " } else { "" })?;
                write_node(out, item, depth + 1)?;
            }
            out.write_char('}')
        }
        Syntax::Map(children) => {
            out.write_str("map[interface {}]interface {}{")?;
            for (index, (_, (key, value))) in sorted(children).into_iter().enumerate() {
                out.write_str(if index > 0 { ", " } else { "" })?;
                write_node(out, key, depth + 1)?;
                out.write_char(':')?;
                write_node(out, value, depth + 1)?;
            }
            out.write_char('}')
        }
        _ => match node.scalar().unwrap_or(Scalar::Null) {
            Scalar::Null if depth == 0 => out.write_str("<nil>"),
            Scalar::Null => out.write_str("interface {}(nil)"),
            Scalar::Bool(value) => write!(out, "{value}"),
            Scalar::Int(value) => write!(out, "{value}"),
            Scalar::Uint(value) => write!(out, "{value:#x}"),
            Scalar::Float(value) => out.write_str(&float::shortest(value)),
            Scalar::Str(text) => write_quoted(out, &text),
        },
    }
}

fn sorted(children: Items<'_>) -> Vec<(Option<&str>, (Node<'_>, Node<'_>))> {
    let mut entries = Vec::new();
    // A bad merge only cuts the message short.
    let _ = assignments(children, &mut |key, value| {
        entries.push((key.text(), (key, value)));
        Ok(())
    });
    keep_last_by_key(&mut entries);
    entries
}

fn write_quoted(out: &mut Formatter<'_>, text: &str) -> fmt::Result {
    out.write_char('"')?;
    for character in text.chars() {
        let code = u32::from(character);
        match character {
            '"' | '\\' => write!(out, "\\{character}")?,
            '\x07'..='\r' => write!(out, "\\{}", char::from(b"abtnvfr"[code as usize - 7]))?,
            ..' ' | '\x7f' => write!(out, "\\x{code:02x}")?,
            _ if is_printable(character) => out.write_char(character)?,
            ..='\u{ffff}' => write!(out, "\\u{code:04x}")?,
            _ => write!(out, "\\U{code:08x}")?,
        }
    }
    out.write_char('"')
}
