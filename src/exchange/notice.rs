//! Notices: how an ending reaches an agent that has stopped waiting for it.
//!
//! One entry is held for the asker's pane. Its text is written only when it is typed, so it covers
//! all that has ended by then and leaves out what has been read meanwhile. A notice is no request,
//! so it sets off no other.

use super::ending::{Answer, Ending};
use super::request::Notice;
use super::{Request, frame};
use crate::agent::Agent;
use crate::error::Result;
use crate::mux::Recipient;
use crate::program::TMT;
use crate::send::message::{Kind, Message};
use crate::send::outbox::{self, Change, Entry, Route, State};
use crate::send::outcome::Queued;
use crate::store::{Home, Tx};
use crate::sys::clock::{EpochMs, now_ms};
use crate::sys::process_table::Instance;

/// A longer answer is given by the command that prints it.
const MAX_INLINE_BYTES: usize = 2000;
/// Once a notice is this long, all further answers are.
const MAX_NOTICE_BYTES: usize = 12_000;
const OPEN: &str = "notice IN ('queued', 'typing') AND asker_pid = ?1 AND asker_start = ?2";

/// Has the asker told of this request. Gives the entry, unless one that will cover it is waiting.
pub(super) fn queue(
    tx: &Tx,
    home: &Home,
    request: &mut Request,
    now: EpochMs,
) -> Result<Option<Queued>> {
    let (Some(asker), Some(origin)) = (request.asker, request.origin.clone()) else {
        return Ok(None);
    };
    request.notice = Some(Notice::Queued);
    let subject = subject(asker);
    if outbox::open_about(tx, Kind::Notice, &subject)?.iter().any(|it| it.state == State::Waiting) {
        return Ok(None);
    }
    let recipient = request.sender(tx)?.unwrap_or_default();
    // Only a helper of format 1's program types this text.
    let text = format!("[tmt] Your requests have news. To read it, run: {TMT} await");
    let message = Message {
        subject: Some(subject),
        lifetime_ms: super::request::HOLD_MS,
        ..Message::new(Kind::Notice, recipient, text).summarised_by("How its requests ended")
    };
    let to = Recipient { endpoint: origin, binding: None };
    outbox::hold(
        tx,
        Route::to_pane(&to, Some(asker), outbox::configured_submit(home)),
        &message,
        now,
    )
    .map(Some)
}

/// The text for an entry that is about to be typed. `None` if all has been read meanwhile.
pub(super) fn compose(tx: &Tx, entry: &Entry, now: EpochMs) -> Result<Option<String>> {
    let Some(asker) = entry.route.agent else { return Ok(None) };
    let occupant = entry.route.to.pane().map(|it| crate::agent::in_pane(it.pane_pid()));
    let agent = occupant.and_then(|it| it.agent()).map(|it| it.agent);
    let clauses = format!("WHERE {OPEN} AND notice = 'queued' ORDER BY key");
    let mut news = String::new();
    for mut request in Request::select(tx, &clauses, &[&asker.pid, &asker.start])? {
        match Ending::of(tx, &request, now)? {
            Some(ending) if !ending.was_shown(&request) => {
                let has_room = news.len() < MAX_NOTICE_BYTES;
                news += &describe(&request, &request.addressee(tx)?, ending, agent, has_room);
                request.notice = Some(Notice::Typing);
            }
            _ => request.notice = Some(Notice::Done),
        }
        request.save(tx)?;
    }
    if news.is_empty() {
        return Ok(None);
    }
    Ok(Some(format!("[tmt] News of what you asked:\n\n{news}This notice needs no reply.\n")))
}

fn describe(
    request: &Request,
    who: &str,
    ending: Ending,
    agent: Option<&Agent>,
    has_room: bool,
) -> String {
    let id = &request.id;
    let fits = |text: &str| {
        has_room && text.len() <= MAX_INLINE_BYTES && frame::arrives_exactly(text, agent)
    };
    let answer = match ending.into_answer(request, who) {
        Ok(answer) => answer,
        Err(error) if fits(&error.message) => return format!("{}: {error}\n\n", error.code.name),
        Err(error) => {
            let code = error.code.name;
            return format!(
                "{code}: {who} has not answered. To read why, run: {TMT} await {id}\n\n"
            );
        }
    };
    let (heading, verb) = match answer {
        Answer::Replied(_) => (format!("{who} answered {id}"), "result"),
        Answer::Captured(_) => (
            format!("{who} ended its turn without a reply to {id}; its final text was captured"),
            "await",
        ),
    };
    match answer.text() {
        text if fits(text) => format!("{heading}:\n{text}\n\n"),
        text => format!("{heading} ({} bytes). To read it, run: {TMT} {verb} {id}\n\n", text.len()),
    }
}

/// Keeps the requests that a notice covers in step with its entry.
pub(super) fn follow(tx: &Tx, change: &Change) -> Result<()> {
    let Some(asker) = change.subject.and_then(parse_subject) else { return Ok(()) };
    let update = match change.state {
        State::Sending | State::Replaced => return Ok(()),
        State::Waiting => format!("notice = 'queued' WHERE {OPEN}"),
        State::Delivered => format!(
            "notice = 'done', block_shown = 1,
             heard = submitted_at IS NOT NULL OR mark IS NOT 'blocked'
             WHERE {OPEN} AND notice = 'typing'"
        ),
        State::Uncertain => format!("notice = 'done' WHERE {OPEN} AND notice = 'typing'"),
        // A bare `await` still gathers these.
        State::Cancelled | State::Expired | State::Refused => {
            format!("notice = 'done' WHERE {OPEN}")
        }
    };
    tx.run(&format!("UPDATE requests SET {update}"), &[&asker.pid, &asker.start]).map(drop)
}

/// For a request whose ending has just been printed: takes back the held notice if that leaves it
/// nothing to say, so that no helper stays for it.
pub(super) fn withdraw_if_read(tx: &Tx, request: &Request) -> Result<()> {
    let (Some(asker), Some(Notice::Queued)) = (request.asker, request.notice) else {
        return Ok(());
    };
    let sql = format!(
        "UPDATE requests SET notice = 'done' WHERE {OPEN} AND notice = 'queued'
         AND (heard OR (mark = 'blocked' AND submitted_at IS NULL AND block_shown))"
    );
    tx.run(&sql, &[&asker.pid, &asker.start])?;
    let sql = format!("SELECT 1 FROM requests WHERE {OPEN}");
    if tx.value::<i64>(&sql, &[&asker.pid, &asker.start])?.is_none() {
        outbox::withdraw(tx, Kind::Notice, &subject(asker), now_ms())?;
    }
    Ok(())
}

/// An asker has one waiting entry at most, which is found by this.
fn subject(asker: Instance) -> String {
    format!("{} {}", asker.pid, asker.start)
}

fn parse_subject(subject: &str) -> Option<Instance> {
    let (pid, start) = subject.split_once(' ')?;
    Some(Instance { pid: pid.parse().ok()?, start: start.parse().ok()? })
}
