//! `.Files`: a map from names to bytes, with methods.

use std::cell::OnceCell;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use pinnace_template::{List, ListKind, Map, MapKind, Object, Param, Str, Value};

use crate::chart::FileIndex;
use crate::glob::Pattern;

pub(super) fn value(index: Arc<FileIndex>) -> Value {
    Value::object(Files {
        index,
        as_map: OnceCell::new(),
    })
}

struct Files {
    index: Arc<FileIndex>,
    as_map: OnceCell<Map>,
}

impl Object for Files {
    fn type_name(&self) -> &'static str {
        "engine.files"
    }

    fn contents(&self) -> Option<Value> {
        let map = self.as_map.get_or_init(|| {
            let entries = self
                .index
                .iter()
                .map(|(name, file)| (name.as_str(), Value::Bytes(file.data().into())));
            entries.collect::<Map>().with_kind(MapKind::Bytes)
        });
        Some(map.clone().into())
    }

    fn method(&self, name: &[u8]) -> Option<&'static [Param]> {
        match name {
            b"Get" | b"GetBytes" | b"Glob" | b"Lines" => Some(&[Param::String]),
            b"AsConfig" | b"AsSecrets" => Some(&[]),
            _ => None,
        }
    }

    fn call(&self, name: &[u8], args: &[Value]) -> Result<Value, String> {
        let argument = String::from_utf8_lossy(args.first().map_or(&[], Value::as_bytes));
        let data = || {
            self.index
                .get(&*argument)
                .map_or_else(|| Str::from(""), |file| file.data().into())
        };
        Ok(match name {
            b"Get" => data().into(),
            b"GetBytes" => Value::Bytes(data()),
            b"Glob" => self.glob(&argument),
            b"Lines" => self.lines(&argument)?,
            b"AsConfig" => self.by_base_name(|data| data.clone().into()),
            _ => self.by_base_name(|data| STANDARD.encode(data).into()),
        })
    }
}

impl Files {
    /// In Helm a malformed pattern matches every file.
    fn glob(&self, pattern: &str) -> Value {
        let Some(pattern) = Pattern::extended(pattern) else {
            return value(self.index.clone());
        };
        let matching = self.index.iter().filter(|(name, _)| pattern.matches(name));
        value(Arc::new(
            matching
                .map(|(name, file)| (name.clone(), file.clone()))
                .collect(),
        ))
    }

    fn lines(&self, name: &str) -> Result<Value, String> {
        let data = self.index.get(name).map(|file| file.data());
        let data = data.as_deref();
        if data.is_some_and(<[u8]>::is_empty) {
            return Err(format!(
                "{name} is empty, and Helm cannot split an empty file into lines"
            ));
        }
        let lines = data.into_iter().flat_map(|data| {
            data.strip_suffix(b"\n")
                .unwrap_or(data)
                .split(|&byte| byte == b'\n')
                .map(Value::from)
        });
        Ok(List::of(ListKind::Strings, lines).into())
    }

    fn by_base_name(&self, text: impl Fn(&Arc<[u8]>) -> Str) -> Value {
        let map = Map::new();
        for (name, file) in self.index.iter() {
            map.insert(
                name.rsplit('/').next().unwrap_or(name),
                text(&file.data()).into(),
            );
        }
        Value::Map(map).to_yaml().into()
    }
}
