//! The text that a recipient sees: the message, then how to answer it.

use std::path::PathBuf;

use super::Request;
use crate::agent::{Agent, AnswerForm};
use crate::error::{Code, Result};
use crate::mux::PaneId;
use crate::program::TMT;
use crate::store::Home;
use crate::text::{sanitize, shell_word};

const REQUEST_UNDELIVERABLE: Code = Code::failure("REQUEST_UNDELIVERABLE");

/// What is said around the message of one request.
pub(crate) struct Frame<'a> {
    pub(crate) id: &'a str,
    pub(crate) receipt: &'a str,
    pub(crate) sender: Option<&'a str>,
    pub(crate) preamble: Option<&'a str>,
    /// The recipient's type.
    pub(crate) agent: Option<&'static Agent>,
    /// The asker's pane, if the recipient can ask it something in turn.
    pub(crate) asks_back_at: Option<PaneId>,
}

impl Frame<'_> {
    /// With `<text>` standing for the answer.
    pub(crate) fn reply_command(&self) -> String {
        format!("{TMT} reply {} --receipt {} --message <text>", self.id, self.receipt)
    }

    /// The frame of `talk`, as tmux-team has it.
    pub(crate) fn for_talk(&self, message: &str) -> String {
        // A composer takes a leading slash for one of its own commands, and `!` for its shell mode.
        let is_command = self.preamble.is_none() && message.trim_start().starts_with('/');
        let space = if is_command { " " } else { "" };
        let (preamble, instructions) = (system(self.preamble), self.how_to_answer());
        format!("{preamble}{space}{message}\n\n{instructions}\n").replace('!', "！")
    }

    /// The frame of `ask`. Its fixed first and last lines keep the message from acting as a
    /// command. A message that would not arrive exactly is left for the recipient to fetch.
    pub(crate) fn for_ask(&self, message: &str) -> String {
        let name = sanitize::line(self.sender.unwrap_or("outside tmux"));
        let pointer = format!("To read it, run: {}", self.fetch_command());
        let message = if arrives_exactly(message, self.agent) { message } else { &pointer };
        let (preamble, instructions) = (system(self.preamble), self.how_to_answer());
        let question = self.asks_back_at.map(|pane| format!(" Questions: `{TMT} ask {pane}`."));
        let question = question.unwrap_or_default();
        format!("Request from {name}:\n{preamble}{message}\n\n{instructions}{question}\n")
    }

    /// The block, and the advice that suits the recipient.
    pub(crate) fn how_to_answer(&self) -> String {
        format!(
            "<tmt-reply>\n{}\n</tmt-reply>\nRun that with your whole answer in single quotes; \
             chat is not delivered.",
            self.reply_command()
        )
    }

    /// What the fetch command prints for a part of the message, counted from 1. `None` past the end.
    pub(crate) fn part(&self, message: &str, number: usize) -> Option<String> {
        let limit = self.agent.unwrap_or(&Agent::BLANK).output_limit;
        let (mut part, mut rest) = ("", message);
        for _ in 0..number {
            if rest.is_empty() {
                return None;
            }
            let end = (0..=limit.min(rest.len())).rfind(|&end| rest.is_char_boundary(end))?;
            (part, rest) = rest.split_at_checked(end)?;
        }
        let next = format!("\nFor the rest, run: {} --part {}", self.fetch_command(), number + 1);
        (number > 0).then(|| format!("{part}{}\n", if rest.is_empty() { "" } else { &next }))
    }

    fn fetch_command(&self) -> String {
        format!("{TMT} pending {} --receipt {}", self.id, self.receipt)
    }
}

/// Whether `ask` tells this agent to answer in its chat, so that no `reply` is to be expected.
pub(crate) fn answers_in_chat(agent: Option<&Agent>) -> bool {
    agent.is_some_and(|agent| agent.answer_form == AnswerForm::Chat)
}

/// Refuses a message that `ask` has no way to give this agent exactly.
pub(crate) fn check(agent: Option<&Agent>, message: &str) -> Result<()> {
    if !answers_in_chat(agent) || arrives_exactly(message, agent) {
        return Ok(());
    }
    Err(REQUEST_UNDELIVERABLE.error(
        "This agent would change the message if it were pasted, and cannot fetch it without a \
         dialog. Put it in a file in the agent's project, and ask it to read that.",
    ))
}

/// With `<text>` standing for the answer.
pub(crate) fn reply_command(request: &Request) -> String {
    format!("{TMT} reply {} --receipt {} --message <text>", request.id, request.receipt)
}

/// The frame of `talk`, as tmux-team has it.
pub(crate) fn for_talk(
    request: &Request,
    preamble: Option<&str>,
    message: &str,
    sender: Option<&str>,
) -> String {
    // A composer takes a leading slash for one of its own commands, and `!` for its shell mode.
    let space = if preamble.is_none() && message.trim_start().starts_with('/') { " " } else { "" };
    let (preamble, instructions) = (system(preamble), instructions(request, sender));
    format!("{preamble}{space}{message}\n\n{instructions}\n").replace('!', "！")
}

/// The frame of `ask`. Its fixed first and last lines keep the message from acting as a command.
pub(crate) fn for_ask(
    request: &Request,
    preamble: Option<&str>,
    message: &str,
    sender: Option<&str>,
) -> String {
    let name = sanitize::line(sender.unwrap_or("outside tmux"));
    let (preamble, instructions) = (system(preamble), instructions(request, sender));
    let question = match &request.origin {
        Some(origin) if request.asker.is_some() => {
            format!(" If you need to know more first, use `{TMT} ask {} ...`.", origin.pane())
        }
        _ => String::new(),
    };
    format!(
        "Request from {name}:\n{preamble}{message}\n\n{instructions} If you cannot do it, add \
         --failed and say why.{question}\n"
    )
}

fn system(preamble: Option<&str>) -> String {
    preamble.map(|it| format!("[SYSTEM: {it}]\n\n")).unwrap_or_default()
}

fn instructions(request: &Request, sender: Option<&str>) -> String {
    format!(
        "<tmt-reply>\n{}\n</tmt-reply>\nAnswer {} by running that command with your whole answer \
         in single quotes (or with --file PATH); an answer in chat alone is not delivered. Then \
         summarise briefly, or report the error if it failed.",
        reply_command(request),
        sender.unwrap_or("the sender")
    )
}

/// Where the text of a request is put when it cannot be pasted.
pub(crate) fn file_path(home: &Home, id: &str) -> PathBuf {
    home.path().join("requests").join(format!("{id}.txt"))
}

/// What is pasted in place of such a text.
pub(crate) fn pointer_to_file(home: &Home, id: &str, bytes: usize) -> String {
    let path = shell_word(&file_path(home, id).to_string_lossy());
    format!("Read this file, and carry out the request in it ({bytes} bytes): {path}")
}

/// Whether this text, pasted between fixed lines, reaches the model unchanged.
pub(crate) fn arrives_exactly(text: &str, agent: Option<&Agent>) -> bool {
    if text.len() > agent.unwrap_or(&Agent::BLANK).paste_limit || sanitize::lines(text) != text {
        return false;
    }
    let Some(agent) = agent else { return true };
    let is_invisible = |c| matches!(c, '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{2069}' | '\u{feff}');
    let is_changed = text.contains(is_invisible)
        || text.contains(agent.paste_alters)
        || (!agent.paste_keeps_mentions && has_mention(text));
    !is_changed && !agent.is_unsafe_payload(&format!("Request:\n{text}"))
}

/// Whether it has an `@` that a composer may take for the start of a file's name. The `@@` of a
/// diff is none.
fn has_mention(text: &str) -> bool {
    text.split_whitespace().any(|word| word.contains('@') && !word.chars().all(|it| it == '@'))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::agent::named;

    #[test]
    fn only_what_a_composer_would_change_goes_by_a_file() {
        let diff = "!ls\n@@ -1 +1 @@\n-if a != b { `$x` }\n/help \\";
        for (text, claude, codex, unknown) in [
            (diff, true, true, true),
            ("a\tb", false, true, true),
            ("see @notes.txt", false, true, true),
            ("a\u{200b}b", false, false, true),
            ("a\r\nb", false, false, false),
            ("\x1b[201~", false, false, false),
            (&"x".repeat(Agent::BLANK.paste_limit + 1), false, false, false),
        ] {
            let found = [named("claude"), named("codex"), None].map(|it| arrives_exactly(text, it));
            assert_eq!(found, [claude, codex, unknown], "{text:.40}");
        }
    }
}
