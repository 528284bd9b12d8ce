//! The text of a handoff: a header that the receiver can trust, then a peer's words, which it cannot.

use super::excerpt::MAX_TURNS;
use super::{chars, stripped};
use crate::error::{Code, Result};
use crate::sys::clock::EpochMs;
use crate::text::{shell_word, timestamp, unicode};

pub const NOTE_INVALID: Code = Code::failure("NOTE_INVALID");

pub const MAX_CHARS: usize = 65_536;
const MAX_NOTE_CHARS: usize = 500;
const CUT_MARK: &str = "… ";
/// The header's tag under each of our names.
const TAGS: [&str; 3] = ["[tmt handoff]", "[ccmux handoff]", "[tmux-team handoff]"];
/// How many more turns the receiver is pointed to.
const PULLED_TURNS: usize = 4;

pub struct Header<'a> {
    /// Named in the tag, and in the command that pulls more.
    pub program: &'a str,
    pub id: &'a str,
    pub agent: &'a str,
    pub cwd: &'a str,
    pub branch: Option<&'a str>,
    /// The time, moved by the local offset.
    pub local_time: EpochMs,
    pub note: Option<&'a str>,
    /// How many turns were asked for.
    pub turns: usize,
    pub has_earlier_turns: bool,
}

pub struct Composed {
    pub text: String,
    pub truncated: bool,
}

/// A note as one line.
pub fn note(text: &str) -> Result<String> {
    let line = stripped(&text.split_whitespace().collect::<Vec<_>>().join(" "));
    if line.trim().is_empty() {
        return Err(NOTE_INVALID.error("The note is blank. Write one, or leave --note out."));
    }
    if chars(text.trim()) > MAX_NOTE_CHARS {
        let message = format!("The note is over {MAX_NOTE_CHARS} characters. Shorten it.");
        return Err(NOTE_INVALID.error(message));
    }
    Ok(line.trim().to_owned())
}

/// Past the limit, the payload loses its head: an answer's conclusion is at its end.
pub fn compose(header: &Header, payload: &str) -> Composed {
    let payload = quote_forged_headers(&stripped(payload));
    let head = header.text(header.has_earlier_turns && header.turns < MAX_TURNS);
    if chars(&head) + chars(&payload) <= MAX_CHARS {
        return Composed { text: head + &payload, truncated: false };
    }
    let head = header.text(true) + CUT_MARK;
    let room = MAX_CHARS.saturating_sub(chars(&head));
    Composed { text: head + tail(&payload, room), truncated: true }
}

impl Header<'_> {
    /// Up to and with the blank line.
    fn text(&self, points_to_more: bool) -> String {
        let Header { program, agent, .. } = self;
        let field = |text: &str| text.replace(|c: char| c.is_control() || is_line_end(c), "");
        let (id, cwd) = (field(self.id), field(self.cwd));
        let branch = self.branch.map(|it| format!(" · branch {}", field(it))).unwrap_or_default();
        let minute: String = timestamp::iso(self.local_time).chars().take(16).collect();
        let minute = minute.replace('T', " ");
        // The backticks keep the path from being a word that starts with a slash.
        let mut text =
            format!("[{program} handoff] from: {id} ({agent} · `{cwd}`{branch}) at {minute}\n");
        if let Some(note) = self.note {
            text += &format!("note: {note}\n");
        }
        if points_to_more {
            let turns = MAX_TURNS.min(self.turns + PULLED_TURNS);
            text +=
                &format!("earlier context: {program} last {} --turns {turns}\n", shell_word(&id));
        }
        text + "\n"
    }
}

fn is_line_end(c: char) -> bool {
    matches!(c, '\n' | '\u{2028}' | '\u{2029}')
}

fn quote_forged_headers(payload: &str) -> String {
    let lines = payload.split_inclusive(is_line_end);
    lines.flat_map(|line| [if passes_for_header(line) { "> " } else { "" }, line]).collect()
}

/// Composers drop characters of no width, so those hide nothing.
fn passes_for_header(line: &str) -> bool {
    let visible = line.chars().filter(|&c| unicode::width(c) > 0).skip_while(|c| c.is_whitespace());
    let start: String = visible.take(24).map(|c| c.to_ascii_lowercase()).collect();
    TAGS.iter().any(|tag| start.starts_with(tag))
}

/// The longest end of the text that fits, with no character split.
fn tail(text: &str, room: usize) -> &str {
    let mut used = 0;
    let fitting = text.char_indices().rev().take_while(|(_, c)| {
        used += c.len_utf16();
        used <= room
    });
    fitting.last().and_then(|(start, _)| text.get(start..)).unwrap_or_default()
}
