//! The text that a recipient sees: the message, then how to answer it.

use std::path::PathBuf;

use super::Request;
use crate::agent::Agent;
use crate::program::TMT;
use crate::store::Home;
use crate::text::{sanitize, shell_word};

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
