//! The ways to a member, tried in order. The next is tried only after a certain failure.

use miniserde::{Deserialize, Serialize};

use super::{Attempt, Failure, Fate, channel, envelope};
use crate::config::Settings;
use crate::error::Result;
use crate::mux::Endpoint;
use crate::mux::Recipient;
use crate::room::{Member, Room, RoomTx};
use crate::send::outcome::Undelivered;
use crate::send::typing::{Policy, Submit};
use crate::send::{outbox, typing};
use crate::store::{Store, Tx};
use crate::sys::clock;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Transport {
    #[serde(rename = "Claude")]
    Claude,
    #[serde(rename = "Codex")]
    Codex,
    #[serde(rename = "Tmux")]
    Tmux,
    #[serde(rename = "Cmux")]
    Cmux,
}

impl Transport {
    pub fn word(self) -> &'static str {
        match self {
            Transport::Claude => "claude_inbox",
            Transport::Codex => "codex_queue",
            Transport::Tmux => "tmux",
            Transport::Cmux => "cmux",
        }
    }

    pub fn is_native(self) -> bool {
        matches!(self, Transport::Claude | Transport::Codex)
    }
}

/// What could wake this member now. Each is checked only when the iterator gets to it.
pub fn transports(member: &Member) -> impl Iterator<Item = Transport> {
    let (origin, state) = (&member.origin, &member.wake);
    let native = |kind| origin.channel.as_ref().is_some_and(|it| it.kind == kind && it.is_there());
    let is_open = move |transport: &Transport| match transport {
        _ if state.manual => false,
        Transport::Claude => native(channel::Kind::Claude),
        Transport::Codex => native(channel::Kind::Codex),
        Transport::Tmux => origin.reads_its_pane(),
        // cmux cannot show that the agent is idle, so only standby or urgency allows typing.
        Transport::Cmux => state.surface.is_some() && (member.parked || state.urgent_at.is_some()),
    };
    let all = [Transport::Claude, Transport::Codex, Transport::Tmux, Transport::Cmux];
    all.into_iter().filter(is_open).filter(|_| !origin.has_moved_on())
}

/// A wake that is committed as uncertain, and is yet to be sent.
pub struct Outgoing {
    room: Room,
    /// As it was when its wake fell due.
    member: Member,
    route: Vec<Transport>,
    envelope: Option<String>,
    line: String,
}

impl Outgoing {
    pub(super) fn prepare(room_tx: &mut RoomTx, mut member: Member) -> Result<Outgoing> {
        // Nothing is typed for a member whose wait is about to print the same.
        let listening = room_tx.is_listening(&member.id);
        let route: Vec<_> = transports(&member).filter(|it| it.is_native() || !listening).collect();
        let envelope = match route.first() {
            Some(first) if first.is_native() => {
                super::enclose(room_tx, &mut member, envelope::MAX_BYTES)?
            }
            _ => None,
        };
        let (line, now) = (super::notice(room_tx, &member)?, room_tx.now);
        if let Some(stored) = room_tx.member_mut(&member.id) {
            let through = member.wake.due.unwrap_or(0);
            let attempt =
                |&transport| Attempt { through, transport, fate: Fate::Ambiguous, error: None };
            stored.wake = member.wake.clone();
            (stored.wake.woken_at, stored.wake.urgent_at) = (Some(now), None);
            stored.wake.attempt = route.first().map(attempt);
        }
        Ok(Outgoing { room: room_tx.room.clone(), member, route, envelope, line })
    }

    fn send(&self, store: &Store) -> Result<()> {
        let mut last = None;
        for &transport in &self.route {
            let (fate, error) = match self.try_by(transport, store) {
                Ok(fate) => (fate, None),
                Err(Failure::Certain(why)) => (Fate::Failed, Some(why)),
                Err(Failure::Uncertain(why)) => (Fate::Ambiguous, Some(why)),
            };
            last = Some(Attempt {
                through: self.member.wake.due.unwrap_or(0),
                transport,
                fate,
                error,
            });
            if fate != Fate::Failed {
                break;
            }
        }
        let Some(attempt) = last else { return Ok(()) };
        let by_pane = attempt.transport == Transport::Tmux;
        let submit = by_pane.then(|| submit(store));
        RoomTx::change(store, &self.room, |room_tx| self.record(room_tx, attempt, submit))?;
        outbox::revive(store);
        Ok(())
    }

    fn try_by(&self, transport: Transport, store: &Store) -> Result<Fate, Failure> {
        let (channel, state) = (self.member.origin.channel.as_ref(), &self.member.wake);
        let unknown = || Failure::Certain("its address is not known".into());
        match transport {
            Transport::Claude | Transport::Codex => {
                let text = self.envelope.as_ref().unwrap_or(&self.line);
                channel.ok_or_else(unknown)?.send(text, state.steers).map(|()| Fate::Queued)
            }
            // The entry is made together with the record of it.
            Transport::Tmux => Ok(Fate::Queued),
            Transport::Cmux => {
                let endpoint =
                    state.surface.as_deref().and_then(Endpoint::parse).ok_or_else(unknown)?;
                typing::send(
                    store.home(),
                    &Recipient { endpoint, binding: None },
                    &self.line,
                    Policy { care: typing::GuardLevel::IdleOnly, submit: submit(store) },
                )
                .map(|_| Fate::Woken)
                .map_err(|error| match error {
                    Undelivered::Unsent(error) => Failure::Certain(error.message.clone()),
                    Undelivered::Uncertain(error) => Failure::Uncertain(error.message.clone()),
                })
            }
        }
    }

    fn record(&self, room_tx: &mut RoomTx, attempt: Attempt, submit: Option<Submit>) -> Result<()> {
        room_tx.defer_wakes = true;
        let (tx, now, was) = (room_tx.tx, room_tx.now, &self.member.wake);
        let Some(member) = room_tx.member_mut(&self.member.id) else { return Ok(()) };
        let state = &mut member.wake;
        let is_unread = state.is_due();
        if attempt.fate != Fate::Failed {
            state.settle(attempt.through);
        } else if is_unread {
            // The first failure may be this sender's alone, as in a sandbox: the next one retries.
            let again = was.attempt.as_ref().is_some_and(|it| it.fate == Fate::Failed);
            (state.woken_at, state.failing_at) = (None, again.then_some(now));
            state.urgent_at = state.urgent_at.or(was.urgent_at);
        }
        state.attempt = Some(attempt);
        let pane = member.origin.pane.as_ref().and_then(|seat| seat.endpoint());
        if let Some((endpoint, submit)) = pane.zip(submit).filter(|_| is_unread) {
            let subject = self.room.topic_of(&member.id);
            let message = outbox::Message {
                kind: outbox::Kind::Wake,
                to: &Recipient { endpoint, binding: None },
                sender: None,
                recipient: &member.id,
                subject: Some(&subject),
                text: &self.line,
                summary: &self.line,
                submit,
            };
            outbox::enqueue(tx, &message, now)?;
        }
        Ok(())
    }
}

/// A broken settings file must not cost a wake.
fn submit(store: &Store) -> Submit {
    let chosen = Settings::load(store.home()).map(|settings| Policy::idle_only(&settings).submit);
    chosen.unwrap_or(Submit::WhenTaken(std::time::Duration::from_millis(500)))
}

/// What caused these wakes is committed, so a failure here fails no command. Such a wake stays
/// uncertain and due.
pub fn send(store: &Store, wakes: Vec<Outgoing>) {
    for wake in wakes {
        let _ = wake.send(store);
    }
}

/// Takes back a line that has not been typed yet, since there is no longer anything to read.
pub fn withdraw(tx: &Tx, room: &Room, member: &Member) -> Result<()> {
    if member.wake.attempt.as_ref().is_some_and(|attempt| attempt.transport == Transport::Tmux) {
        outbox::withdraw(tx, outbox::Kind::Wake, &room.topic_of(&member.id), clock::now_ms())?;
    }
    Ok(())
}
