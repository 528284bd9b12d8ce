//! The tools over MCP on stdio: one `poll` loop over the client's lines and the open waits.
//!
//! The store is open only while a call is, so an idle server holds no lock and nothing wakes it.

mod session;

pub(crate) use session::McpSession;

use crate::agent::tools::Cancels;
use crate::error::{ERROR, Result};
use crate::exchange::shown::Shown;
use crate::json::Json;
use crate::link::declared::RECEIVED;
use crate::link::declared::tool_calls::RelayedResult;
use crate::object;
use crate::rpc::{Fault, INVALID_PARAMS, INVALID_REQUEST, RpcChannel, RpcMessage};
use crate::store::Store;
use crate::sys::clock::Deadline;
use crate::sys::poll::{self, Woken};
use crate::sys::{detach, memory, signals, spawn};
use crate::tools::{self, Called, Tool, ToolUser, Waiting};

/// Each holds a descriptor.
const MAX_OPEN_CALLS: usize = 100;
/// A cancellation that comes longer than this after its result was sent after that was read.
const CROSSING_MS: u64 = 5000;

/// A `tools/call` that waits.
struct OpenCall<'a> {
    id: Json,
    client: ToolUser,
    waiting: Box<Waiting<'a>>,
    /// Its result has been given, to a client that was listening.
    is_heard: bool,
}

/// A result that was written, which its client's cancellation may have crossed.
struct WrittenResult {
    id: Json,
    shown: Shown,
    crosses_until: Deadline,
}

/// The server from one idle time to the next.
struct Server<'a> {
    store: &'a Store,
    session: &'a mut McpSession,
    channel: &'a mut RpcChannel,
    open: Vec<OpenCall<'a>>,
    /// Their results count as given once they have been written. A link may drop what was written,
    /// so over one they count only when the far side says that it has received them.
    finished: Vec<OpenCall<'a>>,
    given: &'a mut Vec<WrittenResult>,
}

/// Serves until the client closes stdin or stdout, or a signal comes.
pub(crate) fn serve(mut session: McpSession) -> Result<()> {
    let mut channel = RpcChannel::on_stdio()
        .map_err(|error| ERROR.error(format!("Cannot use stdin and stdout: {error}.")))?;
    signals::catch();
    let mut given = Vec::new();
    loop {
        let store = Store::locate()?;
        let (open, finished) = (Vec::new(), Vec::new());
        let (session, channel, given) = (&mut session, &mut channel, &mut given);
        let server = Server { store: &store, session, channel, open, finished, given };
        let goes_on = server.run();
        store.close();
        spawn::collect();
        if !goes_on {
            return Ok(());
        }
        let _reaped = detach::reap_unwatched();
        let watches = [channel.watches(), session.tool_calls.watches()].concat();
        memory::trim_heap();
        if std::mem::take(&mut session.has_spare_code) {
            memory::unmap_code();
        }
        if let Ok(Woken::Interrupted) | Err(_) = poll::wait(&watches, session.tool_calls.due()) {
            return Ok(());
        }
    }
}

impl<'a> Server<'a> {
    /// Returns when no call is open. False if the server is to end.
    fn run(mut self) -> bool {
        let mut rung = None;
        let goes_on = loop {
            self.step_calls(rung);
            for line in self.channel.receive() {
                match line {
                    Ok(message) => self.handle(message),
                    Err(bad) => self.channel.respond(bad.id, Err(bad.fault)),
                }
            }
            for (id, outcome) in self.session.step_tool_calls(self.store) {
                match outcome {
                    RelayedResult::Passed(result) => self.channel.respond(id, result),
                    RelayedResult::Own(text) => {
                        self.give(id, &self.session.client_of(&Json::Null), text)
                    }
                }
            }
            if self.channel.flush().is_err() {
                break false;
            }
            if self.channel.is_flushed() {
                if !self.session.is_over_link() {
                    self.close_finished(None);
                }
                if self.channel.has_ended() || (self.open.is_empty() && self.finished.is_empty()) {
                    break !self.channel.has_ended();
                }
            }
            let mut watches: Vec<_> = self.open.iter().map(|call| call.waiting.watch()).collect();
            watches.extend(self.channel.watches());
            watches.extend(self.session.tool_calls.watches());
            let dues = self.open.iter().map(|call| call.waiting.due());
            rung =
                match poll::wait(&watches, dues.fold(self.session.tool_calls.due(), Deadline::min))
                {
                    Ok(Woken::Ready(index)) => Some(index),
                    Ok(Woken::TimedOut) => None,
                    Ok(Woken::Interrupted) | Err(_) => break false,
                };
        };
        for call in self.open.into_iter().chain(self.finished) {
            call.waiting.close(false);
        }
        goes_on
    }

    /// The one with this id, or else all of them.
    fn close_finished(&mut self, only: Option<&Json>) {
        self.given.retain(|given| !given.crosses_until.has_passed());
        let is_meant = |call: &mut OpenCall| only.is_none_or(|id| call.id == *id);
        for OpenCall { id, waiting, is_heard, .. } in self.finished.extract_if(.., is_meant) {
            let shown = waiting.close(is_heard);
            if self.session.cancels() == Cancels::Unread {
                let crosses_until = Deadline::after_ms(CROSSING_MS);
                self.given.push(WrittenResult { id, shown, crosses_until });
            }
        }
    }

    fn cancel(&mut self, id: Option<&Json>) {
        self.session.tool_calls.cancel(id);
        for calls in [&mut self.open, &mut self.finished] {
            for call in calls.extract_if(.., |call| Some(&call.id) == id) {
                call.waiting.close(false);
            }
        }
        for given in self.given.extract_if(.., |given| Some(&given.id) == id) {
            if !given.crosses_until.has_passed() {
                given.shown.take_back(self.store);
            }
        }
    }

    /// `rung` is the index of a call whose doorbell has rung.
    fn step_calls(&mut self, rung: Option<usize>) {
        for (index, call) in std::mem::take(&mut self.open).into_iter().enumerate() {
            if rung == Some(index) || call.waiting.due().has_passed() {
                self.step(call);
            } else {
                self.open.push(call);
            }
        }
    }

    fn step(&mut self, mut call: OpenCall<'a>) {
        match call.waiting.step() {
            Ok(None) => self.open.push(call),
            Ok(Some(finish)) => {
                let text = call.waiting.text(finish);
                // Asked first, since the result itself can end the turn.
                call.is_heard = self.session.is_listening(self.store);
                self.give(call.id.clone(), &call.client, text);
                self.finished.push(call);
            }
            Err(error) => {
                let error = error.and(call.waiting.waiter.how_to_resume());
                self.give(call.id, &call.client, Err(error));
                call.waiting.close(false);
            }
        }
    }

    fn handle(&mut self, message: RpcMessage) {
        match message {
            RpcMessage::Call { id, method, params } if method == "tools/call" => {
                if let Err(fault) = self.call(&id, &params) {
                    self.channel.respond(id, Err(fault));
                }
            }
            RpcMessage::Call { id, method, params } => {
                self.channel.respond(id, self.session.answer(self.store, &method, &params));
            }
            RpcMessage::Notification { method, params } if method == "notifications/cancelled" => {
                self.cancel(params.get("requestId"));
            }
            RpcMessage::Notification { method, params }
                if method == RECEIVED && self.session.is_over_link() =>
            {
                self.close_finished(Some(params.get("requestId").unwrap_or(&Json::Null)));
            }
            RpcMessage::Notification { .. } | RpcMessage::Response { .. } => {}
        }
    }

    fn call(&mut self, id: &Json, params: &Json) -> Result<(), Fault> {
        let name = params.get("name").and_then(Json::as_str).unwrap_or_default();
        let unknown = || Fault::new(INVALID_PARAMS, format!("There is no tool '{name:.100}'."));
        let tool = Tool::named(name).ok_or_else(unknown)?;
        if self.open.iter().any(|call| call.id == *id) {
            return Err(Fault::new(INVALID_REQUEST, "A call with this id is still open."));
        }
        let held = self.open.len() + self.finished.len();
        if held >= MAX_OPEN_CALLS && matches!(tool.name, "ask" | "wait") {
            let problem =
                format!("{MAX_OPEN_CALLS} calls are waiting already. Let some end first.");
            return Err(Fault::new(INVALID_REQUEST, problem));
        }
        self.session.has_spare_code |= tool.name != "reply";
        let client = self.session.client_of(params);
        if self.session.may_be_guest() {
            match self.session.tool_calls.take(self.store, &client.invocation, id, params) {
                Ok(false) => {}
                Ok(true) => return Ok(()),
                Err(error) => {
                    self.give(id.clone(), &client, Err(error));
                    return Ok(());
                }
            }
        }
        let arguments = params.get("arguments").unwrap_or(&Json::Null);
        let called = (self.session.check(&client))
            .and_then(|()| tools::call(self.store, &client, tool, arguments));
        self.session.announce(self.store, &client);
        match called {
            Ok(Called::Waiting(waiting)) => {
                self.step(OpenCall { id: id.clone(), client, waiting, is_heard: false })
            }
            Ok(Called::Text(text)) => self.give(id.clone(), &client, Ok(text)),
            Err(error) => self.give(id.clone(), &client, Err(error)),
        }
        Ok(())
    }

    /// Text alone: given structured content too, some clients show their model only that.
    fn give(&mut self, id: Json, client: &ToolUser, outcome: Result<String>) {
        // A wait that has run out is no failure, and a model would take one for a reason to retry.
        let is_error = outcome.as_ref().is_err_and(|error| error.code != crate::error::TIMEOUT);
        let text = outcome.unwrap_or_else(|error| client.explain(&error));
        let content = vec![object! { "type": "text", "text": text }];
        self.channel.respond(id, Ok(object! { "content": content, "isError": is_error }.into()));
    }
}
