//! Telling the person that a watched request is blocked or has failed.

use std::io::{self, Write};
use std::process::Command;

use super::ending::Ending;
use super::{Mark, Request};
use crate::config::Settings;
use crate::error::Result;
use crate::json::Json;
use crate::program::TMT;
use crate::store::{Store, helper_log};
use crate::sys::detach;
use crate::text::{first_line, sanitize};
use crate::{mux, object};

/// The event must fit in a pipe that nobody reads yet.
const MAX_TEXT_CHARS: usize = 300;

/// A failure here is logged, and never holds up the request.
pub(super) fn raise(store: &Store, request: &Request, ending: &Ending) {
    let (event, cause, text) = match ending {
        Ending::Answered(_) | Ending::Expired | Ending::Marked(Mark::Cancelled, _) => return,
        Ending::Marked(Mark::Blocked, text) => ("blocked", "dialog", text),
        Ending::Marked(mark, text) => ("failed", mark.word(), text),
        Ending::NotDelivered(reason) => ("failed", "not-delivered", reason),
    };
    let announced = announce(store, request, event, cause, &first_line(text, MAX_TEXT_CHARS));
    let _ = helper_log::recorded(store.home(), "notify", announced);
}

fn announce(store: &Store, request: &Request, event: &str, cause: &str, text: &str) -> Result<()> {
    let (from, to) = store.read(|tx| Ok((request.sender(tx)?, request.addressee(tx)?)))?;
    let what = if event == "blocked" { "is blocked" } else { "has failed" };
    let message = sanitize::line(format!("a request to {to} {what} ({cause}). {text}").trim_end());
    let pane = &request.endpoint;
    // Its server may be what has gone.
    let _ = mux::of(pane).notify(pane, TMT, &message);

    let argv = Settings::load(store.home())?.notify_command();
    let Some((program, arguments)) = argv.split_first() else { return Ok(()) };
    let document = object! {
        "event": event,
        "cause": cause,
        "requestId": &request.id,
        "from": from,
        "to": to,
        "pane": pane.pane(),
        "text": text,
        "message": message,
    };
    if let Err(error) =
        start(Command::new(program).args(arguments), &Json::from(document).compact())
    {
        helper_log::record(store.home(), "notify", format!("Cannot run {program}: {error}."));
    }
    Ok(())
}

fn start(command: &mut Command, event: &str) -> io::Result<()> {
    let (reader, mut writer) = io::pipe()?;
    writeln!(writer, "{event}")?;
    drop(writer);
    detach::start_reading(command, reader.into()).map(drop)
}
