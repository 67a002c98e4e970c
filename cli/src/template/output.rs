//! Prints what a chart rendered to, or writes it to a folder.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::fs;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use pinnace_chart::{CrdFile, Document, Pattern, Rendered, split_documents};
use pinnace_record::Hook;

#[derive(clap::Args)]
#[group(id = "output-flags")]
pub struct Arguments {
    /// Print only what these templates render, such as templates/*.yaml
    #[arg(short, long, value_name = "PATTERN", conflicts_with = "output_dir")]
    show_only: Vec<String>,
    /// Print the files in crds/ first
    #[arg(long)]
    pub include_crds: bool,
    /// Leave hooks out
    #[arg(long)]
    no_hooks: bool,
    /// Leave test hooks out
    #[arg(long)]
    skip_tests: bool,
    /// Write a file for each template to this folder
    #[arg(long, value_name = "FOLDER")]
    output_dir: Option<PathBuf>,
    /// Write below FOLDER/NAME instead
    #[arg(long)]
    release_name: bool,
}

/// A document's path in the chart, and its text.
type Entry<'a> = (&'a str, Cow<'a, str>);

impl Arguments {
    pub fn write(&self, crd_files: &[CrdFile], rendered: &Rendered, release: &str) -> Result<()> {
        let crds = crd_files
            .iter()
            .map(|crd| (crd.path.as_str(), String::from_utf8_lossy(&crd.data)));
        let documents = rendered
            .documents
            .iter()
            .map(|document| (document.path.as_str(), (&document.text).into()));
        let is_shown = |hook: &&Hook| !(self.no_hooks || (self.skip_tests && hook.is_test()));
        let hooks = rendered
            .hooks
            .iter()
            .filter(is_shown)
            .map(|hook| (hook.path.as_str(), (&hook.manifest).into()));

        let mut out = BufWriter::with_capacity(64 << 10, io::stdout().lock());
        if let Some(folder) = &self.output_dir {
            let own_folder = folder.join(if self.release_name { release } else { "" });
            save(folder, crds, &mut out)?;
            save(&own_folder, documents.chain(hooks), &mut out)?;
            writeln!(out)?;
        } else {
            let (manifest, hooks): (Vec<_>, Vec<_>) =
                (crds.chain(documents).collect(), hooks.collect());
            let pieces = stream(&manifest, &hooks);
            if self.show_only.is_empty() {
                pieces
                    .iter()
                    .try_for_each(|piece| out.write_all(piece.as_bytes()))?;
            } else {
                for document in self.choose(&pieces.concat())? {
                    writeln!(out, "---\n{document}")?;
                }
            }
        }
        Ok(out.flush()?)
    }

    /// The documents that each `--show-only` pattern names, pattern by pattern.
    fn choose<'a>(&self, stream: &'a str) -> Result<Vec<&'a str>> {
        let mut chosen = Vec::new();
        for text in &self.show_only {
            let pattern =
                Pattern::shell(text).with_context(|| format!("{text} is not a valid pattern"))?;
            let is_named =
                |document: &&str| source_of(document).is_some_and(|path| pattern.matches(path));
            let before = chosen.len();
            chosen.extend(split_documents(stream).filter(is_named));
            ensure!(
                chosen.len() > before,
                "could not find template {text} in chart, or it rendered nothing"
            );
        }
        Ok(chosen)
    }
}

/// The output in pieces: the manifest with its end trimmed, and then the hooks.
fn stream<'a>(manifest: &'a [Entry<'_>], hooks: &'a [Entry<'_>]) -> Vec<&'a str> {
    let framed = |entries: &'a [Entry<'_>]| {
        entries
            .iter()
            .flat_map(|(path, text)| Document::frame(path, text))
    };
    let mut pieces: Vec<&str> = framed(manifest).collect();
    while let Some(last) = pieces.pop() {
        if !last.trim_end().is_empty() {
            pieces.push(last.trim_end());
            break;
        }
    }
    pieces.push("\n");
    pieces.extend(framed(hooks));
    pieces
}

/// The path in a document's `# Source:` line, below the root chart.
fn source_of(document: &str) -> Option<&str> {
    let (_, source) = document.split_once("# Source: ")?;
    source.split_once('/')?.1.lines().next()
}

fn save<'a>(
    folder: &Path,
    entries: impl Iterator<Item = Entry<'a>>,
    log: &mut impl Write,
) -> Result<()> {
    let mut started = BTreeSet::new();
    for (path, text) in entries {
        let target = folder.join(path);
        let is_first = started.insert(path);
        let write = || {
            fs::create_dir_all(target.parent().unwrap_or(folder))?;
            let mut file = if is_first {
                fs::File::create(&target)
            } else {
                fs::File::options().append(true).open(&target)
            }?;
            file.write_all(Document::frame(path, &text).concat().as_bytes())
        };
        write().with_context(|| format!("cannot write {}", target.display()))?;
        writeln!(log, "wrote {}", target.display())?;
    }
    Ok(())
}
