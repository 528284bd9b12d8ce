//! Waiting for descriptors and reading from them, whatever signal arrives.

use std::cell::Cell;
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::time::Duration;

use super::clock::Deadline;

pub(super) const LARGEST_READ: usize = 65536;

#[derive(Clone, Copy)]
pub(crate) enum Watch<'a> {
    Read(BorrowedFd<'a>),
    Write(BorrowedFd<'a>),
}

/// How much of the remaining time one `poll` may take.
pub(super) type Leg = fn(Duration) -> Duration;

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

pub(super) fn wait_in_legs(
    watches: &[Watch],
    deadline: Deadline,
    leg: Leg,
) -> io::Result<Option<usize>> {
    if !watches.is_empty() {
        assert_may_wait();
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
        } else if let Some(index) =
            descriptors.iter().position(|descriptor| descriptor.revents != 0)
        {
            return Ok(Some(index));
        }
        if deadline.has_passed() {
            return Ok(None);
        }
    }
}

/// How long one `poll` may sleep. The kernel may oversleep by up to 0.5% of a timeout, so a long
/// wait stops short and polls again.
pub(super) fn leg(remaining: Duration) -> Duration {
    if remaining == Duration::MAX {
        return remaining;
    }
    let leg = remaining.min(Duration::from_secs(3600));
    if leg > Duration::from_millis(50) { leg - leg / 100 } else { leg }
}

#[cfg(target_os = "linux")]
fn poll(descriptors: &mut [libc::pollfd], timeout: Duration) -> i32 {
    let length =
        libc::timespec { tv_sec: timeout.as_secs() as _, tv_nsec: timeout.subsec_nanos() as _ };
    let timeout = if timeout == Duration::MAX { std::ptr::null() } else { &raw const length };
    let count = descriptors.len() as libc::nfds_t;
    // SAFETY: the pointer and count describe one live slice, and a null timeout and mask are allowed.
    unsafe { libc::ppoll(descriptors.as_mut_ptr(), count, timeout, std::ptr::null()) }
}

#[cfg(not(target_os = "linux"))]
fn poll(descriptors: &mut [libc::pollfd], timeout: Duration) -> i32 {
    let milliseconds = libc::c_int::try_from(timeout.as_micros().div_ceil(1000)).unwrap_or(-1);
    // SAFETY: the pointer and count describe one live slice.
    unsafe { libc::poll(descriptors.as_mut_ptr(), descriptors.len() as libc::nfds_t, milliseconds) }
}

pub fn set_nonblocking(fd: BorrowedFd) {
    // SAFETY: the descriptor is open for as long as it is borrowed.
    unsafe { libc::fcntl(fd.as_raw_fd(), libc::F_SETFL, libc::O_NONBLOCK) };
}

/// Appends what one `read` gives. False at the end of the input.
pub(crate) fn read_some(source: &impl AsFd, bytes: &mut Vec<u8>) -> io::Result<bool> {
    // Small at first: most input is short, and every page touched is a page fault.
    let room = bytes.len().clamp(2048, LARGEST_READ);
    bytes.reserve(room);
    let spare = bytes.spare_capacity_mut().as_mut_ptr().cast();
    // SAFETY: the descriptor is borrowed, and the spare capacity has room for this many bytes.
    let count = unsafe { libc::read(source.as_fd().as_raw_fd(), spare, room) };
    let Ok(count) = usize::try_from(count) else {
        let error = io::Error::last_os_error();
        return if is_transient(&error) { Ok(true) } else { Err(error) };
    };
    // SAFETY: `read` has filled that many bytes of the spare capacity.
    unsafe { bytes.set_len(bytes.len() + count) };
    Ok(count > 0)
}

pub(crate) fn is_transient(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::Interrupted | io::ErrorKind::WouldBlock)
}

thread_local! {
    static NO_WAIT_DEPTH: Cell<u32> = const { Cell::new(0) };
}

/// Marks a stretch of code that others queue behind, until it is dropped. In a debug build, starting
/// a program there or waiting on a descriptor fails an assertion.
pub(crate) struct NoWait(());

impl NoWait {
    pub(crate) fn begin() -> NoWait {
        NO_WAIT_DEPTH.set(NO_WAIT_DEPTH.get() + 1);
        NoWait(())
    }
}

impl Drop for NoWait {
    fn drop(&mut self) {
        NO_WAIT_DEPTH.set(NO_WAIT_DEPTH.get() - 1);
    }
}

#[track_caller]
pub(super) fn assert_may_wait() {
    debug_assert!(
        NO_WAIT_DEPTH.get() == 0,
        "a program was run or waited for inside a store transaction"
    );
}
