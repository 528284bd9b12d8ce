//! Keeping requests in step with their entries in the outbox: their own text, reminders and notices.

use super::life::{Event, Unsent};
use super::request::{Request, Text};
use super::writer::Writer;
use super::{fresh, helpers, id, notice, pool};
use crate::error::Result;
use crate::mux::Endpoint;
use crate::send::entry::{Destination, Entry, EntryCause, EntryState};
use crate::send::held::SendCallbacks;
use crate::send::helper::Wakes;
use crate::send::message::MessageKind;
use crate::send::outbox;
use crate::store::{Home, Store, Tx};

pub(crate) const HOOKS: SendCallbacks = SendCallbacks {
    observe,
    compose,
    take: pool::take_in_pane,
    is_watched,
    is_deferred: fresh::is_deferred,
    prepare: fresh::clear,
};

/// Cancels an entry by its id, or by its request's. `caller` is the pane that cancels: any other
/// agent that made the request gets a notice.
pub(crate) fn cancel(store: &Store, id: &str, caller: Option<&Endpoint>) -> Result<Entry> {
    let id = id::resolve(store, id)?;
    super::write(store, |writer| {
        let (entry, is_changed) = outbox::cancel(writer.tx, &id, writer.now)?;
        if is_changed
            && let Some(mut request) = follow(writer, &entry)?
            && (!request.will_be_noticed() || request.from.pane.as_ref() == caller)
        {
            let shown = Event::Shown(request.state);
            writer.report(&mut request, shown)?;
        }
        Ok(entry)
    })
}

fn observe(tx: &Tx, home: &Home, entry: &Entry) -> Result<Wakes> {
    let mut writer = Writer::new(tx, home);
    follow(&mut writer, entry)?;
    Ok(writer.wakes)
}

/// Gives the entry's request, if this concerned one.
fn follow(writer: &mut Writer, entry: &Entry) -> Result<Option<Request>> {
    if entry.kind == MessageKind::Notice {
        return notice::follow(writer, entry).map(|()| None);
    }
    if entry.kind == MessageKind::Offer {
        return pool::follow(writer, entry);
    }
    let Some(mut request) = request_of(writer, entry)? else { return Ok(None) };
    if pool::follow_taken(writer, &mut request, entry)? {
        return Ok(Some(request));
    }
    let is_typing = request.state == super::State::Typing || !request.delivery.is_settled();
    let event = match (entry.state, entry.cause()) {
        (EntryState::Delivered, _) => Event::Typed { is_sure: true },
        (EntryState::Uncertain, _) => Event::Typed { is_sure: false },
        // An entry that the request no longer waits for does not change it, unless it is being
        // typed.
        _ if !is_typing && !awaits(&request, entry) => return Ok(None),
        (EntryState::Replaced, _) => return Ok(None),
        (EntryState::Sending, _) => Event::Typing,
        (EntryState::Waiting, _) if entry.is_parked => Event::Gone,
        (EntryState::Waiting, _) => Event::Requeued,
        (EntryState::Cancelled, _) if request.is_ask() => {
            Event::Cancelled { by_asker: false, is_urgent: false }
        }
        (_, Some(EntryCause::PaneGone | EntryCause::AgentGone)) => {
            Event::Unsent(Unsent::RecipientGone)
        }
        (EntryState::Cancelled | EntryState::Expired | EntryState::Refused, _) => {
            Event::Unsent(Unsent::Dropped)
        }
    };
    writer.report(&mut request, event)?;
    Ok(Some(request))
}

fn compose(tx: &Tx, home: &Home, entry: &Entry, stored: String) -> Result<Option<String>> {
    let mut writer = Writer::new(tx, home);
    match entry.kind {
        MessageKind::Notice => notice::compose(&mut writer, entry),
        MessageKind::Talk | MessageKind::Reminder => {
            let is_wanted =
                |request: &Request| request.is_open(writer.now) && awaits(request, entry);
            let Some(mut request) = request_of(&writer, entry)?.filter(is_wanted) else {
                return Ok(None);
            };
            let message = match entry.kind {
                MessageKind::Talk if request.is_taken() => {
                    let text = pool::compose(&mut writer, &mut request, &stored)?;
                    return text.map(|text| fresh::introduced(tx, &request, text)).transpose();
                }
                MessageKind::Talk if !request.is_ask() => return Ok(Some(stored)),
                MessageKind::Talk => {
                    Some(request.text(tx, Text::Prompt, writer.now)?.unwrap_or_default())
                }
                _ => None,
            };
            let sender = request.sender(tx)?;
            let frame = request.frame_for(home, sender.as_deref());
            let text = frame.brought_up_to_date(stored, message.as_deref());
            fresh::introduced(tx, &request, text).map(Some)
        }
        MessageKind::Offer => Ok(None),
        MessageKind::Tell | MessageKind::Handoff | MessageKind::Wake | MessageKind::Pair => {
            Ok(Some(stored))
        }
    }
}

fn request_of(writer: &Writer, entry: &Entry) -> Result<Option<Request>> {
    entry.request_id().map_or(Ok(None), |id| Request::find(writer.tx, id, writer.now))
}

/// Whether this entry is what has to be typed next for the request.
fn awaits(request: &Request, entry: &Entry) -> bool {
    request.awaits_typing()
        && request.delivery.may_have_arrived() == (entry.kind == MessageKind::Reminder)
}

fn is_watched(tx: &Tx, to: &Destination) -> Result<bool> {
    Ok(!helpers::watched_by(tx, to)?.is_empty())
}
