//! Whether the agent in each pane can be sent a message, and can answer it.

use super::{Check, Subject};
use crate::agent::{self, AgentState, RunningAgent};
use crate::error::Result;
use crate::mux::{Capture, Extent, Pane, Snapshot};
use crate::peer::Invocation;
use crate::program::TMT;
use crate::setup::{is_same_file, programs};
use crate::store::Home;
use crate::sys::process_table::ProcessEnvironment;
use crate::sys::{environment, files};

pub(crate) const PANE: Subject = Subject("pane");

pub(crate) fn check(
    invocation: &Invocation,
    snapshot: &Snapshot,
    home: &Home,
    label: impl Fn(&Pane) -> String,
) -> Result<Vec<Check>> {
    let live = snapshot.panes.iter().filter(|pane| !pane.dead);
    let agents: Vec<_> = live
        .filter_map(|pane| Some((pane, agent::in_pane(pane.endpoint.pane_pid()).agent()?)))
        .collect();
    let endpoints: Vec<_> = agents.iter().map(|(pane, _)| &pane.endpoint).collect();
    let captures = invocation.mux().capture_all(&endpoints, Extent::Styled)?;
    let checks = agents.iter().zip(captures).filter_map(|((pane, running), capture)| {
        let who = format!("{} in {}", running.agent.name, label(pane));
        let capture = capture?;
        Some(fault(&who, running, home).unwrap_or_else(|| state(&who, running, capture)))
    });
    Ok(checks.collect())
}

/// What in an agent's environment keeps its replies from reaching us.
fn fault(who: &str, running: &RunningAgent, home: &Home) -> Option<Check> {
    // macOS hides the environment of its own programs, such as a shell that wraps an agent.
    ProcessEnvironment::of(running.instance().pid)?;
    let found = environment::search(&running.variable("PATH").unwrap_or_default(), TMT);
    if !found.as_deref().is_some_and(programs::is_ours) {
        let directory = files::parent(&programs::own_path()).display().to_string();
        let runs =
            found.map_or(format!("no {TMT}"), |program| format!("another {}", program.display()));
        return Some(PANE.problem(
            format!("{who} has {runs} on its PATH."),
            format!("Restart it with {directory} first on PATH."),
        ));
    }
    let theirs = Home::given(|name| running.variable(name).map(Into::into)).ok()?;
    let (theirs, ours) = (theirs.path(), home.path());
    (theirs != ours && !is_same_file(theirs, ours)).then(|| {
        PANE.problem(
            format!("{who} uses the store in {}, not {}.", theirs.display(), ours.display()),
            crate::store::split::REMEDY,
        )
    })
}

fn state(who: &str, running: &RunningAgent, capture: Capture) -> Check {
    match running.read(&crate::peer::screen(capture)).state {
        AgentState::Dialog => PANE.note(
            format!("{who} shows a dialog, so guarded messages to it are refused."),
            format!(
                "Answer it. If there is none, its screen has changed, and \
                 `{TMT} config set delivery.guard off --global` lets direct sends through."
            ),
        ),
        AgentState::Draft => PANE.note(
            format!("{who} has a draft, so guarded messages to it are refused."),
            "Send or clear the draft.",
        ),
        AgentState::Starting | AgentState::Unknown => PANE.note(
            format!("The state of {who} cannot be read, so queued messages wait."),
            format!("Look at it with `{TMT} check`, and send without --when-idle."),
        ),
        state => PANE.ok(format!("{who} is {}", state.word())),
    }
}
