//! `tt install` and `tt uninstall`: ours, also taking talking-stick's words for them.

use std::ffi::OsString;

use crate::cmd::args::usage;
use crate::cmd::install::InstallScope;
use crate::cmd::table::{Command, Complete, Operand, Opt};
use crate::cmd::{Args, install, uninstall};
use crate::error::Result;
use crate::output::Output;
use crate::room::codes::NOT_SUPPORTED;

static ALL: Opt = Opt::flag("all", "Every agent");
static REPLACE: Opt = Opt::flag("replace", "The same as --force");
static LINK: Opt = Opt::flag("link", "Has no effect: the skill is always linked");
static NO_GUARD: Opt = Opt::flag("no-guard", "Has no effect: only --hooks adds hooks");
static COPY: Opt = Opt::flag("copy", "Not supported");
static PRINT: Opt = Opt::flag("print", "Not supported");

const AGENTS: &[Operand] =
    &[Operand::optional("AGENT").completing(Complete::InstallableAgent).repeating()];

const fn joined<const N: usize>(
    ours: &[&'static Opt],
    theirs: &[&'static Opt],
) -> [&'static Opt; N] {
    let mut all = [&ALL; N];
    let (first, rest) = all.split_at_mut(ours.len());
    first.copy_from_slice(ours);
    rest.copy_from_slice(theirs);
    all
}

static INSTALL_OPTIONS: [&Opt; install::INSTALL.options.len() + 6] =
    joined(install::INSTALL.options, &[&ALL, &REPLACE, &LINK, &NO_GUARD, &COPY, &PRINT]);
static UNINSTALL_OPTIONS: [&Opt; uninstall::UNINSTALL.options.len() + 2] =
    joined(uninstall::UNINSTALL.options, &[&ALL, &PRINT]);

pub(crate) static INSTALL: Command = Command {
    name: "install",
    summary: install::INSTALL.summary,
    operands: AGENTS,
    options: &INSTALL_OPTIONS,
    run: Some(|args, out| run(&install::INSTALL, args, out)),
    ..Command::BLANK
};

pub(crate) static UNINSTALL: Command = Command {
    name: "uninstall",
    summary: uninstall::UNINSTALL.summary,
    operands: AGENTS,
    options: &UNINSTALL_OPTIONS,
    run: Some(|args, out| run(&uninstall::UNINSTALL, args, out)),
    ..Command::BLANK
};

fn run(ours: &Command, args: &Args, out: &mut Output) -> Result<()> {
    if let Some(option) = [&PRINT, &COPY].into_iter().find(|option| args.has(option)) {
        return Err(NOT_SUPPORTED.error(format!(
            "--{} is not supported: the skill is always linked, with no dry run. Nothing was \
             changed. `man tmt-install` lists the files.",
            option.long
        )));
    }
    let named = args.operands_from(0)?.into_iter().chain(args.has(&ALL).then_some("all"));
    let agents: Vec<OsString> =
        named.map(|name| if name == "claude-code" { "claude" } else { name }.into()).collect();
    if agents.len() > 1 && out.json {
        return Err(usage("With --json, name one agent or give --all."));
    }
    let mut options = args.options.clone();
    options.extend(args.has(&REPLACE).then(|| ("force", OsString::new())));
    let once = |operands| Args {
        program: args.program,
        dialect: args.dialect,
        invocation: args.invocation.clone(),
        operands,
        dashes_at: None,
        options: options.clone(),
    };
    let mut runs: Vec<Args> = agents.into_iter().map(|agent| once(vec![agent])).collect();
    if runs.is_empty() {
        runs.push(once(Vec::new()));
    }
    // Check every name first, so that a wrong one stops the command before anything is changed.
    runs.iter().try_for_each(|args| InstallScope::of(args).map(drop))?;
    runs.iter().try_for_each(|args| ours.run.map_or(Ok(()), |run| run(args, out)))
}
