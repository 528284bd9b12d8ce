//! Changing one setting: under a lock, in place, and whole or not at all.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use super::keys::{self, Setting};
use super::{CONFIG_ERROR, ConfigLayer, LOCAL_SECTION, hosts};
use crate::error::{ERROR, Error, Result, is_denied};
use crate::json::{Document, Json, Object};
use crate::program::{TMT, sandbox_hint};
use crate::store::Home;
use crate::sys::clock::Deadline;
use crate::sys::files;
use crate::sys::lock::{self, LockMode, Patience};
use crate::text::suggest::did_you_mean;

/// A local key that tmux-team has retired. It does nothing, and may be cleared.
const RETIRED_KEY: &str = "mode";

/// Gives the file that was written.
pub(crate) fn set(
    home: &Home,
    directory: &Path,
    layer: ConfigLayer,
    name: &str,
    text: &str,
) -> Result<PathBuf> {
    let (field, value) = match hosts::path(name) {
        Some(_) if layer == ConfigLayer::Local => return Err(global_only(name)),
        Some(field) => {
            let example = r#"as in hosts.big.command '["ssh", "big"]'"#;
            let not_json = |_| ERROR.error(format!("{name} takes JSON, {example}, not '{text}'."));
            (field, Json::parse(text).map_err(not_json)?)
        }
        None => {
            let key = settable(name)?;
            let field = super::field(key, layer).ok_or_else(|| global_only(name))?;
            let value = key.valid.parse(text).ok_or_else(|| {
                ERROR.error(format!("{name} takes {}, not '{text}'.", key.valid.describe()))
            })?;
            (field, value)
        }
    };
    let path = if layer == ConfigLayer::Local {
        super::local_path(directory)
    } else {
        super::global_path(home)
    };
    if layer == ConfigLayer::Global {
        files::create_private_dir(home.path()).map_err(|error| unwritable(&path, error))?;
    }
    // Where the key cannot be set, the file is invalid, and `edit` says how.
    edit(&path, layer, |document| document.set(&field, &value))?;
    Ok(path)
}

/// Removes one local override, or all of them, or a host.
pub(crate) fn clear(home: &Home, directory: &Path, name: Option<&str>) -> Result<()> {
    if let Some(field) = name.and_then(hosts::path) {
        return edit(&super::global_path(home), ConfigLayer::Global, |document| {
            document.remove(&field)
        });
    }
    if let Some(name) = name.filter(|&name| name != RETIRED_KEY) {
        settable(name)?.local.ok_or_else(|| global_only(name))?;
    }
    edit(&super::local_path(directory), ConfigLayer::Local, |document| {
        let Some(name) = name else { return document.remove(&[LOCAL_SECTION]) };
        let removed = document.remove(&[LOCAL_SECTION, name]);
        if removed && document.value().get(LOCAL_SECTION) == Some(&Json::Object(Object::new())) {
            document.remove(&[LOCAL_SECTION]);
        }
        removed
    })
}

pub(crate) fn create_local(directory: &Path) -> Result<PathBuf> {
    let path = super::local_path(directory);
    match files::create_new(&path, b"{}\n") {
        Ok(()) => Ok(path),
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Err(ERROR.error(format!(
            "{} already exists. Change it with `{TMT} config set`.",
            path.display()
        ))),
        Err(error) => Err(unwritable(&path, error).recode(ERROR)),
    }
}

/// Validates after the change, so that a change can repair a bad value.
fn edit(path: &Path, layer: ConfigLayer, change: impl FnOnce(&mut Document) -> bool) -> Result<()> {
    if files::is_planted(path) {
        return Err(unwritable(path, files::planted()));
    }
    let _turn = take_turn(path).map_err(|error| unwritable(path, error))?;
    let mut document = super::read(path)?.unwrap_or_default();
    let changed = change(&mut document);
    super::validate(path, layer, &document.value())?;
    if changed {
        files::replace(path, document.text().as_bytes())
            .map_err(|error| unwritable(path, error))?;
    }
    Ok(())
}

/// Locks the file's directory, which outlasts the file's replacement and leaves nothing behind.
fn take_turn(path: &Path) -> io::Result<File> {
    let real = files::follow_links(path);
    files::create_dir(files::parent(&real))?;
    let directory = File::open(files::parent(&real))?;
    match lock::lock(&directory, LockMode::Exclusive, Patience::Until(Deadline::after_ms(10_000))) {
        Ok(false) => Err(io::Error::other("another process has its directory locked")),
        // Some network file systems cannot lock a directory; the write is still atomic there.
        Ok(true) | Err(_) => Ok(directory),
    }
}

fn settable(name: &str) -> Result<&'static Setting> {
    keys::ALL.iter().copied().find(|key| key.settable && key.name() == name).ok_or_else(|| {
        ERROR.error(format!(
            "'{name}' is not a setting that can be changed here.{} The keys are {}.",
            did_you_mean(name, keys::SETTABLE.iter().copied()),
            keys::SETTABLE.join(", ")
        ))
    })
}

fn global_only(name: &str) -> Error {
    ERROR.error(format!("{name} has no local override. Use `{TMT} config set --global`."))
}

fn unwritable(path: &Path, error: io::Error) -> Error {
    let is_sandboxed = is_denied(&error) && sandbox_hint().is_some();
    match CONFIG_ERROR.cannot("write", path, error) {
        error if is_sandboxed => {
            error.and("Settings are not covered by that: ask your user to change them.")
        }
        error => error,
    }
}
