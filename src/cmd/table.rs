//! What a command declares. Parsing, option scope, help and completions all come from it.

use super::Args;
use crate::error::{Code, Result};
use crate::output::Output;
use crate::store::STORAGE_ERROR;

pub type Run = fn(&Args, &mut Output) -> Result<()>;

pub struct Command {
    pub name: &'static str,
    pub aliases: &'static [&'static str],
    /// One short line, with no full stop.
    pub summary: &'static str,
    pub operands: &'static [Operand],
    /// Besides `--json` and `--help`. Those of a command with subcommands may precede them.
    pub options: &'static [&'static Opt],
    pub subcommands: &'static [&'static Command],
    /// Missing where a subcommand is required.
    pub run: Option<Run>,
    /// Takes `--verbose` and `--debug`.
    pub diagnostics: bool,
    /// The code with which it refuses `--json`, if it prints only text.
    pub refuses_json: Option<Code>,
    /// Run by this program or by a hook, so left out of help and completions.
    pub hidden: bool,
    /// Everything after its first operand is an operand, even with a leading hyphen.
    pub verbatim: bool,
    /// The code under which it reports a failure of the store.
    pub storage_code: Code,
}

impl Command {
    /// The defaults, for `..Command::BLANK`.
    pub const BLANK: Command = Command {
        name: "",
        aliases: &[],
        summary: "",
        operands: &[],
        options: &[],
        subcommands: &[],
        run: None,
        diagnostics: true,
        refuses_json: None,
        hidden: false,
        verbatim: false,
        storage_code: STORAGE_ERROR,
    };

    pub fn is_called(&self, word: &str) -> bool {
        self.name == word || self.aliases.contains(&word)
    }

    /// Every option that it accepts: its own, then the common ones.
    pub fn all_options(&self) -> impl Iterator<Item = &'static Opt> {
        let diagnostics = if self.diagnostics { vec![&VERBOSE, &DEBUG] } else { Vec::new() };
        self.options.iter().copied().chain([&JSON]).chain(diagnostics).chain([&HELP])
    }
}

/// Commands that serve one purpose, as `help` lists them.
pub struct Group {
    pub title: &'static str,
    pub commands: &'static [&'static Command],
}

pub const JSON_UNSUPPORTED: Code = Code::failure("JSON_UNSUPPORTED");

pub static JSON: Opt = Opt::flag("json", "Print one JSON document");
pub static VERBOSE: Opt = Opt::flag("verbose", "Print diagnostics on stderr").short('v');
pub static DEBUG: Opt = Opt::flag("debug", "The same as --verbose");
pub static HELP: Opt = Opt::flag("help", "Print this help").short('h');

/// What a shell offers for a value.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Complete {
    /// The type name of an agent.
    AgentType,
    /// What `install` takes.
    InstallableAgent,
    Nothing,
    /// The names that are active on this tmux server.
    Target,
    /// The name of any identity.
    Identity,
    File,
    Directory,
    Words(&'static [&'static str]),
}

pub struct Opt {
    pub long: &'static str,
    pub short: Option<char>,
    /// What help calls its value, if it takes one.
    pub value: Option<&'static str>,
    /// For a flag: what help calls the value that may follow an `=`.
    pub optional_value: Option<&'static str>,
    pub help: &'static str,
    pub complete: Complete,
}

impl Opt {
    pub const fn flag(long: &'static str, help: &'static str) -> Opt {
        Opt {
            long,
            short: None,
            value: None,
            optional_value: None,
            help,
            complete: Complete::Nothing,
        }
    }

    pub const fn value(long: &'static str, value: &'static str, help: &'static str) -> Opt {
        Opt { value: Some(value), ..Opt::flag(long, help) }
    }

    pub const fn or_with(self, value: &'static str) -> Opt {
        Opt { optional_value: Some(value), ..self }
    }

    pub const fn short(self, short: char) -> Opt {
        Opt { short: Some(short), ..self }
    }

    pub const fn completing(self, complete: Complete) -> Opt {
        Opt { complete, ..self }
    }
}

pub struct Operand {
    pub name: &'static str,
    pub required: bool,
    pub repeats: bool,
    pub complete: Complete,
}

impl Operand {
    pub const fn required(name: &'static str) -> Operand {
        Operand { name, required: true, repeats: false, complete: Complete::Nothing }
    }

    pub const fn optional(name: &'static str) -> Operand {
        Operand::required(name).or_none()
    }

    pub const fn or_none(self) -> Operand {
        Operand { required: false, ..self }
    }

    pub const fn repeating(self) -> Operand {
        Operand { repeats: true, ..self }
    }

    pub const fn completing(self, complete: Complete) -> Operand {
        Operand { complete, ..self }
    }
}
