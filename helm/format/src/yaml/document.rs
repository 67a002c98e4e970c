//! Parsed documents, and their nodes as they were written.

use std::fmt;
use std::sync::Arc;

use super::audit::{Rules, audit};
use super::error::{Error, Position, Stage};
use super::parser::{Extent, parse};
use super::tape::{Form, Properties, ScalarStyle, Span, Stream};

/// A document that borrows its input.
///
/// Following its aliases ends, stays within [`MAX_DEPTH`](crate::MAX_DEPTH)
/// levels, and yields a bounded amount of data.
#[derive(Debug, Clone)]
pub struct Document<'a> {
    stream: Arc<Stream<'a>>,
    root: u32,
}

impl<'a> Document<'a> {
    /// Parses the first document and ignores the rest. With none, the root is null.
    pub fn parse(input: &'a [u8]) -> Result<Self, Error> {
        let document = Self {
            stream: Arc::new(parse(input, Extent::First)?),
            root: 0,
        };
        audit([document.root()], Rules::GoYaml)?;
        Ok(document)
    }

    /// Parses every document.
    pub fn parse_all(input: &'a [u8]) -> Result<Vec<Self>, Error> {
        Self::parse_stream(input, Rules::GoYaml)
    }

    /// Parses every document without go-yaml v2's rules for tags, keys and
    /// merges, for callers that give [`Node::syntax`] a meaning of their own.
    pub fn parse_syntax(input: &'a [u8]) -> Result<Vec<Self>, Error> {
        Self::parse_stream(input, Rules::LimitsOnly)
    }

    fn parse_stream(input: &'a [u8], rules: Rules) -> Result<Vec<Self>, Error> {
        let stream = Arc::new(parse(input, Extent::All)?);
        let documents: Vec<_> = stream
            .tape
            .roots
            .iter()
            .map(|&root| Self {
                stream: Arc::clone(&stream),
                root,
            })
            .collect();
        audit(documents.iter().map(Self::root), rules)?;
        Ok(documents)
    }

    /// The outermost node.
    pub fn root(&self) -> Node<'_> {
        Node {
            stream: &self.stream,
            index: self.root,
        }
    }
}

/// A scalar, list, map or alias in a [`Document`].
#[derive(Clone, Copy)]
pub struct Node<'d> {
    stream: &'d Stream<'d>,
    index: u32,
}

/// A node as it was written.
#[derive(Debug, Clone)]
pub enum Syntax<'d> {
    /// A scalar's text, unescaped and folded.
    Scalar(&'d str),
    /// A list's items.
    List(Items<'d>),
    /// A map's keys and values by turns, with duplicates and `<<` left in.
    Map(Items<'d>),
    /// The node that an alias names, which is never another alias.
    Alias(Node<'d>),
}

impl<'d> Node<'d> {
    /// The node as it was written.
    #[inline]
    pub fn syntax(self) -> Syntax<'d> {
        let children = |length| Items {
            next: Self {
                index: self.index + 1,
                ..self
            },
            left: length,
        };
        match self.form() {
            Form::Scalar(_, span) => Syntax::Scalar(self.text_of(span)),
            Form::List { length, .. } => Syntax::List(children(length)),
            Form::Map { length, .. } => Syntax::Map(children(length)),
            Form::Alias { target } => Syntax::Alias(Self {
                index: target,
                ..self
            }),
        }
    }

    /// The text of a scalar, or of the scalar that an alias names.
    pub fn text(self) -> Option<&'d str> {
        match self.target().syntax() {
            Syntax::Scalar(text) => Some(text),
            _ => None,
        }
    }

    /// The style of a scalar, or of the scalar that an alias names.
    #[inline]
    pub fn style(self) -> Option<ScalarStyle> {
        match self.target().form() {
            Form::Scalar(style, _) => Some(style),
            _ => None,
        }
    }

    /// The tag, in full (`tag:yaml.org,2002:str`), of this node or the one that it names.
    #[inline]
    pub fn tag(self) -> Option<&'d str> {
        self.target().properties()?.tag.as_deref()
    }

    /// The anchor that this node defines.
    pub fn anchor(self) -> Option<&'d str> {
        self.properties()?.anchor.map(|span| self.text_of(span))
    }

    /// Where the node starts. This counts lines, so keep it for messages.
    pub fn position(self) -> Position {
        let offset = self.stream.tape.entries[self.index as usize].offset;
        Position::of(&self.stream.source.text, offset as usize)
    }

    /// The node that this one names, or else itself.
    #[inline]
    pub(super) fn target(self) -> Self {
        match self.form() {
            Form::Alias { target } => Self {
                index: target,
                ..self
            },
            _ => self,
        }
    }

    pub(super) fn contains(self, other: Self) -> bool {
        (self.index..self.end()).contains(&other.index)
    }

    /// Whether anything in the stream needs more than its syntax checked.
    pub(super) fn may_be_irregular(self) -> bool {
        self.stream.tape.irregular
    }

    #[cold]
    pub(super) fn error(self, stage: Stage, problem: impl Into<String>) -> Error {
        Error::new(stage, problem, Some(self.position()))
    }

    #[inline]
    fn form(self) -> Form {
        self.stream.tape.entries[self.index as usize].form
    }

    #[inline]
    fn end(self) -> u32 {
        match self.form() {
            Form::List { end, .. } | Form::Map { end, .. } => end,
            Form::Scalar(..) | Form::Alias { .. } => self.index + 1,
        }
    }

    #[inline]
    fn text_of(self, span: Span) -> &'d str {
        span.of(&self.stream.source.text, &self.stream.tape.cooked)
    }

    #[inline]
    fn properties(self) -> Option<&'d Properties> {
        let all = &self.stream.tape.properties;
        all.binary_search_by_key(&self.index, |properties| properties.node)
            .ok()
            .map(|at| &all[at])
    }
}

impl fmt::Debug for Node<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_tuple("Node").field(&self.index).finish()
    }
}

/// The children of a collection.
#[derive(Debug, Clone)]
pub struct Items<'d> {
    next: Node<'d>,
    left: u32,
}

impl<'d> Items<'d> {
    /// A map's children as keys with their values.
    pub fn pairs(mut self) -> impl Iterator<Item = (Node<'d>, Node<'d>)> {
        std::iter::from_fn(move || self.next().zip(self.next()))
    }
}

impl<'d> Iterator for Items<'d> {
    type Item = Node<'d>;

    #[inline]
    fn next(&mut self) -> Option<Node<'d>> {
        self.left = self.left.checked_sub(1)?;
        let item = self.next;
        self.next.index = item.end();
        Some(item)
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.left as usize, Some(self.left as usize))
    }
}

impl ExactSizeIterator for Items<'_> {}
