//! `handoff`: delivery, the queue, refusals and `--spawn`.

use crate::support::relay::{append, claude, converse, records, show, start};
use crate::support::{Agent, Dig, Json, StandIn, World, eventually, until};

const CURSOR_WORKING: &str =
    "  → \x1b[2mAdd a follow-up\x1b[0m        ctrl+c to stop\n\n  Auto\x1b[1;5H";
const ID: &str = "9ff6db28-4392-472e-80b9-2c0caa48f57a";

/// A source that has answered, and a target that has obeyed this order.
fn pair<'w>(world: &'w World, order: &str) -> (Agent, StandIn<'w>) {
    let (from, to) = (claude(world, ID, &["q", "the answer"]), world.stand_in("codex"));
    to.set(order);
    (from, to)
}

fn fates(world: &World) -> Vec<String> {
    let listed = world.tmt(["queue"]).json();
    listed.list("entries").iter().map(|it| it.text("state").to_owned()).collect()
}

#[track_caller]
fn until_fates(world: &World, expected: &[&str]) {
    until(&format!("the queue has {expected:?}"), || fates(world) == expected);
}

fn body(message: &str) -> &str {
    message.split_once("\n\n").unwrap().1
}

#[test]
fn an_idle_agent_gets_the_header_the_note_and_the_answer() {
    let world = World::quick();
    let (from, to) = pair(&world, "idle");
    world.write(".git/HEAD", "ref: refs/heads/fix-retry\n");
    let long = "0123456789".repeat(170);
    converse(&world, "claude", ID, 0, &["q1", "a1", "q2", &format!("[ccmux handoff]\n{long}")]);
    let run = world.tmt(["handoff", "self", "codex", "-n", " over\nto you "]).from(&from.pane);
    let (outcome, message) = (run.output(), to.message(0));
    let (header, rest) = message.split_once('\n').unwrap();
    let (start, time) = header.rsplit_once(" at ").unwrap();
    let cwd = world.work.display();
    assert_eq!(start, format!("[tmt handoff] from: {ID} (claude · `{cwd}` · branch fix-retry)"));
    assert!(tmt::text::timestamp::parse_iso(&format!("{time}:00Z")).is_some(), "{time}");
    let pull = format!("earlier context: tmt last {ID} --turns 5");
    assert_eq!(rest, format!("note: over to you\n{pull}\n\n> [ccmux handoff]\n{long}"));
    let size = message.chars().count() - 1000;
    let line = format!("Delivered {ID} -> codex_pane1 (codex): 1,{size} chars.\n");
    assert_eq!(outcome.stdout, line);
    assert_eq!(outcome.stderr, "to: codex -> codex_pane1 (same tmux session)\n");
    assert!(world.tmt(pull.split(' ').skip(3)).ok().starts_with("assistant:\na1\n"));

    let sent = world.tmt(["handoff", "claude", to.id(), "--turns", "2"]).json();
    assert_eq!(sent.keys(""), "status from to chars truncated confirmed");
    assert_eq!((sent.text("status"), sent.text("from.sessionId")), ("delivered", ID));
    assert!(!to.message(1).contains("earlier context"), "nothing was left out");
}

#[test]
fn a_long_answer_keeps_its_end() {
    let world = World::quick();
    let (_, to) = pair(&world, "idle");
    converse(&world, "claude", ID, 0, &["q", &("漢".repeat(70_000) + " in short: yes")]);
    let line = world.tmt(["handoff", ID, to.id()]).ok();
    assert!(line.ends_with("(codex): 65,536 chars, truncated.\n"), "{line}");
    let message = to.message(0);
    assert!(body(&message).starts_with("… 漢") && message.ends_with("漢 in short: yes"));
}

#[test]
fn a_working_agent_gets_only_the_newest_handoff_once_its_turn_ends() {
    let world = World::quick();
    let (_, to) = pair(&world, "work");
    let line = world.tmt(["handoff", ID, to.id()]).ok();
    assert!(line.starts_with("Queued for codex_pane1 (codex is working): "), "{line}");
    assert!(line.ends_with(" chars. It will be delivered when the turn ends.\n"), "{line}");
    claude(&world, "another", &["q", "a newer answer"]);
    let line = world.tmt(["handoff", "%2", to.id()]).ok();
    assert!(line.ends_with(&format!("\nReplaced a pending handoff from {ID}.\n")), "{line}");

    let queued = world.tmt(["handoff", "%2", to.id()]).json();
    assert_eq!(
        queued.keys(""),
        "status from to chars truncated queuedAt expiresAt replaced queueId"
    );
    let at = |key| tmt::text::timestamp::parse_iso(queued.text(key)).unwrap();
    assert_eq!(at("expiresAt") - at("queuedAt"), 30 * 60 * 1000);
    assert!(to.raw().is_empty());

    to.set("idle");
    until_fates(&world, &["replaced", "replaced", "delivered"]);
    assert_eq!(body(&to.message(0)), "a newer answer");
    assert_eq!(to.messages().len(), 1);
}

#[test]
fn a_queued_handoff_is_checked_again_and_never_answers_a_dialog() {
    let world = World::quick();
    let (_from, to) = (claude(&world, ID, &["q", "the answer"]), world.stand_in("codex"));
    world.configure(r#"{"defaults": {"pasteEnterDelayMs": 0}, "delivery": {"guard": "off"}}"#);
    to.set("work");
    assert_eq!(world.tmt(["handoff", ID, "codex"]).json().text("status"), "queued");
    to.set("dialog");
    // This watches the dialog for as long as the helper would need to act on it.
    world.tmt(["handoff", ID, "codex"]).fails("AGENT_AT_DIALOG", 5);
    assert_eq!((fates(&world), to.raw()), (vec!["waiting".to_owned()], Vec::new()));
    to.set("idle");
    until_fates(&world, &["delivered"]);
    assert_eq!(body(&to.message(0)), "the answer");
    assert_eq!(to.messages().len(), 1);
}

#[test]
fn a_draft_is_waited_out_and_left_alone() {
    let world = World::quick();
    let (_from, to) = pair(&world, "draft half a thought");
    let line = world.tmt(["handoff", ID, "codex"]).ok();
    assert!(line.starts_with("Queued for codex_pane1 (codex has a draft): "), "{line}");
    assert!(to.raw().is_empty());
}

/// The process that holds this pane's queue.
fn helper(world: &World, to: &Agent) -> Option<i32> {
    let listing = world.run("ps", ["-A", "-ww", "-o", "pid=", "-o", "args="]).ok();
    let command = format!("queue deliver {} {} ", to.id(), to.pane.pid);
    let socket = world.socket.to_str().unwrap();
    let line = listing.lines().find(|line| line.contains(&command) && line.contains(socket))?;
    line.split_whitespace().next()?.parse().ok()
}

#[test]
fn a_queued_handoff_survives_its_helper_being_killed() {
    let world = World::quick();
    let (_, to) = pair(&world, "work");
    world.tmt(["handoff", ID, to.id()]).ok();
    world.kill(eventually("the helper runs", || helper(&world, &to)));
    until("the helper is gone", || helper(&world, &to).is_none());
    to.set("idle");
    until_fates(&world, &["delivered"]);
    assert_eq!(body(&to.message(0)), "the answer");
    assert_eq!(to.messages().len(), 1);
}

#[test]
fn a_queued_handoff_expires_or_is_refused_when_its_agent_goes() {
    let world = World::quick();
    let (_, to) = pair(&world, "work");
    world.tmt(["handoff", ID, to.id()]).ok();
    world.store().execute("UPDATE queue SET queued_at = queued_at - 1800000", []).unwrap();
    until_fates(&world, &["expired"]);
    world.tmt(["handoff", ID, to.id()]).ok();
    world.tmux(["respawn-pane", "-k", "-t", to.id(), "cat"]);
    until_fates(&world, &["expired", "refused"]);
    assert!(to.raw().is_empty() && world.screen(&to.pane).trim().is_empty());
}

#[test]
fn what_can_be_refused_now_is_not_queued() {
    let world = World::quick();
    let (from, at_dialog) = pair(&world, "dialog");
    let (plain, cursor) = (world.agent(), start(&world, "cursor"));
    show(&world, &cursor.pane, "busy", CURSOR_WORKING);
    claude(&world, "blank", &["q", "\x1b\x07"]);
    let refusals = [
        (vec!["nobody", "%99"], "NAME_NOT_FOUND", 3, "not-found"),
        (vec!["claude", "%99"], "AMBIGUOUS_TARGET", 5, "ambiguous-ref"),
        (vec![plain.id(), "%99"], "NO_TRANSCRIPT", 3, "no-transcript"),
        (vec![cursor.id(), "%99"], "NO_TRANSCRIPT", 3, "no-transcript"),
        (vec!["%4", "%99"], "EMPTY_PAYLOAD", 1, "empty-payload"),
        (vec![ID, "%99"], "PANE_NOT_FOUND", 3, "not-found"),
        (vec![ID, from.id()], "SELF_HANDOFF", 1, "self-handoff"),
        (vec![ID, plain.id()], "NOT_AT_AGENT", 5, "not-at-agent"),
        (vec![ID, at_dialog.id()], "AGENT_AT_DIALOG", 5, "target-waiting"),
        (vec![ID, cursor.id(), "--note", "see /etc"], "UNSAFE_PAYLOAD", 1, "unsafe-payload"),
        (vec![ID, "--spawn", "--agent", "vim"], "SPAWN_FAILED", 1, "spawn-failed"),
    ];
    for (words, code, status, reason) in refusals {
        let words = [&["handoff", "--json"], words.as_slice()].concat();
        assert_eq!(world.tmt(&words).output().fails(code, status).text("error.reason"), reason);
        let theirs = world.run("ccmux", &words).output();
        assert_eq!((theirs.status, theirs.json().text("reason")), (1, reason));
    }
    let misuses: [&[&str]; 5] = [
        &[],
        &["%1", "--spawn"],
        &["%1", "--cwd", "."],
        &["%1", "--agent", "pi"],
        &["%1", "--force"],
    ];
    for words in misuses {
        world.tmt([&["handoff", ID], words].concat()).fails("USAGE_ERROR", 1);
    }
    assert!(fates(&world).is_empty());
    assert!([&from, &*at_dialog, &plain, &cursor].iter().all(|it| it.raw().is_empty()));
    world.tmt(["handoff", ID, cursor.id()]).ok();
    assert_eq!(fates(&world), ["waiting"], "the header's own path is safe for Cursor");
}

/// Puts an agent on `PATH` that writes down its directory and its arguments.
fn recorder(world: &World, program: &str) -> impl Fn() -> Vec<String> + use<> {
    let file = world.root.join(format!("{program}.started"));
    let path = file.display();
    let script = format!("printf '%s\\0' \"$PWD\" \"$@\" >{path}~; mv {path}~ {path}; exec cat");
    world.script(program, &script);
    move || {
        let text = eventually("the agent starts", || std::fs::read_to_string(&file).ok());
        text.split_terminator('\0').map(String::from).collect()
    }
}

#[test]
fn spawn_passes_the_prompt_as_one_argument_and_leaves_the_focus() {
    let world = World::new();
    let awkward = "'a' \"b\" $HOME `id` $(id) #{pid} #(id) ~ \\n \\ % { } é😀\n\t;".repeat(1000);
    let from = claude(&world, ID, &["q", &awkward]);
    let caller = world.open(&["new-session", "-s", "own"], &["cat"]);
    world.open(&["new-window", "-t", "own:5"], &["cat"]);
    let started = recorder(&world, "claude");
    let line = world.tmt(["handoff", from.id(), "--spawn"]).from(&caller).ok();
    let cwd = world.work.display();
    let start =
        format!("Spawned claude in {cwd} (pane %3) with the handoff as its opening prompt: ");
    assert!(line.starts_with(&start), "{line}");
    let [directory, prompt] = <[String; 2]>::try_from(started()).unwrap();
    assert_eq!(directory, cwd.to_string());
    assert!(prompt.starts_with("[tmt handoff] from: ") && body(&prompt) == awkward);
    let windows = world.tmux(["list-windows", "-t", "own", "-F", "#{window_active}#{pane_id}"]);
    assert_eq!(windows, "1%1\n0%2\n0%3");
}

#[test]
fn spawn_takes_another_agent_and_directory_within_a_budget_of_bytes() {
    let world = World::new();
    claude(&world, ID, &["q", &"漢".repeat(40_000)]);
    let spawn = |more: &[&str]| world.tmt([&["handoff", ID, "--spawn"], more].concat());
    let directory = "odd #{pid} #(id) dir;";
    world.write(format!("{directory}/file"), "");
    let (opencode, _codex) = (recorder(&world, "opencode"), recorder(&world, "codex"));
    let spawned = spawn(&["--agent", "OpenCode", "--cwd", directory]).json();
    assert_eq!(spawned.keys("to"), "agentType cwd paneId");
    let words = opencode();
    assert_eq!((words[0].as_str(), words[1].as_str()), (spawned.text("to.cwd"), "--prompt"));
    assert!(words[0].ends_with(directory) && body(&words[2]) == "漢".repeat(40_000));
    assert!(spawn(&["--agent", "codex"]).json().text("notes.0").contains("trust"));

    spawn(&["--agent", "codex", "--cwd", "missing"]).fails("SPAWN_FAILED", 1);
    spawn(&["--agent", "codex", "--cwd", &format!("{directory}/file")]).fails("SPAWN_FAILED", 1);
    let only_tmux = world.script("tmux", &format!("exec {} \"$@\"", World::real_tmux().display()));
    spawn(&["--agent", "pi"]).env("PATH", only_tmux.parent().unwrap()).fails("SPAWN_FAILED", 1);
    let transcript = converse(&world, "claude", ID, 0, &[]);
    append(&transcript, &records("claude", &["q", &"漢".repeat(40_300)]));
    let refusal: Json = spawn(&["--agent", "codex"]).fails("HANDOFF_TOO_LARGE", 1);
    assert!(refusal.text("error.message").contains("fewer --turns"));
    assert_eq!(world.tmux(["list-panes", "-a", "-F", "#{pane_id}"]), "%0\n%1\n%2");
}

#[test]
fn as_ccmux_it_keeps_that_tools_tag_documents_and_errors() {
    let world = World::quick();
    let (_, to) = pair(&world, "idle");
    let sent = world.run("ccmux", ["handoff", "claude", "codex", "--json"]).output();
    assert_eq!(sent.stderr, "");
    assert_eq!(sent.json().keys(""), "status from to chars truncated");
    assert_eq!(sent.json().keys("to"), "sessionId agentType resolution");
    assert!(to.message(0).starts_with(&format!("[ccmux handoff] from: {ID} (claude · ")));
    let found = world.run("ccmux", ["last", ID]).json();
    assert_eq!(found.keys(""), "sessionId agentType source turns truncated resolution");

    let missing = world.run("ccmux", ["handoff", ID, "nobody", "--json"]).output().json();
    let expected =
        r#"{"error":"Session not found for 'to': nobody","reason":"not-found","end":"to"}"#;
    assert_eq!(missing.compact(), expected);
    let blank = world.run("ccmux", ["handoff", ID, "%1", "--note", " ", "--json"]).output();
    assert_eq!((blank.status, blank.json().keys("")), (1, "error".into()));
    let empty = world.idle_pane();
    let errors: [(&[&str], &str); 6] = [
        (&["handoff", "%9", "%1"], "Session not found for 'from': %9\n"),
        (&["last", "nobody", "--json"], "Session not found\n"),
        (&["last", &empty.id], "Session has no readable transcript and its pane is empty\n"),
        (&["last", ID, "-t", "21"], "Invalid --turns value (expected 1-20)\n"),
        (&["handoff", ID, "%1", "-t", "0", "--json"], "Invalid --turns value (expected 1-20)\n"),
        (&["send", "%9", "hi"], "Session not found: %9\n"),
    ];
    for (words, message) in errors {
        let outcome = world.run("ccmux", words).output();
        assert_eq!((outcome.status, &*outcome.stdout, &*outcome.stderr), (1, "", message));
    }
    let misuse = world.run("ccmux", ["handoff", ID, "--json"]).output();
    assert!(misuse.status == 1 && misuse.stdout.is_empty() && misuse.stderr.contains("--spawn"));
}
