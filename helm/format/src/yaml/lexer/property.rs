//! Anchors, aliases, tags and directives.

use super::{Kind, Lexer, is_blank, is_separator};
use crate::yaml::error::Error;
use crate::yaml::tape::Span;

/// Every tag repeats its prefix, so a long one would multiply the input.
const MAX_TAG_PREFIX: usize = 256;

impl<'s> Lexer<'s> {
    pub(super) fn anchor(&mut self, kind: Kind) -> Result<(), Error> {
        let offset = self.at;
        self.at += 1;
        let name = self.take_while(is_name);
        if name.is_empty() || !(is_separator(self.byte(0)) || b"?:,]}%@`".contains(&self.byte(0))) {
            return Err(self.fail("did not find expected alphabetic or numeric character"));
        }
        self.push(kind, offset, Span::raw(offset + 1..self.at));
        Ok(())
    }

    pub(super) fn tag(&mut self) -> Result<(), Error> {
        let offset = self.at;
        let (handle, suffix) = if self.byte(1) == b'<' {
            self.at += 2;
            let verbatim = self.uri()?;
            self.expect(|byte| byte == b'>', "did not find the expected '>'")?;
            self.at += 1;
            ("", verbatim)
        } else if let Some(handle) = self.named_handle() {
            (handle, self.uri()?)
        } else {
            self.at += 1;
            if is_uri(self.byte(0)) {
                ("!", self.uri()?)
            } else {
                ("", "!".to_owned())
            }
        };
        self.push_pair(Kind::Tag, offset, handle, &suffix)
    }

    pub(super) fn directive(&mut self) -> Result<(), Error> {
        let offset = self.at;
        self.at += 1;
        self.expect(is_name, "could not find expected directive name")?;
        let name = self.take_while(is_name);
        self.expect(is_separator, "found unexpected non-alphabetical character")?;
        self.take_while(is_blank);
        match name {
            "YAML" => {
                let major = self.version_number()?;
                self.expect(
                    |byte| byte == b'.',
                    "did not find expected digit or '.' character",
                )?;
                self.at += 1;
                let supported = (major, self.version_number()?) == (1, 1);
                self.push(Kind::Version(supported), offset, Span::default());
            }
            "TAG" => self.tag_directive(offset)?,
            _ => return Err(self.fail("found unknown directive name")),
        }
        self.finish_line()
    }

    fn tag_directive(&mut self, offset: usize) -> Result<(), Error> {
        let handle = match self.named_handle() {
            Some(handle) => handle,
            None if self.byte(0) == b'!' && !is_name(self.byte(1)) => {
                self.at += 1;
                "!"
            }
            None => return Err(self.fail("did not find expected '!'")),
        };
        self.expect(is_blank, "did not find expected whitespace")?;
        self.take_while(is_blank);
        let prefix = self.uri()?;
        if prefix.len() > MAX_TAG_PREFIX {
            return Err(self.fail(&format!(
                "found a %TAG prefix longer than {MAX_TAG_PREFIX} bytes"
            )));
        }
        self.push_pair(Kind::TagDirective, offset, handle, &prefix)
    }

    fn version_number(&mut self) -> Result<u8, Error> {
        match self.take_while(|byte| byte.is_ascii_digit()) {
            digits if digits.len() > 2 => Err(self.fail("found extremely long version number")),
            digits => digits
                .parse()
                .map_err(|_| self.fail("did not find expected version number")),
        }
    }

    /// Takes `!!` or `!name!` if it is next.
    fn named_handle(&mut self) -> Option<&'s str> {
        let name = self
            .rest()
            .strip_prefix(b"!")?
            .iter()
            .take_while(|&&byte| is_name(byte))
            .count();
        (self.byte(name + 1) == b'!').then(|| {
            self.at += name + 2;
            &self.text[self.at - name - 2..self.at]
        })
    }

    fn uri(&mut self) -> Result<String, Error> {
        self.expect(is_uri, "did not find expected tag URI")?;
        let mut uri = Vec::new();
        loop {
            uri.extend(self.take_while(|byte| is_uri(byte) && byte != b'%').bytes());
            if self.byte(0) != b'%' {
                return Ok(String::from_utf8_lossy(&uri).into_owned());
            }
            let first = self.escaped_octet()?;
            if !matches!(first.leading_ones(), 0 | 2..=4) {
                return Err(self.fail("found an incorrect leading UTF-8 octet"));
            }
            uri.push(first);
            for _ in 1..first.leading_ones() {
                let octet = self.escaped_octet()?;
                if octet.leading_ones() != 1 {
                    return Err(self.fail("found an incorrect trailing UTF-8 octet"));
                }
                uri.push(octet);
            }
        }
    }

    fn escaped_octet(&mut self) -> Result<u8, Error> {
        let octet = (self.text.get(self.at..self.at + 3))
            .and_then(|escape| escape.strip_prefix('%'))
            .filter(|digits| !digits.starts_with('+'))
            .and_then(|digits| u8::from_str_radix(digits, 16).ok())
            .ok_or_else(|| self.fail("did not find URI escaped octet"))?;
        self.at += 3;
        Ok(octet)
    }

    fn push_pair(
        &mut self,
        kind: Kind,
        offset: usize,
        handle: &str,
        uri: &str,
    ) -> Result<(), Error> {
        self.expect(
            is_separator,
            "did not find expected whitespace or line break",
        )?;
        let from = self.cooked.len();
        self.cooked.extend([handle, " ", uri]);
        self.push_cooked(kind, offset, from);
        Ok(())
    }

    fn expect(&self, wanted: impl Fn(u8) -> bool, problem: &str) -> Result<(), Error> {
        if wanted(self.byte(0)) {
            Ok(())
        } else {
            Err(self.fail(problem))
        }
    }
}

fn is_name(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'-'
}

fn is_uri(byte: u8) -> bool {
    is_name(byte) || b";/?:@&=+$,.!~*'()[]%".contains(&byte)
}
