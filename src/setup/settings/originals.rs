//! Which backup holds each settings file as it was before our first edit, and which of the allow
//! patterns in it we added.

use std::fs::File;
use std::path::{Path, PathBuf};

use crate::error::{ERROR, Result};
use crate::json::{Json, Object};
use crate::setup::rules::ListedRule;
use crate::setup::{cannot, read};
use crate::store::Home;
use crate::sys::clock::Deadline;
use crate::sys::files;
use crate::sys::lock::{self, Patience};

#[derive(PartialEq, Eq)]
pub(crate) enum OriginalFile {
    /// We made the file.
    Absent,
    Text(String),
    /// Never recorded, or its backup is gone.
    Unknown,
}

impl OriginalFile {
    pub(crate) fn text(&self) -> &str {
        if let OriginalFile::Text(text) = self { text } else { "" }
    }
}

pub(crate) struct Originals {
    path: PathBuf,
    /// By the path of the file.
    records: Object,
    _lock: Option<File>,
}

impl Originals {
    pub(crate) fn peek() -> Result<Originals> {
        let path = Home::locate()?.path().join("agent-settings.json");
        let recorded = read(&path).ok().flatten().and_then(|text| Json::parse(&text).ok());
        let records = recorded.as_ref().and_then(Json::as_object).cloned().unwrap_or_default();
        Ok(Originals { path, records, _lock: None })
    }

    /// Keeps other edits of agents' settings out until this is dropped.
    pub(crate) fn lock() -> Result<Originals> {
        let path = Home::locate()?.run("setup.lock");
        let held = lock::claim(&path, Patience::Until(Deadline::after_ms(30_000)))
            .map_err(cannot("lock", &path))?
            .ok_or_else(|| ERROR.error("Another install is running. Try again when it ends."))?;
        Ok(Originals { _lock: Some(held), ..Originals::peek()? })
    }

    pub(crate) fn get(&self, file: &Path) -> OriginalFile {
        match self.record(file).and_then(|record| record.get("backup")) {
            Some(Json::Null) => OriginalFile::Absent,
            Some(Json::String(backup)) => read(backup.as_ref())
                .ok()
                .flatten()
                .map_or(OriginalFile::Unknown, OriginalFile::Text),
            _ => OriginalFile::Unknown,
        }
    }

    /// Whether something that we added since that backup may still be in the file.
    pub(crate) fn is_open(&self, file: &Path) -> bool {
        self.record(file).and_then(|record| record.get("open")?.as_bool()).unwrap_or(false)
    }

    /// `None` if they were never recorded, as by version 0.2.0.
    pub(crate) fn patterns(&self, file: &Path) -> Option<Vec<&str>> {
        let patterns = self.record(file)?.get("patterns")?.as_array()?;
        Some(patterns.iter().filter_map(Json::as_str).collect())
    }

    pub(crate) fn remember(&mut self, file: &Path, backup: Option<&Path>) -> Result<()> {
        let record = self.record(file).cloned().unwrap_or_default();
        self.save(file, record.with("backup", backup).with("open", true))
    }

    pub(crate) fn remember_patterns(&mut self, file: &Path, entries: &[ListedRule]) -> Result<()> {
        let record = self.record(file).cloned().unwrap_or_default();
        let patterns = Json::array(entries.iter().map(|entry| entry.pattern.as_str()));
        self.save(file, record.with("patterns", patterns))
    }

    pub(crate) fn close(&mut self, file: &Path) -> Result<()> {
        let record = self.record(file).cloned();
        record.map_or(Ok(()), |record| self.save(file, record.with("open", false)))
    }

    fn record(&self, file: &Path) -> Option<&Object> {
        self.records.get(&file.to_string_lossy())?.as_object()
    }

    fn save(&mut self, file: &Path, record: Object) -> Result<()> {
        self.records.set(file.to_string_lossy().into_owned(), record);
        let text = Json::from(self.records.clone()).pretty() + "\n";
        files::replace_private(&self.path, text.as_bytes()).map_err(cannot("write", &self.path))
    }
}
