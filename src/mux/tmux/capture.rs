//! Capturing panes, any number in one call.

use std::collections::BTreeMap;
use std::time::Duration;

use super::client::Tmux;
use super::syntax::{PROOF_FORMAT, PrintedRecord, Script, Separator};
use crate::mux::{Capture, Endpoint, Extent, MuxFailure, PaneId};

/// The cursor and screen modes. A dialog, an exit or a person's key changes them, and a write can
/// compare them at no cost.
pub(crate) const STAMP_FORMAT: &str = "#{cursor_x} #{cursor_y} #{cursor_flag} #{alternate_on}";

const FIELDS: usize = 7;

pub(crate) struct CaptureCommand {
    extent: Extent,
    separator: Separator,
}

impl CaptureCommand {
    pub(crate) fn new(extent: Extent) -> CaptureCommand {
        CaptureCommand { extent, separator: Separator::new() }
    }

    /// The stamp comes before the text, so that a hook which blocks between the two cannot make an
    /// old screen look current.
    pub(crate) fn commands(&self, pane: PaneId) -> String {
        let extent = match self.extent {
            Extent::History(lines) => format!("-S-{lines}"),
            Extent::Styled => "-e".into(),
        };
        let asked_for = pane.number().to_string();
        let fields: [&str; FIELDS] = [
            &asked_for,
            PROOF_FORMAT,
            STAMP_FORMAT,
            "#{pane_title}",
            "#{pane_dead}",
            "#{pane_width}",
            "#{pane_in_mode}",
        ];
        let details = self.separator.format(&fields);
        format!("display -p -t {pane} '{details}' ; capture-pane -p {extent} -t {pane}\n")
    }

    /// `None` if what was printed is not what was asked for.
    pub(crate) fn read(&self, printed: &str) -> Option<Vec<Capture>> {
        // For a pane that is missing, `display` answers for another and `capture-pane` fails.
        let was_found = |record: &&PrintedRecord<FIELDS>| {
            let [asked_for, origin, ..] = record.fields;
            origin.starts_with(&format!("%{asked_for}.")) && !record.after.is_empty()
        };
        self.separator.records(printed)?.iter().filter(was_found).map(capture).collect()
    }
}

fn capture(record: &PrintedRecord<FIELDS>) -> Option<Capture> {
    let [_, origin, stamp, title, dead, width, in_mode] = record.fields;
    let mut cursor = stamp.split(' ');
    Some(Capture {
        origin: origin.into(),
        stamp: stamp.into(),
        in_mode: in_mode != "0",
        text: record.after.into(),
        title: record.field(title),
        dead: dead == "1",
        is_plain: false,
        cursor_x: cursor.next()?.parse().ok()?,
        cursor_y: cursor.next()?.parse().ok()?,
        cursor_visible: cursor.next()? == "1",
        width: width.parse().ok()?,
        input: None,
    })
}

pub(crate) fn all(
    tmux: &Tmux,
    panes: &[&Endpoint],
    extent: Extent,
    meanwhile: &dyn Fn(),
) -> Result<Vec<Option<Capture>>, MuxFailure> {
    if panes.is_empty() {
        return Ok(Vec::new());
    }
    let request = CaptureCommand::new(extent);
    let mut script =
        Script::reading(panes.iter().map(|pane| request.commands(pane.pane)).collect());
    script.time += Duration::from_millis(10 * panes.len() as u64);
    let answer = tmux.run(Script { meanwhile, ..script }, |_| true);
    let captures = match answer.failure {
        None => request.read(&answer.printed),
        Some(MuxFailure::NoServer) => Some(Vec::new()),
        Some(failure) => return Err(failure),
    };
    let garbled = || MuxFailure::Other("its capture is not in the form that was asked for".into());
    let mut by_pane = BTreeMap::new();
    by_pane.extend(
        captures.ok_or_else(garbled)?.into_iter().map(|capture| (capture.origin.clone(), capture)),
    );
    Ok(panes.iter().map(|pane| by_pane.remove(&pane.proof())).collect())
}
