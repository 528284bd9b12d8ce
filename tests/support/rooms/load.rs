//! Sixteen processes that add to one unlocked counter, each only while it holds the turn.

use std::collections::HashSet;
use std::fs;

use tmt::sys::process_table;

use super::{Rooms, repository};
use crate::support::{self, Dig, Process, Rng, Running, World};

const WORKERS: usize = 16;

/// Only the shell's own commands touch the files, so a killed worker writes nothing later.
/// A command of ours that is killed is run again, as an agent would.
const WORKER: &str = r#"
export CLAUDE_PID=$$
insist() { while result=$(tt "$@" 2>&1); [ $? -eq 137 ]; do :; done; }
while [ -e count ]; do
    result=$(tt wait --claim 2>&1)
    case $result in *'"error"'*) echo "$result" >> errors ;; esac
    case $result in *takeover_available*) insist take --reason gone ;; esac
    case $result in *your_turn*) ;; *) continue ;; esac
    result=${result#*guardian_pid\":}
    echo "${result%%[!0-9 ]*}" >> guardians
    read -r n < count
    [ "$n" -lt "$1" ] || { insist release; [ -e enough ] || continue; insist leave; exit 0; }
    echo "begin $$" >> holds
    tt msg send observer "<$$:$n>" > /dev/null && echo "<$$:$n>" >> sent
    echo $((n + 1)) 1<> count
    echo "end $$" >> holds
    insist release
done"#;

const OBSERVER: &str = "while [ -e count ]; do tt wait --park --text >> seen; done";

pub fn take_turns(turns: usize, with_kills: bool) {
    let world = repository();
    let _witness = Witness(&world);
    world.write("count", "0\n");
    world.joined(["observer"])[0].read();
    let observer = world.run("sh", ["-c", OBSERVER]).env("TT_HARNESS_AGENT_ID", "observer").spawn();
    let start = |number: usize| {
        let run =
            world.run("sh", ["-c", WORKER, "worker", &turns.to_string()]).env("CLAUDECODE", "1");
        (format!("w{number}"), run.env("TT_HARNESS_AGENT_ID", format!("w{number}")).spawn())
    };
    let mut workers: Vec<(String, Running)> = (0..WORKERS).map(start).collect();
    let read = |name: &str| fs::read_to_string(world.work.join(name)).unwrap_or_default();
    let count = || read("count").trim().parse::<usize>().unwrap();

    let (mut rng, mut killed, mut others_killed) = (Rng::new(7), HashSet::new(), 0);
    for step in 0.. {
        let reached = count();
        support::until("the count rises", || count() >= turns.min(reached + (turns / 100).max(4)));
        // The workers stay until there have been kills, however late this thread is scheduled.
        if count() >= turns && with_kills == (!killed.is_empty() && others_killed > 0) {
            break;
        }
        let chosen = rng.below(WORKERS);
        match step % 5 {
            _ if !with_kills => {}
            0 | 1 => {
                let holder = workers.iter().position(|(id, _)| Some(id) == holder(&world).as_ref());
                let place = holder.filter(|_| step % 5 == 0).unwrap_or(chosen);
                let (_, old) = std::mem::replace(&mut workers[place], start(WORKERS + step));
                killed.insert(old.pid().to_string());
            }
            2 => others_killed += kill_children(workers[chosen].1.pid()),
            3 => others_killed += kill_children(observer.pid()),
            _ => {
                let live =
                    guardian_pids(&world).into_iter().filter(|pid| is_our_guardian(&world, *pid));
                others_killed += live.map(|pid| world.process(pid).signal(libc::SIGKILL)).count();
            }
        }
    }
    world.write("enough", "");
    for (_, worker) in &mut workers {
        support::until("each worker leaves", || !worker.is_running());
    }

    let holds = read("holds");
    let (mut inside, mut completed) = (None, 0);
    for (edge, pid) in holds.lines().map(|line| line.split_once(' ').unwrap()) {
        if edge == "begin" {
            assert!(inside.replace(pid).is_none_or(|it| killed.contains(it)), "two holds overlap");
        } else {
            assert_eq!(inside.take(), Some(pid), "two holds overlap");
            completed += 1;
        }
    }
    assert_eq!(count(), turns);
    assert!(
        (completed..=completed + killed.len()).contains(&turns),
        "{completed} turns were completed"
    );

    let sent = read("sent");
    assert!(sent.lines().count() + others_killed >= completed);
    support::until("the observer has every message", || {
        let seen = read("seen");
        sent.lines().all(|message| seen.contains(message))
    });
    let sql = "SELECT count(*), count(DISTINCT turn), max(turn) FROM room_events WHERE kind IN ('claim', 'takeover')";
    let grants: (i64, i64, i64) = world.store().query_row(sql, [], |row| row.try_into()).unwrap();
    assert_eq!((grants.0, grants.1), (grants.2, grants.2), "each turn has one event");
    let state = world.run("tt", ["state"]).json();
    assert_eq!(state.dig("room.owner").as_str(), None);
    assert!(read("guardians").split_whitespace().count() >= completed);
    support::until("no guardian is left", || {
        let started = read("guardians");
        let mut pids = started.lines().filter_map(|pid| pid.trim().parse().ok());
        world.guardians().is_empty() && !pids.any(|pid| is_our_guardian(&world, pid))
    });
    println!(
        "{turns} turns, {} workers and {others_killed} commands or guardians killed",
        killed.len()
    );
    fs::remove_file(world.work.join("count")).unwrap();
    kill_children(observer.pid());
}

/// Shows where the room stood, if the test fails.
struct Witness<'w>(&'w World);

impl Drop for Witness<'_> {
    fn drop(&mut self) {
        for verb in ["state", "events"].into_iter().filter(|_| std::thread::panicking()) {
            println!("{}", self.0.run("tt", [verb]).output().stdout);
        }
        print!("{}", fs::read_to_string(self.0.work.join("errors")).unwrap_or_default());
    }
}

fn holder(world: &World) -> Option<String> {
    world
        .store()
        .query_row("SELECT turn ->> '$.lease.holder' FROM rooms", [], |row| row.get(0))
        .unwrap()
}

fn kill_children(shell: i32) -> usize {
    let children = process_table::main_thread_children(shell);
    children
        .filter(|child| child.name == "tt")
        .map(|child| Process::from(&child).signal(libc::SIGKILL))
        .count()
}

/// The pids in this world's guardians' lock files.
fn guardian_pids(world: &World) -> Vec<i32> {
    let pid = |path| fs::read_to_string(path).ok()?.trim().parse().ok();
    world.guardians().into_iter().filter_map(pid).collect()
}

fn is_our_guardian(world: &World, pid: i32) -> bool {
    process_table::ProcessEnvironment::of(pid)
        .and_then(|it| it.get("TMUX_TEAM_HOME"))
        .is_some_and(|home| home == world.state)
}
