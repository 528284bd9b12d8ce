//! Coming and going: joining, moving between a repository's rooms, leaving and being removed.

use super::address::{self, PaneOf};
use super::codes::{
    CANNOT_KICK_SELF, HOLDS_TURN_ELSEWHERE, ROOM_IN_USE, TARGET_ACTIVE, UNKNOWN_TARGET,
};
use super::event::{Event, Kind};
use super::locate::Site;
use super::origin::Origin;
use super::{Caller, Locator, Member, Room, Scene, Which, caller, retention};
use crate::error::Result;
use crate::json::Object;
use crate::object;
use crate::store::{Store, Tx};
use crate::sys::clock;

/// Finds a room, and makes or reopens it if need be.
impl Which for Site {
    fn find_in(&self, tx: &Tx) -> Result<Room> {
        let Some(found) = Room::at(tx, &self.path)? else {
            return Room::create(tx, self, clock::now_ms());
        };
        let (name, repository) = (self.name.clone(), self.repository.clone());
        let room = Room { closed: false, name, repository, ..found.clone() };
        if room != found {
            room.save(tx)?;
        }
        Ok(room)
    }
}

/// What is found out about a newcomer before the transaction, since it may take a call to tmux.
pub struct Arrival {
    pub site: Site,
    pub room_existed: bool,
    id: String,
    origin: Origin,
}

impl Arrival {
    pub fn prepare(store: &Store, locator: &Locator, caller: &Caller) -> Result<Arrival> {
        let (site, room_existed, known) = store.read(|tx| {
            let site = locator.site(tx)?;
            let room = Room::at(tx, &site.path)?;
            let known = room.as_ref().map(|room| Member::find(tx, room, &caller.id)).transpose()?;
            Ok((site, room.is_some(), known.flatten()))
        })?;
        let origin = match caller::is_console(&caller.id) {
            true => Origin::of_this_process(locator),
            false => Origin::observe(store, locator, caller, known.as_ref().map(|it| &it.origin)),
        };
        Ok(Arrival { site, room_existed, id: caller.id.clone(), origin })
    }

    /// Makes it a member, or brings its member up to date, and then does the work.
    pub fn enter<T>(&self, store: &Store, work: impl FnOnce(&mut Scene) -> Result<T>) -> Result<T> {
        Scene::change(store, &self.site, |scene| {
            if scene.member(&self.id).is_none() {
                self.add(scene)?;
            }
            let now = scene.now;
            if let Some(member) = scene.member_mut(&self.id) {
                (member.origin, member.last_seen_at) = (self.origin.clone(), now);
            }
            work(scene)
        })
    }

    fn add(&self, scene: &mut Scene) -> Result<()> {
        let id = self.id.as_str();
        for room in Room::joined_by(scene.tx, id)? {
            if room.repository != scene.room.repository {
                continue;
            }
            if room.turn.involves(id) {
                let message = format!(
                    "You hold the turn in {}, or are next for it. Release it there first.",
                    room.path
                );
                return Err(HOLDS_TURN_ELSEWHERE.error(message).detail("room_id", room.uuid));
            }
            let reason = format!("moved to {}", scene.room.path);
            let event = Event::new(Kind::Leave, Some(id), None).because(Some(&reason));
            scene.also(room, |old| part(old, id, event))?;
        }
        supersede(scene, id, |other| self.origin.supersedes(other))?;
        if !scene.members.is_empty() && !caller::is_console(id) {
            scene.emit(Event::new(Kind::Join, Some(id), None))?;
        }
        let ordinal = scene.members.last().map_or(0, |last| last.ordinal + 1);
        scene.members.push(Member {
            id: id.into(),
            ordinal,
            joined_at: scene.now,
            rank: scene.room.turn.newcomer_rank(),
            ..Member::default()
        });
        retention::purge_an_idle_room(scene)
    }
}

/// Retires the conversations whose place the successor has taken, as after `/clear`.
pub(super) fn supersede(
    scene: &mut Scene,
    successor: &str,
    ended: impl Fn(&Origin) -> bool,
) -> Result<()> {
    let old = scene.agents().filter(|member| member.id != successor && ended(&member.origin));
    for id in old.map(|member| member.id.clone()).collect::<Vec<_>>() {
        part(scene, &id, Event::new(Kind::SessionSuperseded, Some(&id), Some(successor)))?;
    }
    Ok(())
}

/// Removes a member and tells the others. A console comes and goes unannounced.
pub(super) fn part(scene: &mut Scene, id: &str, event: Event) -> Result<()> {
    scene.remove(id)?;
    if event.kind == Kind::Kick || !caller::is_console(id) {
        scene.emit(event)?;
    }
    Ok(())
}

pub fn leave(store: &Store, which: &impl Which, caller: &Caller) -> Result<Object> {
    Scene::change(store, which, |scene| {
        scene.act_as(caller)?;
        part(scene, &caller.id, Event::new(Kind::Leave, Some(&caller.id), None))?;
        Ok(departure(scene, "left"))
    })
}

pub struct Kick<'a> {
    pub target: &'a str,
    pub reason: Option<&'a str>,
    /// Even a member that is alive.
    pub force: bool,
    pub pane_of: PaneOf,
}

pub fn kick(store: &Store, which: &impl Which, caller: &Caller, kick: &Kick) -> Result<Object> {
    let find = |scene: &Scene| {
        address::member(scene, &caller.id, kick.target, kick.pane_of, UNKNOWN_TARGET).cloned()
    };
    let seen = Scene::view(store, which, find)?;
    let dead = (!kick.force && seen.origin.is_proven_gone()).then_some(seen);
    Scene::change(store, which, |scene| {
        scene.admit(caller)?;
        scene.dead = dead;
        let target = find(scene)?;
        let id = target.id.as_str();
        if id == caller.id {
            return Err(CANNOT_KICK_SELF.error("You cannot kick yourself. Leave instead."));
        }
        if !kick.force && scene.is_active(&target) {
            let message = format!("{id} is still active. Add --force to remove it all the same.");
            return Err(TARGET_ACTIVE.error(message).detail("agent_id", id));
        }
        let turn = scene.room.turn.clone();
        part(scene, id, Event::new(Kind::Kick, Some(&caller.id), Some(id)).because(kick.reason))?;
        Ok(departure(scene, "kicked")
            .with("kicked_agent_id", id)
            .with("target_was_owner", turn.holder() == Some(id))
            .with("target_was_reserved_for", turn.reserved_for() == Some(id)))
    })
}

/// Ends every membership and every wait. The history stays, until retention ends.
pub fn close(scene: &mut Scene, caller: &Caller) -> Result<()> {
    let turn = &scene.room.turn;
    if let Some(holder) = turn.holder().or(turn.reserved_for()) {
        let message =
            format!("{holder} has this room's turn. Have it released, or kick it, first.");
        return Err(ROOM_IN_USE.error(message));
    }
    scene.emit(Event::new(Kind::Close, Some(&caller.id), None))?;
    scene.room.closed = true;
    scene.members.clone().iter().try_for_each(|member| scene.remove(&member.id))
}

fn departure(scene: &Scene, status: &str) -> Object {
    object! {
        "status": status,
        "room_id": &scene.room.uuid,
        "canonical_path": &scene.room.path,
        "remaining_members": scene.members.len(),
    }
}
