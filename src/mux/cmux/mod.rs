//! cmux, through its command-line program. It calls a pane a surface.
//!
//! A surface is always addressed by its UUID together with its workspace's. cmux gives a call with
//! no target, and in some versions one with an unknown ref, to whatever is focused.

mod call;
mod input;
mod tree;

use super::{Capture, Detail, Endpoint, Extent, Multiplexer, MuxFailure, Snapshot, Write, Written};
use crate::json::Json;
use call::{CallError, addressed, ask, run, unreadable};

/// The longest line that cmux is known to deliver whole.
const LONGEST_LINE: usize = 1000;

/// The application that this process's environment leads to.
pub(super) struct Cmux;

impl Multiplexer for Cmux {
    fn snapshot(&self, _: Detail) -> Result<Snapshot, MuxFailure> {
        tree::snapshot(&ask(&["tree", "--all"])?).ok_or_else(|| unreadable("tree"))
    }

    fn capture_all(
        &self,
        panes: &[&Endpoint],
        _: Extent,
    ) -> Result<Vec<Option<Capture>>, MuxFailure> {
        panes.iter().map(|pane| capture(pane)).collect()
    }

    fn write(&self, write: &Write) -> Written {
        input::write(write.pane, write.input)
    }

    fn lossy_line_limit(&self) -> Option<usize> {
        Some(LONGEST_LINE)
    }

    fn is_hidden(&self, pane: &Endpoint) -> Result<bool, MuxFailure> {
        let health = ask(&["surface-health", "--workspace", call::uuids(pane).0])?;
        let hidden = tree::hidden(&health).ok_or_else(|| unreadable("surface-health"))?;
        Ok(hidden.iter().any(|uuid| uuid.eq_ignore_ascii_case(&pane.key())))
    }

    fn flash(&self, pane: &Endpoint) -> Result<(), MuxFailure> {
        Ok(run(&addressed("trigger-flash", pane, &[]), "").map(drop)?)
    }

    fn notify(&self, pane: &Endpoint, title: &str, body: &str) -> Result<(), MuxFailure> {
        Ok(run(&addressed("notify", pane, &["--title", title, "--body", body]), "").map(drop)?)
    }
}

fn capture(pane: &Endpoint) -> Result<Option<Capture>, MuxFailure> {
    let printed = match run(&addressed("read-screen", pane, &[]), "") {
        Err(CallError::Said(said)) if said.starts_with("not_found:") => return Ok(None),
        printed => printed?,
    };
    let screen = Json::parse(&printed).unwrap_or(Json::Null);
    let text =
        screen.get("text").and_then(Json::as_str).ok_or_else(|| unreadable("read-screen"))?;
    Ok(Some(Capture {
        origin: pane.proof(),
        text: text.into(),
        is_plain: true,
        input: input::state(pane),
        ..Capture::default()
    }))
}
