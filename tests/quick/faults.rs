//! The world fails: each command ends by itself with a named error, and nothing is lost.

use std::fs::{self, File};
use std::os::unix::fs::{MetadataExt, PermissionsExt};

use tmt::sys::lock::{self, LockMode, Patience};

use crate::support::stress::commands::{
    READS, WRITES, assert_nothing_lost, command, limited, named_error, run_all,
};
use crate::support::stress::tree;
use crate::support::{DAY, Dig, Rng, Team, World, rounds, until};

#[test]
fn a_corrupt_or_newer_store_is_named_and_never_replaced() {
    let team = Team::new();
    let (request, path) = (team.ask("question"), team.state.join("tmt.db"));
    let good = team.store_bytes();
    let with = |at: usize, bytes: &[u8]| [&good[..at], bytes, &good[at + bytes.len()..]].concat();
    for (cause, content) in [
        ("corrupt", b"This is not a database, and is long enough to tell.".repeat(9)),
        ("corrupt", good[..1].to_vec()),
        ("corrupt", good[..50].to_vec()),
        ("corrupt", good[..good.len() / 2].to_vec()),
        ("corrupt", with(100, &[0xff; 900])),
        // The header's `user_version`.
        ("newer", with(60, &[0, 0, 9, 9])),
    ] {
        fs::write(&path, &content).unwrap();
        for (line, outcome) in run_all(&team, &[WRITES, READS].concat(), &request) {
            let error = named_error(line, &outcome, "left as it is");
            assert_eq!(error.text("cause"), cause, "{line}");
        }
        assert!(fs::read(&path).unwrap() == content, "the {cause} store was changed");
    }
    fs::write(&path, good).unwrap();
    assert_nothing_lost(&team, &request);
}

#[test]
fn another_programs_database_is_left_alone() {
    let world = World::quick();
    world.store().execute_batch("CREATE TABLE theirs (x)").unwrap();
    let before = fs::read(world.state.join("tmt.db")).unwrap();
    for line in ["identity list --json", "identity create mine --json"] {
        named_error(line, &world.line(line).output(), "left as it is");
    }
    assert!(fs::read(world.state.join("tmt.db")).unwrap() == before);
}

#[test]
fn damage_anywhere_in_the_store_is_no_crash() {
    let (team, mut random) = (Team::new(), Rng::new(1));
    let (request, path) = (team.exchange("question", "answer"), team.state.join("tmt.db"));
    team.lead("room join").ok();
    team.lead("room msg send room hello").ok();
    let good = team.store_bytes();
    let used: Vec<usize> = (4096..good.len()).filter(|&at| good[at] != 0).collect();
    for _ in 0..rounds(8) {
        let mut damaged = good.clone();
        (0..12).for_each(|_| damaged[*random.pick(&used)] = random.next() as u8);
        fs::write(&path, damaged).unwrap();
        for line in ["list", "result ID", "x", "x show ID", "x log", "room state", "room events"] {
            let outcome = command(&team, line, &request).output();
            if outcome.status != 0 {
                named_error(line, &outcome, "");
            }
        }
    }
}

#[test]
fn a_store_that_another_program_holds_is_busy_and_not_broken() {
    let team = Team::new();
    let (request, holder) = (team.ask("question"), team.store());
    holder.execute_batch("BEGIN IMMEDIATE").unwrap();
    assert!(team.lead("whoami").json().flag("bound"));
    for (line, outcome) in run_all(&team, &WRITES[3..6], &request) {
        assert_eq!(named_error(line, &outcome, "Try again").text("cause"), "busy");
    }
    drop(holder);
    assert_nothing_lost(&team, &request);
}

#[test]
fn a_home_that_cannot_be_made_is_named() {
    let team = Team::new();
    let request = team.ask("question");
    let home = team.write("file", "").join("home");
    for line in ["talk %1 refused", "tell %1 refused", "name other", "room join"] {
        let outcome = command(&team, line, &request).env("HOME", &home).output();
        named_error(line, &outcome, home.to_str().unwrap());
    }
    assert_nothing_lost(&team, &request);
}

#[test]
fn a_home_that_is_removed_ends_the_wait() {
    let team = Team::new();
    let talk = team.lead("talk reviewer question --json").spawn();
    team.until_rows("requests WHERE delivery = 'sent'", 1);
    fs::remove_dir_all(&team.state).unwrap();
    named_error("talk", &talk.wait(), "removed");
}

#[test]
fn a_working_directory_that_is_gone_stops_no_message() {
    let team = Team::new();
    let script = "mkdir gone && cd gone && rmdir ../gone && exec tmt talk reviewer hello --detach";
    team.run("sh", ["-c", script]).from(&team.lead).ok();
    assert!(team.reviewer.message(0).starts_with("hello"));
}

#[test]
fn an_answer_that_could_not_be_printed_is_kept() {
    let team = Team::new();
    let request = team.exchange("question", "answer");
    let (reader, closed) = std::io::pipe().unwrap();
    drop(reader);
    let run = |line: &str, stdout: std::process::Stdio| {
        let output = team.lead(line).command.stdout(stdout).output().unwrap();
        (output.status.code(), String::from_utf8(output.stderr).unwrap())
    };
    // A reader that has had enough is no failure, unless it was to be told something only once.
    let result = format!("result {}", request.id);
    assert_eq!(run(&result, closed.try_clone().unwrap().into()), (Some(0), String::new()));
    let read_only = || File::open("/dev/null").unwrap().into();
    for (line, stdout) in [("await", closed.into()), ("await", read_only()), (&result, read_only())]
    {
        let (status, complaint) = run(line, stdout);
        assert!(status == Some(1) && complaint.contains("stdout"), "{line}: {complaint}");
    }
    assert!(team.lead("await").ok().contains("answer"));

    team.lead("room join").ok();
    team.lead("room msg send room hello").ok();
    for line in ["x log --follow", "room events --follow --after 0 --target any --timeout 30s"] {
        let (status, complaint) = run(line, read_only());
        assert!(status == Some(1) && complaint.contains("stdout"), "{line}: {complaint}");
    }
}

/// Otherwise the store could be opened as descriptor 1, and be printed into.
#[test]
fn closed_standard_streams_harm_nothing() {
    let team = Team::new();
    let script = "exec tmt talk reviewer hello --detach <&- >&- 2>&-";
    assert_eq!(team.run("sh", ["-c", script]).from(&team.lead).output().status, 1);
    assert_nothing_lost(&team, &team.reviewer.frame(0));
}

#[test]
fn a_file_size_limit_is_a_full_disk() {
    let team = Team::new();
    let request = team.ask("question");
    let body = team.write("body", "refused".repeat(100_000));
    for line in ["talk reviewer", "reply ID --receipt RECEIPT"] {
        let run = command(&team, line, &request).arg("--file").arg(&body);
        named_error(line, &limited(run, libc::RLIMIT_FSIZE as _, 400_000), "disk");
    }
    assert_nothing_lost(&team, &request);
}

#[test]
fn without_tmux_only_what_needs_it_fails() {
    let team = Team::new();
    let request = team.ask("question");
    let run = |line| command(&team, line, &request).env("PATH", &team.bin).output();
    for line in ["talk reviewer refused", "tell reviewer refused", "list", "check reviewer"] {
        named_error(line, &run(line), "Install tmux");
    }
    run("reply ID --receipt RECEIPT --message kept").ok();
    assert_nothing_lost(&team, &request);
}

#[test]
fn a_stopped_server_holds_nobody_and_unbinds_nothing() {
    let team = Team::new();
    let request = team.ask("question");
    let stopped = team.lead.server.stop();
    let lines = ["talk reviewer refused", "tell reviewer refused", "list", "name other", "unbind"];
    for (line, outcome) in run_all(&team, &lines, &request) {
        named_error(line, &outcome, "did not answer");
    }
    drop(stopped);
    assert_nothing_lost(&team, &request);
}

#[test]
fn a_server_that_stops_at_the_paste_leaves_the_delivery_uncertain() {
    let team = Team::new();
    let paste = team.hold_tmux("*paste-buffer*");
    let talk = team.lead("talk reviewer perhaps --json").spawn();
    paste.until_reached();
    let stopped = team.lead.server.stop();
    drop(paste);
    let outcome = talk.wait();
    drop(stopped);
    team.restore_tmux();
    let id = outcome.fails("DELIVERY_UNCERTAIN", 1).text("requestId").to_owned();
    assert_eq!(team.rows(&format!("requests WHERE delivery = 'uncertain' AND id = '{id}'")), 1);
    team.ask("afterwards");
    assert!(team.reviewer.messages().concat().matches("perhaps").count() <= 1);
    until("no tmux buffer is left", || team.tmux(["list-buffers"]).is_empty());
}

#[test]
fn a_server_that_dies_before_the_enter_leaves_the_delivery_uncertain() {
    let team = Team::new();
    team.configure(r#"{"defaults": {"pasteEnterDelayMs": 1}}"#);
    let enter = team.hold_tmux("*'paste-buffer -d'*");
    let talk = team.lead("talk reviewer perhaps --json").spawn();
    enter.until_reached();
    until("the text is pasted", || team.reviewer.raw().ends_with(b"\x1b[201~"));
    team.lead.server.signal(libc::SIGKILL);
    drop(enter);
    let error = talk.wait().fails("DELIVERY_UNCERTAIN", 1);
    assert_eq!(error.text("error.stage"), "submit");
    assert_eq!(team.rows("requests WHERE delivery = 'uncertain'"), 1);
}

#[test]
fn a_request_from_the_future_is_still_answered_and_listed() {
    let team = Team::new();
    let request = team.ask("question");
    team.age(-400 * DAY);
    assert!(team.line("x log").ok().contains("question"));
    assert_nothing_lost(&team, &request);
}

#[test]
fn what_we_keep_is_private_under_any_umask() {
    for umask in ["000", "277"] {
        let world = World::new();
        let (lead, peer) = (world.stand_in("claude"), world.stand_in("codex"));
        let image = world.write(world.root.join("image.gif"), "GIF89a");
        let run = |line: &str| {
            let script = format!("umask {umask} && exec tmt {line}");
            world.run("sh", ["-c", &script]).from(&lead.pane)
        };
        let attach = format!("room msg send room hello --attach {}", image.display());
        for line in ["name lead", "pair start \"'task'\"", "room wait --claim", &attach] {
            run(line).ok();
        }
        peer.set("work");
        let _waiter = run(&format!("talk {} hello --when-idle", peer.id())).spawn();
        until("its helper is running", || tree(&world.state.join("run/queues")).len() > 1);

        for path in [tree(&world.state), tree(&world.home.join(".cmux-pair"))].concat() {
            // A FIFO may have gone since it was listed.
            let Ok(found) = path.metadata() else { continue };
            let private = if found.is_dir() { 0o700 } else { 0o600 };
            assert_eq!(found.mode() & 0o777, private, "{path:?} under umask {umask}");
        }
        run("room leave").ok();
    }
}

#[test]
fn others_may_write_to_nothing_that_we_make_for_a_person() {
    let world = World::new();
    let script = "umask 000 && tmt room instructions update && tmt init && tmt room create . \
        && tmt room roles default codex tester && tmt install claude --hooks --allow";
    world.run("sh", ["-c", script]).ok();
    for path in tree(&world.home) {
        assert_eq!(path.metadata().unwrap().mode() & 0o022, 0, "{path:?}");
    }
}

#[test]
fn a_shared_directory_is_no_home_and_keeps_its_mode() {
    let world = World::new();
    fs::set_permissions(&world.work, fs::Permissions::from_mode(0o1777)).unwrap();
    let create = world.line("identity create mine --json").env("TMUX_TEAM_HOME", &world.work);
    named_error("create", &create.output(), "is shared");
    assert_eq!(world.work.metadata().unwrap().mode() & 0o7777, 0o1777);
    assert_eq!(tree(&world.work).len(), 1);
}

#[test]
fn a_fifo_in_place_of_one_of_our_files_hangs_nothing() {
    let world = World::new();
    world.line("identity create mine").ok();
    world.empty_log();
    for name in ["tmt.lock", "tmt.db-journal", "tmt.db-wal", "tmt.db-shm"] {
        let path = world.state.join(name);
        let _ = fs::remove_file(&path);
        tmt::sys::files::create_fifo(&path).unwrap();
        named_error(name, &world.line("identity list --json").output(), "not a regular file");
        fs::remove_file(&path).unwrap();
    }
    assert!(world.line("identity list").ok().contains("mine"));
}

/// Keeps every writer out of the store until it is dropped.
fn hold_store(world: &World) -> File {
    let holder = File::open(world.state.join("tmt.lock")).unwrap();
    assert!(lock::lock(&holder, LockMode::Shared, Patience::None).unwrap());
    holder
}

fn held_pane_lock(world: &World) -> Option<std::path::PathBuf> {
    let locks = fs::read_dir(world.state.join("run/panes")).ok()?.flatten();
    locks.map(|entry| entry.path()).find(|path| lock::is_held(path))
}

#[test]
fn a_signal_while_the_store_is_held_ends_a_talk_unsent() {
    let team = Team::new();
    let holder = hold_store(&team);
    let talk = team.lead("talk reviewer refused --json").spawn();
    until("it has the pane's lock", || held_pane_lock(&team).is_some());
    talk.signal(libc::SIGINT);
    drop(holder);
    named_error("talk", &talk.wait(), "Nothing was sent");
    team.ask("afterwards");
    assert!(!team.reviewer.messages().concat().contains("refused"));
    assert_eq!(team.rows("requests WHERE delivery = 'definitely_failed'"), 1);
}

/// A helper that finds the pane free would take the sender for dead, and its delivery for uncertain.
#[test]
fn a_sender_keeps_the_pane_until_its_outcome_is_stored() {
    let team = Team::new();
    let enter = team.hold_tmux("*'paste-buffer -d'*");
    let talk = team.lead("talk reviewer hello --detach").spawn();
    enter.until_reached();
    let holder = hold_store(&team);
    let pane_lock = held_pane_lock(&team).unwrap();
    drop(enter);
    team.reviewer.message(0);
    // Nothing shows that it has come to the store's lock.
    std::thread::sleep(std::time::Duration::from_millis(300));
    assert!(lock::is_held(&pane_lock));
    drop(holder);
    talk.wait().ok();
    assert_eq!(team.rows("requests WHERE delivery = 'sent'"), 1);
}
