//! Go's comparisons, which refuse to mix kinds, and its deep equality, which tells types apart.

use std::rc::Rc;

use super::{Function, Outcome, function, variadic};
use crate::limits::Budget;
use crate::value::Param::Any;
use crate::value::{Object, Value};

pub(super) const FUNCTIONS: &[Function] = &[
    variadic("eq", &[Any], Any, |context, args| {
        if args.len() == 1 {
            return Err("missing argument for comparison".to_owned());
        }
        for other in &args[1..] {
            if equal(&mut context.budget, &args[0], other)? {
                return Ok(true.into());
            }
        }
        Ok(false.into())
    }),
    function("ne", &[Any, Any], |context, args| {
        Ok((!equal(&mut context.budget, &args[0], &args[1])?).into())
    }),
    function("lt", &[Any, Any], |context, args| {
        Ok(less(&mut context.budget, args)?.into())
    }),
    function("ge", &[Any, Any], |context, args| {
        Ok((!less(&mut context.budget, args)?).into())
    }),
    function("le", &[Any, Any], |context, args| {
        Ok(at_most(&mut context.budget, args)?.into())
    }),
    function("gt", &[Any, Any], |context, args| {
        Ok((!at_most(&mut context.budget, args)?).into())
    }),
    function("deepEqual", &[Any, Any], |context, args| {
        Ok(deeply_equal(&mut context.budget, &args[0], &args[1], 0)?.into())
    }),
];

/// A value that `eq` can compare. All integer types are one kind.
#[derive(PartialEq)]
enum Scalar<'v> {
    Bool(bool),
    Integer(i128),
    Float(f64),
    Complex(f64, f64),
    String(&'v [u8]),
}

impl<'v> Scalar<'v> {
    #[inline]
    fn of(value: &'v Value) -> Option<Self> {
        Some(match value {
            Value::String(text) => Self::String(text),
            Value::Bool(truth) => Self::Bool(*truth),
            Value::Int(number) | Value::Int64(number) => Self::Integer((*number).into()),
            Value::Uint64(number) => Self::Integer((*number).into()),
            Value::Uint8(number) => Self::Integer((*number).into()),
            Value::Float(number) => Self::Float(*number),
            Value::Complex(real, imaginary) => Self::Complex(*real, *imaginary),
            Value::Object(object) => match object.contents()? {
                Value::Int(number) | Value::Int64(number) => Self::Integer(number.into()),
                _ => return None,
            },
            _ => return None,
        })
    }
}

fn incompatible(a: &Value, b: &Value) -> String {
    format!(
        "incompatible types for comparison: {} and {}",
        a.type_name(),
        b.type_name()
    )
}

fn equal(budget: &mut Budget, a: &Value, b: &Value) -> Outcome<bool> {
    budget.spend_bytes(a.as_bytes().len().min(b.as_bytes().len()))?;
    match (Scalar::of(a), Scalar::of(b)) {
        (Some(x), Some(y)) if std::mem::discriminant(&x) == std::mem::discriminant(&y) => {
            Ok(x == y)
        }
        _ if matches!(a, Value::Nil) || matches!(b, Value::Nil) => Ok(a.is_nil() == b.is_nil()),
        (None, None) if a.kind_name() != b.kind_name() => Err(format!(
            "non-comparable types {} and {}",
            a.type_name(),
            b.type_name()
        )),
        (None, None) => match (a, b) {
            _ if a.is_nil() || b.is_nil() => Ok(a.is_nil() == b.is_nil()),
            (Value::Object(x), Value::Object(y)) if x.is_pointer() => Ok(Rc::ptr_eq(x, y)),
            _ if a.kind_name() == "struct" => deeply_equal(budget, a, b, 0),
            _ => Err(format!("non-comparable type {}", b.type_name())),
        },
        _ => Err(incompatible(a, b)),
    }
}

fn less(budget: &mut Budget, args: &[Value]) -> Outcome<bool> {
    let (a, b) = (&args[0], &args[1]);
    budget.spend_bytes(a.as_bytes().len().min(b.as_bytes().len()))?;
    match (Scalar::of(a), Scalar::of(b)) {
        (Some(Scalar::Integer(x)), Some(Scalar::Integer(y))) => Ok(x < y),
        (Some(Scalar::Float(x)), Some(Scalar::Float(y))) => Ok(x < y),
        (Some(Scalar::String(x)), Some(Scalar::String(y))) => Ok(x < y),
        (Some(x), Some(y)) if std::mem::discriminant(&x) != std::mem::discriminant(&y) => {
            Err(incompatible(a, b))
        }
        _ => Err(format!(
            "invalid type for comparison: {} and {}",
            a.type_name(),
            b.type_name()
        )),
    }
}

fn at_most(budget: &mut Budget, args: &[Value]) -> Outcome<bool> {
    Ok(less(budget, args)? || equal(budget, &args[0], &args[1])?)
}

/// Go's `reflect.DeepEqual`, for values that are `depth` levels into the ones first compared.
pub(super) fn deeply_equal(
    budget: &mut Budget,
    a: &Value,
    b: &Value,
    depth: usize,
) -> Outcome<bool> {
    if let (Value::String(x), Value::String(y)) | (Value::Bytes(x), Value::Bytes(y)) = (a, b) {
        return budget.spend_bytes(x.len().min(y.len())).map(|()| x == y);
    }
    budget.descend(depth)?;
    if a.type_name() != b.type_name() || a.is_nil() != b.is_nil() {
        return Ok(false);
    }
    let mut all_equal = |pairs: &mut dyn Iterator<Item = (&Value, &Value)>| {
        pairs
            .map(|(x, y)| deeply_equal(budget, x, y, depth + 1))
            .find(|same| *same != Ok(true))
            .unwrap_or(Ok(true))
    };
    match (a, b) {
        (Value::List(x), Value::List(y)) => {
            Ok(x.len() == y.len() && all_equal(&mut x.iter().zip(y.iter()))?)
        }
        (Value::Map(x), Value::Map(y)) if x.identity() == y.identity() => Ok(true),
        (Value::Map(x), Value::Map(y)) => {
            let (x, y) = (x.read(), y.read());
            Ok(x.len() == y.len()
                && x.keys().eq(y.keys())
                && all_equal(&mut x.values().zip(y.values()))?)
        }
        (Value::Object(x), Value::Object(y)) => {
            all_equal(&mut parts(&**x).iter().zip(&parts(&**y)))
        }
        _ => Ok(Scalar::of(a) == Scalar::of(b)),
    }
}

fn parts(object: &dyn Object) -> Vec<Value> {
    object
        .contents()
        .into_iter()
        .chain(object.fields().into_iter().map(|(_, field)| field))
        .collect()
}
