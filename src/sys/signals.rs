//! Signals: turning the ones that end a wait into something `poll` sees, and holding all of them
//! off while a paste waits for its Enter.

use std::os::fd::{AsFd, BorrowedFd, IntoRawFd};
use std::sync::atomic::{AtomicI32, Ordering::Relaxed};

static READ_END: AtomicI32 = AtomicI32::new(-1);
static WRITE_END: AtomicI32 = AtomicI32::new(-1);
static CAUGHT: AtomicI32 = AtomicI32::new(0);

/// From now on SIGINT, SIGTERM and SIGHUP end waits instead of the process.
pub(crate) fn catch() {
    if descriptor().is_some() {
        return;
    }
    // Out of descriptors, the signals keep their default action, which still ends the wait.
    let Ok((reader, writer)) = std::io::pipe() else { return };
    super::descriptor::set_nonblocking(writer.as_fd());
    READ_END.store(reader.into_raw_fd(), Relaxed);
    WRITE_END.store(writer.into_raw_fd(), Relaxed);
    handle(libc::SIGINT, note as *const () as libc::sighandler_t);
    handle(libc::SIGTERM, note as *const () as libc::sighandler_t);
    // Under nohup, a hangup is meant to go unnoticed.
    if handle(libc::SIGHUP, libc::SIG_IGN) != libc::SIG_IGN {
        handle(libc::SIGHUP, note as *const () as libc::sighandler_t);
    }
}

/// The signal that was caught, if any was.
pub(crate) fn caught() -> Option<i32> {
    Some(CAUGHT.load(Relaxed)).filter(|&signal| signal != 0)
}

/// A descriptor that stays readable once a signal was caught.
pub(super) fn descriptor() -> Option<BorrowedFd<'static>> {
    let fd = READ_END.load(Relaxed);
    // SAFETY: `catch` opened this descriptor, and nothing closes it.
    (fd >= 0).then(|| unsafe { BorrowedFd::borrow_raw(fd) })
}

extern "C" fn note(signal: libc::c_int) {
    // Only the first signal writes, so the write cannot fail and disturb `errno`.
    if CAUGHT.swap(signal, Relaxed) == 0 {
        // SAFETY: `write` is async-signal-safe, and reads one byte of a static string.
        unsafe { libc::write(WRITE_END.load(Relaxed), c"!".as_ptr().cast(), 1) };
    }
}

/// Sets a handler that interrupts system calls, and returns the previous one.
pub(super) fn handle(signal: libc::c_int, handler: libc::sighandler_t) -> libc::sighandler_t {
    // SAFETY: zeroes are a valid `sigaction`, and every handler given here is async-signal-safe.
    unsafe {
        let (mut action, mut previous): (libc::sigaction, libc::sigaction) = std::mem::zeroed();
        action.sa_sigaction = handler;
        libc::sigaction(signal, &action, &mut previous);
        previous.sa_sigaction
    }
}

/// A changed signal mask, put back when this is dropped.
pub(crate) struct Mask(libc::sigset_t);

impl Mask {
    /// Holds off every signal that can be held off.
    pub(crate) fn hold_all() -> Mask {
        Mask::change(libc::SIG_BLOCK, None)
    }

    /// Lets one signal through, or all of them.
    pub(super) fn admit(signal: Option<libc::c_int>) -> Mask {
        Mask::change(libc::SIG_UNBLOCK, signal)
    }

    fn change(how: libc::c_int, only: Option<libc::c_int>) -> Mask {
        // SAFETY: both sets are initialised before they are read, and outlive the calls.
        unsafe {
            let (mut set, mut previous): (libc::sigset_t, libc::sigset_t) = std::mem::zeroed();
            match only {
                Some(signal) => libc::sigemptyset(&mut set) | libc::sigaddset(&mut set, signal),
                None => libc::sigfillset(&mut set),
            };
            libc::sigprocmask(how, &set, &mut previous);
            Mask(previous)
        }
    }
}

impl Drop for Mask {
    fn drop(&mut self) {
        // SAFETY: the set is the one that `sigprocmask` filled in.
        unsafe { libc::sigprocmask(libc::SIG_SETMASK, &self.0, std::ptr::null_mut()) };
    }
}
