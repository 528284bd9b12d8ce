//! Looking for the conversations that an agent has held in a directory.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::{Format, Transcript, is_shortened};
use crate::agent::{Agent, RunningAgent};
use crate::order;
use crate::sys::clock::{self, EpochMs};

/// How many of the most recently written conversations are looked into.
pub(super) const MAX_CANDIDATES: usize = 64;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Search {
    pub(crate) agent: &'static Agent,
    /// Where the agent keeps its conversations: for most agents, their own directory.
    pub(crate) root: PathBuf,
    /// The directory in which the agent works.
    pub(crate) cwd: PathBuf,
    /// Only conversations written to since then.
    pub(crate) since: Option<EpochMs>,
    /// The agent is on another host, and `root` has [copies](super::copy).
    pub(crate) is_of_copies: bool,
}

/// A conversation that a pane may be showing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PossibleConversation {
    pub(crate) transcript: Transcript,
    pub(crate) created: Option<EpochMs>,
    pub(crate) modified: EpochMs,
    /// What the agent calls it.
    pub(crate) name: Option<String>,
}

impl PossibleConversation {
    /// Whether this text from a title is its name, whole or cut short.
    pub(super) fn has_name(&self, shown: &str) -> bool {
        self.name.as_deref().is_some_and(|name| is_shortened(shown, name))
    }
}

/// What a transcript says about itself.
pub(super) struct Head {
    pub(crate) id: String,
    pub(crate) created: Option<EpochMs>,
}

impl Search {
    /// Where this process keeps its conversations. `cwd` serves if its own cannot be read.
    pub fn of(running: &RunningAgent, cwd: &Path) -> Option<Search> {
        let cwd = running.cwd().unwrap_or_else(|| cwd.to_owned());
        let declared = running.declared();
        let root = match &declared {
            Some(declared) => declared.directory().to_owned(),
            None => cwd.join((Format::of(running.agent).root)(running, running.directory()?)),
        };
        Some(Search {
            agent: running.agent,
            root,
            cwd,
            since: None,
            is_of_copies: declared.is_some(),
        })
    }

    pub(super) fn transcript(&self, id: &str, path: PathBuf) -> Transcript {
        Transcript { agent: self.agent, id: id.to_owned(), path }
    }

    /// Whether a directory that a transcript names is ours, perhaps through a link.
    pub(super) fn is_cwd(&self, named: &str) -> bool {
        let named = Path::new(named);
        named == self.cwd || named.canonicalize().is_ok_and(|real| real == self.cwd)
    }

    /// The most recently written of these files, less those that `head` turns down.
    pub(super) fn recent(
        &self,
        files: impl Iterator<Item = PathBuf>,
        head: impl Fn(&Path) -> Option<Head>,
    ) -> Vec<PossibleConversation> {
        let dated = files.filter_map(|path| Some((modified(&path)?, path)));
        let mut dated: Vec<_> = dated.filter(|(at, _)| Some(*at) >= self.since).collect();
        order::sort_by_key(&mut dated, |(at, _)| Reverse(*at));
        let described = dated.into_iter().take(MAX_CANDIDATES).filter_map(|(modified, path)| {
            let Head { id, created } = head(&path)?;
            Some(PossibleConversation {
                transcript: self.transcript(&id, path),
                created,
                modified,
                name: None,
            })
        });
        described.collect()
    }
}

/// Keeps the first candidate with each id.
pub(super) fn one_of_each(mut candidates: Vec<PossibleConversation>) -> Vec<PossibleConversation> {
    let mut seen = HashSet::new();
    candidates.retain(|candidate| seen.insert(candidate.transcript.id.clone()));
    candidates
}

/// A path from an agent's variable or setting, where `~` is its home directory.
pub(super) fn expand_home(running: &RunningAgent, path: impl Into<PathBuf>) -> PathBuf {
    let path = path.into();
    match (path.strip_prefix("~"), running.variable("HOME")) {
        (Ok(below), Some(home)) => Path::new(&home).join(below),
        _ => path,
    }
}

pub(super) fn modified(path: &Path) -> Option<EpochMs> {
    path.metadata().ok().filter(|it| it.is_file())?.modified().ok().map(clock::epoch_ms)
}

/// What is in a directory, last name first.
pub(super) fn entries(directory: impl AsRef<Path>) -> impl Iterator<Item = PathBuf> {
    let found = std::fs::read_dir(directory).into_iter().flatten().flatten();
    let mut paths: Vec<PathBuf> = found.map(|entry| entry.path()).collect();
    order::sort_by(&mut paths, |one, other| other.as_os_str().cmp(one.as_os_str()));
    paths.into_iter()
}

pub(super) fn file_name(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

/// A path as agents make a directory's name of it: a hyphen for each UTF-16 unit but A-Z, a-z, 0-9.
pub(super) fn slug(path: &Path) -> String {
    let plain = |unit| u8::try_from(unit).ok().filter(u8::is_ascii_alphanumeric);
    path.to_string_lossy().encode_utf16().map(|unit| plain(unit).map_or('-', char::from)).collect()
}
