//! Sprig's random values. Charts make passwords of them, so all come from a secure generator.

use base64::Engine as _;
use rand::seq::SliceRandom as _;

use super::encoding::BASE64;
use super::{Context, Function, Outcome, function, non_negative};
use crate::go::unicode;
use crate::value::Param::{Int, String as Text};
use crate::value::Value;

pub(super) const FUNCTIONS: &[Function] = &[
    function("randAlphaNum", &[Int], |context, args| {
        text(context, &args[0], u8::is_ascii_alphanumeric)
    }),
    function("randAlpha", &[Int], |context, args| {
        text(context, &args[0], u8::is_ascii_alphabetic)
    }),
    function("randNumeric", &[Int], |context, args| {
        text(context, &args[0], u8::is_ascii_digit)
    }),
    function("randAscii", &[Int], |context, args| {
        text(context, &args[0], |_| true)
    }),
    function("randBytes", &[Int], |context, args| {
        let count = non_negative(&args[0], "runtime error: makeslice: len out of range")?;
        context.budget.allow_text(count)?;
        let mut bytes = vec![0; count];
        rand::fill(&mut bytes[..]);
        Ok(BASE64.encode(bytes).into())
    }),
    function("randInt", &[Int, Int], |_, args| {
        let range = args[0].as_int()..args[1].as_int();
        if range.is_empty() {
            Err("invalid argument to Intn".to_owned())
        } else {
            Ok(Value::Int(rand::random_range(range)))
        }
    }),
    function("shuffle", &[Text], |_, args| {
        let mut characters: Vec<char> = unicode::characters(args[0].as_bytes()).collect();
        characters.shuffle(&mut rand::rng());
        Ok(characters.into_iter().collect::<String>().into())
    }),
    function("uuidv4", &[], |_, _| {
        let mut bytes: [u8; 16] = rand::random();
        (bytes[6], bytes[8]) = (bytes[6] & 0x0F | 0x40, bytes[8] & 0x3F | 0x80);
        Ok([0..4, 4..6, 6..8, 8..10, 10..16]
            .map(|group| hex::encode(&bytes[group]))
            .join("-")
            .into())
    }),
];

/// Printable ASCII characters that `is_wanted` accepts. A negative count gives none.
fn text(context: &mut Context<'_>, count: &Value, is_wanted: fn(&u8) -> bool) -> Outcome {
    let count = usize::try_from(count.as_int()).unwrap_or(0);
    context.budget.allow_text(count)?;
    context.budget.spend(count / 4)?;
    let alphabet: Vec<u8> = (b' '..=b'~').filter(is_wanted).collect();
    Ok((0..count)
        .map(|_| alphabet[rand::random_range(..alphabet.len())])
        .collect::<Vec<_>>()
        .into())
}
