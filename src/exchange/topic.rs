//! The doorbell topics of exchanges. Anyone may wait on a request's bare id.

/// Rung for every change to any request.
pub(super) const ANY: &str = "exchanges";
/// After a request's id, the topic of the command that made it.
pub(super) const SENDER: &str = ".talk";
/// After a request's id, the topic of its asker's own `await`.
const ASKER: &str = ".await";
const INBOX: &str = "inbox-";

pub(super) fn sender(id: &str) -> String {
    format!("{id}{SENDER}")
}

pub(super) fn asker(id: &str) -> String {
    format!("{id}{ASKER}")
}

/// Where a reply that was spooled hears that it has been committed.
pub(super) fn spooler(id: &str) -> String {
    format!("{id}.spooled")
}

/// Where a name's listeners wait.
pub(super) fn inbox(key: i64) -> String {
    format!("{INBOX}{key}")
}

/// Held by a listener that lives as long as its agent.
pub(super) fn inbox_session(key: i64) -> String {
    format!("{INBOX}{key}.session")
}

pub(super) fn inbox_key(topic: &str) -> Option<i64> {
    topic.strip_prefix(INBOX)?.parse().ok()
}

/// The request whose own asker waits on this topic.
pub(super) fn asked_id(topic: &str) -> Option<&str> {
    topic.strip_suffix(SENDER).or_else(|| topic.strip_suffix(ASKER))
}

pub(super) fn all_of(id: &str) -> [String; 4] {
    [sender(id), asker(id), id.to_owned(), ANY.to_owned()]
}
