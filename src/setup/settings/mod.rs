//! Adding hooks, allow rules or our MCP server to an agent's settings, and taking them out again.
//!
//! Every other byte of the file stays as it was. The backup from before our first edit tells, when
//! we leave, what was the user's already: an empty list, the file itself. A user may write the same
//! allow patterns as we do, so those that we add are recorded.

mod agents_lock;
mod originals;
mod server;
mod text;

use std::fs;
use std::path::PathBuf;

use super::allow::{self, AllowLevel};
use super::rules::ListedRule;
use super::{agents, approval, backup, cannot, hooks, read};
use crate::agent::setup::{AllowRules, Approval, HookSpec, Patterns, RuleFormat};
use crate::agent::tools::{ServerApproval, Tools};
use crate::agent::{Agent, claude};
use crate::error::Result;
use crate::sys::files;
use agents_lock::AgentsLock;
use originals::{OriginalFile, Originals};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum SettingsPart {
    Hooks,
    Allow,
    /// The MCP server's entry.
    Server,
    /// What approves its tools, where the entry cannot.
    Approval,
}

impl SettingsPart {
    /// The kinds in the order of their removal. With no record, only the later ones show that an
    /// approval is ours.
    pub(crate) const ALL: [SettingsPart; 4] =
        [SettingsPart::Hooks, SettingsPart::Approval, SettingsPart::Allow, SettingsPart::Server];
    pub(crate) const OF_THE_SERVER: [SettingsPart; 2] =
        [SettingsPart::Approval, SettingsPart::Server];

    /// Its word in JSON.
    pub(crate) fn word(self) -> &'static str {
        match self {
            SettingsPart::Hooks => "hooks",
            SettingsPart::Allow => "allow",
            SettingsPart::Server => "server",
            SettingsPart::Approval => "approval",
        }
    }

    pub(crate) fn noun(self) -> &'static str {
        match self {
            SettingsPart::Hooks => "hooks",
            SettingsPart::Allow => "allow rules",
            SettingsPart::Server => "MCP tools",
            SettingsPart::Approval => "approvals for MCP tools",
        }
    }
}

/// One thing that we add to one file.
pub(crate) struct Addition {
    pub(crate) agent: &'static Agent,
    pub(crate) kind: SettingsPart,
    pub(crate) path: PathBuf,
    content: Content,
}

#[derive(Clone, Copy)]
enum Content {
    Hooks(&'static HookSpec),
    Rules(RuleFormat),
    Server(&'static Tools),
    Approval(ServerApproval),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum SettingsStatus {
    Absent,
    /// Only allow rules have levels. The rest count as `All`.
    Current(AllowLevel),
    /// There, but not as this program would write it.
    Outdated(AllowLevel),
    /// Rules of an earlier version, under which `handoff --spawn` starts an agent unasked.
    AllowsSpawn,
    /// Patterns of an earlier version, under which any command runs unasked.
    AllowsAnything,
}

/// What tells our part of a file from the user's.
struct History {
    /// The file's text before our first edit.
    before: String,
    /// The allow patterns that we added.
    patterns: Vec<ListedRule>,
}

impl History {
    /// Those of the patterns that approve our server, and those that allow commands.
    fn server_and_commands(&self) -> (Vec<ListedRule>, Vec<ListedRule>) {
        self.patterns.iter().cloned().partition(|entry| *entry == ListedRule::for_server())
    }
}

pub(crate) struct Edit {
    pub(crate) changed: bool,
    pub(crate) backup: Option<PathBuf>,
}

impl Addition {
    pub(crate) fn of(agent: &'static Agent, kind: SettingsPart) -> Result<Option<Addition>> {
        let (setup, tools) = (&agent.setup, agent.tools.as_ref());
        let found = match kind {
            SettingsPart::Hooks => {
                setup.hooks.as_ref().map(|hooks| (hooks.file.into(), Content::Hooks(hooks)))
            }
            SettingsPart::Allow => {
                setup.rules.map(|rules| (rules.file.into(), Content::Rules(rules.format)))
            }
            SettingsPart::Server => tools.and_then(|tools| {
                let file = agent.server_file_in(&|name| std::env::var_os(name))?;
                Some((std::path::absolute(file).ok()?, Content::Server(tools)))
            }),
            SettingsPart::Approval => tools.and_then(|tools| {
                let file = match tools.approval? {
                    ServerApproval::Rule => setup.rules?.file,
                    ServerApproval::Hook(file) => file,
                };
                Some((file.into(), Content::Approval(tools.approval?)))
            }),
        };
        let Some((file, content)) = found else { return Ok(None) };
        Ok(Some(Addition { agent, kind, path: agents::directory(agent)?.join(file), content }))
    }

    pub(crate) fn status(&self) -> Result<SettingsStatus> {
        let Some(text) = read(&self.path)? else { return Ok(SettingsStatus::Absent) };
        let found =
            if self.kind == SettingsPart::Allow { self.patterns_in(&text) } else { Vec::new() };
        if self.patterns() == Patterns::Loose && !found.is_empty() {
            return Ok(SettingsStatus::AllowsAnything);
        }
        // A rule of the user's own approves the server as well as ours.
        if matches!(self.content, Content::Approval(ServerApproval::Rule))
            && ListedRule::for_server().is_in(&self.value(&text))
        {
            return Ok(SettingsStatus::Current(AllowLevel::All));
        }
        let history = self.history(&text, &Originals::peek()?);
        let before = self.value(&history.before);
        let has_new_patterns = found.iter().any(|entry| !entry.is_in(&before));
        if !has_new_patterns && self.without(&text, &history)? == text {
            return Ok(SettingsStatus::Absent);
        }
        for level in AllowLevel::BOTH {
            if self.with(&text, &history, level)? == text {
                return Ok(SettingsStatus::Current(level));
            }
        }
        if self.kind != SettingsPart::Allow {
            return Ok(SettingsStatus::Outdated(AllowLevel::All));
        }
        let has_handoff = text.contains(" handoff") || text.contains("\"handoff\"]");
        Ok(if has_handoff && !text.contains(allow::SPAWN_OPTION) {
            SettingsStatus::AllowsSpawn
        } else if has_handoff || self.approval_level(&text) == Some(AllowLevel::All) {
            SettingsStatus::Outdated(AllowLevel::All)
        } else {
            SettingsStatus::Outdated(AllowLevel::Reply)
        })
    }

    /// How many patterns in the file allow more of our commands than `level` does, or any at all.
    pub(crate) fn patterns_beyond(&self, level: Option<AllowLevel>) -> usize {
        let text = read(&self.path).ok().flatten().unwrap_or_default();
        let within = level.map(|level| ListedRule::all(self.patterns(), &allow::NAMES, level));
        let within = within.unwrap_or_default();
        self.patterns_in(&text).iter().filter(|entry| !within.contains(entry)).count()
    }

    /// Rules of ours that `level` does not include are taken out.
    pub(crate) fn add(&self, level: AllowLevel) -> Result<Edit> {
        let mut originals = Originals::lock()?;
        let _agent_waits = self.take_agents_lock();
        let text = read(&self.path)?;
        let current = text.as_deref().unwrap_or_default();
        let mut history = self.history(current, &originals);
        // Once our additions are gone, the file as it is now is the original.
        let is_first = !originals.is_open(&self.path) || !self.has_any(current, &history)?;
        if is_first {
            history.before = current.to_owned();
        }
        let edited = self.with(current, &history, level)?;
        if text.as_ref() == Some(&edited) {
            return Ok(Edit { changed: false, backup: None });
        }
        let backup = text.as_ref().map(|text| backup::save(&self.path, text)).transpose()?;
        // Recorded before the write, so that a crash leaves no pattern of ours unclaimed.
        history.patterns.extend(self.patterns_added(current, &edited));
        originals.remember_patterns(&self.path, &history.patterns)?;
        if is_first {
            originals.remember(&self.path, backup.as_deref())?;
        }
        // The agent will later keep keys in the file that lists its servers, so a new one is
        // private.
        let is_new_server_file =
            self.kind == SettingsPart::Server && !super::is_occupied(&self.path);
        let write = if is_new_server_file { files::replace_private } else { files::replace };
        write(&self.path, edited.as_bytes()).map_err(cannot("write", &self.path))?;
        originals.remember_patterns(&self.path, &self.history(&edited, &originals).patterns)?;
        Ok(Edit { changed: true, backup })
    }

    fn take_agents_lock(&self) -> Option<AgentsLock> {
        let is_shared = self.kind == SettingsPart::Server && *self.agent == claude::AGENT;
        is_shared.then(|| AgentsLock::take(&self.path)).flatten()
    }

    /// True if there was anything to remove.
    pub(crate) fn remove(&self) -> Result<bool> {
        if read(&self.path)?.is_none() {
            return Ok(false);
        }
        let mut originals = Originals::lock()?;
        let _agent_waits = self.take_agents_lock();
        let original = originals.get(&self.path);
        let text = read(&self.path)?.unwrap_or_default();
        let history = self.history(&text, &originals);
        let edited = self.without(&text, &history)?;
        if edited == text {
            return Ok(false);
        }
        // Adding to `{ }` or to a blank file loses its spacing, which the original still has.
        let before = original.text();
        let as_before = original != OriginalFile::Unknown
            && (self.patterns() != Patterns::Loose || self.patterns_in(before).is_empty())
            && self.has_any(before, &history).is_ok_and(|has_any| !has_any)
            && AllowLevel::BOTH
                .into_iter()
                .any(|level| self.after_round_trip(before, level).is_ok_and(|left| left == edited));
        if as_before && original == OriginalFile::Absent && !self.path.is_symlink() {
            fs::remove_file(&self.path).map_err(cannot("remove", &self.path))?;
        } else {
            let content =
                if as_before && original != OriginalFile::Absent { before } else { &edited };
            files::replace(&self.path, content.as_bytes()).map_err(cannot("write", &self.path))?;
        }
        originals.remember_patterns(&self.path, &self.history(&edited, &originals).patterns)?;
        if !self.has_any(&edited, &history)? {
            originals.close(&self.path)?;
        }
        Ok(true)
    }

    fn history(&self, text: &str, originals: &Originals) -> History {
        let before = originals.get(&self.path).text().to_owned();
        let mut patterns = self.entries_in(text);
        match (originals.patterns(&self.path), originals.is_open(&self.path)) {
            (Some(added), true) => patterns.retain(|entry| added.contains(&&*entry.pattern)),
            (None, true) => {
                let before = self.value(&before);
                patterns.retain(|entry| !entry.is_in(&before));
            }
            // With no record, as in settings from another machine, only our hook shows that we
            // added patterns.
            (_, false) => {
                let level = self.approval_level(text);
                let ours =
                    level.map(|level| ListedRule::all(self.patterns(), &allow::NAMES, level));
                patterns.retain(|entry| {
                    ours.as_ref()
                        .is_some_and(|ours| ours.contains(entry) || self.is_server_ours(entry))
                });
            }
        }
        History { before, patterns }
    }

    /// The kind of allow patterns that this file holds, whichever addition this is.
    fn patterns(&self) -> Patterns {
        match self.agent.setup.rules {
            Some(AllowRules { file, format: RuleFormat::Json(_, kind), .. })
                if self.path.ends_with(file) =>
            {
                kind
            }
            _ => Patterns::None,
        }
    }

    /// The patterns in this text that some level would write, whoever wrote them.
    fn patterns_in(&self, text: &str) -> Vec<ListedRule> {
        let mut possible = ListedRule::all(self.patterns(), &allow::NAMES, AllowLevel::All);
        let settings = self.value(text);
        possible.retain(|entry| entry.is_in(&settings));
        possible
    }

    /// As `patterns_in`, with the pattern that approves our server.
    fn entries_in(&self, text: &str) -> Vec<ListedRule> {
        let server = Some(ListedRule::for_server())
            .filter(|entry| self.patterns() == Patterns::Strict && entry.is_in(&self.value(text)));
        self.patterns_in(text).into_iter().chain(server).collect()
    }

    /// Whether this entry approves a server that we registered.
    fn is_server_ours(&self, entry: &ListedRule) -> bool {
        *entry == ListedRule::for_server()
            && Addition::of(self.agent, SettingsPart::Server).ok().flatten().is_some_and(|server| {
                server.status().is_ok_and(|status| status != SettingsStatus::Absent)
            })
    }

    fn patterns_added(&self, text: &str, edited: &str) -> Vec<ListedRule> {
        let (mut added, settings) = (self.entries_in(edited), self.value(text));
        added.retain(|entry| !entry.is_in(&settings));
        added
    }

    fn approval_level(&self, text: &str) -> Option<AllowLevel> {
        let RuleFormat::Json(Approval { event, .. }, _) = self.agent.setup.rules?.format else {
            return None;
        };
        let settings = self.value(text);
        AllowLevel::BOTH.into_iter().find(|level| {
            hooks::json::has(&settings, self.agent, event, approval::hook_word(*level))
        })
    }

    /// This addition and any other that shares its file.
    fn in_same_file(&self) -> Vec<Addition> {
        let all =
            SettingsPart::ALL.into_iter().filter_map(|kind| Addition::of(self.agent, kind).ok()?);
        all.filter(|addition| addition.path == self.path).collect()
    }

    fn has_any(&self, text: &str, history: &History) -> Result<bool> {
        for addition in self.in_same_file() {
            if addition.without(text, history)? != text {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// What is left of `before` when everything is added to it and taken out again.
    fn after_round_trip(&self, before: &str, level: AllowLevel) -> Result<String> {
        let mut text = before.to_owned();
        for addition in self.in_same_file() {
            let mut history = History { before: before.to_owned(), patterns: Vec::new() };
            if let Ok(added) = addition.with(&text, &history, level) {
                history.patterns = self.patterns_added(&text, &added);
                text = addition.without(&added, &history)?;
            }
        }
        Ok(text)
    }
}
