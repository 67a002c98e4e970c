//! Reads a time by a layout.

use super::layout::{self, Element, MONTHS, Padding, Unit, WEEKDAYS};
use super::{Reading, Time, Zone};
use crate::go::quote::quoted;
use crate::value::Str;

enum Problem {
    Mismatch,
    OutOfRange(&'static str),
}

#[derive(Default)]
struct Reader<'t> {
    rest: &'t [u8],
    /// Without the month and day, which may be absent or come from the day of the year.
    reading: Reading,
    month: Option<i64>,
    day: Option<i64>,
    year_day: Option<i64>,
    nanos: i64,
    is_afternoon: Option<bool>,
    is_utc: bool,
    offset: Option<i64>,
    zone_name: Str,
}

impl Time {
    /// Text that names no zone is in the local one.
    pub fn parse(layout: &[u8], text: &[u8]) -> Result<Self, String> {
        let failed = |cause: &str| format!("parsing time {}{cause}", quoted(text));
        let mismatch = |rest: &[u8], wanted: &[u8]| {
            failed(&format!(
                " as {}: cannot parse {} as {}",
                quoted(layout),
                quoted(rest),
                quoted(wanted)
            ))
        };
        let mut reader = Reader {
            rest: text,
            ..Reader::default()
        };
        let mut layout_rest = layout;
        loop {
            let (literal, element) = layout::take_step(&mut layout_rest);
            reader
                .literal(literal)
                .ok_or_else(|| mismatch(reader.rest, literal))?;
            let Some((element, spelling)) = element else {
                break;
            };
            let before = reader.rest;
            reader
                .element(element, spelling, layout_rest)
                .map_err(|problem| match problem {
                    Problem::Mismatch => mismatch(before, spelling),
                    Problem::OutOfRange(what) => failed(&format!(": {what} out of range")),
                })?;
        }
        if !reader.rest.is_empty() {
            return Err(failed(&format!(": extra text: {}", quoted(reader.rest))));
        }
        let reading = reader
            .reading()
            .map_err(|cause| failed(&format!(": {cause}")))?;
        Ok(reader.place_in_zone(reading))
    }
}

impl Reader<'_> {
    fn eat(&mut self, prefix: &[u8]) -> bool {
        self.rest
            .strip_prefix(prefix)
            .map(|rest| self.rest = rest)
            .is_some()
    }

    /// Any run of spaces in the layout matches any run of spaces, or the end.
    fn literal(&mut self, literal: &[u8]) -> Option<()> {
        for run in literal.chunk_by(|a, b| (*a, *b) == (b' ', b' ')) {
            (self.eat(&run[..1]) || run[0] == b' ' && self.rest.is_empty()).then_some(())?;
            while run[0] == b' ' && self.eat(b" ") {}
        }
        Some(())
    }

    fn digits(&mut self, least: usize, most: usize) -> Result<i64, Problem> {
        let count = self
            .rest
            .iter()
            .take(most)
            .take_while(|byte| byte.is_ascii_digit())
            .count();
        let (digits, rest) = self.rest.split_at(count);
        self.rest = rest;
        let number = digits
            .iter()
            .fold(0, |number, digit| number * 10 + i64::from(digit - b'0'));
        if count < least {
            Err(Problem::Mismatch)
        } else {
            Ok(number)
        }
    }

    /// Which of `names` is next, in any case, counting from 1.
    fn name(&mut self, names: &[&str], is_short: bool) -> Result<i64, Problem> {
        for (number, name) in (1..).zip(names) {
            let name = layout::shortened(name, is_short).as_bytes();
            if let Some((found, rest)) = self.rest.split_at_checked(name.len())
                && found.eq_ignore_ascii_case(name)
            {
                self.rest = rest;
                return Ok(number);
            }
        }
        Err(Problem::Mismatch)
    }

    fn element(
        &mut self,
        element: Element,
        spelling: &[u8],
        mut layout_rest: &[u8],
    ) -> Result<(), Problem> {
        match element {
            Element::Year => self.reading.year = self.digits(4, 4)?,
            Element::ShortYear => self.reading.year = 1969 + (self.digits(2, 2)? + 31) % 100,
            Element::MonthName { is_short } => self.month = Some(self.name(&MONTHS, is_short)?),
            Element::WeekdayName { is_short } => drop(self.name(&WEEKDAYS, is_short)?),
            Element::Number(unit, padding) => {
                self.number(unit, padding)?;
                // Seconds may have a fraction that the layout does not mention.
                if unit == Unit::Second
                    && !matches!(
                        layout::take_step(&mut layout_rest).1,
                        Some((Element::Fraction, _))
                    )
                {
                    self.fraction(None)?;
                }
            }
            Element::HalfDay => {
                let half = layout::half_days(spelling)
                    .iter()
                    .position(|half| self.eat(half.as_bytes()));
                self.is_afternoon = Some(half.ok_or(Problem::Mismatch)? == 1);
            }
            Element::ZoneName if self.eat(b"UTC") => self.is_utc = true,
            Element::ZoneName => {
                let (name, rest) = self
                    .rest
                    .split_at(zone_name_length(self.rest).ok_or(Problem::Mismatch)?);
                (self.zone_name, self.rest) = (name.into(), rest);
            }
            Element::Offset if spelling[0] == b'Z' && self.eat(b"Z") => self.is_utc = true,
            Element::Offset => self.offset = Some(self.offset(spelling)?),
            Element::Fraction => {
                self.fraction((spelling[1] == b'0').then_some(spelling.len() - 1))?;
            }
        }
        Ok(())
    }

    fn number(&mut self, unit: Unit, padding: Padding) -> Result<(), Problem> {
        let width = if unit == Unit::YearDay { 3 } else { 2 };
        for _ in 1..width {
            let _ = padding == Padding::Spaces && self.eat(b" ");
        }
        let is_fixed = padding == Padding::Zeros && unit != Unit::Hour;
        let number = self.digits(if is_fixed { width } else { 1 }, width)?;
        let within = |least, most, what| {
            if (least..=most).contains(&number) {
                Ok(number)
            } else {
                Err(Problem::OutOfRange(what))
            }
        };
        match unit {
            Unit::Month => self.month = Some(within(1, 12, "month")?),
            Unit::Day => self.day = Some(number),
            Unit::YearDay => self.year_day = Some(number),
            Unit::Hour => self.reading.hour = within(0, 23, "hour")?,
            Unit::Hour12 => self.reading.hour = within(0, 12, "hour")?,
            Unit::Minute => self.reading.minute = within(0, 59, "minute")?,
            Unit::Second => self.reading.second = within(0, 59, "second")?,
        }
        Ok(())
    }

    /// Reads exactly this many digits after a separator, or any number including none at all.
    fn fraction(&mut self, exactly: Option<usize>) -> Result<(), Problem> {
        let (digits, rest) = match self.rest {
            [b'.' | b',', rest @ ..] => {
                let available = rest.iter().take_while(|byte| byte.is_ascii_digit()).count();
                rest.split_at(available.min(exactly.unwrap_or(available)))
            }
            rest => (&[][..], rest),
        };
        if exactly.is_some_and(|count| digits.len() != count) {
            return Err(Problem::Mismatch);
        }
        if !digits.is_empty() {
            let nine_digits = digits.iter().chain(&[b'0'; 9]).take(9);
            self.nanos = nine_digits.fold(0, |nanos, digit| nanos * 10 + i64::from(digit - b'0'));
            self.rest = rest;
        }
        Ok(())
    }

    fn offset(&mut self, spelling: &[u8]) -> Result<i64, Problem> {
        let sign = [(b"+", 1), (b"-", -1)]
            .into_iter()
            .find(|(sign, _)| self.eat(*sign))
            .ok_or(Problem::Mismatch)?
            .1;
        let has_colons = spelling.contains(&b':');
        let fields = [
            (3600, 24, "time zone offset hour"),
            (60, 60, "time zone offset minute"),
            (1, 60, "time zone offset second"),
        ];
        let mut seconds = 0;
        for (unit, most, what) in fields
            .into_iter()
            .take(spelling.len() / if has_colons { 3 } else { 2 })
        {
            if has_colons && unit != 3600 && !self.eat(b":") {
                return Err(Problem::Mismatch);
            }
            seconds += unit
                * Some(self.digits(2, 2)?)
                    .filter(|&number| number <= most)
                    .ok_or(Problem::OutOfRange(what))?;
        }
        Ok(sign * seconds)
    }

    fn reading(&self) -> Result<Reading, &'static str> {
        let hour = self.reading.hour;
        let hour = match self.is_afternoon {
            Some(true) if hour < 12 => hour + 12,
            Some(false) if hour == 12 => 0,
            _ => hour,
        };
        let carried = |month, day| {
            Time::from_reading(
                Reading {
                    month,
                    day,
                    hour,
                    ..self.reading
                },
                0,
                Zone::Utc,
            )
            .read()
            .0
        };
        let Some(year_day) = self.year_day else {
            let (month, day) = (self.month.unwrap_or(1), self.day.unwrap_or(1));
            return Some(carried(month, day))
                .filter(|date| (date.month, date.day) == (month, day))
                .ok_or("day out of range");
        };
        match carried(1, year_day) {
            date if date.year != self.reading.year => Err("day-of-year out of range"),
            date if self.month.is_some_and(|month| month != date.month) => {
                Err("day-of-year does not match month")
            }
            date if self.day.is_some_and(|day| day != date.day) => {
                Err("day-of-year does not match day")
            }
            date => Ok(date),
        }
    }

    fn place_in_zone(&self, reading: Reading) -> Time {
        let at = |zone| Time::from_reading(reading, self.nanos, zone);
        let name = &self.zone_name;
        let fixed = |offset| Zone::Fixed {
            name: name.clone(),
            offset,
        };
        if self.is_utc {
            return at(Zone::Utc);
        }
        if let Some(offset) = self.offset {
            let time = at(fixed(offset));
            let (local_name, local_offset) = Zone::Local.at(time.seconds);
            let is_local = local_offset == offset && (name.is_empty() || *name == local_name);
            return if is_local {
                time.in_zone(Zone::Local)
            } else {
                time
            };
        }
        if name.is_empty() {
            return at(Zone::Local);
        }
        // The name may be that of the local zone in the other half of the year.
        let as_utc = at(Zone::Utc);
        let mut seasons = [0, 182 * 86_400]
            .into_iter()
            .map(|shift| Zone::Local.at(as_utc.seconds + shift));
        if let Some((_, offset)) = seasons.find(|(local_name, _)| local_name == name) {
            return at(fixed(offset)).in_zone(Zone::Local);
        }
        let hours = name
            .to_str_lossy()
            .strip_prefix("GMT")
            .and_then(|hours| hours.parse::<i64>().ok());
        as_utc.in_zone(fixed(hours.unwrap_or(0) * 3600))
    }
}

/// How much of `text` looks like a zone's abbreviation.
fn zone_name_length(text: &[u8]) -> Option<usize> {
    let signed_hours = |text: &[u8]| {
        let [b'+' | b'-', rest @ ..] = text else {
            return None;
        };
        let digits = &rest[..rest.iter().take_while(|byte| byte.is_ascii_digit()).count()];
        String::from_utf8_lossy(digits)
            .parse::<u8>()
            .is_ok_and(|hours| hours < 24)
            .then_some(1 + digits.len())
    };
    let capitals = &text[..text
        .iter()
        .take_while(|byte| byte.is_ascii_uppercase())
        .count()];
    match (text, capitals) {
        _ if text.len() < 3 => None,
        _ if text.starts_with(b"ChST") || text.starts_with(b"MeST") => Some(4),
        ([b'G', b'M', b'T', rest @ ..], _) => Some(3 + signed_hours(rest).unwrap_or(0)),
        (_, [_, _, _] | [_, _, _, b'T'] | [_, _, _, _, b'T'] | b"WITA") => Some(capitals.len()),
        _ => signed_hours(text),
    }
}
