//! Makes serde_json print floats, escapes and indentation as Go does.

use std::io::{Result, Write};

use serde_json::ser::{CompactFormatter, Formatter, PrettyFormatter};

use super::{Style, split_at_escape};
use crate::float;

pub(super) struct GoFormatter {
    indenter: Option<PrettyFormatter<'static>>,
    escape_html: bool,
}

impl GoFormatter {
    pub(super) fn new(style: Style) -> Self {
        Self {
            indenter: style.indent.then(PrettyFormatter::new),
            escape_html: style.escape_html,
        }
    }
}

/// Leaves punctuation to serde_json's own formatters, whose layouts are Go's.
macro_rules! punctuation {
    ($($method:ident($($first:ident)?)),*) => {$(
        fn $method<W: ?Sized + Write>(&mut self, out: &mut W $(, $first: bool)?) -> Result<()> {
            match &mut self.indenter {
                Some(indenter) => indenter.$method(out $(, $first)?),
                None => CompactFormatter.$method(out $(, $first)?),
            }
        }
    )*};
}

impl Formatter for GoFormatter {
    fn write_f64<W: ?Sized + Write>(&mut self, out: &mut W, value: f64) -> Result<()> {
        out.write_all(float::json(value).as_bytes())
    }

    fn write_string_fragment<W: ?Sized + Write>(
        &mut self,
        out: &mut W,
        mut text: &str,
    ) -> Result<()> {
        while let Some((before, escape, after)) = split_at_escape(text, self.escape_html) {
            out.write_all(before.as_bytes())?;
            out.write_all(escape.as_bytes())?;
            text = after;
        }
        out.write_all(text.as_bytes())
    }

    punctuation!(
        begin_array(),
        end_array(),
        begin_array_value(first),
        end_array_value(),
        begin_object(),
        end_object(),
        begin_object_key(first),
        begin_object_value(),
        end_object_value()
    );
}
