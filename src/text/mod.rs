//! Pure functions over text: parsing what people type, and keeping what they wrote harmless.

pub mod duration;
pub mod sanitize;
pub mod sha256;
pub(crate) mod suggest;
pub mod timestamp;
pub mod unicode;

/// The largest integer that every JSON reader holds exactly.
pub(crate) const MAX_SAFE_INTEGER: i64 = (1 << 53) - 1;

pub fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// ASCII digits and nothing else: no sign, space or fraction.
pub(crate) fn parse_digits<T: std::str::FromStr>(text: &str) -> Option<T> {
    if is_digits(text) { text.parse().ok() } else { None }
}

/// Nothing but white space, after any byte order mark.
pub(crate) fn is_blank(text: &str) -> bool {
    text.trim_start_matches('\u{feff}').trim().is_empty()
}

/// CRLF and CR as LF.
pub(crate) fn unix_newlines(text: &str) -> String {
    let mut pieces = text.split('\r');
    let mut unix = String::with_capacity(text.len());
    unix.extend(pieces.next());
    unix.extend(pieces.flat_map(|piece| ["\n", piece.strip_prefix('\n').unwrap_or(piece)]));
    unix
}

/// A file as people save it: UTF-8, or UTF-16 with a byte-order mark. The mark is kept, as U+FEFF.
pub(crate) fn decode_file(bytes: Vec<u8>) -> Option<String> {
    let unit = match bytes.get(..2) {
        Some([0xff, 0xfe]) => u16::from_le_bytes,
        Some([0xfe, 0xff]) => u16::from_be_bytes,
        _ => return String::from_utf8(bytes).ok(),
    };
    let (pairs, []) = bytes.as_chunks::<2>() else { return None };
    char::decode_utf16(pairs.iter().copied().map(unit)).collect::<Result<_, _>>().ok()
}

/// The first line, cut to `limit` characters, with `…` where anything was left out.
pub fn first_line(text: &str, limit: usize) -> String {
    let text = text.trim();
    let line: String = text.chars().take_while(|c| !matches!(c, '\n' | '\r')).take(limit).collect();
    if line.len() < text.len() { line + "…" } else { line }
}

/// One word of a POSIX shell line. It avoids backslashes, which agents' allow rules do not match.
pub(crate) fn shell_word(text: &str) -> String {
    let plain = |c: char| c.is_ascii_alphanumeric() || "%+,-./:@_".contains(c);
    if !text.is_empty() && text.chars().all(plain) {
        return text.to_owned();
    }
    format!("'{}'", text.replace('\'', r#"'"'"'"#))
}

/// Undoes a URL's `%20`. A `%` that starts no escape stays.
pub(crate) fn percent_decoded(text: &str) -> Vec<u8> {
    let mut pieces = text.split('%');
    let mut bytes = pieces.next().unwrap_or_default().as_bytes().to_vec();
    for piece in pieces {
        let escape = piece.split_at_checked(2);
        let escape = escape.and_then(|(hex, rest)| Some((u8::from_str_radix(hex, 16).ok()?, rest)));
        let (byte, rest) = escape.unwrap_or((b'%', piece));
        bytes.push(byte);
        bytes.extend(rest.bytes());
    }
    bytes
}

/// FNV-1a: a short name for long text that is the same in every build. Not for secrets.
pub fn fingerprint(bytes: &[u8]) -> u64 {
    bytes.iter().fold(0xcbf2_9ce4_8422_2325, |hash, &byte| {
        (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3)
    })
}

pub fn to_hex(bytes: &[u8]) -> String {
    let digits = bytes.iter().flat_map(|byte| [byte >> 4, byte & 0x0f]);
    digits.filter_map(|digit| char::from_digit(digit.into(), 16)).collect()
}
