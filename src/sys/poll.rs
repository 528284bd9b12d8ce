//! The one wait: `poll` over descriptors and caught signals, until a monotonic deadline.

use std::io;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::time::Duration;

use super::clock::Deadline;
use super::signals;

#[derive(Clone, Copy)]
pub(crate) enum Watch<'a> {
    Read(BorrowedFd<'a>),
    Write(BorrowedFd<'a>),
}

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

/// How much of the remaining time one `poll` may take.
type Leg = fn(Duration) -> Duration;

fn wait_for_signals_too(watches: &[Watch], deadline: Deadline, leg: Leg) -> io::Result<Woken> {
    super::spawn::before_wait(deadline);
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

/// Sleeps until the deadline, whatever signal arrives.
pub(crate) fn sleep_through_signals(deadline: Deadline) {
    // With no descriptors, only a lack of memory makes `poll` fail.
    let _ = wait_through_signals(&[], deadline);
}

/// The index of the first ready watch, or `None` at the deadline. For work that must finish.
pub(crate) fn wait_through_signals(
    watches: &[Watch],
    deadline: Deadline,
) -> io::Result<Option<usize>> {
    wait_in_legs(watches, deadline, leg)
}

fn wait_in_legs(watches: &[Watch], deadline: Deadline, leg: Leg) -> io::Result<Option<usize>> {
    if !watches.is_empty() {
        super::no_wait::assert_outside();
    }
    let mut descriptors: Vec<libc::pollfd> = watches
        .iter()
        .map(|watch| match watch {
            Watch::Read(fd) => (fd, libc::POLLIN),
            Watch::Write(fd) => (fd, libc::POLLOUT),
        })
        .map(|(fd, events)| libc::pollfd { fd: fd.as_raw_fd(), events, revents: 0 })
        .collect();
    loop {
        if poll(&mut descriptors, leg(deadline.remaining())) < 0 {
            let error = io::Error::last_os_error();
            if error.kind() != io::ErrorKind::Interrupted {
                return Err(error);
            }
        } else if let Some(index) = descriptors.iter().position(|it| it.revents != 0) {
            return Ok(Some(index));
        }
        if deadline.has_passed() {
            return Ok(None);
        }
    }
}

/// The kernel may oversleep by up to 0.5% of a timeout, so a long one stops short and goes again.
fn leg(remaining: Duration) -> Duration {
    let leg = remaining.min(Duration::from_secs(3600));
    if leg > Duration::from_millis(50) { leg - leg / 100 } else { leg }
}

#[cfg(target_os = "linux")]
fn poll(descriptors: &mut [libc::pollfd], timeout: Duration) -> i32 {
    let timeout =
        libc::timespec { tv_sec: timeout.as_secs() as _, tv_nsec: timeout.subsec_nanos() as _ };
    let count = descriptors.len() as libc::nfds_t;
    // SAFETY: the pointer and count describe one live slice, and a null mask is allowed.
    unsafe { libc::ppoll(descriptors.as_mut_ptr(), count, &timeout, std::ptr::null()) }
}

#[cfg(not(target_os = "linux"))]
fn poll(descriptors: &mut [libc::pollfd], timeout: Duration) -> i32 {
    let milliseconds = timeout.as_micros().div_ceil(1000) as libc::c_int;
    // SAFETY: the pointer and count describe one live slice.
    unsafe { libc::poll(descriptors.as_mut_ptr(), descriptors.len() as libc::nfds_t, milliseconds) }
}

pub fn set_nonblocking(fd: BorrowedFd) {
    // SAFETY: the descriptor is open for as long as it is borrowed.
    unsafe { libc::fcntl(fd.as_raw_fd(), libc::F_SETFL, libc::O_NONBLOCK) };
}
