//! cmux's terminal surfaces, from its JSON. Fields come and go between versions, so few are required.

use std::path::Path;

use crate::json::Json;
use crate::mux::{Endpoint, Pane, PaneId, Placement, Snapshot};
use crate::sys::process_table::{self, ProcessEnvironment};
use crate::text::parse_digits;

/// `None` unless every surface can be read: one that was skipped would look closed.
pub(crate) fn snapshot(tree: &Json) -> Option<Snapshot> {
    let mut panes = Vec::new();
    for workspace in
        tree.get("windows")?.as_array()?.iter().flat_map(|window| items(window, "workspaces"))
    {
        for surface in items(workspace, "panes").iter().flat_map(|pane| items(pane, "surfaces")) {
            let pane = pane(workspace, surface)?;
            if text(surface, "type") == Some("terminal") {
                panes.push(pane);
            }
        }
    }
    let ttys: Vec<String> = panes.iter().map(|pane| pane.tty.clone()).collect();
    let mut snapshot = Snapshot::default();
    for mut pane in panes {
        let is_shared = ttys.iter().filter(|tty| **tty == pane.tty).count() > 1;
        pane.endpoint.pane_pid = first_process(&pane, is_shared).unwrap_or(0);
        snapshot.add(pane);
    }
    Some(snapshot)
}

fn pane(workspace: &Json, surface: &Json) -> Option<Pane> {
    let workspace_id = text(workspace, "id")?;
    let mut endpoint = Endpoint::of_surface(workspace_id, text(surface, "id")?)?;
    let number = text(surface, "ref")
        .and_then(|reference| parse_digits(reference.strip_prefix("surface:")?));
    if let Some(number) = number {
        endpoint.pane = PaneId::Surface(number);
    }
    let place = Placement {
        session_id: workspace_id.into(),
        session: text(workspace, "ref").unwrap_or(workspace_id).into(),
        ..Placement::default()
    };
    let tty = text(surface, "tty").map(|name| Path::new("/dev").join(name)).unwrap_or_default();
    Some(Pane {
        endpoint,
        places: vec![place],
        dead: false,
        title: text(surface, "title").unwrap_or_default().into(),
        tty: tty.to_string_lossy().into_owned(),
        marker: String::new(),
        cwd: String::new(),
        command: String::new(),
    })
}

/// cmux can report a terminal device that has since gone to another surface. The processes on it
/// say whose it is; where they do not, it counts only if no other surface claims it.
fn first_process(pane: &Pane, is_shared: bool) -> Option<i32> {
    let first = process_table::first_on_terminal(Path::new(&pane.tty))?;
    let owner = process_table::foreground(first.clone())
        .find_map(|process| ProcessEnvironment::of(process.pid)?.get("CMUX_SURFACE_ID"));
    let is_ours = match owner {
        Some(owner) => owner.eq_ignore_ascii_case(pane.endpoint.key()),
        None => !is_shared,
    };
    is_ours.then_some(first.pid)
}

/// The UUIDs of the surfaces that no window shows, or whose terminal never started.
pub(crate) fn hidden(health: &Json) -> Option<Vec<&str>> {
    let surfaces = health.get("surfaces")?.as_array()?.iter();
    let hidden =
        surfaces.filter(|surface| surface.get("in_window").and_then(Json::as_bool) == Some(false));
    hidden.map(|surface| text(surface, "id")).collect()
}

fn items<'a>(parent: &'a Json, key: &str) -> &'a [Json] {
    parent.get(key).and_then(Json::as_array).unwrap_or_default()
}

fn text<'a>(parent: &'a Json, key: &str) -> Option<&'a str> {
    parent.get(key)?.as_str().filter(|text| !text.is_empty())
}
