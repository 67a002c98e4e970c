//! Evaluates pipelines, operands and chains of fields.

use super::call::{Inputs, Receiver};
use super::failure::Run;
use super::{Activation, Held, Renderer};
use crate::syntax::{Number, Operand, Pipeline, Term};
use crate::value::{MapKind, Str, Value, is_exported, table};

/// What a name means on a value.
enum Member {
    Field(Held),
    Method(Receiver),
}

impl Renderer<'_> {
    pub(super) fn pipeline(
        &mut self,
        at: &Activation<'_>,
        pipeline: &Pipeline,
        dot: &Held,
    ) -> Run<Value> {
        let mut piped = None;
        for command in pipeline.commands.of(&at.tree.commands) {
            let operands = command.of(&at.tree.operands);
            let inputs = Inputs {
                written: &operands[1..],
                piped,
            };
            piped = Some(self.command(at, &operands[0], inputs, dot)?.value);
        }
        let value = piped.unwrap_or_default();
        self.assign(at, pipeline.target, || value.clone().into())?;
        Ok(value)
    }

    /// Evaluates `head`, calling it with `inputs` if it is a function or method.
    pub(super) fn command(
        &mut self,
        at: &Activation<'_>,
        head: &Operand,
        inputs: Inputs<'_>,
        dot: &Held,
    ) -> Run<Held> {
        let Some((last, path)) = head.fields.of(&at.tree.fields).split_last() else {
            return self.term(at, head, inputs, dot);
        };
        self.context
            .budget
            .spend(1 + path.len() / 4)
            .map_err(|cause| at.fail(head.text.start, cause))?;
        let mut reached = match head.term {
            Term::Dot => None,
            _ => Some(self.term(at, head, Inputs::NONE, dot)?),
        };
        let name = |position: &u32| &at.tree.strings[*position as usize];
        for name in path.iter().map(name) {
            reached = Some(self.select(
                at,
                head,
                reached.as_ref().unwrap_or(dot),
                name,
                Inputs::NONE,
                dot,
            )?);
        }
        self.select(
            at,
            head,
            reached.as_ref().unwrap_or(dot),
            name(last),
            inputs,
            dot,
        )
    }

    #[inline]
    fn term(
        &mut self,
        at: &Activation<'_>,
        operand: &Operand,
        inputs: Inputs<'_>,
        dot: &Held,
    ) -> Run<Held> {
        let offset = operand.text.start;
        let value = match &operand.term {
            Term::Function(id) => self.call_function(at, operand, id.function(), inputs, dot)?,
            _ if !inputs.is_empty() => {
                return Err(at.fail(
                    offset,
                    format!(
                        "can't give argument to non-function {}",
                        at.text_of(operand)
                    ),
                ));
            }
            Term::Dot => return Ok(dot.clone()),
            Term::Variable(variable) => {
                return Ok(self.variables[at.position_of(*variable)?].clone());
            }
            Term::Group(group) => {
                let pipeline = &at.tree.groups[*group as usize];
                self.nested(at, || offset, |this| this.pipeline(at, pipeline, dot))?
            }
            Term::String(position) => Value::String(at.tree.strings[*position as usize].clone()),
            Term::Bool(truth) => Value::Bool(*truth),
            Term::Number(position) => match at.tree.numbers[*position as usize] {
                Number::Int(number) => Value::Int(number),
                Number::Float(number) => Value::Float(number),
                Number::Complex(real, imaginary) => Value::Complex(real, imaginary),
                Number::Unsigned(_) => {
                    return Err(at.fail(offset, format!("{} overflows int", at.text_of(operand))));
                }
            },
            Term::Nil => return Err(at.fail(offset, "nil is not a command")),
        };
        Ok(value.into())
    }

    /// Takes one step along a chain of fields.
    #[inline]
    fn select(
        &mut self,
        at: &Activation<'_>,
        chain: &Operand,
        from: &Held,
        name: &Str,
        inputs: Inputs<'_>,
        dot: &Held,
    ) -> Run<Held> {
        if let Value::Map(map) = &from.value
            && inputs.is_empty()
            && (map.kind() != MapKind::Values || table::method(name).is_none())
        {
            return Ok(Held {
                value: map.get_or_zero(name),
                is_boxed: map.holds_any(),
            });
        }
        match member(from, name, !inputs.is_empty())
            .map_err(|cause| at.fail(chain.text.start, cause))?
        {
            Member::Field(field) => Ok(field),
            Member::Method(receiver) => self
                .call_method(at, chain, &receiver, name, inputs, dot)
                .map(Held::from),
        }
    }
}

fn member(from: &Held, name: &Str, has_inputs: bool) -> Result<Member, String> {
    let type_name = || {
        if from.is_boxed {
            "interface {}"
        } else {
            from.value.type_name()
        }
    };
    let params = match &from.value {
        Value::Nil if from.is_boxed => {
            return Err(format!("nil pointer evaluating interface {{}}.{name}"));
        }
        Value::Nil => return Ok(Member::Field(Held::default())),
        Value::Map(map) if map.kind() == MapKind::Values => table::method(name),
        Value::Object(object) => object.method(name),
        _ => None,
    };
    if let Some(params) = params {
        return Ok(Member::Method(Receiver {
            value: from.value.clone(),
            params,
        }));
    }
    let field = match &*from.value.underlying() {
        Value::Map(_) if has_inputs => {
            return Err(format!("{name} is not a method but has arguments"));
        }
        Value::Map(map) => {
            return Ok(Member::Field(Held {
                value: map.get_or_zero(name),
                is_boxed: map.holds_any(),
            }));
        }
        Value::Object(object) => object.field(name),
        _ => None,
    };
    match field {
        None => Err(format!(
            "can't evaluate field {name} in type {}",
            type_name()
        )),
        Some(_) if !is_exported(name) => Err(format!(
            "{name} is an unexported field of struct type {}",
            type_name()
        )),
        Some(_) if has_inputs => Err(format!(
            "{name} has arguments but cannot be invoked as function"
        )),
        Some(value) => Ok(Member::Field(value.into())),
    }
}

impl Activation<'_> {
    pub(super) fn text_of(&self, operand: &Operand) -> Str {
        operand.text.of(&self.tree.source).into()
    }
}
