//! An event as the operator reads it: a header of ours, then what the sender wrote, indented.

use super::members::ChatMembers;
use super::transcript::Paragraphs;
use crate::json::Json;
use crate::room::event::{RoomEvent, RoomEventKind};
use crate::sys::clock::{self, EpochMs};
use crate::text::{first_line, is_digits, timestamp, unix_newlines};
use crate::tui::line::without_escapes;
use crate::tui::{Line, Style};

const INDENT: &str = "  ";

/// How far a message of the user's has got with one recipient.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mark {
    Pending,
    Received,
    /// Nothing could wake the recipient. Its next wait still gets the message.
    Failed,
    /// The recipient left, so there is no record of what it had read.
    Unknown,
}

pub(crate) type Marks = Vec<(String, Mark)>;

/// Whether the status bar already shows this event, so that only `--events` lists it.
pub(crate) fn is_detail(event: &RoomEvent) -> bool {
    matches!(event.kind, RoomEventKind::Claim | RoomEventKind::ReservationExpired)
}

pub(crate) fn render(
    event: &RoomEvent,
    members: &ChatMembers,
    marks: &Marks,
    detailed: bool,
) -> Paragraphs {
    if is_detail(event) && !detailed {
        return Vec::new();
    }
    let header = Line::of(Style::DIM, time(event.created_at) + " ");
    let (header, content, style) = match event.kind {
        RoomEventKind::Message => {
            (header.then(&route(event, members, marks)), event.lines(), Style::PLAIN)
        }
        _ => (header.then(&headline(event, members)), details(event, detailed), Style::DIM),
    };
    let content = unix_newlines(&without_escapes(&content.join("\n")));
    let paragraph =
        |line| (Line::of(style, [INDENT, line].concat()), INDENT.len() + hanging_indent(line));
    let lines = content.trim_end().lines().map(paragraph);
    [(header, 6)].into_iter().chain(lines).collect()
}

/// Where a line's own text starts, past its indent and any bullet or number.
fn hanging_indent(line: &str) -> usize {
    let text = line.trim_start_matches(' ');
    let is_marker = |word: &str| {
        matches!(word, "-" | "*") || word.strip_suffix(['.', ')']).is_some_and(is_digits)
    };
    let item = text.split_once(' ').filter(|(word, _)| is_marker(word));
    line.len() - item.map_or(text, |(_, rest)| rest).len()
}

/// The local time, with the date unless that is today's.
fn time(at: EpochMs) -> String {
    let local = |at: EpochMs| timestamp::iso(at.saturating_add(clock::local_offset_ms(at)));
    let (then, now) = (local(at), local(clock::now_ms()));
    let from = if then.get(..10) == now.get(..10) { 11 } else { 5 };
    then.get(from..16).unwrap_or_default().replace('T', " ")
}

fn route(event: &RoomEvent, members: &ChatMembers, marks: &Marks) -> Line {
    let marked = marks.iter().map(|(id, mark)| {
        let (style, sign) = match mark {
            Mark::Pending => (Style::WARNING, " …"),
            Mark::Received => (Style::GOOD, " ✓"),
            Mark::Failed => (Style::BAD, " !"),
            Mark::Unknown => (Style::DIM, " ?"),
        };
        members.name(id).with(style, sign)
    });
    let marked = marked.reduce(|all, next| all.with(Style::PLAIN, "  ").then(&next));
    let visitor = if event.field("request_id").is_some() { "visitor " } else { "" };
    let sender = members.name(event.from.as_deref().unwrap_or_default());
    let line = Line::of(Style::WARNING, visitor).then(&sender).with(Style::DIM, " → ");
    let line = match (event.addressees().as_slice(), marked) {
        ([], None) => line.with(Style::PLAIN, "room"),
        ([], Some(marked)) => line.with(Style::PLAIN, "room  ").then(&marked),
        (addressees, None) => line.then(&members.names(addressees)),
        (_, Some(marked)) => line.then(&marked),
    };
    if event.is_interrupt() { line.with(Style::BAD, "  ‼ urgent") } else { line }
}

fn headline(event: &RoomEvent, members: &ChatMembers) -> Line {
    let (from, to) = (event.from.as_deref(), event.to.as_deref());
    let (subject, verb, link, object) = match event.kind {
        RoomEventKind::Join => (from, "joined", "", None),
        RoomEventKind::Leave => (from, "left", "", None),
        RoomEventKind::Claim => (to, "has the turn", "", None),
        RoomEventKind::Release => (from, "released the turn", " to ", to),
        RoomEventKind::Pass => (from, "passed the turn", " to ", to),
        RoomEventKind::Takeover => (to, "took over the turn", " from ", from),
        RoomEventKind::Kick => (from, "removed", " ", to),
        RoomEventKind::ReservationExpired => {
            (from, "did not take up the turn", "; it goes to ", to)
        }
        RoomEventKind::SessionSuperseded => (from, "ended", "; its place goes to ", to),
        RoomEventKind::Close => (from, "closed the room", "", None),
        RoomEventKind::Message => (from, "wrote", " to ", to),
    };
    let subject = subject.map_or_else(|| Line::of(Style::DIM, "someone"), |id| members.name(id));
    let line = subject.with(Style::DIM, format!(" {verb}"));
    match object {
        Some(id) => line.with(Style::DIM, link).then(&members.name(id)),
        None => line,
    }
}

/// The reason, and a handoff: whole, or only the start of its status.
fn details(event: &RoomEvent, detailed: bool) -> Vec<String> {
    let status = event.handoff().and_then(|handoff| handoff.get("status")).and_then(Json::as_str);
    match status {
        Some(status) if !detailed => vec![first_line(status, 160)],
        _ => event.lines(),
    }
}
