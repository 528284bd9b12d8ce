//! `brief`, `ask` and `replies`: looking into another room without joining it.

use std::time::Duration;

use super::context::{self, AFTER, AGENT, IN, LIMIT, MESSAGE, RoomContext, TEXT};
use super::{msg, state};
use crate::cmd::Args;
use crate::cmd::body::{FILE, STDIN};
use crate::cmd::table::{Command, Operand, Opt};
use crate::error::Result;
use crate::json::Json;
use crate::object;
use crate::output::Output;
use crate::room::event::{self, RoomEvent, RoomEventKind};
use crate::room::summary::{self, clip, clipped};
use crate::room::visit::{self, RoomQuestionId};
use crate::room::{self, FindRoom, notes};
use crate::store::wait::{self, Next, Waited};
use crate::sys::clock::Deadline;
use crate::sys::signals;

const BRIEF_NOTES: usize = 10;
const BODY_CHARACTERS: usize = 1000;
const HANDOFF_CHARACTERS: usize = 160;
const LONGEST_WAIT: Duration = Duration::from_secs(60);

/// The context of a verb whose first operand names the room.
fn visiting(args: &Args) -> Result<RoomContext> {
    let mut context = RoomContext::new(args, None)?;
    let selector = &mut context.locator.selector;
    *selector = args.optional_operand(0)?.map(String::from).or(selector.take());
    Ok(context)
}

static BEFORE: Opt = Opt::value("before", "SEQ", "Show what came before this event");

pub(crate) static BRIEF: Command = Command {
    name: "brief",
    summary: "Show a room's holder, members, last handoff, notes and recent messages",
    operands: &[Operand::optional("ROOM")],
    options: &[&LIMIT, &BEFORE, &IN, &AGENT, &TEXT],
    run: Some(brief),
    ..Command::BLANK
};

fn brief(args: &Args, out: &mut Output) -> Result<()> {
    let context = visiting(args)?;
    let (limit, before) = (context::limit(args, 20, 200)?, context::cursor(args, &BEFORE)?);
    let (brief, lines) = context.view_with_liveness(|room_tx| {
        let (tx, room, program) = (room_tx.tx, &room_tx.room, &context.locator.program);
        let total = notes::count(tx, room)?;
        let mut notes = notes::after(tx, room, total - BRIEF_NOTES as i64, BRIEF_NOTES)?;
        for note in &mut notes {
            note.body = clip(&note.body, BODY_CHARACTERS);
        }
        let has_content = |event: &RoomEvent| event.content.is_some();
        let mut recent = event::latest(tx, room, before.unwrap_or(i64::MAX), limit + 1, &has_content)?;
        let mut older = None;
        if recent.len() > limit {
            recent.remove(0);
            let command = format!("brief {} --before {}", room.uuid, recent[0].seq);
            older = Some(room::spell(program, &command));
        }
        for event in &mut recent {
            let max = if event.kind == RoomEventKind::Message { BODY_CHARACTERS } else { HANDOFF_CHARACTERS };
            event.content = event.content.as_ref().map(|content| clipped(content, max));
        }
        let (cursor, names) = (event::head(tx, room)?, room_tx.names()?);
        let mut brief = object! {
            "name": &room.name,
            "room_id": &room.uuid,
            "canonical_path": &room.path,
            "state": room_tx.state(),
            "owner": room.turn.holder(),
            "reserved_for": room.turn.reserved_for(),
            "lease_expires_at": room.lease_expires_at(),
            "members": Json::array(room_tx.members.iter().map(|member| room_tx.member_brief(member, &names))),
            "last_handoff": summary::last_handoff(room_tx, BODY_CHARACTERS)?,
            "notes": Json::array(notes.iter().map(|note| note.to_json(room))),
            "notes_total": total,
        };
        let nested = Json::array(recent.iter().map(|event| context.nested(event, room, &brief)));
        brief.extend(object! {
            "recent": nested,
            "cursor_event_seq": cursor,
            "older": older,
            "updates_since": format!("{program} events --in {} --after {cursor} --target any", room.uuid),
        });
        let members: Vec<String> = room_tx.members.iter().map(|member| names.with_id(&member.id)).collect();
        let mut lines = vec![state::headline(room_tx)?, format!("members: {}", members.join(", "))];
        lines.extend(notes.iter().map(|note| super::notes::text(note, &names)));
        lines.extend(recent.iter().map(|event| context.event_text(event, &names)));
        Ok((brief, lines))
    })?;
    out.either(brief, |out| out.line(lines.join("\n")));
    Ok(())
}

static TO: Opt = Opt::value("to", "MEMBERS", "Whom to ask, separated by commas, or `room`");
static REQUEST_KEY: Opt =
    Opt::value("request-key", "KEY", "Ask only once, however often this is run");

pub(crate) static ASK: Command = Command {
    name: "ask",
    summary: "Ask another room's agents a question",
    operands: &[Operand::required("ROOM"), msg::BODY],
    options: &[&TO, &STDIN, &FILE, &REQUEST_KEY, &IN, &AGENT, &TEXT],
    run: Some(ask),
    ..Command::BLANK
};

fn ask(args: &Args, out: &mut Output) -> Result<()> {
    let context = visiting(args)?;
    let RoomContext { store, caller, locator, .. } = &context;
    let to: Vec<&str> = args.required(&TO)?.split(',').collect();
    let (body, key) = (context::body(args, 1, &MESSAGE)?, args.text(&REQUEST_KEY)?);
    let (sent, repeated) = visit::ask(store, locator, caller, &msg::plain(&to, &body), key)?;
    let id = sent.event.request.as_deref().unwrap_or_default();
    let replies = room::spell(&locator.program, &format!("replies {id} --timeout 30"));
    let mut asked = sent.to_json();
    asked.extend(object! {
        "request_id": id, "room_id": &sent.room.uuid, "recipients": sent.event.addressees(),
        "deduplicated": repeated, "replies": &replies,
    });
    out.either(asked, |out| {
        out.success(format!("{}. For the answers, run: {replies}", msg::describe(&context, &sent)))
    });
    Ok(())
}

static TIMEOUT: Opt = Opt::value("timeout", "TIME", "Wait this long for a reply, 60 s at most");

pub(crate) static REPLIES: Command = Command {
    name: "replies",
    summary: "Print the replies to a question",
    operands: &[Operand::required("REQUEST")],
    options: &[&AFTER, &LIMIT, &TIMEOUT, &IN, &AGENT, &TEXT],
    run: Some(replies),
    ..Command::BLANK
};

fn replies(args: &Args, out: &mut Output) -> Result<()> {
    let context = RoomContext::new(args, None)?;
    let (store, request) = (&context.store, RoomQuestionId(args.operand(0)?));
    let (limit, timeout) = (context::limit(args, 20, 200)?, args.duration(&TIMEOUT)?);
    let deadline = Deadline::after(timeout.unwrap_or_default().min(LONGEST_WAIT));
    let (room, question) = store.read(|tx| Ok((request.find_in(tx)?, request.question(tx)?)))?;
    let after = context::cursor(args, &AFTER)?.unwrap_or(0).max(question.seq);
    signals::catch();
    let mut replies = Vec::new();
    let mut read = || {
        replies = store.read(|tx| event::of_request(tx, request.0, after, limit + 1))?;
        Ok(if replies.is_empty() && timeout.is_some() { Next::Sleep } else { Next::Done(()) })
    };
    let waited = match read()? {
        Next::Done(()) => Waited::Done(()),
        _ => wait::until(store.home(), &[room.topic()], deadline, read)?,
    };
    let has_more = replies.len() > limit;
    replies.truncate(limit);
    let mut result = object! {
        "request_id": request.0, "room_id": &room.uuid, "requester_agent_id": question.from.as_ref(),
        "recipients": question.addressees(), "request_event_seq": question.seq,
    };
    let nested = Json::array(replies.iter().map(|event| context.nested(event, &room, &result)));
    result.extend(object! {
        "replies": nested,
        "cursor_event_seq": replies.last().map_or(after, |last| last.seq),
        "has_more": has_more,
        "timed_out": waited == Waited::TimedOut,
        "interrupted": waited == Waited::Interrupted,
    });
    out.status = if waited == Waited::Interrupted { 130 } else { 0 };
    out.either(result, |out| match replies.as_slice() {
        [] => out.line("No reply yet."),
        replies => {
            let names = context.names(&room);
            for event in replies {
                out.line(context.event_text(event, &names));
            }
        }
    });
    Ok(())
}
