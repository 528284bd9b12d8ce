//! Many senders at once: every message arrives once, whole and in its own pane, and every answer
//! reaches its own caller.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use super::{assert_intact, tree};
use crate::support::{Rng, World};

pub struct Load {
    pub senders: usize,
    pub exchanges: usize,
    pub panes: usize,
}

impl Load {
    /// The pane and the text of an exchange. One in eight is too long to paste in one write.
    fn message(&self, number: usize) -> (usize, String) {
        let mut random = Rng::new(number as u64);
        let lines = if random.one_in(8) { 200 + random.below(400) } else { random.below(4) };
        let filler = format!("line of é漢 in {number}; #{{pid}} $HOME\n").repeat(lines);
        (random.below(self.panes), format!("question {number}\n{filler}end"))
    }

    pub fn run(&self) {
        let world = World::quick();
        let agents: Vec<_> = (0..self.panes).map(|_| world.answering_agent()).collect();
        for (number, agent) in agents.iter().enumerate() {
            world.name(&agent.pane, &format!("agent{number}"));
        }
        let next = AtomicUsize::new(0);
        let sender = || {
            let numbers = std::iter::repeat_with(|| next.fetch_add(1, Relaxed));
            let exchange = |number| {
                let (pane, text) = self.message(number);
                let mut talk = world.command(world.bin.join("tmt"));
                talk.args(["talk", &format!("agent{pane}"), &text]);
                let start = Instant::now();
                let output = talk.output().unwrap();
                let time = start.elapsed();
                if output.stdout != format!("echo: {text}\n").as_bytes() {
                    next.store(self.exchanges, Relaxed);
                    panic!("exchange {number} after {time:?}: {output:?}");
                }
                time
            };
            numbers.take_while(|it| *it < self.exchanges).map(exchange).collect::<Vec<_>>()
        };
        let start = Instant::now();
        let mut times: Vec<Duration> = std::thread::scope(|scope| {
            let senders: Vec<_> = (0..self.senders).map(|_| scope.spawn(sender)).collect();
            senders.into_iter().flat_map(|it| it.join().unwrap()).collect()
        });
        let rate = self.exchanges as f64 / start.elapsed().as_secs_f64();

        let mut expected: Vec<_> = (0..self.exchanges).map(|it| self.message(it)).collect();
        let mut arrived = Vec::new();
        for (pane, agent) in agents.iter().enumerate() {
            let question = |it: String| it.split_once("\n\n<tmt-reply>").unwrap().0.to_owned();
            arrived.extend(agent.messages().into_iter().map(|it| (pane, question(it))));
        }
        expected.sort();
        arrived.sort();
        assert!(arrived == expected, "{} of {} arrived as sent", arrived.len(), expected.len());
        let settled = world.rows("requests WHERE delivery = 'sent' AND submitted_at IS NOT NULL");
        assert_eq!(settled as usize, self.exchanges);
        assert_intact(&world);
        assert_eq!(world.tmux(["list-buffers"]), "");
        assert_eq!(tree(&world.state.join("run/bells")).len(), 1, "a FIFO is left");

        times.sort();
        let percentile = |it: usize| times[(times.len() - 1) * it / 100];
        println!(
            "{} exchanges, {} senders, {} panes: {rate:.0} round trips a second; \
             median {:.0?}, 99th percentile {:.0?}, slowest {:.0?}",
            self.exchanges,
            self.senders,
            self.panes,
            percentile(50),
            percentile(99),
            percentile(100)
        );
    }
}
