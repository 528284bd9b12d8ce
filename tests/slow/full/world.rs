//! Faults that take a mount namespace or a preloaded library to bring about. Linux only.

use std::fs::{self, File, Permissions};
use std::io::Write;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use tmt::sys::lock::{self, LockMode, Patience};

use crate::support::stress::commands::{
    READS, WRITES, assert_nothing_lost, command, named_error, run_all,
};
use crate::support::stress::tree;
use crate::support::{self, Dig, Run, Team, World, until};

const INSIDE: &str = "TMT_TEST_NAMESPACE";

fn give_away(path: &Path) {
    tree(path).iter().for_each(|it| super::give_away(it));
}

/// Runs this test again in a mount namespace with a `/tmp` of its own, and there does the work.
fn in_namespace(work: impl FnOnce()) {
    if std::env::var_os(INSIDE).is_some() {
        return work();
    }
    let build = Path::new(env!("CARGO_BIN_EXE_tmt")).parent().unwrap();
    // The build may be under the real /tmp.
    let script = r#"mount -t tmpfs none /tmp && mkdir -p "$0" &&
        mount --no-canonicalize --bind . "$0" && exec "$@""#;
    let mut unshare = Command::new("unshare");
    unshare.arg(if tmt::sys::files::user_id() == 0 { "-m" } else { "-rm" });
    unshare.args(["sh", "-c", script]).arg(build).arg(std::env::current_exe().unwrap());
    unshare.args([std::thread::current().name().unwrap(), "--exact", "--ignored", "--nocapture"]);
    let output = unshare.current_dir(build).env(INSIDE, "1").output().unwrap();
    // Past the harness's capture, so that what a passing test left untried is seen.
    std::io::stderr().write_all(&output.stderr).unwrap();
    assert!(String::from_utf8_lossy(&output.stdout).contains("ok. 1 passed"));
}

fn mount(options: &str, place: &Path) {
    assert!(Command::new("mount").args(options.split(' ')).arg(place).status().unwrap().success());
}

/// Its state directory is a small file system.
fn team_on_own_disk() -> Team {
    let world = World::new();
    fs::create_dir_all(&world.state).unwrap();
    mount("-t tmpfs -o size=2m,mode=700 none", &world.state);
    world.configure(r#"{"defaults": {"pasteEnterDelayMs": 0}}"#);
    Team::of(world)
}

#[test]
#[ignore = "make test-full"]
fn a_full_disk_refuses_writes_and_serves_reads() {
    in_namespace(|| {
        let team = team_on_own_disk();
        let (answered, request) = (team.exchange("earlier", "answer"), team.ask("question"));
        // The log's room is kept from one commit to the next, and a small write would fit.
        team.empty_log();
        let mut ballast = File::create(team.state.join("ballast")).unwrap();
        while ballast.write_all(&[1; 4096]).is_ok() {}

        for (line, outcome) in run_all(&team, WRITES, &request) {
            assert_eq!(named_error(line, &outcome, "Free some").text("cause"), "full");
        }
        for (_, outcome) in run_all(&team, READS, &answered) {
            outcome.ok();
        }
        let set = "config set preambleEvery 2 --global --json";
        named_error(set, &team.line(set).output(), "No space");
        ballast.set_len(0).unwrap();
        assert_nothing_lost(&team, &request);
    });
}

#[test]
#[ignore = "make test-full"]
fn a_read_only_mount_refuses_writes_and_spools_a_reply() {
    in_namespace(|| {
        let team = team_on_own_disk();
        let (answered, request) = (team.exchange("earlier", "answer"), team.ask("question"));
        mount("-o remount,ro,bind", &team.state);
        let writes: Vec<_> = WRITES.iter().copied().filter(|it| !it.starts_with("reply")).collect();
        for (line, outcome) in run_all(&team, &writes, &request) {
            named_error(line, &outcome, team.state.to_str().unwrap());
        }
        for (_, outcome) in run_all(&team, READS, &answered) {
            outcome.ok();
        }
        team.spool(&request, &["--message", "kept"]);
        mount("-o remount,rw,bind", &team.state);
        assert_eq!(team.line("result").arg(&request.id).ok(), "kept\n");
        assert_nothing_lost(&team, &request);
    });
}

#[test]
#[ignore = "make test-full"]
fn a_spool_that_is_public_or_a_link_is_neither_read_nor_written() {
    planted_spool(|place, elsewhere, assert_shunned| {
        let mode = |mode| fs::set_permissions(place, Permissions::from_mode(mode)).unwrap();
        mode(0o777);
        assert_shunned();
        mode(0o700);
        fs::rename(place, elsewhere).unwrap();
        symlink(elsewhere, place).unwrap();
        assert_shunned();
    });
}

#[test]
#[ignore = "make test-full"]
fn as_root_another_users_spool_is_neither_read_nor_written() {
    planted_spool(|place, _, assert_shunned| {
        give_away(place);
        assert_shunned();
    });
}

/// Gives the test the directory of a spool with a reply in it, a free path, and the check.
fn planted_spool(test: impl FnOnce(&Path, &Path, &dyn Fn())) {
    in_namespace(|| {
        let team = team_on_own_disk();
        let request = team.ask("question");
        mount("-o remount,ro,bind", &team.state);
        team.spool(&request, &["--message", "forged"]);
        let (sandbox_dir, elsewhere) = (team.sandbox_dir(), team.root.join("elsewhere"));
        let place = sandbox_dir.parent().unwrap();
        let assert_shunned = || {
            mount("-o remount,ro,bind", &team.state);
            let before = (tree(place), tree(&elsewhere));
            let reply = "reply ID --receipt RECEIPT --message secret";
            named_error(reply, &command(&team, reply, &request).output(), "not a private");
            mount("-o remount,rw,bind", &team.state);
            team.line("result").arg(&request.id).fails("RESPONSE_NOT_AVAILABLE", 3);
            assert_eq!((tree(place), tree(&elsewhere)), before);
        };
        test(place, &elsewhere, &assert_shunned);
    });
}

#[test]
#[ignore = "make test-full"]
fn as_root_another_users_files_in_a_shared_directory_are_not_trusted() {
    in_namespace(|| {
        let team = Team::new();
        let shared = team.root.join("shared");
        let own = team.write(shared.join("own/file"), "").with_file_name("");
        fs::set_permissions(&shared, Permissions::from_mode(0o1777)).unwrap();
        let planted = [
            ("tmux-team.json", r#"{"$config": {"preambleEvery": 77}}"#),
            (".git/HEAD", "ref: refs/heads/planted"),
            (".talking-stick/room.toml", "name = \"planted\""),
            (".talking-stick/instructions.md", "planted"),
            ("AGENTS.md", ""),
        ];
        for (name, text) in planted {
            team.write(shared.join(name), text);
        }
        for (name, _) in planted {
            give_away(&shared.join(name.split('/').next().unwrap()));
        }
        for directory in [&own, &shared] {
            for line in ["config", "room join", "room list", "room instructions show"] {
                let shown = team.lead(line).cwd(directory).ok();
                let trusted = shown.contains("planted") || shown.contains(" 77");
                assert!(!trusted, "{line} in {directory:?}: {shown}");
            }
        }
    });
}

#[test]
#[ignore = "make test-full"]
fn as_root_nothing_is_written_through_what_another_user_planted() {
    let team = Team::new();
    let (shared, own) = (team.root.join("shared"), team.write("own", "mine"));
    let (folder, home) = (shared.join(".talking-stick"), shared.join("home"));
    fs::create_dir_all(&folder).and_then(|()| fs::create_dir(&home)).unwrap();
    fs::set_permissions(&shared, Permissions::from_mode(0o1777)).unwrap();
    let links =
        [folder.join("room.toml"), folder.join("instructions.md"), shared.join("tmux-team.json")];
    links.iter().for_each(|link| symlink(&own, link).unwrap());
    let store = team.state.join("tmt.db");
    [&folder, &links[2], &home].into_iter().for_each(|it| give_away(it));
    let instructions =
        ["edit", "update", "reset"].map(|it| format!("room instructions {it} --project"));
    for line in instructions
        .iter()
        .map(String::as_str)
        .chain(["room create .", "config set preambleEvery 2"])
    {
        let outcome = team.lead(line).cwd(&shared).output();
        assert!(outcome.stderr.contains("another user"), "{line}: {outcome:?}");
    }
    assert_eq!(fs::read_to_string(&own).unwrap(), "mine");

    let create = || team.line("identity create secret --json");
    named_error("create", &create().env("TMUX_TEAM_HOME", &home).output(), "another user's");
    give_away(&store);
    named_error("create", &create().output(), "another user's");
}

#[test]
#[ignore = "make test-full"]
fn a_stopped_holder_of_the_store_is_given_up_on() {
    let team = Team::new();
    let (request, holder) =
        (team.ask("question"), File::open(team.state.join("tmt.lock")).unwrap());
    assert!(lock::lock(&holder, LockMode::Exclusive, Patience::None).unwrap());
    let hook = team.lead("hook claude stop").stdin(r#"{"session_id": "s"}"#).spawn();
    let mut patient = team.lead("whoami").spawn();
    assert_eq!(hook.wait().ok(), "");
    assert!(patient.is_running(), "a hook gives up first");
    for (line, outcome) in run_all(&team, &[WRITES, READS].concat(), &request) {
        assert_eq!(named_error(line, &outcome, "stopped process").text("cause"), "busy");
    }
    drop(holder);
    assert_nothing_lost(&team, &request);
}

#[test]
#[ignore = "make test-full"]
fn a_queue_for_the_store_that_is_moving_is_waited_out() {
    let team = Team::new();
    let holder = File::open(team.state.join("tmt.lock")).unwrap();
    assert!(lock::lock(&holder, LockMode::Exclusive, Patience::None).unwrap());
    let (patient, start) = (team.line("identity create patient").spawn(), Instant::now());
    // Others commit for longer than a stuck holder is given.
    until("13 s have passed", || {
        team.store()
            .execute_batch("UPDATE identities SET last_revision = last_revision + 1")
            .unwrap();
        start.elapsed() > Duration::from_secs(13)
    });
    drop(holder);
    patient.wait().ok();
}

/// Moves the wall clock by as many hours as the file `SHIFT` has bytes, less 1000.
const SHIFTED_CLOCK: &str = r#"
    #include <sys/stat.h>
    #include <sys/syscall.h>
    #include <time.h>
    #include <unistd.h>
    int clock_gettime(clockid_t clock, struct timespec *time) {
        struct stat shift;
        int status = syscall(SYS_clock_gettime, clock, time);
        if (clock == CLOCK_REALTIME && stat(SHIFT, &shift) == 0)
            time->tv_sec += (shift.st_size - 1000) * 3600;
        return status;
    }"#;

/// What puts a command on a clock of its own, and what sets that some hours ahead.
fn own_clock(team: &Team) -> (impl Fn(Run) -> Run, impl Fn(i64)) {
    team.write("clock.c", SHIFTED_CLOCK);
    let shift = format!("-DSHIFT={:?}", team.work.join("clock"));
    team.run("cc", ["-shared", "-fPIC", &shift, "-o", "clock.so", "clock.c"]).ok();
    let shifted = |run: Run| run.env("LD_PRELOAD", team.work.join("clock.so"));
    let jump = |hours: i64| {
        let shift = team.write("next", vec![0; (1000 + hours) as usize]);
        fs::rename(shift, team.work.join("clock")).unwrap();
    };
    (shifted, jump)
}

#[test]
#[ignore = "make test-full"]
fn a_clock_that_jumps_expires_no_queued_message() {
    let team = Team::new();
    let ((shifted, jump), agent) = (own_clock(&team), team.stand_in("claude"));
    let looks = team.write("looks", "");
    team.before_tmux("*capture-pane*", &format!("echo >>{looks:?}"));
    let two_looks_later = || {
        let before = fs::read(&looks).unwrap().len();
        until("the helper has looked", || fs::read(&looks).unwrap().len() >= before + 2);
    };
    agent.set("work");
    shifted(team.lead("tell --when-idle").arg(agent.id()).arg("patient")).ok();
    two_looks_later();
    jump(2);
    two_looks_later();
    agent.set("idle");
    assert!(agent.message(0).contains("patient"));
}

#[test]
#[ignore = "make test-full"]
fn a_clock_that_jumps_moves_no_deadline_and_loses_no_answer() {
    let team = Team::new();
    let (shifted, jump) = own_clock(&team);
    for (round, hours) in [48, -900].into_iter().enumerate() {
        jump(0);
        let patient = shifted(team.lead("talk reviewer question")).spawn();
        let (request, start) = (team.reviewer.frame(2 * round), Instant::now());
        let hasty = shifted(team.lead("talk reviewer question --timeout 3s --json")).spawn();
        team.until_rows("requests WHERE delivery = 'sent'", 2 * round as i64 + 2);
        jump(hours);
        hasty.wait().fails("TIMEOUT", 4);
        assert!(start.elapsed() >= Duration::from_secs(3));

        let at =
            shifted(team.reply(&request, &["--message", "answer"])).json().int("submittedAtMs");
        assert_eq!(
            (at - support::now() + hours.signum() * support::HOUR / 2) / support::HOUR,
            hours
        );
        assert_eq!(patient.wait().ok(), "answer\n");
        assert_eq!(team.line("result").arg(&request.id).ok(), "answer\n");
    }
}
