//! The calls that are open on a link, at either end. Each passes lines between the link and one
//! local process.

use super::{CLOSE, LINE};
use crate::json::Json;
use crate::link::wire::Link;
use crate::object;
use crate::rpc::{self, RpcChannel, RpcMessage};
use crate::sys::poll::Watch;

/// For a process that does not read what it is sent.
const MAX_UNREAD_BYTES: usize = 2 * rpc::MAX_LINE_BYTES;

struct Call {
    number: i64,
    channel: RpcChannel,
    unread_bytes: usize,
    /// The other end has closed it, and what that sent is still being written.
    is_closed: bool,
}

#[derive(Default)]
pub(super) struct Calls(Vec<Call>);

impl Calls {
    pub(super) fn add(&mut self, number: i64, channel: RpcChannel) {
        self.0.push(Call { number, channel, unread_bytes: 0, is_closed: false });
    }

    pub(super) fn has(&self, number: i64) -> bool {
        self.0.iter().any(|call| call.number == number && !call.is_closed)
    }

    /// Takes the parameters of a `line`. An empty one only opens its call, and any other that is
    /// no message ends it.
    pub(super) fn deliver(&mut self, params: &Json) {
        let Some(call) = self.find(params) else { return };
        let line = params.get("text").and_then(Json::as_str).unwrap_or_default();
        match RpcMessage::parse(line.as_bytes()) {
            Ok(message) => {
                call.unread_bytes += line.len();
                call.channel.send(message);
            }
            Err(_) if line.is_empty() => {}
            Err(_) => call.unread_bytes = usize::MAX / 2,
        }
    }

    /// Takes the parameters of a `close`.
    pub(super) fn close(&mut self, params: &Json) {
        self.find(params).into_iter().for_each(|call| call.is_closed = true);
    }

    fn find(&mut self, params: &Json) -> Option<&mut Call> {
        let number = number_in(params)?;
        self.0
            .iter_mut()
            .find(|call| call.number == number && call.unread_bytes <= MAX_UNREAD_BYTES)
    }

    /// Moves what can be moved in both directions, and drops the calls that have ended.
    pub(super) fn pump(&mut self, link: &mut Link) {
        self.0.retain_mut(|call| {
            if !call.is_closed && !link.is_backed_up() {
                for message in call.channel.receive().into_iter().flatten() {
                    send_line(link, call.number, message.into_line());
                }
            }
            let is_faulty = call.unread_bytes > MAX_UNREAD_BYTES;
            // What a process wrote before it went is still read.
            let is_written = call.channel.flush().is_err() || call.channel.is_flushed();
            if is_written {
                call.unread_bytes = 0;
            }
            let has_ended = is_faulty || call.channel.has_ended() || (call.is_closed && is_written);
            if has_ended && !call.is_closed {
                send_close(link, call.number);
            }
            !has_ended
        });
    }

    pub(super) fn watches(&self, link: &Link) -> Vec<Watch<'_>> {
        let mut watches = Vec::new();
        for call in &self.0 {
            let is_read = !call.is_closed && !link.is_backed_up();
            let is_wanted = |watch: &Watch| is_read || matches!(watch, Watch::Write(_));
            watches.extend(call.channel.watches().into_iter().filter(is_wanted));
        }
        watches
    }
}

pub(super) fn number_in(params: &Json) -> Option<i64> {
    params.get("call")?.as_i64()
}

pub(super) fn send_line(link: &mut Link, number: i64, text: String) {
    link.notify(LINE, object! { "call": number, "text": text });
}

pub(super) fn send_close(link: &mut Link, number: i64) {
    link.notify(CLOSE, object! { "call": number });
}
