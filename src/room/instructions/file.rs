//! Starting, refreshing and removing a person's layer. What they wrote is never destroyed.
//!
//! A new file holds only a guide, as a comment: how layers work, and the bundled text to read.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fs, io};

use super::{BUNDLED, read_text};
use crate::error::{Code, Error, Result};
use crate::sys::files;

pub(crate) const INSTRUCTIONS_ERROR: Code = Code::failure("INSTRUCTIONS_ERROR");

const GUIDE_START: &str = "<!-- Room instructions: a guide.";
const GUIDE_END: &str = "End of the guide. -->";
const GUIDE: &str = "\
Agents are not shown comments, and `instructions update` rewrites this one.

Write below it. Your text is added to the bundled instructions, for every agent, except that:
- a section such as `## Claude` or `## Codex` goes to that agent alone;
- each `### name` under `## Roles` describes a role, in place of any earlier one of that name.

The bundled instructions are:";

crate::word_enum! {
    pub(crate) enum FileUpdate {
        Created = "created",
        Updated = "updated",
        Current = "current",
        Replaced = "replaced",
    }
}

fn guide() -> String {
    let bundled = BUNDLED.replace("{room} ", "");
    let quoted = bundled.lines().map(|line| format!("> {line}").trim_end().to_owned());
    format!("{GUIDE_START}\n{GUIDE}\n\n{}\n\n{GUIDE_END}", quoted.collect::<Vec<_>>().join("\n"))
}

/// False if the file was there already.
pub(crate) fn create(path: &Path) -> Result<bool> {
    let missing = !path.exists();
    if missing {
        write(path, &(guide() + "\n\n"))?;
    }
    Ok(missing)
}

/// Puts today's guide in place of the file's own, or at its top.
pub(crate) fn update(path: &Path) -> Result<FileUpdate> {
    let Some(found) = read_text(path)? else { return create(path).map(|_| FileUpdate::Created) };
    let text = found.trim_start_matches('\u{feff}');
    let newline = if text.contains("\r\n") { "\r\n" } else { "\n" };
    let guide = guide().replace('\n', newline);
    let around = text.split_once(GUIDE_START).and_then(|(before, rest)| {
        // If the guide's last line was edited, its end cannot be found, so none of it is removed.
        let (inside, after) = rest.split_once(GUIDE_END)?;
        (!inside.contains("-->")).then_some((before, after))
    });
    let updated = match around {
        Some((before, after)) => [before, &guide, after].concat(),
        None => [&guide, newline, newline, text].concat(),
    };
    if updated == text {
        return Ok(FileUpdate::Current);
    }
    write(path, &updated).map(|()| FileUpdate::Updated)
}

/// Moves the file aside, and says where to; `None` if there was no file.
pub(crate) fn set_aside(path: &Path) -> Result<Option<PathBuf>> {
    let exists = |path: &Path| fs::symlink_metadata(path).is_ok();
    if !exists(path) {
        return Ok(None);
    }
    let numbered = (2..).map(|number: u32| path.with_extension(format!("md.bak{number}")));
    let backup = [path.with_extension("md.bak")]
        .into_iter()
        .chain(numbered)
        .find(|candidate| !exists(candidate));
    let moved = backup.map(|backup| fs::rename(path, &backup).map(|()| backup));
    moved.transpose().map_err(|error| unwritable(path, error))
}

/// Runs the editor as git does: it is a shell command, and the path is only ever its argument.
pub(crate) fn open_in(editor: &str, path: &Path) -> Result<()> {
    let script = format!("{editor} \"$1\"");
    let problem = match Command::new("/bin/sh").args(["-c", &script, "sh"]).arg(path).status() {
        Ok(status) if status.success() => return Ok(()),
        Ok(status) => status.to_string(),
        Err(error) => error.to_string(),
    };
    Err(INSTRUCTIONS_ERROR.error(format!(
        "The editor `{editor}` failed ({problem}). Set VISUAL or EDITOR, or open {} yourself.",
        path.display()
    )))
}

fn write(path: &Path, text: &str) -> Result<()> {
    files::replace(path, text.as_bytes()).map_err(|error| unwritable(path, error))
}

pub(crate) fn unwritable(path: &Path, error: io::Error) -> Error {
    INSTRUCTIONS_ERROR.cannot("write", path, error)
}
