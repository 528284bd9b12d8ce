//! What a wait came to, as data: each request's row, and the status and error of the whole.

use std::time::Duration;

use super::ending::{self, Answer};
use super::pool::{self, PoolMember};
use super::request::{Request, Text};
use super::spool;
use super::state::{Delivery, Stall, State};
use super::wait::{Awaited, Finish, Waiter};
use crate::error::{Error, INTERRUPTED, TIMEOUT};
use crate::json::{Json, Object};
use crate::peer::liveness::Gone;
use crate::peer::status::PaneStatus;
use crate::program::TMT;
use crate::store::Store;
use crate::sys::clock::now_ms;
use crate::text::duration;
use crate::{object, order};

pub(crate) struct Summary<'a> {
    pub(crate) rows: Vec<SummaryRow<'a>>,
    pub(crate) status: &'static str,
    pub(crate) error: Option<Error>,
}

pub(crate) struct SummaryRow<'a> {
    pub(crate) awaited: &'a Awaited,
    /// Where the request stands, if the wait timed out on it.
    pub(crate) standing: Option<Standing>,
}

impl SummaryRow<'_> {
    /// How it ended, in a word or a code.
    pub(crate) fn ending(&self) -> &'static str {
        match (&self.awaited.answer, &self.awaited.failure) {
            (Some(answer), _) => answer.status(),
            (None, Some(failure)) => failure.code.name,
            (None, None) if self.standing.is_some() => TIMEOUT.name,
            (None, None) => "open",
        }
    }
}

/// Where an unanswered request and its recipient stand.
#[derive(Default)]
pub(crate) struct Standing {
    sentences: Vec<String>,
    pub(crate) keys: Object,
    is_gone: bool,
}

impl Standing {
    fn of(store: &Store, request: Option<&Request>) -> Standing {
        let mut standing = Standing::default();
        let Some(request) = request else { return standing };
        if let (Some(remote), Delivery::Prepared) = (request.to.place.remote(), request.delivery) {
            let sentence = match request.was_accepted() {
                true => format!("The message is still queued on {}.", remote.link),
                false => format!("{} has not yet said that it has the message.", remote.link),
            };
            standing.add("queued", true, sentence);
        } else if request.delivery == Delivery::Prepared {
            standing.add(
                "queued",
                true,
                format!("The message is still queued; see `{TMT} queue`."),
            );
        }
        if request.is_in_pool() {
            let members = store.read(|tx| pool::members(tx, &request.id)).unwrap_or_default();
            let each = Json::array(members.iter().map(PoolMember::to_json));
            standing.add("members", each, ending::describe_members(&members));
            return standing;
        }
        if let Ok(Some((id, sentence))) = store.read(|tx| super::fresh::explain_wait(tx, request)) {
            standing.add("waitsFor", id, sentence);
        }
        if let Some(gone) = request.recipient_gone() {
            let place = &request.to.place;
            let sentence = match gone {
                Gone::Pane => format!("The recipient is gone: {place} has ended."),
                Gone::Agent => {
                    format!("The recipient is gone: the agent in {place} has exited.")
                }
            };
            standing.add("recipientGone", true, sentence);
            standing.is_gone = true;
        } else if let Some(status) =
            request.pane().and_then(|pane| PaneStatus::capture(store.home(), pane))
        {
            let question =
                status.question.as_ref().map(|text| format!(": \"{text}\"")).unwrap_or_default();
            let sentence = format!("Its state is {}{question}.", status.activity.word());
            standing.add("recipientState", status.activity, sentence);
        }
        let detail = store.read(|tx| request.text(tx, Text::Detail, now_ms())).ok().flatten();
        let detail = detail.unwrap_or_default();
        match request.state {
            State::Held if request.to.place.inbox().is_some() => {
                standing.add("queued", true, "It has yet to read its inbox.".into());
            }
            State::Background => {
                let sentence = "Its turn has ended, but it has left work that will wake it.";
                standing.add("background", true, sentence.into());
                if !detail.is_empty() {
                    let sentence =
                        format!("Its latest text, which is no answer{}", ending::quote(&detail));
                    standing.add("latestText", detail, sentence);
                }
            }
            State::Stalled(Stall::UsageLimit) => {
                let sentence = format!("A usage limit holds it{}", ending::quote(&detail));
                standing.add("limit", detail, sentence);
            }
            State::Stalled(Stall::Unreachable) => {
                standing.add("unreachable", &detail, detail.clone())
            }
            _ => {}
        }
        if let (Some(note), Some(at)) = (&request.progress, request.progress_at) {
            let sentence =
                format!("Its latest note, {} ago: \"{note}\".", duration::age(at, now_ms()));
            standing.add("progress", note, sentence);
            standing.keys.set("progressAtMs", at);
        }
        standing
    }

    fn add(&mut self, key: &'static str, value: impl Into<Json>, sentence: String) {
        self.keys.set(key, value);
        self.sentences.push(sentence);
    }
}

impl Waiter<'_> {
    /// `timeout` is how long the wait was to last.
    pub(crate) fn summarise(&self, finish: Finish, timeout: Duration) -> Summary<'_> {
        let mut rows = Vec::new();
        for awaited in &self.awaited {
            let is_overdue = finish == Finish::TimedOut && awaited.is_pending();
            let standing = is_overdue.then(|| Standing::of(self.store, awaited.request.as_ref()));
            rows.push(SummaryRow { awaited, standing });
        }
        let failed =
            self.first_failed().and_then(|awaited| Some((&awaited.id, awaited.failure.as_ref()?)));
        let is_captured =
            |row: &SummaryRow| matches!(row.awaited.answer, Some(Answer::Captured(_)));
        let (status, error) = match (finish, failed) {
            (Finish::Answered, _) if rows.iter().any(is_captured) => ("captured", None),
            (Finish::Answered, _) => ("completed", None),
            (Finish::Failed, Some((id, error))) => {
                ("failed", Some(error.clone().context(object! { "requestId": id })))
            }
            (Finish::Interrupted, _) => {
                let message = match &self.awaited[..] {
                    [only] => format!(
                        "Interrupted while waiting for {}, which may still answer.",
                        only.addressee
                    ),
                    _ => "Interrupted.".into(),
                };
                ("interrupted", Some(INTERRUPTED.error(message).and(self.how_to_resume())))
            }
            _ => ("timeout", Some(self.timed_out(&rows, timeout))),
        };
        Summary { rows, status, error }
    }

    fn timed_out(&self, rows: &[SummaryRow], timeout: Duration) -> Error {
        let overdue: Vec<(&Awaited, &Standing)> =
            rows.iter().filter_map(|row| Some((row.awaited, row.standing.as_ref()?))).collect();
        let mut names: Vec<&str> =
            overdue.iter().map(|(awaited, _)| awaited.addressee.as_str()).collect();
        order::sort(&mut names);
        names.dedup();
        let (who, waited) = (names.join(", "), duration::describe(timeout));
        let mut error = TIMEOUT.error(format!("No answer from {who} within {waited}."));
        for (awaited, standing) in
            overdue.iter().filter(|(_, standing)| !standing.sentences.is_empty())
        {
            let mut text = standing.sentences.join(" ");
            if names.len() > 1 {
                text = format!("{}: {text}", awaited.addressee);
            }
            if !error.message.contains(&text) {
                error = error.and(text);
            }
        }
        if let [SummaryRow { standing: Some(only), .. }] = rows {
            error = error.context(object! { "status": "timeout" }.and(only.keys.clone()));
        }
        let mut requests = overdue.iter().filter_map(|(awaited, _)| awaited.request.as_ref());
        if let Some(spooled) =
            requests.find_map(|request| spool::explain_waiting(self.store, request))
        {
            return error.and(spooled);
        }
        error.and(match overdue[..] {
            [(only, standing)] if standing.is_gone => {
                format!("No answer to {} will come from it: ask another agent.", only.id)
            }
            _ => self.how_to_resume(),
        })
    }

    pub(crate) fn how_to_resume(&self) -> String {
        let pending: Vec<&Awaited> = self.awaited.iter().filter(|it| it.is_pending()).collect();
        let ids: Vec<&str> = pending.iter().map(|it| it.id.as_str()).collect();
        let command = format!("`{TMT} await {}` goes on waiting.", ids.join(" "));
        if pending
            .iter()
            .all(|awaited| awaited.request.as_ref().is_some_and(Request::will_be_noticed))
        {
            return format!(
                "Do not send it again. You may end your turn: the outcome will be brought to you. \
                 Or {command}"
            );
        }
        format!("Do not send it again: {command}")
    }
}
