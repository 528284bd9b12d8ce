//! Reads one JSON value from a stream and keeps only the wanted members.
//!
//! Nearly all of a transcript or of a hook's event is tool output and images. Passing over them
//! unparsed is what keeps a record of any size within a few pages of memory.

use std::io::BufRead;

use super::Json;

/// The most text kept of one record.
pub(crate) const MAX_KEPT_BYTES: usize = 8 << 20;
const MAX_KEY_BYTES: usize = 1024;
const MAX_DEPTH: usize = 16;

/// Dotted paths that ignore arrays: `message.content.text`. What leads to one is kept too.
pub(crate) type WantedPaths = &'static [&'static str];

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Unread {
    /// Half written, or not JSON.
    Malformed,
    TooLarge,
}

type PruneStep<T = ()> = Result<T, Unread>;

pub(crate) fn read(source: &mut dyn BufRead, wanted: WantedPaths) -> PruneStep<Json> {
    read_at_most(source, wanted, MAX_KEPT_BYTES)
}

/// With another limit on what is kept.
pub(crate) fn read_at_most(
    source: &mut dyn BufRead,
    wanted: WantedPaths,
    most: usize,
) -> PruneStep<Json> {
    let mut pruner = Pruner { source, wanted, most, kept: Vec::new(), path: Vec::new() };
    // A byte-order mark.
    while matches!(pruner.peek()?, 0xef | 0xbb | 0xbf) {
        pruner.source.consume(1);
    }
    pruner.keep_value(0)?;
    Json::parse(&String::from_utf8_lossy(&pruner.kept)).map_err(|_| Unread::Malformed)
}

struct Pruner<'a> {
    source: &'a mut dyn BufRead,
    wanted: WantedPaths,
    most: usize,
    kept: Vec<u8>,
    /// The keys that lead here, each followed by a dot.
    path: Vec<u8>,
}

impl Pruner<'_> {
    /// The next byte that is not white space.
    fn peek(&mut self) -> PruneStep<u8> {
        self.scan(None, |byte| !byte.is_ascii_whitespace())
    }

    /// Advances to the first byte that `stops`, and gives it. With a limit, the bytes passed are
    /// kept.
    fn scan(&mut self, limit: Option<usize>, stops: impl Fn(u8) -> bool) -> PruneStep<u8> {
        loop {
            let bytes = self.source.fill_buf().map_err(|_| Unread::Malformed)?;
            let count = bytes.iter().position(|&byte| stops(byte)).unwrap_or(bytes.len());
            let (passed, rest) = bytes.split_at(count);
            let found = rest.first().copied();
            if let Some(limit) = limit {
                if self.kept.len() + count > limit {
                    return Err(Unread::TooLarge);
                }
                self.kept.extend_from_slice(passed);
            }
            self.source.consume(count);
            match found {
                Some(byte) => return Ok(byte),
                None if count == 0 => return Err(Unread::Malformed),
                None => {}
            }
        }
    }

    fn take_byte(&mut self, keep: bool) -> PruneStep {
        let byte = self.scan(None, |_| true)?;
        self.source.consume(1);
        self.kept.extend(keep.then_some(byte));
        Ok(())
    }

    fn string(&mut self, limit: Option<usize>) -> PruneStep {
        self.take_byte(limit.is_some())?;
        while self.scan(limit, |byte| byte == b'"' || byte == b'\\')? == b'\\' {
            self.take_byte(limit.is_some())?;
            self.take_byte(limit.is_some())?;
        }
        self.take_byte(limit.is_some())
    }

    fn scalar(&mut self, limit: Option<usize>) -> PruneStep {
        self.scan(limit, |byte| matches!(byte, b',' | b'}' | b']')).map(drop)
    }

    fn skip_value(&mut self) -> PruneStep {
        let mut depth = 0_usize;
        loop {
            match self.peek()? {
                b'"' => self.string(None)?,
                b'{' | b'[' => {
                    depth += 1;
                    self.source.consume(1);
                }
                b'}' | b']' if depth > 0 => {
                    depth -= 1;
                    self.source.consume(1);
                }
                _ if depth == 0 => self.scalar(None)?,
                _ => drop(self.scan(None, |byte| b"\"{}[]".contains(&byte))?),
            }
            if depth == 0 {
                return Ok(());
            }
        }
    }

    fn keep_value(&mut self, depth: usize) -> PruneStep {
        let close = match self.peek()? {
            b'"' => return self.string(Some(self.most)),
            b'{' | b'[' if depth == MAX_DEPTH => return Err(Unread::Malformed),
            b'{' => b'}',
            b'[' => b']',
            _ => return self.scalar(Some(self.most)),
        };
        self.take_byte(true)?;
        let empty = self.kept.len();
        while self.peek()? != close {
            let before = self.kept.len();
            self.kept.extend((before > empty).then_some(b','));
            if close == b']' {
                self.keep_value(depth + 1)?;
            } else if !self.member(depth)? {
                self.kept.truncate(before);
            }
            match self.peek()? {
                _ if self.kept.len() > self.most => return Err(Unread::TooLarge),
                b',' => self.take_byte(false)?,
                byte if byte == close => {}
                _ => return Err(Unread::Malformed),
            }
        }
        self.take_byte(true)
    }

    /// Reads a key and its value, and says whether they are wanted.
    fn member(&mut self, depth: usize) -> PruneStep<bool> {
        let (start, parent) = (self.kept.len(), self.path.len());
        if self.peek()? != b'"' {
            return Err(Unread::Malformed);
        }
        self.string(Some(start + MAX_KEY_BYTES)).map_err(|_| Unread::Malformed)?;
        let key = self.kept.get(start + 1..self.kept.len() - 1).unwrap_or_default();
        self.path.extend_from_slice(key);
        let is_wanted = self.wanted.iter().any(|path| {
            matches!(path.as_bytes().strip_prefix(self.path.as_slice()), Some([] | [b'.', ..]))
        });
        if self.peek()? != b':' {
            return Err(Unread::Malformed);
        }
        self.take_byte(true)?;
        self.path.push(b'.');
        if is_wanted { self.keep_value(depth + 1) } else { self.skip_value() }?;
        self.path.truncate(parent);
        Ok(is_wanted)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::io::BufReader;

    const RECORD: &str = r#" { "skip": {"a": ["}", "\"]", {"b": 1e3}], "c": null}, "n": -1.5 ,
        "m": {"list": [{"text": "a\"\\", "textual": 1}, "bare", {}], "text": "no"}, "z": true } "#;

    #[test]
    fn keeps_the_wanted_paths_whatever_the_buffer_holds_at_a_time() {
        for capacity in [1, 2, 7, 4096] {
            let mut source = BufReader::with_capacity(capacity, RECORD.as_bytes());
            let kept = read(&mut source, &["n", "m.list.text"]).unwrap();
            assert_eq!(kept.compact(), r#"{"n":-1.5,"m":{"list":[{"text":"a\"\\"},"bare",{}]}}"#);
        }
    }

    #[test]
    fn a_record_cut_anywhere_is_malformed() {
        let whole = RECORD.trim_end().as_bytes();
        for length in 0..whole.len() {
            assert_eq!(read(&mut &whole[..length], &["n"]), Err(Unread::Malformed), "{length}");
        }
    }

    #[test]
    fn depth_and_size_count_only_in_what_is_kept() {
        let deep = format!(r#"{{"a":{}{},"b":1}}"#, "[".repeat(9999), "]".repeat(9999));
        assert_eq!(read(&mut deep.as_bytes(), &["b"]).unwrap().compact(), r#"{"b":1}"#);
        assert_eq!(read(&mut deep.as_bytes(), &["a"]), Err(Unread::Malformed));
        let large = format!(r#"{{"a":"{}","b":1}}"#, "x".repeat(MAX_KEPT_BYTES));
        assert_eq!(read(&mut large.as_bytes(), &["b"]).unwrap().compact(), r#"{"b":1}"#);
        assert_eq!(read(&mut large.as_bytes(), &["a"]), Err(Unread::TooLarge));
    }
}
