//! How far a message is known to have got with one recipient.

use super::wake_state::{WakeAttempt, WakeOutcome, WakeTransport};
use super::{Member, RoomEvent, RoomTx, event, wake};
use crate::error::Result;
use crate::json::Object;
use crate::object;

crate::word_enum! {
    pub(crate) enum DeliveryStatus {
        /// The member's running wait, or its console, has the message.
        Receiver = "receiver",
        /// A wake went out for the message.
        Endpoint = "endpoint",
        /// The member can be woken, but no wake has gone out for this message.
        Pending = "pending",
        /// The message stays unread until the member next waits.
        Unreachable = "unreachable",
    }
}

#[derive(Clone, Debug)]
pub(crate) struct RoomDelivery {
    pub(crate) agent: String,
    pub(crate) status: DeliveryStatus,
    /// A wake may follow the commit and change the status.
    pub(crate) awaits_wake: bool,
    interrupt: bool,
    attempt: Option<WakeAttempt>,
}

impl RoomDelivery {
    /// An event's delivery to one member. `received` says that the member is known to have it.
    pub(crate) fn of(
        room_tx: &RoomTx,
        event: &RoomEvent,
        id: &str,
        received: bool,
    ) -> RoomDelivery {
        let member = room_tx.member(id);
        let covers = |member: &&Member| {
            member.wake.attempt.as_ref().is_some_and(|attempt| attempt.through >= event.seq)
        };
        let attempt = member
            .filter(covers)
            .and_then(|member| wake::last_attempt(&room_tx.for_wakes(), member));
        let is_wakeable = || member.is_some_and(|member| member.transports().next().is_some());
        let status = match &attempt {
            _ if received || room_tx.is_listening(id) => DeliveryStatus::Receiver,
            Some(attempt) if attempt.fate != WakeOutcome::Failed => DeliveryStatus::Endpoint,
            _ if is_wakeable() => DeliveryStatus::Pending,
            _ => DeliveryStatus::Unreachable,
        };
        let is_due = member.is_some_and(|member| member.wake.due == Some(event.seq));
        let interrupt = event.is_interrupt() && (is_due || attempt.is_some());
        let awaits_wake = is_due && (status == DeliveryStatus::Pending || interrupt);
        RoomDelivery { agent: id.into(), status, awaits_wake, interrupt, attempt }
    }

    /// The same delivery, as it stands in a later transaction.
    pub(crate) fn again(&self, room_tx: &RoomTx, event: &RoomEvent) -> Result<RoomDelivery> {
        let is_member = room_tx.member(&self.agent).is_some();
        let read =
            is_member && !event::is_unread(room_tx.tx, &room_tx.room, &self.agent, event.seq)?;
        let later =
            RoomDelivery::of(room_tx, event, &self.agent, self.status == DeliveryStatus::Receiver);
        let status = if read && later.status != DeliveryStatus::Endpoint {
            DeliveryStatus::Receiver
        } else {
            later.status
        };
        Ok(RoomDelivery { status, interrupt: self.interrupt, ..later })
    }

    pub(crate) fn has_failed(&self) -> bool {
        self.attempt.as_ref().is_some_and(|attempt| attempt.fate == WakeOutcome::Failed)
    }

    pub(crate) fn transport(&self) -> Option<&'static str> {
        self.attempt.as_ref().map(|attempt| attempt.transport).map(WakeTransport::word)
    }

    pub(crate) fn state(&self) -> Option<&'static str> {
        self.attempt.as_ref().map(|attempt| match attempt.fate {
            WakeOutcome::Queued => "queued",
            WakeOutcome::Woken => "woken",
            WakeOutcome::Ambiguous => "ambiguous",
            WakeOutcome::Failed => "failed",
        })
    }

    pub(crate) fn error(&self) -> Option<&str> {
        self.attempt.as_ref()?.error.as_deref()
    }

    /// What became of an interrupt. A wake that tmux types once the pane is idle is no interrupt.
    pub(crate) fn interrupt_status(&self) -> Option<&'static str> {
        let went = |attempt: &WakeAttempt| {
            attempt.transport != WakeTransport::Tmux
                && matches!(attempt.fate, WakeOutcome::Queued | WakeOutcome::Woken)
        };
        let injected = self.attempt.as_ref().is_some_and(went);
        self.interrupt.then_some(if injected { "injected" } else { "unsupported" })
    }

    pub(crate) fn to_json(&self) -> Object {
        object! { "agent_id": &self.agent, "status": self.status }
            .with_some("transport", self.transport())
            .with_some("state", self.state())
            .with_some("error", self.error())
            .with_some("interrupt_status", self.interrupt_status())
    }
}
