//! The `<task-notification>` with which Claude Code and Qwen Code wake a model for its background
//! work.

use super::event::{Batch, Kind};

pub(super) const OPENING: &str = "<task-notification>";

/// One text may hold several notifications, and one notification may name several tasks.
pub(super) fn read_notifications(text: &str, batch: &mut Batch) {
    for notification in text.split(OPENING) {
        let kind = if goes_on(notification) { Kind::TaskReported } else { Kind::TaskEnded };
        for rest in notification.split("<task-id>").skip(1) {
            batch.say(kind, rest.split('<').next().unwrap_or_default());
        }
    }
}

/// A monitor reports each event, and has no status until it ends, unless it ends in an event.
fn goes_on(notification: &str) -> bool {
    let (head, event) = notification.split_once("<event>").unwrap_or((notification, ""));
    match head.split_once("<status>") {
        Some((_, status)) => status.starts_with("running"),
        None => {
            let endings = ["[Monitor stopped", "[Monitor timed out", "[Monitor expired"];
            !event.is_empty() && !endings.iter().any(|ending| event.contains(ending))
        }
    }
}
