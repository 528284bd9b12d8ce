//! A pane running the scripted agent under a real agent's name, so that tmt recognises it.

use std::cell::Cell;
use std::io::Write;
use std::path::PathBuf;

use super::{Agent, Outcome, Pane, World, example};

/// An Enter at its dialog is recorded as the message `<dialog answered>`, and an Escape,
/// which stops its work, as `<escape>`.
pub struct StandIn<'w> {
    world: &'w World,
    agent: Agent,
    orders: Cell<usize>,
}

impl World {
    /// `name` is `claude` or `codex`. It starts idle, and stays idle after a message.
    pub fn stand_in(&self, name: &str) -> StandIn<'_> {
        self.stand_in_with(name, &[], |program| self.pane(program))
    }

    /// A `claude` that takes a turn for each message, and keeps a status file and a transcript as
    /// the real one does. It runs the message's reply command with `echo: ` and the text before the
    /// instructions. `/clear` and `/compact` work, and it has these further orders:
    ///
    /// - `answer reply`, `answer chat`, `answer nothing`: how it ends a turn.
    /// - `take MS`: how long it works before it answers.
    /// - `limit [MS] [continue]`: turns end at a usage limit, which resets that long after the first.
    ///   With `continue` it then goes on by itself, unless it has had Escape or a message.
    /// - `unlimit`, `clear`, `compact`, and `drop N`: lose the next N messages without a trace.
    ///
    /// A line of a message can script its turn: `SAY: TEXT`, `NOREPLY: 1`, `SLOW: SECONDS`,
    /// `UNTIL: FILE`, `RUN: COMMAND`, and `BACKGROUND: FILE TEXT`, which leaves a task running until
    /// that file exists and then says the text in a further turn.
    pub fn turn_taker(&self) -> StandIn<'_> {
        self.stand_in_with("claude", &["--takes-turns"], |program| self.pane(program))
    }

    /// One that leaves an interactive shell behind when it exits.
    pub fn stand_in_over_shell(&self, name: &str) -> StandIn<'_> {
        let shell = ["sh", "-c", "\"$@\"; exec sh -i", "sh"];
        self.stand_in_with(name, &[], |program| self.pane(&[&shell, program].concat()))
    }

    /// With the scripted agent's options, in a pane at least 80 by 40 that `open` makes.
    pub fn stand_in_with(
        &self,
        name: &str,
        options: &[&str],
        open: impl FnOnce(&[&str]) -> Pane,
    ) -> StandIn<'_> {
        let program = self.stand_in_program(name);
        let renamed = |words: &[&str]| open(&[&[program.to_str().unwrap()], &words[1..]].concat());
        StandIn { world: self, agent: self.agent_with(options, renamed), orders: Cell::new(0) }
    }

    /// One that something else has started.
    pub fn stand_in_at(&self, agent: Agent) -> StandIn<'_> {
        StandIn { world: self, agent, orders: Cell::new(0) }
    }

    /// The scripted agent under that name. It is not on `PATH`.
    pub fn stand_in_program(&self, name: &str) -> PathBuf {
        let link = self.root.join(name);
        let _ = std::os::unix::fs::symlink(self.within_reach(&example("scripted-agent")), &link);
        link
    }
}

impl StandIn<'_> {
    /// Gives an order, and returns once the screen shows its effect. A turn taker that has begun to
    /// answer ends that turn first.
    ///
    /// - `idle`, `work`, `dialog`: enter that state. None of them changes the composer.
    /// - `draft TEXT`: replace the composer's text; `draft` alone empties it.
    /// - `lose-enters N`: take the next N Enters for newlines.
    /// - `blink`: from now on, show nothing for a moment after each lost Enter.
    /// - `on-paste ORDER`: obey that once, when the next paste ends.
    /// - `on-submit ORDER`: obey that after every message from now on.
    #[track_caller]
    pub fn set(&self, order: &str) {
        self.give(order);
        self.orders.set(self.orders.get() + 1);
        self.world.until_shown(&self.pane, &format!("ready after {} orders", self.orders.get()));
    }

    /// Runs a shell line as its child, as an agent's shell tool does, and waits for it to end.
    #[track_caller]
    pub fn run(&self, line: &str) -> Outcome {
        let path = self.log.with_extension(tmt::sys::random::hex::<4>());
        let at = path.display();
        self.set(&format!(
            "run ({line}) >{at}.out 2>{at}.err; echo $? >{at}.new; mv {at}.new {at}.end"
        ));
        let read = |end| std::fs::read_to_string(format!("{at}.{end}"));
        let status = super::eventually("the command ends", || read("end").ok());
        let (stdout, stderr) = (read("out").unwrap(), read("err").unwrap());
        Outcome { status: status.trim().parse().unwrap(), stdout, stderr }
    }

    /// When each finished turn of a turn taker began and ended, in microseconds.
    pub fn turns(&self) -> Vec<(u64, u64)> {
        let log = std::fs::read_to_string(self.log.with_extension("turns")).unwrap();
        let times = log.lines().filter_map(|line| line.split_once(' '));
        times.map(|(began, ended)| (began.parse().unwrap(), ended.parse().unwrap())).collect()
    }

    /// Returns once the process has gone.
    pub fn exit(&self) {
        self.give("exit");
        super::until("the stand-in exits", || tmt::agent::in_pane(self.pane.pid).agent().is_none());
    }

    /// Gives an order without looking at the screen, for one after which the pane may close.
    pub fn give(&self, order: &str) {
        let fifo = std::fs::File::options().write(true).open(self.log.with_extension("orders"));
        fifo.unwrap().write_all(format!("{order}\n").as_bytes()).unwrap();
    }
}

impl std::ops::Deref for StandIn<'_> {
    type Target = Agent;

    fn deref(&self) -> &Agent {
        &self.agent
    }
}
