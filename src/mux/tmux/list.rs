//! Every pane of a server, from one call.

use super::capture::CaptureCommand;
use super::client::Tmux;
use super::syntax::{PrintedRecord, Script, Separator};
use super::tag::{MARKER_OPTION, SERVER_ID_OPTION};
use crate::mux::endpoint::{Location, TmuxServer};
use crate::mux::{Detail, Endpoint, Extent, MuxFailure, Pane, PaneId, Placement, Snapshot};

const FIELDS: usize = 18;

/// `before` is lines of commands to run first, and `capture` a pane to capture in the same call.
pub(crate) fn snapshot(
    tmux: &Tmux,
    before: &str,
    detail: Detail,
    capture: Option<(PaneId, Extent)>,
    meanwhile: &dyn Fn(),
) -> Result<Snapshot, MuxFailure> {
    let separator = Separator::new();
    let mut commands = format!("{before}list-panes -a -F '{}'\n", format(&separator, detail));
    let request = capture.map(|(pane, extent)| (pane, CaptureCommand::new(extent)));
    if let Some((pane, request)) = &request {
        commands += &request.commands(*pane);
    }
    // A running server has a pane. Reading an empty answer as "no panes" would unbind every name.
    let has_panes = |printed: &str| separator.is_in(printed);
    let answer = tmux.run(Script { meanwhile, ..Script::reading(commands) }, has_panes);
    match answer.failure {
        None => {}
        Some(MuxFailure::NoServer) => return Ok(Snapshot::default()),
        // A server with no session left says this.
        Some(MuxFailure::Other(said)) if said == "no current target" => {
            return Ok(Snapshot::default());
        }
        Some(MuxFailure::Other(said)) if said.is_empty() => return Err(garbled()),
        Some(failure) => return Err(failure),
    }
    let mut snapshot = Snapshot::default();
    for record in separator.records(&answer.printed).ok_or_else(garbled)? {
        add(&mut snapshot, &record).ok_or_else(garbled)?;
    }
    snapshot.capture = request.and_then(|(_, request)| request.read(&answer.printed)?.pop());
    Ok(snapshot)
}

fn format(separator: &Separator, detail: Detail) -> String {
    let costly = |format| if detail == Detail::Full { format } else { "" };
    let fields: [&str; FIELDS] = [
        "#{pane_id}",
        "#{pane_pid}",
        "#{pid}",
        "#{start_time}",
        "#{socket_path}",
        &format!("#{{{SERVER_ID_OPTION}}}"),
        "#{session_id}",
        "#{session_name}",
        "#{window_id}",
        "#{window_index}",
        "#{window_name}",
        "#{pane_index}",
        "#{pane_dead}",
        "#{pane_title}",
        "#{pane_tty}",
        &format!("#{{{MARKER_OPTION}}}"),
        costly("#{pane_current_path}"),
        costly("#{pane_current_command}"),
    ];
    separator.format(&fields)
}

fn add(snapshot: &mut Snapshot, record: &PrintedRecord<FIELDS>) -> Option<()> {
    let [id, pane_pid, server_pid, server_start, socket, server_id, rest @ ..] = record.fields;
    let [session_id, session, window_id, window, window_name, index, rest @ ..] = rest;
    let [dead, title, tty, marker, cwd, command] = rest;
    let server = TmuxServer {
        socket: record.field(socket),
        pid: server_pid.parse().ok()?,
        start: server_start.parse().ok()?,
    };
    let place = Placement {
        session_id: session_id.into(),
        session: record.field(session),
        window_id: window_id.into(),
        window: window.parse().ok()?,
        window_name: record.field(window_name),
        index: index.parse().ok()?,
    };
    server_id.clone_into(&mut snapshot.server_id);
    snapshot.add(Pane {
        endpoint: Endpoint {
            pane: PaneId::parse(id)?,
            // A pane that runs no command has no pid.
            pane_pid: pane_pid.parse().unwrap_or(0),
            location: Location::Tmux(server),
        },
        places: vec![place],
        dead: dead == "1",
        title: record.field(title),
        tty: tty.into(),
        marker: record.field(marker),
        cwd: record.field(cwd),
        command: record.field(command),
    });
    Some(())
}

fn garbled() -> MuxFailure {
    MuxFailure::Other("its list of panes is not in the form that was asked for".into())
}
