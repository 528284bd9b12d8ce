//! The turn through the real binary: grants, handoffs, takeovers and the guardian.

use crate::support::rooms::{MINUTE, Rooms, is_alive, repository, summary, tt_error};
use crate::support::{self, Dig, Json};

fn verdict(result: &Json) -> (&str, &str) {
    (result.text("status"), result.find("reason").map_or("", |it| it.text("")))
}

#[test]
fn a_lone_wait_listens_until_it_claims_or_has_company() {
    let world = repository();
    let a = world.outsider("a");
    let timed_out = a.room("wait --timeout 10ms").json();
    assert_eq!(
        (verdict(&timed_out), timed_out.text("wake_reason")),
        (("not_yet", "solo_room"), "timeout")
    );
    assert_eq!(a.error("wait --park --claim"), "cli_error");
    let waiting = a.listen("");
    assert_eq!(a.error("wait"), "duplicate_listener");
    world.outsider("human:ann:chat:1").tt("join").json();
    assert_eq!(world.outsider("human:ann:chat:1").error("try"), "observer_cannot_hold_turn");
    world.outsider("b").tt("join").json();
    let granted = waiting.wait().json();
    assert_eq!(
        (verdict(&granted), summary(&granted).as_str()),
        (("your_turn", "open_claim"), "join claim")
    );
    assert!(is_alive(granted.int("guardian_pid")));
    assert_eq!(a.error("wait --park"), "park_requires_release");
    assert_eq!(a.error("standby"), "park_requires_release");
}

#[test]
fn a_release_goes_to_the_fairest_waiter_with_its_handoff() {
    let world = repository();
    let [a, b, c, parked] = world.joined(["a", "b", "c", "parked"]);
    let guardian = b.claim().int("guardian_pid");
    let (first, second, hinted) = (c.listen(""), a.listen(""), parked.listen("--park"));
    let handoff = r#"{"status":"s","next_action":"n","artifacts":["a.rs"],"own":1.10}"#;
    let released = b.tt("release --stdin").stdin(format!("\u{feff}{handoff}\r\n")).json();
    assert_eq!(
        released.keys(""),
        "status room_id reserved_for event_seq no_active_waiters parked_hinted hint"
    );
    assert_eq!((released.text("reserved_for"), released.text("parked_hinted.0")), ("c", "parked"));

    let granted = first.wait().json();
    assert_eq!(verdict(&granted), ("your_turn", "sequence"));
    assert_eq!(
        (granted.dig("handoff").compact().as_str(), granted.text("from_agent_id")),
        (handoff, "b")
    );
    assert!(
        granted.find("events.0.handoff").is_none() && granted.find("events.0.room_id").is_none()
    );
    support::until("the last guardian has gone", || !is_alive(guardian));
    assert_eq!(verdict(&hinted.wait().json()), ("not_yet", "auto_claim_disabled"));
    assert_eq!(parked.read(), "", "one hint for each handoff");

    // Neither its own release nor the next claim ends the releaser's wait.
    let third = b.listen("");
    assert_eq!(c.tt("pass").json().text("reserved_for"), "a");
    assert_eq!(second.wait().json().int("turn_id"), 3);
    a.tt("release --status done --next-action go").json();
    let granted = third.wait().json();
    assert_eq!(
        (granted.text("handoff.status"), summary(&granted).as_str()),
        ("done", "claim release claim")
    );
}

#[test]
fn a_bad_handoff_changes_nothing() {
    let world = repository();
    let [a] = world.joined(["a"]);
    a.claim();
    let sized =
        |bytes: usize| format!(r#"{{"status":"{}","next_action":"n"}}"#, "x".repeat(bytes - 31));
    let bad = [
        "",
        "[]",
        "{",
        r#"{"status":" ","next_action":"n"}"#,
        r#"{"status":"s","next_action":"n","artifacts":1}"#,
    ];
    for handoff in bad.map(String::from).into_iter().chain([sized((256 << 10) + 1)]) {
        assert_eq!(tt_error(a.tt("release --stdin").stdin(handoff)), "invalid_handoff");
    }
    world.write("handoff.json", sized(256 << 10));
    assert!(a.tt("release --file handoff.json").json().flag("no_active_waiters"));
}

#[test]
fn a_free_turn_is_kept_from_its_releaser_and_briefly_for_the_fairest() {
    let world = repository();
    let [a, b, c] = world.joined(["a", "b", "c"]);
    a.claim();
    let _listening = a.listen("");
    assert_eq!(a.tt("release").json().dig("reserved_for"), &Json::Null);
    // Held half a minute in the future, the ten seconds outlast a slow machine.
    world.age_turn("freed_at", -MINUTE / 2);
    assert_eq!(verdict(&c.tt("try").json()), ("not_yet", ""));
    world.age_turn("freed_at", MINUTE / 2 + 10_000);
    assert_eq!(verdict(&c.tt("try").json()), ("your_turn", "sequence"));
    drop(_listening);

    [&a, &b].iter().for_each(|member| drop(member.read()));
    c.tt("release").json();
    world.age_turn("freed_at", -MINUTE / 2);
    assert_eq!(verdict(&c.tt("try").json()), ("not_yet", ""));
    world.age_turn("freed_at", 2 * MINUTE);
    assert_eq!(c.tt("try").json().text("status"), "your_turn");
}

#[test]
fn assign_reaches_a_parked_member_and_lapses_for_an_absent_one() {
    let world = repository();
    let [a, b, c] = world.joined(["a", "claude:b", "c"]);
    a.claim();
    assert_eq!(a.error("assign claude"), "recipient_unreachable");
    assert_eq!(a.error("assign nobody"), "unknown_member");
    let parked = b.listen("--park");
    assert!(a.tt("pass claude:b").json().flag("routed_to_parked"));
    assert_eq!(verdict(&parked.wait().json()), ("your_turn", "direct_pass"));

    b.tt("assign c --operator-requested --status kept").json();
    assert_eq!(a.tt("try").json().text("reserved_for"), "c");
    assert_eq!(a.error("take --reason impatient"), "takeover_ineligible");
    let waiting = a.listen("");
    world.age_turn("reservation.made_at", 21 * MINUTE);
    assert_eq!(waiting.wait().json().text("handoff.status"), "kept");
    assert_eq!(c.read(), "pass reservation_expired");
    c.tt("join").json();
    assert_eq!(a.tt("assign next").json().text("reserved_for"), "c");
}

#[test]
fn a_taken_turn_fences_its_former_holder_out_and_tells_it() {
    let world = repository();
    let [a, b] = world.joined(["a", "b"]);
    let guardian = a.claim().int("guardian_pid");
    assert_eq!(b.error("take --reason mine"), "cli_error");
    b.room("take --reason mine").fails("TAKEOVER_NOT_AVAILABLE", 5);
    let taken = b.tt("take --operator-requested").json();
    assert_eq!(
        (verdict(&taken), taken.text("revoked_agent_id")),
        (("your_turn", "operator_override"), "a")
    );
    assert_eq!(a.error("release"), "turn_mismatch");
    let lost = a.tt("wait").json();
    assert_eq!((verdict(&lost), summary(&lost).as_str()), (("not_yet", "lost_turn"), "takeover"));
    assert_eq!(a.error("release"), "stale_lease");
    support::until("its guardian has gone", || !is_alive(guardian));
    assert_eq!(verdict(&b.tt("take").json()), ("your_turn", "already_owner"));
    assert_eq!(verdict(&world.run("tt", ["takeover"]).json()), ("your_turn", "operator_override"));
}

#[test]
fn an_idle_holder_and_an_expired_lease_are_offered() {
    let world = repository();
    let [a, b] = world.joined(["a", "b"]);
    let guardian = a.claim().int("guardian_pid");
    world.age_member("a", "last_seen_at", 31 * MINUTE);
    support::until("a guardian with nothing to watch stops", || !is_alive(guardian));
    assert_eq!(verdict(&b.tt("try").json()), ("takeover_available", "owner_idle"));
    let endless = b.listen("");
    world.age_turn("lease.renewed_at", 46 * MINUTE);
    let offer = endless.wait().json();
    assert_eq!(
        (verdict(&offer), offer.text("room_state")),
        (("takeover_available", "owner_timeout"), "stale_owner")
    );
    assert_eq!(b.error("take"), "cli_error");
    // An expired lease works until someone takes over.
    assert_eq!(a.tt("release").json().text("status"), "released");
}

#[test]
fn the_guardian_renews_the_lease_alone_and_is_replaced() {
    let world = repository();
    let [a] = world.joined(["claude:a"]);
    let first = a.claim().int("guardian_pid");
    let members = || world.run("tt", ["state"]).json().dig("members").clone();
    let expiry = || world.run("tt", ["state"]).json().text("room.lease_expires_at").to_owned();
    let (before, granted_until) = (members(), expiry());
    world.age_turn("lease.renewed_at", 6 * MINUTE);
    support::until("it is renewed", || expiry() > granted_until);
    assert_eq!(members(), before);

    world.kill(first as i32);
    support::until("health notices", || a.tt("health").json().text("guardian.status") == "missing");
    let again = a.tt("wait --timeout 1ms").json();
    assert_eq!(verdict(&again), ("your_turn", "already_owner"));
    assert_ne!(again.int("guardian_pid"), first);
    let health = a.tt("status").json();
    assert!(health.flag("you_own") && health.flag("guardian.protects_current_turn"));
    a.tt("leave").json();
    support::until("it ends with the turn", || !is_alive(again.int("guardian_pid")));
    assert_eq!(world.guardians().len(), 0);
}

#[test]
fn a_turn_is_not_announced_without_its_guardian() {
    let world = repository();
    let [a] = world.joined(["a"]);
    let granted = a.claim();
    // With a directory in the place of its lock file, it cannot start.
    let lock = world.guardians().remove(0);
    std::fs::remove_file(&lock).unwrap();
    support::until("the first has gone", || !is_alive(granted.int("guardian_pid")));
    std::fs::create_dir(&lock).unwrap();
    a.room("try").fails("GUARDIAN_FAILED", 1);
    std::fs::remove_dir(&lock).unwrap();
    assert!(is_alive(a.tt("try").json().int("guardian_pid")));
}

#[test]
fn a_grant_that_was_never_printed_is_printed_by_the_next_wait() {
    let world = repository();
    let [a, b] = world.joined(["a", "b"]);
    a.claim();
    a.tt("release --status precious").json();
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    assert!(!b.tt("wait").command.stdout(writer).output().unwrap().status.success());
    let granted = b.tt("wait").json();
    assert_eq!(
        (granted.text("handoff.status"), summary(&granted).as_str()),
        ("precious", "release claim")
    );

    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let mut take = a.tt("take --operator-requested");
    assert!(!take.command.stdout(writer).output().unwrap().status.success());
    assert_eq!(verdict(&a.wait_for_turn()), ("your_turn", "already_owner"));
}

#[test]
fn a_dead_holder_is_offered_at_once_and_freed_after_the_grace() {
    let world = repository();
    let holder = world.resident("a", "tt wait --claim");
    let b = world.outsider("b");
    let waiting = b.listen("");
    let pid = holder.pid().to_string();
    drop(holder);
    // What a command that outlived it would do.
    world.outsider("a").tt("try").env("CLAUDECODE", "1").env("CLAUDE_PID", pid).json();
    let offer = waiting.wait().json();
    assert_eq!(
        (verdict(&offer), offer.text("current_owner")),
        (("takeover_available", "owner_gone"), "a")
    );
    assert_eq!(b.tt("state").json().text("room.state"), "owner_gone");
    assert_eq!(verdict(&b.tt("take --reason dead").json()), ("your_turn", "owner_gone"));
    b.tt("leave").json();

    drop(world.resident("c", "tt take --reason free"));
    world.age_member("c", "last_seen_at", 11 * MINUTE);
    support::until("the guardian frees the turn", || world.guardians().is_empty());
    assert_eq!(b.tt("events --event release").json().text("events.0.reason"), "harness_gone");
}

#[test]
fn codex_and_other_namespaces_keep_the_grace() {
    let world = repository();
    let b = world.outsider("b");
    drop(world.resident("a", "CLAUDECODE= CODEX_PID=$$ CODEX_THREAD_ID=t tt wait --claim"));
    assert_eq!(b.tt("state").json().text("members.0.process_liveness"), "gone");
    assert_eq!(verdict(&b.tt("try").json()), ("not_yet", ""));
    let elsewhere = "UPDATE room_members SET record =
        json_set(record, '$.origin.harness', 'claude', '$.origin.realm', 'elsewhere') WHERE agent = 'a'";
    world.store().execute(elsewhere, []).unwrap();
    assert_eq!(b.tt("state").json().text("members.0.process_liveness"), "unknown");
    assert_eq!(verdict(&b.tt("try").json()), ("not_yet", ""));
}

#[test]
fn a_holder_whose_pane_closes_is_offered_at_once() {
    let world = repository();
    let _server = world.idle_pane();
    let pane = world.pane(&[
        "sh",
        "-c",
        "trap '' HUP; echo ready; while [ -d \"$HOME\" ]; do sleep 1; done",
    ]);
    world.until_shown(&pane, "ready");
    world.outsider("a").tt("wait --claim").from(&pane).json();
    let b = world.outsider("b");
    let waiting = b.listen("");
    world.tmux(["kill-pane", "-t", &pane.id]);
    assert_eq!(verdict(&waiting.wait().json()), ("takeover_available", "owner_gone"));
}

#[test]
fn a_wait_left_behind_by_its_agent_ends_and_its_reservation_moves_on() {
    let world = repository();
    let [a, c] = world.joined(["a", "c"]);
    a.claim();
    let agent = world.resident("b", "tt wait > /dev/null 2> ended & true");
    support::until("it listens", || {
        world.outsider("b").tt("health").json().flag("listener.active")
    });
    drop(agent);
    support::until("it ends", || {
        std::fs::read_to_string(world.work.join("ended")).unwrap().contains("session_ended")
    });
    a.tt("assign b --operator-requested").json();
    assert_eq!(c.wait_for_turn().text("status"), "your_turn");
}

#[test]
fn a_wait_left_behind_by_the_holder_ends_and_keeps_no_turn_alive() {
    let world = repository();
    let agent = world.resident("a", "tt wait --claim; tt wait > /dev/null 2> ended & true");
    support::until("it listens", || {
        world.outsider("a").tt("health").json().flag("listener.active")
    });
    drop(agent);
    support::until("it ends", || {
        std::fs::read_to_string(world.work.join("ended")).unwrap().contains("session_ended")
    });
    world.age_member("a", "last_seen_at", 11 * MINUTE);
    support::until("the guardian frees the turn", || world.guardians().is_empty());
}

#[test]
fn a_take_that_took_effect_succeeds_even_without_its_guardian() {
    let world = repository();
    let [a, b] = world.joined(["a", "b"]);
    let granted = a.claim();
    a.tt("release").json();
    support::until("the first has gone", || !is_alive(granted.int("guardian_pid")));
    // With a file in the place of their directory, none can start.
    let directory = world.state.join("run/guardians");
    std::fs::remove_dir_all(&directory).unwrap();
    std::fs::write(&directory, "").unwrap();
    for (member, words) in [(&b, "take --reason free"), (&a, "take --operator-requested")] {
        let taken = member.tt(words).json();
        assert_eq!(verdict(&taken), ("not_yet", "guardian_failed"));
        assert_eq!(member.tt("state").json().text("room.owner"), member.id);
    }
    std::fs::remove_file(&directory).unwrap();
    assert!(is_alive(a.tt("wait").json().int("guardian_pid")));
}

#[test]
fn an_agent_takes_even_a_free_turn_only_with_a_reason() {
    let world = repository();
    let [a] = world.joined(["a"]);
    for words in ["take", "take --reason="] {
        a.room(words).fails("USAGE_ERROR", 1);
        assert_eq!(a.tt("state").json().int("room.turn_id"), 0);
    }
    assert_eq!(verdict(&a.tt("take --reason free").json()), ("your_turn", "open_claim"));
}

#[test]
fn a_guardian_that_fails_says_why_in_the_helper_log() {
    let world = repository();
    let [a] = world.joined(["a"]);
    world.write(world.state.join("run/guardians"), "");
    a.room("wait --claim").fails("GUARDIAN_FAILED", 1);
    let log = std::fs::read_to_string(world.state.join("helpers.log")).unwrap();
    assert!(log.contains("guardian of turn 1") && log.contains("run/guardians"), "{log}");
}
