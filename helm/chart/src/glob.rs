//! Helm's two dialects of file pattern, and one matcher for both.

mod syntax;

use std::ops::RangeInclusive;

/// A compiled pattern for paths with `/` between their parts.
#[derive(Debug)]
pub struct Pattern(Vec<Piece>);

#[derive(Debug)]
enum Piece {
    Text(String),
    /// One character in the ranges, or one outside them.
    Class {
        ranges: Vec<RangeInclusive<char>>,
        negated: bool,
    },
    /// Any run of characters.
    Run {
        crosses_folders: bool,
    },
    OneOf(Vec<Vec<Piece>>),
}

impl Pattern {
    /// The dialect of `.helmignore` and `--show-only`: `*`, `?`, `[a-z0-9]`, `[^a]` and `\`.
    /// None if it is malformed.
    pub fn shell(text: &str) -> Option<Self> {
        syntax::shell(text).map(Self)
    }

    /// The dialect of `.Files.Glob`: `*`, `**`, `?`, `[abc]`, `[!a-z]`, `{a,b}` and `\`.
    pub(crate) fn extended(text: &str) -> Option<Self> {
        syntax::extended(text).map(Self)
    }

    /// Whether all of `path` matches.
    pub fn matches(&self, path: &str) -> bool {
        // Nearly every attempt fails at one of the two ends.
        if matches!(self.0.first(), Some(Piece::Text(text)) if !path.starts_with(text))
            || matches!(self.0.last(), Some(Piece::Text(text)) if !path.ends_with(text))
        {
            return false;
        }
        // In Helm the two ends around a lone `**` may overlap, so `a/**/b` matches `a/b`.
        if let [
            Piece::Text(_),
            Piece::Run {
                crosses_folders: true,
            },
            Piece::Text(_),
        ] = self.0[..]
        {
            return true;
        }
        advance(&self.0, path, vec![0]).last() == Some(&path.len())
    }
}

/// The offsets, in order, at which `pieces` can end if they start at one of `offsets`.
/// Following all at once keeps `*a*a*a*b` from taking exponential time.
fn advance(pieces: &[Piece], path: &str, mut offsets: Vec<usize>) -> Vec<usize> {
    for piece in pieces {
        let mut ends = Vec::new();
        match piece {
            Piece::Text(text) => {
                let matching = offsets.iter().filter(|&&at| path[at..].starts_with(text));
                ends.extend(matching.map(|at| at + text.len()));
            }
            Piece::Class { ranges, negated } => ends.extend(offsets.iter().filter_map(|&at| {
                let next = path[at..].chars().next()?;
                let is_listed = ranges.iter().any(|range| range.contains(&next));
                (is_listed != *negated).then_some(at + next.len_utf8())
            })),
            Piece::Run { crosses_folders } => {
                for &at in &offsets {
                    if ends.last().is_none_or(|&reached| reached < at) {
                        let stop = path[at..].find('/').filter(|_| !crosses_folders);
                        let last = stop.map_or(path.len(), |length| at + length);
                        ends.extend((at..=last).filter(|&end| path.is_char_boundary(end)));
                    }
                }
            }
            Piece::OneOf(choices) => {
                ends.extend(
                    choices
                        .iter()
                        .flat_map(|choice| advance(choice, path, offsets.clone())),
                );
                ends.sort_unstable();
                ends.dedup();
            }
        }
        offsets = ends;
        if offsets.is_empty() {
            break;
        }
    }
    offsets
}
