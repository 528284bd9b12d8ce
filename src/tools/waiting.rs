//! A wait for answers that its server steps from its own `poll` loop.

use std::time::Duration;

use crate::error::Result;
use crate::exchange::shown::Shown;
use crate::exchange::wait::{Finish, Waiter};
use crate::sys::clock::Deadline;
use crate::sys::poll::Watch;

/// Call [`Waiting::step`] at once, whenever its watch is ready, and when it is due. It must end in
/// [`Waiting::close`].
pub(crate) struct Waiting<'a> {
    /// Its `summarise` gives the outcome as data.
    pub(crate) waiter: Waiter<'a>,
    pub(crate) timeout: Duration,
    /// What the sending had to say.
    pub(crate) warnings: Vec<String>,
    pub(super) deadline: Deadline,
    pub(super) result_limit: usize,
}

impl Waiting<'_> {
    pub(crate) fn watch(&self) -> Watch<'_> {
        Watch::Read(self.waiter.descriptor())
    }

    pub(crate) fn due(&self) -> Deadline {
        self.deadline.min(self.waiter.next_upkeep())
    }

    /// Reads the store. `None` while the wait goes on.
    pub(crate) fn step(&mut self) -> Result<Option<Finish>> {
        let is_last = self.deadline.has_passed();
        let finish = self.waiter.step()?;
        let has_failed = self.waiter.any && self.waiter.first_ended().is_some();
        Ok(finish.or(has_failed.then_some(Finish::Failed)).or(is_last.then_some(Finish::TimedOut)))
    }

    /// Ends the wait, and not its requests. Unless the client was given the outcome, a notice or
    /// a later wait brings it.
    pub(crate) fn close(self, was_given: bool) -> Shown {
        self.waiter.close(was_given)
    }
}
