//! Reads the paths and values of a `--set` line.

use serde_json::Value;

use super::Problem;
use crate::values;

pub(super) const MAX_INDEX: usize = 65_536;
pub(super) const MAX_NAMES: usize = 30;
/// Helm counts only the dots between names; this bounds chains of indexes too.
const MAX_STEPS: usize = 4 * MAX_NAMES;

pub(super) enum Step {
    Name(String),
    Index(usize),
}

pub(super) struct Path {
    pub steps: Vec<Step>,
    /// False if the line ended after a `.`, after a `]` or inside brackets, all of which Helm
    /// forgives.
    pub has_value: bool,
}

pub(super) struct Scanner<'a> {
    rest: &'a str,
    escapes: bool,
    path_start: &'a str,
    path_length: Option<usize>,
    paths_read: usize,
}

impl<'a> Scanner<'a> {
    pub fn new(line: &'a str) -> Self {
        Self {
            rest: line,
            escapes: true,
            path_start: line,
            path_length: None,
            paths_read: 0,
        }
    }

    pub fn without_escapes(line: &'a str) -> Self {
        Self {
            escapes: false,
            ..Self::new(line)
        }
    }

    pub fn at_end(&self) -> bool {
        self.rest.is_empty()
    }

    pub fn paths_read(&self) -> usize {
        self.paths_read
    }

    /// The newest path as it was written, as far as it was read.
    pub fn last_path(&self) -> &'a str {
        let length = self
            .path_length
            .unwrap_or(self.path_start.len() - self.rest.len());
        self.path_start[..length].trim_end_matches(['=', ','])
    }

    pub fn path(&mut self) -> Result<Path, Problem> {
        (self.path_start, self.path_length) = (self.rest, None);
        self.paths_read += 1;
        let delimiters: &[char] = if self.escapes {
            &['=', '[', '.', ',']
        } else {
            &['=', '[', '.']
        };
        let (mut steps, mut dots) = (Vec::new(), 0);
        let has_value = 'path: loop {
            let (name, mut stop) = self.until(delimiters);
            if stop == Some(',') || (stop.is_none() && !name.is_empty()) {
                return Err(Problem::NoValue);
            }
            steps.push(Step::Name(name));
            dots += usize::from(stop == Some('.'));
            while stop == Some('[') && steps.len() <= MAX_STEPS {
                let (digits, Some(_)) = self.until(&[']']) else {
                    break 'path false;
                };
                let index = digits.parse().ok().filter(|index| *index <= MAX_INDEX);
                steps.push(Step::Index(index.ok_or(Problem::BadIndex)?));
                let between;
                (between, stop) = self.until(&['=', '[', '.']);
                if !between.is_empty() {
                    return Err(Problem::TextAfterIndex);
                }
            }
            if dots > MAX_NAMES || steps.len() > MAX_STEPS {
                return Err(Problem::TooDeep);
            }
            if stop != Some('.') {
                break stop.is_some();
            }
        };
        self.path_length = Some(self.path_start.len() - self.rest.len());
        Ok(Path { steps, has_value })
    }

    /// One item, or a list in braces.
    pub fn item_or_list(
        &mut self,
        convert: &mut dyn FnMut(String) -> Result<Value, Problem>,
    ) -> Result<Value, Problem> {
        if !self.skip('{') {
            return convert(self.until(&[',']).0);
        }
        let mut items = Vec::new();
        loop {
            let (item, Some(stop)) = self.until(&[',', '}']) else {
                return Err(Problem::OpenList);
            };
            items.push(convert(item)?);
            if stop == '}' {
                self.skip(',');
                return Ok(items.into());
            }
        }
    }

    /// One JSON value; nothing at all is null.
    pub fn json(&mut self) -> Result<Value, Problem> {
        if self.skip_separator() {
            return Ok(Value::Null);
        }
        let mut stream = serde_json::Deserializer::from_str(self.rest).into_iter::<Value>();
        let mut value = stream
            .next()
            .transpose()
            .map_err(Problem::Json)?
            .unwrap_or_default();
        self.rest = &self.rest[stream.byte_offset()..];
        self.skip_separator();
        values::floats(&mut value);
        Ok(value)
    }

    pub fn rest(&mut self) -> &'a str {
        std::mem::take(&mut self.rest)
    }

    fn skip_separator(&mut self) -> bool {
        self.rest = self.rest.trim_start();
        self.at_end() || self.skip(',')
    }

    fn skip(&mut self, expected: char) -> bool {
        self.rest
            .strip_prefix(expected)
            .map(|rest| self.rest = rest)
            .is_some()
    }

    /// The text before the first unescaped stop, and that stop unless the line ended first.
    fn until(&mut self, delimiters: &[char]) -> (String, Option<char>) {
        let (mut text, mut characters) = (String::new(), self.rest.chars());
        let stop = loop {
            match characters.next() {
                Some('\\') if self.escapes => text.extend(characters.next()),
                Some(character) if !delimiters.contains(&character) => text.push(character),
                stop => break stop,
            }
        };
        self.rest = characters.as_str();
        (text, stop)
    }
}
