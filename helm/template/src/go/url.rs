//! URLs as Go parses and prints them, which is by RFC 3986 and not as browsers do.

use std::net::Ipv6Addr;

use super::quote::quoted;

/// The pieces of a URL. All but the query and the opaque part are unescaped.
#[derive(Default)]
pub(crate) struct Url {
    pub scheme: Vec<u8>,
    pub opaque: Vec<u8>,
    /// Escaped in the canonical way.
    pub userinfo: Option<Vec<u8>>,
    pub host: Vec<u8>,
    pub path: Vec<u8>,
    pub query: Vec<u8>,
    pub fragment: Vec<u8>,
}

// The punctuation that each part may hold unescaped, besides `-._~`.
const IN_HOST: &[u8] = b"!$&'()*+,;=:[]<>\"";
const IN_USERINFO: &[u8] = b"$&+,;=";
const IN_PATH: &[u8] = b"$&+,/:;=@";
const IN_FRAGMENT: &[u8] = b"$&+,/:;=?@!()*";

impl Url {
    pub fn parse(text: &[u8]) -> Result<Self, String> {
        let failed = |text, cause| format!("parse {}: {cause}", quoted(text));
        let (main, fragment) = cut(text, b'#');
        let mut url = Self::parse_main(main).map_err(|cause| failed(main, cause))?;
        url.fragment =
            unescape(fragment.unwrap_or_default()).map_err(|cause| failed(text, cause))?;
        Ok(url)
    }

    fn parse_main(text: &[u8]) -> Result<Self, String> {
        if text.iter().any(u8::is_ascii_control) {
            return Err("net/url: invalid control character in URL".to_owned());
        }
        let (scheme, rest) = match cut(text, b':') {
            ([], Some(_)) => return Err("missing protocol scheme".to_owned()),
            (scheme, Some(rest)) if is_scheme(scheme) => (scheme, rest),
            _ => (&[][..], text),
        };
        let (mut rest, query) = cut(rest, b'?');
        let query = query.unwrap_or_default().to_vec();
        let mut url = Self {
            scheme: scheme.to_ascii_lowercase(),
            query,
            ..Self::default()
        };
        if !scheme.is_empty() && !rest.starts_with(b"/") {
            url.opaque = rest.to_vec();
            return Ok(url);
        }
        if cut(rest, b'/').0.contains(&b':') {
            return Err("first path segment in URL cannot contain colon".to_owned());
        }
        if rest.starts_with(b"//") && !(scheme.is_empty() && rest.starts_with(b"///")) {
            let authority = cut(&rest[2..], b'/').0;
            rest = &rest[2 + authority.len()..];
            let at = memchr::memrchr(b'@', authority);
            let is_web = matches!(&url.scheme[..], b"http" | b"https");
            url.host = parse_host(&authority[at.map_or(0, |at| at + 1)..], is_web)?;
            url.userinfo = at.map(|at| parse_userinfo(&authority[..at])).transpose()?;
        }
        url.path = unescape(rest)?;
        Ok(url)
    }

    /// The host without its port or brackets.
    pub fn hostname(&self) -> &[u8] {
        let colon = memchr::memrchr(b':', &self.host).filter(|&colon| is_port(&self.host[colon..]));
        match &self.host[..colon.unwrap_or(self.host.len())] {
            [b'[', address @ .., b']'] => address,
            name => name,
        }
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let mut out = self.scheme.clone();
        if !out.is_empty() {
            out.push(b':');
        }
        if self.opaque.is_empty() {
            self.write_location(&mut out);
        }
        out.extend_from_slice(&self.opaque);
        for (mark, part) in [
            (b'?', &self.query),
            (b'#', &escape(&self.fragment, IN_FRAGMENT)),
        ] {
            if !part.is_empty() {
                out.push(mark);
                out.extend_from_slice(part);
            }
        }
        out
    }

    fn write_location(&self, out: &mut Vec<u8>) {
        let has_authority = !self.host.is_empty() || self.userinfo.is_some();
        if has_authority || !(self.scheme.is_empty() || self.path.is_empty()) {
            out.extend_from_slice(b"//");
        }
        if let Some(userinfo) = &self.userinfo {
            out.extend_from_slice(userinfo);
            out.push(b'@');
        }
        out.extend(escape(&self.host, IN_HOST));
        if !self.host.is_empty() && self.path.first().is_some_and(|&first| first != b'/') {
            out.push(b'/');
        }
        if out.is_empty() && cut(&self.path, b'/').0.contains(&b':') {
            out.extend_from_slice(b"./");
        }
        out.extend(escape(
            &self.path,
            if self.path == b"*" { b"*" } else { IN_PATH },
        ));
    }
}

/// Escapes `text` for a query, where a space is a `+`.
pub(crate) fn escape_query(text: &[u8]) -> Vec<u8> {
    escape(text, b" ")
        .into_iter()
        .map(|byte| if byte == b' ' { b'+' } else { byte })
        .collect()
}

fn cut(text: &[u8], separator: u8) -> (&[u8], Option<&[u8]>) {
    memchr::memchr(separator, text).map_or((text, None), |at| (&text[..at], Some(&text[at + 1..])))
}

fn is_scheme(text: &[u8]) -> bool {
    text[0].is_ascii_alphabetic()
        && text
            .iter()
            .all(|byte| byte.is_ascii_alphanumeric() || b"+-.".contains(byte))
}

fn is_port(text: &[u8]) -> bool {
    text.split_first()
        .is_none_or(|(colon, digits)| *colon == b':' && digits.iter().all(u8::is_ascii_digit))
}

fn is_allowed(byte: u8, punctuation: &[u8]) -> bool {
    byte.is_ascii_alphanumeric() || b"-._~".contains(&byte) || punctuation.contains(&byte)
}

fn parse_userinfo(text: &[u8]) -> Result<Vec<u8>, String> {
    if !text.iter().all(|&byte| is_allowed(byte, b":!$&'()*+,;=%@")) {
        return Err("net/url: invalid userinfo".to_owned());
    }
    let parts = text
        .splitn(2, |&byte| byte == b':')
        .map(|part| Ok(escape(&unescape(part)?, IN_USERINFO)));
    Ok(parts.collect::<Result<Vec<_>, String>>()?.join(&b':'))
}

/// Only schemes other than the web's may list several `host:port`s, as database URLs do.
fn parse_host(host: &[u8], is_web: bool) -> Result<Vec<u8>, String> {
    let is_bracketed = match memchr::memrchr(b'[', host) {
        Some(1..) => return Err("invalid IP-literal".to_owned()),
        bracket => bracket.is_some(),
    };
    let port_start = if is_bracketed {
        Some(memchr::memrchr(b']', host).ok_or("missing ']' in host")? + 1)
    } else if is_web {
        memchr::memchr(b':', host)
    } else {
        memchr::memrchr(b':', host)
    };
    let (name, port) = host.split_at(port_start.unwrap_or(host.len()));
    if !is_port(port) {
        return Err(format!("invalid port {} after host", quoted(port)));
    }
    let zone_start = memchr::memmem::find(name, b"%25")
        .filter(|_| is_bracketed)
        .unwrap_or(name.len());
    for (position, &byte) in name.iter().enumerate() {
        let sequence = &name[position..name.len().min(position + 3)];
        if byte == b'%'
            && position < zone_start
            && unescape(sequence)?.is_ascii()
            && sequence != b"%25"
        {
            return Err(invalid_escape(sequence));
        }
        if byte != b'%' && byte.is_ascii() && !is_allowed(byte, IN_HOST) {
            return Err(format!(
                "invalid character {} in host name",
                quoted(&[byte])
            ));
        }
    }
    if is_bracketed {
        let address = String::from_utf8_lossy(&name[1..zone_start.min(name.len() - 1)]);
        address
            .parse::<Ipv6Addr>()
            .map_err(|_| "invalid host: invalid IP-literal")?;
    }
    unescape(host)
}

fn escape(text: &[u8], punctuation: &[u8]) -> Vec<u8> {
    let mut out = Vec::with_capacity(text.len());
    for &byte in text {
        if is_allowed(byte, punctuation) {
            out.push(byte);
        } else {
            out.extend(format!("%{byte:02X}").bytes());
        }
    }
    out
}

fn unescape(mut text: &[u8]) -> Result<Vec<u8>, String> {
    let mut out = Vec::with_capacity(text.len());
    while let Some(percent) = memchr::memchr(b'%', text) {
        let (sequence, rest) = text[percent..].split_at((text.len() - percent).min(3));
        let mut byte = [0];
        hex::decode_to_slice(&sequence[1..], &mut byte).map_err(|_| invalid_escape(sequence))?;
        out.extend_from_slice(&text[..percent]);
        out.extend(byte);
        text = rest;
    }
    out.extend_from_slice(text);
    Ok(out)
}

fn invalid_escape(sequence: &[u8]) -> String {
    format!("invalid URL escape {}", quoted(sequence))
}
