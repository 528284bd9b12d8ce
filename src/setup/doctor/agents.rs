//! Whether each agent that the user has is set up: its skill, hooks, allow rules and MCP server.

use super::{Check, Subject};
use crate::agent::Agent;
use crate::agent::tools::SERVER;
use crate::error::Result;
use crate::program::TMT;
use crate::setup::allow::AllowLevel;
use crate::setup::links::{self, AtLink};
use crate::setup::settings::{Addition, SettingsPart, SettingsStatus};
use crate::setup::skill::SkillSource;
use crate::setup::{agents, drift};

const SKILL: Subject = Subject("skill");
const HOOKS: Subject = Subject("hooks");
const RULES: Subject = Subject("rules");
const TOOLS: Subject = Subject("tools");

pub(crate) fn check() -> Vec<Check> {
    let agents = agents::present();
    let mut checks = skills(&agents).unwrap_or_else(|error| vec![SKILL.failed(error)]);
    for agent in &agents {
        checks.extend(hooks(agent).unwrap_or_else(|error| Some(HOOKS.failed(error))));
    }
    for agent in &agents {
        checks.extend(rules(agent).unwrap_or_else(|error| Some(RULES.failed(error))));
    }
    for agent in &agents {
        checks.extend(tools(agent).unwrap_or_else(|error| Some(TOOLS.failed(error))));
    }
    checks
}

fn skills(agents: &[&'static Agent]) -> Result<Vec<Check>> {
    let (source, tmux_talk) = (SkillSource::locate()?, SkillSource::tmux_talk()?);
    let mut checks = Vec::new();
    for agent in agents {
        let Some(root) = agents::skills_root(agent)? else { continue };
        let name = agent.name;
        let talk_link = links::target_in(&root, &tmux_talk);
        if links::inspect(&talk_link, &tmux_talk) == AtLink::OurLink && !tmux_talk.is_current() {
            checks.push(SKILL.problem(
                format!("{} is not of this installation.", talk_link.display()),
                format!("Run `{TMT} install {name} --tmux-talk`."),
            ));
        }
        let (target, fix) =
            (links::target_in(&root, &source), format!("Run `{TMT} install {name}`."));
        checks.push(match links::inspect(&target, &source) {
            AtLink::Nothing => SKILL.problem(format!("{name} does not have the skill."), fix),
            AtLink::OurLink if !source.is_current() => {
                SKILL.problem(format!("{name}'s skill is missing or out of date."), fix)
            }
            AtLink::OurLink => SKILL.ok(format!("{name} has it at {}", target.display())),
            AtLink::Other => continue,
        });
    }
    checks.extend(drift::find(&source)?.iter().map(|drift| {
        let fix = format!("Run `{TMT} install {} --force`; it keeps a backup.", drift.agent().name);
        SKILL.problem(drift.describe(), fix)
    }));
    if checks.is_empty() {
        checks.push(SKILL.note(
            "No known agent is on PATH or has settings here.",
            format!("For another agent, run `{TMT} install`, or `{TMT} install --dir DIR`."),
        ));
    }
    Ok(checks)
}

fn hooks(agent: &'static Agent) -> Result<Option<Check>> {
    let Some(addition) = Addition::of(agent, SettingsPart::Hooks)? else { return Ok(None) };
    let (name, path) = (agent.name, addition.path.display());
    let command = format!("`{TMT} install {name} --hooks`");
    Ok(Some(match addition.status()? {
        SettingsStatus::Current(_) => HOOKS.ok(format!("{name} has them in {path}")),
        SettingsStatus::Absent => HOOKS.note(
            format!("{name} has none, so nothing reminds it of a request left unanswered."),
            format!("If you want that, run {command}."),
        ),
        _ => HOOKS.problem(
            format!("The hooks in {path} are not those of this installation."),
            format!("Run {command}."),
        ),
    }))
}

fn rules(agent: &'static Agent) -> Result<Option<Check>> {
    let Some(addition) = Addition::of(agent, SettingsPart::Allow)? else { return Ok(None) };
    let (name, path) = (agent.name, addition.path.display());
    let command = |level: AllowLevel| format!("`{TMT} install {name} {}`", level.option());
    Ok(Some(match addition.status()? {
        SettingsStatus::Current(AllowLevel::All) => RULES.ok(format!("{name} has them in {path}")),
        SettingsStatus::Current(AllowLevel::Reply) => {
            RULES.ok(format!("{name} may answer unasked, by {path}"))
        }
        SettingsStatus::AllowsSpawn => RULES.problem(
            format!("{path} lets {name} start agents unasked, with handoff --spawn."),
            format!("Run {}.", command(AllowLevel::All)),
        ),
        SettingsStatus::AllowsAnything => RULES.problem(
            format!("The rules for {TMT} in {path} let {name} run any command unasked."),
            format!("Run {}, which replaces them.", command(AllowLevel::Reply)),
        ),
        SettingsStatus::Outdated(level) => RULES.note(
            format!("{path} allows other commands than this version would."),
            format!("Unless you chose that, run {}.", command(level)),
        ),
        SettingsStatus::Absent if agent.setup.rules.is_some_and(|it| it.replies_unasked) => RULES
            .note(
                format!("{name} has none, so from its sandbox it can reply but not ask."),
                format!("If it may ask other agents, run {}.", install_ask(agent)),
            ),
        SettingsStatus::Absent => RULES.note(
            format!("{name} has none of ours, so it may stop to ask you before it answers."),
            format!("Recommended: {}. With --allow=reply it can only answer.", install_ask(agent)),
        ),
    }))
}

fn install_ask(agent: &Agent) -> String {
    format!("`{TMT} install {} --allow=ask`", agent.name)
}

fn tools(agent: &'static Agent) -> Result<Option<Check>> {
    let Some(server) = Addition::of(agent, SettingsPart::Server)? else { return Ok(None) };
    let (name, path, command) = (agent.name, server.path.display(), install_ask(agent));
    if server.is_displaced()? {
        return Ok(Some(TOOLS.note(
            format!("{path} has a server '{SERVER}' of your own, which is not checked."),
            format!("For ours in its place, remove it and run {command}."),
        )));
    }
    let fix = format!("Run {command}.");
    Ok(Some(match (server.status()?, Addition::of(agent, SettingsPart::Approval)?) {
        (SettingsStatus::Absent, _) => TOOLS.note(
            format!("{name} does not have the MCP server in its settings."),
            format!("If it may ask other agents wherever it runs, run {command}."),
        ),
        (SettingsStatus::Current(_), Some(approval))
            if approval.status()? != SettingsStatus::Current(AllowLevel::All) =>
        {
            TOOLS.problem(
                format!(
                    "{name} has the MCP server, but {} does not approve it.",
                    approval.path.display()
                ),
                fix,
            )
        }
        (SettingsStatus::Current(_), _) => {
            TOOLS.ok(format!("{name} may ask and answer, by {path}"))
        }
        _ => TOOLS
            .problem(format!("The MCP server in {path} is not that of this installation."), fix),
    }))
}
