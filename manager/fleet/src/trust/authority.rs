//! One CA, and the certificates that it signs. None is valid as both client and server.

use std::time::Duration;

use pinnace_proto::{
    RunnerIdentity,
    tls::{KeyedCertificate, MANAGER_NAME},
};
use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, Error, ExtendedKeyUsagePurpose,
    IsCa, Issuer, KeyPair, KeyUsagePurpose, PublicKeyData, SanType, SubjectPublicKeyInfo,
};
use serde::{Deserialize, Serialize};
use x509_parser::pem::parse_x509_pem;

const LIFETIME: Duration = Duration::from_hours(90 * 24);
/// The manager's certificate is made anew far more often than this.
const MANAGER_LIFETIME: Duration = Duration::from_hours(24);
/// Certificates are valid from a little before now, for nodes whose clocks are behind.
const CLOCK_SKEW: Duration = Duration::from_mins(5);

/// A CA's certificate and key, as PEM.
#[derive(Clone, Deserialize, PartialEq, Serialize)]
pub(crate) struct CertificateAuthority {
    pub(super) certificate: String,
    pub(super) key: String,
}

/// In Unix seconds.
pub(super) struct Validity {
    pub from: i64,
    pub until: i64,
}

impl CertificateAuthority {
    pub fn generate(now: i64) -> Result<Self, Error> {
        let name = format!("Pinnace runner CA {:08x}", rand::random::<u32>());
        let mut params = params(&name, LIFETIME, now);
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        let key = KeyPair::generate()?;
        Ok(Self {
            certificate: params.self_signed(&key)?.pem(),
            key: key.serialize_pem(),
        })
    }

    /// Checks that this can sign, and says what is wrong otherwise.
    pub(super) fn validity(&self) -> Result<Validity, String> {
        let (_, pem) = parse_x509_pem(self.certificate.as_bytes())
            .map_err(|_| "tls.crt is not a PEM certificate")?;
        let certificate = pem.parse_x509().map_err(|it| format!("tls.crt: {it}"))?;
        let key = KeyPair::from_pem(&self.key).map_err(|error| format!("tls.key: {error}"))?;
        if !certificate.is_ca() {
            return Err("tls.crt is not a CA certificate".into());
        }
        if *certificate.public_key().subject_public_key.data != *key.public_key_raw() {
            return Err("tls.key is not the key of tls.crt".into());
        }
        Ok(Validity {
            from: certificate.validity().not_before.timestamp(),
            until: certificate.validity().not_after.timestamp(),
        })
    }

    /// Without the rest of its chain: whatever else a company's root has signed is no runner.
    pub(super) fn certificate_pem(&self) -> String {
        const END: &str = "-----END CERTIFICATE-----";
        let first = self.certificate.split_inclusive(END).next();
        format!("{}\n", first.unwrap_or_default())
    }

    pub(super) fn certify_manager(&self, now: i64) -> Result<KeyedCertificate, Error> {
        let mut params = params(MANAGER_NAME, MANAGER_LIFETIME, now);
        params.subject_alt_names = vec![SanType::DnsName(MANAGER_NAME.try_into()?)];
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        let key = KeyPair::generate()?;
        Ok(KeyedCertificate {
            certificate: params.signed_by(&key, &self.issuer()?)?.into(),
            key: key.into(),
        })
    }

    pub fn certify_runner(
        &self,
        runner: &RunnerIdentity,
        public_key: &[u8],
        lifetime: Duration,
        now: i64,
    ) -> Result<Vec<u8>, Error> {
        let mut params = params(&runner.name, lifetime, now);
        params.subject_alt_names = vec![SanType::URI(runner.to_uri().try_into()?)];
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ClientAuth];
        self.sign(&params, &SubjectPublicKeyInfo::from_der(public_key)?)
    }

    fn sign(&self, params: &CertificateParams, key: &impl PublicKeyData) -> Result<Vec<u8>, Error> {
        Ok(params.signed_by(key, &self.issuer()?)?.der().to_vec())
    }

    fn issuer(&self) -> Result<Issuer<'static, KeyPair>, Error> {
        Issuer::from_ca_cert_pem(&self.certificate_pem(), KeyPair::from_pem(&self.key)?)
    }
}

fn params(name: &str, lifetime: Duration, now: i64) -> CertificateParams {
    let now = rcgen::date_time_ymd(1970, 1, 1) + Duration::from_secs(now.unsigned_abs());
    let mut params = CertificateParams::default();
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::CommonName, name);
    params.not_before = now - CLOCK_SKEW;
    params.not_after = now + lifetime;
    params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
    params
}
