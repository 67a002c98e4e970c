//! Go's `time.Time`: an instant, and the zone in which it is shown.

mod layout;
mod methods;
mod parse;

use jiff::civil::{self, DateTime};
use jiff::tz::{Offset, TimeZone};
use jiff::{SignedDuration, Timestamp};

pub(crate) use methods::TIME;

use crate::value::Str;

pub(crate) const NANOS_PER_SECOND: i64 = 1_000_000_000;

/// The calendar repeats every 400 years, which brings any year of Go's into `jiff`'s range.
const CYCLE_SECONDS: i64 = 146_097 * 86_400;

/// The first instant of the year 1, which is Go's zero time.
const ZERO_SECONDS: i64 = -62_135_596_800;

const EPOCH: DateTime = civil::datetime(1970, 1, 1, 0, 0, 0, 0);

#[derive(Clone)]
pub(crate) struct Time {
    /// Since the Unix epoch.
    pub seconds: i64,
    /// Below one second.
    pub nanos: i64,
    pub zone: Zone,
}

#[derive(Clone)]
pub(crate) enum Zone {
    Utc,
    Local,
    Named(TimeZone),
    Fixed { name: Str, offset: i64 },
}

/// What a wall clock and calendar show. Fields past their range carry over, as in Go.
#[derive(Clone, Copy, Default)]
pub(crate) struct Reading {
    pub year: i64,
    pub month: i64,
    pub day: i64,
    pub hour: i64,
    pub minute: i64,
    pub second: i64,
}

impl Zone {
    /// The zone with this IANA name, or UTC if there is none.
    pub fn named(name: &str) -> Self {
        match jiff::tz::db().get(name) {
            _ if name == "Local" => Self::Local,
            // Go's names are those of files, so their case matters.
            Ok(zone) if zone.iana_name() == Some(name) => Self::Named(zone),
            _ => Self::Utc,
        }
    }

    /// The abbreviation and offset that are in force at `seconds`.
    fn at(&self, seconds: i64) -> (Str, i64) {
        if let Self::Fixed { name, offset } = self {
            return (name.clone(), *offset);
        }
        let rules = self.rules();
        let info = rules.to_offset_info(nearest_timestamp(seconds));
        (
            info.abbreviation().into(),
            Offset::seconds(info.offset()).into(),
        )
    }

    fn is_summer_time(&self, seconds: i64) -> bool {
        self.rules()
            .to_offset_info(nearest_timestamp(seconds))
            .dst()
            .is_dst()
    }

    fn rules(&self) -> TimeZone {
        match self {
            Self::Utc | Self::Fixed { .. } => TimeZone::UTC,
            Self::Local => TimeZone::try_system().unwrap_or(TimeZone::UTC),
            Self::Named(zone) => zone.clone(),
        }
    }
}

fn nearest_timestamp(seconds: i64) -> Timestamp {
    Timestamp::from_second(seconds).unwrap_or(if seconds < 0 {
        Timestamp::MIN
    } else {
        Timestamp::MAX
    })
}

impl Reading {
    /// The seconds since the epoch of a clock in UTC that shows this.
    fn utc_seconds(self) -> i64 {
        let months = (i128::from(self.year) - 1970) * 12 + i128::from(self.month) - 1;
        let month = i16::try_from(months.rem_euclid(4800)).unwrap_or_default();
        let first_day = civil::date(
            1970 + month / 12,
            i8::try_from(month % 12).unwrap_or_default() + 1,
            1,
        );
        let seconds = months.div_euclid(4800) * i128::from(CYCLE_SECONDS)
            + i128::from(first_day.duration_since(EPOCH.date()).as_secs())
            + (i128::from(self.day) - 1) * 86_400
            + i128::from(self.hour * 3600 + self.minute * 60 + self.second);
        saturate(seconds)
    }
}

impl Time {
    pub const ZERO: Self = Self {
        seconds: ZERO_SECONDS,
        nanos: 0,
        zone: Zone::Utc,
    };

    pub fn now() -> Self {
        let now = Timestamp::now();
        Self {
            seconds: now.as_second(),
            nanos: now.subsec_nanosecond().into(),
            zone: Zone::Local,
        }
    }

    pub fn from_unix(seconds: i64) -> Self {
        Self {
            seconds,
            nanos: 0,
            zone: Zone::Local,
        }
    }

    pub fn from_reading(reading: Reading, nanos: i64, zone: Zone) -> Self {
        let as_utc = reading.utc_seconds();
        let estimate = as_utc.wrapping_sub(zone.at(as_utc).1);
        Self {
            seconds: as_utc.wrapping_sub(zone.at(estimate).1),
            nanos,
            zone,
        }
    }

    pub fn in_zone(&self, zone: Zone) -> Self {
        Self { zone, ..*self }
    }

    pub fn plus(&self, nanos: i64) -> Self {
        let nanos_sum = self.nanos + nanos % NANOS_PER_SECOND;
        let seconds = self
            .seconds
            .wrapping_add(nanos / NANOS_PER_SECOND + nanos_sum.div_euclid(NANOS_PER_SECOND));
        Self {
            seconds,
            nanos: nanos_sum.rem_euclid(NANOS_PER_SECOND),
            zone: self.zone.clone(),
        }
    }

    /// The nanoseconds from `earlier` to this, as far as a duration holds them.
    pub fn since(&self, earlier: &Self) -> i64 {
        saturate(self.unix_nanos() - earlier.unix_nanos())
    }

    /// The seconds by which its zone is ahead of UTC.
    pub fn offset(&self) -> i64 {
        self.zone.at(self.seconds).1
    }

    fn unix_nanos(&self) -> i128 {
        i128::from(self.seconds) * i128::from(NANOS_PER_SECOND) + i128::from(self.nanos)
    }

    /// The wall clock, and a date in the same place of another calendar cycle.
    fn read(&self) -> (Reading, DateTime) {
        let local = self.seconds.wrapping_add(self.offset());
        let twin = EPOCH.saturating_add(SignedDuration::from_secs(local.rem_euclid(CYCLE_SECONDS)));
        let reading = Reading {
            year: i64::from(twin.year()) + 400 * local.div_euclid(CYCLE_SECONDS),
            month: twin.month().into(),
            day: twin.day().into(),
            hour: twin.hour().into(),
            minute: twin.minute().into(),
            second: twin.second().into(),
        };
        (reading, twin)
    }
}

fn saturate(number: i128) -> i64 {
    i64::try_from(number).unwrap_or(if number < 0 { i64::MIN } else { i64::MAX })
}

/// Rounds `nanos` to a multiple of `unit`, halves away from zero.
pub(crate) fn round_duration(nanos: i64, unit: i64) -> i64 {
    if unit <= 0 {
        return nanos;
    }
    let (magnitude, unit) = (i128::from(nanos).abs(), i128::from(unit));
    saturate((magnitude + unit / 2) / unit * unit * i128::from(nanos.signum()))
}
