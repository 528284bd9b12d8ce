//! A message between partners, and the one line that brings it to the other's terminal.

use std::path::Path;

use super::xml;
use crate::program::TMT;
use crate::text::sanitize;

crate::word_enum! {
    pub enum Kind { Task = "task", Answer = "answer", Done = "done" }
}

/// With its element and the first message's instructions, it stays under the 800 characters at
/// which Claude Code folds a paste away.
const LONGEST_INLINE_BODY: usize = 240;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Message {
    pub from: String,
    pub to: String,
    pub workspace: String,
    pub session: String,
    pub id: u32,
    pub reply_to: Option<u32>,
    pub kind: Kind,
    pub body: String,
}

impl Message {
    /// Whether the body means nothing to XML, a shell, cmux or an agent's composer.
    pub fn fits_inline(&self) -> bool {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || " .,:;?-_/()+=%#*".contains(c);
        self.body.len() <= LONGEST_INLINE_BODY && self.body.chars().all(is_plain)
    }

    /// The element itself, or a pointer to the file that holds it.
    pub fn line(&self, file: Option<&Path>) -> String {
        let line = match file {
            // Right after a path, an agent's composer may take Enter as the choice of a completion.
            Some(path) => format!("INBOX {} ", sanitize::line(&path.to_string_lossy())),
            None => xml::write(self),
        };
        if self.id > 1 {
            return line;
        }
        let line = line.trim_end();
        format!(
            "{line} This is a task from your pair partner. Read it with `{TMT} pair read 1`, do \
             it, then answer with `{TMT} pair send --reply-to 1 'TEXT'` (or `--file PATH`). \
             `{TMT} pair read` shows a later message, and `{TMT} pair done` ends the session."
        )
    }
}
