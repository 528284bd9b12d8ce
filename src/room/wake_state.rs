//! What is stored with a member about waking it. The rules are in [`wake`](super::wake).

use miniserde::{Deserialize, Serialize};

use super::policy::{self, within};
use crate::sys::clock::EpochMs;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct WakeState {
    /// The newest event for which the member is owed a wake.
    #[serde(rename = "due")]
    pub(super) due: Option<i64>,
    /// One of the events that are due is from an operator.
    #[serde(rename = "steers")]
    pub(super) steers: bool,
    #[serde(rename = "urgent_at")]
    pub(super) urgent_at: Option<EpochMs>,
    /// When the member was last woken. Cleared once it responds.
    #[serde(rename = "woken_at")]
    pub(super) woken_at: Option<EpochMs>,
    #[serde(rename = "attempt")]
    pub(super) attempt: Option<WakeAttempt>,
    #[serde(rename = "batches")]
    pub(super) batches: Vec<EnvelopeEvents>,
    /// The room's newest event when a hook last showed the member its unread events.
    #[serde(rename = "offered")]
    pub(crate) offered: i64,
    /// When the member's hooks reported the start of a turn that has not ended.
    #[serde(rename = "busy_at")]
    pub(crate) busy_at: Option<EpochMs>,
    /// The member asked not to be woken.
    #[serde(rename = "manual")]
    pub(crate) manual: bool,
    /// The cmux surface from which the member went on standby.
    #[serde(rename = "surface")]
    pub(crate) surface: Option<String>,
    #[serde(rename = "generation")]
    pub(crate) generation: i64,
}

/// The last try at waking a member.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct WakeAttempt {
    #[serde(rename = "through")]
    pub(super) through: i64,
    #[serde(rename = "transport")]
    pub(super) transport: WakeTransport,
    #[serde(rename = "fate")]
    pub(super) fate: WakeOutcome,
    #[serde(rename = "error")]
    pub(super) error: Option<String>,
    /// The key of its entry in the outbox, which knows more than the three fields above.
    #[serde(rename = "entry")]
    pub(super) entry: Option<i64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum WakeOutcome {
    #[serde(rename = "Queued")]
    Queued,
    #[serde(rename = "Woken")]
    Woken,
    #[serde(rename = "Ambiguous")]
    Ambiguous,
    #[serde(rename = "Failed")]
    Failed,
}

/// The events of one envelope.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct EnvelopeEvents {
    #[serde(rename = "token")]
    pub(super) token: String,
    #[serde(rename = "seqs")]
    pub(super) seqs: Vec<i64>,
}

impl WakeState {
    pub(super) fn is_urgent(&self, now: EpochMs) -> bool {
        self.urgent_at.is_some_and(|at| within(policy::URGENCY, at, now))
    }

    pub(super) fn settle(&mut self, through: i64) {
        if self.due.take_if(|due| *due <= through).is_some() {
            (self.steers, self.urgent_at) = (false, None);
        }
    }

    /// Lets the next event wake the member, even if an earlier wake still covers it.
    pub(crate) fn rearm(&mut self) {
        self.woken_at = None;
        self.generation += 1;
    }

    pub(crate) fn is_due(&self) -> bool {
        self.due.is_some()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum WakeTransport {
    #[serde(rename = "Claude")]
    Claude,
    #[serde(rename = "Codex")]
    Codex,
    #[serde(rename = "Tmux")]
    Tmux,
    #[serde(rename = "Cmux")]
    Cmux,
}

impl WakeTransport {
    pub(crate) fn word(self) -> &'static str {
        match self {
            WakeTransport::Claude => "claude_inbox",
            WakeTransport::Codex => "codex_queue",
            WakeTransport::Tmux => "tmux",
            WakeTransport::Cmux => "cmux",
        }
    }

    pub(crate) fn is_native(self) -> bool {
        matches!(self, WakeTransport::Claude | WakeTransport::Codex)
    }
}
