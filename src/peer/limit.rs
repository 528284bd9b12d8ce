//! Whether an agent is at a usage limit, from its transcript or else from its screen.

use super::agent_files::AgentFiles;
use super::status::{Activity, LimitHint, PaneStatus};
use crate::agent::transcript::{LatestTurn, TurnStage};
use crate::mux::Endpoint;
use crate::store::Store;
use crate::sys::clock::{EpochMs, now_ms};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Limit {
    pub(crate) notice: String,
    /// When the agent hit the limit.
    pub(crate) at: EpochMs,
    pub(crate) resets_at: Option<EpochMs>,
    /// The agent says now that it will go on by itself, or still tries, or asks what to do.
    pub(crate) continues: bool,
    /// How many of the latest turns in a row have ended at a limit.
    pub(crate) streak: u32,
}

impl Limit {
    /// Whether the limit's reset time has come. A time that was past when the limit was hit is
    /// ignored.
    pub(crate) fn has_reset(&self, now: EpochMs) -> bool {
        !self.continues && self.resets_at.is_some_and(|reset| self.at < reset && reset <= now)
    }

    /// The limit at which the latest turn has ended.
    pub(super) fn recorded(latest: Option<&LatestTurn>, status: &PaneStatus) -> Option<Limit> {
        let is_over = latest?.stage == TurnStage::Ended || status.activity != Activity::Working;
        Limit::in_turn(latest, status).filter(|_| is_over)
    }

    /// The limit that the agent is trying to get past, or asks about. It may be a brief one.
    pub(super) fn shown(
        latest: Option<&LatestTurn>,
        status: &PaneStatus,
        since: EpochMs,
    ) -> Option<Limit> {
        let on_screen =
            |notice| Limit { notice, at: since, resets_at: None, continues: true, streak: 1 };
        let limit = Limit::in_turn(latest, status).or(status.limit.clone().map(on_screen))?;
        Some(Limit { at: since, continues: true, ..limit })
    }

    fn in_turn(latest: Option<&LatestTurn>, status: &PaneStatus) -> Option<Limit> {
        let limit = latest?.limit.as_ref()?;
        Some(Limit {
            notice: limit.notice.clone(),
            at: limit.at.unwrap_or_else(now_ms),
            resets_at: limit.resets_at,
            continues: status.limit.is_some() || status.limit_hint == LimitHint::Continues,
            streak: limit.streak,
        })
    }
}

/// The agent's limit, from one look. The transcript is read only if a limit is suspected, or the
/// screen hints at one.
pub(crate) fn limit_of(
    store: &Store,
    pane: &Endpoint,
    status: &PaneStatus,
    is_suspected: bool,
) -> Option<Limit> {
    let must_read = is_suspected || status.limit_hint != LimitHint::None;
    let latest = status.process.filter(|_| must_read).and_then(|running| {
        let mut files = AgentFiles::of(running);
        files.find_conversation(store, pane);
        files.signs.latest
    });
    let is_stuck = is_suspected || status.activity == Activity::Dialog;
    Limit::recorded(latest.as_ref(), status)
        .or_else(|| Limit::shown(latest.as_ref(), status, now_ms()).filter(|_| is_stuck))
}
