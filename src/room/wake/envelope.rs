//! Events as text for an agent. Only a header starts a line: all that a sender wrote is indented.

use crate::room::event::{Event, Kind};
use crate::room::{Member, Room};
use crate::text::{sanitize, shell_word};

pub const MAX_EVENTS: usize = 32;
pub const MAX_BYTES: usize = 24 << 10;

/// Unicode's own line breaks, which some readers honour.
const BREAKS: [char; 2] = ['\u{2028}', '\u{2029}'];

fn one_line(text: &str) -> String {
    sanitize::line(text).replace(BREAKS, "\u{fffd}")
}

/// One event, as `reader` sees it. `program` spells the command that answers a visitor.
pub fn entry(event: &Event, reader: &str, program: &str) -> String {
    let question = event.field("request_id");
    let label = match event.kind {
        Kind::Message => question.map(|_| "visitor"),
        kind => Some(kind.word()),
    };
    let mut words = vec![format!("#{}", event.seq)];
    words.extend(label.into_iter().chain(event.from.as_deref()).map(String::from));
    let addressees = event.addressees();
    let target = match event.kind {
        Kind::Release => None,
        _ if addressees.contains(&reader) => Some("you".into()),
        Kind::Message if addressees.is_empty() => Some("room".into()),
        _ => Some(addressees.join(", ")).filter(|it| !it.is_empty()),
    };
    words.extend(target.map(|target| format!("→ {target}")));
    if event.is_interrupt() {
        words.push("‼ urgent".into());
    }
    words.extend(question.map(|id| format!("· reply: {program} msg reply {id} --stdin")));
    one_line(&words.join(" ")) + &indented(&event.lines().join("\n"))
}

/// A sender's text, made harmless, each line of it after a line break and two spaces.
pub fn indented(content: &str) -> String {
    sanitize::lines(&content.replace(BREAKS, "\n"))
        .lines()
        .flat_map(|line| ["\n  ", line])
        .collect()
}

/// `None` where the events are too many or too large to go whole.
pub fn whole(
    room: &Room,
    member: &Member,
    events: &[Event],
    token: &str,
    limit: usize,
) -> Option<String> {
    let program = &member.origin.program;
    let mut text =
        format!("[talking-stick] room {} · ack: {program} ack {token}\n", one_line(&room.path));
    for event in events {
        text.extend([entry(event, &member.id, program).as_str(), "\n"]);
    }
    text.push_str("[/talking-stick]");
    (events.len() <= MAX_EVENTS && text.len() <= limit).then_some(text)
}

/// One line with nothing in it that a sender wrote, and no line break at its end.
pub fn body_free(room: &Room, member: &Member, sender: Option<&str>, urgent: bool) -> String {
    let (program, path) = (&member.origin.program, shell_word(&room.path));
    let urgency = if urgent { " URGENT" } else { "" };
    let sender = sender.map(|id| format!(" from {id}")).unwrap_or_default();
    let place = if member.origin.selected { format!(" --in {path}") } else { String::new() };
    one_line(&format!(
        "[talking-stick]{urgency} News{sender} in room {path}. \
         To read it, run: {program} wait{place} --json"
    ))
}
