//! talking-stick's spelling: the room verbs with no `room` before them, and its shape of errors.

use super::tt_setup;
use crate::cli::help;
use crate::cmd::Args;
use crate::cmd::room::{self, context};
use crate::cmd::table::{self, Command, Dialect, Group};
use crate::error::{Error, USAGE_ERROR};
use crate::json::Json;
use crate::object;
use crate::output::Output;
use crate::peer::Invocation;
use crate::room::codes::{NOT_SUPPORTED, ROOM_UNRESOLVED, TAKEOVER_NOT_AVAILABLE};
use crate::room::{TT, caller};

pub(crate) static DIALECT: Dialect = Dialect {
    program: TT,
    summary: "Lets coding agents take turns at a checkout",
    groups: &[
        &Group { title: "In a room", commands: room::VERBS },
        &Group {
            title: "Other",
            commands: &[
                &ROOM,
                &tt_setup::INSTALL,
                &tt_setup::UNINSTALL,
                &help::HELP,
                &help::VERSION,
            ],
        },
    ],
    leading: context::COMMON,
    choose_format: Some(choose_format),
    report,
};

static ROOM: Command = Command {
    name: "room",
    summary: "List, declare and visit rooms",
    options: context::COMMON,
    subcommands: &[
        &room::LIST,
        &room::CREATE,
        &room::REMOVE,
        &room::BRIEF,
        &room::ASK,
        &room::REPLIES,
    ],
    ..Command::BLANK
};

/// Help is always text. Otherwise `--json` wins over `--text`, and either over the default.
fn choose_format(command: &Command, args: &mut Args, out: &mut Output) {
    if args.has(&table::HELP) || command.name == help::HELP.name {
        out.json = false;
    } else if out.json {
        args.options.retain(|(long, _)| *long != context::TEXT.long);
    } else if !args.has(&context::TEXT) && command.refuses_json.is_none() {
        let has_formats = command.options.iter().any(|option| option.long == context::TEXT.long);
        out.json = has_formats && prefers_json(&args.invocation);
    }
}

fn prefers_json(invocation: &Invocation) -> bool {
    let exported = invocation.variables().text("TT_HARNESS_EXPORT");
    exported.is_some_and(|value| value == "1" || value.eq_ignore_ascii_case("true"))
        || caller::is_run_by_agent(invocation)
}

/// Reports an error as talking-stick does: on stderr, and always with exit status 1.
fn report(out: &mut Output, error: &Error) {
    out.status = 1;
    // A command line that did not parse has not chosen a format yet.
    if !out.json && (out.wants_text || !prefers_json(&Invocation::default())) {
        return out.stderr_line(&error.message);
    }
    let code = match error.code {
        USAGE_ERROR | ROOM_UNRESOLVED | TAKEOVER_NOT_AVAILABLE | NOT_SUPPORTED => {
            "cli_error".into()
        }
        code => code.name.to_ascii_lowercase(),
    };
    let mut document = object! { "error": code, "message": &error.message };
    document.extend(error.details.clone());
    out.stderr_line(Json::from(document).pretty());
}
