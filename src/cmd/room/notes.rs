//! `notes`: findings that outlast a handoff.

use super::context::{self, AGENT, ALL, COMMON, IN, LIMIT, MESSAGE, PATH, RoomContext, TEXT};
use super::msg::BODY;
use crate::cmd::Args;
use crate::cmd::body::{FILE, STDIN, TextRules};
use crate::cmd::table::{Command, Opt};
use crate::error::Result;
use crate::json::Json;
use crate::object;
use crate::output::Output;
use crate::room::codes::{BODY_TOO_LARGE, INVALID_TURN_ID};
use crate::room::names::Names;
use crate::room::notes::{self, Note};
use crate::room::wake::envelope::indented;
use crate::room::{RoomTx, policy};
use crate::text::parse_digits;
use crate::text::timestamp::iso;

const NOTE: TextRules =
    TextRules { noun: "note", limit: policy::NOTE_BYTES, too_large: BODY_TOO_LARGE, ..MESSAGE };

pub(crate) static NOTES: Command = Command {
    name: "notes",
    summary: "Keep and list findings that outlast a handoff",
    options: COMMON,
    subcommands: &[&ADD, &LIST],
    ..Command::BLANK
};

static TURN: Opt = Opt::value("turn", "N", "The turn that it is about");

static ADD: Command = Command {
    name: "add",
    summary: "Add a note",
    operands: &[BODY],
    options: &[&STDIN, &FILE, &TURN, &PATH, &IN, &AGENT, &TEXT],
    run: Some(add),
    ..Command::BLANK
};

fn add(args: &Args, out: &mut Output) -> Result<()> {
    let RoomContext { store, caller, locator, .. } = RoomContext::new(args, None)?;
    let number = |text: &str| {
        parse_digits(text)
            .ok_or_else(|| INVALID_TURN_ID.error(format!("--turn takes a number, not '{text}'.")))
    };
    let (turn, body) = (args.text(&TURN)?.map(number).transpose()?, context::body(args, 0, &NOTE)?);
    let added = RoomTx::change(&store, &locator, |room_tx| {
        Ok(notes::add(room_tx, &caller, body, turn)?.heading(&room_tx.room))
    })?;
    out.either(added, |out| out.success("Noted"));
    Ok(())
}

static AFTER: Opt = Opt::value("after", "ID", "Start after this note");

static LIST: Command = Command {
    name: "list",
    summary: "List the latest notes",
    options: &[&ALL, &AFTER, &LIMIT, &PATH, &IN, &AGENT, &TEXT],
    run: Some(list),
    ..Command::BLANK
};

fn list(args: &Args, out: &mut Output) -> Result<()> {
    let (context, limit) = (RoomContext::new(args, None)?, context::limit(args, 50, 200)?);
    let (room, notes, older) = context.view(|RoomTx { tx, room, .. }| {
        let (start, older) = match args.text(&AFTER)? {
            Some(id) => (notes::number_of(tx, room, id)?, 0),
            None if args.has(&ALL) => (0, 0),
            None => {
                let surplus = notes::count(tx, room)? - limit as i64;
                let older = notes::count_before(tx, room, room.hidden_before())?.max(surplus);
                (older, older)
            }
        };
        Ok((room.clone(), notes::after(tx, room, start, limit)?, older))
    })?;
    let listed = Json::array(notes.iter().map(|note| note.to_json(&room)));
    out.either(
        object! { "notes": listed }.with_some("hidden", context::hidden("notes", older)),
        |out| {
            let names = context.names(&room);
            for note in &notes {
                out.line(text(note, &names));
            }
            if older > 0 {
                out.note(format!("{older} older notes are hidden; --all starts from the first"));
            }
        },
    );
    Ok(())
}

pub(crate) fn text(note: &Note, names: &Names) -> String {
    format!("note {} {}{}", names.with_id(&note.author), iso(note.created_at), indented(&note.body))
}
