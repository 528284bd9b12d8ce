//! `up`: start or resume whatever is missing of the team in a file.

use std::fs::{self, File, Metadata};
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use super::starting::{self, TIMEOUT};
use super::table::{Command, Complete, Operand, Opt};
use super::{Args, Context};
use crate::error::Result;
use crate::object;
use crate::output::Output;
use crate::program::TMT;
use crate::team::file::{self, TEAM_FILE_NOT_FOUND};
use crate::team::launch::Launcher;
use crate::team::plan::StartMode;
use crate::team::report::MemberReport;

static DRY_RUN: Opt = Opt::flag("dry-run", "Print the command lines, and start nothing");
static FORCE: Opt = Opt::flag("force", "Take the team's name over from another file");

pub(crate) static UP: Command = Command {
    name: "up",
    summary: "Start the team in tmt-team.json, or bring it back",
    operands: &[Operand::optional("FILE").completing(Complete::File)],
    options: &[&DRY_RUN, &FORCE, &TIMEOUT],
    run: Some(run),
    ..Command::BLANK
};

fn run(args: &Args, out: &mut Output) -> Result<()> {
    let (context, given) = (Context::of(args)?, args.raw_operand(0).map(Path::new));
    let (launcher, here) =
        (starting::launcher(&context, args, StartMode::Restore)?, args.invocation.directory());
    let file = match file::find(here, given) {
        Err(error) if error.code == TEAM_FILE_NOT_FOUND && given.is_none() => {
            let example = file::example_for(here);
            if !out.json {
                out.exact(&example);
                if stdout_is(file::NAME) {
                    out.note(format!(
                        "Wrote an example. Edit {}, then run `{TMT} up`.",
                        file::NAME
                    ));
                    return Ok(());
                }
            }
            return Err(error
                .and("The example is a start; tmt-team(5) has the rest.")
                .detail("example", example));
        }
        file => file?,
    };
    let launcher = Launcher { team: Some(&file.team), take_over: args.has(&FORCE), ..launcher };
    let mut announce = |plan: &[MemberReport]| starting::print_commands(plan, out);
    let reports = if args.has(&DRY_RUN) {
        launcher.dry_run(&file.members).inspect(|plan| announce(plan))?
    } else {
        launcher.run(&file.members, &mut announce)?
    };
    let document =
        object! { "team": &file.name, "file": file.path.as_path(), "dryRun": args.has(&DRY_RUN) };
    starting::finish(reports, document, out)
}

/// Whether the shell has sent our output to this file.
fn stdout_is(path: &str) -> bool {
    let identity = |file: Metadata| (file.dev(), file.ino());
    let stdout = std::io::stdout().as_fd().try_clone_to_owned();
    match (stdout.and_then(|descriptor| File::from(descriptor).metadata()), fs::metadata(path)) {
        (Ok(stdout), Ok(file)) => identity(stdout) == identity(file),
        _ => false,
    }
}
