//! Go's slices.

use std::cell::OnceCell;
use std::ops::Deref;
use std::rc::Rc;

use super::Value;
use crate::limits::with_small_stack;

/// The Go type of a list, which shows in `typeOf` and in what functions accept.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ListKind {
    /// `[]interface {}`
    Any,
    /// `[]string`
    Strings,
    /// `[]int`
    Ints,
    /// `[][]interface {}`
    Lists,
    /// `[]map[string]interface {}`
    Maps,
}

/// A list of values. Clones share it.
#[derive(Clone)]
pub struct List {
    kind: ListKind,
    /// `None` is Go's nil slice, which is empty but encodes as `null`.
    items: Option<Rc<Items>>,
}

struct Items {
    given: Vec<Value>,
    /// `sortAlpha` is the only function that changes a list, and once is enough for it.
    sorted: OnceCell<Vec<Value>>,
}

impl List {
    /// A list of the given Go type.
    pub fn of(kind: ListKind, items: impl IntoIterator<Item = Value>) -> Self {
        let items = Items {
            given: items.into_iter().collect(),
            sorted: OnceCell::new(),
        };
        Self {
            kind,
            items: Some(Rc::new(items)),
        }
    }

    pub(crate) fn strings<S: Into<Value>>(items: impl IntoIterator<Item = S>) -> Self {
        Self::of(ListKind::Strings, items.into_iter().map(Into::into))
    }

    pub(crate) fn nil(kind: ListKind) -> Self {
        Self { kind, items: None }
    }

    pub(crate) fn kind(&self) -> ListKind {
        self.kind
    }

    pub(crate) fn is_nil(&self) -> bool {
        self.items.is_none()
    }

    pub(crate) fn is_sole_owner(&self) -> bool {
        self.items
            .as_ref()
            .is_some_and(|items| Rc::strong_count(items) == 1)
    }

    /// Sorts a list of strings for everyone who holds it.
    pub(crate) fn sort_in_place(&self) {
        if let Some(items) = &self.items {
            items.sorted.get_or_init(|| {
                let mut sorted = items.given.clone();
                sorted.sort_unstable_by(|a, b| a.as_bytes().cmp(b.as_bytes()));
                sorted
            });
        }
    }

    pub(crate) fn type_name(&self) -> &'static str {
        match self.kind {
            ListKind::Any => "[]interface {}",
            ListKind::Strings => "[]string",
            ListKind::Ints => "[]int",
            ListKind::Lists => "[][]interface {}",
            ListKind::Maps => "[]map[string]interface {}",
        }
    }
}

impl Deref for List {
    type Target = [Value];

    fn deref(&self) -> &[Value] {
        self.items
            .as_ref()
            .map_or(&[], |items| items.sorted.get().unwrap_or(&items.given))
    }
}

impl FromIterator<Value> for List {
    fn from_iter<I: IntoIterator<Item = Value>>(items: I) -> Self {
        Self::of(ListKind::Any, items)
    }
}

impl Drop for Items {
    fn drop(&mut self) {
        // A loop can nest lists deeper than any stack.
        with_small_stack(|| self.given.clear());
    }
}
