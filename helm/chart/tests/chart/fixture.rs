//! Builds chart archives in memory and renders them.

use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;
use pinnace_chart::{
    BoxError, Capabilities, Chart, Offline, PostRender, ReleaseInfo, RenderError, RenderOptions,
    Rendered, Resolved, SchemaResolver, Values,
};

pub fn chart_file(name: &str, more: &str) -> String {
    format!("apiVersion: v2\nname: {name}\nversion: 1.0.0\n{more}")
}

/// A tar entry whose name is not checked.
pub fn entry(name: &str, kind: tar::EntryType, data: &[u8]) -> Vec<u8> {
    let mut header = tar::Header::new_gnu();
    header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
    header.set_entry_type(kind);
    header.set_size(data.len() as u64);
    header.set_mtime(1_700_000_000);
    header.set_cksum();
    let mut bytes = [header.as_bytes(), data].concat();
    bytes.resize(bytes.len().next_multiple_of(512), 0);
    bytes
}

/// Gzip members may be joined, so a large archive can repeat one.
pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

/// The files below a top folder, as `helm package` lays them out.
pub fn archive<D: AsRef<[u8]>>(files: &[(&str, D)]) -> Vec<u8> {
    let file = |(name, data): &(&str, D)| {
        entry(
            &format!("top/{name}"),
            tar::EntryType::Regular,
            data.as_ref(),
        )
    };
    gzip(&files.iter().flat_map(file).collect::<Vec<_>>())
}

pub fn load(files: &[(&str, &str)]) -> Chart {
    Chart::from_archive(&archive(files)).unwrap()
}

pub fn values(yaml: &str) -> Values {
    pinnace_format::values::from_yaml(yaml.as_bytes()).unwrap()
}

/// Answers every URL from a function.
pub struct Resolver(pub fn(&str) -> Result<String, BoxError>);

impl SchemaResolver for Resolver {
    fn fetch(&self, url: &str) -> Result<Vec<u8>, BoxError> {
        self.0(url).map(String::into_bytes)
    }
}

pub const NO_NETWORK: Resolver = Resolver(|_| Err("no network".into()));

pub fn render_with(
    resolved: &Resolved,
    remote: &Resolver,
    post_render: Option<PostRender<'_>>,
) -> Result<Rendered, RenderError> {
    resolved.render(RenderOptions {
        release: &ReleaseInfo {
            name: "t".into(),
            namespace: "ns".into(),
            revision: 1,
            is_upgrade: false,
        },
        capabilities: &Capabilities::default(),
        host: &Offline,
        schemas: Some(remote),
        post_render,
    })
}

pub fn render(chart: &Chart, yaml: &str) -> Result<Rendered, RenderError> {
    render_with(&chart.resolve(values(yaml), None)?, &NO_NETWORK, None)
}

#[track_caller]
pub fn assert_refused<T>(result: Result<T, impl std::fmt::Display>, text: &str) {
    let message = result.err().map(|error| error.to_string());
    assert!(
        message
            .as_ref()
            .is_some_and(|message| message.contains(text)),
        "wanted {text:?}, got {message:?}"
    );
}
