//! Whether each agent that the user has is set up: its skill, hooks and allow rules.

use super::{Check, Subject};
use crate::error::Result;
use crate::program::TMT;
use crate::setup::drift;
use crate::setup::host::Host;
use crate::setup::links::{self, Found};
use crate::setup::settings::{Addition, Kind, Standing};
use crate::setup::skill::Source;

const SKILL: Subject = Subject("skill");

pub fn check() -> Vec<Check> {
    let hosts: Vec<_> = Host::ALL.into_iter().filter(|it| it.is_present()).collect();
    let mut checks = skills(&hosts).unwrap_or_else(|error| vec![SKILL.failed(error)]);
    for (kind, subject) in [(Kind::Hooks, Subject("hooks")), (Kind::Allow, Subject("rules"))] {
        checks.extend(hosts.iter().filter_map(|&host| {
            addition(subject, host, kind).unwrap_or_else(|error| Some(subject.failed(error)))
        }));
    }
    checks
}

fn skills(hosts: &[Host]) -> Result<Vec<Check>> {
    let source = Source::locate()?;
    let mut checks = Vec::new();
    for &host in hosts {
        let Some(target) = host.skills_root()?.map(|it| links::target_in(&it)) else { continue };
        let (name, fix) = (host.name(), format!("Run `{TMT} install {}`.", host.name()));
        checks.push(match links::inspect(&target, &source) {
            Found::Nothing => SKILL.problem(format!("{name} does not have the skill."), fix),
            Found::OurLink if !source.is_current() => {
                SKILL.problem(format!("{name}'s skill is missing or out of date."), fix)
            }
            Found::OurLink => SKILL.ok(format!("{name} has it at {}", target.display())),
            Found::Other => continue,
        });
    }
    checks.extend(drift::find(&source)?.iter().map(|drift| {
        let fix =
            format!("Run `{TMT} install {} --force`; it keeps a backup.", drift.host().name());
        SKILL.problem(drift.describe(), fix)
    }));
    if checks.is_empty() {
        checks.push(SKILL.note(
            "Claude Code, Codex and Gemini CLI are not on PATH, and have no settings here.",
            format!("For another agent, run `{TMT} install`, or `{TMT} install --dir DIR`."),
        ));
    }
    Ok(checks)
}

fn addition(subject: Subject, host: Host, kind: Kind) -> Result<Option<Check>> {
    let Some(addition) = Addition::of(host, kind)? else { return Ok(None) };
    let (name, noun, path) = (host.name(), kind.noun(), addition.path.display());
    let agent = if Host::WITH_SKILL.contains(&host) { name } else { "all" };
    let command = format!("`{TMT} install {agent} --{}`", kind.word());
    Ok(Some(match (addition.standing()?, kind) {
        (Standing::Current, _) => subject.ok(format!("{name} has them in {path}")),
        (Standing::Outdated, Kind::Allow) => subject.note(
            format!("{path} allows other commands than this version would."),
            format!("Unless you chose that, run {command}."),
        ),
        (Standing::Outdated, Kind::Hooks) => subject.problem(
            format!("The {noun} in {path} are not those of this installation."),
            format!("Run {command}."),
        ),
        (Standing::Absent, Kind::Hooks) => subject.note(
            format!("{name} has none, so nothing reminds it of a request left unanswered."),
            format!("If you want that, run {command}."),
        ),
        (Standing::Absent, Kind::Allow) => subject.note(
            match host {
                Host::Codex => {
                    "codex has none, so from its sandbox it can reply but not ask.".into()
                }
                _ => format!("{name} has none of ours, so it may ask you before each command."),
            },
            format!("If it may type into other panes unasked, shells included, run {command}."),
        ),
    }))
}
