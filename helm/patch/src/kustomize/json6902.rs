//! JSON patches, as leniently as Kustomize takes them.
//!
//! Beyond RFC 6902, `replace` may create a key, a missing key reads as null, and a negative index
//! counts from the end.

use serde_json::Value;

use crate::read::MAX_DEPTH;

/// How many values and bytes of text one patch may copy in one object. Copies of copies double.
const MAX_COPIED: usize = 4 << 20;

#[derive(Debug)]
pub(super) struct Operation {
    action: Action,
    path: String,
}

#[derive(Debug)]
enum Action {
    Add(Value),
    Remove,
    Replace(Value),
    Move { from: String },
    Copy { from: String },
    Test(Value),
}

pub(super) fn parse(operations: &[Value]) -> Result<Vec<Operation>, String> {
    let parse = |operation: &Value| -> Result<_, String> {
        let text = |name| match operation[name].as_str() {
            Some(text) => Ok(text.to_owned()),
            None => Err(format!("`{name}` is missing")),
        };
        let value = || operation["value"].clone();
        let action = match &*text("op")? {
            "add" => Action::Add(value()),
            "remove" => Action::Remove,
            "replace" => Action::Replace(value()),
            "move" => Action::Move {
                from: text("from")?,
            },
            "copy" => Action::Copy {
                from: text("from")?,
            },
            "test" => Action::Test(value()),
            other => {
                return Err(format!(
                    "{other:?} is not add, remove, replace, move, copy or test"
                ));
            }
        };
        Ok(Operation {
            action,
            path: text("path")?,
        })
    };
    let numbered = operations.iter().enumerate();
    numbered
        .map(|(index, operation)| {
            parse(operation).map_err(|problem| format!("operation {index}: {problem}"))
        })
        .collect()
}

pub(super) fn apply(operations: &[Operation], object: &mut Value) -> Result<(), String> {
    let mut copied = 0;
    for (index, operation) in operations.iter().enumerate() {
        perform(operation, object, &mut copied)
            .map_err(|problem| format!("operation {index}: {problem}"))?;
    }
    Ok(())
}

fn perform(operation: &Operation, object: &mut Value, copied: &mut usize) -> Result<(), String> {
    let path = &*operation.path;
    match &operation.action {
        Action::Add(value) => Place::find(object, path)?.insert(value.clone()),
        Action::Remove => Place::find(object, path)?.remove().map(drop),
        Action::Replace(value) if path.is_empty() => {
            check_depth(path, value)?;
            value.clone_into(object);
            Ok(())
        }
        Action::Replace(value) => {
            let mut place = Place::find(object, path)?;
            if place.parent.is_array() {
                let index = place.index(0)?;
                place.remove()?;
                place.key = index.to_string();
            }
            place.insert(value.clone())
        }
        Action::Move { from } => {
            let value = Place::find(object, from)?.remove()?;
            Place::find(object, path)?.insert(value)
        }
        Action::Copy { from } => {
            let value = Place::find(object, from)?.get()?.clone();
            *copied += measure(&value).size;
            if *copied > MAX_COPIED {
                return Err(format!(
                    "the patch copies more than {} MiB",
                    MAX_COPIED >> 20
                ));
            }
            Place::find(object, path)?.insert(value)
        }
        Action::Test(expected) => {
            let holds = match path {
                "" => object == expected,
                _ => Place::find(object, path)?.get()? == expected,
            };
            holds
                .then_some(())
                .ok_or_else(|| format!("the test of {path} failed"))
        }
    }
}

/// A key in a map, or an index in a list, which need not exist yet.
struct Place<'a> {
    parent: &'a mut Value,
    key: String,
    path: &'a str,
}

impl<'a> Place<'a> {
    fn find(object: &'a mut Value, path: &'a str) -> Result<Self, String> {
        let mut keys = path
            .split('/')
            .skip(1)
            .map(|key| key.replace("~1", "/").replace("~0", "~"));
        let key = keys
            .next()
            .ok_or_else(|| format!("the path {path:?} does not start with /"))?;
        let mut place = Self {
            parent: object,
            key,
            path,
        };
        for key in keys {
            let child = match place.index(0) {
                Ok(index) => place.parent.get_mut(index),
                Err(_) => place.parent.get_mut(&place.key),
            };
            let parent = child.filter(|child| child.is_object() || child.is_array());
            let parent = parent.ok_or_else(|| {
                format!(
                    "the path {path} does not exist: there is no map or list at {:?}",
                    place.key
                )
            })?;
            place = Self { parent, key, path };
        }
        Ok(place)
    }

    /// The key as an index into the list, lengthened by `spare` places.
    fn index(&self, spare: usize) -> Result<usize, String> {
        let length = self
            .parent
            .as_array()
            .map_or(0, |items| items.len() + spare);
        let index = match self.key.parse::<isize>() {
            Ok(index) if index < 0 => length.checked_add_signed(index),
            Ok(index) => Some(index.unsigned_abs()),
            Err(_) => length
                .checked_sub(1)
                .filter(|_| spare > 0 && self.key == "-"),
        };
        index
            .filter(|index| *index < length)
            .ok_or_else(|| self.missing())
    }

    fn missing(&self) -> String {
        format!("the path {} does not exist", self.path)
    }

    fn get(&self) -> Result<&Value, String> {
        match &*self.parent {
            Value::Array(items) => Ok(&items[self.index(0)?]),
            parent => Ok(&parent[&self.key]),
        }
    }

    fn remove(&mut self) -> Result<Value, String> {
        let index = self.index(0);
        match self.parent {
            Value::Array(items) => Ok(items.remove(index?)),
            Value::Object(entries) => entries.remove(&self.key).ok_or_else(|| self.missing()),
            _ => Err(self.missing()),
        }
    }

    fn insert(self, value: Value) -> Result<(), String> {
        check_depth(self.path, &value)?;
        let index = self.index(1);
        match self.parent {
            Value::Array(items) => items.insert(index?, value),
            Value::Object(entries) => drop(entries.insert(self.key, value)),
            _ => return Err(self.missing()),
        }
        Ok(())
    }
}

fn check_depth(path: &str, value: &Value) -> Result<(), String> {
    if path.matches('/').count() + measure(value).depth > MAX_DEPTH {
        return Err(format!(
            "the object would be nested more than {MAX_DEPTH} levels deep"
        ));
    }
    Ok(())
}

struct Measure {
    size: usize,
    depth: usize,
}

fn measure(value: &Value) -> Measure {
    let mut total = Measure {
        size: size_of::<Value>(),
        depth: 0,
    };
    let mut add = |key: &str, child| {
        let child = measure(child);
        total.size += key.len() + child.size;
        total.depth = total.depth.max(child.depth + 1);
    };
    match value {
        Value::Array(items) => items.iter().for_each(|item| add("", item)),
        Value::Object(entries) => entries.iter().for_each(|(key, item)| add(key, item)),
        _ => total.size += value.as_str().map_or(0, str::len),
    }
    total
}
