//! Compiling and evaluating one expression.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, LazyLock};
use std::thread;

use cel::{Context, Env, ExecutionError, IdedExpr, RuntimeOptions, extensions};
use serde_json::Value;

use crate::budget::{self, MAX_TIME};
use crate::check;

const MAX_SOURCE: usize = 16 << 10;
const MAX_DEPTH: u16 = 32;
const STACK: usize = 16 << 20;
const MAX_ITERATIONS: u64 = 1_000_000;
/// An error may quote a whole value, and ends up in a condition.
const MAX_PROBLEM: usize = 400;

static ENVIRONMENT: LazyLock<Arc<Env>> = LazyLock::new(|| {
    let mut environment = Env::stdlib();
    environment.set_options(RuntimeOptions::default().with_max_iterations(MAX_ITERATIONS));
    for add in [
        extensions::strings,
        extensions::sets,
        extensions::encoders,
        budget::extension,
    ] {
        add(&mut environment).expect("the extensions declare different functions");
    }
    Arc::new(environment)
});

/// Why an expression can never be evaluated.
#[derive(Clone, Debug, thiserror::Error)]
pub enum CompileError {
    /// It is too long.
    #[error("the CEL expression is {0} bytes long; the limit is {MAX_SOURCE}")]
    TooLong(usize),
    /// It is malformed, or names something that does not exist.
    #[error("failed to parse the CEL expression '{expression}': {problem}")]
    Invalid {
        /// Its text.
        expression: String,
        /// What is wrong, and where.
        problem: String,
    },
}

/// Why an expression has no answer for some input.
#[derive(Clone, Debug, thiserror::Error)]
#[error("failed to evaluate the CEL expression '{expression}': {problem}")]
pub struct EvaluateError {
    expression: String,
    problem: String,
}

/// A compiled condition.
#[derive(Clone, Debug)]
pub struct Expression(Arc<Compiled>);

#[derive(Debug)]
struct Compiled {
    source: String,
    tree: IdedExpr,
    variables: BTreeSet<String>,
}

impl Expression {
    /// Compiles an expression whose variables are not known yet. Only its syntax is checked.
    pub fn compile(source: &str) -> Result<Self, CompileError> {
        Self::compile_checked(source, |_| Ok(()))
    }

    /// Compiles an expression that may use only the given variables, and must be able to give a bool.
    pub fn compile_for(source: &str, variables: &[&str]) -> Result<Self, CompileError> {
        Self::compile_checked(source, |tree| {
            check::condition(tree, variables, &ENVIRONMENT)
        })
    }

    fn compile_checked(
        source: &str,
        check: impl FnOnce(&mut IdedExpr) -> Result<(), String>,
    ) -> Result<Self, CompileError> {
        if source.len() > MAX_SOURCE {
            return Err(CompileError::TooLong(source.len()));
        }
        let invalid = |problem| CompileError::Invalid {
            expression: source.to_owned(),
            problem: abridge(problem),
        };
        let mut tree = isolated(|| parse(source)).map_err(invalid)?;
        check(&mut tree).map_err(invalid)?;
        let variables = check::free_names(&mut tree);
        budget::meter(&mut tree);
        Ok(Self(Arc::new(Compiled {
            source: source.to_owned(),
            tree,
            variables,
        })))
    }

    /// The text that it was compiled from.
    pub fn source(&self) -> &str {
        &self.0.source
    }

    /// Evaluates it over named values.
    pub fn evaluate(&self, variables: &[(&str, &Value)]) -> Result<bool, EvaluateError> {
        self.evaluate_with(|name| {
            let found = variables.iter().find(|(known, _)| *known == name);
            found.map(|(_, value)| *value)
        })
    }

    /// Evaluates it with an object's top-level fields as variables.
    pub fn evaluate_fields(&self, object: &Value) -> Result<bool, EvaluateError> {
        self.evaluate_with(|name| object.get(name))
    }

    fn evaluate_with<'a>(
        &self,
        find: impl Fn(&str) -> Option<&'a Value> + Sync,
    ) -> Result<bool, EvaluateError> {
        isolated(|| self.0.run(&find)).map_err(|problem| EvaluateError {
            expression: self.0.source.clone(),
            problem: abridge(problem),
        })
    }
}

impl Compiled {
    fn run<'a>(&self, find: impl Fn(&str) -> Option<&'a Value>) -> Result<bool, String> {
        let mut context = Context::with_env(Arc::clone(&ENVIRONMENT));
        context.set_interrupt(&budget::is_out_of_time);
        for name in &self.variables {
            if let Some(value) = find(name) {
                context.add_variable_from_value(name, to_cel(value));
            }
        }
        Err(match context.resolve(&self.tree) {
            Ok(cel::Value::Bool(answer)) => return Ok(answer),
            Ok(other) => format!("its result has type {}, not bool", other.type_of()),
            Err(ExecutionError::Interrupted) => format!("it ran for more than {MAX_TIME:?}"),
            Err(ExecutionError::NoSuchKey(key)) => format!("no such key: {key}"),
            Err(ExecutionError::UndeclaredReference(name)) => {
                format!("no such field or function: {name}")
            }
            Err(error) => budget::exceeded(&error).map_or_else(|| error.to_string(), str::to_owned),
        })
    }
}

fn parse(source: &str) -> Result<IdedExpr, String> {
    let parser = ENVIRONMENT.parser().enable_ident_escape_syntax(true);
    let parsed = parser.max_recursion_depth(MAX_DEPTH).parse(source);
    // Later errors are the parser's attempts to recover from the first.
    parsed.map_err(|errors| match errors.errors.first() {
        Some(first) if first.pos.0 > 0 => {
            format!(
                "line {}, column {}: {}",
                first.pos.0, first.pos.1, first.msg
            )
        }
        Some(cel::ParseError {
            source: Some(cause),
            ..
        }) => cause.to_string(),
        _ => errors.to_string(),
    })
}

/// Calls into the library on a new thread. That gives it more stack than the caller may have left,
/// a fresh memory budget, and no way to panic the caller.
fn isolated<T: Send>(work: impl FnOnce() -> Result<T, String> + Send) -> Result<T, String> {
    thread::scope(|scope| {
        let worker = thread::Builder::new()
            .stack_size(STACK)
            .spawn_scoped(scope, work);
        let outcome = worker
            .map_err(|error| format!("cannot start a thread: {error}"))?
            .join();
        outcome.unwrap_or_else(|_| Err("the CEL library failed on it".to_owned()))
    })
}

fn abridge(mut problem: String) -> String {
    if problem.len() > MAX_PROBLEM {
        problem.truncate(problem.floor_char_boundary(MAX_PROBLEM));
        problem.push_str("...");
    }
    problem
}

/// Whole numbers become `int`, as in Go. The library would make them `uint`, to which no literal
/// can be added.
fn to_cel(value: &Value) -> cel::Value {
    match value {
        Value::Null => cel::Value::Null,
        Value::Bool(value) => (*value).into(),
        Value::Number(number) => match number.as_i64() {
            Some(whole) => whole.into(),
            None => number.as_f64().unwrap_or(f64::NAN).into(),
        },
        Value::String(text) => text.as_str().into(),
        Value::Array(items) => cel::Value::List(Arc::new(items.iter().map(to_cel).collect())),
        Value::Object(fields) => {
            let entries = fields
                .iter()
                .map(|(key, field)| (key.clone().into(), to_cel(field)));
            let map: HashMap<cel::objects::Key, _> = entries.collect();
            cel::Value::Map(cel::objects::Map { map: Arc::new(map) })
        }
    }
}
