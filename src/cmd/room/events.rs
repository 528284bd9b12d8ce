//! `events` and `msg recv`: reading the stream, for people and tools. Neither moves a cursor.

use super::context::{self, AFTER, AGENT, ALL, IN, LIMIT, RoomContext, TEXT, VERB};
use crate::cmd::Args;
use crate::cmd::table::{Command, Opt};
use crate::error::Result;
use crate::json::Json;
use crate::object;
use crate::output::Output;
use crate::room::codes::{INVALID_EVENT_TYPE_FILTER, UNKNOWN_TARGET};
use crate::room::event::{self, RoomEvent, RoomEventKind};
use crate::room::names::Names;
use crate::room::{Room, RoomTx, address};
use crate::store::wait::{self, Next};
use crate::sys::clock::Deadline;
use crate::sys::signals;

pub(crate) static WAIT: Opt = Opt::flag("wait", "Wait for the next ones, print them and end");
pub(crate) static FOLLOW: Opt = Opt::flag("follow", "Print each as it comes");
pub(crate) static TIMEOUT: Opt =
    Opt::value("timeout", "TIME", "Stop waiting or following after this long");
pub(crate) static FROM: Opt = Opt::value("from", "MEMBER", "Only those from this member");
pub(crate) static TARGET: Opt =
    Opt::value("target", "WHOM", "Only those for `self`, for a member, or for `any`");
static EVENT: Opt = Opt::value("event", "TYPES", "Only these types, separated by commas");

pub(crate) static EVENTS: Command = Command {
    name: "events",
    summary: "Print the room's events",
    options: &[&ALL, &AFTER, &LIMIT, &WAIT, &FOLLOW, &TIMEOUT, &EVENT, &TARGET, &IN, &AGENT, &TEXT],
    run: Some(events),
    ..VERB
};

struct Filter {
    kinds: Vec<RoomEventKind>,
    from: Option<String>,
    target: Option<String>,
}

impl Filter {
    fn new(
        args: &Args,
        context: &RoomContext,
        room_tx: &RoomTx,
        kinds: Vec<RoomEventKind>,
        target: &str,
    ) -> Result<Filter> {
        let me = &context.caller.id;
        // A whole id may be that of a member who has left.
        let member = |name: &str| match address::member(room_tx, me, name, UNKNOWN_TARGET) {
            Err(_) if name.contains(':') => Ok(name.to_owned()),
            found => found.map(|member| member.id.clone()),
        };
        let target = match args.text(&TARGET)?.unwrap_or(target) {
            "any" => None,
            "self" => Some(me.clone()),
            name => Some(member(name)?),
        };
        Ok(Filter { kinds, target, from: args.text(&FROM)?.map(member).transpose()? })
    }

    fn admits(&self, event: &RoomEvent) -> bool {
        let is_for = |id: &String| {
            event.concerns(id) || (event.kind != RoomEventKind::Message && event.involves(id))
        };
        (self.kinds.is_empty() || self.kinds.contains(&event.kind))
            && self.from.as_ref().is_none_or(|id| event.is_from(id))
            && self.target.as_ref().is_none_or(is_for)
    }
}

fn kinds(args: &Args) -> Result<Vec<RoomEventKind>> {
    let kind = |word: &str| {
        RoomEventKind::from_word(word.trim()).ok_or_else(|| {
            INVALID_EVENT_TYPE_FILTER.error(format!(
                "There is no event type '{word}'. There are join, leave, claim, release, pass, takeover, \
                 kick, reservation_expired, session_superseded, close and message_sent."
            ))
        })
    };
    args.text(&EVENT)?.into_iter().flat_map(|list| list.split(',')).map(kind).collect()
}

fn events(args: &Args, out: &mut Output) -> Result<()> {
    let context = RoomContext::new(args, Some(0))?;
    if args.has(&WAIT) || args.has(&FOLLOW) {
        return stream(args, out, &context, kinds(args)?);
    }
    let after = context::cursor(args, &AFTER)?;
    let limit = context::limit(args, if after.is_some() { 100 } else { 50 }, 500)?;
    let (room, events, older) = context.view(|room_tx| {
        let (tx, room) = (room_tx.tx, &room_tx.room);
        let filter = Filter::new(args, &context, room_tx, kinds(args)?, "any")?;
        let mut events = match after {
            Some(after) => event::matching(tx, room, after, limit, &|event| filter.admits(event))?,
            None => event::latest(tx, room, i64::MAX, limit, &|event| filter.admits(event))?,
        };
        let hides = after.is_none() && !args.has(&ALL);
        let older =
            events.extract_if(.., |event| hides && event.created_at < room.hidden_before()).count();
        Ok((room.clone(), events, older))
    })?;
    let listed = Json::array(events.iter().map(|event| event.to_json(&room)));
    let document =
        object! { "events": listed }.with_some("hidden", context::hidden("events", older as i64));
    out.either(document, |out| {
        let names = context.names(&room);
        for event in &events {
            out.line(context.event_text(event, &names));
        }
        if older > 0 {
            out.note(format!("{older} older events are hidden; --all shows them"));
        }
    });
    Ok(())
}

pub(crate) fn receive(args: &Args, out: &mut Output) -> Result<()> {
    let context = RoomContext::new(args, None)?;
    stream(args, out, &context, vec![RoomEventKind::Message])
}

/// One event a line. With neither `--wait` nor `--follow`, it prints what is there and ends.
fn stream(
    args: &Args,
    out: &mut Output,
    context: &RoomContext,
    kinds: Vec<RoomEventKind>,
) -> Result<()> {
    args.exclusive(&WAIT, &FOLLOW)?;
    let (follows, waits) = (args.has(&FOLLOW), args.has(&FOLLOW) || args.has(&WAIT));
    let deadline = args.duration(&TIMEOUT)?.map_or(Deadline::Never, Deadline::after);
    let (after, page) = (context::cursor(args, &AFTER)?, context::limit(args, 100, 500)?);
    let (room, filter, mut cursor) = context.view(|room_tx| {
        let (tx, room) = (room_tx.tx, &room_tx.room);
        let mut start = event::head(tx, room)?;
        if let Some(after) = after {
            start = after;
        } else if !waits && let Some(first) = event::unread(tx, room, &context.caller.id, 1)?.pop()
        {
            start = first.seq - 1;
        }
        Ok((room.clone(), Filter::new(args, context, room_tx, kinds, "self")?, start))
    })?;
    signals::catch();
    let mut print_page = || {
        let (events, is_open) = read_page(context, &room, &mut cursor, page, &filter)?;
        let names =
            if out.json || events.is_empty() { Names::default() } else { context.names(&room) };
        for event in &events {
            if out.json {
                out.exact(&(Json::from(event.to_json(&room)).compact() + "\n"));
            } else {
                out.line(context.event_text(event, &names));
            }
        }
        if !out.flush_stream()? || !is_open || (!follows && !events.is_empty()) {
            return Ok(Next::Done(()));
        }
        Ok(if events.len() < page { Next::Sleep } else { Next::Again })
    };
    if waits {
        wait::until(context.store.home(), &[room.topic()], deadline, print_page)?;
    } else {
        print_page()?;
    }
    if follows {
        out.stderr_line(format!("cursor_event_seq={cursor}"));
    }
    Ok(())
}

fn read_page(
    context: &RoomContext,
    room: &Room,
    cursor: &mut i64,
    page: usize,
    filter: &Filter,
) -> Result<(Vec<RoomEvent>, bool)> {
    context.store.read(|tx| {
        let Some(room) = room.reload(tx)? else { return Ok((Vec::new(), false)) };
        let events = event::matching(tx, &room, *cursor, page, &|event| filter.admits(event))?;
        let reached =
            events.get(page - 1).map_or_else(|| event::head(tx, &room), |last| Ok(last.seq))?;
        *cursor = reached.max(*cursor);
        Ok((events, !room.closed))
    })
}
