//! A request's state, as its recipient's side tells it to its asker's. It holds no time of day,
//! since the two clocks may differ.

use super::state::{Delivery, Outcome, State};
use crate::error::{Code, Error};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct RequestReport {
    pub(super) state: State,
    pub(super) delivery: Delivery,
    /// The reply, or what goes with any other state.
    pub(super) text: Option<String>,
    pub(super) progress: Option<String>,
    pub(super) agent_type: Option<&'static str>,
}

impl RequestReport {
    /// The report of a refusal. Its text is the code, the status and the message, with spaces
    /// between.
    pub(super) fn of_refusal(refusal: &Error) -> RequestReport {
        let Code { name, status } = refusal.code;
        RequestReport {
            state: State::Ended(Outcome::NotDelivered),
            delivery: Delivery::Unsent,
            text: Some(format!("{name} {status} {refusal}")),
            progress: None,
            agent_type: None,
        }
    }

    /// Undoes [`RequestReport::of_refusal`], for a text that the host may have made up.
    pub(super) fn refusal_in(text: &str) -> (Option<Code>, &str) {
        let parsed = || {
            let (name, rest) = text.split_once(' ')?;
            let (status, message) = rest.split_once(' ')?;
            Some((Code::foreign(name, status.parse().ok()?), message))
        };
        parsed().unwrap_or((None, text))
    }
}
