//! The behaviour of Go's libraries that shows through in rendered charts.

pub(crate) mod json;
pub(crate) mod number;
pub(crate) mod print;
pub(crate) mod printf;
pub(crate) mod quote;
pub(crate) mod regex;
pub(crate) mod time;
pub(crate) mod toml;
pub(crate) mod unicode;
pub(crate) mod url;
mod verb;
