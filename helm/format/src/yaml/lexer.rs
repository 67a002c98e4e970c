//! Cuts text into tokens, a batch at a time, and turns indentation into brackets.
//!
//! A node is only known to be a key once a `:` follows it, so tokens from a
//! possible key onwards are held back until that is settled. An error is held
//! back too, until the parser has taken every token before it: of two faults,
//! the one reported is then the one that go-yaml reports.

mod block;
mod flow;
mod property;
mod structure;

use self::structure::Candidate;
use super::error::Error;
use super::source::Source;
use super::tape::{ScalarStyle, Span, narrow};
use crate::scan;

/// Enough tokens to make refills rare, and few enough to stay in cache.
const BATCH: usize = 256;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    StreamEnd,
    /// `%YAML`, and whether it names version 1.1.
    Version(bool),
    /// `%TAG`; its text is the handle, a space and the prefix.
    TagDirective,
    DocumentStart,
    DocumentEnd,
    BlockList,
    BlockMap,
    BlockEnd,
    FlowList,
    FlowListEnd,
    FlowMap,
    FlowMapEnd,
    Dash,
    Comma,
    Key,
    Colon,
    Alias,
    Anchor,
    /// Its text is the handle, a space and the suffix.
    Tag,
    Scalar(ScalarStyle),
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Token {
    pub kind: Kind,
    pub offset: u32,
    pub text: Span,
}

pub(super) struct Lexer<'s> {
    source: &'s Source<'s>,
    text: &'s str,
    pub cooked: String,
    at: usize,
    line_start: usize,
    /// One more than the innermost block's column; 0 outside any.
    margin: usize,
    outer_margins: Vec<usize>,
    key_allowed: bool,
    candidate: Candidate,
    /// One for each open bracket.
    outer_candidates: Vec<Candidate>,
    /// No outer candidate before this one holds tokens back.
    first_holder: usize,
    tokens: Vec<Token>,
    /// How many tokens have been dropped from the front of `tokens`.
    dropped: usize,
    next: usize,
    ready: usize,
    finished: bool,
    error: Option<Error>,
}

impl<'s> Lexer<'s> {
    pub fn new(source: &'s Source<'s>) -> Self {
        let text = &*source.text;
        // A tool that adds a byte order mark may be given a file that has one.
        let start = text.len() - text.trim_start_matches('\u{feff}').len();
        Self {
            source,
            text,
            cooked: String::new(),
            at: start,
            line_start: start,
            margin: 0,
            outer_margins: Vec::new(),
            key_allowed: true,
            candidate: Candidate::default(),
            outer_candidates: Vec::new(),
            first_holder: 0,
            tokens: Vec::with_capacity((BATCH + 16).min(text.len() + 1)),
            dropped: 0,
            next: 0,
            ready: 0,
            finished: false,
            error: None,
        }
    }

    #[inline]
    pub fn peek(&mut self) -> Result<Token, Error> {
        if self.next == self.ready {
            self.refill()?;
        }
        Ok(self.tokens[self.next])
    }

    /// Moves past the token that was just peeked at.
    #[inline]
    pub fn advance(&mut self) {
        self.next += 1;
    }

    #[inline]
    pub fn text_of(&self, span: Span) -> &str {
        span.of(self.text, &self.cooked)
    }

    #[inline(never)]
    fn refill(&mut self) -> Result<(), Error> {
        self.tokens.drain(..self.next);
        self.dropped += self.next;
        (self.next, self.ready) = (0, 0);
        while self.ready < BATCH && !self.finished {
            let mut outcome = self.step();
            // go-yaml looks four characters ahead.
            if let Some(fault) = &self.source.fault
                && self.at + 4 > self.text.len()
            {
                outcome = Err(fault.clone());
            }
            if let Err(error) = outcome.and_then(|()| self.release()) {
                self.error = Some(error);
                self.finished = true;
            }
        }
        if self.ready > 0 {
            return Ok(());
        }
        Err(self
            .error
            .take()
            .unwrap_or_else(|| self.fail("found unexpected end of stream")))
    }

    /// Reads one token, and the block ends before it.
    #[inline]
    fn step(&mut self) -> Result<(), Error> {
        self.skip_to_token();
        self.close_blocks(self.column() + 1);
        let in_flow = self.in_flow();
        let alone = is_separator(self.byte(1));
        match self.byte(0) {
            0 => self.stream_end(),
            b'%' if self.column() == 0 => {
                self.leave_document()?;
                self.directive()
            }
            marker @ (b'-' | b'.') if self.at_document_marker() => {
                self.leave_document()?;
                self.take(
                    if marker == b'-' {
                        Kind::DocumentStart
                    } else {
                        Kind::DocumentEnd
                    },
                    3,
                );
                Ok(())
            }
            b'[' => self.open_bracket(Kind::FlowList),
            b'{' => self.open_bracket(Kind::FlowMap),
            b']' => self.close_bracket(Kind::FlowListEnd),
            b'}' => self.close_bracket(Kind::FlowMapEnd),
            b',' => self.indicator(Kind::Comma, true),
            b'-' if alone => {
                self.open_block_here(Kind::BlockList, "block sequence entries")?;
                self.indicator(Kind::Dash, true)
            }
            b'?' if alone || in_flow => {
                self.open_block_here(Kind::BlockMap, "mapping keys")?;
                self.indicator(Kind::Key, !in_flow)
            }
            b':' if alone || in_flow => self.colon(),
            b'*' => self
                .note_candidate()
                .and_then(|()| self.anchor(Kind::Alias)),
            b'&' => self
                .note_candidate()
                .and_then(|()| self.anchor(Kind::Anchor)),
            b'!' => self.note_candidate().and_then(|()| self.tag()),
            b'|' | b'>' if !in_flow => {
                self.drop_candidate()?;
                self.key_allowed = true;
                self.block_scalar()
            }
            b'\'' | b'"' => self.note_candidate().and_then(|()| self.quoted_scalar()),
            b'|' | b'>' | b'%' | b'@' | b'`' | b'\t' => {
                Err(self.fail("found character that cannot start any token"))
            }
            _ => self.plain_scalar(),
        }
    }

    #[inline]
    fn skip_to_token(&mut self) {
        loop {
            self.at += scan::leading_spaces(self.rest());
            match self.byte(0) {
                b'\n' => {
                    self.next_line();
                    self.key_allowed |= !self.in_flow();
                }
                b'#' => self.at = self.line_end(),
                // Where a key could start, a tab would be indentation.
                b'\t' if self.in_flow() || !self.key_allowed => self.at += 1,
                _ => return,
            }
        }
    }

    fn fail(&self, problem: &str) -> Error {
        Error::token(problem, self.text, self.at)
    }

    #[inline]
    fn push(&mut self, kind: Kind, offset: usize, text: Span) {
        self.tokens.push(Token {
            kind,
            offset: narrow(offset),
            text,
        });
    }

    /// Pushes a token whose text is what has been cooked since `from`.
    fn push_cooked(&mut self, kind: Kind, offset: usize, from: usize) {
        self.push(kind, offset, Span::cooked(self.text, &self.cooked, from));
    }

    #[inline]
    fn take(&mut self, kind: Kind, width: usize) {
        self.push(kind, self.at, Span::default());
        self.at += width;
    }

    /// The byte this far ahead; 0, which the text cannot hold, past the end.
    #[inline]
    fn byte(&self, ahead: usize) -> u8 {
        self.text
            .as_bytes()
            .get(self.at + ahead)
            .copied()
            .unwrap_or(0)
    }

    #[inline]
    fn rest(&self) -> &'s [u8] {
        &self.text.as_bytes()[self.at..]
    }

    #[inline]
    fn column(&self) -> usize {
        self.at - self.line_start
    }

    #[inline]
    fn in_flow(&self) -> bool {
        !self.outer_candidates.is_empty()
    }

    #[inline]
    fn line_end(&self) -> usize {
        memchr::memchr(b'\n', self.rest()).map_or(self.text.len(), |length| self.at + length)
    }

    #[inline]
    fn next_line(&mut self) {
        self.at += 1;
        self.line_start = self.at;
    }

    #[inline]
    fn at_document_marker(&self) -> bool {
        self.column() == 0
            && matches!(self.rest(), [b'-', b'-', b'-', ..] | [b'.', b'.', b'.', ..])
            && is_separator(self.byte(3))
    }

    fn take_while(&mut self, wanted: impl Fn(u8) -> bool) -> &'s str {
        let start = self.at;
        self.at += self.rest().iter().take_while(|&&byte| wanted(byte)).count();
        &self.text[start..self.at]
    }

    /// Moves past the line's end, allowing only blanks and a comment before it.
    fn finish_line(&mut self) -> Result<(), Error> {
        self.take_while(is_blank);
        if self.byte(0) == b'#' {
            self.at = self.line_end();
        }
        match self.byte(0) {
            b'\n' => self.next_line(),
            0 => {}
            _ => return Err(self.fail("did not find expected comment or line break")),
        }
        Ok(())
    }

    /// Cooks the line breaks between two offsets, and nothing else.
    fn cook_breaks(&mut self, from: usize, to: usize) {
        for offset in from..to {
            if self.text.as_bytes()[offset] == b'\n' {
                self.cooked.push(self.source.break_at(offset));
            }
        }
    }
}

#[inline]
fn is_blank(byte: u8) -> bool {
    byte == b' ' || byte == b'\t'
}

/// A blank, a line break or the end: the text holds nothing else this low.
#[inline]
fn is_separator(byte: u8) -> bool {
    byte <= b' '
}
