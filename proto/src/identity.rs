//! Who a runner is. The manager signs this into the runner's certificate, so that a later
//! leader need not believe a pod's labels, which its tenant can edit.

use std::collections::BTreeMap;

use url::form_urlencoded;
use x509_parser::prelude::{FromDer, GeneralName, X509Certificate};

const URI_PREFIX: &str = "pinnace://runner?";

/// One runner, and the tenant that it works for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RunnerIdentity {
    /// Also the name of its pod, and of the Secret that an issued token is bound to.
    pub name: String,
    /// The namespace of the releases that it may work on.
    pub tenant: String,
    /// Its RunnerClass.
    pub class: String,
    /// Where it runs.
    pub place: Place,
    /// Its rights in the local cluster.
    pub grant: Grant,
}

/// Where a runner runs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Place {
    /// In a pod.
    Pod {
        /// The pod's namespace.
        namespace: String,
        /// The pod's UID; empty until the pod has been created.
        uid: String,
    },
    /// As a child of the manager.
    Process,
}

/// A runner's rights in the local cluster.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Grant {
    /// It works on a remote cluster.
    None,
    /// Those of its pod's service account.
    Mounted {
        /// The account's name.
        account: String,
    },
    /// Those of a service account whose tokens the manager hands it.
    Issued {
        /// The account's namespace.
        namespace: String,
        /// The account's name.
        account: String,
    },
}

/// The certificate does not name a runner.
#[derive(Debug, thiserror::Error)]
#[error("the certificate does not name a runner")]
pub struct IdentityError;

impl RunnerIdentity {
    /// The identity as a URI, for a certificate's subject alternative name.
    pub fn to_uri(&self) -> String {
        let mut query = form_urlencoded::Serializer::new(String::new());
        query.append_pair("name", &self.name);
        query.append_pair("tenant", &self.tenant);
        query.append_pair("class", &self.class);
        if let Place::Pod { namespace, uid } = &self.place {
            query.append_pair("pod", &format!("{namespace}/{uid}"));
        }
        match &self.grant {
            Grant::None => &mut query,
            Grant::Mounted { account } => query.append_pair("mounted", account),
            Grant::Issued { namespace, account } => {
                query.append_pair("issued", &format!("{namespace}/{account}"))
            }
        };
        format!("{URI_PREFIX}{}", query.finish())
    }

    /// Reads the identity from a DER certificate that TLS has already verified.
    pub fn from_certificate(der: &[u8]) -> Result<Self, IdentityError> {
        let (_, certificate) = X509Certificate::from_der(der).map_err(|_| IdentityError)?;
        let names = certificate.subject_alternative_name().ok().flatten();
        match names.map(|names| &names.value.general_names[..]) {
            Some([GeneralName::URI(uri)]) => Self::from_uri(uri).ok_or(IdentityError),
            _ => Err(IdentityError),
        }
    }

    fn from_uri(uri: &str) -> Option<Self> {
        let query = uri.strip_prefix(URI_PREFIX)?.as_bytes();
        let mut fields: BTreeMap<_, _> = form_urlencoded::parse(query).into_owned().collect();
        let pair = |text: &str| {
            let (first, second) = text.split_once('/')?;
            Some((first.to_owned(), second.to_owned()))
        };
        Some(Self {
            name: fields.remove("name")?,
            tenant: fields.remove("tenant")?,
            class: fields.remove("class")?,
            place: match fields.get("pod") {
                None => Place::Process,
                Some(pod) => pair(pod).map(|(namespace, uid)| Place::Pod { namespace, uid })?,
            },
            grant: match (fields.remove("mounted"), fields.get("issued")) {
                (None, None) => Grant::None,
                (Some(account), _) => Grant::Mounted { account },
                (_, Some(issued)) => {
                    pair(issued).map(|(namespace, account)| Grant::Issued { namespace, account })?
                }
            },
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_identity_survives_its_uri() {
        let pod = Place::Pod {
            namespace: "team".into(),
            uid: "1-2".into(),
        };
        let issued = Grant::Issued {
            namespace: "team".into(),
            account: "a&tenant=other".into(),
        };
        let account = "deployer".into();
        let mounted = Grant::Mounted { account };
        for place in [pod, Place::Process] {
            for grant in [Grant::None, mounted.clone(), issued.clone()] {
                let identity = RunnerIdentity {
                    name: "pinnace-runner-a".into(),
                    tenant: "team".into(),
                    class: "default".into(),
                    place: place.clone(),
                    grant,
                };
                assert_eq!(RunnerIdentity::from_uri(&identity.to_uri()), Some(identity));
            }
        }
    }

    #[test]
    fn other_uris_name_no_runner() {
        for uri in ["spiffe://cluster/ns/a", "pinnace://runner?name=a", ""] {
            assert_eq!(RunnerIdentity::from_uri(uri), None);
        }
    }
}
