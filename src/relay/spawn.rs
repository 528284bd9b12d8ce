//! A handoff as the opening prompt of a new agent.

use std::path::{Path, PathBuf};

use crate::agent::{self, Agent};
use crate::error::{Code, Result};
use crate::mux::{self, Failure, Pane, PaneId};
use crate::peer::Roster;
use crate::program::TMT;
use crate::send::outcome::DELIVERY_UNCERTAIN;
use crate::sys::environment;

pub const HANDOFF_TOO_LARGE: Code = Code::failure("HANDOFF_TOO_LARGE");
pub const SPAWN_FAILED: Code = Code::failure("SPAWN_FAILED");

/// Linux refuses an argument of 128 KiB.
const MAX_BYTES: usize = 120_832;

pub struct Spawned {
    pub agent: &'static Agent,
    pub cwd: PathBuf,
    pub pane: PaneId,
}

/// Opens it in a new window of the caller's session, or from outside tmux, of the source's.
pub fn spawn(
    roster: &Roster,
    source: &Pane,
    agent: &str,
    cwd: &Path,
    prompt: &str,
) -> Result<Spawned> {
    if prompt.len() > MAX_BYTES {
        return Err(HANDOFF_TOO_LARGE.error(format!(
            "The handoff is {} bytes, and a new agent's prompt may have {MAX_BYTES}. \
             Retry with fewer --turns, or hand it to a running agent.",
            prompt.len()
        )));
    }
    let agent = agent::named(agent).ok_or_else(|| {
        let known = agent::type_names().join(", ");
        SPAWN_FAILED.error(format!("There is no agent '{agent}'. Use one of: {known}."))
    })?;
    // tmux would start in another directory, and open a window for a missing program, unasked.
    let cwd = cwd.canonicalize().ok().filter(|it| it.join(".").is_dir()).ok_or_else(|| {
        SPAWN_FAILED.error(format!("{} is not a directory. Give one with --cwd.", cwd.display()))
    })?;
    let program = agent.launch.program;
    let argv = agent.launch_argv(prompt).ok_or_else(|| {
        SPAWN_FAILED.error(format!(
            "{} takes no first prompt. Start it, then hand off to its pane.",
            agent.product
        ))
    })?;
    // tmux gives the new pane our `PATH`.
    if environment::on_path(program).is_none() {
        let message = format!("`{program}` is not on PATH. Install it, or choose another --agent.");
        return Err(SPAWN_FAILED.error(message));
    }
    let own = roster.caller().ok().and_then(|caller| caller.sessions().first().copied());
    let session =
        own.or(source.places.first().map(|it| it.session_id.as_str())).unwrap_or_default();
    match mux::of(&source.endpoint).open_window(session, &cwd, &argv) {
        Ok(pane) => Ok(Spawned { agent, cwd, pane }),
        Err(Failure::TimedOut) => Err(DELIVERY_UNCERTAIN
            .error(format!("The agent may or may not have been started. {}", Failure::TimedOut))
            .suggest(format!("Do not spawn again before looking with `{TMT} panes`."))),
        Err(failure) => Err(SPAWN_FAILED.error(format!("No window was opened. {failure}"))),
    }
}

impl Spawned {
    /// What may keep the new agent from reading its prompt.
    pub fn caveat(&self) -> Option<String> {
        (self.agent == &agent::codex::AGENT).then(|| {
            let pane = self.pane;
            format!("codex may first ask whether to trust the directory. Its user answers that in {pane}.")
        })
    }
}
