//! Sprig's functions for regular expressions.

use super::{Context, Function, Outcome, function};
use crate::go::regex::{Refusal, Search};
use crate::value::Param::{Int, String as Text};
use crate::value::{List, ListKind, Value};

/// Finding a match takes about as long as this many steps.
const MATCH_STEPS: usize = 2;

pub(super) const FUNCTIONS: &[Function] = &[
    function("regexMatch", &[Text, Text], |context, args| {
        match search(context, args) {
            Err(Refusal::Syntax(_)) => Ok(false.into()),
            search => Ok(search?.next().is_some().into()),
        }
    }),
    function("mustRegexMatch", &[Text, Text], |context, args| {
        Ok(search(context, args)?.next().is_some().into())
    }),
    function("regexFind mustRegexFind", &[Text, Text], |context, args| {
        Ok(args[1].as_bytes()[search(context, args)?.next().unwrap_or_default()].into())
    }),
    function(
        "regexFindAll mustRegexFindAll",
        &[Text, Text, Int],
        find_all,
    ),
    function("regexSplit mustRegexSplit", &[Text, Text, Int], split),
    function(
        "regexReplaceAll mustRegexReplaceAll",
        &[Text, Text, Text],
        |context, args| replace(context, args, true),
    ),
    function(
        "regexReplaceAllLiteral mustRegexReplaceAllLiteral",
        &[Text, Text, Text],
        |context, args| replace(context, args, false),
    ),
    function("regexQuoteMeta", &[Text], |_, args| {
        let escape = |byte: &u8| {
            br"\.+*?()|[]{}^$"
                .contains(byte)
                .then_some(b'\\')
                .into_iter()
                .chain([*byte])
        };
        Ok(args[0]
            .as_bytes()
            .iter()
            .flat_map(escape)
            .collect::<Vec<_>>()
            .into())
    }),
];

fn search<'a>(context: &mut Context<'_>, args: &'a [Value]) -> Result<Search<'a>, Refusal> {
    Search::new(&mut context.budget, &args[0].to_str(), args[1].as_bytes())
}

/// The most results that a call asks for. A negative number is no limit.
fn most(args: &[Value]) -> usize {
    args[2].as_int().try_into().unwrap_or(usize::MAX)
}

fn push(context: &mut Context<'_>, results: &mut Vec<Value>, text: &[u8]) -> Outcome<()> {
    results.push(text.into());
    context.budget.allow_list(results.len())?;
    context.budget.spend(MATCH_STEPS)
}

fn strings_or_nil(results: Vec<Value>) -> Value {
    if results.is_empty() {
        List::nil(ListKind::Strings)
    } else {
        List::strings(results)
    }
    .into()
}

fn find_all(context: &mut Context<'_>, args: &[Value]) -> Outcome {
    let mut results = Vec::new();
    for found in search(context, args)?.take(most(args)) {
        push(context, &mut results, &args[1].as_bytes()[found])?;
    }
    Ok(strings_or_nil(results))
}

/// An empty match at either end of the subject makes no empty piece.
fn split(context: &mut Context<'_>, args: &[Value]) -> Outcome {
    let (matches, subject, most) = (search(context, args)?, args[1].as_bytes(), most(args));
    if most == 0 {
        return Ok(List::nil(ListKind::Strings).into());
    }
    let mut pieces = Vec::new();
    let mut latest = 0..0;
    for found in matches.filter(|found| found.end > 0).take(most - 1) {
        push(context, &mut pieces, &subject[latest.end..found.start])?;
        latest = found;
    }
    if latest.start < subject.len() || (subject.is_empty() && args[0].is_true()) {
        pieces.push(subject[latest.end..].into());
    }
    Ok(List::strings(pieces).into())
}

fn replace(context: &mut Context<'_>, args: &[Value], expands: bool) -> Outcome {
    let (mut search, subject, replacement) = (
        search(context, args)?,
        args[1].as_bytes(),
        args[2].as_bytes(),
    );
    let mut out = Vec::with_capacity(subject.len());
    let mut copied = 0;
    while let Some(found) = search.next() {
        out.extend_from_slice(&subject[copied..found.start]);
        copied = found.end;
        if expands {
            search.expand(&mut context.budget, replacement, &mut out)?;
        } else {
            out.extend_from_slice(replacement);
        }
        context.budget.allow_text(out.len())?;
        context.budget.spend(MATCH_STEPS)?;
    }
    out.extend_from_slice(&subject[copied..]);
    Ok(out.into())
}
