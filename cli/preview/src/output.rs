//! A report for a terminal, a script or a pull request.

use std::io::{self, BufWriter, Write};

use pinnace_decision::report::Report;
use pinnace_operate::{Palette, Tone, printable};

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
    /// For people; coloured on a terminal
    Text,
    /// JSON
    Json,
    /// Markdown. Of `diff`, it is for a pull request; a plan may quote secrets
    Markdown,
}

impl Format {
    pub fn print(self, report: &Report) -> io::Result<()> {
        let mut out = BufWriter::new(io::stdout().lock());
        match self {
            Self::Text => text(&mut out, report, Palette::stdout())?,
            Self::Json => writeln!(out, "{}", serde_json::to_string_pretty(report)?)?,
            Self::Markdown => markdown(&mut out, report)?,
        }
        out.flush()
    }
}

fn text(out: &mut impl Write, report: &Report, palette: Palette) -> io::Result<()> {
    for line in printable(&report.to_string()).lines() {
        let tone = match line.chars().next() {
            None | Some(' ') => None,
            Some('+') => Some(Tone::Good),
            Some('-') => Some(Tone::Bad),
            Some('!') => Some(Tone::Busy),
            Some('@' | '.') => Some(Tone::Faint),
            Some(_) => Some(Tone::Strong),
        };
        match tone {
            Some(tone) => writeln!(out, "{}", palette.paint(tone, line))?,
            None => writeln!(out, "{line}")?,
        }
    }
    Ok(())
}

/// A chart's text goes inside HTML, escaped, or inside a fence longer than any that it holds.
fn markdown(out: &mut impl Write, report: &Report) -> io::Result<()> {
    let escape = |text: &str| {
        let text = printable(text).replace('\n', " ").replace('&', "&amp;");
        text.replace('<', "&lt;").replace('>', "&gt;")
    };
    writeln!(out, "<p><b>{}</b></p>", escape(&report.conclusion()))?;
    for entry in &report.changes {
        let alarming = entry.destructive || !entry.refusal.is_empty();
        let open = if alarming { " open" } else { "" };
        let heading = escape(&entry.heading());
        let body = printable(&entry.body());
        let longest = body.split(|it| it != '`').map(str::len).max();
        let fence = "`".repeat(longest.unwrap_or_default().max(2) + 1);
        writeln!(
            out,
            "\n<details{open}><summary><code>{heading}</code></summary>\n\n\
             {fence}diff\n{body}{fence}\n\n</details>"
        )?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use pinnace_decision::report::Entry;

    use super::*;

    #[test]
    fn a_charts_text_stays_text_in_markdown() {
        let entry = Entry {
            name: "</code><img>".into(),
            diff: " ```\n".into(),
            ..Entry::default()
        };
        let report = Report {
            changes: vec![entry],
            ..Report::default()
        };
        let mut out = Vec::new();
        markdown(&mut out, &report).unwrap();
        let out = String::from_utf8(out).unwrap();
        assert!(!out.contains("<img>"), "{out}");
        assert!(out.contains("````diff\n ```\n````\n"), "{out}");
    }
}
