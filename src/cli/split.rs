//! Before any command in a pane: a warning if another pane of the server uses another store.

use std::path::Path;

use crate::cmd::table::Command;
use crate::output::Output;
use crate::peer::Invocation;
use crate::store::Home;
use crate::store::split::{self, Origin, REMEDY};

/// The commands that get no warning of a second store: they use none, or report it themselves.
const EXEMPT: &[&str] = &["help", "version", "completion", "learn", "doctor"];

pub(crate) fn warn(path: &[&Command], invocation: &Invocation, out: &mut Output) {
    if path.iter().any(|it| it.hidden) || path.first().is_none_or(|command| EXEMPT.contains(&command.name)) {
        return;
    }
    let Some(claim) = invocation.access().claim() else { return };
    let Ok(home) = Home::locate() else { return };
    let pane = claim.pane.to_string();
    let origin =
        Origin { socket: Path::new(&claim.socket), server_pid: claim.server_pid, pane: &pane };
    if let Some(split) = split::record_and_find(&home, &origin).first() {
        out.warn_even_in_json(format!("{} {REMEDY}", split.describe(&home)));
    }
}
