//! The parsed form of a stream: its nodes in one vector, parents before children.
//!
//! Nothing in it points at anything, so no depth of nesting makes it costly to drop.

use std::ops::Range;

use super::source::Source;

/// How a scalar was written.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ScalarStyle {
    /// Without quotes: the only style whose text may mean something other than a string.
    Plain,
    /// In `'`.
    SingleQuoted,
    /// In `"`.
    DoubleQuoted,
    /// A `|` block.
    Literal,
    /// A `>` block.
    Folded,
}

/// A stretch of the source or, counting on past its end, of the cooked text.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Span {
    start: u32,
    length: u32,
}

impl Span {
    pub fn raw(range: Range<usize>) -> Self {
        Self {
            start: narrow(range.start),
            length: narrow(range.end - range.start),
        }
    }

    /// What has been added to the cooked text since it was `from` bytes long.
    pub fn cooked(source: &str, cooked: &str, from: usize) -> Self {
        Self::raw(source.len() + from..source.len() + cooked.len())
    }

    #[inline]
    pub fn of<'t>(self, source: &'t str, cooked: &'t str) -> &'t str {
        let (start, length) = (self.start as usize, self.length as usize);
        match start.checked_sub(source.len()) {
            None => &source[start..start + length],
            Some(start) => &cooked[start..start + length],
        }
    }
}

/// Stores an offset or a node's index.
#[expect(
    clippy::cast_possible_truncation,
    reason = "the limit on input keeps both in range"
)]
pub(super) fn narrow(index: usize) -> u32 {
    index as u32
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Entry {
    pub form: Form,
    /// Where the node starts in the source.
    pub offset: u32,
}

/// A collection's `end` is the index after its last descendant.
#[derive(Debug, Clone, Copy)]
pub(super) enum Form {
    Scalar(ScalarStyle, Span),
    List {
        end: u32,
        length: u32,
    },
    /// Keys and values alternate, and `length` counts both.
    Map {
        end: u32,
        length: u32,
    },
    Alias {
        target: u32,
    },
}

/// The anchor and tag of one of the few nodes that has either.
#[derive(Debug)]
pub(super) struct Properties {
    pub node: u32,
    pub anchor: Option<Span>,
    pub tag: Option<String>,
}

#[derive(Debug, Default)]
pub(super) struct Tape {
    pub entries: Vec<Entry>,
    /// In node order.
    pub properties: Vec<Properties>,
    /// Each document's first entry.
    pub roots: Vec<u32>,
    /// The text of scalars that differ from their source: escaped, folded or indented.
    pub cooked: String,
    /// Clear if there is no alias, tag or merge, and no key or number that JSON
    /// refuses. Such a stream needs no check beyond its syntax.
    pub irregular: bool,
}

#[derive(Debug)]
pub(super) struct Stream<'a> {
    pub source: Source<'a>,
    pub tape: Tape,
}
