//! Sprig's functions for paths and URLs. The `os` ones are as on Linux, where runners run.

use super::{Function, Outcome, function, nil_dereference};
use crate::go::url::Url;
use crate::value::Param::{self, String as Text};
use crate::value::{Map, Value};

pub(super) const FUNCTIONS: &[Function] = &[
    function("base osBase", &[Text], |_, args| {
        Ok(base(args[0].as_bytes()).into())
    }),
    function("dir osDir", &[Text], |_, args| {
        Ok(clean(split_last(args[0].as_bytes()).0).into())
    }),
    function("clean osClean", &[Text], |_, args| {
        Ok(clean(args[0].as_bytes()).into())
    }),
    function("ext osExt", &[Text], |_, args| {
        let name = split_last(args[0].as_bytes()).1;
        Ok(name[memchr::memrchr(b'.', name).unwrap_or(name.len())..].into())
    }),
    function("isAbs osIsAbs", &[Text], |_, args| {
        Ok(args[0].as_bytes().starts_with(b"/").into())
    }),
    function("urlParse", &[Text], |_, args| parse_url(args[0].as_bytes())),
    function("urlJoin", &[Param::Map], |_, args| {
        join_url(&args[0].to_plain_map())
    }),
];

/// The path up to and including its last slash, and the rest.
fn split_last(path: &[u8]) -> (&[u8], &[u8]) {
    path.split_at(memchr::memrchr(b'/', path).map_or(0, |slash| slash + 1))
}

fn base(path: &[u8]) -> &[u8] {
    let fallback = if path.is_empty() { b"." } else { b"/" };
    path.rsplit(|&byte| byte == b'/')
        .find(|name| !name.is_empty())
        .unwrap_or(fallback)
}

fn clean(path: &[u8]) -> Vec<u8> {
    let is_absolute = path.starts_with(b"/");
    let mut names: Vec<&[u8]> = Vec::new();
    for name in path.split(|&byte| byte == b'/') {
        match name {
            b".." if names.last().is_some_and(|last| *last != b"..") => drop(names.pop()),
            b".." if is_absolute => {}
            b"" | b"." => {}
            _ => names.push(name),
        }
    }
    match names.join(&b'/') {
        joined if is_absolute => [b"/", &joined[..]].concat(),
        joined if joined.is_empty() => b".".to_vec(),
        joined => joined,
    }
}

fn parse_url(text: &[u8]) -> Outcome {
    let url = Url::parse(text).map_err(|cause| format!("unable to parse url: {cause}"))?;
    let parts = [
        ("scheme", &url.scheme[..]),
        ("userinfo", url.userinfo.as_deref().unwrap_or_default()),
        ("host", &url.host),
        ("hostname", url.hostname()),
        ("path", &url.path),
        ("query", &url.query),
        ("opaque", &url.opaque),
        ("fragment", &url.fragment),
    ];
    Ok(Value::Map(
        parts
            .into_iter()
            .map(|(key, part)| (key, part.into()))
            .collect(),
    ))
}

fn join_url(parts: &Map) -> Outcome {
    let part = |key: &str| match parts.get(key.as_bytes()) {
        None => Ok(Vec::new()),
        Some(Value::String(text)) => Ok(text.to_vec()),
        Some(Value::Nil) => Err(nil_dereference(key)),
        Some(other) => Err(format!(
            "unable to parse {key} key, must be of type string, but {} found",
            other.kind_name()
        )),
    };
    let mut url = Url {
        scheme: part("scheme")?,
        host: part("host")?,
        path: part("path")?,
        query: part("query")?,
        opaque: part("opaque")?,
        fragment: part("fragment")?,
        userinfo: None,
    };
    let userinfo = part("userinfo")?;
    if !userinfo.is_empty() {
        let parsed = Url::parse(&[b"proto://", &userinfo[..], b"@host"].concat());
        url.userinfo = parsed
            .map_err(|cause| format!("unable to parse userinfo in dict: {cause}"))?
            .userinfo;
    }
    Ok(url.to_bytes().into())
}
