//! Variables, and the programs that `PATH` leads to. A blank variable counts as unset.

use std::ffi::{OsStr, OsString};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

pub(crate) fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.trim().is_empty())
}

pub(crate) fn path_variable(name: &str) -> Option<PathBuf> {
    std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

/// A caller's variables: this process's own, except for those that were replaced.
#[derive(Clone, Debug, Default)]
pub(crate) struct Variables {
    replaced: Vec<(&'static str, Option<OsString>)>,
}

impl Variables {
    pub(crate) fn get(&self, name: &str) -> Option<OsString> {
        match self.replaced.iter().find(|(replaced, _)| *replaced == name) {
            Some((_, value)) => value.clone(),
            None => std::env::var_os(name),
        }
    }

    pub(crate) fn text(&self, name: &str) -> Option<String> {
        self.get(name)?.into_string().ok().filter(|value| !value.trim().is_empty())
    }

    pub(crate) fn all(&self) -> Vec<(OsString, OsString)> {
        let mut all: Vec<_> = std::env::vars_os().collect();
        for (name, value) in &self.replaced {
            all.retain(|(other, _)| other != name);
            all.extend(value.clone().map(|value| (name.into(), value)));
        }
        all
    }

    /// Replaces a variable, or unsets it with `None`. The process's own environment stays as it is.
    pub(crate) fn replace(&mut self, name: &'static str, value: Option<OsString>) {
        self.replaced.retain(|(replaced, _)| *replaced != name);
        self.replaced.push((name, value));
    }
}

/// What a shell would run for this name.
pub(crate) fn on_path(name: &str) -> Option<PathBuf> {
    search(&std::env::var_os("PATH")?, name)
}

/// Skips relative entries, which mean something else in each directory.
pub(crate) fn search(path: &OsStr, name: &str) -> Option<PathBuf> {
    let mut candidates = std::env::split_paths(path)
        .filter(|it| it.is_absolute())
        .map(|directory| directory.join(name));
    candidates.find(|candidate| {
        candidate
            .metadata()
            .is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
    })
}
