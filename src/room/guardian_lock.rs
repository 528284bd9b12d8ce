//! The lock file that a guardian holds. It is named after the lease and has the guardian's pid in
//! it. Whoever ends the lease removes the file, and the guardian then exits.

use std::fs;
use std::path::PathBuf;

use crate::store::Home;
use crate::sys::lock;

pub(super) fn directory(home: &Home) -> PathBuf {
    home.run("guardians")
}

pub(super) fn path(home: &Home, lease: &str) -> PathBuf {
    directory(home).join(lease)
}

/// The doorbell on which the guardian waits.
pub(super) fn topic(lease: &str) -> String {
    format!("lease{lease}")
}

/// The pid of this lease's guardian, if one is running.
pub(crate) fn pid(home: &Home, lease: &str) -> Option<u32> {
    let path = path(home, lease);
    if !lock::is_held(&path) {
        return None;
    }
    fs::read_to_string(&path).ok()?.strip_suffix('\n')?.parse().ok()
}

pub(super) fn remove(home: &Home, lease: &str) {
    let _ = fs::remove_file(path(home, lease));
}
