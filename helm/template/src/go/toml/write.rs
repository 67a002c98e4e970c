//! Writes values as TOML: plain keys first, then tables, each level indented. Callers have weighed
//! the value, so recursion is safe.

use pinnace_format::float;

use super::LOCAL_FORMS;
use crate::go::print;
use crate::go::time::{Time, Zone};
use crate::value::{Str, Value};

const NIL_ELEMENT: &str = "toml: cannot encode array with nil element";

type Entries = Vec<(Str, Value)>;

/// Headers repeat the keys above them, so writing stops once the text is longer than `stop_at`.
pub(crate) fn encode(value: &Value, stop_at: usize) -> Result<Vec<u8>, String> {
    let mut writer = Writer {
        out: Vec::new(),
        path: Vec::new(),
        stop_at,
    };
    match form(value)? {
        Form::Table => writer.table(value)?,
        Form::Tables => return Err("toml: top-level values must be Go maps or structs".to_owned()),
        Form::Inline => writer.inline(value)?,
    }
    Ok(writer.out)
}

#[derive(Clone, Copy, PartialEq)]
enum Form {
    Inline,
    Table,
    Tables,
}

fn is_table(value: &Value) -> bool {
    match &*value.underlying() {
        Value::Map(map) => !map.is_nil(),
        Value::Object(object) => object.marshalled().is_none(),
        _ => false,
    }
}

fn form(value: &Value) -> Result<Form, String> {
    match value.to_list() {
        Some(items) if items.iter().any(Value::is_nil) => Err(NIL_ELEMENT.to_owned()),
        Some(items) if !items.is_empty() && items.iter().all(is_table) => Ok(Form::Tables),
        _ => Ok(if is_table(value) {
            Form::Table
        } else {
            Form::Inline
        }),
    }
}

/// A table's entries that are written inline, and those that get headers.
fn partition(table: &Value) -> Result<(Entries, Entries), String> {
    let entries = match &*table.underlying() {
        Value::Object(object) => object
            .exported_fields()
            .map(|(name, value)| (name.into(), value))
            .collect(),
        other => other.as_map().map_or_default(crate::Map::entries),
    };
    let (mut plain, mut nested) = (Vec::new(), Vec::new());
    for entry in entries {
        if form(&entry.1)? == Form::Inline {
            &mut plain
        } else {
            &mut nested
        }
        .push(entry);
    }
    Ok((plain, nested))
}

struct Writer {
    out: Vec<u8>,
    path: Vec<Str>,
    stop_at: usize,
}

impl Writer {
    fn push(&mut self, text: &str) {
        self.out.extend_from_slice(text.as_bytes());
    }

    fn table(&mut self, table: &Value) -> Result<(), String> {
        let (plain, nested) = partition(table)?;
        for (key, value) in plain.iter().filter(|(_, value)| !value.is_nil()) {
            if self.out.len() > self.stop_at {
                break;
            }
            self.push(&"  ".repeat(self.path.len()));
            self.pair(key, value)?;
            self.push("\n");
        }
        for (key, value) in nested {
            self.path.push(key);
            match value.to_list() {
                Some(tables) => tables
                    .iter()
                    .try_for_each(|table| self.section(table, 2, true))?,
                None => self.section(&value, 1, self.path.len() == 1)?,
            }
            self.path.pop();
        }
        Ok(())
    }

    fn section(
        &mut self,
        table: &Value,
        brackets: usize,
        follows_blank_line: bool,
    ) -> Result<(), String> {
        if self.out.len() > self.stop_at {
            return Ok(());
        }
        if follows_blank_line && !self.out.is_empty() {
            self.push("\n");
        }
        self.push(&"  ".repeat(self.path.len() - 1));
        self.push(&"[".repeat(brackets));
        for (depth, key) in self.path.iter().enumerate() {
            if depth > 0 {
                self.out.push(b'.');
            }
            write_key(&mut self.out, key);
        }
        self.push(&"]".repeat(brackets));
        self.push("\n");
        self.table(table)
    }

    fn pair(&mut self, key: &Str, value: &Value) -> Result<(), String> {
        write_key(&mut self.out, key);
        self.push(" = ");
        self.inline(value)
    }

    fn inline(&mut self, value: &Value) -> Result<(), String> {
        if let Some(items) = value.to_list() {
            self.push("[");
            for (position, item) in items.iter().enumerate() {
                self.push(if position > 0 { ", " } else { "" });
                self.inline(item)?;
            }
            self.push("]");
            return Ok(());
        }
        match value {
            Value::Nil => return Err(NIL_ELEMENT.to_owned()),
            Value::Complex(..) => return Err("unsupported type: complex128".to_owned()),
            Value::String(text) => write_quoted(&mut self.out, text),
            Value::Float(number) => self.float(*number),
            Value::Map(map) if map.is_nil() => {}
            _ if is_table(value) => self.inline_table(value)?,
            Value::Object(object) => match (value.downcast::<Time>(), object.marshalled()) {
                (Some(time), Some(text)) => self
                    .out
                    .extend_from_slice(&local_time(time).unwrap_or(text)),
                (_, Some(text)) => write_quoted(&mut self.out, &text),
                _ if value.kind_name() == "int64" => {
                    write_quoted(&mut self.out, &print::to_str(value));
                }
                _ => print::write(&mut self.out, &value.underlying()),
            },
            _ => print::write(&mut self.out, value),
        }
        Ok(())
    }

    /// A nil entry is left out, but still earns the entry before it a comma.
    fn inline_table(&mut self, table: &Value) -> Result<(), String> {
        let (mut entries, nested) = partition(table)?;
        entries.extend(nested);
        self.push("{");
        for (position, (key, value)) in entries
            .iter()
            .enumerate()
            .filter(|(_, (_, value))| !value.is_nil())
        {
            self.pair(key, value)?;
            self.push(if position + 1 < entries.len() {
                ", "
            } else {
                ""
            });
        }
        self.push("}");
        Ok(())
    }

    fn float(&mut self, number: f64) {
        let text = float::shortest(number).to_ascii_lowercase();
        self.push(text.trim_start_matches('+'));
        if number.is_finite() && !text.contains(['.', 'e']) {
            self.push(".0");
        }
    }
}

fn local_time(time: &Time) -> Option<Str> {
    let Zone::Fixed { name, .. } = &time.zone else {
        return None;
    };
    let (_, layout) = LOCAL_FORMS
        .iter()
        .find(|(form, _)| form.as_bytes() == &**name)?;
    Some(time.in_zone(Zone::Utc).format(layout.as_bytes()).into())
}

fn write_key(out: &mut Vec<u8>, key: &[u8]) {
    if !key.is_empty()
        && key
            .iter()
            .all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(byte))
    {
        out.extend_from_slice(key);
    } else {
        write_quoted(out, key);
    }
}

fn write_quoted(out: &mut Vec<u8>, text: &[u8]) {
    out.push(b'"');
    for &byte in text {
        match b"\"\\\x08\t\n\x0C\r"
            .iter()
            .position(|&special| special == byte)
        {
            Some(position) => out.extend([b'\\', b"\"\\btnfr"[position]]),
            None if byte.is_ascii_control() => out.extend(format!("\\u{byte:04x}").bytes()),
            None => out.push(byte),
        }
    }
    out.push(b'"');
}
