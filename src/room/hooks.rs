//! What an agent's hooks mean for the rooms that its conversation is in. No hook joins a room.

use super::event::{self, Event, Kind};
use super::origin::Origin;
use super::{Caller, Member, Room, RoomTx, membership, turn_ops, wake};
use crate::error::Result;
use crate::store::Store;

/// Grok cuts a hook's output short beyond this.
const GROK_ENVELOPE_BYTES: usize = 8000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Moment {
    /// `cleared`: it takes the place of the process's last conversation.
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
pub fn on(
    store: &Store,
    agent: &str,
    session: Option<&str>,
    moment: Moment,
) -> Result<Option<String>> {
    let any = |tx: &crate::store::Tx| tx.value::<i64>("SELECT 1 FROM room_members LIMIT 1", &[]);
    if store.read_any(any)?.is_none() {
        return Ok(None);
    }
    let Some(caller) = Caller::of_session(agent, session) else { return Ok(None) };
    if let Moment::SessionStart { cleared } = moment {
        return if cleared { retire_predecessor(store, &caller).map(|()| None) } else { Ok(None) };
    }
    let mut said = Vec::new();
    for room in store.read(|tx| Room::joined_by(tx, &caller.id))? {
        if moment == Moment::AfterTool
            && !RoomTx::view(store, &room, |it| has_news(it, &caller.id))?
        {
            continue;
        }
        said.extend(RoomTx::change(store, &room, |room_tx| apply(room_tx, &caller, moment))?);
    }
    Ok((!said.is_empty()).then(|| said.join("\n\n")))
}

fn apply(room_tx: &mut RoomTx, caller: &Caller, moment: Moment) -> Result<Vec<String>> {
    // An agent gives its hooks little time, which others' wakes must not use up.
    room_tx.defer_wakes = moment != Moment::Interrupt;
    let Some(mut member) = room_tx.member(&caller.id).cloned() else { return Ok(Vec::new()) };
    let (id, mut said) = (caller.id.as_str(), Vec::new());
    let limit =
        if caller.agent == Some("grok") { GROK_ENVELOPE_BYTES } else { wake::envelope::MAX_BYTES };
    // Only Codex's wakes are held back while it works: they could not be taken back once read.
    member.wake.busy_at =
        (moment == Moment::Prompt && member.origin.is_codex()).then_some(room_tx.now);
    match moment {
        // Codex also ends a conversation that it merely unloads, which the user may go on with.
        Moment::SessionEnd if member.origin.is_codex() => {
            member.parked = true;
            turn_ops::revoke(room_tx, id, "session_ended")?;
        }
        Moment::SessionEnd => {
            let event = Event::new(Kind::Leave, Some(id), None).because(Some("session_ended"));
            membership::part(room_tx, id, event)?;
        }
        Moment::Stop { continued } => {
            if member.wake.is_due() && !room_tx.is_listening(id) {
                said.push(wake::hand_over(room_tx, &mut member, limit)?);
            }
            said.extend((!continued).then(|| remind(&room_tx.room, &mut member)).flatten());
        }
        Moment::AfterTool if has_news(room_tx, id)? => {
            said.push(wake::hand_over(room_tx, &mut member, limit)?)
        }
        _ => {}
    }
    room_tx.member_mut(id).into_iter().for_each(|stored| *stored = member.clone());
    Ok(said)
}

/// Whether something unread has been in no envelope, with no wait to print it.
fn has_news(room_tx: &RoomTx, id: &str) -> Result<bool> {
    let Some(member) = room_tx.member(id).filter(|_| !room_tx.is_listening(id)) else {
        return Ok(false);
    };
    event::has_actionable(room_tx.tx, &room_tx.room, id, member.wake.offered)
}

/// Once for a reservation, and once for a turn.
fn remind(room: &Room, member: &mut Member) -> Option<String> {
    let (turn, path, program) = (&room.turn, &room.path, &member.origin.program);
    let holds = turn.holder() == Some(&member.id);
    let occasion = turn.involves(&member.id).then(|| format!("{} {holds}", turn.id))?;
    if member.reminded.replace(occasion.clone()) == Some(occasion) {
        return None;
    }
    Some(if holds {
        format!(
            "You hold the turn in {path}, and nobody else can write there until you give it up. \
             Unless you mean to keep it, run: {program} release --status '...' --next-action '...'"
        )
    } else {
        format!("The turn in {path} is reserved for you. Take it up with: {program} wait --json")
    })
}

/// Codex's conversations share one daemon, so for them a shared process proves nothing.
fn retire_predecessor(store: &Store, caller: &Caller) -> Result<()> {
    let here = Origin::of_agent(caller);
    let is_predecessor =
        |it: &Origin| !it.is_codex() && it.agent == here.agent && it.shares_process(&here);
    let rooms = store.read(|tx| {
        let mut rooms = Vec::new();
        for room in Room::all_open(tx)? {
            let found = Member::all(tx, &room)?
                .iter()
                .any(|it| it.id != caller.id && is_predecessor(&it.origin));
            rooms.extend(found.then_some(room));
        }
        Ok(rooms)
    })?;
    let retire = |room_tx: &mut RoomTx| membership::supersede(room_tx, &caller.id, is_predecessor);
    rooms.iter().try_for_each(|room| RoomTx::change(store, room, retire))
}
