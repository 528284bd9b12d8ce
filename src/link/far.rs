//! The far end of a host's link. It lives as long as the link, and keeps nothing but in the store.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::message::Incoming;
use super::mirror::Mirror;
use super::pool::Wanted;
use super::typist::Typist;
use super::wire::Link;
use super::{LINK_REFUSED, REREAD, agents};
use crate::error::Result;
use crate::exchange::Remote;
use crate::exchange::helpers::{self, GRACE_MS};
use crate::exchange::traffic::Traffic;
use crate::json::{Json, Object};
use crate::peer::Invocation;
use crate::send::entry::Destination;
use crate::send::helper;
use crate::store::doorbell::{self, Doorbell};
use crate::store::{Home, STORAGE_ERROR, Store};
use crate::sys::clock::{Deadline, Moment};
use crate::sys::lock::{self, Patience};
use crate::sys::poll::Watch;
use crate::sys::{detach, files, signals};

/// An earlier far end may be in the middle of typing.
const HANDOVER: Duration = Duration::from_secs(20);

/// `hello` is the near side's first call. `greeted_at` is from before this end greeted it.
pub(crate) fn serve(
    link: &mut Link,
    invocation: &Invocation,
    id: i64,
    hello: &Json,
    greeted_at: Moment,
) -> Result<()> {
    signals::catch();
    let name = hello.get("name").and_then(Json::as_str).unwrap_or_default();
    let ready = || {
        if !Remote::is_guest_link(name) {
            return Err(LINK_REFUSED.error("That is no name for a near side."));
        }
        let store = Store::locate()?;
        let topic = helper::topic(&Destination::Link(name.into()));
        let turn = ServingLock::take(store.home(), name, &topic, greeted_at)?;
        let typist = Typist::start(name, &turn.lock)?;
        Ok((Doorbell::register(store.home(), &[topic])?, turn, typist, store))
    };
    let ready = ready();
    link.answer(id, ready.as_ref().map(|_| Object::new()).map_err(Clone::clone));
    let (bell, turn, mut typist, store) = ready?;
    let mut mirror = Mirror::new(&store, invocation, name);
    let mut wanted = Wanted::new(&store, invocation);
    let mut upkeep_at = Deadline::after_ms(GRACE_MS as u64);
    while !turn.is_overtaken() {
        bell.silence();
        loop {
            let (id, answer) = match link.receive() {
                Err(_) => {
                    helpers::restart(&store);
                    return Ok(());
                }
                Ok(None) => break,
                Ok(Some(Incoming::Greeting(_))) => continue,
                Ok(Some(Incoming::Answer { id, result })) => {
                    mirror.take_answer(id, result)?;
                    continue;
                }
                Ok(Some(Incoming::Call { method, params, .. })) if method == "want" => {
                    wanted.hear(&params);
                    continue;
                }
                Ok(Some(Incoming::Call { id, method, .. })) if method == "agents" => {
                    (id, agents::here(&store, invocation))
                }
                Ok(Some(Incoming::Call { id, method, params })) if method == "ask" => {
                    upkeep_at = upkeep_at.min(Deadline::after_ms(GRACE_MS as u64));
                    (id, typist.ask(&params)?)
                }
                Ok(Some(Incoming::Call { id, method, params })) => {
                    (id, mirror.serve(&method, &params)?)
                }
            };
            if let Some(id) = id {
                link.answer(id, answer);
            }
            if !link.has_more() || turn.is_overtaken() || upkeep_at.has_passed() {
                break;
            }
        }
        mirror.send(link, &Traffic::read(&store, name)?)?;
        wanted.send(link)?;
        if upkeep_at.has_passed() {
            detach::reap_helpers();
            helpers::restart(&store);
            upkeep_at = Deadline::after(REREAD);
        }
        let (mut watches, look_at) = wanted.wakes();
        watches.push(Watch::Read(bell.descriptor()));
        if !link.sleep(&watches, upkeep_at.min(look_at)) {
            break;
        }
    }
    helpers::restart(&store);
    Ok(())
}

/// The right to serve one near side. The far end of a link that was given up may still run, with
/// calls unread. If it took an `ask` that its successor had refused or seen cancelled, the asker
/// would have been told a falsehood. So the newer end takes the turn, and the older never does.
struct ServingLock {
    /// It holds the time at which the newest end greeted.
    newest: PathBuf,
    greeted_at: Moment,
    lock: File,
}

impl ServingLock {
    fn take(home: &Home, name: &str, topic: &str, greeted_at: Moment) -> Result<ServingLock> {
        let lock_path = lock_path(home, name);
        let newest = home.run("links").join(format!("{name}.newest"));
        let cannot = |error| STORAGE_ERROR.cannot("write", &lock_path, error);
        let patience = Patience::UntilSignalOr(Deadline::after(HANDOVER));
        {
            let _writing =
                lock::claim(&home.run("links").join("newest"), patience).map_err(cannot)?;
            if !is_overtaken(&newest, greeted_at) {
                files::create_private_dir(&home.run("links"))
                    .and_then(|()| fs::write(&newest, greeted_at.to_string()))
                    .map_err(cannot)?;
            }
        }
        doorbell::ring(home, &[topic]);
        match lock::claim(&lock_path, patience).map_err(cannot)? {
            Some(lock) if !is_overtaken(&newest, greeted_at) => {
                Ok(ServingLock { newest, greeted_at, lock })
            }
            _ => Err(LINK_REFUSED.error("Another link of this near side is open.")),
        }
    }

    fn is_overtaken(&self) -> bool {
        is_overtaken(&self.newest, self.greeted_at)
    }
}

fn is_overtaken(newest: &Path, greeted_at: Moment) -> bool {
    let newest = fs::read_to_string(newest).ok().and_then(|text| Moment::parse(&text));
    newest.is_some_and(|newest| newest.is_later_in_boot_than(greeted_at))
}

fn lock_path(home: &Home, name: &str) -> PathBuf {
    home.run("links").join(format!("{name}.lock"))
}

pub(super) fn is_serving(home: &Home, name: &str) -> bool {
    lock::is_held(&lock_path(home, name))
}
