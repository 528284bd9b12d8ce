//! The operator changes roles: one transaction raises the room's version and tells those affected.

use super::{Assignments, Choice, RoleTable, defaults, listed};
use crate::error::Result;
use crate::json::Object;
use crate::room::address;
use crate::room::codes::{INVALID_INPUT, OPERATOR_ONLY, UNKNOWN_RECIPIENT};
use crate::room::instructions::Instructions;
use crate::room::instructions::sections::agent_named;
use crate::room::message::{self, Draft};
use crate::room::{FindRoom, Room, RoomCaller, RoomTx};
use crate::store::Store;
use crate::text::suggest::did_you_mean;

pub(crate) struct RoleChange<'a> {
    pub(crate) caller: &'a RoomCaller,
    /// An agent, or what the operator calls a member.
    pub(crate) subject: &'a str,
    /// As [`Choice::of`] reads them.
    pub(crate) roles: &'a str,
    pub(crate) instructions: &'a Instructions,
}

impl RoleChange<'_> {
    /// Assigns in one room, and gives the members that were told.
    pub(crate) fn set(&self, store: &Store, which: &impl FindRoom) -> Result<Vec<String>> {
        let (choice, defaults) = (self.choice()?, defaults::load(store.home())?);
        RoomTx::change(store, which, |room_tx| {
            room_tx.admit(self.caller)?;
            let before = RoleTable::load(room_tx.tx, Some(&room_tx.room), defaults)?;
            let mut after = before.clone();
            let (assignments, subject) = match agent_named(self.subject.trim_start_matches('@')) {
                Some(agent) => (&mut after.stored.by_agent, agent),
                None => {
                    let (asker, name) = (&self.caller.id, self.subject);
                    let member = address::member(room_tx, asker, name, UNKNOWN_RECIPIENT)?;
                    if member.is_console() {
                        return Err(INVALID_INPUT.error("A console takes no role. Name an agent."));
                    }
                    (&mut after.stored.by_member, member.id.as_str())
                }
            };
            apply(assignments, subject, &choice);
            self.announce(room_tx, &before, after)
        })
    }

    /// Assigns to an agent in every room, and gives the members that were told.
    pub(crate) fn set_default(&self, store: &Store) -> Result<Vec<String>> {
        let (choice, home) = (self.choice()?, store.home());
        let agent = agent_named(self.subject).ok_or_else(|| {
            let subject = self.subject;
            INVALID_INPUT
                .error(format!("'{subject}' is not an agent type. Give one such as codex."))
        })?;
        // An unreadable file counts as empty, since this change may repair it.
        let old = defaults::load(home).unwrap_or_default();
        let new = defaults::set(home, agent, &choice)?;
        let mut told = Vec::new();
        for room in store.read(Room::all_open)? {
            let announced = RoomTx::change(store, &room, |room_tx| {
                let before = RoleTable::load(room_tx.tx, Some(&room_tx.room), old.clone())?;
                self.announce(
                    room_tx,
                    &before,
                    RoleTable { defaults: new.clone(), ..before.clone() },
                )
            });
            told.extend(announced.map_err(|error| {
                error.and(format!("The default is saved, but {} was not told.", room.path))
            })?);
        }
        Ok(told)
    }

    fn choice(&self) -> Result<Choice> {
        if !self.caller.is_human() {
            return Err(OPERATOR_ONLY.error("Only the operator assigns roles. Ask in the room."));
        }
        let (choice, known) = (Choice::of(self.roles), self.instructions.roles());
        let problem = match &choice {
            _ if !self.roles.contains(char::is_alphanumeric) => "No role was given.".into(),
            Choice::Inherit => return Ok(choice),
            Choice::Have(roles) => match roles
                .iter()
                .find(|role| !known.contains_key(role.as_str()))
            {
                Some(role) => {
                    format!("'{role}' is not a role.{}", did_you_mean(role, known.keys().copied()))
                }
                None => return Ok(choice),
            },
        };
        let known = known.into_keys().collect::<Vec<_>>().join(", ");
        Err(INVALID_INPUT.error(format!(
            "{problem} Give none, clear, or any of: {known}. The instructions can describe more."
        )))
    }

    fn announce(
        &self,
        room_tx: &mut RoomTx,
        before: &RoleTable,
        mut after: RoleTable,
    ) -> Result<Vec<String>> {
        let pairs = before.of_members().into_iter().zip(after.of_members());
        let changed: Vec<_> =
            pairs.filter(|(old, new)| old.roles != new.roles).map(|it| it.1).collect();
        if changed.is_empty() && before.stored == after.stored {
            return Ok(Vec::new());
        }
        after.stored.version += 1;
        let stored = miniserde::json::to_string(&after.stored);
        room_tx.tx.run("UPDATE rooms SET roles = ? WHERE id = ?", &[&stored, &room_tx.room.id])?;
        for assignment in &changed {
            let Some(origin) = room_tx.member(&assignment.subject).map(|it| &it.origin) else {
                continue;
            };
            let place = if origin.selected {
                format!(" --in {}", room_tx.room.uuid)
            } else {
                String::new()
            };
            let body = format!(
                "[roles v{}] Your roles from your next turn: {}. \
                 To read about them, run: {} instructions show{place} --json",
                after.version(),
                listed(&assignment.roles),
                origin.program,
            );
            let draft = Draft { to: &[], body: &body, interrupt: false, attachments: &[] };
            let to = std::slice::from_ref(&assignment.subject);
            message::post(room_tx, message::compose(&self.caller.id, to, &draft, Object::new())?)?;
        }
        Ok(changed.into_iter().map(|assignment| assignment.subject).collect())
    }
}

fn apply(assignments: &mut Assignments, subject: &str, choice: &Choice) {
    match choice {
        Choice::Have(roles) => assignments.insert(subject.into(), roles.clone()),
        Choice::Inherit => assignments.remove(subject),
    };
}
