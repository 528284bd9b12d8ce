//! cmux's surfaces, as far as pairing and wakes need them: which one is calling, what runs in one,
//! and typing a line into one.

mod delivery;
mod reading;

pub use delivery::deliver;

use super::outcome::{Sent, Undelivered};
use super::typing::GuardLevel;
use crate::agent::{self, Agent, Occupant, codex};
use crate::error::Result;
use crate::mux::cmux::{Address, Cmux, Surface};
use crate::peer::PANE_NOT_FOUND;
use crate::peer::caller::{codex_thread, descends_from};
use crate::store::Home;
use crate::sys::process_table;

/// The caller's surface, verified. `None` unless the caller is in cmux and not in tmux.
pub fn caller() -> Result<Option<Address>> {
    if Cmux::claimed_surface().is_none() {
        return Ok(None);
    }
    Ok(Some(caller_among(&Cmux.surfaces()?)?.address.clone()))
}

/// Types one line into a surface that is still there, unless its agent is busy or has gone.
pub fn wake(home: &Home, address: &Address, line: &str) -> Result<Sent, Undelivered> {
    let surfaces = Cmux.surfaces().map_err(Undelivered::Unsent)?;
    let Some(surface) = surfaces.iter().find(|it| it.has_uuid(&address.surface)) else {
        let message = format!("The cmux surface {} has closed. Nothing was sent.", address.surface);
        return Err(Undelivered::Unsent(PANE_NOT_FOUND.error(message)));
    };
    deliver(home, surface, agent_in(surface), line, GuardLevel::IdleOnly)
}

/// The surface is found by its own UUID, since the workspace's variable goes stale when it moves.
pub fn caller_among(surfaces: &[Surface]) -> Result<&Surface> {
    let claimed = Cmux::claimed_surface().unwrap_or_default();
    let claimed = surfaces.iter().find(|it| it.has_uuid(&claimed));
    if codex_thread().is_some() && !claimed.is_some_and(is_our_terminal) {
        // A title alone does not outweigh the variables.
        let is_certain = |it: &&Surface| {
            occupant(it).is_some() || claimed.is_some_and(|claimed| claimed.address == it.address)
        };
        return only_codex(surfaces).filter(is_certain).ok_or_else(|| {
            PANE_NOT_FOUND.error(
                "Cannot tell which cmux surface this Codex is in: its shared daemon may give it \
                 another's variables. Ask your user to start it with `codex --no-daemon`.",
            )
        });
    }
    claimed.ok_or_else(|| {
        PANE_NOT_FOUND.error(
            "CMUX_SURFACE_ID names a surface that no longer exists, as happens when cmux \
             restarts. Run this in a newly opened cmux terminal.",
        )
    })
}

fn is_our_terminal(surface: &Surface) -> bool {
    first_process(surface).is_some_and(descends_from)
}

fn first_process(surface: &Surface) -> Option<i32> {
    process_table::first_on_terminal(surface.tty.as_deref()?).map(|process| process.pid)
}

/// With one Codex in all of cmux, its daemon can be running no other's commands.
fn only_codex(surfaces: &[Surface]) -> Option<&Surface> {
    let mut running = surfaces.iter().filter(|it| agent_in(it) == Some(&codex::AGENT));
    running.next().filter(|_| running.next().is_none())
}

/// `None` where cmux names no terminal device, or its processes cannot be seen.
pub fn occupant(surface: &Surface) -> Option<Occupant> {
    first_process(surface).map(agent::in_pane)
}

/// By its processes where they can be seen, since any title can hold an agent's name; then by what
/// cmux says; then by its title.
pub fn agent_in(surface: &Surface) -> Option<&'static Agent> {
    if !surface.is_terminal {
        return None;
    }
    if let Some(occupant) = occupant(surface) {
        return occupant.agent().map(|running| running.agent);
    }
    let said = Cmux.keyboard().input_state(&surface.address).ok().and_then(|it| it.agent);
    said.and_then(|name| name.split(['_', '-', ' ']).find_map(agent::named))
        .or_else(|| named_in(&surface.title))
}

/// A whole word, so that a shell in `~/src/codex` is no agent.
fn named_in(title: &str) -> Option<&'static Agent> {
    title.split([' ', '(', ')', '[', ']', '|', ',']).find_map(agent::named)
}
