//! What an agent is told about itself and its team.

use crate::agent::tools::SERVER;
use crate::program::TMT;
use crate::text::first_line;

const MAX_MATES: usize = 20;
const MATE_ROLE_CHARS: usize = 100;

/// A team-mate, by the name that this agent is to use.
#[derive(Clone)]
pub(crate) struct Mate {
    pub(crate) name: String,
    pub(crate) role: Option<String>,
}

pub(crate) fn compose(
    name: &str,
    role: Option<&str>,
    mates: &[Mate],
    asks_by_tool: bool,
) -> String {
    let mut text =
        format!("Your name is {name}. You run in a tmux pane, where other agents can reach you.");
    if !mates.is_empty() {
        let describe = |mate: &Mate| match &mate.role {
            Some(role) => format!("{} ({})", mate.name, first_line(role, MATE_ROLE_CHARS)),
            None => mate.name.clone(),
        };
        let mates: Vec<String> = mates.iter().take(MAX_MATES).map(describe).collect();
        text += &format!(" Your team-mates: {}.", mates.join(", "));
    }
    text += &if asks_by_tool {
        format!(" Ask them with the tools of the MCP server {SERVER}, or else run {TMT} learn.")
    } else {
        format!(" The command {TMT} talks to them; run {TMT} learn to see how.")
    };
    if let Some(role) = role {
        text += &format!(" Your role: {}", role.trim());
    }
    text
}

/// For an agent that takes it as a message, and would otherwise set to work.
pub(crate) fn as_message(introduction: &str) -> String {
    format!("{introduction}\n\nThis is no task yet. Say only that you are ready.")
}

/// A resumed conversation keeps the system prompt that it began with, so a new role is a message.
pub(crate) fn role_change(role: &str) -> String {
    let change = match role.trim() {
        "" => "You no longer have a role: the one that you were given earlier has ended.".into(),
        role => format!("Your role has changed. In place of any earlier one, it is now: {role}"),
    };
    format!("{change}\n\nThis is no task. Say only that you have noted it.")
}

/// Kimi's agent definition, which replaces the system prompt unless it names it.
pub(crate) fn as_definition(introduction: &str) -> String {
    let text = introduction.replace("${", "$ {");
    format!(
        "---\nname: team-member\ndescription: A member of a team\n---\n${{base_prompt}}\n\n{text}\n"
    )
}
