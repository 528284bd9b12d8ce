//! Opening a window for a program, with no shell between.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::Duration;

use super::syntax::quoted;
use super::{Failure, PaneId, Tmux};

const OPEN_TIME: Duration = Duration::from_secs(5);

impl Tmux {
    /// Adds a window at the end of a session and leaves the focus where it is. `argv` needs two
    /// words or more, since tmux gives a lone one to a shell.
    pub fn open_window(
        &self,
        session_id: &str,
        cwd: &Path,
        argv: &[String],
    ) -> Result<PaneId, Failure> {
        // The directory is expanded as a format.
        let doubled = |&byte: &u8| std::iter::repeat_n(byte, if byte == b'#' { 2 } else { 1 });
        let cwd: Vec<u8> = cwd.as_os_str().as_bytes().iter().flat_map(doubled).collect();
        let target = quoted(format!("{session_id}:{{end}}").as_bytes());
        let argv: Vec<String> = argv.iter().map(|word| quoted(word.as_bytes())).collect();
        // As arguments, a command is limited to about 16 KB. In braces, one that our death cuts
        // short is a syntax error.
        let script = format!(
            "if-shell -F 1 {{ new-window -d -a -t {target} -c {} -P -F '#{{pane_id}}' -- {} }}\n",
            quoted(&cwd),
            argv.join(" ")
        );
        let call = self.start(&["source-file", "-"])?;
        let printed = call.finish(script.as_bytes(), OPEN_TIME)?.whole()?;
        printed.lines().find_map(PaneId::parse).ok_or(Failure::Other("it named no pane".into()))
    }
}
