//! Go's maps.

use std::cell::{Cell, Ref, RefCell};
use std::collections::BTreeMap;
use std::rc::{Rc, Weak};

use super::{Str, Value};
use crate::limits::with_small_stack;

/// The Go type of a map, which shows in `typeOf`, in its methods and in what a missing key gives.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum MapKind {
    /// `map[string]interface {}`
    #[default]
    Any,
    /// Helm's `common.Values`, which has methods.
    Values,
    /// `map[string]string`
    Strings,
    /// `map[string][]uint8`
    Bytes,
}

/// A map from strings to values, in key order. Clones share it and see each other's changes.
#[derive(Clone, Default)]
pub struct Map {
    kind: MapKind,
    is_nil: bool,
    shared: Rc<Entries>,
}

#[derive(Default)]
struct Entries {
    sorted: RefCell<BTreeMap<Str, Value>>,
    is_watched: Cell<bool>,
}

impl Map {
    /// An empty `map[string]interface {}`.
    pub fn new() -> Self {
        Self::default()
    }

    /// Go's nil map of this type: empty, closed to templates' writes, and `null` when encoded.
    pub fn nil(kind: MapKind) -> Self {
        Self {
            kind,
            is_nil: true,
            ..Self::default()
        }
    }

    /// The same entries, seen as another Go type.
    #[must_use]
    pub fn with_kind(&self, kind: MapKind) -> Self {
        Self {
            kind,
            ..self.clone()
        }
    }

    /// The value under `key`.
    pub fn get(&self, key: &[u8]) -> Option<Value> {
        self.read().get(&Str::from(key)).cloned()
    }

    /// Sets `key`, for every holder of this map.
    pub fn insert(&self, key: impl Into<Str>, value: Value) {
        self.shared.sorted.borrow_mut().insert(key.into(), value);
    }

    /// The number of entries.
    pub fn len(&self) -> usize {
        self.read().len()
    }

    /// Whether there are no entries.
    pub fn is_empty(&self) -> bool {
        self.read().is_empty()
    }

    /// The entries as they are now, sorted by key.
    pub fn entries(&self) -> Vec<(Str, Value)> {
        self.read()
            .iter()
            .map(|(key, value)| (key.clone(), value.clone()))
            .collect()
    }

    /// The entries in place. No template code may run while they are borrowed.
    #[inline]
    pub(crate) fn read(&self) -> Ref<'_, BTreeMap<Str, Value>> {
        self.shared.sorted.borrow()
    }

    /// The value under `key`, or the zero value of the map's element type.
    #[inline]
    pub(crate) fn get_or_zero(&self, key: &Str) -> Value {
        self.read()
            .get(key)
            .cloned()
            .unwrap_or_else(|| match self.kind {
                MapKind::Any | MapKind::Values => Value::Nil,
                MapKind::Strings => Value::from(""),
                MapKind::Bytes => Value::Bytes(Str::default()),
            })
    }

    pub(crate) fn remove(&self, key: &[u8]) {
        self.shared.sorted.borrow_mut().remove(key);
    }

    /// A separate map of the same type, whose values are `convert`ed from this one's.
    pub(crate) fn copy_with(&self, convert: impl Fn(&Value) -> Value) -> Self {
        let mut sorted = self.read().clone();
        for value in sorted.values_mut().filter(|value| value.is_container()) {
            *value = convert(value);
        }
        Self {
            shared: Entries::share(sorted),
            ..*self
        }
    }

    pub(crate) fn kind(&self) -> MapKind {
        self.kind
    }

    /// Whether values of any type may be stored.
    pub(crate) fn holds_any(&self) -> bool {
        matches!(self.kind, MapKind::Any | MapKind::Values)
    }

    pub(crate) fn is_nil(&self) -> bool {
        self.is_nil
    }

    pub(crate) fn is_sole_owner(&self) -> bool {
        Rc::strong_count(&self.shared) == 1
    }

    /// Equal for maps that share their entries.
    pub(crate) fn identity(&self) -> usize {
        Rc::as_ptr(&self.shared).addr()
    }

    pub(crate) fn type_name(&self) -> &'static str {
        match self.kind {
            MapKind::Any => "map[string]interface {}",
            MapKind::Values => "common.Values",
            MapKind::Strings => "map[string]string",
            MapKind::Bytes => "map[string][]uint8",
        }
    }
}

impl<K: Into<Str>> FromIterator<(K, Value)> for Map {
    fn from_iter<I: IntoIterator<Item = (K, Value)>>(entries: I) -> Self {
        let sorted = entries
            .into_iter()
            .map(|(key, value)| (key.into(), value))
            .collect();
        Self {
            kind: MapKind::Any,
            is_nil: false,
            shared: Entries::share(sorted),
        }
    }
}

impl Entries {
    fn share(sorted: BTreeMap<Str, Value>) -> Rc<Self> {
        Rc::new(Self {
            sorted: RefCell::new(sorted),
            is_watched: Cell::new(false),
        })
    }
}

impl Drop for Entries {
    fn drop(&mut self) {
        // A loop can nest maps deeper than any stack.
        with_small_stack(|| self.sorted.get_mut().clear());
    }
}

/// Writes to maps on behalf of templates, and empties those that may be part of a cycle when it is
/// dropped. Counting references alone would leak them.
#[derive(Default)]
pub(crate) struct MapWriter(Vec<Weak<Entries>>);

impl MapWriter {
    pub fn insert(&mut self, map: &Map, key: Str, value: Value) -> Result<(), String> {
        if map.is_nil {
            return Err("assignment to entry in nil map".to_owned());
        }
        if value.is_container() && !map.shared.is_watched.replace(true) {
            self.0.push(Rc::downgrade(&map.shared));
        }
        map.insert(key, value);
        Ok(())
    }
}

impl Drop for MapWriter {
    fn drop(&mut self) {
        for entries in self.0.iter().filter_map(Weak::upgrade) {
            entries.is_watched.set(false);
            drop(entries.sorted.take());
        }
    }
}
