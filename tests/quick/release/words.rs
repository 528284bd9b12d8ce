//! Finding ids, times and numbers in any text.

use tmt::text::timestamp::iso;

/// `0` stands for a hexadecimal digit.
const UUID: &str = "00000000-0000-0000-0000-000000000000";
const DATE: &str = "0000-00-00T00:00:00.000Z";

pub fn is_uuid(word: &str) -> bool {
    has_shape(word, UUID)
}

fn has_shape(word: &str, shape: &str) -> bool {
    let fits = |(byte, mark): (u8, u8)| byte == mark || mark == b'0' && byte.is_ascii_hexdigit();
    word.len() == shape.len() && word.bytes().zip(shape.bytes()).all(fits)
}

/// Replaces each UUID, date, and other run of letters and digits for which `change` gives a text.
pub fn replace(text: &str, mut change: impl FnMut(&str) -> Option<String>) -> String {
    let (mut changed, mut rest) = (String::new(), text);
    while let Some(start) = rest.find(|c: char| c.is_ascii_alphanumeric()) {
        changed.push_str(&rest[..start]);
        rest = &rest[start..];
        let starts_with =
            |shape: &&str| rest.get(..shape.len()).is_some_and(|it| has_shape(it, shape));
        let length = match [UUID, DATE].into_iter().find(starts_with) {
            Some(shape) => shape.len(),
            None => rest.find(|c: char| !c.is_ascii_alphanumeric()).unwrap_or(rest.len()),
        };
        changed.push_str(change(&rest[..length]).as_deref().unwrap_or(&rest[..length]));
        rest = &rest[length..];
    }
    changed + rest
}

/// The epoch milliseconds of a date, or of a number of thirteen digits.
pub fn time(word: &str) -> Option<i64> {
    if has_shape(word, DATE) {
        let sql = "SELECT CAST(round((julianday(?) - 2440587.5) * 864e5) AS INTEGER)";
        let sqlite = rusqlite::Connection::open_in_memory().unwrap();
        return sqlite.query_row(sql, [word], |row| row.get(0)).unwrap();
    }
    if word.len() == 13 { word.parse().ok() } else { None }
}

/// Moves every time in the text by this many milliseconds.
pub fn shift_times(text: &str, by: i64) -> String {
    replace(text, |word| {
        let moved = time(word)? + by;
        Some(if has_shape(word, DATE) { iso(moved) } else { moved.to_string() })
    })
}
