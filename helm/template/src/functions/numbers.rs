//! Sprig's conversions, integer arithmetic and sequences. What is not a number counts as zero.

use super::{Context, Function, Outcome, function, strings, variadic};
use crate::go::{number, print};
use crate::value::Param::{Float, Int, String as Text, Whole};
use crate::value::{List, ListKind, Value};

const DIVISION_BY_ZERO: &str = "runtime error: integer divide by zero";

pub(super) const FUNCTIONS: &[Function] = &[
    function("int", &[Whole], |_, args| Ok(Value::Int(to_int(&args[0])))),
    function("int64", &[Whole], |_, args| {
        Ok(Value::Int64(to_int(&args[0])))
    }),
    function("float64", &[Whole], |_, args| Ok(to_float(&args[0]).into())),
    function("atoi", &[Text], |_, args| {
        Ok(Value::Int(number::parse_or_clamp(&args[0].as_text())))
    }),
    function("toDecimal", &[Whole], |_, args| {
        Ok(Value::Int64(
            i64::from_str_radix(&print::to_str(&args[0]).to_str_lossy(), 8).unwrap_or(0),
        ))
    }),
    function("add1", &[Whole], |_, args| {
        Ok(Value::Int64(to_int(&args[0]).wrapping_add(1)))
    }),
    variadic("add", &[], Whole, |_, args| {
        Ok(fold(args, i64::wrapping_add))
    }),
    function("sub", &[Whole, Whole], |_, args| {
        Ok(fold(args, i64::wrapping_sub))
    }),
    variadic("mul", &[Whole], Whole, |_, args| {
        Ok(fold(args, i64::wrapping_mul))
    }),
    function("div", &[Whole, Whole], |_, args| {
        divide(args, i64::wrapping_div)
    }),
    function("mod", &[Whole, Whole], |_, args| {
        divide(args, i64::wrapping_rem)
    }),
    variadic("max biggest", &[Whole], Whole, |_, args| {
        Ok(fold(args, i64::max))
    }),
    variadic("min", &[Whole], Whole, |_, args| Ok(fold(args, i64::min))),
    variadic("maxf", &[Whole], Whole, |_, args| {
        Ok(greatest(args.iter().map(to_float)).into())
    }),
    variadic("minf", &[Whole], Whole, |_, args| {
        Ok((-greatest(args.iter().map(|value| -to_float(value)))).into())
    }),
    function("floor", &[Whole], |_, args| {
        Ok(to_float(&args[0]).floor().into())
    }),
    function("ceil", &[Whole], |_, args| {
        Ok(to_float(&args[0]).ceil().into())
    }),
    variadic("round", &[Whole, Int], Float, |_, args| {
        Ok(round(
            to_float(&args[0]),
            args[1].as_int(),
            args.get(2).map_or(0.5, to_float),
        )
        .into())
    }),
    function("until", &[Int], |context, args| {
        integers(context, 0, args[0].as_int(), args[0].as_int().signum())
    }),
    function("untilStep", &[Int, Int, Int], |context, args| {
        integers(
            context,
            args[0].as_int(),
            args[1].as_int(),
            args[2].as_int(),
        )
    }),
    variadic("seq", &[], Int, sequence),
];

pub(super) fn to_int(value: &Value) -> i64 {
    match value {
        Value::Int(number) | Value::Int64(number) => *number,
        Value::Float(number) => number::to_integer(*number),
        Value::String(text) => {
            let text = text.to_str_lossy();
            let is_zeros = |fraction: &str| {
                !fraction.is_empty() && fraction.bytes().all(|digit| digit == b'0')
            };
            let whole = text
                .rsplit_once('.')
                .filter(|(_, fraction)| is_zeros(fraction))
                .map_or(&*text, |(whole, _)| whole);
            number::parse_prefixed_integer(whole)
                .and_then(|number| number.try_into().ok())
                .unwrap_or(0)
        }
        Value::Bool(truth) => (*truth).into(),
        Value::Uint64(number) => number.cast_signed(),
        Value::Uint8(number) => (*number).into(),
        // Months and weekdays convert; durations do not.
        Value::Object(_) if value.kind_name() == "int" => value.underlying().as_int(),
        _ => 0,
    }
}

pub(super) fn to_float(value: &Value) -> f64 {
    match value {
        Value::Float(number) => *number,
        Value::String(text) => number::parse_float(&text.to_str_lossy()).unwrap_or(0.0),
        Value::Uint64(number) => number::to_float(*number),
        _ => number::to_float(to_int(value)),
    }
}

fn fold(args: &[Value], operation: fn(i64, i64) -> i64) -> Value {
    Value::Int64(args.iter().map(to_int).reduce(operation).unwrap_or(0))
}

fn divide(args: &[Value], operation: fn(i64, i64) -> i64) -> Outcome {
    if to_int(&args[1]) == 0 {
        Err(DIVISION_BY_ZERO.to_owned())
    } else {
        Ok(fold(args, operation))
    }
}

/// In Go, infinity beats NaN, which beats all else, and zero beats minus zero.
fn greatest(numbers: impl Iterator<Item = f64>) -> f64 {
    let rank = |number: &f64| (number.is_infinite() && *number > 0.0, number.is_nan());
    numbers
        .max_by(|a, b| rank(a).cmp(&rank(b)).then(a.total_cmp(b)))
        .unwrap_or(0.0)
}

/// Rounds up from `threshold` and otherwise down, so a negative number's fraction always goes down.
fn round(number: f64, places: i64, threshold: f64) -> f64 {
    // Go multiplies its way to a power, and divides once for a negative one.
    let power = 10_f64.powi(
        places
            .unsigned_abs()
            .min(400)
            .try_into()
            .unwrap_or_default(),
    );
    let scale = if places < 0 { 1.0 / power } else { power };
    let scaled = scale * number;
    (if scaled.fract() >= threshold {
        scaled.ceil()
    } else {
        scaled.floor()
    }) / scale
}

/// The integers from `start` towards `end`, which is left out. A step away from it gives none.
fn steps(
    context: &Context<'_>,
    start: i64,
    end: i64,
    step: i64,
) -> Outcome<impl Iterator<Item = i64> + use<>> {
    let leads_to_end = step != 0 && (end < start) == (step < 0);
    let count = if leads_to_end {
        end.abs_diff(start).div_ceil(step.unsigned_abs())
    } else {
        0
    };
    context
        .budget
        .allow_list(count.try_into().unwrap_or(usize::MAX))?;
    Ok((0..count)
        .map(move |position| start.wrapping_add(position.cast_signed().wrapping_mul(step))))
}

fn integers(context: &Context<'_>, start: i64, end: i64, step: i64) -> Outcome {
    Ok(List::of(
        ListKind::Ints,
        steps(context, start, end, step)?.map(Value::Int),
    )
    .into())
}

fn sequence(context: &mut Context<'_>, args: &[Value]) -> Outcome {
    let (first, step, last) = match args {
        [last] => (1, None, last.as_int()),
        [first, last] => (first.as_int(), None, last.as_int()),
        [first, step, last] => (first.as_int(), Some(step.as_int()), last.as_int()),
        _ => return Ok("".into()),
    };
    let direction = if last < first { -1 } else { 1 };
    let numbers = steps(
        context,
        first,
        last.wrapping_add(direction),
        step.unwrap_or(direction),
    )?;
    let numbers = List::strings(numbers.map(|number| number.to_string()));
    context.budget.spend(numbers.len())?;
    strings::join(context, numbers.iter().map(Value::as_bytes), b" ").map(Value::from)
}
