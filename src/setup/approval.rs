//! The allow rules applied by us, for an agent that asks a hook before it asks its user.

use super::allow::{self, AllowLevel};
use super::{agents, lists, programs, read, rules};
use crate::agent::setup::Approval;
use crate::agent::tools::SERVER;
use crate::agent::{Agent, claude, qwen};
use crate::json::prune::WantedPaths;
use crate::json::{Document, Json, Object, prune};
use crate::object;
use crate::sys::environment::on_path;

const CLAUDE_SHELL: &str = "Bash";
const COPILOT_SHELL: &str = "bash";
const QWEN_SHELL: &str = "run_shell_command";

const FIELDS: WantedPaths = &[
    "toolName",
    "toolInput.command",
    "tool_name",
    "tool_input.command",
    "tool_input.dangerouslyDisableSandbox",
];

/// The word that follows `hook AGENT` in the hook's command.
pub(crate) fn hook_word(level: AllowLevel) -> &'static str {
    match level {
        AllowLevel::Reply => "allow-reply",
        AllowLevel::All => "allow",
    }
}

/// The word of the hook that approves the tools of our MCP server.
pub(crate) const TOOLS_WORD: &str = "allow-tools";

/// What approves a call of Copilot's, if it is to our server. It names a tool `SERVER/TOOL`.
pub(crate) fn answer_for_tool(mut input: &[u8]) -> Option<Object> {
    let request = prune::read(&mut input, FIELDS).ok()?;
    let (server, _) = request.get("toolName")?.as_str()?.rsplit_once('/')?;
    (server == SERVER).then(|| object! { "behavior": "allow" })
}

/// What approves the request on stdin. `None` leaves the question to the user.
pub(crate) fn answer(level: AllowLevel, mut input: &[u8]) -> Option<Object> {
    let request = prune::read(&mut input, FIELDS).ok()?;
    let (tool, input) = match request.get("toolName") {
        Some(tool) => (tool.as_str()?, request.get("toolInput")?),
        None => (request.get("tool_name")?.as_str()?, request.get("tool_input")?),
    };
    if input.get("dangerouslyDisableSandbox").and_then(Json::as_bool) == Some(true) {
        return None;
    }
    let command = input.get("command")?.as_str()?;
    // A shell that reads from a terminal would act on these, even in quotes.
    if command.contains(|c: char| c.is_control() && !matches!(c, '\n' | '\t')) {
        return None;
    }
    let line = match tool {
        CLAUDE_SHELL => before_here_document(command).unwrap_or(command),
        COPILOT_SHELL | QWEN_SHELL => command,
        _ => return None,
    };
    let words = plain_words(line)?;
    let (name, arguments) = words.split_first()?;
    if !allow::permits(level, name, arguments) || !programs::is_ours(&on_path(name)?) {
        return None;
    }
    let decision = object! { "behavior": "allow" };
    let output = match tool {
        COPILOT_SHELL => return Some(decision),
        CLAUDE_SHELL if is_foreign(&claude::AGENT) => return None,
        CLAUDE_SHELL => {
            object! { "hookEventName": Approval::BEFORE_BASH.event, "permissionDecision": "allow" }
        }
        _ if qwen_user_wants_asking(&words.join(" ")) => return None,
        _ => object! { "hookEventName": Approval::ON_REQUEST.event, "decision": decision },
    };
    Some(object! { "hookSpecificOutput": output })
}

/// Whether the hook is run by another agent that reads this one's settings.
fn is_foreign(agent: &Agent) -> bool {
    agent.setup.hooks.and_then(|hooks| std::env::var_os(hooks.foreign_variable?)).is_some()
}

/// Whether an `ask` rule of the user's or the project's may match. Our approval would overrule it.
fn qwen_user_wants_asking(command: &str) -> bool {
    let may_match = |rule: &str| {
        let (tool, pattern) = rule.split_once('(').unwrap_or((rule, ""));
        let start = pattern.split(['*', ')']).next().unwrap_or_default();
        ["Bash", "Shell", "ShellTool", QWEN_SHELL].contains(&tool)
            && command.starts_with(start.trim_end_matches([' ', ':']))
    };
    let mut directories = agents::directory(&qwen::AGENT).into_iter().chain([".qwen".into()]);
    directories.any(|directory| {
        let text = read(&directory.join("settings.json")).ok().flatten();
        let document = Document::parse_with_comments(&text.unwrap_or_default()).unwrap_or_default();
        lists::items(&document.value(), rules::ASK).iter().filter_map(Json::as_str).any(may_match)
    })
}

/// The first line up to `<<'WORD'`, if all the rest is that here-document, in which a shell expands
/// nothing.
fn before_here_document(command: &str) -> Option<&str> {
    let (first, rest) = command.split_once('\n')?;
    let (line, word) = first.strip_suffix('\'')?.rsplit_once(" <<'")?;
    let is_plain = !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    let mut lines = rest.trim_end_matches('\n').split('\n');
    let ends_last = lines.any(|line| line == word) && lines.next().is_none();
    (is_plain && ends_last).then_some(line)
}

/// The words of a line, if a shell would run it as one command and expand nothing in it.
fn plain_words(line: &str) -> Option<Vec<String>> {
    let mut words = Vec::new();
    let mut word: Option<String> = None;
    let mut rest = line.trim_matches([' ', '\n']);
    while let Some(first) = rest.chars().next() {
        rest = &rest[first.len_utf8()..];
        match first {
            ' ' => words.extend(word.take()),
            '\'' | '"' => {
                let (quoted, after) = rest.split_once(first)?;
                if first == '"' && quoted.contains(['$', '`', '\\', '!']) {
                    return None;
                }
                word.get_or_insert_default().push_str(quoted);
                rest = after;
            }
            '\\' => {
                rest = rest.strip_prefix('\'')?;
                word.get_or_insert_default().push('\'');
            }
            _ if first.is_alphanumeric() || "%+,-./:=@_".contains(first) => {
                word.get_or_insert_default().push(first);
            }
            _ => return None,
        }
    }
    words.extend(word);
    Some(words)
}
