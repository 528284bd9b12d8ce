//! Text to a tree that remembers where each value stood.

use std::ops::Range;

use super::{Json, Object};

/// Deeper nesting is refused, which bounds the stack.
const MAX_DEPTH: usize = 128;
/// More values are refused, which bounds the heap: two bytes of text can cost hundreds.
const MAX_VALUES: usize = 100_000;

#[derive(Debug, PartialEq, Eq)]
pub struct SyntaxError {
    pub(crate) line: usize,
    pub(crate) column: usize,
    pub problem: &'static str,
}

impl std::fmt::Display for SyntaxError {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "line {}, column {}: {}", self.line, self.column, self.problem)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Comments {
    Refused,
    Allowed,
    AndTrailingCommas,
}

#[derive(Clone)]
pub(crate) struct Node {
    pub(crate) span: Range<usize>,
    pub(crate) kind: NodeKind,
}

#[derive(Clone)]
pub(crate) enum NodeKind {
    Scalar(Json),
    Array(Vec<JsonMember>),
    Object(Vec<JsonMember>),
}

/// An object's member, or an array's item with an empty key.
#[derive(Clone)]
pub(crate) struct JsonMember {
    pub(crate) start: usize,
    pub(crate) key: String,
    pub(crate) value: Node,
    /// Where the comma after it is.
    pub(crate) comma: Option<usize>,
}

impl Node {
    pub(crate) fn into_json(self) -> Json {
        match self.kind {
            NodeKind::Scalar(value) => value,
            NodeKind::Array(items) => {
                Json::array(items.into_iter().map(|item| item.value.into_json()))
            }
            NodeKind::Object(members) => Json::Object(Object(
                members
                    .into_iter()
                    .map(|member| (member.key.into(), member.value.into_json()))
                    .collect(),
            )),
        }
    }
}

pub(crate) fn parse(text: &str, comments: Comments) -> Result<Node, SyntaxError> {
    let at = text.len() - text.trim_start_matches('\u{feff}').len();
    let mut parser = Parser { text, at, comments, values: 0 };
    let root = parser.value(0)?;
    parser.skip_blanks()?;
    match parser.peek() {
        None => Ok(root),
        Some(_) => Err(parser.error("unexpected text after the value")),
    }
}

/// Where a byte of the text stands, counted from 1.
pub(crate) fn line_and_column(text: &str, at: usize) -> (usize, usize) {
    let before = text.get(..at).unwrap_or_default().trim_start_matches('\u{feff}');
    let before = crate::text::unix_newlines(before);
    let line = before.rsplit('\n').next().unwrap_or_default();
    (before.matches('\n').count() + 1, line.chars().count() + 1)
}

struct Parser<'a> {
    text: &'a str,
    at: usize,
    comments: Comments,
    values: usize,
}

impl<'a> Parser<'a> {
    fn rest(&self) -> &'a str {
        self.text.get(self.at..).unwrap_or_default()
    }

    fn peek(&self) -> Option<u8> {
        self.text.as_bytes().get(self.at).copied()
    }

    fn eat(&mut self, expected: &str) -> bool {
        let found = self.rest().starts_with(expected);
        self.at += if found { expected.len() } else { 0 };
        found
    }

    fn eat_while(&mut self, wanted: impl Fn(u8) -> bool) -> usize {
        let count = self.rest().bytes().take_while(|&byte| wanted(byte)).count();
        self.at += count;
        count
    }

    fn error(&self, problem: &'static str) -> SyntaxError {
        let (line, column) = line_and_column(self.text, self.at);
        SyntaxError {
            line,
            column,
            problem: if self.rest().is_empty() { "the text ends too early" } else { problem },
        }
    }

    fn skip_blanks(&mut self) -> Result<(), SyntaxError> {
        loop {
            self.eat_while(|byte| matches!(byte, b' ' | b'\t' | b'\n' | b'\r'));
            let end = match self.rest().get(..2) {
                Some("//") => "\n",
                Some("/*") => "*/",
                _ => return Ok(()),
            };
            if self.comments == Comments::Refused {
                return Err(self.error("JSON has no comments"));
            }
            self.at += 2;
            self.at = self.rest().find(end).map_or(self.text.len(), |n| self.at + n + end.len());
        }
    }

    fn value(&mut self, depth: usize) -> Result<Node, SyntaxError> {
        self.skip_blanks()?;
        let start = self.at;
        self.values += 1;
        let kind = match self.peek() {
            _ if self.values > MAX_VALUES => return Err(self.error("more than 100,000 values")),
            Some(b'{' | b'[') if depth == MAX_DEPTH => {
                return Err(self.error("nested more than 128 levels deep"));
            }
            Some(b'{') => NodeKind::Object(self.members("}", depth)?),
            Some(b'[') => NodeKind::Array(self.members("]", depth)?),
            Some(b'"') => NodeKind::Scalar(Json::String(self.string()?)),
            Some(b'-' | b'0'..=b'9') => NodeKind::Scalar(self.number()?),
            _ if self.eat("true") => NodeKind::Scalar(Json::Bool(true)),
            _ if self.eat("false") => NodeKind::Scalar(Json::Bool(false)),
            _ if self.eat("null") => NodeKind::Scalar(Json::Null),
            _ => return Err(self.error("expected a value")),
        };
        Ok(Node { span: start..self.at, kind })
    }

    fn members(&mut self, close: &str, depth: usize) -> Result<Vec<JsonMember>, SyntaxError> {
        let mut members = Vec::new();
        self.at += 1;
        self.skip_blanks()?;
        if self.eat(close) {
            return Ok(members);
        }
        loop {
            let start = self.at;
            let key = if close == "}" { self.key()? } else { String::new() };
            let value = self.value(depth + 1)?;
            self.skip_blanks()?;
            let comma = self.eat(",").then(|| self.at - 1);
            members.push(JsonMember { start, key, value, comma });
            self.skip_blanks()?;
            match (comma, self.rest().starts_with(close)) {
                (None, true) => break,
                (Some(_), true) if self.comments == Comments::AndTrailingCommas => break,
                (None, false) => return Err(self.error("expected a comma or a closing bracket")),
                (Some(_), true) => return Err(self.error("a comma before the closing bracket")),
                (Some(_), false) => {}
            }
        }
        self.at += 1;
        Ok(members)
    }

    fn key(&mut self) -> Result<String, SyntaxError> {
        if self.peek() != Some(b'"') {
            return Err(self.error("expected a key in double quotes"));
        }
        let key = self.string()?;
        self.skip_blanks()?;
        if self.eat(":") { Ok(key) } else { Err(self.error("expected a colon")) }
    }

    fn number(&mut self) -> Result<Json, SyntaxError> {
        let (start, from) = (self.at, self.rest());
        let digits = |parser: &mut Self| parser.eat_while(|byte| byte.is_ascii_digit()) > 0;
        self.eat("-");
        let mut valid = self.eat("0") || digits(self);
        if self.eat(".") {
            valid &= digits(self);
        }
        if self.eat("e") || self.eat("E") {
            let _sign = self.eat("+") || self.eat("-");
            valid &= digits(self);
        }
        match from.get(..self.at - start) {
            Some(digits) if valid => Ok(Json::Number(digits.to_owned())),
            _ => Err(self.error("expected a digit")),
        }
    }

    fn string(&mut self) -> Result<String, SyntaxError> {
        let mut text = String::new();
        self.at += 1;
        loop {
            let from = self.rest();
            let plain = self.eat_while(|byte| byte >= b' ' && byte != b'"' && byte != b'\\');
            text.push_str(from.get(..plain).unwrap_or_default());
            if self.eat("\"") {
                return Ok(text);
            }
            if !self.eat("\\") {
                return Err(self.error("a line break or control character inside a string"));
            }
            text.push(self.escape()?);
        }
    }

    fn escape(&mut self) -> Result<char, SyntaxError> {
        let plain = match self.peek() {
            Some(byte @ (b'"' | b'\\' | b'/')) => char::from(byte),
            Some(b'b') => '\u{8}',
            Some(b'f') => '\u{c}',
            Some(b'n') => '\n',
            Some(b'r') => '\r',
            Some(b't') => '\t',
            _ => return self.unicode_escape(),
        };
        self.at += 1;
        Ok(plain)
    }

    fn unicode_escape(&mut self) -> Result<char, SyntaxError> {
        let unit = |text: &str| {
            let hex = text.strip_prefix('u')?.get(..4)?;
            if hex.starts_with('+') { None } else { u16::from_str_radix(hex, 16).ok() }
        };
        let first = unit(self.rest()).ok_or_else(|| self.error("an unknown escape"))?;
        self.at += 5;
        let second = self.rest().strip_prefix('\\').and_then(unit);
        let decoded = char::decode_utf16([first].into_iter().chain(second)).next();
        let c = decoded.and_then(Result::ok).unwrap_or(char::REPLACEMENT_CHARACTER);
        self.at += if c.len_utf16() == 2 { 6 } else { 0 };
        Ok(c)
    }
}
