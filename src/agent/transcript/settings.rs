//! The settings that a transcript recorded last.

use std::path::PathBuf;

use super::Transcript;
use super::records::Backwards;
use crate::json::Json;
use crate::json::prune::Wanted;

impl Transcript {
    /// What `read` makes of the newest record that it understands.
    pub(crate) fn newest_record<T>(
        &self,
        wanted: Wanted,
        read: fn(&Json) -> Option<T>,
    ) -> Option<T> {
        Backwards::open(&self.path, wanted)?.flatten().find_map(|record| read(&record))
    }

    /// Where the conversation works, for an agent whose process does not go there itself.
    pub(crate) fn latest_directory(&self) -> Option<PathBuf> {
        if self.agent.transcript != Some("codex") {
            return None;
        }
        self.newest_record(&["payload.thread_settings.cwd"], |record| {
            record.at(&["payload", "thread_settings", "cwd"])?.as_str().map(PathBuf::from)
        })
    }
}
