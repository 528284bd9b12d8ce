//! Text that a command takes from an argument, `--file` or `--stdin`, under one set of rules.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;
use std::time::Duration;

use super::Args;
use super::args::usage;
use super::table::{Complete, Opt};
use crate::error::{Code, Error, Result};
use crate::sys::clock::Deadline;
use crate::sys::input::{self, ReadError};

pub(crate) static FILE: Opt =
    Opt::value("file", "PATH", "Read the text from a file").completing(Complete::File);
pub(crate) static STDIN: Opt =
    Opt::flag("stdin", "Read the text from stdin, which must end within 5 s");

const STDIN_WITHIN: Duration = Duration::from_secs(5);

/// What a kind of text is called, how large it may be, and the codes that refuse it.
pub(crate) struct TextRules {
    pub(crate) noun: &'static str,
    pub(crate) limit: usize,
    pub(crate) invalid: Code,
    pub(crate) too_large: Code,
    pub(crate) unreadable: Code,
    pub(crate) timed_out: Code,
}

impl TextRules {
    /// For messages from one agent to another.
    pub(crate) const MESSAGE: TextRules = TextRules {
        noun: "message",
        limit: 1 << 20,
        invalid: Code::failure("REQUEST_INPUT_INVALID"),
        too_large: Code::failure("REQUEST_INPUT_TOO_LARGE"),
        unreadable: Code::failure("REQUEST_FILE_ERROR"),
        timed_out: Code::timeout("REQUEST_INPUT_TIMEOUT"),
    };

    fn too_large(&self) -> Error {
        self.too_large.error(format!(
            "The {} is over the limit of {} bytes. Shorten it, or give a file's path in its place.",
            self.noun, self.limit
        ))
    }
}

pub(crate) enum TextSource {
    Inline(OsString),
    File(PathBuf),
    Stdin,
}

impl TextSource {
    /// The one source that was given. This only checks usage, and reads nothing.
    pub(crate) fn choose(
        args: &Args,
        inline: Option<impl Into<OsString>>,
        rules: &TextRules,
    ) -> Result<TextSource> {
        let file = args.path(&FILE).map(|path| TextSource::File(path.to_owned()));
        let inline = inline.map(|text| TextSource::Inline(text.into()));
        let mut given =
            [inline, file, args.has(&STDIN).then_some(TextSource::Stdin)].into_iter().flatten();
        match (given.next(), given.next()) {
            (Some(source), None) => Ok(source),
            (None, _) => Err(usage(format!("The {} is missing.", rules.noun))),
            _ => {
                Err(usage(format!("The {} was given more than once; use one source.", rules.noun)))
            }
        }
    }

    /// The exact text.
    pub(crate) fn read(self, rules: &TextRules) -> Result<String> {
        self.read_within(rules, STDIN_WITHIN)
    }

    /// As `read`, where stdin may take this long.
    pub(crate) fn read_within(self, rules: &TextRules, patience: Duration) -> Result<String> {
        String::from_utf8(self.bytes_within(rules, patience)?).map_err(|error| {
            let (noun, offset) = (rules.noun, error.utf8_error().valid_up_to());
            rules.invalid.error(format!(
                "The {noun} is not valid UTF-8 at byte {offset}. Convert it to UTF-8 and try again."
            ))
        })
    }

    pub(crate) fn read_bytes(self, rules: &TextRules) -> Result<Vec<u8>> {
        self.bytes_within(rules, STDIN_WITHIN)
    }

    fn bytes_within(self, rules: &TextRules, patience: Duration) -> Result<Vec<u8>> {
        let noun = rules.noun;
        match self {
            TextSource::Inline(text) if text.len() > rules.limit => Err(rules.too_large()),
            TextSource::Inline(text) => Ok(text.into_vec()),
            TextSource::File(path) => input::read_file(&path, rules.limit).map_err(|error| {
                match error {
                ReadError::TooLarge => rules.too_large(),
                error => rules.unreadable.error(format!(
                    "Cannot read the {noun} from {}: {error}. Give the path of a readable file.",
                    path.display()
                )),
            }
            }),
            TextSource::Stdin => {
                input::read_stdin(rules.limit, Deadline::after(patience)).map_err(|error| {
                    match error {
                    ReadError::TooLarge => rules.too_large(),
                    ReadError::TimedOut => rules.timed_out.error(format!(
                        "Stdin did not end within {}. Write the {noun} to a file and use --file.",
 crate::text::duration::describe(patience)
                    )),
                    ReadError::WrongKind => rules
                        .invalid
                        .error(format!("Stdin is a terminal. Pipe the {noun} in, or use --file.")),
                    error => {
                        rules.invalid.error(format!("Cannot read stdin: {error}. Use --file."))
                    }
                }
                })
            }
        }
    }
}
