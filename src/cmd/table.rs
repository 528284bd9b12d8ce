//! What a command declares. Parsing, option scope, help and completions all come from it.

use std::ffi::OsString;

use crate::error::{Code, Error, Result};
use crate::output::Output;
use crate::peer::Invocation;
use crate::store::STORAGE_ERROR;

pub(crate) type Run = fn(&Args, &mut Output) -> Result<()>;

/// What a command is run with: its parsed words, and who called.
pub struct Args {
    /// The name under which we speak: ours, or that of the tool whose spelling was used.
    pub(crate) program: &'static str,
    pub(crate) dialect: &'static Dialect,
    pub(crate) invocation: Invocation,
    pub operands: Vec<OsString>,
    /// How many operands came before `--`, if that was given.
    pub(crate) dashes_at: Option<usize>,
    /// By long name, in the order given. A flag's value is empty.
    pub options: Vec<(&'static str, OsString)>,
}

pub struct Command {
    pub name: &'static str,
    pub aliases: &'static [&'static str],
    /// One short line, with no full stop.
    pub(crate) summary: &'static str,
    pub(crate) operands: &'static [Operand],
    /// Besides `--json` and `--help`. Those of a command with subcommands may precede them.
    pub options: &'static [&'static Opt],
    pub subcommands: &'static [&'static Command],
    /// Missing where a subcommand is required.
    pub(crate) run: Option<Run>,
    /// Takes `--verbose` and `--debug`.
    pub(crate) diagnostics: bool,
    /// The code with which it refuses `--json`, if it prints only text.
    pub(crate) refuses_json: Option<Code>,
    /// Run by this program or by a hook, so left out of help and completions.
    pub hidden: bool,
    /// Everything after its first operand is an operand, even with a leading hyphen.
    pub(crate) verbatim: bool,
    /// The code under which it reports a failure of the store.
    pub(crate) storage_code: Code,
    /// What to tell one who gives an option that it does not have.
    pub(crate) option_hint: Option<&'static str>,
}

impl Command {
    /// The defaults, for `..Command::BLANK`.
    pub(crate) const BLANK: Command = Command {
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
        option_hint: None,
    };

    pub(crate) fn is_called(&self, word: &str) -> bool {
        self.name == word || self.aliases.contains(&word)
    }

    /// Every option that it accepts: its own, then the common ones.
    pub fn all_options(&self) -> impl Iterator<Item = &'static Opt> {
        let diagnostics = if self.diagnostics { vec![&VERBOSE, &DEBUG] } else { Vec::new() };
        self.options.iter().copied().chain([&JSON]).chain(diagnostics).chain([&HELP])
    }
}

/// Commands that serve one purpose, as `help` lists them.
pub(crate) struct Group {
    pub(crate) title: &'static str,
    pub(crate) commands: &'static [&'static Command],
}

/// A program's name with its commands: ours, or those of a tool that we replace.
pub struct Dialect {
    pub(crate) program: &'static str,
    pub(crate) summary: &'static str,
    pub(crate) groups: &'static [&'static Group],
    /// Options that may precede the command, which must still accept them.
    pub(crate) leading: &'static [&'static Opt],
    /// Applies this tool's own rules for the output format, before the command runs.
    pub(crate) choose_format: Option<fn(&Command, &mut Args, &mut Output)>,
    /// Prints an error in this tool's shape, and sets the exit status.
    pub(crate) report: fn(&mut Output, &Error),
}

impl Dialect {
    pub fn commands(&self) -> impl Iterator<Item = &'static Command> {
        self.groups.iter().flat_map(|group| group.commands.iter().copied())
    }

    /// The commands that may follow these.
    pub(crate) fn commands_under(&self, path: &[&'static Command]) -> Vec<&'static Command> {
        path.last().map_or_else(|| self.commands().collect(), |it| it.subcommands.to_vec())
    }
}

pub(crate) const JSON_UNSUPPORTED: Code = Code::failure("JSON_UNSUPPORTED");

pub(crate) static JSON: Opt = Opt::flag("json", "Print one JSON document");
pub(crate) static VERBOSE: Opt = Opt::flag("verbose", "Print diagnostics on stderr").short('v');
pub(crate) static DEBUG: Opt = Opt::flag("debug", "The same as --verbose");
pub(crate) static HELP: Opt = Opt::flag("help", "Print this help").short('h');

/// What a shell offers for a value.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Complete {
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
    pub(crate) short: Option<char>,
    /// What help calls its value, if it takes one.
    pub(crate) value: Option<&'static str>,
    /// For a flag: what help calls the value that may follow an `=`.
    pub(crate) optional_value: Option<&'static str>,
    pub(crate) help: &'static str,
    pub(crate) complete: Complete,
}

impl Opt {
    pub(crate) const fn flag(long: &'static str, help: &'static str) -> Opt {
        Opt {
            long,
            short: None,
            value: None,
            optional_value: None,
            help,
            complete: Complete::Nothing,
        }
    }

    pub(crate) const fn value(long: &'static str, value: &'static str, help: &'static str) -> Opt {
        Opt { value: Some(value), ..Opt::flag(long, help) }
    }

    pub(crate) const fn or_with(self, value: &'static str) -> Opt {
        Opt { optional_value: Some(value), ..self }
    }

    pub(crate) const fn short(self, short: char) -> Opt {
        Opt { short: Some(short), ..self }
    }

    pub(crate) const fn completing(self, complete: Complete) -> Opt {
        Opt { complete, ..self }
    }
}

pub(crate) struct Operand {
    pub(crate) name: &'static str,
    pub(crate) required: bool,
    pub(crate) repeats: bool,
    pub(crate) complete: Complete,
}

impl Operand {
    pub(crate) const fn required(name: &'static str) -> Operand {
        Operand { name, required: true, repeats: false, complete: Complete::Nothing }
    }

    pub(crate) const fn optional(name: &'static str) -> Operand {
        Operand::required(name).or_none()
    }

    pub(crate) const fn or_none(self) -> Operand {
        Operand { required: false, ..self }
    }

    pub(crate) const fn repeating(self) -> Operand {
        Operand { repeats: true, ..self }
    }

    pub(crate) const fn completing(self, complete: Complete) -> Operand {
        Operand { complete, ..self }
    }
}
