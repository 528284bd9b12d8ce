//! `spawn`: start one agent under a name.

use std::path::Path;

use super::starting::{self, TIMEOUT};
use super::table::{Command, Complete, Operand, Opt};
use super::{Args, Context};
use crate::error::Result;
use crate::output::Output;
use crate::peer::identity::profile::ProfileText;
use crate::team::gate;
use crate::team::plan::{self, StartMode, TeamMember};

static AGENT: Opt = Opt::value("agent", "TYPE", "The agent to start, such as claude (required)")
    .completing(Complete::AgentType);
pub(super) static CWD: Opt =
    Opt::value("cwd", "DIR", "Where it works (default: here)").completing(Complete::Directory);
pub(super) static WORKTREE: Opt =
    Opt::value("worktree", "BRANCH", "Work in that branch's git worktree, made if need be");
static SPLIT: Opt = Opt::flag("split", "Split this pane, in place of opening a window");
static ROLE: Opt = Opt::value("role", "TEXT", "Tell it its role, and store that");

pub(crate) static SPAWN: Command = Command {
    name: "spawn",
    summary: "Start a named agent in a new window; its own arguments go after --",
    operands: &[Operand::required("NAME"), Operand::optional("AGENT-ARGS").repeating()],
    options: &[&AGENT, &CWD, &WORKTREE, &SPLIT, &ROLE, &TIMEOUT],
    run: Some(run),
    ..Command::BLANK
};

fn run(args: &Args, out: &mut Output) -> Result<()> {
    args.exclusive(&CWD, &WORKTREE)?;
    let context = Context::of(args)?;
    let launcher = starting::launcher(&context, args, StartMode::Spawn)?;
    let agent = plan::agent_type(args.required(&AGENT)?)?;
    let name = plan::name_meant(&context.store, &context.invocation, args.operand(0)?)?;
    let member = TeamMember {
        worktree: args.text(&WORKTREE)?.map(String::from),
        split: args.has(&SPLIT),
        role: args.text(&ROLE)?.map(|text| ProfileText::Role.clean(text)).transpose()?,
        arguments: args.operands_from(1)?.into_iter().map(String::from).collect(),
        ..TeamMember::new(name, agent, args.path(&CWD).unwrap_or(Path::new(".")).to_owned())
    };
    let mut reports = launcher.run(&[member], &mut |_| {})?;
    if !out.json {
        starting::print(&reports, out);
    }
    let Some(mut report) = reports.pop() else { return Ok(()) };
    let document = starting::to_json(&report);
    if let Some(error) = report.error.take() {
        return Err(error.context(document));
    }
    out.either(document, |_| {});
    Ok(())
}

pub(crate) static GATE: Command = Command {
    name: gate::VERB,
    summary: "Become the agent that this pane was opened for",
    operands: &[Operand::required("WORD").repeating()],
    hidden: true,
    verbatim: true,
    run: Some(|args, _| gate::pass(&args.invocation, &args.operands)),
    ..Command::BLANK
};
