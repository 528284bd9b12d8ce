//! The state of a conversation's latest turn, whoever began it.

use super::Transcript;
use super::event::{TurnEvent, TurnEventKind, TurnFailure};
use crate::sys::clock::EpochMs;

/// The most turns in a row that are counted as having ended at a limit.
const MAX_STREAK: u32 = 16;
/// A prompt leaves an agent's own queue at the next tool result, so it is never further back.
const MAX_EVENTS_AFTER_QUEUED: usize = 32;

/// A turn in which the model has stopped.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct LatestTurn {
    pub(crate) stage: TurnStage,
    /// When its last prompt came.
    pub(crate) prompted_at: Option<EpochMs>,
    pub(crate) stopped_at: Option<EpochMs>,
    pub(crate) limit: Option<RecordedLimit>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum TurnStage {
    /// A call to the model has failed, and the agent may try it again.
    Failed,
    /// The model has given its answer.
    Stopped,
    /// The agent has recorded the end of the turn.
    Ended,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct RecordedLimit {
    pub(crate) notice: String,
    pub(crate) at: Option<EpochMs>,
    pub(crate) resets_at: Option<EpochMs>,
    /// How many of the latest turns in a row have ended at a limit.
    pub(crate) streak: u32,
}

impl Transcript {
    /// The latest turn. `None` before the first, and while one is under way, which takes one record
    /// to tell.
    pub(crate) fn latest_turn(&self) -> Option<LatestTurn> {
        let mut events = self.events().skip_while(TurnEvent::is_aside).peekable();
        let newest = events.peek()?;
        let stage = match newest.kind {
            TurnEventKind::Ended => TurnStage::Ended,
            TurnEventKind::Stopped | TurnEventKind::Closing | TurnEventKind::Whole => {
                TurnStage::Stopped
            }
            TurnEventKind::Failed(_) => TurnStage::Failed,
            _ => return None,
        };
        let mut turn = LatestTurn { stage, prompted_at: None, stopped_at: newest.at, limit: None };
        // Whether the turn that is being read has ended at a limit, once an event has said.
        let mut is_limited = None;
        let mut is_latest = true;
        for event in events {
            match event.kind {
                TurnEventKind::Failed(TurnFailure::UsageLimit) if is_limited.is_none() => {
                    is_limited = Some(true);
                    let (notice, at) = (event.text.trim().to_owned(), event.at);
                    let first = RecordedLimit { notice, at, resets_at: None, streak: 0 };
                    turn.limit.get_or_insert(first).streak += 1;
                }
                TurnEventKind::LimitResets(at) if is_latest => {
                    if let Some(limit) = &mut turn.limit {
                        limit.resets_at.get_or_insert(at);
                    }
                }
                TurnEventKind::Fragment
                | TurnEventKind::Closing
                | TurnEventKind::Whole
                | TurnEventKind::Plan
                | TurnEventKind::Tool => {
                    is_limited.get_or_insert(false);
                }
                TurnEventKind::Failed(TurnFailure::ApiError) => {
                    is_limited = is_limited.or(Some(false))
                }
                TurnEventKind::Prompt
                | TurnEventKind::Remark
                | TurnEventKind::Withdrawn
                | TurnEventKind::Notice
                | TurnEventKind::Resumed => {
                    if std::mem::take(&mut is_latest) {
                        turn.prompted_at = event.at;
                    }
                    let is_counted =
                        turn.limit.as_ref().is_some_and(|limit| limit.streak >= MAX_STREAK);
                    if is_limited.take() != Some(true) || is_counted {
                        break;
                    }
                }
                _ => {}
            }
        }
        Some(turn)
    }

    /// Whether a prompt waits in the agent's own queue, to open a turn as soon as this one ends.
    pub(crate) fn has_queued_prompt(&self) -> bool {
        let mut kinds = self.events().take(MAX_EVENTS_AFTER_QUEUED).map(|event| event.kind);
        let is_taken = |kind| {
            matches!(kind, TurnEventKind::Prompt | TurnEventKind::Remark | TurnEventKind::Notice)
        };
        kinds.find(|&kind| kind == TurnEventKind::Queued || is_taken(kind))
            == Some(TurnEventKind::Queued)
    }
}
