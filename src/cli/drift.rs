//! Before any command: a warning of a skill that has drifted, and an update of our copy of it.

use crate::cmd::Args;
use crate::cmd::table::Command;
use crate::output::Output;
use crate::program::TMT;
use crate::setup::drift;
use crate::setup::skill::Source;

/// Updates our copy of the skill, and warns if an installed one differs. This runs only for a
/// person at a terminal and for the few commands that an agent runs once, so an agent's loop pays
/// nothing.
pub(crate) fn remind(command: &Command, args: &Args, out: &mut Output) {
    let is_due = match command.name {
        "install" | "uninstall" | "upgrade" | "doctor" | "help" | "version" | "completion" => false,
        "learn" => args.options.is_empty() && args.operands.is_empty(),
        "name" | "add" | "init" => true,
        _ => !command.hidden && out.is_watched() && args.invocation.agent().is_none(),
    };
    if !is_due {
        return;
    }
    let Ok(source) = Source::locate() else { return };
    let _ = source.refresh();
    let drifts = drift::find(&source).unwrap_or_default();
    let Some((first, rest)) = drifts.split_first() else { return };
    let more = if rest.is_empty() { String::new() } else { format!(" ({} more)", rest.len()) };
    out.warn(format!("{}{more} Run `{TMT} install --force`.", first.describe()));
}
