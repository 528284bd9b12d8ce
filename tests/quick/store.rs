//! The store's files: the log, the doorbell, and which store a command uses.

use std::fs;
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::PathBuf;

use tmt::store::{Home, helper_log};

use crate::support::stress::commands::named_error;
use crate::support::stress::{assert_intact, tree};
use crate::support::{Dig, Run, Team, World, until};

fn file(world: &World, suffix: &str) -> PathBuf {
    world.state.join(format!("tmt.db{suffix}"))
}

fn log_length(world: &World) -> u64 {
    file(world, "-wal").metadata().unwrap().len()
}

#[test]
fn the_log_stays_short() {
    let team = Team::new();
    for round in 0..12 {
        team.exchange("question", &"answer".repeat(round * 1000 + 1));
        assert!(log_length(&team) < 400_000);
    }
    let (request, body) = (team.ask("question"), "x".repeat(1_000_000));
    team.reply(&request, &["--stdin"]).stdin(body.clone()).ok();
    assert_eq!(log_length(&team), 0);
    assert!(team.line("result").arg(&request.id).ok() == body + "\n");
}

#[test]
fn no_write_waits_for_a_read_that_another_program_keeps_open() {
    let team = Team::new();
    let (request, reader) = (team.ask("question"), team.store());
    reader.execute_batch("BEGIN; SELECT count(*) FROM requests").unwrap();
    team.reply(&request, &["--stdin"]).stdin("x".repeat(1_000_000)).ok();
    // Were each to wait for as long as SQLite would, these would outlast the test's patience.
    let mut names = 0..20;
    crate::support::until("every write is made", || {
        names.next().map(|n| team.line(&format!("identity create n{n}")).ok()).is_none()
    });
    assert!(log_length(&team) > 1_000_000);
    reader.execute_batch("COMMIT").unwrap();
    team.line("identity create last").ok();
    assert!(log_length(&team) < 400_000);
}

#[test]
fn a_sandboxed_reader_sees_the_last_commit_whatever_became_of_the_logs_index() {
    type SetUp = fn(&World);
    let states: [(&str, SetUp); 7] = [
        ("as it was left", |_| {}),
        ("no index", |world| fs::remove_file(file(world, "-shm")).unwrap()),
        ("a torn index", |world| fs::write(file(world, "-shm"), [0x5a; 32768]).unwrap()),
        ("a torn last frame", |world| {
            let log = fs::read(file(world, "-wal")).unwrap();
            fs::write(file(world, "-wal"), [&log, &log[32..2000]].concat()).unwrap();
        }),
        ("an empty log", |world| world.empty_log()),
        ("a log with only its header", |world| {
            let log = fs::read(file(world, "-wal")).unwrap();
            world.empty_log();
            fs::write(file(world, "-wal"), &log[..32]).unwrap();
        }),
        ("no log, as another program leaves it", |world| {
            let other = rusqlite::Connection::open(file(world, "")).unwrap();
            other.execute_batch("PRAGMA user_version").unwrap();
            other.close().unwrap();
            assert!(!file(world, "-wal").exists());
        }),
    ];
    let team = Team::of(World::unprivileged());
    for (state, bring_about) in states {
        let request = team.exchange("question", state);
        bring_about(&team);
        team.hand_over();
        let _sandbox = team.read_only();
        assert_eq!(team.line("result").arg(&request.id).ok().trim_end(), state);
    }
    team.exchange("afterwards", "answer");
    assert_intact(&team);
}

#[test]
fn a_path_that_looks_like_a_uri_stays_a_path() {
    let world = World::unprivileged();
    let home = world.state.join("a b?mode=ro&x#%41é");
    world.line("identity create mine").env("TMUX_TEAM_HOME", &home).ok();
    let _sandbox = world.read_only();
    assert!(world.line("identity list").env("TMUX_TEAM_HOME", &home).ok().contains("mine"));
}

#[test]
fn a_main_file_that_is_lost_is_not_written_over_from_the_log() {
    let world = World::new();
    world.line("identity create mine").ok();
    let (good, log) =
        (fs::read(file(&world, "")).unwrap(), fs::read(file(&world, "-wal")).unwrap());
    for content in [&good[..0], &good[..1], &good[..17], &[b'x'; 8192]] {
        fs::write(file(&world, ""), content).unwrap();
        for line in ["identity list --json", "identity create other --json"] {
            named_error(line, &world.line(line).output(), "left as it is");
        }
        assert!(fs::read(file(&world, "")).unwrap() == content);
        assert!(fs::read(file(&world, "-wal")).unwrap() == log);
    }
    fs::write(file(&world, ""), good).unwrap();
    assert!(world.line("identity list").ok().contains("mine"));
}

#[test]
fn a_store_that_is_made_afresh_shares_nothing_with_a_waiter_on_the_removed_one() {
    let team = Team::new();
    let talk = team.lead("talk reviewer question --json").spawn();
    team.until_rows("requests WHERE delivery = 'sent'", 1);
    fs::remove_file(file(&team, "")).unwrap();
    team.line("identity create fresh").ok();
    named_error("talk", &talk.wait(), "removed");
    assert_eq!(team.rows("identities"), 1);
    assert_intact(&team);
}

#[test]
fn a_store_behind_a_link_keeps_its_log_beside_the_real_file() {
    let world = World::quick();
    symlink(world.write("real.db", ""), file(&world, "")).unwrap();
    world.line("identity create mine").ok();
    assert!(world.work.join("real.db-wal").exists());
    assert!(world.line("identity list").ok().contains("mine"));
}

#[test]
fn a_store_that_another_machine_has_marked_loses_its_log_and_no_commit() {
    let team = Team::new();
    let request = team.ask("question");
    let other = team.store();
    other.execute_batch("PRAGMA user_version").unwrap();
    team.write(file(&team, "-no-wal"), "");
    team.lead("role set written-beside-another").ok();
    assert!(team.has_log() && log_length(&team) > 0);
    drop(other);
    until("the log is turned off", || {
        team.answer(&request, "answer");
        !team.has_log()
    });
    assert!(team.lead("role show").ok().contains("written-beside-another"));
    assert_eq!(team.line("result").arg(&request.id).ok(), "answer\n");
    assert_intact(&team);

    fs::remove_file(file(&team, "-no-wal")).unwrap();
    team.lead("role set again").ok();
    assert!(team.has_log());
}

#[test]
fn a_wait_on_several_requests_makes_no_hard_link_and_is_rung_for_each() {
    let team = Team::new();
    let (first, second) = (team.ask("one"), team.ask("two"));
    let waiter = team.line("await").arg(&first.id).arg(&second.id).spawn();
    let home = Home::given(|_| Some(team.state.clone())).unwrap();
    let ring = |id: &str| tmt::store::doorbell::ring(&home, &[id]);
    until("it waits on both", || (ring(&first.id), ring(&second.id)) == (1, 1));
    let bells = || tree(&team.state.join("run/bells")).split_off(1);
    assert!(bells().iter().all(|it| it.symlink_metadata().unwrap().nlink() == 1));

    waiter.signal(libc::SIGKILL);
    waiter.wait();
    assert_eq!((ring(&first.id), ring(&second.id)), (0, 0));
    assert_eq!(bells(), [] as [PathBuf; 0]);
}

#[test]
fn panes_that_use_different_stores_are_told_until_they_agree() {
    let team = Team::new();
    let other = team.idle_pane();
    let elsewhere = |run: Run| run.from(&other).env("XDG_CONFIG_HOME", team.home.join("xdg"));
    let theirs = team.home.join("xdg/tmux-team");
    let is_silent = |run: Run| run.json().find("warnings").is_none();

    let refused = elsewhere(team.line("talk reviewer hello")).fails("NAME_NOT_FOUND", 3);
    let warning = refused.text("warnings.0");
    assert!([&team.state, &theirs].iter().all(|it| warning.contains(it.to_str().unwrap())));
    assert!(is_silent(team.lead("whoami")), "the other store does not exist");

    assert!(elsewhere(team.line("room join")).output().stderr.contains("XDG_CONFIG_HOME"));
    assert!(team.lead("whoami").json().text("warnings.0").contains(&other.id));
    let doctor = team.lead("doctor").output();
    assert!(doctor.status == 1 && doctor.stdout.contains(&format!("Pane {} last used", other.id)));

    assert!(!is_silent(team.line("list").from(&other)), "its last command used the other");
    assert!(is_silent(team.line("list").from(&other)) && is_silent(team.lead("whoami")));

    symlink(&team.state, team.home.join("link")).unwrap();
    assert!(is_silent(
        team.line("list").from(&other).env("TMUX_TEAM_HOME", team.home.join("link"))
    ));
}

#[test]
fn a_pane_that_has_closed_is_no_reason_to_warn() {
    let team = Team::new();
    let script = "XDG_CONFIG_HOME=$HOME/xdg tmt identity create stray; echo made; exec cat";
    let other = team.pane(&["sh", "-c", script]);
    team.until_shown(&other, "made");
    assert!(team.lead("whoami").json().find("warnings").is_some());
    team.tmux(["kill-pane", "-t", &other.id]);
    until("the warning ends", || team.lead("whoami").json().find("warnings").is_none());
}

#[test]
fn a_stray_command_does_not_move_the_store() {
    let [current, older] = [".config/tmux-team", ".tmux-team"];
    for (used, stray) in [(older, current), (current, older)] {
        for strays in [
            ["identity create stray", "config set preambleEvery 2 --global"],
            ["config set preambleEvery 2 --global", "identity create stray"],
        ] {
            let world = World::new();
            fs::create_dir_all(world.home.join(used)).unwrap();
            world.line("identity create mine").ok();
            for line in strays {
                world.line(line).env("TMUX_TEAM_HOME", world.home.join(stray)).ok();
                assert!(world.line("identity list").ok().contains("mine"), "{line} in {stray}");
            }
            let doctor = world.line("doctor").output().stdout;
            assert!(
                doctor.contains(&format!("another store in {}", world.home.join(stray).display()))
            );
        }
    }
}

#[test]
fn the_helpers_log_is_bounded_and_doctor_shows_its_end() {
    let world = World::quick();
    let home = Home::given(|_| Some(world.state.clone())).unwrap();
    for number in 0..300 {
        helper_log::record(
            &home,
            "guardian",
            format!("<{number}>\n\x1b[2J{}", "long ".repeat(999)),
        );
    }
    let logs = tree(&world.state).into_iter().filter(|it| it.is_file());
    assert!(logs.map(|it| it.metadata().unwrap().len()).sum::<u64>() < 40_000);
    let doctor = world.line("doctor").output().stdout;
    assert_eq!(doctor.matches("guardian failed").count(), 5);
    assert!(doctor.contains("<299>") && !doctor.contains('\x1b'));
}
