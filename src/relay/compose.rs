//! A handoff's message, from an agent's last turns or from a stored reply.

use std::path::PathBuf;

use super::excerpt::Excerpt;
use super::message::{self, Composed, HandoffSource, Header};
use super::{NO_TRANSCRIPT, RelayEnd, stripped};
use crate::agent::Agent;
use crate::error::{Code, Result};
use crate::git::WorkTree;
use crate::mux::Pane;
use crate::peer::conversation::AgentPane;
use crate::peer::nearest;
use crate::sys::clock::{local_offset_ms, now_ms};

pub(crate) const EMPTY_PAYLOAD: Code = Code::failure("EMPTY_PAYLOAD");
pub(crate) const SOURCE_FAILED: Code = Code::failure("SOURCE_FAILED");

pub(crate) struct Handoff<'a> {
    /// The id of the conversation or of the request that it is from.
    pub(super) from: String,
    /// The agent that gave the answer, if it still runs.
    pub(super) author: Option<AgentPane<'a>>,
    /// The text is a pane's own last turns, so it must not be sent to that same pane.
    pub(super) is_excerpt: bool,
    pub(super) message: Composed,
    /// The line that the queue shows for the handoff.
    pub(super) summary: String,
}

/// What the caller adds to the header.
#[derive(Clone, Copy)]
pub(crate) struct Cover<'a> {
    pub(crate) program: &'a str,
    pub(crate) note: Option<&'a str>,
}

impl<'a> Handoff<'a> {
    /// A handoff of an agent's last turns. `replies` gives the requests that they answered with
    /// `tmt reply`. The screen is never used instead: the receiver would take it for an answer.
    pub(crate) fn of_turns(
        from: &RelayEnd<'a>,
        turns: usize,
        cover: Cover,
        replies: impl FnOnce(&Excerpt) -> Vec<String>,
    ) -> Result<Handoff<'a>> {
        let (pane, program) = (from.pane().id(), cover.program);
        let (author, excerpt) = from.excerpt(turns).map_err(|why| {
            NO_TRANSCRIPT.error(format!(
                "There is no answer to hand off: {why}. `{program} last {pane}` shows its screen."
            ))
        })?;
        let agent = author.running.agent.name;
        if let Some((cause, notice)) = excerpt.failure() {
            let message = format!(
                "There is no answer to hand off: the last turn of {agent} in {pane} ended in {}. \
                 Nothing was sent. Hand off once it has answered. It said: {notice}",
                cause.noun()
            );
            return Err(SOURCE_FAILED.error(message).detail("cause", cause));
        }
        let (payload, was_cut, replies) =
            (excerpt.text(), excerpt.is_truncated(), replies(&excerpt));
        if payload.trim().is_empty() {
            let message = "The answer has only control characters. Try more --turns.";
            return Err(EMPTY_PAYLOAD.error(message));
        }
        let cwd = nearest::directory(&author);
        let branch = WorkTree::around(&cwd).and_then(|tree| tree.branch());
        let origin = HandoffSource::Turns {
            agent,
            cwd: &cwd.to_string_lossy(),
            branch: branch.as_deref(),
            count: turns,
            has_earlier: excerpt.has_earlier_turns(),
            replies: &replies,
        };
        let mut handoff = Handoff::new(from.id(), origin, &payload, cover, Some(author));
        handoff.message.truncated |= was_cut;
        Ok(handoff)
    }

    /// `pane` is that of the agent that answered, if it still exists.
    pub(crate) fn of_answer(
        request: &str,
        body: &str,
        origin: HandoffSource,
        pane: Option<&'a Pane>,
        cover: Cover,
    ) -> Result<Handoff<'a>> {
        if stripped(body).trim().is_empty() {
            return Err(
                EMPTY_PAYLOAD.error(format!("The answer to {request} is blank. Ask again."))
            );
        }
        Ok(Handoff::new(request, origin, body, cover, pane.and_then(AgentPane::of)))
    }

    fn new(
        id: &str,
        origin: HandoffSource,
        payload: &str,
        Cover { program, note }: Cover,
        author: Option<AgentPane<'a>>,
    ) -> Handoff<'a> {
        let now = now_ms();
        let header = Header { program, id, origin, local_time: now + local_offset_ms(now), note };
        Handoff {
            from: id.to_owned(),
            author,
            is_excerpt: matches!(origin, HandoffSource::Turns { .. }),
            message: message::compose(&header, payload),
            summary: note.unwrap_or(payload).to_owned(),
        }
    }

    pub(crate) fn source_id(&self) -> &str {
        &self.from
    }

    pub(crate) fn message(&self) -> &Composed {
        &self.message
    }

    /// The pane, the agent and the directory that gave the answer, if that agent still runs.
    pub(crate) fn author(&self) -> Option<(&'a Pane, &'static Agent, PathBuf)> {
        self.author.map(|author| (author.pane, author.running.agent, nearest::directory(&author)))
    }
}
