//! Whom a new session is with, and what its two sides are called.

use super::session::Side;
use super::workspace::{PairTerminal, Workspace, WorkspaceSurvey};
use crate::agent::{Agent, claude, codex};
use crate::error::{Code, Error, Result};
use crate::json::Json;
use crate::peer::Program;
use crate::text::first_line;

pub(crate) const PAIR_PARTNER_NOT_FOUND: Code = Code::missing("PAIR_PARTNER_NOT_FOUND");
pub(crate) const PAIR_PARTNER_AMBIGUOUS: Code = Code::failure("PAIR_PARTNER_AMBIGUOUS");
pub(crate) const PAIR_WRONG_WORKSPACE: Code = Code::failure("PAIR_WRONG_WORKSPACE");

/// The `--with` target, or else the one other agent in the workspace.
pub(crate) fn choose<'a>(
    survey: &'a WorkspaceSurvey,
    workspace: &Workspace,
    target: Option<&str>,
) -> Result<&'a PairTerminal> {
    let Some(target) = target else { return discover(survey, workspace) };
    let partner = survey.resolve(target)?;
    let why = if partner.id == survey.caller().id {
        "is this very terminal"
    } else if !partner.is_in(workspace) {
        return Err(PAIR_WRONG_WORKSPACE.error(format!(
            "'{target}' is not in this workspace, {}. Ask your user to move it here, or to start \
             a partner here.",
            workspace.reference
        )));
    } else if matches!(partner.program(), Program::Shell | Program::Ended) {
        "is not running an agent"
    } else {
        return Ok(partner);
    };
    Err(PAIR_PARTNER_NOT_FOUND.error(format!("'{target}' {why}. Give --with another agent's.")))
}

fn discover<'a>(survey: &'a WorkspaceSurvey, workspace: &Workspace) -> Result<&'a PairTerminal> {
    let caller = survey.caller();
    let others = survey
        .terminals()
        .iter()
        .filter(|terminal| terminal.id != caller.id && terminal.is_in(workspace));
    let mut agents: Vec<_> =
        others.filter_map(|terminal| Some((terminal, terminal.program().agent()?))).collect();
    let counterpart = caller.program().agent().and_then(counterpart);
    if agents.iter().any(|(_, agent)| Some(*agent) == counterpart) {
        agents.retain(|(_, agent)| Some(*agent) == counterpart);
    }
    match agents.as_slice() {
        [(partner, _)] => Ok(partner),
        [] => Err(PAIR_PARTNER_NOT_FOUND.error(format!(
            "No other agent runs in this workspace, {}. Ask your user to start {} in a new pane \
             or tab here; do not start it yourself.",
            workspace.reference,
            counterpart.map_or("one", |agent| agent.name)
        ))),
        several => Err(ambiguous(several)),
    }
}

fn counterpart(agent: &Agent) -> Option<&'static Agent> {
    let pairs = [(&claude::AGENT, &codex::AGENT), (&codex::AGENT, &claude::AGENT)];
    pairs.into_iter().find(|(one, _)| *one == agent).map(|(_, other)| other)
}

fn ambiguous(candidates: &[(&PairTerminal, &Agent)]) -> Error {
    let describe = |(terminal, agent): &(&PairTerminal, &Agent)| {
        let title = first_line(terminal.name.as_ref().unwrap_or(&terminal.title), 40);
        format!("{} ({}, \"{title}\")", terminal.reference, agent.name)
    };
    let listed: Vec<String> = candidates.iter().map(describe).collect();
    PAIR_PARTNER_AMBIGUOUS
        .error(format!("Several agents could be the partner: {}.", listed.join(", ")))
        .and("Ask your user which, and give it with --with.")
        .detail(
            "candidates",
            Json::array(candidates.iter().map(|(terminal, _)| &terminal.reference)),
        )
}

/// The caller's side, then the partner's. They are named by agent type, name or id, whichever first
/// tells them apart.
pub(crate) fn sides(survey: &WorkspaceSurvey, partner: &PairTerminal) -> [Side; 2] {
    let [own, other] = [survey.caller(), partner].map(|terminal| {
        let agent = terminal.program().agent();
        let surface_ref = terminal.reference.clone();
        let name = terminal.name.clone().unwrap_or_else(|| surface_ref.clone());
        Side { name, agent, surface_id: terminal.id.clone(), surface_ref }
    });
    let by_type = |side: &Side| side.agent.map_or(&*side.name, |it| it.name).to_owned();
    let ways: [&dyn Fn(&Side) -> String; 2] = [&by_type, &|side| side.name.clone()];
    let way = ways.into_iter().find(|name| name(&own) != name(&other));
    [own, other].map(|side| Side {
        name: way.map_or_else(|| side.surface_ref.clone(), |name| name(&side)),
        ..side
    })
}
