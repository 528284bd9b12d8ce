//! Variables, and the programs that `PATH` leads to. A blank variable counts as unset.

use std::ffi::OsStr;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

pub(crate) fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.trim().is_empty())
}

pub(crate) fn path_variable(name: &str) -> Option<PathBuf> {
    std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

/// For the rest of this process, and for its children. Neither may hold a NUL.
pub(crate) fn set(name: &str, value: &OsStr) {
    // SAFETY: the program has one thread, so nothing reads the environment meanwhile.
    unsafe { std::env::set_var(name, value) }
}

pub(crate) fn remove(name: &str) {
    // SAFETY: the program has one thread, so nothing reads the environment meanwhile.
    unsafe { std::env::remove_var(name) }
}

/// What a shell would run for this name.
pub(crate) fn on_path(name: &str) -> Option<PathBuf> {
    search(&std::env::var_os("PATH")?, name)
}

/// Skips relative entries, which mean something else in each directory.
pub(crate) fn search(path: &OsStr, name: &str) -> Option<PathBuf> {
    let mut candidates =
        std::env::split_paths(path).filter(|it| it.is_absolute()).map(|it| it.join(name));
    candidates.find(|it| {
        it.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
    })
}
