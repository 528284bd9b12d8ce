//! `help` and `version`, written from the command table.

use std::fmt::Write;

use crate::cmd::Args;
use crate::cmd::args::usage;
use crate::cmd::table::{self, Command, Dialect, JSON_UNSUPPORTED, Operand, Opt};
use crate::error::Result;
use crate::output::Output;
use crate::program::{self, TMT};
use crate::text::suggest::did_you_mean;

pub(crate) static HELP: Command = Command {
    name: "help",
    summary: "Show the commands, or one command's options",
    operands: &[Operand::optional("COMMAND").repeating()],
    refuses_json: Some(JSON_UNSUPPORTED),
    run: Some(help),
    ..Command::BLANK
};

fn help(args: &Args, out: &mut Output) -> Result<()> {
    let dialect = args.dialect;
    let mut path = Vec::new();
    for word in args.operands_from(0)? {
        let choices = dialect.commands_under(&path);
        path.push(*choices.iter().find(|command| command.is_called(word)).ok_or_else(|| {
            let hint = did_you_mean(word, choices.iter().map(|it| it.name));
            usage(format!("Unknown command '{word}'.{hint}"))
        })?);
    }
    out.exact(&describe(dialect, &path));
    Ok(())
}

pub(crate) static VERSION: Command = Command {
    name: "version",
    summary: "Print the version",
    refuses_json: Some(JSON_UNSUPPORTED),
    run: Some(|_, out| {
        out.line(program::VERSION);
        Ok(())
    }),
    ..Command::BLANK
};

/// The sentence that ends a usage error.
pub(crate) fn pointer(dialect: &Dialect, path: &[&Command]) -> String {
    format!("See `{} --help`.", spelled(dialect, path))
}

pub(crate) fn describe(dialect: &Dialect, path: &[&Command]) -> String {
    let Some(command) = path.last() else { return overview(dialect) };
    let name = spelled(dialect, path);
    let mut text = format!("{}.\n\n", command.summary);
    if command.run.is_some() {
        let _ = writeln!(text, "Usage: {name}{} [OPTIONS]", operands(command));
    }
    if !command.subcommands.is_empty() {
        let _ = writeln!(text, "Usage: {name} COMMAND [OPTIONS]");
    }
    if !command.aliases.is_empty() {
        let _ = writeln!(text, "Also called: {}", command.aliases.join(", "));
    }
    section(&mut text, "Commands", command_rows(command.subcommands));
    let options = command.all_options().filter(|option| match option.long {
        "json" => command.refuses_json.is_none(),
        long => long != table::DEBUG.long,
    });
    section(&mut text, "Options", options.map(|opt| (option(opt), opt.help)).collect());
    if dialect.program == TMT {
        let _ = writeln!(text, "\nMore: man {TMT}-{}", path.first().unwrap_or(command).name);
    }
    text
}

/// Our own commands are many, so they are listed by purpose, to fit one screen.
fn overview(dialect: &Dialect) -> String {
    let program = dialect.program;
    let mut text = format!("{}.\n\nUsage: {program} COMMAND [OPTIONS]\n", dialect.summary);
    let groups = dialect.groups.iter().filter(|group| group.commands.iter().any(|it| !it.hidden));
    if program == TMT {
        let _ = write!(
            text,
            "\nStart here:\n  \
             {TMT} up                              start the team in tmt-team.json\n  \
             {TMT} ask reviewer 'Any bugs here?'   print the exact answer, or the reason for none\n  \
             {TMT} status                          see who is stuck, and who waits on whom\n"
        );
        let names = |commands: &[&Command]| {
            let shown = commands.iter().filter(|it| !it.hidden);
            shown.map(|it| it.name).collect::<Vec<_>>().join("  ")
        };
        let rows: Vec<_> = groups.map(|group| (group.title, names(group.commands))).collect();
        section(&mut text, "To", rows.iter().map(|(a, b)| (a.to_string(), b.as_str())).collect());
    } else {
        groups.for_each(|group| section(&mut text, group.title, command_rows(group.commands)));
    }
    let _ = writeln!(text, "\nOptions: {program} COMMAND --help. The manual: man {TMT}");
    text
}

fn section(text: &mut String, title: &str, rows: Vec<(String, &str)>) {
    let Some(width) = rows.iter().map(|(left, _)| left.len()).max() else { return };
    let _ = writeln!(text, "\n{title}:");
    for (left, right) in rows {
        let _ = writeln!(text, "  {left:width$}  {right}");
    }
}

fn command_rows(commands: &[&Command]) -> Vec<(String, &'static str)> {
    commands
        .iter()
        .filter(|it| !it.hidden)
        .map(|command| (command.name.to_owned(), command.summary))
        .collect()
}

fn spelled(dialect: &Dialect, path: &[&Command]) -> String {
    path.iter().fold(dialect.program.to_owned(), |words, command| words + " " + command.name)
}

fn operands(command: &Command) -> String {
    let operand = |operand: &Operand| {
        let name = format!("{}{}", operand.name, if operand.repeats { "..." } else { "" });
        if operand.required { format!(" {name}") } else { format!(" [{name}]") }
    };
    command.operands.iter().map(operand).collect()
}

fn option(option: &Opt) -> String {
    let short = option.short.map_or("    ".into(), |short| format!("-{short}, "));
    let value = option.value.map(|value| format!(" {value}")).unwrap_or_default();
    let optional = option.optional_value.map(|value| format!("[={value}]")).unwrap_or_default();
    format!("{short}--{}{value}{optional}", option.long)
}
