//! `link`: the two ends of a link to another host. Only this program runs them.

use super::Args;
use super::table::Command;
use crate::error::Result;
use crate::json::Json;
use crate::link::LINK_REFUSED;
use crate::link::message::Incoming;
use crate::link::wire::Link;
use crate::output::Output;
use crate::sys::clock::Deadline;

pub(crate) static LINK: Command = Command {
    name: "link",
    summary: "Be one end of a link to another host",
    subcommands: &[&SERVE],
    hidden: true,
    ..Command::BLANK
};

static SERVE: Command = Command {
    name: "serve",
    summary: "Be the far end of a link, on stdin and stdout",
    hidden: true,
    run: Some(serve),
    ..Command::BLANK
};

/// The near side's first call, `hello`, says what the link is for.
fn serve(_: &Args, _: &mut Output) -> Result<()> {
    let mut link = Link::on_stdio()?;
    // One that only wanted to see us greet has closed the link.
    let Ok(Incoming::Call { id, params: hello, .. }) = link.next_message(Deadline::Never) else {
        return Ok(());
    };
    match hello.get("role").and_then(Json::as_str) {
        _ => {
            let error = LINK_REFUSED.error("This version has no such link. Upgrade it.");
            id.into_iter().for_each(|id| link.answer(id, Err(error.clone())));
            Err(error)
        }
    }
}
