//! The one way to wait for the store to change: register the doorbell, read, sleep, read again.

use std::time::Duration;

use super::Home;
use super::doorbell::{Doorbell, Wake};
use crate::error::Result;
use crate::sys::clock::Deadline;

/// What a waiter does after it has read the store.
pub(crate) enum Next<T> {
    Done(T),
    /// Sleep until the doorbell rings, or two seconds at most.
    Sleep,
    /// For a waiter that also watches something that no commit announces.
    SleepAtMost(Duration),
    /// Read again at once, even past the deadline.
    Again,
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Waited<T> {
    Done(T),
    TimedOut,
    /// By a signal that [`crate::sys::signals::catch`] catches.
    Interrupted,
}

/// Calls `read` at once, whenever one of the topics is rung, and a last time at the deadline.
pub(crate) fn until<T>(
    home: &Home,
    topics: &[impl AsRef<str>],
    deadline: Deadline,
    read: impl FnMut() -> Result<Next<T>>,
) -> Result<Waited<T>> {
    on(&Doorbell::register(home, topics)?, deadline, read)
}

/// As [`until`], for a waiter that had to register before it could start to wait.
pub(crate) fn on<T>(
    bell: &Doorbell,
    deadline: Deadline,
    mut read: impl FnMut() -> Result<Next<T>>,
) -> Result<Waited<T>> {
    loop {
        let is_last = deadline.has_passed();
        let wake = match read()? {
            Next::Done(value) => return Ok(Waited::Done(value)),
            Next::Again => continue,
            _ if is_last => return Ok(Waited::TimedOut),
            Next::Sleep => bell.wait(deadline),
            Next::SleepAtMost(interval) => bell.wait_at_most(interval, deadline),
        };
        if wake == Wake::Interrupted {
            return Ok(Waited::Interrupted);
        }
    }
}
