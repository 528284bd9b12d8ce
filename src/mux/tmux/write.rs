//! Typing into a pane. The paste directly follows its check: `if-shell -F` has no hook, so the
//! server runs nothing between the two. Pasting into a dead pane would crash it.

use super::capture::STAMP_FORMAT;
use super::client::Tmux;
use super::syntax::{PROOF_FORMAT, Script, WRITE_TIME, is_pane};
use super::tag::MARKER_OPTION;
use crate::mux::{Buffer, MuxFailure, PaneInput, Write, WriteRefusal, Written};

const WRITTEN: &str = "tmt-written";
const REFUSED: &str = "tmt-refused";

pub(crate) fn guarded(tmux: &Tmux, write: &Write) -> Written {
    let text = match write.input {
        PaneInput::Paste(text) | PaneInput::Keys(text) | PaneInput::Unfinished(text) => {
            Some((write.buffer, text))
        }
        PaneInput::Enter | PaneInput::Escape => None,
    };
    let script = Script { text, time: WRITE_TIME, ..Script::reading(commands(write)) };
    let answer = tmux.run(script, |printed| verdict(printed, write).is_some());
    match (verdict(&answer.printed, write), answer.failure) {
        (Some(written), _) => written,
        (None, Some(MuxFailure::NoServer)) => Written::Refused(WriteRefusal::Gone),
        (None, Some(failure)) if failure.is_before_contact() => Written::Unsent(failure),
        (None, Some(MuxFailure::Other(said))) if said.is_empty() => Written::Uncertain(no_answer()),
        (None, failure) => Written::Uncertain(failure.unwrap_or_else(no_answer)),
    }
}

pub(crate) fn discard(tmux: &Tmux, buffer: &Buffer) {
    // Setting the buffer first makes the deletion succeed whether or not it existed.
    let _ = tmux.change(&format!("set-buffer -b {0} x ; delete-buffer -b {0}", buffer.name()));
}

fn commands(write: &Write) -> String {
    let (pane, buffer) = (write.pane.pane, write.buffer.name());
    let paste = |flags| format!("paste-buffer {flags} -b {buffer} -t {pane}");
    let delete = format!(" ; delete-buffer -b {buffer}");
    let (mut prepare, action, clean_up) = match write.input {
        PaneInput::Paste(_) => (String::new(), paste("-p -r -d"), delete),
        PaneInput::Keys(_) => (String::new(), paste("-r -d"), delete),
        // `send-keys` would follow `synchronize-panes` to other panes. Without -r, a line feed is
        // pasted as a carriage return.
        // The separator is the one way to send Ctrl-D that tmux 3.7 does not escape.
        PaneInput::Unfinished(_) => (String::new(), paste(r#"-s "\004" -d"#), delete),
        PaneInput::Enter => (format!("set-buffer -b {buffer} \"\\n\" ; "), paste("-d"), delete),
        // A program may have asked for Escape in a longer form, which only `send-keys` knows.
        PaneInput::Escape => (String::new(), format!("send-keys -t {pane} Escape"), String::new()),
    };
    let (format, expected) = conditions(write);
    // In copy mode a paste would lose its brackets. Leaving it runs a hook, so that comes first.
    if write.seen.is_none_or(|seen| seen.in_mode) {
        let in_mode = format!("#{{&&:#{{pane_in_mode}},{}}}", is_pane(write.pane));
        prepare += &format!("if-shell -F -t {pane} '{in_mode}' {{ copy-mode -q -t {pane} }} ; ");
    }
    format!(
        "{prepare}if-shell -F -t {pane} '#{{==:{format},{expected}}}' \
         {{ {action} ; display -p {WRITTEN} }} \
         {{ display -p -t {pane} '{REFUSED} {format}'{clean_up} }}\n"
    )
}

/// A format, and what it must expand to: the pane's proof, whether it is dead, whether its input is
/// off, whether it has its binding, and then whatever a later try may find changed.
fn conditions(write: &Write) -> (String, String) {
    let input_off = match write.input {
        PaneInput::Escape => "#{||:#{pane_input_off},#{pane_synchronized}}",
        _ => "#{pane_input_off}",
    };
    let is_bound = match write.binding {
        Some(binding) => format!("#{{m:*{binding}*,#{{{MARKER_OPTION}}}}}"),
        None => "1".into(),
    };
    let (stamp, seen) = write.seen.map_or(("", ""), |seen| (STAMP_FORMAT, &seen.stamp));
    (
        format!("{PROOF_FORMAT} #{{pane_dead}} {input_off} {is_bound} #{{pane_in_mode}} {stamp}."),
        format!("{} 0 0 1 0 {seen}.", write.pane.proof()),
    )
}

fn verdict(printed: &str, write: &Write) -> Option<Written> {
    if printed.lines().any(|line| line == WRITTEN) {
        return Some(Written::Done);
    }
    let found = printed.lines().find_map(|line| line.strip_prefix(REFUSED)?.strip_prefix(' '))?;
    Some(match found.split(' ').collect::<Vec<_>>()[..] {
        [proof, ..] if proof != write.pane.proof() => Written::Refused(WriteRefusal::Gone),
        [_, "0", "0", "1", ..] => Written::Changed,
        [_, "0", "0", ..] => Written::Refused(WriteRefusal::Rebound),
        [_, "0", ..] => Written::Refused(WriteRefusal::InputOff),
        _ => Written::Refused(WriteRefusal::Dead),
    })
}

fn no_answer() -> MuxFailure {
    MuxFailure::Other("it gave no answer".into())
}
