//! `status`: every agent, with those that need the person first.

use std::io::IsTerminal;
use std::time::Duration;

use super::table::{Command, Opt};
use super::{Args, Context};
use crate::board::gather::BoardUse;
use crate::board::row::{BoardRow, HEADINGS};
use crate::board::view::ViewActions;
use crate::board::{bar, gather, view};
use crate::error::{Error, Result};
use crate::exchange::ask::{Addressee, AskOptions, Asker, Question};
use crate::exchange::ending::{self, Answer};
use crate::json::Json;
use crate::link::agents::{HostSurvey, Listing};
use crate::mux::{self, Detail, Endpoint};
use crate::object;
use crate::output::Output;
use crate::peer::PANE_NOT_FOUND;
use crate::program::TMT;
use crate::sys::clock::now_ms;
use crate::sys::{detach, raw_mode, spawn};
use crate::text::sanitize;
use crate::tui::{self, TERMINAL_REQUIRED};

static WATCH: Opt =
    Opt::flag("watch", "Keep it live, with keys to go to an agent or ask it").short('w');
static HOSTS: Opt = Opt::flag("hosts", "Also show the agents of every host");
/// How long a host that is down can delay the list.
const HOSTS_WAIT: Duration = Duration::from_secs(4);
static LINE: Opt = Opt::flag("line", "Print one short line, for tmux's status bar");

pub(crate) static STATUS: Command = Command {
    name: "status",
    summary: "Show every agent: who needs you, who owes what, who waits on whom",
    options: &[&HOSTS, &WATCH, &LINE],
    run: Some(run),
    ..Command::BLANK
};

fn run(args: &Args, out: &mut Output) -> Result<()> {
    args.exclusive(&WATCH, &LINE)?;
    args.exclusive(&WATCH, &HOSTS)?;
    args.exclusive(&WATCH, &super::table::JSON)?;
    let context = Context::of(args)?;
    if args.has(&WATCH) {
        if !tui::is_available() {
            return Err(TERMINAL_REQUIRED
                .error("--watch needs a terminal. Run it in one, or leave --watch out."));
        }
        return view::run(&Live(context));
    }
    let purpose = if args.has(&LINE) { BoardUse::Line } else { BoardUse::Table };
    let hosts = if args.has(&HOSTS) { context.settings()?.hosts() } else { Vec::new() };
    let survey = HostSurvey::begin(context.store.home(), &hosts, HOSTS_WAIT, true);
    let mut rows = gather::rows(&context.roster(Detail::Basic)?, purpose)?;
    let (mut reached, mut failures) = (Vec::new(), Vec::new());
    for (host, listing) in hosts.iter().zip(survey.finish()) {
        let add = |listing: Listing| {
            rows.retain(|row| listing.rows.iter().all(|listed| listed.name != row.name));
            rows.extend(listing.rows);
        };
        let error = listing.map(add).err();
        let entry = object! { "name": &host.name, "reachable": error.is_none() };
        reached.push(entry.with_some("error", error.as_ref().map(Error::error_json)));
        failures.extend(error);
    }
    if args.has(&LINE) {
        let line = bar::line(&rows);
        out.either(object! { "line": &line }, |out| out.line(&line));
        return Ok(());
    }
    let document = object! { "agents": Json::array(rows.iter().map(BoardRow::to_json)) };
    out.either(document.with_some("hosts", args.has(&HOSTS).then_some(reached)), |out| {
        failures.iter().for_each(|failure| out.line(sanitize::line(&format!("! {failure}"))));
        if rows.is_empty() {
            return out.info(format!("No agent is running. `{TMT} spawn` starts one."));
        }
        for row in &rows {
            if let Some(reason) = row.reason() {
                out.line(sanitize::line(&format!("! {} {reason}", row.label())));
            }
        }
        let now = now_ms();
        let room = match rows.iter().any(|row| row.context.is_some()) {
            true if std::io::stdout().is_terminal() => raw_mode::stdout_size().columns,
            true => usize::MAX,
            false => 0,
        };
        out.table_within(room, HEADINGS, rows.iter().map(|row| row.cells(now)));
        if rows.iter().any(|row| row.state() == "resumable" && row.host.is_none()) {
            out.note(format!(
                "`{TMT} up` or `{TMT} resume NAME` brings back one that is resumable."
            ));
        }
    });
    Ok(())
}

struct Live(Context);

impl ViewActions for Live {
    fn rows(&self) -> Result<Vec<BoardRow>> {
        gather::rows(&self.0.roster(Detail::Basic)?, BoardUse::Live)
    }

    /// A popup has no pane, and would cover the one that it went to.
    fn focus(&self, pane: &Endpoint) -> Result<bool> {
        mux::of(pane).focus(pane)?;
        Ok(self.0.invocation.claim().is_ok())
    }

    fn ask(&self, pane: &Endpoint, message: &str) -> Result<String> {
        // The helpers of earlier questions are our children.
        spawn::collect();
        detach::reap_helpers();
        let roster = self.0.roster(Detail::Basic)?;
        let gone = || PANE_NOT_FOUND.error("That pane has closed, so nothing was sent.");
        let pane = roster.snapshot.at(pane).ok_or_else(gone)?;
        let asker = Asker { identity: None, pane: None };
        let (to, options) = (Addressee::in_pane(&roster, pane, ""), AskOptions::default());
        let question = Question::new(&asker, to, message, &options, self.0.settings()?);
        question.check(&roster)?;
        question.send(&self.0.store)?;
        Ok(question.id)
    }

    fn answer(&self, id: &str) -> Option<Result<Answer>> {
        ending::current(&self.0.store, id)
    }
}
