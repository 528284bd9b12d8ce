//! `roles.json`: the roles that each agent has in every room, unless the room says otherwise.

use std::path::PathBuf;

use super::{Assignments, Choice};
use crate::error::{Error, Result};
use crate::json::{Document, Json};
use crate::room::codes::INVALID_INPUT;
use crate::room::instructions::file::unwritable;
use crate::room::instructions::read_text;
use crate::room::instructions::sections::agent_named;
use crate::store::Home;
use crate::sys::clock::Deadline;
use crate::sys::files;
use crate::sys::lock::{self, Patience};

pub(crate) fn path(home: &Home) -> PathBuf {
    home.path().join("roles.json")
}

pub(crate) fn load(home: &Home) -> Result<Assignments> {
    assignments(home, &document(home)?)
}

/// Edits the file in place. It is checked after the change, so that a change can repair it.
pub(crate) fn set(home: &Home, agent: &str, choice: &Choice) -> Result<Assignments> {
    let path = path(home);
    let turn = lock::claim(&home.run("roles.lock"), Patience::Until(Deadline::after_ms(10_000)));
    let turn = turn
        .and_then(|claimed| claimed.ok_or(std::io::Error::other("another command is changing it")));
    let _turn = turn.map_err(|error| unwritable(&path, error))?;
    let mut document = document(home)?;
    let value = document.value();
    let keys = value.as_object().into_iter().flat_map(|it| it.iter()).map(|(key, _)| key);
    for key in keys.filter(|key| agent_named(key.trim()) == Some(agent)) {
        if key != agent || *choice == Choice::Inherit {
            document.remove(&[key]);
        }
    }
    if let Choice::Have(roles) = choice {
        // This fails only if the file holds no object, which the check below reports.
        let _ = document.set(&[agent], &Json::array(roles));
    }
    let defaults = assignments(home, &document)?;
    files::replace(&path, document.text().as_bytes()).map_err(|error| unwritable(&path, error))?;
    Ok(defaults)
}

fn document(home: &Home) -> Result<Document> {
    let text = read_text(&path(home))?;
    let text = text.filter(|written| !crate::text::is_blank(written));
    let Some(text) = text else { return Ok(Document::default()) };
    Document::parse_with_comments(&text).map_err(|error| invalid(home, &error.to_string()))
}

fn assignments(home: &Home, document: &Document) -> Result<Assignments> {
    let value = document.value();
    let object = value.as_object().ok_or_else(|| invalid(home, "it is not an object"))?;
    let mut defaults = Assignments::new();
    // `$schema`, `_comment` and `//` are how people annotate JSON.
    for (key, value) in object.iter().filter(|(key, _)| !key.starts_with(['$', '_', '/'])) {
        let agent = agent_named(key.trim());
        let agent = agent.ok_or_else(|| invalid(home, &format!("'{key}' is not an agent type")))?;
        let words: Option<Vec<&str>> = match value {
            Json::Null => continue,
            Json::Array(items) => items.iter().map(Json::as_str).collect(),
            other => other.as_str().map(|words| vec![words]),
        };
        let words =
            words.ok_or_else(|| invalid(home, &format!("'{key}' is not a list of roles")))?;
        if let Choice::Have(roles) = Choice::of(&words.join(",")) {
            defaults.insert(agent.to_owned(), roles);
        }
    }
    Ok(defaults)
}

fn invalid(home: &Home, problem: &str) -> Error {
    INVALID_INPUT.error(format!(
        "{} is invalid: {problem}. Make it look like {{\"codex\": [\"reviewer\"]}}, or remove it.",
        path(home).display()
    ))
}
