//! Turns TOML into values.

use toml::Spanned;
use toml::de::{DeTable, DeValue};
use toml::value::{Datetime, Offset};

use super::LOCAL_FORMS;
use crate::go::time::{Reading, Time, Zone};
use crate::limits::with_small_stack;
use crate::value::{List, ListKind, Map, Str, Value};

/// An error names the line as Helm's does, but the wording of the cause is the `toml` crate's.
pub(crate) fn decode(text: &[u8]) -> Result<Map, String> {
    let text = str::from_utf8(text)
        .map_err(|error| complain(text, error.valid_up_to(), "invalid UTF-8"))?;
    let root = DeTable::parse(text).map_err(|error| {
        complain(
            text.as_bytes(),
            error.span().map_or(0, |span| span.start),
            error.message(),
        )
    })?;
    table(root.get_ref(), text)
}

fn complain(text: &[u8], offset: usize, cause: &str) -> String {
    format!(
        "toml: line {}: {cause}",
        memchr::memchr_iter(b'\n', &text[..offset.min(text.len())]).count() + 1
    )
}

fn table(table: &DeTable<'_>, text: &str) -> Result<Map, String> {
    table
        .iter()
        .map(|(key, item)| {
            Ok((
                Str::from(&**key.get_ref()),
                with_small_stack(|| value(item, text))?,
            ))
        })
        .collect()
}

fn value(item: &Spanned<DeValue<'_>>, text: &str) -> Result<Value, String> {
    let written = text.get(item.span()).unwrap_or_default();
    let out_of_range = |kind| {
        complain(
            text.as_bytes(),
            item.span().start,
            &format!("{written} is out of range for {kind}"),
        )
    };
    Ok(match item.get_ref() {
        DeValue::String(string) => Value::from(&**string),
        DeValue::Boolean(truth) => Value::Bool(*truth),
        DeValue::Integer(number) => Value::Int64(
            i64::from_str_radix(number.as_str(), number.radix())
                .map_err(|_| out_of_range("int64"))?,
        ),
        DeValue::Float(number) => {
            let float = number
                .as_str()
                .parse()
                .ok()
                .filter(|float: &f64| !float.is_infinite() || written.ends_with("inf"));
            Value::Float(float.ok_or_else(|| out_of_range("float64"))?)
        }
        DeValue::Datetime(datetime) => Value::object(time(datetime)),
        DeValue::Table(entries) => table(entries, text)?.into(),
        DeValue::Array(items) => {
            let is_under_headers = written.starts_with("[[")
                && items
                    .first()
                    .is_some_and(|first| first.get_ref().is_table());
            let kind = if is_under_headers {
                ListKind::Maps
            } else {
                ListKind::Any
            };
            List::of(
                kind,
                items
                    .iter()
                    .map(|item| value(item, text))
                    .collect::<Result<Vec<_>, _>>()?,
            )
            .into()
        }
    })
}

fn time(datetime: &Datetime) -> Time {
    let mut reading = Reading {
        month: 1,
        day: 1,
        ..Reading::default()
    };
    let mut nanos = 0;
    if let Some(date) = datetime.date {
        (reading.year, reading.month, reading.day) =
            (date.year.into(), date.month.into(), date.day.into());
    }
    if let Some(time) = datetime.time {
        (reading.hour, reading.minute) = (time.hour.into(), time.minute.into());
        (reading.second, nanos) = (
            time.second.unwrap_or(0).into(),
            time.nanosecond.unwrap_or(0).into(),
        );
    }
    let zone = match datetime.offset {
        Some(Offset::Z | Offset::Custom { minutes: 0 }) => Zone::Utc,
        Some(Offset::Custom { minutes }) => Zone::Fixed {
            name: Str::default(),
            offset: i64::from(minutes) * 60,
        },
        None => {
            let form =
                usize::from(datetime.time.is_none()) + 2 * usize::from(datetime.date.is_none());
            Zone::Fixed {
                name: LOCAL_FORMS[form % LOCAL_FORMS.len()].0.into(),
                offset: Time::now().offset(),
            }
        }
    };
    Time::from_reading(reading, nanos, zone)
}
