//! Finds out whether a program that a shell has started reads its terminal. What a `sleep` or a
//! `make` leaves unread, the shell reads afterwards and runs.
//!
//! The message's first character goes ahead, with no line feed, so that no shell could run it.

use std::path::Path;
use std::time::{Duration, Instant};

use super::observe::{Observation, PaneView, REACHES_TERMINAL_IN, pause_since};
use crate::error::{Error, Result};
use crate::mux::{Buffer, PaneInput, Write, Written};
use crate::program::TMT;
use crate::send::outcome::{AGENT_BUSY, NOT_AT_AGENT, refused};
use crate::sys::clock::Deadline;
use crate::sys::terminal;

const READS_WITHIN: Duration = Duration::from_secs(1);
/// The time for a wrapper such as `script` to pass on what it has read.
const RELAYED_IN: Duration = Duration::from_millis(200);

/// Gives the rest of the text, once the program has read its first character. `None` where nothing
/// was typed, since there is no need to.
pub(super) fn send_ahead<'t>(
    view: &mut PaneView,
    seen: &Observation,
    binding: Option<&str>,
    text: &'t str,
) -> Result<Option<&'t str>> {
    let mut rest = text.chars();
    let Some(first) = rest.next() else { return Ok(None) };
    if seen.status.agent.is_some() || seen.capture.is_plain || rest.as_str().is_empty() {
        return Ok(None);
    }
    let Some(devices) = view.lent_terminals() else { return Ok(None) };
    if !devices.iter().all(|device| is_read(view, device)) {
        return Err(not_reading(view));
    }
    let (pane, line) = (view.pane, format!("{first}\n"));
    let input = if first == '\n' { PaneInput::Keys("\n") } else { PaneInput::Unfinished(&line) };
    match view.mux.write(&Write { pane, binding, input, buffer: &Buffer::unique(), seen: None }) {
        Written::Done => {}
        Written::Changed => return Err(AGENT_BUSY.error("The pane changed. Nothing was sent.")),
        Written::Refused(refusal) => return Err(refused(pane.pane(), refusal)),
        Written::Unsent(failure) | Written::Uncertain(failure) => return Err(failure.into()),
    }
    // Once the multiplexer has answered again, it has passed the character on.
    view.look()?;
    for (depth, device) in devices.iter().enumerate() {
        view.sleep(Deadline::after(if depth == 0 { REACHES_TERMINAL_IN } else { RELAYED_IN }));
        if !is_read(view, device) {
            terminal::discard_input(device);
            return Err(not_reading(view));
        }
    }
    Ok(Some(rest.as_str()))
}

/// Whether the program takes all the input that is waiting for it.
fn is_read(view: &PaneView, device: &Path) -> bool {
    let start = Instant::now();
    while terminal::has_unread_input(device) {
        if start.elapsed() > READS_WITHIN {
            return false;
        }
        view.sleep(pause_since(start));
    }
    true
}

fn not_reading(view: &PaneView) -> Error {
    let error = NOT_AT_AGENT.error(format!(
        "The program in pane {} is not reading its terminal, so its shell would run the message. \
         Nothing was sent.",
        view.pane.pane()
    ));
    error.suggest(format!("Try again when it waits for input, or use `{TMT} type`."))
}
