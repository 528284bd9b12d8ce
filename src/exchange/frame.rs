//! The text that a recipient sees: the message, then how to answer it.

use super::Request;
use crate::program::TMT;

/// With `<text>` standing for the answer.
pub fn reply_command(request: &Request) -> String {
    format!("{TMT} reply {} --receipt {} --message <text>", request.id, request.receipt)
}

pub fn compose(
    request: &Request,
    preamble: Option<&str>,
    message: &str,
    sender: Option<&str>,
) -> String {
    let opening = match preamble {
        Some(preamble) => format!("[SYSTEM: {preamble}]\n\n"),
        // A composer takes a leading slash for one of its own commands.
        None if message.trim_start().starts_with('/') => " ".into(),
        None => String::new(),
    };
    let sender = sender.unwrap_or("the sender");
    let text = format!(
        "{opening}{message}\n\n<tmt-reply>\n{}\n</tmt-reply>\nAnswer {sender} by running that \
         command with your whole answer in single quotes (or with --file PATH); an answer in chat \
         alone is not delivered. Then summarise briefly, or report the error if it failed.\n",
        reply_command(request)
    );
    // And an exclamation mark for its shell mode.
    text.replace('!', "！")
}
