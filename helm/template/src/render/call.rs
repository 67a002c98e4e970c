//! Calls functions and methods, checking their arguments as Go's reflection does.

use super::failure::Run;
use super::{Activation, Held, Renderer};
use crate::functions::{Behaviour, Function};
use crate::go::number;
use crate::syntax::{Number, Operand, Term};
use crate::value::{ListKind, Param, Str, Value, table};

/// What a command is given: the operands after it, then the result of the command before it.
pub(super) struct Inputs<'t> {
    pub written: &'t [Operand],
    pub piped: Option<Value>,
}

impl Inputs<'_> {
    pub const NONE: Self = Self {
        written: &[],
        piped: None,
    };

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.written.is_empty() && self.piped.is_none()
    }

    /// Checks the number of inputs against the parameters of the function that `name` gives.
    #[inline]
    fn fit(&self, fixed: usize, is_variadic: bool, name: impl Fn() -> Str) -> Result<(), String> {
        let (written, given) = (
            self.written.len(),
            self.written.len() + usize::from(self.piped.is_some()),
        );
        match is_variadic {
            true if given < fixed => Err(format!(
                "wrong number of args for {}: want at least {fixed} got {written}",
                name()
            )),
            false if given != fixed => Err(format!(
                "wrong number of args for {}: want {fixed} got {given}",
                name()
            )),
            _ => Ok(()),
        }
    }
}

/// A value with a method that takes `params`.
pub(super) struct Receiver {
    pub value: Value,
    pub params: &'static [Param],
}

impl Renderer<'_> {
    pub(super) fn call_function(
        &mut self,
        at: &Activation<'_>,
        callee: &Operand,
        function: &Function,
        inputs: Inputs<'_>,
        dot: &Held,
    ) -> Run<Value> {
        let offset = callee.text.start;
        let fail = |cause| at.fail(offset, cause);
        let name = || {
            Str::from(
                at.text_of(callee)
                    .split(|&byte| byte == b'.')
                    .next()
                    .unwrap_or_default(),
            )
        };
        inputs
            .fit(function.params.len(), function.rest.is_some(), name)
            .map_err(fail)?;
        self.context
            .budget
            .spend(1 + inputs.written.len() / 2)
            .map_err(fail)?;

        let first = self.arguments.len();
        let body = match function.behaviour {
            Behaviour::StopAt(truth) => return self.first_that_is(truth, at, inputs, dot),
            Behaviour::Compute(body) | Behaviour::Assert(body) => body,
            Behaviour::Include | Behaviour::Tpl => {
                self.push_arguments(at, offset, function.params, None, inputs, dot)?;
                let (data, text) = (self.pop_argument(), self.pop_argument().to_str());
                return match function.behaviour {
                    Behaviour::Include => self.include(at, &text, data, offset),
                    _ => self.tpl(at, text, data, offset),
                };
            }
        };
        self.push_arguments(at, offset, function.params, function.rest, inputs, dot)?;
        let result = body(&mut self.context, &self.arguments[first..]);
        self.arguments.truncate(first);
        let value = result.map_err(|cause| match function.behaviour {
            Behaviour::Assert(_) => fail(cause),
            _ => fail(format!("error calling {}: {cause}", name())),
        })?;
        self.context.budget.admit(&value).map_err(fail)?;
        Ok(value)
    }

    pub(super) fn call_method(
        &mut self,
        at: &Activation<'_>,
        chain: &Operand,
        receiver: &Receiver,
        name: &Str,
        inputs: Inputs<'_>,
        dot: &Held,
    ) -> Run<Value> {
        let fail = |cause| at.fail(chain.text.start, cause);
        inputs
            .fit(receiver.params.len(), false, || name.clone())
            .map_err(fail)?;
        let first = self.arguments.len();
        self.push_arguments(at, chain.text.start, receiver.params, None, inputs, dot)?;
        let arguments = &self.arguments[first..];
        let result = match &receiver.value {
            Value::Object(object) => object.call(name, arguments),
            values => table::call(&values.to_plain_map(), name, arguments),
        };
        self.arguments.truncate(first);
        let value = result.map_err(|cause| fail(format!("error calling {name}: {cause}")))?;
        self.context.budget.admit(&value).map_err(fail)?;
        Ok(value)
    }

    /// `and` and `or`: the first input with this truth, or the last. No later one is evaluated.
    fn first_that_is(
        &mut self,
        truth: bool,
        at: &Activation<'_>,
        inputs: Inputs<'_>,
        dot: &Held,
    ) -> Run<Value> {
        let mut value = Value::Nil;
        for operand in inputs.written {
            value = self.argument(at, operand, Param::Any, dot)?;
            if value.is_true() == truth {
                return Ok(value);
            }
        }
        Ok(inputs.piped.unwrap_or(value))
    }

    #[inline]
    fn push_arguments(
        &mut self,
        at: &Activation<'_>,
        offset: u32,
        params: &[Param],
        rest: Option<Param>,
        inputs: Inputs<'_>,
        dot: &Held,
    ) -> Run<()> {
        let first = self.arguments.len();
        let param = |position: usize| params.get(position).copied().or(rest).unwrap_or(Param::Any);
        for (position, operand) in inputs.written.iter().enumerate() {
            let value = self.argument(at, operand, param(position), dot)?;
            self.arguments.push(value);
        }
        if let Some(piped) = inputs.piped {
            let value = accept(piped.into(), param(inputs.written.len()))
                .map_err(|cause| at.fail(offset, cause))?;
            self.arguments.push(value);
        }
        // Only now, because a later argument can change an earlier one.
        let mut bytes = 0;
        for (position, value) in self.arguments[first..].iter().enumerate() {
            if matches!(param(position), Param::String | Param::Whole) {
                let budget = &mut self.context.budget;
                bytes += budget
                    .weigh(value)
                    .map_err(|cause| at.fail(offset, cause))?;
                budget
                    .allow_text(bytes)
                    .map_err(|cause| at.fail(offset, cause))?;
            }
        }
        Ok(())
    }

    #[inline]
    fn argument(
        &mut self,
        at: &Activation<'_>,
        operand: &Operand,
        param: Param,
        dot: &Held,
    ) -> Run<Value> {
        let takes_any = matches!(param, Param::Any | Param::Whole);
        let checked = match &operand.term {
            Term::String(position) if takes_any || param == Param::String => {
                return Ok(Value::String(at.tree.strings[*position as usize].clone()));
            }
            Term::Nil if can_be_nil(param) => return Ok(Value::Nil),
            Term::Nil => Err(format!("cannot assign nil to {}", param.type_name())),
            Term::Bool(truth) if param == Param::Bool => return Ok(Value::Bool(*truth)),
            Term::String(_) | Term::Bool(_) if !takes_any => {
                Err(unsuited_literal(param, &at.text_of(operand)))
            }
            Term::Number(position) if !takes_any => {
                number_as(param, at.tree.numbers[*position as usize])
                    .ok_or_else(|| unsuited_literal(param, &at.text_of(operand)))
            }
            _ => accept(self.command(at, operand, Inputs::NONE, dot)?, param),
        };
        checked.map_err(|cause| at.fail(operand.text.start, cause))
    }
}

fn can_be_nil(param: Param) -> bool {
    match param {
        Param::Any | Param::Whole | Param::Map | Param::List => true,
        Param::Object(name) => name.starts_with('*'),
        _ => false,
    }
}

/// A computed value must already have the parameter's type.
#[inline]
fn accept(held: Held, param: Param) -> Result<Value, String> {
    let fits = match (param, &held.value) {
        (Param::Any | Param::Whole, _)
        | (Param::String, Value::String(_))
        | (Param::Int, Value::Int(_))
        | (Param::Float, Value::Float(_))
        | (Param::Bool, Value::Bool(_)) => true,
        (Param::Map, Value::Map(map)) => map.holds_any(),
        (Param::List, Value::List(list)) => list.kind() == ListKind::Any,
        (_, Value::Object(object)) => object.type_name() == param.type_name(),
        (_, Value::Nil) => !held.is_boxed && can_be_nil(param),
        _ => false,
    };
    if fits {
        Ok(held.value)
    } else {
        Err(wrong_type(&held, param))
    }
}

#[cold]
fn wrong_type(held: &Held, param: Param) -> String {
    let expected = param.type_name();
    match &held.value {
        Value::Nil if held.is_boxed => {
            format!("wrong type for value; expected {expected}; got interface {{}}")
        }
        Value::Nil => format!("invalid value; expected {expected}"),
        value => format!(
            "wrong type for value; expected {expected}; got {}",
            value.type_name()
        ),
    }
}

/// A literal takes on the parameter's type if it can do so exactly.
fn number_as(param: Param, literal: Number) -> Option<Value> {
    let number = match literal {
        Number::Complex(real, 0.0) => Number::Float(real),
        other => other,
    };
    let whole = match number {
        Number::Int(whole) => Some(whole),
        Number::Float(float) => number::to_exact_integer(float),
        Number::Unsigned(_) | Number::Complex(..) => None,
    };
    match (param, number) {
        (Param::Int | Param::Duration, _) => whole.map(Value::Int),
        (Param::Uint32, _) => whole.filter(|whole| *whole >= 0).map(Value::Int),
        (Param::Float, Number::Float(float)) => Some(Value::Float(float)),
        (Param::Float, Number::Unsigned(large)) => Some(Value::Float(number::to_float(large))),
        (Param::Float, _) => whole.map(|whole| Value::Float(number::to_float(whole))),
        _ => None,
    }
}

#[cold]
fn unsuited_literal(param: Param, literal: &Str) -> String {
    let expected = match param {
        Param::Int | Param::Duration => "integer",
        Param::Uint32 => "unsigned integer",
        Param::Float => "float",
        Param::Bool | Param::String => param.type_name(),
        _ => {
            return format!(
                "can't handle {literal} for arg of type {}",
                param.type_name()
            );
        }
    };
    format!("expected {expected}; found {literal}")
}
