//! Keeping the requests on both sides of one open link in step. Both ends run the same code.
//!
//! | Call | From | Meaning |
//! | --- | --- | --- |
//! | `ask` | the asker's side | Make this request, unless you have it. An error proves it untyped. |
//! | `follow` | the asker's side | I still wait for this. An error says that it is unknown. |
//! | `cancel` | the asker's side | Take it back. |
//! | `state` | the recipient's side | It stands so. The answer says that an ending is durable. |

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::LINK_REFUSED;
use super::message::RemoteError;
use super::wire::Link;
use crate::error::{Error, Result};
use crate::exchange::remote::offer::RemoteRequest;
use crate::exchange::remote::{incoming, outgoing};
use crate::exchange::report::RequestReport;
use crate::exchange::traffic::Traffic;
use crate::exchange::{Delivery, RESPONSE_REQUEST_NOT_FOUND, Remote, Request, State};
use crate::json::{Json, Object};
use crate::object;
use crate::peer::rights::Actor;
use crate::peer::{Invocation, Roster};
use crate::send::outcome::AGENT_AT_DIALOG;
use crate::store::Store;
use crate::sys::clock::EpochMs;
use crate::team::revive;

/// The link is silent meanwhile, and must not be taken for dead.
const RESUMES_WITHIN: Duration = Duration::from_secs(20);

/// One of our calls that has no answer yet, with its request's id.
enum UnansweredCall {
    Ask(String),
    Follow(String),
    Cancel(String),
    State(String, State),
}

/// What changes whenever a request is worth reporting again.
type ReportedState = (State, EpochMs, Delivery, Option<EpochMs>);

/// It remembers only what this link has carried. The rest is in the store.
pub(super) struct Mirror<'a> {
    store: &'a Store,
    invocation: &'a Invocation,
    name: &'a str,
    awaited: BTreeMap<i64, UnansweredCall>,
    announced: BTreeSet<String>,
    cancelled: BTreeSet<String>,
    reported: BTreeMap<String, ReportedState>,
}

impl<'a> Mirror<'a> {
    pub(super) fn new(store: &'a Store, invocation: &'a Invocation, name: &'a str) -> Mirror<'a> {
        let (announced, cancelled) = Default::default();
        let (awaited, reported) = Default::default();
        Mirror { store, invocation, name, awaited, announced, cancelled, reported }
    }

    /// Whether all of our calls have been answered.
    pub(super) fn is_settled(&self) -> bool {
        self.awaited.is_empty()
    }

    /// Sends what the other side has yet to hear. A question back goes before the ending of the
    /// request that allows it.
    pub(super) fn send(&mut self, link: &mut Link, traffic: &Traffic) -> Result<()> {
        for request in &traffic.outgoing {
            if link.is_backed_up() {
                return Ok(());
            }
            self.send_outgoing(link, request)?;
        }
        let mut reported = BTreeMap::new();
        for request in &traffic.incoming {
            let standing = (request.state, request.state_at, request.delivery, request.progress_at);
            if self.reported.get(&request.id) != Some(&standing) {
                let report = if link.is_backed_up() {
                    None
                } else {
                    RequestReport::of(self.store, request)?
                };
                let Some(report) = report else { continue };
                let call = link.call("state", object! { "id": &request.id }.and(report.to_json()));
                self.awaited.insert(call, UnansweredCall::State(request.id.clone(), request.state));
            }
            reported.insert(request.id.clone(), standing);
        }
        self.reported = reported;
        if traffic.outgoing.is_empty() {
            (self.announced, self.cancelled) = Default::default();
        }
        Ok(())
    }

    /// A request is announced once on a link, but a pool's request that the host has declined is
    /// offered anew when another member there takes it.
    fn send_outgoing(&mut self, link: &mut Link, request: &Request) -> Result<()> {
        let id = request.id.clone();
        let (method, params, awaited) = if matches!(request.state, State::Ended(_)) {
            if !self.cancelled.insert(id.clone()) {
                return Ok(());
            }
            let params = object! { "id": &id, "interrupt": request.wants_interrupt() };
            ("cancel", params, UnansweredCall::Cancel(id))
        } else if !self.announced.insert(id.clone()) && request.was_offered() {
            return Ok(());
        } else if request.was_accepted() {
            ("follow", object! { "id": &id }, UnansweredCall::Follow(id))
        } else {
            let Some(offer) = RemoteRequest::make(self.store, &id)? else { return Ok(()) };
            ("ask", offer.to_json(), UnansweredCall::Ask(id))
        };
        self.awaited.insert(link.call(method, params), awaited);
        Ok(())
    }

    /// The inner result is the answer. After the outer error the link must be closed, since no
    /// answer would be true.
    pub(super) fn serve(&mut self, method: &str, params: &Json) -> Result<Result<Object, Error>> {
        let (store, link) = (self.store, self.name);
        let id = params.get("id").and_then(Json::as_str).unwrap_or_default();
        let malformed = || Ok(Err(LINK_REFUSED.error("That call is malformed, or over a limit.")));
        match method {
            "ask" => {
                let Some(offer) = RemoteRequest::from_json(params) else { return malformed() };
                Ok(offer.accept(store, self.invocation, link, resume)?.map(|()| Object::new()))
            }
            "state" => {
                let Some(report) = RequestReport::from_json(params) else { return malformed() };
                outgoing::mirror(store, link, id, report).map(|()| Ok(Object::new()))
            }
            "follow" if incoming::follow(store, link, id)? => Ok(Ok(Object::new())),
            "follow" => Ok(Err(RESPONSE_REQUEST_NOT_FOUND.error("There is no such request."))),
            "cancel" => {
                // A host presses no key here.
                let interrupt = is_true(params, "interrupt") && Remote::is_guest_link(link);
                let done = incoming::cancel(store, link, id, interrupt)?;
                Ok(Ok(object! {
                    "delivered": done.was_delivered,
                    "interrupted": done.was_interrupted,
                }))
            }
            _ => Ok(Err(LINK_REFUSED.error("There is no such method."))),
        }
    }

    /// An answer to no call of ours is passed over.
    pub(super) fn take_answer(
        &mut self,
        call: i64,
        result: Result<Json, RemoteError>,
    ) -> Result<()> {
        let (store, link) = (self.store, self.name);
        match (self.awaited.remove(&call), result) {
            (Some(UnansweredCall::Ask(id)), Err(refusal)) => {
                outgoing::refuse(store, link, &id, &refusal.into_error())
            }
            (Some(UnansweredCall::Follow(id)), Err(_)) => outgoing::lose(store, link, &id),
            (Some(UnansweredCall::Cancel(id)), result) => {
                let was_delivered = result.as_ref().map_or(true, |done| is_true(done, "delivered"));
                let was_interrupted = result.is_ok_and(|done| is_true(&done, "interrupted"));
                outgoing::confirm_cancel(store, link, &id, was_delivered, was_interrupted)
            }
            (Some(UnansweredCall::State(id, ending @ State::Ended(_))), Ok(_)) => {
                incoming::acknowledge(store, &id, ending)
            }
            _ => Ok(()),
        }
    }
}

/// One that comes back at a dialog is asked as any other there is.
fn resume(roster: &Roster, actor: &Actor, target: &str) -> Result<bool> {
    let Some(report) = revive::resume(roster, actor, &[target], RESUMES_WITHIN)?.pop() else {
        return Ok(false);
    };
    report.error.filter(|error| error.code != AGENT_AT_DIALOG).map_or(Ok(true), Err)
}

fn is_true(json: &Json, key: &str) -> bool {
    json.get(key) == Some(&Json::Bool(true))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::exchange::remote::member::Availability;
    use crate::link::message::Incoming;
    use crate::rpc::RpcMessage;

    /// The values under each call's keys are swapped for others, which no mutation of bytes would
    /// often reach. tests/quick/parsers.rs has the lines themselves.
    #[test]
    fn no_value_in_a_call_is_taken_unchecked() {
        let samples = [
            r#"{"id":"req_00000000-0000-0000-0000-000000000000","to":"a","from":"b","message":"c","chain":["d"],"expect":"json"}"#,
            r#"{"state":"answered","delivery":"sent","text":"a","progress":"b","agent":"codex"}"#,
            r#"{"state":"blocked","text":"a"}"#,
        ];
        let long = Json::from("é".repeat(600_000));
        let mut others =
            vec![long.clone(), Json::array(vec![Json::from("\x1b\n"); 5000]), Json::Null];
        others.extend([(-1).into(), "".into(), "\x1b[201~\r".into(), "unreachable".into()]);
        for sample in samples.map(|text| Json::parse(text).unwrap().as_object().cloned().unwrap()) {
            for ((key, _), other) in
                sample.iter().flat_map(|pair| others.iter().map(move |other| (pair, other)))
            {
                let params = Json::from(sample.clone().with(key.to_owned(), other.clone()));
                if let Some(mut offer) =
                    RemoteRequest::from_json(&params).map(|offer| offer.to_json())
                {
                    assert!(key != "id" && (key, other) != ("message", &long));
                    offer.remove("message");
                    assert!(!Json::from(offer).compact().contains("\\u001b"), "{key}");
                }
                assert!(
                    RequestReport::from_json(&params).is_none()
                        || other != &long
                        || key == "agent"
                        || sample.get("state").is_none()
                );
                let standing = Json::from(Availability::from_json(&params).to_json()).compact();
                assert!(standing.len() < 2000 && !standing.contains("\\u001b"));
                let response = RpcMessage::Response { id: other.clone(), outcome: Ok(params) };
                assert_eq!(Incoming::of(response).is_some(), other.as_i64().is_some());
            }
        }
    }
}
