//! A request as it is read: its two ends, its state, its deadlines and its texts.
//!
//! Nothing here changes one. [`super::life`] has the rules for that, and [`super::writer`] stores
//! what they give.

use rusqlite::{Row, ToSql};

use super::chain::Chain;
use super::expect::Expect;
use super::frame::{self, Frame};
use super::place::{Place, Remote};
use super::state::{Delivery, Flag, Flags, News, Outcome, Policy, Stall, State};
use super::toolset;
use crate::agent::{self, Agent};
use crate::error::Result;
use crate::mux::{Endpoint, PaneId};
use crate::peer::liveness::{self, Gone};
use crate::peer::turn::Prompt;
use crate::store::{Home, Tx};
use crate::sys::clock::EpochMs;
use crate::sys::process_table::Instance;
use crate::text::timestamp::DAY_MS;

/// A sender that has not settled its request by then, or by the end of its own wait, has died.
pub(super) const ATTEMPT_MS: i64 = 60 * 60 * 1000;
/// However short the retention, a reply is accepted for this long.
pub(super) const REPLY_WINDOW_MS: i64 = 7 * DAY_MS;

/// The recipient. With an identity it outlives its pane, and follows that name to the next.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Address {
    pub(crate) identity: Option<i64>,
    pub(crate) place: Place,
    pub(crate) agent: Option<Instance>,
}

/// The asker, which follows its name as the recipient does.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Origin {
    pub(crate) identity: Option<i64>,
    pub(crate) pane: Option<Endpoint>,
    /// Only an agent that is to get notices.
    pub(crate) agent: Option<Instance>,
    /// An asker on another host, which has none of the rest. It is stored in place of the pane.
    pub(crate) remote: Option<Remote>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Request {
    pub(super) key: i64,
    pub(crate) id: String,
    pub(crate) receipt: String,
    pub(crate) policy: Policy,
    /// How long the request is kept. It is fixed when the request is made.
    pub(super) retention: i64,
    pub(crate) prepared_at: EpochMs,
    /// The key of the request in whose turn this one was made.
    pub(super) parent: Option<i64>,
    pub(crate) chain: Chain,
    pub(crate) expect: Option<Expect>,
    pub(crate) to: Address,
    pub(super) agent_type: Option<String>,
    pub(crate) from: Origin,
    pub(crate) state: State,
    pub(crate) state_at: EpochMs,
    pub(crate) delivery: Delivery,
    pub(super) settled_at: Option<EpochMs>,
    pub(super) attempt_ends_at: EpochMs,
    /// The word in the prompt of its turn, if a reminder or a notice opened that turn.
    pub(super) turn_word: Option<String>,
    /// When that prompt was typed. `None` while it has yet to be.
    pub(super) turn_at: Option<EpochMs>,
    pub(super) news: News,
    pub(super) flags: Flags,
    pub(crate) submitted_at: Option<EpochMs>,
    pub(crate) prompt_bytes: Option<i64>,
    pub(crate) response_bytes: Option<i64>,
    pub(crate) revision: i64,
    pub(super) acknowledged_revision: i64,
    /// The latest `reply --progress`.
    pub(crate) progress: Option<String>,
    pub(crate) progress_at: Option<EpochMs>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Text {
    Prompt,
    Response,
    /// What goes with its state: a captured answer, a dialog's question, an agent's notice.
    Detail,
}

impl Text {
    pub(super) fn table(self) -> &'static str {
        match self {
            Text::Prompt => "prompts",
            Text::Response => "responses",
            Text::Detail => "details",
        }
    }
}

/// The columns that are set once.
pub(super) const FIXED_COLUMNS: &str = "id, receipt, policy, retention, prepared_at, parent";
pub(super) const CHANGING_COLUMNS: &str = "recipient, endpoint, agent_pid, agent_start, agent_type,
    originator, origin, asker_pid, asker_start, state, state_at, delivery, settled_at,
    attempt_ends_at, turn_word, turn_at, news, flags, submitted_at, prompt_bytes, response_bytes,
    revision, acknowledged_revision, progress, progress_at";

impl Request {
    /// An anonymous `talk` in one of the three states that a request begins in.
    pub(super) fn new(id: &str, to: Address, state: State, now: EpochMs) -> Request {
        let is_typing = state == State::Typing;
        Request {
            key: 0,
            id: id.into(),
            receipt: String::new(),
            policy: Policy::Talk,
            retention: 0,
            prepared_at: now,
            parent: None,
            chain: Chain::default(),
            expect: None,
            to,
            agent_type: None,
            from: Origin::default(),
            state,
            state_at: now,
            delivery: if is_typing { Delivery::Sending } else { Delivery::Prepared },
            settled_at: None,
            attempt_ends_at: now + ATTEMPT_MS,
            turn_word: None,
            turn_at: is_typing.then_some(now),
            news: News::None,
            flags: Flags::default(),
            submitted_at: None,
            prompt_bytes: None,
            response_bytes: None,
            revision: 0,
            acknowledged_revision: 0,
            progress: None,
            progress_at: None,
        }
    }

    fn from_row(row: &Row) -> rusqlite::Result<Request> {
        let remote = Remote::stored_as(row.get_ref(12)?);
        Ok(Request {
            id: row.get(0)?,
            receipt: row.get(1)?,
            policy: row.get(2)?,
            retention: row.get(3)?,
            prepared_at: row.get(4)?,
            parent: row.get(5)?,
            to: Address {
                identity: row.get(6)?,
                place: row.get(7)?,
                agent: liveness::agent_from_row(row, 8)?,
            },
            agent_type: row.get(10)?,
            from: Origin {
                identity: row.get(11)?,
                pane: if remote.is_some() { None } else { row.get(12)? },
                remote,
                agent: liveness::agent_from_row(row, 13)?,
            },
            state: row.get(15)?,
            state_at: row.get(16)?,
            delivery: row.get(17)?,
            settled_at: row.get(18)?,
            attempt_ends_at: row.get(19)?,
            turn_word: row.get(20)?,
            turn_at: row.get(21)?,
            news: row.get(22)?,
            flags: Flags(row.get(23)?),
            submitted_at: row.get(24)?,
            prompt_bytes: row.get(25)?,
            response_bytes: row.get(26)?,
            revision: row.get(27)?,
            acknowledged_revision: row.get(28)?,
            progress: row.get(29)?,
            progress_at: row.get(30)?,
            key: row.get(31)?,
            chain: row.get(32)?,
            expect: row.get(33)?,
        })
    }

    pub(super) fn select(tx: &Tx, clauses: &str, values: &[&dyn ToSql]) -> Result<Vec<Request>> {
        let sql = format!(
            "SELECT {FIXED_COLUMNS}, {CHANGING_COLUMNS}, key, chain, expect FROM requests {clauses}"
        );
        tx.all(&sql, values, &Request::from_row)
    }

    /// The request with this id. One that has expired is not found, even if it has not been removed
    /// yet.
    pub(crate) fn find(tx: &Tx, id: &str, now: EpochMs) -> Result<Option<Request>> {
        Ok(Request::select(tx, "WHERE id = ?", &[&id])?
            .pop()
            .filter(|request| now < request.forget_at()))
    }

    /// The open `ask` whose turn the agent at this place is in.
    pub(super) fn running_at(tx: &Tx, place: &Place) -> Result<Option<Request>> {
        let sql = "SELECT key FROM requests WHERE submitted_at IS NULL AND endpoint = ?
            AND state IN ('typing', 'working', 'blocked', 'suspended', 'unreachable') AND policy = 'ask'
            AND turn_at IS NOT NULL ORDER BY turn_at DESC";
        // The short query is cheaper to prepare, and usually finds none.
        let Some(key) = tx.value::<i64>(sql, &[place])? else { return Ok(None) };
        Ok(Request::select(tx, "WHERE key = ?", &[&key])?.pop())
    }

    /// The chain of a request that is made in this one's turn.
    pub(crate) fn chain_below(&self, tx: &Tx) -> Result<Chain> {
        Ok(self.chain.clone().and(self.sender(tx)?.as_deref().unwrap_or("(outside)")))
    }

    /// Its recipient's pane.
    pub(crate) fn pane(&self) -> Option<&Endpoint> {
        self.to.place.pane()
    }

    pub(crate) fn pane_id(&self) -> Option<PaneId> {
        self.pane().map(Endpoint::pane)
    }

    pub(crate) fn is_ask(&self) -> bool {
        self.policy == Policy::Ask
    }

    /// Whether it was asked of several, and none has taken it.
    pub(crate) fn is_in_pool(&self) -> bool {
        matches!(self.to.place, Place::Pool(_))
    }

    /// Whether it was asked of several, and its recipient is the one that took it.
    pub(crate) fn is_taken(&self) -> bool {
        self.flags.has(Flag::Pooled) && !self.is_in_pool()
    }

    /// Whether it was taken, is still wanted, and has surely not been typed.
    pub(super) fn may_go_back_to_pool(&self) -> bool {
        self.is_taken() && self.awaits_typing() && self.delivery == Delivery::Prepared
    }

    /// Whether it begins a new conversation.
    pub(crate) fn is_fresh(&self) -> bool {
        self.flags.has(Flag::Fresh)
    }

    /// The one meaning of "open": it has not ended, and its time is not up.
    pub(crate) fn is_open(&self, now: EpochMs) -> bool {
        !matches!(self.state, State::Ended(_)) && now < self.accepts_reply_until()
    }

    /// Whether its recipient has it, and a reply is still wanted. That outlasts an ending which we
    /// only inferred from its turn.
    pub(crate) fn is_owed(&self, now: EpochMs) -> bool {
        use Outcome::{Cancelled, Gone, Replied, Reported};
        self.delivery.may_have_arrived()
            && now < self.accepts_reply_until()
            && !matches!(self.state, State::Ended(Replied | Reported | Cancelled | Gone))
    }

    /// Whether it, or a reminder of it, has yet to be typed.
    pub(super) fn awaits_typing(&self) -> bool {
        self.turn_at.is_none() && !matches!(self.state, State::Ended(_))
    }

    /// Whether an agent will be brought its news, if no wait prints that.
    pub(crate) fn will_be_noticed(&self) -> bool {
        self.from.agent.is_some()
    }

    /// Whether stalls and endings other than a reply are reported for this request.
    pub(super) fn is_followed(&self) -> bool {
        self.is_ask() || self.will_be_noticed()
    }

    /// Whether the recipient's helper must keep running for this request. A held request's entry
    /// already keeps it running.
    pub(super) fn is_watched(&self) -> bool {
        let is_under_way = match self.state {
            State::Held if self.to.place.inbox().is_some() => true,
            State::Held | State::Stalled(Stall::Down) | State::Ended(_) => false,
            State::Stalled(_) => self.turn_at.is_some(),
            State::AwaitingLock | State::Typing | State::Working | State::Background => true,
        };
        let needs_link = self.to.place.remote().is_some()
            && (!matches!(self.state, State::Ended(_)) || self.flags.has(Flag::CancelDue));
        // An agent may reply from a sandbox, and then only a helper can commit the reply.
        (is_under_way && (self.is_followed() || self.to.agent.is_some()))
            || (self.news == News::Due && self.will_be_noticed())
            || needs_link
            || self.flags.has(Flag::AlertDue)
    }

    /// Whether a bare `await` has nothing more to gather of it.
    pub(super) fn is_heard(&self) -> bool {
        self.news == News::Shown
            && matches!(self.state, State::Ended(_) | State::Stalled(Stall::Down))
    }

    /// What finds its turn in a transcript, once its prompt has been typed.
    pub(super) fn prompt(&self) -> Option<Prompt> {
        Some(Prompt {
            word: self.turn_word.clone().unwrap_or_else(|| self.receipt.clone()),
            since: self.turn_at?,
            is_confirmed: self.delivery == Delivery::Sent,
        })
    }

    /// The prompt that first gave it to its recipient.
    pub(super) fn first_prompt(&self) -> Prompt {
        let is_confirmed = self.delivery == Delivery::Sent;
        Prompt { word: self.receipt.clone(), since: self.prepared_at, is_confirmed }
    }

    /// What the word of each reminder after a restart begins with.
    pub(super) fn restart_word(&self) -> String {
        format!("restart_{}", self.key)
    }

    pub(crate) fn agent(&self) -> Option<&'static Agent> {
        agent::named(self.agent_type.as_deref()?)
    }

    /// The words around its message, with no preamble.
    pub(crate) fn frame<'a>(&'a self, sender: Option<&'a str>) -> Frame<'a> {
        Frame {
            id: &self.id,
            receipt: &self.receipt,
            sender,
            preamble: None,
            agent: self.agent(),
            is_ask: self.is_ask(),
            expect: self.expect.as_ref(),
            has_tools: false,
        }
    }

    /// As `frame`, for a text that is about to reach its recipient, who may have the tools.
    pub(crate) fn frame_for<'a>(&'a self, home: &Home, sender: Option<&'a str>) -> Frame<'a> {
        let has_tools = !frame::answers_in_chat(self.agent())
            && self.pane().is_some_and(|pane| toolset::level_at(home, pane).is_some());
        Frame { has_tools, ..self.frame(sender) }
    }

    /// What keeps this text from being its answer, as the rest of a sentence.
    pub(super) fn fault_of(&self, answer: &str) -> Option<String> {
        self.expect.as_ref()?.fault(answer)
    }

    /// Its answer, where this is the final text of its turn. `None` if that is in the wrong form.
    pub(super) fn answer_in<'a>(&self, text: &'a str) -> Option<&'a str> {
        self.expect.as_ref().map_or(Some(text), |expect| expect.captured(text))
    }

    /// With `<text>` standing for the answer.
    pub(crate) fn reply_command(&self) -> String {
        self.frame(None).reply_command()
    }

    /// The text, unless it has expired or never was.
    pub(crate) fn text(&self, tx: &Tx, which: Text, now: EpochMs) -> Result<Option<String>> {
        if !self.retains(which, now) {
            return Ok(None);
        }
        tx.value(&format!("SELECT text FROM {} WHERE request = ?", which.table()), &[&self.key])
    }

    pub(crate) fn retains(&self, which: Text, now: EpochMs) -> bool {
        self.stored_until(which).is_some_and(|expiry| now < expiry)
    }

    /// When a text that is still stored expires.
    pub(super) fn stored_until(&self, which: Text) -> Option<EpochMs> {
        match which {
            Text::Prompt => self.prompt_bytes.map(|_| self.prompt_expires_at()),
            Text::Response => self.response_bytes.and(self.response_expires_at()),
            Text::Detail => {
                self.flags.has(Flag::HasDetail).then_some(self.state_at + self.retention)
            }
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
        let is_answered = matches!(self.state, State::Ended(Outcome::Replied | Outcome::Captured));
        let answer_expires_at = self.submitted_at.unwrap_or(self.state_at) + self.retention;
        (quiet_since + DAY_MS)
            .max(self.prepared_at + REPLY_WINDOW_MS)
            .max(self.prompt_expires_at())
            .max(if is_answered { answer_expires_at } else { 0 })
    }

    /// When the request next changes by time alone.
    pub(super) fn due_at(&self) -> EpochMs {
        let lapses_at = match self.state {
            State::Ended(_) if !self.flags.has(Flag::CancelDue) => None,
            State::AwaitingLock | State::Typing => Some(self.attempt_ends_at),
            _ => Some(self.accepts_reply_until()),
        };
        let texts =
            [Text::Prompt, Text::Response, Text::Detail].map(|text| self.stored_until(text));
        texts.into_iter().chain([lapses_at]).flatten().fold(self.forget_at(), i64::min)
    }

    /// What is proven gone of its recipient. An `ask` is for one agent, so another in its pane will
    /// not do.
    pub(crate) fn recipient_gone(&self) -> Option<Gone> {
        let (pane, agent) = (self.pane()?, &self.to.agent);
        let has_ended =
            || self.is_ask() && agent.is_some_and(|agent| liveness::has_ended(agent, pane));
        liveness::gone(pane, *agent).or_else(|| has_ended().then_some(Gone::Agent))
    }

    /// Its asker's name, or the pane that asked.
    pub(crate) fn sender(&self, tx: &Tx) -> Result<Option<String>> {
        if let Some(remote) = &self.from.remote {
            return Ok(Some(remote.to_string()));
        }
        let pane = self.from.pane.as_ref().map(|endpoint| endpoint.pane().to_string());
        Ok(identity_column(tx, "name", self.from.identity)?.or(pane))
    }

    /// Its recipient's name, or the pane that it went to.
    pub(crate) fn addressee(&self, tx: &Tx) -> Result<String> {
        let name = identity_column(tx, "name", self.to.identity)?;
        Ok(name.unwrap_or_else(|| match &self.agent_type {
            // A pane's id means little once the pane has gone.
            Some(agent) if self.flags.has(Flag::OneOff) => {
                format!("{agent} ({})", self.to.place.label())
            }
            _ => self.to.place.label(),
        }))
    }

    pub(crate) fn recipient_id(&self, tx: &Tx) -> Result<Option<String>> {
        identity_column(tx, "id", self.to.identity)
    }
}

fn identity_column(tx: &Tx, column: &str, key: Option<i64>) -> Result<Option<String>> {
    tx.value(&format!("SELECT {column} FROM identities WHERE key = ?"), &[&key])
}
