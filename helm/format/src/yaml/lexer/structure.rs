//! Finds where collections and keys start and end, from indentation, brackets and colons.

use super::{Kind, Lexer, Token};
use crate::yaml::error::{Error, Position};
use crate::yaml::tape::{Span, narrow};

/// A key written without `?` must reach its `:` within this many characters.
pub(super) const MAX_KEY: usize = 1024;

/// The node that may yet turn out to be a key, at one level of brackets.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Candidate {
    pub open: bool,
    /// It sits at its block's own column, where only a key can.
    required: bool,
    /// Whether tokens wait for it. go-yaml forgets to for `{}` and `[]`.
    holds: bool,
    /// Its first token, counted from the start of the stream. Until a level
    /// has had a candidate, this is the level's own bracket.
    token: usize,
    offset: usize,
}

impl Lexer<'_> {
    pub(super) fn stream_end(&mut self) -> Result<(), Error> {
        if self.column() > 0 {
            self.next_line();
        }
        self.leave_document()?;
        self.push(Kind::StreamEnd, self.at, Span::default());
        self.finished = true;
        Ok(())
    }

    pub(super) fn leave_document(&mut self) -> Result<(), Error> {
        self.close_blocks(0);
        self.key_allowed = false;
        self.drop_candidate()
    }

    pub(super) fn indicator(&mut self, kind: Kind, key_may_follow: bool) -> Result<(), Error> {
        self.drop_candidate()?;
        self.key_allowed = key_may_follow;
        self.take(kind, 1);
        Ok(())
    }

    pub(super) fn open_bracket(&mut self, kind: Kind) -> Result<(), Error> {
        self.note_candidate()?;
        self.first_holder = self.first_holder.min(self.outer_candidates.len());
        self.outer_candidates.push(self.candidate);
        self.candidate = Candidate {
            token: self.dropped + self.tokens.len(),
            ..Candidate::default()
        };
        self.indicator(kind, true)
    }

    pub(super) fn close_bracket(&mut self, kind: Kind) -> Result<(), Error> {
        self.indicator(kind, false)?;
        if let Some(mut outer) = self.outer_candidates.pop() {
            outer.holds &= outer.token != self.candidate.token;
            self.candidate = outer;
        }
        Ok(())
    }

    pub(super) fn colon(&mut self) -> Result<(), Error> {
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

    pub(super) fn open_block_here(&mut self, kind: Kind, what: &str) -> Result<(), Error> {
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
    pub(super) fn indent_to(&mut self, offset: usize) -> bool {
        let margin = offset - self.line_start + 1;
        let deeper = margin > self.margin && !self.in_flow();
        if deeper {
            self.outer_margins
                .push(std::mem::replace(&mut self.margin, margin));
        }
        deeper
    }

    #[inline]
    pub(super) fn close_blocks(&mut self, margin: usize) {
        while self.margin > margin && !self.in_flow() {
            self.push(Kind::BlockEnd, self.at, Span::default());
            self.margin = self.outer_margins.pop().unwrap_or(0);
        }
    }

    /// Remembers that the node starting here may be a key.
    #[inline]
    pub(super) fn note_candidate(&mut self) -> Result<(), Error> {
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
    pub(super) fn drop_candidate(&mut self) -> Result<(), Error> {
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
    pub(super) fn release(&mut self) -> Result<(), Error> {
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
}
