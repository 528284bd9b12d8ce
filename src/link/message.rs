//! The lines of a link: JSON-RPC 2.0, one message a line.

use crate::error::{Code, Error};
use crate::json::{Json, Object};
use crate::object;
use crate::program::VERSION;
use crate::text::sanitize;

/// Two programs can speak only if they have the same number.
pub(super) const PROTOCOL: i64 = 1;
/// The far side's first message. Whatever precedes it is a banner.
const GREETING: &str = "tmt/greeting";
const MAX_REFUSAL_CHARS: usize = 2000;
const MAX_CODE_BYTES: usize = 40;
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
        result: Result<Json, Refusal>,
    },
}

#[derive(Debug, PartialEq)]
pub struct Greeting {
    pub(super) protocol: Option<i64>,
    pub(crate) version: String,
    /// A terminal would echo and change what is sent through it.
    pub(super) has_terminal: bool,
}

/// The other side's error, cut down to one harmless line.
#[derive(Debug, PartialEq)]
pub struct Refusal {
    pub code: String,
    pub status: u8,
    pub message: String,
}

impl Refusal {
    fn read(error: &Json) -> Refusal {
        let is_code = |text: &&str| {
            (1..=MAX_CODE_BYTES).contains(&text.len())
                && text.bytes().all(|byte| byte.is_ascii_uppercase() || byte == b'_')
        };
        let code = error.at(&["data", "code"]).and_then(Json::as_str).filter(is_code);
        let status = error.at(&["data", "status"]).and_then(Json::as_i64);
        Refusal {
            code: code.unwrap_or("ERROR").into(),
            status: status.filter(|status| (1..=5).contains(status)).unwrap_or(1) as u8,
            message: one_line(error.get("message"), MAX_REFUSAL_CHARS),
        }
    }

    /// For a command that ends with it: the code's name is never freed.
    pub(crate) fn into_error(self) -> Error {
        Code { name: self.code.leak(), status: self.status }.error(self.message)
    }
}

/// The other side's text, fit for a sentence or a table's cell. Empty if the value is no text.
pub(crate) fn one_line(value: Option<&Json>, limit: usize) -> String {
    let text = value.and_then(Json::as_str).unwrap_or_default();
    sanitize::line(&text.chars().take(limit).collect::<String>().replace('\n', " "))
}

/// `None` for a line that is no message.
pub fn parse(line: &[u8]) -> Option<Incoming> {
    let message = Json::parse(str::from_utf8(line).ok()?).ok()?;
    let id = match message.get("id") {
        Some(id) => Some(id.as_i64()?),
        None => None,
    };
    let Some(method) = message.get("method") else {
        let result = match message.get("error") {
            Some(error) => Err(Refusal::read(error)),
            None => Ok(message.get("result")?.clone()),
        };
        return Some(Incoming::Answer { id: id?, result });
    };
    let params = message.get("params").cloned().unwrap_or(Json::Null);
    Some(match method.as_str()? {
        GREETING => Incoming::Greeting(Greeting {
            protocol: params.get("protocol").and_then(Json::as_i64),
            version: one_line(params.get("version"), 40),
            has_terminal: params.get("terminal") == Some(&Json::Bool(true)),
        }),
        method => Incoming::Call { id, method: method.into(), params },
    })
}

pub(super) fn greeting(has_terminal: bool) -> Object {
    let params = object! { "protocol": PROTOCOL, "version": VERSION, "terminal": has_terminal };
    call(None, GREETING, params)
}

pub(super) fn call(id: Option<i64>, method: &str, params: Object) -> Object {
    object! { "jsonrpc": "2.0" }.with_some("id", id).with("method", method).with("params", params)
}

pub(super) fn answer(id: i64, result: Result<Object, Error>) -> Object {
    let message = object! { "jsonrpc": "2.0", "id": id };
    match result {
        Ok(result) => message.with("result", result),
        Err(error) => {
            let data = object! { "code": error.code.name, "status": error.code.status };
            let error =
                object! { "code": APPLICATION_ERROR, "message": &error.message, "data": data };
            message.with("error", error)
        }
    }
}
