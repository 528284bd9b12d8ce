//! What a link makes of JSON-RPC: a greeting, calls with numbers for ids, and our own errors.

use crate::error::{Code, ERROR, Error};
use crate::json::{Json, Object};
use crate::object;
use crate::program::VERSION;
use crate::rpc::{Fault, RpcMessage};
use crate::text::sanitize;

/// Two programs can speak only if they have the same number.
pub(super) const PROTOCOL: i64 = 1;
/// The far side's first message. Whatever precedes it is a banner.
const GREETING: &str = "tmt/greeting";
const MAX_REFUSAL_CHARS: usize = 2000;
/// JSON-RPC's first number for an application's own errors.
const APPLICATION_ERROR: i64 = -32000;

#[derive(Debug, PartialEq)]
pub enum Incoming {
    Greeting(Greeting),
    /// With no id it is a notification, and takes no answer.
    Call {
        id: Option<i64>,
        method: String,
        params: Json,
    },
    Answer {
        id: i64,
        result: Result<Json, RemoteError>,
    },
}

#[derive(Debug, PartialEq)]
pub struct Greeting {
    pub(super) protocol: Option<i64>,
    pub version: String,
    /// A terminal would echo and change what is sent through it.
    pub(super) has_terminal: bool,
}

/// The other side's error, cut down to one harmless line.
#[derive(Debug, PartialEq)]
pub struct RemoteError {
    pub code: String,
    pub status: u8,
    pub message: String,
}

impl RemoteError {
    fn of(fault: Fault) -> RemoteError {
        let data = |key| fault.data.as_ref()?.get(key);
        let status =
            data("status").and_then(Json::as_i64).and_then(|status| status.try_into().ok());
        let code = data("code").and_then(Json::as_str).zip(status);
        let (code, status) =
            code.filter(|code| Code::is_sound(code.0, code.1)).unwrap_or(("ERROR", 1));
        let code = code.into();
        RemoteError {
            code,
            status,
            message: one_line(Some(&fault.message.into()), MAX_REFUSAL_CHARS),
        }
    }

    pub(crate) fn into_error(self) -> Error {
        Code::foreign(&self.code, self.status).unwrap_or(ERROR).error(self.message)
    }
}

/// The other side's text, fit for a sentence or a table's cell. Empty if the value is no text.
pub(crate) fn one_line(value: Option<&Json>, limit: usize) -> String {
    let text = value.and_then(Json::as_str).unwrap_or_default();
    sanitize::line(&text.chars().take(limit).collect::<String>().replace('\n', " "))
}

impl Incoming {
    /// `None` for a message whose id is not ours to expect.
    pub fn of(message: RpcMessage) -> Option<Incoming> {
        Some(match message {
            RpcMessage::Notification { method, params } if method == GREETING => {
                Incoming::Greeting(Greeting {
                    protocol: params.get("protocol").and_then(Json::as_i64),
                    version: one_line(params.get("version"), 40),
                    has_terminal: params.get("terminal") == Some(&Json::Bool(true)),
                })
            }
            RpcMessage::Notification { method, params } => {
                Incoming::Call { id: None, method, params }
            }
            RpcMessage::Call { id, method, params } => {
                Incoming::Call { id: Some(id.as_i64()?), method, params }
            }
            RpcMessage::Response { id, outcome } => {
                Incoming::Answer { id: id.as_i64()?, result: outcome.map_err(RemoteError::of) }
            }
        })
    }
}

pub(super) fn greeting(has_terminal: bool) -> RpcMessage {
    let params = object! { "protocol": PROTOCOL, "version": VERSION, "terminal": has_terminal };
    RpcMessage::Notification { method: GREETING.into(), params: params.into() }
}

pub(super) fn answer(id: i64, result: Result<Object, Error>) -> RpcMessage {
    let fault = |error: Error| Fault {
        data: Some(object! { "code": error.code.name, "status": error.code.status }.into()),
        ..Fault::new(APPLICATION_ERROR, &error.message)
    };
    RpcMessage::Response { id: id.into(), outcome: result.map(Json::from).map_err(fault) }
}
