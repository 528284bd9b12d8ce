//! What a multiplexer can do: list, capture, write, open and tag panes.

use std::ffi::{OsStr, OsString};
use std::path::Path;

use super::capture::{Capture, Extent};
use super::endpoint::{Endpoint, PaneId};
use super::failure::MuxFailure;
use super::snapshot::{Detail, Snapshot};
use super::write::{Buffer, Write, Written};

/// A label that a multiplexer keeps for us.
#[derive(Clone, Copy)]
pub enum Tag<'a> {
    /// The server's id. One that is already set stays.
    ServerId(&'a str),
    /// What ties a pane to an identity; `None` removes it.
    Marker(&'a Endpoint, Option<&'a str>),
    /// A pane's name, for the user's own formats; `None` removes it.
    Name(&'a Endpoint, Option<&'a str>),
    Title(&'a Endpoint, &'a str),
}

/// A pane to open, with no shell between it and its program.
pub struct NewPane<'a> {
    pub(crate) position: Position<'a>,
    /// The name of a new window.
    pub(crate) name: Option<&'a str>,
    pub(crate) cwd: &'a Path,
    pub(crate) variables: &'a [(&'a str, &'a OsStr)],
    /// Two words or more, since tmux gives a lone one to a shell.
    pub(crate) argv: &'a [OsString],
}

#[derive(Clone, Copy)]
pub(crate) enum Position<'a> {
    /// A window at the end of the session with this id.
    Window(&'a str),
    /// A half of this pane.
    Beside(&'a Endpoint),
    /// A detached session with this name, and a server for it if none is running.
    Session(&'a str),
}

pub trait Multiplexer {
    /// Starts what the next call needs, so that the caller can do other work meanwhile.
    fn connect(&self) {}

    /// Says that no call is expected after the next, so that whatever serves it can end with it.
    fn expect_last_call(&self) {}

    /// Lets whatever served the calls so far end, while the caller does other work.
    fn disconnect(&self) {}

    fn snapshot(&self, detail: Detail) -> Result<Snapshot, MuxFailure>;

    /// A snapshot, with a capture of that pane if the same call can give one. `meanwhile` may be
    /// called while the multiplexer is at work, and more than once.
    fn snapshot_while(
        &self,
        detail: Detail,
        _capture: Option<(PaneId, Extent)>,
        _meanwhile: &dyn Fn(),
    ) -> Result<Snapshot, MuxFailure> {
        self.snapshot(detail)
    }

    /// Captures the panes, in order. A pane that is gone or was replaced gives `None`.
    fn capture_all(
        &self,
        panes: &[&Endpoint],
        extent: Extent,
    ) -> Result<Vec<Option<Capture>>, MuxFailure>;

    /// As `capture_all`, and may call `meanwhile` while the multiplexer is at work.
    fn capture_all_while(
        &self,
        panes: &[&Endpoint],
        extent: Extent,
        _meanwhile: &dyn Fn(),
    ) -> Result<Vec<Option<Capture>>, MuxFailure> {
        self.capture_all(panes, extent)
    }

    fn capture(&self, pane: &Endpoint, extent: Extent) -> Result<Option<Capture>, MuxFailure> {
        Ok(self.capture_all(&[pane], extent)?.pop().flatten())
    }

    fn write(&self, write: &Write) -> Written;

    /// Removes the buffer that a writer which died may have left behind.
    fn discard(&self, _buffer: &Buffer) {}

    /// Set where a write that was reported as done can lose a part. Such a multiplexer takes one
    /// line of at most this many bytes, and only the screen proves that it arrived.
    fn lossy_line_limit(&self) -> Option<usize> {
        None
    }

    /// Opens a pane for a program, and leaves the focus where it is.
    fn open(&self, _pane: &NewPane) -> Result<PaneId, MuxFailure> {
        Err(MuxFailure::Unsupported("open a pane"))
    }

    /// Closes the pane, if it is still the same one.
    fn close(&self, _pane: &Endpoint) -> Result<(), MuxFailure> {
        Err(MuxFailure::Unsupported("close a pane"))
    }

    /// Whether the pane stays when its program ends, or does as the user's settings say.
    fn keep_after_exit(&self, _pane: &Endpoint, _keep: bool) -> Result<(), MuxFailure> {
        Err(MuxFailure::Unsupported("keep a pane open"))
    }

    /// Turns off any terminal mode that a program has left on at its end.
    fn reset_modes(&self, _pane: &Endpoint) -> Result<(), MuxFailure> {
        Ok(())
    }

    /// Sets the tags, then takes a snapshot to verify them by.
    fn tag(&self, _tags: &[Tag]) -> Result<Snapshot, MuxFailure> {
        Err(MuxFailure::Unsupported("name a pane"))
    }

    /// Whether no window shows the pane, in a multiplexer where such a pane takes no input.
    fn is_hidden(&self, _pane: &Endpoint) -> Result<bool, MuxFailure> {
        Ok(false)
    }

    /// Takes the user to the pane, if it is still the same one.
    fn focus(&self, _pane: &Endpoint) -> Result<(), MuxFailure> {
        Err(MuxFailure::Unsupported("go to a pane"))
    }

    /// The pane that the user is looking at, if a user is attached.
    fn focused(&self) -> Result<Option<PaneId>, MuxFailure> {
        Ok(None)
    }

    /// Draws the user's eye to the pane.
    fn flash(&self, pane: &Endpoint) -> Result<(), MuxFailure>;

    /// Shows the user a message about the pane.
    fn notify(&self, pane: &Endpoint, title: &str, body: &str) -> Result<(), MuxFailure>;
}
