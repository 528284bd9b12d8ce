//! Sending a wake by a member's transports, in order. The next is tried only after a certain
//! failure.

use super::{WakeContext, envelope};
use crate::error::Result;
use crate::mux::Endpoint;
use crate::peer::liveness;
use crate::room::wake_state::{WakeAttempt, WakeOutcome, WakeTransport};
use crate::room::{Member, Room};
use crate::send::channel::ChannelPrompt;
use crate::send::dispatch::{Dispatch, When};
use crate::send::entry::{self, Destination, EntryState, Route};
use crate::send::held::SendCallbacks;
use crate::send::message::{Message, MessageKind};
use crate::send::outbox;
use crate::send::outcome::Queued;
use crate::store::{Store, Tx, helper_log};
use crate::sys::clock;

/// A wake that is in the outbox, for [`send`] to start after the commit.
pub(crate) struct OutgoingWake {
    queued: Queued,
    when: When,
    pub(crate) is_interrupt: bool,
}

/// Puts a member's wake in the outbox, and marks the member as woken.
pub(crate) fn queue(
    context: &WakeContext,
    member: &mut Member,
    listening: bool,
) -> Result<Option<OutgoingWake>> {
    // Nothing is typed for a member whose running wait is about to print the same events.
    let ways: Vec<_> =
        member.transports().filter(|transport| transport.is_native() || !listening).collect();
    let Some(&first) = ways.first() else { return Ok(None) };
    let line = envelope::notice(context, member)?;
    let Some(route) = route(context, member, &ways, &line)? else { return Ok(None) };
    let is_interrupt = route.channel.as_ref().is_some_and(|it| it.steers);
    let subject = Some(context.room.topic_of(&member.id));
    let message = Message { subject, ..Message::new(MessageKind::Wake, member.id.clone(), line) };
    let queued = Dispatch::hold(context.tx, route, &message, context.now)?;

    let (state, entry) = (&mut member.wake, Some(queued.key));
    let through = state.due.unwrap_or(0);
    state.settle(through);
    state.woken_at = Some(context.now);
    state.attempt = Some(WakeAttempt {
        through,
        transport: first,
        fate: WakeOutcome::Queued,
        error: None,
        entry,
    });
    // A member on standby in cmux has said that it is idle.
    let is_cmux = ways.iter().find(|it| !it.is_native()) == Some(&WakeTransport::Cmux);
    let when = if is_cmux { When::Idle } else { When::Later };
    Ok(Some(OutgoingWake { queued, when, is_interrupt }))
}

fn route(
    context: &WakeContext,
    member: &mut Member,
    ways: &[WakeTransport],
    line: &str,
) -> Result<Option<Route>> {
    let (channel, text) = match ways.first() {
        Some(first) if first.is_native() => (
            member.origin.channel.clone(),
            envelope::enclose(context, member, envelope::MAX_BYTES)?,
        ),
        _ => (None, None),
    };
    let pane = match ways.iter().find(|it| !it.is_native()) {
        Some(WakeTransport::Tmux) => member.origin.pane.as_ref().and_then(|it| it.endpoint()),
        Some(_) => member.wake.surface.as_deref().and_then(Endpoint::parse),
        None => None,
    };
    let (to, agent) = match (pane, &channel) {
        (Some(pane), _) => {
            let agent = liveness::agent_in(&pane);
            (Destination::Pane(pane), agent)
        }
        (_, Some(channel)) => (Destination::Channel(channel.fingerprint()), None),
        _ => return Ok(None),
    };
    let (text, steers) = (text.unwrap_or_else(|| line.into()), member.wake.steers);
    let channel = channel.map(|channel| ChannelPrompt { channel, text, steers });
    Ok(Some(Route {
        to,
        binding: None,
        agent,
        submit: entry::configured_submit(context.home),
        channel,
    }))
}

/// A member's last wake, as the outbox now has it.
pub(in crate::room) fn last_attempt(context: &WakeContext, member: &Member) -> Option<WakeAttempt> {
    let mut attempt = member.wake.attempt.clone()?;
    let found = attempt.entry.and_then(|key| outbox::find(context.tx, key).ok()?);
    let subject = context.room.topic_of(&member.id);
    let Some(entry) = found.filter(|entry| entry.subject.as_ref() == Some(&subject)) else {
        return Some(attempt);
    };
    let has_pane = entry.route.to.pane().is_some();
    if attempt.transport.is_native() && has_pane && entry.is_held {
        let is_in_tmux = member.origin.pane.is_some();
        attempt.transport = if is_in_tmux { WakeTransport::Tmux } else { WakeTransport::Cmux };
    }
    attempt.fate = match entry.state {
        EntryState::Delivered if attempt.transport == WakeTransport::Cmux => WakeOutcome::Woken,
        EntryState::Uncertain => WakeOutcome::Ambiguous,
        EntryState::Refused | EntryState::Expired => WakeOutcome::Failed,
        EntryState::Waiting if entry.attempts > 0 && !has_pane => WakeOutcome::Failed,
        _ => WakeOutcome::Queued,
    };
    if matches!(attempt.fate, WakeOutcome::Failed | WakeOutcome::Ambiguous) {
        attempt.error = entry.reason.map(|reason| reason.to_string());
    }
    Some(attempt)
}

/// What caused these wakes is committed, so a failure here fails no command.
pub(crate) fn send(store: &Store, wakes: Vec<OutgoingWake>) {
    for OutgoingWake { queued, when, .. } in wakes {
        let _ = helper_log::recorded(
            store.home(),
            "room wake",
            Dispatch::start(store, &queued, when, &SendCallbacks::NONE),
        );
    }
}

/// Takes back a wake that has not gone out yet, since there is no longer anything to read.
pub(crate) fn withdraw(tx: &Tx, room: &Room, member: &Member) -> Result<()> {
    if member.wake.attempt.is_some() {
        outbox::withdraw(tx, MessageKind::Wake, &room.topic_of(&member.id), clock::now_ms())?;
    }
    Ok(())
}
