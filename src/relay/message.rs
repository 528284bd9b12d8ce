//! The text of a handoff: a header that the receiver can trust, then a peer's untrusted words.

use super::excerpt::MAX_TURNS;
use super::{chars, stripped};
use crate::error::{Code, Result};
use crate::sys::clock::EpochMs;
use crate::text::{shell_word, timestamp, unicode};

pub(crate) const NOTE_INVALID: Code = Code::failure("NOTE_INVALID");

pub const MAX_CHARS: usize = 65_536;
const MAX_NOTE_CHARS: usize = 500;
const CUT_MARK: &str = "… ";
/// The header's tag under each of our names.
const TAGS: [&str; 3] = ["[tmt handoff]", "[ccmux handoff]", "[tmux-team handoff]"];
/// How many more turns the receiver is pointed to.
const PULLED_TURNS: usize = 4;

pub struct Header<'a> {
    /// Our program's name, for the tag and for the commands that read more turns.
    pub program: &'a str,
    pub id: &'a str,
    pub origin: HandoffSource<'a>,
    /// The time, moved by the local offset.
    pub local_time: EpochMs,
    pub note: Option<&'a str>,
}

#[derive(Clone, Copy)]
pub enum HandoffSource<'a> {
    /// The last turns of a conversation.
    Turns {
        agent: &'a str,
        cwd: &'a str,
        branch: Option<&'a str>,
        /// How many turns were asked for.
        count: usize,
        has_earlier: bool,
        /// The requests that these turns answered with `reply`.
        replies: &'a [String],
    },
    /// The stored answer to a request.
    Answer { by: &'a str, is_captured: bool },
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
    let head = header.text(false);
    if chars(&head) + chars(&payload) <= MAX_CHARS {
        return Composed { text: head + &payload, truncated: false };
    }
    let head = header.text(true) + CUT_MARK;
    let room = MAX_CHARS.saturating_sub(chars(&head));
    Composed { text: head + tail(&payload, room), truncated: true }
}

impl Header<'_> {
    /// The header's text, including the blank line that ends it.
    fn text(&self, is_cut: bool) -> String {
        let program = self.program;
        let field = |text: &str| text.replace(|c: char| c.is_control() || is_line_end(c), "");
        let (id, mut pointers) = (field(self.id), String::new());
        let about = match self.origin {
            HandoffSource::Turns { agent, cwd, branch, count, has_earlier, replies } => {
                for request in replies {
                    pointers +=
                        &format!("its full answer: {program} result {}\n", shell_word(request));
                }
                if is_cut || (has_earlier && count < MAX_TURNS) {
                    let (id, turns) = (shell_word(&id), MAX_TURNS.min(count + PULLED_TURNS));
                    pointers += &format!("earlier context: {program} last {id} --turns {turns}\n");
                }
                let branch =
                    branch.map(|name| format!(" · branch {}", field(name))).unwrap_or_default();
                // The backticks keep the path from being a word that starts with a slash.
                format!("{agent} · `{}`{branch}", field(cwd))
            }
            HandoffSource::Answer { by, is_captured } => {
                let (noun, verb) =
                    if is_captured { ("captured answer", "await") } else { ("reply", "result") };
                if is_cut {
                    pointers += &format!("its full answer: {program} {verb} {}\n", shell_word(&id));
                }
                format!("{noun} by {}", field(by))
            }
        };
        let minute: String = timestamp::iso(self.local_time).chars().take(16).collect();
        let minute = minute.replace('T', " ");
        let note = self.note.map(|note| format!("note: {note}\n")).unwrap_or_default();
        format!("[{program} handoff] from: {id} ({about}) at {minute}\n{note}{pointers}\n")
    }
}

fn is_line_end(c: char) -> bool {
    matches!(c, '\n' | '\u{2028}' | '\u{2029}')
}

fn quote_forged_headers(payload: &str) -> String {
    let lines = payload.split_inclusive(is_line_end);
    lines.flat_map(|line| [if passes_for_header(line) { "> " } else { "" }, line]).collect()
}

/// Whether a line could pass for our header. Characters of no width are ignored, as composers drop
/// them.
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
