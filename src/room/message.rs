//! Messages: an event with a payload, and a report of how far it got with each recipient.

use super::codes::{INVALID_BODY, MESSAGE_TOO_LARGE, UNKNOWN_RECIPIENT};
use super::delivery::RoomDelivery;
use super::event::{self, RoomEvent, RoomEventKind};
use super::policy::MESSAGE_BYTES;
use super::{FindRoom, Room, RoomCaller, RoomTx, address, is_human_id};
use crate::error::Result;
use crate::json::{Json, Object};
use crate::object;
use crate::store::Store;
use crate::text::timestamp::iso;

pub(crate) struct Draft<'a> {
    /// What the sender calls each recipient. None, or `room`, means everyone.
    pub(crate) to: &'a [&'a str],
    pub(crate) body: &'a str,
    pub(crate) interrupt: bool,
    /// From [`super::attachment::keep`].
    pub(crate) attachments: &'a [Json],
}

pub(crate) struct SentToRoom {
    pub(crate) room: Room,
    pub(crate) event: RoomEvent,
    pub(crate) deliveries: Vec<RoomDelivery>,
}

pub(crate) fn send(
    store: &Store,
    which: &impl FindRoom,
    caller: &RoomCaller,
    draft: &Draft,
) -> Result<SentToRoom> {
    let sent = RoomTx::change(store, which, |room_tx| {
        room_tx.admit(caller)?;
        let to = recipients(room_tx, &caller.id, draft)?;
        post(room_tx, compose(&caller.id, &to, draft, Object::new())?)
    })?;
    Ok(sent.settled(store))
}

/// The ids that a draft is addressed to; none for the room.
pub(crate) fn recipients(room_tx: &RoomTx, sender: &str, draft: &Draft) -> Result<Vec<String>> {
    let mut ids = Vec::new();
    if draft.to.contains(&"room") {
        return Ok(ids);
    }
    for &name in draft.to {
        let id = match address::member(room_tx, sender, name, UNKNOWN_RECIPIENT) {
            Ok(member) => member.id.clone(),
            // An operator may speak without joining, or close the console, and still be answered.
            Err(_) if is_human_id(name) && spoke_lately(room_tx, name)? => name.into(),
            Err(error) => return Err(error),
        };
        if !ids.contains(&id) {
            ids.push(id);
        }
    }
    Ok(ids)
}

fn spoke_lately(room_tx: &RoomTx, id: &str) -> Result<bool> {
    Ok(event::before(room_tx.tx, &room_tx.room, i64::MAX, 200)?
        .iter()
        .any(|event| event.is_from(id)))
}

/// `more` is added to the payload.
pub(crate) fn compose(
    sender: &str,
    to: &[String],
    draft: &Draft,
    more: Object,
) -> Result<RoomEvent> {
    if draft.body.len() > MESSAGE_BYTES {
        let message =
            format!("The message is over {MESSAGE_BYTES} bytes. Send a file's path instead.");
        return Err(MESSAGE_TOO_LARGE.error(message));
    }
    if draft.body.trim().is_empty() && draft.attachments.is_empty() {
        return Err(INVALID_BODY.error("The message is blank. Give it some text."));
    }
    let hint = if draft.interrupt { "interrupt" } else { "normal" };
    let mut payload = object! { "body": draft.body, "delivery_hint": hint };
    if to.len() > 1 {
        payload.set("recipients", to.to_vec());
    }
    if !draft.attachments.is_empty() {
        payload.set("attachments", draft.attachments.to_vec());
    }
    payload.extend(more);
    let only = if let [only] = to { Some(only.as_str()) } else { None };
    Ok(RoomEvent {
        content: Some(payload.into()),
        ..RoomEvent::new(RoomEventKind::Message, Some(sender), only)
    })
}

/// Appends a message. After the commit, [`SentToRoom::settled`] adds what became of the wakes.
pub(crate) fn post(room_tx: &mut RoomTx, mut event: RoomEvent) -> Result<SentToRoom> {
    let mut audience: Vec<String> = event.addressees().into_iter().map(String::from).collect();
    if audience.is_empty() {
        audience.extend(room_tx.agents().map(|it| it.id.clone()).filter(|id| !event.is_from(id)));
        // An operator's console shows who was there to receive it.
        if event.from.as_deref().is_some_and(is_human_id)
            && let Some(Json::Object(payload)) = &mut event.content
        {
            payload.set("sent_to", audience.clone());
        }
    }
    let event = room_tx.emit(event)?;
    let deliveries =
        audience.iter().map(|id| RoomDelivery::of(room_tx, &event, id, false)).collect();
    Ok(SentToRoom { room: room_tx.room.clone(), event, deliveries })
}

impl SentToRoom {
    /// Adds what became of the wakes that were tried. It cannot fail: the message is already
    /// stored.
    pub(crate) fn settled(mut self, store: &Store) -> SentToRoom {
        if self.deliveries.iter().any(|it| it.awaits_wake) {
            let _ = RoomTx::view(store, &self.room, |room_tx| {
                for delivery in self.deliveries.iter_mut().filter(|it| it.awaits_wake) {
                    *delivery = delivery.again(room_tx, &self.event)?;
                }
                Ok(())
            });
        }
        self
    }

    pub(crate) fn to_json(&self) -> Object {
        let RoomEvent { seq, uuid, created_at, .. } = &self.event;
        let all: Vec<Object> = self.deliveries.iter().map(RoomDelivery::to_json).collect();
        let sent = object! { "event_seq": *seq, "event_id": uuid, "created_at": iso(*created_at) }
            .with_some("deliveries", Some(all).filter(|all| !all.is_empty()));
        let [only] = self.deliveries.as_slice() else { return sent };
        sent.with("delivery_status", only.status)
            .with("delivery_target", &only.agent)
            .with_some("delivery_transport", only.transport())
            .with_some("delivery_state", only.state())
            .with_some("delivery_error", only.error())
            .with_some("interrupt_status", only.interrupt_status())
    }
}
