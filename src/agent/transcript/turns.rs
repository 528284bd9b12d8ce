//! Folds what was said, newest first, into turns: an answer and the prompt that it answers.

use std::iter::Peekable;

use super::Events;
use crate::json::prune::MAX_KEPT_BYTES;
use crate::sys::clock::EpochMs;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// What the user said to open a turn.
    Prompt,
    /// What the user said, perhaps while a turn was running.
    Remark,
    /// A piece of an answer.
    Fragment,
    /// The piece that ends an answer.
    Closing,
    /// An answer that stands for all the pieces before it.
    Whole,
    /// No answer continues across this point.
    Boundary,
    /// A record too large to read.
    Gap,
}

pub(super) struct Event {
    pub kind: Kind,
    pub text: String,
    pub at: Option<EpochMs>,
}

impl Event {
    /// Nothing, where the text is blank.
    pub fn said(kind: Kind, text: impl Into<String>, at: Option<EpochMs>) -> Option<Event> {
        Some(Event { kind, text: text.into(), at }).filter(|event| !event.text.trim().is_empty())
    }

    pub fn mark(kind: Kind) -> Event {
        Event { kind, text: String::new(), at: None }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Message {
    pub text: String,
    pub at: Option<EpochMs>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Turn {
    pub prompt: Option<Message>,
    pub answer: Message,
}

/// The turns of a transcript, newest first. A prompt that was never answered is in none.
pub struct Turns {
    events: Peekable<Events>,
    bytes: usize,
    /// Something too large was left out of the turns given so far.
    pub truncated: bool,
}

impl Turns {
    pub(super) fn new(events: Events) -> Turns {
        Turns { events: events.peekable(), bytes: 0, truncated: false }
    }
}

impl Iterator for Turns {
    type Item = Turn;

    fn next(&mut self) -> Option<Turn> {
        let (mut answer, mut prompt) = (Vec::<Event>::new(), Vec::new());
        let mut is_complete = false;
        while let Some(kind) = self.events.peek().map(|event| event.kind) {
            let ends_earlier_answer = match kind {
                Kind::Fragment => is_complete,
                Kind::Closing | Kind::Whole => !answer.is_empty(),
                _ => false,
            };
            if ends_earlier_answer {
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
                Kind::Fragment if answer.first().is_some_and(|it| it.kind == Kind::Whole) => {}
                Kind::Fragment | Kind::Closing | Kind::Whole => {
                    self.bytes += event.text.len();
                    answer.push(event);
                }
                _ if answer.is_empty() => {}
                Kind::Boundary if prompt.is_empty() => is_complete = true,
                Kind::Boundary => break,
                Kind::Prompt | Kind::Remark => {
                    self.bytes += event.text.len();
                    prompt.push(event);
                    is_complete = true;
                    if kind == Kind::Prompt {
                        break;
                    }
                }
            }
        }
        Some(Turn { answer: joined(&answer)?, prompt: joined(&prompt) })
    }
}

/// The pieces in the order in which they were said, at the time of the newest.
fn joined(newest_first: &[Event]) -> Option<Message> {
    let at = newest_first.first()?.at;
    let pieces: Vec<&str> = newest_first.iter().rev().map(|event| event.text.as_str()).collect();
    Some(Message { text: pieces.join("\n\n").trim().to_owned(), at })
}
