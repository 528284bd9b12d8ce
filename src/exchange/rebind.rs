//! Requests follow the name: what an identity owes, and what it waits for, moves to its new pane.

use rusqlite::params;

use super::request::Mark;
use super::{Request, State, reply_command};
use crate::error::Result;
use crate::mux::Recipient;
use crate::peer::identity::binding::Binding;
use crate::peer::{liveness, remember};
use crate::program::TMT;
use crate::send::message::{Kind, Message};
use crate::send::outbox::{self, Route};
use crate::send::parked;
use crate::send::typing::Submit;
use crate::store::{Store, Tx};
use crate::sys::clock::{EpochMs, now_ms};
use crate::sys::process_table::Instance;

/// Each reminder costs its agent a turn, so only the newest requests get one.
const MAX_REMINDERS: usize = 5;
/// Before a request's id, the subject of its reminder.
pub(super) const REMINDER_OF: &str = "reminder of ";

/// How the agent that a name has now relates to the one that it had.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Arrival {
    /// It is in the same conversation.
    Resumed,
    Newcomer,
}

/// For the transaction that names a pane in which we start an agent.
pub(crate) fn on_start(
    tx: &Tx,
    home: &crate::store::Home,
    binding: &Binding,
    agent: Option<Instance>,
    _: Arrival,
) -> Result<()> {
    follow_name(tx, binding, agent)?;
    remind(tx, binding, agent, outbox::configured_submit(home))
}

/// Moves them to the binding's pane, where `agent` runs. After the commit, that pane's helper may
/// have work.
pub(crate) fn follow_name(tx: &Tx, binding: &Binding, agent: Option<Instance>) -> Result<()> {
    let (now, pane) = (now_ms(), &binding.endpoint);
    let (pid, start) = (agent.map(|it| it.pid), agent.map(|it| it.start));
    for mut request in unanswered(tx, binding, now)? {
        if request.endpoint == *pane && request.agent == agent {
            continue;
        }
        if is_open(&request) {
            (request.mark, request.marked_at) = (None, None);
            request.reopen(now);
            request.save(tx)?;
        }
        let moved_at = if request.state.may_have_arrived() { Some(now) } else { None };
        let sql = "UPDATE requests SET endpoint = ?, agent_pid = ?, agent_start = ?, moved_at = ?,
            reminded = 0, block_shown = NULL WHERE key = ?";
        tx.run(sql, params![pane, pid, start, moved_at, request.key])?;
        if request.state == State::Prepared {
            parked::readdress(tx, &request.id, &recipient(binding), agent)?;
        }
    }
    for (index, condition) in [("unheard", "heard = 0"), ("unanswered", "submitted_at IS NULL")] {
        // Only an asker that was an agent is brought notices.
        let sql = format!(
            "UPDATE requests INDEXED BY {index} SET origin = ?1,
             asker_pid = CASE WHEN asker_pid IS NOT NULL THEN ?2 END,
             asker_start = CASE WHEN asker_pid IS NOT NULL THEN ?3 END
             WHERE {condition} AND originator = ?4 AND origin <> ?1"
        );
        tx.run(&sql, params![pane, pid, start, binding.identity.key])?;
    }
    Ok(())
}

/// Whether a request to this name is addressed to an agent that has ended.
pub(crate) fn has_orphans(tx: &Tx, binding: &Binding) -> Result<bool> {
    let is_orphan =
        |it: &Request| it.agent.is_some_and(|agent| liveness::has_ended(agent, &it.endpoint));
    Ok(unanswered(tx, binding, now_ms())?.iter().any(is_orphan))
}

/// Holds a message about each request that a restart has cut off. Its agent would otherwise sit
/// idle.
pub(crate) fn remind(
    tx: &Tx,
    binding: &Binding,
    agent: Option<Instance>,
    submit: Submit,
) -> Result<()> {
    let now = now_ms();
    let mut owed = unanswered(tx, binding, now)?;
    owed.retain(|it| is_open(it) && it.moved_at.is_some());
    for request in owed.iter().skip(owed.len().saturating_sub(MAX_REMINDERS)) {
        let text = format!(
            "You were restarted ({}) before you had answered a request. `{TMT} pending` shows it in \
             full.\n\n<tmt-reply>\n{}\n</tmt-reply>\nFinish the work, then run that command with your \
             whole answer in single quotes (or with --file PATH).\n",
            request.turn_word(),
            reply_command(request)
        );
        let message = Message {
            subject: Some(format!("{REMINDER_OF}{}", request.id)),
            lifetime_ms: super::request::HOLD_MS,
            no_shell: true,
            ..Message::new(Kind::Tell, binding.identity.name.clone(), text)
        };
        outbox::hold(tx, Route::to_pane(&recipient(binding), agent, submit), &message, now)?;
    }
    Ok(())
}

/// Whether nothing but its recipient's absence, or a dialog, has ended it.
fn is_open(request: &Request) -> bool {
    matches!(request.mark, None | Some(Mark::Blocked | Mark::Gone))
}

fn unanswered(tx: &Tx, binding: &Binding, now: EpochMs) -> Result<Vec<Request>> {
    let clauses = "INDEXED BY unanswered WHERE submitted_at IS NULL AND recipient = ? ORDER BY key";
    let mut requests = Request::select(tx, clauses, &[&binding.identity.key])?;
    requests.retain(|it| it.state != State::Unsent && now < it.accepts_reply_until());
    Ok(requests)
}

fn recipient(binding: &Binding) -> Recipient {
    Recipient { endpoint: binding.endpoint.clone(), binding: Some(binding.id.clone()) }
}

impl Request {
    /// The word in the prompt of its turn. After a move that is its reminder's, since the turn
    /// that has its id was cut off.
    pub(super) fn turn_word(&self) -> String {
        match self.moved_at {
            Some(at) => format!("restart_{}_{at}", self.key),
            None => self.id.clone(),
        }
    }

    /// A named agent that has taken a request is in a conversation, which may be a new one.
    pub(super) fn remember_recipient(&self, store: &Store) {
        if self.recipient.is_some() && self.agent.is_some() {
            remember::after_turn(store, &self.endpoint, self.prepared_at, Some(&self.receipt));
        }
    }
}
