//! How a delivery ends: sent, queued, proven unsent, or uncertain at a named stage.

use std::fmt::Display;

use crate::error::{Code, Error, INTERRUPTED};
use crate::mux::{Endpoint, PaneId, RECONCILIATION_FAILED, WriteRefusal};
use crate::peer::{PANE_NOT_FOUND, record};
use crate::program::TMT;
use crate::store::{Home, STORAGE_ERROR};
use crate::sys::clock::EpochMs;
use crate::sys::signals;

pub(crate) const DELIVERY_UNCERTAIN: Code = Code::failure("DELIVERY_UNCERTAIN");
/// A held request was cancelled, was refused or never found its pane ready.
pub(crate) const NOT_DELIVERED: Code = Code::failure("NOT_DELIVERED");
/// Another sender had the pane for the whole of the wait.
pub(crate) const PANE_BUSY: Code = Code::conflict("PANE_BUSY");
pub(crate) const PANE_DEAD: Code = Code::missing("PANE_DEAD");
pub(crate) const PANE_INPUT_OFF: Code = Code::conflict("PANE_INPUT_OFF");
/// The pane's agent has exited, and a shell would run the message.
pub(crate) const AGENT_EXITED: Code = Code::conflict("AGENT_EXITED");
/// The message is only for an agent, and the pane has none.
pub(crate) const NOT_AT_AGENT: Code = Code::conflict("NOT_AT_AGENT");
/// Enter would answer a question that is its user's to answer.
pub(crate) const AGENT_AT_DIALOG: Code = Code::conflict("AGENT_AT_DIALOG");
/// The agent's composer holds text that the message would be joined to.
pub(crate) const AGENT_DRAFT: Code = Code::conflict("AGENT_DRAFT");
/// The agent is working, and the message is only for an idle agent.
pub(crate) const AGENT_BUSY: Code = Code::conflict("AGENT_BUSY");
pub(crate) const AGENT_STARTING: Code = Code::conflict("AGENT_STARTING");
/// The pane's processes are hidden from us, and its screen shows no known composer.
pub(crate) const PANE_UNSEEN: Code = Code::conflict("PANE_UNSEEN");

/// An agent's native channel surely did not take the message.
pub(super) const CHANNEL_FAILED: Code = Code::failure("CHANNEL_FAILED");

pub(crate) type SendResult = Result<Accepted, Undelivered>;

#[derive(Debug)]
pub(crate) enum Accepted {
    Sent(Sent),
    Queued(Queued),
}

impl Accepted {
    pub(crate) fn word(&self) -> &'static str {
        match self {
            Accepted::Sent(_) => "sent",
            Accepted::Queued(_) => "queued",
        }
    }

    pub(crate) fn warnings(&mut self) -> &mut Vec<String> {
        match self {
            Accepted::Sent(sent) => &mut sent.warnings,
            Accepted::Queued(queued) => &mut queued.warnings,
        }
    }
}

/// A message that is held in the outbox.
#[derive(Debug)]
pub(crate) struct Queued {
    pub(crate) key: i64,
    pub(crate) id: String,
    pub(crate) queued_at: EpochMs,
    pub(crate) expires_at: EpochMs,
    /// The sender of the waiting message that this one replaced.
    pub(crate) replaced_sender: Option<String>,
    pub(crate) warnings: Vec<String>,
}

#[derive(Debug, Default)]
pub(crate) struct Sent {
    /// Whether the text was seen to leave a recognised agent's composer.
    pub(crate) confirmed: bool,
    pub(crate) warnings: Vec<String>,
}

#[derive(Debug)]
pub(crate) enum Undelivered {
    /// Nothing was typed, so sending again is safe.
    Unsent(Error),
    Uncertain(Error),
}

impl From<Undelivered> for Error {
    fn from(failure: Undelivered) -> Error {
        let (Undelivered::Unsent(error) | Undelivered::Uncertain(error)) = failure;
        error
    }
}

crate::word_enum! {
    pub(crate) enum Stage {
        Paste = "paste",
        Submit = "submit",
        Unknown = "unknown",
    }
}

/// `why` is one or more whole sentences.
pub(crate) fn uncertain(pane: impl Display, stage: Stage, why: impl Display) -> Error {
    let look = match pane.to_string().rsplit_once('@') {
        Some((name, host)) => format!("`{TMT} check {name}` on {host}"),
        None => format!("`{TMT} check {pane}`"),
    };
    uncertain_until(&pane, &look, stage, why)
}

/// As [`uncertain`], for any place. `look` is the command that shows that place's screen.
pub(crate) fn uncertain_at(
    place: impl Display,
    look: &str,
    stage: Stage,
    why: impl Display,
) -> Error {
    uncertain_until(&place, &format!("`{look}`"), stage, why)
}

fn uncertain_until(place: &dyn Display, look: &str, stage: Stage, why: impl Display) -> Error {
    DELIVERY_UNCERTAIN
        .error(format!("The message may or may not have reached {place}. {why}"))
        .detail("stage", stage)
        .suggest(format!("Do not send it again before looking with {look}."))
}

/// The error for a wait for a pane's lock that timed out or was interrupted.
pub(crate) fn lock_not_taken(place: impl Display) -> Error {
    if signals::caught().is_some() {
        return INTERRUPTED.error(format!("Interrupted. Nothing was sent to {place}."));
    }
    PANE_BUSY.error(format!(
        "Other senders had {place} for the whole wait. Nothing was sent; try again."
    ))
}

pub(crate) fn cannot_lock(home: &Home, error: std::io::Error) -> Error {
    STORAGE_ERROR.cannot("lock the pane in", home.path(), error).and("Nothing was sent.")
}

pub(crate) fn refused(pane: PaneId, refusal: WriteRefusal) -> Error {
    let (code, why, next_step) = match refusal {
        WriteRefusal::Gone => {
            (PANE_NOT_FOUND, "has closed or been replaced", "Find the recipient again")
        }
        WriteRefusal::Dead => (PANE_DEAD, "is dead: its program has exited", "Respawn it first"),
        WriteRefusal::InputOff => {
            (PANE_INPUT_OFF, "has its input turned off", "`tmux select-pane -e` turns it on")
        }
        WriteRefusal::Rebound => {
            (RECONCILIATION_FAILED, "has lost the name it had", "Find the recipient again")
        }
    };
    code.error(format!("Pane {pane} {why}. Nothing was sent. {next_step}."))
}

/// The error for a pane that is at a shell prompt.
pub(crate) fn at_shell(home: &Home, pane: &Endpoint) -> Error {
    let code = if record::notes(home, pane).had_agent { AGENT_EXITED } else { NOT_AT_AGENT };
    let problem =
        format!("Pane {} is at a shell prompt, which would run the message.", pane.pane());
    code.error(problem).and("Nothing was sent.").suggest(format!(
        "Start an agent there, or find one with `{TMT} panes`. `{TMT} type` runs a command."
    ))
}

/// Whether waiting may cure this refusal.
pub(crate) fn is_temporary(error: &Error) -> bool {
    [PANE_BUSY, AGENT_AT_DIALOG, AGENT_DRAFT, AGENT_BUSY, AGENT_STARTING].contains(&error.code)
}
