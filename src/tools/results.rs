//! The tools' results as text for a model, within its client's limit.

use super::answering::OwnText;
use super::client::ToolUser;
use super::waiting::Waiting;
use crate::board::row::BoardRow;
use crate::error::{Error, Result, USAGE_ERROR};
use crate::exchange::cancel::Cancelled;
use crate::exchange::ending::Answer;
use crate::exchange::pending::Pending;
use crate::exchange::wait::{Awaited, Finish};
use crate::exchange::{frame, tool_words};
use crate::json::Json;
use crate::sys::clock::now_ms;
use crate::text::{duration, first_line, sanitize};

/// What is kept of a result's size for our own lines around a text.
const MARGIN_BYTES: usize = 600;
const PREVIEW_CHARS: usize = 200;

impl Waiting<'_> {
    /// What the client is to be given. An error is one that [`ToolUser::explain`] words.
    pub(crate) fn text(&mut self, finish: Finish) -> Result<String> {
        let limit = self.result_limit;
        match &self.waiter.arrived {
            Some(arrived) => return Ok(arrival_text(arrived, limit)),
            None if self.waiter.awaited.is_empty() => {
                return Ok("Nobody has asked you yet. Wait again to go on listening.".into());
            }
            None => {}
        }
        let finish = self.waiter.keep_first_outcome(finish);
        let summary = self.waiter.summarise(finish, self.timeout);
        let answered = self
            .waiter
            .awaited
            .iter()
            .find_map(|awaited| Some((awaited, awaited.answer.as_ref()?)));
        match (summary.error, answered) {
            (Some(error), _) => Err(self.warnings.iter().fold(error, Error::and)),
            (None, Some((awaited, answer))) => Ok(answer_text(awaited, answer, limit)),
            (None, None) => Ok(String::new()),
        }
    }
}

fn arrival_text(arrived: &Pending, limit: usize) -> String {
    let (id, form) = (&arrived.request.id, arrived.frame().form());
    let heading = format!("{form}Request {id} from {}", sender(arrived));
    let (message, end) =
        (arrived.message.as_deref(), "End of the request. Answer it with the reply tool.");
    page(&heading, id, message.unwrap_or_default(), 1, limit, end).unwrap_or_default()
}

fn answer_text(awaited: &Awaited, answer: &Answer, limit: usize) -> String {
    let (who, id) = (&awaited.addressee, &awaited.id);
    let is_chat =
        awaited.request.as_ref().is_some_and(|request| frame::answers_in_chat(request.agent()));
    let heading = match answer {
        Answer::Captured(_) if !is_chat => {
            format!("{who} ended its turn without a reply to {id}. Its final text")
        }
        _ => format!("{who} answered {id}"),
    };
    page(&heading, id, answer.text(), 1, limit, "End of the answer.").unwrap_or_default()
}

pub(super) fn part(text: &OwnText, number: usize, limit: usize) -> Result<String> {
    let (heading, id, text, end) = match text {
        OwnText::Question(pending) => (
            format!("Request from {}", sender(pending)),
            &pending.request.id,
            pending.message.as_deref().unwrap_or_default(),
            "End of the request.",
        ),
        OwnText::Answer(id, answer) => {
            let what = match answer {
                Answer::Replied(_) => "The answer to",
                Answer::Captured(_) => "The final text of the turn for",
            };
            (format!("{what} {id}"), id, answer.text(), "End of the answer.")
        }
    };
    page(&heading, id, text, number, limit, end).ok_or_else(|| {
        USAGE_ERROR.error(format!("{id} has no part {number}: you have read it all."))
    })
}

/// Clients trim a result, so the text stands between two lines of ours. `None` past its end.
fn page(
    heading: &str,
    id: &str,
    text: &str,
    number: usize,
    limit: usize,
    end: &str,
) -> Option<String> {
    let parts = frame::split(text, limit.saturating_sub(MARGIN_BYTES), char::len_utf8);
    let (part, count) = (*parts.get(number.checked_sub(1)?)?, parts.len());
    let place = if count == 1 { String::new() } else { format!(" (part {number} of {count})") };
    if number == count {
        return Some(format!("{heading}{place}:\n{part}\n{end}"));
    }
    let (part, cut) = match part.strip_suffix('\n') {
        Some(lines) => (lines, ""),
        None => (part, ", in the middle of a line"),
    };
    let next = number + 1;
    Some(format!(
        "{heading}{place}:\n{part}\nIt goes on{cut}. Use the read tool, request {id}, part {next}."
    ))
}

fn sender(pending: &Pending) -> String {
    sanitize::line(pending.sender.as_deref().unwrap_or("outside tmux"))
}

pub(super) fn owed(all: &[Pending], limit: usize) -> String {
    if all.is_empty() {
        return "You owe no answer.".into();
    }
    let line = |pending: &Pending| {
        let start = first_line(pending.message.as_deref().unwrap_or("(expired)"), PREVIEW_CHARS);
        let (id, age) = (&pending.request.id, duration::age(pending.request.prepared_at, now_ms()));
        let form =
            pending.request.expect.as_ref().map(|form| format!("\n  {}", form.instruction()));
        let (from, start) = (sender(pending), sanitize::line(&start));
        format!("{id} from {from}, {age} ago: {start}{}", form.unwrap_or_default())
    };
    listing(all.iter().map(line).collect(), limit) + "\nThe read tool gives a request whole."
}

pub(super) fn team(rows: &[BoardRow], own_name: Option<&str>, limit: usize) -> String {
    let line = |row: &BoardRow| {
        let mut line = format!("{}: ", row.label());
        line.extend(row.agent.iter().map(|agent| format!("{agent}, ")));
        line += row.state();
        line.extend(row.reason().map(|reason| format!(", {reason}")));
        if row.queued > 0 {
            line += &format!(", {} queued", row.queued);
        }
        sanitize::line(&line)
    };
    let others = rows.iter().filter(|row| row.name.as_deref() != own_name);
    let mut lines: Vec<String> = others.map(line).collect();
    if lines.is_empty() {
        let none = "There is no agent that you can ask. Your user can start and name one. To reach \
            a team, you need a name in it from your user, such as TEAM/lead.";
        lines.push(none.into());
    }
    let own = own_name.map(|name| format!("You are {name}.\n")).unwrap_or_default();
    own + &listing(lines, limit)
}

/// As many of the lines as fit.
fn listing(mut lines: Vec<String>, limit: usize) -> String {
    let (count, mut size) = (lines.len(), MARGIN_BYTES);
    lines.retain(|line| {
        size += line.len() + 1;
        size <= limit
    });
    if lines.len() < count {
        lines.push(format!("And {} more.", count - lines.len()));
    }
    lines.join("\n")
}

pub(super) fn detached(id: &str, status: &str, will_be_noticed: bool) -> String {
    let notice = "You may end your turn: its outcome will be brought to you. Or the";
    let opening = if will_be_noticed { notice } else { "The" };
    format!("{id} is {status}. {opening} wait tool waits for it.")
}

pub(super) fn cancelled(cancelled: &Cancelled) -> String {
    let Cancelled { request, addressee, .. } = cancelled;
    match (cancelled.was_delivered, cancelled.is_told) {
        (false, _) => format!("{} is withdrawn; {addressee} never got it.", request.id),
        (true, true) => format!("{} is cancelled; {addressee} is being told.", request.id),
        (true, false) => format!("{} is cancelled.", request.id),
    }
}

impl ToolUser {
    /// An error, with tools for its next steps.
    pub(crate) fn explain(&self, error: &Error) -> String {
        if error.details.get("cause").and_then(Json::as_str) == Some("newer") {
            return "A newer tmt has upgraded the store, which this server can no longer use. Tell \
                your user to restart the tmt MCP server, or you with it."
                .into();
        }
        let room = self.result_limit.saturating_sub(MARGIN_BYTES);
        let message = tool_words::of_question_back(error, room)
            .unwrap_or_else(|| tool_words::of_error(error, self.level));
        format!("{}: {}", error.code.name, shortened(message, room + MARGIN_BYTES * 3 / 4))
    }
}

/// The middle goes, since the next step is at the end.
fn shortened(message: String, limit: usize) -> String {
    if message.len() <= limit {
        return message;
    }
    let boundary = |from: usize| (from..message.len()).find(|at| message.is_char_boundary(*at));
    let start = boundary(limit / 2).and_then(|at| message.get(..at));
    let end = boundary(message.len() - limit / 2).and_then(|at| message.get(at..));
    format!("{}…{}", start.unwrap_or_default(), end.unwrap_or_default())
}
