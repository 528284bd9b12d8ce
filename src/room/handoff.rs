//! What a holder tells the next one.

use super::codes::INVALID_HANDOFF;
use super::policy::HANDOFF_BYTES;
use crate::error::Result;
use crate::json::{Json, Object};
use crate::object;

/// How deeply a handoff may nest. Indented for printing, a deeper one could grow a hundredfold.
const MAX_DEPTH: usize = 16;

/// A JSON object that has been checked. Keys that we do not know are kept.
pub(crate) struct TurnHandoff(pub(super) Json);

impl TurnHandoff {
    pub(crate) fn parse(text: &str) -> Result<TurnHandoff> {
        let value = Json::parse(text).map_err(|error| {
            INVALID_HANDOFF
                .error(format!("The handoff is not JSON: {error}. The turn is still yours."))
        })?;
        TurnHandoff::check(value)
    }

    pub(crate) fn of(status: Option<&str>, next_action: Option<&str>) -> Result<TurnHandoff> {
        let fields = object! {
            "status": status.unwrap_or("No status was given."),
            "next_action": next_action.unwrap_or("No next action was given."),
        };
        TurnHandoff::check(fields.into())
    }

    fn check(value: Json) -> Result<TurnHandoff> {
        let refuse = |field: &str, rule: &str| {
            let message =
                format!("The handoff's `{field}` must be {rule}. The turn is still yours.");
            Err(INVALID_HANDOFF.error(message).detail("field", field))
        };
        for field in ["status", "next_action"] {
            if value
                .get(field)
                .and_then(Json::as_str)
                .is_none_or(|written| written.trim().is_empty())
            {
                return refuse(field, "a string that is not blank");
            }
        }
        if value.get("artifacts").is_some_and(|artifacts| artifacts.as_array().is_none()) {
            return refuse("artifacts", "an array");
        }
        if value.compact().len() > HANDOFF_BYTES || depth(&value) > MAX_DEPTH {
            let message = format!(
                "The handoff is over {HANDOFF_BYTES} bytes or {MAX_DEPTH} levels. \
                 Put the detail in a file."
            );
            return Err(INVALID_HANDOFF.error(message));
        }
        Ok(TurnHandoff(value))
    }
}

fn depth(value: &Json) -> usize {
    let deepest = match value {
        Json::Array(items) => items.iter().map(depth).max(),
        Json::Object(object) => object.iter().map(|(_, inner)| depth(inner)).max(),
        _ => return 0,
    };
    1 + deepest.unwrap_or(0)
}

pub(crate) fn template() -> Object {
    let none = || Json::Array(Vec::new());
    object! {
        "status": "What changed, and what was verified.",
        "next_action": "The concrete next step.",
        "artifacts": none(), "open_questions": none(), "do_not": none(),
    }
}

/// A handoff as labelled lines of text.
pub(crate) fn lines(handoff: &Json) -> Vec<String> {
    let text = |value: &Json| value.as_str().map_or_else(|| value.compact(), String::from);
    let items = |key: &str| match handoff.get(key) {
        None | Some(Json::Null) => &[],
        Some(Json::Array(items)) => items.as_slice(),
        Some(one) => std::slice::from_ref(one),
    };
    let labelled = |label: &'static str, key| {
        items(key).iter().map(move |item| format!("{label}: {}", text(item)))
    };
    let artifact = |item: &Json| {
        let Some(path) = item.get("path") else { return text(item) };
        let details: Vec<_> =
            ["role", "lines", "note"].iter().filter_map(|key| item.get(key)).map(text).collect();
        if details.is_empty() {
            text(path)
        } else {
            format!("{} ({})", text(path), details.join(", "))
        }
    };
    let artifacts: Vec<String> = items("artifacts").iter().map(artifact).collect();
    let artifacts = (!artifacts.is_empty()).then(|| format!("artifacts: {}", artifacts.join("; ")));
    let head = labelled("status", "status").chain(labelled("next", "next_action")).chain(artifacts);
    head.chain(labelled("question", "open_questions")).chain(labelled("do not", "do_not")).collect()
}
