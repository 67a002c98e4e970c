//! Sprig's functions for maps. Where Go's order is random, ours is sorted.

use super::strings::stringify;
use super::{Context, Function, Outcome, function, variadic};
use crate::value::Param::{self, Any, String as Text, Whole};
use crate::value::{List, Map, MapKind, Value};

const DICT: Param = Param::Map;

pub(super) const FUNCTIONS: &[Function] = &[
    variadic("dict", &[], Any, dict),
    function("get", &[DICT, Text], |_, args| {
        Ok(get(&args[0], &args[1]).unwrap_or_else(|| "".into()))
    }),
    function("hasKey", &[DICT, Text], |_, args| {
        Ok(get(&args[0], &args[1]).is_some().into())
    }),
    function("set", &[DICT, Text, Any], |context, args| {
        let map = args[0].to_plain_map();
        context
            .maps
            .insert(&map, args[1].to_str(), args[2].clone())?;
        Ok(map.into())
    }),
    function("unset", &[DICT, Text], |_, args| {
        let map = args[0].to_plain_map();
        map.remove(args[1].as_bytes());
        Ok(map.into())
    }),
    variadic("pluck", &[Text], DICT, |_, args| {
        Ok(Value::List(
            args[1..]
                .iter()
                .filter_map(|map| get(map, &args[0]))
                .collect(),
        ))
    }),
    variadic("keys", &[], DICT, |context, args| {
        let maps = args.iter().filter_map(Value::as_map);
        context
            .budget
            .allow_list(maps.clone().map(Map::len).sum())?;
        Ok(List::strings(maps.flat_map(Map::entries).map(|(key, _)| key)).into())
    }),
    function("values", &[DICT], |_, args| {
        Ok(Value::List(
            args[0].to_plain_map().read().values().cloned().collect(),
        ))
    }),
    variadic("pick", &[DICT], Text, |_, args| {
        Ok(Value::Map(
            args[1..]
                .iter()
                .filter_map(|key| Some((key.to_str(), get(&args[0], key)?)))
                .collect(),
        ))
    }),
    variadic("omit", &[DICT], Text, |_, args| {
        let rest: Map = args[0].to_plain_map().entries().into_iter().collect();
        args[1..].iter().for_each(|key| rest.remove(key.as_bytes()));
        Ok(rest.into())
    }),
    variadic("dig", &[], Any, |_, args| dig(args)),
    variadic("merge mustMerge", &[DICT], DICT, |context, args| {
        merge_all(context, args, false)
    }),
    variadic(
        "mergeOverwrite mustMergeOverwrite",
        &[DICT],
        DICT,
        |context, args| merge_all(context, args, true),
    ),
    function("deepCopy mustDeepCopy", &[Whole], |_, args| {
        match &args[0] {
            Value::Nil => Err(
                "reflect: call of reflect.Value.Type on zero Value (nil cannot be copied)"
                    .to_owned(),
            ),
            value => Ok(deep_copy(value)),
        }
    }),
];

fn get(map: &Value, key: &Value) -> Option<Value> {
    map.as_map()?.get(key.as_bytes())
}

fn dict(context: &mut Context<'_>, args: &[Value]) -> Outcome {
    let map = Map::new();
    for pair in args.chunks(2) {
        context.budget.weigh(&pair[0])?;
        map.insert(
            stringify(&pair[0]),
            pair.get(1).cloned().unwrap_or_else(|| "".into()),
        );
    }
    Ok(map.into())
}

/// Sprig asserts exact types here, so `.Values` itself, being a `common.Values`, is refused.
fn dig(args: &[Value]) -> Outcome {
    let mismatch = |value: &Value, wanted: Param| {
        let found = if matches!(value, Value::Nil) {
            "nil"
        } else {
            value.type_name()
        };
        format!(
            "interface conversion: interface {{}} is {found}, not {}",
            wanted.type_name()
        )
    };
    let plain_map = |value: &Value| {
        value
            .as_map()
            .filter(|map| map.kind() == MapKind::Any)
            .cloned()
            .ok_or_else(|| mismatch(value, DICT))
    };
    let [keys @ .., default, root] = args
        .get(2..)
        .filter(|rest| !rest.is_empty())
        .map_or(&[][..], |_| args)
    else {
        return Err("dig needs at least three arguments".to_owned());
    };
    plain_map(root)?;
    if let Some(key) = keys.iter().find(|key| !matches!(key, Value::String(_))) {
        return Err(mismatch(key, Text));
    }
    let mut reached = root.clone();
    for key in keys {
        let Some(next) = plain_map(&reached)?.get(key.as_bytes()) else {
            return Ok(default.clone());
        };
        reached = next;
    }
    Ok(reached)
}

fn merge_all(context: &mut Context<'_>, args: &[Value], overwrites: bool) -> Outcome {
    let mut target = args[0].to_plain_map();
    for source in args[1..]
        .iter()
        .filter_map(Value::as_map)
        .filter(|source| !source.is_nil())
    {
        if target.is_nil() {
            target = Map::new();
        }
        merge(context, &target, source, overwrites, 0)?;
    }
    Ok(target.into())
}

/// Merges maps that are in both. Otherwise the source's value is taken, not copied, if the merge
/// overwrites or the target's is empty, as `false` and `0` are.
fn merge(
    context: &mut Context<'_>,
    target: &Map,
    source: &Map,
    overwrites: bool,
    depth: usize,
) -> Outcome<()> {
    for (key, offered) in source.entries() {
        context.budget.descend(depth)?;
        let present = target.read().get(&key).cloned().unwrap_or_default();
        let is_taken = match (&*present.underlying(), &*offered.underlying()) {
            (_, Value::Nil) => overwrites,
            (Value::Map(inner), Value::Map(offered)) if !inner.is_nil() => {
                merge(context, inner, offered, overwrites, depth + 1)?;
                inner.is_empty()
            }
            _ => overwrites || !present.is_true(),
        };
        if is_taken && !target.holds_any() && target.kind() != source.kind() {
            let (from, into) = (source.type_name(), target.type_name());
            return Err(format!(
                "reflect.Value.SetMapIndex: a value of {from} is not assignable to one of {into}"
            ));
        }
        if is_taken {
            context.maps.insert(target, key, offered)?;
        }
    }
    Ok(())
}

fn deep_copy(value: &Value) -> Value {
    match value {
        Value::List(list) if !list.is_nil() => {
            List::of(list.kind(), list.iter().map(deep_copy)).into()
        }
        Value::Map(map) => map.copy_with(deep_copy).into(),
        _ => value.clone(),
    }
}
