//! The pane option that a binding must agree with, in tmux-team's format.

use super::{Identity, Name};
use crate::json::{Json, Object};
use crate::object;

const IDENTITY_KEY: &str = "globalIdentity";

/// What a marker says of a binding.
pub(super) struct MarkerFields<'a> {
    pub(super) identity: &'a Identity,
    pub(super) id: &'a str,
    pub(super) server_id: &'a str,
    pub(super) pane_pid: i32,
}

/// Anything malformed, or of another version, counts as no marker.
fn parse(marker: &str) -> Option<Object> {
    match Json::parse(marker) {
        Ok(Json::Object(object)) if object.get("version")?.as_i64() == Some(1) => Some(object),
        _ => None,
    }
}

pub(super) fn agrees(marker: &str, binding: &MarkerFields) -> bool {
    let Some(marker) = parse(marker) else { return false };
    let field = |key| marker.get(IDENTITY_KEY)?.get(key);
    let text = |key| field(key).and_then(Json::as_str);
    let identity = binding.identity;
    text("identityId") == Some(&identity.id)
        && text("bindingId") == Some(binding.id)
        && text("serverId") == Some(binding.server_id)
        && field("panePid").and_then(Json::as_i64) == Some(binding.pane_pid.into())
        && text("canonicalName") == Some(&identity.canonical)
        && text("name").is_some_and(|written| {
            Name::parse(written).is_ok_and(|parsed| parsed.canonical == identity.canonical)
        })
}

/// The marker with this binding in it. Other programs' keys stay.
pub(super) fn with(marker: &str, binding: &MarkerFields) -> String {
    let identity = binding.identity.names_json().with("identityId", &binding.identity.id);
    let identity = identity
        .with("bindingId", binding.id)
        .with("serverId", binding.server_id)
        .with("panePid", binding.pane_pid);
    print(parse(marker).unwrap_or(object! { "version": 1 }).with(IDENTITY_KEY, identity))
}

/// The marker without its binding, or `None` if nothing else is in it.
pub(super) fn without(marker: &str) -> Option<String> {
    let mut marker = parse(marker)?;
    marker.remove(IDENTITY_KEY);
    let has_more = marker.iter().any(|(key, _)| key != "version");
    has_more.then(|| print(marker))
}

/// Some versions of tmux rewrite `$` and unfamiliar characters on the way out, so only plain
/// ASCII goes in. Both can stand only inside strings, where an escape means the same.
fn print(marker: Object) -> String {
    let escaped = |unit: u16| match u8::try_from(unit) {
        Ok(byte) if byte.is_ascii() && byte != b'$' => char::from(byte).to_string(),
        _ => format!("\\u{unit:04x}"),
    };
    Json::from(marker).compact().encode_utf16().map(escaped).collect()
}
