//! Ctrl-Z in a pane that has no shell.
//!
//! An agent answers Ctrl-Z by giving up its terminal, sending SIGTSTP to its process group and
//! waiting for SIGCONT. In a pane's first group the kernel discards that stop, so tmux never
//! continues it, and nobody is there to type `fg`.

use std::os::fd::RawFd;

use super::signals::handle;

const STDIN: RawFd = 0;
/// The agent may ask for SIGCONT only after it has sent SIGTSTP.
const PAUSE_MS: libc::c_int = 100;

/// Leaves a process in our group that answers each SIGTSTP with SIGCONT. It is not our child, and it
/// ends with the terminal on stdin. If it cannot be started, Ctrl-Z stays as it was.
pub(crate) fn undo_from_now_on() {
    // SAFETY: we have one thread. The children make only system calls, and leave through `_exit`.
    unsafe {
        match libc::fork() {
            0 => {
                // Set while our parent still waits for us, so that no SIGTSTP can arrive before the
                // handler.
                handle(libc::SIGTSTP, continue_group as *const () as libc::sighandler_t);
                if libc::fork() == 0 {
                    stand_by();
                }
                libc::_exit(0)
            }
            -1 => {}
            child => drop(libc::waitpid(child, std::ptr::null_mut(), 0)),
        }
    }
}

fn stand_by() {
    handle(libc::SIGHUP, libc::SIG_DFL);
    handle(libc::SIGINT, libc::SIG_IGN);
    handle(libc::SIGQUIT, libc::SIG_IGN);
    let _ = std::env::set_current_dir("/");
    // With no events asked for, only a hangup ends the wait. macOS cannot poll a terminal, and
    // relies on the SIGHUP that follows the agent's exit.
    let fd = if cfg!(target_os = "linux") { STDIN } else { -1 };
    let mut terminal = libc::pollfd { fd, events: 0, revents: 0 };
    // SAFETY: the one `pollfd` outlives each call.
    while unsafe { libc::poll(&mut terminal, 1, -1) } < 0 {}
}

extern "C" fn continue_group(_: libc::c_int) {
    // SAFETY: both calls are async-signal-safe, and `poll` is given no descriptors to read.
    unsafe {
        libc::poll(std::ptr::null_mut(), 0, PAUSE_MS);
        libc::kill(0, libc::SIGCONT);
    }
}
