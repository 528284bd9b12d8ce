//! Codex as it comes: a daemon that hands out another pane's variables, and a sandbox in which the
//! store is read-only.

use std::os::unix::fs::MetadataExt;

use crate::support::{Agent, Dig, Frame, Pane, Process, Run, StandIn, World, until};

const THREAD: &str = "0199aaaa-1111-7222-8333-444455556666";

fn codex_in<'w>(world: &'w World, directory: &str, name: &str) -> StandIn<'w> {
    let directory = world.write(format!("{directory}/file"), "").with_file_name("");
    let how = ["new-session", "-x120", "-y40", "-c", directory.to_str().unwrap()];
    let codex = world.stand_in_with("codex", &[], |program| world.open(&how, program));
    world.name(&codex.pane, name);
    codex
}

/// As the daemon runs it: in the thread's directory, with the variables of the first pane.
fn by_daemon(world: &World, first: &Pane, directory: &str, words: &[&str]) -> Run {
    world.tmt(words).from(first).env("CODEX_THREAD_ID", THREAD).cwd(world.work.join(directory))
}

#[test]
fn a_thread_is_the_only_codex_pane_in_its_directory_whatever_its_variables_say() {
    let world = World::quick();
    let (first, _second) = (codex_in(&world, "one", "first"), codex_in(&world, "two", "second"));
    assert_eq!(by_daemon(&world, &first.pane, "two", &["whoami"]).json().text("name"), "second");
    world.write("two/deep/file", "");
    for elsewhere in ["", "two/deep"] {
        by_daemon(&world, &first.pane, elsewhere, &["whoami"]).fails("PANE_NOT_FOUND", 3);
    }
    world.write("two/.git/HEAD", "");
    assert_eq!(
        by_daemon(&world, &first.pane, "two/deep", &["whoami"]).json().text("name"),
        "second"
    );

    // A command may run in another directory than its thread's, which the thread's file records.
    let meta =
        format!(r#"{{"type":"session_meta","payload":{{"cwd":{:?}}}}}"#, world.work.join("two"));
    world.write(
        world.home.join(format!(".codex/sessions/2026/01/01/rollout-0-{THREAD}.jsonl")),
        meta + "\n",
    );
    assert_eq!(by_daemon(&world, &first.pane, "one", &["whoami"]).json().text("name"), "second");
}

#[test]
fn of_two_in_one_directory_a_thread_is_neither_until_it_has_answered_one() {
    let world = World::quick();
    let (first, second) = (codex_in(&world, "app", "first"), codex_in(&world, "app", "second"));
    let run = |words: &[&str]| by_daemon(&world, &first.pane, "app", words);
    let refused = run(&["unbind"]).fails("PANE_NOT_FOUND", 3);
    assert!(refused.text("error.message").contains("--no-daemon"));
    run(&["talk", "first", "hi", "--detach"]).fails("IDENTITY_AMBIGUOUS", 1);
    run(&["talk", "second", "hi", "--detach", "--identity", "first"]).ok();
    assert_eq!(first.raw(), b"");

    let Frame { id, receipt } = second.frame(0);
    run(&["reply", &id, "--receipt", &receipt, "--message", "ho"]).ok();
    assert_eq!(run(&["whoami"]).json().text("name"), "second");
}

#[test]
fn a_thread_that_descends_from_its_pane_is_believed_unless_by_way_of_the_daemon() {
    let world = World::new();
    let whoami = "tmt whoami --json | grep -E 'bound|code'; exec cat";
    let thread = format!("CODEX_THREAD_ID={THREAD}");
    world.until_shown(&world.pane(&[&thread, "sh", "-c", whoami]), "\"bound\": false");
    world.write("app-server", whoami);
    world.until_shown(&world.pane(&[&thread, "sh", "-c", "sh app-server; :"]), "PANE_NOT_FOUND");
}

fn asked(world: &World) -> (Agent, Frame) {
    let agent = world.agent();
    world.tmt(["talk", agent.id(), "question", "--detach"]).ok();
    let frame = agent.frame(0);
    (agent, frame)
}

fn spooled(world: &World) -> Vec<std::fs::DirEntry> {
    std::fs::read_dir(world.sandbox_dir().join("replies")).unwrap().flatten().collect()
}

#[test]
fn a_sandboxed_reply_is_spooled_once_and_committed_by_the_next_read() {
    let world = World::unprivileged();
    let (_agent, frame) = asked(&world);
    let body = "\u{feff}exact\r\n\0";
    let reply =
        |body: &str| world.reply(&frame, &["--stdin"]).stdin(body).env("TMPDIR", "/nowhere");
    let sandbox = world.read_only();
    for _ in 0..2 {
        let outcome = reply(body).fails("RESPONSE_NOT_DURABLE", 1);
        assert!(
            outcome.text("status") == "spooled" && outcome.text("error.message").contains("reboot")
        );
    }
    reply("another").fails("RESPONSE_CONFLICT", 5);
    let unread = world.tmt(["result", &frame.id]).fails("RESPONSE_NOT_AVAILABLE", 3);
    assert!(unread.text("error.message").contains("is spooled"));
    let [entry] = &spooled(&world)[..] else { panic!("one entry") };
    assert_eq!(entry.metadata().unwrap().mode() & 0o777, 0o600);
    drop(sandbox);

    reply("from outside").fails("RESPONSE_CONFLICT", 5);
    assert_eq!(world.tmt(["result", &frame.id]).json().text("response"), body);
    assert!(spooled(&world).is_empty());
    let _sandbox = world.read_only();
    assert_eq!(reply(body).json().text("status"), "submitted");
}

#[test]
fn a_sandboxed_reply_is_held_to_the_rules_before_it_is_spooled() {
    let world = World::unprivileged();
    let (_agent, frame) = asked(&world);
    let _sandbox = world.read_only();
    let receipt = |id: &str| tmt::exchange::Receipt::new(id).as_str().to_owned();
    let forged = Frame { receipt: receipt(&frame.id), ..frame };
    world.reply(&forged, &["--message", "x"]).fails("RESPONSE_ATTEMPT_MISMATCH", 1);
    let unknown = Frame { id: "req_none".into(), receipt: receipt("req_none") };
    world.reply(&unknown, &["--message", "x"]).fails("RESPONSE_REQUEST_NOT_FOUND", 3);
    assert!(!world.sandbox_dir().join("replies").exists());
}

#[test]
fn a_live_waiter_commits_a_sandboxed_reply() {
    let world = World::unprivileged();
    let agent = world.agent();
    let talk = world.tmt(["talk", agent.id(), "question"]).spawn();
    let frame = agent.frame(0);
    until("it is sent", || world.tmt(["x", "log", "--json"]).ok().contains("\"sent\""));
    // Permissions bind the waiter too, so it sleeps through the part that is in the sandbox.
    let stopped_talk = world.stop_between_writes(Process::of(talk.pid()));
    let sandbox = world.read_only();
    let reply = world.reply(&frame, &["--message", "answer", "--json"]).spawn();
    until("it is spooled", || world.sandbox_dir().join("replies").join(&frame.receipt).exists());
    let stopped_reply = world.stop_between_writes(Process::of(reply.pid()));
    drop(sandbox);
    drop(stopped_talk);
    assert_eq!(talk.wait().ok(), "answer\n");
    drop(stopped_reply);
    assert_eq!(reply.wait().json().text("status"), "submitted");
}

#[test]
fn what_the_sandbox_blocks_says_so_and_names_the_users_choice() {
    let world = World::unprivileged();
    let (agent, _) = asked(&world);
    let _sandbox = world.read_only();
    let commands: [&[&str]; 4] = [
        &["talk", agent.id(), "x"],
        &["identity", "create", "x"],
        &["add", agent.id(), "x"],
        &["config", "set", "-g", "submit", "auto"],
    ];
    for words in commands {
        let outcome = world.tmt(words).env("CODEX_SANDBOX_NETWORK_DISABLED", "1").output();
        let said = |text| outcome.stderr.contains(text);
        assert!(outcome.status == 1 && said("sandbox") && said("install --allow"), "{outcome:?}");
    }
    assert_eq!(agent.messages().len(), 1);
}
