//! Parses Go's regular expression syntax. Rust's differs in many small ways: it refuses a literal
//! `{`, has no `\Q`, and reads `\d`, `\<` and `[a&&b]` otherwise.

use regex_syntax::hir::{Capture, Class, ClassUnicode, Hir, Look, Repetition};

use super::class;
use crate::go::quote;

pub(super) const MAX_NESTING: usize = 1000;

/// The most copies that counted repetitions may ask for, also when they multiply.
const MAX_COPIES: u32 = 1000;

#[derive(Clone, Copy, Default)]
pub(super) struct Flags {
    pub ignores_case: bool,
    is_multiline: bool,
    dot_takes_newline: bool,
    is_lazy: bool,
}

pub(super) struct Parser<'p> {
    pattern: &'p str,
    pub rest: &'p str,
    pub flags: Flags,
    names: Vec<String>,
    ascii_only: bool,
}

struct Piece {
    expression: Hir,
    /// The product of the counted repetitions around its innermost part.
    copies: u32,
    height: usize,
}

impl From<Hir> for Piece {
    fn from(expression: Hir) -> Self {
        Self {
            expression,
            copies: 1,
            height: 1,
        }
    }
}

pub(super) fn complain<T>(problem: &str, place: &str) -> Result<T, String> {
    Err(format!("error parsing regexp: {problem}: `{place}`"))
}

/// The expression and its groups' names. With `ascii_only`, it need not match anything else.
pub(super) fn parse(pattern: &[u8], ascii_only: bool) -> Result<(Hir, Vec<String>), String> {
    let pattern = str::from_utf8(pattern).or_else(|error| {
        complain(
            "invalid UTF-8",
            &String::from_utf8_lossy(&pattern[error.valid_up_to()..]),
        )
    })?;
    let mut parser = Parser {
        pattern,
        rest: pattern,
        flags: Flags::default(),
        names: Vec::new(),
        ascii_only,
    };
    let piece = parser.alternatives(0)?;
    if !parser.rest.is_empty() {
        return complain("unexpected )", pattern);
    }
    Ok((piece.expression, parser.names))
}

fn combine(pieces: Vec<Piece>, join: fn(Vec<Hir>) -> Hir) -> Piece {
    Piece {
        copies: pieces.iter().map(|piece| piece.copies).max().unwrap_or(1),
        height: pieces.iter().map(|piece| piece.height).max().unwrap_or(1),
        expression: join(pieces.into_iter().map(|piece| piece.expression).collect()),
    }
}

impl<'p> Parser<'p> {
    pub fn eat(&mut self, prefix: &str) -> bool {
        self.rest
            .strip_prefix(prefix)
            .map(|rest| self.rest = rest)
            .is_some()
    }

    pub fn take(&mut self) -> Option<char> {
        let character = self.rest.chars().next()?;
        self.rest = &self.rest[character.len_utf8()..];
        Some(character)
    }

    /// What has been read since the rest was `start`.
    pub fn since(&self, start: &'p str) -> &'p str {
        &start[..start.len() - self.rest.len()]
    }

    fn alternatives(&mut self, depth: usize) -> Result<Piece, String> {
        if depth >= MAX_NESTING {
            return complain("expression nests too deeply", self.pattern);
        }
        let mut alternatives = vec![self.sequence(depth)?];
        while self.eat("|") {
            alternatives.push(self.sequence(depth)?);
        }
        Ok(combine(alternatives, Hir::alternation))
    }

    fn sequence(&mut self, depth: usize) -> Result<Piece, String> {
        let mut pieces: Vec<Piece> = Vec::new();
        let mut previous_repetition = None;
        while !self.rest.is_empty() && !self.rest.starts_with(['|', ')']) {
            let start = self.rest;
            if let Some(bounds) = self.repetition() {
                let repeated = self.repeat(pieces.pop(), bounds, start, previous_repetition)?;
                pieces.push(repeated);
                previous_repetition = Some(start);
                continue;
            }
            previous_repetition = None;
            if self.eat("(") {
                pieces.extend(self.group(start, depth + 1)?);
            } else if self.eat("\\Q") {
                let (text, rest) = self.rest.split_once("\\E").unwrap_or((self.rest, ""));
                pieces.extend(
                    text.chars()
                        .map(|character| Piece::from(self.literal(character.into()))),
                );
                self.rest = rest;
            } else {
                pieces.push(self.atom()?.into());
            }
        }
        Ok(combine(pieces, Hir::concat))
    }

    /// Reads a repetition operator. A brace that does not start one is an ordinary character.
    fn repetition(&mut self) -> Option<(u32, Option<u32>)> {
        for (operator, bounds) in [("*", (0, None)), ("+", (1, None)), ("?", (0, Some(1)))] {
            if self.eat(operator) {
                return Some(bounds);
            }
        }
        let inside = self.rest.strip_prefix('{')?;
        let (counts, rest) =
            inside.split_at(inside.find(|c: char| !c.is_ascii_digit() && c != ',')?);
        let count = |digits: &str| {
            let is_plain = !digits.is_empty()
                && !digits.contains(',')
                && (digits == "0" || !digits.starts_with('0'));
            is_plain.then(|| digits.parse().unwrap_or(u32::MAX))
        };
        let bounds = match counts.split_once(',') {
            None => (count(counts)?, count(counts)),
            Some((least, "")) => (count(least)?, None),
            Some((least, most)) => (count(least)?, Some(count(most)?)),
        };
        self.rest = rest.strip_prefix('}')?;
        Some(bounds)
    }

    fn repeat(
        &mut self,
        piece: Option<Piece>,
        (min, max): (u32, Option<u32>),
        start: &'p str,
        previous_repetition: Option<&'p str>,
    ) -> Result<Piece, String> {
        let count = max.unwrap_or(min);
        if count > MAX_COPIES || count < min {
            return complain("invalid repeat count", self.since(start));
        }
        let greedy = self.eat("?") == self.flags.is_lazy;
        if let Some(previous) = previous_repetition {
            return complain("invalid nested repetition operator", self.since(previous));
        }
        let Some(piece) = piece else {
            return complain("missing argument to repetition operator", self.since(start));
        };
        let copies = if max == Some(0) {
            1
        } else {
            piece.copies * count.max(1)
        };
        if copies > MAX_COPIES {
            return complain("invalid repeat count", self.since(start));
        }
        if piece.height >= MAX_NESTING {
            return complain("expression nests too deeply", self.pattern);
        }
        let expression = Hir::repetition(Repetition {
            min,
            max,
            greedy,
            sub: Box::new(piece.expression),
        });
        Ok(Piece {
            expression,
            copies,
            height: piece.height + 1,
        })
    }

    /// Reads on from an opening parenthesis. One that only sets flags gives no piece.
    fn group(&mut self, start: &'p str, depth: usize) -> Result<Option<Piece>, String> {
        let outer_flags = self.flags;
        let name = if start.len() > 4 && self.eat("?P<") || start.len() > 3 && self.eat("?<") {
            Some(self.group_name(start)?)
        } else if !self.eat("?") {
            Some("")
        } else if self.read_flags(start)? == ')' {
            return Ok(None);
        } else {
            None
        };
        self.names.extend(name.map(str::to_owned));
        let index = u32::try_from(self.names.len()).unwrap_or(u32::MAX);
        let mut piece = self.alternatives(depth)?;
        if !self.eat(")") {
            return complain("missing closing )", self.pattern);
        }
        self.flags = outer_flags;
        if name.is_some() {
            piece.expression = Hir::capture(Capture {
                index,
                name: None,
                sub: Box::new(piece.expression),
            });
        }
        Ok(Some(piece))
    }

    fn group_name(&mut self, start: &'p str) -> Result<&'p str, String> {
        let (name, rest) = self.rest.split_once('>').unwrap_or_default();
        self.rest = rest;
        if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
            return complain("invalid named capture", self.since(start));
        }
        Ok(name)
    }

    /// Applies flags such as `i-s`, and returns the `:` or `)` that ends them.
    fn read_flags(&mut self, start: &'p str) -> Result<char, String> {
        let mut sets = true;
        let mut previous = '?';
        loop {
            let character = self.take().unwrap_or_default();
            match character {
                'i' => self.flags.ignores_case = sets,
                'm' => self.flags.is_multiline = sets,
                's' => self.flags.dot_takes_newline = sets,
                'U' => self.flags.is_lazy = sets,
                '-' if sets => sets = false,
                ':' | ')' if previous != '-' => return Ok(character),
                _ => return complain("invalid or unsupported Perl syntax", self.since(start)),
            }
            previous = character;
        }
    }

    fn atom(&mut self) -> Result<Hir, String> {
        let is_multiline = self.flags.is_multiline;
        let anchors = [
            (
                "^",
                if is_multiline {
                    Look::StartLF
                } else {
                    Look::Start
                },
            ),
            ("$", if is_multiline { Look::EndLF } else { Look::End }),
            ("\\A", Look::Start),
            ("\\z", Look::End),
            ("\\b", Look::WordAscii),
            ("\\B", Look::WordAsciiNegate),
        ];
        if let Some((_, look)) = anchors.into_iter().find(|(spelling, _)| self.eat(spelling)) {
            return Ok(Hir::look(look));
        }
        let set = if self.eat(".") {
            let mut set = class::of(if self.flags.dot_takes_newline {
                &[]
            } else {
                &[('\n', '\n')]
            });
            set.negate();
            set
        } else if self.rest.starts_with('[') {
            self.bracketed_class()?
        } else if let Some(set) = self.escaped_class()? {
            set
        } else {
            return self.character().map(|code| self.literal(code));
        };
        Ok(self.one_of(set))
    }

    fn literal(&self, code: u32) -> Hir {
        self.one_of(self.folded(class::between(code, code), false))
    }

    fn one_of(&self, mut set: ClassUnicode) -> Hir {
        if self.ascii_only {
            set.intersect(&class::of(&[('\0', '\x7F')]));
        }
        Hir::class(Class::Unicode(set))
    }

    /// Reads a character or an escape for one. An escape can name a surrogate, hence the number.
    pub fn character(&mut self) -> Result<u32, String> {
        let start = self.rest;
        if !self.eat("\\") {
            return Ok(self.take().unwrap_or_default().into());
        }
        let Some(letter) = self.take() else {
            return complain("trailing backslash at end of expression", "");
        };
        let is_octal = |c: char| c.is_digit(8);
        let code = match letter {
            // A lone digit would be a back-reference.
            '0'..='7' if letter == '0' || self.rest.starts_with(is_octal) => {
                let more = self
                    .rest
                    .chars()
                    .take(2)
                    .take_while(|&c| is_octal(c))
                    .count();
                self.rest = &self.rest[more..];
                u32::from_str_radix(&self.since(start)[1..], 8).ok()
            }
            'x' if self.eat("{") => self.braced_code(),
            'x' => [self.take(), self.take()]
                .into_iter()
                .try_fold(0, |code, c| Some(code * 16 + c?.to_digit(16)?)),
            'a' | 'f' | 'n' | 'r' | 't' | 'v' => u8::try_from(letter)
                .ok()
                .and_then(quote::control_named)
                .map(u32::from),
            _ => (letter.is_ascii() && !letter.is_ascii_alphanumeric()).then_some(letter.into()),
        };
        code.map_or_else(
            || complain("invalid escape sequence", self.since(start)),
            Ok,
        )
    }

    fn braced_code(&mut self) -> Option<u32> {
        let mut code = self.take()?.to_digit(16)?;
        while !self.eat("}") {
            code = Some(code * 16 + self.take()?.to_digit(16)?)
                .filter(|&code| code <= char::MAX.into())?;
        }
        Some(code)
    }
}
