//! Sprig's password hashes, derived passwords and symmetric encryption.

use aws_lc_rs::cipher::{
    AES_256, DecryptingKey, DecryptionContext, PaddedBlockEncryptingKey, UnboundCipherKey,
};
use aws_lc_rs::error::Unspecified;
use aws_lc_rs::hmac;
use base64::Engine as _;

use super::encoding::{BASE64, decode_base64};
use super::{Context, Function, Outcome, function};
use crate::value::Param::{String as Text, Uint32};
use crate::value::Value;

/// What a deliberately slow computation costs: the default budget allows 1,000 of them.
pub(super) const SLOW_STEPS: usize = 50_000;

const BCRYPT_COST: u32 = 10;
const BCRYPT_MAX_BYTES: usize = 72;
const AES_BLOCK: usize = 16;

pub(super) const FUNCTIONS: &[Function] = &[
    function("bcrypt", &[Text], |context, args| {
        hash(context, args[0].as_bytes()).map(Value::from)
    }),
    function("htpasswd", &[Text, Text], |context, args| {
        let user = args[0].as_bytes();
        if user.contains(&b':') {
            return Ok([b"invalid username: ", user].concat().into());
        }
        Ok([user, b":", hash(context, args[1].as_bytes())?.as_bytes()]
            .concat()
            .into())
    }),
    function(
        "derivePassword",
        &[Uint32, Text, Text, Text, Text],
        derive_password,
    ),
    function("encryptAES", &[Text, Text], |_, args| {
        encrypt(args[0].as_bytes(), args[1].as_bytes())
            .map(Value::from)
            .map_err(|_| "encryption failed".to_owned())
    }),
    function("decryptAES", &[Text, Text], |_, args| {
        decrypt(args[0].as_bytes(), args[1].as_bytes()).map(Value::from)
    }),
];

fn hash(context: &mut Context<'_>, password: &[u8]) -> Outcome<String> {
    if password.len() > BCRYPT_MAX_BYTES {
        return Ok(
            "failed to encrypt string with bcrypt: bcrypt: password length exceeds 72 bytes"
                .to_owned(),
        );
    }
    context.budget.spend(SLOW_STEPS)?;
    let parts = bcrypt::hash_with_salt(password, BCRYPT_COST, rand::random())
        .map_err(|error| error.to_string())?;
    Ok(parts.format_for_version(bcrypt::Version::TwoA))
}

/// The shapes of each kind of password in the Master Password algorithm.
fn password_shapes(kind: &[u8]) -> Option<&'static str> {
    Some(match kind {
        b"maximum" => "anoxxxxxxxxxxxxxxxxx axxxxxxxxxxxxxxxxxno",
        b"long" => {
            "CvcvnoCvcvCvcv CvcvCvcvnoCvcv CvcvCvcvCvcvno CvccnoCvcvCvcv CvccCvcvnoCvcv CvccCvcvCvcvno \
             CvcvnoCvccCvcv CvcvCvccnoCvcv CvcvCvccCvcvno CvcvnoCvcvCvcc CvcvCvcvnoCvcc CvcvCvcvCvccno \
             CvccnoCvccCvcv CvccCvccnoCvcv CvccCvccCvcvno CvcvnoCvccCvcc CvcvCvccnoCvcc CvcvCvccCvccno \
             CvccnoCvcvCvcc CvccCvcvnoCvcc CvccCvcvCvccno"
        }
        b"medium" => "CvcnoCvc CvcCvcno",
        b"short" => "Cvcn",
        b"basic" => "aaanaaan aannaaan aaannaaa",
        b"pin" => "nnnn",
        _ => return None,
    })
}

fn password_characters(class: u8) -> &'static [u8] {
    match class {
        b'C' => b"BCDFGHJKLMNPQRSTVWXYZ",
        b'v' => b"aeiou",
        b'c' => b"bcdfghjklmnpqrstvwxyz",
        b'a' => b"AEIOUaeiouBCDFGHJKLMNPQRSTVWXYZbcdfghjklmnpqrstvwxyz",
        b'n' => b"0123456789",
        b'o' => b"@&%?,=[]_:-+*$#!'^~;()/.",
        _ => b"AEIOUaeiouBCDFGHJKLMNPQRSTVWXYZbcdfghjklmnpqrstvwxyz0123456789!@#$%^&*()",
    }
}

fn derive_password(context: &mut Context<'_>, args: &[Value]) -> Outcome {
    let [kind, secret, user, site] = [1, 2, 3, 4].map(|position| args[position].as_bytes());
    let Some(shapes) = password_shapes(kind) else {
        return Ok([b"cannot find password template ", kind].concat().into());
    };
    context.budget.spend(2 * SLOW_STEPS)?;
    let scoped = |name: &[u8]| {
        [
            b"com.lyndir.masterpassword",
            &(name.len() as u64).to_be_bytes()[4..],
            name,
        ]
        .concat()
    };
    let mut key = [0; 64];
    let cost = scrypt::Params::new(15, 8, 2).map_err(|error| error.to_string())?;
    scrypt::scrypt(secret, &scoped(user), &cost, &mut key).map_err(|error| error.to_string())?;

    let message = [&scoped(site)[..], &args[0].as_int().to_be_bytes()[4..]].concat();
    let seed = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &key), &message);
    let (first, rest) = seed.as_ref().split_at(1);
    let shapes: Vec<&str> = shapes.split(' ').collect();
    let shape = shapes[usize::from(first[0]) % shapes.len()];
    let characters = shape.bytes().map(password_characters).zip(rest);
    Ok(characters
        .map(|(choices, &byte)| choices[usize::from(byte) % choices.len()])
        .collect::<Vec<_>>()
        .into())
}

/// Sprig's key is the password itself, cut or padded with zeros.
fn cipher_key(password: &[u8]) -> Result<UnboundCipherKey, Unspecified> {
    let mut key = password.to_vec();
    key.resize(32, 0);
    UnboundCipherKey::new(&AES_256, &key)
}

fn encrypt(password: &[u8], plain: &[u8]) -> Result<String, Unspecified> {
    if plain.is_empty() {
        return Ok(String::new());
    }
    let mut text = plain.to_vec();
    let context = PaddedBlockEncryptingKey::cbc_pkcs7(cipher_key(password)?)?.encrypt(&mut text)?;
    Ok(BASE64.encode([<&[u8]>::try_from(&context)?, &text].concat()))
}

/// Sprig trusts the last byte to be the length of the padding, and checks no more of it.
fn decrypt(password: &[u8], encoded: &[u8]) -> Outcome<Vec<u8>> {
    if encoded.is_empty() {
        return Ok(Vec::new());
    }
    let mut bytes = decode_base64(encoded)?;
    let (start, blocks) = bytes
        .split_first_chunk_mut::<AES_BLOCK>()
        .ok_or("runtime error: slice bounds out of range (the text is too short)")?;
    let plain = cipher_key(password)
        .and_then(DecryptingKey::cbc)
        .and_then(|key| key.decrypt(blocks, DecryptionContext::Iv128((*start).into())))
        .map_err(|_| "crypto/cipher: input not full blocks")?;
    let length = plain
        .last()
        .and_then(|&padding| plain.len().checked_sub(padding.into()));
    Ok(plain[..length.ok_or(
        "runtime error: slice bounds out of range (the password is wrong or the text is damaged)",
    )?]
        .to_vec())
}
