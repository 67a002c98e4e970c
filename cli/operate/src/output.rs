//! Results: formats, colours and columns.

use std::io::{self, IsTerminal, Write};

use anyhow::Result;
use serde::Serialize;

/// What `-o` takes.
#[derive(Clone, Copy, Debug, Eq, PartialEq, clap::ValueEnum)]
pub enum Format {
    /// For people
    Table,
    /// JSON
    Json,
    /// YAML
    Yaml,
}

impl Format {
    /// Prints the data, or the text that stands for it.
    pub fn print(self, data: &impl Serialize, table: impl FnOnce() -> String) -> Result<()> {
        let text = match self {
            Self::Table => table(),
            Self::Json => serde_json::to_string_pretty(data)? + "\n",
            Self::Yaml => pinnace_format::yaml::to_string(&serde_json::to_value(data)?)?,
        };
        print(&text)
    }
}

/// Unlike `print!`, reports a closed pipe as an error.
pub(crate) fn print(text: &str) -> Result<()> {
    let mut out = io::stdout().lock();
    out.write_all(text.as_bytes())?;
    Ok(out.flush()?)
}

/// What a colour says.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Tone {
    /// Green.
    Good,
    /// Red.
    Bad,
    /// Yellow.
    Busy,
    /// Dim.
    Faint,
    /// Bold.
    Strong,
}

/// What a stream can show.
#[derive(Clone, Copy, Debug)]
pub struct Palette {
    pub(crate) terminal: bool,
    colour: bool,
}

impl Palette {
    /// For results.
    pub fn stdout() -> Self {
        Self::of(&io::stdout())
    }

    /// For progress.
    pub fn stderr() -> Self {
        Self::of(&io::stderr())
    }

    fn of(stream: &impl IsTerminal) -> Self {
        let variable = |name| std::env::var_os(name).unwrap_or_default();
        let terminal = stream.is_terminal() && variable("TERM") != "dumb";
        Self {
            terminal,
            colour: terminal && variable("NO_COLOR").is_empty(),
        }
    }

    /// Colours the text, if the stream shows colours.
    pub fn paint(self, tone: Tone, text: &str) -> String {
        let code = match tone {
            _ if !self.colour => return text.to_owned(),
            Tone::Good => 32,
            Tone::Bad => 31,
            Tone::Busy => 33,
            Tone::Faint => 2,
            Tone::Strong => 1,
        };
        format!("\x1b[{code}m{text}\x1b[0m")
    }
}

/// Escapes control characters other than line feed and tab, so that a tenant's text stays text.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        if character.is_control() && !matches!(character, '\n' | '\t') {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown
}

/// A table's cell.
pub(crate) type Cell = (String, Option<Tone>);

/// Lines rows up. The widths only grow, so that rows printed later still fit under their heading.
#[derive(Default)]
pub(crate) struct Columns(Vec<usize>);

impl Columns {
    pub fn lay_out(&mut self, rows: &[Vec<Cell>], palette: Palette) -> String {
        let text = |cell: &Cell| printable(cell.0.lines().next().unwrap_or_default());
        for row in rows {
            self.0.resize(self.0.len().max(row.len()), 0);
            for (width, cell) in self.0.iter_mut().zip(row) {
                *width = text(cell).chars().count().max(*width);
            }
        }
        let mut table = String::new();
        for row in rows {
            let mut line = String::new();
            for (width, cell) in self.0.iter().zip(row) {
                let text = text(cell);
                let gap = " ".repeat(width - text.chars().count() + 3);
                line += &cell.1.map_or(text.clone(), |it| palette.paint(it, &text));
                line += &gap;
            }
            table += line.trim_end();
            table.push('\n');
        }
        table
    }
}

/// Such as `1 release` or `2 releases`.
pub(crate) fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_line_up_whatever_the_cells_hold() {
        let palette = Palette {
            terminal: true,
            colour: true,
        };
        let rows = [
            vec![("é".into(), Some(Tone::Good)), ("x\ny".into(), None)],
            vec![("a\x1b".into(), None), (String::new(), None)],
        ];
        assert_eq!(
            Columns::default().lay_out(&rows, palette),
            "\x1b[32mé\x1b[0m         x\na\\u{1b}\n"
        );
    }
}
