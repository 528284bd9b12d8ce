//! Whom a line is for, read from its `@name` and `!@name` words.

use std::ops::Range;

pub(crate) const EVERYONE: [&str; 2] = ["everyone", "all"];

/// A member, and the names besides its id that it answers to.
pub struct Mentionable<'a> {
    pub id: &'a str,
    pub names: Vec<&'a str>,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Addressed {
    /// The recipients' ids. Empty for a message to the whole room.
    pub to: Vec<String>,
    pub interrupt: bool,
    /// The text without its leading mentions.
    pub body: String,
}

struct Mention<'a> {
    span: Range<usize>,
    name: &'a str,
    urgent: bool,
}

/// Splits a line into recipients and body. Fails with the first name that matches no member.
pub fn address<'a>(text: &'a str, members: &[Mentionable]) -> Result<Addressed, &'a str> {
    let (mut addressed, mut to_room, mut body_start) = (Addressed::default(), false, 0);
    for Mention { span, name, urgent } in find(text) {
        addressed.interrupt |= urgent;
        if is_everyone(name) {
            to_room = true;
        } else {
            let selected = select(name, members);
            if selected.is_empty() {
                return Err(name);
            }
            for id in selected {
                if !addressed.to.iter().any(|added| added == id) {
                    addressed.to.push(id.to_owned());
                }
            }
        }
        let gap = text.get(body_start..span.start).unwrap_or_default();
        // In "@ann's idea" the name is part of the sentence.
        let after = text.get(span.end..).unwrap_or_default();
        if gap.chars().all(separates) && after.chars().next().is_none_or(separates) {
            body_start = span.end;
        }
    }
    if to_room {
        addressed.to.clear();
    }
    let body = text.get(body_start..).unwrap_or_default();
    let body = if body_start > 0 { body.trim_start_matches([',', ':']).trim_start() } else { body };
    Ok(Addressed { body: body.trim_end().to_owned(), ..addressed })
}

pub(crate) fn is_everyone(name: &str) -> bool {
    EVERYONE.iter().any(|word| name.eq_ignore_ascii_case(word))
}

/// Every member whose id or one of whose names starts so, ignoring case.
pub(crate) fn select<'a>(prefix: &str, members: &[Mentionable<'a>]) -> Vec<&'a str> {
    let prefix = prefix.to_lowercase();
    let starts = |name: &&str| !prefix.is_empty() && name.to_lowercase().starts_with(&prefix);
    let selected = members
        .iter()
        .filter(|candidate| starts(&candidate.id) || candidate.names.iter().any(starts));
    selected.map(|member| member.id).collect()
}

fn separates(c: char) -> bool {
    c.is_whitespace() || matches!(c, ',' | ':')
}

fn find(text: &str) -> Vec<Mention<'_>> {
    let in_name = |c: char| c.is_alphanumeric() || ":._-+".contains(c);
    let (mut mentions, mut at) = (Vec::new(), 0);
    while let Some(offset) = text.get(at..).and_then(|rest| rest.find(['@', '`'])) {
        let (before, rest) = text.split_at(at + offset);
        let Some(after) = rest.strip_prefix('@') else {
            at = before.len() + code_span(rest);
            continue;
        };
        let word = after.split(|c| !in_name(c)).next().unwrap_or_default();
        let name = word.trim_end_matches([':', '.', '-']);
        at = before.len() + 1 + name.len();
        // An `@` inside an e-mail address, or a path such as node_modules/@types, is no mention.
        let is_attached = |c: char| c.is_ascii_alphanumeric() || "._-+%/\\@".contains(c);
        if !name.is_empty() && !before.ends_with(is_attached) {
            let urgent = before.ends_with('!');
            mentions.push(Mention { span: before.len() - usize::from(urgent)..at, name, urgent });
        }
    }
    mentions
}

/// The length of the span that these backticks open, or of the backticks if nothing closes them.
fn code_span(text: &str) -> usize {
    let inside = text.trim_start_matches('`');
    let (fence, _) = text.split_at(text.len() - inside.len());
    fence.len() + inside.find(fence).map_or(0, |end| end + fence.len())
}
