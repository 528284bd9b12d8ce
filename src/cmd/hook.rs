//! `hook`: what the agents' hooks run. It fails open: whatever goes wrong, the agent carries on.

use super::Args;
use super::table::{Command, Operand};
use crate::error::Result;
use crate::mux::tmux::{Detail, Tmux};
use crate::output::Output;
use crate::pane::{caller, conversation};
use crate::setup::hooks::{Event, Moment};
use crate::setup::host::Host;
use crate::store::Store;
use crate::sys::clock::Deadline;
use crate::sys::input;

/// An event holds the last answer, or a tool's output.
const MAX_EVENT_BYTES: usize = 32 << 20;

pub static HOOK: Command = Command {
    name: "hook",
    summary: "Take an agent's hook event on stdin",
    operands: &[Operand::required("AGENT"), Operand::required("MOMENT")],
    hidden: true,
    run: Some(run),
    ..Command::BLANK
};

fn run(args: &Args, out: &mut Output) -> Result<()> {
    let Some((host, moment, event)) = receive(args) else { return Ok(()) };
    if let Err(error) = Store::locate().and_then(|store| in_pane(&store, host, moment, &event)) {
        out.trace(|| error.to_string());
    }
    Ok(())
}

fn receive(args: &Args) -> Option<(Host, Moment, Event)> {
    let input = input::read_stdin(MAX_EVENT_BYTES, Deadline::after_ms(2000)).ok()?;
    let (host, moment) =
        (Host::named(args.operand(0).ok()?)?, Moment::named(args.operand(1).ok()?)?);
    // Grok runs Claude's hooks as well as its own.
    let is_borrowed = host == Host::Claude && std::env::var_os("GROK_HOOK_EVENT").is_some();
    let event = Event::parse(host, moment, &String::from_utf8_lossy(&input))?;
    (!is_borrowed).then_some((host, moment, event))
}

fn in_pane(store: &Store, host: Host, moment: Moment, event: &Event) -> Result<()> {
    if moment == Moment::End {
        return conversation::forget(store, &event.session);
    }
    let Some(agent) = host.agent().filter(|_| host != Host::Codex) else { return Ok(()) };
    caller::require_variables()?;
    let snapshot = Tmux::current().snapshot(Detail::Basic)?;
    let pane = caller::find(&snapshot, store)?.pane;
    conversation::record(store, pane, agent, &event.session, event.transcript.as_deref())
}
