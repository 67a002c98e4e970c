//! Runs templates: the statements here, their expressions in the submodules.

mod call;
mod expression;
mod failure;
mod include;

use foldhash::HashMap;
use memchr::memmem;

use self::failure::{Failure, Run};
use crate::functions::Context;
use crate::go::print::{self, NO_VALUE};
use crate::limits::with_stack;
use crate::set::Definition;
use crate::syntax::{Control, Node, Pipeline, Span, Template, Tree, Variable};
use crate::value::{ListKind, Str, Value};
use crate::{Error, Host, Limits, TemplateSet};

/// One render of a chart. Its files share one budget, and see each other's changes to maps.
///
/// Dropping it empties the maps in which templates stored lists or maps, to free any cycles, so the
/// data given to it is of no use afterwards.
pub struct Renderer<'a> {
    set: &'a TemplateSet,
    context: Context<'a>,
    output: Vec<u8>,
    /// The length of the files rendered so far.
    delivered: usize,
    /// The variables of every running body.
    variables: Vec<Held>,
    /// The arguments of every call that is being prepared.
    arguments: Vec<Value>,
    nesting: usize,
    /// How many includes of each of the set's definitions are running.
    includes: Vec<u16>,
    /// What the running `tpl` calls define, innermost last.
    overlay: Vec<(Str, Definition)>,
    tpl_cache: HashMap<Str, Template>,
}

/// A value, and whether Go would hold it in an `interface {}`.
///
/// The difference matters for nil. Boxed, as a missing key gives it, its fields are errors. A
/// pipeline unboxes it to "no value", whose fields are "no value" too: that is why `(.a).b` is safe.
#[derive(Clone, Default)]
struct Held {
    value: Value,
    is_boxed: bool,
}

impl From<Value> for Held {
    #[inline]
    fn from(value: Value) -> Self {
        Self {
            value,
            is_boxed: false,
        }
    }
}

/// A running body.
struct Activation<'d> {
    definition: &'d Definition,
    tree: &'d Tree,
    /// Where its variables begin.
    base: usize,
}

#[derive(Clone, Copy, PartialEq)]
enum Flow {
    Next,
    Break,
    Continue,
}

impl<'a> Renderer<'a> {
    /// Starts a render of the templates in `set`.
    pub fn new(set: &'a TemplateSet, host: &'a dyn Host, limits: Limits) -> Self {
        Self {
            set,
            context: Context::new(host, limits),
            output: Vec::new(),
            delivered: 0,
            variables: Vec::new(),
            arguments: Vec::new(),
            nesting: 0,
            includes: vec![0; set.count()],
            overlay: Vec::new(),
            tpl_cache: HashMap::default(),
        }
    }

    /// Runs the template `name` with `data` as its dot. Missing values print as nothing.
    pub fn render(&mut self, name: &str, data: &Value) -> Result<Vec<u8>, Error> {
        let name = Str::from(name);
        let Some((_, definition)) = self.set.find(&name) else {
            return Err(Error::new(include::no_such_template(&name), Vec::new(), 0));
        };
        self.output.clear();
        self.arguments.clear();
        with_stack(|| self.run(definition, data.clone())).map_err(Failure::into_error)?;
        let text = without_no_value(&self.output).unwrap_or_else(|| self.output.clone());
        self.delivered += text.len();
        Ok(text)
    }

    fn run(&mut self, definition: &Definition, data: Value) -> Run<()> {
        let base = self.variables.len();
        let at = Activation {
            definition,
            tree: definition.template.tree(),
            base,
        };
        let dot = Held::from(data);
        self.variables.push(dot.clone());
        self.variables
            .resize_with(base + definition.body.slots as usize, Held::default);
        let flow = self.nodes(&at, definition.body.nodes, &dot);
        self.variables.truncate(base);
        flow.map(drop)
    }

    /// Runs one level of nesting. `offset` is only asked for when a limit is passed.
    #[inline]
    fn nested<T>(
        &mut self,
        at: &Activation<'_>,
        offset: impl Fn() -> u32,
        level: impl FnOnce(&mut Self) -> Run<T>,
    ) -> Run<T> {
        let limit = self.context.budget.limits.nesting;
        if self.nesting >= limit {
            let cause =
                format!("exceeded maximum template depth: the limit is {limit} levels of nesting");
            return Err(at.fail(offset(), cause));
        }
        self.context
            .budget
            .spend(1)
            .map_err(|cause| at.fail(offset(), cause))?;
        self.nesting += 1;
        let outcome = with_stack(|| level(self));
        self.nesting -= 1;
        outcome
    }

    fn nodes(&mut self, at: &Activation<'_>, nodes: Span, dot: &Held) -> Run<Flow> {
        for node in nodes.of(&at.tree.nodes) {
            let flow = match node {
                Node::Text(text) => {
                    self.write(text.of(&at.tree.source))
                        .map_err(|cause| at.fail(text.start, cause))?;
                    continue;
                }
                Node::Action(pipeline) => {
                    let value = self.pipeline(at, pipeline, dot)?;
                    if pipeline.target.is_none() {
                        self.print(&value)
                            .map_err(|cause| at.fail(at.offset_of(pipeline), cause))?;
                    }
                    continue;
                }
                Node::Template { name, data, offset } => {
                    self.template(
                        at,
                        &at.tree.strings[*name as usize],
                        data.map(|group| &at.tree.groups[group as usize]),
                        *offset,
                        dot,
                    )?;
                    continue;
                }
                Node::If(control) | Node::With(control) => {
                    let control = &at.tree.controls[*control as usize];
                    let subject = Held::from(self.pipeline(at, &control.pipeline, dot)?);
                    let (branch, dot) = match (subject.value.is_true(), node) {
                        (true, Node::With(_)) => (control.body, &subject),
                        (true, _) => (control.body, dot),
                        (false, _) if control.otherwise.is_empty() => continue,
                        (false, _) => (control.otherwise, dot),
                    };
                    self.block(at, control, branch, dot)?
                }
                Node::Range(control, index) => {
                    self.range(at, &at.tree.controls[*control as usize], *index, dot)?
                }
                Node::Break => Flow::Break,
                Node::Continue => Flow::Continue,
            };
            if flow != Flow::Next {
                return Ok(flow);
            }
        }
        Ok(Flow::Next)
    }

    fn block(
        &mut self,
        at: &Activation<'_>,
        control: &Control,
        branch: Span,
        dot: &Held,
    ) -> Run<Flow> {
        self.nested(
            at,
            || at.offset_of(&control.pipeline),
            |this| this.nodes(at, branch, dot),
        )
    }

    fn range(
        &mut self,
        at: &Activation<'_>,
        control: &Control,
        index: Option<Variable>,
        dot: &Held,
    ) -> Run<Flow> {
        let subject = self.pipeline(at, &control.pipeline, dot)?;
        self.assign(at, index, || subject.clone().into())?;
        let fail = |cause| at.fail(at.offset_of(&control.pipeline), cause);
        let subject = subject.underlying();
        let turns: &mut dyn Iterator<Item = (Value, Value)> = match &*subject {
            Value::Nil => &mut std::iter::empty(),
            Value::List(list) => &mut (0..).map(Value::Int).zip(list.iter().cloned()),
            Value::Bytes(bytes) => &mut (0..)
                .map(Value::Int)
                .zip(bytes.iter().copied().map(Value::Uint8)),
            Value::Map(map) => {
                self.context
                    .budget
                    .spend_items(2 * map.len())
                    .map_err(fail)?;
                &mut map
                    .entries()
                    .into_iter()
                    .map(|(key, value)| (key.into(), value))
            }
            Value::Int(_) | Value::Int64(_) | Value::Uint64(_) | Value::Uint8(_)
                if index.is_some() =>
            {
                return Err(fail(format!(
                    "can't use {subject:?} to iterate over more than one variable"
                )));
            }
            Value::Int(count) => &mut (0..*count).map(|n| (Value::Nil, Value::Int(n))),
            Value::Int64(count) => &mut (0..*count).map(|n| (Value::Nil, Value::Int64(n))),
            Value::Uint64(count) => &mut (0..*count).map(|n| (Value::Nil, Value::Uint64(n))),
            Value::Uint8(count) => &mut (0..*count).map(|n| (Value::Nil, Value::Uint8(n))),
            other => {
                return Err(fail(format!(
                    "range can't iterate over {}",
                    print::to_str(other)
                )));
            }
        };
        let is_boxed = match &*subject {
            Value::List(list) => list.kind() == ListKind::Any,
            Value::Map(map) => map.holds_any(),
            _ => false,
        };

        let mut is_empty = true;
        for (key, value) in turns {
            is_empty = false;
            let element = Held { value, is_boxed };
            self.assign(at, index, || key.into())?;
            self.assign(at, control.pipeline.target, || element.clone())?;
            if self.block(at, control, control.body, &element)? == Flow::Break {
                break;
            }
        }
        if !is_empty {
            return Ok(Flow::Next);
        }
        // A `break` in the `else` belongs to an outer loop, but in Go it only ends this one.
        let flow = self.block(at, control, control.otherwise, dot)?;
        Ok(if flow == Flow::Break {
            Flow::Next
        } else {
            flow
        })
    }

    #[inline]
    fn assign(
        &mut self,
        at: &Activation<'_>,
        target: Option<Variable>,
        held: impl FnOnce() -> Held,
    ) -> Run<()> {
        if let Some(variable) = target {
            self.variables[at.position_of(variable)?] = held();
        }
        Ok(())
    }

    #[inline]
    fn write(&mut self, text: &[u8]) -> Result<(), String> {
        self.context
            .budget
            .allow_text(self.delivered + self.output.len() + text.len())?;
        self.context.budget.spend_bytes(text.len())?;
        self.output.extend_from_slice(text);
        Ok(())
    }

    #[inline]
    fn print(&mut self, value: &Value) -> Result<(), String> {
        if let Value::String(text) = value {
            return self.write(text);
        }
        self.context.budget.weigh(value)?;
        print::write_as_action(&mut self.output, value);
        self.context
            .budget
            .allow_text(self.delivered + self.output.len())
    }

    /// Runs `definition` and returns its output instead of writing it.
    fn capture<T>(&mut self, definition: &Definition, data: Value, take: fn(&[u8]) -> T) -> Run<T> {
        let start = self.output.len();
        self.run(definition, data)?;
        let captured = take(&self.output[start..]);
        self.output.truncate(start);
        Ok(captured)
    }

    fn pop_argument(&mut self) -> Value {
        self.arguments.pop().unwrap_or_default()
    }
}

impl Activation<'_> {
    #[inline]
    fn position_of(&self, variable: Variable) -> Run<usize> {
        match variable {
            Variable::Slot(slot) => Ok(self.base + slot as usize),
            Variable::Undefined(offset) => Err(self.undefined(offset)),
        }
    }

    #[cold]
    fn undefined(&self, offset: u32) -> Failure {
        let mut words =
            self.tree.source[offset as usize..].split(|byte| b" \t\r\n.,|:()}".contains(byte));
        self.fail(
            offset,
            format!(
                "undefined variable: {}",
                Str::from(words.next().unwrap_or_default())
            ),
        )
    }

    fn offset_of(&self, pipeline: &Pipeline) -> u32 {
        let command = self.tree.commands[pipeline.commands.start as usize];
        self.tree.operands[command.start as usize].text.start
    }
}

/// `text` without Go's mark for missing values, if it has any. Helm removes it wherever it is from.
fn without_no_value(text: &[u8]) -> Option<Vec<u8>> {
    memchr::memchr(b'<', text)?;
    let mut kept = Vec::new();
    let mut start = 0;
    for mark in memmem::find_iter(text, NO_VALUE) {
        kept.extend_from_slice(&text[start..mark]);
        start = mark + NO_VALUE.len();
    }
    (start > 0).then(|| {
        kept.extend_from_slice(&text[start..]);
        kept
    })
}
