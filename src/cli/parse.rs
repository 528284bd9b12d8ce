//! The one parser: words to a command of the table and its arguments. It touches no file.
//!
//! It reads on after a mistake, because a `--json` anywhere decides how the mistake is reported.

use std::ffi::{OsStr, OsString};

use lexopt::Arg;

use super::help;
use crate::cmd::Args;
use crate::cmd::args::usage;
use crate::cmd::table::{self, Command, Dialect, Opt};
use crate::error::{Code, Error, Result};
use crate::room::TT;
use crate::text::suggest::did_you_mean;

const UNSUPPORTED_TEAM: Code = Code::failure("UNSUPPORTED_TEAM");

static VERSION: Opt = Opt::flag("version", "").short('V');
/// These two come before the command, as they do for tmux.
pub(crate) static SOCKET_NAME: Opt =
    Opt::value("socket-name", "NAME", "Use the tmux server with this name").short('L');
pub(crate) static SOCKET_PATH: Opt =
    Opt::value("socket-path", "PATH", "Use the tmux server at this socket").short('S');
/// tmux-team once had teams. Asking for one is refused by name, so that it is never ignored.
static TEAM: Opt = Opt::value("team", "NAME", "");
static TEAM_COMMAND: Command = Command {
    name: "team",
    operands: &[table::Operand::optional("SCOPE")],
    run: Some(|_, _| Err(no_teams())),
    ..Command::BLANK
};

pub struct Parsed {
    pub json: bool,
    pub line: Result<ParsedLine>,
}

pub struct ParsedLine {
    /// The command and its subcommands; empty where none was given.
    pub path: Vec<&'static Command>,
    pub args: Args,
}

/// Parses the words after the program's name.
pub fn parse(
    dialect: &'static Dialect,
    words: impl IntoIterator<Item = impl Into<OsString>>,
) -> Parsed {
    let args = Args::new(dialect);
    let mut reader = LineParser { dialect, path: Vec::new(), args, mistake: None };
    let mut words = lexopt::Parser::from_args(words);
    loop {
        if let Some(text) =
            words.try_raw_args().and_then(|mut raw| raw.next_if(|word| reader.is_text(word)))
        {
            reader.word(text, &mut words);
            continue;
        }
        if words.try_raw_args().is_some_and(|raw| raw.peek().is_some_and(|word| word == "--")) {
            reader.args.dashes_at.get_or_insert(reader.args.operands.len());
        }
        match words.next() {
            Ok(None) => break,
            Ok(Some(Arg::Value(word))) => reader.word(word, &mut words),
            Ok(Some(Arg::Long(long))) => reader.option(format!("--{long}"), &mut words),
            Ok(Some(Arg::Short(short))) => reader.option(format!("-{short}"), &mut words),
            Err(lexopt::Error::UnexpectedValue { option, .. }) => {
                reader.fail(format!("{option} takes no value."));
            }
            Err(error) => reader.fail(format!("{error}.")),
        }
    }
    Parsed { json: reader.args.has(&table::JSON), line: reader.finish() }
}

struct LineParser<'a> {
    dialect: &'a Dialect,
    path: Vec<&'static Command>,
    args: Args,
    mistake: Option<String>,
}

impl LineParser<'_> {
    fn fail(&mut self, message: String) {
        self.mistake.get_or_insert(message);
    }

    fn word(&mut self, word: OsString, rest: &mut lexopt::Parser) {
        let command = self.path.last();
        if command.is_some_and(|it| it.subcommands.is_empty()) || !self.args.operands.is_empty() {
            self.args.operands.push(word);
            if command.is_some_and(|it| it.verbatim) {
                self.args.operands.extend(rest.raw_args().into_iter().flatten());
            }
            return;
        }
        let name = word.to_string_lossy();
        let choices = self.dialect.commands_under(&self.path);
        match choices.iter().find(|command| command.is_called(&name)) {
            Some(found) => self.path.push(found),
            None if command.is_none() && name == TEAM_COMMAND.name => self.path.push(&TEAM_COMMAND),
            None => {
                if command.is_none_or(|it| it.operands.is_empty()) {
                    let names = choices.iter().filter(|it| !it.hidden).map(|it| it.name);
                    self.fail(format!("Unknown command '{name}'.{}", did_you_mean(&name, names)));
                }
                self.args.operands.push(word);
            }
        }
    }

    fn option(&mut self, spelling: String, rest: &mut lexopt::Parser) {
        let spelled = |option: &&Opt| is_spelled(option, &spelling);
        let mut option = self.options_in_reach().into_iter().chain([&TEAM]).find(spelled);
        if option.is_none() {
            if self.mistake.is_none() {
                self.fail(self.unknown_option(&spelling));
            }
            // Another command's option still takes its value, which may be `--json`.
            option = every_option(self.dialect.commands()).into_iter().find(spelled);
        }
        let Some(option) = option else {
            // The rest of the word is likely a message, and not thousands more short options.
            rest.optional_value();
            return;
        };
        if option.optional_value.is_some() {
            match rest.optional_value() {
                Some(value) if value.is_empty() => self.fail(format!("{spelling}= needs a value.")),
                value => self.args.options.push((option.long, value.unwrap_or_default())),
            }
            return;
        }
        if option.value.is_none() {
            return self.args.options.push((option.long, OsString::new()));
        }
        // In `--message --stdin` the value was left out. As in tmux-team, a `--json` in that place
        // does not choose the error's format.
        let next = rest.try_raw_args().and_then(|mut raw| {
            raw.next_if(|word| word.to_str().is_some_and(|text| self.is_own_option(text)))
        });
        if let Some(next) = next {
            let (long, next) = (option.long, next.display());
            return self.fail(format!(
                "{spelling} needs a value, and {next} is an option. To give it as text, write --{long}={next}."
            ));
        }
        match rest.value() {
            Ok(value) => self.args.options.push((option.long, value)),
            Err(_) => self.fail(format!("{spelling} needs a value.")),
        }
    }

    /// Whether a whole word is an option of this command: `-f`, `--force` or `--lines=5`.
    fn is_own_option(&self, word: &str) -> bool {
        if !word.starts_with('-') || word.contains(char::is_whitespace) {
            return false;
        }
        let spelling = word.split_once('=').map_or(word, |(name, _)| name);
        self.options_in_reach().iter().any(|option| is_spelled(option, spelling))
    }

    /// Whether a word that starts with a hyphen is an operand all the same, as `- fixed it` is.
    fn is_text(&self, word: &OsStr) -> bool {
        if !word.as_encoded_bytes().starts_with(b"-") || self.path.is_empty() {
            return false;
        }
        let word = word.to_string_lossy();
        if let Some(long) = word.strip_prefix("--") {
            let name = long.split_once('=').map_or(long, |(name, _)| name);
            return name.contains(char::is_whitespace);
        }
        let short: String = word.chars().take(2).collect();
        match self.options_in_reach().iter().find(|option| is_spelled(option, &short)) {
            // The rest of the word is its value.
            Some(option) if option.value.is_some() => false,
            _ if word.contains(char::is_whitespace) => true,
            // talking-stick has no short options, so there `-1` and `->` are text.
            _ => self.dialect.program == TT && !self.is_own_option(&word),
        }
    }

    fn options_in_reach(&self) -> Vec<&'static Opt> {
        match self.path.last() {
            Some(command) => command.all_options().collect(),
            None => {
                let common = Command::BLANK.all_options().collect::<Vec<_>>();
                [self.dialect.leading, &common, &[&VERSION]].concat()
            }
        }
    }

    fn unknown_option(&self, spelling: &str) -> String {
        let name = self.path.last().map(|it| it.name);
        match (spelling, name) {
            ("--wait", None | Some("talk")) => {
                "--wait is retired: talk waits by default, and --detach returns at once.".into()
            }
            ("-L" | "-S", Some(name)) => {
                format!("{spelling} goes before the command, here before {name}.")
            }
            (_, None) => format!("Unknown option {spelling}. A command's options follow it."),
            (_, Some(name)) => {
                let known: Vec<String> = self
                    .options_in_reach()
                    .iter()
                    .map(|option| format!("--{}", option.long))
                    .collect();
                let mut hint = did_you_mean(spelling, known.iter().map(String::as_str));
                if hint.is_empty() {
                    let usual = "Put -- before text that starts with a hyphen, and every option before the --.";
                    let own = self.path.last().and_then(|command| command.option_hint);
                    hint = format!(" {}", own.unwrap_or(usual));
                }
                format!("{name} has no option {spelling}.{hint}")
            }
        }
    }

    fn finish(mut self) -> Result<ParsedLine> {
        if self.args.has(&VERSION) {
            self.args.options.retain(|(long, _)| *long != VERSION.long);
            self.args.operands.clear();
            self.path = vec![&help::VERSION];
        }
        let command = self.path.last().copied().unwrap_or(&help::HELP);
        let mistake = self.mistake.take().or_else(|| self.misfit(command));
        if let Some(mistake) = mistake {
            return Err(usage(mistake).and(help::pointer(self.dialect, &self.path)));
        }
        if self.args.has(&TEAM) {
            return Err(no_teams());
        }
        Ok(ParsedLine { path: self.path, args: self.args })
    }

    /// Why the options and operands do not fit the command, if they do not.
    fn misfit(&self, command: &Command) -> Option<String> {
        let name = command.name;
        let accepted = |long: &str| {
            command.all_options().any(|option| option.long == long)
                || [SOCKET_NAME.long, SOCKET_PATH.long].contains(&long)
                || (long == TEAM.long && command.diagnostics)
        };
        if let Some((long, _)) = self.args.options.iter().find(|(long, _)| !accepted(long)) {
            return Some(format!("{name} has no option --{long}."));
        }
        if self.args.has(&table::HELP) {
            return None;
        }
        if command.run.is_none() {
            let names: Vec<_> =
                command.subcommands.iter().filter(|it| !it.hidden).map(|it| it.name).collect();
            return Some(format!("{name} needs one of: {}.", names.join(", ")));
        }
        let given = &self.args.operands;
        if let Some(missing) = command.operands.iter().filter(|it| it.required).nth(given.len()) {
            return Some(format!("{name} needs {}.", missing.name));
        }
        if command.operands.iter().any(|it| it.repeats) {
            return None;
        }
        let surplus = given.get(command.operands.len())?;
        Some(format!("Unexpected argument '{}'. Quote text that has spaces.", surplus.display()))
    }
}

/// `spelling` is `--long` or `-s`.
fn is_spelled(option: &Opt, spelling: &str) -> bool {
    match spelling.strip_prefix("--") {
        Some(long) => option.long == long,
        None => option.short.is_some_and(|short| spelling.chars().eq(['-', short])),
    }
}

fn every_option(commands: impl Iterator<Item = &'static Command>) -> Vec<&'static Opt> {
    let mut pending: Vec<_> = commands.collect();
    let mut options = Vec::new();
    while let Some(command) = pending.pop() {
        options.extend(command.options);
        pending.extend(command.subcommands);
    }
    options
}

fn no_teams() -> Error {
    UNSUPPORTED_TEAM.error("There are no teams: names are global. Run the command without one.")
}
