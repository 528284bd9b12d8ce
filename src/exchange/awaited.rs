//! One request, as a waiter last read it.

use super::Request;
use super::ending::Answer;
use crate::error::{Code, Error};

pub(crate) struct Awaited {
    pub(crate) id: String,
    /// As it was last read.
    pub(crate) request: Option<Request>,
    /// Its recipient's name or pane.
    pub(crate) addressee: String,
    pub(crate) answer: Option<Answer>,
    /// Why no answer has come, or can.
    pub(crate) failure: Option<Error>,
    /// Its sending failed, so there is nothing to read.
    pub(super) is_unsent: bool,
}

impl Awaited {
    pub(crate) fn is_open(&self) -> bool {
        self.answer.is_none() && self.failure.is_none()
    }

    pub(crate) fn is_ask(&self) -> bool {
        self.request.as_ref().is_some_and(|it| it.is_ask)
    }

    /// A reply cannot change. Any other ending can give way to one.
    pub(super) fn may_change(&self) -> bool {
        !self.is_unsent && !matches!(self.answer, Some(Answer::Replied(_)))
    }

    pub(super) fn has_failed_with(&self, code: Code) -> bool {
        self.failure.as_ref().is_some_and(|it| it.code == code)
    }
}
