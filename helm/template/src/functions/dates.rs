//! Sprig's functions for times and durations.

use pinnace_format::duration;

use super::{Function, Outcome, function};
use crate::go::number;
use crate::go::time::{NANOS_PER_SECOND, TIME, Time, Zone, round_duration};
use crate::value::Param::{Any, String as Text, Whole};
use crate::value::Value;

const HTML_DATE: &[u8] = b"2006-01-02";

pub(super) const FUNCTIONS: &[Function] = &[
    function("now", &[], |_, _| Ok(Value::object(Time::now()))),
    function("date", &[Text, Any], |_, args| {
        Ok(format(args[0].as_bytes(), &args[1], None))
    }),
    function("dateInZone date_in_zone", &[Text, Any, Text], |_, args| {
        Ok(format(args[0].as_bytes(), &args[1], args.get(2)))
    }),
    function("htmlDate", &[Any], |_, args| {
        Ok(format(HTML_DATE, &args[0], None))
    }),
    function("htmlDateInZone", &[Any, Text], |_, args| {
        Ok(format(HTML_DATE, &args[0], args.get(1)))
    }),
    function("toDate", &[Text, Text], |_, args| {
        Ok(Value::object(
            Time::parse(args[0].as_bytes(), args[1].as_bytes()).unwrap_or(Time::ZERO),
        ))
    }),
    function("mustToDate", &[Text, Text], |_, args| {
        Time::parse(args[0].as_bytes(), args[1].as_bytes()).map(Value::object)
    }),
    function("dateModify date_modify", &[Text, TIME], |_, args| {
        Ok(modify(args).unwrap_or_else(|_| args[1].clone()))
    }),
    function(
        "mustDateModify must_date_modify",
        &[Text, TIME],
        |_, args| modify(args),
    ),
    function("unixEpoch", &[TIME], |_, args| {
        Ok(to_time(&args[0]).seconds.to_string().into())
    }),
    function("ago", &[Any], |_, args| {
        let then = to_time(&args[0]);
        Ok(duration::format(round_duration(Time::now().since(&then), NANOS_PER_SECOND)).into())
    }),
    function("duration", &[Whole], |_, args| {
        let seconds = match &args[0] {
            Value::String(text) => number::parse_or_clamp(&text.to_str_lossy()),
            Value::Int64(seconds) => *seconds,
            _ => 0,
        };
        Ok(duration::format(seconds.wrapping_mul(NANOS_PER_SECOND)).into())
    }),
    function("durationRound", &[Whole], |_, args| {
        Ok(largest_unit(&args[0]).into())
    }),
];

/// Anything but a time or an integer, a number from a values file included, means now.
fn to_time(value: &Value) -> Time {
    match value {
        Value::Int(seconds) | Value::Int64(seconds) => Time::from_unix(*seconds),
        _ => value.downcast().cloned().unwrap_or_else(Time::now),
    }
}

fn format(layout: &[u8], time: &Value, zone: Option<&Value>) -> Value {
    to_time(time)
        .in_zone(zone.map_or(Zone::Local, |name| Zone::named(&name.as_text())))
        .format(layout)
        .into()
}

fn modify(args: &[Value]) -> Outcome {
    let nanos = duration::parse(&args[0].as_text()).map_err(|error| error.to_string())?;
    Ok(Value::object(to_time(&args[1]).plus(nanos)))
}

/// The duration in whole units of the largest kind that it exceeds.
fn largest_unit(value: &Value) -> String {
    const DAY: u64 = 86_400;
    let nanos = match value {
        Value::String(text) => duration::parse(&text.to_str_lossy()).unwrap_or(0),
        Value::Int64(nanos) => *nanos,
        _ => value.downcast().map_or(0, |then| Time::now().since(then)),
    };
    let units = [
        (365 * DAY, "y"),
        (30 * DAY, "mo"),
        (DAY, "d"),
        (3600, "h"),
        (60, "m"),
        (1, "s"),
    ];
    units
        .into_iter()
        .map(|(seconds, name)| (seconds * NANOS_PER_SECOND.unsigned_abs(), name))
        .find(|(unit, _)| nanos.unsigned_abs() > *unit)
        .map_or_else(
            || "0s".to_owned(),
            |(unit, name)| format!("{}{name}", nanos.unsigned_abs() / unit),
        )
}
