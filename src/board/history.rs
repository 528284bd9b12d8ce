//! Reading the timeline out of the requests, the outbox and the rooms.

use super::timeline::{self, TimelineEntry};
use crate::error::Result;
use crate::exchange::log::{self, LoggedRequest};
use crate::exchange::{self, Outcome, State, Text};
use crate::room::event::RoomEventKind;
use crate::room::names::Names;
use crate::room::{Member, Room, RoomEvent, event};
use crate::send::history::HistoryCursor;
use crate::store::{Store, Tx};
use crate::sys::clock::EpochMs;

/// Which entries are wanted, and how far the outbox and the rooms have been read.
#[derive(Clone)]
pub(crate) struct TimelineReader<'a> {
    name: Option<&'a str>,
    only_open: bool,
    outbox: HistoryCursor,
    last_event: i64,
}

impl<'a> TimelineReader<'a> {
    /// For all that is said, or for what is from or to a name or a pane's id.
    pub(crate) fn new(name: Option<&'a str>, only_open: bool) -> TimelineReader<'a> {
        TimelineReader { name, only_open, outbox: Default::default(), last_event: 0 }
    }

    /// The newest entries, and a reader that is past them. A follower gives the requests that have
    /// changed.
    pub(crate) fn read(
        &self,
        store: &Store,
        changed: Option<&[LoggedRequest]>,
        limit: i64,
    ) -> Result<(Vec<TimelineEntry>, Self)> {
        exchange::read(store, |tx, now| {
            let (mut entries, mut further) = (Vec::new(), self.clone());
            let latest = match changed {
                Some(_) => Vec::new(),
                None => log::latest(tx, self.name, self.only_open, limit, now)?,
            };
            for line in changed.unwrap_or(&latest) {
                self.add_request(tx, line, now, &mut entries)?;
            }
            if !self.only_open {
                for it in further.outbox.read(tx, self.name, limit, now)? {
                    let (kind, state) = (it.kind.word(), Some(it.state.word()));
                    entries.push(TimelineEntry {
                        previous_conversation: None,
                        at: it.at,
                        kind,
                        id: it.id,
                        from: it.from,
                        to: Some(it.to),
                        state,
                        text: Some(it.body),
                    });
                }
                further.add_rooms(tx, limit as usize, &mut entries)?;
            }
            Ok((timeline::merge(entries, limit as usize), further))
        })
    }

    fn add_request(
        &self,
        tx: &Tx,
        line: &LoggedRequest,
        now: EpochMs,
        entries: &mut Vec<TimelineEntry>,
    ) -> Result<()> {
        let LoggedRequest { request, sender, addressee, .. } = line;
        let is_party = |name: &str| {
            let mut panes = request.from.pane.iter().chain(request.pane());
            name == addressee
                || Some(name) == sender.as_deref()
                || panes.any(|endpoint| endpoint.pane().to_string() == name)
        };
        let is_others = self.name.is_some_and(|name| !is_party(name));
        if is_others || (self.only_open && !log::lacks_answer(request, now)) {
            return Ok(());
        }
        entries.push(TimelineEntry {
            previous_conversation: line.previous_conversation.clone(),
            at: request.prepared_at,
            kind: timeline::REQUEST,
            id: request.id.clone(),
            from: sender.clone(),
            to: Some(addressee.clone()),
            state: Some(line.standing),
            text: request.text(tx, Text::Prompt, now)?,
        });
        let (at, state, text) = match (request.submitted_at, request.state) {
            (Some(at), _) => (at, None, Text::Response),
            (None, State::Ended(outcome @ (Outcome::Captured | Outcome::Reported))) => {
                (request.state_at, Some(outcome.word()), Text::Detail)
            }
            _ => return Ok(()),
        };
        entries.push(TimelineEntry {
            previous_conversation: None,
            at,
            kind: timeline::ANSWER,
            id: request.id.clone(),
            from: Some(addressee.clone()),
            to: sender.clone(),
            state,
            text: request.text(tx, text, now)?,
        });
        Ok(())
    }

    fn add_rooms(&mut self, tx: &Tx, limit: usize, entries: &mut Vec<TimelineEntry>) -> Result<()> {
        let after = self.last_event;
        for room in Room::idle_since(tx, EpochMs::MAX)? {
            let head = event::head(tx, &room)?;
            if head <= after {
                continue;
            }
            self.last_event = self.last_event.max(head);
            let names = Names::load(tx, &Member::all(tx, &room)?)?;
            let is_wanted = |event: &RoomEvent| {
                let mut parties = event.from.as_deref().into_iter().chain(event.addressees());
                (event.kind == RoomEventKind::Message || event.handoff().is_some())
                    && self
                        .name
                        .is_none_or(|name| parties.any(|id| id == name || names.label(id) == name))
            };
            let events = match after {
                0 => event::latest(tx, &room, i64::MAX, limit, &is_wanted)?,
                _ => event::matching(tx, &room, after, limit, &is_wanted)?,
            };
            for it in events {
                let to: Vec<&str> = it.addressees().into_iter().map(|id| names.label(id)).collect();
                entries.push(TimelineEntry {
                    previous_conversation: None,
                    at: it.created_at,
                    kind: "room",
                    id: format!("{}#{}", room.name, it.seq),
                    from: it.from.as_deref().map(|id| names.label(id).into()),
                    to: Some(if to.is_empty() { "(room)".into() } else { to.join(", ") }),
                    state: if it.kind == RoomEventKind::Message {
                        None
                    } else {
                        Some(it.kind.word())
                    },
                    text: Some(it.lines().join("\n")),
                });
            }
        }
        Ok(())
    }
}
