//! The turn's state machine: pure functions over plain data, with the clock passed in.
//!
//! A turn is idle, reserved for one member, or owned under a lease. Every change that a holder
//! makes must present the [`Fence`] of its grant, so a former holder can change nothing.
//!
//! The names in `#[serde(rename)]` are stored, and must not change.

use miniserde::{Deserialize, Serialize};

use super::policy::{self, within};
use crate::sys::clock::EpochMs;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Turn {
    /// The turn's number, which each grant raises.
    #[serde(rename = "id")]
    pub(crate) id: i64,
    #[serde(rename = "lease")]
    pub(crate) lease: Option<Lease>,
    #[serde(rename = "reservation")]
    pub reservation: Option<Reservation>,
    /// The event whose handoff goes, or went, with the next grant.
    #[serde(rename = "handoff")]
    pub(crate) handoff: Option<i64>,
    #[serde(rename = "previous_holder")]
    pub(crate) previous_holder: Option<String>,
    #[serde(rename = "freed_at")]
    freed_at: EpochMs,
    /// The `clock::Moment` up to which these times have been moved past any sleep.
    #[serde(rename = "adjusted_at")]
    pub(crate) adjusted_at: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Lease {
    #[serde(rename = "holder")]
    pub(crate) holder: String,
    #[serde(rename = "id")]
    pub(crate) id: String,
    #[serde(rename = "renewed_at")]
    pub(crate) renewed_at: EpochMs,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reservation {
    #[serde(rename = "member")]
    pub member: String,
    #[serde(rename = "made_at")]
    pub made_at: EpochMs,
    /// The last holder chose this member.
    #[serde(rename = "direct")]
    pub direct: bool,
}

/// A fencing token: the proof of one grant, which stops working with the next.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fence {
    #[serde(rename = "turn")]
    pub turn: i64,
    #[serde(rename = "lease")]
    pub(crate) lease: String,
}

/// What the rules need to know of a member that may hold the turn. Peers are listed in join order.
#[derive(Clone, Debug, Default)]
pub struct Peer {
    pub id: String,
    /// The last turn that it held, or [`Turn::newcomer_rank`]. The lowest goes first.
    pub rank: i64,
    /// Moved forward by any time that the machine has slept since.
    pub last_seen_at: EpochMs,
    pub parked: bool,
    pub listening: bool,
    pub wakeable: bool,
    pub life: Life,
}

/// A member's liveness, with "gone" split by how sure it is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Life {
    Alive,
    #[default]
    Unknown,
    /// One reading found no process. That counts only after the grace.
    Missing,
    /// Proven gone.
    Dead,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WaitMode {
    /// The member takes the turn only if it is reserved for it.
    Park,
    Wait,
    /// The member takes a free turn even when it is alone in the room.
    Claim,
}

crate::word_enum! {
    pub enum GrantReason {
        OpenClaim = "open_claim",
        Sequence = "sequence",
        DirectPass = "direct_pass",
        AlreadyOwner = "already_owner",
    }
}

crate::word_enum! {
    pub enum TakeoverReason {
        OwnerGone = "owner_gone",
        OwnerTimeout = "owner_timeout",
        OwnerIdle = "owner_idle",
        OperatorOverride = "operator_override",
    }
}

/// What a waiting member may do now.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TurnVerdict {
    Holds,
    Grant(GrantReason),
    /// Someone else's reservation must first be ended, with [`Turn::lapse`].
    Lapsed,
    Takeover(TakeoverReason),
    Alone,
    Parked,
    NotYet,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TurnRefusal {
    TurnMismatch,
    StaleLease,
}

impl Peer {
    pub(crate) fn is_gone(&self, now: EpochMs) -> bool {
        let silent = !self.listening && now - self.last_seen_at >= policy::GONE_GRACE;
        self.life == Life::Dead || (self.life == Life::Missing && silent)
    }

    pub(crate) fn is_active(&self, now: EpochMs) -> bool {
        !self.is_gone(now) && (self.listening || now - self.last_seen_at < policy::PRESENCE)
    }

    pub(crate) fn is_reachable(&self) -> bool {
        self.listening || self.wakeable
    }
}

impl Turn {
    pub fn holder(&self) -> Option<&str> {
        self.lease.as_ref().map(|lease| lease.holder.as_str())
    }

    pub fn reserved_for(&self) -> Option<&str> {
        self.reservation.as_ref().map(|reservation| reservation.member.as_str())
    }

    pub(crate) fn is_free(&self) -> bool {
        self.lease.is_none() && self.reservation.is_none()
    }

    /// Moves every time forward, so that a sleep of this length counts against nobody.
    pub(crate) fn skip_sleep(&mut self, asleep: i64) {
        if let Some(lease) = &mut self.lease {
            lease.renewed_at += asleep;
        }
        if let Some(reservation) = &mut self.reservation {
            reservation.made_at += asleep;
        }
        self.freed_at += asleep;
    }

    /// Whether this member holds the turn or is next for it.
    pub fn involves(&self, member: &str) -> bool {
        self.holder().or(self.reserved_for()) == Some(member)
    }

    /// A newcomer goes before everyone who has held the turn lately, but not before those who have
    /// been passed over for long: members that keep leaving and joining would starve them.
    pub fn newcomer_rank(&self) -> i64 {
        (self.id - policy::NEWCOMER_LEAD).max(0)
    }

    pub fn verdict(&self, me: &str, mode: WaitMode, peers: &[Peer], now: EpochMs) -> TurnVerdict {
        let waiting =
            if mode == WaitMode::Park { TurnVerdict::Parked } else { TurnVerdict::NotYet };
        if let Some(reservation) = &self.reservation {
            let recipient = peers.iter().find(|peer| peer.id == reservation.member);
            let stands = within(policy::RESERVATION, reservation.made_at, now)
                && recipient.is_some_and(|peer| !peer.is_gone(now));
            return match (reservation.member == me, reservation.direct) {
                (true, true) => TurnVerdict::Grant(GrantReason::DirectPass),
                (true, false) => TurnVerdict::Grant(GrantReason::Sequence),
                _ if stands => waiting,
                _ => TurnVerdict::Lapsed,
            };
        }
        match self.holder() {
            Some(holder) if holder == me => TurnVerdict::Holds,
            _ if mode == WaitMode::Park => waiting,
            Some(_) => self.takeover(peers, now).map_or(waiting, TurnVerdict::Takeover),
            None => self.verdict_while_free(me, mode, peers, now),
        }
    }

    fn verdict_while_free(
        &self,
        me: &str,
        mode: WaitMode,
        peers: &[Peer],
        now: EpochMs,
    ) -> TurnVerdict {
        if mode != WaitMode::Claim {
            if !peers.iter().any(|peer| peer.id != me && peer.is_active(now)) {
                return TurnVerdict::Alone;
            }
            let released = self.previous_holder.as_deref() == Some(me) && self.handoff.is_some();
            if released && within(policy::RELEASER_BARRED, self.freed_at, now) {
                return TurnVerdict::NotYet;
            }
        }
        // A handoff is worth a short wait for a member that is between two waits.
        let may_return = |peer: &Peer| self.handoff.is_some() && peer.life != Life::Missing;
        let expected = |peer: &Peer| peer.id == me || peer.listening || may_return(peer);
        let fairest = self.fairest(peers, now, expected);
        let kept = within(policy::KEPT_FOR_FAIREST, self.freed_at, now);
        if kept && fairest.is_some_and(|peer| peer.id != me) {
            return TurnVerdict::NotYet;
        }
        TurnVerdict::Grant(if self.handoff.is_some() {
            GrantReason::Sequence
        } else {
            GrantReason::OpenClaim
        })
    }

    /// Why the holder may be replaced without an operator, if it may.
    pub(crate) fn takeover(&self, peers: &[Peer], now: EpochMs) -> Option<TakeoverReason> {
        let lease = self.lease.as_ref()?;
        match peers.iter().find(|peer| peer.id == lease.holder) {
            None => Some(TakeoverReason::OwnerGone),
            Some(holder) if holder.is_gone(now) => Some(TakeoverReason::OwnerGone),
            _ if now - lease.renewed_at >= policy::LEASE => Some(TakeoverReason::OwnerTimeout),
            Some(holder)
                if !holder.listening && now - holder.last_seen_at >= policy::OWNER_IDLE =>
            {
                Some(TakeoverReason::OwnerIdle)
            }
            Some(_) => None,
        }
    }

    /// The member for whom a turn that `giver` gives up is reserved.
    pub fn successor<'a>(&self, giver: &str, peers: &'a [Peer], now: EpochMs) -> Option<&'a Peer> {
        let anyone_listens = peers.iter().any(|peer| peer.listening);
        self.fairest(peers, now, |peer| {
            peer.id != giver && (peer.is_reachable() || !anyone_listens)
        })
    }

    /// Members that never held the turn come first, then the longest since a grant, then join order
    /// from the last holder. Places are counted among present members, so that departures cannot skew them.
    fn fairest<'a>(
        &self,
        peers: &'a [Peer],
        now: EpochMs,
        eligible: impl Fn(&Peer) -> bool,
    ) -> Option<&'a Peer> {
        let last = self.holder().or(self.previous_holder.as_deref());
        let first = peers.iter().position(|peer| Some(&*peer.id) == last).map_or(0, |n| n + 1);
        let rotated = peers.iter().cycle().skip(first).take(peers.len());
        let willing = rotated.filter(|peer| !peer.parked && peer.is_active(now) && eligible(peer));
        willing.min_by_key(|peer| peer.rank)
    }

    /// Makes this member the holder, in the place of whoever was.
    pub fn grant(&mut self, member: &str, lease: String, now: EpochMs) -> Fence {
        if self.holder().or(self.reserved_for()).is_some_and(|other| other != member) {
            self.handoff = None;
        }
        self.id += 1;
        self.reservation = None;
        let new = Lease { holder: member.into(), id: lease.clone(), renewed_at: now };
        if let Some(revoked) = self.lease.replace(new) {
            self.previous_holder = Some(revoked.holder);
        }
        Fence { turn: self.id, lease }
    }

    /// The lease that a fence proves. An expired lease still passes, until someone takes over.
    pub fn check(&self, fence: &Fence) -> Result<&Lease, TurnRefusal> {
        if fence.turn != self.id {
            return Err(TurnRefusal::TurnMismatch);
        }
        self.lease.as_ref().filter(|lease| lease.id == fence.lease).ok_or(TurnRefusal::StaleLease)
    }

    pub fn renew(&mut self, fence: &Fence, now: EpochMs) -> Result<(), TurnRefusal> {
        self.lease = Some(Lease { renewed_at: now, ..self.check(fence)?.clone() });
        Ok(())
    }

    /// Ends the holder's turn with the handoff in this event.
    pub fn hand_off(
        &mut self,
        fence: &Fence,
        event: i64,
        next: Option<Reservation>,
        now: EpochMs,
    ) -> Result<(), TurnRefusal> {
        let holder = self.check(fence)?.holder.clone();
        self.vacate(&holder, now);
        (self.handoff, self.reservation) = (Some(event), next);
        Ok(())
    }

    /// Moves a reservation that was not taken up to the next member, if there is one.
    pub fn lapse(&mut self, peers: &[Peer], now: EpochMs) {
        let Some(missed) = self.reservation.take() else { return };
        self.freed_at = now;
        self.reservation = self.successor(&missed.member, peers, now).map(|peer| Reservation {
            member: peer.id.clone(),
            made_at: now,
            direct: false,
        });
    }

    /// Frees the turn if this member holds it or is next for it, and says whether it did.
    pub fn vacate(&mut self, member: &str, now: EpochMs) -> bool {
        if !self.involves(member) {
            return false;
        }
        if let Some(lease) = self.lease.take() {
            (self.previous_holder, self.handoff) = (Some(lease.holder), None);
        }
        (self.reservation, self.freed_at) = (None, now);
        true
    }
}
