//! `resume`: start named agents again, each in the conversation that it had.

use super::starting::{self, TIMEOUT};
use super::table::{Command, Complete, Operand};
use super::{Args, Context};
use crate::error::Result;
use crate::json::Object;
use crate::output::Output;
use crate::team;
use crate::team::plan::{StartMode, TeamMember};

pub(crate) static RESUME: Command = Command {
    name: "resume",
    summary: "Start named agents again, in the same conversations",
    operands: &[Operand::optional("NAME").repeating().completing(Complete::Identity)],
    options: &[&TIMEOUT],
    run: Some(run),
    ..Command::BLANK
};

fn run(args: &Args, out: &mut Output) -> Result<()> {
    let context = Context::of(args)?;
    let launcher = starting::launcher(&context, args, StartMode::Restore)?;
    let chosen = team::resumable(&context.store, &context.invocation, &args.operands_from(0)?)?;
    if chosen.is_empty() {
        if !out.json {
            out.info("No named agent is waiting to be resumed.");
        }
        return starting::finish(Vec::new(), Object::new(), out);
    }
    let members: Vec<TeamMember> =
        chosen.iter().map(TeamMember::as_remembered).collect::<Result<_>>()?;
    let reports = launcher.run(&members, &mut |plan| starting::print_commands(plan, out))?;
    starting::finish(reports, Object::new(), out)
}
