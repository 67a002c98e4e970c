//! Times as Go writes them.

use std::fmt;
use std::str::FromStr;

use jiff::Timestamp;
use jiff::fmt::temporal::Pieces;
use jiff::tz::Offset;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::fields::nullable;

/// Go's zero time, which stands for "never".
const ZERO: &str = "0001-01-01T00:00:00Z";
const ZERO_UNIX_SECONDS: i64 = -62_135_596_800;

/// An instant, and the offset that it was written with: the history digest covers both.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Time {
    instant: Timestamp,
    offset: Offset,
}

/// Text that is not an RFC 3339 time.
#[derive(Debug, thiserror::Error)]
#[error("{0:?} is not an RFC 3339 time")]
pub struct InvalidTime(String);

impl Time {
    /// The present, in UTC.
    pub fn now() -> Self {
        Timestamp::now().into()
    }

    /// The time at a number of Unix seconds, if that lies in the years 1 to 9999.
    pub fn from_unix(seconds: i64) -> Option<Self> {
        let instant = Timestamp::from_second(seconds).ok()?;
        (seconds >= ZERO_UNIX_SECONDS).then(|| instant.into())
    }

    /// Whole seconds since 1970.
    pub fn unix_seconds(self) -> i64 {
        self.instant.as_second()
    }

    /// The instant, without its offset.
    pub fn timestamp(self) -> Timestamp {
        self.instant
    }
}

impl From<Timestamp> for Time {
    fn from(instant: Timestamp) -> Self {
        Self {
            instant,
            offset: Offset::UTC,
        }
    }
}

impl FromStr for Time {
    type Err = InvalidTime;

    fn from_str(text: &str) -> Result<Self, InvalidTime> {
        let parse = || {
            Some(Self {
                instant: text.parse().ok()?,
                offset: Pieces::parse(text).ok()?.to_numeric_offset()?,
            })
        };
        parse().ok_or_else(|| InvalidTime(text.to_owned()))
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.offset.is_zero() {
            write!(f, "{}", self.instant)
        } else {
            write!(f, "{}", self.instant.display_with_offset(self.offset))
        }
    }
}

impl Serialize for Time {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// Reads "never" in each of its spellings: null, Helm 3's `""` and Go's zero time.
pub(crate) fn or_never<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Time>, D::Error> {
    let text: String = nullable(input)?;
    if text.is_empty() {
        return Ok(None);
    }
    let time: Time = text.parse().map_err(serde::de::Error::custom)?;
    Ok((time.unix_seconds() != ZERO_UNIX_SECONDS).then_some(time))
}

/// For the fields that Helm writes even when they are unset.
#[expect(clippy::ref_option, reason = "serde passes the field by reference")]
pub(crate) fn or_zero<S: Serializer>(time: &Option<Time>, out: S) -> Result<S::Ok, S::Error> {
    match time {
        Some(time) => time.serialize(out),
        None => out.serialize_str(ZERO),
    }
}

impl<'de> Deserialize<'de> for Time {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        String::deserialize(input)?
            .parse()
            .map_err(serde::de::Error::custom)
    }
}
