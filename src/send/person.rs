//! Answers to a person. A `tell` says to answer to the pane that it came from; where that is a
//! person's shell, typing the answer would run it. It is written to their terminal instead.

use std::fs::OpenOptions;
use std::os::fd::AsFd;
use std::os::unix::fs::OpenOptionsExt;

use super::entry::{EntryCause, EntryReason, EntryState, Route};
use super::message::{Message, Person};
use super::outbox;
use super::typing::Submit;
use crate::agent::{self, Occupant};
use crate::error::Result;
use crate::mux::{Endpoint, Pane, Recipient};
use crate::store::Store;
use crate::sys::clock::{Deadline, now_ms};
use crate::sys::poll::{self, Watch};
use crate::sys::process_table;
use crate::text::sanitize;

/// A terminal gets this much of an answer, and this long to take it.
const MAX_SHOWN_CHARS: usize = 16_000;
const SHOW_WITHIN_MS: u64 = 1000;

impl Person<'_> {
    /// The person who is calling from this pane. `None` where the pane has an agent, or may have
    /// one.
    pub(crate) fn calling_from(pane: &Endpoint) -> Option<Person<'_>> {
        let is_direct = match agent::in_pane(pane.pane_pid()) {
            Occupant::Shell => true,
            Occupant::Other => is_shells_job(),
            Occupant::Agent(_) | Occupant::Hidden => return None,
        };
        Some(Person { pane, is_direct })
    }
}

/// A shell with job control gives the terminal to each command, in a group of its own.
fn is_shells_job() -> bool {
    let own = process_table::get(std::process::id() as i32);
    let shell = own.as_ref().and_then(|process| process_table::get(process.parent));
    let (Some(own), Some(shell)) = (own, shell) else { return false };
    own.foreground_group == Some(own.group)
        && shell.group != own.group
        && shell.foreground_group == own.foreground_group
}

/// Whether a message from one pane to the other answers a person who wrote from their shell.
pub(crate) fn is_answered(store: &Store, from: &Endpoint, to: &Endpoint) -> Result<bool> {
    let occupant = agent::in_pane(to.pane_pid());
    if occupant.agent().is_some() {
        return Ok(false);
    }
    let is_at_shell = occupant == Occupant::Shell;
    let sql = "SELECT 1 FROM queue WHERE person = ? AND endpoint = ? AND (is_direct OR ?)";
    store.read_any(|tx| Ok(tx.value::<i64>(sql, &[to, from, &is_at_shell])?.is_some()))
}

/// Keeps the answer, and then shows it. Gives whether the terminal took it.
pub(crate) fn show(store: &Store, pane: &Pane, message: &Message) -> Result<bool> {
    let text = &message.text;
    store.write(|tx| {
        let to = Recipient { endpoint: pane.endpoint.clone(), binding: None };
        let route = Route::to_pane(&to, None, Submit::Never);
        let mut entry = outbox::insert_in_flight(tx, route, message, now_ms())?;
        entry.advance(
            tx,
            EntryState::Delivered,
            Some(EntryReason::Known(EntryCause::ShownToPerson)),
            now_ms(),
        )
    })?;
    let mut shown: String = sanitize::lines(text).chars().take(MAX_SHOWN_CHARS).collect();
    if text.chars().count() > MAX_SHOWN_CHARS {
        shown.push('…');
    }
    // A line editor leaves the terminal in raw mode, where a newline does not return the cursor.
    let lines = format!("\n{shown}\n").replace('\n', "\r\n");
    Ok(write_to_terminal(&pane.tty, lines.as_bytes()).is_ok())
}

fn write_to_terminal(device: &str, mut bytes: &[u8]) -> std::io::Result<()> {
    use std::io::{ErrorKind, Write};
    let flags = libc::O_NOCTTY | libc::O_NONBLOCK;
    let mut terminal = OpenOptions::new().write(true).custom_flags(flags).open(device)?;
    let deadline = Deadline::after_ms(SHOW_WITHIN_MS);
    while !bytes.is_empty() {
        match terminal.write(bytes) {
            Ok(count) => bytes = &bytes[count..],
            Err(error) if error.kind() == ErrorKind::WouldBlock => {
                let watch = [Watch::Write(terminal.as_fd())];
                poll::wait_through_signals(&watch, deadline)?.ok_or(error)?;
            }
            Err(error) => return Err(error),
        }
    }
    Ok(())
}
