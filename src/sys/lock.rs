//! File locks. The kernel queues the waiters and frees the lock of a process that dies.

use std::fs::{File, OpenOptions};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::Duration;

use super::clock::Deadline;
use super::{files, input, signals};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LockMode {
    Shared,
    Exclusive,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Patience {
    /// Give up at once if the lock is held.
    None,
    Until(Deadline),
    /// Wait until the deadline, or until a signal is caught.
    UntilSignalOr(Deadline),
}

/// Locks the file at this path, making it if need be; closing the file frees the lock.
///
/// The holder may remove the file, so that lock files do not pile up: whoever then gets the lock on
/// the removed file starts again with a new one.
pub fn claim(path: &Path, patience: Patience) -> io::Result<Option<File>> {
    loop {
        let file =
            files::open_private(path, OpenOptions::new().read(true).write(true).create(true))?;
        if !lock(&file, LockMode::Exclusive, patience)? {
            return Ok(None);
        }
        if file.metadata()?.nlink() > 0 {
            return Ok(Some(file));
        }
    }
}

/// Whether some process holds this path exclusively. It needs no write access.
pub fn is_held(path: &Path) -> bool {
    input::open_regular(path)
        .is_ok_and(|file| matches!(lock(&file, LockMode::Shared, Patience::None), Ok(false)))
}

/// False if patience ran out first.
pub fn lock(file: &File, access: LockMode, patience: Patience) -> io::Result<bool> {
    let operation = if access == LockMode::Shared { libc::LOCK_SH } else { libc::LOCK_EX };
    if flock(file, operation | libc::LOCK_NB)? {
        return Ok(true);
    }
    let (Patience::Until(deadline) | Patience::UntilSignalOr(deadline)) = patience else {
        return Ok(false);
    };
    let interrupted = || patience != Patience::Until(deadline) && signals::caught().is_some();
    while !deadline.has_passed() && !interrupted() {
        // A signal that arrives just before `flock` is noticed when this alarm fires.
        let _alarm = Alarm::after(deadline.remaining().min(Duration::from_secs(2)));
        if flock(file, operation)? {
            return Ok(true);
        }
    }
    Ok(false)
}

pub fn unlock(file: &File) {
    let _ = flock(file, libc::LOCK_UN);
}

fn flock(file: &File, operation: libc::c_int) -> io::Result<bool> {
    // SAFETY: the descriptor is open for as long as the file is borrowed.
    if unsafe { libc::flock(file.as_raw_fd(), operation) } == 0 {
        return Ok(true);
    }
    match io::Error::last_os_error() {
        error if matches!(error.raw_os_error(), Some(libc::EWOULDBLOCK | libc::EINTR)) => Ok(false),
        error => Err(error),
    }
}

/// Interrupts a blocking call. It repeats, in case it first fires before the call begins.
struct Alarm {
    _admitted: signals::Mask,
}

impl Alarm {
    fn after(delay: Duration) -> Alarm {
        extern "C" fn interrupt(_: libc::c_int) {}
        signals::handle(libc::SIGALRM, interrupt as *const () as libc::sighandler_t);
        let alarm = Alarm { _admitted: signals::Mask::admit(Some(libc::SIGALRM)) };
        set_timer(delay + Duration::from_micros(1), Duration::from_millis(1));
        alarm
    }
}

impl Drop for Alarm {
    fn drop(&mut self) {
        set_timer(Duration::ZERO, Duration::ZERO);
    }
}

fn set_timer(first: Duration, then_every: Duration) {
    let timeval = |duration: Duration| libc::timeval {
        tv_sec: duration.as_secs() as _,
        tv_usec: duration.subsec_micros() as _,
    };
    let timer = libc::itimerval { it_value: timeval(first), it_interval: timeval(then_every) };
    // SAFETY: the timer outlives the call, and the old value may be discarded.
    unsafe { libc::setitimer(libc::ITIMER_REAL, &timer, std::ptr::null_mut()) };
}
