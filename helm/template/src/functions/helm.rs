//! The functions that Helm ties to a render: includes, assertions and questions to the host.

use super::{Behaviour, Context, Function, Outcome, function, special};
use crate::value::Param::{Any, String as Text};
use crate::value::{Map, Value};

/// A request to the host takes about as long as this many steps.
const REQUEST_STEPS: usize = 1000;

pub(super) const FUNCTIONS: &[Function] = &[
    special("include", &[Text, Any], Behaviour::Include),
    special("tpl", &[Text, Any], Behaviour::Tpl),
    special(
        "fail",
        &[Text],
        Behaviour::Assert(|_, args| Err(args[0].as_text().into_owned())),
    ),
    special("required", &[Text, Any], Behaviour::Assert(required)),
    function("lookup", &[Text, Text, Text, Text], lookup),
    function("getHostByName", &[Text], |context, args| {
        context.budget.spend(REQUEST_STEPS)?;
        context.host.resolve(&args[0].as_text()).map(Value::from)
    }),
];

fn required(_: &mut Context<'_>, args: &[Value]) -> Outcome {
    match &args[1] {
        Value::Nil | Value::String(_) if !args[1].is_true() => Err(args[0].as_text().into_owned()),
        value => Ok(value.clone()),
    }
}

fn lookup(context: &mut Context<'_>, args: &[Value]) -> Outcome {
    context.budget.spend(REQUEST_STEPS)?;
    let found = context.host.lookup(
        &args[0].as_text(),
        &args[1].as_text(),
        &args[2].as_text(),
        &args[3].as_text(),
    )?;
    let value = found
        .as_ref()
        .map_or_else(|| Map::new().into(), Value::from_json);
    context.budget.weigh(&value)?;
    Ok(value)
}
