//! Sprig's functions for cutting, joining and quoting strings. They count bytes, not characters.

use std::iter::{once, repeat_n};

use memchr::memmem;

use super::{Context, Function, Outcome, function, non_negative, variadic};
use crate::go::{print, quote, unicode};
use crate::value::Param::{Int, String as Text, Whole};
use crate::value::{List, ListKind, Map, MapKind, Str, Value};

const NEGATIVE_REPEAT: &str = "strings: negative Repeat count";

pub(super) const FUNCTIONS: &[Function] = &[
    function("toString", &[Whole], |_, args| {
        Ok(stringify(&args[0]).into())
    }),
    function("toStrings", &[Whole], |_, args| {
        Ok(stringify_all(&args[0]).into())
    }),
    variadic("quote", &[], Whole, |_, args| {
        Ok(spaced(args, |out, value| {
            quote::write(out, &stringify(value), b'"', false);
        }))
    }),
    variadic("squote", &[], Whole, |_, args| {
        Ok(spaced(args, single_quote))
    }),
    variadic("cat", &[], Whole, |_, args| Ok(spaced(args, print::write))),
    function("indent", &[Int, Text], |context, args| {
        indent(context, args, b"")
    }),
    function("nindent", &[Int, Text], |context, args| {
        indent(context, args, b"\n")
    }),
    function("trim", &[Text], |_, args| {
        Ok(part(&args[0], unicode::trim_space(args[0].as_bytes())))
    }),
    function("trimAll trimall", &[Text, Text], |_, args| {
        let unwanted: foldhash::HashSet<char> = unicode::characters(args[0].as_bytes()).collect();
        Ok(part(
            &args[1],
            unicode::trim(args[1].as_bytes(), |character| {
                unwanted.contains(&character)
            }),
        ))
    }),
    function("trimPrefix", &[Text, Text], |_, args| {
        Ok(args[1]
            .as_bytes()
            .strip_prefix(args[0].as_bytes())
            .map_or_else(|| args[1].clone(), Value::from))
    }),
    function("trimSuffix", &[Text, Text], |_, args| {
        Ok(args[1]
            .as_bytes()
            .strip_suffix(args[0].as_bytes())
            .map_or_else(|| args[1].clone(), Value::from))
    }),
    function("contains", &[Text, Text], |_, args| {
        Ok(memmem::find(args[1].as_bytes(), args[0].as_bytes())
            .is_some()
            .into())
    }),
    function("hasPrefix", &[Text, Text], |_, args| {
        Ok(args[1].as_bytes().starts_with(args[0].as_bytes()).into())
    }),
    function("hasSuffix", &[Text, Text], |_, args| {
        Ok(args[1].as_bytes().ends_with(args[0].as_bytes()).into())
    }),
    function("trunc", &[Int, Text], |_, args| {
        Ok(truncate(args[0].as_int(), &args[1]))
    }),
    function("substr", &[Int, Int, Text], |_, args| {
        substring(args[0].as_int(), args[1].as_int(), args[2].as_bytes())
    }),
    function("repeat", &[Int, Text], |context, args| {
        let (count, text) = (non_negative(&args[0], NEGATIVE_REPEAT)?, args[1].as_bytes());
        context
            .budget
            .allow_text(count.saturating_mul(text.len()))?;
        Ok(text.repeat(count).into())
    }),
    function("replace", &[Text, Text, Text], replace),
    function("plural", &[Text, Text, Int], |_, args| {
        Ok(args[usize::from(args[2].as_int() != 1)].clone())
    }),
    function("join", &[Text, Whole], |context, args| {
        let items = stringify_all(&args[1]);
        join(
            context,
            items.iter().map(Value::as_bytes),
            args[0].as_bytes(),
        )
        .map(Value::from)
    }),
    function("splitList", &[Text, Text], |context, args| {
        Ok(List::strings(split(context, &args[0], &args[1], -1)?).into())
    }),
    function("split", &[Text, Text], |context, args| {
        split(context, &args[0], &args[1], -1).map(numbered)
    }),
    function("splitn", &[Text, Int, Text], |context, args| {
        split(context, &args[0], &args[2], args[1].as_int()).map(numbered)
    }),
];

/// Sprig's string form of a value, which unlike `%v` takes bytes for text.
pub(super) fn stringify(value: &Value) -> Str {
    if let Value::Bytes(bytes) = value {
        bytes.clone()
    } else {
        print::to_str(value)
    }
}

/// The string forms of a list's items, or of one value, leaving out nil. A `[]string` is itself.
pub(super) fn stringify_all(value: &Value) -> List {
    let strings = |items: &[Value]| {
        List::strings(
            items
                .iter()
                .filter(|item| !matches!(item, Value::Nil))
                .map(stringify),
        )
    };
    match value {
        Value::List(list) if list.kind() == ListKind::Strings => list.clone(),
        _ => value.to_list().map_or_else(
            || strings(std::slice::from_ref(value)),
            |items| strings(&items),
        ),
    }
}

/// A part of the string `whole`, without a copy if it is all of it.
fn part(whole: &Value, part: &[u8]) -> Value {
    if part.len() == whole.as_bytes().len() {
        whole.clone()
    } else {
        part.into()
    }
}

fn spaced(values: &[Value], write: fn(&mut Vec<u8>, &Value)) -> Value {
    let mut out = Vec::with_capacity(values.iter().map(|value| value.as_bytes().len() + 8).sum());
    for (position, value) in values
        .iter()
        .filter(|value| !matches!(value, Value::Nil))
        .enumerate()
    {
        if position > 0 {
            out.push(b' ');
        }
        write(&mut out, value);
    }
    out.into()
}

fn single_quote(out: &mut Vec<u8>, value: &Value) {
    out.push(b'\'');
    print::write(out, value);
    out.push(b'\'');
}

fn indent(context: &mut Context<'_>, args: &[Value], lead: &[u8]) -> Outcome {
    let (width, text) = (non_negative(&args[0], NEGATIVE_REPEAT)?, args[1].as_bytes());
    let lines = memchr::memchr_iter(b'\n', text).count() + 1;
    let length = lines
        .saturating_mul(width)
        .saturating_add(lead.len() + text.len());
    context.budget.allow_text(length)?;
    let mut out = Vec::with_capacity(length);
    out.extend_from_slice(lead);
    let mut start = 0;
    for end in memchr::memchr_iter(b'\n', text)
        .map(|newline| newline + 1)
        .chain(once(text.len()))
    {
        out.extend(repeat_n(b' ', width));
        out.extend_from_slice(&text[start..end]);
        start = end;
    }
    Ok(out.into())
}

fn truncate(count: i64, whole: &Value) -> Value {
    let text = whole.as_bytes();
    let kept =
        usize::try_from(count.unsigned_abs()).map_or(text.len(), |kept| kept.min(text.len()));
    part(
        whole,
        if count < 0 {
            &text[text.len() - kept..]
        } else {
            &text[..kept]
        },
    )
}

fn substring(start: i64, end: i64, text: &[u8]) -> Outcome {
    let valid_end = usize::try_from(end).ok().filter(|&end| end <= text.len());
    let range = match usize::try_from(start) {
        Ok(start) => Some(start..valid_end.unwrap_or(text.len())),
        Err(_) => valid_end.map(|end| 0..end),
    };
    range
        .and_then(|range| text.get(range))
        .map(Value::from)
        .ok_or_else(|| {
            format!(
                "runtime error: slice bounds out of range [{start}:{end}] with length {}",
                text.len()
            )
        })
}

/// Joins `pieces`, refusing as soon as the result passes the limit.
pub(super) fn join<'p>(
    context: &Context<'_>,
    pieces: impl Iterator<Item = &'p [u8]>,
    separator: &[u8],
) -> Outcome<Vec<u8>> {
    let mut out = Vec::new();
    for (position, piece) in pieces.enumerate() {
        if position > 0 {
            out.extend_from_slice(separator);
        }
        out.extend_from_slice(piece);
        context.budget.allow_text(out.len())?;
    }
    Ok(out)
}

/// The text between occurrences of `separator`, or each character if that is empty.
fn pieces<'t>(text: &'t [u8], separator: &'t [u8]) -> Box<dyn Iterator<Item = &'t [u8]> + 't> {
    if separator.is_empty() {
        return Box::new(unicode::pieces(text).map(|(_, bytes)| bytes));
    }
    let ends = memmem::find_iter(text, separator).chain(once(text.len()));
    Box::new(ends.scan(0, |start, end| {
        Some(&text[std::mem::replace(start, end + separator.len())..end])
    }))
}

fn replace(context: &mut Context<'_>, args: &[Value]) -> Outcome {
    let (old, new, text) = (args[0].as_bytes(), args[1].as_bytes(), args[2].as_bytes());
    if memmem::find(text, old).is_none() {
        return Ok(args[2].clone());
    }
    // The empty string is found at both ends too.
    let edge = old.is_empty().then_some(&[][..]);
    join(
        context,
        edge.into_iter().chain(pieces(text, old)).chain(edge),
        new,
    )
    .map(Value::from)
}

/// Splits into at most `most` pieces, of which the last holds the rest; a negative is no limit.
fn split<'t>(
    context: &Context<'_>,
    separator: &'t Value,
    text: &'t Value,
    most: i64,
) -> Outcome<Vec<&'t [u8]>> {
    let (separator, text) = (separator.as_bytes(), text.as_bytes());
    let most = usize::try_from(most).unwrap_or(usize::MAX);
    let mut found = Vec::new();
    let mut start = 0;
    for piece in pieces(text, separator).take(most) {
        context.budget.allow_list(found.len() + 1)?;
        found.push(if found.len() + 1 == most {
            &text[start..]
        } else {
            piece
        });
        start += piece.len() + separator.len();
    }
    Ok(found)
}

fn numbered(pieces: Vec<&[u8]>) -> Value {
    let entries = pieces
        .into_iter()
        .enumerate()
        .map(|(position, piece)| (format!("_{position}"), piece.into()));
    entries.collect::<Map>().with_kind(MapKind::Strings).into()
}
