//! A request to `name@host`. It is only stored here: the host's link takes it from there.

use super::{Question, not_stored};
use crate::error::Result;
use crate::exchange::request::Address;
use crate::exchange::state::State;
use crate::exchange::traffic;
use crate::exchange::{self, Place, Remote, topic};
use crate::peer::identity::NAME_NOT_FOUND;
use crate::peer::rights::NOT_ALLOWED;
use crate::send::entry::Destination;
use crate::send::message::REQUEST_LIFETIME_MS;
use crate::send::outcome::{Accepted, Queued};
use crate::store::Store;
use crate::sys::clock::Deadline;

impl Question<'_> {
    /// Checks what can be checked here; the host checks the rest. The near side can be asked only
    /// by an agent that it has asked.
    pub(super) fn check_host(&self, store: &Store, to: &Remote) -> Result<()> {
        if !to.is_guest() {
            return Ok(());
        }
        if self.options.fresh {
            return Err(NOT_ALLOWED.error(format!(
                "{to} takes only plain questions from here, so nothing was sent. Ask without --fresh."
            )));
        }
        let (pane, identity) = (self.asker.pane, self.asker.identity.as_ref().map(|it| it.key));
        let asked = store.read_any(|tx| traffic::asked_by(tx, to, pane, identity))?;
        asked.map(drop).ok_or_else(|| {
            NAME_NOT_FOUND.error(format!(
                "{to} can be asked only by an agent that owes it an answer. Nothing was sent."
            ))
        })
    }

    pub(super) fn send_to_host(&self, store: &Store, to: &Remote) -> Result<(Accepted, Deadline)> {
        let notified = self.agent_to_notify();
        let stored = exchange::write(store, |writer| {
            let address = Address { identity: None, place: Place::Host(to.clone()), agent: None };
            let mut request = self.request(writer, address, State::Held, notified)?;
            writer.create(&mut request, self.message)?;
            writer.wakes.add_helper(Destination::Link(to.link.clone()));
            writer.wakes.topics.push(topic::ANY.into());
            Ok(writer.now)
        });
        let now = stored.map_err(not_stored)?;
        let queued = Queued {
            key: 0,
            id: self.id.clone(),
            queued_at: now,
            expires_at: now + REQUEST_LIFETIME_MS,
            replaced_sender: None,
            warnings: Vec::new(),
        };
        Ok((Accepted::Queued(queued), Deadline::after(self.options.timeout.unwrap_or_default())))
    }
}
