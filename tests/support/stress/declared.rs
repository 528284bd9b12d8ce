//! Requests to a declared agent and from it, while its link and either end are killed at random.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use crate::support::{Dig, Rng, StandIn, World, until};

pub fn run(requests: usize) {
    let world = World::quick();
    let far = world.plain_host();
    let (coder, lead) = (far.agent("coder"), world.turn_taker());
    world.name(&lead.pane, "lead");
    let is_done = AtomicBool::new(false);
    let kills = std::thread::scope(|scope| {
        let killer = scope.spawn(|| {
            let (mut random, mut kills) = (Rng::new(1), 0);
            while !is_done.load(Ordering::Relaxed) {
                std::thread::sleep(Duration::from_millis(random.below(1500) as u64));
                let victims = match random.below(3) {
                    0 => far.transports(),
                    1 => far.helpers(),
                    _ => far.helpers().into_iter().flat_map(|helper| far.servers(helper)).collect(),
                };
                victims.iter().for_each(|victim| victim.signal(libc::SIGKILL));
                kills += victims.len();
                // As a person's status bar would.
                world.line("list").ok();
            }
            kills
        });
        let _done = SetOnDrop(&is_done);
        (0..requests).for_each(|round| one_request(&world, &coder, round));
        drop(_done);
        killer.join().unwrap()
    });
    eprintln!("{requests} requests, {kills} kills");
    assert!(kills > 0);
    assert_eq!(world.rows("requests"), requests as i64);
    let typed = [coder.messages(), lead.messages()].concat();
    for round in 0..requests {
        let token = format!("SAY: r{round}z");
        let is_request = |text: &&String| text.starts_with("Request") && text.contains(&token);
        assert_eq!(typed.iter().filter(is_request).count(), 1, "{token}");
    }
    until("no request is watched", || world.rows("requests WHERE watched") == 0);
    super::assert_intact(&world);
}

fn one_request(world: &World, coder: &StandIn, round: usize) {
    let token = format!("r{round}z");
    let ask = |message: String| {
        let outcome = world.tmt(["ask", "coder", &message, "--keep-waiting"]).json();
        (outcome.text("status").to_owned(), outcome.text("response").to_owned())
    };
    match round % 3 {
        0 => assert_eq!(ask(format!("SAY: {token}")), ("completed".into(), token)),
        1 => assert_eq!(ask(format!("NOREPLY: 1\nSAY: {token}")), ("captured".into(), token)),
        _ => {
            let answer = coder.run(&format!("tmt ask lead 'SAY: {token}'")).ok();
            assert_eq!(answer.trim(), token);
        }
    }
}

/// So that a failure ends the killing too.
struct SetOnDrop<'a>(&'a AtomicBool);

impl Drop for SetOnDrop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}
