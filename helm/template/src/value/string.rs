//! Go's strings.

use std::borrow::{Borrow, Cow};
use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::Deref;
use std::sync::Arc;

const INLINE_BYTES: usize = 22;

/// An immutable string of bytes, which need not be UTF-8. Cloning never copies a long one.
#[derive(Clone)]
pub struct Str(Storage);

/// A string that fits is always inline and padded with zeros, so that it compares by words.
#[derive(Clone)]
enum Storage {
    Inline(u8, [u8; INLINE_BYTES]),
    Shared(Arc<[u8]>),
}

impl Str {
    /// The text, with U+FFFD for what is not UTF-8.
    pub fn to_str_lossy(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(self)
    }

    pub(crate) fn is_sole_owner(&self) -> bool {
        matches!(&self.0, Storage::Shared(bytes) if Arc::strong_count(bytes) == 1)
    }

    /// The first eight bytes as a number that sorts as they do.
    #[inline]
    fn prefix(&self) -> u64 {
        let bytes: &[u8] = match &self.0 {
            Storage::Inline(_, bytes) => bytes,
            Storage::Shared(bytes) => bytes,
        };
        bytes
            .first_chunk()
            .map_or(0, |head| u64::from_be_bytes(*head))
    }
}

impl Default for Str {
    fn default() -> Self {
        Self(Storage::Inline(0, [0; INLINE_BYTES]))
    }
}

impl Deref for Str {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        match &self.0 {
            Storage::Inline(length, bytes) => &bytes[..usize::from(*length)],
            Storage::Shared(bytes) => bytes,
        }
    }
}

impl Borrow<[u8]> for Str {
    fn borrow(&self) -> &[u8] {
        self
    }
}

impl From<&[u8]> for Str {
    #[inline]
    fn from(bytes: &[u8]) -> Self {
        match u8::try_from(bytes.len()) {
            Ok(length) if bytes.len() <= INLINE_BYTES => {
                let mut inline = [0; INLINE_BYTES];
                inline[..bytes.len()].copy_from_slice(bytes);
                Self(Storage::Inline(length, inline))
            }
            _ => Self(Storage::Shared(bytes.into())),
        }
    }
}

impl From<Arc<[u8]>> for Str {
    fn from(bytes: Arc<[u8]>) -> Self {
        if bytes.len() <= INLINE_BYTES {
            Self::from(&*bytes)
        } else {
            Self(Storage::Shared(bytes))
        }
    }
}

impl From<Vec<u8>> for Str {
    fn from(bytes: Vec<u8>) -> Self {
        bytes.as_slice().into()
    }
}

impl From<&str> for Str {
    #[inline]
    fn from(text: &str) -> Self {
        text.as_bytes().into()
    }
}

impl From<String> for Str {
    fn from(text: String) -> Self {
        text.as_bytes().into()
    }
}

impl PartialEq for Str {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        match (&self.0, &other.0) {
            (Storage::Inline(m, a), Storage::Inline(n, b)) => m == n && a == b,
            (Storage::Shared(a), Storage::Shared(b)) => a == b,
            _ => false,
        }
    }
}

impl Eq for Str {}

impl Ord for Str {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        self.prefix().cmp(&other.prefix()).then_with(|| {
            if self == other {
                Ordering::Equal
            } else {
                (**self).cmp(&**other)
            }
        })
    }
}

impl PartialOrd for Str {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Hash for Str {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (**self).hash(state);
    }
}

impl fmt::Display for Str {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.to_str_lossy())
    }
}

impl fmt::Debug for Str {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&crate::go::quote::quoted(self))
    }
}
