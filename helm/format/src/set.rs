//! Helm's `--set` family: `a.b[0]=x,c={y,z}` and its string, JSON, file and literal forms.
//!
//! A line is read one assignment at a time: first the path, then the value, then the store.

mod scan;
mod store;
#[cfg(test)]
mod tests;

use serde_json::Value;

use crate::values::{self, Values};
use scan::Scanner;
use store::Store;

/// An assignment that cannot be read or stored.
#[derive(Debug, thiserror::Error)]
#[error("key {key:?} {problem}")]
pub struct Error {
    key: String,
    problem: Problem,
}

/// No variant but the last two holds input, because a value may be a secret.
#[derive(Debug, thiserror::Error)]
enum Problem {
    #[error("has no value")]
    NoValue,
    #[error("has a list index that is not a number from 0 to {}", scan::MAX_INDEX)]
    BadIndex,
    #[error("has text after a list index")]
    TextAfterIndex,
    #[error("is nested more than {} levels deep", scan::MAX_NAMES)]
    TooDeep,
    #[error("leaves more than {} list items unset", store::MAX_PADDING)]
    TooSparse,
    #[error("has a list that does not end with '}}'")]
    OpenList,
    #[error("passes through a value that is not a map")]
    NotAMap,
    #[error("indexes a value that is not a list")]
    NotAList,
    #[error("has a value with a comma, which starts another assignment; mark it literal")]
    CommaInValue,
    #[error("has a value that is not JSON: {0}")]
    Json(serde_json::Error),
    #[error("names a file that cannot be read: {0}")]
    File(String),
}

type ReadFile<'a> = dyn FnMut(&str) -> Result<String, String> + 'a;

/// How the text after `=` becomes a value.
enum Form<'a, 'r> {
    Typed,
    Text,
    File(&'a mut ReadFile<'r>),
    Json,
    /// The rest of the line, as it stands.
    Literal,
}

/// `--set`: `true`, `false`, `null` and integers are typed; all else is a string.
pub fn typed(line: &str, into: &mut Values) -> Result<(), Error> {
    apply(&mut Scanner::new(line), Form::Typed, into)
}

/// `--set-string`.
pub fn string(line: &str, into: &mut Values) -> Result<(), Error> {
    apply(&mut Scanner::new(line), Form::Text, into)
}

/// `--set-json`: `key=JSON` assignments, or one JSON object to merge.
pub fn json(line: &str, into: &mut Values) -> Result<(), Error> {
    if !line.trim_start().starts_with('{') {
        return apply(&mut Scanner::new(line), Form::Json, into);
    }
    let mut object: Values = serde_json::from_str(line).map_err(|error| Error {
        key: ".".to_owned(),
        problem: Problem::Json(error),
    })?;
    object.values_mut().for_each(values::floats);
    values::merge(into, object);
    Ok(())
}

/// `--set-literal`: one assignment, with no escapes in the key or the value.
pub fn literal(line: &str, into: &mut Values) -> Result<(), Error> {
    apply(&mut Scanner::without_escapes(line), Form::Literal, into)
}

/// `--set-file`: each value names a file, whose text `read` returns.
pub fn file(line: &str, into: &mut Values, read: &mut ReadFile<'_>) -> Result<(), Error> {
    apply(&mut Scanner::new(line), Form::File(read), into)
}

/// Flux's `targetPath`: `value` is read as by `--set`, as by `--set-string` if it is in quotes,
/// or not at all if `literal`. The error never quotes `value`.
pub fn target_path(path: &str, value: &str, literal: bool, into: &mut Values) -> Result<(), Error> {
    const QUOTES: [char; 2] = ['\'', '"'];
    let quoted = |&quote: &char| value.starts_with(quote) && value.ends_with(quote);
    let (value, form) = if literal {
        (value, Form::Literal)
    } else if QUOTES.iter().any(quoted) {
        (value.trim_matches(QUOTES), Form::Text)
    } else {
        (value, Form::Typed)
    };
    let line = format!("{path}={value}");
    let mut scanner = Scanner::new(&line);
    apply(&mut scanner, form, into).map_err(|error| Error {
        key: path.to_owned(),
        problem: if scanner.paths_read() > 1 {
            Problem::CommaInValue
        } else {
            error.problem
        },
    })
}

fn apply(scanner: &mut Scanner, mut form: Form, into: &mut Values) -> Result<(), Error> {
    let mut store = Store::default();
    while !scanner.at_end() {
        assign(scanner, &mut form, &mut store, into).map_err(|problem| Error {
            key: scanner.last_path().to_owned(),
            problem,
        })?;
    }
    Ok(())
}

fn assign(
    scanner: &mut Scanner,
    form: &mut Form,
    store: &mut Store,
    into: &mut Values,
) -> Result<(), Problem> {
    let path = scanner.path()?;
    if !path.has_value {
        return store.put(into, &path.steps, None, true);
    }
    let cut_short = scanner.at_end() && !matches!(form, Form::Json | Form::Literal);
    let value = match form {
        Form::Json => scanner.json()?,
        Form::Literal => scanner.rest().into(),
        _ if cut_short => "".into(),
        Form::Typed => scanner.item_or_list(&mut |text| Ok(guess_type(text)))?,
        Form::Text => scanner.item_or_list(&mut |text| Ok(text.into()))?,
        Form::File(read) => {
            scanner.item_or_list(&mut |name| read(&name).map(Value::from).map_err(Problem::File))?
        }
    };
    let ends_in_name = matches!(path.steps.last(), Some(scan::Step::Name(_)));
    store.put(into, &path.steps, Some(value), cut_short && ends_in_name)
}

fn guess_type(text: String) -> Value {
    let words = [
        ("true", true.into()),
        ("false", false.into()),
        ("null", Value::Null),
    ];
    if let Some((_, value)) = words
        .into_iter()
        .find(|(word, _)| text.eq_ignore_ascii_case(word))
    {
        return value;
    }
    // A leading zero marks an identifier, not a number.
    match text.parse::<i64>() {
        Ok(number) if text == "0" || !text.starts_with('0') => number.into(),
        _ => text.into(),
    }
}
