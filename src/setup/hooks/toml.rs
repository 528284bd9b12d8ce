//! Hooks as `[[hooks]]` tables in TOML settings.
//!
//! Ours are known by their commands. Comments cannot mark them, since the agent may write the file
//! afresh.

use std::ops::Range;

use super::{command_line, is_our_command};
use crate::agent::Agent;
use crate::agent::inline_toml::lines;
use crate::agent::setup::HookSpec;
use crate::json::Json;

pub(crate) fn add(text: &str, agent: &Agent, hooks: &HookSpec) -> Result<String, String> {
    let wanted = hooks.events.iter().map(|(moment, _)| command_line(agent, moment.word()));
    if our_tables(text, agent, hooks).into_iter().map(|(_, line)| line).eq(wanted) {
        return Ok(text.to_owned());
    }
    let mut top_level = lines(text).take_while(|(_, line)| !line.starts_with('['));
    if top_level.any(|(_, line)| value_of(line, "hooks").is_some()) {
        return Err("`hooks` is an inline list, and must be `[[hooks]]` tables to take more".into());
    }
    let newline = if text.contains('\r') { "\r\n" } else { "\n" };
    let mut edited = remove(text, agent, hooks);
    if !edited.is_empty() && !edited.ends_with('\n') {
        edited.push_str(newline);
    }
    for (moment, event) in hooks.events {
        // TOML reads a JSON string as the same text.
        let line = Json::from(command_line(agent, moment.word())).compact();
        let table = format!("[[hooks]]\nevent = \"{event}\"\ncommand = {line}\n");
        edited.push_str(&table.replace('\n', newline));
    }
    Ok(edited)
}

pub(crate) fn remove(text: &str, agent: &Agent, hooks: &HookSpec) -> String {
    let mut edited = text.to_owned();
    for (range, _) in our_tables(text, agent, hooks).into_iter().rev() {
        edited.replace_range(range, "");
    }
    edited
}

/// Each table's bytes, from its header to its last key, and its command.
fn our_tables(text: &str, agent: &Agent, hooks: &HookSpec) -> Vec<(Range<usize>, String)> {
    let mut tables: Vec<(Range<usize>, String)> = Vec::new();
    let mut in_hook = false;
    for (range, line) in lines(text) {
        if line.starts_with('[') {
            in_hook = line.replace([' ', '\t'], "").starts_with("[[hooks]]");
            if in_hook {
                tables.push((range, String::new()));
            }
            continue;
        }
        if !in_hook || line.is_empty() || line.starts_with('#') {
            continue;
        }
        let Some((table, command)) = tables.last_mut() else { continue };
        table.end = range.end;
        if let Some(value) = value_of(line, "command").and_then(string) {
            *command = value;
        }
    }
    tables.retain(|(_, line)| {
        hooks.events.iter().any(|(moment, _)| is_our_command(line, agent, moment.word()))
    });
    tables
}

fn value_of<'a>(line: &'a str, key: &str) -> Option<&'a str> {
    let (name, value) = line.split_once('=')?;
    (name.trim().trim_matches(['"', '\'']) == key).then(|| value.trim())
}

/// The one-line string at the start of a value. A comment may follow it.
fn string(value: &str) -> Option<String> {
    if let Some(literal) = value.strip_prefix('\'') {
        return Some(literal.split_once('\'')?.0.to_owned());
    }
    let mut quoted = value.match_indices('"').skip(1).map(|(end, _)| &value[..=end]);
    Some(quoted.find_map(|literal| Json::parse(literal).ok())?.as_str()?.to_owned())
}
