//! The bytes that a terminal sends, as keys and pastes. A sequence may arrive in any pieces.

use std::time::Duration;

const ESCAPE: u8 = 0x1b;
const PASTE_START: &[u8] = b"\x1b[200~";
const PASTE_END: &[u8] = b"\x1b[201~";
/// No key sends a longer sequence.
const LONGEST_SEQUENCE: usize = 64;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Key {
    Char(char),
    /// Ctrl and a letter, which is given in lower case.
    Control(char),
    Alt(char),
    Paste(String),
    /// A paste past the limit, of which nothing was kept.
    OversizedPaste,
    Enter,
    /// Enter with a modifier, or Ctrl-J.
    NewLine,
    Tab,
    Escape,
    Backspace,
    Delete,
    DeleteWord,
    Left,
    Right,
    WordLeft,
    WordRight,
    Up,
    Down,
    Home,
    End,
    PageUp,
    PageDown,
}

pub struct KeyDecoder {
    unread: Vec<u8>,
    /// The paste that has begun, kept up to one byte past the limit.
    paste: Option<Vec<u8>>,
    paste_limit: usize,
}

/// The length of the first sequence, and its key if it has one; `None` if more must come.
type Decoded = Option<(usize, Option<Key>)>;

impl KeyDecoder {
    pub fn new(paste_limit: usize) -> KeyDecoder {
        KeyDecoder { unread: Vec::new(), paste: None, paste_limit }
    }

    pub fn feed(&mut self, bytes: &[u8]) -> Vec<Key> {
        let mut all = std::mem::take(&mut self.unread);
        all.extend(bytes);
        let (mut rest, mut keys) = (all.as_slice(), Vec::new());
        loop {
            let length = if let Some(paste) = &mut self.paste {
                match rest {
                    _ if rest.starts_with(PASTE_END) => {
                        keys.extend(self.end_paste());
                        PASTE_END.len()
                    }
                    [byte, ..] if !PASTE_END.starts_with(rest) => {
                        if paste.len() <= self.paste_limit {
                            paste.push(*byte);
                        }
                        1
                    }
                    _ => break,
                }
            } else if rest.starts_with(PASTE_START) {
                self.paste = Some(Vec::new());
                PASTE_START.len()
            } else {
                let Some((length, key)) = decode(rest) else { break };
                keys.extend(key);
                length
            };
            rest = rest.get(length..).unwrap_or_default();
        }
        self.unread = rest.to_vec();
        keys
    }

    /// How long to wait for the rest of an unfinished sequence or paste, before
    /// [`KeyDecoder::give_up`].
    pub fn patience(&self) -> Option<Duration> {
        match self.unread.as_slice() {
            // If a stalled paste were ended early, each line break in its rest would be an Enter.
            _ if self.paste.is_some() => Some(Duration::from_secs(10)),
            [] => None,
            [ESCAPE] | [ESCAPE, ESCAPE] => Some(Duration::from_millis(150)),
            _ => Some(Duration::from_secs(1)),
        }
    }

    pub fn give_up(&mut self) -> Option<Key> {
        let unread = std::mem::take(&mut self.unread);
        match *unread {
            _ if self.paste.is_some() => self.end_paste(),
            [ESCAPE] | [ESCAPE, ESCAPE] => Some(Key::Escape),
            _ => None,
        }
    }

    fn end_paste(&mut self) -> Option<Key> {
        let paste = self.paste.take()?;
        Some(if paste.len() > self.paste_limit {
            Key::OversizedPaste
        } else {
            Key::Paste(crate::text::unix_newlines(&String::from_utf8_lossy(&paste)))
        })
    }
}

fn decode(bytes: &[u8]) -> Decoded {
    match bytes {
        [] | [ESCAPE] | [ESCAPE, ESCAPE] | [ESCAPE, b'O'] => None,
        [ESCAPE, b'[', rest @ ..] => sequence(rest).map(|(length, key)| (length + 2, key)),
        [ESCAPE, b'O', last, ..] => Some((3, named("", *last))),
        // Some terminals send Alt and an arrow as Escape and that arrow.
        [ESCAPE, ESCAPE, b'[', b'C' | b'D', ..] => {
            Some((4, bytes.get(3).and_then(|&last| named("1;3", last))))
        }
        [ESCAPE, ESCAPE, b'['] => None,
        [ESCAPE, ESCAPE, ..] => Some((1, None)),
        [ESCAPE, rest @ ..] => plain(rest).map(|(length, key)| (length + 1, key.and_then(alt))),
        _ => plain(bytes),
    }
}

fn plain(bytes: &[u8]) -> Decoded {
    let key = match *bytes.first()? {
        b'\r' => Key::Enter,
        b'\n' => Key::NewLine,
        b'\t' => Key::Tab,
        0x08 | 0x7f => Key::Backspace,
        control @ ..0x20 => Key::Control(char::from(control | 0x60)),
        _ => return character(bytes),
    };
    Some((1, Some(key)))
}

fn character(bytes: &[u8]) -> Decoded {
    let head = bytes.get(..4).unwrap_or(bytes);
    match head.utf8_chunks().next()?.valid().chars().next() {
        Some(c) => Some((c.len_utf8(), Some(Key::Char(c)))),
        None => Some((std::str::from_utf8(head).err()?.error_len()?, None)),
    }
}

fn alt(key: Key) -> Option<Key> {
    match key {
        Key::Enter | Key::NewLine => Some(Key::NewLine),
        Key::Backspace => Some(Key::DeleteWord),
        Key::Char(c) => Some(Key::Alt(c)),
        _ => None,
    }
}

/// What follows `ESC [`: parameters, then one final byte.
fn sequence(bytes: &[u8]) -> Decoded {
    let length =
        bytes.iter().take(LONGEST_SEQUENCE).take_while(|byte| matches!(byte, 0x20..0x40)).count();
    let (parameters, rest) = bytes.split_at(length);
    Some(match *rest.first()? {
        last @ 0x40..0x7f => (length + 1, named(&String::from_utf8_lossy(parameters), last)),
        _ => (length, None),
    })
}

fn named(parameters: &str, last: u8) -> Option<Key> {
    let mut numbers = parameters.split(';');
    let (first, second, third) = (numbers.next()?, numbers.next(), numbers.next());
    let modified = second.is_some_and(|modifier| modifier != "1");
    Some(match (last, first) {
        (b'A', _) => Key::Up,
        (b'B', _) => Key::Down,
        (b'C', _) if modified => Key::WordRight,
        (b'D', _) if modified => Key::WordLeft,
        (b'C', _) => Key::Right,
        (b'D', _) => Key::Left,
        (b'H', _) | (b'~', "1" | "7") => Key::Home,
        (b'F', _) | (b'~', "4" | "8") => Key::End,
        (b'~', "3") => Key::Delete,
        (b'~', "5") => Key::PageUp,
        (b'~', "6") => Key::PageDown,
        (b'u', "13") if modified => Key::NewLine,
        (b'~', "27") if third == Some("13") => Key::NewLine,
        _ => return None,
    })
}
