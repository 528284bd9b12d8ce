//! Starting this program again, as a helper that outlives the command.

use std::io;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use super::clock::Deadline;
use super::descriptor;
use super::descriptor::sleep_through_signals;
use super::signals::Mask;

/// This program, even if an upgrade has replaced its file meanwhile.
pub(crate) fn own_executable() -> PathBuf {
    std::env::current_exe().ok().filter(|it| it.exists()).unwrap_or("/proc/self/exe".into())
}

/// Starts a command in a session of its own, holding none of our descriptors and no directory, so
/// that nobody who waits for us waits for it.
pub(crate) fn start(command: &mut Command) -> io::Result<Child> {
    start_reading(command, Stdio::null())
}

/// As [`start`], with this as its stdin.
pub(crate) fn start_reading(command: &mut Command, input: Stdio) -> io::Result<Child> {
    start_connected(command.stdin(input).stdout(Stdio::null()).stderr(Stdio::null()))
}

/// As [`start`], with the stdin, stdout and stderr that the command has been given.
pub(crate) fn start_connected(command: &mut Command) -> io::Result<Child> {
    descriptor::assert_may_wait();
    let inherited = std::fs::read_dir("/dev/fd")?
        .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse::<i32>().ok());
    for fd in inherited.filter(|&fd| fd > 2) {
        // SAFETY: this only sets a flag; a descriptor that has closed meanwhile gives EBADF.
        unsafe { libc::fcntl(fd, libc::F_SETFD, libc::FD_CLOEXEC) };
    }
    command.current_dir("/");
    // SAFETY: the closure calls only async-signal-safe functions and allocates nothing.
    unsafe {
        command.pre_exec(|| {
            std::mem::forget(Mask::admit(None));
            if libc::setsid() < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
        })
    };
    command.spawn()
}

/// Ends a command that was started here and has not been reaped. It gets SIGTERM first, so that a
/// wrapper can end what it has started.
pub(crate) fn end(child: &mut Child) {
    // SAFETY: the call only sends a signal, and the pid stays this child's until it is reaped.
    unsafe { libc::kill(child.id() as libc::pid_t, libc::SIGTERM) };
    let deadline = Deadline::after_ms(100);
    while matches!(child.try_wait(), Ok(None)) {
        if deadline.has_passed() {
            let _ = child.kill().and_then(|()| child.wait());
            return;
        }
        sleep_through_signals(Deadline::after(Duration::from_micros(200)));
    }
}

/// Collects the detached helpers that have ended, for a command that runs for hours. It must not
/// be waiting for a [`Running`](super::spawn::Running) program at the time.
pub(crate) fn reap_helpers() {
    // SAFETY: a null status is allowed, and the call does not block.
    while unsafe { libc::waitpid(-1, std::ptr::null_mut(), libc::WNOHANG) } > 0 {}
}

/// While this is kept, the kernel collects the helpers that end, without waking us. No program may
/// be started or waited for meanwhile.
pub(crate) struct Reaping(libc::sighandler_t);

pub(crate) fn reap_unwatched() -> Reaping {
    let reaping = Reaping(super::signals::handle(libc::SIGCHLD, libc::SIG_IGN));
    reap_helpers();
    reaping
}

impl Drop for Reaping {
    fn drop(&mut self) {
        super::signals::handle(libc::SIGCHLD, self.0);
    }
}
