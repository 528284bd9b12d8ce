//! A JSON file that a person owns, edited in place: every byte outside a change stays as it was.

use std::ops::Range;

use super::parse::{self, Comments, JsonMember, Node, NodeKind, SyntaxError};
use super::{Json, Object};

pub struct Document {
    text: String,
    root: Node,
    comments: Comments,
}

impl Document {
    /// A blank file reads as an empty object.
    pub fn parse(text: &str) -> Result<Document, SyntaxError> {
        Document::new(text, Comments::Refused)
    }

    /// For the settings of programs that allow `//` and `/* */`.
    pub fn parse_with_comments(text: &str) -> Result<Document, SyntaxError> {
        Document::new(text, Comments::Allowed)
    }

    /// For a file of our own that people write: a comma may also follow the last item.
    pub(crate) fn parse_relaxed(text: &str) -> Result<Document, SyntaxError> {
        Document::new(text, Comments::AndTrailingCommas)
    }

    fn new(text: &str, comments: Comments) -> Result<Document, SyntaxError> {
        let blank = crate::text::is_blank(text);
        let text = if blank { "{}\n" } else { text };
        Ok(Document { root: parse::parse(text, comments)?, text: text.to_owned(), comments })
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn value(&self) -> Json {
        self.root.clone().into_json()
    }

    /// The line and column of the value under a chain of keys and indexes, or of the innermost
    /// value on the way to it.
    pub(crate) fn position(&self, path: &[&str]) -> (usize, usize) {
        let found = (0..=path.len()).rev().find_map(|depth| self.node(path.get(..depth)?));
        parse::line_and_column(&self.text, found.map_or(0, |node| node.span.start))
    }

    /// The line and column of a key at the top, or of the whole value if it has no such key.
    pub(crate) fn position_of(&self, key: &str) -> (usize, usize) {
        let member = match &self.root.kind {
            NodeKind::Object(members) => members.iter().find(|member| member.key == key),
            NodeKind::Scalar(_) | NodeKind::Array(_) => None,
        };
        parse::line_and_column(&self.text, member.map_or(self.root.span.start, |it| it.start))
    }

    /// Sets the value under a chain of keys, making the objects on the way.
    /// False, with nothing changed, where something on the way is no object.
    #[must_use]
    pub fn set(&mut self, path: &[&str], value: &Json) -> bool {
        let Some((key, outer)) = path.split_last() else { return false };
        if let Some(node) = self.node(path) {
            let text = value.laid_out(&self.newline_at(node.span.start), self.indent());
            return self.splice(&[(node.span.clone(), &text)]);
        }
        match self.node(outer) {
            Some(node @ Node { kind: NodeKind::Object(members), .. }) => {
                let (at, text) = self.appended(node, members, Some(key), value);
                self.splice(&[(at, &text)])
            }
            Some(_) => false,
            None => self.set(outer, &Object::new().with(key.to_string(), value.clone()).into()),
        }
    }

    /// Adds an item to the array under a chain of keys, making it if need be.
    #[must_use]
    pub(crate) fn push(&mut self, path: &[&str], item: &Json) -> bool {
        match self.node(path) {
            Some(node @ Node { kind: NodeKind::Array(items), .. }) => {
                let (at, text) = self.appended(node, items, None, item);
                self.splice(&[(at, &text)])
            }
            Some(_) => false,
            None => self.set(path, &Json::Array(vec![item.clone()])),
        }
    }

    /// Removes a key, however often it is repeated. True if it was there.
    pub fn remove(&mut self, path: &[&str]) -> bool {
        let Some((key, outer)) = path.split_last() else { return false };
        self.node(path).is_some() && self.remove_members(outer, &|member| member.key == *key)
    }

    /// Removes the matching items of an array. True if there were any.
    pub fn remove_items(&mut self, path: &[&str], unwanted: impl Fn(&Json) -> bool) -> bool {
        matches!(self.node(path), Some(Node { kind: NodeKind::Array(_), .. }))
            && self.remove_members(path, &|item| unwanted(&item.value.clone().into_json()))
    }

    fn node(&self, path: &[&str]) -> Option<&Node> {
        path.iter().try_fold(&self.root, |node, key| match &node.kind {
            NodeKind::Object(members) => {
                members.iter().rfind(|member| member.key == *key).map(|it| &it.value)
            }
            NodeKind::Array(items) => items.get(key.parse::<usize>().ok()?).map(|it| &it.value),
            _ => None,
        })
    }

    fn remove_members(&mut self, path: &[&str], unwanted: &dyn Fn(&JsonMember) -> bool) -> bool {
        let mut removed = false;
        while let Some(cuts) = self.node(path).and_then(|node| self.cuts(node, unwanted)) {
            if !self.splice(&cuts.map(|cut| (cut, ""))) {
                break;
            }
            removed = true;
        }
        removed
    }

    /// What to cut to remove the first unwanted member: the member, and one comma. It undoes
    /// [`Document::appended`] exactly.
    fn cuts(
        &self,
        node: &Node,
        unwanted: &dyn Fn(&JsonMember) -> bool,
    ) -> Option<[Range<usize>; 2]> {
        let (NodeKind::Object(members) | NodeKind::Array(members)) = &node.kind else {
            return None;
        };
        let index = members.iter().position(unwanted)?;
        let member = members.get(index)?;
        let end = member.value.span.end;
        let before = self.text.get(..member.start)?.trim_end();
        // A line comment must keep the newline that ends it.
        let after_comment = self.comments != Comments::Refused
            && before.rsplit('\n').next().is_some_and(|line| line.contains("//"));
        let start = if after_comment { member.start } else { before.len() };
        let previous_comma = index.checked_sub(1).and_then(|index| members.get(index)?.comma);
        Some(match (member.comma, previous_comma) {
            (Some(comma), _) => [start..end, comma..comma + 1],
            (None, Some(comma)) => [comma..comma + 1, start..end],
            (None, None) => {
                let tail = self.text.get(end..node.span.end - 1)?;
                [start..end, end..end + if tail.trim().is_empty() { tail.len() } else { 0 }]
            }
        })
    }

    /// Where a new last member goes, and its text, laid out like its neighbours.
    fn appended(
        &self,
        node: &Node,
        members: &[JsonMember],
        key: Option<&str>,
        value: &Json,
    ) -> (Range<usize>, String) {
        let member = |newline: &str| {
            let key = key.map(|key| Json::from(key).compact() + ": ").unwrap_or_default();
            let indent = if newline.is_empty() { "" } else { self.indent() };
            format!("{newline}{key}{}", value.laid_out(newline, indent))
        };
        let Some(last) = members.last() else {
            let outer = self.newline_at(node.span.start);
            let inside = node.span.start + 1..node.span.end - 1;
            let blank =
                self.text.get(inside.clone()).is_some_and(|between| between.trim().is_empty());
            let at = if blank { inside } else { inside.start..inside.start };
            return (at, member(&format!("{outer}{}", self.indent())) + &outer);
        };
        let end = last.value.span.end;
        let text = match self.text.get(node.span.start..last.start) {
            Some(head) if head.contains('\n') => member(&self.newline_at(last.start)),
            _ => format!(" {}", member("")),
        };
        (end..end, format!(",{text}"))
    }

    /// The file's line ending, then the indentation of the line that holds this position.
    fn newline_at(&self, position: usize) -> String {
        let line = self.text.get(..position).and_then(|before| before.rsplit('\n').next());
        let ending = if self.text.contains("\r\n") { "\r\n" } else { "\n" };
        format!("{ending}{}", indentation(line.unwrap_or_default()))
    }

    /// One level of the file's indentation.
    fn indent(&self) -> &str {
        let keyed = self.text.lines().filter(|line| line.trim_start().starts_with('"'));
        keyed.map(indentation).find(|it| !it.is_empty()).unwrap_or("  ")
    }

    /// Applies edits given in the order of the text, unless the result would not parse.
    fn splice(&mut self, edits: &[(Range<usize>, &str)]) -> bool {
        let mut text = self.text.clone();
        for (range, replacement) in edits.iter().rev() {
            text.replace_range(range.clone(), replacement);
        }
        Document::new(&text, self.comments).map(|edited| *self = edited).is_ok()
    }
}

fn indentation(line: &str) -> &str {
    line.split(|c| c != ' ' && c != '\t').next().unwrap_or_default()
}

/// An empty object, as a new file holds it.
impl Default for Document {
    fn default() -> Document {
        let root = Node { span: 0..2, kind: NodeKind::Object(Vec::new()) };
        Document { text: "{}\n".into(), root, comments: Comments::Refused }
    }
}
