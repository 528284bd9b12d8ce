//! Opening a pane for a program, with no shell between, and closing it.

use std::os::unix::ffi::OsStrExt;

use super::client::Tmux;
use super::syntax::{MAX_OUTPUT_BYTES, is_pane, quoted, quoted_path};
use crate::mux::{Endpoint, MuxFailure, NewPane, PaneId, Position};
use crate::sys::clock::Deadline;
use crate::sys::spawn;

/// A new server first reads the user's configuration, plug-ins and all.
const SERVER_START_MS: u64 = 30_000;
/// A pane at least this wide is split into a left and a right half.
const WIDE: usize = 160;
/// The size of a session that nobody has attached to. Agents fold their screens at tmux's 80 by 24.
const DETACHED_SIZE: &str = "-x 200 -y 50";

pub(crate) fn open(tmux: &Tmux, pane: &NewPane) -> Result<PaneId, MuxFailure> {
    let mut tail =
        format!("-d -P -F '#{{pane_id}}' -c {}", quoted_path(pane.cwd.as_os_str().as_bytes()));
    for (name, value) in pane.variables {
        tail += &format!(" -e {}", quoted([name.as_bytes(), b"=", value.as_bytes()].concat()));
    }
    tail += " --";
    for word in pane.argv {
        tail += &format!(" {}", quoted(word.as_bytes()));
    }
    let name = pane.name.map(|name| format!("-n {}", quoted(plain_name(name)))).unwrap_or_default();
    let printed = match pane.position {
        Position::Window(session) => {
            let end = quoted(format!("{session}:{{end}}"));
            tmux.change(&format!("new-window -a -t {end} {name} {tail}"))?
        }
        Position::Beside(other) => {
            let id = other.pane;
            let split = format!(
                "if-shell -F -t {id} '#{{e|>=:#{{pane_width}},{WIDE}}}' \
                 {{ split-window -h -t {id} {tail} }} {{ split-window -v -t {id} {tail} }}"
            );
            tmux.change(&in_pane(other, &split))?
        }
        Position::Session(session) => {
            let session = quoted(plain_name(session));
            with_server(tmux, &format!("new-session -s {session} {DETACHED_SIZE} {name} {tail}"))?
        }
    };
    printed.lines().find_map(PaneId::parse).ok_or(MuxFailure::Other("it opened no pane".into()))
}

/// A name that every tmux takes, and keeps as it is, for a session or a window. tmux 3.7 refuses a
/// dot or a colon; others replace those, escape `$` and a backslash, and read `#` as a format.
pub(crate) fn plain_name(name: &str) -> String {
    name.replace(['.', ':', '#', '$', '\\'], "_")
}

/// Runs a command, on a new server if none is running.
fn with_server(tmux: &Tmux, command: &str) -> Result<String, MuxFailure> {
    // With the braces, tmux refuses the line if we are killed while writing it.
    let script = format!("if-shell -F 1 {{ {command} }}\n");
    let client = spawn::start(tmux.command().args(["start-server", ";", "source-file", "-"]))?;
    let finished =
        client.finish(script.as_bytes(), MAX_OUTPUT_BYTES, Deadline::after_ms(SERVER_START_MS))?;
    if finished.stdout.is_empty() {
        return Err(MuxFailure::from_complaint(&String::from_utf8_lossy(&finished.stderr)));
    }
    Ok(String::from_utf8_lossy(&finished.stdout).into_owned())
}

pub(crate) fn close(tmux: &Tmux, pane: &Endpoint) -> Result<(), MuxFailure> {
    let Err(failure) = tmux.change(&in_pane(pane, &format!("kill-pane -t {}", pane.pane))) else {
        return Ok(());
    };
    // A server that loses its last pane may end before it has answered.
    match failure {
        MuxFailure::NoServer | MuxFailure::Other(_) => Ok(()),
        failure => Err(failure),
    }
}

pub(crate) fn keep_after_exit(tmux: &Tmux, pane: &Endpoint, keep: bool) -> Result<(), MuxFailure> {
    let (flags, value) = if keep { ("-p", " on") } else { ("-pu", "") };
    let set = format!("set-option {flags} -t {} remain-on-exit{value}", pane.pane);
    tmux.change(&in_pane(pane, &set)).map(drop)
}

pub(crate) fn reset_modes(tmux: &Tmux, pane: &Endpoint) -> Result<(), MuxFailure> {
    let id = pane.pane;
    let is_left_on = "#{||:#{mouse_any_flag},#{==:#{cursor_flag},0}}";
    let reset = format!("if-shell -F -t {id} '{is_left_on}' {{ send-keys -R -t {id} }}");
    tmux.change(&in_pane(pane, &reset)).map(drop)
}

/// The command, run only if the pane is still the same one.
fn in_pane(pane: &Endpoint, command: &str) -> String {
    format!("if-shell -F -t {} '{}' {{ {command} }}", pane.pane, is_pane(pane))
}
