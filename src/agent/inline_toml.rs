//! TOML's inline values, as Codex takes them after `-c`. Keys and bare values keep their spelling.

use std::ops::Range;

use crate::json::{Json, Object};

const MAX_DEPTH: usize = 32;

pub(super) fn parse(mut text: &str) -> Option<Json> {
    value(&mut text, 0).filter(|_| text.trim().is_empty())
}

/// The value with which this text starts.
pub(super) fn parse_start(mut text: &str) -> Option<Json> {
    value(&mut text, 0)
}

/// Each line of a file: its bytes, and its text without the space around it.
pub(crate) fn lines(text: &str) -> impl Iterator<Item = (Range<usize>, &str)> {
    let body = text.trim_start_matches('\u{feff}');
    let mut end = text.len() - body.len();
    body.split_inclusive('\n').map(move |line| {
        end += line.len();
        (end - line.len()..end, line.trim())
    })
}

fn value(rest: &mut &str, depth: usize) -> Option<Json> {
    if depth > MAX_DEPTH {
        return None;
    }
    if takes(rest, '{') {
        let mut table = Object::new();
        while !takes(rest, '}') {
            let (key, after) = rest.split_once('=')?;
            *rest = after;
            table.set(key.trim().to_owned(), value(rest, depth + 1)?);
            takes(rest, ',');
        }
        return Some(table.into());
    }
    if takes(rest, '[') {
        let mut items = Vec::new();
        while !takes(rest, ']') {
            items.push(value(rest, depth + 1)?);
            takes(rest, ',');
        }
        return Some(Json::Array(items));
    }
    if takes(rest, '\'') {
        let (text, after) = rest.split_once('\'')?;
        *rest = after;
        return Some(text.into());
    }
    let is_quoted = rest.starts_with('"');
    let end = if is_quoted { quoted_length(rest)? } else { rest.find([',', '}', ']'])? };
    let (word, after) = rest.split_at_checked(end).filter(|_| end > 0)?;
    *rest = after;
    if is_quoted { Json::parse(word).ok() } else { Some(Json::Number(word.trim().into())) }
}

fn quoted_length(text: &str) -> Option<usize> {
    let mut chars = text.char_indices().skip(1);
    loop {
        match chars.next()? {
            (_, '\\') => drop(chars.next()),
            (at, '"') => return Some(at + 1),
            _ => {}
        }
    }
}

fn takes(rest: &mut &str, mark: char) -> bool {
    *rest = rest.trim_start();
    rest.strip_prefix(mark).map(|after| *rest = after).is_some()
}

pub(super) fn print(value: &Json) -> String {
    match value {
        Json::Object(table) => {
            let member = |(key, value)| format!("{key}={}", print(value));
            format!("{{{}}}", table.iter().map(member).collect::<Vec<_>>().join(","))
        }
        Json::Array(items) => {
            format!("[{}]", items.iter().map(print).collect::<Vec<_>>().join(","))
        }
        other => other.compact(),
    }
}
