//! The server that `-L` or `-S` chose, in place of the one that plain `tmux` reaches.

use std::cell::RefCell;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use crate::sys::environment::{self, path_variable, variable};
use crate::sys::files;

#[derive(Clone, Copy)]
pub(crate) enum Socket<'a> {
    Named(&'a OsStr),
    At(&'a Path),
}

thread_local! {
    static ARGUMENTS: RefCell<Vec<OsString>> = const { RefCell::new(Vec::new()) };
}

/// For the rest of this process. A caller in a pane of another server then counts as outside tmux.
pub(crate) fn choose_server(socket: Socket) {
    let (path, arguments) = match socket {
        Socket::Named(name) => {
            let base =
                path_variable("TMUX_TMPDIR").filter(|it| it.exists()).unwrap_or("/tmp".into());
            (
                base.join(format!("tmux-{}", files::user_id())).join(name),
                vec!["-L".into(), name.into()],
            )
        }
        Socket::At(path) => {
            // A server reports its path as it was given, and helpers run in another directory.
            let path = std::path::absolute(path).unwrap_or(path.into());
            (path.clone(), vec!["-S".into(), path.into()])
        }
    };
    let own = variable("TMUX").and_then(|it| it.rsplitn(3, ',').nth(2).map(PathBuf::from));
    let own = own.and_then(|it| it.canonicalize().ok());
    if own.is_none() || own != path.canonicalize().ok() {
        environment::remove("TMUX");
        environment::remove("TMUX_PANE");
    }
    ARGUMENTS.set(arguments);
}

pub(crate) fn is_server_chosen() -> bool {
    !arguments().is_empty()
}

pub(super) fn arguments() -> Vec<OsString> {
    ARGUMENTS.with_borrow(Vec::clone)
}
