//! Typing into a surface. cmux's `OK` does not prove arrival, so callers look at the screen.

use std::sync::OnceLock;

use super::call::{CMUX_ERROR, CallError, addressed, ask, is_denial, run, uuids};
use crate::json::{Json, Object};
use crate::mux::{Endpoint, InputState, MuxFailure, PaneInput, Written};
use crate::object;

/// The codes with which cmux turns a write down before making it.
const REJECTIONS: [&str; 6] = [
    "not_found:",
    "invalid_params:",
    "unavailable:",
    "surface_unavailable:",
    "process_exited:",
    "input_queue_full:",
];

/// Whether this cmux has `paste` and `surface.input_state`, which came together.
fn can_paste() -> bool {
    static CAN_PASTE: OnceLock<bool> = OnceLock::new();
    *CAN_PASTE.get_or_init(|| {
        let capabilities = ask(&["capabilities"]).unwrap_or(Json::Null);
        let methods = capabilities.get("methods").and_then(Json::as_array).unwrap_or_default();
        methods.iter().any(|method| method.as_str() == Some("surface.input_state"))
    })
}

/// What a newer cmux knows of the agent in a surface. Its `agent` says only whether there is one.
pub(crate) fn state(pane: &Endpoint) -> Option<InputState> {
    if !can_paste() {
        return None;
    }
    let parameters = Json::from(parameters(pane)).compact();
    match ask(&["rpc", "surface.input_state", &parameters]).ok()?.get("state")?.as_str()? {
        "empty" => Some(InputState::Empty),
        "draft" => Some(InputState::Draft),
        "dialog" => Some(InputState::Dialog),
        _ => None,
    }
}

/// Text must hold no control character: `send` presses keys for those, and Enter for a newline.
pub(crate) fn write(to: &Endpoint, input: PaneInput) -> Written {
    let answer = match input {
        PaneInput::Unfinished(_) => {
            return Written::Unsent(MuxFailure::Unsupported("send an unfinished line"));
        }
        PaneInput::Enter => run(&addressed("send-key", to, &["enter"]), ""),
        PaneInput::Escape => run(&addressed("send-key", to, &["escape"]), ""),
        PaneInput::Paste(line) if can_paste() => run(&addressed("paste", to, &[]), line),
        // `send` takes a backslash and an `n` for Enter too, and has no escape for it.
        PaneInput::Paste(line) | PaneInput::Keys(line) if line.contains('\\') => {
            let parameters = Json::from(parameters(to).with("text", line)).compact();
            run(&["rpc", "surface.send_text", &parameters], "")
        }
        PaneInput::Paste(line) | PaneInput::Keys(line) => {
            run(&addressed("send", to, &["--", line]), "")
        }
    };
    let uncertain = |why: String| Written::Uncertain(MuxFailure::Cmux(CMUX_ERROR.error(why)));
    let answer = match answer {
        Ok(answer) => Json::parse(&answer).unwrap_or(Json::Null),
        Err(CallError::Said(said)) if !proves_unsent(&said) => {
            return uncertain(format!("cmux said: {said}."));
        }
        Err(CallError::Unanswered) => return uncertain("cmux did not answer in time.".into()),
        Err(error) => return Written::Unsent(error.into()),
    };
    // `send` reports a queued write under one key, and `paste` under another.
    let is_queued = answer.get("queued").and_then(Json::as_bool) == Some(true)
        || answer.get("delivery").and_then(Json::as_str) == Some("queued");
    match answer.get("surface_id").and_then(Json::as_str) {
        Some(other) if !other.eq_ignore_ascii_case(uuids(to).1) => {
            uncertain(format!("cmux answered for another surface, {other}."))
        }
        _ if is_queued => uncertain("cmux is holding the input for later.".into()),
        _ => Written::Done,
    }
}

fn parameters(pane: &Endpoint) -> Object {
    let (workspace, surface) = uuids(pane);
    object! { "workspace_id": workspace, "surface_id": surface }
}

fn proves_unsent(said: &str) -> bool {
    REJECTIONS.iter().any(|code| said.starts_with(code))
        || is_denial(said)
        || said.contains("so nothing was sent")
}
