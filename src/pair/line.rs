//! The one line that brings a message to the partner's terminal.

use std::path::Path;

use super::message::Message;
use super::xml;
use crate::program::TMT;
use crate::text::sanitize;

/// The line to type: the `<pair-msg>` element itself, or the path of the file that holds it.
pub(crate) fn of(message: &Message, file: Option<&Path>) -> String {
    let line = match file {
        // Right after a path, an agent's composer may take Enter as the choice of a completion.
        Some(path) => format!("INBOX {} ", sanitize::line(&path.to_string_lossy())),
        None => xml::write(message),
    };
    if message.id > 1 {
        return line;
    }
    let line = line.trim_end();
    format!(
        "{line} This is a task from your pair partner. Read it with `{TMT} pair read 1`, do \
         it, then answer with `{TMT} pair send --reply-to 1 'TEXT'` (or `--file PATH`). \
         `{TMT} pair read` shows a later message, and `{TMT} pair done` ends the session."
    )
}
