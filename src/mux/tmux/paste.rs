//! Typing into a pane. The check and the paste are one list of commands, which the server runs
//! without interleaving: pasting into a dead pane would crash it.

use std::time::Duration;

use super::snapshot::MARKER_OPTION;
use super::{Call, Endpoint, Failure, Tmux};

/// A write that runs out of time is uncertain, so it gets longer than a read.
const WRITE_TIME: Duration = Duration::from_secs(5);

/// A tmux buffer's name, which no other delivery has.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Buffer(String);

impl Buffer {
    pub fn unique() -> Buffer {
        Buffer(format!("tmt-{}", crate::sys::random::hex::<6>()))
    }

    pub fn parse(name: &str) -> Option<Buffer> {
        let digits = name.strip_prefix("tmt-")?;
        digits.bytes().all(|byte| byte.is_ascii_hexdigit()).then(|| Buffer(name.to_owned()))
    }

    pub fn name(&self) -> &str {
        &self.0
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Payload {
    /// A bracketed paste.
    Text,
    /// Without the brackets, as if it were typed.
    Keys,
    /// A pasted carriage return: `send-keys` would follow `synchronize-panes` to other panes.
    Enter,
    /// Both in one call. Only for text of at most [`Payload::ATOMIC_BYTES`].
    TextThenEnter,
}

impl Payload {
    /// What one write puts into an empty pipe whole, so that our death cannot submit a part of it.
    pub const ATOMIC_BYTES: usize = 4096;
}

/// A client that is connected and waiting for its text. Until it is fed it pastes nothing, and
/// if we die first it never will.
pub struct Paste {
    call: Result<Call, Failure>,
    payload: Payload,
    pane: Endpoint,
}

pub enum Pasted {
    Done,
    Refused(Refusal),
    /// tmux was never reached.
    Unreached(Failure),
    Unknown(Failure),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    /// Closed, respawned, or on a server that has restarted.
    Gone,
    Dead,
    InputOff,
    /// It no longer has the identity that it was addressed by.
    Rebound,
}

impl Tmux {
    /// With a binding's id, the pane must also still carry that binding.
    pub fn start_paste(
        &self,
        pane: &Endpoint,
        binding: Option<&str>,
        buffer: &Buffer,
        payload: Payload,
    ) -> Paste {
        let (id, buffer) = (pane.pane.to_string(), buffer.name());
        let state = format!("{} #{{pane_dead}}#{{pane_input_off}}", Endpoint::FORMAT);
        let mut guard = format!("#{{==:{state},{} 00}}", pane.printed());
        if let Some(binding) = binding {
            guard = format!("#{{&&:{guard},#{{m:*{binding}*,#{{{MARKER_OPTION}}}}}}}");
        }
        let text = format!("paste-buffer -p -r -d -b {buffer} -t {id}");
        // Without -r, a line feed is pasted as a carriage return.
        let enter = format!("paste-buffer -d -b {buffer} -t {id}");
        let paste = match payload {
            Payload::Text => text,
            Payload::Keys => format!("paste-buffer -r -d -b {buffer} -t {id}"),
            Payload::Enter => enter,
            Payload::TextThenEnter => format!("{text} ; set-buffer -b {buffer} \"\\n\" ; {enter}"),
        };
        // In copy mode, a paste would lose its brackets.
        let accept = format!("copy-mode -q -t {id} ; {paste} ; display -p pasted");
        let refuse = format!("display -p -t {id} 'refused {state}' ; delete-buffer -b {buffer}");
        let load = ["load-buffer", "-b", buffer, "-", ";"];
        let call = self
            .start(&[&load[..], &["if-shell", "-F", "-t", &id, &guard, &accept, &refuse]].concat());
        Paste { call: call.map(|it| it.ending_with("pasted")), payload, pane: pane.clone() }
    }

    /// Removes what a sender that died may have left.
    pub fn delete_buffer(&self, buffer: &Buffer) {
        let _ = self.run(&["delete-buffer", "-b", buffer.name()]);
    }
}

impl Paste {
    /// Lets the paste happen. [`Payload::Enter`] takes no text; the others need some.
    pub fn feed(self, text: &str) -> Pasted {
        let input = if self.payload == Payload::Enter { "\n" } else { text };
        let answer = self.call.and_then(|call| call.finish(input.as_bytes(), WRITE_TIME));
        let (printed, failure) = match answer {
            Ok(answer) => (answer.printed, answer.failure),
            Err(failure) => (String::new(), Some(failure)),
        };
        if printed.lines().any(|line| line == "pasted") {
            return Pasted::Done;
        }
        match (printed.lines().find_map(|line| line.strip_prefix("refused ")), failure) {
            (Some(state), _) => Pasted::Refused(match state.rsplit_once(' ') {
                Some((endpoint, _)) if endpoint != self.pane.printed() => Refusal::Gone,
                Some((_, "00")) => Refusal::Rebound,
                Some((_, "01")) => Refusal::InputOff,
                _ => Refusal::Dead,
            }),
            (None, Some(Failure::NoServer)) => Pasted::Refused(Refusal::Gone),
            (None, Some(failure)) if failure.is_before_contact() => Pasted::Unreached(failure),
            (None, Some(failure)) => Pasted::Unknown(failure),
            (None, None) => Pasted::Unknown(Failure::Other("it gave no answer".into())),
        }
    }
}
