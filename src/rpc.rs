//! JSON-RPC 2.0, a message a line, for a `poll` loop. Nothing here waits.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsFd, OwnedFd};

use crate::json::{Json, Object};
use crate::object;
use crate::sys::clock::Deadline;
use crate::sys::descriptor::{Watch, is_transient, read_some, wait_through_signals};

pub const PARSE_ERROR: i64 = -32700;
pub const INVALID_REQUEST: i64 = -32600;
pub const METHOD_NOT_FOUND: i64 = -32601;
pub const INVALID_PARAMS: i64 = -32602;

/// It holds a text of 1 MiB in which every byte is escaped.
pub const MAX_LINE_BYTES: usize = 8 << 20;
/// What a pipe that `poll` calls writable takes without blocking.
const WRITE_BYTES: usize = libc::PIPE_BUF;
/// A buffer that has grown past this is freed once it is empty.
const KEPT_BYTES: usize = 16 << 10;

#[derive(Clone, Debug, PartialEq)]
pub enum RpcMessage {
    /// `params` is `Null` where there are none.
    Call {
        id: Json,
        method: String,
        params: Json,
    },
    Notification {
        method: String,
        params: Json,
    },
    Response {
        id: Json,
        outcome: Result<Json, Fault>,
    },
}

/// The `error` of a response.
#[derive(Clone, Debug, PartialEq)]
pub struct Fault {
    pub code: i64,
    pub message: String,
    pub data: Option<Json>,
}

/// A line that is no message. `id` is `Null` unless it had one.
#[derive(Debug, PartialEq)]
pub struct BadLine {
    pub id: Json,
    pub fault: Fault,
}

impl Fault {
    pub fn new(code: i64, message: impl Into<String>) -> Fault {
        Fault { code, message: message.into(), data: None }
    }

    pub(crate) fn unknown_method(method: &str) -> Fault {
        Fault::new(METHOD_NOT_FOUND, format!("There is no method '{method:.100}'."))
    }
}

impl BadLine {
    fn new(id: Option<&Json>, code: i64, message: impl Into<String>) -> BadLine {
        BadLine { id: id.cloned().unwrap_or(Json::Null), fault: Fault::new(code, message) }
    }
}

impl RpcMessage {
    pub fn parse(line: &[u8]) -> Result<RpcMessage, BadLine> {
        let text = str::from_utf8(line)
            .map_err(|_| BadLine::new(None, PARSE_ERROR, "The line is not UTF-8."))?;
        let json = Json::parse(text)
            .map_err(|error| BadLine::new(None, PARSE_ERROR, format!("Bad JSON at {error}.")))?;
        let id = json.get("id").filter(|id| matches!(id, Json::String(_) | Json::Number(_)));
        let invalid = |problem| Err(BadLine::new(id, INVALID_REQUEST, problem));
        if json.get("jsonrpc").and_then(Json::as_str) != Some("2.0") {
            return invalid("A line must hold one object, with \"jsonrpc\": \"2.0\".");
        }
        let field = |key| json.get(key).cloned().unwrap_or(Json::Null);
        match (json.get("method"), id) {
            (Some(Json::String(method)), Some(id)) => Ok(RpcMessage::Call {
                id: id.clone(),
                method: method.clone(),
                params: field("params"),
            }),
            (Some(Json::String(method)), None) if json.get("id").is_none() => {
                Ok(RpcMessage::Notification { method: method.clone(), params: field("params") })
            }
            (Some(Json::String(_)), None) => invalid("An id must be a string or a number."),
            (None, _) if json.get("result").is_some() => {
                Ok(RpcMessage::Response { id: field("id"), outcome: Ok(field("result")) })
            }
            (None, _) if json.get("error").is_some() => {
                let part = |key| json.at(&["error", key]);
                let fault = Fault {
                    code: part("code").and_then(Json::as_i64).unwrap_or(INVALID_REQUEST),
                    message: part("message").and_then(Json::as_str).unwrap_or_default().into(),
                    data: part("data").cloned(),
                };
                Ok(RpcMessage::Response { id: field("id"), outcome: Err(fault) })
            }
            _ => invalid("A request needs a method, as a string."),
        }
    }

    /// With its newline.
    pub fn into_line(self) -> String {
        let given = |params: Json| Some(params).filter(|params| *params != Json::Null);
        let keys: Object = match self {
            RpcMessage::Call { id, method, params } => {
                object! { "id": id, "method": method }.with_some("params", given(params))
            }
            RpcMessage::Notification { method, params } => {
                object! { "method": method }.with_some("params", given(params))
            }
            RpcMessage::Response { id, outcome: Ok(result) } => {
                object! { "id": id, "result": result }
            }
            RpcMessage::Response { id, outcome: Err(Fault { code, message, data }) } => {
                let error = object! { "code": code, "message": message }.with_some("data", data);
                object! { "id": id, "error": error }
            }
        };
        Json::from(object! { "jsonrpc": "2.0" }.and(keys)).compact() + "\n"
    }
}

/// Cuts bytes into messages. A line over the limit is reported once, and skipped without being kept.
pub struct LineDecoder {
    limit: usize,
    line: Vec<u8>,
    is_skipping: bool,
}

impl LineDecoder {
    pub fn new(limit: usize) -> LineDecoder {
        LineDecoder { limit, line: Vec::new(), is_skipping: false }
    }

    /// What these bytes complete. Blank lines are nothing.
    pub fn feed(&mut self, bytes: &[u8]) -> Vec<Result<RpcMessage, BadLine>> {
        let mut messages = Vec::new();
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            let ended = piece.strip_suffix(b"\n");
            let piece = ended.unwrap_or(piece);
            if !self.is_skipping && self.line.len() + piece.len() > self.limit {
                let problem = format!("The line is over the limit of {} bytes.", self.limit);
                messages.push(Err(BadLine::new(None, INVALID_REQUEST, problem)));
                (self.line, self.is_skipping) = (Vec::new(), true);
            }
            if !self.is_skipping {
                self.line.extend_from_slice(piece);
            }
            if ended.is_some() {
                let line = std::mem::take(&mut self.line);
                self.is_skipping = false;
                if !line.trim_ascii().is_empty() {
                    messages.push(RpcMessage::parse(&line));
                }
            }
        }
        messages
    }
}

/// Both directions of a conversation. The descriptors' flags are left alone, since others may
/// share them.
pub(crate) struct RpcChannel {
    input: File,
    output: File,
    decoder: LineDecoder,
    unsent: VecDeque<u8>,
    has_ended: bool,
}

impl RpcChannel {
    pub(crate) fn new(input: OwnedFd, output: OwnedFd) -> RpcChannel {
        RpcChannel {
            input: input.into(),
            output: output.into(),
            decoder: LineDecoder::new(MAX_LINE_BYTES),
            unsent: VecDeque::new(),
            has_ended: false,
        }
    }

    pub(crate) fn on_stdio() -> io::Result<RpcChannel> {
        let input = io::stdin().as_fd().try_clone_to_owned()?;
        Ok(RpcChannel::new(input, io::stdout().as_fd().try_clone_to_owned()?))
    }

    /// What to poll. When any is ready, call [`RpcChannel::receive`] and [`RpcChannel::flush`].
    pub(crate) fn watches(&self) -> Vec<Watch<'_>> {
        let read = self.takes_input().then(|| Watch::Read(self.input.as_fd()));
        let write = (!self.is_flushed()).then(|| Watch::Write(self.output.as_fd()));
        read.into_iter().chain(write).collect()
    }

    /// A peer that does not read what we write is not read from either, which bounds our memory.
    fn takes_input(&self) -> bool {
        !self.has_ended && self.unsent.len() <= 2 * MAX_LINE_BYTES
    }

    /// What one read brings, if there is anything to read.
    pub(crate) fn receive(&mut self) -> Vec<Result<RpcMessage, BadLine>> {
        if !self.takes_input() || !is_ready(Watch::Read(self.input.as_fd())) {
            return Vec::new();
        }
        let mut bytes = Vec::new();
        if !read_some(&self.input, &mut bytes).unwrap_or(false) {
            self.has_ended = true;
            // The last line may lack its newline.
            bytes.push(b'\n');
        }
        self.decoder.feed(&bytes)
    }

    /// Whether the peer has closed its output.
    pub(crate) fn has_ended(&self) -> bool {
        self.has_ended
    }

    /// Queues it for [`RpcChannel::flush`].
    pub(crate) fn send(&mut self, message: RpcMessage) {
        self.unsent.extend(message.into_line().as_bytes());
    }

    pub(crate) fn respond(&mut self, id: Json, outcome: Result<Json, Fault>) {
        self.send(RpcMessage::Response { id, outcome });
    }

    /// Writes what the peer has room for. An error means that it is gone.
    pub(crate) fn flush(&mut self) -> io::Result<()> {
        while !self.is_flushed() && is_ready(Watch::Write(self.output.as_fd())) {
            let (bytes, _) = self.unsent.as_slices();
            match self.output.write(bytes.get(..WRITE_BYTES).unwrap_or(bytes)) {
                Ok(count) => drop(self.unsent.drain(..count)),
                Err(error) if is_transient(&error) => break,
                Err(error) => return Err(error),
            }
        }
        if self.is_flushed() {
            self.unsent.shrink_to(KEPT_BYTES);
        }
        Ok(())
    }

    pub(crate) fn is_flushed(&self) -> bool {
        self.unsent.is_empty()
    }
}

fn is_ready(watch: Watch) -> bool {
    matches!(wait_through_signals(&[watch], Deadline::after_ms(0)), Ok(Some(_)))
}
