//! Finding the member that a name, an id or the start of an id means. An ambiguous one is refused.

use super::codes::AMBIGUOUS_RECIPIENT;
use super::turn::Life;
use super::{Member, RoomTx, display_name};
use crate::error::{Code, Result};
use crate::peer::identity::{binding, name};

/// Looks the text up as an id, then as a pane's name, a display name, and the start of an id.
pub(crate) fn member<'a>(
    room_tx: &'a RoomTx,
    asker: &str,
    text: &str,
    unknown: Code,
) -> Result<&'a Member> {
    let text = text.trim().trim_start_matches('@');
    if let Some(member) = room_tx.member(text) {
        return Ok(member);
    }
    let matching = |test: &dyn Fn(&Member) -> bool| -> Vec<&Member> {
        room_tx.members.iter().filter(|member| test(member)).collect()
    };
    let mut found = Vec::new();
    let canonical = name::canonical(text);
    if let Some(bound) =
        binding::all(room_tx.tx)?.iter().find(|binding| binding.identity.canonical == canonical)
    {
        found = matching(&|member| member.origin.endpoint().as_ref() == Some(&bound.endpoint));
    }
    if found.is_empty() {
        found = matching(&|member| member.display_name().eq_ignore_ascii_case(text));
    }
    if found.is_empty() && text.contains(':') {
        found = matching(&|member| member.id.starts_with(text));
    }
    // Where several members match, the asker and the members that have ended are left out.
    let likely = |member: &&Member| {
        member.id != asker && room_tx.life(member) != Life::Missing && room_tx.is_active(member)
    };
    if found.len() > 1 && found.iter().any(likely) {
        found.retain(likely);
    }
    let ids = |members: Vec<&Member>| members.iter().map(|it| it.id.clone()).collect::<Vec<_>>();
    match found.as_slice() {
        [member] => Ok(member),
        [] => {
            let members = ids(room_tx.members.iter().collect());
            let listed = if members.is_empty() { "none".into() } else { members.join(", ") };
            let message = format!("No member is called '{text}'. The members are: {listed}.");
            Err(unknown.error(message).detail("members", members))
        }
        _ => {
            let ids = ids(found);
            let message = format!("'{text}' could mean {}. Give one id.", ids.join(" or "));
            Err(AMBIGUOUS_RECIPIENT.error(message).detail("candidates", ids))
        }
    }
}

/// Whether the text is this id, its start or its display name. It needs no such member to exist.
pub(super) fn spells(text: &str, id: &str) -> bool {
    text == id
        || display_name(id).eq_ignore_ascii_case(text)
        || (text.contains(':') && id.starts_with(text))
}
