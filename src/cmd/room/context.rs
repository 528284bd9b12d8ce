//! What every room verb starts from: the store, the caller, and how to find the room.

use std::path::Path;

use crate::cmd::Args;
use crate::cmd::args::usage;
use crate::cmd::body::{TextRules, TextSource};
use crate::cmd::table::{self, Command, Complete, Operand, Opt};
use crate::error::Result;
use crate::json::Object;
use crate::room::checkout::Checkout;
use crate::room::codes::{INVALID_BODY, INVALID_CURSOR, INVALID_INPUT, MESSAGE_TOO_LARGE};
use crate::room::names::Names;
use crate::room::policy::{self, within};
use crate::room::{self, Locator, Member, Room, RoomCaller, RoomEvent, RoomTx, wake};
use crate::store::Store;
use crate::text::{MAX_SAFE_INTEGER, parse_digits};

pub(crate) static IN: Opt =
    Opt::value("in", "ROOM", "Use this room: an id, a path, a name or `root`");
pub(crate) static AGENT: Opt = Opt::value("agent", "ID", "Act as this member");
pub(crate) static TEXT: Opt = Opt::flag("text", "Print text, even for an agent");
pub(crate) static COMMON: &[&Opt] = &[&IN, &AGENT, &TEXT];

pub(crate) static PATH: Opt =
    Opt::value("path", "DIR", "Use this directory's room").completing(Complete::Directory);
pub(crate) static AFTER: Opt = Opt::value("after", "SEQ", "Start after this event");
pub(crate) static LIMIT: Opt = Opt::value("limit", "N", "Show at most this many");
pub(crate) static ALL: Opt =
    Opt::flag("all", "Include what is from before the last day of activity");
pub(crate) const DIRECTORY: Operand = Operand::optional("PATH").completing(Complete::Directory);

/// The defaults of a verb that takes a directory and no options of its own.
pub(crate) const VERB: Command =
    Command { operands: &[DIRECTORY], options: COMMON, ..Command::BLANK };

pub(crate) const MESSAGE: TextRules = TextRules {
    noun: "message",
    limit: policy::MESSAGE_BYTES,
    invalid: INVALID_BODY,
    too_large: MESSAGE_TOO_LARGE,
    unreadable: INVALID_INPUT,
    timed_out: INVALID_INPUT,
};

pub(crate) struct RoomContext {
    pub(crate) store: Store,
    pub(crate) caller: RoomCaller,
    pub(crate) locator: Locator,
    pub(crate) verbose: bool,
}

impl RoomContext {
    /// For a verb whose operand with this index is a directory; `--path` stands in for one.
    pub(crate) fn new(args: &Args, directory: Option<usize>) -> Result<RoomContext> {
        let store = Store::locate()?;
        let caller = caller(args, &store)?;
        let path = directory.and_then(|index| args.raw_operand(index)).map(Path::new);
        let locator = Locator {
            checkout: Checkout::of(
                &args
                    .invocation
                    .directory()
                    .join(path.or(args.path(&PATH)).unwrap_or(Path::new("."))),
            )?,
            selector: args
                .text(&IN)?
                .map(String::from)
                .or_else(|| args.invocation.variables().text("TT_ROOM")),
            program: room::program(args.program),
        };
        crate::cmd::restart_helpers(&store);
        Ok(RoomContext { store, caller, locator, verbose: args.has(&table::VERBOSE) })
    }

    /// Reads the room. It also notes the caller as seen, and sends any wakes that are still due.
    pub(crate) fn view<T>(&self, work: impl FnOnce(&RoomTx) -> Result<T>) -> Result<T> {
        let (value, is_stale, is_due) = RoomTx::view(&self.store, &self.locator, |room_tx| {
            let me = room_tx.member(&self.caller.id);
            let is_stale =
                me.is_some_and(|me| !within(policy::MINUTE, me.last_seen_at, room_tx.now));
            Ok((work(room_tx)?, is_stale, room_tx.members.iter().any(|it| it.wake.is_due())))
        })?;
        if is_stale && self.store.is_writable() {
            let _ = RoomTx::change(&self.store, &self.locator, |room_tx| {
                room_tx.act_as(&self.caller).map(drop)
            });
        } else if is_due {
            let _ = RoomTx::send_due_wakes(&self.store, &self.locator);
        }
        Ok(value)
    }

    /// As [`RoomContext::view`], having first checked whether whoever has the turn is provably gone.
    pub(crate) fn view_with_liveness<T>(
        &self,
        work: impl FnOnce(&RoomTx) -> Result<T>,
    ) -> Result<T> {
        let dead = self.dead_holder()?;
        self.store.read(|tx| {
            let mut room_tx = RoomTx::load(tx, self.store.home(), self.locator.room(tx)?)?;
            room_tx.dead = dead;
            work(&room_tx)
        })
    }

    pub(crate) fn dead_holder(&self) -> Result<Option<Member>> {
        let involved = self.view(|room_tx| Ok(room_tx.involved().cloned()))?;
        Ok(involved.filter(|member| member.id != self.caller.id && member.origin.is_proven_gone()))
    }

    /// A command of ours as the caller should type it, for this same room.
    pub(crate) fn command(&self, words: &str) -> String {
        let place = self.locator.selector.as_deref().map(crate::text::shell_word);
        let place = place.map(|room| format!(" --in {room}")).unwrap_or_default();
        format!("{} {words}{place}", self.locator.program)
    }

    /// Members' names for text output. If the store fails now, after the work is done, ids are
    /// shown.
    pub(crate) fn names(&self, room: &Room) -> Names {
        self.store.read(|tx| Names::load(tx, &Member::all(tx, room)?)).unwrap_or_default()
    }

    /// As in an envelope, with the members' names beside their ids in the header.
    pub(crate) fn event_text(&self, event: &RoomEvent, names: &Names) -> String {
        let entry = wake::envelope::entry(event, &self.caller.id, &self.locator.program);
        let (header, content) = entry.split_at(entry.find('\n').unwrap_or(entry.len()));
        let word = |word: &str| match word.strip_suffix(',') {
            Some(id) => names.with_id(id) + ",",
            None => names.with_id(word),
        };
        header.split(' ').map(word).collect::<Vec<_>>().join(" ") + content
    }

    /// An event inside a result, less what the result itself already says.
    pub(crate) fn nested(&self, event: &RoomEvent, room: &Room, outer: &Object) -> Object {
        let mut json = event.to_json(room);
        for key in ["room_id", "turn_id", "handoff"] {
            if !self.verbose && json.get(key) == outer.get(key) {
                json.remove(key);
            }
        }
        json
    }
}

pub(crate) fn caller(args: &Args, store: &Store) -> Result<RoomCaller> {
    args.exclusive(&table::JSON, &TEXT)?;
    RoomCaller::identify(store, &args.invocation, args.text(&AGENT)?)
}

/// The operands from this one on, or `--file`, or `--stdin`.
pub(crate) fn body(args: &Args, first: usize, rules: &TextRules) -> Result<String> {
    TextSource::choose(args, args.words_from(first), rules)?.read(rules)
}

pub(crate) fn cursor(args: &Args, option: &Opt) -> Result<Option<i64>> {
    let parse = |text: &str| {
        parse_digits(text).ok_or_else(|| {
            INVALID_CURSOR
                .error(format!("--{} takes an event's number, not '{text}'.", option.long))
        })
    };
    args.text(option)?.map(parse).transpose()
}

/// `--limit`, held to the most that one result may have.
pub(crate) fn limit(args: &Args, default: usize, max: usize) -> Result<usize> {
    let given = args.count(&LIMIT, 1..=MAX_SAFE_INTEGER)?;
    Ok(given.map_or(default, |count| usize::try_from(count).unwrap_or(max).min(max)))
}

/// A reason is shown in every reader's events, so it has the limit of a message.
pub(crate) fn reason<'a>(args: &'a Args, option: &Opt) -> Result<Option<&'a str>> {
    match args.text(option)? {
        Some(text) if text.len() > policy::MESSAGE_BYTES => Err(usage("--reason is over 64 KiB.")),
        text => Ok(text),
    }
}

/// `hidden.<kind>.older_count`, where anything is hidden.
pub(crate) fn hidden(kind: &'static str, count: i64) -> Option<Object> {
    (count > 0).then(|| Object::new().with(kind, crate::object! { "older_count": count }))
}
