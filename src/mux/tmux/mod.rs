//! tmux, run directly and always with a deadline.
//!
//! tmux is never asked to resolve a target, since it answers for the active pane when one is
//! missing. Commands name panes by id, and whatever writes checks the whole endpoint first.

mod attention;
mod capture;
mod client;
mod list;
mod steps;
mod syntax;
mod tag;
mod window;
mod write;

use std::process::Command;

pub(super) use client::{Tmux, socket_in};
pub(crate) use window::plain_name;

use super::{
    Buffer, Capture, Detail, Endpoint, Extent, Multiplexer, MuxFailure, NewPane, PaneId, Snapshot,
    Tag, Write, Written,
};
use crate::sys::clock::Deadline;
use crate::sys::spawn;
use crate::text::parse_digits;
use syntax::{MAX_OUTPUT_BYTES, READ_TIME};

impl Multiplexer for Tmux {
    fn connect(&self) {
        self.start_early();
    }

    fn expect_last_call(&self) {
        client::expect_last_call();
    }

    fn disconnect(&self) {
        client::disconnect();
    }

    fn snapshot(&self, detail: Detail) -> Result<Snapshot, MuxFailure> {
        list::snapshot(self, "", detail, None, &|| {})
    }

    fn snapshot_while(
        &self,
        detail: Detail,
        capture: Option<(PaneId, Extent)>,
        meanwhile: &dyn Fn(),
    ) -> Result<Snapshot, MuxFailure> {
        list::snapshot(self, "", detail, capture, meanwhile)
    }

    fn capture_all(
        &self,
        panes: &[&Endpoint],
        extent: Extent,
    ) -> Result<Vec<Option<Capture>>, MuxFailure> {
        capture::all(self, panes, extent, &|| {})
    }

    fn capture_all_while(
        &self,
        panes: &[&Endpoint],
        extent: Extent,
        meanwhile: &dyn Fn(),
    ) -> Result<Vec<Option<Capture>>, MuxFailure> {
        capture::all(self, panes, extent, meanwhile)
    }

    fn write(&self, write: &Write) -> Written {
        write::guarded(self, write)
    }

    fn discard(&self, buffer: &Buffer) {
        write::discard(self, buffer);
    }

    fn open(&self, pane: &NewPane) -> Result<PaneId, MuxFailure> {
        window::open(self, pane)
    }

    fn close(&self, pane: &Endpoint) -> Result<(), MuxFailure> {
        window::close(self, pane)
    }

    fn keep_after_exit(&self, pane: &Endpoint, keep: bool) -> Result<(), MuxFailure> {
        window::keep_after_exit(self, pane, keep)
    }

    fn reset_modes(&self, pane: &Endpoint) -> Result<(), MuxFailure> {
        window::reset_modes(self, pane)
    }

    fn tag(&self, tags: &[Tag]) -> Result<Snapshot, MuxFailure> {
        list::snapshot(self, &tag::commands(tags), Detail::Basic, None, &|| {})
    }

    fn focus(&self, pane: &Endpoint) -> Result<(), MuxFailure> {
        attention::focus(self, pane)
    }

    fn focused(&self) -> Result<Option<PaneId>, MuxFailure> {
        attention::focused(self)
    }

    fn flash(&self, pane: &Endpoint) -> Result<(), MuxFailure> {
        attention::flash(self, pane.pane)
    }

    fn notify(&self, _pane: &Endpoint, title: &str, body: &str) -> Result<(), MuxFailure> {
        attention::notify(self, &format!("{title}: {body}"))
    }
}

const OLDEST_VERSION: (u32, u32) = (3, 2);

/// The installed version, and whether it is supported. One without a number is taken to be new.
pub(crate) fn version() -> Result<(String, bool), MuxFailure> {
    let client = spawn::start(Command::new("tmux").arg("-V"))?;
    let finished = client.finish(b"", MAX_OUTPUT_BYTES, Deadline::after(READ_TIME))?;
    if !finished.success {
        return Err(MuxFailure::from_complaint(&String::from_utf8_lossy(&finished.stderr)));
    }
    let version = String::from_utf8_lossy(&finished.stdout).trim().to_owned();
    let mut numbers = version.split(|c: char| !c.is_ascii_digit()).filter_map(parse_digits);
    let is_supported = match (numbers.next(), numbers.next()) {
        (Some(major), Some(minor)) => (major, minor) >= OLDEST_VERSION,
        _ => true,
    };
    Ok((version, is_supported))
}
