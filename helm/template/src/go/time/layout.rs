//! Go's layouts, which spell a format by writing out `Mon Jan 2 15:04:05 MST 2006`.

use super::Time;

pub(super) const MONTHS: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];

pub(super) const WEEKDAYS: [&str; 7] = [
    "Sunday",
    "Monday",
    "Tuesday",
    "Wednesday",
    "Thursday",
    "Friday",
    "Saturday",
];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Element {
    Year,
    ShortYear,
    Number(Unit, Padding),
    MonthName {
        is_short: bool,
    },
    WeekdayName {
        is_short: bool,
    },
    /// `PM` or `pm`.
    HalfDay,
    ZoneName,
    /// Its spelling shows the details, as in `Z07:00` or `-0700`.
    Offset,
    /// A separator, then a `0` for each digit, or a `9` if zeros at the end are dropped.
    Fraction,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Unit {
    Month,
    Day,
    YearDay,
    Hour,
    Hour12,
    Minute,
    Second,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Padding {
    None,
    Zeros,
    Spaces,
}

/// Longer spellings come before their prefixes.
const ELEMENTS: [(&str, Element); 23] = [
    ("January", Element::MonthName { is_short: false }),
    ("Jan", Element::MonthName { is_short: true }),
    ("Monday", Element::WeekdayName { is_short: false }),
    ("Mon", Element::WeekdayName { is_short: true }),
    ("MST", Element::ZoneName),
    ("01", Element::Number(Unit::Month, Padding::Zeros)),
    ("02", Element::Number(Unit::Day, Padding::Zeros)),
    ("03", Element::Number(Unit::Hour12, Padding::Zeros)),
    ("04", Element::Number(Unit::Minute, Padding::Zeros)),
    ("05", Element::Number(Unit::Second, Padding::Zeros)),
    ("06", Element::ShortYear),
    ("002", Element::Number(Unit::YearDay, Padding::Zeros)),
    ("15", Element::Number(Unit::Hour, Padding::Zeros)),
    ("1", Element::Number(Unit::Month, Padding::None)),
    ("2006", Element::Year),
    ("2", Element::Number(Unit::Day, Padding::None)),
    ("_2", Element::Number(Unit::Day, Padding::Spaces)),
    ("__2", Element::Number(Unit::YearDay, Padding::Spaces)),
    ("3", Element::Number(Unit::Hour12, Padding::None)),
    ("4", Element::Number(Unit::Minute, Padding::None)),
    ("5", Element::Number(Unit::Second, Padding::None)),
    ("PM", Element::HalfDay),
    ("pm", Element::HalfDay),
];

const OFFSET_SHAPES: [&str; 5] = ["070000", "07:00:00", "0700", "07:00", "07"];

/// The literal text at the start of a layout, and the element after it with its spelling.
pub(super) type Step<'l> = (&'l [u8], Option<(Element, &'l [u8])>);

/// Takes one step off the front of `layout`. The last step has no element.
pub(super) fn take_step<'l>(layout: &mut &'l [u8]) -> Step<'l> {
    let whole = *layout;
    let Some((start, (element, length))) =
        (0..whole.len()).find_map(|at| Some((at, element_at(&whole[at..])?)))
    else {
        return (whole, None);
    };
    *layout = &whole[start + length..];
    (
        &whole[..start],
        Some((element, &whole[start..start + length])),
    )
}

fn element_at(text: &[u8]) -> Option<(Element, usize)> {
    match text {
        [b'-' | b'Z', rest @ ..] => {
            let shape = OFFSET_SHAPES
                .iter()
                .find(|shape| rest.starts_with(shape.as_bytes()))?;
            Some((Element::Offset, 1 + shape.len()))
        }
        [b'.' | b',', digit @ (b'0' | b'9'), ..] => {
            let length = 1 + text[1..].iter().take_while(|&byte| byte == digit).count();
            (!text.get(length).is_some_and(u8::is_ascii_digit))
                .then_some((Element::Fraction, length))
        }
        _ if text.starts_with(b"_2006") => None,
        _ => {
            let (spelling, element) = ELEMENTS
                .iter()
                .find(|(spelling, _)| text.starts_with(spelling.as_bytes()))?;
            let starts_a_word = matches!(*spelling, "Jan" | "Mon")
                && text.get(3).is_some_and(u8::is_ascii_lowercase);
            (!starts_a_word).then_some((*element, spelling.len()))
        }
    }
}

pub(super) fn shortened(name: &str, is_short: bool) -> &str {
    if is_short { &name[..3] } else { name }
}

impl Time {
    pub fn format(&self, mut layout: &[u8]) -> Vec<u8> {
        let (reading, twin) = self.read();
        let (zone_name, offset) = self.zone.at(self.seconds);
        let name = |names: &[&str], index: i8, is_short| {
            shortened(names[usize::from(index.unsigned_abs())], is_short).to_owned()
        };
        let mut out = Vec::new();
        loop {
            let (literal, element) = take_step(&mut layout);
            out.extend_from_slice(literal);
            let Some((element, spelling)) = element else {
                return out;
            };
            let text = match element {
                Element::Year => format!(
                    "{}{:04}",
                    if reading.year < 0 { "-" } else { "" },
                    reading.year.abs()
                ),
                Element::ShortYear => format!("{:02}", reading.year.abs() % 100),
                Element::Number(unit, padding) => {
                    let number = match unit {
                        Unit::Month => reading.month,
                        Unit::Day => reading.day,
                        Unit::YearDay => twin.day_of_year().into(),
                        Unit::Hour => reading.hour,
                        Unit::Hour12 => (reading.hour + 11) % 12 + 1,
                        Unit::Minute => reading.minute,
                        Unit::Second => reading.second,
                    };
                    let width = spelling.len();
                    if padding == Padding::Zeros {
                        format!("{number:0width$}")
                    } else {
                        format!("{number:width$}")
                    }
                }
                Element::MonthName { is_short } => name(&MONTHS, twin.month() - 1, is_short),
                Element::WeekdayName { is_short } => {
                    name(&WEEKDAYS, twin.weekday().to_sunday_zero_offset(), is_short)
                }
                Element::HalfDay => half_days(spelling)[usize::from(reading.hour >= 12)].to_owned(),
                Element::ZoneName if zone_name.is_empty() => format_offset(offset, b"-0700"),
                Element::ZoneName => zone_name.to_string(),
                Element::Offset => format_offset(offset, spelling),
                Element::Fraction => format_fraction(self.nanos, spelling),
            };
            out.extend(text.bytes());
        }
    }
}

pub(super) fn half_days(spelling: &[u8]) -> [&'static str; 2] {
    if spelling == b"PM" {
        ["AM", "PM"]
    } else {
        ["am", "pm"]
    }
}

fn format_offset(offset: i64, spelling: &[u8]) -> String {
    if offset == 0 && spelling[0] == b'Z' {
        return "Z".to_owned();
    }
    let (sign, seconds) = (if offset <= -60 { '-' } else { '+' }, offset.abs());
    let colon = if spelling.contains(&b':') { ":" } else { "" };
    let mut text = format!(
        "{sign}{:02}{colon}{:02}{colon}{:02}",
        seconds / 3600,
        seconds / 60 % 60,
        seconds % 60
    );
    text.truncate(spelling.len());
    text
}

fn format_fraction(nanos: i64, spelling: &[u8]) -> String {
    let mut text = format!("{}{nanos:09}", char::from(spelling[0]));
    text.truncate(spelling.len());
    if spelling[1] == b'9' {
        text.truncate(
            text.trim_end_matches('0')
                .trim_end_matches(['.', ','])
                .len(),
        );
    }
    text
}
