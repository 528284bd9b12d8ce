//! Requests for any of several workers, which stall and die at random, as do their helpers.

use std::time::{Duration, Instant};

use crate::support::{Dig, PATIENCE, Rng, StandIn, World, json, until};

const OPEN: &str = "requests WHERE state IN ('held', 'typing', 'working', 'background', 'blocked',
    'draft', 'suspended', 'usage-limit', 'down')";

struct Worker<'w> {
    name: String,
    /// Every agent that has had the name. Only the last may be running.
    agents: Vec<StandIn<'w>>,
    is_up: bool,
}

impl<'w> Worker<'w> {
    fn start(&mut self, world: &'w World) {
        let report = match self.agents.is_empty() {
            true => {
                let line = format!("spawn {} --json --agent claude -- --takes-turns", self.name);
                json(&world.line(&line).ok())
            }
            false => world.line("resume").arg(&self.name).json().dig("agents.0").clone(),
        };
        self.agents.push(world.launched(&report));
        self.is_up = true;
    }

    fn set(&self, order: &str) {
        self.agents.last().unwrap().set(order);
    }

    fn meet_fate(&mut self, world: &'w World, random: &mut Rng, may_die: bool) {
        let is_typed_to = || world.rows("queue WHERE state = 'sending'") > 0;
        match random.below(12) {
            _ if !self.is_up => self.start(world),
            0 if may_die => {
                world.kill(self.agents.last().unwrap().pane.pid);
                self.is_up = false;
            }
            1 => self.set("dialog"),
            2 => self.set("work"),
            3 => self.set("limit 500"),
            4 if !is_typed_to() => self.set("draft half a thought"),
            _ => self.recover(world),
        }
    }

    /// As its person would, this also clears what a killed helper left without its Enter.
    fn recover(&self, world: &World) {
        self.set("idle");
        if world.rows("queue WHERE state = 'sending'") == 0 {
            self.set("draft");
        }
    }
}

/// Each request is typed at most once, and ends; an answer is its own.
pub fn run(workers: usize, requests: usize) {
    let world = World::with_agents();
    world.idle_pane();
    let mut random = Rng::new(requests as u64);
    let new = |index| Worker { name: format!("w{index}"), agents: Vec::new(), is_up: false };
    let mut all: Vec<Worker> = (0..workers).map(new).collect();
    all.iter_mut().for_each(|worker| worker.start(&world));
    let names: Vec<&str> = all.iter().map(|worker| worker.name.as_str()).collect();
    let ask = format!("ask --any {} --detach --json", names.join(" "));

    for round in 0..requests {
        let text = format!("SLOW: 0.{:03}\nSAY: r{round}z", random.below(300));
        let asked = world.line(&ask).arg(text).output();
        assert!(asked.status == 0 || asked.stdout.contains("DELIVERY_UNCERTAIN"), "{asked:?}");
        let may_die = all.iter().filter(|worker| worker.is_up).count() > 1;
        all[random.below(workers)].meet_fate(&world, &mut random, may_die);
        if let Some(&helper) = world.helpers().first().filter(|_| random.one_in(8)) {
            world.process(helper).signal(libc::SIGKILL);
        }
        std::thread::sleep(Duration::from_millis(random.below(60) as u64));
    }
    assert_eq!(world.rows("requests"), requests as i64);

    all.iter_mut().filter(|worker| !worker.is_up).for_each(|worker| worker.start(&world));
    let (mut open, mut last_ending) = (world.rows(OPEN), Instant::now());
    while open > 0 {
        all.iter().for_each(|worker| worker.recover(&world));
        world.line("list").ok();
        std::thread::sleep(Duration::from_millis(900));
        if std::mem::replace(&mut open, world.rows(OPEN)) != open {
            last_ending = Instant::now();
        }
        assert!(last_ending.elapsed() < PATIENCE, "{}", world.line("log --open").ok());
    }
    check(&world, &all, requests);
    until("the helpers have gone", || world.helpers().is_empty());
    assert_eq!(world.rows("queue WHERE settled_at IS NULL"), 0);
    super::assert_intact(&world);
}

fn check(world: &World, workers: &[Worker], requests: usize) {
    let store = world.store();
    let mut select = store.prepare("SELECT id, delivery FROM requests ORDER BY key").unwrap();
    let stored = select.query_map([], |row| Ok((row.get(0)?, row.get(1)?))).unwrap();
    // A read that stayed open would hold up each command's checkpoint.
    let stored: Vec<(String, String)> = stored.map(Result::unwrap).collect();
    let mut received = Vec::new();
    for Worker { name, agents, .. } in workers {
        received.extend(agents.iter().flat_map(|agent| agent.messages()).map(|text| (name, text)));
    }
    let mut answered = 0;
    for (round, (id, delivery)) in stored.into_iter().enumerate() {
        let token = format!("r{round}z");
        let copies: Vec<_> = received.iter().filter(|(_, text)| text.contains(&token)).collect();
        assert!(copies.len() <= 1, "{token} was typed twice: {copies:?}");
        // No worker ends for good, so none is left untaken.
        assert!(delivery == "sent" || delivery == "uncertain", "{token} is {delivery}");
        let ending = world.line("await --json").arg(&id).output().json();
        let Some(answer) = ending.find("results.0") else { continue };
        // A reminder does not repeat the request, so the stand-in echoes the reminder.
        let response = answer.text("response");
        assert!(response == token || response.contains(&id), "{token}: {response}");
        assert!(copies.iter().all(|(name, _)| *name == answer.text("recipient")), "{token}");
        answered += 1;
    }
    eprintln!("{answered} of {requests} were answered");
    assert!(answered * 4 >= requests * 3, "only {answered} of {requests} were answered");
}
