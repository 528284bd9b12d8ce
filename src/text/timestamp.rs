//! Epoch milliseconds to and from ISO 8601.

use super::parse_digits;

pub(crate) const DAY_MS: i64 = 86_400_000;
const DAYS_PER_ERA: i64 = 146_097;
/// From 0000-03-01, where the calendar's arithmetic is simplest, to 1970-01-01.
const EPOCH_DAY: i64 = 719_468;

/// `2026-01-31T09:05:00.000Z`.
pub fn iso(epoch_ms: i64) -> String {
    let (days, ms) = (epoch_ms.div_euclid(DAY_MS) + EPOCH_DAY, epoch_ms.rem_euclid(DAY_MS));
    let (era, day) = (days.div_euclid(DAYS_PER_ERA), days.rem_euclid(DAYS_PER_ERA));
    let year = (day - day / 1460 + day / 36_524 - day / 146_096) / 365;
    let day = day - (365 * year + year / 4 - year / 100);
    let month = (5 * day + 2) / 153;
    format!(
        "{:04}-{:02}-{:02}T{:02}:{:02}:{:02}.{:03}Z",
        era * 400 + year + i64::from(month >= 10),
        (month + 2) % 12 + 1,
        day - (153 * month + 2) / 5 + 1,
        ms / 3_600_000,
        ms / 60_000 % 60,
        ms / 1000 % 60,
        ms % 1000,
    )
}

/// Reads `YYYY-MM-DDTHH:MM:SS`, an optional fraction, and `Z` or an offset such as `+02:00`.
pub fn parse_iso(text: &str) -> Option<i64> {
    let field =
        |text: &str, at: usize, width: usize| parse_digits::<i64>(text.get(at..at + width)?);
    let (month, day) = (field(text, 5, 2)?, field(text, 8, 2)?);
    if !(1..=12).contains(&month) || !(1..=31).contains(&day) {
        return None;
    }
    let year = field(text, 0, 4)? - i64::from(month <= 2);
    let (era, year) = (year.div_euclid(400), year.rem_euclid(400));
    let day = (153 * ((month + 9) % 12) + 2) / 5 + day - 1;
    let days = era * DAYS_PER_ERA + year * 365 + year / 4 - year / 100 + day - EPOCH_DAY;
    let seconds = field(text, 11, 2)? * 3600 + field(text, 14, 2)? * 60 + field(text, 17, 2)?;

    let tail = text.get(19..)?;
    let zone = tail.trim_start_matches(|c: char| c == '.' || c.is_ascii_digit());
    let fraction = tail.get(..tail.len() - zone.len())?.trim_start_matches('.');
    let offset_minutes = match zone.chars().next()? {
        'Z' => 0,
        '+' => field(zone, 1, 2)? * 60 + field(zone, 4, 2)?,
        '-' => -(field(zone, 1, 2)? * 60 + field(zone, 4, 2)?),
        _ => return None,
    };
    let ms = field(&format!("{fraction}000"), 0, 3)?;
    Some(days * DAY_MS + (seconds - offset_minutes * 60) * 1000 + ms)
}
