//! Scripts for tmux, and keeping text as text in their commands and in tmux's answers.

use std::fmt::Write;
use std::time::Duration;

use crate::mux::endpoint::Endpoint;
use crate::mux::write::Buffer;

/// Expands to a pane's [`Endpoint::proof`], in that pane and in no other.
pub(crate) const PROOF_FORMAT: &str = "#{pane_id}.#{pane_pid}.#{pid}.#{start_time}";

/// A condition for `if-shell -F` that holds only in this very pane.
pub(crate) fn is_pane(pane: &Endpoint) -> String {
    format!("#{{==:{PROOF_FORMAT},{}}}", pane.proof())
}

/// One word of a script, in which nothing is special.
pub(crate) fn quoted(bytes: impl AsRef<[u8]>) -> String {
    let mut word = String::from('"');
    for &byte in bytes.as_ref() {
        if byte.is_ascii_alphanumeric() {
            word.push(char::from(byte));
        } else {
            let _ = write!(word, "\\{byte:03o}");
        }
    }
    word + "\""
}

/// As [`quoted`], for a word that tmux expands as a format, where `#(...)` would run a command.
pub(crate) fn quoted_format(bytes: impl AsRef<[u8]>) -> String {
    let doubled = |&byte: &u8| std::iter::repeat_n(byte, if byte == b'#' { 2 } else { 1 });
    quoted(bytes.as_ref().iter().flat_map(doubled).collect::<Vec<u8>>())
}

/// As [`quoted_format`], for a format that is expanded but never drawn. tmux halves a run of `#`
/// before a `[` only when drawing, so such a run is not doubled.
pub(crate) fn quoted_path(path: &[u8]) -> String {
    let mut escaped = Vec::new();
    let mut runs = path.chunk_by(|one, other| (*one == b'#') == (*other == b'#')).peekable();
    while let Some(run) = runs.next() {
        escaped.extend(run);
        if run.starts_with(b"#") && !runs.peek().is_some_and(|next| next.starts_with(b"[")) {
            escaped.extend(run);
        }
    }
    quoted(escaped)
}

/// A random word between the fields of an answer. Titles and paths could contain any fixed one.
pub(crate) struct Separator(String);

impl Separator {
    pub(crate) fn new() -> Separator {
        Separator(format!("<{}>", crate::sys::random::hex::<6>()))
    }

    /// A format that prints one record: a probe for [`PrintedRecord::field`], then these formats.
    pub(crate) fn format(&self, fields: &[&str]) -> String {
        format!("{0}$a{0}{1}{0}", self.0, fields.join(&self.0))
    }

    pub(crate) fn is_in(&self, printed: &str) -> bool {
        printed.contains(&self.0)
    }

    /// The records of `N` fields that such a format printed. `None` if one of them is cut short.
    pub(crate) fn records<'a, const N: usize>(
        &self,
        printed: &'a str,
    ) -> Option<Vec<PrintedRecord<'a, N>>> {
        let mut parts = printed.split(self.0.as_str()).skip(1);
        let mut records = Vec::new();
        while let Some(probe) = parts.next() {
            let fields = parts.by_ref().take(N).collect::<Vec<_>>().try_into().ok()?;
            let after = parts.next()?.strip_prefix('\n')?;
            records.push(PrintedRecord { fields, after, escapes_dollars: probe == "\\$a" });
        }
        Some(records)
    }
}

pub(crate) struct PrintedRecord<'a, const N: usize> {
    pub(crate) fields: [&'a str; N],
    /// What was printed between this record's line and the next record.
    pub(crate) after: &'a str,
    escapes_dollars: bool,
}

impl<const N: usize> PrintedRecord<'_, N> {
    /// A field's true value. tmux 3.4 prints `$name` as `\$name`.
    pub(crate) fn field(&self, printed: &str) -> String {
        if !self.escapes_dollars {
            return printed.to_owned();
        }
        let mut pieces = printed.split("\\$");
        let mut text = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let is_name = piece.starts_with(|c: char| c.is_ascii_alphabetic() || "_{".contains(c));
            text += if is_name { "$" } else { "\\$" };
            text += piece;
        }
        text
    }
}

/// On a machine that is busy with builds, a sound server can take more than a second.
pub(crate) const READ_TIME: Duration = Duration::from_millis(2500);
/// A write that runs out of time is uncertain, so it gets longer than a read.
pub(crate) const WRITE_TIME: Duration = Duration::from_secs(5);
pub(crate) const MAX_OUTPUT_BYTES: usize = 16 << 20;

/// The commands for one call of tmux.
pub(crate) struct Script<'a> {
    /// Whole lines in the syntax of a configuration file. A failure skips the rest of its line.
    pub(crate) commands: String,
    /// Text to load into a buffer first, so that a message is never part of the commands.
    pub(crate) text: Option<(&'a Buffer, &'a str)>,
    pub(crate) time: Duration,
    /// Work for us to do while the client starts or runs the commands.
    pub(crate) meanwhile: &'a dyn Fn(),
}

impl Script<'_> {
    pub(crate) fn reading(commands: String) -> Script<'static> {
        Script { commands, text: None, time: READ_TIME, meanwhile: &|| {} }
    }

    /// A script of one line that changes something. The line is in braces, so that tmux refuses it
    /// if we are killed while writing it.
    pub(crate) fn changing(line: &str) -> Script<'static> {
        Script { time: WRITE_TIME, ..Script::reading(format!("if-shell -F 1 {{ {line} }}\n")) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_dollar_is_unescaped_only_where_tmux_escaped_it() {
        let separator = Separator("|".into());
        let field = |printed| {
            let records = separator.records::<1>(printed).unwrap();
            records[0].field(records[0].fields[0])
        };
        assert_eq!(field("|\\$a|/x/\\$HOME/\\\\$b/\\$1/$|\n"), "/x/$HOME/\\$b/\\$1/$");
        assert_eq!(field("|$a|/x/\\$HOME|\n"), "/x/\\$HOME");
    }
}
