//! Literal (`|`) and folded (`>`) scalars.

use super::{Kind, Lexer, is_blank};
use crate::scan;
use crate::yaml::error::Error;
use crate::yaml::tape::ScalarStyle;

/// What becomes of the line breaks at the end.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Chomp {
    Strip,
    KeepOne,
    KeepAll,
}

impl Lexer<'_> {
    pub(super) fn block_scalar(&mut self) -> Result<(), Error> {
        let (offset, from) = (self.at, self.cooked.len());
        let folded = self.byte(0) == b'>';
        let (chomp, stated_indent) = self.block_header()?;
        // The end of the last line of text, or at first of the header.
        let mut line_end = self.at - 1;
        let widest = self.skip_empty_lines(stated_indent.unwrap_or(usize::MAX))?;
        let indent = stated_indent.unwrap_or(widest.max(self.margin).max(1));
        // Whether that line could fold; `None` for the header.
        let mut previous_folds = None;
        while self.column() == indent && self.byte(0) != 0 {
            let folds = folded && !is_blank(self.byte(0));
            match (previous_folds, self.source.break_at(line_end)) {
                (None, _) => {}
                (Some(true), '\n') if folds => {
                    if line_end + 1 == self.line_start {
                        self.cooked.push(' ');
                    }
                }
                (Some(_), line_break) => self.cooked.push(line_break),
            }
            self.cook_breaks(line_end + 1, self.line_start);
            previous_folds = Some(folds);
            line_end = self.line_end();
            self.cooked.push_str(&self.text[self.at..line_end]);
            self.at = line_end;
            if self.byte(0) == b'\n' {
                self.next_line();
                self.skip_empty_lines(indent)?;
            }
        }
        if chomp != Chomp::Strip && previous_folds.is_some() && line_end < self.text.len() {
            self.cooked.push(self.source.break_at(line_end));
        }
        if chomp == Chomp::KeepAll {
            self.cook_breaks(line_end + 1, self.line_start);
        }
        let style = if folded {
            ScalarStyle::Folded
        } else {
            ScalarStyle::Literal
        };
        self.push_cooked(Kind::Scalar(style), offset, from);
        Ok(())
    }

    fn block_header(&mut self) -> Result<(Chomp, Option<usize>), Error> {
        let (mut chomp, mut indent) = (Chomp::KeepOne, None);
        loop {
            self.at += 1;
            match (self.byte(0), chomp, indent) {
                (b'+', Chomp::KeepOne, _) => chomp = Chomp::KeepAll,
                (b'-', Chomp::KeepOne, _) => chomp = Chomp::Strip,
                (b'0', _, None) => {
                    return Err(self.fail("found an indentation indicator equal to 0"));
                }
                (digit @ b'1'..=b'9', _, None) => {
                    indent = Some(self.margin.saturating_sub(1) + usize::from(digit - b'0'));
                }
                _ => return self.finish_line().map(|()| (chomp, indent)),
            }
        }
    }

    /// Moves past empty lines and up to `indent` spaces, and returns the most spaces seen.
    #[inline]
    fn skip_empty_lines(&mut self, indent: usize) -> Result<usize, Error> {
        let mut widest = 0;
        loop {
            let spaces = scan::leading_spaces(self.rest()).min(indent);
            self.at += spaces;
            widest = widest.max(spaces);
            match self.byte(0) {
                b'\n' => self.next_line(),
                b'\t' if spaces < indent => {
                    return Err(
                        self.fail("found a tab character where an indentation space is expected")
                    );
                }
                _ => return Ok(widest),
            }
        }
    }
}
