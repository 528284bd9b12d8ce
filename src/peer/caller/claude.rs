//! The pane of a Claude conversation that has moved to the background, where its commands get
//! neither `TMUX` nor `TMUX_PANE`.

use crate::agent::{claude, claude_jobs};
use crate::sys::environment::{self, variable};
use crate::sys::process_table::Environment;

/// Takes both variables from the process that shows the conversation, so that the rest of the
/// command finds the pane and its server as any other would.
pub(crate) fn adopt_parked_pane() {
    if variable("TMUX_PANE").is_none()
        && let Some(session) = claude::AGENT.session_variable.and_then(variable)
        && let Some(directory) = claude::AGENT.directory_in(|name| std::env::var_os(name))
        && let Some(pid) = claude_jobs::parking_process(&directory, &session)
        && let Some(theirs) = Environment::of(pid)
        && let (Some(server), Some(pane)) = (theirs.get("TMUX"), theirs.get("TMUX_PANE"))
    {
        environment::set("TMUX", &server);
        environment::set("TMUX_PANE", &pane);
    }
}
