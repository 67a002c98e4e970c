//! Parsed templates.
//!
//! A file's syntax lies in a few flat arrays that refer to each other by position, so parsing
//! seldom allocates and dropping a tree never recurses. Functions and variables are resolved here.

mod lexer;
mod literal;
mod parser;
mod pipeline;
mod scope;

use std::fmt;
use std::sync::Arc;

use crate::functions::FunctionId;
use crate::value::Str;
use crate::{Error, Frame};

/// One parsed file. It does not know its name, so identical files can share it; cloning is cheap.
#[derive(Clone)]
pub struct Template(Arc<Tree>);

impl Template {
    /// Parses `source`. `name` is only used to report an error.
    pub fn parse(name: &str, source: impl Into<Arc<[u8]>>) -> Result<Self, Error> {
        let source = source.into();
        Self::parse_source(&source).map_err(|error| {
            Error::new(
                error.cause,
                vec![Frame::locate(name, &source, error.offset as usize)],
                0,
            )
        })
    }

    pub(crate) fn parse_source(source: &Arc<[u8]>) -> Result<Self, SyntaxError> {
        parser::parse(source)
            .map(|tree| Self(Arc::new(tree)))
            .map_err(|error| *error)
    }

    pub(crate) fn tree(&self) -> &Tree {
        &self.0
    }
}

impl fmt::Debug for Template {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Template")
            .field("bytes", &self.0.source.len())
            .finish_non_exhaustive()
    }
}

pub(crate) struct SyntaxError {
    pub cause: String,
    pub offset: u32,
}

type Parsed<T> = Result<T, Box<SyntaxError>>;

#[cold]
fn refuse<T>(offset: u32, cause: impl Into<String>) -> Parsed<T> {
    Err(Box::new(SyntaxError {
        cause: cause.into(),
        offset,
    }))
}

/// Touching fresh memory is the main cost of parsing, so the common items are kept small and what
/// would enlarge them has an array of its own.
#[derive(Clone, Default)]
pub(crate) struct Tree {
    pub source: Arc<[u8]>,
    pub root: Body,
    pub defines: Vec<(Str, Body)>,
    pub nodes: Vec<Node>,
    /// Each command is a run of operands: what is called, then its arguments.
    pub commands: Vec<Span>,
    pub operands: Vec<Operand>,
    pub controls: Vec<Control>,
    /// Pipelines in parentheses, and those given to `template`.
    pub groups: Vec<Pipeline>,
    pub numbers: Vec<Number>,
    /// The chains of fields, as positions in `strings`.
    pub fields: Vec<u32>,
    /// Field names, string literals and template names.
    pub strings: Vec<Str>,
}

/// Adds `item` to one of a tree's arrays, and gives its position.
#[inline]
fn store<T>(items: &mut Vec<T>, item: T) -> u32 {
    items.push(item);
    narrow(items.len() - 1)
}

/// A run of items in one of a tree's arrays, or of bytes in its source.
#[derive(Clone, Copy, Default)]
pub(crate) struct Span {
    pub start: u32,
    pub end: u32,
}

impl Span {
    /// Sources are under 4 GiB, and no array has more items than its source has bytes.
    #[inline]
    fn new(start: usize, end: usize) -> Self {
        Self {
            start: narrow(start),
            end: narrow(end),
        }
    }

    #[inline]
    pub fn of<T>(self, items: &[T]) -> &[T] {
        &items[self.start as usize..self.end as usize]
    }

    #[inline]
    pub fn is_empty(self) -> bool {
        self.start == self.end
    }
}

#[inline]
fn narrow(position: usize) -> u32 {
    u32::try_from(position).unwrap_or(u32::MAX)
}

/// A file's top level, or a `define` or `block`.
#[derive(Clone, Copy, Default)]
pub(crate) struct Body {
    pub nodes: Span,
    /// How many variables it needs at once. The first is `$`.
    pub slots: u32,
    /// Only white space and comments.
    pub is_blank: bool,
}

/// The numbers here and in [`Term`] are positions in the tree's arrays.
#[derive(Clone, Copy)]
pub(crate) enum Node {
    Text(Span),
    Action(Pipeline),
    If(u32),
    With(u32),
    /// The variable is the first of two, which receives the index or key.
    Range(u32, Option<Variable>),

    Template {
        name: u32,
        data: Option<u32>,
        offset: u32,
    },
    Break,
    Continue,
}

#[derive(Clone, Copy)]
pub(crate) struct Control {
    pub pipeline: Pipeline,
    pub body: Span,
    pub otherwise: Span,
}

#[derive(Clone, Copy)]
pub(crate) struct Pipeline {
    pub commands: Span,
    /// The variable that is declared or assigned.
    pub target: Option<Variable>,
}

#[derive(Clone, Copy)]
pub(crate) enum Variable {
    Slot(u32),
    /// Go's parser accepts some names that then fail when run. This is the name's source offset.
    Undefined(u32),
}

/// A term and the fields that follow it, as in `$x.a.b`.
#[derive(Clone, Copy)]
pub(crate) struct Operand {
    pub term: Term,
    /// A run of the tree's fields.
    pub fields: Span,
    pub text: Span,
}

#[derive(Clone, Copy)]
pub(crate) enum Term {
    Dot,
    Variable(Variable),
    Function(FunctionId),
    Group(u32),
    Nil,
    Bool(bool),

    String(u32),
    Number(u32),
}

/// A numeric literal, in the type that it has where any type will do.
#[derive(Clone, Copy)]
pub(crate) enum Number {
    Int(i64),
    /// Too large for `int`, which is only an error when it is used as one.
    Unsigned(u64),
    Float(f64),
    Complex(f64, f64),
}
