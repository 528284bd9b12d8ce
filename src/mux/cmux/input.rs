//! Typing into a surface. cmux's `OK` does not prove arrival, so callers look at the screen.

use super::{Address, Cmux, DENIALS, Failure, says_any};
use crate::error::{Error, Result};
use crate::json::Json;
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

pub enum WriteError {
    /// Nothing was typed.
    Unsent(Error),
    /// Something may have been typed, or may yet be.
    Uncertain(String),
}

/// What a newer cmux knows of the program in a surface.
#[derive(Default)]
pub struct InputState {
    /// `empty`, `draft`, `dialog` or `unknown`.
    pub state: String,
    pub agent: Option<String>,
}

/// The best way to type that this version of cmux offers.
#[derive(Clone, Copy)]
pub struct Keyboard {
    cmux: Cmux,
    /// It has `paste` and `surface.input_state`, which came together.
    pastes: bool,
}

impl Cmux {
    pub fn keyboard(self) -> Keyboard {
        let capabilities = self.ask(&["capabilities"]).ok();
        let methods = capabilities.as_ref().and_then(|it| it.get("methods")?.as_array());
        let mut methods = methods.unwrap_or_default().iter().filter_map(Json::as_str);
        Keyboard { cmux: self, pastes: methods.any(|method| method == "surface.input_state") }
    }
}

impl Keyboard {
    /// The longest line that cmux is not known to lose a part of.
    pub const LONGEST_LINE: usize = 1000;

    /// Nothing is known on an older cmux.
    pub fn input_state(self, to: &Address) -> Result<InputState> {
        if !self.pastes {
            return Ok(InputState::default());
        }
        let parameters = object! { "workspace_id": &to.workspace, "surface_id": &to.surface };
        let parameters = Json::from(parameters).compact();
        let answer = self.cmux.ask(&["rpc", "surface.input_state", &parameters])?;
        let text = |key| answer.get(key).and_then(Json::as_str).map(String::from);
        Ok(InputState { state: text("state").unwrap_or_default(), agent: text("agent") })
    }

    /// Types a line without submitting it. It must hold no control character: `send` presses keys
    /// for those, and Enter for a newline.
    pub fn type_line(self, to: &Address, line: &str) -> Result<(), WriteError> {
        if self.pastes {
            return self.write(to, &to.command("paste", &[]), line);
        }
        if !line.contains('\\') {
            return self.write(to, &to.command("send", &["--", line]), "");
        }
        // `send` takes a backslash and an `n` for Enter too, and has no escape for it.
        let call =
            object! { "workspace_id": &to.workspace, "surface_id": &to.surface, "text": line };
        self.write(to, &["rpc", "surface.send_text", &Json::from(call).compact()], "")
    }

    pub fn press_enter(self, to: &Address) -> Result<(), WriteError> {
        self.write(to, &to.command("send-key", &["enter"]), "")
    }

    fn write(self, to: &Address, arguments: &[&str], stdin: &str) -> Result<(), WriteError> {
        let answer = match self.cmux.run(arguments, stdin) {
            Ok(answer) => Json::parse(&answer).unwrap_or(Json::Null),
            Err(Failure::Said(said)) if !proves_unsent(&said) => {
                return Err(WriteError::Uncertain(format!("cmux said: {said}")));
            }
            Err(Failure::Unanswered) => {
                return Err(WriteError::Uncertain("cmux did not answer in time".into()));
            }
            Err(failure) => return Err(WriteError::Unsent(failure.into())),
        };
        match answer.get("surface_id").and_then(Json::as_str) {
            Some(other) if !other.eq_ignore_ascii_case(&to.surface) => {
                Err(WriteError::Uncertain(format!("cmux answered for another surface, {other}")))
            }
            _ if answer.get("queued").and_then(Json::as_bool) == Some(true) => {
                Err(WriteError::Uncertain("cmux is holding the input for later".into()))
            }
            _ => Ok(()),
        }
    }
}

fn proves_unsent(said: &str) -> bool {
    REJECTIONS.iter().any(|code| said.starts_with(code)) || says_any(said, &DENIALS)
}
