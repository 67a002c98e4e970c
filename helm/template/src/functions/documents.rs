//! Conversions to and from YAML, JSON and TOML.
//!
//! Helm's plain variants hide errors: writers give an empty string, and readers put the message in
//! their result. A passed limit always fails the render.

use foldhash::{HashMap, HashMapExt as _};
use pinnace_format::WriteError;
use pinnace_format::json::{self, Style};
use pinnace_format::yaml::{self, Build, Document, Node, Scalar};

use super::{Context, Function, Outcome, function};
use crate::go::{self, number};
use crate::limits::with_small_stack;
use crate::value::Param::{Any, String as Text, Whole};
use crate::value::{List, ListKind, Map, MapKind, Str, Value};

pub(super) const FUNCTIONS: &[Function] = &[
    function("toYaml", &[Any], |context, args| {
        write(context, &args[0], yaml::to_string).map(or_nothing)
    }),
    function("mustToYaml", &[Any], |context, args| {
        write(context, &args[0], yaml::to_string)?
            .map_err(|cause| format!("error marshaling into JSON: {cause}"))
    }),
    function("toYamlPretty", &[Whole], |_, args| {
        written(yaml::to_string_pretty(&args[0])).map(or_nothing)
    }),
    function("toJson", &[Any], |context, args| {
        write(context, &args[0], compact_json).map(or_nothing)
    }),
    function("mustToJson", &[Any], |context, args| {
        write(context, &args[0], compact_json)?
    }),
    function("toPrettyJson", &[Any], |context, args| {
        write(context, &args[0], pretty_json).map(or_nothing)
    }),
    function("mustToPrettyJson", &[Any], |context, args| {
        write(context, &args[0], pretty_json)?
    }),
    function("toRawJson mustToRawJson", &[Any], |context, args| {
        write(context, &args[0], |value| {
            json::to_string(value, Style::RAW)
        })?
    }),
    function("toToml", &[Whole], |context, args| {
        Ok(write_toml(context, &args[0])?.unwrap_or_else(Value::from))
    }),
    function("mustToToml", &[Whole], |context, args| {
        write_toml(context, &args[0])?
    }),
    function("fromYaml", &[Text], |context, args| {
        let read = read_yaml(context, &args[0], |root| root.expect_map())?;
        Ok(map_or_error(read.map(|value| {
            if value.is_nil() {
                Map::new().into()
            } else {
                value
            }
        })))
    }),
    function("fromYamlArray", &[Text], |context, args| {
        let read = read_yaml(context, &args[0], |root| root.expect_list())?;
        Ok(list_or_error(read.map(|value| {
            if value.is_nil() {
                List::of(ListKind::Any, []).into()
            } else {
                value
            }
        })))
    }),
    function("fromJson", &[Text], |context, args| {
        context.budget.spend(args[0].as_bytes().len() / 4)?;
        Ok(map_or_error(read_json_as(
            &args[0],
            Map::nil(MapKind::Any).into(),
        )))
    }),
    function("fromJsonArray", &[Text], |context, args| {
        context.budget.spend(args[0].as_bytes().len() / 4)?;
        Ok(list_or_error(read_json_as(
            &args[0],
            List::nil(ListKind::Any).into(),
        )))
    }),
    function("mustFromJson", &[Text], |context, args| {
        context.budget.spend(args[0].as_bytes().len() / 4)?;
        let decoded = go::json::decode(args[0].as_bytes())?;
        decoded.overflow.map_or(Ok(decoded.value), Err)
    }),
    function("fromToml", &[Text], |context, args| {
        context.budget.spend(args[0].as_bytes().len())?;
        Ok(map_or_error(
            go::toml::decode(args[0].as_bytes()).map(Value::from),
        ))
    }),
];

/// The outer error is a passed limit; the inner one is an error that Helm has too.
type Attempt = Outcome<Outcome>;

fn or_nothing(outcome: Outcome) -> Value {
    outcome.unwrap_or_else(|_| "".into())
}

fn map_or_error(outcome: Outcome) -> Value {
    outcome.unwrap_or_else(|cause| Value::Map([("Error", cause.into())].into_iter().collect()))
}

fn list_or_error(outcome: Outcome) -> Value {
    outcome.unwrap_or_else(|cause| List::of(ListKind::Any, [cause.into()]).into())
}

fn compact_json(value: &Value) -> Result<String, WriteError> {
    json::to_string(value, Style::COMPACT)
}

fn pretty_json(value: &Value) -> Result<String, WriteError> {
    json::to_string(value, Style::PRETTY)
}

fn write(
    context: &mut Context<'_>,
    value: &Value,
    writer: fn(&Value) -> Result<String, WriteError>,
) -> Attempt {
    match context.budget.weigh(value) {
        Ok(_) => written(writer(value)),
        Err(_) if is_cyclic(context, value, &mut HashMap::new())? => Ok(Err(
            "json: unsupported value: encountered a cycle via map[string]interface {}".to_owned(),
        )),
        Err(limit) => Err(limit),
    }
}

fn written(text: Result<String, WriteError>) -> Attempt {
    match text {
        Ok(text) => Ok(Ok(text.strip_suffix('\n').unwrap_or(&text).into())),
        Err(limit @ (WriteError::TooDeep | WriteError::TooLarge)) => Err(limit.to_string()),
        Err(error) => Ok(Err(error.to_string())),
    }
}

/// `is_open` tells, for each container met so far, whether the search is still inside it.
fn is_cyclic(
    context: &mut Context<'_>,
    value: &Value,
    is_open: &mut HashMap<usize, bool>,
) -> Outcome<bool> {
    let identity = match value {
        Value::Map(map) => map.identity(),
        Value::List(list) if !list.is_empty() => list.as_ptr().addr(),
        _ => return Ok(false),
    };
    if let Some(open) = is_open.get(&identity) {
        return Ok(*open);
    }
    is_open.insert(identity, true);
    let items = value
        .to_list()
        .unwrap_or_else(|| value.to_plain_map().read().values().cloned().collect());
    context.budget.spend(items.len())?;
    for item in items.iter() {
        if with_small_stack(|| is_cyclic(context, item, is_open))? {
            return Ok(true);
        }
    }
    is_open.insert(identity, false);
    Ok(false)
}

fn write_toml(context: &mut Context<'_>, value: &Value) -> Attempt {
    if matches!(value, Value::Nil) {
        return Err(
            "reflect: call of reflect.Value.Type on zero Value (nil has no TOML form)".to_owned(),
        );
    }
    Ok(go::toml::encode(value, context.budget.limits.text_bytes).map(Value::from))
}

/// Reads JSON into a variable of the type of `nil`, as Go does.
fn read_json_as(text: &Value, nil: Value) -> Outcome {
    let decoded = go::json::decode(text.as_bytes())?;
    let found = match (&decoded.value, decoded.overflow) {
        (Value::Nil, None) => return Ok(nil),
        (value, None) if value.type_name() == nil.type_name() => return Ok(decoded.value),
        (Value::Map(map), Some(cause)) if nil.as_map().is_some() => {
            map.insert("Error", cause.into());
            return Ok(decoded.value);
        }
        (Value::List(_), Some(cause)) if nil.as_map().is_none() => return Err(cause),
        (Value::Map(_), _) => "object",
        (Value::List(_), _) => "array",
        (Value::String(_), _) => "string",
        (Value::Bool(_), _) => "bool",
        _ => "number",
    };
    Err(format!(
        "json: cannot unmarshal {found} into Go value of type {}",
        nil.type_name()
    ))
}

fn read_yaml(
    context: &mut Context<'_>,
    text: &Value,
    expect: fn(Node<'_>) -> Result<Node<'_>, yaml::Error>,
) -> Attempt {
    let mut builder = Builder { nodes: 0 };
    let read = Document::parse(text.as_bytes())
        .and_then(|document| expect(document.root())?.build(&mut builder));
    context
        .budget
        .spend(2 * builder.nodes + text.as_bytes().len() / 16)?;
    Ok(read.map_err(|error| error.to_string()))
}

/// Builds values as Helm has them, with every number a float.
struct Builder {
    /// Aliases can make this far more than the text is long.
    nodes: usize,
}

impl Build for Builder {
    type Value = Value;
    type Key = Str;

    fn scalar(&mut self, scalar: Scalar<'_>) -> Value {
        self.nodes += 1;
        match scalar {
            Scalar::Null => Value::Nil,
            Scalar::Bool(truth) => Value::Bool(truth),
            Scalar::Int(number) => Value::Float(number::to_float(number)),
            Scalar::Uint(number) => Value::Float(number::to_float(number)),
            Scalar::Float(number) => Value::Float(number),
            Scalar::Str(text) => Value::from(&*text),
        }
    }

    fn key(&mut self, key: &str) -> Str {
        key.into()
    }

    fn list(&mut self, items: Vec<Value>) -> Value {
        self.nodes += 1;
        Value::List(items.into_iter().collect())
    }

    fn map(&mut self, entries: Vec<(Str, Value)>) -> Value {
        self.nodes += 4;
        Value::Map(entries.into_iter().collect())
    }
}
