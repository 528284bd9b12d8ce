//! What an agent's hooks mean for the rooms that its conversation is in. No hook joins a room.

use super::event::{self, RoomEvent, RoomEventKind};
use super::origin::CallingProcess;
use super::{Member, Room, RoomCaller, RoomTx, membership, turn_ops, wake};
use crate::error::Result;
use crate::peer::{CallingAgent, Invocation};
use crate::store::Store;

/// Grok cuts a hook's output short beyond this.
const GROK_ENVELOPE_BYTES: usize = 8000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum SessionEvent {
    /// `cleared`: the new conversation replaces the process's last one.
    SessionStart {
        cleared: bool,
    },
    SessionEnd,
    Prompt,
    Interrupt,
    /// `continued`: a stop hook has already kept this turn going.
    Stop {
        continued: bool,
    },
    AfterTool,
}

/// Gives what the model should be told, if anything.
pub(crate) fn on_hook(
    store: &Store,
    invocation: &Invocation,
    agent: &str,
    session: Option<&str>,
    moment: SessionEvent,
) -> Result<Option<String>> {
    let any = |tx: &crate::store::Tx| tx.value::<i64>("SELECT 1 FROM room_members LIMIT 1", &[]);
    if store.read_any(any)?.is_none() {
        return Ok(None);
    }
    let (variables, access) = (invocation.variables(), invocation.access());
    let Some(calling) = CallingAgent::of_hook(agent, session, variables, access) else {
        return Ok(None);
    };
    let caller = RoomCaller::of_agent(store, invocation, calling);
    if let SessionEvent::SessionStart { cleared } = moment {
        if cleared {
            retire_predecessor(store, &caller)?;
        }
        return Ok(None);
    }
    let mut said = Vec::new();
    for room in store.read(|tx| Room::joined_by(tx, &caller.id))? {
        if moment == SessionEvent::AfterTool
            && !RoomTx::view(store, &room, |room_tx| has_news(room_tx, &caller.id))?
        {
            continue;
        }
        said.extend(RoomTx::change(store, &room, |room_tx| apply(room_tx, &caller, moment))?);
    }
    Ok(if said.is_empty() { None } else { Some(said.join("\n\n")) })
}

fn apply(room_tx: &mut RoomTx, caller: &RoomCaller, moment: SessionEvent) -> Result<Vec<String>> {
    // An agent gives its hooks little time, which others' wakes must not use up.
    room_tx.defer_wakes = moment != SessionEvent::Interrupt;
    let Some(mut member) = room_tx.member(&caller.id).cloned() else { return Ok(Vec::new()) };
    let (id, mut said) = (caller.id.as_str(), Vec::new());
    let limit =
        if caller.agent == Some("grok") { GROK_ENVELOPE_BYTES } else { wake::envelope::MAX_BYTES };
    // Only Codex's wakes are held back while it works: they could not be taken back once read.
    member.wake.busy_at =
        (moment == SessionEvent::Prompt && member.origin.is_codex()).then_some(room_tx.now);
    match moment {
        // Codex also ends a conversation that it merely unloads, which the user may go on with.
        SessionEvent::SessionEnd if member.origin.is_codex() => {
            member.parked = true;
            turn_ops::revoke(room_tx, id, "session_ended")?;
        }
        SessionEvent::SessionEnd => {
            let event =
                RoomEvent::new(RoomEventKind::Leave, Some(id), None).because(Some("session_ended"));
            room_tx.remove_and_announce(id, event)?;
        }
        SessionEvent::Stop { continued } => {
            let is_owed = member.wake.is_due()
                || (wake::has_failed(&room_tx.for_wakes(), &member) && has_news(room_tx, id)?);
            if is_owed && !room_tx.is_listening(id) {
                said.push(wake::hand_over(&room_tx.for_wakes(), &mut member, limit)?);
            }
            if !continued {
                said.extend(remind(&room_tx.room, &mut member));
            }
        }
        SessionEvent::AfterTool if has_news(room_tx, id)? => {
            said.push(wake::hand_over(&room_tx.for_wakes(), &mut member, limit)?)
        }
        _ => {}
    }
    if let Some(stored) = room_tx.member_mut(id) {
        *stored = member;
    }
    Ok(said)
}

/// Whether the member has unread events that no envelope has carried and no wait will print.
fn has_news(room_tx: &RoomTx, id: &str) -> Result<bool> {
    let Some(member) = room_tx.member(id) else { return Ok(false) };
    if room_tx.is_listening(id) {
        return Ok(false);
    }
    event::has_actionable(room_tx.tx, &room_tx.room, id, member.wake.offered)
}

/// A reminder for an agent that stops while the turn is its own: once for a reservation, and once
/// for a lease.
fn remind(room: &Room, member: &mut Member) -> Option<String> {
    let (turn, path, program) = (&room.turn, &room.path, &member.origin.program);
    let holds = turn.holder() == Some(&member.id);
    let occasion = Some(format!("{} {holds}", turn.id));
    if !turn.involves(&member.id) || member.reminded == occasion {
        return None;
    }
    member.reminded = occasion;
    member.maybe_unread_grant = None;
    Some(if holds {
        format!(
            "You hold the turn in {path}, and nobody else can write there until you give it up. \
             Unless you mean to keep it, run: {program} release --status '...' --next-action '...'"
        )
    } else {
        format!("The turn in {path} is reserved for you. Take it up with: {program} wait --json")
    })
}

/// Retires the member whose conversation the caller's has replaced in the same process. Codex is
/// exempt, since all its conversations share one daemon.
fn retire_predecessor(store: &Store, caller: &RoomCaller) -> Result<()> {
    let here = CallingProcess::of_agent(caller);
    let is_predecessor = |other: &CallingProcess| {
        !other.is_codex() && other.agent == here.agent && other.shares_process(&here)
    };
    let rooms = store.read(|tx| {
        let mut rooms = Vec::new();
        for room in Room::all_open(tx)? {
            let found = Member::all(tx, &room)?
                .iter()
                .any(|member| member.id != caller.id && is_predecessor(&member.origin));
            if found {
                rooms.push(room);
            }
        }
        Ok(rooms)
    })?;
    let retire = |room_tx: &mut RoomTx| membership::supersede(room_tx, &caller.id, is_predecessor);
    rooms.iter().try_for_each(|room| RoomTx::change(store, room, retire))
}
