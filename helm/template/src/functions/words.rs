//! Sprig's functions that shorten and wrap prose.

use super::{Context, Function, Outcome, function, strings};
use crate::value::Param::{Int, String as Text};
use crate::value::Value;

const ELLIPSIS: &[u8] = b"...";

pub(super) const FUNCTIONS: &[Function] = &[
    function("abbrev", &[Int, Text], |_, args| {
        Ok(abbreviate(args[1].as_bytes(), 0, size(&args[0])).into())
    }),
    function("abbrevboth", &[Int, Int, Text], |_, args| {
        Ok(abbreviate(args[2].as_bytes(), size(&args[0]), size(&args[1])).into())
    }),
    function("wrap", &[Int, Text], |context, args| {
        wrap(context, args[1].as_bytes(), size(&args[0]), b"", false)
    }),
    function("wrapWith", &[Int, Text, Text], |context, args| {
        wrap(
            context,
            args[2].as_bytes(),
            size(&args[0]),
            args[1].as_bytes(),
            true,
        )
    }),
    // These two take each byte for a Latin-1 character, so they garble other text as Helm does.
    function("initials", &[Text], |_, args| {
        let words = args[0]
            .as_bytes()
            .split(|&byte| char::from(byte).is_whitespace());
        Ok(words
            .filter_map(|word| word.first().copied().map(char::from))
            .collect::<String>()
            .into())
    }),
    function("nospace", &[Text], |_, args| {
        let characters = args[0].as_bytes().iter().copied().map(char::from);
        if !characters.clone().any(char::is_whitespace) {
            return Ok(args[0].clone());
        }
        Ok(characters
            .filter(|character| !character.is_whitespace())
            .collect::<String>()
            .into())
    }),
];

fn size(argument: &Value) -> usize {
    usize::try_from(argument.as_int()).unwrap_or(0)
}

/// At most `width` bytes that show the text from about `offset`, with an ellipsis for each cut.
fn abbreviate(text: &[u8], offset: usize, width: usize) -> Vec<u8> {
    let least_width = if offset > 0 { 7 } else { 4 };
    if width < least_width || text.len() <= width {
        return text.to_vec();
    }
    let room = width - ELLIPSIS.len();
    let tail = text.len() - room;
    match offset.min(tail) {
        ..=4 => [&text[..room], ELLIPSIS].concat(),
        start if start == tail => [ELLIPSIS, &text[tail..]].concat(),
        start => [
            ELLIPSIS,
            &text[start..start + room - ELLIPSIS.len()],
            ELLIPSIS,
        ]
        .concat(),
    }
}

/// Breaks at spaces only; line breaks in the text count as any other byte.
fn wrap(
    context: &Context<'_>,
    mut text: &[u8],
    width: usize,
    line_break: &[u8],
    cuts_words: bool,
) -> Outcome {
    let width = width.max(1);
    let mut is_done = false;
    let lines = std::iter::from_fn(|| {
        while text.len() > width && text[0] == b' ' {
            text = &text[1..];
        }
        let space = match text
            .get(..=width)
            .map(|window| memchr::memrchr(b' ', window))
        {
            None => return (!std::mem::replace(&mut is_done, true)).then_some(text),
            Some(None) if cuts_words => return text.split_off(..width),
            Some(space) => space.or_else(|| memchr::memchr(b' ', text)),
        };
        is_done = space.is_none();
        let line = text.split_off(..space.unwrap_or(text.len()));
        text.split_off_first();
        line
    });
    strings::join(
        context,
        lines,
        if line_break.is_empty() {
            b"\n"
        } else {
            line_break
        },
    )
    .map(Value::from)
}
