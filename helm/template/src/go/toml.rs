//! TOML as Helm's library (BurntSushi/toml) reads and writes it.

mod read;
mod write;

pub(crate) use read::decode;
pub(crate) use write::encode;

/// Times that were written without an offset keep that as the name of their zone, and are written
/// back in the same form.
const LOCAL_FORMS: [(&str, &str); 3] = [
    ("datetime-local", "2006-01-02T15:04:05.999999999"),
    ("date-local", "2006-01-02"),
    ("time-local", "15:04:05.999999999"),
];
