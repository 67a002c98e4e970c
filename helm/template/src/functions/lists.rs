//! Sprig's functions for lists.

use std::iter::once;

use foldhash::HashSet;

use super::compare::deeply_equal;
use super::numbers::to_int;
use super::strings::{stringify, stringify_all};
use super::{Context, Function, Outcome, function, nil_dereference, variadic};
use crate::value::Param::{Any, Int, Whole};
use crate::value::{List, ListKind, Value};

pub(super) const FUNCTIONS: &[Function] = &[
    variadic("list tuple", &[], Any, |_, args| Ok(copy(args))),
    function("append push mustAppend mustPush", &[Any, Any], |_, args| {
        Ok(copy(
            items(&args[0], "Cannot push on type")?
                .iter()
                .chain(once(&args[1])),
        ))
    }),
    function("prepend mustPrepend", &[Any, Any], |_, args| {
        Ok(copy(
            once(&args[1]).chain(items(&args[0], "Cannot prepend on type")?.iter()),
        ))
    }),
    function("first mustFirst", &[Any], |_, args| {
        Ok(items(&args[0], "Cannot find first on type")?
            .first()
            .cloned()
            .unwrap_or_default())
    }),
    function("last mustLast", &[Any], |_, args| {
        Ok(items(&args[0], "Cannot find last on type")?
            .last()
            .cloned()
            .unwrap_or_default())
    }),
    function("rest mustRest", &[Any], |_, args| {
        Ok(items(&args[0], "Cannot find rest on type")?
            .split_first()
            .map_or_else(nil, |(_, rest)| copy(rest)))
    }),
    function("initial mustInitial", &[Any], |_, args| {
        Ok(items(&args[0], "Cannot find initial on type")?
            .split_last()
            .map_or_else(nil, |(_, rest)| copy(rest)))
    }),
    function("reverse mustReverse", &[Any], |_, args| {
        Ok(copy(
            items(&args[0], "Cannot find reverse on type")?.iter().rev(),
        ))
    }),
    function("compact mustCompact", &[Any], |context, args| {
        retain(
            context,
            &items(&args[0], "Cannot compact on type")?,
            |_, _, item| Ok(item.is_true()),
        )
    }),
    function("uniq mustUniq", &[Any], unique),
    variadic("without mustWithout", &[Any], Any, |context, args| {
        let list = items(&args[0], "Cannot find without on type")?;
        retain(context, &list, |context, _, item| {
            Ok(!contains(context, &args[1..], item)?)
        })
    }),
    function("has mustHas", &[Any, Any], |context, args| match &args[1] {
        Value::Nil => Ok(false.into()),
        list => {
            contains(context, &items(list, "Cannot find has on type")?, &args[0]).map(Value::from)
        }
    }),
    variadic("slice mustSlice", &[Any], Whole, |_, args| {
        slice(&args[0], &args[1..])
    }),
    variadic("concat", &[], Any, concatenate),
    function("chunk mustChunk", &[Int, Any], chunk),
    function("sortAlpha", &[Whole], |_, args| {
        let is_list = args[0].kind_name() == "slice";
        let strings = if is_list {
            stringify_all(&args[0])
        } else {
            List::strings([stringify(&args[0])])
        };
        strings.sort_in_place();
        Ok(strings.into())
    }),
];

fn items(value: &Value, complaint: &str) -> Outcome<List> {
    value.to_list().ok_or_else(|| match value {
        Value::Nil => nil_dereference("a list"),
        _ => format!("{complaint} {}", value.kind_name()),
    })
}

fn copy<'i>(items: impl IntoIterator<Item = &'i Value>) -> Value {
    Value::List(items.into_iter().cloned().collect())
}

fn nil() -> Value {
    List::nil(ListKind::Any).into()
}

fn contains(context: &mut Context<'_>, items: &[Value], wanted: &Value) -> Outcome<bool> {
    for (position, item) in items.iter().enumerate() {
        if deeply_equal(&mut context.budget, wanted, item, 0)? {
            return context.budget.spend(position / 8).map(|()| true);
        }
    }
    context.budget.spend(items.len() / 8).map(|()| false)
}

/// The items for which `keeps`, given those kept so far, says yes.
fn retain(
    context: &mut Context<'_>,
    items: &[Value],
    mut keeps: impl FnMut(&mut Context<'_>, &[Value], &Value) -> Outcome<bool>,
) -> Outcome {
    context.budget.spend_items(items.len())?;
    let mut kept = Vec::new();
    for item in items {
        if keeps(context, &kept, item)? {
            kept.push(item.clone());
        }
    }
    Ok(Value::List(kept.into_iter().collect()))
}

fn unique(context: &mut Context<'_>, args: &[Value]) -> Outcome {
    let mut seen_scalars = HashSet::default();
    retain(
        context,
        &items(&args[0], "Cannot find uniq on type")?,
        |context, kept, item| match item {
            Value::String(_) | Value::Int(_) | Value::Int64(_) => {
                context.budget.weigh(item)?;
                Ok(seen_scalars.insert((item.type_name(), item.to_str(), item.as_int())))
            }
            // Adding zero makes the two zeros one.
            Value::Float(number) if !number.is_nan() => Ok(seen_scalars.insert((
                item.type_name(),
                item.to_str(),
                (number + 0.0).to_bits().cast_signed(),
            ))),
            _ => Ok(!contains(context, kept, item)?),
        },
    )
}

fn slice(list: &Value, bounds: &[Value]) -> Outcome {
    let all = items(list, "list should be type of slice or array but")?;
    if all.is_empty() {
        return Ok(Value::Nil);
    }
    let bound = |position: usize, default| {
        bounds
            .get(position)
            .map_or(Some(default), |given| to_int(given).try_into().ok())
    };
    let range = bound(0, 0)
        .zip(bound(1, all.len()))
        .map(|(start, end)| start..end);
    let range = range
        .filter(|range| all.get(range.clone()).is_some())
        .ok_or("reflect.Value.Slice: slice index out of bounds")?;
    Ok(match list {
        Value::Bytes(bytes) => Value::Bytes(bytes[range].into()),
        _ => List::of(all.kind(), all[range].iter().cloned()).into(),
    })
}

fn concatenate(context: &mut Context<'_>, args: &[Value]) -> Outcome {
    let mut all = Vec::new();
    for list in args {
        let list = items(list, "Cannot concat type").map_err(|cause| match list {
            Value::Nil => cause,
            _ => cause + " as list",
        })?;
        context.budget.allow_list(all.len() + list.len())?;
        all.extend_from_slice(&list);
    }
    Ok(if all.is_empty() {
        nil()
    } else {
        Value::List(all.into_iter().collect())
    })
}

fn chunk(context: &mut Context<'_>, args: &[Value]) -> Outcome {
    let list = items(&args[1], "Cannot chunk type")?;
    context.budget.spend_items(list.len())?;
    let size = match (args[0].as_int(), list.len()) {
        (size @ 1.., _) => usize::try_from(size).unwrap_or(usize::MAX),
        // Sprig's arithmetic happens to make no chunks of these.
        (size @ ..=-1, length @ 2..) if length as u64 - 1 <= size.unsigned_abs() => {
            return Ok(List::of(ListKind::Lists, []).into());
        }
        _ => {
            return Err(
                "runtime error: makeslice: len out of range (the size must be positive)".to_owned(),
            );
        }
    };
    Ok(List::of(ListKind::Lists, list.chunks(size).map(copy)).into())
}
