//! `install`: give agents the skill, and on request hooks, allow rules and the MCP server.

use std::path::Path;

use super::args::usage;
use super::table::{Command, Complete, Operand, Opt};
use super::{Args, starting};
use crate::agent::tools::SERVER;
use crate::agent::{self, Agent};
use crate::error::Result;
use crate::json::{Json, Object};
use crate::object;
use crate::output::Output;
use crate::program::TMT;
use crate::setup::allow::{self, AllowLevel};
use crate::setup::drift::Drift;
use crate::setup::settings::{Addition, SettingsPart, SettingsStatus};
use crate::setup::skill::SkillSource;
use crate::setup::{agents, backup, links, programs};
use crate::text::suggest::did_you_mean;

pub(super) const AGENT: Operand = Operand::optional("AGENT").completing(Complete::InstallableAgent);

static FORCE: Opt = Opt::flag("force", "Move what is in the way to a backup").short('f');
static DIR: Opt = Opt::value("dir", "DIR", "Link the skill into this skills directory")
    .completing(Complete::Directory);
static HOOKS: Opt = Opt::flag("hooks", "Also add hooks that remind an agent to reply");
static ALLOW: Opt =
    Opt::flag("allow", "Also let agents ask and answer, only answer, or use any pane")
        .or_with("ask|reply");
static TMUX_TALK: Opt = Opt::flag("tmux-talk", "Also give Claude Code the skill /tmux-talk");

pub(crate) static INSTALL: Command = Command {
    name: "install",
    summary: "Teach your agents to use this program",
    operands: &[AGENT],
    options: &[&FORCE, &DIR, &HOOKS, &ALLOW, &TMUX_TALK],
    run: Some(run),
    ..Command::BLANK
};

pub(crate) fn agent_names() -> Vec<&'static str> {
    agents::all().iter().map(|agent| agent.name).chain(["all"]).collect()
}

/// What `install` or `uninstall` was asked to work on.
pub(crate) struct InstallScope<'a> {
    pub(crate) directory: Option<&'a Path>,
    /// The one agent that was named.
    pub(crate) agent: Option<&'static Agent>,
    pub(crate) kinds: Vec<SettingsPart>,
    pub(crate) tmux_talk: bool,
    level: AllowLevel,
    /// `--allow=ask`: the MCP server, beside the rules for answering.
    has_server: bool,
}

impl InstallScope<'_> {
    pub(crate) fn of(args: &Args) -> Result<InstallScope<'_>> {
        let (name, directory) = (args.optional_operand(0)?, args.path(&DIR));
        for option in [&HOOKS, &ALLOW, &TMUX_TALK] {
            args.exclusive(&DIR, option)?;
        }
        if directory.is_some_and(|path| path.to_string_lossy().trim().is_empty()) {
            return Err(usage("--dir needs a directory."));
        }
        if directory.is_some() && name.is_some() {
            return Err(usage("Give an agent or --dir, not both."));
        }
        if let Some(level @ ("ask" | "reply")) = name.filter(|_| args.has(&ALLOW)) {
            return Err(usage(format!("Write --allow={level}, with the equals sign.")));
        }
        let names = agent_names();
        if let Some(name) = name.filter(|given| !names.contains(&given.to_lowercase().as_str())) {
            let hint = did_you_mean(name, names.iter().copied());
            return Err(usage(format!(
                "Unknown agent '{name}'.{hint} Name one of {}, or give its skills directory with --dir.",
                names.join(", ")
            )));
        }
        let level = match args.text(&ALLOW)? {
            None | Some("") => AllowLevel::All,
            Some("ask" | "reply") => AllowLevel::Reply,
            Some(other) => {
                return Err(usage(format!(
                    "Give --allow=ask, --allow=reply or --allow, not --allow={other}."
                )));
            }
        };
        let asked = [(&HOOKS, SettingsPart::Hooks), (&ALLOW, SettingsPart::Allow)].into_iter();
        let kinds = asked.filter(|(option, _)| args.has(option)).map(|(_, kind)| kind).collect();
        let (agent, tmux_talk) = (name.and_then(agent::named), args.has(&TMUX_TALK));
        if tmux_talk && agent.is_some_and(|named| named != TMUX_TALK_AGENT) {
            return Err(usage(format!("--tmux-talk is for {} only.", TMUX_TALK_AGENT.name)));
        }
        let has_server = args.text(&ALLOW)? == Some("ask");
        Ok(InstallScope { directory, agent, kinds, tmux_talk, level, has_server })
    }

    fn notice(&self) -> &'static str {
        if self.has_server { allow::ASK_NOTICE } else { self.level.notice() }
    }
}

/// The one agent for which tmux-talk was written.
pub(super) static TMUX_TALK_AGENT: &Agent = &agent::claude::AGENT;

fn run(args: &Args, out: &mut Output) -> Result<()> {
    let scope = InstallScope::of(args)?;
    let (source, force) = (SkillSource::locate()?, args.has(&FORCE));
    let chosen = match scope.agent {
        _ if scope.directory.is_some() => Vec::new(),
        Some(agent) => vec![agent],
        None if args.operands.is_empty() => agents::detected(),
        None => agents::usual_and_present(),
    };
    let mut installed = Vec::new();
    if let Some(root) = scope.directory {
        installed.push(link(root, "", &source, force, out)?);
    }
    for &agent in &chosen {
        if let Some(entry) = link_for(agent, &source, force, out)? {
            installed.push(entry.with_some("legacyBackups", retire(agent, &source, force, out)?));
        }
    }
    if scope.tmux_talk {
        installed.extend(link_for(TMUX_TALK_AGENT, &SkillSource::tmux_talk()?, force, out)?);
    }
    let (mut settings, mut failures) = (Vec::new(), Vec::new());
    for &agent in &chosen {
        // One broken file must not keep another agent's unsafe rules in force.
        match edit_settings(agent, &scope, out) {
            Ok(edits) => settings.extend(edits),
            Err(error) => failures.push(error),
        }
    }
    if let Some(error) = starting::first_of(failures.into_iter()) {
        return Err(error);
    }
    let document = object! { "installed": installed }
        .with_some("settings", Some(settings).filter(|it| !it.is_empty()))
        .with_some("notice", args.has(&ALLOW).then_some(scope.notice()));
    out.either(document, |out| advise(&scope, &chosen, out));
    Ok(())
}

fn edit_settings(
    agent: &'static Agent,
    scope: &InstallScope,
    out: &mut Output,
) -> Result<Vec<Object>> {
    let mut edits = Vec::new();
    if scope.level == AllowLevel::Reply && !scope.has_server {
        edits.extend(remove_server(agent, out)?);
    }
    for &kind in &scope.kinds {
        if let Some(addition) = Addition::of(agent, kind)? {
            edits.push(add(&addition, scope.level, out)?);
        }
    }
    if scope.has_server {
        edits.extend(add_server(agent, out)?);
    }
    edits.extend(replace_unsafe_rules(agent, out)?);
    warn_of_wider_rules(agent, scope, out);
    Ok(edits)
}

fn link_for(
    agent: &Agent,
    source: &SkillSource,
    force: bool,
    out: &mut Output,
) -> Result<Option<Object>> {
    let Some(root) = agents::skills_root(agent)? else { return Ok(None) };
    let mut entry = object! { "agent": agent.name };
    entry.extend(link(&root, &format!(" for {}", agent.name), source, force, out)?);
    Ok(Some(entry))
}

fn add_server(agent: &'static Agent, out: &mut Output) -> Result<Vec<Object>> {
    let Some(server) = Addition::of(agent, SettingsPart::Server)? else { return Ok(Vec::new()) };
    if server.is_displaced()? {
        out.warn(format!(
            "{} has a server '{SERVER}' of your own, which stays as it is. For ours in its place, remove it and run this again.",
            server.path.display()
        ));
        return Ok(Vec::new());
    }
    let approval = Addition::of(agent, SettingsPart::Approval)?;
    [server].iter().chain(&approval).map(|addition| add(addition, AllowLevel::All, out)).collect()
}

/// Removes our MCP server, since it can ask, which `--allow=reply` does not include.
fn remove_server(agent: &'static Agent, out: &mut Output) -> Result<Vec<Object>> {
    let mut removed = Vec::new();
    for kind in SettingsPart::OF_THE_SERVER {
        if let Some(addition) = Addition::of(agent, kind)? {
            removed.extend(remove(&addition, out)?);
        }
    }
    Ok(removed)
}

/// Replaces old patterns under which any command runs with rules that allow only what was meant.
fn replace_unsafe_rules(agent: &'static Agent, out: &mut Output) -> Result<Option<Object>> {
    let Ok(Some(rules)) = Addition::of(agent, SettingsPart::Allow) else { return Ok(None) };
    if !rules.status().is_ok_and(|status| status == SettingsStatus::AllowsAnything) {
        return Ok(None);
    }
    let level = if rules.patterns_beyond(Some(AllowLevel::Reply)) > 0 {
        AllowLevel::All
    } else {
        AllowLevel::Reply
    };
    let added = add(&rules, level, out)?;
    out.warn(format!(
        "The patterns in {} let {} run any command unasked, so the rules of {} have replaced them.",
        rules.path.display(),
        agent.name,
        level.option()
    ));
    Ok(Some(added))
}

fn warn_of_wider_rules(agent: &'static Agent, scope: &InstallScope, out: &mut Output) {
    let Ok(Some(rules)) = Addition::of(agent, SettingsPart::Allow) else { return };
    let (name, path) = (agent.name, rules.path.display());
    match rules.status() {
        Ok(SettingsStatus::AllowsSpawn) => out.warn(format!(
            "{path} lets {name} start agents unasked. Run `{TMT} install {name} --allow`."
        )),
        _ if scope.level == AllowLevel::Reply
            && rules.patterns_beyond(Some(AllowLevel::Reply)) > 0 =>
        {
            out.warn(format!("{path} has wider rules of your own for {TMT}, which stay."));
        }
        _ => {}
    }
}

fn link(
    root: &Path,
    whose: &str,
    source: &SkillSource,
    force: bool,
    out: &mut Output,
) -> Result<Object> {
    let links::Linked { target, changed, backup } = links::link(root, source, force)?;
    if !out.json {
        backup
            .iter()
            .for_each(|path| out.info(format!("Moved what was there to {}", path.display())));
        let done = if changed { "Linked the skill" } else { "The skill is already linked" };
        out.success(format!("{done}{whose} at {}", target.display()));
    }
    Ok(object! { "target": target.as_path(), "changed": changed }
        .with_some("backup", backup.as_deref()))
}

/// Moves an earlier version's instructions aside, or without `force` points them out.
fn retire(
    agent: &'static Agent,
    source: &SkillSource,
    force: bool,
    out: &mut Output,
) -> Result<Option<Vec<Json>>> {
    let mut backups = Vec::new();
    for path in links::leftovers(agent, source)? {
        if !force {
            let problem = Drift::Leftover(agent, path).describe();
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

fn add(addition: &Addition, level: AllowLevel, out: &mut Output) -> Result<Object> {
    let edit = addition.add(level)?;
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

/// The server is reported only where there was one.
pub(super) fn remove(addition: &Addition, out: &mut Output) -> Result<Option<Object>> {
    let changed = addition.remove()?;
    if changed && !out.json {
        out.success(format!(
            "Removed the {} from {}",
            addition.kind.noun(),
            addition.path.display()
        ));
    }
    if addition.kind == SettingsPart::Allow && addition.patterns_beyond(None) > 0 {
        let path = addition.path.display();
        out.warn(format!("Left the rules for {TMT} in {path} that it has no record of adding."));
    }
    let is_reported = changed || !SettingsPart::OF_THE_SERVER.contains(&addition.kind);
    Ok(is_reported.then(|| describe(addition, changed)))
}

fn describe(addition: &Addition, changed: bool) -> Object {
    let Addition { agent, kind, path, .. } = addition;
    object! { "agent": agent.name, "kind": kind.word(), "path": path.as_path(), "changed": changed }
}

fn advise(scope: &InstallScope, agents: &[&Agent], out: &mut Output) {
    out.info("Agents that are running see this once they restart.");
    let (hooks, allow) =
        (scope.kinds.contains(&SettingsPart::Hooks), scope.kinds.contains(&SettingsPart::Allow));
    for Agent { product, setup, tools, .. } in agents {
        if hooks && setup.hooks.is_some_and(|it| it.need_trust) {
            out.info(format!(
                "{product} asks you to review new hooks, and runs them only once you trust them."
            ));
        }
        if scope.has_server && tools.is_none() {
            out.info(format!("{product} cannot approve an MCP server, and gets none."));
        }
        if let (true, Some(advice)) = (allow, setup.without_rules) {
            out.info(format!("{product} gets no allow rules. {advice}"));
        }
    }
    if allow {
        out.info(format!("{} To undo it: {TMT} uninstall --allow", scope.notice()));
    }
    if let Some((problem, remedy)) = programs::path_problem() {
        let _ = out.flush();
        out.warn(format!("{problem} {remedy}"));
    }
}
