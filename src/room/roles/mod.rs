//! What each agent is responsible for. Roles only describe: they never grant or move the turn.

pub(crate) mod assign;
pub(crate) mod defaults;

use std::collections::BTreeMap;
use std::fmt::Write;

use miniserde::{Deserialize, Serialize};

use super::instructions::Instructions;
use super::instructions::sections::{agent_named, role_name};
use super::record::json_column;
use super::{Member, Room, is_human_id};
use crate::error::Result;
use crate::json::Json;
use crate::object;
use crate::order;
use crate::store::Tx;

const BUNDLED: [(&str, &str); 2] = [("claude", "architect"), ("codex", "implementer")];

pub(crate) type Roles = Vec<String>;
/// Roles by a member's id, or by an agent's name.
pub(crate) type Assignments = BTreeMap<String, Roles>;

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Choice {
    Have(Roles),
    /// Remove the assignment, so that the more general one applies.
    Inherit,
}

crate::word_enum! {
    pub(crate) enum RoleSource {
        Agent = "agent",
        Room = "room",
        User = "user",
        Bundled = "bundled",
        None = "none",
    }
}

/// What the operator has assigned in one room.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct RoomRoles {
    #[serde(rename = "version")]
    version: i64,
    #[serde(rename = "agents")]
    by_member: Assignments,
    #[serde(rename = "harnesses")]
    by_agent: Assignments,
}

/// Everything that decides who has which role in a room.
#[derive(Clone)]
pub(crate) struct RoleTable {
    stored: RoomRoles,
    defaults: Assignments,
    /// Each member that may hold the turn, and its agent.
    members: Vec<(String, Option<&'static str>)>,
}

pub(crate) struct RoleAssignment {
    pub(crate) subject: String,
    pub(crate) roles: Roles,
    pub(crate) source: RoleSource,
}

impl Choice {
    /// Roles separated by commas or spaces, `none` or `clear`.
    pub(crate) fn of(text: &str) -> Choice {
        let mut roles = Roles::new();
        for word in text.split(|c: char| c == ',' || c.is_whitespace()).map(role_name) {
            if !word.is_empty() && !roles.contains(&word) {
                roles.push(word);
            }
        }
        match roles.as_slice() {
            [only] if only == "clear" => Choice::Inherit,
            [only] if only == "none" => Choice::Have(Roles::new()),
            _ => Choice::Have(roles),
        }
    }
}

/// The agent that an id names, and otherwise the one that its command was seen to run under.
pub(crate) fn agent_of(id: &str, detected: Option<&str>) -> Option<&'static str> {
    let named = id.split(':').next().and_then(agent_named);
    if is_human_id(id) { named } else { named.or(detected.and_then(agent_named)) }
}

pub(crate) fn listed(roles: &[String]) -> String {
    if roles.is_empty() { "none".into() } else { roles.join(", ") }
}

impl RoleTable {
    /// With no room, only the defaults apply.
    pub(crate) fn load(tx: &Tx, room: Option<&Room>, defaults: Assignments) -> Result<RoleTable> {
        let mut table = RoleTable { stored: Default::default(), defaults, members: Vec::new() };
        let Some(room) = room else { return Ok(table) };
        let sql = "SELECT roles FROM rooms WHERE id = ? AND roles IS NOT NULL";
        table.stored = tx.one(sql, &[&room.id], &|row| json_column(row, 0))?.unwrap_or_default();
        for member in Member::all(tx, room)?.into_iter().filter(|member| !member.is_console()) {
            let agent = agent_of(&member.id, member.origin.agent.as_deref());
            table.members.push((member.id, agent));
        }
        Ok(table)
    }

    pub(crate) fn version(&self) -> i64 {
        self.stored.version
    }

    /// The roles of a member, or of an agent.
    pub(crate) fn of(&self, subject: &str, agent: Option<&str>) -> RoleAssignment {
        let by_agent = |assignments: &Assignments| assignments.get(agent?).cloned();
        let bundled = BUNDLED.iter().find(|(name, _)| Some(*name) == agent);
        let levels = [
            (self.stored.by_member.get(subject).cloned(), RoleSource::Agent),
            (by_agent(&self.stored.by_agent), RoleSource::Room),
            (by_agent(&self.defaults), RoleSource::User),
            (bundled.map(|(_, role)| vec![role.to_string()]), RoleSource::Bundled),
        ];
        let found = levels.into_iter().find_map(|(roles, source)| Some((roles?, source)));
        let (roles, source) = found.unwrap_or((Roles::new(), RoleSource::None));
        RoleAssignment { subject: subject.into(), roles, source }
    }

    pub(crate) fn of_members(&self) -> Vec<RoleAssignment> {
        self.members.iter().map(|(id, agent)| self.of(id, *agent)).collect()
    }

    /// The roles of each member, then of each agent that has an assignment.
    pub(crate) fn assignments(&self) -> Vec<RoleAssignment> {
        let named = self.stored.by_agent.keys().chain(self.defaults.keys()).map(String::as_str);
        let mut agents: Vec<&str> = named.chain(BUNDLED.map(|(name, _)| name)).collect();
        order::sort(&mut agents);
        agents.dedup();
        let agents = agents.into_iter().map(|name| self.of(name, Some(name)));
        self.of_members().into_iter().chain(agents).collect()
    }

    /// The end of the instructions: the reader's roles, or every role, and who else has which.
    pub(crate) fn describe(
        &self,
        instructions: &Instructions,
        reader: Option<&RoleAssignment>,
    ) -> String {
        let mut text = instructions.role_section(reader.map(|it| it.roles.as_slice()));
        let mut others = self.of_members();
        others.retain(|assignment| {
            !assignment.roles.is_empty() && reader.is_none_or(|me| me.subject != assignment.subject)
        });
        if !others.is_empty() {
            text.push_str("\n\n## Roles in this room\n");
        }
        for RoleAssignment { subject, roles, .. } in others {
            let _ = write!(text, "\n- {subject}: {}", listed(&roles));
        }
        text
    }
}

impl From<RoleAssignment> for Json {
    fn from(RoleAssignment { subject, roles, source }: RoleAssignment) -> Json {
        object! { "subject": subject, "roles": roles, "source": source }.into()
    }
}
