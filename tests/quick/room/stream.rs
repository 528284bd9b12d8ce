//! Events, messages, notes, and questions from other rooms.

use crate::support::rooms::{Rooms, repository, summary, tt_error};
use crate::support::{self, Dig};

#[test]
fn a_wait_gets_what_concerns_it_once() {
    let world = repository();
    let [a, b, c] = world.joined(["a", "b", "c"]);
    let waiting = b.listen("--park");
    assert_eq!(a.tt("msg send c private").json().text("delivery_status"), "unreachable");
    let body = "two\nlines `x` $(y) '; -- \u{1b}[2J";
    let sent = a.tt("msg send b --stdin").stdin(body).json();
    assert_eq!(
        sent.keys(""),
        "event_seq event_id created_at deliveries delivery_status delivery_target"
    );
    assert_eq!(sent.text("delivery_status"), "receiver");
    let woken = waiting.wait().json();
    assert_eq!((summary(&woken).as_str(), woken.text("wake_reason")), (body, "event"));
    assert_eq!(woken.int("cursor_event_seq"), sent.int("event_seq"));

    a.tt("msg send room to all").json();
    assert_eq!(a.tt("msg send b,c,b both").json().list("deliveries").len(), 2);
    assert_eq!(
        [a.read(), b.read(), c.read(), c.read()],
        ["", "to all both", "private to all both", ""]
    );
    a.tt("msg send c new").json();
    let replay = format!("try --park --after {}", sent.int("event_seq"));
    assert_eq!(summary(&c.tt(&replay).json()), "to all both new");
    assert_eq!(c.read(), "new", "an explicit cursor is not saved");
    assert_eq!(c.error("wait --after x"), "invalid_cursor");
    assert!(!b.tt("events --text").ok().contains('\u{1b}'));
}

#[test]
fn a_backlog_comes_in_pages_with_nothing_skipped() {
    let world = repository();
    let [_, b] = world.joined(["a", "b"]);
    world
        .store()
        .execute_batch(
            "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 250)
         INSERT INTO room_events SELECT NULL, 1, 'u', 0, 'message_sent', 'a', 'b', NULL, 0, NULL,
             json_object('body', '' || i) FROM n;
         INSERT INTO room_inbox SELECT 1, 'b', seq, 1 FROM room_events WHERE uuid = 'u'",
        )
        .unwrap();
    let all = (1..=250).map(|n| n.to_string()).collect::<Vec<_>>();
    assert_eq!(
        [b.read(), b.read(), b.read()].to_vec(),
        all.chunks(100).map(|it| it.join(" ")).collect::<Vec<_>>()
    );
    assert_eq!(b.tt("events").json().int("hidden.events.older_count"), 50);
    assert_eq!(summary(&b.tt("events --all --limit 2").json()), "249 250");
    assert_eq!(summary(&b.tt("events --after 1 --limit 2").json()), "1 2");
}

#[test]
fn bodies_have_limits_and_recipients_must_be_certain() {
    let world = repository();
    let [a, ..] = world.joined(["a", "codex:11", "codex:22", "claude:33"]);
    let send = |bytes: usize| a.tt("msg send claude --stdin").stdin("x".repeat(bytes));
    assert_eq!(send(64 << 10).json().text("delivery_target"), "claude:33");
    assert_eq!(tt_error(send((64 << 10) + 1)), "message_too_large");
    assert_eq!(tt_error(send(0)), "invalid_body");
    assert_eq!(a.error("msg send codex x"), "ambiguous_recipient");
    assert_eq!(a.tt("msg send codex:2 x").json().text("delivery_target"), "codex:22");
    assert_eq!(a.error("msg send human:tester x"), "unknown_recipient");
    world.run("tt", ["msg", "send", "a", "from the shell"]).json();
    assert_eq!(a.tt("msg send human:tester answer").json().text("delivery_status"), "unreachable");
}

#[test]
fn a_panes_name_addresses_its_member_and_sending_runs_no_tmux() {
    let world = repository();
    let (pane, [a]) = (world.idle_pane(), world.joined(["a"]));
    world.name(&pane, "Reviewer");
    world.outsider("b").tt("join").from(&pane).json();
    a.claim();
    world.script("tmux", "touch \"$HOME/tmux-ran\"");
    assert_eq!(a.tt("msg send reviewer hi").from(&pane).json().text("delivery_target"), "b");
    assert_eq!(a.tt("assign reviewer --operator-requested").json().text("reserved_for"), "b");
    assert_eq!(world.outsider("b").tt("wait").from(&pane).json().text("status"), "your_turn");
    assert!(!world.home.join("tmux-ran").exists());
    std::fs::remove_file(world.bin.join("tmux")).unwrap();
}

#[test]
fn a_send_and_a_release_are_one_commit_each() {
    let world = repository();
    let [a, _] = world.joined(["a", "b"]);
    a.claim();
    for words in ["msg send b hi", "release"] {
        assert_eq!(world.count_commits(|| drop(a.tt(words).json())), 1, "{words}");
    }
}

#[test]
fn an_image_is_typed_by_content_and_copied() {
    let world = repository();
    let [a, b] = world.joined(["a", "b"]);
    world.write("capture.txt", "GIF89a...");
    world.write("fake.png", "text");
    assert_eq!(a.error("msg send b --attach fake.png"), "invalid_attachment");
    assert_eq!(
        a.error(&format!("msg send b{}", " --attach capture.txt".repeat(9))),
        "invalid_attachment"
    );
    a.tt("msg send b --attach capture.txt").json();
    std::fs::remove_file(world.work.join("capture.txt")).unwrap();
    let path = b.tt("events").json().text("events.1.payload.attachments.0.path").to_owned();
    assert_eq!(std::fs::read_to_string(&path).unwrap(), "GIF89a...");
    let line =
        format!("\n  Image #1 attached at {path} (image/gif, 1 KB). Read that file to see it.\n");
    assert!(b.room("try --park").ok().contains(&line));
}

#[test]
fn streams_print_one_event_a_line_and_move_no_cursor() {
    let world = repository();
    let [a, b, c] = world.joined(["a", "b", "c"]);
    let head = a.tt("state").json().int("cursor_event_seq");
    let following = b.tt(&format!("events --follow --target any --after {head}")).spawn();
    let receiving = b.tt(&format!("msg recv --wait --from c --after {head}")).spawn();
    a.tt("msg send b one").json();
    c.tt("msg send b two").json();
    assert_eq!(receiving.wait().json().text("payload.body"), "two");
    support::until("both are printed", || following.stdout_so_far().lines().count() == 2);
    following.signal(libc::SIGINT);
    let ended = following.wait();
    assert_eq!((ended.status, ended.stderr), (0, format!("cursor_event_seq={}\n", head + 2)));
    assert_eq!(b.tt("msg recv").ok().lines().count(), 2);
    assert_eq!(b.tt("events --wait --timeout 1ms").ok(), "", "a stream starts at the head");
    assert_eq!(b.read(), "one two");
    assert_eq!(summary(&b.tt("events --event join,kick").json()), "join join");
    assert_eq!(b.error("events --event chat"), "invalid_event_type_filter");
}

#[test]
fn notes_are_kept_in_order_and_are_no_events() {
    let world = repository();
    let [a, b] = world.joined(["a", "b"]);
    let first = a.tt("notes add one").json();
    assert_eq!(first.keys(""), "note_id room_id turn_id author_agent_id created_at");
    a.tt("notes add --turn 0 --stdin").stdin("two").json();
    assert_eq!(a.error("notes add x --turn 1"), "invalid_turn_id");
    assert_eq!(
        tt_error(a.tt("notes add --stdin").stdin("x".repeat((16 << 10) + 1))),
        "body_too_large"
    );
    assert_eq!(b.read(), "");
    assert_eq!(
        b.tt(&format!("notes list --after {}", first.text("note_id"))).json().text("notes.0.body"),
        "two"
    );
    world.store().execute("UPDATE room_notes SET created_at = 0 WHERE number = 1", []).unwrap();
    assert_eq!(b.tt("notes list").json().int("hidden.notes.older_count"), 1);
    assert_eq!(b.tt("notes list --all").json().list("notes").len(), 2);
}

#[test]
fn a_visitor_looks_and_asks_without_joining() {
    let world = repository();
    let ([a, codex], visitor) = (world.joined(["a", "codex:1"]), world.outsider("v"));
    a.claim();
    a.tt(&format!("msg send room {}", "m".repeat(1200))).json();
    a.tt(&format!("release --status {}", "s".repeat(200))).json();
    a.tt("notes add found").json();
    let from_afar = |words: &str| visitor.tt(words).cwd(&world.home);
    assert_eq!(from_afar("room list --all").json().text("rooms.0.last_handoff.from_agent_id"), "a");
    let brief = from_afar("room brief work").json();
    let length = |path| brief.text(path).chars().count();
    assert_eq!(
        [
            length("recent.0.payload.body"),
            length("recent.1.handoff.status"),
            length("last_handoff.status")
        ],
        [1001, 161, 200]
    );
    assert_eq!((brief.int("notes_total"), brief.list("members").len()), (1, 2));
    let older = from_afar("room brief work --limit 1").json().text("older").replacen("tt ", "", 1);
    assert_eq!(from_afar(&older).json().list("recent").len(), 1);

    let asked = from_afar("room ask work --to codex --request-key k why").json();
    let id = asked.text("request_id");
    let again = from_afar("room ask work --to codex --request-key k why").json();
    assert_eq!((again.text("request_id"), again.flag("deduplicated")), (id, true));
    assert_eq!(
        tt_error(from_afar("room ask work --to codex --request-key k how")),
        "request_key_conflict"
    );
    assert_eq!(from_afar("room ask work --to room all").json().list("recipients").len(), 2);
    assert!(
        codex
            .tt("try --park --text")
            .ok()
            .contains(&format!(" visitor v → you · reply: tt msg reply {id} --stdin\n  why\n"))
    );
    let heard = codex.tt("try --after 0").json();
    assert!(heard.text("hint").contains(&format!("`tt msg reply {id} --stdin`")));
    assert!(from_afar(&format!("room replies {id} --timeout 1ms")).json().flag("timed_out"));
    let waiting = from_afar(asked.text("replies").strip_prefix("tt ").unwrap()).spawn();
    codex.tt(&format!("msg reply {id} --stdin")).stdin("because").json();
    let replies = waiting.wait().json();
    assert_eq!(replies.text("replies.0.payload.body"), "because");

    let bells = || std::fs::read_dir(world.state.join("run/bells")).unwrap().flatten();
    let more = from_afar(&format!(
        "room replies {id} --timeout 60 --after {}",
        replies.int("cursor_event_seq")
    ))
    .spawn();
    support::until("it waits", || {
        bells().any(|it| it.file_name().to_string_lossy().starts_with("room"))
    });
    more.signal(libc::SIGINT);
    let interrupted = more.wait();
    assert_eq!((interrupted.status, interrupted.json().flag("interrupted")), (130, true));
    assert_eq!(codex.error("msg reply zzzzzzzz x"), "request_not_found");
    assert_eq!(a.tt("state").json().list("members").len(), 2);
}

#[test]
fn a_retried_question_keeps_its_id_whoever_has_left_or_joined() {
    let world = repository();
    let [asked, _] = world.joined(["codex:1", "other"]);
    let ask = |to: &str| {
        world.outsider("visitor").room(&format!("ask root --to {to} why --request-key k"))
    };
    let first = ask("codex").json();
    asked.tt("leave").json();
    for joins in ["codex:2", "codex:3"] {
        let again = ask("codex").json();
        assert!(again.flag("deduplicated") && again.text("request_id") == first.text("request_id"));
        world.outsider(joins).tt("join").json();
    }
    assert!(ask("codex:1").json().flag("deduplicated"));
    for others in ["other", "codex:2", "codex:1,other", "nobody"] {
        ask(others).fails("REQUEST_KEY_CONFLICT", 5);
    }
}

#[test]
fn text_that_starts_with_a_hyphen_is_a_message() {
    let world = repository();
    let [a, b] = world.joined(["a", "b"]);
    for text in ["- fixed it", "-h is broken", "--- a\n+++ b", "-1", "->"] {
        let sent = world.run("tt", ["msg", "send", "room", text, "--json", "--agent", "a"]);
        assert!(sent.ok().contains("event_seq"));
        assert_eq!(b.read(), text);
    }
    world.tmt(["room", "msg", "send", "room", "- fixed it", "--agent", "a"]).json();
    assert_eq!(b.read(), "- fixed it");
    assert_eq!(a.error("msg send room --interupt"), "cli_error");
}
