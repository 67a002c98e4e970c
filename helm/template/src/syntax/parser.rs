//! Parses the block structure of a template: text, actions, controls and definitions.

use std::borrow::Cow;
use std::collections::hash_map::Entry;
use std::hash::BuildHasher as _;
use std::mem;
use std::sync::Arc;

use foldhash::HashMap;
use foldhash::fast::FixedState;

use super::lexer::{Keyword, Kind, Lexer, Token};
use super::scope::{Mark, Scope};
use super::{
    Body, Control, Node, Operand, Parsed, Span, SyntaxError, Tree, literal, refuse, store,
};
use crate::go::{quote, unicode};
use crate::limits::with_small_stack;
use crate::value::Str;

/// Go's own limit for parentheses. Here blocks count towards it too.
const MAX_NESTING: usize = 10_000;

pub(super) struct Parser<'s> {
    pub source: &'s [u8],
    pub lexer: Lexer<'s>,
    /// The next token, not yet consumed.
    pub token: Token,
    /// Why the next token is none. A mistake in the one before it is reported first.
    unreadable: Option<Box<SyntaxError>>,
    pub tree: Tree,
    pub scope: Scope<'s>,
    /// Where the innermost block's variables begin.
    pub block: Mark,
    /// Siblings wait in these until their parent ends, so that they lie together in the tree.
    nodes: Vec<Node>,
    pub commands: Vec<Span>,
    pub operands: Vec<Operand>,
    defined: HashMap<Str, usize>,
    /// The latest string with each hash.
    recent_strings: [u32; 256],
    nesting: usize,
    open_ranges: usize,
}

/// What ended a run of nodes. After `Else`, the rest of that action is still to be read.
#[derive(Clone, Copy, PartialEq)]
enum Stop {
    Eof,
    Else,
    End,
}

pub(super) fn parse(source: &Arc<[u8]>) -> Parsed<Tree> {
    if u32::try_from(source.len()).is_err() {
        return refuse(0, "template is longer than the limit of 4 GiB");
    }
    let scope = Scope::new();
    let mut parser = Parser {
        source,
        lexer: Lexer::new(source),
        token: Token::default(),
        unreadable: None,
        tree: Tree {
            source: Arc::clone(source),
            ..Tree::default()
        },
        block: scope.mark(),
        scope,
        nodes: Vec::new(),
        commands: Vec::new(),
        operands: Vec::new(),
        defined: HashMap::default(),
        recent_strings: [0; 256],
        nesting: 0,
        open_ranges: 0,
    };
    parser.advance()?;
    match parser.nodes()? {
        (nodes, Stop::Eof, _) => parser.tree.root = parser.body(nodes),
        (_, Stop::Else, offset) => return refuse(offset, "unexpected {{else}}"),
        (_, Stop::End, offset) => return refuse(offset, "unexpected {{end}}"),
    }
    // The copy has no spare capacity, and the memory that grew is free for the next file.
    Ok(parser.tree.clone())
}

/// Moves the items that have waited since `start` into the tree.
#[inline]
pub(super) fn settle<T: Copy>(waiting: &mut Vec<T>, start: usize, settled: &mut Vec<T>) -> Span {
    let first = settled.len();
    settled.extend_from_slice(&waiting[start..]);
    waiting.truncate(start);
    Span::new(first, settled.len())
}

impl<'s> Parser<'s> {
    /// Consumes the next token.
    #[inline]
    pub fn advance(&mut self) -> Parsed<Token> {
        if let Some(error) = self.unreadable.take() {
            return Err(error);
        }
        let next = self.lexer.next_token().unwrap_or_else(|error| {
            self.unreadable = Some(error);
            Token {
                kind: Kind::Stray,
                ..Token::default()
            }
        });
        Ok(mem::replace(&mut self.token, next))
    }

    pub fn text(&self, token: Token) -> &'s [u8] {
        token.text.of(self.source)
    }

    pub fn expect(&mut self, kind: Kind, context: &str) -> Parsed<Token> {
        if self.token.kind == kind {
            self.advance()
        } else {
            self.unexpected(context)
        }
    }

    #[cold]
    pub fn unexpected<T>(&mut self, context: &str) -> Parsed<T> {
        if let Some(error) = self.unreadable.take() {
            return Err(error);
        }
        let text = self.text(self.token);
        let shown = match self.token.kind {
            Kind::Keyword(_) | Kind::Dot | Kind::Nil => format!("<{}>", Str::from(text)),
            _ if text.len() > 10 => {
                format!("{}...", quote::quoted(unicode::first_characters(text, 10)))
            }
            _ => quote::quoted(text),
        };
        refuse(
            self.token.text.start,
            format!("unexpected {shown} in {context}"),
        )
    }

    pub fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        if self.nesting == MAX_NESTING {
            let cause = format!("max expression depth exceeded: the limit is {MAX_NESTING} levels");
            return refuse(self.token.text.start, cause);
        }
        self.nesting += 1;
        let parsed = with_small_stack(|| parse(self));
        self.nesting -= 1;
        parsed
    }

    /// The position of `text` in the tree's strings. Most repeats share one.
    #[inline]
    pub fn intern(&mut self, text: &[u8]) -> u32 {
        let hash = FixedState::default().hash_one(text).to_le_bytes()[0];
        let recent = &mut self.recent_strings[usize::from(hash)];
        if self
            .tree
            .strings
            .get(*recent as usize)
            .is_none_or(|known| **known != *text)
        {
            *recent = store(&mut self.tree.strings, text.into());
        }
        *recent
    }

    pub fn string(&self, token: Token) -> Parsed<Cow<'s, [u8]>> {
        literal::string(self.text(token)).or_else(|cause| refuse(token.text.start, cause))
    }

    /// Reads nodes up to an `else`, an `end` or the end of the source, and gives its offset.
    fn nodes(&mut self) -> Parsed<(Span, Stop, u32)> {
        let start = self.nodes.len();
        let (stop, offset) = loop {
            let first = self.advance()?;
            let offset = self.token.text.start;
            let node = match (first.kind, self.token.kind) {
                (Kind::Eof, _) => break (Stop::Eof, offset),
                (Kind::Text, _) => Node::Text(first.text),
                (_, Kind::Keyword(Keyword::End)) => {
                    self.advance()?;
                    self.expect(Kind::Close, "end")?;
                    break (Stop::End, offset);
                }
                (_, Kind::Keyword(Keyword::Else)) => {
                    self.advance()?;
                    break (Stop::Else, offset);
                }
                (_, Kind::Keyword(Keyword::Define)) if self.nesting == 0 => {
                    self.advance()?;
                    let name = self.template_name("define clause")?;
                    self.expect(Kind::Close, "define clause")?;
                    self.definition(name, "define clause", offset)?;
                    continue;
                }
                (_, Kind::Keyword(keyword)) if keyword != Keyword::Define => {
                    self.statement(keyword)?
                }
                _ => Node::Action(self.pipeline("command", Kind::Close)?),
            };
            self.nodes.push(node);
        };
        Ok((
            settle(&mut self.nodes, start, &mut self.tree.nodes),
            stop,
            offset,
        ))
    }

    fn statement(&mut self, keyword: Keyword) -> Parsed<Node> {
        let token = self.advance()?;
        let offset = token.text.start;
        match keyword {
            Keyword::Break => self.jump(Node::Break, "{{break}}", offset),
            Keyword::Continue => self.jump(Node::Continue, "{{continue}}", offset),
            Keyword::Template => {
                let name = self.template_name("template clause")?;
                let data = match self.token.kind {
                    Kind::Close => self.advance().map(|_| None)?,
                    _ => Some(self.group("template clause", Kind::Close)?),
                };
                Ok(Node::Template {
                    name: self.intern(&name),
                    data,
                    offset,
                })
            }
            Keyword::Block => {
                let name = self.template_name("block clause")?;
                let data = Some(self.group("block clause", Kind::Close)?);
                self.definition(name.clone(), "block clause", offset)?;
                Ok(Node::Template {
                    name: self.intern(&name),
                    data,
                    offset,
                })
            }
            _ => self.nested(|parser| parser.control(keyword, offset)),
        }
    }

    fn jump(&mut self, node: Node, action: &str, offset: u32) -> Parsed<Node> {
        self.expect(Kind::Close, action)?;
        if self.open_ranges == 0 {
            return refuse(offset, format!("{action} outside {{{{range}}}}"));
        }
        Ok(node)
    }

    /// Reads an `if`, `with` or `range` from after its keyword to after its `end`.
    fn control(&mut self, keyword: Keyword, offset: u32) -> Parsed<Node> {
        let start = self.scope.mark();
        let outer_block = mem::replace(&mut self.block, start);
        let is_range = keyword == Keyword::Range;
        let (pipeline, index) = match keyword {
            Keyword::Range => self.range_pipeline()?,
            Keyword::If => (self.pipeline("if", Kind::Close)?, None),
            _ => (self.pipeline("with", Kind::Close)?, None),
        };

        self.block = self.scope.mark();
        self.open_ranges += usize::from(is_range);
        let (body, stop, _) = self.nodes()?;
        self.open_ranges -= usize::from(is_range);
        self.scope.end_branch(self.block);
        let otherwise = match stop {
            Stop::Eof => return never_ended(offset),
            Stop::End => Span::default(),
            Stop::Else => self.else_branch(keyword, offset)?,
        };
        self.scope.end_block(start);
        self.block = outer_block;

        let control = store(
            &mut self.tree.controls,
            Control {
                pipeline,
                body,
                otherwise,
            },
        );
        Ok(match keyword {
            Keyword::Range => Node::Range(control, index),
            Keyword::If => Node::If(control),
            _ => Node::With(control),
        })
    }

    fn else_branch(&mut self, keyword: Keyword, opened: u32) -> Parsed<Span> {
        match self.token.kind {
            Kind::Keyword(chained) if chained == keyword && keyword != Keyword::Range => {
                let node = self.statement(chained)?;
                self.tree.nodes.push(node);
                return Ok(Span::new(self.tree.nodes.len() - 1, self.tree.nodes.len()));
            }
            Kind::Keyword(Keyword::If | Keyword::With) => return self.unexpected("input"),
            _ => self.expect(Kind::Close, "else")?,
        };
        match self.nodes()? {
            (nodes, Stop::End, _) => Ok(nodes),
            (_, Stop::Else, offset) => refuse(offset, "expected end; found {{else}}"),
            (_, Stop::Eof, _) => never_ended(opened),
        }
    }

    fn template_name(&mut self, context: &str) -> Parsed<Str> {
        let token = self.expect(Kind::String, context)?;
        self.string(token).map(|name| Str::from(&*name))
    }

    /// Reads the body of a `define` or `block`, which sees none of the variables around it.
    fn definition(&mut self, name: Str, context: &str, opened: u32) -> Parsed<()> {
        let outer_scope = mem::replace(&mut self.scope, Scope::new());
        let outer_block = mem::replace(&mut self.block, self.scope.mark());
        let outer_ranges = mem::take(&mut self.open_ranges);
        let body = match self.nested(Self::nodes)? {
            (nodes, Stop::End, _) => self.body(nodes),
            (_, Stop::Else, offset) => {
                return refuse(offset, format!("unexpected {{{{else}}}} in {context}"));
            }
            (_, Stop::Eof, _) => return never_ended(opened),
        };
        (self.scope, self.block, self.open_ranges) = (outer_scope, outer_block, outer_ranges);

        let defines = &mut self.tree.defines;
        match self.defined.entry(name.clone()) {
            Entry::Vacant(position) => {
                position.insert(defines.len());
                defines.push((name, body));
            }
            Entry::Occupied(position) if defines[*position.get()].1.is_blank => {
                defines[*position.get()].1 = body;
            }
            Entry::Occupied(_) if body.is_blank => {}
            Entry::Occupied(_) => {
                return refuse(opened, format!("multiple definition of template {name:?}"));
            }
        }
        Ok(())
    }

    fn body(&self, nodes: Span) -> Body {
        let is_space = |node: &Node| matches!(node, Node::Text(text) if unicode::trim_space(text.of(self.source)).is_empty());
        Body {
            nodes,
            slots: self.scope.slots(),
            is_blank: nodes.of(&self.tree.nodes).iter().all(is_space),
        }
    }
}

/// Helm reports the end of the file; the block that lacks its `end` is more use.
fn never_ended<T>(opened: u32) -> Parsed<T> {
    refuse(opened, "unexpected EOF: this block has no {{end}}")
}
