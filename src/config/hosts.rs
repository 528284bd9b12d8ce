//! The `hosts` setting: the commands that reach other machines and containers.

use crate::error::{Code, Error};
use crate::json::Json;
use crate::program::TMT;
use crate::text::first_line;
use crate::text::suggest::did_you_mean;

pub(crate) const HOST_NOT_FOUND: Code = Code::missing("HOST_NOT_FOUND");

const MAX_NAME_BYTES: usize = 64;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Host {
    pub(crate) name: String,
    /// A program and its arguments, which runs on that host the words that follow it.
    pub(crate) command: Vec<String>,
    /// The agents there that the `ask` tool may reach.
    pub(crate) reach: Vec<String>,
}

/// A name is also a part of a target, of a key and of a file's name.
pub(crate) fn is_name(text: &str) -> bool {
    text.len() <= MAX_NAME_BYTES
        && text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
}

/// Fails with what is wrong, as a sentence with no full stop.
pub(super) fn read(setting: &Json) -> Result<Vec<Host>, String> {
    let mut hosts: Vec<Host> = Vec::new();
    for (name, entry) in setting.as_object().ok_or("hosts must be an object")?.iter() {
        if !is_name(name) {
            return Err(format!(
                "'{}' cannot be the name of a host: use up to {MAX_NAME_BYTES} letters, digits, \
                 '-', '_' and '.'",
                first_line(name, 40)
            ));
        }
        let command = entry.get("command").and_then(words).filter(|words| !words.is_empty());
        let command = command.ok_or_else(|| {
            format!(r#"hosts.{name}.command must be a list of words, such as ["ssh", "{name}"]"#)
        })?;
        let reach = entry.get("reach").map_or(Some(Vec::new()), words).ok_or_else(|| {
            format!(r#"hosts.{name}.reach must be a list of names, such as ["reviewer"]"#)
        })?;
        hosts.retain(|earlier| earlier.name != name);
        hosts.push(Host { name: name.into(), command, reach });
    }
    Ok(hosts)
}

fn words(list: &Json) -> Option<Vec<String>> {
    list.as_array()?.iter().map(|word| word.as_str().map(String::from)).collect()
}

/// The path of `hosts.NAME`, or of one of its fields.
pub(super) fn path(key: &str) -> Option<Vec<&str>> {
    let rest = key.strip_prefix("hosts.")?;
    Some(match rest.rsplit_once('.') {
        Some((name, field @ ("command" | "reach"))) => vec!["hosts", name, field],
        _ => vec!["hosts", rest],
    })
}

pub(super) fn not_found(name: &str, known: &[Host]) -> Error {
    let hint = did_you_mean(name, known.iter().map(|host| host.name.as_str()));
    HOST_NOT_FOUND.error(format!(
        "There is no host '{}'.{hint} A person adds one with \
         `{TMT} config set --global hosts.NAME.command '[\"ssh\", \"NAME\"]'`.",
        first_line(name, MAX_NAME_BYTES)
    ))
}
