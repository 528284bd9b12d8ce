//! Where a sandboxed command leaves what it cannot put beside the store: replies and doorbells.
//!
//! Each sandbox lets it write somewhere else, and the two sides need not agree on `TMPDIR`. So a
//! writer uses only places that every command outside searches: some fixed ones, and the temporary
//! directories that senders have recorded beside the store.

use std::cell::OnceCell;
use std::fs;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};

use super::home::{Home, user_home};
use crate::sys::environment::path_variable;
use crate::sys::files;
use crate::text::fingerprint;

/// Under `run/`: a link to each recorded temporary directory.
const RECORDED: &str = "tmpdirs";

/// This store's directory in each place that a sandboxed command has used.
pub(crate) fn directories(home: &Home) -> Vec<PathBuf> {
    let (used, name) = (roots(home).into_iter().filter(|root| is_private(root)), OnceCell::new());
    used.map(|root| root.join(name.get_or_init(|| directory_name(home)))).collect()
}

/// This store's directory in the first place that is private and can be written.
pub(crate) fn writable_directory(home: &Home) -> io::Result<PathBuf> {
    let mut first_error = None;
    for root in roots(home) {
        match prepare(&root) {
            Ok(()) => return Ok(root.join(directory_name(home))),
            Err(error) => {
                let message = format!("{}: {error}", root.display());
                first_error.get_or_insert(io::Error::new(error.kind(), message));
            }
        }
    }
    Err(first_error.unwrap_or_else(|| io::ErrorKind::NotFound.into()))
}

/// Records this user's own temporary directories, since a sandbox may allow no other.
pub(crate) fn record_temporary_directories(home: &Home) {
    for directory in ["TMPDIR", "CLAUDE_CODE_TMPDIR"].into_iter().filter_map(path_variable) {
        let link = home.run(RECORDED).join(hashed(&directory));
        if directory.is_relative() || directory == Path::new("/tmp") || link.is_symlink() {
            continue;
        }
        for old in recorded_links(home) {
            if matches!(old.try_exists(), Ok(false)) {
                let _ = fs::remove_file(old);
            }
        }
        // If this fails, a writer does not use the directory, so nothing is lost there.
        let _ = files::create_private_dir(&home.run(RECORDED)).and(symlink(&directory, link));
    }
}

fn recorded_links(home: &Home) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(home.run(RECORDED)).into_iter().flatten().flatten().map(|entry| entry.path())
}

/// The one place on which all of this user's commands agree, whatever their variables.
pub(super) fn common_root() -> PathBuf {
    PathBuf::from(format!("/tmp/tmt-{}", files::user_id()))
}

/// In order of preference. Codex's sandbox may write to `/tmp`, and Claude Code's to `claude-UID`
/// in the temporary directory. Gemini CLI's may write to `~/.cache`; its `TMPDIR` is no place for
/// a reply, since it ends with the session.
fn roots(home: &Home) -> Vec<PathBuf> {
    let user = files::user_id();
    let claude = format!("claude-{user}");
    let mut places = vec![PathBuf::from("/tmp"), Path::new("/tmp").join(&claude)];
    places.extend(user_home().map(|home| home.join(".cache")));
    for directory in recorded_links(home).flat_map(fs::read_link) {
        places.push(directory.join(&claude));
        places.push(directory);
    }
    let mut roots = Vec::new();
    for root in places.iter().map(|place| place.join(format!("tmt-{user}"))) {
        if !roots.contains(&root) {
            roots.push(root);
        }
    }
    roots
}

pub(super) fn prepare(root: &Path) -> io::Result<()> {
    let not_private = || io::Error::other("it is not a private directory of ours");
    if !protects_its_entries(files::parent(root)) {
        return Err(not_private());
    }
    files::create_private_dir(root)?;
    if !files::is_private_dir(root) {
        return Err(not_private());
    }
    if !files::is_writable(root) {
        return Err(io::ErrorKind::ReadOnlyFilesystem.into());
    }
    Ok(())
}

fn is_private(root: &Path) -> bool {
    files::is_private_dir(root) && protects_its_entries(files::parent(root))
}

/// Whether the directory exists, and no other user could swap what we have in it.
fn protects_its_entries(directory: &Path) -> bool {
    let Ok(found) = directory.metadata() else { return false };
    // In a sandbox's user namespace, root's `/tmp` seems to be another user's.
    if directory == Path::new("/tmp") {
        return true;
    }
    let others_may_rename = found.mode() & 0o022 != 0 && found.mode() & files::STICKY == 0;
    !others_may_rename && !files::is_anothers(&found) && !files::is_planted(directory)
}

fn directory_name(home: &Home) -> String {
    hashed(&home.path().canonicalize().unwrap_or_else(|_| home.path().to_owned()))
}

pub(super) fn hashed(path: &Path) -> String {
    format!("{:016x}", fingerprint(path.as_os_str().as_bytes()))
}
