//! Splits text into documents as Helm 4.2.4 does.

/// The documents in `text`, without blank ones and without white space at their starts.
///
/// Any `---` that begins a line splits, even with content straight after it, because charts
/// produce that by trimming too much. The end of a document is kept whole: blank lines there are
/// part of a `|+` scalar.
pub fn split_documents(text: &str) -> impl Iterator<Item = &str> {
    let text = text.trim_start();
    let is_marker = |&at: &usize| at == 0 || text.as_bytes()[at - 1] == b'\n';
    let mut start = 0;
    let ends = memchr::memmem::find_iter(text.as_bytes(), b"---")
        .filter(is_marker)
        .chain([text.len()]);
    ends.filter_map(move |end| {
        let document = text[std::mem::replace(&mut start, end + 3)..end].trim_start();
        (!document.is_empty()).then_some(document)
    })
}
