//! Events as text for an agent. Only a header starts a line: all that a sender wrote is indented.

use super::WakeContext;
use crate::error::Result;
use crate::room::event::{self, RoomEvent, RoomEventKind};
use crate::room::wake_state::EnvelopeEvents;
use crate::room::{Member, Room};
use crate::sys::random;
use crate::text::{sanitize, shell_word};

/// How many envelopes' tokens are remembered for a member.
const BATCHES_KEPT: usize = 8;
pub(crate) const MAX_EVENTS: usize = 32;
pub(crate) const MAX_BYTES: usize = 24 << 10;

/// Unicode's own line breaks, which some readers honour.
const BREAKS: [char; 2] = ['\u{2028}', '\u{2029}'];

fn one_line(text: &str) -> String {
    sanitize::line(text).replace(BREAKS, "\u{fffd}")
}

/// One event, as `reader` sees it. `program` spells the command that answers a visitor.
pub fn entry(event: &RoomEvent, reader: &str, program: &str) -> String {
    let question = event.field("request_id");
    let label = match event.kind {
        RoomEventKind::Message => question.map(|_| "visitor"),
        kind => Some(kind.word()),
    };
    let mut words = vec![format!("#{}", event.seq)];
    words.extend(label.into_iter().chain(event.from.as_deref()).map(String::from));
    let addressees = event.addressees();
    let target = match event.kind {
        RoomEventKind::Release => None,
        _ if addressees.contains(&reader) => Some("you".into()),
        RoomEventKind::Message if addressees.is_empty() => Some("room".into()),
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
pub(crate) fn indented(content: &str) -> String {
    sanitize::lines(&content.replace(BREAKS, "\n"))
        .lines()
        .flat_map(|line| ["\n  ", line])
        .collect()
}

/// The events in full. `None` where they are too many or too large for that.
pub(crate) fn whole(
    room: &Room,
    member: &Member,
    events: &[RoomEvent],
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
pub(crate) fn body_free(
    room: &Room,
    member: &Member,
    sender: Option<&str>,
    urgent: bool,
) -> String {
    let (program, path) = (&member.origin.program, shell_word(&room.path));
    let urgency = if urgent { " URGENT" } else { "" };
    let sender = sender.map(|id| format!(" from {id}")).unwrap_or_default();
    let place = if member.origin.selected { format!(" --in {path}") } else { String::new() };
    one_line(&format!(
        "[talking-stick]{urgency} News{sender} in room {path}. \
         To read it, run: {program} wait{place} --json"
    ))
}

/// Eight characters that are easy to copy: no `l` or `1`, no `o` or `0`.
pub(crate) fn token(entropy: &[u8; 32]) -> String {
    const ALPHABET: &[u8; 32] = b"abcdefghijkmnpqrstuvwxyz23456789";
    entropy.iter().take(8).map(|byte| char::from(ALPHABET[usize::from(byte % 32)])).collect()
}

/// The member's unread events as an envelope with a new token, if they fit.
pub(super) fn enclose(
    context: &WakeContext,
    member: &mut Member,
    limit: usize,
) -> Result<Option<String>> {
    let events = event::unread(context.tx, context.room, &member.id, MAX_EVENTS + 1)?;
    let token = token(&random::bytes());
    let Some(text) = whole(context.room, member, &events, &token, limit) else {
        return Ok(None);
    };
    let batches = &mut member.wake.batches;
    batches.push(EnvelopeEvents { token, seqs: events.iter().map(|event| event.seq).collect() });
    batches.drain(..batches.len().saturating_sub(BATCHES_KEPT));
    Ok(Some(text))
}

pub(super) fn notice(context: &WakeContext, member: &Member) -> Result<String> {
    let sender = event::numbered(context.tx, member.wake.due)?.and_then(|event| event.from);
    Ok(body_free(context.room, member, sender.as_deref(), member.wake.is_urgent(context.now)))
}
