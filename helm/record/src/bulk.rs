//! The large parts of a record, which stay the same while its status changes.

use std::fmt;
use std::ops::Deref;
use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Deserializer};

use crate::gzip::{Effort, Segment};

/// An immutable, shared value that remembers its compressed form.
#[derive(Default)]
pub struct Bulk<T>(Arc<Shared<T>>);

#[derive(Default)]
struct Shared<T> {
    value: T,
    segments: [OnceLock<Segment>; Effort::ALL.len()],
}

impl<T> Bulk<T> {
    /// The compressed form of what `json` makes of the value, which must always be the same.
    pub(crate) fn segment<E>(
        &self,
        effort: Effort,
        json: impl FnOnce(&T) -> Result<Vec<u8>, E>,
    ) -> Result<&Segment, E> {
        let slot = &self.0.segments[effort as usize];
        if let Some(segment) = slot.get() {
            return Ok(segment);
        }
        let json = json(self)?;
        Ok(slot.get_or_init(|| Segment::new(&json, effort)))
    }
}

impl<T> From<T> for Bulk<T> {
    fn from(value: T) -> Self {
        Self(Arc::new(Shared {
            value,
            segments: Default::default(),
        }))
    }
}

impl<T> Deref for Bulk<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0.value
    }
}

impl<T> Clone for Bulk<T> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

impl<T: PartialEq> PartialEq for Bulk<T> {
    fn eq(&self, other: &Self) -> bool {
        **self == **other
    }
}

impl<T: fmt::Debug> fmt::Debug for Bulk<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.value.fmt(f)
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Bulk<T> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        T::deserialize(input).map(Self::from)
    }
}
