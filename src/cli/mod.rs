//! From a command line to a command's `run`, and from its outcome to an exit status.

mod completion;
pub mod dialect;
mod help;
pub mod parse;
mod warnings;

use std::ffi::OsString;

use crate::agent::user;
use crate::cmd;
use crate::cmd::table::{self, Dialect, Group, Opt};
use crate::error::{Result, USAGE_ERROR};
use crate::mux::Socket;
use crate::output::Output;
use crate::program::TMT;
use crate::store::{Home, STORAGE_ERROR};
use crate::sys::environment::path_variable;
use crate::sys::spawn;
use parse::{Parsed, ParsedLine};

/// Our own spelling.
pub static NATIVE: Dialect = Dialect {
    program: TMT,
    summary: "Lets coding agents in tmux panes work with each other",
    groups: &[
        &cmd::ASKING,
        &cmd::TEAMS,
        &cmd::NAMING,
        &cmd::WATCHING,
        &cmd::RELAYING,
        &cmd::ROOMS,
        &cmd::PAIRING,
        &cmd::SETTINGS,
        &cmd::SETUP,
        &ABOUT,
    ],
    leading: &[
        &Opt::value("timeout", "TIME", ""),
        &Opt::value("delay", "TIME", ""),
        &Opt::value("lines", "N", ""),
        &Opt::flag("detach", ""),
        &Opt::flag("no-preamble", ""),
        &Opt::flag("force", "").short('f'),
        &parse::SOCKET_NAME,
        &parse::SOCKET_PATH,
    ],
    choose_format: None,
    report: Output::error,
};

static ABOUT: Group = Group {
    title: "About",
    commands: &[&help::HELP, &help::VERSION, &completion::COMPLETION, &completion::COMPLETE],
};

/// Runs a whole command line, whose first word is the name that we were started under.
pub fn run(command_line: impl IntoIterator<Item = OsString>) -> u8 {
    let mut words = command_line.into_iter();
    let dialect = words.next().and_then(|name| dialect::named(&name)).unwrap_or(&NATIVE);
    let mut out = Output::default();
    let words: Vec<OsString> = words.collect();
    out.wants_text = words.iter().any(|word| word == "--text");
    let Parsed { json, line } = parse::parse(dialect, words);
    out.json = json;
    user::find_with(|| Some(Home::given(path_variable).ok()?.path().join("agents")));
    if let Err(error) = line.and_then(|line| dispatch(dialect, line, &mut out)) {
        (dialect.report)(&mut out, &error);
    }
    for fault in user::files_read().iter().filter_map(|file| file.fault.as_ref()) {
        // The JSON document is already printed, so a faulty agent spec is reported on stderr.
        if json { out.stderr_line(fault) } else { out.warn(fault) }
    }
    let status = out.finish();
    spawn::collect();
    status
}

fn dispatch(dialect: &Dialect, line: ParsedLine, out: &mut Output) -> Result<()> {
    let ParsedLine { path, mut args } = line;
    let command = path.last().copied().unwrap_or(&help::HELP);
    if let Some(choose_format) = dialect.choose_format {
        choose_format(command, &mut args, out);
    }
    let wants_help = args.has(&table::HELP);
    let refusal = if wants_help { help::HELP.refuses_json } else { command.refuses_json };
    if let Some(code) = refusal
        && out.json
    {
        let name = if wants_help { "help" } else { command.name };
        return Err(code.error(format!("`{name}` prints only text. Run it without --json.")));
    }
    let (Some(run), false) = (command.run, wants_help || path.is_empty()) else {
        out.exact(&help::describe(dialect, &path));
        return Ok(());
    };
    choose_server(&mut args)?;
    out.verbose = args.has(&table::VERBOSE) || args.has(&table::DEBUG);
    if dialect.program == TMT && path.len() == 1 && cmd::forward::run(command, &args, out)? {
        return Ok(());
    }
    if let Some(verb) = path.first() {
        warnings::warn_of_skill_drift(verb, &args, out);
    }
    warnings::warn_of_second_store(&path, &args.invocation, out);
    run(&args, out).map_err(|error| match error.code {
        STORAGE_ERROR => error.recode(command.storage_code),
        USAGE_ERROR => error.and(help::pointer(dialect, &path)),
        _ => error,
    })
}

/// As for tmux, `-S` outranks `-L`.
fn choose_server(args: &mut cmd::Args) -> Result<()> {
    let (path, name) = (args.raw(&parse::SOCKET_PATH), args.raw(&parse::SOCKET_NAME));
    if path.or(name).is_some_and(|it| it.is_empty()) {
        return Err(cmd::args::usage("-L and -S need a value that is not empty."));
    }
    if let Some(socket) = path.map(|file| Socket::At(file.as_ref())).or(name.map(Socket::Named)) {
        let mut invocation = args.invocation.clone();
        invocation.choose_server(socket);
        args.invocation = invocation;
    }
    Ok(())
}
