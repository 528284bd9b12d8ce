//! Questions from outside a room, and their replies. Asking joins, moves and claims nothing.

use super::codes::{
    INVALID_INPUT, NO_RECIPIENTS, REQUEST_KEY_CONFLICT, REQUEST_NOT_FOUND, UNKNOWN_RECIPIENT,
};
use super::event::{self, RoomEvent};
use super::message::{self, Draft, SentToRoom};
use super::{FindRoom, Room, RoomCaller, RoomTx, address, wake};
use crate::error::Result;
use crate::object;
use crate::peer::identity;
use crate::store::{Store, Tx};
use crate::sys::random;
use crate::text::sha256;

const MAX_KEY_CHARACTERS: usize = 200;

/// A question's id, which also finds its room.
pub(crate) struct RoomQuestionId<'a>(pub &'a str);

impl FindRoom for RoomQuestionId<'_> {
    fn find_in(&self, tx: &Tx) -> Result<Room> {
        let id = tx.value("SELECT room FROM room_events WHERE request = ? LIMIT 1", &[&self.0])?;
        let id = id.ok_or_else(|| self.missing())?;
        Room::numbered(tx, id)?.ok_or_else(|| self.missing())
    }
}

impl RoomQuestionId<'_> {
    pub(crate) fn question(&self, tx: &Tx) -> Result<RoomEvent> {
        event::of_request(tx, self.0, 0, 1)?.pop().ok_or_else(|| self.missing())
    }

    fn missing(&self) -> crate::error::Error {
        REQUEST_NOT_FOUND.error(format!("No question has the id '{}'. Check its spelling.", self.0))
    }
}

/// Asks a question. A repeat with the same key gives the first question back, and `true`.
pub(crate) fn ask(
    store: &Store,
    which: &impl FindRoom,
    caller: &RoomCaller,
    draft: &Draft,
    key: Option<&str>,
) -> Result<(SentToRoom, bool)> {
    if key.is_some_and(|key| !(1..=MAX_KEY_CHARACTERS).contains(&key.chars().count())) {
        return Err(INVALID_INPUT
            .error(format!("--request-key takes 1 to {MAX_KEY_CHARACTERS} characters.")));
    }
    let (sent, repeated) = RoomTx::change(store, which, |room_tx| {
        // The id comes from the key, so that a repeat finds its question with no index of keys.
        let id = wake::envelope::token(&match key {
            Some(key) => {
                sha256::digest([&room_tx.room.uuid, &caller.id, key].join("\0").as_bytes())
            }
            None => random::bytes(),
        });
        let everyone = draft.to.contains(&"room");
        if let Some(event) = event::of_request(room_tx.tx, &id, 0, 1)?.pop() {
            let same_audience =
                everyone || is_same_audience(room_tx, caller, draft, &event.addressees())?;
            if event.body() != draft.body || !same_audience {
                let message = "That --request-key was used for another question. Use a new key.";
                return Err(REQUEST_KEY_CONFLICT.error(message).detail("request_id", id));
            }
            return Ok((
                SentToRoom { room: room_tx.room.clone(), event, deliveries: Vec::new() },
                true,
            ));
        }
        let mut to = message::recipients(room_tx, &caller.id, draft)?;
        let live = room_tx
            .agents()
            .filter(|member| everyone && member.id != caller.id && room_tx.is_active(member));
        to.extend(live.map(|member| member.id.clone()));
        if to.is_empty() {
            let message =
                format!("No agent is live in {}. Ask again when one is.", room_tx.room.path);
            return Err(NO_RECIPIENTS.error(message));
        }
        let event = message::compose(&caller.id, &to, draft, object! { "request_id": &id })?;
        Ok((message::post(room_tx, RoomEvent { request: Some(id), ..event })?, false))
    })?;
    Ok((sent.settled(store), repeated))
}

/// Whether a retry names the same recipients. Some may have left since, or now share their name.
fn is_same_audience(
    room_tx: &RoomTx,
    caller: &RoomCaller,
    draft: &Draft,
    asked: &[&str],
) -> Result<bool> {
    let mut named = Vec::new();
    for name in draft.to {
        let name = name.trim().trim_start_matches('@');
        let member = address::member(room_tx, &caller.id, name, UNKNOWN_RECIPIENT).ok();
        let mut id = asked.iter().find(|id| member.is_some_and(|found| found.id == **id));
        if id.is_none() {
            id = asked.iter().find(|id| address::spells(name, id));
        }
        // A pane's name no longer leads to a member that has left.
        if id.is_none() && member.is_none() && identity::find(room_tx.tx, name)?.is_some() {
            id = asked.iter().find(|id| room_tx.member(id).is_none() && !named.contains(*id));
        }
        match id {
            Some(id) => named.push(*id),
            None => return Ok(false),
        }
    }
    Ok(asked.iter().all(|id| named.contains(id)))
}

pub(crate) fn reply(
    store: &Store,
    caller: &RoomCaller,
    request: &RoomQuestionId,
    draft: &Draft,
) -> Result<SentToRoom> {
    RoomTx::change(store, request, |room_tx| {
        room_tx.admit(caller)?;
        let asker = Vec::from_iter(request.question(room_tx.tx)?.from);
        let event =
            message::compose(&caller.id, &asker, draft, object! { "in_reply_to": request.0 })?;
        message::post(room_tx, RoomEvent { request: Some(request.0.into()), ..event })
    })
}
