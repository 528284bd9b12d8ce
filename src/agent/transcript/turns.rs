//! Folds events, newest first, into turns: an answer and the prompt that it answers.

use std::iter::Peekable;

use super::event::{Events, TurnEvent, TurnEventKind, TurnFailure};
use crate::json::prune::MAX_KEPT_BYTES;
use crate::sys::clock::EpochMs;

const MAX_COMMANDS: usize = 64;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DatedText {
    pub text: String,
    pub(crate) at: Option<EpochMs>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PastTurn {
    pub prompt: Option<DatedText>,
    pub answer: DatedText,
    /// The agent's notice of an API error or usage limit, in which `answer` then ends. Only the
    /// newest turn has one: the notices of earlier turns are left out.
    pub failure: Option<(TurnFailure, String)>,
    /// The last shell commands that the turn ran, newest first.
    pub commands: Vec<String>,
}

/// The turns of a transcript, newest first. A prompt that was never answered is in none.
pub struct Turns {
    events: Peekable<Events>,
    bytes: usize,
    is_newest: bool,
    truncated: bool,
}

impl Turns {
    pub(super) fn new(events: Events) -> Turns {
        Turns { events: events.peekable(), bytes: 0, is_newest: true, truncated: false }
    }

    /// Whether something too large was left out of the turns given so far.
    pub fn is_truncated(&self) -> bool {
        self.truncated
    }
}

impl Iterator for Turns {
    type Item = PastTurn;

    fn next(&mut self) -> Option<PastTurn> {
        let (mut answer, mut prompt, mut commands) =
            (Vec::<TurnEvent>::new(), Vec::new(), Vec::new());
        let (mut failure, mut is_complete) = (None, false);
        // The next piece is an answer that the model had given before it was sent back to work.
        let mut was_sent_back = false;
        while let Some(kind) = self.events.peek().map(|event| event.kind) {
            let is_earlier_answer = match kind {
                TurnEventKind::Fragment | TurnEventKind::Plan => is_complete,
                TurnEventKind::Closing | TurnEventKind::Whole => {
                    !answer.is_empty() && (is_complete || !was_sent_back)
                }
                _ => false,
            };
            if is_earlier_answer {
                break;
            }
            // A gap here may be the answer itself, and an older one must not stand in for it.
            if self.bytes > MAX_KEPT_BYTES || (kind == TurnEventKind::Gap && answer.is_empty()) {
                self.truncated = true;
                break;
            }
            let event = self.events.next()?;
            match kind {
                TurnEventKind::Gap => self.truncated = true,
                TurnEventKind::SentBack => was_sent_back = true,
                TurnEventKind::Fragment
                    if !was_sent_back
                        && answer
                            .first()
                            .is_some_and(|piece| piece.kind == TurnEventKind::Whole) => {}
                TurnEventKind::Fragment
                | TurnEventKind::Closing
                | TurnEventKind::Whole
                | TurnEventKind::Plan => {
                    was_sent_back = false;
                    self.bytes += event.text.len();
                    answer.push(event);
                }
                TurnEventKind::Failed(TurnFailure::Interrupted) => {}
                TurnEventKind::Failed(cause) if self.is_newest && answer.is_empty() => {
                    failure = Some((cause, event.text.trim().to_owned()));
                    answer.push(event);
                }
                TurnEventKind::Withdrawn if failure.is_some() => break,
                TurnEventKind::Tool if !event.text.is_empty() && commands.len() < MAX_COMMANDS => {
                    commands.push(event.text);
                }
                TurnEventKind::Prompt | TurnEventKind::Notice | TurnEventKind::Started
                    if answer.is_empty() =>
                {
                    commands.clear()
                }
                TurnEventKind::Remark if answer.is_empty() => {}
                TurnEventKind::Started | TurnEventKind::Ended if !prompt.is_empty() => break,
                TurnEventKind::Started | TurnEventKind::Ended => is_complete = !answer.is_empty(),
                TurnEventKind::Prompt | TurnEventKind::Notice | TurnEventKind::Remark => {
                    self.bytes += event.text.len();
                    prompt.push(event);
                    is_complete = true;
                    if kind != TurnEventKind::Remark {
                        break;
                    }
                }
                _ => {}
            }
        }
        self.is_newest = false;
        Some(PastTurn { answer: joined(&answer)?, prompt: joined(&prompt), failure, commands })
    }
}

/// The pieces in the order in which they were said, at the time of the newest.
fn joined(newest_first: &[TurnEvent]) -> Option<DatedText> {
    let at = newest_first.first()?.at;
    let pieces: Vec<&str> = newest_first.iter().rev().map(|event| event.text.as_str()).collect();
    Some(DatedText { text: pieces.join("\n\n").trim().to_owned(), at })
}
