//! `uninstall`: undo what `install` did, and nothing else.

use std::path::Path;

use super::Args;
use super::install::{AGENT, InstallScope, TMUX_TALK_AGENT, remove};
use super::table::{Command, Complete, Opt};
use crate::error::Result;
use crate::json::Object;
use crate::object;
use crate::output::Output;
use crate::setup::agents;
use crate::setup::links::{self, AtLink};
use crate::setup::settings::{Addition, SettingsPart};
use crate::setup::skill::SkillSource;

pub(crate) static UNINSTALL: Command = Command {
    name: "uninstall",
    summary: "Take the skill, hooks and allow rules away from your agents",
    operands: &[AGENT],
    options: &[
        &Opt::value("dir", "DIR", "Remove only the link in this skills directory")
            .completing(Complete::Directory),
        &Opt::flag("hooks", "Remove only the hooks"),
        &Opt::flag("allow", "Remove only the allow rules and the MCP server"),
        &Opt::flag("tmux-talk", "Remove only the skill /tmux-talk"),
    ],
    run: Some(run),
    ..Command::BLANK
};

fn run(args: &Args, out: &mut Output) -> Result<()> {
    let InstallScope { directory, agent, kinds, tmux_talk, .. } = InstallScope::of(args)?;
    let (source, talk_source) = (SkillSource::locate()?, SkillSource::tmux_talk()?);
    let everything = kinds.is_empty() && !tmux_talk;
    let (mut uninstalled, mut settings, mut failure) = (Vec::new(), Vec::new(), None);
    if let Some(root) = directory {
        uninstalled.push(unlink(root, &source, out)?);
    }
    let chosen = match agent {
        _ if directory.is_some() => Vec::new(),
        Some(agent) => vec![agent],
        None => agents::usual_and_present(),
    };
    let is_chosen = |kind: &SettingsPart| {
        everything
            || kinds.contains(if *kind == SettingsPart::Hooks {
                kind
            } else {
                &SettingsPart::Allow
            })
    };
    for agent in chosen {
        if let Some(root) = agents::skills_root(agent)? {
            let mut skills = Vec::new();
            if everything {
                skills.push(&source);
            }
            // Unless it was asked for, the user's own tmux-talk draws no warning.
            let found = links::inspect(&links::target_in(&root, &talk_source), &talk_source);
            if agent == TMUX_TALK_AGENT && (tmux_talk || (everything && found == AtLink::OurLink)) {
                skills.push(&talk_source);
            }
            for skill in skills {
                let mut entry = object! { "agent": agent.name };
                entry.extend(unlink(&root, skill, out)?);
                uninstalled.push(entry);
            }
        }
        for kind in SettingsPart::ALL.into_iter().filter(is_chosen) {
            let Some(addition) = Addition::of(agent, kind)? else { continue };
            // One broken file must not keep another agent's rules in force.
            match remove(&addition, out) {
                Ok(entry) => settings.extend(entry),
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

fn unlink(root: &Path, source: &SkillSource, out: &mut Output) -> Result<Object> {
    let target = links::target_in(root, source);
    let found = links::unlink(&target, source)?;
    let path = target.display();
    match found {
        AtLink::OurLink if !out.json => out.success(format!("Removed the link {path}")),
        AtLink::Other => {
            out.warn(format!("Left {path} alone: it is {}.", links::describe(&target)))
        }
        _ => {}
    }
    Ok(object! { "target": target.as_path(), "changed": found == AtLink::OurLink })
}
