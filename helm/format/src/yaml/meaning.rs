//! What a node means once go-yaml v2 has read it and its keys have become strings.

use std::borrow::Cow;

use base64::Engine;
use base64::engine::{GeneralPurpose, GeneralPurposeConfig};

use super::document::{Items, Node, Syntax};
use super::error::{Error, Stage};
use super::go_syntax::GoSyntax;
use super::resolve::{CORE_PREFIX, Dialect, Plain, resolve, spell_non_finite};
use super::tape::ScalarStyle;
use crate::float;
use crate::view::replace_invalid;

const BASE64: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    GeneralPurposeConfig::new().with_decode_allow_trailing_bits(true),
);

/// The value of a scalar. A timestamp stays a string.
#[derive(Debug, Clone, PartialEq)]
pub enum Scalar<'d> {
    /// Null.
    Null,
    /// A boolean, `yes` and `off` included.
    Bool(bool),
    /// An integer.
    Int(i64),
    /// An integer too large for `Int`.
    Uint(u64),
    /// Any other number.
    Float(f64),
    /// A string.
    Str(Cow<'d, str>),
}

/// The outermost level of a node's value.
#[derive(Debug, Clone)]
pub enum Content<'d> {
    /// A scalar.
    Scalar(Scalar<'d>),
    /// A list's items.
    List(Items<'d>),
    /// A map's entries in byte order, each key once.
    Map(Vec<(Cow<'d, str>, Node<'d>)>),
}

impl<'d> Node<'d> {
    /// The node's value, with an alias followed and merges applied.
    #[inline]
    pub fn content(self) -> Result<Content<'d>, Error> {
        match self.target().syntax() {
            Syntax::List(items) => Ok(Content::List(items)),
            Syntax::Map(children) => entries(children).map(Content::Map),
            _ => self.scalar().map(Content::Scalar),
        }
    }

    /// The value of a node that is, or names, a scalar.
    #[inline]
    pub(super) fn scalar(self) -> Result<Scalar<'d>, Error> {
        let text = self.text().unwrap_or_default();
        match self.tag() {
            Some(tag) => self.tagged(tag, text),
            None if self.style() == Some(ScalarStyle::Plain) => {
                Ok(Scalar::new(resolve(text, Dialect::V2), text))
            }
            None => Ok(Scalar::Str(text.into())),
        }
    }

    fn tagged(self, tag: &str, text: &'d str) -> Result<Scalar<'d>, Error> {
        let wanted = match tag.strip_prefix(CORE_PREFIX) {
            Some("binary") => {
                let bytes = BASE64.decode(text.replace(['\r', '\n'], "")).map_err(|_| {
                    self.error(
                        Stage::Yaml(0),
                        "!!binary value contains invalid base64 data",
                    )
                })?;
                return Ok(Scalar::Str(replace_invalid(&bytes).into_owned().into()));
            }
            Some(wanted @ ("null" | "bool" | "int" | "float" | "timestamp")) => wanted,
            _ => return Ok(Scalar::Str(text.into())),
        };
        let plain = resolve(text, Dialect::V2);
        let found = match plain {
            #[expect(clippy::cast_precision_loss, reason = "the tag asks for a float")]
            Plain::Int(value) if wanted == "float" => return Ok(Scalar::Float(value as f64)),
            Plain::Null => "null",
            Plain::Bool(_) => "bool",
            Plain::Int(_) | Plain::Uint(_) => "int",
            Plain::Float(_) => "float",
            Plain::Timestamp if wanted == "timestamp" => wanted,
            Plain::Timestamp | Plain::Str => "str",
        };
        if found != wanted {
            let problem = format!("cannot decode !!{found} `{text}` as a !!{wanted}");
            return Err(self.error(Stage::Yaml(0), problem));
        }
        Ok(Scalar::new(plain, text))
    }

    #[inline]
    pub(super) fn is_merge_key(self) -> bool {
        self.may_be_irregular()
            && matches!(self.syntax(), Syntax::Scalar("<<"))
            && match self.tag() {
                None => self.style() == Some(ScalarStyle::Plain),
                Some(tag) => tag == "!" || tag.strip_prefix(CORE_PREFIX) == Some("merge"),
            }
    }

    /// The maps that this value of a merge key stands for, the weakest first.
    pub(super) fn merged_maps(self) -> Result<Vec<Self>, Error> {
        let mut maps = match self.syntax() {
            Syntax::List(items) => items.collect(),
            _ => vec![self],
        };
        maps.reverse();
        match maps
            .iter()
            .find(|map| !matches!(map.target().syntax(), Syntax::Map(_)))
        {
            Some(other) => Err(other.error(
                Stage::Yaml(0),
                "map merge requires map or sequence of maps as the value",
            )),
            None => Ok(maps),
        }
    }

    /// This key as JSON spells it.
    #[inline]
    fn key(self, value: Self) -> Result<Cow<'d, str>, Error> {
        let (kind, key) = match self.scalar()? {
            Scalar::Str(text) => return Ok(text),
            Scalar::Bool(key) => return Ok(key.to_string().into()),
            Scalar::Int(key) => return Ok(key.to_string().into()),
            Scalar::Float(key) => return Ok(spell_non_finite(float::shortest_single(key)).into()),
            Scalar::Null => ("%!s(<nil>)", GoSyntax(self)),
            Scalar::Uint(_) => ("uint64", GoSyntax(self)),
        };
        let problem = format!(
            "unsupported map key of type: {kind}, key: {key}, value: {}",
            GoSyntax(value)
        );
        Err(self.error(Stage::ToJson, problem))
    }
}

impl<'d> Scalar<'d> {
    #[inline]
    fn new(plain: Plain, text: &'d str) -> Self {
        match plain {
            Plain::Null => Self::Null,
            Plain::Bool(value) => Self::Bool(value),
            Plain::Int(value) => Self::Int(value),
            Plain::Uint(value) => Self::Uint(value),
            Plain::Float(value) => Self::Float(value),
            Plain::Timestamp | Plain::Str => Self::Str(text.into()),
        }
    }
}

fn entries(children: Items<'_>) -> Result<Vec<(Cow<'_, str>, Node<'_>)>, Error> {
    let mut entries = Vec::with_capacity(children.len() / 2);
    assignments(children, &mut |key, value| {
        entries.push((key.key(value)?, value));
        Ok(())
    })?;
    keep_last_by_key(&mut entries);
    Ok(entries)
}

/// Visits a map's entries in the order that go-yaml assigns them. A merge takes
/// effect where it stands, so it overrides the keys before it.
pub(super) fn assignments<'d>(
    children: Items<'d>,
    assign: &mut impl FnMut(Node<'d>, Node<'d>) -> Result<(), Error>,
) -> Result<(), Error> {
    for (key, value) in children.pairs() {
        if !key.is_merge_key() {
            assign(key, value)?;
            continue;
        }
        for map in value.merged_maps()? {
            if let Syntax::Map(merged) = map.target().syntax() {
                assignments(merged, assign)?;
            }
        }
    }
    Ok(())
}

/// Sorts by key, and keeps the last value of each.
pub(super) fn keep_last_by_key<K: Ord, V>(entries: &mut Vec<(K, V)>) {
    entries.sort_by(|left, right| left.0.cmp(&right.0));
    entries.dedup_by(|later, kept| {
        let same = later.0 == kept.0;
        if same {
            std::mem::swap(later, kept);
        }
        same
    });
}
