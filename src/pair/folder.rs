//! A workspace's directory under `~/.cmux-pair`, which both agents share, and its one session.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use super::session::PairSession;
use crate::error::{Code, Error, Result};
use crate::store::STORAGE_ERROR;
use crate::store::home::user_home;
use crate::sys::clock::{self, Deadline};
use crate::sys::lock::{self, Patience};
use crate::sys::{files, input, random};
use crate::text::{decode_file, shell_word};

pub(crate) const PAIR_SESSION_INVALID: Code = Code::failure("PAIR_SESSION_INVALID");
pub(crate) const PAIR_BUSY: Code = Code::conflict("PAIR_BUSY");

const ACTIVE: &str = "active-session.json";
const ENDED: &str = "ended-session.json";
const LARGEST_SESSION_FILE: usize = 64 << 10;
/// How long to wait for the lock. It is longer than the holder may wait for its partner's pane.
const LOCK_PATIENCE_MS: u64 = 90_000;

#[derive(Clone)]
pub(crate) struct Folder {
    path: PathBuf,
    workspace: String,
}

/// The right to change a workspace's files. It is held through a delivery, so that messages arrive
/// in the order of their ids, and none after `done`.
pub(crate) struct Held<'a> {
    folder: &'a Folder,
    _lock: File,
}

impl Folder {
    pub(crate) fn of(workspace: &str) -> Result<Folder> {
        let path = user_home()?.join(".cmux-pair/workspaces").join(workspace);
        Ok(Folder { path: std::path::absolute(&path).unwrap_or(path), workspace: workspace.into() })
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    /// Writes a file anywhere under this directory, whole or not at all.
    pub(crate) fn write(&self, path: &Path, text: &str) -> Result<()> {
        files::replace_private_from(&self.path, path, text.as_bytes())
            .map_err(|error| unwritable(path, error))
    }

    pub(crate) fn active(&self) -> Result<Option<PairSession>> {
        self.load(ACTIVE)
    }

    /// The last session that is over, whose final messages may still be unread.
    pub(crate) fn ended(&self) -> Option<PairSession> {
        self.load(ENDED).ok().flatten()
    }

    fn load(&self, name: &str) -> Result<Option<PairSession>> {
        let path = self.path.join(name);
        let parsed = match input::read_file(&path, LARGEST_SESSION_FILE) {
            Err(error) if error.is_missing() => return Ok(None),
            Err(error) => Err(error.to_string()),
            Ok(bytes) => decode_file(bytes).ok_or_else(|| "it is not UTF-8".to_owned()),
        };
        let why = match parsed.and_then(|text| PairSession::parse(&text)) {
            Ok(it) if it.workspace_uuid.eq_ignore_ascii_case(&self.workspace) => {
                return Ok(Some(it));
            }
            Ok(_) => "it is for another workspace".into(),
            Err(why) => why,
        };
        let word = shell_word(&path.to_string_lossy());
        Err(PAIR_SESSION_INVALID
            .error(format!("Cannot use {}: {why}.", path.display()))
            .suggest(format!("If that session is over, move it aside: mv {word} {word}.old")))
    }

    pub(crate) fn hold(&self) -> Result<Held<'_>> {
        let patience = Patience::Until(Deadline::after_ms(LOCK_PATIENCE_MS));
        match lock::claim(&self.path.join("lock"), patience) {
            Ok(Some(lock)) => Ok(Held { folder: self, _lock: lock }),
            Ok(None) => Err(PAIR_BUSY.error(
                "Another pair command in this workspace has not ended. Nothing was sent; try again.",
            )),
            Err(error) => Err(unwritable(&self.path, error)),
        }
    }
}

impl Held<'_> {
    pub(crate) fn begin(&self, session: &PairSession) -> Result<()> {
        let path = self.folder.path.join(ACTIVE);
        let inbox = self.folder.path.join("sessions").join(&session.id).join("inbox");
        files::create_private_dir(&inbox).map_err(|error| unwritable(&inbox, error))?;
        self.folder.write(&path, &session.to_file())
    }

    /// Takes back a session of which the partner has seen nothing.
    pub(crate) fn abandon(&self, session: &PairSession) {
        let _ = fs::remove_file(self.folder.path.join(ACTIVE));
        let _ = fs::remove_dir_all(self.folder.path.join("sessions").join(&session.id));
    }

    pub(crate) fn end(&self) -> Result<()> {
        self.move_active(ENDED).map(drop)
    }

    /// Frees the workspace of a session that lost a surface, and says where its file went.
    pub(crate) fn set_aside(&self) -> Result<PathBuf> {
        // The previous session is no longer the last one, so `read` must not show its messages.
        let _ = fs::remove_file(self.folder.path.join(ENDED));
        let (now, unique) = (clock::now_ms() / 1000, random::hex::<3>());
        self.move_active(&format!("stale-session-{now}-{unique}.json"))
    }

    fn move_active(&self, name: &str) -> Result<PathBuf> {
        let (from, to) = (self.folder.path.join(ACTIVE), self.folder.path.join(name));
        let moved = fs::rename(&from, &to).and_then(|()| files::sync_dir(&self.folder.path));
        moved.map(|()| to).map_err(|error| unwritable(&from, error))
    }
}

fn unwritable(path: &Path, error: std::io::Error) -> Error {
    STORAGE_ERROR.cannot("write", path, error)
}
