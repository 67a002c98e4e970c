//! The digests in a HelmRelease's `status.history`, byte for byte as helm-controller makes them.

use pinnace_format::yaml;
use serde::Serialize;
use serde_json::{Number, Value};

use crate::{Algorithm, Digest, Hook, Info, Map, Metadata, Release};

/// What Flux observes of a record, in its order.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Observation<'a> {
    name: &'a str,
    version: u64,
    info: Info,
    chart_metadata: Metadata,
    config: Option<Value>,
    manifest: &'a str,
    hooks: Option<Vec<Hook>>,
    namespace: &'a str,
    #[serde(skip_serializing_if = "str::is_empty")]
    oci_digest: &'a str,
}

impl<C: AsRef<Metadata>> Release<C> {
    /// The digest by which Flux knows that a record is still the one that it wrote.
    ///
    /// Test hooks are left out, so that running `helm test` changes nothing.
    #[expect(
        clippy::missing_panics_doc,
        reason = "strings, numbers and JSON values always serialise"
    )]
    pub fn digest(&self, algorithm: Algorithm, oci_digest: &str) -> Digest {
        let mut info = self.info.clone();
        info.unknown.clear();
        let mut chart_metadata = self.chart.as_ref().clone();
        chart_metadata.unknown.clear();
        let mut hooks: Vec<_> = self
            .hooks
            .iter()
            .filter(|hook| !hook.is_test())
            .cloned()
            .collect();
        for hook in &mut hooks {
            hook.unknown.clear();
        }
        let observation = Observation {
            name: &self.name,
            version: self.version,
            info,
            chart_metadata,
            // Flux hashes what Go's decoder gives it, in which every number is a float.
            config: (!self.config.is_empty()).then(|| with_floats(&self.config, |_| true)),
            manifest: &self.manifest,
            hooks: (!hooks.is_empty()).then_some(hooks),
            namespace: &self.namespace,
            oci_digest,
        };
        Digest::of_json(algorithm, &observation).expect("a record is JSON")
    }
}

/// The digest of a release's values, whether they come from its spec or from its record.
pub fn config_digest(algorithm: Algorithm, values: &Map) -> Digest {
    let values = with_floats(values, is_printed_float);
    // Values past the YAML writer's limits fit no record either, but must still differ from others.
    let text = yaml::to_digest_form(&values).unwrap_or_else(|_| values.to_string());
    Digest::of(algorithm, text.as_bytes())
}

/// What `v2beta1` kept in `status.lastAttemptedValuesChecksum`.
pub fn legacy_values_checksum(values: &Map) -> String {
    config_digest(Algorithm::Sha1, values).hex().to_owned()
}

/// Go stores a large float as its shortest digits padded with zeros, which reads as another integer
/// than the float's own value. An integer with any other digits was an integer in the spec, too.
fn is_printed_float(number: &Number) -> bool {
    let float = number.as_f64().unwrap_or_default();
    float.abs() >= 2f64.powi(53) && float.to_string() == number.to_string()
}

fn with_floats(values: &Map, chosen: fn(&Number) -> bool) -> Value {
    fn convert(value: &mut Value, chosen: fn(&Number) -> bool) {
        match value {
            Value::Number(number) if chosen(number) => *value = number.as_f64().into(),
            Value::Array(items) => items.iter_mut().for_each(|item| convert(item, chosen)),
            Value::Object(map) => map.values_mut().for_each(|item| convert(item, chosen)),
            _ => {}
        }
    }
    let mut values = Value::Object(values.clone());
    convert(&mut values, chosen);
    values
}
