//! `chat`: the operator's console.

use super::context::{IN, RoomContext, TEXT, VERB};
use crate::cmd::Args;
use crate::cmd::table::{Command, JSON_UNSUPPORTED, Opt};
use crate::error::Result;
use crate::output::Output;
use crate::room::chat::{self, ConsoleOptions};
use crate::room::codes::NOT_SUPPORTED;
use crate::sys::signals;

static HISTORY: Opt = Opt::value("history", "N", "Start with the last N events (default 20)");
static EVENTS: Opt = Opt::flag("events", "Also show claims of the turn, and whole handoffs");
static FULLSCREEN: Opt = Opt::flag("fullscreen", "Use the alternate screen");
static MOUSE: Opt = Opt::flag("mouse", "Not supported");
static NO_MOUSE: Opt = Opt::flag("no-mouse", "Leave the mouse to the terminal, as always");

pub(crate) static CHAT: Command = Command {
    name: "chat",
    summary: "Watch the room and talk to its agents",
    options: &[&HISTORY, &EVENTS, &FULLSCREEN, &MOUSE, &NO_MOUSE, &IN, &TEXT],
    refuses_json: Some(JSON_UNSUPPORTED),
    run: Some(run),
    ..VERB
};

fn run(args: &Args, out: &mut Output) -> Result<()> {
    let RoomContext { store, locator, .. } = RoomContext::new(args, Some(0))?;
    if args.has(&MOUSE) {
        return Err(NOT_SUPPORTED.error(
            "The console has no mouse support. Leave --mouse out: Page Up scrolls, and your \
             terminal's own selection and scrollback work as usual.",
        ));
    }
    let options = ConsoleOptions {
        history: args.count(&HISTORY, 0..=500)?.map_or(20, |count| count as usize),
        detailed: args.has(&EVENTS),
        fullscreen: args.has(&FULLSCREEN),
    };
    let mut unsent = String::new();
    let outcome = chat::run(&store, &args.invocation, locator, options, &mut unsent);
    if !unsent.trim().is_empty() {
        out.line(format!("Not sent: {unsent}"));
    }
    match signals::caught() {
        Some(signal) => out.status = 128 + signal as u8,
        None => outcome?,
    }
    Ok(())
}
