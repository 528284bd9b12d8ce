//! Adding hooks or allow rules to an agent's settings, and taking them out again.
//!
//! Every other byte of the file stays as it was. The backup from before our first edit tells, when
//! we leave, what was the user's already: a rule of their own, an empty list, the file itself.

pub mod block;
mod originals;

use std::fs;
use std::path::{Path, PathBuf};

use super::host::Host;
use super::{allow, backup, cannot, hooks};
use crate::error::{ERROR, Error, Result};
use crate::json::{Document, Json};
use crate::sys::{files, input};
use originals::{Original, Originals};

const MAX_BYTES: usize = 4 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Hooks,
    Allow,
}

impl Kind {
    pub const BOTH: [Kind; 2] = [Kind::Hooks, Kind::Allow];

    /// Its option, and its word in JSON.
    pub fn word(self) -> &'static str {
        if self == Kind::Hooks { "hooks" } else { "allow" }
    }

    pub fn noun(self) -> &'static str {
        if self == Kind::Hooks { "hooks" } else { "allow rules" }
    }
}

/// One thing that we add to one file.
pub struct Addition {
    pub host: Host,
    pub kind: Kind,
    pub path: PathBuf,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Standing {
    Absent,
    Current,
    /// There, but not as this program would write it.
    Outdated,
}

pub struct Edit {
    pub changed: bool,
    pub backup: Option<PathBuf>,
}

impl Addition {
    pub fn of(host: Host, kind: Kind) -> Result<Option<Addition>> {
        let name = match (host, kind) {
            (Host::Claude, _) | (Host::Gemini, Kind::Hooks) => "settings.json",
            (Host::Codex, Kind::Hooks) => "hooks.json",
            (Host::Codex, Kind::Allow) => "rules/tmt.rules",
            (Host::Gemini, Kind::Allow) => "policies/tmt.toml",
            (Host::Grok, Kind::Hooks) => "hooks/tmt.json",
            (Host::Grok, Kind::Allow) => return Ok(None),
        };
        Ok(Some(Addition { host, kind, path: host.directory()?.join(name) }))
    }

    pub fn standing(&self) -> Result<Standing> {
        let Some(text) = read(&self.path)? else { return Ok(Standing::Absent) };
        Ok(if self.without(&text, &text_before(&self.path)?)? == text {
            Standing::Absent
        } else if self.with(&text)? == text {
            Standing::Current
        } else {
            Standing::Outdated
        })
    }

    pub fn add(&self) -> Result<Edit> {
        let mut originals = Originals::lock()?;
        let text = read(&self.path)?;
        let edited = self.with(text.as_deref().unwrap_or_default())?;
        if text.as_ref() == Some(&edited) {
            return Ok(Edit { changed: false, backup: None });
        }
        let backup = text.as_ref().map(|text| backup::save(&self.path, text)).transpose()?;
        // Once our additions are gone, the file as it is now is the original.
        let original = originals.get(&self.path);
        if !originals.is_open(&self.path)
            || !self.has_any(&text.unwrap_or_default(), original.text())?
        {
            originals.remember(&self.path, backup.as_deref())?;
        }
        files::replace(&self.path, edited.as_bytes()).map_err(cannot("write", &self.path))?;
        Ok(Edit { changed: true, backup })
    }

    /// True if there was anything to remove.
    pub fn remove(&self) -> Result<bool> {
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
            && self.after_round_trip(before).is_ok_and(|it| it == edited);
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

    fn with(&self, text: &str) -> Result<String> {
        match (self.host, self.kind) {
            (_, Kind::Hooks) => self.edit_json(text, |it| hooks::add(it, self.host)),
            (Host::Claude, _) => {
                let rules = allow::for_claude(&allow::installed()?);
                self.edit_json(text, |it| allow::add_for_claude(it, &rules))
            }
            (Host::Codex, _) => self.edit_block(text, &allow::for_codex(&allow::installed()?)),
            _ => self.edit_block(text, &allow::for_gemini(&allow::installed()?)),
        }
    }

    /// Takes out ours, but nothing that was there `before`.
    fn without(&self, text: &str, before: &str) -> Result<String> {
        if self.kind == Kind::Allow && self.host != Host::Claude {
            return self.edit_block(text, "");
        }
        let before = self.parse(before).map_or(Json::Null, |it| it.value());
        self.edit_json(text, |document| {
            match self.kind {
                Kind::Hooks => hooks::remove(document, self.host, &before),
                Kind::Allow => allow::remove_for_claude(document, &before),
            }
            Ok(())
        })
    }

    /// This addition and any other that shares its file.
    fn in_same_file(&self) -> Vec<Addition> {
        let all = Kind::BOTH.into_iter().filter_map(|kind| Addition::of(self.host, kind).ok()?);
        all.filter(|it| it.path == self.path).collect()
    }

    fn has_any(&self, text: &str, before: &str) -> Result<bool> {
        let mut additions = self.in_same_file().into_iter();
        additions.try_fold(false, |found, it| Ok(found || it.without(text, before)? != text))
    }

    fn after_round_trip(&self, before: &str) -> Result<String> {
        let mut additions = self.in_same_file().into_iter();
        additions.try_fold(before.to_owned(), |text, it| match it.with(&text) {
            Ok(added) => it.without(&added, before),
            Err(_) => Ok(text),
        })
    }

    fn parse(&self, text: &str) -> Result<Document> {
        let parsed = match self.host {
            Host::Gemini => Document::parse_with_comments(text),
            _ => Document::parse(text),
        };
        parsed.map_err(|error| self.unusable(&format!("it is not valid JSON: {error}")))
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
        block::replace(text, content).map_err(|problem| self.unusable(&problem))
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

/// Adds an item to a list, or says why the file has no place for it.
pub fn push(document: &mut Document, path: &[&str], item: &Json) -> Result<(), String> {
    let pushed = document.push(path, item).then_some(());
    pushed.ok_or_else(|| format!("`{}` is not a list inside objects", path.join(".")))
}

/// Removes the list at `path`, then each object around it, while they are empty and were not there
/// before.
pub fn prune(document: &mut Document, mut path: &[&str], before: &Json) {
    while let Some((_, outer)) = path.split_last() {
        let is_empty = match document.value().at(path) {
            Some(Json::Array(items)) => items.is_empty(),
            Some(Json::Object(object)) => object.is_empty(),
            _ => false,
        };
        if !is_empty || before.at(path).is_some() {
            return;
        }
        document.remove(path);
        path = outer;
    }
}
