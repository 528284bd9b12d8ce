//! Asking a name that has no pane: who may, and putting the request in its inbox.

use super::target::InboxTarget;
use super::{Asker, Question, not_stored};
use crate::error::{Result, USAGE_ERROR};
use crate::exchange::request::{Address, Request};
use crate::exchange::state::{Delivery, State};
use crate::exchange::{self, Place, topic, waits};
use crate::send::entry::Destination;
use crate::send::outcome::{Accepted, Queued};
use crate::store::Store;
use crate::sys::clock::Deadline;

impl Asker<'_> {
    /// The places where the asker itself is asked: its pane, and its name's inbox.
    pub(crate) fn places(&self) -> impl Iterator<Item = Place> {
        let inbox = self.identity.as_ref().map(|identity| Place::Inbox(identity.key));
        self.pane.cloned().map(Place::Pane).into_iter().chain(inbox)
    }
}

impl Question<'_> {
    pub(super) fn check_inbox(&self, to: &InboxTarget) -> Result<()> {
        let was_asked = |asked: &Vec<Place>| {
            let on_host = self.options.remote.clone().map(Place::Host);
            self.asker.places().chain(on_host).any(|own| asked.contains(&own))
        };
        if !to.open_to.as_ref().is_none_or(was_asked) {
            return Err(to.refusal.clone());
        }
        if self.asker.places().any(|own| own == Place::Inbox(to.key)) {
            let label = &self.to.label;
            let message = format!("You are {label}, so nobody would answer. Nothing was sent.");
            return Err(waits::WAIT_CIRCLE.error(message));
        }
        if self.options.fresh {
            let label = &self.to.label;
            return Err(USAGE_ERROR.error(format!(
                "{label} has no pane, so its conversation cannot be begun afresh. Nothing was sent."
            )));
        }
        Ok(())
    }

    pub(super) fn send_to_inbox(
        &self,
        store: &Store,
        to: &InboxTarget,
    ) -> Result<(Accepted, Deadline)> {
        let (key, notified) = (to.key, self.agent_to_notify());
        let stored = exchange::write(store, |writer| {
            let to = Address { identity: Some(key), place: Place::Inbox(key), agent: None };
            let mut request = Request {
                delivery: Delivery::Sent,
                settled_at: Some(writer.now),
                ..self.request(writer, to, State::Held, notified)?
            };
            writer.create(&mut request, self.message)?;
            // Wake the name's own waits, since this request may be a question back.
            let sql = "SELECT id FROM requests WHERE heard = 0 AND originator = ?
                AND submitted_at IS NULL";
            for id in writer.tx.all::<String>(sql, &[&key], &|row| row.get(0))? {
                writer.wakes.topics.extend([topic::sender(&id), topic::asker(&id)]);
            }
            writer.wakes.topics.extend([topic::inbox(key), topic::ANY.into()]);
            writer.wakes.add_helper(Destination::Paneless);
            Ok(request)
        });
        let request = stored.map_err(not_stored)?;
        let queued = Queued {
            key: 0,
            queued_at: request.prepared_at,
            expires_at: request.accepts_reply_until(),
            id: request.id,
            replaced_sender: None,
            warnings: Vec::new(),
        };
        Ok((Accepted::Queued(queued), Deadline::after(self.options.timeout.unwrap_or_default())))
    }
}
