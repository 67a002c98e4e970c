//! Reading errors, worded as Go words them.

use std::fmt;

/// A place in the input.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Position {
    /// The line, from 1.
    pub line: usize,
    /// The character in that line, from 1.
    pub column: usize,
}

impl Position {
    pub(super) fn of(text: &str, offset: usize) -> Self {
        let before = &text[..text.floor_char_boundary(offset)];
        let line_start = before.rfind('\n').map_or(0, |newline| newline + 1);
        Self {
            line: memchr::memchr_iter(b'\n', before.as_bytes()).count() + 1,
            column: before[line_start..].chars().count() + 1,
        }
    }
}

/// Why YAML could not be read. It displays exactly as sigs.k8s.io/yaml's error.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Error(Box<Details>);

#[derive(Debug, Clone, PartialEq, Eq)]
struct Details {
    stage: Stage,
    problem: String,
    position: Option<Position>,
    advice: Option<&'static str>,
}

/// The step at which Go would have failed, which decides the message's prefix.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Stage {
    /// go-yaml, which names this line unless it is 0.
    Yaml(usize),
    /// Turning go-yaml's result into JSON.
    ToJson,
    /// Reading that JSON into the wanted type.
    FromJson,
    /// Splitting a file into documents.
    Split,
}

impl Error {
    pub(super) fn new(
        stage: Stage,
        problem: impl Into<String>,
        position: Option<Position>,
    ) -> Self {
        Self(Box::new(Details {
            stage,
            problem: problem.into(),
            position,
            advice: None,
        }))
    }

    /// A malformed token. go-yaml names its line, unless that is the first.
    #[cold]
    pub(super) fn token(problem: &str, text: &str, offset: usize) -> Self {
        let line = go_line(text, offset);
        let named = if line == 0 { 0 } else { line + 1 };
        Self::new(
            Stage::Yaml(named),
            problem,
            Some(Position::of(text, offset)),
        )
        .advised(text, offset)
    }

    /// A token in the wrong place. go-yaml names the line before it.
    #[cold]
    pub(super) fn grammar(problem: &str, text: &str, offset: usize) -> Self {
        Self::new(
            Stage::Yaml(go_line(text, offset)),
            problem,
            Some(Position::of(text, offset)),
        )
        .advised(text, offset)
    }

    /// Looks at the faulty line and the one before it for what editors and web pages slip in.
    fn advised(mut self, text: &str, offset: usize) -> Self {
        let line = Position::of(text, offset).line;
        let mut nearby = text.lines().take(line).skip(line.saturating_sub(2));
        self.0.advice = nearby.find_map(|line| {
            if line.trim_start_matches(' ').starts_with('\t') {
                Some("indent with spaces, not tabs")
            } else if line.starts_with("```") {
                Some("remove the Markdown code fence")
            } else {
                line.contains('\u{a0}')
                    .then_some("replace the no-break space (U+00A0) with a space")
            }
        });
        self
    }

    /// What to do about a likely cause that Go's wording hides.
    pub fn advice(&self) -> Option<&'static str> {
        self.0.advice
    }

    /// Moves the position, leaving the line that the message names.
    pub(super) fn at(mut self, position: Position) -> Self {
        self.0.position = Some(position);
        self
    }

    /// Where the fault is. The line in the message is Go's, and often off by one.
    pub fn position(&self) -> Option<Position> {
        self.0.position
    }

    /// The fault alone, without Go's prefixes and line.
    pub fn problem(&self) -> &str {
        &self.0.problem
    }
}

/// The line from 0. An offset past the end stands for the line break that
/// go-yaml imagines after an unfinished last line.
fn go_line(text: &str, offset: usize) -> usize {
    Position::of(text, offset).line - usize::from(offset <= text.len())
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        const TO_JSON: &str = "error converting YAML to JSON";
        let problem = self.problem();
        match self.0.stage {
            Stage::Yaml(0) => write!(out, "{TO_JSON}: yaml: {problem}"),
            Stage::Yaml(line) => write!(out, "{TO_JSON}: yaml: line {line}: {problem}"),
            Stage::ToJson => write!(out, "{TO_JSON}: {problem}"),
            Stage::FromJson => {
                write!(
                    out,
                    "error unmarshaling JSON: while decoding JSON: json: {problem}"
                )
            }
            Stage::Split => out.write_str(problem),
        }
    }
}

impl std::error::Error for Error {}

impl serde::de::Error for Error {
    fn custom<T: fmt::Display>(problem: T) -> Self {
        Self::new(Stage::FromJson, problem.to_string(), None)
    }
}
