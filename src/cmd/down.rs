//! `down`: end a team's agents.

use std::path::Path;

use super::stop::{self, FORCE};
use super::table::{Command, Complete, Operand};
use super::{Args, Context};
use crate::error::Result;
use crate::mux::Detail;
use crate::object;
use crate::output::Output;
use crate::peer::identity::{Identity, team};
use crate::team::{checkout, file};

pub(crate) static DOWN: Command = Command {
    name: "down",
    summary: "End this team's agents, so that `up` can bring them back",
    operands: &[Operand::optional("FILE").completing(Complete::File)],
    options: &[&FORCE],
    run: Some(run),
    ..Command::BLANK
};

fn run(args: &Args, out: &mut Output) -> Result<()> {
    let (given, context) = (args.raw_operand(0).map(Path::new), Context::of(args)?);
    let roster = context.roster(Detail::Basic)?;
    let name = match (file::find(args.invocation.directory(), given), roster.scope().0.as_slice()) {
        (Ok(file), _) => {
            checkout::require_own(&roster, &file.team, true)?;
            file.team.name
        }
        // A team can be ended after its file has been broken or removed.
        (Err(_), [only]) if given.is_none() => only.clone(),
        (Err(error), _) => return Err(error),
    };
    let is_member = |agent: &Identity| team::split(&agent.canonical).0 == Some(&name);
    let outcome =
        crate::team::stop::stop(&context.store, &context.invocation, &is_member, args.has(&FORCE))?;
    if outcome.stopped.is_empty() && outcome.interrupted.is_empty() && !out.json {
        out.info(format!("No agent of '{name}' is running on this tmux server."));
    }
    stop::finish(outcome, object! { "team": name }, out)
}
