//! Limits on the memory and time of one evaluation.
//!
//! The library counts only loop steps, yet thirty steps of `x + x` make a gigabyte. So whatever goes
//! into an operation that makes a larger value first passes through a function that charges for it.

use std::cell::Cell;
use std::time::Duration;

use cel::common::ast::{CallExpr, Expr, LiteralValue, operators};
use cel::common::types::{
    CelBytes, CelInt, CelList, CelMap, CelOptional, CelString, DYN_TYPE, INT_TYPE,
};
use cel::common::value::{CowVal, Val};
use cel::{DeclarationError, Env, ExecutionError, IdedExpr};
use rustix::time::{ClockId, clock_gettime};

use crate::check::children;

/// For few but slow steps, such as compiling huge patterns. Checked at each charge and loop step.
pub(crate) const MAX_TIME: Duration = Duration::from_secs(2);
const BUDGET: usize = 32 << 20;
/// What a value costs besides its text.
const OVERHEAD: usize = 48;
/// The longest computed text that `replace` or `join` may repeat.
const MAX_REPEATED: usize = 256;

// Source text cannot spell these names.
const CHARGE: &str = "@charge";
const REPEATED: &str = "@repeated";

thread_local! {
    /// Each evaluation has a thread to itself.
    static REMAINING: Cell<usize> = const { Cell::new(BUDGET) };
}

/// Counts the thread's processor time, so that a busy machine fails no sound expression.
pub(crate) fn is_out_of_time() -> bool {
    Duration::try_from(clock_gettime(ClockId::ThreadCPUTime)).is_ok_and(|used| used > MAX_TIME)
}

pub(crate) fn extension(environment: &mut Env) -> Result<(), DeclarationError> {
    environment.add_overload(CHARGE, CHARGE, vec![DYN_TYPE, INT_TYPE], charge)?;
    environment.add_overload(REPEATED, REPEATED, vec![DYN_TYPE], repeated)
}

/// Adds the charges to an expression.
pub(crate) fn meter(tree: &mut IdedExpr) {
    children(tree).into_iter().for_each(meter);
    match &mut tree.expr {
        Expr::Call(call) => meter_call(call),
        Expr::List(_) | Expr::Map(_) => {
            for element in children(tree) {
                charge_for(element, 1);
            }
        }
        _ => {}
    }
}

fn meter_call(call: &mut CallExpr) {
    let growth = match (&*call.func_name, &mut call.args[..]) {
        // The step of a `map` or `filter`. Its new element is charged as part of a list.
        (
            operators::ADD,
            [
                IdedExpr {
                    expr: Expr::Ident(name),
                    ..
                },
                _,
            ],
        ) if name.starts_with('@') => return,
        (operators::ADD | "encode" | "quote" | "matches", arguments) => {
            for argument in arguments {
                charge_for(argument, 2);
            }
            return;
        }
        // These compare every element with every other.
        ("contains" | "equivalent" | "intersects", lists @ [_, _]) => {
            for list in lists {
                charge_for(list, 32);
            }
            return;
        }
        ("format", [values]) => return charge_for(values, 4),
        ("replace", [_, text, ..]) => 1 + longest(text),
        ("join", [text]) => 1 + longest(text).div_ceil(OVERHEAD),
        ("split", _) => OVERHEAD,
        _ => return,
    };
    if let Some(target) = &mut call.target {
        charge_for(target, growth);
    }
}

/// The most bytes that a repeated text can have, enforcing a limit if it is computed.
fn longest(text: &mut IdedExpr) -> usize {
    if let Expr::Literal(LiteralValue::String(literal)) = &text.expr {
        return literal.inner().len();
    }
    wrap(text, REPEATED, None);
    MAX_REPEATED
}

fn charge_for(value: &mut IdedExpr, times: usize) {
    let times = i64::try_from(times).unwrap_or(i64::MAX);
    wrap(value, CHARGE, Some(LiteralValue::Int(times.into())));
}

fn wrap(value: &mut IdedExpr, function: &str, constant: Option<LiteralValue>) {
    let id = value.id;
    let mut args = vec![std::mem::take(value)];
    args.extend(constant.map(|constant| IdedExpr {
        id,
        expr: Expr::Literal(constant),
    }));
    let call = CallExpr {
        func_name: function.to_owned(),
        target: None,
        args,
    };
    *value = IdedExpr {
        id,
        expr: Expr::Call(call),
    };
}

fn charge<'b, 'v>(mut arguments: Vec<CowVal<'b, 'v>>) -> Result<CowVal<'b, 'v>, ExecutionError> {
    if is_out_of_time() {
        return Err(ExecutionError::Interrupted);
    }
    let times = arguments[1]
        .downcast_ref::<CelInt>()
        .map_or(1, |times| *times.inner());
    let value = arguments.swap_remove(0);
    // `||` can swallow the error, so an empty budget must stay empty and cost no more measuring.
    let remaining = match REMAINING.get() {
        0 => 0,
        remaining => {
            let times = usize::try_from(times).unwrap_or(usize::MAX);
            remaining.saturating_sub(size(&*value).saturating_mul(times))
        }
    };
    REMAINING.set(remaining);
    if remaining == 0 {
        return Err(refusal(format!(
            "it handles more than {} MiB of values",
            BUDGET >> 20
        )));
    }
    Ok(value)
}

fn repeated<'b, 'v>(mut arguments: Vec<CowVal<'b, 'v>>) -> Result<CowVal<'b, 'v>, ExecutionError> {
    let text = arguments.swap_remove(0);
    if size(&*text) > OVERHEAD + MAX_REPEATED {
        return Err(refusal(format!(
            "a computed replacement or separator is longer than {MAX_REPEATED} bytes"
        )));
    }
    Ok(text)
}

fn refusal(message: String) -> ExecutionError {
    ExecutionError::FunctionError {
        function: CHARGE.to_owned(),
        message,
    }
}

/// The message of an error that a limit here caused.
pub(crate) fn exceeded(error: &ExecutionError) -> Option<&str> {
    match error {
        ExecutionError::FunctionError { function, message } if function == CHARGE => Some(message),
        _ => None,
    }
}

fn size(value: &dyn Val) -> usize {
    let content = if let Some(text) = value.downcast_ref::<CelString>() {
        text.inner().len()
    } else if let Some(bytes) = value.downcast_ref::<CelBytes>() {
        bytes.inner().len()
    } else if let Some(list) = value.downcast_ref::<CelList>() {
        list.inner().iter().map(|item| size(&**item)).sum()
    } else if let Some(map) = value.downcast_ref::<CelMap>() {
        map.inner()
            .iter()
            .map(|(key, item)| size(key.inner()) + size(&**item))
            .sum()
    } else if let Some(optional) = value.downcast_ref::<CelOptional>() {
        optional.inner().map_or(0, size)
    } else {
        0
    };
    OVERHEAD + content
}
