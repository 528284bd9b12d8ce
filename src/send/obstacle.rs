//! What keeps a pane from taking messages until a person or a reset clears it.
//!
//! The pane's helper stores it, so that commands can show it, and so that a helper which replaces
//! that one does not announce it again.

use std::time::{Duration, Instant};

use rusqlite::params;

use super::entry::{Entry, EntryState, LONGEST_WAIT_MS};
use crate::error::Result;
use crate::mux::Endpoint;
use crate::peer::status::{Activity, PaneStatus};
use crate::peer::watch::{Limit, Look};
use crate::store::Tx;
use crate::sys::clock::EpochMs;

/// How long a dialog, a suspension, a dropped link, or a draft that nobody types in, stands before it counts.
const STANDS_FOR: Duration = Duration::from_secs(10);
/// With no known reset, the first try comes after this long, and each pause is twice the last.
pub(crate) const FIRST_RETRY_MS: i64 = 60_000;
const LONGEST_RETRY_MS: i64 = 30 * 60_000;

crate::word_enum! {
    pub(crate) enum ObstacleKind {
        Dialog = "dialog",
        Draft = "draft",
        Suspended = "suspended",
        UsageLimit = "usage-limit",
        /// The link of a declared agent is down.
        Unreachable = "unreachable",
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Obstacle {
    pub(crate) kind: ObstacleKind,
    /// A dialog's question and subject, or the agent's notice of its limit.
    pub(crate) text: String,
    pub(crate) since: EpochMs,
    pub(crate) resets_at: Option<EpochMs>,
}

pub(crate) fn at(tx: &Tx, pane: &Endpoint) -> Result<Option<Obstacle>> {
    let sql = "SELECT kind, text, since, resets_at FROM obstacles WHERE pane = ?";
    tx.one(sql, &[pane], &|row| {
        Ok(Obstacle {
            kind: row.get(0)?,
            text: row.get(1)?,
            since: row.get(2)?,
            resets_at: row.get(3)?,
        })
    })
}

pub(super) fn save(tx: &Tx, pane: &Endpoint, now: EpochMs, found: Option<&Obstacle>) -> Result<()> {
    let sql = "DELETE FROM obstacles WHERE pane = ? OR since < ?";
    tx.run(sql, &[pane, &(now - LONGEST_WAIT_MS)])?;
    if let Some(Obstacle { kind, text, since, resets_at }) = found {
        let sql = "INSERT INTO obstacles VALUES (?, ?, ?, ?, ?)";
        tx.run(sql, params![pane, kind, text, since, resets_at])?;
    }
    Ok(())
}

/// When an agent that has hit this limit is next given something to do.
pub(crate) fn retry_at(limit: &Limit) -> EpochMs {
    let pause = (FIRST_RETRY_MS << limit.streak.saturating_sub(1).min(8)).min(LONGEST_RETRY_MS);
    limit.resets_at.filter(|&reset| reset > limit.at).unwrap_or(limit.at + pause)
}

/// The work in a pane that an obstacle could hold up.
#[derive(Clone, Copy)]
pub(crate) struct HeldWork {
    /// Messages are waiting to be typed. A draft is an obstacle only to those.
    pub(crate) has_queue: bool,
    /// Some of the work is for an agent that has not ended.
    pub(crate) has_live_agent: bool,
}

/// Follows a pane from look to look.
#[derive(Default)]
pub(crate) struct Tracker {
    /// What may become an obstacle, and since when it has stood.
    standing: Option<(PossibleObstacle, Instant)>,
}

#[derive(PartialEq)]
struct PossibleObstacle {
    kind: ObstacleKind,
    text: String,
    last_send: Option<EpochMs>,
}

impl Tracker {
    /// The obstacle after this look, given the one before it.
    pub(crate) fn after(
        &mut self,
        look: &Look,
        earlier: Option<&Obstacle>,
        work: HeldWork,
        now: EpochMs,
    ) -> Option<Obstacle> {
        let Some(status) = &look.status else { return earlier.cloned() };
        if let Some(limit) =
            look.limit.as_ref().filter(|limit| limit.continues || now < retry_at(limit))
        {
            let (kind, text) = (ObstacleKind::UsageLimit, limit.notice.clone());
            let is_same = |known: &&Obstacle| {
                known.kind == kind
                    && (known.resets_at.is_none() || known.resets_at == limit.resets_at)
            };
            let since = earlier.filter(is_same).map_or(now, |it| it.since);
            return Some(Obstacle { kind, text, since, resets_at: limit.resets_at });
        }
        // If a message has been typed since, whatever shows now is a new obstacle.
        let earlier =
            earlier.filter(|known| status.last_send.is_none_or(|sent| sent <= known.since));
        let (kind, text) = match status.activity {
            _ if look.link_fault.is_some() => (ObstacleKind::Unreachable, String::new()),
            Activity::Dialog => (ObstacleKind::Dialog, describe_dialog(status)),
            Activity::Exited if work.has_live_agent => (ObstacleKind::Suspended, String::new()),
            Activity::Draft if work.has_queue => {
                (ObstacleKind::Draft, status.composer.clone().unwrap_or_default())
            }
            _ => {
                self.standing = None;
                // An unsettled look, as in the middle of a redraw, does not end an obstacle.
                return earlier.filter(|_| look.settled.is_none()).cloned();
            }
        };
        let is_draft = kind == ObstacleKind::Draft;
        if let Some(same) = earlier.filter(|known| {
            known.kind == kind && (look.link_fault.is_some() || text.starts_with(&known.text))
        }) {
            return Some(same.clone());
        }
        let seen = PossibleObstacle { kind, text, last_send: status.last_send };
        let since = match self.standing.take() {
            Some((last, since)) if last == seen => since,
            _ => Instant::now(),
        };
        // A person's unsent words are not stored.
        let text = if is_draft { String::new() } else { seen.text.clone() };
        // A link's error may change from one try to the next.
        let text = look.link_fault.clone().unwrap_or(text);
        self.standing = Some((seen, since));
        (since.elapsed() >= STANDS_FOR).then_some(Obstacle {
            kind,
            text,
            since: now,
            resets_at: None,
        })
    }
}

/// A dialog's question, and then what it asks about.
pub(crate) fn describe_dialog(status: &PaneStatus) -> String {
    let question = status.question.clone().unwrap_or_default();
    match &status.subject {
        Some(subject) if !question.contains(subject) => {
            format!("{question} ({subject})").trim().into()
        }
        _ => question,
    }
}

crate::word_enum! {
    /// What stands between a waiting entry and its typing.
    pub(crate) enum WaitsFor {
        /// The entry's name has no agent now.
        Agent = "agent",
        Dialog = "dialog",
        Draft = "draft",
        Suspended = "suspended",
        UsageLimit = "usage-limit",
        Unreachable = "unreachable",
        Earlier = "earlier",
        Channel = "channel",
        Idle = "idle",
    }
}

impl WaitsFor {
    /// `None` for an entry that is not waiting.
    pub(crate) fn of(tx: &Tx, entry: &Entry) -> Result<Option<WaitsFor>> {
        let pane = match entry.route.to.pane() {
            _ if entry.state != EntryState::Waiting => return Ok(None),
            _ if entry.is_parked => return Ok(Some(WaitsFor::Agent)),
            Some(pane) if entry.route.channel.is_none() => pane,
            _ => return Ok(Some(WaitsFor::Channel)),
        };
        let is_next = || {
            let next = super::outbox::next_for(tx, pane, 1)?;
            Ok::<_, crate::error::Error>(next.iter().all(|first| first.key == entry.key))
        };
        Ok(Some(match at(tx, pane)?.map(|it| it.kind) {
            Some(ObstacleKind::Dialog) => WaitsFor::Dialog,
            Some(ObstacleKind::Draft) => WaitsFor::Draft,
            Some(ObstacleKind::Suspended) => WaitsFor::Suspended,
            Some(ObstacleKind::UsageLimit) => WaitsFor::UsageLimit,
            Some(ObstacleKind::Unreachable) => WaitsFor::Unreachable,
            None if is_next()? => WaitsFor::Idle,
            None => WaitsFor::Earlier,
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_limit_is_tried_at_its_reset_or_else_at_growing_intervals() {
        let minutes = |resets_at, streak| {
            let limit = Limit { notice: String::new(), at: 0, resets_at, continues: false, streak };
            retry_at(&limit) / 60_000
        };
        assert_eq!(
            [1, 2, 3, 4, 5, 6, 99].map(|streak| minutes(None, streak)),
            [1, 2, 4, 8, 16, 30, 30]
        );
        assert_eq!(minutes(Some(300 * 60_000), 1), 300);
        // A reset that had passed when the limit struck says nothing.
        assert_eq!(minutes(Some(-5), 2), 2);
    }
}
