//! `log`: one timeline of requests, answers, tells, handoffs, and pair and room messages.

use std::time::Duration;

use super::Args;
use super::table::{Command, Complete, Operand, Opt};
use crate::board::history::TimelineReader;
use crate::board::timeline::Printed;
use crate::error::Result;
use crate::exchange::log::LogFollower;
use crate::json::Json;
use crate::object;
use crate::output::Output;
use crate::peer::identity::{self, NAME_NOT_FOUND};
use crate::peer::lookup;
use crate::program::TMT;
use crate::store::Store;
use crate::store::wait::{self, Next};
use crate::sys::clock::Deadline;
use crate::sys::signals;

static FOLLOW: Opt = Opt::flag("follow", "Go on printing what is said").short('f');
static FULL: Opt = Opt::flag("full", "Print whole texts, not their first lines");
static OPEN: Opt = Opt::flag("open", "Show only requests that have no answer yet");
static LIMIT: Opt =
    Opt::value("limit", "N", "Show at most this many, from 1 to 10000 (default 50)");

const MAX_LIMIT: i64 = 10_000;
/// How often `--follow` reads again. Only requests ring the doorbell that it sleeps on.
const FOLLOW_INTERVAL: Duration = Duration::from_millis(500);

pub(crate) static LOG: Command = Command {
    name: "log",
    summary: "Show what all agents, or one, have asked, answered and said",
    operands: &[Operand::optional("NAME").completing(Complete::Identity)],
    options: &[&FOLLOW, &FULL, &OPEN, &LIMIT],
    run: Some(run),
    ..Command::BLANK
};

fn run(args: &Args, out: &mut Output) -> Result<()> {
    let (limit, is_full) = (args.count(&LIMIT, 1..=MAX_LIMIT)?.unwrap_or(50), args.has(&FULL));
    let (store, given) = (Store::locate()?, args.optional_operand(0)?);
    let known = match given {
        Some(name) => store
            .read_any(|tx| identity::find(tx, &lookup::full_name(tx, &args.invocation, name)?))?,
        None => None,
    };
    let name = known.as_ref().map(|it| it.name.as_str()).or(given);
    let follower = if args.has(&FOLLOW) { Some(LogFollower::start(&store, 0)?) } else { None };
    let (entries, mut reader) =
        TimelineReader::new(name, args.has(&OPEN)).read(&store, None, limit)?;
    if let (Some(name), None, true) = (given, &known, entries.is_empty()) {
        return Err(NAME_NOT_FOUND.error(format!(
            "Nothing is from or to '{name}', and no agent has that name. See `{TMT} status`."
        )));
    }
    let Some((bell, mut follower, _)) = follower else {
        out.either(
            object! { "entries": Json::array(entries.iter().map(|entry| entry.to_json(is_full))) },
            |out| {
                if entries.is_empty() {
                    out.info(if args.has(&OPEN) {
                        "No request is open."
                    } else {
                        "Nothing has been said yet."
                    });
                }
                entries
                    .iter()
                    .flat_map(|entry| entry.lines(is_full))
                    .for_each(|line| out.line(line));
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
