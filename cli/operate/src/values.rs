//! The flags that give values.

use std::io::Read;
use std::{fs, io};

use anyhow::{Context, Result, anyhow};
use pinnace_chart::{Values, describe_yaml};
use pinnace_fetch::Fetcher;
use pinnace_format::{set, values};

/// The fields are in Helm's order: a later kind of flag wins, wherever it stands on the line.
#[derive(clap::Args)]
#[group(id = "value-flags")]
pub struct ValueFlags {
    /// A values file: a path, a URL, or - for standard input
    #[arg(
        short = 'f',
        long = "values",
        value_name = "FILE",
        value_delimiter = ','
    )]
    files: Vec<String>,
    /// Set values from JSON: a.b={"c":1}, or one whole object
    #[arg(long, value_name = "KEY=JSON")]
    set_json: Vec<String>,
    /// Set values: a.b=1,c={x,y}
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
    /// Set values that stay strings
    #[arg(long, value_name = "KEY=VALUE")]
    set_string: Vec<String>,
    /// Set values to the contents of files
    #[arg(long, value_name = "KEY=FILE")]
    set_file: Vec<String>,
    /// Set one string, commas and backslashes included
    #[arg(long, value_name = "KEY=VALUE")]
    set_literal: Vec<String>,
}

impl ValueFlags {
    /// Reads and merges them. It blocks, and so must be called outside the runtime.
    pub fn merge(&self, fetcher: &Fetcher) -> Result<Values> {
        let mut merged = Values::new();
        for file in self.files.iter().filter(|file| !file.is_empty()) {
            let layer = values::from_yaml(&read(file, fetcher)?);
            values::merge(
                &mut merged,
                layer.map_err(|error| anyhow!(describe_yaml(file, &error)))?,
            );
        }
        let mut read_text = |file: &str| {
            let text = read(file, fetcher).and_then(|bytes| {
                String::from_utf8(bytes).with_context(|| format!("{file} is not UTF-8 text"))
            });
            text.map_err(|error| format!("{error:#}"))
        };
        let mut apply =
            |flag: &str, lines: &[String], set: &mut dyn FnMut(&str, &mut Values) -> _| {
                let applied: Result<(), set::Error> =
                    lines.iter().try_for_each(|line| set(line, &mut merged));
                applied.with_context(|| format!("failed parsing {flag} data"))
            };
        apply("--set-json", &self.set_json, &mut set::json)?;
        apply("--set", &self.set, &mut set::typed)?;
        apply("--set-string", &self.set_string, &mut set::string)?;
        apply("--set-file", &self.set_file, &mut |line, into| {
            set::file(line, into, &mut read_text)
        })?;
        apply("--set-literal", &self.set_literal, &mut set::literal)?;
        Ok(merged)
    }
}

fn read(location: &str, fetcher: &Fetcher) -> Result<Vec<u8>> {
    let bytes = if location.trim() == "-" {
        let mut bytes = Vec::new();
        io::stdin()
            .read_to_end(&mut bytes)
            .map(|_| bytes)
            .map_err(anyhow::Error::from)
    } else if is_url(location) {
        fetcher.get(location).map_err(anyhow::Error::from)
    } else {
        fs::read(location).map_err(anyhow::Error::from)
    };
    bytes.with_context(|| format!("cannot read {location}"))
}

/// Whether a location is to be downloaded.
pub fn is_url(location: &str) -> bool {
    location.starts_with("http://") || location.starts_with("https://")
}
