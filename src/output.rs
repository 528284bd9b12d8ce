//! What a command prints: one JSON document, or text for a person. The choice is made here.

use std::io::{self, IsTerminal};
use std::os::fd::AsFd;

use crate::error::{Code, Error, Result};
use crate::json::Json;
use crate::sys::poll;
use crate::text::{sanitize, unicode};

pub(crate) const OUTPUT_ERROR: Code = Code::failure("OUTPUT_ERROR");

const GREEN: &str = "32";
const BLUE: &str = "34";
const YELLOW: &str = "33";
const RED: &str = "31";

/// Stdout is gathered and written once, when the command ends or flushes. Stderr goes out at once.
#[derive(Default)]
pub(crate) struct Output {
    pub(crate) json: bool,
    /// The command line has `--text`, whether or not it could be parsed.
    pub(crate) wants_text: bool,
    pub(crate) verbose: bool,
    /// The exit status of a command that answers with it, as `idle` does.
    pub(crate) status: u8,
    pending: String,
    progress_shown: bool,
    /// For the next document.
    warnings: Vec<Json>,
    relay: Option<Relay>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Stream {
    Stdout,
    Stderr,
}

/// Takes the place of both streams, for a caller that is elsewhere.
pub(crate) type Relay = Box<dyn FnMut(Stream, &str) -> io::Result<()>>;

impl Output {
    pub(crate) fn relayed_by(relay: Relay) -> Output {
        Output { relay: Some(relay), ..Output::default() }
    }

    /// Prints the document under `--json`, and otherwise calls `text`.
    pub(crate) fn either(&mut self, document: impl Into<Json>, text: impl FnOnce(&mut Output)) {
        if self.json { self.document(document) } else { text(self) }
    }

    pub(crate) fn document(&mut self, document: impl Into<Json>) {
        let mut document = document.into();
        if let Json::Object(object) = &mut document
            && !self.warnings.is_empty()
        {
            let own = object.get("warnings").and_then(Json::as_array).unwrap_or_default();
            object
                .set("warnings", Json::Array([own, &std::mem::take(&mut self.warnings)].concat()));
        }
        let text = document.pretty();
        drop(document);
        // It can be many megabytes, which are not copied.
        if self.pending.is_empty() {
            self.pending = text
        } else {
            self.exact(&text)
        }
        self.exact("\n");
    }

    /// Text for stdout, byte for byte.
    pub(crate) fn exact(&mut self, text: &str) {
        self.pending.push_str(text);
    }

    /// Another agent's words and a newline: exact in a pipe, harmless on a terminal.
    pub(crate) fn body(&mut self, text: &str) {
        if io::stdout().is_terminal() {
            return self.line(text);
        }
        self.exact(text);
        self.exact("\n");
    }

    /// A line for a person, with control characters made harmless.
    pub(crate) fn line(&mut self, text: impl AsRef<str>) {
        self.exact(&sanitize::lines(text.as_ref()));
        self.exact("\n");
    }

    pub(crate) fn success(&mut self, text: impl AsRef<str>) {
        self.exact(&marked(io::stdout(), GREEN, '✓', text.as_ref()));
    }

    pub(crate) fn info(&mut self, text: impl AsRef<str>) {
        self.exact(&marked(io::stdout(), BLUE, 'ℹ', text.as_ref()));
    }

    /// A header, a rule and padded columns, with `-` for an empty cell.
    pub(crate) fn table<const N: usize>(
        &mut self,
        header: [&str; N],
        rows: impl IntoIterator<Item = [String; N]>,
    ) {
        self.table_within(usize::MAX, header, rows);
    }

    /// Leaves out the last column unless all fit in this many of the terminal's.
    pub(crate) fn table_within<const N: usize>(
        &mut self,
        room: usize,
        header: [&str; N],
        rows: impl IntoIterator<Item = [String; N]>,
    ) {
        let cell = |text: String| if text.is_empty() { "-".into() } else { sanitize::line(&text) };
        let mut lines = vec![header.map(String::from)];
        lines.extend(rows.into_iter().map(|row| row.map(cell)));
        let width = |text: &str| text.chars().map(unicode::width).sum::<usize>();
        let widths: [usize; N] =
            std::array::from_fn(|n| lines.iter().map(|line| width(&line[n])).max().unwrap_or(0));
        lines.insert(1, widths.map(|width| "─".repeat(width)));
        let shown = N - usize::from(widths.iter().sum::<usize>() + 2 * (N - 1) > room);
        for cells in lines {
            let padded = cells.iter().zip(widths).take(shown).map(|(text, column)| {
                format!("{text}{}", " ".repeat(column.saturating_sub(width(text)) + 2))
            });
            self.line(padded.collect::<String>().trim_end());
        }
    }

    /// Information on stderr, for a command whose stdout is a payload. Dropped under `--json`.
    pub(crate) fn note(&mut self, text: impl AsRef<str>) {
        if !self.json {
            self.stderr(&marked(io::stderr(), BLUE, 'ℹ', text.as_ref()));
        }
    }

    /// Dropped under `--json`.
    pub(crate) fn warn(&mut self, text: impl AsRef<str>) {
        if !self.json {
            self.stderr(&marked(io::stderr(), YELLOW, '⚠', text.as_ref()));
        }
    }

    /// Under `--json`, it is added to the document's `warnings`.
    pub(crate) fn warn_even_in_json(&mut self, text: String) {
        self.warn(&text);
        self.warnings.push(Json::String(text));
    }

    /// A diagnostic for `--verbose` and `--debug`.
    pub(crate) fn trace(&mut self, text: impl FnOnce() -> String) {
        if self.verbose {
            self.stderr_line(text());
        }
    }

    /// A plain line on stderr, under `--json` too.
    pub(crate) fn stderr_line(&mut self, text: impl AsRef<str>) {
        self.stderr(&(sanitize::lines(text.as_ref()) + "\n"));
    }

    /// Whether a person is watching stderr.
    pub(crate) fn is_watched(&self) -> bool {
        !self.json && io::stderr().is_terminal()
    }

    /// A status line that the next one, or any other output, replaces.
    pub(crate) fn progress(&mut self, text: &str) {
        // With wrapping off, a narrow terminal cannot leave a part of the line behind.
        self.stderr(&format!("\x1b[?7l{}\x1b[?7h", sanitize::line(text)));
        self.progress_shown = true;
    }

    pub(crate) fn error(&mut self, error: &Error) {
        self.status = error.code.status;
        if self.json {
            self.document(error.to_json());
        } else {
            let _ = self.write_pending();
            self.stderr(&marked(io::stderr(), RED, '✗', &error.message));
        }
    }

    /// Writes stdout now, for a command that streams or must know that its output was taken.
    pub(crate) fn flush(&mut self) -> Result<()> {
        self.write_pending().map_err(unwritable)
    }

    /// The same for a stream. False once its reader has had enough, as `head` has.
    pub(crate) fn flush_stream(&mut self) -> Result<bool> {
        match self.write_pending() {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(false),
            written => written.map(|()| true).map_err(unwritable),
        }
    }

    /// Writes what is left and gives the exit status. A reader that has had enough is no failure.
    pub(crate) fn finish(mut self) -> u8 {
        if let Err(error) = self.flush_stream() {
            self.error(&error);
        }
        self.status
    }

    fn write_pending(&mut self) -> io::Result<()> {
        self.stderr("");
        let written = match &mut self.relay {
            Some(relay) => relay(Stream::Stdout, &self.pending),
            None => poll::write_all(io::stdout().as_fd(), self.pending.as_bytes()),
        };
        self.pending.clear();
        // What goes wrong from here on can only be told on stderr.
        self.json &= written.is_ok();
        written
    }

    fn stderr(&mut self, text: &str) {
        let erase = if std::mem::take(&mut self.progress_shown) { "\r\x1b[K" } else { "" };
        let _ = match &mut self.relay {
            Some(_) if text.is_empty() => Ok(()),
            Some(relay) => relay(Stream::Stderr, text),
            None => poll::write_all(io::stderr().as_fd(), [erase, text].concat().as_bytes()),
        };
    }
}

fn unwritable(error: io::Error) -> Error {
    OUTPUT_ERROR.error(format!("Cannot write to stdout: {error}. What the command did stays done."))
}

/// Whether this stream takes colour.
pub(crate) fn is_colourful(stream: impl IsTerminal) -> bool {
    stream.is_terminal()
        && std::env::var_os("NO_COLOR").is_none_or(|it| it.is_empty())
        && std::env::var_os("TERM").is_none_or(|term| term != "dumb")
}

fn marked(stream: impl IsTerminal, colour: &str, mark: char, text: &str) -> String {
    let text = sanitize::lines(text);
    if is_colourful(stream) {
        format!("\x1b[{colour}m{mark}\x1b[0m {text}\n")
    } else {
        format!("{mark} {text}\n")
    }
}
