//! Requests to a host behind `sshd`, while the link and both its ends are killed at random.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use crate::support::{Rng, SshHost, StandIn, World, until};

pub fn run(workers: usize, requests: usize) {
    let (near, big) = (World::new(), SshHost::start(World::new()));
    near.add_host("big", &big.sshd.command());
    let agents: Vec<StandIn> = (0..workers).map(|_| big.turn_taker()).collect();
    for (index, agent) in agents.iter().enumerate() {
        big.name(&agent.pane, &format!("w{index}"));
    }
    let is_over = AtomicBool::new(false);
    let kills = std::thread::scope(|scope| {
        let killer = scope.spawn(|| kill_until(&is_over, &near, &big));
        let near = &near;
        let ask_all = |worker| {
            move || (worker..requests).step_by(workers).for_each(|number| ask(near, worker, number))
        };
        let askers: Vec<_> = (0..workers).map(|worker| scope.spawn(ask_all(worker))).collect();
        let outcomes: Vec<_> = askers.into_iter().map(|asker| asker.join()).collect();
        is_over.store(true, Relaxed);
        assert!(outcomes.iter().all(Result::is_ok));
        killer.join().unwrap()
    });
    eprintln!("{requests} requests, and {kills:?} kills of the near end, ssh and the far end");
    assert!(kills.iter().all(|count| *count > 0));

    let typed: Vec<String> = agents.iter().flat_map(|agent| agent.messages()).collect();
    for number in 0..requests {
        let count = typed.iter().filter(|text| text.contains(&token(number))).count();
        assert_eq!(count, 1, "{}", token(number));
    }
    assert_eq!((near.rows("requests"), big.rows("requests")), (requests as i64, requests as i64));
    until("the link has closed", || near.link_ends("open big").is_empty());
    super::assert_intact(&near);
    super::assert_intact(&big);
}

fn token(number: usize) -> String {
    format!("r{number}z")
}

fn ask(near: &World, worker: usize, number: usize) {
    let line = format!("ask w{worker}@big --keep-waiting --timeout 50s --json");
    let slow = if number.is_multiple_of(3) { "SLOW: 0.2\n" } else { "" };
    let outcome = near.line(&line).arg(format!("{slow}SAY: {}", token(number))).output();
    assert!(
        outcome.status == 0
            && outcome.stdout.contains(&format!(r#""response": "{}""#, token(number))),
        "{outcome:?}"
    );
}

fn kill_until(is_over: &AtomicBool, near: &World, far: &World) -> [usize; 3] {
    let (mut random, mut kills) = (Rng::new(1), [0; 3]);
    for which in (0..3).cycle().take_while(|_| !is_over.load(Relaxed)) {
        // Each is killed when it is there, at any moment of its work.
        let find = || {
            let helper = || near.link_ends("open big").pop();
            match which {
                0 => helper(),
                1 => helper().and_then(|helper| helper.tree().get(1).copied()),
                _ => far.link_ends("serve").pop(),
            }
        };
        until("there is one to kill", || is_over.load(Relaxed) || find().is_some());
        std::thread::sleep(Duration::from_millis(random.below(700) as u64));
        if let Some(victim) = find() {
            victim.signal(libc::SIGKILL);
            kills[which] += 1;
        }
    }
    kills
}
