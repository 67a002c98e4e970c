//! `.Capabilities`. These are Go structs in Helm, so they print and serialise as structs.

use pinnace_template::{List, ListKind, Object, Param, Str, Value};

use crate::{Capabilities, KubeVersion};

pub(super) fn value(capabilities: &Capabilities) -> Value {
    let api_versions = capabilities
        .api_versions
        .iter()
        .map(|version| Value::from(version.as_str()));
    Value::object(Root {
        kube_version: Value::object(capabilities.kube_version.clone()),
        api_versions: Value::object(ApiVersions(List::of(ListKind::Strings, api_versions))),
    })
}

#[derive(Clone)]
struct Root {
    kube_version: Value,
    api_versions: Value,
}

impl Object for Root {
    fn type_name(&self) -> &'static str {
        "*common.Capabilities"
    }

    fn fields(&self) -> Vec<(&'static str, Value)> {
        vec![
            ("KubeVersion", self.kube_version.clone()),
            ("APIVersions", self.api_versions.clone()),
            ("HelmVersion", Value::object(HelmVersion)),
        ]
    }

    fn method(&self, name: &[u8]) -> Option<&'static [Param]> {
        (name == b"Copy").then_some(&[])
    }

    fn call(&self, _: &[u8], _: &[Value]) -> Result<Value, String> {
        Ok(Value::object(self.clone()))
    }
}

impl Object for KubeVersion {
    fn type_name(&self) -> &'static str {
        "common.KubeVersion"
    }

    fn fields(&self) -> Vec<(&'static str, Value)> {
        vec![
            ("Version", self.version.as_str().into()),
            ("normalizedVersion", self.normalized.as_str().into()),
            ("Major", self.major.as_str().into()),
            ("Minor", self.minor.as_str().into()),
        ]
    }

    fn method(&self, name: &[u8]) -> Option<&'static [Param]> {
        matches!(name, b"GitVersion" | b"String").then_some(&[])
    }

    fn call(&self, name: &[u8], _: &[Value]) -> Result<Value, String> {
        Ok(if name == b"String" {
            self.comparable()
        } else {
            &self.version
        }
        .into())
    }

    fn addressed_string(&self) -> Option<Str> {
        Some(self.comparable().into())
    }
}

struct ApiVersions(List);

impl Object for ApiVersions {
    fn type_name(&self) -> &'static str {
        "common.VersionSet"
    }

    fn contents(&self) -> Option<Value> {
        Some(self.0.clone().into())
    }

    fn method(&self, name: &[u8]) -> Option<&'static [Param]> {
        (name == b"Has").then_some(&[Param::String])
    }

    fn call(&self, _: &[u8], args: &[Value]) -> Result<Value, String> {
        let wanted = args.first().map(Value::as_bytes);
        Ok(self
            .0
            .iter()
            .any(|version| Some(version.as_bytes()) == wanted)
            .into())
    }
}

/// The Helm release that rendering follows. Charts compare its version and test for its fields.
struct HelmVersion;

/// Each field's Go name, JSON name and value.
const HELM_VERSION: [(&str, &str, &str); 5] = [
    ("Version", "version", "v4.2.0"),
    ("GitCommit", "git_commit", ""),
    ("GitTreeState", "git_tree_state", "clean"),
    ("GoVersion", "go_version", "go1.26.3"),
    ("KubeClientVersion", "kube_client_version", "v1.36"),
];

impl Object for HelmVersion {
    fn type_name(&self) -> &'static str {
        "version.BuildInfo"
    }

    fn fields(&self) -> Vec<(&'static str, Value)> {
        HELM_VERSION
            .map(|(name, _, value)| (name, value.into()))
            .into()
    }

    fn json_name(&self, field: &'static str, value: &Value) -> Option<&'static str> {
        let (_, json_name, _) = HELM_VERSION.iter().find(|(name, ..)| *name == field)?;
        (!value.as_bytes().is_empty()).then_some(json_name)
    }
}
