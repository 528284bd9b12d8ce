//! talking-stick's spelling: the room verbs with no `room` before them, and its shape of errors.

use super::{Dialect, tt_setup};
use crate::cmd::room::{self, context};
use crate::cmd::table::{Command, Group};
use crate::error::{Error, USAGE_ERROR};
use crate::json::Json;
use crate::object;
use crate::output::Output;
use crate::room::codes::{NOT_SUPPORTED, ROOM_UNRESOLVED, TAKEOVER_NOT_AVAILABLE};
use crate::room::{Caller, TT};

pub static DIALECT: Dialect = Dialect {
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
                &crate::cli::help::HELP,
                &crate::cli::help::VERSION,
            ],
        },
    ],
    leading: context::COMMON,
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

/// On stderr, with exit status 1, whatever went wrong.
fn report(out: &mut Output, error: &Error) {
    out.status = 1;
    // A command line that did not parse has not chosen a format yet.
    let wants_text = std::env::args_os().any(|word| word == "--text");
    if !out.json && (wants_text || !Caller::identify(None).is_ok_and(|it| it.is_agent())) {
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
