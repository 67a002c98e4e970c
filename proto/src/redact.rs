//! The one step that keeps secrets out of status, events, logs and errors.
//!
//! It works on copies that are meant for people, never on what is applied.

use std::{
    borrow::Cow,
    collections::{HashMap, HashSet},
    fmt,
    ops::Range,
};

use base64::{Engine, prelude::BASE64_STANDARD};

const MASK: &str = "***";

/// Masking anything shorter, such as a replica count, would garble every message.
const SHORTEST: usize = 3;

/// Text shorter than this turns up inside ordinary words, so it is masked only where it stands
/// alone.
const SHORTEST_INSIDE_WORDS: usize = 6;

/// Long text is looked for in pieces of this size, so that an error that quotes only a part of
/// it is masked too.
const PIECE: usize = 32;

/// Masks secrets in text: plain, quoted as JSON or Go does, and in base64.
#[derive(Clone, Default)]
pub struct Redactor {
    pieces: HashSet<Box<str>>,
    /// For the first bytes of some piece, a bit for each length that such pieces have. A search
    /// thereby costs the same however many secrets there are, with no automaton to build.
    lengths: HashMap<[u8; SHORTEST], u64>,
}

impl Redactor {
    /// A redactor for `secrets`.
    pub fn new(secrets: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let mut redactor = Self::default();
        redactor.add(secrets);
        redactor
    }

    /// Masks these too.
    pub fn add(&mut self, secrets: impl IntoIterator<Item = impl AsRef<str>>) {
        for secret in secrets {
            let secret = secret.as_ref();
            if !can_be_secret(secret.trim()) {
                continue;
            }
            for piece in forms(secret).iter().flat_map(|form| pieces(form)) {
                if let Some(start) = piece.as_bytes().first_chunk()
                    && !self.pieces.contains(piece)
                {
                    *self.lengths.entry(*start).or_default() |= 1 << piece.len();
                    self.pieces.insert(piece.into());
                }
            }
        }
    }

    /// Where pieces stand in `text`, in order, overlapping ones included.
    fn occurrences(&self, text: &str) -> Vec<Range<usize>> {
        let mut found = Vec::new();
        for (start, window) in text.as_bytes().array_windows().enumerate() {
            let mut lengths = self.lengths.get(window).copied().unwrap_or_default();
            while lengths != 0 {
                let range = start..start + lengths.trailing_zeros() as usize;
                lengths &= lengths - 1;
                let is_piece = |candidate| self.pieces.contains(candidate);
                found.extend(
                    text.get(range.clone())
                        .is_some_and(is_piece)
                        .then_some(range),
                );
            }
        }
        found
    }

    /// `text` with each secret replaced by `***`.
    pub fn redact<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let mut found = self.occurrences(text);
        found.retain(|range| range.len() >= SHORTEST_INSIDE_WORDS || stands_alone(text, range));
        if found.is_empty() {
            return text.into();
        }
        let mut redacted = String::with_capacity(text.len());
        let mut copied = 0;
        for range in found {
            if range.start > copied || redacted.is_empty() {
                redacted.push_str(&text[copied..range.start]);
                redacted.push_str(MASK);
            }
            copied = copied.max(range.end);
        }
        redacted.push_str(&text[copied..]);
        redacted.into()
    }
}

impl fmt::Debug for Redactor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Redactor").finish_non_exhaustive()
    }
}

fn can_be_secret(text: &str) -> bool {
    text.len() >= SHORTEST && !matches!(text, "true" | "false" | "null")
}

fn stands_alone(text: &str, range: &Range<usize>) -> bool {
    let before = &text[..range.start];
    let after_escape = ["\\n", "\\t"].iter().any(|end| before.ends_with(end));
    (after_escape || !before.ends_with(char::is_alphanumeric))
        && !text[range.end..].starts_with(char::is_alphanumeric)
}

/// The ways in which `secret` may be written in a message.
fn forms(secret: &str) -> Vec<String> {
    let mut forms = vec![BASE64_STANDARD.encode(secret)];
    // Inside longer base64 it may start at any of three offsets, and its neighbours share the
    // characters at its ends.
    for offset in 0..3 {
        let whole_groups = secret.len().saturating_sub(offset) / 3 * 3;
        if whole_groups >= SHORTEST_INSIDE_WORDS {
            forms.push(BASE64_STANDARD.encode(&secret.as_bytes()[offset..][..whole_groups]));
        }
    }
    // Line by line, since YAML indents the lines of a block.
    let lines = secret.lines().map(str::trim);
    for line in lines.filter(|line| can_be_secret(line)) {
        let json = serde_json::Value::from(line).to_string();
        let quoted = &json[1..json.len() - 1];
        let go_json = quoted.replace('<', "\\u003c").replace('>', "\\u003e");
        forms.extend([
            line.to_owned(),
            line.replace('\'', "''"),
            quoted.to_owned(),
            quoted.replace('\\', "\\\\").replace('"', "\\\""),
            go_json.replace('&', "\\u0026"),
        ]);
    }
    forms
}

/// Covers `form` with pieces of about [`PIECE`] bytes.
fn pieces(form: &str) -> impl Iterator<Item = &str> {
    let last = form.len().saturating_sub(PIECE);
    let starts = (0..last).step_by(PIECE).chain([last]);
    starts.map(|at| &form[form.floor_char_boundary(at)..form.ceil_char_boundary(at + PIECE)])
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    #[test]
    fn masks_each_form() {
        for (secret, text, expected) in [
            ("hunter22", "bad value hunter22!", "bad value ***!"),
            ("hunter22", "xhunter22x", "x***x"),
            ("hunter22\n", "got \"hunter22\"", "got \"***\""),
            ("hunter22", "data: aHVudGVyMjI=", "data: ***"),
            ("pa\"ss<word", r#"{"a":"pa\"ss<word"}"#, r#"{"a":"***"}"#),
            ("pa\"ss<word", r#""pa\"ss\u003cword""#, r#""***""#),
            ("pa\"ssword", r#""{\"pa\\\"ssword\"}""#, r#""{\"***\"}""#),
            ("it's mine", "a: 'it''s mine'", "a: '***'"),
            ("first\nsecond", "|\n  first\n  second", "|\n  ***\n  ***"),
            ("first\nabc", r#""first\nabc""#, r#""***\n***""#),
            ("pin", "pin in a spinner", "*** in a spinner"),
            ("1", "1 of 1 ready", "1 of 1 ready"),
            ("true", "it is true", "it is true"),
        ] {
            assert_eq!(Redactor::new([secret]).redact(text), expected, "{secret}");
        }
    }

    #[test]
    fn overlapping_secrets_leave_nothing_between_them() {
        let redactor = Redactor::new(["abcdefgh", "efghijkl"]);
        assert_eq!(redactor.redact("abcdefghijkl."), "***.");
    }

    #[test]
    fn the_start_of_a_long_secret_is_masked() {
        let secret = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
        let text = format!("near {}", &secret[..PIECE]);
        assert_eq!(Redactor::new([secret]).redact(&text), "near ***");
    }

    #[test]
    fn a_secret_added_after_use_is_masked() {
        let mut redactor = Redactor::new(["first-one"]);
        assert_eq!(redactor.redact("first-one later-one"), "*** later-one");
        redactor.add(["later-one"]);
        assert_eq!(redactor.redact("first-one later-one"), "*** ***");
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn no_secret_survives(before in ".{0,9}", secret in "[a-zé世\"\\\\]{9,90}", after in ".{0,9}") {
            let redactor = Redactor::new([&secret]);
            let plain = format!("{before}{secret}{after}");
            prop_assert!(!redactor.redact(&plain).contains(&secret));
            let encoded = BASE64_STANDARD.encode(&plain);
            let left = redactor.redact(&encoded).len() - MASK.len();
            // Only the neighbours' groups may remain, with the bytes that they share.
            prop_assert!(left <= (before.len().div_ceil(3) + after.len().div_ceil(3) + 1) * 4);
        }
    }
}
