//! JSON to text, on one line or indented.

use std::fmt::Write;

use super::Json;

/// How nested values are laid out: `newline` ends a line and indents the next to the outer level.
struct Indentation<'a> {
    newline: &'a str,
    indent: &'a str,
}

impl Json {
    pub fn compact(&self) -> String {
        self.laid_out("", "")
    }

    /// Two spaces a level, with no final newline.
    pub fn pretty(&self) -> String {
        self.laid_out("\n", "  ")
    }

    pub(super) fn laid_out(&self, newline: &str, indent: &str) -> String {
        let mut text = String::new();
        Indentation { newline, indent }.value(&mut text, self, 0);
        text
    }
}

impl Indentation<'_> {
    fn value(&self, out: &mut String, value: &Json, depth: usize) {
        match value {
            Json::Null => out.push_str("null"),
            Json::Bool(value) => out.push_str(if *value { "true" } else { "false" }),
            Json::Number(digits) => out.push_str(digits),
            Json::String(text) => quote(out, text),
            Json::Array(items) => {
                self.members(out, ['[', ']'], &mut items.iter().map(|item| (None, item)), depth);
            }
            Json::Object(object) => {
                let mut members = object.iter().map(|(key, value)| (Some(key), value));
                self.members(out, ['{', '}'], &mut members, depth);
            }
        }
    }

    fn members(
        &self,
        out: &mut String,
        [open, close]: [char; 2],
        members: &mut dyn Iterator<Item = (Option<&str>, &Json)>,
        depth: usize,
    ) {
        out.push(open);
        let mut any = false;
        for (key, value) in members {
            if std::mem::replace(&mut any, true) {
                out.push(',');
            }
            self.break_line(out, depth + 1);
            if let Some(key) = key {
                quote(out, key);
                out.push_str(if self.newline.is_empty() { ":" } else { ": " });
            }
            self.value(out, value, depth + 1);
        }
        if any {
            self.break_line(out, depth);
        }
        out.push(close);
    }

    fn break_line(&self, out: &mut String, depth: usize) {
        out.push_str(self.newline);
        (0..depth).for_each(|_| out.push_str(self.indent));
    }
}

/// DEL and the C1 controls are escaped too, so that JSON is harmless on a terminal.
fn quote(out: &mut String, text: &str) {
    out.reserve(text.len() + 2);
    out.push('"');
    for c in text.chars() {
        match c {
            '"' => out.push_str("\\\""),
            '\\' => out.push_str("\\\\"),
            '\n' => out.push_str("\\n"),
            '\r' => out.push_str("\\r"),
            '\t' => out.push_str("\\t"),
            c if c.is_control() => drop(write!(out, "\\u{:04x}", u32::from(c))),
            c => out.push(c),
        }
    }
    out.push('"');
}
