//! One timeline of every kind of message.

use std::collections::BTreeSet;

use crate::json::Object;
use crate::sys::clock::{EpochMs, local_offset_ms};
use crate::text::{first_line, sanitize, timestamp};
use crate::{object, order};

pub(crate) const REQUEST: &str = "request";
pub(crate) const ANSWER: &str = "answer";
const EXCERPT_CHARS: usize = 76;

pub(crate) struct TimelineEntry {
    pub(crate) at: EpochMs,
    pub(crate) kind: &'static str,
    pub(crate) id: String,
    /// `None` is a caller outside tmux.
    pub(crate) from: Option<String>,
    pub(crate) to: Option<String>,
    pub(crate) state: Option<&'static str>,
    /// `None` once it has expired.
    pub(crate) text: Option<String>,
    /// The conversation that a fresh request ended.
    pub(crate) previous_conversation: Option<String>,
}

/// The newest entries, oldest first. Those of one moment keep their order.
pub(crate) fn merge(mut entries: Vec<TimelineEntry>, limit: usize) -> Vec<TimelineEntry> {
    order::sort_by_key(&mut entries, |it| it.at);
    entries.split_off(entries.len().saturating_sub(limit))
}

/// The requests that a follower has printed, whose answers it has not.
#[derive(Default)]
pub(crate) struct Printed(BTreeSet<String>);

impl Printed {
    /// Leaves out a request that has been printed, where the news is only its delivery or answer.
    pub(crate) fn news(&mut self, mut entries: Vec<TimelineEntry>) -> Vec<TimelineEntry> {
        let answers = entries.iter().filter(|entry| entry.kind == ANSWER);
        let mut answered = BTreeSet::new();
        answered.extend(answers.map(|it| it.id.clone()));
        entries.retain(|entry| match entry.kind {
            REQUEST if answered.contains(&entry.id) => !self.0.remove(&entry.id),
            REQUEST => self.0.insert(entry.id.clone()) || entry.state != Some("waiting"),
            _ => true,
        });
        entries
    }
}

impl TimelineEntry {
    /// A heading, then the text indented, so that no text can pass for a heading.
    pub(crate) fn lines(&self, is_full: bool) -> Vec<String> {
        let time = timestamp::iso(self.at + local_offset_ms(self.at)).replace('T', " ");
        let (time, from) =
            (time.get(5..19).unwrap_or(&time), self.from.as_deref().unwrap_or("(outside)"));
        let state = self.state.map(|word| format!("  {word}")).unwrap_or_default();
        let to = self.to.as_deref().unwrap_or("(outside)");
        let mut heading = format!("{time}  {from} → {to}  {}{state}  {}", self.kind, self.id);
        if let Some(id) = &self.previous_conversation {
            heading += &format!("  fresh, after conversation {id}");
        }
        let mut lines = vec![sanitize::line(&heading)];
        let text = sanitize::lines(self.shown(is_full).as_deref().unwrap_or("(expired)"));
        lines.extend(text.lines().map(|line| format!("    {line}")));
        lines
    }

    fn shown(&self, is_full: bool) -> Option<String> {
        let text = self.text.as_ref()?;
        Some(if is_full { text.clone() } else { first_line(text, EXCERPT_CHARS) })
    }

    pub(crate) fn to_json(&self, is_full: bool) -> Object {
        object! {
            "atMs": self.at,
            "kind": self.kind,
            "id": &self.id,
            "from": self.from.as_ref(),
            "to": self.to.as_ref(),
            "state": self.state,
            "text": self.shown(is_full),
        }
        .with_some("previousConversation", self.previous_conversation.as_ref())
    }
}
