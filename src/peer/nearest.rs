//! An agent by its type or its project, nearest to the caller first. Two that are equally near are
//! refused with the list, never chosen between.

use std::path::{Path, PathBuf};

use super::AMBIGUOUS_TARGET;
use super::caller::Caller;
use super::conversation::AgentPane;
use crate::agent::AgentState;
use crate::error::{Error, Result};
use crate::git::WorkTree;
use crate::json::{Json, Object};
use crate::mux::{self, Extent, Pane, Snapshot};
use crate::object;
use crate::order;
use crate::store::Store;
use crate::text::sanitize;

crate::word_enum! {
    /// How a reference was understood.
    pub(crate) enum Tier {
        Id = "id",
        Pane = "pane",
        Coordinate = "coordinate",
        Caller = "self",
        Name = "name",
        AgentType = "agent-type",
        Project = "project",
    }
}

crate::word_enum! {
    #[derive(PartialOrd, Ord)]
    pub(crate) enum Proximity {
        SameWindow = "same-window",
        SameSession = "same-session",
        Global = "global",
    }
}

impl Proximity {
    fn between(caller: Option<&Caller>, pane: &Pane) -> Proximity {
        let Some(caller) = caller else { return Proximity::Global };
        let (windows, sessions) = (&caller.pane.places, caller.sessions());
        if pane.places.iter().any(|at| windows.iter().any(|own| own.window_id == at.window_id)) {
            Proximity::SameWindow
        } else if pane.places.iter().any(|at| sessions.contains(&at.session_id.as_str())) {
            Proximity::SameSession
        } else {
            Proximity::Global
        }
    }

    pub(crate) fn phrase(self) -> &'static str {
        match self {
            Proximity::SameWindow => "same window",
            Proximity::SameSession => "same tmux session",
            Proximity::Global => "global",
        }
    }
}

/// A pane, and how a reference led to it.
pub(crate) struct Resolved<'a> {
    pub(crate) pane: &'a Pane,
    pub(crate) reference: String,
    pub(crate) tier: Tier,
    /// Only where nearness decided.
    pub(crate) proximity: Option<Proximity>,
}

impl Resolved<'_> {
    /// The line for stderr that says which pane an inexact reference meant. `id` is what to call
    /// the pane.
    pub(crate) fn echo(&self, id: impl std::fmt::Display) -> Option<String> {
        Some(format!("{} -> {id} ({})", self.reference, self.proximity?.phrase()))
    }

    pub(crate) fn to_json(&self) -> Object {
        object! {
            "ref": &self.reference,
            "tier": self.tier,
            "exact": self.proximity.is_none(),
            "proximity": self.proximity,
        }
    }
}

/// Nothing, if no agent is of that type or in that project. `tiers` says which of the two to try.
pub(crate) fn find<'a>(
    snapshot: &'a Snapshot,
    store: &Store,
    caller: Option<&Caller>,
    text: &str,
    tiers: &[Tier],
) -> Result<Option<Resolved<'a>>> {
    let agents: Vec<AgentPane> = AgentPane::all(snapshot).collect();
    let wanted = text.to_lowercase();
    let is_called = |path: &Path| base_name(path).to_lowercase() == wanted && !wanted.is_empty();
    let is_match = |tier, agent_pane: &AgentPane| match tier {
        Tier::AgentType => agent_pane.running.agent.name == wanted,
        _ => {
            let directory = directory(agent_pane);
            is_called(&directory) || is_called(&project(&directory))
        }
    };
    for &tier in tiers {
        let matches = agents.iter().filter(|agent_pane| is_match(tier, agent_pane));
        let mut placed: Vec<_> = matches
            .map(|agent_pane| (Proximity::between(caller, agent_pane.pane), *agent_pane))
            .collect();
        order::sort_by_key(&mut placed, |(proximity, _)| *proximity);
        match placed.as_slice() {
            [] => {}
            [(one, _), (other, _), ..] if one == other => {
                return Err(ambiguous(snapshot, store, text, &placed));
            }
            [(proximity, agent_pane), ..] => {
                let (reference, proximity) = (text.to_owned(), Some(*proximity));
                return Ok(Some(Resolved { pane: agent_pane.pane, reference, tier, proximity }));
            }
        }
    }
    Ok(None)
}

/// Where an agent is working now.
pub(crate) fn directory(agent_pane: &AgentPane) -> PathBuf {
    agent_pane.running.cwd().unwrap_or_else(|| agent_pane.pane.cwd.clone().into())
}

/// The main checkout, also from one of its worktrees; outside git, the directory itself.
fn project(directory: &Path) -> PathBuf {
    WorkTree::around(directory).map_or_else(|| directory.to_owned(), |it| it.main())
}

fn base_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// Lists every match, the farther ones too.
fn ambiguous(
    snapshot: &Snapshot,
    store: &Store,
    text: &str,
    all: &[(Proximity, AgentPane)],
) -> Error {
    let panes: Vec<_> = all.iter().map(|(_, agent_pane)| &agent_pane.pane.endpoint).collect();
    let captures = panes.first().map(|pane| mux::of(pane).capture_all(&panes, Extent::Styled));
    let mut captures = captures.into_iter().flatten().flatten();
    let describe = |(proximity, agent_pane): &(Proximity, AgentPane)| {
        let conversation = agent_pane.conversation(snapshot, store).ok().flatten();
        let id = conversation.map_or_else(|| agent_pane.pane_alias(), |it| it.id);
        let reading = captures
            .next()
            .flatten()
            .map(|capture| agent_pane.running.read(&super::screen(capture)));
        let status = reading.map_or(AgentState::Unknown, |it| it.state).word();
        let (agent, address, cwd) =
            (agent_pane.running.agent.name, agent_pane.pane.address(), directory(agent_pane));
        let project = base_name(&project(&cwd));
        let line = format!(
            "  {id}  {address}  {agent}  {status}  {project}  {}  [{}]",
            cwd.display(),
            proximity.phrase()
        );
        let candidate = object! {
            "sessionId": &id,
            "agentType": agent,
            "project": project,
            "cwd": cwd.as_path(),
            "status": status,
            "paneId": agent_pane.pane.id(),
            "coordinate": address,
            "proximity": *proximity,
        };
        ((*proximity, id), sanitize::line(&line) + "\n", candidate)
    };
    let mut rows: Vec<_> = all.iter().map(describe).collect();
    order::sort_by(&mut rows, |one, other| one.0.cmp(&other.0));
    let listing: String = rows.iter().map(|(_, line, _)| line.as_str()).collect();
    AMBIGUOUS_TARGET
        .error(format!(
            "Ambiguous session reference \"{text}\" ({} matches):\n{listing}\
             Re-run with one of the ids or coordinates above.",
            rows.len()
        ))
        .detail("candidates", Json::array(rows.into_iter().map(|(_, _, candidate)| candidate)))
}
