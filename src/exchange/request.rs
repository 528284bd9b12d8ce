//! A request's row, its deadlines, and its texts.

use rusqlite::{Row, ToSql, params};

use crate::error::Result;
use crate::mux::Endpoint;
use crate::peer::identity::profile;
use crate::peer::liveness::{self, Gone};
use crate::store::Tx;
use crate::sys::clock::EpochMs;
use crate::sys::process_table::Instance;
use crate::text::timestamp::DAY_MS;

/// A sender that has not settled its request by then, or by the end of its own wait, has died.
pub(super) const ATTEMPT_MS: i64 = 60 * 60 * 1000;
/// How long an `ask`, or a message about one, is held for an agent that lives.
pub(super) const HOLD_MS: i64 = DAY_MS;
/// However short the retention, a reply is accepted for this long.
const REPLY_WINDOW_MS: i64 = 7 * DAY_MS;

crate::word_enum! {
    /// How far the delivery got. A reply or a timeout does not change it.
    pub enum State {
        /// Waiting for the pane, or in its queue.
        Prepared = "prepared",
        /// Committed before tmux is called.
        Sending = "sending",
        Sent = "sent",
        Uncertain = "uncertain",
        Unsent = "definitely_failed",
    }
}

impl State {
    pub(crate) fn may_have_arrived(self) -> bool {
        matches!(self, State::Sending | State::Sent | State::Uncertain)
    }

    pub(crate) fn is_settled(self) -> bool {
        !matches!(self, State::Prepared | State::Sending)
    }
}

crate::word_enum! {
    /// How a request has ended without a reply.
    pub enum Mark {
        /// Its turn ended, and the mark's text is that turn's last.
        Captured = "captured",
        /// Its turn ended, and left no text that could be read.
        NoReply = "no-reply",
        /// Its recipient is at a dialog. This mark is lifted when the dialog goes.
        Blocked = "blocked",
        UsageLimit = "usage-limit",
        ApiError = "api-error",
        Interrupted = "interrupted",
        /// By `reply --failed`.
        Reported = "reported",
        Gone = "gone",
        Cancelled = "cancelled",
    }
}

crate::word_enum! {
    /// How far the news of a watched request's ending has got.
    pub(super) enum Notice {
        /// A waiter is to print it, and a notice follows if it does not.
        Due = "due",
        Queued = "queued",
        Typing = "typing",
        /// Brought, or not needed.
        Done = "done",
    }
}

#[derive(Clone, Debug)]
pub struct Request {
    pub(super) key: i64,
    pub(crate) id: String,
    pub(crate) receipt: String,
    pub(crate) endpoint: Endpoint,
    pub(super) recipient: Option<i64>,
    pub(super) originator: Option<i64>,
    pub(crate) origin: Option<Endpoint>,
    pub(super) agent: Option<Instance>,
    pub(crate) state: State,
    pub(super) holds_slot: bool,
    /// Frozen when the request is made.
    pub(super) retention: i64,
    pub(crate) prepared_at: EpochMs,
    pub(super) attempt_ends_at: EpochMs,
    pub(super) settled_at: Option<EpochMs>,
    pub(crate) submitted_at: Option<EpochMs>,
    pub(crate) prompt_bytes: Option<i64>,
    pub(crate) response_bytes: Option<i64>,
    pub(crate) revision: i64,
    pub(super) acknowledged_revision: i64,
    /// Its asker has been shown how it ended. The column is `heard`.
    pub(super) shown: bool,
    pub(crate) is_ask: bool,
    /// From when its recipient's helper has work to do for it.
    pub(super) watch_at: Option<EpochMs>,
    /// The agent that gets a notice of its ending.
    pub(super) asker: Option<Instance>,
    pub(crate) mark: Option<Mark>,
    pub(crate) marked_at: Option<EpochMs>,
    /// Its asker has been told of a block, and gets no notice of another.
    pub(super) block_shown: bool,
    pub(super) notice: Option<Notice>,
    /// The latest `reply --progress`.
    pub(crate) progress: Option<String>,
    pub(crate) progress_at: Option<EpochMs>,
    /// When it followed its recipient's name to another agent, having been delivered.
    pub(super) moved_at: Option<EpochMs>,
}

#[derive(Clone, Copy)]
pub enum Text {
    Prompt,
    Response,
    Mark,
}

impl Text {
    fn table(self) -> &'static str {
        match self {
            Text::Prompt => "prompts",
            Text::Response => "responses",
            Text::Mark => "marks",
        }
    }
}

const COLUMNS: &str =
    "id, receipt, endpoint, recipient, originator, origin, agent_pid, agent_start,
    state, holds_slot, retention, prepared_at, attempt_ends_at, settled_at, submitted_at,
    prompt_bytes, response_bytes, revision, acknowledged_revision, heard, is_ask, watch_at,
    asker_pid, asker_start";
/// Those that a new request leaves empty.
const LATER_COLUMNS: &str =
    "key, mark, marked_at, block_shown, notice, progress, progress_at, moved_at";

impl Request {
    /// One with nothing but a recipient's pane, for the rest to be filled in.
    pub(super) fn new(id: &str, endpoint: &Endpoint, state: State, now: EpochMs) -> Request {
        Request {
            key: 0,
            id: id.into(),
            receipt: String::new(),
            endpoint: endpoint.clone(),
            recipient: None,
            originator: None,
            origin: None,
            agent: None,
            state,
            holds_slot: false,
            retention: 0,
            prepared_at: now,
            attempt_ends_at: now,
            settled_at: None,
            submitted_at: None,
            prompt_bytes: None,
            response_bytes: None,
            revision: 0,
            acknowledged_revision: 0,
            shown: false,
            is_ask: false,
            watch_at: None,
            asker: None,
            mark: None,
            marked_at: None,
            block_shown: false,
            notice: None,
            progress: None,
            progress_at: None,
            moved_at: None,
        }
    }

    fn from_row(row: &Row) -> rusqlite::Result<Request> {
        Ok(Request {
            id: row.get(0)?,
            receipt: row.get(1)?,
            endpoint: row.get(2)?,
            recipient: row.get(3)?,
            originator: row.get(4)?,
            origin: row.get(5)?,
            agent: liveness::agent_from_row(row, 6)?,
            state: row.get(8)?,
            holds_slot: row.get(9)?,
            retention: row.get(10)?,
            prepared_at: row.get(11)?,
            attempt_ends_at: row.get(12)?,
            settled_at: row.get(13)?,
            submitted_at: row.get(14)?,
            prompt_bytes: row.get(15)?,
            response_bytes: row.get(16)?,
            revision: row.get(17)?,
            acknowledged_revision: row.get(18)?,
            shown: row.get(19)?,
            is_ask: row.get::<_, Option<bool>>(20)?.unwrap_or(false),
            watch_at: row.get(21)?,
            asker: liveness::agent_from_row(row, 22)?,
            key: row.get(24)?,
            mark: row.get(25)?,
            marked_at: row.get(26)?,
            block_shown: row.get::<_, Option<bool>>(27)?.unwrap_or(false),
            notice: row.get(28)?,
            progress: row.get(29)?,
            progress_at: row.get(30)?,
            moved_at: row.get(31)?,
        })
    }

    pub(super) fn select(tx: &Tx, clauses: &str, values: &[&dyn ToSql]) -> Result<Vec<Request>> {
        tx.all(
            &format!("SELECT {COLUMNS}, {LATER_COLUMNS} FROM requests {clauses}"),
            values,
            &Request::from_row,
        )
    }

    /// One that has expired is not found, whether or not it has been removed yet.
    pub(crate) fn find(tx: &Tx, id: &str, now: EpochMs) -> Result<Option<Request>> {
        Ok(Request::select(tx, "WHERE id = ?", &[&id])?.pop().filter(|it| now < it.forget_at()))
    }

    pub(super) fn insert(&mut self, tx: &Tx) -> Result<()> {
        let sql = format!(
            "INSERT INTO requests ({COLUMNS}, forget_at, due_at) VALUES (?{})",
            ", ?".repeat(25)
        );
        let values = params![
            self.id,
            self.receipt,
            self.endpoint,
            self.recipient,
            self.originator,
            self.origin,
            self.agent.map(|it| it.pid),
            self.agent.map(|it| it.start),
            self.state,
            self.holds_slot,
            self.retention,
            self.prepared_at,
            self.attempt_ends_at,
            self.settled_at,
            self.submitted_at,
            self.prompt_bytes,
            self.response_bytes,
            self.revision,
            self.acknowledged_revision,
            self.shown,
            self.is_ask,
            self.watch_at,
            self.asker.map(|it| it.pid),
            self.asker.map(|it| it.start),
            self.forget_at(),
            self.due_at(),
        ];
        self.key = tx.insert(&sql, values)?;
        Ok(())
    }

    /// Writes back a request that was read in this same transaction.
    pub(super) fn save(&self, tx: &Tx) -> Result<()> {
        let sql = "UPDATE requests SET state = ?, holds_slot = ?, settled_at = ?, submitted_at = ?,
            prompt_bytes = ?, response_bytes = ?, revision = ?, acknowledged_revision = ?, heard = ?,
            forget_at = ?, due_at = ?, attempt_ends_at = ?, watch_at = ?, mark = ?, marked_at = ?,
            notice = ?, progress = ?, progress_at = ? WHERE key = ?";
        let values = params![
            self.state,
            self.holds_slot,
            self.settled_at,
            self.submitted_at,
            self.prompt_bytes,
            self.response_bytes,
            self.revision,
            self.acknowledged_revision,
            self.shown,
            self.forget_at(),
            self.due_at(),
            self.attempt_ends_at,
            self.watch_at,
            self.mark,
            self.marked_at,
            self.notice,
            self.progress,
            self.progress_at,
            self.key,
        ];
        tx.run(sql, values).map(drop)
    }

    /// [`Request::enter`] for the usual end of a delivery, in one statement and with no read.
    pub(super) fn mark_sent(tx: &Tx, id: &str, now: EpochMs) -> Result<()> {
        let sql = "UPDATE requests SET state = 'sent', settled_at = ?1,
            forget_at = max(forget_at, ?2), due_at = prepared_at + retention WHERE id = ?3";
        tx.run(sql, params![now, now + DAY_MS, id]).map(drop)
    }

    /// One that is proven unsent gives back its place in the preamble cadence.
    pub(super) fn enter(&mut self, tx: &Tx, state: State, now: EpochMs) -> Result<()> {
        self.state = state;
        self.settled_at = state.is_settled().then_some(now);
        match self.recipient {
            Some(recipient) if state == State::Unsent && std::mem::take(&mut self.holds_slot) => {
                profile::refund_slot(tx, recipient)
            }
            _ => Ok(()),
        }
    }

    /// It has a new ending, which its asker has yet to learn.
    pub(super) fn reopen(&mut self, now: EpochMs) {
        (self.shown, self.notice) = (false, None);
        let is_watched = self.asker.is_some() || (self.is_ask && self.submitted_at.is_none());
        self.watch_at = if is_watched { Some(now) } else { None };
    }

    /// Whether an agent will be brought its ending, if no waiter prints that.
    pub(crate) fn will_be_noticed(&self) -> bool {
        self.asker.is_some()
    }

    /// Whether it is waiting for its recipient: not answered, given up or cancelled.
    pub(crate) fn is_owed(&self, now: EpochMs) -> bool {
        self.submitted_at.is_none()
            && self.state.may_have_arrived()
            && now < self.accepts_reply_until()
            && !matches!(self.mark, Some(Mark::Reported | Mark::Cancelled))
    }

    /// Takes its originator's next revision, which brings it to their attention.
    pub(super) fn revise(&mut self, tx: &Tx) -> Result<()> {
        if let Some(key) = &self.originator {
            tx.run(
                "UPDATE identities SET last_revision = last_revision + 1 WHERE key = ?",
                &[key],
            )?;
            let latest = tx.value("SELECT last_revision FROM identities WHERE key = ?", &[key])?;
            self.revision = latest.unwrap_or(0);
        }
        Ok(())
    }

    /// The text, unless it has expired or never was.
    pub(crate) fn text(&self, tx: &Tx, which: Text, now: EpochMs) -> Result<Option<String>> {
        if !self.retains(which, now) {
            return Ok(None);
        }
        tx.value(&format!("SELECT text FROM {} WHERE request = ?", which.table()), &[&self.key])
    }

    pub(super) fn put_text(&self, tx: &Tx, which: Text, text: &str) -> Result<()> {
        let sql = format!("REPLACE INTO {} (request, text) VALUES (?, ?)", which.table());
        tx.run(&sql, &[&self.key, &text]).map(drop)
    }

    pub(super) fn remove_text(&mut self, tx: &Tx, which: Text) -> Result<()> {
        match which {
            Text::Prompt => self.prompt_bytes = None,
            Text::Response => self.response_bytes = None,
            Text::Mark => {}
        }
        tx.run(&format!("DELETE FROM {} WHERE request = ?", which.table()), &[&self.key]).map(drop)
    }

    pub(crate) fn retains(&self, which: Text, now: EpochMs) -> bool {
        self.stored_until(which).is_some_and(|expiry| now < expiry)
    }

    /// When a text that is still stored expires.
    pub(super) fn stored_until(&self, which: Text) -> Option<EpochMs> {
        match which {
            Text::Prompt => self.prompt_bytes.map(|_| self.prompt_expires_at()),
            Text::Response => self.response_bytes.and(self.response_expires_at()),
            // It is removed with the prompt, or else with the row.
            Text::Mark => self.marked_at.map(|at| at + self.retention),
        }
    }

    pub(crate) fn prompt_expires_at(&self) -> EpochMs {
        self.prepared_at + self.retention
    }

    pub(crate) fn response_expires_at(&self) -> Option<EpochMs> {
        Some(self.submitted_at? + self.retention)
    }

    pub(super) fn accepts_reply_until(&self) -> EpochMs {
        self.attempt_ends_at.max(self.prepared_at + REPLY_WINDOW_MS)
    }

    /// When the row itself expires.
    pub(crate) fn forget_at(&self) -> EpochMs {
        let quiet_since = self.attempt_ends_at.max(self.settled_at.unwrap_or(0));
        (quiet_since + DAY_MS)
            .max(self.prepared_at + REPLY_WINDOW_MS)
            .max(self.prompt_expires_at())
            .max(self.response_expires_at().unwrap_or(0))
    }

    fn due_at(&self) -> EpochMs {
        let abandoned = (!self.state.is_settled()).then_some(self.attempt_ends_at);
        let deadlines =
            [abandoned, self.stored_until(Text::Prompt), self.stored_until(Text::Response)];
        deadlines.into_iter().flatten().fold(self.forget_at(), i64::min)
    }

    pub(crate) fn recipient_gone(&self) -> Option<Gone> {
        liveness::gone(&self.endpoint, self.agent)
    }

    /// Its originator's name, or the pane that asked.
    pub(crate) fn sender(&self, tx: &Tx) -> Result<Option<String>> {
        let pane = self.origin.as_ref().map(|it| it.pane().to_string());
        Ok(identity_column(tx, "name", self.originator)?.or(pane))
    }

    /// Its recipient's name, or the pane that it went to.
    pub(crate) fn addressee(&self, tx: &Tx) -> Result<String> {
        let name = identity_column(tx, "name", self.recipient)?;
        Ok(name.unwrap_or_else(|| self.endpoint.pane().to_string()))
    }

    pub(crate) fn recipient_id(&self, tx: &Tx) -> Result<Option<String>> {
        identity_column(tx, "id", self.recipient)
    }
}

fn identity_column(tx: &Tx, column: &str, key: Option<i64>) -> Result<Option<String>> {
    tx.value(&format!("SELECT {column} FROM identities WHERE key = ?"), &[&key])
}
