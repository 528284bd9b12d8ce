//! What became of a handoff, as lines of text and as a document.

use std::path::PathBuf;

use super::compose::Handoff;
use super::{RelayEnd, chars};
use crate::agent::{self, Agent};
use crate::json::Object;
use crate::mux::PaneId;
use crate::object;
use crate::peer::status::Activity;
use crate::send::outcome::Accepted;
use crate::text::timestamp::iso;

#[derive(Default)]
pub(crate) struct HandoffReport {
    pub(crate) document: Object,
    /// The keys that describe the delivery itself, to follow `document`.
    pub(crate) delivery: Object,
    pub(crate) lines: Vec<String>,
    /// What may keep a new agent from reading its prompt.
    pub(crate) notes: Vec<String>,
    pub(crate) warnings: Vec<String>,
}

impl HandoffReport {
    /// The report of a handoff to a running agent. `ends` has the keys `from` and `to`, and
    /// `activity` is what the target was doing.
    pub(crate) fn of_send(
        handoff: &Handoff,
        to: &RelayEnd,
        ends: Object,
        outcome: Accepted,
        activity: Option<Activity>,
    ) -> HandoffReport {
        let (agent, size) = (to.agent().map_or("", |agent| agent.name), size(handoff));
        let (from, to) = (handoff.source_id(), to.id());
        match outcome {
            Accepted::Sent(sent) => HandoffReport {
                document: document("delivered", ends, handoff),
                delivery: object! { "confirmed": sent.confirmed },
                lines: vec![format!("Delivered {from} -> {to} ({agent}): {size}.")],
                warnings: sent.warnings,
                ..HandoffReport::default()
            },
            Accepted::Queued(entry) => {
                let (state, until) = match activity {
                    Some(Activity::Working) => ("is working", "the turn ends"),
                    Some(Activity::Draft) => ("has a draft", "its composer is empty"),
                    _ => ("is not ready", "it is idle"),
                };
                let mut lines = vec![format!(
                    "Queued for {to} ({agent} {state}): {size}. It will be delivered when {until}."
                )];
                let mut document = document("queued", ends, handoff)
                    .with("queuedAt", iso(entry.queued_at))
                    .with("expiresAt", iso(entry.expires_at));
                if let Some(earlier) = entry.replaced_sender {
                    lines.push(format!("Replaced a pending handoff from {earlier}."));
                    document.set("replaced", object! { "fromSessionId": earlier });
                }
                HandoffReport {
                    document,
                    delivery: object! { "queueId": entry.id },
                    lines,
                    ..HandoffReport::default()
                }
            }
        }
    }

    /// The report of a handoff to a new agent. `ends` has the key `from`.
    pub(crate) fn of_spawn(handoff: &Handoff, spawned: &Spawned, ends: Object) -> HandoffReport {
        let (agent, cwd, pane) = (spawned.agent.name, spawned.cwd.as_path(), spawned.pane);
        let to = object! { "agentType": agent, "cwd": cwd, "paneId": pane };
        let ends = ends.with("to", to.with_some("name", spawned.name.as_ref()));
        let notes = spawned.caveat().map(|caveat| vec![caveat]);
        HandoffReport {
            document: document("spawned", ends, handoff).with_some("notes", notes.clone()),
            lines: vec![format!(
                "Spawned {agent} in {} (pane {pane}) with the handoff as its opening prompt: {}.",
                cwd.display(),
                size(handoff)
            )],
            notes: notes.unwrap_or_default(),
            ..HandoffReport::default()
        }
    }
}

/// A new agent whose opening prompt is the handoff.
pub(crate) struct Spawned {
    pub(crate) agent: &'static Agent,
    pub(crate) cwd: PathBuf,
    pub(crate) pane: PaneId,
    pub(crate) name: Option<String>,
}

impl Spawned {
    /// What may keep the new agent from reading its prompt.
    fn caveat(&self) -> Option<String> {
        (self.agent == &agent::codex::AGENT).then(|| {
            let pane = self.pane;
            format!("codex may first ask whether to trust the directory. Its user answers that in {pane}.")
        })
    }
}

fn document(status: &str, ends: Object, handoff: &Handoff) -> Object {
    let message = handoff.message();
    let size = object! { "chars": chars(&message.text), "truncated": message.truncated };
    object! { "status": status }.and(ends).and(size)
}

/// `1,769 chars`, or `65,536 chars, truncated`.
fn size(handoff: &Handoff) -> String {
    let message = handoff.message();
    let cut = if message.truncated { ", truncated" } else { "" };
    match chars(&message.text) {
        count @ ..1000 => format!("{count} chars{cut}"),
        count => format!("{},{:03} chars{cut}", count / 1000, count % 1000),
    }
}
