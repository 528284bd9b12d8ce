//! Request ids, and the prefixes that a person may type for them.

use crate::error::{Code, Result};
use crate::json::Json;
use crate::store::Store;
use crate::sys::clock::now_ms;
use crate::sys::random;
use crate::text::sha256;

pub(crate) const REQUEST_AMBIGUOUS: Code = Code::conflict("REQUEST_AMBIGUOUS");

pub(super) const PREFIX: &str = "req_";
const LENGTH: usize = PREFIX.len() + 36;
/// Without `req_`, fewer digits than this are more likely a slip or a name.
const MIN_BARE_DIGITS: usize = 4;
const MAX_CANDIDATES: usize = 5;

pub(crate) fn new() -> String {
    format!("{PREFIX}{}", random::uuid())
}

/// Whether it is shaped as [`new`] makes them.
pub(crate) fn is_whole(text: &str) -> bool {
    let is_digit = |byte: u8| matches!(byte, b'0'..=b'9' | b'a'..=b'f' | b'-');
    text.len() == LENGTH
        && text.strip_prefix(PREFIX).is_some_and(|digits| digits.bytes().all(is_digit))
}

/// The same id for the same text.
pub(super) fn derived_from(text: &str) -> String {
    let mut id = String::from(PREFIX);
    for (place, byte) in sha256::digest(text.as_bytes()).iter().take(16).enumerate() {
        id += &format!("{}{byte:02x}", if [4, 6, 8, 10].contains(&place) { "-" } else { "" });
    }
    id
}

/// The id that this text is a unique prefix of. Any other text comes back as it is, for the caller
/// to find missing. A whole id costs no read.
pub(crate) fn resolve(store: &Store, text: &str) -> Result<String> {
    let digits = match text.strip_prefix(PREFIX) {
        Some(digits) if !digits.is_empty() && text.len() < LENGTH => digits,
        None if text.len() >= MIN_BARE_DIGITS => text,
        _ => return Ok(text.into()),
    };
    if !digits.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-') {
        return Ok(text.into());
    }
    let sql =
        "SELECT id FROM requests WHERE id >= ?1 AND id < ?1 || '~' AND forget_at > ?2 LIMIT ?3";
    let (first, limit) =
        (format!("{PREFIX}{}", digits.to_ascii_lowercase()), MAX_CANDIDATES as i64);
    let mut found: Vec<String> =
        store.read_any(|tx| tx.all(sql, &[&first, &now_ms(), &limit], &|row| row.get(0)))?;
    if found.len() > 1 {
        let message =
            format!("'{text}' begins several ids, such as {}. Type more of it.", found.join(", "));
        return Err(REQUEST_AMBIGUOUS.error(message).detail("candidates", Json::array(found)));
    }
    Ok(found.pop().unwrap_or_else(|| text.into()))
}
