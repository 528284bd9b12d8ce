//! Lengths of time, as people type them and as they read them.

use std::time::Duration;

use super::{is_digits, parse_digits};

/// Digits, an optional fraction, and `ms`, `s`, `m` or `h` in any case. Seconds by default.
pub fn parse(text: &str) -> Option<Duration> {
    let number = text.trim_end_matches(|c: char| c.is_ascii_alphabetic());
    let nanos_per_unit: u128 = match text.get(number.len()..)?.to_ascii_lowercase().as_str() {
        "ms" => 1_000_000,
        "" | "s" => 1_000_000_000,
        "m" => 60_000_000_000,
        "h" => 3_600_000_000_000,
        _ => return None,
    };
    let (whole, fraction) = number.split_once('.').unwrap_or((number, "0"));
    if !is_digits(fraction) {
        return None;
    }
    // Rounding up, digit by digit from the last, so that no wait is ever short.
    let fraction = fraction
        .bytes()
        .rfold(0, |nanos, digit| (nanos + u128::from(digit - b'0') * nanos_per_unit).div_ceil(10));
    let nanos = parse_digits::<u128>(whole)?.checked_mul(nanos_per_unit)?.checked_add(fraction)?;
    u64::try_from(nanos).ok().map(Duration::from_nanos)
}

/// Short and rounded down: `250ms`, `12s`, `3m`, `3m20s`, `5h`, `40d`.
pub(crate) fn describe(duration: Duration) -> String {
    match duration.as_secs() {
        0..10 if duration.subsec_millis() != 0 => format!("{}ms", duration.as_millis()),
        seconds @ 0..60 => format!("{seconds}s"),
        seconds @ 60..600 if seconds % 60 != 0 => format!("{}m{}s", seconds / 60, seconds % 60),
        seconds @ 60..7200 => format!("{}m", seconds / 60),
        seconds @ 7200..172_800 => format!("{}h", seconds / 3600),
        seconds => format!("{}d", seconds / 86_400),
    }
}

/// How long ago something was, to the second.
pub(crate) fn age(then_ms: i64, now_ms: i64) -> String {
    describe(Duration::from_secs(u64::try_from(now_ms.saturating_sub(then_ms) / 1000).unwrap_or(0)))
}
