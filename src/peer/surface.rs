//! cmux's surfaces: which one is calling, and which agent runs in one whose processes are unseen.

use super::calling_agent::descends_from;
use super::invocation::Invocation;
use super::{PANE_NOT_FOUND, record};
use crate::agent::{self, Agent, codex};
use crate::error::Result;
use crate::mux::{self, Detail, Endpoint, Extent, Pane, Snapshot};
use crate::store::Home;

/// The caller's surface, verified. `None` unless the caller is in cmux and not in tmux.
pub(crate) fn caller(invocation: &Invocation) -> Result<Option<Endpoint>> {
    let Some((cmux, claimed)) = invocation.access().claimed_surface() else { return Ok(None) };
    Ok(Some(caller_in(invocation, &cmux.snapshot(Detail::Basic)?, claimed)?.endpoint.clone()))
}

/// The surface is found by its own UUID, since the workspace's variable goes stale when it moves.
pub(crate) fn caller_in<'a>(
    invocation: &Invocation,
    snapshot: &'a Snapshot,
    uuid: &str,
) -> Result<&'a Pane> {
    let claimed =
        snapshot.panes.iter().find(|surface| surface.endpoint.key().eq_ignore_ascii_case(uuid));
    let is_our_terminal = claimed.is_some_and(|surface| descends_from(&surface.endpoint));
    if invocation.codex_thread().is_none() || is_our_terminal {
        return claimed.ok_or_else(|| {
            PANE_NOT_FOUND.error(
                "CMUX_SURFACE_ID names a surface that no longer exists, as happens when cmux \
                 restarts. Run this in a newly opened cmux terminal.",
            )
        });
    }
    // With only one Codex in cmux, the daemon can only be running that one's commands.
    let codexes: Vec<&Pane> =
        snapshot.panes.iter().filter(|surface| agent_in(surface) == Some(&codex::AGENT)).collect();
    match codexes[..] {
        // A title alone does not outweigh the variables.
        [only] if is_seen(only) || claimed.is_some_and(|surface| surface.id() == only.id()) => {
            Ok(only)
        }
        _ => Err(PANE_NOT_FOUND.error(
            "Cannot tell which cmux surface this Codex is in: its shared daemon may give it \
             another's variables. Ask your user to start it with `codex --no-daemon`.",
        )),
    }
}

/// A pane's endpoint with its process, which a stored surface lacks. Where the process cannot be
/// seen, the agent that seems to run there is noted instead. `None` if the pane is gone.
pub(crate) fn locate(home: &Home, pane: &Endpoint) -> Result<Option<Endpoint>> {
    if pane.pane_pid() != 0 {
        return Ok(Some(pane.clone()));
    }
    let snapshot = mux::of(pane).snapshot(Detail::Basic)?;
    let Some(found) = snapshot.at(pane) else { return Ok(None) };
    if let Some(agent) = agent_in(found) {
        record::note_agent(home, pane, Some(agent));
    }
    Ok(Some(found.endpoint.clone()))
}

fn is_seen(surface: &Pane) -> bool {
    surface.endpoint.pane_pid() != 0
}

/// By its processes where they can be seen, since any title can hold an agent's name. Otherwise by
/// its title, or by its screen if cmux says that some agent runs there.
pub(crate) fn agent_in(surface: &Pane) -> Option<&'static Agent> {
    if is_seen(surface) {
        return agent::in_pane(surface.endpoint.pane_pid()).agent().map(|running| running.agent);
    }
    // A whole word, so that a shell in `~/src/codex` is no agent.
    let mut words = surface.title.split([' ', '(', ')', '[', ']', '|', ',']);
    words.find_map(agent::named).or_else(|| agent_on_screen(&surface.endpoint))
}

fn agent_on_screen(surface: &Endpoint) -> Option<&'static Agent> {
    let capture = mux::of(surface).capture(surface, Extent::Styled).ok()??;
    capture.input?;
    agent::all()
        .iter()
        .copied()
        .find(|spec| spec.read_plain(&capture.text, None).composer.is_some())
}
