//! Adding hooks or allow rules to an agent's settings, and taking them out again.
//!
//! Every other byte of the file stays as it was. The backup from before our first edit tells, when
//! we leave, what was the user's already: a rule of their own, an empty list, the file itself.

mod block;
mod originals;

use std::fs;
use std::path::{Path, PathBuf};

use super::allow::{self, Level};
use super::{agents, approval, backup, cannot, hooks, rules};
use crate::agent::Agent;
use crate::agent::setup::{HookFormat, Hooks, RuleFormat};
use crate::error::{ERROR, Error, Result};
use crate::json::{Document, Json};
use crate::sys::{files, input};
use originals::{Original, Originals};

const MAX_BYTES: usize = 4 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Hooks,
    Allow,
}

impl Kind {
    pub(crate) const BOTH: [Kind; 2] = [Kind::Hooks, Kind::Allow];

    /// Its option, and its word in JSON.
    pub(crate) fn word(self) -> &'static str {
        if self == Kind::Hooks { "hooks" } else { "allow" }
    }

    pub(crate) fn noun(self) -> &'static str {
        if self == Kind::Hooks { "hooks" } else { "allow rules" }
    }
}

/// One thing that we add to one file.
pub(crate) struct Addition {
    pub(crate) agent: &'static Agent,
    pub(crate) kind: Kind,
    pub(crate) path: PathBuf,
    content: Content,
}

#[derive(Clone, Copy)]
enum Content {
    Hooks(&'static Hooks),
    Rules(RuleFormat),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Status {
    Absent,
    /// Hooks have no levels, and count as `All`.
    Current(Level),
    /// There, but not as this program would write it.
    Outdated(Level),
    /// Rules of an earlier version, under which `handoff --spawn` starts an agent unasked.
    AllowsSpawn,
}

pub(crate) struct Edit {
    pub(crate) changed: bool,
    pub(crate) backup: Option<PathBuf>,
}

impl Addition {
    pub(crate) fn of(agent: &'static Agent, kind: Kind) -> Result<Option<Addition>> {
        let (file, content) = match (kind, &agent.setup.hooks, &agent.setup.rules) {
            (Kind::Hooks, Some(hooks), _) => (hooks.file, Content::Hooks(hooks)),
            (Kind::Allow, _, Some(rules)) => (rules.file, Content::Rules(rules.format)),
            _ => return Ok(None),
        };
        Ok(Some(Addition { agent, kind, path: agents::directory(agent)?.join(file), content }))
    }

    pub(crate) fn status(&self) -> Result<Status> {
        let Some(text) = read(&self.path)? else { return Ok(Status::Absent) };
        let before = text_before(&self.path)?;
        let is_absent = self.without(&text, &before)? == text;
        if is_absent && self.without(&text, "")? == text {
            return Ok(Status::Absent);
        }
        for level in Level::BOTH {
            if self.with(&text, &before, level)? == text {
                return Ok(Status::Current(level));
            }
        }
        if is_absent {
            return Ok(Status::Absent);
        }
        if self.kind == Kind::Hooks {
            return Ok(Status::Outdated(Level::All));
        }
        let as_hook = format!(" {} {} ", self.agent.name, approval::hook_word(Level::All));
        let has_handoff = text.contains(" handoff") || text.contains("\"handoff\"]");
        Ok(if has_handoff && !text.contains(allow::SPAWN_OPTION) {
            Status::AllowsSpawn
        } else if has_handoff || text.contains(&as_hook) {
            Status::Outdated(Level::All)
        } else {
            Status::Outdated(Level::Reply)
        })
    }

    /// Rules of ours that `level` does not include are taken out.
    pub(crate) fn add(&self, level: Level) -> Result<Edit> {
        let mut originals = Originals::lock()?;
        let text = read(&self.path)?;
        let current = text.as_deref().unwrap_or_default();
        // Once our additions are gone, the file as it is now is the original.
        let original = originals.get(&self.path);
        let is_first = !originals.is_open(&self.path) || !self.has_any(current, original.text())?;
        let edited = self.with(current, if is_first { current } else { original.text() }, level)?;
        if text.as_ref() == Some(&edited) {
            return Ok(Edit { changed: false, backup: None });
        }
        let backup = text.as_ref().map(|text| backup::save(&self.path, text)).transpose()?;
        if is_first {
            originals.remember(&self.path, backup.as_deref())?;
        }
        files::replace(&self.path, edited.as_bytes()).map_err(cannot("write", &self.path))?;
        Ok(Edit { changed: true, backup })
    }

    /// True if there was anything to remove.
    pub(crate) fn remove(&self) -> Result<bool> {
        if read(&self.path)?.is_none() {
            return Ok(false);
        }
        let mut originals = Originals::lock()?;
        let original = originals.get(&self.path);
        let (text, before) = (read(&self.path)?.unwrap_or_default(), original.text());
        let edited = self.without(&text, before)?;
        if edited == text {
            return Ok(false);
        }
        // Adding to `{ }` or to a blank file loses its spacing, which the original still has.
        let as_before = original != Original::Unknown
            && self.has_any(before, before).is_ok_and(|has_any| !has_any)
            && Level::BOTH
                .into_iter()
                .any(|level| self.after_round_trip(before, level).is_ok_and(|it| it == edited));
        if as_before && original == Original::Absent && !self.path.is_symlink() {
            fs::remove_file(&self.path).map_err(cannot("remove", &self.path))?;
        } else {
            let content = if as_before && original != Original::Absent { before } else { &edited };
            files::replace(&self.path, content.as_bytes()).map_err(cannot("write", &self.path))?;
        }
        if !self.has_any(&edited, before)? {
            originals.close(&self.path)?;
        }
        Ok(true)
    }

    /// Puts ours in. `before` tells which rules are the user's own.
    fn with(&self, text: &str, before: &str, level: Level) -> Result<String> {
        let agent = self.agent;
        match self.content {
            Content::Hooks(wanted) => match wanted.format {
                HookFormat::Json => self.edit_json(text, |document| {
                    wanted.events.iter().try_for_each(|(moment, event)| {
                        hooks::json::add(document, agent, event, moment.word())
                    })
                }),
                HookFormat::Toml => {
                    hooks::toml::add(text, agent, wanted).map_err(|problem| self.unusable(&problem))
                }
                HookFormat::PiExtension => self.edit_block(text, &hooks::pi::module(agent, wanted)),
            },
            Content::Rules(RuleFormat::Permissions { wildcard, unsandboxed }) => {
                let (lists, before) = (rules::Lists { wildcard, unsandboxed }, self.value(before));
                let installed = allow::installed()?;
                self.edit_json(text, |document| lists.set(document, &installed, level, &before))
            }
            Content::Rules(RuleFormat::PrefixRules) => {
                self.edit_block(text, &rules::prefix_rules(&allow::installed()?, level))
            }
            Content::Rules(RuleFormat::Policy) => {
                self.edit_block(text, &rules::policy(&allow::installed()?, level))
            }
            Content::Rules(RuleFormat::Hook(event)) => self.edit_json(text, |document| {
                hooks::json::add(document, agent, event, approval::hook_word(level))?;
                for other in Level::BOTH.into_iter().filter(|other| *other != level) {
                    hooks::json::remove(
                        document,
                        agent,
                        event,
                        approval::hook_word(other),
                        &Json::Null,
                    );
                }
                Ok(())
            }),
        }
    }

    /// Takes out ours, but nothing that was there `before`.
    fn without(&self, text: &str, before: &str) -> Result<String> {
        let remove_hooks = |entries: Vec<(&str, &str)>| {
            let before = self.value(before);
            self.edit_json(text, |document| {
                for (event, word) in entries {
                    hooks::json::remove(document, self.agent, event, word, &before);
                }
                Ok(())
            })
        };
        match self.content {
            Content::Hooks(ours) => match ours.format {
                HookFormat::Json => remove_hooks(
                    ours.events.iter().map(|(moment, event)| (*event, moment.word())).collect(),
                ),
                HookFormat::Toml => Ok(hooks::toml::remove(text, self.agent, ours)),
                HookFormat::PiExtension => self.edit_block(text, ""),
            },
            Content::Rules(RuleFormat::Permissions { wildcard, unsandboxed }) => {
                let (lists, before) = (rules::Lists { wildcard, unsandboxed }, self.value(before));
                self.edit_json(text, |document| lists.set(document, &[], Level::All, &before))
            }
            Content::Rules(RuleFormat::PrefixRules | RuleFormat::Policy) => {
                self.edit_block(text, "")
            }
            Content::Rules(RuleFormat::Hook(event)) => {
                remove_hooks(Level::BOTH.map(|level| (event, approval::hook_word(level))).into())
            }
        }
    }

    /// This addition and any other that shares its file.
    fn in_same_file(&self) -> Vec<Addition> {
        let all = Kind::BOTH.into_iter().filter_map(|kind| Addition::of(self.agent, kind).ok()?);
        all.filter(|it| it.path == self.path).collect()
    }

    fn has_any(&self, text: &str, before: &str) -> Result<bool> {
        for addition in self.in_same_file() {
            if addition.without(text, before)? != text {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// What is left of `before` when everything is added to it and taken out again.
    fn after_round_trip(&self, before: &str, level: Level) -> Result<String> {
        let mut text = before.to_owned();
        for addition in self.in_same_file() {
            if let Ok(added) = addition.with(&text, before, level) {
                text = addition.without(&added, before)?;
            }
        }
        Ok(text)
    }

    fn parse(&self, text: &str) -> Result<Document> {
        let parsed = if self.agent.setup.json_comments {
            Document::parse_with_comments(text)
        } else {
            Document::parse(text)
        };
        parsed.map_err(|error| self.unusable(&format!("it is not valid JSON: {error}")))
    }

    fn value(&self, text: &str) -> Json {
        self.parse(text).map_or(Json::Null, |document| document.value())
    }

    fn edit_json(
        &self,
        text: &str,
        change: impl FnOnce(&mut Document) -> Result<(), String>,
    ) -> Result<String> {
        let mut document = self.parse(text)?;
        let unchanged = document.text().to_owned();
        change(&mut document).map_err(|problem| self.unusable(&problem))?;
        Ok(if document.text() == unchanged { text } else { document.text() }.to_owned())
    }

    fn edit_block(&self, text: &str, content: &str) -> Result<String> {
        let style = match self.content {
            Content::Hooks(_) => &block::JAVASCRIPT_HOOKS,
            Content::Rules(_) => &block::RULES,
        };
        block::replace(text, content, style).map_err(|problem| self.unusable(&problem))
    }

    fn unusable(&self, problem: &str) -> Error {
        unusable(&self.path, problem)
    }
}

fn text_before(path: &Path) -> Result<String> {
    Ok(Originals::peek()?.get(path).text().to_owned())
}

fn read(path: &Path) -> Result<Option<String>> {
    match input::read_file(path, MAX_BYTES) {
        Ok(bytes) => String::from_utf8(bytes)
            .map(Some)
            .map_err(|_| unusable(path, "it is not saved as UTF-8")),
        Err(error) if error.is_missing() => Ok(None),
        Err(error) => Err(unusable(path, &error.to_string())),
    }
}

fn unusable(path: &Path, problem: &str) -> Error {
    ERROR.error(format!(
        "Cannot use {}: {problem}. It was left as it is; correct it and run this again.",
        path.display()
    ))
}
