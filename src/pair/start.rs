//! Beginning a session: the only place where one is created.

use super::folder::{Folder, Held};
use super::health::Health;
use super::pairing::Pairing;
use super::send::{OutgoingMessage, PAIR_PEER_UNHEALTHY, Posted, post};
use super::session::PairSession;
use super::workspace::{Workspace, WorkspaceSurvey};
use super::{PairKind, partner};
use crate::config::Settings;
use crate::error::{Code, Result};
use crate::object;
use crate::peer::Invocation;
use crate::peer::PANE_NOT_FOUND;
use crate::program::TMT;
use crate::send::outcome::Undelivered;
use crate::store::Store;
use crate::sys::{clock, random};
use crate::text::timestamp;

pub(crate) const PAIR_SESSION_ACTIVE: Code = Code::conflict("PAIR_SESSION_ACTIVE");

pub(crate) fn start(
    store: &Store,
    invocation: &Invocation,
    target: Option<&str>,
    task: String,
    settings: &Settings,
) -> Result<Posted> {
    let workspace = choose_workspace(&WorkspaceSurvey::take(store, invocation)?, target)?;
    let folder = Folder::of(&workspace.uuid)?;
    let held = folder.hold()?;
    // Survey again: the earlier one could miss the panes of a session that began while we waited.
    let survey = &WorkspaceSurvey::take(store, invocation)?;
    let stale =
        folder.active()?.map(|session| why_stale(survey, &workspace, &session)).transpose()?;

    let partner = partner::choose(survey, &workspace, target)?;
    let session = PairSession {
        workspace_uuid: workspace.uuid.clone(),
        workspace_ref: workspace.reference.clone(),
        id: random::hex::<6>(),
        sides: partner::sides(survey, partner),
        created_at: timestamp::iso(clock::now_ms()),
        cwd: invocation.directory().to_string_lossy().into_owned(),
    };
    let pairing = Pairing::of(survey, &workspace, session)?;
    for (side, health) in [(&pairing.own, pairing.own_health), (&pairing.peer, pairing.peer_health)]
    {
        if health != Health::Healthy {
            let error = PAIR_PEER_UNHEALTHY.error(health.sentence(side));
            return Err(error.and("Nothing was sent. Ask your user to bring it into view."));
        }
    }
    let moved = stale.map(|why| set_aside(&held, &why)).transpose()?;

    held.begin(&pairing.session)?;
    let (title, body) =
        ("Pair session started", format!("{} -> {}", pairing.own.name, pairing.peer.name));
    let session = pairing.session.clone();
    let task = OutgoingMessage { kind: Some(PairKind::Task), reply_to: None, body: task };
    let posted = post(survey, pairing, task, settings);
    if let Err(Undelivered::Unsent(error)) = posted {
        held.abandon(&session);
        return Err(error);
    }
    // Announce even an uncertain delivery, since that is when the user most needs to look.
    let unannounced = partner.announce(title, &body).err();
    let mut posted = posted?;
    posted.warnings.extend(moved);
    posted.warnings.extend(unannounced.map(|error| format!("Could not flash and notify. {error}")));
    Ok(posted)
}

/// A pane can be in several tmux sessions. Both sides must pick the same: one that already has a
/// pair session, else the oldest that holds a partner.
fn choose_workspace(survey: &WorkspaceSurvey, target: Option<&str>) -> Result<Workspace> {
    let all = &survey.caller().workspaces;
    let is_taken = |workspace: &&Workspace| {
        Folder::of(&workspace.uuid).is_ok_and(|folder| !matches!(folder.active(), Ok(None)))
    };
    if let Some(taken) = all.iter().find(is_taken) {
        return Ok(taken.clone());
    }
    let mut refusal = PANE_NOT_FOUND.error("This terminal is in no workspace. Use another.");
    for workspace in all {
        match partner::choose(survey, workspace, target) {
            Ok(_) => return Ok(workspace.clone()),
            Err(error) => refusal = error,
        }
    }
    Err(refusal)
}

/// Why the session cannot go on. Fails if both of its sides are healthy.
fn why_stale(
    survey: &WorkspaceSurvey,
    workspace: &Workspace,
    session: &PairSession,
) -> Result<String> {
    for side in &session.sides {
        match Health::of(survey, workspace, session, side)? {
            Health::Healthy => {}
            health => return Ok(health.sentence(side)),
        }
    }
    let [a, b] = &session.sides;
    Err(PAIR_SESSION_ACTIVE
        .error(format!("This workspace already has a pair session, between {a} and {b}."))
        .and(format!(
            "Either of them can go on with `{TMT} pair send`, or end it with `{TMT} pair done`."
        ))
        .context(object! { "sessionId": &session.id }))
}

fn set_aside(held: &Held, why: &str) -> Result<String> {
    Ok(format!(
        "The last session was stale: {why} Its file is now {}.",
        held.set_aside()?.display()
    ))
}
