//! The states of a request, and the words for them. `tmt-requests(7)` explains them for users.

use rusqlite::types::{FromSql, FromSqlError, FromSqlResult, ToSql, ToSqlOutput, ValueRef};

use crate::send::obstacle::ObstacleKind;

crate::word_enum! {
    pub(crate) enum Policy {
        /// Only a reply answers it, and its turn is not followed.
        Talk = "talk",
        /// Its turn is followed, and every stall and ending is reported.
        Ask = "ask",
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum State {
    /// The request, or a reminder of it, is in its recipient's queue.
    Held,
    /// Its sender will type it, once another sender has finished with the pane.
    AwaitingLock,
    /// The paste may have begun. This state is committed before it does.
    Typing,
    Working,
    /// Its turn has ended, and left work that will start another.
    Background,
    Stalled(Stall),
    Ended(Outcome),
}

crate::word_enum! {
    /// Why an open request is not moving. It goes on when the cause has passed.
    pub(crate) enum Stall {
        Dialog = "blocked",
        Draft = "draft",
        /// Its agent lives, and something else has the pane's keys.
        Suspended = "suspended",
        UsageLimit = "usage-limit",
        /// Its agent has ended, and may come back.
        Down = "down",
        /// Its host cannot be reached, so nothing is known of its agent.
        Unreachable = "unreachable",
    }
}

crate::word_enum! {
    /// How a request ended. Only a reply and a cancel are final: a late reply replaces any other
    /// ending.
    pub(crate) enum Outcome {
        Replied = "answered",
        /// Its turn ended with no reply, and that turn's final text is the answer.
        Captured = "captured",
        /// Its turn ended, and left no text that could be read.
        NoReply = "no-reply",
        /// Even after a reminder, its turn's final text was not in the form that was asked for.
        WrongForm = "wrong-form",
        /// It was typed, and never appeared in the conversation.
        NeverArrived = "never-arrived",
        ApiError = "api-error",
        Interrupted = "interrupted",
        /// A usage limit outlasted it.
        UsageLimit = "limit-ended",
        /// By `reply --failed`.
        Reported = "reported",
        Gone = "gone",
        Cancelled = "cancelled",
        NotDelivered = "unsent",
        Expired = "expired",
    }
}

crate::word_enum! {
    /// What is known of the typing of the request's own text. An ending does not change it.
    pub(crate) enum Delivery {
        Prepared = "prepared",
        Sending = "sending",
        Sent = "sent",
        Uncertain = "uncertain",
        Unsent = "definitely_failed",
    }
}

crate::word_enum! {
    /// How far the news of the present state has got on its way to the asker.
    pub(crate) enum News {
        /// There is nothing to tell.
        None = "none",
        /// A wait is to print it, and a notice follows if none does.
        Due = "due",
        Queued = "queued",
        Typing = "typing",
        /// No notice will bring it, and a bare `await` still gathers it.
        Missed = "missed",
        Shown = "shown",
    }
}

/// Facts beside the state. The numbers are a stored format.
#[derive(Clone, Copy, Debug)]
#[repr(i64)]
pub(super) enum Flag {
    /// The request counts towards its recipient's next preamble.
    HoldsSlot = 1,
    /// A Stop hook has reminded its recipient.
    Nudged = 2,
    /// The person has yet to be told of this state.
    AlertDue = 4,
    /// Its turn ended while an `ask` made in that turn was open.
    Delegated = 8,
    /// An asker gets one notice of each kind of stall.
    ToldOfDialog = 16,
    ToldOfDraft = 32,
    ToldOfLimit = 64,
    ToldOfDown = 128,
    /// A text is stored with its state.
    HasDetail = 256,
    /// It reached its recipient as the output of a wait, so no prompt has it.
    Printed = 512,
    ToldOfSuspension = 1024,
    /// Its recipient was started for it, and has no name.
    OneOff = 1 << 28,
    /// It is to begin a new conversation.
    Fresh = 1 << 20,
    /// The recipient may have been given the command that begins a new conversation.
    Cleared = 1 << 21,
    ToldOfHost = 1 << 32,
    /// The request may have reached its recipient's host.
    Offered = 1 << 33,
    /// Its host has yet to hear that it is cancelled, or to stop its turn.
    CancelDue = 1 << 34,
    InterruptDue = 1 << 35,
    /// The person has been told of a stall on its host.
    AlertedOfStall = 1 << 36,
    /// How its host is to deliver it.
    AsksNow = 1 << 37,
    OmitsPreamble = 1 << 38,
    Resumes = 1 << 39,
    /// A person asks, so the request may resume any agent on the host or begin its conversation
    /// afresh.
    ByPerson = 1 << 40,
    /// Its recipient has had its one reminder of the form of the answer.
    RemindedOfForm = 65536,
    /// It was asked of several, for whichever is free first.
    Pooled = 1 << 25,
    /// A request made in its turn was refused as too deep.
    EndsChain = 131072,
    /// It was read from its inbox while a listener ran that lives as long as its agent.
    TakenBySession = 262144,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Flags(pub(super) i64);

impl Flags {
    pub(super) fn has(self, flag: Flag) -> bool {
        self.0 & flag as i64 != 0
    }

    pub(super) fn set(&mut self, flag: Flag, is_set: bool) {
        self.0 = if is_set { self.0 | flag as i64 } else { self.0 & !(flag as i64) };
    }
}

impl Stall {
    pub(super) fn told_flag(self) -> Flag {
        match self {
            Stall::Dialog => Flag::ToldOfDialog,
            Stall::Draft => Flag::ToldOfDraft,
            Stall::Suspended => Flag::ToldOfSuspension,
            Stall::UsageLimit => Flag::ToldOfLimit,
            Stall::Down => Flag::ToldOfDown,
            Stall::Unreachable => Flag::ToldOfHost,
        }
    }
}

impl From<ObstacleKind> for Stall {
    fn from(kind: ObstacleKind) -> Stall {
        match kind {
            ObstacleKind::Dialog => Stall::Dialog,
            ObstacleKind::Draft => Stall::Draft,
            ObstacleKind::Suspended => Stall::Suspended,
            ObstacleKind::UsageLimit => Stall::UsageLimit,
            ObstacleKind::Unreachable => Stall::Unreachable,
        }
    }
}

impl Delivery {
    pub(crate) fn may_have_arrived(self) -> bool {
        matches!(self, Delivery::Sending | Delivery::Sent | Delivery::Uncertain)
    }

    pub(super) fn is_settled(self) -> bool {
        !matches!(self, Delivery::Prepared | Delivery::Sending)
    }
}

impl State {
    /// As it is stored.
    pub(crate) fn word(self) -> &'static str {
        match self {
            State::Held => "held",
            State::AwaitingLock => "awaiting-lock",
            State::Typing => "typing",
            State::Working => "working",
            State::Background => "background",
            State::Stalled(stall) => stall.word(),
            State::Ended(outcome) => outcome.word(),
        }
    }

    pub(super) fn from_word(word: &str) -> Option<State> {
        let plain =
            [State::Held, State::AwaitingLock, State::Typing, State::Working, State::Background];
        let found = plain.into_iter().find(|state| state.word() == word);
        let stalled = || Stall::from_word(word).map(State::Stalled);
        found.or_else(stalled).or_else(|| Outcome::from_word(word).map(State::Ended))
    }
}

impl ToSql for State {
    fn to_sql(&self) -> rusqlite::Result<ToSqlOutput<'_>> {
        Ok(self.word().into())
    }
}

impl FromSql for State {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<State> {
        State::from_word(value.as_str()?).ok_or(FromSqlError::InvalidType)
    }
}
