//! Notices: how news of a request reaches an agent that has stopped waiting for it.
//!
//! One entry is held for the asker's pane. Its text is written only when it is typed, so it covers
//! all that has happened by then and leaves out what has been read meanwhile. A notice is no
//! request, so it sets off no other.

use super::ending::{self, Answer};
use super::life::{Event, NoticeStep};
use super::request::Request;
use super::state::{Flag, News};
use super::toolset;
use super::writer::Writer;
use super::{frame, id, tool_words};
use crate::agent::tools::ToolLevel;
use crate::agent::{self, Agent};
use crate::error::{Error, Result};
use crate::mux::Recipient;
use crate::program::TMT;
use crate::send::dispatch::Dispatch;
use crate::send::entry::{self, Entry, EntryState, Route};
use crate::send::message::{Message, MessageKind, REQUEST_LIFETIME_MS};
use crate::send::outbox;
use crate::send::outcome::Queued;

/// The longest answer that a notice holds. For a longer one, it gives the command that prints it.
const MAX_INLINE_BYTES: usize = 2000;
/// Past this size, a notice gives a command in place of each further answer.
const MAX_NOTICE_BYTES: usize = 12_000;

/// Queues a notice of this request for its asker. Gives the entry, unless a waiting one will cover
/// it.
pub(super) fn queue(writer: &mut Writer, request: &mut Request) -> Result<Option<Queued>> {
    if request.news != News::Due || !request.will_be_noticed() {
        return Ok(None);
    }
    writer.report(request, Event::Notice(NoticeStep::Queued))?;
    hold(writer, request)
}

fn hold(writer: &Writer, request: &Request) -> Result<Option<Queued>> {
    let Some(pane) = request.from.pane.clone() else { return Ok(None) };
    let waiting = outbox::waiting_at(writer.tx, &pane, MessageKind::Notice)?;
    if waiting.iter().any(|notice| notice.route.agent == request.from.agent) {
        return Ok(None);
    }
    let asker = request.sender(writer.tx)?.unwrap_or_default();
    let message = Message {
        identity: request.from.identity,
        lifetime_ms: REQUEST_LIFETIME_MS,
        ..Message::new(MessageKind::Notice, asker, String::new())
            .summarised_by("How its requests ended")
    };
    let to = Recipient { endpoint: pane, binding: None };
    let route = Route::to_pane(&to, request.from.agent, entry::configured_submit(writer.home));
    Dispatch::hold(writer.tx, route, &message, writer.now).map(Some)
}

/// The requests whose news is on its way to this entry's agent, oldest first.
fn covered(writer: &Writer, entry: &Entry) -> Result<Vec<Request>> {
    let clauses =
        "INDEXED BY noticed WHERE news IN ('queued', 'typing') AND origin = ? ORDER BY key";
    let mut requests = Request::select(writer.tx, clauses, &[&entry.route.to.pane()])?;
    requests.retain(|request| request.from.agent == entry.route.agent);
    Ok(requests)
}

/// The request whose answer will be the final text of the turn that this one's notice opens.
fn waiting_parent(writer: &Writer, request: &Request) -> Result<Option<Request>> {
    let parent = Request::select(writer.tx, "WHERE key = ?", &[&request.parent])?.pop();
    Ok(parent.filter(|parent| parent.flags.has(Flag::Delegated) && parent.is_open(writer.now)))
}

/// The text for an entry that is about to be typed. `None` if all has been read meanwhile.
pub(super) fn compose(writer: &mut Writer, entry: &Entry) -> Result<Option<String>> {
    let occupant = entry.route.to.pane().map(|pane| agent::in_pane(pane.pane_pid()));
    let agent = occupant.and_then(|it| it.agent()).map(|it| it.agent);
    let level = entry.route.to.pane().and_then(|pane| toolset::level_at(writer.home, pane));
    let reader = NoticeRecipient { agent, has_tools: level == Some(ToolLevel::Ask) };
    let (mut news, mut first_parent) = (String::new(), None);
    let mut shallowest: Option<(usize, String)> = None;
    for mut request in covered(writer, entry)? {
        // One turn cannot be the answer to two requests, so each gets a notice of its own.
        let parent = waiting_parent(writer, &request)?.map(|waiting| (waiting.id, waiting.receipt));
        if request.news != News::Queued || *first_parent.get_or_insert(parent.clone()) != parent {
            continue;
        }
        let who = frame::typed_name(&request.addressee(writer.tx)?, agent);
        if let Some(ending) = ending::of(writer.tx, &request, &who, writer.now)? {
            let has_room = news.len() < MAX_NOTICE_BYTES;
            news += &describe(&request, &who, ending, &reader, has_room, &entry.id);
        }
        writer.report(&mut request, Event::Notice(NoticeStep::Typing))?;
        shallowest = shallowest.into_iter().chain([(request.chain.depth(), request.id)]).min();
    }
    // The notice's turn is as deep as the one that made this request.
    entry.set_subject(writer.tx, shallowest.filter(|(depth, _)| *depth > 1).map(|(_, id)| id))?;
    if news.is_empty() {
        return Ok(None);
    }
    let close = match first_parent.flatten() {
        // The receipt also marks this turn as a part of that request's work.
        Some((id, receipt)) => format!(
            "You still owe an answer to {id} ({receipt}). When you have it, give it as that request says."
        ),
        None => "This notice needs no reply.".into(),
    };
    Ok(Some(format!("[tmt] News of what you asked ({}):\n\n{news}{close}\n", entry.id)))
}

/// The asker that a notice is for.
struct NoticeRecipient {
    agent: Option<&'static Agent>,
    has_tools: bool,
}

impl NoticeRecipient {
    /// How this asker acts on a request: by this tool, or else by this verb.
    fn step(&self, tool: &str, verb: &str, id: &str) -> String {
        if self.has_tools {
            format!("use the tmt tool {tool}, request {id}")
        } else {
            format!("run: {TMT} {verb} {id}")
        }
    }

    fn explain(&self, error: &Error) -> String {
        if self.has_tools { tool_words::of_error(error, ToolLevel::Ask) } else { error.to_string() }
    }
}

/// `word` is the notice's own, and ends each answer.
fn describe(
    request: &Request,
    who: &str,
    ending: Result<Answer>,
    reader: &NoticeRecipient,
    has_room: bool,
    word: &str,
) -> String {
    let id = &request.id;
    let fits = |text: &str| {
        // Every heading has a request's id, so a text with another's could pass for that answer.
        let rest = text.replace(id.as_str(), "").to_lowercase();
        let could_forge =
            [id::PREFIX, word, "[tmt]", "end of what"].iter().any(|mark| rest.contains(mark));
        has_room
            && text.len() <= MAX_INLINE_BYTES
            && !could_forge
            && frame::arrives_exactly(text, reader.agent)
    };
    // The `@` of a host's agent is no reason to leave the error out: its heading has it too.
    let error_fits = |message: &str| {
        fits(&message.replace(who, &who.replace('@', ""))) && !message.contains('\n')
    };
    let answer = match ending {
        Ok(answer) => answer,
        Err(error) if error_fits(&error.message) => {
            return format!("{}: {}\n\n", error.code.name, reader.explain(&error));
        }
        Err(error) => {
            let (code, step) = (error.code.name, reader.step("wait", "await", id));
            return format!("{code}: {who} has not answered. To read why, {step}\n\n");
        }
    };
    let (heading, verb) = match answer {
        Answer::Replied(_) => (format!("{who} answered {id}"), "result"),
        Answer::Captured(_) if frame::answers_in_chat(request.agent()) => {
            (format!("{who} answered {id}"), "await")
        }
        Answer::Captured(_) => (
            format!("{who} ended its turn without a reply to {id}; its final text was captured"),
            "await",
        ),
    };
    match answer.text() {
        text if fits(text) && !text.contains(id.as_str()) => {
            format!("{heading}:\n{text}\n[{word}: end of what {who} wrote]\n\n")
        }
        text => format!(
            "{heading} ({} bytes). To read it, {}\n\n",
            text.len(),
            reader.step("read", verb, id)
        ),
    }
}

/// Keeps the requests that a notice covers in step with its entry.
pub(super) fn follow(writer: &mut Writer, entry: &Entry) -> Result<()> {
    let step = match entry.state {
        EntryState::Sending | EntryState::Replaced => return Ok(()),
        EntryState::Waiting => NoticeStep::Requeued,
        EntryState::Delivered => NoticeStep::Delivered,
        EntryState::Uncertain
        | EntryState::Cancelled
        | EntryState::Expired
        | EntryState::Refused => NoticeStep::Lost,
    };
    let was_typed = matches!(entry.state, EntryState::Delivered | EntryState::Uncertain);
    for mut request in covered(writer, entry)? {
        if was_typed && request.news == News::Queued {
            hold(writer, &request)?;
            continue;
        }
        if entry.state == EntryState::Delivered
            && let Some(mut parent) = waiting_parent(writer, &request)?
        {
            let (word, since) = (entry.id.clone(), entry.queued_at);
            writer.report(&mut parent, Event::NextTurn { word, since })?;
        }
        writer.report(&mut request, Event::Notice(step))?;
    }
    Ok(())
}
