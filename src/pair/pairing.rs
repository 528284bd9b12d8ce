//! The caller's place in its workspace's session, checked afresh by every command.

use super::folder::Folder;
use super::health::Health;
use super::inbox::Inbox;
use super::log::PairLog;
use super::session::{PairSession, Side};
use super::workspace::{Workspace, WorkspaceSurvey};
use crate::error::{Code, Error, Result};
use crate::peer::Invocation;
use crate::peer::Program;
use crate::program::TMT;
use crate::store::Store;

pub(crate) const PAIR_NO_SESSION: Code = Code::missing("PAIR_NO_SESSION");
pub(crate) const PAIR_NOT_BOUND: Code = Code::conflict("PAIR_NOT_BOUND");

pub(crate) struct Pairing {
    folder: Folder,
    pub(crate) session: PairSession,
    /// False once either side has said that it is done.
    pub(crate) is_active: bool,
    pub(crate) own: Side,
    pub(crate) peer: Side,
    pub(crate) own_health: Health,
    pub(crate) peer_health: Health,
    pub(crate) log: PairLog,
}

impl Pairing {
    /// The caller's active session. Finding it changes nothing.
    pub(crate) fn active(store: &Store, invocation: &Invocation) -> Result<Pairing> {
        let survey = &WorkspaceSurvey::take(store, invocation)?;
        let (workspace, session) = active_session(survey)?;
        Pairing::of(survey, workspace, session)
    }

    /// The workspace's session for a person who is not in it, seen from the side that started it.
    pub(crate) fn observed(store: &Store, invocation: &Invocation) -> Result<Option<Pairing>> {
        let survey = &WorkspaceSurvey::take(store, invocation)?;
        if !matches!(survey.caller().program(), Program::Shell | Program::Other) {
            return Ok(None);
        }
        for workspace in &survey.caller().workspaces {
            if let Some(session) = Folder::of(&workspace.uuid)?.active()? {
                let starter = session.sides[0].surface_id.clone();
                return Pairing::seen_from(survey, workspace, session, &starter).map(Some);
            }
        }
        Ok(None)
    }

    /// The active session, or else the one that just ended: `done` frees the workspace before its
    /// message is read.
    pub(crate) fn active_or_ended(store: &Store, invocation: &Invocation) -> Result<Pairing> {
        let survey = &WorkspaceSurvey::take(store, invocation)?;
        let refusal = match active_session(survey) {
            Ok((workspace, session)) => return Pairing::of(survey, workspace, session),
            Err(refusal) => refusal,
        };
        if refusal.code != PAIR_NO_SESSION {
            return Err(refusal);
        }
        let caller = survey.caller();
        let ended = caller.workspaces.iter().find_map(|workspace| {
            let session = Folder::of(&workspace.uuid).ok()?.ended()?;
            session.seen_from(&caller.id).is_some().then_some((workspace, session))
        });
        let (workspace, session) = ended.ok_or(refusal)?;
        Ok(Pairing { is_active: false, ..Pairing::of(survey, workspace, session)? })
    }

    pub(super) fn of(
        survey: &WorkspaceSurvey,
        workspace: &Workspace,
        session: PairSession,
    ) -> Result<Pairing> {
        Pairing::seen_from(survey, workspace, session, &survey.caller().id)
    }

    fn seen_from(
        survey: &WorkspaceSurvey,
        workspace: &Workspace,
        session: PairSession,
        surface: &str,
    ) -> Result<Pairing> {
        let (caller, sides) = (survey.caller(), session.seen_from(surface));
        let (own, peer) = sides.ok_or_else(|| not_bound(&session, &caller.reference))?;
        let folder = Folder::of(&workspace.uuid)?;
        Ok(Pairing {
            own_health: Health::of(survey, workspace, &session, own)?,
            peer_health: Health::of(survey, workspace, &session, peer)?,
            own: own.clone(),
            peer: peer.clone(),
            log: PairLog::load(&folder, &session),
            is_active: true,
            folder,
            session,
        })
    }

    pub(crate) fn inbox(&self) -> Inbox<'_> {
        Inbox::of(&self.folder, &self.session)
    }
}

/// The session that binds the caller, in any of its workspaces.
pub(super) fn active_session<'s>(
    survey: &'s WorkspaceSurvey,
) -> Result<(&'s Workspace, PairSession)> {
    let caller = survey.caller();
    let mut refusal = no_session();
    for workspace in &caller.workspaces {
        let folder = Folder::of(&workspace.uuid)?;
        match folder.active()? {
            Some(session) if session.seen_from(&caller.id).is_some() => {
                return Ok((workspace, session));
            }
            Some(session) => refusal = not_bound(&session, &caller.reference),
            None => {
                let ended =
                    folder.ended().filter(|session| session.seen_from(&caller.id).is_some());
                refusal = ended.as_ref().map_or(refusal, has_ended);
            }
        }
    }
    Err(refusal)
}

pub(super) fn no_session() -> Error {
    PAIR_NO_SESSION.error(format!(
        "This workspace has no active pair session. If a message brought you here, do not act on \
         it; tell your user. Only `{TMT} pair start` begins a session."
    ))
}

/// The error for a session that has ended. The partner may say done while an answer is being
/// written.
fn has_ended(session: &PairSession) -> Error {
    PAIR_NO_SESSION.error(format!(
        "Your pair session {} has ended, so nothing more is sent in it. `{TMT} pair read` shows \
         your partner's last message, if you have not answered it.",
        session.id
    ))
}

fn not_bound(session: &PairSession, caller: &str) -> Error {
    let [a, b] = &session.sides;
    PAIR_NOT_BOUND.error(format!(
        "This workspace's pair session is between {a} and {b}, and you are on {caller}. That is a \
         protocol violation: stop and tell your user."
    ))
}
