//! `uninstall`: undo what `install` did, and nothing else.

use std::path::Path;

use super::Args;
use super::install::{AGENT, Scope, describe};
use super::table::{Command, Complete, Opt};
use crate::error::Result;
use crate::json::Object;
use crate::object;
use crate::output::Output;
use crate::setup::host::Host;
use crate::setup::links::{self, Found};
use crate::setup::settings::{Addition, Kind};
use crate::setup::skill::Source;

pub static UNINSTALL: Command = Command {
    name: "uninstall",
    summary: "Take the skill, hooks and allow rules away from your agents",
    operands: &[AGENT],
    options: &[
        &Opt::value("dir", "DIR", "Remove only the link in this skills directory")
            .completing(Complete::Directory),
        &Opt::flag("hooks", "Remove only the hooks"),
        &Opt::flag("allow", "Remove only the allow rules"),
    ],
    run: Some(run),
    ..Command::BLANK
};

fn run(args: &Args, out: &mut Output) -> Result<()> {
    let Scope { directory, host, kinds } = Scope::of(args)?;
    let source = Source::locate()?;
    let (mut uninstalled, mut settings, mut failure) = (Vec::new(), Vec::new(), None);
    if let Some(root) = directory {
        uninstalled.push(unlink(root, &source, out)?);
    }
    let hosts = Host::ALL.into_iter();
    for host in hosts.filter(|&it| directory.is_none() && host.is_none_or(|named| named == it)) {
        if let Some(root) = host.skills_root()?.filter(|_| kinds.is_empty()) {
            let mut entry = object! { "agent": host.name() };
            entry.extend(unlink(&root, &source, out)?);
            uninstalled.push(entry);
        }
        for kind in Kind::BOTH.into_iter().filter(|it| kinds.is_empty() || kinds.contains(it)) {
            let Some(addition) = Addition::of(host, kind)? else { continue };
            // One broken file must not keep another agent's rules in force.
            match remove(&addition, out) {
                Ok(entry) => settings.push(entry),
                Err(error) => failure = failure.or(Some(error)),
            }
        }
    }
    let is_changed = |entry: &Object| entry.get("changed") == Some(&true.into());
    let changed = uninstalled.iter().chain(&settings).any(is_changed);
    let document = object! { "uninstalled": uninstalled, "settings": settings };
    if let Some(error) = failure {
        return Err(error.context(document));
    }
    out.either(document, |out| {
        if !changed {
            out.info("There was nothing to remove.");
        }
    });
    Ok(())
}

fn unlink(root: &Path, source: &Source, out: &mut Output) -> Result<Object> {
    let target = links::target_in(root);
    let found = links::unlink(&target, source)?;
    let path = target.display();
    match found {
        Found::OurLink if !out.json => out.success(format!("Removed the link {path}")),
        Found::Other => out.warn(format!("Left {path} alone: it is {}.", links::describe(&target))),
        _ => {}
    }
    Ok(object! { "target": target.as_path(), "changed": found == Found::OurLink })
}

fn remove(addition: &Addition, out: &mut Output) -> Result<Object> {
    let changed = addition.remove()?;
    if changed && !out.json {
        out.success(format!(
            "Removed the {} from {}",
            addition.kind.noun(),
            addition.path.display()
        ));
    }
    Ok(describe(addition, changed))
}
