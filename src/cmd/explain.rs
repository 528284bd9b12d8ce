//! `panes TARGET --explain`: the evidence for a pane's agent and state.

use crate::agent::{Occupant, user};
use crate::error::Result;
use crate::json::{Json, Object};
use crate::mux::{self, Extent, Pane};
use crate::object;
use crate::output::Output;
use crate::peer::record;
use crate::peer::status::{Observer, PaneStatus};
use crate::store::Home;
use crate::sys::process_table;
use crate::text::sanitize;

/// The status, and the evidence from the same look.
pub(crate) fn gather(home: &Home, pane: &Pane) -> Result<(PaneStatus, Object)> {
    let endpoint = &pane.endpoint;
    let capture = mux::of(endpoint).capture(endpoint, Extent::Styled)?;
    let mut observer = Observer::new(home, endpoint);
    let status = observer.status(capture.clone());
    let (foreground, capture) = (observer.foreground(), capture.unwrap_or_default());
    let notes = record::notes(home, endpoint);
    let found_by = match (status.agent, foreground.occupant) {
        (None, _) => None,
        (Some(_), Occupant::Agent(_)) => Some("process"),
        (Some(_), _) => Some("screen"),
    };
    let spec = status.agent.map(|agent| {
        let file = user::files_read().iter().find(|spec_file| spec_file.name == agent.name);
        file.map_or("built in".into(), |spec_file| spec_file.path.display().to_string())
    });
    let is_hidden = foreground.occupant == Occupant::Hidden;
    let first = if is_hidden { None } else { process_table::get(endpoint.pane_pid()) };
    let processes = first
        .into_iter()
        .flat_map(process_table::foreground)
        // Later arguments may hold a prompt or a key, and this output is meant to be passed on.
        .map(|process| {
            process_table::argv(process.pid).into_iter().take(2).collect::<Vec<_>>().join(" ")
        });
    let published = status.process.and_then(|it| it.published()).and_then(|it| it.state);
    let shown = if capture.cursor_visible { "shown" } else { "hidden" };
    let evidence = object! {
        "reason": &status.reason,
        "foundBy": found_by,
        "spec": spec,
        "pid": status.process.map(|process| i64::from(process.pid)),
        "processes": Json::array(processes),
        "wrapper": foreground.wrapper.as_deref(),
        "lastAgent": notes.agent.map(|it| it.name),
        "published": published,
        "title": &capture.title,
        "input": foreground.input_mode().map(|it| it.words()),
        "cursor": format!("row {}, column {}, {shown}", capture.cursor_y + 1, capture.cursor_x + 1),
        "composer": status.composer.as_deref(),
        "question": status.question.as_deref(),
        "screen": &capture.text,
    };
    Ok((status, evidence))
}

/// Prints one line for each fact. The screen is left to `check`.
pub(crate) fn print(evidence: &Object, out: &mut Output) {
    out.line("");
    for (key, value) in evidence.iter().filter(|(key, _)| *key != "screen") {
        let text = match value {
            Json::Null => "none".into(),
            Json::String(text) if key != "composer" => text.clone(),
            other => other.compact(),
        };
        out.line(format!("{key:<10} {}", sanitize::line(&text)));
    }
}
