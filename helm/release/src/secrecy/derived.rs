//! Compares objects with their renders from decoys, and hides the text that differs.
//!
//! Text is judged line by line, so that one password does not hide a whole configuration file.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet, VecDeque};

use serde_json::{Value, json};

use crate::actions::Change;
use crate::apply::ownership;
use crate::fields::{items, text};

/// Keys that are never hidden. A Secret's data is found by them, to be masked.
const FRAME: [&str; 10] = [
    "apiVersion",
    "kind",
    "metadata",
    "name",
    "namespace",
    "labels",
    "annotations",
    "spec",
    "data",
    "stringData",
];

/// An object's kind and name.
type Name = (String, String);

/// The text of a release's objects that depends on a Secret.
#[derive(Default)]
pub struct Derived {
    objects: HashMap<Name, Findings>,
    /// The objects that a stored revision has.
    stored: HashSet<Name>,
    has_secrets: bool,
    hides_all: bool,
}

/// The names and keys that some render gives without any secret. All others are hidden.
pub(super) struct Vocabulary<'a> {
    names: HashSet<Name>,
    keys: HashSet<&'a str>,
}

impl<'a> Vocabulary<'a> {
    pub fn of(bodies: impl IntoIterator<Item = &'a Value>) -> Self {
        let (mut names, mut keys) = (HashSet::new(), HashSet::from(FRAME));
        for body in bodies {
            names.insert(name_of(body));
            collect_keys(body, &mut keys);
        }
        Self { names, keys }
    }
}

#[derive(Default)]
struct Findings {
    /// Lines and numbers that some render from decoys did not give.
    secret: HashSet<String>,
    /// Keys that are not in the vocabulary, or in whose place such a render has others.
    keys: HashSet<String>,
    /// The fields of secret lines, as JSON pointers. The server may respell a value, such as `0.5`.
    fields: HashSet<String>,
    /// Every line and number that the chart has rendered, with the fields where it did.
    rendered: HashMap<String, HashSet<String>>,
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

fn collect_keys<'a>(value: &'a Value, keys: &mut HashSet<&'a str>) {
    for (key, value) in value.as_object().into_iter().flatten() {
        keys.insert(key);
        collect_keys(value, keys);
    }
    for item in items(value) {
        collect_keys(item, keys);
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
    /// Takes in one revision, and its renders from decoys if it has secrets. If none of those has
    /// succeeded, all its text is hidden.
    pub(super) fn learn(
        &mut self,
        real: &[Value],
        with_decoys: Option<&[Vec<Value>]>,
        vocabulary: &Vocabulary,
    ) {
        self.has_secrets |= with_decoys.is_some();
        self.hides_all |= with_decoys.is_some_and(<[_]>::is_empty);
        let renders = match with_decoys {
            None => vec![real],
            Some([]) => vec![&[][..]],
            Some(renders) => renders.iter().map(Vec::as_slice).collect(),
        };
        for others in renders {
            for (body, other) in real.iter().zip(counterparts(real, others)) {
                let metadata = &body["metadata"];
                let is_known = vocabulary.names.contains(&name_of(body));
                let name = is_known.then_some(&metadata["name"]);
                let identity = json!({"apiVersion": body["apiVersion"], "kind": body["kind"],
                    "metadata": {"name": name, "namespace": metadata["namespace"]}});
                let findings = self.objects.entry(name_of(body)).or_default();
                findings.compare(body, other.unwrap_or(&identity), "");
            }
        }
        for body in real {
            let mut keys = HashSet::new();
            collect_keys(body, &mut keys);
            let unknown = keys.difference(&vocabulary.keys);
            let findings = self.objects.entry(name_of(body)).or_default();
            findings.keys.extend(unknown.map(|key| (*key).to_owned()));
        }
    }

    /// Whether some revision did not render with decoys, so that all its values are hidden.
    pub fn hides_all(&self) -> bool {
        self.hides_all
    }

    pub(super) fn note_stored<'a>(&mut self, bodies: impl Iterator<Item = &'a Value>) {
        self.stored.extend(bodies.map(name_of));
    }

    /// Replaces what is derived by `*** (1)`, `*** (2)` and so on. Within one object the same
    /// text gets the same number, so a diff still shows what changes.
    ///
    /// Returns the change's refusal as it may be shown.
    pub fn hide(&self, change: &mut Change) -> Option<String> {
        // Nothing tells which text of another release, or of an uninstalled one, was secret.
        let is_inherited = change.before.as_ref().is_some_and(|live| {
            ownership::owner(live).is_some() && !self.stored.contains(&name_of(live))
        });
        let mut masks = Masks {
            numbers: HashMap::new(),
            all_unrendered: is_inherited,
        };
        let mut names = Vec::new();
        for body in change.before.iter_mut().chain(&mut change.after) {
            let Some(findings) = self.objects.get(&name_of(body)) else {
                continue;
            };
            let real = body["metadata"].clone();
            findings.hide(body, "", &mut masks);
            for field in ["name", "namespace"] {
                let is_hidden = real[field] != body["metadata"][field];
                names.extend(is_hidden.then(|| text(&real[field]).to_owned()));
            }
            names.extend(findings.keys.iter().cloned());
        }
        names.sort_by_key(|name| Reverse(name.len()));
        let mut replace_names = |words: &mut String| {
            for name in &names {
                if words.contains(name) {
                    *words = words.replace(name, &masks.of(name.clone()));
                }
            }
        };
        let mut refusal = change.refusal.as_ref().map(|error| {
            if self.has_secrets {
                error.summary()
            } else {
                error.to_string()
            }
        });
        let id = [&mut change.id.name, &mut change.id.namespace].into_iter();
        id.chain(&mut change.leftover_keys)
            .chain(&mut refusal)
            .for_each(&mut replace_names);
        refusal
    }
}

/// The masks of one object.
struct Masks {
    numbers: HashMap<String, usize>,
    /// Text that the chart has not rendered is hidden too.
    all_unrendered: bool,
}

impl Masks {
    fn of(&mut self, secret: String) -> String {
        let next = self.numbers.len() + 1;
        format!("*** ({})", self.numbers.entry(secret).or_insert(next))
    }
}

impl Findings {
    fn compare(&mut self, real: &Value, other: &Value, field: &str) {
        if let Value::Object(entries) = real {
            let mut others = other.as_object().into_iter().flatten();
            let has_new_keys = others.any(|(key, it)| !it.is_null() && !entries.contains_key(key));
            for (key, value) in entries {
                if has_new_keys && other.get(key).is_none() && !FRAME.contains(&key.as_str()) {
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
            self.rendered
                .entry(line)
                .or_default()
                .insert(field.to_owned());
        }
    }

    fn hide(&self, value: &mut Value, field: &str, masks: &mut Masks) {
        let is_secret_field = self.fields.contains(field);
        let hides_unrendered = is_secret_field || (masks.all_unrendered && !is_helms(field));
        let is_secret = |line: &String| match self.rendered.get(line) {
            None => hides_unrendered && !line.is_empty(),
            // The server may have copied it here, or moved it within a list.
            Some(fields) => {
                self.secret.contains(line) && (is_secret_field || !fields.contains(field))
            }
        };
        match value {
            Value::Object(entries) => {
                for (mut key, mut value) in std::mem::take(entries) {
                    self.hide(&mut value, &format!("{field}/{key}"), masks);
                    if self.keys.contains(&key) {
                        key = masks.of(key);
                    }
                    entries.insert(key, value);
                }
            }
            Value::Array(items) => {
                for (index, item) in items.iter_mut().enumerate() {
                    self.hide(item, &format!("{field}/{index}"), masks);
                }
            }
            Value::Null | Value::Bool(_) | Value::Number(_) | Value::String(_) => {
                let mut lines = lines_of(value);
                if lines.iter().any(is_secret) {
                    for line in lines.iter_mut().filter(|line| is_secret(line)) {
                        *line = masks.of(std::mem::take(line));
                    }
                    *value = lines.join("\n").into();
                }
            }
        }
    }
}

/// Whether the field is one that says whose the object is.
fn is_helms(field: &str) -> bool {
    let starts = [
        "/metadata/namespace",
        "/metadata/annotations/meta.helm.sh/",
        "/metadata/labels/app.kubernetes.io/managed-by",
        "/metadata/labels/helm.toolkit.fluxcd.io/",
    ];
    starts.iter().any(|start| field.starts_with(start))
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
        let vocabulary = Vocabulary::of(with_decoys.iter().flatten());
        derived.learn(std::slice::from_ref(real), Some(with_decoys), &vocabulary);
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
    fn a_public_field_is_shown_even_if_a_secret_reads_the_same() {
        let [real, decoy] = ["app", "bqq"].map(|pw| object("a", &json!({"user": "app", "pw": pw})));
        let change = shown(&real, &[vec![decoy]], real.clone());
        assert_eq!(
            change.after.unwrap()["data"],
            json!({"user": "app", "pw": "*** (1)"})
        );
    }

    #[test]
    fn without_a_render_from_decoys_only_the_frame_is_shown() {
        let real = object("a", &json!({"key": "text"}));
        let change = shown(&real, &[], real.clone());
        let hidden = object("*** (3)", &json!({"*** (2)": "*** (1)"}));
        assert_eq!(change.after, Some(hidden));
    }
}
