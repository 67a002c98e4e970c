//! The functions that templates can call: Go's own, Sprig's and Helm's.
//!
//! Each module lists its functions with their Go signatures. The evaluator checks the number and
//! types of arguments, so a body may index them and take each as its declared type.

mod builtin;
mod case;
mod certificates;
mod compare;
mod crypto;
mod dates;
mod decimal;
mod dicts;
mod documents;
mod encoding;
mod helm;
mod keys;
mod lists;
mod locations;
mod numbers;
mod random;
mod regex;
mod semver;
mod strings;
mod words;

use std::sync::LazyLock;

use foldhash::HashMap;

use crate::limits::Budget;
use crate::value::{MapWriter, Param, Value};
use crate::{Host, Limits};

/// A result, or the cause of a failure in Helm's words.
type Outcome<T = Value> = Result<T, String>;

type Body = fn(&mut Context<'_>, &[Value]) -> Outcome;

static MODULES: [&[Function]; 20] = [
    builtin::FUNCTIONS,
    case::FUNCTIONS,
    certificates::FUNCTIONS,
    compare::FUNCTIONS,
    crypto::FUNCTIONS,
    dates::FUNCTIONS,
    decimal::FUNCTIONS,
    dicts::FUNCTIONS,
    documents::FUNCTIONS,
    encoding::FUNCTIONS,
    helm::FUNCTIONS,
    keys::FUNCTIONS,
    lists::FUNCTIONS,
    locations::FUNCTIONS,
    numbers::FUNCTIONS,
    random::FUNCTIONS,
    regex::FUNCTIONS,
    semver::FUNCTIONS,
    strings::FUNCTIONS,
    words::FUNCTIONS,
];

pub(crate) struct Function {
    /// Separated by spaces. Most of Sprig's `must` functions fail exactly as their twins do.
    names: &'static str,
    pub params: &'static [Param],
    /// The type of any further arguments.
    pub rest: Option<Param>,
    pub behaviour: Behaviour,
}

#[derive(Clone, Copy)]
pub(crate) enum Behaviour {
    Compute(Body),
    /// A failure is the chart author's own message, and is reported as it is.
    Assert(Body),
    /// Evaluates arguments only up to the first with this truth.
    StopAt(bool),
    Include,
    Tpl,
}

/// What functions may use besides their arguments.
pub(crate) struct Context<'h> {
    pub budget: Budget,
    host: &'h dyn Host,
    maps: MapWriter,
}

impl<'h> Context<'h> {
    pub fn new(host: &'h dyn Host, limits: Limits) -> Self {
        Self {
            budget: Budget::new(limits),
            host,
            maps: MapWriter::default(),
        }
    }
}

const fn special(names: &'static str, params: &'static [Param], behaviour: Behaviour) -> Function {
    Function {
        names,
        params,
        rest: None,
        behaviour,
    }
}

const fn function(names: &'static str, params: &'static [Param], body: Body) -> Function {
    special(names, params, Behaviour::Compute(body))
}

const fn variadic(
    names: &'static str,
    params: &'static [Param],
    rest: Param,
    body: Body,
) -> Function {
    Function {
        rest: Some(rest),
        ..function(names, params, body)
    }
}

/// A function's module, and its place in that.
#[derive(Clone, Copy)]
pub(crate) struct FunctionId(u8, u8);

impl FunctionId {
    #[inline]
    pub fn function(self) -> &'static Function {
        &MODULES[usize::from(self.0)][usize::from(self.1)]
    }
}

fn all() -> impl Iterator<Item = (&'static str, FunctionId)> {
    let places = MODULES.iter().zip(0..).flat_map(|(functions, module)| {
        functions
            .iter()
            .zip(0..)
            .map(move |(function, place)| (function.names, FunctionId(module, place)))
    });
    places.flat_map(|(names, id)| names.split(' ').map(move |name| (name, id)))
}

pub(crate) fn find(name: &[u8]) -> Option<FunctionId> {
    static BY_NAME: LazyLock<HashMap<&[u8], FunctionId>> = LazyLock::new(|| {
        let mut by_name =
            HashMap::with_capacity_and_hasher(256, foldhash::fast::RandomState::default());
        by_name.extend(all().map(|(name, id)| (name.as_bytes(), id)));
        by_name
    });
    BY_NAME.get(name).copied()
}

/// The name of every function that templates can call, in no particular order.
pub fn function_names() -> impl Iterator<Item = &'static str> {
    all().map(|(name, _)| name)
}

/// A count that Go would panic on if it were negative.
fn non_negative(count: &Value, complaint: &str) -> Outcome<usize> {
    usize::try_from(count.as_int()).map_err(|_| complaint.to_owned())
}

/// What Go says when Sprig asks for the type of nil, with the reason added.
fn nil_dereference(wanted: &str) -> String {
    format!(
        "runtime error: invalid memory address or nil pointer dereference (nil was given for {wanted})"
    )
}
