//! The outside world, as far as templates can ask about it.

/// Answers `lookup` and `getHostByName`. Errors are messages for the chart's user.
pub trait Host {
    /// One object, or a list of them if `name` is empty; `None` if there is no such thing.
    fn lookup(
        &self,
        api_version: &str,
        kind: &str,
        namespace: &str,
        name: &str,
    ) -> Result<Option<serde_json::Value>, String>;

    /// An address of `host`, or an empty string if DNS is not enabled.
    fn resolve(&self, host: &str) -> Result<String, String>;
}

/// A host with no cluster and no DNS, as for `helm template`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Offline;

impl Host for Offline {
    fn lookup(
        &self,
        _: &str,
        _: &str,
        _: &str,
        _: &str,
    ) -> Result<Option<serde_json::Value>, String> {
        Ok(None)
    }

    fn resolve(&self, _: &str) -> Result<String, String> {
        Ok(String::new())
    }
}
