//! The functions of Go's text/template, and Sprig's for defaults and types.

use std::io::Write as _;

use super::{Behaviour, Context, Function, Outcome, function, special, variadic};
use crate::go::{print, printf, unicode, url};
use crate::value::Param::{Any, Bool, String as Text, Whole};
use crate::value::Value;

pub(super) const FUNCTIONS: &[Function] = &[
    Function {
        rest: Some(Any),
        ..special("and", &[Any], Behaviour::StopAt(false))
    },
    Function {
        rest: Some(Any),
        ..special("or", &[Any], Behaviour::StopAt(true))
    },
    function("not empty", &[Any], |_, args| {
        Ok((!args[0].is_true()).into())
    }),
    function("len", &[Any], |_, args| length(&args[0])),
    variadic("index", &[Any], Any, |_, args| index(&args[0], &args[1..])),
    // No value in a chart is a function.
    variadic("call", &[Any], Any, |_, args| match &args[0] {
        Value::Nil => Err("call of nil".to_owned()),
        value => Err(format!("non-function of type {}", value.type_name())),
    }),
    variadic("print", &[], Whole, |_, args| {
        Ok(print::join(args, print::write).into())
    }),
    variadic("println", &[], Whole, |_, args| {
        let mut line = args
            .iter()
            .map(print::to_str)
            .collect::<Vec<_>>()
            .join(&b' ');
        line.push(b'\n');
        Ok(line.into())
    }),
    variadic("printf", &[Text], Whole, format),
    variadic("html", &[], Whole, |_, args| {
        Ok(escape_html(&as_actions(args)).into())
    }),
    variadic("js", &[], Whole, |_, args| {
        Ok(escape_js(&as_actions(args)).into())
    }),
    variadic("urlquery", &[], Whole, |_, args| {
        Ok(url::escape_query(&as_actions(args)).into())
    }),
    variadic("default", &[Any], Any, |_, args| {
        Ok(args
            .get(1)
            .filter(|given| given.is_true())
            .unwrap_or(&args[0])
            .clone())
    }),
    variadic("coalesce", &[], Any, |_, args| {
        Ok(args
            .iter()
            .find(|value| value.is_true())
            .cloned()
            .unwrap_or_default())
    }),
    variadic("all", &[], Any, |_, args| {
        Ok(args.iter().all(Value::is_true).into())
    }),
    variadic("any", &[], Any, |_, args| {
        Ok(args.iter().any(Value::is_true).into())
    }),
    function("ternary", &[Any, Any, Bool], |_, args| {
        Ok(args[usize::from(!args[2].is_true())].clone())
    }),
    function("typeOf", &[Any], |_, args| Ok(args[0].type_name().into())),
    function("kindOf", &[Any], |_, args| Ok(args[0].kind_name().into())),
    function("typeIs", &[Text, Any], |_, args| {
        Ok((args[0].as_bytes() == args[1].type_name().as_bytes()).into())
    }),
    function("kindIs", &[Text, Any], |_, args| {
        Ok((args[0].as_bytes() == args[1].kind_name().as_bytes()).into())
    }),
    function("typeIsLike", &[Text, Any], |_, args| {
        let name = args[1].type_name();
        Ok([name, name.trim_start_matches('*')]
            .contains(&&*args[0].as_text())
            .into())
    }),
    function("hello", &[], |_, _| Ok("Hello!".into())),
];

fn format(context: &mut Context<'_>, args: &[Value]) -> Outcome {
    let text = printf::format(
        args[0].as_bytes(),
        &args[1..],
        context.budget.limits.text_bytes,
    );
    context.budget.allow_text(text.len())?;
    Ok(text.into())
}

/// What the escaping functions escape: each argument as `{{ }}` prints it, spaced as by `print`.
fn as_actions(args: &[Value]) -> Vec<u8> {
    let named = |value: &Value| {
        if matches!(value, Value::Nil) {
            print::NO_VALUE.into()
        } else {
            value.clone()
        }
    };
    print::join(
        &args.iter().map(named).collect::<Vec<_>>(),
        print::write_as_action,
    )
}

fn length(value: &Value) -> Outcome {
    match &*value.underlying() {
        Value::String(bytes) | Value::Bytes(bytes) => Ok(Value::count(bytes.len())),
        Value::List(list) => Ok(Value::count(list.len())),
        Value::Map(map) => Ok(Value::count(map.len())),
        Value::Nil => Err("len of nil pointer".to_owned()),
        _ => Err(format!("len of type {}", value.type_name())),
    }
}

fn index(container: &Value, keys: &[Value]) -> Outcome {
    if matches!(container, Value::Nil) {
        return Err("index of untyped nil".to_owned());
    }
    keys.iter().try_fold(container.clone(), |container, key| {
        match (&*container.underlying(), key) {
            (Value::Nil, _) => Err("index of nil pointer".to_owned()),
            (Value::Map(map), Value::String(key)) => Ok(map.get_or_zero(key)),
            (Value::Map(_), Value::Nil) => Err("value is nil; should be of type string".to_owned()),
            (Value::Map(_), _) => Err(format!(
                "value has type {}; should be string",
                key.type_name()
            )),
            (Value::List(list), _) => element(list, key).cloned(),
            (Value::String(bytes) | Value::Bytes(bytes), _) => {
                element(bytes, key).copied().map(Value::Uint8)
            }
            _ => Err(format!(
                "can't index item of type {}",
                container.type_name()
            )),
        }
    })
}

fn element<'i, T>(items: &'i [T], key: &Value) -> Outcome<&'i T> {
    let position = match &*key.underlying() {
        Value::Int(number) | Value::Int64(number) => *number,
        Value::Uint64(number) => number.cast_signed(),
        Value::Uint8(number) => (*number).into(),
        Value::Nil => return Err("cannot index slice/array with nil".to_owned()),
        _ => {
            return Err(format!(
                "cannot index slice/array with type {}",
                key.type_name()
            ));
        }
    };
    match usize::try_from(position) {
        Ok(position) if position < items.len() => Ok(&items[position]),
        Ok(position) if position == items.len() => {
            Err(format!("reflect: slice index out of range: {position}"))
        }
        _ => Err(format!("index out of range: {position}")),
    }
}

fn escape_html(text: &[u8]) -> Vec<u8> {
    let mut out = Vec::with_capacity(text.len());
    for byte in text {
        out.extend_from_slice(match byte {
            b'"' => b"&#34;",
            b'\'' => b"&#39;",
            b'&' => b"&amp;",
            b'<' => b"&lt;",
            b'>' => b"&gt;",
            0 => "\u{FFFD}".as_bytes(),
            _ => std::slice::from_ref(byte),
        });
    }
    out
}

fn escape_js(text: &[u8]) -> Vec<u8> {
    let mut out = Vec::with_capacity(text.len());
    for (character, bytes) in unicode::pieces(text) {
        // Writing to a vector cannot fail.
        let _ = match character {
            '\\' | '\'' | '"' => write!(out, "\\{character}"),
            '\x7F' => out.write_all(bytes),
            _ if "<>&=".contains(character) || !unicode::is_printable(character) => {
                write!(out, "\\u{:04X}", u32::from(character))
            }
            _ => out.write_all(bytes),
        };
    }
    out
}
