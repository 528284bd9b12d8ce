//! The detached helper that renews a holder's lease, and frees the turn of a holder that is gone.
//!
//! It holds a lock file named after the lease, with its pid inside. Whoever ends the lease removes
//! that file, which is the guardian's sign to go.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use super::codes::GUARDIAN_FAILED;
use super::policy::{self, within};
use super::turn::{Fence, Life};
use super::{Member, Room, RoomTx, turn_ops};
use crate::error::Result;
use crate::store::doorbell::{self, Doorbell, Wake};
use crate::store::{Home, Store};
use crate::sys::clock::Deadline;
use crate::sys::lock::{self, Patience};
use crate::sys::{poll, signals};

const READY_MS: u64 = 10_000;

fn lock_path(home: &Home, lease: &str) -> PathBuf {
    home.run("guardians").join(lease)
}

fn topic(lease: &str) -> String {
    format!("lease{lease}")
}

fn ready_topic(lease: &str) -> String {
    format!("guarded{lease}")
}

/// The pid of this lease's guardian, if one is running.
pub fn pid(home: &Home, lease: &str) -> Option<u32> {
    let path = lock_path(home, lease);
    lock::is_held(&path)
        .then(|| fs::read_to_string(&path).ok()?.strip_suffix('\n')?.parse().ok())?
}

/// Gives the topic to ring, so that the guardian of an ended lease goes at once.
pub(super) fn dismiss(home: &Home, lease: &str) -> String {
    let _ = fs::remove_file(lock_path(home, lease));
    topic(lease)
}

/// The pid of a guardian that is ready, started now if there was none.
pub fn ensure(home: &Home, room: &Room, fence: &Fence) -> Result<u32> {
    let lease = fence.lease.as_str();
    if let Some(pid) = pid(home, lease) {
        return Ok(pid);
    }
    let failed = |why: String| {
        GUARDIAN_FAILED.error(format!(
            "The turn is yours, but its guardian {why}. Change nothing yet, and wait again."
        ))
    };
    let bell = Doorbell::register(home, &[ready_topic(lease)])?;
    let arguments = ["room", "guard", &room.id.to_string(), &fence.turn.to_string(), lease];
    let mut child =
        home.spawn_helper(&arguments).map_err(|it| failed(format!("cannot start ({it})")))?;
    let deadline = Deadline::after_ms(READY_MS);
    loop {
        let watch = [poll::Watch::Read(bell.descriptor())];
        let _ = poll::wait_through_signals(&watch, Deadline::after_ms(50));
        bell.silence();
        let ended = !matches!(child.try_wait(), Ok(None));
        match pid(home, lease) {
            // If ours has ended, another command's guardian was there first.
            Some(pid) if pid == child.id() || ended => return Ok(pid),
            _ if ended => return Err(failed("ended as it started".into())),
            _ if deadline.has_passed() => break,
            _ => {}
        }
    }
    // Left alone, it might yet start, and renew a lease that nobody knows they hold.
    let _ = child.kill().and_then(|()| child.wait());
    Err(failed("was not ready within 10 s".into()))
}

/// The guardian itself. It ends with the lease, and at any failure of the store.
pub fn run(store: &Store, room: i64, fence: &Fence) -> Result<()> {
    signals::catch();
    let (home, lease) = (store.home(), fence.lease.as_str());
    let path = lock_path(home, lease);
    // Whoever asks whether the lock is held takes it for a moment.
    let Ok(Some(mut file)) = lock::claim(&path, Patience::Until(Deadline::after_ms(1000))) else {
        return Ok(());
    };
    let outcome = Doorbell::register(home, &[topic(lease)]).and_then(|bell| {
        let line = format!("{}\n", std::process::id());
        if file.set_len(0).and_then(|()| file.write_all(line.as_bytes())).is_ok() {
            doorbell::ring(home, &[ready_topic(lease)]);
            dismiss_the_rest(store, lease)?;
            while bell.wait(Deadline::Never) == Wake::Look
                && is_linked(&file)
                && tick(store, room, fence)?
            {}
        }
        Ok(())
    });
    if is_linked(&file) {
        let _ = fs::remove_file(&path);
    }
    outcome
}

/// Removes the files of leases whose ender was killed before it could.
fn dismiss_the_rest(store: &Store, own: &str) -> Result<()> {
    let entries = fs::read_dir(store.home().run("guardians")).into_iter().flatten().flatten();
    let mut leases: Vec<String> =
        entries.filter_map(|it| it.file_name().into_string().ok()).collect();
    leases.retain(|lease| lease != own);
    if leases.is_empty() {
        return Ok(());
    }
    // A file is made after its lease is committed, so a lease that this read misses has ended.
    let rooms = store.read(Room::all_open)?;
    leases.retain(|lease| {
        rooms.iter().all(|room| room.turn.lease.as_ref().is_none_or(|it| it.id != *lease))
    });
    for lease in leases {
        dismiss(store.home(), &lease);
    }
    Ok(())
}

fn is_linked(file: &File) -> bool {
    file.metadata().is_ok_and(|it| it.nlink() > 0)
}

/// False once there is no more to guard. It never touches the holder's member: a renewal is no
/// sign of life.
fn tick(store: &Store, room: i64, fence: &Fence) -> Result<bool> {
    let seen = store.read(|tx| {
        let Some(room) = Room::numbered(tx, room)? else { return Ok(None) };
        let Ok(lease) = room.turn.check(fence).cloned() else { return Ok(None) };
        let Some(holder) = Member::find(tx, &room, &lease.holder)? else { return Ok(None) };
        let room_tx = RoomTx::of(tx, store.home(), room, vec![holder.clone()]);
        let silence =
            if room_tx.is_listening(&holder.id) { 0 } else { room_tx.now - holder.last_seen_at };
        let is_fresh = within(policy::RENEWAL, lease.renewed_at, room_tx.now);
        Ok(Some((room_tx.room, holder, silence, is_fresh)))
    })?;
    let Some((room, holder, silence, is_fresh)) = seen else { return Ok(false) };
    let origin = &holder.origin;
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
    Ok(is_fresh
        || RoomTx::change(store, &room, |room_tx| {
            Ok(room_tx.room.turn.renew(fence, room_tx.now).is_ok())
        })?)
}
