//! For `tmt mcp` on a host: the calls of a declared agent go to a server on the near side. One that
//! is open when the link drops is sent again, under the same key.

use super::caller::{self, ForwardedCall, Heard};
use super::guest::{self, Guest};
use super::{KEY, RECEIVED, TOOL, TOOLS};
use crate::error::{Error, Result};
use crate::json::{Json, Object};
use crate::object;
use crate::peer::Invocation;
use crate::peer::follower::VARIABLE;
use crate::rpc::{Fault, RpcMessage};
use crate::store::doorbell::Doorbell;
use crate::store::{Home, Store};
use crate::sys::clock::Deadline;
use crate::sys::poll::Watch;
use crate::sys::random;

/// Of the message that opens a call. A client's ids are not sent on, so none can be the same.
const OPENING_ID: i64 = 0;

/// What a tool call has come to.
pub(crate) enum RelayedResult {
    Passed(Result<Json, Fault>),
    Own(Result<String>),
}

struct RelayedCall {
    /// The client's id, and ours.
    id: Json,
    number: i64,
    params: Json,
    /// When to stop waiting for a link, or for the answer to a reply.
    give_up_at: Deadline,
}

/// The way to one agent's server.
struct ServerRoute {
    caller: ForwardedCall,
    is_ready: bool,
    open: Vec<RelayedCall>,
}

#[derive(Default)]
pub(crate) struct ToolCalls {
    /// The parameters of the opening message, once the client has said who it is.
    opening: Object,
    routes: Vec<ServerRoute>,
    /// A link may come after the agent has started.
    bell: Option<Doorbell>,
    last_number: i64,
}

impl ToolCalls {
    pub(crate) fn set_opening(&mut self, opening: Object) {
        self.opening = opening;
    }

    /// Has the near side learn of the tools as soon as it can, so that requests name them.
    pub(crate) fn connect_early(&mut self, home: &Home, invocation: &Invocation) {
        let may_be_guest =
            !guest::has_pane(invocation) || invocation.variables().text(VARIABLE).is_some();
        if may_be_guest && self.bell.is_none() {
            self.bell = Doorbell::register(home, &[guest::CHANGES]).ok();
        }
        let all = Guest::all(home);
        if let Some(guest) = all.first().and_then(|_| Guest::among(&all, home, invocation, None)) {
            self.route(home, guest.clone());
            self.bell = None;
        }
    }

    /// Whether the call is a declared agent's, and so has been taken.
    pub(crate) fn take(
        &mut self,
        store: &Store,
        invocation: &Invocation,
        id: &Json,
        params: &Json,
    ) -> Result<bool> {
        let Some(guest) = Guest::calling(store, invocation, None)? else { return Ok(false) };
        let sent = |key| params.get(key).cloned();
        let params = object! { "name": sent("name"), "arguments": sent("arguments") }
            .with("_meta", Object::new().with(KEY, random::hex::<16>()));
        self.last_number += 1;
        let (id, number, give_up_at) = (id.clone(), self.last_number, Deadline::Never);
        let mut call = RelayedCall { id, number, params: params.into(), give_up_at };
        if let Some(route) = self.route(store.home(), guest) {
            if route.is_ready {
                route.caller.send(call.message());
            }
            if !route.is_ready || call.is_reply() {
                call.give_up_at = call.patience();
            }
            route.open.push(call);
        }
        Ok(true)
    }

    pub(crate) fn cancel(&mut self, id: Option<&Json>) {
        for ServerRoute { caller, open, .. } in &mut self.routes {
            for call in open.extract_if(.., |call| Some(&call.id) == id) {
                let params = object! { "requestId": call.number }.into();
                caller.send(RpcMessage::Notification {
                    method: "notifications/cancelled".into(),
                    params,
                });
            }
        }
    }

    /// The calls that have ended, by the client's ids.
    pub(crate) fn step(
        &mut self,
        home: &Home,
        invocation: &Invocation,
    ) -> Vec<(Json, RelayedResult)> {
        if self.bell.as_ref().is_some_and(Doorbell::silence) {
            self.connect_early(home, invocation);
        }
        let mut ended = Vec::new();
        for route in &mut self.routes {
            for heard in route.caller.step().unwrap_or_default() {
                ended.extend(route.take(heard, &self.opening));
            }
            for call in route.open.extract_if(.., |call| call.give_up_at.has_passed()) {
                let outcome = call.without_link(home, &route.caller.guest);
                ended.push((call.id, RelayedResult::Own(outcome)));
            }
        }
        ended
    }

    pub(crate) fn watches(&self) -> Vec<Watch<'_>> {
        let bell = self.bell.iter().map(|bell| Watch::Read(bell.descriptor()));
        bell.chain(self.routes.iter().flat_map(|route| route.caller.watches())).collect()
    }

    pub(crate) fn due(&self) -> Deadline {
        let of_route = |route: &ServerRoute| {
            let calls = route.open.iter().map(|call| call.give_up_at);
            calls.fold(route.caller.due(), Deadline::min)
        };
        self.routes.iter().map(of_route).fold(Deadline::Never, Deadline::min)
    }

    fn route(&mut self, home: &Home, guest: Guest) -> Option<&mut ServerRoute> {
        let place = self.routes.iter().position(|route| route.caller.guest.key == guest.key);
        let place = place.unwrap_or_else(|| {
            self.routes.push(ServerRoute {
                caller: ForwardedCall::new(home, guest),
                is_ready: false,
                open: Vec::new(),
            });
            self.routes.len() - 1
        });
        self.routes.get_mut(place)
    }
}

impl ServerRoute {
    fn take(&mut self, heard: Heard, opening: &Object) -> Option<(Json, RelayedResult)> {
        match heard {
            Heard::Connected => {
                let (id, params) = (OPENING_ID.into(), opening.clone().into());
                self.caller.send(RpcMessage::Call { id, method: TOOLS.into(), params });
            }
            Heard::Lost if std::mem::take(&mut self.is_ready) => {
                for call in &mut self.open {
                    call.give_up_at = call.give_up_at.min(call.patience());
                }
            }
            Heard::Message(RpcMessage::Response { id, .. }) if id.as_i64() == Some(OPENING_ID) => {
                self.is_ready = true;
                for call in &mut self.open {
                    self.caller.send(call.message());
                    if !call.is_reply() {
                        call.give_up_at = Deadline::Never;
                    }
                }
            }
            Heard::Message(RpcMessage::Response { id, outcome }) => {
                let place = self.open.iter().position(|call| Some(call.number) == id.as_i64())?;
                // This goes before the client's next call, which would get the same answer again.
                let params = object! { "requestId": id }.into();
                self.caller.send(RpcMessage::Notification { method: RECEIVED.into(), params });
                return Some((self.open.remove(place).id, RelayedResult::Passed(outcome)));
            }
            Heard::Lost | Heard::Message(_) => {}
        }
        None
    }
}

impl RelayedCall {
    fn message(&self) -> RpcMessage {
        let (id, params) = (self.number.into(), self.params.clone());
        RpcMessage::Call { id, method: "tools/call".into(), params }
    }

    fn is_reply(&self) -> bool {
        self.params.get("name").and_then(Json::as_str) == Some("reply")
    }

    fn patience(&self) -> Deadline {
        Deadline::after(if self.is_reply() { caller::REPLY_WAITS } else { caller::LINK_WAITS })
    }

    fn without_link(&self, home: &Home, guest: &Guest) -> Result<String, Error> {
        if !self.is_reply() {
            return Err(caller::link_down(caller::MAY_BE_MADE));
        }
        caller::keep(home, guest, TOOL, self.params.clone()).map(|()| caller::KEPT.into())
    }
}
