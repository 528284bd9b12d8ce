//! One write into a pane, and how it ended.

use super::capture::Capture;
use super::endpoint::Endpoint;
use super::failure::MuxFailure;

/// Where a message is going.
#[derive(Clone, Debug)]
pub struct Recipient {
    pub(crate) endpoint: Endpoint,
    /// The id of the binding that the pane must still have at the paste.
    pub(crate) binding: Option<String>,
}

#[derive(Clone, Copy)]
pub struct Write<'a> {
    pub(crate) pane: &'a Endpoint,
    /// The id of a binding that the pane must still have.
    pub(crate) binding: Option<&'a str>,
    pub(crate) input: PaneInput<'a>,
    pub(crate) buffer: &'a Buffer,
    /// The capture that allowed this write. It is refused if the cursor has moved since.
    pub(crate) seen: Option<&'a Capture>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum PaneInput<'a> {
    /// A bracketed paste.
    Paste(&'a str),
    /// A paste without the brackets, as if the text were typed.
    Keys(&'a str),
    /// With Ctrl-D in place of its final line feed, so that a program that reads whole lines can
    /// read it now.
    Unfinished(&'a str),
    Enter,
    Escape,
}

/// The name under which the multiplexer holds a delivery's text. No other delivery has it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Buffer(String);

impl Buffer {
    pub(crate) fn unique() -> Buffer {
        Buffer(format!("tmt-{}", crate::sys::random::hex::<6>()))
    }

    pub(crate) fn parse(name: &str) -> Option<Buffer> {
        let digits = name.strip_prefix("tmt-")?;
        digits.bytes().all(|byte| byte.is_ascii_hexdigit()).then(|| Buffer(name.to_owned()))
    }

    pub(crate) fn name(&self) -> &str {
        &self.0
    }
}

pub enum Written {
    Done,
    /// Nothing was typed, because the pane is no longer as it was seen. Look again.
    Changed,
    Refused(WriteRefusal),
    /// Nothing was typed: the multiplexer was never reached, or it turned the write down.
    Unsent(MuxFailure),
    /// Something may have been typed, or may yet be.
    Uncertain(MuxFailure),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WriteRefusal {
    /// Closed, respawned, or on a server that has restarted.
    Gone,
    Dead,
    InputOff,
    /// The pane no longer has the name that it was addressed by.
    Rebound,
}
