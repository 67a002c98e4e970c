//! What went wrong in a template, and where.

use std::fmt;

/// Frames beyond this many are left out of the middle of a chain.
pub(crate) const MAX_FRAMES: usize = 12;

/// Characters of a source line that are kept on either side of the error.
const EXCERPT_REACH: usize = 100;

/// A template that could not be parsed or rendered.
///
/// It displays as the place and cause, the source line, and the chain of includes that led there.
#[derive(Clone, Debug)]
pub struct Error {
    cause: String,
    frames: Vec<Frame>,
    /// How many frames are missing before the last.
    omitted: usize,
}

/// A place in a template.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Frame {
    /// The file's name, or `<tpl>` for text given to `tpl`.
    pub file: String,
    /// Counted from 1.
    pub line: usize,
    /// Counted in characters from 1.
    pub column: usize,
    /// The text of the line, shortened around the column if it is very long.
    pub source_line: String,
    /// How many characters of `source_line` precede the column.
    caret: usize,
}

impl Error {
    pub(crate) fn new(cause: String, frames: Vec<Frame>, omitted: usize) -> Self {
        Self {
            cause,
            frames,
            omitted,
        }
    }

    /// The reason alone, worded as Helm words it.
    pub fn cause(&self) -> &str {
        &self.cause
    }

    /// Where the error arose, then each `include`, `template` or `tpl` that led there.
    pub fn frames(&self) -> &[Frame] {
        &self.frames
    }
}

impl Frame {
    pub(crate) fn locate(file: &str, source: &[u8], offset: usize) -> Self {
        let (before, after) = source.split_at(offset.min(source.len()));
        let start = memchr::memrchr(b'\n', before).map_or(0, |newline| newline + 1);
        let end = memchr::memchr(b'\n', after).unwrap_or(after.len());
        let left = String::from_utf8_lossy(&before[start..]);
        let right = String::from_utf8_lossy(after[..end].trim_ascii_end());
        let width = left.chars().count();
        let caret = width.min(EXCERPT_REACH);
        let excerpt = left
            .chars()
            .skip(width - caret)
            .chain(right.chars().take(EXCERPT_REACH));
        Self {
            file: file.to_owned(),
            line: memchr::memchr_iter(b'\n', before).count() + 1,
            column: width + 1,
            // A tab would misplace the caret, and other controls could drive the terminal.
            source_line: excerpt
                .map(|c| if c.is_control() { ' ' } else { c })
                .collect(),
            caret,
        }
    }
}

impl fmt::Display for Frame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}:{}", self.file, self.line, self.column)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some((origin, callers)) = self.frames.split_first() else {
            return f.write_str(&self.cause);
        };
        let gutter = format!("  {} | ", origin.line);
        write!(
            f,
            "{origin}: {}\n{gutter}{}\n",
            self.cause, origin.source_line
        )?;
        write!(
            f,
            "{:>width$}{}^",
            "| ",
            " ".repeat(origin.caret),
            width = gutter.len()
        )?;
        for (index, caller) in callers.iter().enumerate() {
            if self.omitted > 0 && index + 1 == callers.len() {
                write!(f, "\n  ... {} more", self.omitted)?;
            }
            write!(
                f,
                "\n  included from {caller}: {}",
                caller.source_line.trim()
            )?;
        }
        Ok(())
    }
}

impl std::error::Error for Error {}
