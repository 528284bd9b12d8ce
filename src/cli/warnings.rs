//! Before any command: warnings of a skill that has drifted, and of a second store.

use std::path::Path;

use crate::cmd::Args;
use crate::cmd::table::Command;
use crate::output::Output;
use crate::peer::Invocation;
use crate::program::TMT;
use crate::setup::drift;
use crate::setup::skill::SkillSource;
use crate::store::split::{ClaimedPane, REMEDY};
use crate::store::{Home, split};

/// Updates our copy of the skill, and warns if an installed one differs. This runs only for a
/// person at a terminal and for the few commands that an agent runs once, so an agent's loop pays
/// nothing.
pub(crate) fn warn_of_skill_drift(command: &Command, args: &Args, out: &mut Output) {
    let is_due = match command.name {
        "install" | "uninstall" | "upgrade" | "doctor" | "help" | "version" | "completion" => false,
        "learn" => args.options.is_empty() && args.operands.is_empty(),
        "name" | "add" | "init" => true,
        _ => !command.hidden && out.is_watched() && args.invocation.agent().is_none(),
    };
    if !is_due {
        return;
    }
    let Ok(source) = SkillSource::locate() else { return };
    let _ = source.refresh();
    let drifts = drift::find(&source).unwrap_or_default();
    let Some((first, rest)) = drifts.split_first() else { return };
    let more = if rest.is_empty() { String::new() } else { format!(" ({} more)", rest.len()) };
    out.warn(format!("{}{more} Run `{TMT} install --force`.", first.describe()));
}

/// The commands that get no warning of a second store: they use none, or report it themselves.
const EXEMPT: &[&str] = &["help", "version", "completion", "learn", "doctor"];

/// Warns a command in a pane if another pane of the server uses another store.
pub(crate) fn warn_of_second_store(path: &[&Command], invocation: &Invocation, out: &mut Output) {
    if path.iter().any(|it| it.hidden)
        || path.first().is_none_or(|command| EXEMPT.contains(&command.name))
    {
        return;
    }
    let Some(claim) = invocation.access().claim() else { return };
    let Ok(home) = Home::locate() else { return };
    let pane = claim.pane.to_string();
    let origin =
        ClaimedPane { socket: Path::new(&claim.socket), server_pid: claim.server_pid, pane: &pane };
    if let Some(split) = split::record_and_find(&home, &origin).first() {
        out.warn_even_in_json(format!("{} {REMEDY}", split.describe(&home)));
    }
}
