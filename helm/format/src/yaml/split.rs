//! Kubernetes' way of cutting a file into documents, which looks only at lines.

use std::borrow::Cow;

use super::error::{Error, Position, Stage};
use super::source::{decode, unreadable};

/// Splits at lines that start with `---`, as apimachinery's `YAMLReader` does
/// for values files and manifests. Every document ends with a line break.
///
/// Unlike that reader it decodes first, so UTF-16 splits as UTF-8 does.
pub fn split(input: &[u8]) -> Result<Vec<Cow<'_, str>>, Error> {
    match decode(input) {
        (before, Some(problem)) => Err(unreadable(problem, &before)),
        (Cow::Borrowed(text), None) => split_text(text),
        (Cow::Owned(text), None) => Ok(split_text(&text)?
            .into_iter()
            .map(|part| part.into_owned().into())
            .collect()),
    }
}

fn split_text(text: &str) -> Result<Vec<Cow<'_, str>>, Error> {
    let mut documents = Vec::new();
    let mut start = 0;
    let first = text.starts_with("---").then_some(0);
    let later = memchr::memmem::find_iter(text.as_bytes(), "\n---").map(|newline| newline + 1);
    for separator in first.into_iter().chain(later) {
        let line = text[separator..]
            .split_inclusive('\n')
            .next()
            .unwrap_or_default();
        let rest = line[3..].trim();
        if !rest.is_empty() && !rest.starts_with('#') {
            let problem = format!("invalid Yaml document separator: {rest}");
            return Err(Error::new(
                Stage::Split,
                problem,
                Some(Position::of(text, separator)),
            ));
        }
        // A separator with nothing before it stays, as the next document's first line.
        if separator > start {
            documents.push(text[start..separator].into());
            start = separator + line.len();
        }
    }
    match &text[start..] {
        "" => {}
        last if last.ends_with('\n') => documents.push(last.into()),
        last => documents.push(format!("{last}\n").into()),
    }
    Ok(documents)
}
