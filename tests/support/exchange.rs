//! Two named panes, the requests between them, and the passing of time.

use super::{Agent, Dig, Frame, Json, Pane, Run, Running, World};

pub const HOUR: i64 = 3_600_000;
pub const DAY: i64 = 24 * HOUR;

/// Epoch milliseconds.
pub fn now() -> i64 {
    std::time::UNIX_EPOCH.elapsed().unwrap().as_millis() as i64
}

/// A world with a pane named `lead`, and an agent named `reviewer` for which the test replies.
pub struct Team {
    pub world: World,
    pub lead: Pane,
    pub reviewer: Agent,
}

impl std::ops::Deref for Team {
    type Target = World;

    fn deref(&self) -> &World {
        &self.world
    }
}

impl Team {
    pub fn new() -> Team {
        Team::of(World::quick())
    }

    pub fn of(world: World) -> Team {
        let (lead, reviewer) = (world.idle_pane(), world.agent());
        world.name(&lead, "lead");
        world.name(&reviewer.pane, "reviewer");
        Team { world, lead, reviewer }
    }

    /// A command line, split at spaces, in the lead's pane.
    pub fn lead(&self, line: &str) -> Run {
        self.line(line).from(&self.lead)
    }

    /// The lead asks the reviewer, and does not wait.
    #[track_caller]
    pub fn ask(&self, message: &str) -> Frame {
        self.reviewer.frame_of(&self.lead("talk reviewer --detach").arg(message).json())
    }

    /// The lead asks, and the reviewer replies.
    #[track_caller]
    pub fn exchange(&self, message: &str, answer: &str) -> Frame {
        let frame = self.ask(message);
        self.answer(&frame, answer);
        frame
    }

    /// A sender that has pasted into the reviewer's pane, and keeps its turn until it is killed.
    pub fn hold_pane(&self) -> Running {
        let settings =
            self.write("slow/tmux-team.json", r#"{"$config":{"pasteEnterDelayMs":9e6}}"#);
        let before = self.reviewer.raw().len();
        let holder = self.lead("talk reviewer held").cwd(settings.parent().unwrap()).spawn();
        super::until("it has pasted", || self.reviewer.raw()[before..].ends_with(b"\x1b[201~"));
        holder
    }

    /// The exchange as the lead's `x show` has it.
    #[track_caller]
    pub fn show(&self, id: &str) -> Json {
        self.line("x show --identity lead").arg(id).json().dig("exchange").clone()
    }
}

impl Agent {
    /// Waits for the request that this output of `talk` names.
    #[track_caller]
    pub fn frame_of(&self, talk: &Json) -> Frame {
        let id = talk.text("requestId");
        let find = || self.messages().into_iter().find(|it| it.contains(id));
        Frame::of(&super::eventually("the request arrives", find))
    }
}

impl Run {
    pub fn arg(mut self, argument: impl AsRef<std::ffi::OsStr>) -> Run {
        self.command.arg(argument);
        self
    }
}

impl World {
    /// A command line, split at spaces.
    pub fn line(&self, line: &str) -> Run {
        self.tmt(line.split_whitespace())
    }

    #[track_caller]
    pub fn answer(&self, frame: &Frame, answer: &str) -> Json {
        self.reply(frame, &["--message", answer]).json()
    }

    /// A reply from a sandbox, which nothing takes in at once.
    #[track_caller]
    pub fn spool(&self, frame: &Frame, body: &[&str]) {
        let outcome = self.reply(frame, body).fails("RESPONSE_NOT_DURABLE", 1);
        assert_eq!(outcome.text("status"), "spooled");
    }

    /// Moves every request this many milliseconds into the past.
    pub fn age(&self, ms: i64) {
        let times =
            "prepared_at state_at turn_at attempt_ends_at settled_at submitted_at forget_at due_at";
        let changes: Vec<_> = times.split(' ').map(|it| format!("{it} = {it} - ?1")).collect();
        self.store().execute(&format!("UPDATE requests SET {}", changes.join(", ")), [ms]).unwrap();
    }

    /// How many rows follow `FROM`.
    pub fn rows(&self, from: &str) -> i64 {
        let sql = format!("SELECT count(*) FROM {from}");
        self.store().query_row(&sql, [], |row| row.get(0)).unwrap()
    }

    #[track_caller]
    pub fn until_rows(&self, from: &str, count: i64) {
        super::until(&format!("there are {count} {from}"), || self.rows(from) == count);
    }

    /// How many transactions change the store during the work, by the counter in its log's index.
    pub fn count_commits(&self, work: impl FnOnce()) -> u32 {
        // The index starts afresh whenever nobody has it open.
        let holder = self.store();
        let mode = holder.query_row("PRAGMA journal_mode", [], |row| row.get::<_, String>(0));
        assert_eq!(mode.unwrap(), "wal");
        let index = std::fs::File::open(self.state.join("tmt.db-shm")).unwrap();
        let counter = || {
            let mut bytes = [0; 4];
            std::os::unix::fs::FileExt::read_exact_at(&index, &mut bytes, 8).unwrap();
            u32::from_ne_bytes(bytes)
        };
        let before = counter();
        work();
        counter() - before
    }
}

impl World {
    /// Stops a process of this world at a moment when it does not hold the store's lock.
    pub fn stop_between_writes(&self, process: super::Process) -> super::Stopped {
        use tmt::sys::lock::{self, LockMode, Patience};
        // Opened only for reading, since the test may have made the store read-only.
        let file = std::fs::File::open(self.state.join("tmt.lock")).unwrap();
        // A blocking lock would set an alarm, which could interrupt any other test's thread.
        let take = || lock::lock(&file, LockMode::Exclusive, Patience::None).unwrap();
        super::until("the store is free", take);
        let (pid, stopped) = (process.pid().unwrap(), process.stop());
        let state = || self.run("ps", ["-o", "stat=", "-p", &pid.to_string()]).ok();
        super::until("it has stopped", || state().trim_start().starts_with('T'));
        stopped
    }

    /// The pids of the panes' helpers.
    pub fn helpers(&self) -> Vec<i32> {
        self.running_for_panes("tmt queue deliver ")
    }

    /// The pid of the one helper, once others can tell by its lock that it runs.
    #[track_caller]
    pub fn helper(&self) -> i32 {
        super::until("a helper has its lock", || {
            let locks = std::fs::read_dir(self.state.join("run/queues")).into_iter().flatten();
            locks.flatten().any(|lock| tmt::sys::lock::is_held(&lock.path()))
        });
        super::eventually("the helper runs", || self.helpers().pop())
    }

    /// The pids of those that run this command for a pane of our server.
    pub fn running_for_panes(&self, command: &str) -> Vec<i32> {
        let processes = self.run("ps", ["-A", "-ww", "-o", "pid=,args="]).ok();
        let socket = self.socket.to_str().unwrap();
        let is_ours = |line: &&str| line.contains(command) && line.ends_with(socket);
        let pid = |line: &str| line.split_whitespace().next().unwrap().parse().unwrap();
        processes.lines().filter(is_ours).map(pid).collect()
    }
}
