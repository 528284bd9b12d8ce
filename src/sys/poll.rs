//! The one wait: `poll` over descriptors and caught signals, until a monotonic deadline.

use std::io;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::time::Duration;

use super::clock::Deadline;
use super::descriptor::{Leg, leg, wait_in_legs};
pub(crate) use super::descriptor::{Watch, sleep_through_signals, wait_through_signals};
use super::{signals, spawn};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Woken {
    /// The index of the first watch that is ready, closed or broken.
    Ready(usize),
    TimedOut,
    /// A signal that [`signals::catch`] catches has arrived, now or earlier.
    Interrupted,
}

pub(crate) fn wait(watches: &[Watch], deadline: Deadline) -> io::Result<Woken> {
    wait_for_signals_too(watches, deadline, leg)
}

/// A wait whose end need not be punctual, and so costs a single wake-up.
pub(crate) fn nap(watches: &[Watch], length: Duration) -> io::Result<Woken> {
    wait_for_signals_too(watches, Deadline::after(length), |remaining| remaining)
}

fn wait_for_signals_too(watches: &[Watch], deadline: Deadline, leg: Leg) -> io::Result<Woken> {
    spawn::before_wait(deadline);
    let signal = signals::descriptor().map(Watch::Read);
    let all: Vec<Watch> = signal.into_iter().chain(watches.iter().copied()).collect();
    Ok(match wait_in_legs(&all, deadline, leg)? {
        None => Woken::TimedOut,
        Some(0) if signal.is_some() => Woken::Interrupted,
        Some(index) => Woken::Ready(index - usize::from(signal.is_some())),
    })
}

/// Sleeps until the deadline. False if a caught signal ended it early.
#[must_use]
pub(crate) fn sleep(deadline: Deadline) -> bool {
    !matches!(wait(&[], deadline), Ok(Woken::Interrupted))
}

/// Writes to stdout or stderr, which someone else may have made non-blocking.
pub(crate) fn write_all(fd: BorrowedFd, mut bytes: &[u8]) -> io::Result<()> {
    while !bytes.is_empty() {
        // SAFETY: the pointer and length describe one live slice.
        let written = unsafe { libc::write(fd.as_raw_fd(), bytes.as_ptr().cast(), bytes.len()) };
        match usize::try_from(written).map_err(|_| io::Error::last_os_error()) {
            Ok(count) => bytes = bytes.get(count..).unwrap_or_default(),
            Err(error) if super::descriptor::is_transient(&error) => {
                if wait(&[Watch::Write(fd)], Deadline::Never)? == Woken::Interrupted {
                    return Err(error);
                }
            }
            Err(error) => return Err(error),
        }
    }
    Ok(())
}
