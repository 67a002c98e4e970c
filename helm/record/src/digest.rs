//! Digests in the form `algorithm:hex`.

use std::str::FromStr;
use std::{fmt, io};

use pinnace_format::json;
use serde::{Deserialize, Serialize};
use sha2::Digest as _;

/// A hash function.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Algorithm {
    /// SHA-256.
    #[default]
    Sha256,
    /// SHA-384.
    Sha384,
    /// SHA-512.
    Sha512,
    /// BLAKE3, with 32 bytes of output.
    Blake3,
    /// SHA-1, which Flux still takes for the sake of old checksums.
    Sha1,
}

impl Algorithm {
    const ALL: [Self; 5] = [
        Self::Sha256,
        Self::Sha384,
        Self::Sha512,
        Self::Blake3,
        Self::Sha1,
    ];

    /// Its name in a digest.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Sha256 => "sha256",
            Self::Sha384 => "sha384",
            Self::Sha512 => "sha512",
            Self::Blake3 => "blake3",
            Self::Sha1 => "sha1",
        }
    }

    fn hex_digits(self) -> usize {
        match self {
            Self::Sha256 | Self::Blake3 => 64,
            Self::Sha384 => 96,
            Self::Sha512 => 128,
            Self::Sha1 => 40,
        }
    }
}

impl FromStr for Algorithm {
    type Err = DigestError;

    fn from_str(name: &str) -> Result<Self, DigestError> {
        let known = Self::ALL.into_iter().find(|known| known.as_str() == name);
        known.ok_or_else(|| DigestError::UnknownAlgorithm(name.to_owned()))
    }
}

impl fmt::Display for Algorithm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

/// What can go wrong with a digest.
#[derive(Debug, thiserror::Error)]
pub enum DigestError {
    /// The algorithm is not one of ours.
    #[error("unsupported digest algorithm {0:?}: use sha256, sha384, sha512 or blake3")]
    UnknownAlgorithm(String),
    /// The text is not a digest.
    #[error("{0:?} is not a digest: expected an algorithm, a colon and its hash in lowercase hex")]
    Malformed(String),
    /// The content is not what the digest was made from.
    #[error("the content's digest is {actual}, but {expected} was expected")]
    Mismatch {
        /// What was promised.
        expected: Digest,
        /// What was computed.
        actual: Digest,
    },
    /// The value has no JSON form.
    #[error("cannot digest the value as JSON: {0}")]
    Json(#[from] serde_json::Error),
}

/// A well-formed digest. Its text is safe as a file name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Digest {
    algorithm: Algorithm,
    text: String,
}

impl Digest {
    /// The digest of some bytes.
    pub fn of(algorithm: Algorithm, bytes: &[u8]) -> Self {
        let mut hasher = Hasher::new(algorithm);
        hasher.update(bytes);
        hasher.finish()
    }

    /// The digest of what Go's `json.Encoder` writes for a value.
    pub fn of_json<T: Serialize + ?Sized>(
        algorithm: Algorithm,
        value: &T,
    ) -> Result<Self, DigestError> {
        let mut hasher = Hasher::new(algorithm);
        // The serialiser writes a few bytes at a time, and hash functions want whole blocks.
        let mut buffered = io::BufWriter::new(&mut hasher);
        json::serialize_into(&mut buffered, value, json::Style::COMPACT)?;
        drop(buffered);
        hasher.update(b"\n");
        Ok(hasher.finish())
    }

    /// The function that made it.
    pub fn algorithm(&self) -> Algorithm {
        self.algorithm
    }

    /// The part after the colon.
    pub fn hex(&self) -> &str {
        &self.text[self.algorithm.as_str().len() + 1..]
    }

    /// `algorithm:hex`.
    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// Checks that it is the digest of `bytes`.
    pub fn verify(&self, bytes: &[u8]) -> Result<(), DigestError> {
        self.require(Self::of(self.algorithm, bytes))
    }

    fn require(&self, actual: Self) -> Result<(), DigestError> {
        if actual == *self {
            return Ok(());
        }
        Err(DigestError::Mismatch {
            expected: self.clone(),
            actual,
        })
    }
}

impl TryFrom<String> for Digest {
    type Error = DigestError;

    fn try_from(text: String) -> Result<Self, DigestError> {
        let Some((name, hex)) = text.split_once(':') else {
            return Err(DigestError::Malformed(text));
        };
        let algorithm: Algorithm = name.parse()?;
        let is_hex = hex
            .bytes()
            .all(|digit| matches!(digit, b'0'..=b'9' | b'a'..=b'f'));
        if is_hex && hex.len() == algorithm.hex_digits() {
            Ok(Self { algorithm, text })
        } else {
            Err(DigestError::Malformed(text))
        }
    }
}

impl FromStr for Digest {
    type Err = DigestError;

    fn from_str(text: &str) -> Result<Self, DigestError> {
        text.to_owned().try_into()
    }
}

impl From<Digest> for String {
    fn from(digest: Digest) -> Self {
        digest.text
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.text)
    }
}

/// Digests content that arrives in pieces.
#[derive(Clone, Debug)]
pub struct Hasher(State);

#[derive(Clone, Debug)]
enum State {
    Sha256(sha2::Sha256),
    Sha384(sha2::Sha384),
    Sha512(sha2::Sha512),
    Blake3(Box<blake3::Hasher>),
    Sha1(sha1::Sha1),
}

impl Hasher {
    /// A hasher that has seen nothing.
    pub fn new(algorithm: Algorithm) -> Self {
        Self(match algorithm {
            Algorithm::Sha256 => State::Sha256(sha2::Sha256::new()),
            Algorithm::Sha384 => State::Sha384(sha2::Sha384::new()),
            Algorithm::Sha512 => State::Sha512(sha2::Sha512::new()),
            Algorithm::Blake3 => State::Blake3(Box::default()),
            Algorithm::Sha1 => State::Sha1(sha1::Sha1::new()),
        })
    }

    /// Takes the next piece.
    pub fn update(&mut self, bytes: &[u8]) {
        match &mut self.0 {
            State::Sha256(state) => state.update(bytes),
            State::Sha384(state) => state.update(bytes),
            State::Sha512(state) => state.update(bytes),
            State::Blake3(state) => _ = state.update(bytes),
            State::Sha1(state) => state.update(bytes),
        }
    }

    /// The digest of all the pieces.
    pub fn finish(self) -> Digest {
        let (algorithm, hex) = match self.0 {
            State::Sha256(state) => (Algorithm::Sha256, hex::encode(state.finalize())),
            State::Sha384(state) => (Algorithm::Sha384, hex::encode(state.finalize())),
            State::Sha512(state) => (Algorithm::Sha512, hex::encode(state.finalize())),
            State::Blake3(state) => (Algorithm::Blake3, state.finalize().to_string()),
            State::Sha1(state) => (Algorithm::Sha1, hex::encode(state.finalize())),
        };
        Digest {
            algorithm,
            text: format!("{algorithm}:{hex}"),
        }
    }

    /// Checks that the pieces have the expected digest.
    pub fn verify(self, expected: &Digest) -> Result<(), DigestError> {
        expected.require(self.finish())
    }
}

impl io::Write for Hasher {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.update(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
