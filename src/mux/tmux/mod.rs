//! tmux, run directly and always with a deadline.
//!
//! tmux is never asked to resolve a target, since it answers for the active pane when one is
//! missing. Commands name panes by id, and whatever writes checks the whole endpoint first.

mod announce;
mod capture;
mod client;
mod list;
mod script;
mod steps;
mod syntax;
mod tag;
mod version;
mod window;
mod write;

use std::path::Path;

pub(super) use client::Tmux;
pub(super) use version::version;

use super::{
    Buffer, Capture, Detail, Endpoint, Extent, Failure, Multiplexer, PaneId, Snapshot, Tag, Write,
    Written,
};

impl Multiplexer for Tmux {
    fn connect(&self) {
        self.start_early();
    }

    fn expect_last_call(&self) {
        client::expect_last_call();
    }

    fn snapshot(&self, detail: Detail) -> Result<Snapshot, Failure> {
        list::snapshot(self, "", detail, None)
    }

    fn snapshot_and_capture(
        &self,
        detail: Detail,
        extent: Extent,
        guess: &mut dyn FnMut() -> Option<PaneId>,
    ) -> Result<Snapshot, Failure> {
        self.start_early();
        list::snapshot(self, "", detail, guess().map(|pane| (pane, extent)))
    }

    fn capture_all(
        &self,
        panes: &[&Endpoint],
        extent: Extent,
    ) -> Result<Vec<Option<Capture>>, Failure> {
        capture::all(self, panes, extent)
    }

    fn write(&self, write: &Write) -> Written {
        write::guarded(self, write)
    }

    fn discard(&self, buffer: &Buffer) {
        write::discard(self, buffer);
    }

    fn open_window(&self, session: &str, cwd: &Path, argv: &[String]) -> Result<PaneId, Failure> {
        window::open(self, session, cwd, argv)
    }

    fn tag(&self, tags: &[Tag]) -> Result<Snapshot, Failure> {
        list::snapshot(self, &tag::commands(tags), Detail::Basic, None)
    }

    fn flash(&self, pane: &Endpoint) -> Result<(), Failure> {
        announce::flash(self, pane.pane)
    }

    fn notify(&self, _pane: &Endpoint, title: &str, body: &str) -> Result<(), Failure> {
        announce::notify(self, &format!("{title}: {body}"))
    }
}
