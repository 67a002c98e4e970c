//! Sprig's certificates, with the same fields and extensions as Go gives them.

use std::net::IpAddr;

use sha2::{Digest as _, Sha256};
use x509_parser::extensions::ParsedExtension;
use x509_parser::prelude::{FromDer as _, SubjectPublicKeyInfo, X509Certificate};
use yasna::models::{ObjectIdentifier, TaggedDerValue};
use yasna::tags::{TAG_GENERALIZEDTIME, TAG_UTCTIME};
use yasna::{DERWriter, DERWriterSeq, Tag};

use super::crypto::SLOW_STEPS;
use super::encoding::decode_base64;
use super::keys::{self, Key};
use super::{Context, Function, Outcome, function};
use crate::go::time::{NANOS_PER_SECOND, Time, Zone};
use crate::value::Param::{self, Int, List, String as Text};
use crate::value::{Object, Str, Value};

const PAIR: Param = Param::Object("sprig.certificate");

pub(super) const FUNCTIONS: &[Function] = &[
    function("genCA", &[Text, Int], |context, args| {
        issue(context, &Request::authority(args), None, None)
    }),
    function("genCAWithKey", &[Text, Int, Text], |context, args| {
        issue(context, &Request::authority(args), args.get(2), None)
    }),
    function(
        "genSelfSignedCert",
        &[Text, List, List, Int],
        |context, args| issue(context, &Request::leaf(args)?, None, None),
    ),
    function(
        "genSelfSignedCertWithKey",
        &[Text, List, List, Int, Text],
        |context, args| issue(context, &Request::leaf(args)?, args.get(4), None),
    ),
    function(
        "genSignedCert",
        &[Text, List, List, Int, PAIR],
        |context, args| issue(context, &Request::leaf(args)?, None, args[4].downcast()),
    ),
    function(
        "genSignedCertWithKey",
        &[Text, List, List, Int, PAIR, Text],
        |context, args| {
            issue(
                context,
                &Request::leaf(args)?,
                args.get(5),
                args[4].downcast(),
            )
        },
    ),
    function("buildCustomCert", &[Text, Text], |context, args| {
        context.budget.spend(SLOW_STEPS / 50)?;
        let pair = Pair {
            certificate: decode_base64(args[0].as_bytes())
                .map_err(|_| "unable to decode base64 certificate")?
                .into(),
            key: decode_base64(args[1].as_bytes())
                .map_err(|_| "unable to decode base64 private key")?
                .into(),
        };
        Issuer::read(&pair)?;
        Ok(Value::object(pair))
    }),
];

/// A certificate and its key, in PEM.
struct Pair {
    certificate: Str,
    key: Str,
}

impl Object for Pair {
    fn type_name(&self) -> &'static str {
        PAIR.type_name()
    }

    fn fields(&self) -> Vec<(&'static str, Value)> {
        vec![
            ("Cert", self.certificate.clone().into()),
            ("Key", self.key.clone().into()),
        ]
    }
}

struct Request {
    common_name: Str,
    addresses: Vec<IpAddr>,
    hosts: Vec<Str>,
    days: i64,
    is_authority: bool,
}

impl Request {
    fn authority(args: &[Value]) -> Self {
        Self {
            common_name: args[0].to_str(),
            addresses: Vec::new(),
            hosts: Vec::new(),
            days: args[1].as_int(),
            is_authority: true,
        }
    }

    fn leaf(args: &[Value]) -> Outcome<Self> {
        let strings = |list: &Value, complaint: &str| -> Outcome<Vec<Str>> {
            let string = |item: &Value| match item {
                Value::String(text) => Ok(text.clone()),
                _ => Err(format!("{complaint}: {item:?} is not a string")),
            };
            list.to_list()
                .as_deref()
                .unwrap_or_default()
                .iter()
                .map(string)
                .collect()
        };
        let address = |text: &Str| {
            text.to_str_lossy()
                .parse::<IpAddr>()
                .map(|ip| ip.to_canonical())
                .map_err(|_| format!("error parsing ip: {text}"))
        };
        Ok(Self {
            common_name: args[0].to_str(),
            addresses: strings(&args[1], "error parsing ip")?
                .iter()
                .map(address)
                .collect::<Outcome<_>>()?,
            hosts: strings(&args[2], "error processing alternate dns name")?,
            days: args[3].as_int(),
            is_authority: false,
        })
    }
}

struct Issuer {
    name: Vec<u8>,
    key_id: Option<Vec<u8>>,
    public_der: Vec<u8>,
    key: Key,
}

impl Issuer {
    fn read(pair: &Pair) -> Outcome<Self> {
        let block = pem::parse(&*pair.certificate).map_err(|_| "unable to decode certificate")?;
        let (_, certificate) = X509Certificate::from_der(block.contents())
            .map_err(|error| format!("error parsing certificate: {error}"))?;
        let key_id = certificate.extensions().iter().find_map(|extension| {
            match extension.parsed_extension() {
                ParsedExtension::SubjectKeyIdentifier(id) => Some(id.0.to_vec()),
                _ => None,
            }
        });
        Ok(Self {
            name: certificate.subject().as_raw().to_vec(),
            key_id,
            public_der: certificate.public_key().raw.to_vec(),
            key: Key::from_pem(&pair.key)
                .map_err(|cause| format!("error parsing private key: {cause}"))?,
        })
    }
}

/// Without a key, a new one is made. Without an authority, the certificate signs itself.
fn issue(
    context: &mut Context<'_>,
    request: &Request,
    key: Option<&Value>,
    authority: Option<&Pair>,
) -> Outcome {
    context.budget.spend(SLOW_STEPS)?;
    let key = match key {
        Some(text) => Key::from_pem(text.as_bytes())
            .map_err(|cause| format!("parsing private key: {cause}"))?,
        None => Key::generate_rsa(2048)?,
    };
    let issuer = authority.map(Issuer::read).transpose()?;
    let der = sign(request, &key, issuer.as_ref())
        .map_err(|cause| format!("error creating certificate: {cause}"))?;
    Ok(Value::object(Pair {
        certificate: keys::to_pem("CERTIFICATE", &der).into(),
        key: key.to_pem()?.into(),
    }))
}

fn sign(request: &Request, key: &Key, issuer: Option<&Issuer>) -> Outcome<Vec<u8>> {
    if let Some(host) = request.hosts.iter().find(|host| !host.is_ascii()) {
        return Err(format!("x509: {host:?} cannot be encoded as an IA5String"));
    }
    if let Some(issuer) = issuer
        && issuer.key.public_der()? != issuer.public_der
    {
        return Err("x509: provided PrivateKey doesn't match parent's PublicKey".to_owned());
    }
    let subject = distinguished_name(
        str::from_utf8(&request.common_name).map_err(|_| "asn1: string not valid UTF-8")?,
    );
    let (signer, issuer_name) =
        issuer.map_or((key, &subject), |issuer| (&issuer.key, &issuer.name));
    let issuer_key_id = issuer
        .filter(|issuer| issuer.name != subject)
        .and_then(|issuer| issuer.key_id.as_deref());
    let (public_der, algorithm) = (key.public_der()?, signer.signature_algorithm());
    let now = Time::now().in_zone(Zone::Utc);
    let expiry = now.plus(request.days.wrapping_mul(86_400 * NANOS_PER_SECOND));

    let body = sequence(|fields| {
        fields
            .next()
            .write_tagged(Tag::context(0), |version| version.write_u8(2));
        fields
            .next()
            .write_bigint_bytes(&rand::random::<[u8; 16]>(), true);
        fields.next().write_der(&algorithm);
        fields.next().write_der(issuer_name);
        fields.next().write_sequence(|validity| {
            write_time(validity.next(), &now);
            write_time(validity.next(), &expiry);
        });
        fields.next().write_der(&subject);
        fields.next().write_der(&public_der);
        fields.next().write_tagged(Tag::context(3), |writer| {
            writer
                .write_sequence(|list| write_extensions(list, request, &public_der, issuer_key_id));
        });
    });
    let signature = signer.sign(&body)?;
    Ok(sequence(|fields| {
        fields.next().write_der(&body);
        fields.next().write_der(&algorithm);
        fields
            .next()
            .write_bitvec_bytes(&signature, 8 * signature.len());
    }))
}

fn sequence(write: impl FnOnce(&mut DERWriterSeq<'_>)) -> Vec<u8> {
    yasna::construct_der(|writer| writer.write_sequence(write))
}

fn write_identifier(writer: DERWriter<'_>, numbers: &[u64]) {
    writer.write_oid(&ObjectIdentifier::from_slice(numbers));
}

fn write_implicit(writer: DERWriter<'_>, tag: u64, bytes: &[u8]) {
    writer.write_tagged_implicit(Tag::context(tag), |writer| writer.write_bytes(bytes));
}

fn distinguished_name(common_name: &str) -> Vec<u8> {
    if common_name.is_empty() {
        return sequence(|_| {});
    }
    let attribute = sequence(|fields| {
        write_identifier(fields.next(), &[2, 5, 4, 3]);
        let is_printable = common_name
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || " '()+,-./:=?".contains(c));
        let tag = if is_printable {
            yasna::tags::TAG_PRINTABLESTRING
        } else {
            yasna::tags::TAG_UTF8STRING
        };
        fields
            .next()
            .write_tagged_der(&TaggedDerValue::from_tag_and_bytes(tag, common_name.into()));
    });
    sequence(|names| {
        names
            .next()
            .write_set(|set| set.next().write_der(&attribute));
    })
}

fn write_time(writer: DERWriter<'_>, time: &Time) {
    let full = time.format(b"20060102150405Z");
    let has_short_year = (&b"1950"[..]..&b"2050"[..]).contains(&&full[..4]);
    let (tag, text) = if has_short_year {
        (TAG_UTCTIME, full[2..].to_vec())
    } else {
        (TAG_GENERALIZEDTIME, full)
    };
    writer.write_tagged_der(&TaggedDerValue::from_tag_and_bytes(tag, text));
}

fn write_extensions(
    list: &mut DERWriterSeq<'_>,
    request: &Request,
    public_der: &[u8],
    issuer_key_id: Option<&[u8]>,
) {
    const KEY_USAGE: u64 = 15;
    const EXTENDED_KEY_USAGE: u64 = 37;
    const BASIC_CONSTRAINTS: u64 = 19;
    const SUBJECT_KEY_ID: u64 = 14;
    const AUTHORITY_KEY_ID: u64 = 35;
    const ALTERNATIVE_NAMES: u64 = 17;
    let mut add = |number, is_critical, value: Vec<u8>| {
        list.next().write_sequence(|fields| {
            write_identifier(fields.next(), &[2, 5, 29, number]);
            if is_critical {
                fields.next().write_bool(true);
            }
            fields.next().write_bytes(&value);
        });
    };

    // Digital signature and key encipherment, and for an authority certificate signing.
    let (usage, bits) = if request.is_authority {
        (0b1010_0100, 6)
    } else {
        (0b1010_0000, 3)
    };
    add(
        KEY_USAGE,
        true,
        yasna::construct_der(|writer| writer.write_bitvec_bytes(&[usage], bits)),
    );
    let server_and_client = sequence(|purposes| {
        write_identifier(purposes.next(), &[1, 3, 6, 1, 5, 5, 7, 3, 1]);
        write_identifier(purposes.next(), &[1, 3, 6, 1, 5, 5, 7, 3, 2]);
    });
    add(EXTENDED_KEY_USAGE, false, server_and_client);
    let constraints = sequence(|fields| {
        if request.is_authority {
            fields.next().write_bool(true);
        }
    });
    add(BASIC_CONSTRAINTS, true, constraints);
    if request.is_authority
        && let Ok((_, public)) = SubjectPublicKeyInfo::from_der(public_der)
    {
        let digest = Sha256::digest(&public.subject_public_key.data);
        add(
            SUBJECT_KEY_ID,
            false,
            yasna::construct_der(|writer| writer.write_bytes(&digest[..20])),
        );
    }
    if let Some(id) = issuer_key_id {
        add(
            AUTHORITY_KEY_ID,
            false,
            sequence(|fields| write_implicit(fields.next(), 0, id)),
        );
    }
    if !request.hosts.is_empty() || !request.addresses.is_empty() {
        add(
            ALTERNATIVE_NAMES,
            request.common_name.is_empty(),
            alternative_names(request),
        );
    }
}

fn alternative_names(request: &Request) -> Vec<u8> {
    sequence(|names| {
        for host in &request.hosts {
            write_implicit(names.next(), 2, host);
        }
        for address in &request.addresses {
            match address {
                IpAddr::V4(address) => write_implicit(names.next(), 7, &address.octets()),
                IpAddr::V6(address) => write_implicit(names.next(), 7, &address.octets()),
            }
        }
    })
}
