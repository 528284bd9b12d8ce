//! What `active-session.json` says: which two surfaces are paired, and under what names.

use crate::agent::{self, Agent};
use crate::json::{Json, Object};
use crate::object;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Side {
    /// The side's name in messages' `from` and `to`.
    pub(crate) name: String,
    /// The agent that ran there at the start, if one was recognised.
    pub(crate) agent: Option<&'static Agent>,
    /// The surface's permanent id: cmux's UUID, or a tmux pane's endpoint.
    pub(crate) surface_id: String,
    /// The short id that a person uses for the surface.
    pub(crate) surface_ref: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PairSession {
    pub(crate) workspace_uuid: String,
    pub(crate) workspace_ref: String,
    pub id: String,
    /// The side that started the session comes first.
    pub(crate) sides: [Side; 2],
    pub(crate) created_at: String,
    pub(crate) cwd: String,
}

impl Side {
    pub(crate) fn is_on(&self, surface_id: &str) -> bool {
        self.surface_id.eq_ignore_ascii_case(surface_id)
    }
}

impl std::fmt::Display for Side {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if self.name == self.surface_ref {
            return f.write_str(&self.name);
        }
        write!(f, "{} on {}", self.name, self.surface_ref)
    }
}

impl PairSession {
    pub fn to_file(&self) -> String {
        let mut surfaces = Object::new();
        for side in &self.sides {
            let bound = object! {
                "agent": side.agent.map(|it| it.name),
                "surface_id": &side.surface_id,
                "surface_ref": &side.surface_ref,
            };
            surfaces.set(side.name.clone(), bound);
        }
        let document = object! {
            "workspace_uuid": &self.workspace_uuid,
            "workspace_ref": &self.workspace_ref,
            "session_id": &self.id,
            "surfaces": surfaces,
            "created_at": &self.created_at,
            "cwd": &self.cwd,
        };
        Json::from(document).pretty() + "\n"
    }

    /// The error says what is wrong with the text.
    pub fn parse(file: &str) -> Result<PairSession, String> {
        let document = Json::parse(file).map_err(|error| format!("it is not JSON ({error})"))?;
        let id = required(&document, "session_id")?;
        // The session's id becomes a directory's name.
        let is_safe = |c: char| c.is_ascii_alphanumeric() || "-_.:".contains(c);
        if id.starts_with('.') || id.len() > 128 || !id.chars().all(is_safe) {
            return Err("its session_id is not made of letters, digits and hyphens".into());
        }
        let surfaces = document.get("surfaces").and_then(Json::as_object);
        let sides = surfaces.into_iter().flat_map(Object::iter).map(|(name, bound)| {
            let surface_id = required(bound, "surface_id")?;
            let surface_ref = text(bound, "surface_ref").unwrap_or_else(|| surface_id.clone());
            let known =
                |name: String| agent::named(&name).ok_or(format!("'{name}' is no type of agent"));
            let agent = text(bound, "agent").map(known).transpose()?;
            Ok(Side { name: name.into(), agent, surface_id, surface_ref })
        });
        let sides = <[Side; 2]>::try_from(sides.collect::<Result<Vec<_>, String>>()?).ok();
        let sides = sides.filter(|[a, b]| a.name != b.name && !a.is_on(&b.surface_id));
        Ok(PairSession {
            workspace_uuid: required(&document, "workspace_uuid")?,
            workspace_ref: text(&document, "workspace_ref").unwrap_or_default(),
            id,
            sides: sides.ok_or("its surfaces are not two different ones")?,
            created_at: text(&document, "created_at").unwrap_or_default(),
            cwd: text(&document, "cwd").unwrap_or_default(),
        })
    }

    /// Whether this side started the session. Only that side can be a person at a shell.
    pub(crate) fn was_started_by(&self, side: &Side) -> bool {
        self.sides.first() == Some(side)
    }

    /// The side bound to this surface, then the other.
    pub(crate) fn seen_from(&self, surface_id: &str) -> Option<(&Side, &Side)> {
        let [a, b] = &self.sides;
        [(a, b), (b, a)].into_iter().find(|(own, _)| own.is_on(surface_id))
    }
}

fn text(object: &Json, key: &str) -> Option<String> {
    Some(object.get(key)?.as_str()?.trim().to_owned()).filter(|text| !text.is_empty())
}

fn required(object: &Json, key: &str) -> Result<String, String> {
    text(object, key).ok_or_else(|| format!("a {key} is missing"))
}
