//! The allow rules applied by us, for an agent that asks a hook before it asks its user.

use super::allow::{self, Level};
use super::programs;
use crate::json::{Json, Object, prune};
use crate::object;
use crate::sys::environment::on_path;

/// The word that follows `hook AGENT` in the hook's command.
pub(crate) fn hook_word(level: Level) -> &'static str {
    match level {
        Level::Reply => "allow-reply",
        Level::All => "allow",
    }
}

/// What approves the request on stdin. `None` leaves the question to the user.
pub(crate) fn answer(level: Level, mut input: &[u8]) -> Option<Object> {
    let request = prune::read(&mut input, &["toolName", "toolInput.command"]).ok()?;
    if request.get("toolName").and_then(Json::as_str) != Some("bash") {
        return None;
    }
    let words = plain_words(request.at(&["toolInput", "command"])?.as_str()?)?;
    let (name, arguments) = words.split_first()?;
    if !allow::permits(level, name, arguments) || !programs::is_ours(&on_path(name)?) {
        return None;
    }
    Some(object! { "behavior": "allow" })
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
