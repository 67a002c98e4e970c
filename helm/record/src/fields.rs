//! How Go's JSON treats a struct's fields.

use std::sync::Arc;

use serde::{Deserialize, Deserializer};

/// Go's `omitempty`.
pub(crate) fn is_empty<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// Go reads `null` as the zero value.
pub(crate) fn nullable<'de, D, T>(deserializer: D) -> Result<T, D::Error>
where
    D: Deserializer<'de>,
    T: Deserialize<'de> + Default,
{
    Ok(Option::deserialize(deserializer)?.unwrap_or_default())
}

/// A `[]byte`, which is base64 text.
pub(crate) mod bytes {
    use base64::Engine;
    use base64::prelude::BASE64_STANDARD;
    use serde::de::Error;
    use serde::{Deserializer, Serializer};

    use super::{Arc, nullable};

    pub(crate) fn serialize<S: Serializer>(data: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&BASE64_STANDARD.encode(data))
    }

    pub(crate) fn deserialize<'de, D: Deserializer<'de>>(input: D) -> Result<Arc<[u8]>, D::Error> {
        let text: String = nullable(input)?;
        let data = BASE64_STANDARD.decode(text).map_err(D::Error::custom)?;
        Ok(data.into())
    }
}

/// A `[]byte` for which nil and empty differ.
#[derive(serde::Serialize, Deserialize)]
pub(crate) struct Bytes(#[serde(with = "bytes")] pub(crate) Arc<[u8]>);
