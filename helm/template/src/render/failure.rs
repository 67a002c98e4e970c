//! An error on its way out of a render, gathering the places that it passes.

use std::sync::Arc;

use super::Activation;
use crate::error::MAX_FRAMES;
use crate::{Error, Frame};

pub(super) type Run<T> = Result<T, Failure>;

/// Boxed, so that results stay small on the path without errors.
pub(super) struct Failure(Box<Trace>);

struct Trace {
    cause: String,
    /// Lines are only counted at the end, since a runaway recursion passes thousands of places.
    places: Vec<Place>,
    omitted: usize,
}

struct Place {
    file: Arc<str>,
    source: Arc<[u8]>,
    offset: u32,
}

impl Failure {
    #[cold]
    pub fn new(file: Arc<str>, source: Arc<[u8]>, offset: u32, cause: String) -> Self {
        Self(Box::new(Trace {
            cause,
            places: vec![Place {
                file,
                source,
                offset,
            }],
            omitted: 0,
        }))
    }

    pub fn into_error(self) -> Error {
        let locate =
            |place: &Place| Frame::locate(&place.file, &place.source, place.offset as usize);
        Error::new(
            self.0.cause,
            self.0.places.iter().map(locate).collect(),
            self.0.omitted,
        )
    }
}

impl Activation<'_> {
    #[cold]
    pub(super) fn fail(&self, offset: u32, cause: impl Into<String>) -> Failure {
        Failure::new(
            Arc::clone(&self.definition.file),
            Arc::clone(&self.tree.source),
            offset,
            cause.into(),
        )
    }

    /// Notes that `failure` came out of the call at `offset`.
    #[cold]
    pub(super) fn pass_on(&self, offset: u32, mut failure: Failure) -> Failure {
        if failure.0.places.len() == MAX_FRAMES {
            failure.0.places.pop();
            failure.0.omitted += 1;
        }
        let (file, source) = (
            Arc::clone(&self.definition.file),
            Arc::clone(&self.tree.source),
        );
        failure.0.places.push(Place {
            file,
            source,
            offset,
        });
        failure
    }
}
