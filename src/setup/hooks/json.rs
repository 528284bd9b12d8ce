//! Hooks in JSON settings: under `hooks`, each event has a list of groups of handlers.

use super::{command_line, is_our_command};
use crate::agent::Agent;
use crate::json::{Document, Json, Object};
use crate::object;
use crate::setup::lists;

pub(crate) fn add(
    document: &mut Document,
    agent: &Agent,
    event: &str,
    tool: Option<&str>,
    word: &str,
) -> Result<(), String> {
    let (path, wanted) = (["hooks", event], command_line(agent, word));
    let settings = document.value();
    let all = lists::items(&settings, &path).iter().flat_map(handlers).map(line_of);
    if all.filter(|line| is_our_command(line, agent, word)).eq([wanted.as_str()]) {
        return Ok(());
    }
    remove_handlers(document, &path, agent, word);
    let handler = object! { "type": "command", "command": wanted };
    let group = Object::new().with_some("matcher", tool).with("hooks", vec![handler]);
    lists::push(document, &path, &group.into())
}

pub(crate) fn has(settings: &Json, agent: &Agent, event: &str, word: &str) -> bool {
    let mut all = lists::items(settings, &["hooks", event]).iter().flat_map(handlers);
    all.any(|handler| is_our_command(line_of(handler), agent, word))
}

pub(crate) fn remove(
    document: &mut Document,
    agent: &Agent,
    event: &str,
    word: &str,
    before: &Json,
) {
    let path = ["hooks", event];
    if remove_handlers(document, &path, agent, word) {
        lists::prune(document, &path, before);
    }
}

/// Takes our handler out of an event's groups, leaving any that the user put beside it.
fn remove_handlers(document: &mut Document, path: &[&str], agent: &Agent, word: &str) -> bool {
    let is_ours = |handler: &Json| is_our_command(line_of(handler), agent, word);
    let mut removed = document.remove_items(path, |group| {
        !handlers(group).is_empty() && handlers(group).iter().all(is_ours)
    });
    for index in 0..lists::items(&document.value(), path).len() {
        let index = index.to_string();
        removed |= document.remove_items(&[path, &[&index, "hooks"]].concat(), is_ours);
    }
    removed
}

fn handlers(group: &Json) -> &[Json] {
    lists::items(group, &["hooks"])
}

fn line_of(handler: &Json) -> &str {
    handler.get("command").and_then(Json::as_str).unwrap_or_default()
}
