//! `log`: one timeline of requests, answers, tells, handoffs, and pair and room messages.

use std::time::Duration;

use super::Args;
use super::table::{Command, Complete, Operand, Opt};
use crate::board::timeline::{self, Entry, Printed};
use crate::error::Result;
use crate::exchange::log::{self, Follower, Line};
use crate::exchange::{self, Mark, Text};
use crate::json::Json;
use crate::object;
use crate::output::Output;
use crate::peer::identity::{self, NAME_NOT_FOUND};
use crate::program::TMT;
use crate::room::names::Names;
use crate::room::{Event, Member, Room, event};
use crate::send::history;
use crate::store::wait::{self, Next};
use crate::store::{Store, Tx};
use crate::sys::clock::{Deadline, EpochMs};
use crate::sys::signals;

static FOLLOW: Opt = Opt::flag("follow", "Go on printing what is said").short('f');
static FULL: Opt = Opt::flag("full", "Print whole texts, not their first lines");
static OPEN: Opt = Opt::flag("open", "Show only requests that have no answer yet");
static LIMIT: Opt =
    Opt::value("limit", "N", "Show at most this many, from 1 to 10000 (default 50)");

const MAX_LIMIT: i64 = 10_000;
/// Only requests ring the doorbell that a follower sleeps on.
const FOLLOW_INTERVAL: Duration = Duration::from_millis(500);

pub(crate) static LOG: Command = Command {
    name: "log",
    summary: "Show what all agents, or one, have asked, answered and said",
    operands: &[Operand::optional("NAME").completing(Complete::Identity)],
    options: &[&FOLLOW, &FULL, &OPEN, &LIMIT],
    run: Some(run),
    ..Command::BLANK
};

/// Which entries are wanted, and how far the outbox and the rooms have been read.
#[derive(Clone)]
struct Reader<'a> {
    name: Option<&'a str>,
    only_open: bool,
    outbox: history::Cursor,
    last_event: i64,
}

fn run(args: &Args, out: &mut Output) -> Result<()> {
    let (limit, is_full) = (args.count(&LIMIT, 1..=MAX_LIMIT)?.unwrap_or(50), args.has(&FULL));
    let (store, given) = (Store::locate()?, args.optional_operand(0)?);
    let known = match given {
        Some(name) => store.read_any(|tx| identity::find(tx, &identity::full_name(tx, name)?))?,
        None => None,
    };
    let name = known.as_ref().map(|it| it.name.as_str()).or(given);
    let follower = if args.has(&FOLLOW) { Some(Follower::start(&store, 0)?) } else { None };
    let reader =
        Reader { name, only_open: args.has(&OPEN), outbox: Default::default(), last_event: 0 };
    let (entries, mut reader) = reader.read(&store, None, limit)?;
    if let (Some(name), None, true) = (given, &known, entries.is_empty()) {
        return Err(NAME_NOT_FOUND.error(format!(
            "Nothing is from or to '{name}', and no agent has that name. See `{TMT} status`."
        )));
    }
    let Some((bell, mut follower, _)) = follower else {
        out.either(
            object! { "entries": Json::array(entries.iter().map(|it| it.to_json(is_full))) },
            |out| {
                if entries.is_empty() {
                    out.info(if reader.only_open {
                        "No request is open."
                    } else {
                        "Nothing has been said yet."
                    });
                }
                entries.iter().flat_map(|it| it.lines(is_full)).for_each(|line| out.line(line));
            },
        );
        return Ok(());
    };
    signals::catch();
    let (mut first, mut printed) = (Some(entries), Printed::default());
    wait::on(&bell, Deadline::Never, || {
        let entries = match first.take() {
            Some(entries) => entries,
            None => {
                let (entries, further) =
                    reader.read(&store, Some(&follower.changes()?), MAX_LIMIT)?;
                reader = further;
                entries
            }
        };
        for entry in printed.news(entries) {
            if out.json {
                out.line(Json::from(entry.to_json(is_full)).compact());
            } else {
                entry.lines(is_full).iter().for_each(|line| out.line(line));
            }
        }
        Ok(if out.flush_stream()? { Next::SleepAtMost(FOLLOW_INTERVAL) } else { Next::Done(()) })
    })
    .map(drop)
}

impl Reader<'_> {
    /// The newest entries, and a reader that is past them. A follower gives the requests that have
    /// changed.
    fn read(
        &self,
        store: &Store,
        changed: Option<&[Line]>,
        limit: i64,
    ) -> Result<(Vec<Entry>, Self)> {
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
                    entries.push(Entry {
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
        line: &Line,
        now: EpochMs,
        entries: &mut Vec<Entry>,
    ) -> Result<()> {
        let Line { request, sender, addressee, .. } = line;
        let is_party = |name: &str| {
            let mut panes = request.origin.iter().chain([&request.endpoint]);
            name == addressee
                || Some(name) == sender.as_deref()
                || panes.any(|it| it.pane().to_string() == name)
        };
        let is_others = self.name.is_some_and(|it| !is_party(it));
        if is_others || (self.only_open && !log::is_open(request, now)) {
            return Ok(());
        }
        entries.push(Entry {
            at: request.prepared_at,
            kind: timeline::REQUEST,
            id: request.id.clone(),
            from: sender.clone(),
            to: Some(addressee.clone()),
            state: Some(line.standing),
            text: request.text(tx, Text::Prompt, now)?,
        });
        let (at, state, text) = match (request.submitted_at, request.mark, request.marked_at) {
            (Some(at), ..) => (at, None, Text::Response),
            (None, Some(mark @ (Mark::Captured | Mark::Reported)), Some(at)) => {
                (at, Some(mark.word()), Text::Mark)
            }
            _ => return Ok(()),
        };
        entries.push(Entry {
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

    fn add_rooms(&mut self, tx: &Tx, limit: usize, entries: &mut Vec<Entry>) -> Result<()> {
        let after = self.last_event;
        for room in Room::idle_since(tx, EpochMs::MAX)? {
            let head = event::head(tx, &room)?;
            if head <= after {
                continue;
            }
            self.last_event = self.last_event.max(head);
            let names = Names::load(tx, &Member::all(tx, &room)?)?;
            let is_wanted = |it: &Event| {
                let mut parties = it.from.as_deref().into_iter().chain(it.addressees());
                (it.kind == event::Kind::Message || it.handoff().is_some())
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
                entries.push(Entry {
                    at: it.created_at,
                    kind: "room",
                    id: format!("{}#{}", room.name, it.seq),
                    from: it.from.as_deref().map(|id| names.label(id).into()),
                    to: Some(if to.is_empty() { "(room)".into() } else { to.join(", ") }),
                    state: if it.kind == event::Kind::Message {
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
