//! Lays tokens out on a tape, by recursive descent no deeper than [`MAX_DEPTH`].

use std::collections::HashMap;

use super::error::{Error, Position, Stage};
use super::lexer::{Kind, Lexer, Token};
use super::resolve::{CORE_PREFIX, Dialect, Plain, resolve};
use super::source::Source;
use super::tape::{Entry, Form, Properties, ScalarStyle, Span, Stream, Tape, narrow};
use crate::MAX_DEPTH;

/// How much of the input to read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Extent {
    /// One document, which is null if there is none. What follows is not checked.
    First,
    All,
}

pub(super) fn parse(input: &[u8], extent: Extent) -> Result<Stream<'_>, Error> {
    let source = Source::new(input);
    let mut parser = Parser {
        lexer: Lexer::new(&source),
        text: &source.text,
        tape: Tape::default(),
        anchors: HashMap::new(),
        handles: HashMap::new(),
        depth: 0,
    };
    parser.stream(extent)?;
    let tape = Tape {
        cooked: parser.lexer.cooked,
        ..parser.tape
    };
    Ok(Stream { source, tape })
}

/// Where a node stands, which decides what it may be and what shows it to be absent.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Place {
    Root,
    BlockItem,
    /// A key or value in a block map: here a list may have its dashes level with the map.
    BlockEntry,
    LevelItem,
    Flow,
}

struct Parser<'s> {
    lexer: Lexer<'s>,
    text: &'s str,
    tape: Tape,
    anchors: HashMap<String, u32>,
    handles: HashMap<String, String>,
    depth: usize,
}

impl Parser<'_> {
    fn stream(&mut self, extent: Extent) -> Result<(), Error> {
        while self.lexer.peek()?.kind != Kind::StreamEnd {
            self.document()?;
            // go-yaml looks at the token after a document, even if it reads no more.
            self.lexer.peek()?;
            if extent == Extent::First {
                return Ok(());
            }
            while self.accept(Kind::DocumentEnd)? {}
        }
        if extent == Extent::First {
            self.tape.roots.push(0);
            self.absent(0);
        }
        Ok(())
    }

    fn document(&mut self) -> Result<(), Error> {
        (self.anchors, self.handles) = (HashMap::new(), HashMap::new());
        let needs_marker = self.directives()? || !self.tape.roots.is_empty();
        self.tape.roots.push(narrow(self.tape.entries.len()));
        if self.accept(Kind::DocumentStart)? {
            self.optional_node(Place::Root)
        } else if needs_marker {
            self.unexpected("did not find expected <document start>")
        } else {
            self.node(Place::Root)
        }
    }

    /// Reads any directives, and says whether there were some.
    fn directives(&mut self) -> Result<bool, Error> {
        let mut versioned = false;
        loop {
            let token = self.lexer.peek()?;
            match token.kind {
                Kind::Version(_) if versioned => {
                    self.unexpected("found duplicate %YAML directive")?;
                }
                Kind::Version(false) => self.unexpected("found incompatible YAML document")?,
                Kind::Version(true) => versioned = true,
                Kind::TagDirective => {
                    let pair = self.lexer.text_of(token.text);
                    let (handle, prefix) = pair.split_once(' ').unwrap_or_default();
                    if self
                        .handles
                        .insert(handle.to_owned(), prefix.to_owned())
                        .is_some()
                    {
                        self.unexpected("found duplicate %TAG directive")?;
                    }
                }
                _ => return Ok(versioned || !self.handles.is_empty()),
            }
            self.lexer.advance();
        }
    }

    /// Reads a node, or records a null if the next token belongs to the parent.
    #[inline]
    fn optional_node(&mut self, place: Place) -> Result<(), Error> {
        let token = self.lexer.peek()?;
        let absent = match token.kind {
            Kind::BlockEnd => place != Place::Root,
            Kind::Dash => matches!(place, Place::BlockItem | Place::LevelItem),
            Kind::Key | Kind::Colon => matches!(place, Place::BlockEntry | Place::LevelItem),
            Kind::StreamEnd
            | Kind::DocumentStart
            | Kind::DocumentEnd
            | Kind::Version(_)
            | Kind::TagDirective => place == Place::Root,
            _ => false,
        };
        if absent {
            self.absent(token.offset);
            return Ok(());
        }
        self.node(place)
    }

    #[inline]
    fn node(&mut self, place: Place) -> Result<(), Error> {
        let token = self.lexer.peek()?;
        match token.kind {
            Kind::Scalar(style) => {
                self.scalar(style, token);
                Ok(())
            }
            Kind::Alias => self.alias(token),
            _ => self.compound_node(place, token),
        }
    }

    /// Reads a collection, or a scalar with an anchor or tag.
    fn compound_node(&mut self, place: Place, first: Token) -> Result<(), Error> {
        let decorated = matches!(first.kind, Kind::Anchor | Kind::Tag);
        let token = if decorated { self.properties()? } else { first };
        let read = match token.kind {
            Kind::BlockMap if place != Place::Flow => Self::block_map,
            Kind::BlockList if place != Place::Flow => Self::block_list,
            Kind::Dash if place == Place::BlockEntry => Self::level_list,
            Kind::FlowMap => Self::flow_map,
            Kind::FlowList => Self::flow_list,
            Kind::Scalar(style) => {
                self.scalar(style, token);
                return Ok(());
            }
            _ if decorated => {
                self.absent(first.offset);
                return Ok(());
            }
            _ => return self.unexpected("did not find expected node content"),
        };
        self.collection(token, read)
    }

    /// Reads the collection that `opening` starts; `read` takes its children and counts them.
    fn collection(
        &mut self,
        opening: Token,
        read: fn(&mut Self) -> Result<u32, Error>,
    ) -> Result<(), Error> {
        if self.depth == MAX_DEPTH {
            return Err(too_deep(Position::of(self.text, opening.offset as usize)));
        }
        let index = self.tape.entries.len();
        self.absent(opening.offset);
        self.lexer.advance();
        self.depth += 1;
        let length = read(self)?;
        self.depth -= 1;
        let end = narrow(self.tape.entries.len());
        self.tape.entries[index].form = match opening.kind {
            Kind::BlockList | Kind::FlowList | Kind::Dash => Form::List { end, length },
            _ => Form::Map { end, length },
        };
        Ok(())
    }

    fn block_map(&mut self) -> Result<u32, Error> {
        let mut length = 0;
        while self.accept(Kind::Key)? {
            let key = self.tape.entries.len();
            self.optional_node(Place::BlockEntry)?;
            self.note_key(key);
            if self.accept(Kind::Colon)? {
                self.optional_node(Place::BlockEntry)?;
            } else {
                self.absent(self.tape.entries[key].offset);
            }
            length += 2;
        }
        self.expect(Kind::BlockEnd, "did not find expected key")
            .map(|()| length)
    }

    fn block_list(&mut self) -> Result<u32, Error> {
        let mut length = 0;
        while self.accept(Kind::Dash)? {
            self.optional_node(Place::BlockItem)?;
            length += 1;
        }
        self.expect(Kind::BlockEnd, "did not find expected '-' indicator")
            .map(|()| length)
    }

    /// A list that is not indented under its key, and so opens with its first dash.
    fn level_list(&mut self) -> Result<u32, Error> {
        let mut length = 0;
        while length == 0 || self.accept(Kind::Dash)? {
            self.optional_node(Place::LevelItem)?;
            length += 1;
        }
        Ok(length)
    }

    fn flow_list(&mut self) -> Result<u32, Error> {
        let mut length = 0;
        while self.flow_continues(Kind::FlowListEnd, length)? {
            let token = self.lexer.peek()?;
            if token.kind == Kind::Key {
                self.collection(token, Self::flow_list_pair)?;
            } else {
                self.node(Place::Flow)?;
            }
            length += 1;
        }
        Ok(length)
    }

    /// The one-entry map of `[key: value]`.
    fn flow_list_pair(&mut self) -> Result<u32, Error> {
        if !self.flow_key(Kind::FlowListEnd)? {
            // go-yaml loses the token that follows an empty key here.
            self.lexer.advance();
        }
        self.flow_value(Kind::FlowListEnd).map(|()| 2)
    }

    fn flow_map(&mut self) -> Result<u32, Error> {
        let mut length = 0;
        while self.flow_continues(Kind::FlowMapEnd, length)? {
            if self.accept(Kind::Key)? {
                self.flow_key(Kind::FlowMapEnd)?;
                self.flow_value(Kind::FlowMapEnd)?;
            } else {
                let key = self.tape.entries.len();
                self.node(Place::Flow)?;
                self.note_key(key);
                self.absent(self.tape.entries[key].offset);
            }
            length += 2;
        }
        Ok(length)
    }

    /// Takes the comma or closing bracket after `length` children, and says whether more follow.
    fn flow_continues(&mut self, closing: Kind, length: u32) -> Result<bool, Error> {
        if length > 0 && self.lexer.peek()?.kind != closing {
            let problem = match closing {
                Kind::FlowListEnd => "did not find expected ',' or ']'",
                _ => "did not find expected ',' or '}'",
            };
            self.expect(Kind::Comma, problem)?;
        }
        Ok(!self.accept(closing)?)
    }

    /// Reads a key, and says whether anything was written for it.
    fn flow_key(&mut self, closing: Kind) -> Result<bool, Error> {
        let (key, token) = (self.tape.entries.len(), self.lexer.peek()?);
        let written = ![Kind::Colon, Kind::Comma, closing].contains(&token.kind);
        if written {
            self.node(Place::Flow)?;
        } else {
            self.absent(token.offset);
        }
        self.note_key(key);
        Ok(written)
    }

    fn flow_value(&mut self, closing: Kind) -> Result<(), Error> {
        let announced = self.accept(Kind::Colon)?;
        let token = self.lexer.peek()?;
        if announced && ![Kind::Comma, closing].contains(&token.kind) {
            return self.node(Place::Flow);
        }
        self.absent(token.offset);
        Ok(())
    }

    #[inline]
    fn scalar(&mut self, style: ScalarStyle, token: Token) {
        if style == ScalarStyle::Plain
            && let [b'.', _, _, _] | [_, b'.', _, _, _] = self.lexer.text_of(token.text).as_bytes()
            && let Plain::Float(value) = resolve(self.lexer.text_of(token.text), Dialect::V2)
        {
            self.tape.irregular |= !value.is_finite();
        }
        self.tape.entries.push(Entry {
            form: Form::Scalar(style, token.text),
            offset: token.offset,
        });
        self.lexer.advance();
    }

    #[inline]
    fn absent(&mut self, offset: u32) {
        let form = Form::Scalar(ScalarStyle::Plain, Span::default());
        self.tape.entries.push(Entry { form, offset });
    }

    #[inline]
    fn note_key(&mut self, index: usize) {
        self.tape.irregular |= match self.tape.entries[index].form {
            Form::Scalar(ScalarStyle::Plain, span) => {
                let text = self.lexer.text_of(span);
                text == "<<" || matches!(resolve(text, Dialect::V2), Plain::Null | Plain::Uint(_))
            }
            Form::Scalar(..) => false,
            _ => true,
        };
    }

    fn alias(&mut self, token: Token) -> Result<(), Error> {
        let name = self.lexer.text_of(token.text);
        let Some(&target) = self.anchors.get(name) else {
            let problem = format!("unknown anchor '{name}' referenced");
            let position = Position::of(self.text, token.offset as usize);
            return Err(Error::new(Stage::Yaml(0), problem, Some(position)));
        };
        self.tape.entries.push(Entry {
            form: Form::Alias { target },
            offset: token.offset,
        });
        self.tape.irregular = true;
        self.lexer.advance();
        Ok(())
    }

    /// Records the anchor and tag of the next node, and returns the token after them.
    #[inline(never)]
    fn properties(&mut self) -> Result<Token, Error> {
        let (mut anchor, mut tag) = (None, None);
        let after = loop {
            let token = self.lexer.peek()?;
            match token.kind {
                Kind::Anchor if anchor.is_none() => anchor = Some(token.text),
                Kind::Tag if tag.is_none() => tag = Some(token),
                _ => break token,
            }
            self.lexer.advance();
        };
        let node = narrow(self.tape.entries.len());
        let tag = tag.map(|token| self.full_tag(token)).transpose()?;
        if let Some(name) = anchor {
            self.anchors
                .insert(self.lexer.text_of(name).to_owned(), node);
        }
        self.tape.irregular |= tag.is_some();
        self.tape.properties.push(Properties { node, anchor, tag });
        Ok(after)
    }

    fn full_tag(&self, token: Token) -> Result<String, Error> {
        let (handle, suffix) = self
            .lexer
            .text_of(token.text)
            .split_once(' ')
            .unwrap_or_default();
        let prefix = match (self.handles.get(handle), handle) {
            (Some(prefix), _) => prefix,
            (None, "" | "!") => handle,
            (None, "!!") => CORE_PREFIX,
            (None, _) => {
                return Err(Error::grammar(
                    "found undefined tag handle",
                    self.text,
                    token.offset as usize,
                ));
            }
        };
        Ok([prefix, suffix].concat())
    }

    #[inline]
    fn accept(&mut self, kind: Kind) -> Result<bool, Error> {
        let found = self.lexer.peek()?.kind == kind;
        if found {
            self.lexer.advance();
        }
        Ok(found)
    }

    #[inline]
    fn expect(&mut self, kind: Kind, problem: &str) -> Result<(), Error> {
        if self.accept(kind)? {
            Ok(())
        } else {
            self.unexpected(problem)
        }
    }

    #[cold]
    fn unexpected(&mut self, problem: &str) -> Result<(), Error> {
        Err(Error::grammar(
            problem,
            self.text,
            self.lexer.peek()?.offset as usize,
        ))
    }
}

#[cold]
pub(super) fn too_deep(position: Position) -> Error {
    let problem = format!("exceeded max depth of {MAX_DEPTH}");
    Error::new(Stage::Yaml(position.line), problem, Some(position))
}
