//! Versions and constraints as Helm reads them (Masterminds/semver 3.5).

mod constraints;

use std::cmp::Ordering;
use std::fmt;

pub use constraints::Constraints;

const MAX_VERSION_BYTES: usize = 256;

/// Why a version or constraint was refused, in Helm's words.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The text does not have the shape of a version.
    #[error("invalid semantic version")]
    Invalid,
    /// A strict version is empty.
    #[error("version string empty")]
    Empty,
    /// A strict version has a segment that is not a number.
    #[error("invalid characters in version")]
    InvalidCharacters,
    /// A number has a leading zero where none is allowed.
    #[error("version segment starts with 0")]
    LeadingZero,
    /// A segment does not fit in 64 bits.
    #[error("error parsing version segment: strconv.ParseUint: parsing {0:?}: value out of range")]
    SegmentRange(String),
    /// The part after `-` is malformed.
    #[error("invalid prerelease string")]
    InvalidPrerelease,
    /// The part after `+` is malformed.
    #[error("invalid metadata string")]
    InvalidMetadata,
    /// The version is longer than Helm accepts.
    #[error("version string is too long (max {MAX_VERSION_BYTES} bytes)")]
    VersionTooLong,
    /// An alternative of a constraint is malformed.
    #[error("improper constraint: {0:?}")]
    ImproperConstraint(String),
    /// A constraint is well formed but names an impossible version.
    #[error("constraint parser error")]
    ConstraintVersion,
    /// The constraint is longer than Helm accepts.
    #[error("constraint string is too long (max {} bytes)", constraints::MAX_BYTES)]
    ConstraintTooLong,
    /// The constraint has more alternatives than Helm accepts.
    #[error("too many constraint groups (max {})", constraints::MAX_ALTERNATIVES)]
    TooManyAlternatives,
}

/// A semantic version. Equality and order are by precedence, so they ignore build metadata.
#[derive(Clone, Debug)]
pub struct Version {
    numbers: [u64; 3],
    prerelease: String,
    metadata: String,
    original: String,
}

impl Version {
    /// Reads a version leniently: a leading `v`, missing segments and leading zeros are accepted.
    pub fn parse(text: &str) -> Result<Self, Error> {
        if text.len() > MAX_VERSION_BYTES {
            return Err(Error::VersionTooLong);
        }
        match Parts::scan(text, |byte| byte.is_ascii_digit()) {
            Some((parts, "")) => Self::from_parts(&parts, text),
            _ => Err(Error::Invalid),
        }
    }

    /// Reads a version that follows the SemVer 2 grammar exactly.
    pub fn parse_strict(text: &str) -> Result<Self, Error> {
        if text.is_empty() {
            return Err(Error::Empty);
        }
        if text.len() > MAX_VERSION_BYTES {
            return Err(Error::VersionTooLong);
        }
        let [major, minor, mut patch] = text.splitn(3, '.').collect::<Vec<_>>()[..] else {
            return Err(Error::Invalid);
        };
        if let Some((before, metadata)) = patch.split_once('+') {
            check_metadata(metadata)?;
            patch = before;
        }
        if let Some((before, prerelease)) = patch.split_once('-') {
            check_prerelease(prerelease)?;
            patch = before;
        }
        for segment in [major, minor, patch] {
            if !is_number(segment) {
                return Err(Error::InvalidCharacters);
            }
            if has_leading_zero(segment) {
                return Err(Error::LeadingZero);
            }
        }
        Self::parse(text)
    }

    fn from_parts(parts: &Parts<'_>, original: &str) -> Result<Self, Error> {
        let mut numbers = [0; 3];
        for (number, segment) in numbers.iter_mut().zip(parts.segments) {
            if !segment.is_empty() {
                *number = segment
                    .parse()
                    .map_err(|_| Error::SegmentRange(segment.to_owned()))?;
            }
        }
        if !parts.prerelease.is_empty() {
            check_prerelease(parts.prerelease)?;
        }
        Ok(Self {
            numbers,
            prerelease: parts.prerelease.to_owned(),
            metadata: parts.metadata.to_owned(),
            original: original.to_owned(),
        })
    }

    /// The first number.
    pub fn major(&self) -> u64 {
        self.numbers[0]
    }

    /// The second number, or zero.
    pub fn minor(&self) -> u64 {
        self.numbers[1]
    }

    /// The third number, or zero.
    pub fn patch(&self) -> u64 {
        self.numbers[2]
    }

    /// The part after `-`, or nothing.
    pub fn prerelease(&self) -> &str {
        &self.prerelease
    }

    /// The part after `+`, or nothing.
    pub fn metadata(&self) -> &str {
        &self.metadata
    }

    /// The version as it was written.
    pub fn original(&self) -> &str {
        &self.original
    }

    /// This version with other build metadata; empty text removes it.
    pub fn with_metadata(&self, metadata: &str) -> Result<Self, Error> {
        if !metadata.is_empty() {
            check_metadata(metadata)?;
        }
        Ok(self.derive(self.numbers, &self.prerelease, metadata))
    }

    /// This version with another prerelease; empty text removes it.
    pub fn with_prerelease(&self, prerelease: &str) -> Result<Self, Error> {
        if !prerelease.is_empty() {
            check_prerelease(prerelease)?;
        }
        Ok(self.derive(self.numbers, prerelease, &self.metadata))
    }

    /// A release with these numbers, written with a `v` if this version was.
    #[must_use]
    pub fn with_numbers(&self, numbers: [u64; 3]) -> Self {
        self.derive(numbers, "", "")
    }

    fn derive(&self, numbers: [u64; 3], prerelease: &str, metadata: &str) -> Self {
        let mut version = Self {
            numbers,
            prerelease: prerelease.to_owned(),
            metadata: metadata.to_owned(),
            original: String::new(),
        };
        let prefix = if self.original.starts_with('v') {
            "v"
        } else {
            ""
        };
        version.original = format!("{prefix}{version}");
        version
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [major, minor, patch] = self.numbers;
        write!(f, "{major}.{minor}.{patch}")?;
        if !self.prerelease.is_empty() {
            write!(f, "-{}", self.prerelease)?;
        }
        if !self.metadata.is_empty() {
            write!(f, "+{}", self.metadata)?;
        }
        Ok(())
    }
}

impl Ord for Version {
    fn cmp(&self, other: &Self) -> Ordering {
        // Numeric identifiers sort before all others, as `Ok` does before `Err`.
        fn identifiers(version: &Version) -> impl Iterator<Item = Result<u64, &str>> {
            version
                .prerelease
                .split('.')
                .map(|part| part.parse().map_err(|_| part))
        }
        self.numbers
            .cmp(&other.numbers)
            .then(self.prerelease.is_empty().cmp(&other.prerelease.is_empty()))
            .then_with(|| identifiers(self).cmp(identifiers(other)))
    }
}

impl PartialOrd for Version {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Version {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Version {}

/// The pieces of something shaped like a version; absent ones are empty.
struct Parts<'a> {
    segments: [&'a str; 3],
    prerelease: &'a str,
    metadata: &'a str,
}

impl<'a> Parts<'a> {
    /// Takes the longest version off the front of `text` and returns what follows it too.
    fn scan(text: &'a str, in_segment: fn(u8) -> bool) -> Option<(Self, &'a str)> {
        let mut rest = text.strip_prefix('v').unwrap_or(text);
        let major = take(&mut rest, "", in_segment);
        if major.is_empty() {
            return None;
        }
        let parts = Self {
            segments: [
                major,
                take(&mut rest, ".", in_segment),
                take(&mut rest, ".", in_segment),
            ],
            prerelease: take_identifiers(&mut rest, "-"),
            metadata: take_identifiers(&mut rest, "+"),
        };
        Some((parts, rest))
    }
}

/// Consumes `lead` and the accepted bytes after it, or nothing if there are none.
fn take<'a>(rest: &mut &'a str, lead: &str, accept: fn(u8) -> bool) -> &'a str {
    let Some(body) = rest.strip_prefix(lead) else {
        return "";
    };
    let (run, after) = body.split_at(body.bytes().take_while(|&byte| accept(byte)).count());
    if !run.is_empty() {
        *rest = after;
    }
    run
}

fn take_identifiers<'a>(rest: &mut &'a str, lead: &str) -> &'a str {
    let start = *rest;
    if take(rest, lead, in_identifier).is_empty() {
        return "";
    }
    while !take(rest, ".", in_identifier).is_empty() {}
    &start[lead.len()..start.len() - rest.len()]
}

fn in_identifier(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'-'
}

fn is_identifier(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(in_identifier)
}

fn is_number(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}

fn has_leading_zero(number: &str) -> bool {
    number.len() > 1 && number.starts_with('0')
}

fn check_prerelease(text: &str) -> Result<(), Error> {
    text.split('.').try_for_each(|part| {
        if !is_identifier(part) {
            Err(Error::InvalidPrerelease)
        } else if is_number(part) && has_leading_zero(part) {
            Err(Error::LeadingZero)
        } else {
            Ok(())
        }
    })
}

fn check_metadata(text: &str) -> Result<(), Error> {
    if text.split('.').all(is_identifier) {
        Ok(())
    } else {
        Err(Error::InvalidMetadata)
    }
}

// Lenient versions and constraints are compared with Helm in the template crate's tests.
#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn strict_parsing_refuses_what_lenient_parsing_mends() {
        for (text, error) in [
            ("v1.2.3", Error::InvalidCharacters),
            ("1.2", Error::Invalid),
            ("1.02.3", Error::LeadingZero),
        ] {
            assert!(Version::parse(text).is_ok(), "{text}");
            assert_eq!(Version::parse_strict(text), Err(error), "{text}");
        }
        let full = "1.2.3-rc.1+build-5";
        assert_eq!(Version::parse_strict(full).unwrap().to_string(), full);
    }
}
