//! Folds events, newest first, into turns: an answer and the prompt that it answers.

use std::iter::Peekable;

use super::event::{Cause, Event, Events, Kind};
use crate::json::prune::MAX_KEPT_BYTES;
use crate::sys::clock::EpochMs;

const MAX_COMMANDS: usize = 64;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Message {
    pub text: String,
    pub(crate) at: Option<EpochMs>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Turn {
    pub prompt: Option<Message>,
    pub answer: Message,
    /// The agent's notice of an API error or usage limit, in which `answer` then ends. Only the
    /// newest turn has one: the notices of earlier turns are left out.
    pub failure: Option<(Cause, String)>,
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
    type Item = Turn;

    fn next(&mut self) -> Option<Turn> {
        let (mut answer, mut prompt, mut commands) = (Vec::<Event>::new(), Vec::new(), Vec::new());
        let (mut failure, mut is_complete) = (None, false);
        // The next piece is an answer that the model had given before it was sent back to work.
        let mut was_sent_back = false;
        while let Some(kind) = self.events.peek().map(|event| event.kind) {
            let is_earlier_answer = match kind {
                Kind::Fragment | Kind::Plan => is_complete,
                Kind::Closing | Kind::Whole => {
                    !answer.is_empty() && (is_complete || !was_sent_back)
                }
                _ => false,
            };
            if is_earlier_answer {
                break;
            }
            // A gap here may be the answer itself, and an older one must not stand in for it.
            if self.bytes > MAX_KEPT_BYTES || (kind == Kind::Gap && answer.is_empty()) {
                self.truncated = true;
                break;
            }
            let event = self.events.next()?;
            match kind {
                Kind::Gap => self.truncated = true,
                Kind::SentBack => was_sent_back = true,
                Kind::Fragment
                    if !was_sent_back
                        && answer.first().is_some_and(|piece| piece.kind == Kind::Whole) => {}
                Kind::Fragment | Kind::Closing | Kind::Whole | Kind::Plan => {
                    was_sent_back = false;
                    self.bytes += event.text.len();
                    answer.push(event);
                }
                Kind::Failed(Cause::Interrupted) => {}
                Kind::Failed(cause) if self.is_newest && answer.is_empty() => {
                    failure = Some((cause, event.text.trim().to_owned()));
                    answer.push(event);
                }
                Kind::Withdrawn if failure.is_some() => break,
                Kind::Tool if !event.text.is_empty() && commands.len() < MAX_COMMANDS => {
                    commands.push(event.text);
                }
                Kind::Prompt | Kind::Notice | Kind::Started if answer.is_empty() => {
                    commands.clear()
                }
                Kind::Remark if answer.is_empty() => {}
                Kind::Started | Kind::Ended if !prompt.is_empty() => break,
                Kind::Started | Kind::Ended => is_complete = !answer.is_empty(),
                Kind::Prompt | Kind::Notice | Kind::Remark => {
                    self.bytes += event.text.len();
                    prompt.push(event);
                    is_complete = true;
                    if kind != Kind::Remark {
                        break;
                    }
                }
                _ => {}
            }
        }
        self.is_newest = false;
        Some(Turn { answer: joined(&answer)?, prompt: joined(&prompt), failure, commands })
    }
}

/// The pieces in the order in which they were said, at the time of the newest.
fn joined(newest_first: &[Event]) -> Option<Message> {
    let at = newest_first.first()?.at;
    let pieces: Vec<&str> = newest_first.iter().rev().map(|event| event.text.as_str()).collect();
    Some(Message { text: pieces.join("\n\n").trim().to_owned(), at })
}
