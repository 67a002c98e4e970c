//! Cuts text into tokens, a batch at a time, and turns indentation into brackets.
//!
//! A node is only known to be a key once a `:` follows it, so tokens from a
//! possible key onwards are held back until that is settled. An error is held
//! back too, until the parser has taken every token before it: of two faults,
//! the one reported is then the one that go-yaml reports.

mod block;
mod flow;
mod property;

use super::error::{Error, Position};
use super::source::Source;
use super::tape::{ScalarStyle, Span, narrow};
use crate::scan;

/// Enough tokens to make refills rare, and few enough to stay in cache.
const BATCH: usize = 256;

/// A key written without `?` must reach its `:` within this many characters.
const MAX_KEY: usize = 1024;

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

/// The node that may yet turn out to be a key, at one level of brackets.
#[derive(Debug, Clone, Copy, Default)]
struct Candidate {
    open: bool,
    /// It sits at its block's own column, where only a key can.
    required: bool,
    /// Whether tokens wait for it. go-yaml forgets to for `{}` and `[]`.
    holds: bool,
    /// Its first token, counted from the start of the stream. Until a level
    /// has had a candidate, this is the level's own bracket.
    token: usize,
    offset: usize,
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

    fn stream_end(&mut self) -> Result<(), Error> {
        if self.column() > 0 {
            self.next_line();
        }
        self.leave_document()?;
        self.push(Kind::StreamEnd, self.at, Span::default());
        self.finished = true;
        Ok(())
    }

    fn leave_document(&mut self) -> Result<(), Error> {
        self.close_blocks(0);
        self.key_allowed = false;
        self.drop_candidate()
    }

    fn indicator(&mut self, kind: Kind, key_may_follow: bool) -> Result<(), Error> {
        self.drop_candidate()?;
        self.key_allowed = key_may_follow;
        self.take(kind, 1);
        Ok(())
    }

    fn open_bracket(&mut self, kind: Kind) -> Result<(), Error> {
        self.note_candidate()?;
        self.first_holder = self.first_holder.min(self.outer_candidates.len());
        self.outer_candidates.push(self.candidate);
        self.candidate = Candidate {
            token: self.dropped + self.tokens.len(),
            ..Candidate::default()
        };
        self.indicator(kind, true)
    }

    fn close_bracket(&mut self, kind: Kind) -> Result<(), Error> {
        self.indicator(kind, false)?;
        if let Some(mut outer) = self.outer_candidates.pop() {
            outer.holds &= outer.token != self.candidate.token;
            self.candidate = outer;
        }
        Ok(())
    }

    fn colon(&mut self) -> Result<(), Error> {
        if self.candidate.open && self.is_stale(self.candidate) {
            self.drop_candidate()?;
        }
        let Candidate {
            open,
            token,
            offset,
            ..
        } = self.candidate;
        if open {
            self.candidate.open = false;
            // If the key's tokens were let go, go-yaml marks it after them.
            let held = token
                .checked_sub(self.dropped)
                .filter(|index| *index >= self.ready);
            let index = held.unwrap_or(self.tokens.len());
            let mark = |kind| Token {
                kind,
                offset: narrow(offset),
                text: Span::default(),
            };
            self.tokens.insert(index, mark(Kind::Key));
            if self.indent_to(offset) {
                self.tokens
                    .insert(held.unwrap_or(index + 1), mark(Kind::BlockMap));
            }
        } else {
            self.open_block_here(Kind::BlockMap, "mapping values")?;
        }
        self.key_allowed = !open && !self.in_flow();
        self.take(Kind::Colon, 1);
        Ok(())
    }

    fn open_block_here(&mut self, kind: Kind, what: &str) -> Result<(), Error> {
        if !self.key_allowed && !self.in_flow() {
            return Err(self.fail(&format!("{what} are not allowed in this context")));
        }
        if self.indent_to(self.at) {
            self.push(kind, self.at, Span::default());
        }
        Ok(())
    }

    /// Starts a block at this offset in the current line, unless one is open there.
    #[inline]
    fn indent_to(&mut self, offset: usize) -> bool {
        let margin = offset - self.line_start + 1;
        let deeper = margin > self.margin && !self.in_flow();
        if deeper {
            self.outer_margins
                .push(std::mem::replace(&mut self.margin, margin));
        }
        deeper
    }

    #[inline]
    fn close_blocks(&mut self, margin: usize) {
        while self.margin > margin && !self.in_flow() {
            self.push(Kind::BlockEnd, self.at, Span::default());
            self.margin = self.outer_margins.pop().unwrap_or(0);
        }
    }

    /// Remembers that the node starting here may be a key.
    #[inline]
    fn note_candidate(&mut self) -> Result<(), Error> {
        if std::mem::take(&mut self.key_allowed) {
            self.drop_candidate()?;
            self.candidate = Candidate {
                open: true,
                required: self.margin == self.column() + 1 && !self.in_flow(),
                holds: true,
                token: self.dropped + self.tokens.len(),
                offset: self.at,
            };
        }
        Ok(())
    }

    #[inline]
    fn drop_candidate(&mut self) -> Result<(), Error> {
        if std::mem::take(&mut self.candidate.open) && self.candidate.required {
            return Err(self.missing_colon(self.candidate));
        }
        Ok(())
    }

    #[inline]
    fn is_stale(&self, candidate: Candidate) -> bool {
        candidate.offset < self.line_start
            || (self.at - candidate.offset > MAX_KEY
                && self.text[candidate.offset..self.at].chars().count() > MAX_KEY)
    }

    /// Lets the parser have every token before the oldest candidate that could still be a key.
    #[inline]
    fn release(&mut self) -> Result<(), Error> {
        while let Some(&outer) = self.outer_candidates.get(self.first_holder) {
            if outer.open && outer.holds {
                self.ready = outer.token - self.dropped;
                if !self.is_stale(outer) {
                    return Ok(());
                }
                if outer.required {
                    return Err(self.missing_colon(outer));
                }
                self.outer_candidates[self.first_holder].open = false;
            }
            self.first_holder += 1;
        }
        if self.candidate.open && self.candidate.holds {
            self.ready = self.candidate.token - self.dropped;
            if !self.is_stale(self.candidate) {
                return Ok(());
            }
            self.drop_candidate()?;
        }
        self.ready = self.tokens.len();
        Ok(())
    }

    #[cold]
    fn missing_colon(&self, candidate: Candidate) -> Error {
        self.fail("could not find expected ':'")
            .at(Position::of(self.text, candidate.offset))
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
