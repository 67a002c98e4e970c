//! Writes block YAML byte for byte as go-yaml does, in each way that Helm and Flux use it.

mod order;
mod page;
mod style;

use std::borrow::Cow;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use self::page::Page;
use self::style::Analysis;
use super::document::{Document, Syntax};
use super::resolve::{Dialect, spell_non_finite};
use crate::view::{check_depth, check_size, replace_invalid};
use crate::{Shape, View, WriteError, float, json};

/// Writes as sigs.k8s.io/yaml's `Marshal`, which is Helm's `toYaml` plus a final newline.
pub fn to_string(value: &impl View) -> Result<String, WriteError> {
    write(value, Flavour::Kubernetes)
}

/// Writes as yaml.v3 with an indent of 2, which is Helm's `toYamlPretty` plus a final newline.
pub fn to_string_pretty(value: &impl View) -> Result<String, WriteError> {
    write(value, Flavour::Pretty)
}

/// Writes an object as it stands after Kustomize has printed it and Helm has
/// reprinted it: as [`to_string`], but with no long line folded. Every string keeps its value,
/// where Kustomize changes or refuses those with control characters.
pub fn to_string_kustomized(value: &impl View) -> Result<String, WriteError> {
    write(value, Flavour::Kustomized)
}

/// Writes the text that Flux hashes for a `configDigest`. No values give no text.
pub fn to_digest_form(value: &impl View) -> Result<String, WriteError> {
    let empty = value.view(|shape| match shape {
        Shape::Null => true,
        Shape::Map(entries) => entries.is_empty(),
        _ => false,
    });
    if empty {
        Ok(String::new())
    } else {
        write(value, Flavour::Digest)
    }
}

fn write(value: &impl View, flavour: Flavour) -> Result<String, WriteError> {
    let folds = matches!(flavour, Flavour::Kubernetes | Flavour::Digest);
    let mut writer = Writer {
        page: Page::new(folds),
        flavour,
        depth: 0,
    };
    writer.value(value, Slot::Root)?;
    writer.page.new_line(0);
    Ok(writer.page.into_text())
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Flavour {
    Kubernetes,
    Kustomized,
    Digest,
    Pretty,
}

impl Flavour {
    fn dialect(self) -> Dialect {
        if self == Self::Pretty {
            Dialect::V3
        } else {
            Dialect::V2
        }
    }
}

/// What the line holds before a value, with the indent of the enclosing collection.
#[derive(Clone, Copy)]
enum Slot {
    Root,
    /// `-`, or the `?` or `:` of a long key. A collection starts on the same line.
    AfterIndicator(usize),
    /// `key:`. A collection starts on the next line.
    AfterKey(usize),
}

impl Slot {
    /// The indent of a scalar's later lines.
    fn scalar_indent(self) -> usize {
        match self {
            Self::Root => 2,
            Self::AfterIndicator(indent) | Self::AfterKey(indent) => indent + 2,
        }
    }
}

/// A string as it will be written.
struct Text<'a> {
    text: Cow<'a, str>,
    /// It was not UTF-8, and `text` is its base64.
    binary: bool,
}

const BINARY_TAG: &str = "!!binary";

/// Longer keys are written after a `?`.
const MAX_SHORT_KEY: usize = 128;

struct Writer {
    page: Page,
    flavour: Flavour,
    depth: usize,
}

impl Writer {
    fn value<V: View>(&mut self, value: &V, slot: Slot) -> Result<(), WriteError> {
        let pretty = self.flavour == Flavour::Pretty;
        let visit = |shape: Shape<'_, V>| match shape {
            Shape::List(items) if !items.is_empty() => self.list(items, slot),
            Shape::Map(entries) if !entries.is_empty() => self.map(&entries, true, slot),
            Shape::Struct(fields) if !fields.is_empty() => self.map(&fields, !pretty, slot),
            leaf => self.leaf(&leaf, slot),
        };
        if pretty {
            value.view_reflected(visit)
        } else {
            value.view(visit)
        }
    }

    fn leaf<V>(&mut self, shape: &Shape<'_, V>, slot: Slot) -> Result<(), WriteError> {
        if !matches!(slot, Slot::Root) {
            self.page.push(" ");
        }
        match *shape {
            Shape::Null => self.page.push("null"),
            Shape::Bool(value) => self.page.push(if value { "true" } else { "false" }),
            Shape::Int(value) => self.page.push(&value.to_string()),
            Shape::Uint(value) => self.page.push(&value.to_string()),
            Shape::Float(value) => self.page.push(&self.float(value)?),
            Shape::Timestamp(text) if self.flavour == Flavour::Pretty => self.page.push(text),
            Shape::Timestamp(text) => self.string_value(text.as_bytes(), slot)?,
            Shape::Str(bytes) => self.string_value(bytes, slot)?,
            Shape::List(_) => check_depth(self.depth).map(|()| self.page.push("[]"))?,
            Shape::Map(_) | Shape::Struct(_) => {
                check_depth(self.depth).map(|()| self.page.push("{}"))?;
            }
        }
        check_size(self.page.len())
    }

    fn string_value(&mut self, bytes: &[u8], slot: Slot) -> Result<(), WriteError> {
        let text = self.text(bytes, false)?;
        self.string(&text, Analysis::of(&text.text), Some(slot.scalar_indent()))
    }

    fn list<V: View>(&mut self, items: &[V], slot: Slot) -> Result<(), WriteError> {
        let indent = self.open(slot, self.flavour == Flavour::Pretty)?;
        for (index, item) in items.iter().enumerate() {
            if index > 0 {
                self.page.new_line(indent);
            }
            self.page.push("-");
            self.value(item, Slot::AfterIndicator(indent))?;
        }
        self.depth -= 1;
        Ok(())
    }

    fn map<V: View>(
        &mut self,
        entries: &[(&[u8], &V)],
        sort: bool,
        slot: Slot,
    ) -> Result<(), WriteError> {
        let indent = self.open(slot, true)?;
        for (index, (key, position)) in self.keys(entries, sort)?.iter().enumerate() {
            if index > 0 {
                self.page.new_line(indent);
            }
            let slot = self.key(key, indent)?;
            self.value(entries[*position].1, slot)?;
        }
        self.depth -= 1;
        Ok(())
    }

    /// Moves to where a collection's first child goes, and returns its indent.
    fn open(&mut self, slot: Slot, indent_under_key: bool) -> Result<usize, WriteError> {
        check_depth(self.depth)?;
        check_size(self.page.len())?;
        self.depth += 1;
        Ok(match slot {
            Slot::Root => 0,
            Slot::AfterIndicator(outer) => {
                self.page.push(" ");
                outer + 2
            }
            Slot::AfterKey(outer) => {
                let indent = if indent_under_key { outer + 2 } else { outer };
                self.page.new_line(indent);
                indent
            }
        })
    }

    /// The keys in writing order, each with its position in `entries`.
    fn keys<'a, V>(
        &self,
        entries: &[(&'a [u8], V)],
        sort: bool,
    ) -> Result<Vec<(Text<'a>, usize)>, WriteError> {
        let mut keys = Vec::with_capacity(entries.len());
        for (position, (key, _)) in entries.iter().enumerate() {
            keys.push((self.text(key, true)?, position));
        }
        if sort {
            keys.sort_unstable_by_key(|(_, position)| entries[*position].0);
        }
        if sort && self.flavour != Flavour::Digest {
            let dialect = self.flavour.dialect();
            order::sort(&mut keys, &|left, right| {
                order::precedes(&left.0.text, &right.0.text, dialect)
            });
        }
        Ok(keys)
    }

    fn key(&mut self, key: &Text<'_>, indent: usize) -> Result<Slot, WriteError> {
        let analysis = Analysis::of(&key.text);
        let length = key.text.len() + if key.binary { BINARY_TAG.len() } else { 0 };
        if length <= MAX_SHORT_KEY && !analysis.has_break {
            self.string(key, analysis, None)?;
            self.page.push(":");
            return Ok(Slot::AfterKey(indent));
        }
        self.page.push("? ");
        self.string(key, analysis, Some(indent + 2))?;
        self.page.new_line(indent);
        self.page.push(":");
        Ok(Slot::AfterIndicator(indent))
    }

    /// Writes a string. With no indent for later lines, it stays on one.
    fn string(
        &mut self,
        text: &Text<'_>,
        analysis: Analysis,
        indent: Option<usize>,
    ) -> Result<(), WriteError> {
        if text.binary {
            self.page.push(BINARY_TAG);
            self.page.push(" ");
        }
        let style = analysis.style(&text.text, text.binary, self.flavour.dialect());
        self.page.scalar(&text.text, style, indent)
    }

    fn float(&self, value: f64) -> Result<String, WriteError> {
        let whole = match self.flavour {
            Flavour::Pretty => None,
            #[expect(
                clippy::cast_possible_truncation,
                reason = "whole, and range-checked below"
            )]
            Flavour::Digest => (value.fract() == 0.0).then_some(value as i128),
            _ if value.is_finite() => float::through_json(value),
            _ => return Err(WriteError::NonFinite(value)),
        };
        Ok(
            match whole.filter(|whole| (i64::MIN.into()..=u64::MAX.into()).contains(whole)) {
                Some(whole) => whole.to_string(),
                None => spell_non_finite(float::shortest(value)),
            },
        )
    }

    fn text<'a>(&self, bytes: &'a [u8], is_key: bool) -> Result<Text<'a>, WriteError> {
        let (text, binary) = if self.flavour == Flavour::Kubernetes {
            (through_json(bytes, is_key)?, false)
        } else {
            str::from_utf8(bytes).map_or_else(
                |_| (base64_lines(bytes).into(), true),
                |text| (text.into(), false),
            )
        };
        Ok(Text { text, binary })
    }
}

/// What is left of a string once it is written as JSON and read back as YAML.
fn through_json(bytes: &[u8], is_key: bool) -> Result<Cow<'_, str>, WriteError> {
    // JSON leaves these bare; to YAML they are a line break or not allowed at all.
    let misread = |character| matches!(character, '\x7f'..='\u{9f}' | '\u{fffe}' | '\u{ffff}');
    let text = replace_invalid(bytes);
    let at_risk = (is_key && bytes.len() > MAX_SHORT_KEY)
        || (bytes.iter().fold(0, |most, &byte| byte.max(most)) >= 0x7f && text.contains(misread));
    if !at_risk {
        return Ok(text);
    }
    let mut sample = "{".to_owned();
    json::push_string(&mut sample, bytes, true);
    sample.push_str(if is_key { ":0}" } else { "}" });
    let document = Document::parse(sample.as_bytes()).map_err(WriteError::Unreadable)?;
    let read = match document.root().syntax() {
        Syntax::Map(mut children) => children.next().and_then(super::Node::text),
        _ => None,
    };
    Ok(read.map_or(text, |read| read.to_owned().into()))
}

fn base64_lines(bytes: &[u8]) -> String {
    const WIDTH: usize = 70;
    let encoded = STANDARD.encode(bytes);
    if encoded.len() < WIDTH {
        return encoded;
    }
    let line = |start: usize| [&encoded[start..encoded.len().min(start + WIDTH)], "\n"];
    (0..encoded.len()).step_by(WIDTH).flat_map(line).collect()
}
