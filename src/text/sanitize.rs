//! Control characters made visible, so that text cannot act on the terminal that receives it.

/// For a paste or a terminal: line ends become LF, and every control but LF and TAB a picture.
pub fn lines(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    let mut chars = text.chars().peekable();
    while let Some(c) = chars.next() {
        match c {
            '\r' if chars.peek() == Some(&'\n') => {}
            '\r' | '\n' => out.push('\n'),
            '\t' => out.push('\t'),
            c => out.push(visible(c)),
        }
    }
    out
}

/// For a table's cell or a header's field, where a line break would forge the next one.
pub(crate) fn line(text: &str) -> String {
    text.chars().map(visible).collect()
}

fn visible(c: char) -> char {
    const CONTROL_PICTURES: u32 = 0x2400;
    match c {
        '\0'..='\x1f' => char::from_u32(CONTROL_PICTURES + u32::from(c)).unwrap_or('\u{fffd}'),
        '\x7f' => '␡',
        '\u{80}'..='\u{9f}' => '\u{fffd}',
        c => c,
    }
}
