//! Who an agent's team-mates are as it starts, and which role each of them has.

use super::file_roles;
use super::introduction::{self, Mate};
use crate::error::Result;
use crate::peer::Roster;
use crate::peer::identity::profile::ProfileText;
use crate::peer::identity::{self, Name, remembered, team};

/// An agent that is about to start, with the role that it is given now.
#[derive(Clone, Copy)]
pub(super) struct Newcomer<'a> {
    pub(super) name: &'a Name,
    pub(super) role: Option<&'a str>,
}

/// An agent's role, which is empty if it has none, and its introduction. `others` start with it.
pub(super) fn introduce(
    roster: &Roster,
    own: Newcomer,
    others: &[Newcomer],
    is_from_file: bool,
    asks_by_tool: bool,
) -> Result<(String, String)> {
    let filed = if is_from_file { others } else { &[] };
    let (identities, roles, resumable) = roster.store.read_any(|tx| {
        let mut roles = ProfileText::Role.all(tx)?;
        // A role that the file has dropped is still stored.
        for member in filed.iter().filter(|member| member.role.is_none()) {
            if let Some(owner) = file_roles::holder(tx, member.name)? {
                roles.retain(|(name, _)| *name != owner.name);
            }
        }
        Ok((identity::all(tx)?, roles, remembered::all(tx)?))
    })?;
    let role_of = |canonical: &str, given: Option<&str>| {
        let stored = roles.iter().find(|(owner, _)| identity::name::canonical(owner) == canonical);
        given.or(stored.map(|(_, role)| role.as_str())).map(String::from)
    };
    // A team's members count while they are down too, if they can be resumed.
    let own_team = team::split(&own.name.canonical).0;
    let stored = identities.iter().filter(|other| {
        (own_team.is_some() && resumable.iter().any(|known| known.identity.key == other.key))
            || roster.named_exactly(&other.name).is_some()
    });
    let stored = stored.map(|other| (&other.name, &other.canonical, None));
    let starting =
        others.iter().map(|other| (&other.name.display, &other.name.canonical, other.role));
    let (mut mates, mut seen) = (Vec::new(), vec![&own.name.canonical]);
    for (name, canonical, given) in starting.chain(stored) {
        if team::split(canonical).0 == own_team && !seen.contains(&canonical) {
            seen.push(canonical);
            mates.push(Mate {
                name: team::split(name).1.to_owned(),
                role: role_of(canonical, given),
            });
        }
    }
    let role = role_of(&own.name.canonical, own.role);
    let text = introduction::compose(&own.name.display, role.as_deref(), &mates, asks_by_tool);
    Ok((role.unwrap_or_default(), text))
}
