//! Base64, base32 and checksums. Sprig's decoders return their error as if it were the result.

use std::borrow::Cow;

use base64::Engine as _;
use base64::engine::general_purpose::{GeneralPurpose, GeneralPurposeConfig};
use sha1::{Digest as _, Sha1};
use sha2::{Sha256, Sha512};

use super::{Function, Outcome, function};
use crate::value::Param::String as Text;
use crate::value::Value;

/// Go ignores bits that are left over at the end.
pub(super) const BASE64: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    GeneralPurposeConfig::new().with_decode_allow_trailing_bits(true),
);

pub(super) const FUNCTIONS: &[Function] = &[
    function("b64enc", &[Text], |_, args| {
        Ok(BASE64.encode(args[0].as_bytes()).into())
    }),
    function("b64dec", &[Text], |_, args| {
        Ok(decode_base64(args[0].as_bytes()).map_or_else(Value::from, Value::from))
    }),
    function("b32enc", &[Text], |_, args| {
        Ok(data_encoding::BASE32.encode(args[0].as_bytes()).into())
    }),
    function("b32dec", &[Text], |_, args| {
        Ok(decode_base32(args[0].as_bytes()).map_or_else(Value::from, Value::from))
    }),
    function("sha1sum", &[Text], |_, args| {
        Ok(hex::encode(Sha1::digest(args[0].as_bytes())).into())
    }),
    function("sha256sum", &[Text], |_, args| {
        Ok(hex::encode(Sha256::digest(args[0].as_bytes())).into())
    }),
    function("sha512sum", &[Text], |_, args| {
        Ok(hex::encode(Sha512::digest(args[0].as_bytes())).into())
    }),
    function("adler32sum", &[Text], |_, args| {
        Ok(adler2::adler32_slice(args[0].as_bytes()).to_string().into())
    }),
];

fn is_line_break(byte: u8) -> bool {
    byte == b'\n' || byte == b'\r'
}

fn without_line_breaks(text: &[u8]) -> Cow<'_, [u8]> {
    if memchr::memchr2(b'\n', b'\r', text).is_none() {
        return text.into();
    }
    text.iter()
        .copied()
        .filter(|&byte| !is_line_break(byte))
        .collect()
}

pub(super) fn decode_base64(text: &[u8]) -> Outcome<Vec<u8>> {
    BASE64
        .decode(without_line_breaks(text))
        .map_err(|_| format!("illegal base64 data at input byte {}", base64_fault(text)))
}

/// The offset that Go blames in text that is not base64.
fn base64_fault(text: &[u8]) -> usize {
    let in_alphabet = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'+' || byte == b'/';
    let mut symbols = text
        .iter()
        .copied()
        .enumerate()
        .filter(|&(_, byte)| !is_line_break(byte))
        .peekable();
    let in_group =
        std::iter::from_fn(|| symbols.next_if(|&(_, byte)| in_alphabet(byte))).count() % 4;
    match (in_group, symbols.next(), symbols.next(), symbols.next()) {
        (_, None, ..) => text.len() - in_group,
        (2, Some((_, b'=')), Some((_, b'=')), Some((extra, _)))
        | (3, Some((_, b'=')), Some((extra, _)), _) => extra,
        (2, Some((_, b'=')), Some((not_padding, _)), _) => not_padding - 1,
        (2, Some((_, b'=')), None, _) => text.len(),
        (_, Some((offset, _)), ..) => offset,
    }
}

fn decode_base32(text: &[u8]) -> Outcome<Vec<u8>> {
    let text = without_line_breaks(text);
    let count = text
        .iter()
        .take_while(|byte| matches!(byte, b'A'..=b'Z' | b'2'..=b'7'))
        .count();
    let (symbols, rest) = text.split_at(count);
    let in_group = count % 8;
    let fault = match rest {
        [] => (in_group > 0).then_some(count - in_group),
        // A few bytes after complete padding are ignored.
        [b'=', ..] if in_group >= 2 && rest.len() <= 8 => match rest.get(..8 - in_group) {
            None => Some(text.len()),
            Some(padding) => match padding.iter().position(|&byte| byte != b'=') {
                Some(position) => Some(count + position - 1),
                None => matches!(in_group, 3 | 6).then_some(count),
            },
        },
        _ => Some(count),
    };
    if let Some(offset) = fault {
        return Err(format!("illegal base32 data at input byte {offset}"));
    }
    let mut lenient = data_encoding::BASE32_NOPAD.specification();
    lenient.check_trailing_bits = false;
    lenient
        .encoding()
        .map_err(|error| error.to_string())?
        .decode(symbols)
        .map_err(|error| error.to_string())
}
