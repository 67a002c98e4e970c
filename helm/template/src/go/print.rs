//! Go's printing of values of any type. Callers have weighed the value, so recursion is safe.

use std::rc::Rc;

use pinnace_format::float;

use super::verb::Verb;
use crate::value::{Map, Object, Str, Value, is_exported};

/// What Go prints for a missing value.
pub(crate) const NO_VALUE: &[u8] = b"<no value>";

/// The value as `%v` prints it.
pub(crate) fn to_str(value: &Value) -> Str {
    if let Value::String(text) = value {
        return text.clone();
    }
    let mut out = Vec::new();
    write(&mut out, value);
    out.into()
}

/// Writes the value as `%v` does.
#[inline]
pub(crate) fn write(out: &mut Vec<u8>, value: &Value) {
    match value {
        Value::String(text) => out.extend_from_slice(text),
        Value::Bool(truth) => out.extend_from_slice(if *truth { b"true" } else { b"false" }),
        Value::Int(number) | Value::Int64(number) => {
            out.extend_from_slice(number.to_string().as_bytes());
        }
        Value::Float(number) => out.extend_from_slice(float::shortest(*number).as_bytes()),
        _ => Printer::new(out, Verb::PLAIN, usize::MAX).argument(value),
    }
}

/// Writes the value as `{{ value }}` does.
pub(crate) fn write_as_action(out: &mut Vec<u8>, value: &Value) {
    match value {
        Value::Nil => out.extend_from_slice(NO_VALUE),
        Value::Object(object) => match object.addressed_string().or_else(|| object.string()) {
            Some(text) => out.extend_from_slice(&text),
            None if object.is_pointer() => {
                Printer::new(out, Verb::PLAIN, usize::MAX).fields(&**object, 0);
            }
            None => write(out, value),
        },
        _ => write(out, value),
    }
}

/// Writes `values` with a space between neighbours of which neither is a string, as `print` does.
pub(crate) fn join(values: &[Value], write_one: fn(&mut Vec<u8>, &Value)) -> Vec<u8> {
    let mut out = Vec::new();
    let mut follows_string = true;
    for value in values {
        let is_string = matches!(value, Value::String(_));
        if !is_string && !follows_string {
            out.push(b' ');
        }
        write_one(&mut out, value);
        follows_string = is_string;
    }
    out
}

/// Charts print their whole dot by accident, and with it every byte of every file.
fn write_byte_values(out: &mut Vec<u8>, bytes: &[u8]) {
    out.reserve(4 * bytes.len() + 2);
    out.push(b'[');
    for &byte in bytes {
        let digits = [
            b'0' + byte / 100,
            b'0' + byte / 10 % 10,
            b'0' + byte % 10,
            b' ',
        ];
        match byte {
            100.. => out.extend_from_slice(&digits),
            10.. => out.extend_from_slice(&digits[1..]),
            _ => out.extend_from_slice(&digits[2..]),
        }
    }
    out.truncate(out.len() - usize::from(!bytes.is_empty()));
    out.push(b']');
}

/// Applies one verb to a value, and so to each scalar inside it.
pub(super) struct Printer<'o> {
    out: &'o mut Vec<u8>,
    verb: Verb,
    /// A width multiplies with the length of a list, so printing stops past this many bytes.
    stop_at: usize,
    /// Go cannot call methods on unexported fields, and does not while reporting a bad verb.
    uses_methods: bool,
}

impl<'o> Printer<'o> {
    pub fn new(out: &'o mut Vec<u8>, verb: Verb, stop_at: usize) -> Self {
        Self {
            out,
            verb,
            stop_at,
            uses_methods: true,
        }
    }

    pub fn argument(&mut self, value: &Value) {
        match (self.verb.letter, value) {
            ('v' | 'T', Value::Nil) => self.verb.pad(self.out, b"<nil>"),
            ('T', _) => self.verb.text(self.out, value.type_name().as_bytes()),
            ('p', Value::Map(map)) => self.address(map.identity()),
            ('p', Value::List(list)) => self.address(list.as_ptr().addr()),
            ('p', Value::Object(object)) if object.is_pointer() => {
                self.address(Rc::as_ptr(object).addr());
            }
            ('p' | 'w', _) | (_, Value::Nil) => self.bad_verb(value),
            _ => self.value(value, value.type_name(), 0),
        }
    }

    fn push(&mut self, text: &str) {
        self.out.extend_from_slice(text.as_bytes());
    }

    fn address(&mut self, address: usize) {
        self.push(&format!("{address:#x}"));
    }

    fn bad_verb(&mut self, value: &Value) {
        self.push(&format!("%!{}(", self.verb.letter));
        if matches!(value, Value::Nil) {
            self.push("<nil>");
        } else {
            self.push(value.type_name());
            self.push("=");
            let verb = Verb {
                letter: 'v',
                ..self.verb
            };
            Printer {
                out: self.out,
                verb,
                stop_at: self.stop_at,
                uses_methods: false,
            }
            .argument(value);
        }
        self.push(")");
    }

    fn inner(&mut self, value: &Value, depth: usize) {
        if self.out.len() <= self.stop_at {
            self.value(value, value.type_name(), depth + 1);
        }
    }

    fn value(&mut self, value: &Value, type_name: &str, depth: usize) {
        let verb = self.verb;
        match value {
            Value::Nil => self.push(if verb.go_syntax {
                "interface {}(nil)"
            } else {
                "<nil>"
            }),
            Value::List(_) | Value::Map(_) if verb.go_syntax && value.is_nil() => {
                self.push(&format!("{type_name}(nil)"));
            }
            Value::List(list) => self.list(list.iter().cloned(), type_name, depth),
            Value::Map(map) => self.map(map, type_name, depth),
            Value::Bytes(bytes) if matches!(verb.letter, 's' | 'q' | 'x' | 'X') => {
                verb.string(self.out, bytes);
            }
            Value::Bytes(bytes) if verb == Verb::PLAIN => write_byte_values(self.out, bytes),
            Value::Bytes(bytes) => {
                let type_name = if depth == 0 { "[]byte" } else { type_name };
                self.list(bytes.iter().copied().map(Value::Uint8), type_name, depth);
            }
            Value::Object(object) => self.object(value, object, depth),
            _ if verb.scalar(self.out, value) => {}
            _ => self.bad_verb(value),
        }
    }

    /// Writes `items` between brackets, or in Go's syntax as a literal of `type_name`.
    fn enclose<T>(
        &mut self,
        type_name: &str,
        brackets: [&str; 2],
        items: impl Iterator<Item = T>,
        mut write_item: impl FnMut(&mut Self, T),
    ) {
        let ([open, close], separator) = if self.verb.go_syntax {
            self.push(type_name);
            (["{", "}"], ", ")
        } else {
            (brackets, " ")
        };
        self.push(open);
        for (position, item) in items.enumerate() {
            if position > 0 {
                self.push(separator);
            }
            write_item(self, item);
        }
        self.push(close);
    }

    fn list(&mut self, items: impl Iterator<Item = Value>, type_name: &str, depth: usize) {
        self.enclose(type_name, ["[", "]"], items, |this, item| {
            this.inner(&item, depth);
        });
    }

    fn map(&mut self, map: &Map, type_name: &str, depth: usize) {
        self.enclose(
            type_name,
            ["map[", "]"],
            map.read().iter(),
            |this, (key, item)| {
                this.inner(&Value::String(key.clone()), depth);
                this.push(":");
                this.inner(item, depth);
            },
        );
    }

    fn object(&mut self, value: &Value, object: &Rc<dyn Object>, depth: usize) {
        let verb = self.verb;
        if self.uses_methods
            && !verb.go_syntax
            && let Some(text) = object.string()
            && verb.string(self.out, &text)
        {
            return;
        }
        if self.uses_methods && verb.go_syntax && object.method(b"GoString").is_some() {
            return verb.text(
                self.out,
                object.call(b"GoString", &[]).unwrap_or_default().as_bytes(),
            );
        }
        match object.contents() {
            Some(contents) if contents.is_container() => {
                self.value(&contents, object.type_name(), depth);
            }
            Some(number) if verb.scalar(self.out, &number) => {}
            Some(_) => self.bad_verb(value),
            None if !object.is_pointer() => self.fields(&**object, depth),
            None if depth > 0 => self.address(Rc::as_ptr(object).addr()),
            None => {
                self.push("&");
                self.fields(&**object, depth);
            }
        }
    }

    fn fields(&mut self, object: &dyn Object, depth: usize) {
        let type_name = object.type_name().trim_start_matches('*');
        let uses_methods = self.uses_methods;
        self.enclose(
            type_name,
            ["{", "}"],
            object.fields().into_iter(),
            |this, (name, field)| {
                if this.verb.field_names || this.verb.go_syntax {
                    this.push(name);
                    this.push(":");
                }
                this.uses_methods = uses_methods && is_exported(name.as_bytes());
                this.inner(&field, depth);
            },
        );
        self.uses_methods = uses_methods;
    }
}
