//! What `talk` and `ask` share in making a request.

use super::Args;
use super::table::{Complete, Opt};
use crate::error::Result;
use crate::exchange::Expect;
use crate::exchange::ask::Question;
use crate::exchange::pool;
use crate::json::Object;
use crate::mux::Endpoint;
use crate::object;
use crate::output::Output;
use crate::peer::identity::Identity;
use crate::program::TMT;
use crate::store::Store;
use crate::sys::clock::Deadline;

pub(crate) static DETACH: Opt = Opt::flag("detach", "Print the request's id, and do not wait");
pub(crate) static NO_PREAMBLE: Opt = Opt::flag("no-preamble", "Leave out the recipient's preamble");
pub(crate) static EXPECT: Opt =
    Opt::value("expect", "FORM", "Require json, or a first line from a list such as pass,fail")
        .completing(Complete::Words(&["json"]));

pub(crate) fn expected(args: &Args) -> Result<Option<Expect>> {
    args.text(&EXPECT)?.map(Expect::parse).transpose()
}

/// A request that is on its way.
pub(crate) struct SentRequest {
    /// `sent` or `queued`.
    pub(crate) status: &'static str,
    /// Its recipient, who for a pool is the member that has taken it, if one has.
    pub(crate) label: String,
    /// The JSON keys of its delivery.
    pub(crate) keys: Object,
    pub(crate) deadline: Deadline,
}

/// The keys that tie every outcome to its request.
pub(crate) fn about(question: &Question) -> Object {
    let to = &question.to;
    object! { "requestId": &question.id, "target": &to.given, "pane": to.pane().map(Endpoint::pane) }
        .with_some("identity", to.identity.as_ref().map(Identity::names_json))
}

pub(crate) fn send(store: &Store, question: &Question, out: &mut Output) -> Result<SentRequest> {
    let (mut accepted, deadline) = question.send(store)?;
    let status = accepted.word();
    let place = || question.to.pane().map_or(question.to.label.clone(), Endpoint::to_string);
    out.trace(|| format!("{}: {status} to {}", question.id, place()));
    let (mut label, mut keys) =
        (question.to.label.clone(), super::report_delivery(&mut accepted, out));
    if question.options.any
        && let Some((taker, about)) = pool::taker(store, &question.id)
    {
        (label, keys) = (taker, keys.and(about));
    }
    Ok(SentRequest { status, label, keys, deadline })
}

pub(crate) fn print_detached(
    question: &Question,
    about: Object,
    sent: SentRequest,
    out: &mut Output,
) -> Result<()> {
    let (id, label, status) = (&question.id, &sent.label, sent.status);
    out.either(about.with("status", status).and(sent.keys), |out| {
        out.line(id);
        out.note(format!("Request for {label} {status}. {}", how_it_ends(question)));
    });
    out.flush().map_err(|error| error.and(format!("See `{TMT} result {id}`.")))
}

pub(crate) fn how_it_ends(question: &Question) -> String {
    let wait = format!("`{TMT} await {}` waits for", question.id);
    match question.agent_to_notify() {
        Some(_) => {
            format!("You may end your turn: its outcome will be brought to you. Or {wait} it.")
        }
        None => format!("{wait} its answer."),
    }
}
