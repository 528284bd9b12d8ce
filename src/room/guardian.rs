//! The detached helper of one lease. It renews the lease, frees the turn of a holder that is gone,
//! and wakes a holder that may not know of its turn. Its failures go to the helper log.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::time::Duration;

use super::codes::GUARDIAN_FAILED;
use super::policy::{self, within};
use super::turn::{Fence, Life};
use super::{Member, Room, RoomTx, guardian_lock, turn_ops};
use crate::error::{INTERRUPTED, Result};
use crate::peer::status::Activity;
use crate::store::doorbell::{self, Doorbell};
use crate::store::wait::{self, Next, Waited};
use crate::store::{Home, Store, helper_log};
use crate::sys::clock::Deadline;
use crate::sys::lock::{self, Patience};
use crate::sys::signals;

const READY_MS: u64 = 10_000;
/// No doorbell rings when a guardian dies as it starts.
const START_POLL: Duration = Duration::from_millis(50);
/// How long a Codex whose screen cannot be read has to show that it knows of its turn.
const UNSEEN_HOLDER_MS: u64 = 60_000;

fn ready_topic(lease: &str) -> String {
    format!("guarded{lease}")
}

/// The pid of a guardian that is ready, started now if there was none.
pub(crate) fn ensure(home: &Home, room: &Room, fence: &Fence) -> Result<u32> {
    let lease = fence.lease.as_str();
    if let Some(pid) = guardian_lock::pid(home, lease) {
        return Ok(pid);
    }
    let failed = |why: &str| {
        GUARDIAN_FAILED.error(format!(
            "The turn is yours, but its guardian {why}. Change nothing yet, and wait again."
        ))
    };
    let bell = Doorbell::register(home, &[ready_topic(lease)])?;
    let arguments = ["room", "guard", &room.id.to_string(), &fence.turn.to_string(), lease];
    let mut child = home
        .spawn_helper(&arguments)
        .map_err(|error| failed(&format!("cannot start ({error})")))?;
    let waited = wait::on(&bell, Deadline::after_ms(READY_MS), || {
        let ended = !matches!(child.try_wait(), Ok(None));
        match guardian_lock::pid(home, lease) {
            // If our child has ended, another command's guardian got the lock first.
            Some(pid) if pid == child.id() || ended => Ok(Next::Done(pid)),
            _ if ended => Err(failed("ended as it started")),
            _ => Ok(Next::SleepAtMost(START_POLL)),
        }
    })?;
    match waited {
        Waited::Done(pid) => Ok(pid),
        Waited::Interrupted => {
            Err(INTERRUPTED.error("The turn is yours. Wait again to take it up."))
        }
        Waited::TimedOut => {
            // Left running, the child might still become a guardian of a lease that nobody knows
            // of.
            let _ = child.kill();
            let _ = child.wait();
            Err(failed("was not ready within 10 s"))
        }
    }
}

/// The guardian itself. It ends with the lease, and at any failure of the store.
pub(crate) fn run(store: &Store, room: i64, fence: &Fence) -> Result<()> {
    signals::catch();
    let job = format!("guardian of turn {} in room {room}", fence.turn);
    helper_log::recorded(store.home(), &job, lock_and_guard(store, room, fence))
}

fn lock_and_guard(store: &Store, room: i64, fence: &Fence) -> Result<()> {
    let (home, lease) = (store.home(), fence.lease.as_str());
    let path = guardian_lock::path(home, lease);
    // `lock::is_held` in another process takes the lock for a moment, so wait a little.
    let claimed = lock::claim(&path, Patience::Until(Deadline::after_ms(1000)));
    let Some(file) = claimed.map_err(|error| GUARDIAN_FAILED.cannot("lock", &path, error))? else {
        return Ok(());
    };
    let unseen_deadline = Deadline::after_ms(UNSEEN_HOLDER_MS);
    let mut guardian = Guardian { store, room, fence, file, was_idle: false, unseen_deadline };
    let outcome = guardian.guard();
    if guardian.holds_lock() {
        guardian_lock::remove(home, lease);
    }
    outcome
}

struct Guardian<'a> {
    store: &'a Store,
    room: i64,
    fence: &'a Fence,
    file: File,
    /// The holder's agent was idle at the last tick.
    was_idle: bool,
    unseen_deadline: Deadline,
}

/// The lease and its holder, as one reading shows them.
struct Holding {
    room: Room,
    holder: Member,
    /// How long the holder has neither waited nor run a command.
    silence: i64,
    needs_renewal: bool,
}

impl Guardian<'_> {
    fn guard(&mut self) -> Result<()> {
        let (home, lease) = (self.store.home(), self.fence.lease.as_str());
        let bell = Doorbell::register(home, &[guardian_lock::topic(lease)])?;
        let line = format!("{}\n", std::process::id());
        let written = self.file.set_len(0).and_then(|()| self.file.write_all(line.as_bytes()));
        let path = guardian_lock::path(home, lease);
        written.map_err(|error| GUARDIAN_FAILED.cannot("write", &path, error))?;
        doorbell::ring(home, &[ready_topic(lease)]);
        remove_stale_locks(self.store, lease)?;
        // The lease was checked a moment ago, and most turns end before the first tick.
        let mut is_new = true;
        wait::on(&bell, Deadline::Never, || {
            let goes_on = std::mem::take(&mut is_new) || (self.holds_lock() && self.tick()?);
            Ok(if goes_on { Next::Sleep } else { Next::Done(()) })
        })?;
        Ok(())
    }

    fn holds_lock(&self) -> bool {
        self.file.metadata().is_ok_and(|metadata| metadata.nlink() > 0)
    }

    /// Checks the holder and renews the lease. False once there is nothing left to guard. A renewal
    /// does not count as a sign of life from the holder.
    fn tick(&mut self) -> Result<bool> {
        let Some(Holding { room, holder, silence, needs_renewal }) = self.read()? else {
            return Ok(false);
        };
        let (store, fence, origin) = (self.store, self.fence, &holder.origin);
        if silence >= policy::GONE_GRACE
            && (origin.is_proven_gone() || origin.liveness() == Life::Missing)
        {
            return RoomTx::change(store, &room, |room_tx| {
                let unchanged = room_tx.room.turn.check(fence).is_ok()
                    && room_tx.member(&holder.id) == Some(&holder);
                if unchanged {
                    turn_ops::revoke(room_tx, &holder.id, "harness_gone")?;
                }
                Ok(!unchanged)
            });
        }
        if silence >= policy::OWNER_IDLE && !origin.has_something_to_watch() {
            return Ok(false);
        }
        if holder.maybe_unread_grant.is_some() && self.is_idle(&holder) {
            RoomTx::change(store, &room, |room_tx| turn_ops::announce_again(room_tx, fence))?;
        }
        if !needs_renewal {
            return Ok(true);
        }
        RoomTx::change(store, &room, |room_tx| {
            Ok(room_tx.room.turn.renew(fence, room_tx.now).is_ok())
        })
    }

    /// `None` once the lease has ended.
    fn read(&self) -> Result<Option<Holding>> {
        self.store.read(|tx| {
            let Some(room) = Room::numbered(tx, self.room)? else { return Ok(None) };
            let Ok(lease) = room.turn.check(self.fence).cloned() else { return Ok(None) };
            let Some(holder) = Member::find(tx, &room, &lease.holder)? else { return Ok(None) };
            let room_tx = RoomTx::of(tx, self.store.home(), room, vec![holder.clone()]);
            let silence =
                if room_tx.is_listening(&holder.id) { 0 } else { holder.silence(room_tx.now) };
            let needs_renewal = !within(policy::RENEWAL, lease.renewed_at, room_tx.now);
            Ok(Some(Holding { room: room_tx.room, holder, silence, needs_renewal }))
        })
    }

    /// An agent's prompt shows for a moment between its tool calls, so it must be idle twice.
    fn is_idle(&mut self, holder: &Member) -> bool {
        match holder.origin.activity(self.store.home()) {
            Some(activity) => {
                let is_idle = activity == Activity::Idle;
                std::mem::replace(&mut self.was_idle, is_idle) && is_idle
            }
            // Codex stops reading a command's output after 10 s, and is not told when it ends.
            None => holder.origin.is_codex() && self.unseen_deadline.has_passed(),
        }
    }
}

/// Removes the lock files of leases that were ended by a command that was then killed.
fn remove_stale_locks(store: &Store, own: &str) -> Result<()> {
    let entries = fs::read_dir(guardian_lock::directory(store.home())).into_iter().flatten();
    let mut leases: Vec<String> =
        entries.flatten().filter_map(|entry| entry.file_name().into_string().ok()).collect();
    leases.retain(|lease| lease != own);
    if leases.is_empty() {
        return Ok(());
    }
    // A file is made after its lease is committed, so a lease that this read misses has ended.
    let rooms = store.read(Room::all_open)?;
    for lease in leases {
        if !rooms
            .iter()
            .any(|room| room.turn.lease.as_ref().is_some_and(|current| current.id == lease))
        {
            guardian_lock::remove(store.home(), &lease);
        }
    }
    Ok(())
}
