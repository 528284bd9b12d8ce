//! Telling cheaply whether a transcript has been written to.

use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use super::search::modified;
use super::{Format, Transcript};
use crate::sys::clock::now_ms;

/// SQLite writes a commit to its log, syncs it, and only then lets readers see it.
const COMMIT_MS: i64 = 40;

/// A file's length, and the seconds and nanoseconds of its last change.
type Stamp = (u64, i64, i64);

#[derive(Clone, Debug)]
pub(crate) struct Version {
    id: String,
    files: Vec<(PathBuf, Option<Stamp>)>,
    /// What was last written may become readable with no further change to the files.
    pub(crate) is_committing: bool,
}

impl Version {
    /// Whether what was read at this version still holds at that one.
    pub(crate) fn holds_at(&self, later: &Version) -> bool {
        !self.is_committing && self.id == later.id && self.files == later.files
    }
}

impl Transcript {
    /// The files that change when something is added to it.
    pub(crate) fn files(&self) -> Vec<PathBuf> {
        [self.path.clone()].into_iter().chain(self.log()).collect()
    }

    /// The transcript's version. Take it before reading, so that a write during the read is
    /// noticed.
    pub(crate) fn version(&self) -> Version {
        let stamped = |path: PathBuf| {
            let stamp = path.metadata().map(|file| (file.len(), file.mtime(), file.mtime_nsec()));
            (path, stamp.ok())
        };
        let logged_at = self.log().and_then(|log| modified(&log));
        Version {
            id: self.id.clone(),
            files: self.files().into_iter().map(stamped).collect(),
            is_committing: logged_at.is_some_and(|at| (now_ms() - at).abs() < COMMIT_MS),
        }
    }

    fn log(&self) -> Option<PathBuf> {
        let mut log = self.path.clone().into_os_string();
        log.push("-wal");
        Format::of(self.agent).is_database.then(|| log.into())
    }
}
