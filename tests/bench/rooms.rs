//! A room's two wake-ups, a message and the turn, in a new room and in one with a long history.

use std::process::Command;
use std::rc::Rc;

use crate::hcom;
use crate::observe::{Process, run, wake};
use crate::plan::{Budget, Plan};
use crate::rig::Rig;

const MESSAGE: &str = "`msg send` to the waiter's output";
const TURN: &str = "`release` to the next `your_turn`";
const MEMBERS: [&str; 2] = ["claude:one", "codex:two"];

pub fn plan(plan: &mut Plan) {
    plan.time(MESSAGE, Budget::TmuxFloors(2.0, 1), message(room(0)));
    hcom::compare(plan, MESSAGE);
    plan.time(TURN, Budget::TmuxFloors(4.0, 2), turn(room(0)));
    let name = "`msg send` after 100,000 events";
    plan.time(name, Budget::Times(1.3, MESSAGE.into()), message(room(100_000)));
    let name = "`release` after 100,000 events";
    plan.time(name, Budget::Times(1.3, TURN.into()), turn(room(100_000)));
}

fn as_member(rig: &Rig, member: &str, words: &str) -> Command {
    let mut command = rig.tmt(&["room"]);
    command.args(words.split(' ')).args(["--agent", member, "--json"]);
    command
}

/// The first member holds the turn, and neither has anything to read.
fn room(events: usize) -> Rc<Rig> {
    let (rig, [one, two]) = (Rig::new(), MEMBERS);
    run(&mut as_member(&rig, one, "wait --claim"), "your_turn");
    run(&mut as_member(&rig, two, "join"), two);
    run(&mut as_member(&rig, two, "msg send room hello"), "event_seq");
    if events > 0 {
        rig.world.fill_room_events(events);
    }
    for member in MEMBERS {
        run(&mut as_member(&rig, member, "try"), "status");
    }
    rig
}

fn message(rig: Rc<Rig>) -> impl FnMut() -> std::time::Duration {
    let [one, two] = MEMBERS;
    move || {
        let waiter = Process::start(&mut as_member(&rig, two, "wait"));
        wake(waiter, &mut as_member(&rig, one, &format!("msg send {two} ping")), "ping")
    }
}

fn turn(rig: Rc<Rig>) -> impl FnMut() -> std::time::Duration {
    let [mut holder, mut next] = MEMBERS;
    move || {
        let waiter = Process::start(&mut as_member(&rig, next, "wait"));
        let mut release = as_member(&rig, holder, "release --status done --next-action go");
        (holder, next) = (next, holder);
        wake(waiter, &mut release, "your_turn")
    }
}
