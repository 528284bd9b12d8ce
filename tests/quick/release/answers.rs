//! What a call answered, with all that differs from run to run taken out, and how two compare.

use super::store::{RECORDED_AT, Restored};
use super::words;
use crate::support::{Json, Outcome};

/// Keys whose values change from run to run or from release to release. Only their type is held.
const VOLATILE: &[&str] = &["version", "request_id", "in_reply_to", "replies", "host_id", "chars"];

pub struct Normaliser {
    /// Names, and the paths and ids that they stand for.
    pub names: Vec<(String, String)>,
    /// Ids and times that come from here are held exactly.
    pub store: Restored,
    /// The calls, whose own texts are held exactly too.
    pub script: String,
}

impl Normaliser {
    /// The exit status, with each stream that is JSON. Text is held where the caller ends in `=`.
    pub fn answer(&self, line: &str, outcome: &Outcome) -> Json {
        let mut answer = tmt::object! { "call": line, "status": i64::from(outcome.status) };
        for (stream, text) in [("stdout", &outcome.stdout), ("stderr", &outcome.stderr)] {
            let lines: Result<Vec<_>, _> = text.lines().map(Json::parse).collect();
            match (Json::parse(text), lines) {
                (Ok(document), _) => answer.set(stream, self.value("", &document)),
                (_, Ok(lines)) if !lines.is_empty() => {
                    answer.set(stream, self.value("", &Json::array(lines)));
                }
                _ => {}
            }
        }
        if line.split(' ').next().unwrap().ends_with('=') {
            answer.set("text", self.text(&outcome.stdout));
        }
        answer.into()
    }

    fn value(&self, key: &str, value: &Json) -> Json {
        let is_held = !VOLATILE.contains(&key) && !key.to_lowercase().ends_with("pid");
        match value {
            Json::Object(object) => {
                let mut normal = tmt::object! {};
                object.iter().for_each(|(key, it)| normal.set(key.to_owned(), self.value(key, it)));
                normal.into()
            }
            Json::Array(items) => {
                // After the program, tmux and the store, `doctor` lists advice that comes and goes.
                let held = if key == "checks" { 3 } else { items.len() };
                Json::array(items.iter().take(held).map(|it| self.value(key, it)))
            }
            _ => match (value.as_str(), value.as_f64()) {
                (Some(text), _) if is_held && !self.is_prose(key, text) => self.text(text).into(),
                (Some(_), _) => "<text>".into(),
                (_, Some(_)) if !is_held => "<number>".into(),
                (_, Some(_)) => match self.word(&value.compact()) {
                    Some(time) => format!("<number> {time}").into(),
                    None => value.clone(),
                },
                _ => value.clone(),
            },
        }
    }

    /// Whether it is the program's own sentence, which any release may reword.
    fn is_prose(&self, key: &str, text: &str) -> bool {
        let is_sentence = ["message", "suggestion", "hint"].contains(&key)
            || text.matches(' ').count() > 1 && text.ends_with('.');
        is_sentence && !self.script.contains(text) && !self.store.text.contains(text)
    }

    fn text(&self, text: &str) -> String {
        let named =
            self.names.iter().fold(text.to_owned(), |text, (name, it)| text.replace(it, name));
        words::replace(&named, |word| self.word(word))
    }

    fn word(&self, word: &str) -> Option<String> {
        if let Some(time) = words::time(word) {
            let is_stored = !self.store.text.is_empty() && time - self.store.shift <= RECORDED_AT;
            return Some(if is_stored {
                words::shift_times(word, -self.store.shift)
            } else {
                "<time>".into()
            });
        }
        let is_id = words::is_uuid(word)
            || word.len() >= 8 && word.bytes().all(|it| it.is_ascii_hexdigit());
        if is_id && !self.store.text.contains(word) { Some("<id>".into()) } else { None }
    }
}

/// Adds the path of everything in `old` that `new` lacks or has otherwise. Added keys are fine.
pub fn compare(path: &str, old: &Json, new: Option<&Json>, faults: &mut Vec<(String, String)>) {
    let inner = |step: &str| format!("{path}.{step}").trim_start_matches('.').to_owned();
    match (old, new) {
        (Json::Object(old), Some(Json::Object(new))) => {
            old.iter().for_each(|(key, it)| compare(&inner(key), it, new.get(key), faults));
        }
        (Json::Array(old), Some(Json::Array(new))) if old.len() == new.len() => {
            for (index, it) in old.iter().enumerate() {
                compare(&inner(&index.to_string()), it, new.get(index), faults);
            }
        }
        _ if new.is_some_and(|it| it.compact() == old.compact()) => {}
        _ => {
            let new = new.map_or("missing".into(), Json::compact);
            faults.push((path.into(), format!("was {}, is {new}", old.compact())));
        }
    }
}
