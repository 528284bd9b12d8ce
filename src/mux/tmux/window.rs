//! Opening a window for a program, with no shell between.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use super::client::Tmux;
use super::syntax::{quoted, quoted_format};
use crate::mux::{Failure, PaneId};

/// `argv` needs two words or more, since tmux gives a lone one to a shell.
pub fn open(tmux: &Tmux, session: &str, cwd: &Path, argv: &[String]) -> Result<PaneId, Failure> {
    let target = quoted(format!("{session}:{{end}}"));
    let cwd = quoted_format(cwd.as_os_str().as_bytes());
    let argv = argv.iter().map(quoted).collect::<Vec<_>>().join(" ");
    let open = format!("new-window -d -a -t {target} -c {cwd} -P -F '#{{pane_id}}' -- {argv}");
    let printed = tmux.change(&open)?;
    printed.lines().find_map(PaneId::parse).ok_or(Failure::Other("it named no pane".into()))
}
