//! The random walk of `src/exchange/simulation.rs`, on the real program with stand-ins.

use std::time::Duration;

use crate::support::{Dig, HOUR, Rng, StandIn, World, json, until};

/// A name, and every agent that has had it.
struct Member<'w> {
    name: &'static str,
    lives: Vec<StandIn<'w>>,
    is_up: bool,
}

struct Walk<'w> {
    world: &'w World,
    lead: Member<'w>,
    worker: Member<'w>,
    ids: Vec<String>,
    /// The indexes of those whose cancel said that they were never delivered.
    withdrawn: Vec<usize>,
}

impl<'w> Member<'w> {
    fn spawn(world: &'w World, name: &'static str) -> Member<'w> {
        let line = format!("spawn {name} --json --agent claude -- --takes-turns");
        Member { name, lives: vec![world.launched(&json(&world.line(&line).ok()))], is_up: true }
    }

    fn agent(&self) -> &StandIn<'w> {
        self.lives.last().unwrap()
    }

    fn order(&self, order: &str) {
        if self.is_up {
            self.agent().set(order);
        }
    }

    fn stop(&mut self, world: &World) {
        world.line("stop --force").arg(self.name).ok();
        self.is_up = false;
    }

    fn resume(&mut self, world: &'w World) {
        if !std::mem::replace(&mut self.is_up, true) {
            self.lives
                .push(world.launched(world.line("resume").arg(self.name).json().dig("agents.0")));
        }
    }

    fn messages(&self) -> Vec<String> {
        self.lives.iter().flat_map(|life| life.messages()).collect()
    }
}

pub fn run(seed: u64, steps: usize) {
    let (world, mut random) = (World::with_agents(), Rng::new(seed));
    world.idle_pane();
    let (lead, worker) = (Member::spawn(&world, "lead"), Member::spawn(&world, "w"));
    let mut walk = Walk { world: &world, lead, worker, ids: Vec::new(), withdrawn: Vec::new() };
    for _ in 0..steps {
        walk.step(&mut random);
        walk.check_typing();
        walk.check_watching();
    }
    walk.finish();
}

impl Walk<'_> {
    fn step(&mut self, random: &mut Rng) {
        let world = self.world;
        match random.below(30) {
            0..10 if self.lead.is_up && self.worker.is_up => {
                let text = format!("task-{}.\nSLOW: 0.{}", self.ids.len(), random.below(3));
                let sent = world.tmt(["ask", "w", &text, "--detach"]).from(&self.lead.agent().pane);
                self.ids.push(sent.json().text("requestId").into());
            }
            10..12 if !self.ids.is_empty() => {
                let index = self.ids.len().saturating_sub(1 + random.below(3));
                let cancelled =
                    json(&world.line("cancel --json").arg(&self.ids[index]).output().stdout);
                if cancelled.find("delivered") == Some(&false.into()) {
                    self.withdrawn.push(index);
                }
            }
            12 => self.worker.order(["answer reply", "answer chat"][random.below(2)]),
            13 => self.worker.order("dialog"),
            14 => self.worker.order("draft x"),
            15 => self.worker.order("limit 1000"),
            16..20 => ["draft", "idle"].iter().for_each(|order| self.worker.order(order)),
            20 => self.worker.stop(world),
            21 => self.lead.stop(world),
            22..26 => {
                [&mut self.worker, &mut self.lead].into_iter().for_each(|it| it.resume(world))
            }
            26 => {
                world.helpers().into_iter().for_each(|pid| world.process(pid).signal(libc::SIGKILL))
            }
            27 => world.age(HOUR / 6),
            _ => std::thread::sleep(Duration::from_millis(random.below(600) as u64)),
        }
    }

    /// Each is typed at most once and in order, and none that was shown as withdrawn.
    fn check_typing(&self) {
        let index =
            |message: &String| message.split_once("\ntask-")?.1.split_once('.')?.0.parse().ok();
        let typed: Vec<usize> = self.worker.messages().iter().filter_map(index).collect();
        assert!(typed.is_sorted_by(|earlier, later| earlier < later), "{typed:?}");
        assert!(self.withdrawn.iter().all(|index| !typed.contains(index)), "{typed:?}");
    }

    /// Each open request has a helper, or waits for its agent to come back.
    fn check_watching(&self) {
        let open = "requests WHERE state IN ('held', 'typing', 'working', 'blocked', 'draft', 'usage-limit')";
        let unwatched = format!(
            "{open} AND NOT watched AND id NOT IN (SELECT subject FROM queue WHERE settled_at IS NULL AND subject IS NOT NULL)"
        );
        assert_eq!(self.world.rows(&unwatched), 0);
        until("a command has started the helpers", || {
            self.world.line("list").ok();
            self.world.rows(open) == 0 || !self.world.helpers().is_empty()
        });
    }

    /// With no more mishaps, every request ends, and its asker learns that once.
    fn finish(&mut self) {
        let world = self.world;
        self.worker.resume(world);
        self.lead.resume(world);
        self.worker.order("unlimit");
        let left = || {
            let open = "requests WHERE watched OR state IN ('held', 'blocked', 'draft', 'usage-limit', 'down')";
            world.rows(open) + world.rows("queue WHERE settled_at IS NULL")
        };
        while let count @ 1.. = left() {
            until("the work goes on", || {
                // A killed helper may have left its paste as a draft.
                for member in [&self.worker, &self.lead] {
                    if world.line("idle").arg(member.name).output().stdout.starts_with("d") {
                        std::thread::sleep(Duration::from_millis(500));
                        ["draft", "idle"].iter().for_each(|order| member.order(order));
                    }
                }
                left() != count
            });
        }
        self.check_typing();

        let gathered = world.line("await --json --identity lead").output().stdout;
        let is_stall = |line: &str| line.contains("goes on");
        let notices = self.lead.messages().concat();
        let uncertain = world.rows("queue WHERE kind = 'notice' AND state = 'uncertain'");
        for id in &self.ids {
            let told = notices.lines().filter(|line| line.contains(id) && !is_stall(line)).count();
            let times = told + usize::from(gathered.contains(id));
            assert!(told <= 1 && times >= 1, "{id}: {told} notices\n{notices}\n{gathered}");
            assert!(times == 1 || uncertain > 0, "{id} was both brought and gathered");
        }
        super::assert_intact(world);
    }
}
