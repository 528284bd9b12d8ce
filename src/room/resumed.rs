//! Returning an agent to its room after it was resumed in a new process.

use super::event::{self, RoomEvent, RoomEventKind};
use super::identify::hashed_id;
use super::membership::Joining;
use super::origin::CallingProcess;
use super::{Member, Room, RoomTx};
use crate::agent::{RunningAgent, opencode};
use crate::error::Result;
use crate::mux::Endpoint;
use crate::peer::CallingAgent;
use crate::program::TMT;
use crate::store::{Store, Tx};

/// Why a member leaves without having chosen to.
const ENDINGS: [&str; 2] = ["session_ended", "process_ended"];

/// Rejoins an agent that is ready in `pane`, in the conversation that it had in `old_pane`. Wakes
/// that fell due meanwhile go out.
pub(crate) fn follow_resumed(
    store: &Store,
    old_pane: &Endpoint,
    pane: &Endpoint,
    agent: RunningAgent,
    conversation: Option<&str>,
) -> Result<()> {
    let name = agent.agent.name;
    // Some agents' ids are made from the conversation. The others' change with the process, and so
    // does the id that OpenCode gives its commands.
    let conversation = conversation
        .filter(|_| agent.agent.session_variable.is_some() && *agent.agent != opencode::AGENT);
    let lasting_id = conversation.map(|id| hashed_id(name, "", &CallingAgent::key_of_session(id)));
    let is_it = |member: &Member| match conversation {
        Some(_) => member.origin.session.as_deref() == conversation,
        None => member.origin.read_in(old_pane, agent.agent),
    };
    let mut was_member = false;
    for room in store.read_any(Room::all_open)? {
        if !store.read(|tx| Member::all(tx, &room))?.iter().any(is_it) {
            continue;
        }
        RoomTx::change(store, &room, |room_tx| {
            let now = room_tx.now;
            for member in room_tx.members.iter_mut().filter(|member| is_it(member)) {
                if conversation.is_none() {
                    let key = CallingAgent::key_of_process(agent.instance());
                    member.origin.alias = Some(hashed_id(name, "", &key));
                }
                member.origin.move_to(pane, agent);
                member.note_seen(now);
            }
            Ok(())
        })?;
        was_member = true;
    }
    let Some(id) = lasting_id.filter(|_| !was_member) else { return Ok(()) };
    let Some(room) = store.read_any(|tx| room_left_by_ending(tx, &id))? else { return Ok(()) };
    let mut origin = CallingProcess::default();
    (origin.program, origin.agent) = (super::program(TMT), Some(name.into()));
    origin.session = conversation.map(String::from);
    origin.move_to(pane, agent);
    Joining { site: room.site(), room_existed: true, id, origin }.enter(store, |_| Ok(()))
}

/// The open room that a member was last in, if only the end of its process took it out.
fn room_left_by_ending(tx: &Tx, id: &str) -> Result<Option<Room>> {
    let mut last: Option<(RoomEvent, Room)> = None;
    for room in Room::all_open(tx)? {
        if let Some(exit) = event::last_exit(tx, &room, id)?
            && last.as_ref().is_none_or(|(other, _)| other.seq < exit.seq)
        {
            last = Some((exit, room));
        }
    }
    let is_ending = |exit: &RoomEvent| {
        exit.kind == RoomEventKind::Leave
            && exit.reason.as_deref().is_some_and(|why| ENDINGS.contains(&why))
    };
    Ok(last.filter(|(exit, _)| is_ending(exit)).map(|(_, room)| room))
}
