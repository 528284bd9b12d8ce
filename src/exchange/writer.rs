//! The one writer of requests. It applies an event, and stores the result with its effects in the
//! same transaction.

use rusqlite::{ToSql, params};

use super::life::{self, Effect, Event, Reminder};
use super::request::{CHANGING_COLUMNS, FIXED_COLUMNS, Request, Text};
use super::state::{Flag, News};
use super::{frame, topic};
use crate::error::Result;
use crate::mux::Recipient;
use crate::peer::identity::{profile, remembered};
use crate::send::dispatch::Dispatch;
use crate::send::entry::{self, Destination, EntryState, Route};
use crate::send::helper::{self, Wakes};
use crate::send::message::{Message, MessageKind, REQUEST_LIFETIME_MS, Rank};
use crate::send::outbox;
use crate::store::{Home, Tx};
use crate::sys::clock::{EpochMs, now_ms};

const DERIVED_COLUMNS: &str = "watched, heard, forget_at, due_at";
const WRITTEN_COUNT: usize = 29;

pub(crate) struct Writer<'a> {
    pub(crate) tx: &'a Tx<'a>,
    pub(super) home: &'a Home,
    pub(crate) now: EpochMs,
    /// To be sent after the commit.
    pub(super) wakes: Wakes,
}

impl<'a> Writer<'a> {
    pub(super) fn new(tx: &'a Tx<'a>, home: &'a Home) -> Writer<'a> {
        Writer { tx, home, now: now_ms(), wakes: Wakes::default() }
    }

    pub(super) fn create(&mut self, request: &mut Request, prompt: &str) -> Result<()> {
        request.prompt_bytes = Some(prompt.len() as i64);
        self.revise(request)?;
        let sql = format!(
            "INSERT INTO requests ({CHANGING_COLUMNS}, {DERIVED_COLUMNS}, {FIXED_COLUMNS}, chain, expect)
             VALUES (?{})",
            ",?".repeat(WRITTEN_COUNT + 7)
        );
        let Request { id, receipt, policy, retention, prepared_at, parent, chain, expect, .. } =
            &*request;
        let fixed = params![id, receipt, policy, retention, prepared_at, parent, chain, expect];
        request.key = with_values(request, fixed, |values| self.tx.insert(&sql, values))?;
        self.store_text(request, Text::Prompt, prompt)
    }

    /// Reports an event to the request with this id, if there still is one, and gives the result.
    pub(super) fn report_to(&mut self, id: &str, event: Event) -> Result<Option<Request>> {
        let Some(mut request) = Request::find(self.tx, id, self.now)? else { return Ok(None) };
        self.report(&mut request, event)?;
        Ok(Some(request))
    }

    /// `request` was read in this transaction. Gives the effects that the event had.
    pub(super) fn report(&mut self, request: &mut Request, event: Event) -> Result<Vec<Effect>> {
        // The derived columns of a migrated row may be out of date.
        let always_saves = event == Event::Tick;
        let (mut next, effects) = life::apply(request, event, self.now);
        if next == *request && effects.is_empty() && !always_saves {
            return Ok(effects);
        }
        if effects.contains(&Effect::Revise) {
            self.revise(&mut next)?;
        }
        let sql = format!(
            "UPDATE requests SET ({CHANGING_COLUMNS}, {DERIVED_COLUMNS}) = (?{}) WHERE key = ?",
            ",?".repeat(WRITTEN_COUNT - 1)
        );
        with_values(&next, &[&next.key], |values| self.tx.run(&sql, values))?;
        for effect in &effects {
            self.carry_out(&next, effect)?;
        }
        self.note_wakes(request, &next);
        *request = next;
        Ok(effects)
    }

    pub(super) fn delete(&self, request: &Request) -> Result<()> {
        for text in [Text::Prompt, Text::Response, Text::Detail] {
            self.remove_text(request, text)?;
        }
        self.tx.run("DELETE FROM requests WHERE key = ?", &[&request.key]).map(drop)
    }

    fn note_wakes(&mut self, before: &Request, after: &Request) {
        let has_moved = (before.state, before.state_at) != (after.state, after.state_at);
        if has_moved || before.delivery != after.delivery {
            self.wakes.topics.extend(topic::all_of(&after.id));
        }
        if let Some(asker) = &after.from.remote
            && (has_moved
                || (before.delivery, before.progress_at) != (after.delivery, after.progress_at))
        {
            // Only the near side can open a link to report it.
            let link = Destination::Link(asker.link.clone());
            if asker.is_guest() {
                self.wakes.topics.push(helper::topic(&link));
            } else {
                self.wakes.add_helper(link);
            }
        }
        if before.flags.has(Flag::CancelDue) || before.turn_at != after.turn_at {
            self.wakes.topics.extend(after.to.place.remote().map(|_| after.id.clone()));
        }
        let Some(helper) = after.to.place.helper() else { return };
        let has_news = has_moved && (after.news == News::Due || after.to.place.remote().is_some());
        if after.is_watched() && (has_news || !before.is_watched() || before.to != after.to) {
            self.wakes.add_helper(helper);
        } else if has_news {
            // One that is running may now type the next request, or leave.
            self.wakes.topics.push(helper::topic(&helper));
        }
    }

    fn carry_out(&mut self, request: &Request, effect: &Effect) -> Result<()> {
        match effect {
            Effect::Store(which, text) => self.store_text(request, *which, text),
            Effect::Remove(which) => self.remove_text(request, *which),
            Effect::Withdraw => {
                let kind = match request.delivery.may_have_arrived() {
                    true => MessageKind::Reminder,
                    false if request.is_in_pool() => MessageKind::Offer,
                    false => MessageKind::Talk,
                };
                outbox::withdraw(self.tx, kind, &request.id, self.now).map(drop)
            }
            Effect::Remind(reminder) => {
                let text = self.reminder_text(request, *reminder)?;
                self.hold_for_recipient(request, MessageKind::Reminder, Rank::Resumed, text)
            }
            Effect::TellCancelled { is_urgent } => {
                let text = format!(
                    "[tmt] The request {} from {} is cancelled. Stop any work on it, and do not reply.",
                    request.id,
                    frame::typed_name(
                        request.sender(self.tx)?.as_deref().unwrap_or("outside tmux"),
                        request.agent()
                    )
                );
                let rank = if *is_urgent { Rank::Urgent } else { Rank::Ordinary };
                self.hold_for_recipient(request, MessageKind::Tell, rank, text)
            }
            Effect::WithdrawNotice => self.withdraw_empty_notice(request),
            Effect::RefundSlot => {
                request.to.identity.map_or(Ok(()), |key| profile::refund_slot(self.tx, key))
            }
            Effect::KeepConversation(id) => {
                let sql = "UPDATE requests
                    SET previous_conversation = coalesce(previous_conversation || ' ', '') || ?
                    WHERE key = ?";
                self.tx.run(sql, &[id, &request.key]).map(drop)
            }
            Effect::Reintroduce(to) => {
                let request = &Request { to: to.clone(), ..request.clone() };
                let Some(pane) = request.pane() else { return Ok(()) };
                let Some(text) = remembered::introduction(self.tx, pane)? else { return Ok(()) };
                let text = format!("{text}\n\nThis is no task. Say only that you are ready.");
                self.hold_for_recipient(request, MessageKind::Tell, Rank::Resumed, text)
            }
            // The revision is a column, so it was taken before the row was saved.
            Effect::Revise => Ok(()),
        }
    }

    /// The text of a reminder. It does not repeat the request, whose work may be half done, unless
    /// the agent has lost that and cannot fetch it.
    fn reminder_text(&self, request: &Request, reminder: Reminder) -> Result<String> {
        let cause = match reminder {
            Reminder::Restart => "You were restarted",
            Reminder::Limit => "A usage limit stopped you",
            Reminder::Forgotten => "Your conversation was cleared or compacted",
            Reminder::Idle | Reminder::WrongForm => "You ended your turn",
        };
        let (sender, word) = (request.sender(self.tx)?, request.turn_word.as_deref().unwrap_or(""));
        let opening =
            format!("{cause} ({word}) before you had answered a request. Finish that work now.");
        let frame = request.frame_for(self.home, sender.as_deref());
        if reminder == Reminder::WrongForm {
            return Ok(format!(
                "Your answer was not taken ({word}), since it is in the wrong form. Give it again, \
                 and do not repeat the work.\n\n{}\n",
                frame.how_to_answer()
            ));
        }
        if !frame::answers_in_chat(request.agent()) || !request.is_ask() {
            return Ok(format!("{opening} {}", frame.how_to_recall()));
        }
        Ok(match request.text(self.tx, Text::Prompt, self.now)? {
            Some(message) if reminder == Reminder::Forgotten => {
                format!("{opening}\n\n{}", frame.for_ask(&message))
            }
            _ => format!("{opening}\n\n{}\n", frame.how_to_answer()),
        })
    }

    fn hold_for_recipient(
        &mut self,
        request: &Request,
        kind: MessageKind,
        rank: Rank,
        text: String,
    ) -> Result<()> {
        let is_reminder = kind == MessageKind::Reminder;
        let message = Message {
            sender: request.sender(self.tx)?,
            subject: is_reminder.then(|| request.id.clone()),
            identity: request.to.identity.filter(|_| is_reminder),
            rank,
            lifetime_ms: REQUEST_LIFETIME_MS,
            ..Message::new(kind, request.addressee(self.tx)?, text)
        };
        let Some(pane) = request.pane() else { return Ok(()) };
        let to = Recipient { endpoint: pane.clone(), binding: None };
        let route = Route::to_pane(&to, request.to.agent, entry::configured_submit(self.home));
        self.wakes.add_helper(route.to.clone());
        Dispatch::hold(self.tx, route, &message, self.now).map(drop)
    }

    /// Withdraws a notice that has nothing left to say, so that no helper keeps running for it.
    fn withdraw_empty_notice(&self, request: &Request) -> Result<()> {
        let Some(pane) = &request.from.pane else { return Ok(()) };
        let sql = "SELECT 1 FROM requests WHERE news IN ('queued', 'typing') AND origin = ?";
        if self.tx.value::<i64>(sql, &[pane])?.is_none() {
            for mut notice in outbox::waiting_at(self.tx, pane, MessageKind::Notice)? {
                notice.advance(self.tx, EntryState::Cancelled, None, self.now)?;
            }
        }
        Ok(())
    }

    /// Takes its asker's next revision.
    fn revise(&self, request: &mut Request) -> Result<()> {
        if let Some(key) = &request.from.identity {
            let sql = "UPDATE identities SET last_revision = last_revision + 1 WHERE key = ?";
            self.tx.run(sql, &[key])?;
            let sql = "SELECT last_revision FROM identities WHERE key = ?";
            request.revision = self.tx.value(sql, &[key])?.unwrap_or(0);
        }
        Ok(())
    }

    fn store_text(&self, request: &Request, which: Text, text: &str) -> Result<()> {
        let sql = format!("REPLACE INTO {} (request, text) VALUES (?, ?)", which.table());
        self.tx.run(&sql, &[&request.key, &text]).map(drop)
    }

    fn remove_text(&self, request: &Request, which: Text) -> Result<()> {
        if which == Text::Prompt && request.is_ask() {
            // Format 2 kept a copy of a text that could not be pasted.
            let copy = self.home.path().join("requests").join(format!("{}.txt", request.id));
            let _ = std::fs::remove_file(copy);
        }
        let sql = format!("DELETE FROM {} WHERE request = ?", which.table());
        self.tx.run(&sql, &[&request.key]).map(drop)
    }
}

/// Runs a statement on the values of the changing and the derived columns, and then on `more`.
fn with_values<T>(
    request: &Request,
    more: &[&dyn ToSql],
    run: impl FnOnce(&[&dyn ToSql]) -> Result<T>,
) -> Result<T> {
    let Request { to, from, .. } = request;
    let origin: &dyn ToSql = if from.remote.is_some() { &from.remote } else { &from.pane };
    let written: [&dyn ToSql; WRITTEN_COUNT] = [
        &to.identity,
        &to.place,
        &to.agent.map(|it| it.pid),
        &to.agent.map(|it| it.start),
        &request.agent_type,
        &from.identity,
        origin,
        &from.agent.map(|it| it.pid),
        &from.agent.map(|it| it.start),
        &request.state,
        &request.state_at,
        &request.delivery,
        &request.settled_at,
        &request.attempt_ends_at,
        &request.turn_word,
        &request.turn_at,
        &request.news,
        &request.flags.0,
        &request.submitted_at,
        &request.prompt_bytes,
        &request.response_bytes,
        &request.revision,
        &request.acknowledged_revision,
        &request.progress,
        &request.progress_at,
        &request.is_watched(),
        &request.is_heard(),
        &request.forget_at(),
        &request.due_at(),
    ];
    run(&[&written[..], more].concat())
}
