//! The store's locks and syncs, and its migration under the programs of earlier releases.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use crate::crashes::sweep::{Fault, Sweep};
use crate::support::rooms::{MINUTE, Rooms, is_alive, repository};
use crate::support::stress::{assert_intact, tree};
use crate::support::{Dig, Frame, Outcome, Run, Team, World, now, rounds, until};

const FORMAT: i64 = 3;
/// The commits of 0.1.0 and 0.2.0.
const RELEASES: [&str; 2] = ["9f6bcc7", "dac417b"];

/// The programs that `TMT_RELEASES` lists as `PATH` does, or else builds from git's history.
fn releases() -> &'static [PathBuf] {
    static PROGRAMS: OnceLock<Vec<PathBuf>> = OnceLock::new();
    PROGRAMS.get_or_init(|| match std::env::var_os("TMT_RELEASES") {
        Some(list) => std::env::split_paths(&list).collect(),
        None => RELEASES.map(build_release).into(),
    })
}

/// The releases share one build of their dependencies.
fn build_release(commit: &str) -> PathBuf {
    let scratch = Path::new(env!("CARGO_TARGET_TMPDIR")).join("releases");
    let (source, target) = (scratch.join(commit), scratch.join("target"));
    let (archive, program) = (source.with_extension("tar"), source.join("tmt"));
    if program.exists() {
        return program;
    }
    fs::create_dir_all(&source).unwrap();
    let mut git = Command::new("git");
    git.args(["-C", env!("CARGO_MANIFEST_DIR"), "archive", commit, "-o"]).arg(&archive);
    assert!(
        git.status().is_ok_and(|status| status.success()),
        "this test needs commit {commit} in git's history, or TMT_RELEASES=PROGRAM:PROGRAM"
    );
    let run =
        |command: &mut Command| assert!(command.current_dir(&source).status().unwrap().success());
    run(Command::new("tar").arg("-xf").arg(&archive));
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["build", "--quiet", "--locked", "--bin", "tmt", "--target-dir"]).arg(&target);
    run(cargo.env_remove("CARGO_BUILD_TARGET"));
    fs::rename(target.join("debug/tmt"), &program).unwrap();
    program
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
    world.store().query_row("PRAGMA user_version", [], |row| row.get(0)).unwrap()
}

fn waiters(world: &World) -> usize {
    tree(&world.state.join("run/bells")).len() - 1
}

#[track_caller]
fn assert_is_refused_as_too_old(outcome: &Outcome) {
    assert!(outcome.status == 1 && outcome.stdout.contains("Upgrade"), "{outcome:?}");
}

#[test]
#[ignore = "make test-full"]
fn a_releases_waiter_says_that_the_store_is_newer_and_its_answer_is_kept() {
    for release in releases() {
        let world = World::quick();
        let upgrade = install(&world, release);
        let team = Team::of(world);
        let talk = team.lead("talk reviewer first --json").spawn();
        let request = team.reviewer.frame(0);
        team.until_rows("requests WHERE state = 'sent'", 1);
        until("it waits", || waiters(&team) == 1);

        upgrade();
        team.answer(&request, "one");
        assert_eq!((format(&team), team.has_log()), (FORMAT, true));
        assert_is_refused_as_too_old(&talk.wait());
        assert_eq!(team.lead("await").json().text("results.0.response"), "one");
        assert_intact(&team);
    }
}

#[test]
#[ignore = "make test-full"]
fn a_room_goes_on_when_a_releases_guardian_has_exited() {
    for release in releases() {
        let world = repository();
        let upgrade = install(&world, release);
        let [holder, other] = world.joined(["holder", "other"]);
        holder.claim();
        let pid = fs::read_to_string(&world.guardians()[0]).unwrap();
        let guardian: i64 = pid.trim().parse().unwrap();

        upgrade();
        let waiting = other.listen("");
        assert_eq!(format(&world), FORMAT);
        until("the guardian exits", || !is_alive(guardian));
        world.age_turn("lease.renewed_at", 6 * MINUTE);
        // The holder's next wait starts another.
        let _listening = holder.listen("");
        let renewed =
            format!("rooms WHERE json_extract(turn, '$.lease.renewed_at') > {}", now() - MINUTE);
        world.until_rows(&renewed, 1);
        holder.tt("release").json();
        assert_eq!(waiting.wait().json().text("status"), "your_turn");
        assert_intact(&world);
    }
}

#[test]
#[ignore = "make test-full"]
fn a_releases_helper_exits_and_what_it_held_is_delivered_once_with_no_further_command() {
    for release in releases() {
        let world = World::quick();
        let upgrade = install(&world, release);
        let (lead, agent) = (world.idle_pane(), world.stand_in("claude"));
        let tell = |text: &str| {
            world.tmt(["tell", agent.id(), text, "--when-idle"]).from(&lead).ok();
        };
        agent.set("work");
        tell("older");
        let is_held = |path: &PathBuf| tmt::sys::lock::is_held(path);
        until("its helper runs", || tree(&world.state.join("run/queues")).iter().any(is_held));
        let old_helper = i64::from(world.helpers()[0]);

        upgrade();
        tell("newer");
        assert_eq!(format(&world), FORMAT);
        agent.set("idle");
        until("the old helper exits", || !is_alive(old_helper));
        assert!(agent.message(0).contains("older") && agent.message(1).contains("newer"));
        until("the new helper exits", || world.helpers().is_empty());
        assert_eq!(agent.messages().len(), 2);
        assert_intact(&world);
    }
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
                let retried = reply().output();
                let is_kept = retried.status == 0 || retried.stderr.contains("It is kept");
                assert!(is_kept, "{retried:?}");
            }
            assert_eq!(team.line("result").arg(&open.id).ok().trim_end(), trial.token);
            assert_eq!(team.line("result").arg(&earlier.id).ok(), "answer\n");
            assert_eq!(format(team), FORMAT);
        });
        assert!(sweep.struck.get() >= if fault == Fault::FailingSync { 1 } else { 4 }, "{fault:?}");
    }
}

#[test]
#[ignore = "make test-full"]
fn a_migration_that_is_cut_short_loses_nothing() {
    for release in releases() {
        let world = World::unprivileged();
        let upgrade = install(&world, release);
        let team = Team::of(world);
        let (earlier, open) = (team.exchange("question", "answer"), team.ask("question"));
        upgrade();
        sweep_reply(&team, &earlier, &open);
    }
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
    for release in releases() {
        let world = World::unprivileged();
        let upgrade = install(&world, release);
        let team = Team::of(world);
        let request = team.ask("question");
        upgrade();
        let sandbox = team.read_only();
        // Whether or not it is called safe yet, it is in the spool.
        team.reply(&request, &["--message", "kept"]).output();
        drop(sandbox);
        assert!(format(&team) < FORMAT);
        assert_eq!(team.line("result").arg(&request.id).ok(), "kept\n");

        let released = team.root.join("released-tmt");
        let refused =
            team.run(released.to_str().unwrap(), ["identity", "create", "older", "--json"]);
        assert_is_refused_as_too_old(&refused.output());
        assert_intact(&team);
    }
}

/// NFS refuses an exclusive lock on a file that is open only for reading, and a shared one on a file
/// that is open only for writing.
#[test]
#[ignore = "make test-full"]
fn the_lock_file_is_opened_for_reading_and_writing() {
    let world = World::quick();
    for name in ["first", "second"] {
        world
            .run("strace", ["-o", "calls", "-e", "trace=%file", "tmt", "identity", "create", name])
            .ok();
        let calls = fs::read_to_string(world.work.join("calls")).unwrap();
        let is_opening = |call: &&str| call.starts_with("open") && call.contains("/tmt.lock\"");
        let openings: Vec<&str> = calls.lines().filter(is_opening).collect();
        assert!(
            !openings.is_empty() && openings.iter().all(|call| call.contains("O_RDWR")),
            "{calls}"
        );
    }
}

#[test]
#[ignore = "make test-full"]
fn a_store_that_is_found_on_a_hosts_shared_folder_gives_up_its_log_for_good() {
    let (fuse, plan_9, virtual_box) = (0x6573_5546, 0x0102_1997, 0x786f_4256);
    for kind in [fuse, plan_9, virtual_box] {
        let world = World::quick();
        world.line("identity create on-the-host").ok();
        let kind = tmt::text::to_hex(&usize::to_ne_bytes(kind));
        let inject = format!("inject=fstatfs:poke_exit=@arg2={kind}");
        let in_guest = |line: &str| {
            let strace = ["-o", "calls", "-e", &inject, "tmt"];
            let printed = world.run("strace", strace.into_iter().chain(line.split(' '))).ok();
            let calls = fs::read_to_string(world.work.join("calls")).unwrap();
            assert!(!calls.lines().any(|call| call.starts_with("open") && call.contains("-shm")));
            printed
        };
        assert!(in_guest("identity list").contains("on-the-host"));
        in_guest("identity create in-the-guest");
        world.line("identity create on-the-host-again").ok();
        assert!(!world.has_log());
        assert_eq!(world.rows("identities"), 3);
        assert_intact(&world);
    }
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
