//! Keeping what a person had before we change or replace it.

use std::fs::{self, OpenOptions};
use std::io::Write;
use std::path::{Path, PathBuf};

use super::{cannot, is_occupied};
use crate::error::Result;
use crate::sys::{clock, files};

/// Moves a file, link or directory to a backup named after `stem`.
pub(crate) fn move_away(path: &Path, stem: &Path) -> Result<PathBuf> {
    let backup = free_name(stem, clock::now_ms());
    files::create_dir(files::parent(&backup))
        .and_then(|()| fs::rename(path, &backup))
        .map_err(cannot("back up", path))?;
    Ok(backup)
}

/// Saves a file's text beside it, privately, since settings may hold keys.
pub(crate) fn save(path: &Path, text: &str) -> Result<PathBuf> {
    let backup = free_name(path, clock::now_ms());
    files::open_private(&backup, OpenOptions::new().write(true).create_new(true))
        .and_then(|mut file| file.write_all(text.as_bytes()).and_then(|()| files::sync_all(&file)))
        .map_err(cannot("back up", path))?;
    Ok(backup)
}

fn free_name(stem: &Path, now: clock::EpochMs) -> PathBuf {
    let mut tries = 0;
    loop {
        let mut name = stem.as_os_str().to_owned();
        name.push(format!(".backup-{now}"));
        if tries > 0 {
            name.push(format!("-{tries}"));
        }
        if !is_occupied(name.as_ref()) {
            return name.into();
        }
        tries += 1;
    }
}
