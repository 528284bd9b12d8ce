//! `upgrade`: get a newer version the way that this one came. Nothing else looks for one.

use std::ffi::OsStr;
use std::process;

use super::Args;
use super::table::{Command, Opt};
use crate::config::Settings;
use crate::error::{ERROR, Result};
use crate::output::Output;
use crate::program::TMT;
use crate::setup::origin::{self, CargoInstall, InstalledBy};
use crate::setup::skill::SkillSource;
use crate::setup::{drift, programs};
use crate::store::Home;
use crate::text::shell_word;

static SKILL_ONLY: Opt = Opt::flag("skill-only", "Only bring the installed skill up to date");

pub(crate) static UPGRADE: Command = Command {
    name: "upgrade",
    summary: "Upgrade this program the way it was installed",
    options: &[&SKILL_ONLY],
    refuses_json: Some(ERROR),
    run: Some(run),
    ..Command::BLANK
};

fn run(args: &Args, out: &mut Output) -> Result<()> {
    if args.has(&SKILL_ONLY) {
        return refresh_skill(out);
    }
    Settings::for_directory(&Home::locate()?, args.invocation.directory())?;
    let program = programs::own_path();
    out.info(match origin::find() {
        InstalledBy::Cargo(install) => return reinstall(&install, out),
        InstalledBy::Manual { installed_by, command } => format!(
            "{} came from {installed_by}, so this changed nothing in it. To upgrade it:\n  {command}",
            program.display()
        ),
        InstalledBy::Unknown => format!(
            "Nothing records how {} was installed, so this changed nothing in it. \
             To upgrade it, in a newer source tree:\n  make && sudo make install",
            program.display()
        ),
    });
    refresh_skill(out)
}

fn reinstall(install: &CargoInstall, out: &mut Output) -> Result<()> {
    // Asked first: once the file is replaced, the system no longer says where we came from.
    let program = programs::own_path();
    let words = install.arguments.iter().map(|argument| shell_word(&argument.to_string_lossy()));
    out.info(format!("Running: cargo {}", words.collect::<Vec<_>>().join(" ")));
    if install.is_pinned() {
        out.info("That names one commit. For a newer one, run it yourself with another.");
    }
    out.flush()?;
    stream("cargo".as_ref(), &install.arguments)
        .map_err(|error| error.and(format!("{TMT} was not upgraded.")))?;
    // The new program has the new skill.
    stream(program.as_ref(), &["upgrade", "--skill-only"])?;
    out.success(format!("{} is up to date with its source", program.display()));
    Ok(())
}

/// Runs a program in the foreground, where the user sees its output and can interrupt it.
fn stream(program: &OsStr, arguments: &[impl AsRef<OsStr>]) -> Result<()> {
    let name = program.display();
    match process::Command::new(program).args(arguments).status() {
        Ok(status) if status.success() => Ok(()),
        Ok(status) => Err(ERROR.error(format!("{name} failed ({status}); its output says why."))),
        Err(error) => Err(ERROR.error(format!("Cannot run {name}: {error}. Put it on PATH."))),
    }
}

fn refresh_skill(out: &mut Output) -> Result<()> {
    let source = SkillSource::locate()?;
    if source.refresh()? {
        out.success(format!("Brought the skill in {} up to date", source.path().display()));
    }
    for drift in drift::find(&source)? {
        out.warn(format!("{} Run `{TMT} install --force`.", drift.describe()));
    }
    Ok(())
}
