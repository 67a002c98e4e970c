//! Private keys: making them, reading and writing them in the forms that Go uses, and signing.

use std::num::NonZeroU32;
use std::sync::OnceLock;
use std::thread;

use aws_lc_rs::encoding::AsDer as _;
use aws_lc_rs::signature::{self, EcdsaKeyPair, Ed25519KeyPair, KeyPair as _};
use crypto_primes::hazmat::{SetBits, SmallFactorsSieveFactory};
use crypto_primes::{Flavor, is_prime, sieve_and_find};
use rsa::BoxedUint;
use rsa::pkcs1::{DecodeRsaPrivateKey as _, EncodeRsaPrivateKey as _};
use rsa::pkcs8::{DecodePrivateKey as _, EncodePublicKey as _};
use sha2::{Digest as _, Sha256};

use super::crypto::SLOW_STEPS;
use super::{Context, Function, Outcome, function};
use crate::value::Param::String as Text;
use crate::value::Value;

pub(super) const FUNCTIONS: &[Function] = &[function("genPrivateKey", &[Text], generate)];

const RSA_EXPONENT: NonZeroU32 = NonZeroU32::new(65_537).unwrap();

/// Each curve, with the last number of the identifier of the signature that Go makes with it.
static CURVES: [(&signature::EcdsaSigningAlgorithm, u64); 3] = [
    (&signature::ECDSA_P256_SHA256_ASN1_SIGNING, 2),
    (&signature::ECDSA_P384_SHA384_ASN1_SIGNING, 3),
    (&signature::ECDSA_P521_SHA512_ASN1_SIGNING, 4),
];

pub(super) enum Key {
    Rsa(Box<rsa::PrivateKey>),
    Ecdsa(EcdsaKeyPair, u64),
    Ed25519(Ed25519KeyPair),
    /// In DER. Go reads these, but makes no certificate with one.
    Dsa(Vec<u8>),
}

fn generate(context: &mut Context<'_>, args: &[Value]) -> Outcome {
    let kind = args[0].as_bytes();
    context
        .budget
        .spend(if matches!(kind, b"" | b"rsa" | b"dsa") {
            4 * SLOW_STEPS
        } else {
            1000
        })?;
    let key = match kind {
        b"" | b"rsa" => Key::generate_rsa(4096)?,
        b"dsa" => Key::generate_dsa()?,
        b"ecdsa" => Key::Ecdsa(
            EcdsaKeyPair::generate(CURVES[0].0).map_err(describe)?,
            CURVES[0].1,
        ),
        b"ed25519" => Key::Ed25519(Ed25519KeyPair::generate().map_err(describe)?),
        _ => return Ok([b"Unknown type ", kind].concat().into()),
    };
    key.to_pem().map(Value::from)
}

#[expect(clippy::needless_pass_by_value, reason = "it is given to map_err")]
fn describe(error: impl ToString) -> String {
    error.to_string()
}

/// Finding primes takes nearly all the time of a render that makes a key, so two threads search, and
/// the first two finds count. Their top two bits are set, so that their product has twice as many.
fn two_primes(bits: u32) -> Outcome<[BoxedUint; 2]> {
    let found = [OnceLock::new(), OnceLock::new()];
    let is_done = || found[1].get().is_some();
    let suits_exponent = |prime: &BoxedUint| prime.rem_limb(RSA_EXPONENT.into()).0 != 1;
    let search = || -> Outcome<()> {
        while !is_done() {
            let sieves = SmallFactorsSieveFactory::new(Flavor::Any, bits, SetBits::TwoMsb)
                .map_err(describe)?;
            let ends_search =
                |_: &mut _, candidate: &BoxedUint| is_done() || is_prime(Flavor::Any, candidate);
            let candidate =
                sieve_and_find(&mut rand::rng(), sieves, ends_search).map_err(describe)?;
            // A search that was cut short gives no prime, but by then both places are taken.
            if let Some(prime) = candidate.filter(suits_exponent) {
                let _ = found[0].set(prime).or_else(|prime| found[1].set(prime));
            }
        }
        Ok(())
    };
    thread::scope(|scope| {
        // If no thread can be had, this one finds both.
        let _ = thread::Builder::new().spawn_scoped(scope, search);
        search()
    })?;
    let [Some(p), Some(q)] = found.map(OnceLock::into_inner) else {
        return Err("no primes were found".to_owned());
    };
    Ok([p, q])
}

pub(super) fn to_pem(label: &str, der: &[u8]) -> String {
    pem::encode_config(
        &pem::Pem::new(label, der),
        pem::EncodeConfig::new().set_line_ending(pem::LineEnding::LF),
    )
}

impl Key {
    pub fn generate_rsa(bits: u32) -> Outcome<Self> {
        let [p, q] = two_primes(bits / 2)?;
        let key = rsa::PrivateKey::from_p_q(p, q, RSA_EXPONENT.get().into()).map_err(describe)?;
        Ok(Self::Rsa(key.into()))
    }

    fn generate_dsa() -> Outcome<Self> {
        let random = &mut rand::rng();
        let group = dsa::Components::try_generate_from_rng_with_key_size(
            random,
            dsa::KeySize::DSA_2048_256,
        )
        .map_err(describe)?;
        let key = dsa::SigningKey::try_generate_from_rng_with_components(random, group.clone())
            .map_err(describe)?;
        let numbers = [
            group.p().to_be_bytes(),
            group.q().to_be_bytes(),
            group.g().to_be_bytes(),
            key.verifying_key().y().to_be_bytes(),
            key.x().to_be_bytes(),
        ];
        Ok(Self::Dsa(yasna::construct_der(|writer| {
            writer.write_sequence(|fields| {
                fields.next().write_u8(0);
                for number in &numbers {
                    fields.next().write_bigint_bytes(number, true);
                }
            });
        })))
    }

    pub fn from_pem(text: &[u8]) -> Outcome<Self> {
        let block = pem::parse(text).map_err(|_| "no PEM data in input")?;
        let der = block.contents();
        let ecdsa = || {
            CURVES.iter().find_map(|&(curve, hash)| {
                Some(Self::Ecdsa(
                    EcdsaKeyPair::from_private_key_der(curve, der).ok()?,
                    hash,
                ))
            })
        };
        let unreadable =
            |step: &str| format!("{step}: the key is malformed or of an unsupported kind");
        match block.tag() {
            "PRIVATE KEY" => (rsa::PrivateKey::from_pkcs8_der(der)
                .ok()
                .map(|key| Self::Rsa(key.into())))
            .or_else(ecdsa)
            .or_else(|| {
                Ed25519KeyPair::from_pkcs8_maybe_unchecked(der)
                    .ok()
                    .map(Self::Ed25519)
            })
            .ok_or_else(|| unreadable("decoding PEM as PKCS#8")),
            "RSA PRIVATE KEY" => rsa::PrivateKey::from_pkcs1_der(der)
                .map(|key| Self::Rsa(key.into()))
                .map_err(|_| unreadable("parsing RSA private key from PEM")),
            "EC PRIVATE KEY" => {
                ecdsa().ok_or_else(|| unreadable("parsing EC private key from PEM"))
            }
            "DSA PRIVATE KEY" => {
                let numbers = yasna::parse_der(der, |reader| {
                    reader.collect_sequence_of(|field| Ok(field.read_bigint_bytes()?.0))
                });
                let is_whole = numbers.is_ok_and(|numbers| numbers.len() == 6);
                is_whole
                    .then(|| Self::Dsa(der.to_vec()))
                    .ok_or_else(|| unreadable("parsing DSA private key from PEM"))
            }
            label if label.ends_with(" PRIVATE KEY") => {
                Err(format!("invalid private key type {label}"))
            }
            label => Err(format!("no private key data in PEM block of type {label}")),
        }
    }

    pub fn to_pem(&self) -> Outcome<String> {
        Ok(match self {
            Self::Rsa(key) => to_pem(
                "RSA PRIVATE KEY",
                key.to_pkcs1_der().map_err(describe)?.as_bytes(),
            ),
            Self::Ecdsa(key, _) => to_pem(
                "EC PRIVATE KEY",
                key.private_key().as_der().map_err(describe)?.as_ref(),
            ),
            Self::Ed25519(key) => {
                to_pem("PRIVATE KEY", key.to_pkcs8v1().map_err(describe)?.as_ref())
            }
            Self::Dsa(der) => to_pem("DSA PRIVATE KEY", der),
        })
    }

    /// The public half, as a certificate holds it.
    pub fn public_der(&self) -> Outcome<Vec<u8>> {
        Ok(match self {
            Self::Rsa(key) => key
                .as_public_key()
                .to_public_key_der()
                .map_err(describe)?
                .into_vec(),
            Self::Ecdsa(key, _) => key
                .public_key()
                .as_der()
                .map_err(describe)?
                .as_ref()
                .to_vec(),
            Self::Ed25519(key) => key
                .public_key()
                .as_der()
                .map_err(describe)?
                .as_ref()
                .to_vec(),
            Self::Dsa(_) => return Err(DSA_UNSUPPORTED.to_owned()),
        })
    }

    /// The DER that names the kind of signature that [`Self::sign`] makes.
    pub fn signature_algorithm(&self) -> Vec<u8> {
        let identifier: &[u64] = match self {
            Self::Rsa(_) => &[1, 2, 840, 113_549, 1, 1, 11],
            Self::Ecdsa(_, hash) => &[1, 2, 840, 10045, 4, 3, *hash],
            Self::Ed25519(_) | Self::Dsa(_) => &[1, 3, 101, 112],
        };
        yasna::construct_der(|writer| {
            writer.write_sequence(|fields| {
                fields
                    .next()
                    .write_oid(&yasna::models::ObjectIdentifier::from_slice(identifier));
                if matches!(self, Self::Rsa(_)) {
                    fields.next().write_null();
                }
            });
        })
    }

    pub fn sign(&self, message: &[u8]) -> Outcome<Vec<u8>> {
        match self {
            Self::Rsa(key) => key
                .sign_with_rng(
                    &mut rand::rng(),
                    rsa::Pkcs1v15Sign::new::<Sha256>(),
                    &Sha256::digest(message),
                )
                .map_err(describe),
            Self::Ecdsa(key, _) => Ok(key
                .sign(&aws_lc_rs::rand::SystemRandom::new(), message)
                .map_err(describe)?
                .as_ref()
                .to_vec()),
            Self::Ed25519(key) => Ok(key.try_sign(message).map_err(describe)?.as_ref().to_vec()),
            Self::Dsa(_) => Err(DSA_UNSUPPORTED.to_owned()),
        }
    }
}

const DSA_UNSUPPORTED: &str =
    "x509: certificate private key does not implement crypto.Signer (DSA keys cannot be used)";
