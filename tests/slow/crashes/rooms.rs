//! Rooms: the turn has one holder, an event is there once or not at all, and none goes unread.

use super::{Scenario, Sweep};
use crate::support::stress::tree;
use crate::support::{Dig, Json, Run, World, now, until};

pub const ALL: &[Scenario] = &[
    ("room wait, for the turn", claim),
    ("room release", |sweep| hand_over(sweep, "release --next-action go --status")),
    ("room assign", |sweep| {
        hand_over(sweep, "assign codex:b --operator-requested --next-action go --status")
    }),
    ("room take", take),
    ("room join", |sweep| membership(sweep, "leave", "join", [1, 2])),
    ("room leave", |sweep| membership(sweep, "join", "leave", [2, 1])),
    ("room msg send", message),
    ("room wait, for a message", receive),
    ("room ask", |sweep| event(sweep, "gemini:visitor", "ask root --to codex:b")),
    ("room kick", |sweep| event(sweep, A, "kick codex:b --force --reason")),
    ("room notes add", note),
    ("room standby", standby),
    ("room create", create),
    ("room remove", remove),
    ("room ack", acknowledge),
    ("room msg reply", answer_visitor),
    ("room roles set", |sweep| roles(sweep, "roles set codex:b")),
    ("room roles default", |sweep| roles(sweep, "roles default codex")),
    ("room instructions update", instructions),
    ("room's guardian", guardian),
];

const A: &str = "claude:a";
const B: &str = "codex:b";
const OPERATOR: &str = "human:operator";

struct Room(World);

impl Room {
    fn new() -> Room {
        let room = Room(World::quick());
        // So that nothing above it, in /tmp, decides which room this is.
        std::fs::create_dir(room.0.work.join(".git")).unwrap();
        room.run(A, "join").ok();
        room.run(B, "join").ok();
        room
    }

    fn run(&self, member: &str, line: &str) -> Run {
        self.0.line(&format!("room {line}")).env("TT_HARNESS_AGENT_ID", member)
    }

    fn holder(&self) -> Option<String> {
        self.run(A, "state").json().dig("room.owner").as_str().map(String::from)
    }

    fn events_with(&self, token: &str) -> i64 {
        self.0.rows(&format!("room_events WHERE content LIKE '%{token}%' OR reason = '{token}'"))
    }

    /// Sets a field of a member's record to this JSON.
    fn alter(&self, member: &str, field: &str, value: &str) {
        let sql = "UPDATE room_members SET record = json_set(record, ?, json(?)) WHERE agent = ?";
        assert_eq!(self.0.store().execute(sql, [&format!("$.{field}"), value, member]), Ok(1));
    }

    /// Gives the turn to this member, whoever has it, and leaves it a guardian.
    fn seize(&self, member: &str) -> Json {
        if self.holder().as_deref() != Some(member) {
            self.run(member, "take --operator-requested").ok();
        }
        let turn = self.run(member, "try").json();
        assert_eq!(turn.text("status"), "your_turn");
        let guardians = || tree(&self.0.state.join("run/guardians")).len() - 1;
        until("there is one guardian", || guardians() == 1);
        turn
    }
}

impl Drop for Room {
    fn drop(&mut self) {
        for member in [A, B] {
            self.run(member, "leave").output();
        }
    }
}

fn claim(sweep: &Sweep) {
    let room = Room::new();
    sweep.over(&room.0, |trial| {
        room.seize(B);
        room.run(B, "assign claude:a --operator-requested --next-action go --status")
            .arg(&trial.token)
            .ok();
        let printed = trial.run(room.run(A, "wait"));
        trial.assert_whole(printed, room.holder().as_deref(), [None, Some(A)]);
        let again = room.run(A, "try").json();
        assert_eq!(again.text("status"), "your_turn");
        assert!(printed || again.compact().contains(&trial.token), "the handoff was lost");
        // The next trial starts over from a guardian that died.
        room.0.process(again.int("guardian_pid") as i32).signal(libc::SIGKILL);
    });
}

fn hand_over(sweep: &Sweep, command: &str) {
    let room = Room::new();
    sweep.over(&room.0, |trial| {
        room.seize(A);
        let acked = trial.run(room.run(A, command).arg(&trial.token));
        let found = (room.holder(), room.events_with(&trial.token));
        trial.assert_whole(acked, found, [(Some(A.into()), 0), (None, 1)]);
        room.seize(B);
    });
}

fn take(sweep: &Sweep) {
    let room = Room::new();
    sweep.over(&room.0, |trial| {
        room.seize(B);
        let acked = trial.run(room.run(A, "take --operator-requested"));
        trial.assert_whole(acked, room.holder().as_deref(), [Some(B), Some(A)]);
        room.seize(A);
    });
}

fn membership(sweep: &Sweep, undo: &str, command: &str, members: [usize; 2]) {
    let room = Room::new();
    sweep.over(&room.0, |trial| {
        room.run(B, "join").ok();
        room.run(B, undo).ok();
        let acked = trial.run(room.run(B, command));
        trial.assert_whole(acked, room.run(A, "state").json().list("members").len(), members);
    });
}

fn message(sweep: &Sweep) {
    let room = Room::new();
    sweep.over(&room.0, |trial| {
        let acked = trial.run(room.run(A, "msg send codex:b").arg(&trial.token));
        let received = room.run(B, "try --park").json().compact().matches(&trial.token).count();
        trial.assert_whole(acked, (room.events_with(&trial.token), received), [(0, 0), (1, 1)]);
    });
}

fn event(sweep: &Sweep, member: &str, command: &str) {
    let room = Room::new();
    sweep.over(&room.0, |trial| {
        room.run(B, "join").ok();
        let acked = trial.run(room.run(member, command).arg(&trial.token));
        trial.assert_whole(acked, room.events_with(&trial.token), [0, 1]);
    });
}

/// What was not printed comes again.
fn receive(sweep: &Sweep) {
    let room = Room::new();
    sweep.over(&room.0, |trial| {
        room.run(A, "msg send codex:b").arg(&trial.token).ok();
        let printed = trial.run(room.run(B, "wait --park"));
        let again = room.run(B, "wait --park --timeout 1ms").ok();
        assert!(printed || again.contains(&trial.token), "{again}");
    });
}

fn note(sweep: &Sweep) {
    let room = Room::new();
    sweep.over(&room.0, |trial| {
        let acked = trial.run(room.run(A, "notes add").arg(&trial.token));
        let found = room.0.rows(&format!("room_notes WHERE body = '{}'", trial.token));
        trial.assert_whole(acked, found, [0, 1]);
    });
}

fn standby(sweep: &Sweep) {
    let room = Room::new();
    sweep.over(&room.0, |trial| {
        room.run(B, "leave").ok();
        room.run(B, "join").ok();
        let acked = trial.run(room.run(B, "standby --wake manual"));
        let state = room.run(A, "state").json();
        trial.assert_whole(acked, state.text("members.1.wait_intent"), ["active", "parked"]);
    });
}

fn create(sweep: &Sweep) {
    let room = Room::new();
    sweep.over(&room.0, |trial| {
        std::fs::create_dir_all(room.0.work.join("part")).unwrap();
        let acked = trial.run(room.run(A, "create part --name part"));
        assert!(!acked || room.run(A, "list").ok().contains("part"));
        room.run(A, "create part --name part").ok();
        room.run(OPERATOR, "remove part").ok();
    });
}

/// Wherever it stopped, running it again finishes the work.
fn remove(sweep: &Sweep) {
    let room = Room::new();
    let file = room.0.write("part/.talking-stick/room.toml", "");
    let is_open = || room.0.rows("rooms WHERE name = 'part' AND NOT closed") == 1;
    sweep.over(&room.0, |trial| {
        room.run(A, "create part --name part").ok();
        let acked = trial.run(room.run(OPERATOR, "remove part"));
        if !acked && is_open() {
            room.run(OPERATOR, "remove part").ok();
        }
        assert!(!file.exists() && !is_open());
    });
}

fn acknowledge(sweep: &Sweep) {
    let room = Room::new();
    sweep.over(&room.0, |trial| {
        let seq = room.run(A, "msg send codex:b hello").json().int("event_seq");
        room.alter(
            B,
            "wake.batches",
            &format!(r#"[{{"token":"{}","seqs":[{seq}]}}]"#, trial.token),
        );
        let acked = trial.run(room.run(B, "ack").arg(&trial.token));
        trial.assert_whole(acked, room.0.rows(&format!("room_inbox WHERE seq = {seq}")), [1, 0]);
    });
}

fn answer_visitor(sweep: &Sweep) {
    let room = Room::new();
    let asked = room.run("gemini:visitor", "ask root --to codex:b why").json();
    sweep.over(&room.0, |trial| {
        let reply = room.run(B, "msg reply").arg(asked.text("request_id")).arg(&trial.token);
        trial.assert_whole(trial.run(reply), room.events_with(&trial.token), [0, 1]);
    });
}

fn roles(sweep: &Sweep, command: &str) {
    let room = Room::new();
    let told = || room.0.rows("room_events WHERE content LIKE '%next turn: tester%'");
    sweep.over(&room.0, |trial| {
        room.run(OPERATOR, command).arg("reviewer").ok();
        let before = told();
        let acked = trial.run(room.run(OPERATOR, command).arg("tester"));
        let shown = room.run(B, "instructions show").json();
        trial.assert_whole(acked, shown.text("roles.0"), ["reviewer", "tester"]);
        trial.assert_whole(acked, told(), [before, before + 1]);
    });
}

fn instructions(sweep: &Sweep) {
    let room = Room::new();
    sweep.over(&room.0, |trial| {
        let path = room.0.write(room.0.state.join("instructions.md"), &trial.token);
        let acked = trial.run(room.run(OPERATOR, "instructions update"));
        let text = std::fs::read_to_string(path).unwrap();
        assert!(text.ends_with(&trial.token), "{text}");
        trial.assert_whole(acked, text.contains("End of the guide"), [false, true]);
    });
}

/// Its whole life, up to freeing the turn of a holder that is gone. It acknowledges nothing.
fn guardian(sweep: &Sweep) {
    let room = Room::new();
    let revocations = || room.0.rows("room_events WHERE reason = 'harness_gone'");
    sweep.over(&room.0, |trial| {
        let turn = room.seize(A);
        room.0.process(turn.int("guardian_pid") as i32).signal(libc::SIGKILL);
        room.alter(A, "last_seen_at", &(now() - 11 * 60_000).to_string());
        room.alter(A, "origin.process", &format!(r#"{{"pid":{},"start":1}}"#, std::process::id()));
        let before = revocations();
        let guard = format!("guard 1 {} {}", turn.int("turn_id"), turn.text("lease_id"));
        trial.run(room.run(A, &guard));
        let found = (room.0.rows("rooms WHERE turn ->> 'lease' IS NULL"), revocations());
        trial.assert_whole(trial.is_spared(), found, [(0, before), (1, before + 1)]);
        room.seize(B);
        room.run(A, "leave").ok();
        room.run(A, "join").ok();
    });
}
