//! The room's events on their way into the transcript, and the marks that change afterwards.

use std::collections::BTreeMap;

use super::entry::{self, Mark, Marks};
use super::members::ChatMembers;
use super::transcript::{self, Paragraphs, Scrollback};
use crate::error::Result;
use crate::json::Json;
use crate::room::RoomTx;
use crate::room::delivery::{DeliveryStatus, RoomDelivery};
use crate::room::event::{self, RoomEvent, RoomEventKind};
use crate::tui::{Line, Style};

/// How many events are read at once. A flood must not hold the store or keep keys waiting.
const PAGE: usize = 100;
const PAGE_WEIGHT: usize = 8 << 20;
/// How many of the user's last messages have their marks kept up to date.
const FOLLOWED: usize = 200;

#[derive(Default)]
pub(crate) struct Feed {
    pub(crate) transcript: Scrollback,
    pub(crate) detailed: bool,
    /// The events from `oldest` to `newest` are in the transcript.
    oldest: i64,
    newest: i64,
    marked: BTreeMap<i64, (RoomEvent, Marks)>,
}

impl Feed {
    /// Starts again in this room, with its last `history` events.
    pub(crate) fn start(
        &mut self,
        room_tx: &RoomTx,
        members: &ChatMembers,
        history: usize,
    ) -> Result<()> {
        self.transcript.clear();
        self.marked.clear();
        self.newest = event::head(room_tx.tx, &room_tx.room)?;
        self.oldest = self.newest + 1;
        self.read_older(room_tx, members, history)
    }

    /// Adds up to `count` earlier events that show; fewer, if they are very long.
    pub(crate) fn read_older(
        &mut self,
        room_tx: &RoomTx,
        members: &ChatMembers,
        mut count: usize,
    ) -> Result<()> {
        let mut weight = 0;
        while count > 0 {
            let events = event::before(room_tx.tx, &room_tx.room, self.oldest, count.min(PAGE))?;
            if events.is_empty() {
                break;
            }
            for event in events {
                let paragraphs = self.render(room_tx, members, &event)?;
                if !paragraphs.is_empty() {
                    count -= 1;
                }
                weight += transcript::weight(&paragraphs);
                self.transcript.push_older(event.seq, paragraphs);
                self.oldest = event.seq;
                if weight > PAGE_WEIGHT {
                    return Ok(());
                }
            }
        }
        Ok(())
    }

    /// Adds a page of new events. True if more remain.
    pub(crate) fn read_newer(&mut self, room_tx: &RoomTx, members: &ChatMembers) -> Result<bool> {
        // Trim before adding, so that no entry is dropped before it was shown.
        if let Some(dropped) = self.transcript.trim() {
            self.oldest = dropped + 1;
        }
        let is_open = |(_, mark): &(String, Mark)| matches!(mark, Mark::Pending | Mark::Failed);
        for (event, marks) in
            self.marked.values_mut().filter(|marked_event| marked_event.1.iter().any(is_open))
        {
            let before = marks.clone();
            for entry in marks.iter_mut().filter(|recipient| is_open(recipient)) {
                entry.1 = mark(room_tx, event, &entry.0)?;
            }
            if *marks != before {
                self.transcript
                    .replace(event.seq, entry::render(event, members, marks, self.detailed));
            }
        }
        let events = event::after(room_tx.tx, &room_tx.room, self.newest, PAGE)?;
        let mut weight = 0;
        for event in &events {
            let paragraphs = self.render(room_tx, members, event)?;
            weight += transcript::weight(&paragraphs);
            self.transcript.push(Some(event.seq), paragraphs);
            self.newest = event.seq;
            if weight > PAGE_WEIGHT {
                return Ok(true);
            }
        }
        Ok(events.len() == PAGE)
    }

    pub(crate) fn toggle_detail(&mut self, room_tx: &RoomTx, members: &ChatMembers) -> Result<()> {
        self.detailed = !self.detailed;
        for seq in self.transcript.events() {
            let event = event::numbered(room_tx.tx, Some(seq))?;
            if let Some(event) = event.filter(|event| event.kind != RoomEventKind::Message) {
                let paragraphs = self.render(room_tx, members, &event)?;
                self.transcript.replace(seq, paragraphs);
            }
        }
        Ok(())
    }

    /// Adds the console's own lines. They start with `│`, so that no message can imitate them.
    pub(crate) fn tell(&mut self, lines: impl IntoIterator<Item = Line>) {
        let marked = lines.into_iter().map(|line| (Line::of(Style::DIM, "│ ").then(&line), 4));
        self.transcript.follow();
        self.transcript.push(None, marked.collect());
    }

    pub(crate) fn say(&mut self, style: Style, text: &str) {
        self.tell([Line::of(style, text)]);
    }

    fn render(
        &mut self,
        room_tx: &RoomTx,
        members: &ChatMembers,
        event: &RoomEvent,
    ) -> Result<Paragraphs> {
        let mut marks = Marks::new();
        if event.kind == RoomEventKind::Message
            && event.from.as_deref().is_some_and(|sender| members.is_user(sender))
        {
            let present = event.payload().and_then(|payload| payload.get("sent_to")?.as_array());
            let present = present.unwrap_or_default().iter().filter_map(Json::as_str);
            for id in event.addressees().into_iter().chain(present) {
                marks.push((id.into(), mark(room_tx, event, id)?));
            }
            self.marked.insert(event.seq, (event.clone(), marks.clone()));
            if self.marked.len() > FOLLOWED {
                self.marked.pop_first();
            }
        }
        Ok(entry::render(event, members, &marks, self.detailed))
    }
}

fn mark(room_tx: &RoomTx, event: &RoomEvent, id: &str) -> Result<Mark> {
    if room_tx.member(id).is_none_or(|member| member.joined_at > event.created_at) {
        return Ok(Mark::Unknown);
    }
    if !event::is_unread(room_tx.tx, &room_tx.room, id, event.seq)? {
        return Ok(Mark::Received);
    }
    let delivery = RoomDelivery::of(room_tx, event, id, false);
    let is_stuck = delivery.status == DeliveryStatus::Unreachable || delivery.has_failed();
    Ok(if is_stuck { Mark::Failed } else { Mark::Pending })
}
