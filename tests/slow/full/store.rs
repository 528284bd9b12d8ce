//! The store's syncs, and its migration under the program of release 0.1.0.

use std::fs;
use std::io::Write;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::OnceLock;

use crate::crashes::sweep::{Fault, Sweep};
use crate::support::rooms::{MINUTE, Rooms, is_alive, repository};
use crate::support::stress::{assert_intact, tree};
use crate::support::{Dig, Frame, Run, Team, World, now, rounds, until};

const RELEASE_COMMIT: &str = "9f6bcc7";

/// `TMT_RELEASE` if that is set, and otherwise a build of the release from git's history.
fn release() -> Option<&'static Path> {
    static PROGRAM: OnceLock<Option<PathBuf>> = OnceLock::new();
    let find = || std::env::var_os("TMT_RELEASE").map(PathBuf::from).or_else(build_release);
    let program = PROGRAM.get_or_init(find).as_deref();
    if program.is_none() {
        let test = std::thread::current().name().unwrap().to_owned();
        // Past the harness's capture.
        let mut stderr = std::io::stderr();
        writeln!(stderr, "NOT RUN: {test} needs commit {RELEASE_COMMIT}, or TMT_RELEASE=PROGRAM.")
            .unwrap();
    }
    program
}

fn build_release() -> Option<PathBuf> {
    let source = Path::new(env!("CARGO_TARGET_TMPDIR")).join(RELEASE_COMMIT);
    let archive = source.with_extension("tar");
    fs::create_dir_all(&source).unwrap();
    let mut git = Command::new("git");
    git.args(["-C", env!("CARGO_MANIFEST_DIR"), "archive", RELEASE_COMMIT, "-o"]).arg(&archive);
    if !git.stderr(Stdio::null()).status().is_ok_and(|it| it.success()) {
        return None;
    }
    let run =
        |command: &mut Command| assert!(command.current_dir(&source).status().unwrap().success());
    run(Command::new("tar").arg("-xf").arg(&archive));
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["build", "--quiet", "--locked", "--bin", "tmt", "--target-dir", "target"]);
    run(cargo.env_remove("CARGO_BUILD_TARGET"));
    Some(source.join("target/debug/tmt"))
}

/// Puts the release on the world's `PATH`, and gives what puts this build back.
fn install(world: &World, release: &Path) -> impl Fn() + use<> {
    let (bin, copy) = (world.bin.clone(), world.root.join("released-tmt"));
    assert!(Command::new("cp").arg(release).arg(&copy).status().unwrap().success());
    let current = fs::read_link(bin.join("tmt")).unwrap();
    let link_to = move |program: &Path| {
        for name in ["tmt", "tt"] {
            fs::remove_file(bin.join(name)).unwrap();
            symlink(program, bin.join(name)).unwrap();
        }
    };
    link_to(&copy);
    move || link_to(&current)
}

fn format(world: &World) -> i64 {
    world.store().query_row("PRAGMA application_id", [], |row| row.get(0)).unwrap()
}

fn waiters(world: &World) -> usize {
    tree(&world.state.join("run/bells")).len() - 1
}

#[track_caller]
fn until_log_is_started(world: &World) {
    until("the log is started", || {
        world.line("identity create later").ok();
        world.has_log()
    });
    assert_intact(world);
}

#[test]
#[ignore = "make test-full"]
fn the_releases_waiters_print_their_answers_after_an_upgrade() {
    let Some(release) = release() else { return };
    let world = World::quick();
    let upgrade = install(&world, release);
    let team = Team::of(world);
    let talk = team.lead("talk reviewer first").spawn();
    let (first, second) = (team.reviewer.frame(0), team.ask("second"));
    // This one has yet to write, which it does when it has printed.
    let awaiting = team.lead("await").arg(&second.id).spawn();
    until("both wait", || waiters(&team) == 2);

    upgrade();
    let newer = team.lead("talk reviewer third").spawn();
    let third = team.reviewer.frame(2);
    assert_eq!((format(&team), team.has_log()), (2, false));
    team.answer(&first, "one");
    team.answer(&second, "two");
    assert_eq!((talk.wait().ok(), awaiting.wait().ok()), ("one\n".into(), "two\n".into()));
    until_log_is_started(&team);
    team.answer(&third, "three");
    assert_eq!(newer.wait().ok(), "three\n");
    assert_eq!(team.rows("requests WHERE heard = 0"), 0);
}

#[test]
#[ignore = "make test-full"]
fn the_releases_guardian_keeps_its_lease_after_an_upgrade() {
    let Some(release) = release() else { return };
    let world = repository();
    let upgrade = install(&world, release);
    let [holder, other] = world.joined(["holder", "other"]);
    holder.claim();
    let guardian: i64 = fs::read_to_string(&world.guardians()[0]).unwrap().trim().parse().unwrap();

    upgrade();
    let waiting = other.listen("");
    assert_eq!((format(&world), world.has_log()), (2, false));
    world.age_turn("lease.renewed_at", 6 * MINUTE);
    let renewed =
        format!("rooms WHERE json_extract(turn, '$.lease.renewed_at') > {}", now() - MINUTE);
    world.until_rows(&renewed, 1);
    assert!(is_alive(guardian));
    holder.tt("release").json();
    assert_eq!(waiting.wait().json().text("status"), "your_turn");
    until("the guardian ends", || !is_alive(guardian));
    until_log_is_started(&world);
}

#[test]
#[ignore = "make test-full"]
fn the_releases_queue_helper_delivers_once_after_an_upgrade() {
    let Some(release) = release() else { return };
    let world = World::quick();
    let upgrade = install(&world, release);
    let (lead, agent) = (world.idle_pane(), world.stand_in("claude"));
    let send = |line: &str| world.line(line).arg("--when-idle").from(&lead);
    agent.set("work");
    send(&format!("tell {} older", agent.id())).ok();
    let is_held = |path: &PathBuf| tmt::sys::lock::is_held(path);
    until("its helper runs", || tree(&world.state.join("run/queues")).iter().any(is_held));

    upgrade();
    let talk = send(&format!("talk {} newer", agent.id())).spawn();
    world.until_rows("queue", 2);
    assert_eq!((format(&world), world.has_log()), (2, false));
    agent.set("idle");
    assert!(agent.message(0).contains("older"));
    world.answer(&agent.frame(1), "answer");
    assert_eq!(talk.wait().ok(), "answer\n");
    until_log_is_started(&world);
    assert_eq!(agent.messages().len(), 2);
}

/// Puts the store back as it is now, with nobody having it open.
fn saved(world: &World) -> impl Fn() {
    let path = |suffix| world.state.join(format!("tmt.db{suffix}"));
    let files = ["", "-journal", "-wal", "-shm"].map(|it| (path(it), fs::read(path(it)).ok()));
    move || {
        for (path, content) in &files {
            let _ = fs::remove_file(path);
            if let Some(content) = content {
                world.write(path, content);
            }
        }
    }
}

/// Breaks a reply at some of its calls, or with `TMT_FUZZ_FACTOR=30` at all of them. Whatever that
/// leaves, a sandboxed retry is not lost.
fn sweep_reply(team: &Team, earlier: &Frame, open: &Frame) {
    let restore = saved(team);
    for fault in [Fault::Kill, Fault::FullDisk, Fault::FailingSync] {
        let sweep = Sweep::new(fault, rounds(10) as usize, 1);
        sweep.over(team, |trial| {
            restore();
            let reply = || team.reply(open, &["--message", &trial.token]);
            if !trial.run(reply()) {
                let _sandbox = team.read_only();
                reply().ok();
            }
            assert_eq!(team.line("result").arg(&open.id).ok().trim_end(), trial.token);
            assert_eq!(team.line("result").arg(&earlier.id).ok(), "answer\n");
            assert_eq!(format(team), 2);
        });
        assert!(sweep.struck.get() >= 4, "{fault:?}");
    }
}

#[test]
#[ignore = "make test-full"]
fn a_migration_that_is_cut_short_loses_nothing() {
    let Some(release) = release() else { return };
    let world = World::unprivileged();
    let upgrade = install(&world, release);
    let team = Team::of(world);
    let (earlier, open) = (team.exchange("question", "answer"), team.ask("question"));
    upgrade();
    sweep_reply(&team, &earlier, &open);
}

#[test]
#[ignore = "make test-full"]
fn a_checkpoint_that_is_cut_short_loses_nothing() {
    let team = Team::of(World::unprivileged());
    let (earlier, open) = (team.exchange("question", "answer"), team.ask("question"));
    until("the next write makes a checkpoint", || {
        team.ask("filler");
        team.state.join("tmt.db-wal").metadata().unwrap().len() > 256 * 1024
    });
    sweep_reply(&team, &earlier, &open);
}

#[test]
#[ignore = "make test-full"]
fn a_sandboxed_reply_may_be_the_first_call_after_an_upgrade() {
    let Some(release) = release() else { return };
    let world = World::unprivileged();
    let upgrade = install(&world, release);
    let team = Team::of(world);
    let request = team.ask("question");
    upgrade();
    let sandbox = team.read_only();
    assert_eq!(team.answer(&request, "kept").text("status"), "spooled");
    drop(sandbox);
    assert_eq!(format(&team), 0);
    assert_eq!(team.line("result").arg(&request.id).ok(), "kept\n");

    let released =
        |line: &str| team.run(team.root.join("released-tmt").to_str().unwrap(), line.split(' '));
    released("identity create older").ok();
    assert_eq!(released("result").arg(&request.id).ok(), "kept\n");
    assert!(team.line("identity list").ok().contains("older"));
}

#[test]
#[ignore = "make test-full"]
fn a_round_trip_makes_two_syncs_and_four_more_at_a_checkpoint() {
    const TRIPS: usize = 12;
    let team = Team::new();
    let traced = |log: &str, words: &[&str]| -> Run {
        let strace = ["-o", log, "-e", "trace=fsync,fdatasync,sync_file_range,msync,syncfs", "tmt"];
        team.run("strace", [&strace, words].concat()).from(&team.lead)
    };
    let syncs = |log| {
        let text = fs::read_to_string(team.work.join(log)).unwrap();
        text.lines().filter(|line| line.contains("sync")).count()
    };
    let mut total = 0;
    for trip in 0..TRIPS {
        let talk = traced("talk.log", &["talk", "reviewer", "question"]).spawn();
        let Frame { id, receipt } = team.reviewer.frame(trip);
        traced("reply.log", &["reply", &id, "--receipt", &receipt, "--message", "answer"]).ok();
        assert_eq!(talk.wait().ok(), "answer\n");
        let counts = [syncs("talk.log"), syncs("reply.log")];
        assert!([[1, 1], [5, 1], [1, 5]].contains(&counts), "trip {trip}: {counts:?}");
        total += counts[0] + counts[1];
    }
    assert!(total <= 4 * TRIPS, "{total} syncs");
}
