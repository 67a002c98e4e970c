//! Go's regular expressions, run by the engine of Rust's `regex`.

mod class;
mod parser;

use std::borrow::Cow;
use std::ops::Range;
use std::sync::{Arc, LazyLock};

use foldhash::HashMap;
use parking_lot::Mutex;
use regex_automata::util::captures::Captures;
use regex_automata::{Input, meta};

use super::unicode;
use crate::limits::Budget;
use crate::value::Str;

const MAX_CACHED: usize = 512;

/// A larger program is compiled for each use, so that the cache stays small.
const MAX_CACHED_BYTES: usize = 256 << 10;

const MAX_PROGRAM_BYTES: usize = 64 << 20;

/// Nearly all subjects are short and ASCII, and for those compiling costs far more than matching.
/// So they get a program of their own, without Unicode's ranges or any accelerator.
const SHORT_SUBJECT_BYTES: usize = 2048;

type Cache = HashMap<(Str, bool), Arc<Program>>;

static CACHE: LazyLock<Mutex<Cache>> = LazyLock::new(Mutex::default);

struct Program {
    regex: meta::Regex,
    /// The name of each group from the first on. Go lets groups share one.
    names: Vec<String>,
    /// How much work a byte of the subject can take.
    size: usize,
}

/// Why a pattern gave no search.
pub(crate) enum Refusal {
    Syntax(String),
    Limit(String),
}

impl From<Refusal> for String {
    fn from(refusal: Refusal) -> Self {
        let (Refusal::Syntax(cause) | Refusal::Limit(cause)) = refusal;
        cause
    }
}

/// The successive matches of a pattern in a subject.
pub(crate) struct Search<'s> {
    program: Arc<Program>,
    subject: &'s [u8],
    /// The subject with U+FFFD for each byte that is not UTF-8, which is how Go matches those.
    haystack: Cow<'s, [u8]>,
    /// Where in the haystack each of those ends.
    replacements: Vec<usize>,
    captures: Captures,
    position: usize,
    previous_end: Option<usize>,
}

impl<'s> Search<'s> {
    pub fn new(budget: &mut Budget, pattern: &Str, subject: &'s [u8]) -> Result<Self, Refusal> {
        let program = program(
            budget,
            pattern,
            subject.len() <= SHORT_SUBJECT_BYTES && subject.is_ascii(),
        )?;
        budget
            .spend_bytes(subject.len().saturating_mul(program.size))
            .map_err(Refusal::Limit)?;
        let mut haystack = Cow::Borrowed(subject);
        let mut replacements = Vec::new();
        if str::from_utf8(subject).is_err() {
            let mut mended = Vec::new();
            for (character, bytes) in unicode::pieces(subject) {
                unicode::push(&mut mended, character);
                if bytes.len() != character.len_utf8() {
                    replacements.push(mended.len());
                }
            }
            haystack = mended.into();
        }
        let captures = program.regex.create_captures();
        Ok(Self {
            program,
            subject,
            haystack,
            replacements,
            captures,
            position: 0,
            previous_end: None,
        })
    }

    /// The bytes of the subject that a group of the latest match covers.
    fn group(&self, index: usize) -> Option<Range<usize>> {
        let in_subject =
            |offset| offset - 2 * self.replacements.partition_point(|&end| end <= offset);
        self.captures
            .get_group(index)
            .map(|span| in_subject(span.start)..in_subject(span.end))
    }

    /// Writes `replacement` with each `$1`, `$name` and `${name}` filled in from the latest match.
    pub fn expand(
        &self,
        budget: &mut Budget,
        mut replacement: &[u8],
        out: &mut Vec<u8>,
    ) -> Result<(), String> {
        while let Some(dollar) = memchr::memchr(b'$', replacement) {
            budget.spend(1)?;
            budget.allow_text(out.len())?;
            out.extend_from_slice(&replacement[..dollar]);
            replacement = &replacement[dollar + 1..];
            if let Some(name) = take_reference(&mut replacement) {
                out.extend_from_slice(
                    self.referenced(name)
                        .map_or(&[], |group| &self.subject[group]),
                );
            } else {
                out.push(b'$');
                replacement = replacement.strip_prefix(b"$").unwrap_or(replacement);
            }
        }
        out.extend_from_slice(replacement);
        Ok(())
    }

    fn referenced(&self, name: &str) -> Option<Range<usize>> {
        match name.parse::<u32>() {
            Ok(index) if name == "0" || !name.starts_with('0') => self.group(index as usize),
            _ => (1..)
                .zip(&self.program.names)
                .filter(|(_, known)| *known == name)
                .find_map(|(i, _)| self.group(i)),
        }
    }
}

impl Iterator for Search<'_> {
    type Item = Range<usize>;

    /// An empty match directly after another match does not count.
    fn next(&mut self) -> Option<Range<usize>> {
        while self.position <= self.haystack.len() {
            let input = Input::new(&self.haystack).range(self.position..);
            self.program
                .regex
                .search_captures(&input, &mut self.captures);
            let found = self.captures.get_match()?;
            let step = if found.is_empty() {
                unicode::decode(&self.haystack[found.end()..]).1.max(1)
            } else {
                0
            };
            self.position = found.end() + step;
            if self.previous_end.replace(found.end()) != Some(found.end()) {
                return self.group(0);
            }
        }
        None
    }
}

fn take_reference<'r>(text: &mut &'r [u8]) -> Option<&'r str> {
    let braced = text.strip_prefix(b"{");
    let body = braced.unwrap_or(text);
    let in_name =
        |(c, _): &(char, &[u8])| *c == '_' || unicode::is_letter(*c) || unicode::is_digit(*c);
    let (name, rest) = body.split_at(
        unicode::pieces(body)
            .take_while(in_name)
            .map(|(_, bytes)| bytes.len())
            .sum(),
    );
    let rest = if braced.is_some() {
        rest.strip_prefix(b"}")?
    } else {
        rest
    };
    let name = str::from_utf8(name).ok().filter(|name| !name.is_empty())?;
    *text = rest;
    Some(name)
}

fn program(
    budget: &mut Budget,
    pattern: &Str,
    is_short_ascii: bool,
) -> Result<Arc<Program>, Refusal> {
    let cache = || CACHE.lock();
    let key = (pattern.clone(), is_short_ascii);
    if let Some(program) = cache().get(&key) {
        return Ok(Arc::clone(program));
    }
    budget
        .spend(100 + 16 * pattern.len())
        .map_err(Refusal::Limit)?;
    let program = Arc::new(compile(pattern, is_short_ascii)?);
    let bytes = program.regex.memory_usage();
    budget.spend_bytes(4 * bytes).map_err(Refusal::Limit)?;
    if bytes + pattern.len() <= MAX_CACHED_BYTES {
        let mut cache = cache();
        if cache.len() == MAX_CACHED {
            cache.clear();
        }
        cache.insert(key, Arc::clone(&program));
    }
    Ok(program)
}

/// Rewrites a regular expression of Go's in the syntax of Rust's `regex`, or says what is wrong with it.
pub fn translate_regex(pattern: &str) -> Result<String, String> {
    let pattern = pattern.as_bytes();
    with_stack_for(pattern, || Ok(parser::parse(pattern, false)?.0.to_string()))
}

/// Parsing and compiling both recurse once for each open group.
fn with_stack_for<R>(pattern: &[u8], work: impl FnOnce() -> R) -> R {
    let groups = memchr::memchr_iter(b'(', pattern)
        .take(parser::MAX_NESTING)
        .count();
    let stack = (groups + 16) * (32 << 10);
    stacker::maybe_grow(stack, 2 * stack, work)
}

fn compile(pattern: &[u8], is_short_ascii: bool) -> Result<Program, Refusal> {
    with_stack_for(pattern, || {
        let (expression, names) =
            parser::parse(pattern, is_short_ascii).map_err(Refusal::Syntax)?;
        let config = meta::Config::new()
            .nfa_size_limit(Some(MAX_PROGRAM_BYTES))
            .auto_prefilter(!is_short_ascii)
            .hybrid(!is_short_ascii)
            .onepass(false)
            .dfa(false);
        let regex = meta::Builder::new()
            .configure(config)
            .build_from_hir(&expression)
            .map_err(|_| {
                Refusal::Limit(format!(
                    "regular expression is larger than the limit of {MAX_PROGRAM_BYTES} bytes"
                ))
            })?;
        let size = pattern.len() + regex.memory_usage() / 1024;
        Ok(Program { regex, names, size })
    })
}
