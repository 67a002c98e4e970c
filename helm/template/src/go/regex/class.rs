//! Character classes in Go's regular expressions. Only `\p` reaches beyond ASCII.

use regex_syntax::hir::{Class, ClassUnicode, ClassUnicodeRange, HirKind};

use super::parser::{Parser, complain};

type Ranges = &'static [(char, char)];

const DIGIT: Ranges = &[('0', '9')];
const WORD: Ranges = &[('0', '9'), ('A', 'Z'), ('_', '_'), ('a', 'z')];
/// Unlike `[:space:]`, `\s` leaves out the vertical tab.
const PERL_SPACE: Ranges = &[('\t', '\n'), ('\x0C', '\r'), (' ', ' ')];

const BAD_RANGE: &str = "invalid character class range";

pub(super) fn of(ranges: &[(char, char)]) -> ClassUnicode {
    ClassUnicode::new(
        ranges
            .iter()
            .map(|&(first, last)| ClassUnicodeRange::new(first, last)),
    )
}

/// The characters with these codes. Surrogates are none.
pub(super) fn between(first: u32, last: u32) -> ClassUnicode {
    let first = char::from_u32(first).unwrap_or('\u{E000}');
    let last = char::from_u32(last).unwrap_or('\u{D7FF}');
    ClassUnicode::new((first <= last).then(|| ClassUnicodeRange::new(first, last)))
}

fn posix(name: &str) -> Option<Ranges> {
    Some(match name {
        "alnum" => &[('0', '9'), ('A', 'Z'), ('a', 'z')],
        "alpha" => &[('A', 'Z'), ('a', 'z')],
        "ascii" => &[('\0', '\x7F')],
        "blank" => &[('\t', '\t'), (' ', ' ')],
        "cntrl" => &[('\0', '\x1F'), ('\x7F', '\x7F')],
        "digit" => DIGIT,
        "graph" => &[('!', '~')],
        "lower" => &[('a', 'z')],
        "print" => &[(' ', '~')],
        "punct" => &[('!', '/'), (':', '@'), ('[', '`'), ('{', '~')],
        "space" => &[('\t', '\r'), (' ', ' ')],
        "upper" => &[('A', 'Z')],
        "word" => WORD,
        "xdigit" => &[('0', '9'), ('A', 'F'), ('a', 'f')],
        _ => return None,
    })
}

/// A general category or a script. Go knows no other properties.
fn unicode_property(name: &str) -> Option<ClassUnicode> {
    if !name
        .chars()
        .all(|c| c.is_ascii_alphabetic() || "_- ".contains(c))
    {
        return None;
    }
    ["gc", "sc"].iter().find_map(|property| {
        match regex_syntax::parse(&format!("\\p{{{property}={name}}}"))
            .ok()?
            .into_kind()
        {
            HirKind::Class(Class::Unicode(set)) => Some(set),
            HirKind::Literal(only) => str::from_utf8(&only.0)
                .ok()?
                .chars()
                .next()
                .map(|c| of(&[(c, c)])),
            _ => None,
        }
    })
}

fn split_negation(name: &str) -> (bool, &str) {
    name.strip_prefix('^')
        .map_or((false, name), |name| (true, name))
}

impl Parser<'_> {
    /// Case is ignored before the set is negated, so that `(?i)[^a]` refuses `A`.
    pub(super) fn folded(&self, mut set: ClassUnicode, is_negated: bool) -> ClassUnicode {
        if self.flags.ignores_case {
            set.case_fold_simple();
        }
        if is_negated {
            set.negate();
        }
        set
    }

    /// Reads `\d`, `\pL` or the like, if one is next.
    pub(super) fn escaped_class(&mut self) -> Result<Option<ClassUnicode>, String> {
        let start = self.rest;
        let [
            b'\\',
            letter @ (b'd' | b'D' | b's' | b'S' | b'w' | b'W' | b'p' | b'P'),
            ..,
        ] = *start.as_bytes()
        else {
            return Ok(None);
        };
        self.rest = &start[2..];
        let mut is_negated = letter.is_ascii_uppercase();
        let set = match letter.to_ascii_lowercase() {
            b'd' => of(DIGIT),
            b's' => of(PERL_SPACE),
            b'w' => of(WORD),
            _ => {
                let name = if self.eat("{") {
                    let (name, rest) = self.rest.split_once('}').unwrap_or_default();
                    self.rest = rest;
                    name
                } else {
                    self.take();
                    &self.since(start)[2..]
                };
                let (has_caret, name) = split_negation(name);
                is_negated ^= has_caret;
                unicode_property(name).map_or_else(|| complain(BAD_RANGE, self.since(start)), Ok)?
            }
        };
        Ok(Some(self.folded(set, is_negated)))
    }

    pub(super) fn bracketed_class(&mut self) -> Result<ClassUnicode, String> {
        let start = self.rest;
        self.eat("[");
        let is_negated = self.eat("^");
        // The first member may be a `]`.
        let mut set = self.member(start)?;
        while !self.eat("]") {
            set.union(&self.member(start)?);
        }
        if is_negated {
            set.negate();
        }
        Ok(set)
    }

    fn member(&mut self, class: &str) -> Result<ClassUnicode, String> {
        let start = self.rest;
        if let Some((name, rest)) = start
            .strip_prefix("[:")
            .and_then(|inside| inside.split_once(":]"))
        {
            self.rest = rest;
            let (is_negated, name) = split_negation(name);
            let ranges = posix(name).map_or_else(|| complain(BAD_RANGE, self.since(start)), Ok)?;
            return Ok(self.folded(of(ranges), is_negated));
        }
        if let Some(set) = self.escaped_class()? {
            return Ok(set);
        }
        if start.is_empty() {
            return complain("missing closing ]", class);
        }
        let first = self.character()?;
        let is_range = !matches!(self.rest.as_bytes(), [b'-'] | [b'-', b']', ..]) && self.eat("-");
        let last = if is_range { self.character()? } else { first };
        if last < first {
            return complain(BAD_RANGE, self.since(start));
        }
        Ok(self.folded(between(first, last), false))
    }
}
