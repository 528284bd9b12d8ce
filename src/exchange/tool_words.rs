//! Our messages for an agent that has tools, and may have no right to run a command.
//!
//! A message names its next step as a command between backquotes. Here each becomes the tool that
//! does the same, or something that only the agent's user can do.

use super::question::RECIPIENT_ASKS;
use crate::agent::tools::ToolLevel;
use crate::error::Error;
use crate::json::Json;
use crate::program::TMT;

/// The details of an error that hold what an agent wrote, which must stay as it is.
const QUOTED: [&str; 2] = ["text", "question"];
/// The keys beside an error that also hold what an agent wrote.
const QUOTED_BESIDE: [&str; 3] = ["progress", "latestText", "limit"];

pub(crate) fn of_error(error: &Error, level: ToolLevel) -> String {
    let inside = QUOTED.iter().filter_map(|key| error.details.get(key));
    let beside = QUOTED_BESIDE.iter().filter_map(|key| error.context.get(key));
    let quoted: Vec<&str> = inside.chain(beside).filter_map(Json::as_str).collect();
    reword(&error.message, level, &quoted)
}

/// The text of a question back, or `None` for any other error. A question of more than `room` bytes
/// is left for the read tool.
pub(crate) fn of_question_back(error: &Error, room: usize) -> Option<String> {
    if error.code != RECIPIENT_ASKS {
        return None;
    }
    let question = |key| error.context.get("question")?.get(key)?.as_str();
    let (id, message) = (question("requestId").unwrap_or(""), question("message").unwrap_or(""));
    let own = error.context.get("requestId").and_then(Json::as_str).unwrap_or_default();
    let opening = error.message.lines().next().unwrap_or_default();
    let fits = super::frame::split(message, room, char::len_utf8).len() == 1;
    let body = if fits { message } else { "It is long, so get it with the read tool." };
    let form = question("form").map(|form| format!("{form}\n\n"));
    let form = form.unwrap_or_default();
    Some(format!(
        "{opening}\n{body}\n\n{form}Answer it with the reply tool, request {id}, and then go on waiting \
         with the wait tool, request {own}."
    ))
}

/// A command that also stands in one of the `quoted` texts is not ours to change.
fn reword(message: &str, level: ToolLevel, quoted: &[&str]) -> String {
    let opening = format!("`{TMT} ");
    let (mut text, mut rest) = (String::new(), message);
    while let Some((before, after)) = rest.split_once(&opening)
        && let Some((command, after)) = after.split_once('`')
    {
        let whole = format!("{opening}{command}`");
        let tool = tool_for(command, level);
        if quoted.iter().any(|quoted| quoted.contains(&whole)) {
            text += &format!("{before}{whole}");
        } else if let Some(tool) = tool {
            text += &replace_verb(before, "use ", "Use ");
            let is_first = text.is_empty() || text.ends_with(". ");
            text += &format!("{} {tool}", if is_first { "The" } else { "the" });
        } else {
            text += &replace_verb(before, "have your user run ", "Have your user run ");
            text += &whole;
            text +=
                if text.ends_with(&format!("user run {whole}")) { "" } else { " (for your user)" };
        }
        rest = after;
    }
    text + &rest.replace("ask with --detach", "ask with detach")
}

/// The words before a command, with another verb for a final "run".
fn replace_verb(before: &str, inside: &str, first: &str) -> String {
    match (before.strip_suffix("run "), before.strip_suffix("Run ")) {
        (Some(start), _) => format!("{start}{inside}"),
        (_, Some(start)) => format!("{start}{first}"),
        _ => before.into(),
    }
}

fn tool_for(command: &str, level: ToolLevel) -> Option<String> {
    let mut words = command.split(' ');
    let (verb, ids) = (words.next()?, words.filter(|word| word.starts_with(super::id::PREFIX)));
    let ids: Vec<&str> = ids.collect();
    let tool = match (verb, level) {
        ("pending", _) if ids.is_empty() => "pending",
        ("pending", _) | ("result", ToolLevel::Ask) => "read",
        ("reply", _) => "reply",
        ("await", ToolLevel::Ask) => "wait",
        ("cancel", ToolLevel::Ask) => "cancel",
        ("ask" | "tell", ToolLevel::Ask) => "ask",
        ("panes" | "status" | "queue", ToolLevel::Ask) => "team",
        _ => return None,
    };
    Some(match ids[..] {
        [id] if command.contains("--keep-waiting") => {
            format!("{tool} tool (request {id}, with keep_waiting)")
        }
        [id] => format!("{tool} tool (request {id})"),
        _ => format!("{tool} tool"),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn commands_become_tools_except_in_what_an_agent_wrote() {
        for (message, expected) in [
            ("No. `@ await req_1` goes on.", "No. The wait tool (request req_1) goes on."),
            ("Or `@ await req_1 req_2` does.", "Or the wait tool does."),
            ("so; run `@ cancel req_1` first", "so; use the cancel tool (request req_1) first"),
            ("Run `@ resume a`.", "Have your user run `@ resume a`."),
            ("when `@ resume` does", "when `@ resume` (for your user) does"),
            (
                "\"try `@ status`\". See `@ panes`. `@ x",
                "\"try `@ status`\". See the team tool. `@ x",
            ),
        ] {
            let named = |text: &str| text.replace('@', TMT);
            let found = reword(&named(message), ToolLevel::Ask, &[&named("try `@ status`")]);
            assert_eq!(found, named(expected));
        }
    }
}
