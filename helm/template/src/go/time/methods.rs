//! Times, and the values that their methods give, as templates see them.

use pinnace_format::duration;

use super::layout::{MONTHS, WEEKDAYS};
use super::{NANOS_PER_SECOND, Reading, Time, ZERO_SECONDS, Zone, round_duration};
use crate::go::number::to_float;
use crate::value::{Object, Param, Str, Value};

pub(crate) const TIME: Param = Param::Object("time.Time");
const LOCATION: Param = Param::Object("*time.Location");

impl Object for Time {
    fn type_name(&self) -> &'static str {
        TIME.type_name()
    }

    fn fields(&self) -> Vec<(&'static str, Value)> {
        vec![
            ("wall", Value::Uint64(self.nanos.unsigned_abs())),
            ("ext", Value::Int64(self.seconds.wrapping_sub(ZERO_SECONDS))),
            ("loc", self.zone.string().unwrap_or_default().into()),
        ]
    }

    fn method(&self, name: &[u8]) -> Option<&'static [Param]> {
        Some(match name {
            b"Day" | b"Hour" | b"IsZero" | b"Local" | b"Location" | b"Minute" | b"Month"
            | b"Nanosecond" | b"Second" | b"String" | b"UTC" | b"Unix" | b"UnixMicro"
            | b"UnixMilli" | b"UnixNano" | b"Weekday" | b"Year" | b"YearDay" | b"IsDST"
            | b"GoString" | b"MarshalText" | b"MarshalJSON" => &[],
            b"Format" => &[Param::String],
            b"Add" | b"Round" | b"Truncate" => &[Param::Duration],
            b"AddDate" => &[Param::Int, Param::Int, Param::Int],
            b"After" | b"Before" | b"Compare" | b"Equal" | b"Sub" => &[TIME],
            b"In" => &[LOCATION],
            _ => return None,
        })
    }

    fn call(&self, name: &[u8], args: &[Value]) -> Result<Value, String> {
        let (reading, twin) = self.read();
        let int = |position: usize| args[position].underlying().as_int();
        let since_other = || args[0].downcast().map_or(0, |other| self.since(other));
        let unix_in = |unit: i64| {
            Value::Int64(
                self.seconds
                    .wrapping_mul(NANOS_PER_SECOND / unit)
                    .wrapping_add(self.nanos / unit),
            )
        };
        Ok(match name {
            b"Year" => Value::Int(reading.year),
            b"Month" => Value::object(Quantity::Month(reading.month)),
            b"Day" => Value::Int(reading.day),
            b"Hour" => Value::Int(reading.hour),
            b"Minute" => Value::Int(reading.minute),
            b"Second" => Value::Int(reading.second),
            b"Nanosecond" => Value::Int(self.nanos),
            b"YearDay" => Value::Int(twin.day_of_year().into()),
            b"Weekday" => Value::object(Quantity::Weekday(
                twin.weekday().to_sunday_zero_offset().into(),
            )),
            b"Unix" => Value::Int64(self.seconds),
            b"UnixMilli" => unix_in(1_000_000),
            b"UnixMicro" => unix_in(1000),
            b"UnixNano" => unix_in(1),
            b"IsZero" => (self.since(&Self::ZERO) == 0).into(),
            b"IsDST" => self.zone.is_summer_time(self.seconds).into(),
            b"GoString" => self.go_syntax().into(),
            b"MarshalText" => Value::Bytes(self.marshalled().unwrap_or_default()),
            b"MarshalJSON" => {
                Value::Bytes(format!("{:?}", self.marshalled().unwrap_or_default()).into())
            }
            b"UTC" => Value::object(self.in_zone(Zone::Utc)),
            b"Local" => Value::object(self.in_zone(Zone::Local)),
            b"In" => Value::object(
                self.in_zone(
                    args[0]
                        .downcast()
                        .cloned()
                        .ok_or("time: missing Location in call to Time.In")?,
                ),
            ),
            b"Location" => Value::object(self.zone.clone()),
            b"Format" => self.format(args[0].as_bytes()).into(),
            b"Add" => Value::object(self.plus(int(0))),
            b"AddDate" => {
                let (year, month) = (
                    reading.year.wrapping_add(int(0)),
                    reading.month.wrapping_add(int(1)),
                );
                let moved = Reading {
                    year,
                    month,
                    day: reading.day.wrapping_add(int(2)),
                    ..reading
                };
                Value::object(Self::from_reading(moved, self.nanos, self.zone.clone()))
            }
            b"Round" | b"Truncate" => Value::object(self.aligned(int(0), name == b"Round")),
            b"Sub" => Value::object(Quantity::Duration(since_other())),
            b"After" => (since_other() > 0).into(),
            b"Before" => (since_other() < 0).into(),
            b"Equal" => (since_other() == 0).into(),
            b"Compare" => Value::Int(since_other().signum()),
            _ => self.string().unwrap_or_default().into(),
        })
    }

    fn string(&self) -> Option<Str> {
        Some(
            self.format(b"2006-01-02 15:04:05.999999999 -0700 MST")
                .into(),
        )
    }

    fn marshalled(&self) -> Option<Str> {
        Some(self.format(b"2006-01-02T15:04:05.999999999Z07:00").into())
    }
}

impl Time {
    fn go_syntax(&self) -> String {
        let Reading {
            year,
            day,
            hour,
            minute,
            second,
            ..
        } = self.read().0;
        let (month, name) = (
            Str::from(self.format(b"January")),
            self.zone.string().unwrap_or_default(),
        );
        let zone = match self.zone {
            Zone::Utc | Zone::Local => name.to_string(),
            _ => format!("Location({name:?})"),
        };
        format!(
            "time.Date({year}, time.{month}, {day}, {hour}, {minute}, {second}, {}, time.{zone})",
            self.nanos
        )
    }

    /// The multiple of `unit` since the zero time that is nearest, or else the latest so far.
    fn aligned(&self, unit: i64, to_nearest: bool) -> Self {
        if unit <= 0 {
            return self.clone();
        }
        let excess =
            super::saturate((self.unix_nanos() - Self::ZERO.unix_nanos()).rem_euclid(unit.into()));
        self.plus(if to_nearest && excess >= unit - excess {
            unit - excess
        } else {
            -excess
        })
    }
}

impl Object for Zone {
    fn type_name(&self) -> &'static str {
        LOCATION.type_name()
    }

    fn method(&self, name: &[u8]) -> Option<&'static [Param]> {
        (name == b"String").then_some(&[])
    }

    fn call(&self, _: &[u8], _: &[Value]) -> Result<Value, String> {
        Ok(self.string().unwrap_or_default().into())
    }

    fn string(&self) -> Option<Str> {
        Some(match self {
            Self::Utc => "UTC".into(),
            Self::Local => "Local".into(),
            Self::Named(zone) => zone.iana_name()?.into(),
            Self::Fixed { name, .. } => name.clone(),
        })
    }
}

/// One of the integer types of Go's `time` package.
#[derive(Clone, Copy)]
enum Quantity {
    Month(i64),
    Weekday(i64),
    Duration(i64),
}

impl Object for Quantity {
    fn type_name(&self) -> &'static str {
        match self {
            Self::Month(_) => "time.Month",
            Self::Weekday(_) => "time.Weekday",
            Self::Duration(_) => Param::Duration.type_name(),
        }
    }

    fn contents(&self) -> Option<Value> {
        Some(match *self {
            Self::Month(number) | Self::Weekday(number) => Value::Int(number),
            Self::Duration(nanos) => Value::Int64(nanos),
        })
    }

    fn method(&self, name: &[u8]) -> Option<&'static [Param]> {
        match (self, name) {
            (_, b"String")
            | (
                Self::Duration(_),
                b"Abs" | b"Hours" | b"Microseconds" | b"Milliseconds" | b"Minutes" | b"Nanoseconds"
                | b"Seconds",
            ) => Some(&[]),
            (Self::Duration(_), b"Round" | b"Truncate") => Some(&[Param::Duration]),
            _ => None,
        }
    }

    fn call(&self, name: &[u8], args: &[Value]) -> Result<Value, String> {
        let (Self::Month(nanos) | Self::Weekday(nanos) | Self::Duration(nanos)) = *self;
        let fractional = |seconds: i64| {
            let unit = seconds * NANOS_PER_SECOND;
            Value::Float(to_float(nanos / unit) + to_float(nanos % unit) / to_float(unit))
        };
        let unit = args.first().map_or(0, |unit| unit.underlying().as_int());
        Ok(match name {
            b"Hours" => fractional(3600),
            b"Minutes" => fractional(60),
            b"Seconds" => fractional(1),
            b"Milliseconds" => Value::Int64(nanos / 1_000_000),
            b"Microseconds" => Value::Int64(nanos / 1000),
            b"Nanoseconds" => Value::Int64(nanos),
            b"Abs" => Value::object(Self::Duration(nanos.saturating_abs())),
            b"Round" => Value::object(Self::Duration(round_duration(nanos, unit))),
            b"Truncate" => Value::object(Self::Duration(nanos - nanos % unit.max(1))),
            _ => self.string().unwrap_or_default().into(),
        })
    }

    fn string(&self) -> Option<Str> {
        let name = |names: &[&str], index: i64| {
            names
                .get(usize::try_from(index).ok()?)
                .map(|&name| Str::from(name))
        };
        match *self {
            Self::Month(month) => name(&MONTHS, month - 1),
            Self::Weekday(day) => name(&WEEKDAYS, day),
            Self::Duration(nanos) => Some(duration::format(nanos).into()),
        }
    }
}
