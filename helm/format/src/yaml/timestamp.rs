//! The timestamps that go-yaml recognises, which are fewer than YAML 1.1's.

use std::ops::RangeInclusive;

/// Rewrites a YAML timestamp in RFC 3339 form, as Go marshals a `time.Time`.
pub fn timestamp(text: &str) -> Option<String> {
    let Timestamp {
        date: [year, month, day],
        time: [hour, minute, second],
        fraction,
        zone,
    } = Timestamp::parse(text)?;
    let fraction = fraction[..fraction.len().min(9)].trim_end_matches('0');
    let point = if fraction.is_empty() { "" } else { "." };
    let zone = if zone.ends_with("00:00") { "Z" } else { zone };
    Some(format!(
        "{year:04}-{month:02}-{day:02}T{hour:02}:{minute:02}:{second:02}{point}{fraction}{zone}"
    ))
}

pub(super) struct Timestamp<'a> {
    date: [u32; 3],
    time: [u32; 3],
    fraction: &'a str,
    zone: &'a str,
}

impl<'a> Timestamp<'a> {
    pub fn parse(text: &'a str) -> Option<Self> {
        if text.as_bytes().get(4) != Some(&b'-') {
            return None;
        }
        let mut rest = Cursor(text);
        let year = rest.number(4..=4, 0..=9999)?;
        let month = rest.after('-')?.number(1..=2, 1..=12)?;
        let day = rest.after('-')?.number(1..=2, 1..=days_in(year, month))?;
        let mut stamp = Self {
            date: [year, month, day],
            time: [0; 3],
            fraction: "",
            zone: "Z",
        };
        let zoned = match rest.0.bytes().next() {
            None => return Some(stamp),
            Some(b'T' | b't') => true,
            Some(b' ') => false,
            Some(_) => return None,
        };
        rest.0 = if zoned {
            &rest.0[1..]
        } else {
            rest.0.trim_start_matches(' ')
        };
        stamp.time = [
            rest.number(1..=2, 0..=23)?,
            rest.after(':')?.number(1..=2, 0..=59)?,
            rest.after(':')?.number(1..=2, 0..=59)?,
        ];
        if let [b'.' | b',', b'0'..=b'9', ..] = rest.0.as_bytes() {
            rest.0 = &rest.0[1..];
            stamp.fraction = rest.digits();
        }
        if zoned {
            stamp.zone = rest.0;
            if rest.after('Z').is_none() {
                rest.0 = rest.0.strip_prefix(['+', '-'])?;
                rest.number(2..=2, 0..=24)?;
                rest.after(':')?.number(2..=2, 0..=60)?;
            }
        }
        rest.0.is_empty().then_some(stamp)
    }
}

fn days_in(year: u32, month: u32) -> u32 {
    let leap = year.is_multiple_of(4) && (!year.is_multiple_of(100) || year.is_multiple_of(400));
    match month {
        2 => 28 + u32::from(leap),
        4 | 6 | 9 | 11 => 30,
        _ => 31,
    }
}

struct Cursor<'a>(&'a str);

impl<'a> Cursor<'a> {
    fn after(&mut self, mark: char) -> Option<&mut Self> {
        self.0 = self.0.strip_prefix(mark)?;
        Some(self)
    }

    fn digits(&mut self) -> &'a str {
        let (digits, rest) = self
            .0
            .split_at(self.0.bytes().take_while(u8::is_ascii_digit).count());
        self.0 = rest;
        digits
    }

    fn number(
        &mut self,
        widths: RangeInclusive<usize>,
        values: RangeInclusive<u32>,
    ) -> Option<u32> {
        let digits = self.digits();
        digits
            .parse()
            .ok()
            .filter(|value| widths.contains(&digits.len()) && values.contains(value))
    }
}
