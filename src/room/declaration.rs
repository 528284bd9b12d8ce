//! `.talking-stick/room.toml`, the file that gives a directory a room of its own.

use std::path::{Path, PathBuf};

use super::codes::INVALID_INPUT;
use crate::error::{ERROR, Result};
use crate::sys::{files, input};
use crate::text::decode_file;

const MAX_BYTES: usize = 64 << 10;

#[derive(Debug, Default, PartialEq)]
pub struct RoomDeclaration {
    pub name: Option<String>,
    /// The first thing that was not understood. The room is declared all the same.
    pub problem: Option<String>,
}

pub(crate) fn path(directory: &Path) -> PathBuf {
    directory.join(".talking-stick/room.toml")
}

pub(crate) fn exists(directory: &Path) -> bool {
    let path = path(directory);
    path.exists() && !files::is_planted_with_folder(&path)
}

pub(crate) fn read(directory: &Path) -> RoomDeclaration {
    let text = input::read_file(&path(directory), MAX_BYTES)
        .map_err(|error| error.to_string())
        .and_then(|bytes| decode_file(bytes).ok_or("it is not UTF-8".into()));
    text.map_or_else(
        |problem| RoomDeclaration { name: None, problem: Some(problem) },
        |content| parse(&content),
    )
}

pub fn parse(text: &str) -> RoomDeclaration {
    let mut found = RoomDeclaration::default();
    let mut in_table = false;
    let text = crate::text::unix_newlines(text.trim_start_matches('\u{feff}'));
    for (line, number) in text.lines().zip(1..) {
        // No valid name holds a `#`, so one always starts a comment.
        let line = line.split('#').next().unwrap_or_default().trim();
        in_table |= line.starts_with('[');
        let problem = match line.split_once('=').map(|(key, value)| (key.trim(), value.trim())) {
            _ if line.is_empty() => continue,
            Some((key, value)) if !in_table && unquote(key).unwrap_or(key) == "name" => {
                match unquote(value).filter(|name| is_name(name)) {
                    Some(_) if found.name.is_some() => "repeats the name",
                    Some(name) => {
                        found.name = Some(name.into());
                        continue;
                    }
                    None => "needs a quoted name of 1 to 64 letters, digits and `._-`",
                }
            }
            _ => "is not `name = \"...\"`, the only key",
        };
        found.problem.get_or_insert(format!("line {number} {problem}"));
    }
    found
}

fn unquote(text: &str) -> Option<&str> {
    let quotes = ["\"\"\"", "'''", "\"", "'"];
    quotes.into_iter().find_map(|quote| text.strip_prefix(quote)?.strip_suffix(quote))
}

fn is_name(name: &str) -> bool {
    (1..=64).contains(&name.len())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
}

/// Declares a room here. A file that is there is replaced only to give it another name.
pub(crate) fn write(directory: &Path, name: Option<&str>) -> Result<()> {
    if name.is_some_and(|name| !is_name(name) || name == "root") {
        return Err(INVALID_INPUT
            .error("A room's name is 1 to 64 letters, digits and `._-`, and not `root`."));
    }
    let path = path(directory);
    if files::is_planted_with_folder(&path) {
        return Err(ERROR.cannot("write", &path, files::planted()));
    }
    if exists(directory) {
        let found = read(directory);
        if name.is_none() || name == found.name.as_deref() {
            return Ok(());
        }
        if let Some(problem) = found.problem {
            let path = path.display();
            return Err(INVALID_INPUT.error(format!("{path}: {problem}. Correct that first.")));
        }
    }
    let name = name.map(|name| format!("name = \"{name}\"\n")).unwrap_or_default();
    let text = format!("# This directory has a room, and so a turn, of its own.\n{name}");
    files::replace(&path, text.as_bytes()).map_err(|error| ERROR.cannot("write", &path, error))
}

pub(crate) fn remove(directory: &Path) -> Result<()> {
    let path = path(directory);
    std::fs::remove_file(&path).map_err(|error| ERROR.cannot("remove", &path, error))?;
    // The folder is removed only if it is empty: it may hold instructions too.
    let _ = std::fs::remove_dir(files::parent(&path));
    Ok(())
}
