//! `hook`: what the agents' hooks run. It fails open: whatever goes wrong, the agent carries on.

use std::time::Duration;

use super::Args;
use super::table::{Command, Operand};
use crate::agent::{self, setup::Moment};
use crate::error::Result;
use crate::exchange::pending::{self, Pending};
use crate::exchange::{Request, State, reply_command};
use crate::mux::{self, Detail, Endpoint};
use crate::output::Output;
use crate::peer::{caller, conversation};
use crate::program::TMT;
use crate::room::hooks as rooms;
use crate::setup::allow::Level;
use crate::setup::approval;
use crate::setup::hooks::Event;
use crate::setup::mention::{self, Mention};
use crate::store::{self, Store};
use crate::sys::clock::Deadline;
use crate::sys::input;

/// An event holds the last answer, or a tool's output.
const MAX_EVENT_BYTES: usize = 32 << 20;
const MAX_LISTED: usize = 10;
/// With stdin, and with the store: the agent is waiting meanwhile.
const PATIENCE: Duration = Duration::from_secs(2);

pub(crate) static HOOK: Command = Command {
    name: "hook",
    summary: "Take an agent's hook event on stdin",
    operands: &[Operand::required("AGENT"), Operand::required("MOMENT")],
    hidden: true,
    run: Some(run),
    ..Command::BLANK
};

fn run(args: &Args, out: &mut Output) -> Result<()> {
    let Ok(input) = input::read_stdin(MAX_EVENT_BYTES, Deadline::after(PATIENCE)) else {
        return Ok(());
    };
    let word = args.operand(1).unwrap_or_default();
    if let Some(level) = Level::BOTH.into_iter().find(|it| approval::hook_word(*it) == word) {
        if let Some(answer) = approval::answer(level, &input) {
            out.document(answer);
        }
        return Ok(());
    }
    let (Some(event), Ok(store)) = (parse(args, &input), Store::with_patience(PATIENCE)) else {
        return Ok(());
    };
    let mut words = Vec::new();
    for step in [in_pane, in_rooms] {
        match step(&store, &event) {
            Ok(said) => words.extend(said),
            Err(error) if store::is_busy(&error) => break,
            Err(error) => out.trace(|| error.to_string()),
        }
    }
    if !words.is_empty() {
        out.document(event.answer(words.join("\n\n")));
    }
    Ok(())
}

fn parse(args: &Args, input: &[u8]) -> Option<Event> {
    let agent = agent::named(args.operand(0).ok()?)?;
    Event::parse(agent, Moment::from_word(args.operand(1).ok()?)?, input)
}

fn in_rooms(store: &Store, event: &Event) -> Result<Option<String>> {
    let moment = match event.moment {
        Moment::Start => rooms::Moment::SessionStart { cleared: event.follows_clear },
        Moment::Prompt => rooms::Moment::Prompt,
        Moment::Tool => rooms::Moment::AfterTool,
        Moment::Stop => rooms::Moment::Stop { continued: event.was_continued },
        Moment::Interrupt => rooms::Moment::Interrupt,
        Moment::End => rooms::Moment::SessionEnd,
    };
    rooms::on(store, event.agent.name, Some(&event.session), moment)
}

fn in_pane(store: &Store, event: &Event) -> Result<Option<String>> {
    match event.moment {
        Moment::Start => record(store, event).map(|()| None),
        Moment::End => conversation::forget(store, &event.session).map(|()| None),
        Moment::Stop => pane_of(store, event)?.map_or(Ok(None), |it| remind(store, &it, event)),
        Moment::Prompt | Moment::Tool | Moment::Interrupt => Ok(None),
    }
}

fn record(store: &Store, event: &Event) -> Result<()> {
    let agent = event.agent;
    // Such an agent takes part in rooms only.
    if agent.screen.is_none() {
        return Ok(());
    }
    caller::require_variables()?;
    let thread = event.hooks.run_in_daemon.then_some(event.session.as_str());
    let detail = if thread.is_some() { Detail::Full } else { Detail::Basic };
    let snapshot = mux::current().snapshot(detail)?;
    let pane = caller::find_for_thread(&snapshot, store, thread)?.pane;
    conversation::record(store, pane, agent, &event.session, event.transcript.as_deref())
}

/// Only a pane's own agent is ever on record, so one that it runs as a tool has no pane.
/// A conversation that is on record costs no tmux call.
fn pane_of(store: &Store, event: &Event) -> Result<Option<Endpoint>> {
    let recorded = || -> Result<Option<Endpoint>> {
        let panes = conversation::recorded_panes(store, &event.session)?;
        Ok(<[_; 1]>::try_from(panes).ok().map(|[pane]| pane))
    };
    match recorded()? {
        None => record(store, event).and_then(|()| recorded()),
        pane => Ok(pane),
    }
}

fn remind(store: &Store, pane: &Endpoint, event: &Event) -> Result<Option<String>> {
    let is_due = |request: &Request| match mention::find(
        event.hooks.held_messages,
        event.transcript.as_deref(),
        &request.id,
        request.prepared_at,
    ) {
        Mention::Seen => true,
        Mention::Held => false,
        Mention::Unknown => request.state != State::Sending,
    };
    let owed = pending::take_unreminded(store, pane, is_due)?;
    let line = |Pending { request, .. }: &Pending| format!("\n{}", reply_command(request));
    let commands: String = owed.iter().take(MAX_LISTED).map(line).collect();
    Ok((!owed.is_empty()).then(|| {
        format!(
            "You have not answered what another agent asked, and it cannot see this chat. \
             `{TMT} pending` shows every such request. Unless you are still working on it or \
             waiting for your user, send your answer now, in single quotes:{commands}"
        )
    }))
}
