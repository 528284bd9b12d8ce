//! What is on a pane's screen, with proof of which pane it was.

use std::time::Duration;

use super::{CALL_TIME, Endpoint, Failure, PaneId, Separator, Tmux};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Extent {
    /// Plain text: this many lines of history, then the visible screen.
    History(i64),
    /// The visible screen with its colours, for telling a placeholder from a draft.
    Styled,
}

#[derive(Clone, Debug)]
pub struct Capture {
    /// The endpoint as tmux printed it.
    origin: String,
    pub text: String,
    pub title: String,
    pub dead: bool,
    pub cursor_x: usize,
    pub cursor_y: usize,
    pub cursor_visible: bool,
    pub width: usize,
}

impl Capture {
    pub fn is_of(&self, endpoint: &Endpoint) -> bool {
        self.origin == endpoint.printed()
    }
}

pub(super) struct CaptureRequest {
    capture: Extent,
    separator: Separator,
}

impl CaptureRequest {
    pub fn new(capture: Extent) -> CaptureRequest {
        CaptureRequest { capture, separator: Separator::new() }
    }

    /// The pane's details come last: `display` would answer for another pane if this one were
    /// missing, but it does not run once `capture-pane` has failed.
    fn commands(&self, pane: PaneId) -> Vec<String> {
        let extent = match self.capture {
            Extent::History(lines) => format!("-S-{lines}"),
            Extent::Styled => "-e".into(),
        };
        let details =
            ["pane_title", "pane_dead", "cursor_x", "cursor_y", "cursor_flag", "pane_width"];
        let details =
            [&self.separator.0, Endpoint::FORMAT, &self.separator.format(&details)].concat();
        let pane = pane.to_string();
        ["capture-pane", "-p", &extent, "-t", &pane, ";", "display", "-p", "-t", &pane, &details]
            .map(String::from)
            .into()
    }

    /// The same commands, for `source-file`.
    pub fn script_line(&self, pane: PaneId) -> String {
        let quoted = |word: String| if word == ";" { word } else { format!("'{word}'") };
        self.commands(pane).into_iter().map(quoted).collect::<Vec<_>>().join(" ") + "\n"
    }

    pub fn read(&self, printed: &str) -> Vec<Capture> {
        let shot = |(n, (text, fields)): (usize, (&str, [&str; 7]))| {
            let [origin, title, dead, cursor_x, cursor_y, cursor_flag, width] = fields;
            Some(Capture {
                origin: origin.into(),
                // After the first, each begins with the end of the line of details before it.
                text: text.get(n.min(1)..)?.into(),
                title: title.into(),
                dead: dead == "1",
                cursor_x: cursor_x.parse().ok()?,
                cursor_y: cursor_y.parse().ok()?,
                cursor_visible: cursor_flag == "1",
                width: width.parse().ok()?,
            })
        };
        self.separator.records(printed).enumerate().filter_map(shot).collect()
    }
}

impl Tmux {
    /// `None` if the pane is gone, or is no longer the same one.
    pub fn capture(&self, pane: &Endpoint, capture: Extent) -> Result<Option<Capture>, Failure> {
        Ok(self.capture_all(&[pane], capture)?.pop().flatten())
    }

    /// One call however many panes there are; the answers are in their order.
    pub fn capture_all(
        &self,
        panes: &[&Endpoint],
        capture: Extent,
    ) -> Result<Vec<Option<Capture>>, Failure> {
        let request = CaptureRequest::new(capture);
        let answer = match panes {
            [] => return Ok(Vec::new()),
            [pane] => {
                let words = request.commands(pane.pane);
                let call = self.start(&words.iter().map(String::as_str).collect::<Vec<_>>())?;
                call.finish(b"", CALL_TIME)?
            }
            // As arguments, a few hundred captures would be too long a command.
            _ => {
                let script: String = panes.iter().map(|it| request.script_line(it.pane)).collect();
                let time = CALL_TIME + Duration::from_millis(10 * panes.len() as u64);
                self.start(&["source-file", "-"])?.finish(script.as_bytes(), time)?
            }
        };
        match answer.failure {
            None | Some(Failure::NoServer) => {}
            Some(Failure::Other(what)) if what.contains("can't find") => {}
            Some(Failure::Other(what)) if what == "no current target" => {}
            Some(failure) => return Err(failure),
        }
        let mut shots: std::collections::BTreeMap<String, Capture> =
            request.read(&answer.printed).into_iter().map(|it| (it.origin.clone(), it)).collect();
        Ok(panes.iter().map(|pane| shots.remove(&pane.printed())).collect())
    }
}
