//! Rooms on a machine that sleeps, changes its name and loses its tmux socket.

use tmt::text::{sha256, to_hex};

use crate::support::rooms::{MINUTE, Rooms, is_alive, repository};
use crate::support::{self, Dig, World};

/// Moves every stored wall time into the past, and no time awake: what a sleep leaves behind.
fn sleep(world: &World, length: i64) {
    let age_moment = |table: &str, column: &str, field: &str| {
        let moment = format!("json_extract({column}, '$.{field}')");
        let aged =
            format!("(CAST({moment} AS INTEGER) - ?) || substr({moment}, instr({moment}, ':'))");
        format!("UPDATE {table} SET {column} = json_set({column}, '$.{field}', {aged})")
    };
    let age_time = |table: &str, column: &str, field: &str| {
        let aged = format!("json_extract({column}, '$.{field}') - ?");
        format!("UPDATE {table} SET {column} = json_replace({column}, '$.{field}', {aged})")
    };
    let mut store = world.store();
    let at_once = store.transaction().unwrap();
    for sql in [
        age_moment("rooms", "turn", "adjusted_at"),
        age_time("rooms", "turn", "lease.renewed_at"),
        age_time("rooms", "turn", "reservation.made_at"),
        age_time("rooms", "turn", "freed_at"),
        age_moment("room_members", "record", "last_seen_moment"),
        age_time("room_members", "record", "last_seen_at"),
    ] {
        assert!(at_once.execute(&sql, [length]).unwrap() > 0);
    }
    at_once.commit().unwrap();
}

#[test]
fn time_asleep_counts_against_no_lease_reservation_or_presence() {
    let world = repository();
    let [a, b, c] = world.joined(["a", "b", "c"]);
    a.claim();
    sleep(&world, 600 * MINUTE);
    assert_eq!(b.tt("try").json().text("status"), "not_yet");
    b.room("take --reason offered").fails("TAKEOVER_NOT_AVAILABLE", 5);
    assert_eq!(b.tt("health").json().text("lease.status"), "valid");
    assert_eq!(b.tt("state").json().text("members.2.status"), "active");

    a.tt("assign c --operator-requested").json();
    sleep(&world, 32 * MINUTE);
    assert_eq!(b.tt("try").json().text("reserved_for"), "c");
    assert_eq!(c.tt("try").json().text("status"), "your_turn");
    // Time awake still counts, on either side of a sleep.
    world.age_member("c", "last_seen_at", 31 * MINUTE);
    sleep(&world, 32 * MINUTE);
    assert_eq!(b.tt("try").json().text("reason"), "owner_idle");
}

fn id_under(hostname: &str, session: &str) -> String {
    let seed = format!("claude\0{hostname}\0harness:{session}\0{}", tmt::sys::files::user_id());
    format!("claude:{}", to_hex(&sha256::digest(seed.as_bytes())[..4]))
}

fn rename_host(world: &World, hostname: &str) {
    let name = format!("{hostname} {:?}", tmt::sys::process_table::namespace());
    let sql = "UPDATE room_members SET record = json_set(record, '$.origin.realm', ?)";
    assert_eq!(world.store().execute(sql, [name]).unwrap(), 1);
}

#[test]
fn a_member_that_joined_under_another_hostname_keeps_its_id_and_turn() {
    let world = repository();
    let claude =
        |session| world.harness(&[("CLAUDECODE", "1"), ("CLAUDE_CODE_SESSION_ID", session)]);
    assert_eq!(claude("s").id, id_under("", "s"));

    let stored = id_under("cafe.local", "s");
    world.outsider(&stored).claim();
    rename_host(&world, "cafe.local");
    assert_eq!(claude("other").id, id_under("", "other"));
    // The first `try` stores today's hostname over the one that the id was made from.
    for _ in 0..2 {
        assert_eq!(claude("s").id, stored);
        assert_eq!(claude("s").tt("try").json().text("reason"), "already_owner");
    }
    let stop = world.tmt(["hook", "claude", "stop"]).stdin(r#"{"session_id":"s"}"#);
    assert!(stop.ok().contains("tt release"));
}

#[test]
fn a_process_is_still_watched_under_another_hostname() {
    let world = repository();
    let holder = world.resident("a", "tt wait --claim");
    rename_host(&world, "cafe.local");
    let state = || world.run("tt", ["state"]).json();
    assert_eq!(state().text("members.0.process_liveness"), "alive");
    drop(holder);
    assert_eq!(state().text("room.state"), "owner_gone");
}

#[test]
fn a_holder_whose_server_is_unreachable_keeps_its_turn_and_name() {
    let world = repository();
    let pane = world.idle_pane();
    world.name(&pane, "writer");
    world.outsider("a").tt("wait --claim").from(&pane).json();
    let hidden = world.root.join("moved.sock");
    std::fs::rename(&world.socket, &hidden).unwrap();
    let (told, listed) = (
        world.outsider("b").tt("try").output(),
        world.tmt(["list", "--json"]).from(&pane).output(),
    );
    std::fs::rename(&hidden, &world.socket).unwrap();
    assert_eq!(told.json().text("status"), "not_yet");
    listed.fails("RECONCILIATION_FAILED", 1);
    assert_eq!(world.tmt(["list"]).json().text("identities.0.name"), "writer");
}

#[test]
fn a_holder_that_is_a_zombie_is_gone() {
    let world = repository();
    let holder = world.resident("a", "tt wait --claim");
    // Nothing collects it until it is dropped.
    holder.signal(libc::SIGKILL);
    support::until("it has died", || !is_alive(holder.pid().into()));
    assert_eq!(world.outsider("b").tt("try").json().text("reason"), "owner_gone");
}

#[test]
fn a_holder_whose_wait_went_unread_is_woken_once_its_agent_is_idle() {
    let world = repository();
    let agent = world.stand_in("codex");
    let [a, b] = world.joined(["a", "b"]);
    a.claim();
    agent.set("work");
    let unread = b.tt("wait").from(&agent.pane).spawn();
    support::until("it listens", || b.tt("health").json().flag("listener.active"));
    a.tt("release --status precious").json();
    assert_eq!(unread.wait().json().text("status"), "your_turn");
    agent.set("idle");
    assert!(agent.message(0).ends_with("run: tt wait --json"));
    let again = b.tt("wait").from(&agent.pane).json();
    assert_eq!((again.text("status"), again.text("handoff.status")), ("your_turn", "precious"));
    assert_eq!(agent.messages().len(), 1);
}
