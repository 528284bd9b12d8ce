//! What the form of a member's id says.

/// Whether the id is a person's.
pub(crate) fn is_human(id: &str) -> bool {
    id.starts_with("human:")
}

/// Whether the id is a chat console's. A console reads and sends, and never holds the turn.
pub(crate) fn is_console(id: &str) -> bool {
    is_human(id) && id.contains(":chat:")
}

/// `claude` for `claude:1a2b3c4d`, and `ann` for `human:ann` and for her consoles.
pub(super) fn display_name(id: &str) -> &str {
    let name = id.strip_prefix("human:").unwrap_or(id);
    name.split(':').next().unwrap_or(name)
}
