//! Compares objects with their renders from decoys, and hides the text that differs.
//!
//! Text is judged line by line, so that one password does not hide a whole configuration file.

use std::collections::{HashMap, HashSet, VecDeque};

use serde_json::{Value, json};

use crate::actions::Change;
use crate::fields::{items, text};

const IDENTITY: [&str; 4] = [
    "/apiVersion",
    "/kind",
    "/metadata/name",
    "/metadata/namespace",
];

/// An object's kind and name.
type Name = (String, String);

/// The text of a release's objects that depends on a Secret.
#[derive(Default)]
pub struct Derived {
    objects: HashMap<Name, Findings>,
}

#[derive(Default)]
struct Findings {
    /// Lines and numbers that some render from decoys did not give.
    secret: HashSet<String>,
    /// Keys in whose place such a render has others.
    keys: HashSet<String>,
    /// The fields of those lines and numbers, as JSON pointers. The server may respell a value, as it does a quantity.
    fields: HashSet<String>,
    /// Every line and number that the chart has rendered.
    rendered: HashSet<String>,
}

fn name_of(body: &Value) -> Name {
    let name = text(&body["metadata"]["name"]);
    (text(&body["kind"]).to_owned(), name.to_owned())
}

/// A switch says too little to be worth hiding.
fn lines_of(value: &Value) -> Vec<String> {
    match value {
        Value::String(text) => text.split('\n').map(str::to_owned).collect(),
        Value::Number(number) => vec![number.to_string()],
        Value::Null | Value::Bool(_) | Value::Array(_) | Value::Object(_) => Vec::new(),
    }
}

/// For each real object, the one of its name, or else the next of its kind that has a new name.
fn counterparts<'a>(real: &[Value], others: &'a [Value]) -> Vec<Option<&'a Value>> {
    let names: HashSet<_> = real.iter().map(name_of).collect();
    let mut queues = HashMap::<_, VecDeque<_>>::new();
    for other in others {
        let (kind, name) = name_of(other);
        let name = names.contains(&name_of(other)).then_some(name);
        queues.entry((kind, name)).or_default().push_back(other);
    }
    let find = |(kind, name): Name| {
        let mut take = |name| queues.get_mut(&(kind.clone(), name))?.pop_front();
        take(Some(name)).or_else(|| take(None))
    };
    real.iter().map(name_of).map(find).collect()
}

impl Derived {
    /// Takes in one revision. If no render from decoys has succeeded, all its text is hidden.
    pub(super) fn learn(&mut self, real: &[Value], with_decoys: &[Vec<Value>]) {
        let none = [Vec::new()];
        let renders = if with_decoys.is_empty() {
            &none
        } else {
            with_decoys
        };
        for others in renders {
            for (body, other) in real.iter().zip(counterparts(real, others)) {
                let metadata = &body["metadata"];
                let identity = json!({"apiVersion": body["apiVersion"], "kind": body["kind"],
                    "metadata": {"name": metadata["name"], "namespace": metadata["namespace"]}});
                let findings = self.objects.entry(name_of(body)).or_default();
                findings.compare(body, other.unwrap_or(&identity), "");
            }
        }
    }

    /// Whether the release has nothing to do with any Secret.
    pub fn is_empty(&self) -> bool {
        self.objects.is_empty()
    }

    /// Replaces what is derived by `*** (1)`, `*** (2)` and so on. Within one object the same
    /// text gets the same number, so a diff still shows what changes.
    pub fn hide(&self, change: &mut Change) {
        let mut numbers = HashMap::new();
        for body in change.before.iter_mut().chain(&mut change.after) {
            let name = name_of(body);
            let Some(findings) = self.objects.get(&name) else {
                continue;
            };
            findings.hide(body, "", &mut numbers);
            if name_of(body) != name {
                change.id.name = name_of(body).1;
            }
        }
    }
}

impl Findings {
    fn compare(&mut self, real: &Value, other: &Value, field: &str) {
        if let Value::Object(entries) = real {
            let mut others = other.as_object().into_iter().flatten();
            let has_new_keys = others.any(|(key, it)| !it.is_null() && !entries.contains_key(key));
            for (key, value) in entries {
                if has_new_keys && other.get(key).is_none() {
                    self.keys.insert(key.clone());
                }
                self.compare(value, &other[key], &format!("{field}/{key}"));
            }
        }
        for (index, item) in items(real).iter().enumerate() {
            self.compare(item, &other[index], &format!("{field}/{index}"));
        }
        let public: HashSet<_> = lines_of(other).into_iter().collect();
        for line in lines_of(real) {
            if !line.is_empty() && !public.contains(&line) {
                self.secret.insert(line.clone());
                self.fields.insert(field.to_owned());
            }
            self.rendered.insert(line);
        }
    }

    fn hide(&self, value: &mut Value, field: &str, numbers: &mut HashMap<String, usize>) {
        let is_secret = |line: &String| {
            if self.fields.contains(field) {
                self.secret.contains(line) || !self.rendered.contains(line)
            } else {
                // The server may have copied it here, or moved it within a list.
                self.secret.contains(line) && !IDENTITY.contains(&field)
            }
        };
        match value {
            Value::Object(entries) => {
                for (mut key, mut value) in std::mem::take(entries) {
                    self.hide(&mut value, &format!("{field}/{key}"), numbers);
                    if self.keys.contains(&key) {
                        key = mask(key, numbers);
                    }
                    entries.insert(key, value);
                }
            }
            Value::Array(items) => {
                for (index, item) in items.iter_mut().enumerate() {
                    self.hide(item, &format!("{field}/{index}"), numbers);
                }
            }
            Value::Null | Value::Bool(_) | Value::Number(_) | Value::String(_) => {
                let mut lines = lines_of(value);
                if lines.iter().any(is_secret) {
                    for line in lines.iter_mut().filter(|line| is_secret(line)) {
                        *line = mask(std::mem::take(line), numbers);
                    }
                    *value = lines.join("\n").into();
                }
            }
        }
    }
}

fn mask(secret: String, numbers: &mut HashMap<String, usize>) -> String {
    let next = numbers.len() + 1;
    format!("*** ({})", numbers.entry(secret).or_insert(next))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ObjectId;

    fn object(name: &str, data: &Value) -> Value {
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": data})
    }

    fn shown(real: &Value, with_decoys: &[Vec<Value>], live: Value) -> Change {
        let mut derived = Derived::default();
        derived.learn(std::slice::from_ref(real), with_decoys);
        let mut change = Change {
            id: ObjectId {
                name: name_of(real).1,
                ..ObjectId::default()
            },
            before: Some(live),
            after: Some(real.clone()),
            refusal: None,
            leftover_keys: Vec::new(),
        };
        derived.hide(&mut change);
        change
    }

    #[test]
    fn lines_keys_and_respelt_values_are_hidden_and_the_rest_is_not() {
        let real = object(
            "a",
            &json!({"file": "host=db\npw=new\n", "cpu": "0.5", "tag": "v2", "token": "token"}),
        );
        let decoy = object(
            "a",
            &json!({"file": "host=db\npw=ofx\n", "cpu": "1.6", "tag": "v2", "uplfo": "uplfo"}),
        );
        let live = object(
            "a",
            &json!({"file": "host=db\npw=old\n", "cpu": "500m", "tag": "v1"}),
        );
        let change = shown(&real, &[vec![decoy]], live);
        assert_eq!(
            [change.before, change.after].map(|side| side.unwrap()["data"].take()),
            [
                json!({"cpu": "*** (1)", "file": "host=db\n*** (2)\n", "tag": "v1"}),
                json!({"cpu": "*** (3)", "file": "host=db\n*** (4)\n", "tag": "v2", "*** (5)": "*** (5)"}),
            ]
        );
    }

    #[test]
    fn a_name_that_is_derived_is_hidden_and_its_object_is_still_compared() {
        let [real, decoy] = ["job-1a2b", "job-9f8e"].map(|it| object(it, &json!({"tag": "v2"})));
        let change = shown(&real, &[vec![decoy]], real.clone());
        assert_eq!(change.id.name, "*** (1)");
        assert_eq!(change.after, Some(object("*** (1)", &json!({"tag": "v2"}))));
    }

    #[test]
    fn without_a_render_from_decoys_only_names_are_shown() {
        let with = |text: &str| {
            let mut body = object("a", &json!({"tag": text}));
            body["metadata"]["labels"] = json!({"app": text});
            body
        };
        let change = shown(&with("a"), &[], with("a"));
        assert_eq!(change.after, Some(with("*** (1)")));
    }
}
