//! `install`: give agents the skill, and on request hooks and allow rules.

use std::path::Path;

use super::Args;
use super::args::usage;
use super::table::{Command, Complete, Operand, Opt};
use crate::error::Result;
use crate::json::{Json, Object};
use crate::object;
use crate::output::Output;
use crate::program::TMT;
use crate::setup::drift::Drift;
use crate::setup::host::Host;
use crate::setup::settings::{Addition, Kind};
use crate::setup::skill::Source;
use crate::setup::{allow, backup, links, programs};
use crate::text::suggest::did_you_mean;

const AGENTS: &[&str] = &["claude", "codex", "gemini", "all"];
pub(super) const AGENT: Operand = Operand::optional("AGENT").completing(Complete::Words(AGENTS));

static FORCE: Opt = Opt::flag("force", "Move what is in the way to a backup").short('f');
static DIR: Opt = Opt::value("dir", "DIR", "Link the skill into this skills directory")
    .completing(Complete::Directory);
static HOOKS: Opt = Opt::flag("hooks", "Also add hooks that remind an agent to reply");
static ALLOW: Opt = Opt::flag("allow", "Also let agents use other panes without asking you");

pub static INSTALL: Command = Command {
    name: "install",
    summary: "Teach your agents to use this program",
    operands: &[AGENT],
    options: &[&FORCE, &DIR, &HOOKS, &ALLOW],
    run: Some(run),
    ..Command::BLANK
};

/// What `install` or `uninstall` was asked to work on.
pub struct Scope<'a> {
    pub directory: Option<&'a Path>,
    /// The one agent that was named.
    pub host: Option<Host>,
    pub kinds: Vec<Kind>,
}

impl Scope<'_> {
    pub fn of(args: &Args) -> Result<Scope<'_>> {
        let (agent, directory) = (args.optional_operand(0)?, args.path(&DIR));
        args.exclusive(&DIR, &HOOKS)?;
        args.exclusive(&DIR, &ALLOW)?;
        if directory.is_some_and(|it| it.to_string_lossy().trim().is_empty()) {
            return Err(usage("--dir needs a directory."));
        }
        if directory.is_some() && agent.is_some() {
            return Err(usage("Give an agent or --dir, not both."));
        }
        if let Some(name) = agent.filter(|it| !AGENTS.contains(&it.to_lowercase().as_str())) {
            let hint = did_you_mean(name, AGENTS.iter().copied());
            return Err(usage(format!(
                "Unknown agent '{name}'.{hint} Name one of {}, or give its skills directory with --dir.",
                AGENTS.join(", ")
            )));
        }
        let asked = [(&HOOKS, Kind::Hooks), (&ALLOW, Kind::Allow)].into_iter();
        let kinds = asked.filter(|(option, _)| args.has(option)).map(|(_, kind)| kind).collect();
        Ok(Scope { directory, host: agent.and_then(Host::named), kinds })
    }
}

fn run(args: &Args, out: &mut Output) -> Result<()> {
    let scope = Scope::of(args)?;
    let (source, force) = (Source::locate()?, args.has(&FORCE));
    let mut hosts = match scope.host {
        _ if scope.directory.is_some() => Vec::new(),
        Some(host) => vec![host],
        None if args.operands.is_empty() => Host::detected(),
        None => Host::WITH_SKILL.to_vec(),
    };
    let mut installed = Vec::new();
    if let Some(root) = scope.directory {
        installed.push(link(root, "", &source, force, out)?);
    }
    for &host in &hosts {
        let Some(root) = host.skills_root()? else { continue };
        let mut entry = object! { "agent": host.name() };
        entry.extend(link(&root, &format!(" for {}", host.name()), &source, force, out)?);
        installed.push(entry.with_some("legacyBackups", retire(host, &source, force, out)?));
    }
    hosts.extend(Some(Host::Grok).filter(|it| scope.host.is_none() && it.is_present()));
    let mut settings = Vec::new();
    for (host, kind) in hosts.iter().flat_map(|&host| scope.kinds.iter().map(move |&it| (host, it)))
    {
        settings.extend(Addition::of(host, kind)?.map(|it| add(&it, out)).transpose()?);
    }
    let document = object! { "installed": installed }
        .with_some("settings", Some(settings).filter(|it| !it.is_empty()))
        .with_some("notice", args.has(&ALLOW).then_some(allow::NOTICE));
    out.either(document, |out| advise(&scope, &hosts, out));
    Ok(())
}

fn link(
    root: &Path,
    whose: &str,
    source: &Source,
    force: bool,
    out: &mut Output,
) -> Result<Object> {
    let links::Linked { target, changed, backup } = links::link(root, source, force)?;
    if !out.json {
        backup.iter().for_each(|it| out.info(format!("Moved what was there to {}", it.display())));
        let done = if changed { "Linked the skill" } else { "The skill is already linked" };
        out.success(format!("{done}{whose} at {}", target.display()));
    }
    Ok(object! { "target": target.as_path(), "changed": changed }
        .with_some("backup", backup.as_deref()))
}

/// Moves an earlier version's instructions aside, or without `force` points them out.
fn retire(host: Host, source: &Source, force: bool, out: &mut Output) -> Result<Option<Vec<Json>>> {
    let mut backups = Vec::new();
    for path in links::leftovers(host, source)? {
        if !force {
            let problem = Drift::Leftover(host, path).describe();
            out.warn(format!("{problem} Add --force to move it to a backup."));
            continue;
        }
        let backup = backup::move_away(&path, &path)?;
        if !out.json {
            out.info(format!("Moved {} to {}", path.display(), backup.display()));
        }
        backups.push(backup.as_path().into());
    }
    Ok(Some(backups).filter(|it| !it.is_empty()))
}

fn add(addition: &Addition, out: &mut Output) -> Result<Object> {
    let edit = addition.add()?;
    if !out.json {
        let (noun, path) = (addition.kind.noun(), addition.path.display());
        out.success(match (edit.changed, &edit.backup) {
            (false, _) => format!("The {noun} are already in {path}"),
            (true, None) => format!("Wrote {noun} to {path}"),
            (true, Some(backup)) => {
                format!("Added {noun} to {path} (backup: {})", backup.display())
            }
        });
    }
    Ok(describe(addition, edit.changed).with_some("backup", edit.backup.as_deref()))
}

pub(super) fn describe(addition: &Addition, changed: bool) -> Object {
    let Addition { host, kind, path } = addition;
    object! { "agent": host.name(), "kind": kind.word(), "path": path.as_path(), "changed": changed }
}

fn advise(scope: &Scope, hosts: &[Host], out: &mut Output) {
    out.info("Agents that are running see this once they restart.");
    if scope.kinds.contains(&Kind::Hooks) && hosts.contains(&Host::Codex) {
        out.info("Codex asks you to review new hooks, and runs them only once you trust them.");
    }
    if scope.kinds.contains(&Kind::Allow) {
        out.info(format!("{} To undo it: {TMT} uninstall --allow", allow::NOTICE));
    }
    if let Some((problem, remedy)) = programs::path_problem() {
        let _ = out.flush();
        out.warn(format!("{problem} {remedy}"));
    }
}
