//! What the command table says may come next on a line.

use super::line::TypedLine;
use crate::cmd::Args;
use crate::cmd::table::{self, Command, Complete, Dialect, Opt};
use crate::error::Result;
use crate::mux::Detail;
use crate::peer::{Invocation, Roster, identity};
use crate::store::Store;

/// A word, and a line about it.
pub(crate) type Completion = (String, &'static str);

pub(crate) enum Completions {
    Files,
    Directories,
    Words {
        /// The `--option=` with which the word being typed begins, if any.
        option: String,
        candidates: Vec<Completion>,
    },
}

/// The command and the position in it that the finished words have reached.
struct ParsePosition {
    dialect: &'static Dialect,
    path: Vec<&'static Command>,
    operands: usize,
    /// The option whose value comes next.
    awaited: Option<&'static Opt>,
    options_ended: bool,
    /// The words name a command to `help`.
    in_help: bool,
}

pub(crate) fn after(line: &TypedLine, args: &Args) -> Completions {
    let mut place = ParsePosition {
        dialect: args.dialect,
        path: Vec::new(),
        operands: 0,
        awaited: None,
        options_ended: false,
        in_help: false,
    };
    // Assignments may precede the program's name.
    line.words
        .iter()
        .skip_while(|word| word.contains('='))
        .skip(1)
        .for_each(|word| place.pass(word));
    let offer = |complete, candidates, option: &str, typed| {
        offer(&args.invocation, complete, candidates, option, typed)
    };
    let typed = line.current.as_str();
    if let Some(option) = place.awaited {
        return offer(option.complete, Vec::new(), "", typed);
    }
    if typed.starts_with('-') && !place.options_ended {
        if let Some((name, value)) = typed.split_once('=') {
            let complete = place.option(name).map_or(Complete::Nothing, |it| it.complete);
            return offer(complete, Vec::new(), &format!("{name}="), value);
        }
        let options =
            place.options().into_iter().map(|option| (format!("--{}", option.long), option.help));
        return offer(Complete::Nothing, options.collect(), "", typed);
    }
    let commands = place.dialect.commands_under(&place.path).into_iter();
    let commands = commands.filter(|command| !command.hidden && place.operands == 0);
    offer(
        place.operand(),
        commands.map(|command| (command.name.into(), command.summary)).collect(),
        "",
        typed,
    )
}

impl ParsePosition {
    fn pass(&mut self, word: &str) {
        if self.awaited.take().is_some() {
            return;
        }
        if word.starts_with('-') && word.len() > 1 && !self.options_ended {
            self.options_ended = word == "--";
            self.awaited = self.option(word).filter(|it| it.value.is_some());
            return;
        }
        let commands = self.dialect.commands_under(&self.path);
        match commands.into_iter().find(|command| command.is_called(word) && self.operands == 0) {
            Some(command) if self.path.is_empty() && command.name == "help" => self.in_help = true,
            Some(command) => self.path.push(command),
            None => {
                self.operands += 1;
                self.options_ended |= self.path.last().is_some_and(|it| it.verbatim);
            }
        }
    }

    fn options(&self) -> Vec<&'static Opt> {
        let Some(command) = self.path.last() else { return vec![&table::JSON, &table::HELP] };
        let refused =
            |option: &Opt| option.long == table::JSON.long && command.refuses_json.is_some();
        command.all_options().filter(|option| !refused(option)).collect()
    }

    fn option(&self, spelling: &str) -> Option<&'static Opt> {
        let leading = if self.path.is_empty() { self.dialect.leading } else { &[] };
        self.options().into_iter().chain(leading.iter().copied()).find(|option| {
            spelling.strip_prefix("--") == Some(option.long)
                || option.short.is_some_and(|short| spelling == format!("-{short}"))
        })
    }

    fn operand(&self) -> Complete {
        let operands = match self.path.last() {
            Some(command) if !self.in_help => command.operands,
            _ => &[],
        };
        let operand = operands
            .iter()
            .take(self.operands + 1)
            .find(|it| it.repeats)
            .or(operands.get(self.operands));
        operand.map_or(Complete::Nothing, |it| it.complete)
    }
}

fn offer(
    invocation: &Invocation,
    complete: Complete,
    mut candidates: Vec<Completion>,
    option: &str,
    typed: &str,
) -> Completions {
    let words = match complete {
        Complete::File if candidates.is_empty() => return Completions::Files,
        Complete::Directory if candidates.is_empty() => return Completions::Directories,
        Complete::Nothing | Complete::File | Complete::Directory => Vec::new(),
        Complete::Words(words) => words.iter().map(|&word| word.to_owned()).collect(),
        Complete::InstallableAgent => {
            crate::cmd::install::agent_names().into_iter().map(String::from).collect()
        }
        Complete::AgentType => crate::agent::type_names().into_iter().map(String::from).collect(),
        Complete::Target => active_names(invocation).unwrap_or_default(),
        Complete::Identity => all_names().unwrap_or_default(),
    };
    candidates.extend(words.into_iter().map(|word| (word, "")));
    candidates.retain(|(word, _)| word.starts_with(typed));
    Completions::Words { option: option.to_owned(), candidates }
}

fn active_names(invocation: &Invocation) -> Result<Vec<String>> {
    let store = Store::locate()?;
    let roster = Roster::of(&store, invocation, Detail::Basic)?;
    Ok(roster.present().iter().map(|it| it.identity.name.clone()).collect())
}

fn all_names() -> Result<Vec<String>> {
    Ok(Store::locate()?.read(identity::all)?.into_iter().map(|it| it.name).collect())
}
