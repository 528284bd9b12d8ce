//! The text that a recipient sees: the message, then how to answer it.

use super::expect::Expect;
use crate::agent::Agent;
use crate::error::{Code, Result};
use crate::program::TMT;
use crate::text::sanitize;

const REQUEST_UNDELIVERABLE: Code = Code::failure("REQUEST_UNDELIVERABLE");

/// A message of this size may well draw an answer that no command line can hold.
const LONG_BYTES: usize = 8 << 10;
/// Shell tools also cut output by its lines, from a thousand on.
const MAX_PART_LINES: usize = 900;

/// What is said around the message of one request.
#[derive(Clone, Copy)]
pub(crate) struct Frame<'a> {
    pub(crate) id: &'a str,
    pub(crate) receipt: &'a str,
    pub(crate) sender: Option<&'a str>,
    pub(crate) preamble: Option<&'a str>,
    /// The recipient's type.
    pub(crate) agent: Option<&'static Agent>,
    /// False for `talk`, which takes nothing but a reply.
    pub(crate) is_ask: bool,
    pub(crate) expect: Option<&'a Expect>,
    /// The recipient has our tools, and may have no right to run a command.
    pub(crate) has_tools: bool,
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
        let instructions = Frame { has_tools: false, ..*self }.how_to_answer();
        let preamble = system(self.preamble);
        format!("{preamble}{space}{message}\n\n{instructions}\n").replace('!', "！")
    }

    /// The frame of `ask`. Its fixed first and last lines keep the message from acting as a
    /// command. A message that cannot be pasted exactly is left for the recipient to fetch.
    pub(crate) fn for_ask(&self, message: &str) -> String {
        let name = typed_name(self.sender.unwrap_or("outside tmux"), self.agent);
        format!(
            "Request from {name}:
{}{}",
            system(self.preamble),
            self.after_preamble(message)
        )
    }

    fn after_preamble(&self, message: &str) -> String {
        let instructions = self.how_to_answer();
        if self.has_tools {
            let fetch =
                format!("Read it with the tmt tool read, request {}, then carry it out.", self.id);
            let body = if can_paste(message, self.agent) { message } else { &fetch };
            return format!(
                "{body}

{instructions}
"
            );
        }
        let body = pasted(message, self.agent).unwrap_or_else(|| {
            format!("Read it with this command, then carry it out: {}", self.fetch_command())
        });
        let way_out = way_out(message).filter(|_| !answers_in_chat(self.agent)).unwrap_or_default();
        format!(
            "{body}

{instructions}{way_out}
"
        )
    }

    /// What ends a reminder that does not repeat the request.
    pub(crate) fn how_to_recall(&self) -> String {
        let means = if self.has_tools {
            "The tmt tool read".into()
        } else {
            format!("`{}`", self.fetch_command())
        };
        format!(
            "{means} shows the request.

{}
",
            self.how_to_answer()
        )
    }

    /// Rewords a held `ask` or reminder, for a recipient that may have gained or lost the tools
    /// since it was written. `message` is the request's, and `None` for a reminder.
    pub(crate) fn brought_up_to_date(&self, held: String, message: Option<&str>) -> String {
        let endings = |frame: &Frame| match message {
            Some(message) => vec![frame.after_preamble(message)],
            None => vec![
                frame.how_to_recall(),
                frame.how_to_answer()
                    + "
",
            ],
        };
        let stale = endings(&Frame { has_tools: !self.has_tools, ..*self });
        let found =
            stale.iter().enumerate().find_map(|(at, end)| Some((at, held.strip_suffix(end)?)));
        match found {
            Some((at, start)) => format!("{start}{}", endings(self).swap_remove(at)),
            None => held,
        }
    }

    /// What ends a frame or a reminder. It always holds the receipt.
    pub(crate) fn how_to_answer(&self) -> String {
        self.form() + &self.way_to_answer()
    }

    /// The paragraph that gives the form of the answer. Empty if any will do.
    pub(crate) fn form(&self) -> String {
        self.expect.map(|expect| expect.instruction() + "\n\n").unwrap_or_default()
    }

    fn way_to_answer(&self) -> String {
        if self.is_ask && answers_in_chat(self.agent) {
            return format!("Answer in this chat, with no command. ({})", self.receipt);
        }
        if self.has_tools {
            return format!(
                "Answer with the tmt tool reply, request {}. ({})",
                self.id, self.receipt
            );
        }
        let advice = if self.is_ask {
            "Answer with that, in single quotes.".into()
        } else {
            format!(
                "Answer {} by running that command with your whole answer in single quotes (or \
                 with --file PATH); an answer in chat alone is not delivered.",
                self.sender.unwrap_or("the sender")
            )
        };
        format!("<tmt-reply>\n{}\n</tmt-reply>\n{advice}", self.reply_command())
    }

    /// What the fetch command prints for a part of the message, counted from 1. `None` past the
    /// end. Shell tools trim their output, so the text stands between two lines of ours.
    pub(crate) fn part(&self, message: &str, number: usize) -> Option<String> {
        let agent = self.agent.unwrap_or(&Agent::BLANK);
        let is_escaped = agent.renders_output || sanitize::lines(message) != message;
        // Where a terminal wraps a line, it may put a space before a wide character.
        let is_altered = |c: char| agent.renders_output && !c.is_ascii();
        let size = |c: char| if is_escaped { escaped(c, is_altered).len() } else { c.len_utf8() };
        let parts = split(message, agent.output_limit, size);
        let (part, count) = (*parts.get(number.checked_sub(1)?)?, parts.len());
        let end = if number == count {
            "End of the request.".into()
        } else {
            let cut = if part.ends_with('\n') { "" } else { ", in the middle of a line" };
            let next = format!("{} --part {}", self.fetch_command(), number + 1);
            format!("It goes on{cut}. Run: {next}")
        };
        let (form, text) = if is_escaped {
            (", as a JSON string", json_string(part, is_altered))
        } else if number == count {
            ("", part.to_owned())
        } else {
            ("", part.strip_suffix('\n').unwrap_or(part).to_owned())
        };
        Some(format!("Part {number} of {count} of the request{form}:\n{text}\n{end}\n"))
    }

    fn fetch_command(&self) -> String {
        format!("{TMT} pending {} --receipt {}", self.id, self.receipt)
    }
}

/// The advice for a message whose answer may not fit on a command line. Claude Code refuses a
/// control character there, and asks its user about `$$(` and `$${`.
fn way_out(message: &str) -> Option<&'static str> {
    let is_awkward = ["$$(", "$${", "\r", "\x1b"].iter().any(|part| message.contains(part));
    match (message.len() > LONG_BYTES, is_awkward) {
        (true, true) => Some(
            " If that is too long for your shell, or has $$ or a control character, answer in this chat.",
        ),
        (true, false) => Some(" If that is too long for your shell, answer in this chat."),
        (false, true) => Some(" If that has $$ or a control character, answer in this chat."),
        (false, false) => None,
    }
}

/// A name as it is typed to this agent. Where `lead@big` would attach the files called `big`, it
/// gets a full-width sign, which a target may have too.
pub(super) fn typed_name(name: &str, agent: Option<&Agent>) -> String {
    let name = sanitize::line(name);
    if agent.is_some_and(|agent| agent.finds_mentions_in_words) {
        name.replace('@', "＠")
    } else {
        name
    }
}

/// Whether `ask` tells this agent to answer in its chat, so that no `reply` is to be expected.
pub(crate) fn answers_in_chat(agent: Option<&Agent>) -> bool {
    agent.is_some_and(|agent| agent.answers_in_chat)
}

/// Refuses a message that `ask` has no way to give this agent exactly.
pub(crate) fn check(agent: Option<&Agent>, message: &str) -> Result<()> {
    match agent {
        Some(Agent { product, answers_in_chat: true, paste_limit, .. })
            if pasted(message, agent).is_none() =>
        {
            Err(REQUEST_UNDELIVERABLE.error(format!(
                "{product} takes at most {} KiB in one message, and cannot fetch more without \
                 asking its user. Put the text in a file in its project, and ask it to read that.",
                paste_limit >> 10
            )))
        }
        _ => Ok(()),
    }
}

/// The message as `ask` pastes it. `None` if it has to be fetched.
fn pasted(message: &str, agent: Option<&Agent>) -> Option<String> {
    if can_paste(message, agent) {
        return Some(message.to_owned());
    }
    // Any other agent can fetch the text as it is, which reads better.
    let agent = agent.filter(|agent| agent.answers_in_chat || agent.renders_output)?;
    let is_altered =
        |c: char| agent.paste_alters.contains(&c) || (c == '@' && !agent.paste_keeps_mentions);
    let text = format!("Its text, as a JSON string:\n{}", json_string(message, is_altered));
    can_paste(&text, Some(agent)).then_some(text)
}

fn can_paste(text: &str, agent: Option<&Agent>) -> bool {
    // Gemini CLI stands still for many seconds over one long line.
    let stalls = agent.is_some_and(|agent| agent.renders_output)
        && text.lines().any(|line| line.len() > LONG_BYTES);
    !stalls && arrives_exactly(text, agent)
}

/// Cuts a text into parts of at most `limit` by `size`, at the ends of lines where it can.
pub(crate) fn split(text: &str, limit: usize, size: impl Fn(char) -> usize) -> Vec<&str> {
    let (mut parts, mut rest) = (Vec::new(), text);
    loop {
        let (mut used, mut lines, mut line_end) = (0, 0, None);
        let end = rest.char_indices().find_map(|(at, c)| {
            used += size(c);
            if at > 0 && (used > limit || lines == MAX_PART_LINES) {
                return Some(line_end.unwrap_or(at));
            }
            if c == '\n' {
                (lines, line_end) = (lines + 1, Some(at + 1));
            }
            None
        });
        let Some((part, after)) = end.and_then(|end| rest.split_at_checked(end)) else {
            parts.push(rest);
            return parts;
        };
        parts.push(part);
        rest = after;
    }
}

/// With an escape for each character that is invisible, or would be altered on its way.
fn json_string(text: &str, is_altered: impl Fn(char) -> bool) -> String {
    format!("\"{}\"", text.chars().map(|c| escaped(c, &is_altered)).collect::<String>())
}

fn escaped(c: char, is_altered: impl Fn(char) -> bool) -> String {
    match c {
        '"' | '\\' => format!("\\{c}"),
        '\n' => "\\n".into(),
        '\r' => "\\r".into(),
        '\t' => "\\t".into(),
        _ if c.is_control() || is_invisible(c) || is_altered(c) => {
            c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")).collect()
        }
        _ => c.into(),
    }
}

fn is_invisible(c: char) -> bool {
    matches!(c, '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{2069}' | '\u{feff}')
}

pub(super) fn system(preamble: Option<&str>) -> String {
    preamble.map(|text| format!("[SYSTEM: {text}]\n\n")).unwrap_or_default()
}

/// Whether this text, pasted between fixed lines, reaches the model unchanged.
pub(crate) fn arrives_exactly(text: &str, agent: Option<&Agent>) -> bool {
    if text.len() > agent.unwrap_or(&Agent::BLANK).paste_limit || sanitize::lines(text) != text {
        return false;
    }
    let Some(agent) = agent else { return true };
    let is_changed = text.contains(is_invisible)
        || text.contains(agent.paste_alters)
        || (!agent.paste_keeps_mentions && has_mention(text));
    !is_changed && !agent.is_unsafe_payload(&format!("Request:\n{text}"))
}

/// Whether it has an `@` that a composer may take for the start of a file's name. The `@@` of a
/// diff is none.
fn has_mention(text: &str) -> bool {
    text.split_whitespace().any(|word| word.contains('@') && !word.chars().all(|c| c == '@'))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::agent::named;

    #[test]
    fn only_what_a_composer_would_change_is_not_pasted() {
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
            let found =
                [named("claude"), named("codex"), None].map(|agent| arrives_exactly(text, agent));
            assert_eq!(found, [claude, codex, unknown], "{text:.40}");
        }
    }

    fn frame(agent: &str) -> Frame<'static> {
        let (sender, agent) = (Some("lead"), named(agent));
        Frame {
            id: "ID",
            receipt: "R",
            sender,
            preamble: None,
            agent,
            is_ask: true,
            expect: None,
            has_tools: false,
        }
    }

    #[test]
    fn each_agent_is_asked_in_a_way_that_it_can_follow() {
        let block = "<tmt-reply>\ntmt reply ID --receipt R --message <text>\n</tmt-reply>\n\
                     Answer with that, in single quotes.";
        let block = block.replace("\ntmt ", &format!("\n{TMT} "));
        let fetch =
            format!("Read it with this command, then carry it out: {TMT} pending ID --receipt R");
        let as_json = "Its text, as a JSON string:\n\"\\u0040a\\tb\"";
        for (agent, body, end) in [
            ("codex", "@a\tb", &*block),
            ("claude", &fetch, &block),
            ("gemini", as_json, &block),
            ("kimi", as_json, "Answer in this chat, with no command. (R)"),
        ] {
            let expected = format!("Request from lead:\n{body}\n\n{end}\n");
            assert_eq!(frame(agent).for_ask("@a\tb"), expected);
        }
        assert!(Frame { is_ask: false, ..frame("kimi") }.for_talk("a").contains("<tmt-reply>"));
        let from_host = |agent| Frame { sender: Some("a@big"), ..frame(agent) }.for_ask("b");
        assert!(from_host("gemini").contains("a＠big") && from_host("claude").contains("a@big"));
        assert!(frame("gemini").for_ask(&"a".repeat(9000)).contains(&fetch));
        let huge = "\t".repeat(200 << 10);
        assert!(check(named("kimi"), &huge).is_err() && check(named("gemini"), &huge).is_ok());
    }

    /// What a reader who follows the words of each part has read by the end.
    fn read_back(frame: &Frame, message: &str) -> String {
        let limit = frame.agent.unwrap_or(&Agent::BLANK).output_limit;
        let mut read = String::new();
        for part in (1..).map_while(|number| frame.part(message, number)) {
            assert!(part.len() < limit + 200 && part.lines().count() < 1000);
            let (head, rest) = part.split_once('\n').unwrap();
            let (text, end) = rest.strip_suffix('\n').unwrap().rsplit_once('\n').unwrap();
            if head.contains("JSON") {
                read += crate::json::Json::parse(text).unwrap().as_str().unwrap();
            } else {
                read += text;
                read += if end.starts_with("It goes on. ") { "\n" } else { "" };
            }
        }
        read
    }

    #[test]
    fn the_parts_of_any_message_fit_and_add_up_to_it() {
        let pieces = ["\n", "a", " ", "\t", "語", "🚀", "\"\\", "a line\n", "\u{200d}", "\r\x1b"];
        let mut seed = 7_usize;
        let mut below = |bound: usize| {
            seed = seed.wrapping_mul(1_103_515_245).wrapping_add(12_345);
            (seed >> 16) % bound
        };
        for _ in 0..12 {
            let runs = (0..below(12)).map(|_| pieces[below(pieces.len())].repeat(below(1500)));
            let message: String = runs.collect();
            for agent in ["claude", "qwen", "none"] {
                assert!(read_back(&frame(agent), &message) == message, "{agent}: {message:.40}");
            }
        }
        assert_eq!(frame("claude").part("a", 0), None);
    }
}
