//! Typing into a recognised agent: a message arrives at most once, whole and alone, and one that
//! was acknowledged arrives.

use rusqlite::OptionalExtension;
use tmt::mux::Endpoint;
use tmt::sys::lock::{self, Patience};

use super::sweep::Trial;
use super::{Scenario, Sweep};
use crate::support::{Dig, Frame, Run, StandIn, World, eventually, until};

pub const ALL: &[Scenario] = &[
    ("queue's helper", helper),
    ("tell --when-idle", |sweep| held(sweep, "tell peer --when-idle")),
    ("talk --when-idle", |sweep| held(sweep, "talk peer --detach --when-idle")),
    ("handoff", handoff),
    ("handoff --spawn", spawn),
    ("talk", |sweep| direct(sweep, "talk peer", 0, 1)),
    ("talk --detach, with a delay", |sweep| direct(sweep, "talk peer --detach", 10, 1)),
    ("tell, of 100 KB", |sweep| direct(sweep, "tell peer", 0, 10_000)),
    ("type", |sweep| direct(sweep, "type peer", 10, 1)),
    ("queue cancel", cancel),
    ("pair start", |sweep| pair(sweep, "start")),
    ("pair send", |sweep| pair(sweep, "send")),
    ("pair done", |sweep| pair(sweep, "done")),
];

/// The sender is the agent `lead`, and the recipient the agent `peer`.
struct Two<'w> {
    world: &'w World,
    lead: StandIn<'w>,
    peer: StandIn<'w>,
}

impl<'w> Two<'w> {
    fn new(world: &'w World, options: &[&str]) -> Two<'w> {
        let lead = world.stand_in("claude");
        let peer = world.stand_in_with("codex", options, |program| world.pane(program));
        world.name(&lead.pane, "lead");
        world.name(&peer.pane, "peer");
        Two { world, lead, peer }
    }

    fn lead(&self, line: &str) -> Run {
        self.world.line(line).from(&self.lead.pane)
    }

    fn give_lead_an_answer(&self) {
        let claude = self.world.home.join(".claude");
        let published = claude.join(format!("sessions/{}.json", self.lead.pane.pid));
        self.world.write(published, r#"{"sessionId": "source"}"#);
        let transcript = include_bytes!("../../transcripts/claude.jsonl");
        self.world.write(claude.join("projects/work/source.jsonl"), transcript);
    }

    /// Sends another message, and checks how both arrived. Gives whether `text` did.
    fn assert_safe(&self, trial: &Trial, acked: bool, text: &str) -> bool {
        let next = format!("after {}", trial.token.replace('z', "y"));
        let outcome = self.lead("tell peer --json").arg(&next).output();
        if outcome.status != 0 {
            outcome.fails("AGENT_DRAFT", 5);
            // As its user would, once all of a long paste is in.
            eventually("the stranded text is cleared", || {
                self.peer.set("draft");
                (self.lead("tell peer").arg(&next).output().status == 0).then_some(())
            });
        }
        let find = || self.peer.messages().into_iter().find(|it| it.contains(&next));
        let arrived = eventually("the next message arrives", find);
        assert!(arrived.starts_with("From: ") && arrived.lines().count() == 3, "{arrived:.300}");

        let mut copies = self.peer.messages();
        copies.retain(|it| it.contains(&trial.token));
        assert!(copies.len() <= 1, "it arrived {} times", copies.len());
        assert!(copies.iter().all(|it| it.matches(text).count() == 1), "it is not whole");
        assert!(!acked || !copies.is_empty(), "it was lost");
        assert!(!trial.denied_sending() || copies.is_empty(), "it was sent after all");
        until("no tmux buffer is left", || self.world.tmux(["list-buffers"]).is_empty());
        !copies.is_empty()
    }

    /// Has the helper started if need be, and waits until it has nothing left to do.
    fn drain(&self) {
        self.lead("tell lead revive").ok();
        self.world.until_rows("queue WHERE settled_at IS NULL", 0);
        until("the helper has gone", || !lock::is_held(&self.helper_lock().1));
    }

    /// Ends the pause that follows a send, in which the pane does not count as idle.
    fn rest(&self) {
        let (endpoint, _) = self.helper_lock();
        let _ = std::fs::remove_file(self.world.state.join("run/panes").join(endpoint.key()));
    }

    fn helper_lock(&self) -> (Endpoint, std::path::PathBuf) {
        let sql = "SELECT endpoint FROM bindings, identities ON key = identity WHERE name = 'peer'";
        let endpoint: Endpoint = self.world.store().query_row(sql, [], |it| it.get(0)).unwrap();
        let path = self.world.state.join("run/queues").join(endpoint.key());
        (endpoint, path)
    }

    /// Queues a message while no helper can start.
    fn hold(&self, text: &str) -> Endpoint {
        let (endpoint, path) = self.helper_lock();
        let _no_helper =
            eventually("no helper runs", || lock::claim(&path, Patience::None).unwrap());
        self.lead("talk peer --detach --when-idle").arg(text).ok();
        endpoint
    }

    /// Of the newest request.
    fn last_fate(&self) -> String {
        let newest = "SELECT state FROM queue WHERE kind = 'talk' ORDER BY key DESC";
        self.world.store().query_row(newest, [], |it| it.get(0)).unwrap()
    }
}

fn direct(sweep: &Sweep, command: &str, delay_ms: u32, lines: usize) {
    let world = World::new();
    world.configure(&format!(r#"{{"defaults": {{"pasteEnterDelayMs": {delay_ms}}}}}"#));
    let two = Two::new(&world, if command == "talk peer" { &["--answer"] } else { &[] });
    sweep.over(&world, |trial| {
        let text = format!("{} {}end", trial.token, "long line\n".repeat(lines - 1));
        let acked = trial.run(two.lead(command).arg(&text));
        if two.assert_safe(trial, acked, &text) && command.starts_with("talk") {
            // Whatever its sender came to, a request that arrived can be answered.
            let message = two.peer.messages().into_iter().rfind(|it| it.contains(&text)).unwrap();
            world.answer(&Frame::of(&message), &format!("echo: {text}"));
        }
        // One that is in doubt is open, and rightly keeps a helper until it is answered.
        let sql = "SELECT id, receipt FROM requests WHERE submitted_at IS NULL
            AND delivery IN ('sending', 'uncertain')";
        let frame = |row: &rusqlite::Row| Ok(Frame { id: row.get(0)?, receipt: row.get(1)? });
        if let Some(frame) = world.store().query_row(sql, [], frame).optional().unwrap() {
            assert!(!acked, "it was acknowledged, but is in doubt");
            world.answer(&frame, "It never came.");
        }
    });
}

fn held(sweep: &Sweep, command: &str) {
    let world = World::quick();
    let two = Two::new(&world, &[]);
    sweep.over(&world, |trial| {
        two.rest();
        let acked = trial.run(two.lead(command).arg(&trial.token));
        two.drain();
        two.assert_safe(trial, acked, &trial.token);
    });
}

fn handoff(sweep: &Sweep) {
    let world = World::quick();
    let two = Two::new(&world, &[]);
    two.give_lead_an_answer();
    sweep.over(&world, |trial| {
        two.rest();
        let acked = trial.run(two.lead("handoff lead peer --note").arg(&trial.token));
        two.drain();
        two.assert_safe(trial, acked, &trial.token);
    });
}

/// No agent starts twice, or with a part of its prompt.
fn spawn(sweep: &Sweep) {
    let world = World::quick();
    let two = Two::new(&world, &[]);
    two.give_lead_an_answer();
    world.script("gemini", "exec cat");
    let spawn = |note: &str| two.lead("handoff lead --spawn --agent gemini --note").arg(note);
    sweep.over(&world, |trial| {
        let (acked, control) = (trial.run(spawn(&trial.token)), trial.token.replace('z', "y"));
        spawn(&control).ok();
        let started = world.tmux(["list-panes", "-a", "-F", "#{pane_start_command}"]);
        let lengths = |note: &str| -> Vec<usize> {
            started.lines().filter(|it| it.contains(note)).map(str::len).collect()
        };
        trial.assert_whole(acked, lengths(&trial.token), [Vec::new(), lengths(&control)]);
        assert_eq!(lengths(&control).len(), 1, "{started}");
    });
}

/// An entry is delivered, or else said to be uncertain; it never just disappears.
fn helper(sweep: &Sweep) {
    let world = World::new();
    world.configure(r#"{"defaults": {"pasteEnterDelayMs": 10}}"#);
    let two = Two::new(&world, &[]);
    sweep.over(&world, |trial| {
        two.rest();
        let endpoint = two.hold(&trial.token);
        trial.run(world.line("queue deliver").arg(endpoint.to_string()));
        two.drain();
        let fate = two.last_fate();
        assert!(["delivered", "uncertain"].contains(&fate.as_str()), "{fate}");
        two.assert_safe(trial, fate == "delivered", &trial.token);
    });
}

fn cancel(sweep: &Sweep) {
    let world = World::quick();
    let two = Two::new(&world, &[]);
    two.peer.set("work");
    sweep.over(&world, |trial| {
        two.lead("talk peer --detach --when-idle").arg(&trial.token).ok();
        let entries = world.line("queue").json();
        let id = entries.list("entries").last().unwrap().text("id");
        let acked = trial.run(world.line("queue cancel").arg(id));
        trial.assert_whole(acked, two.last_fate().as_str(), ["waiting", "cancelled"]);
        world.line("queue cancel").arg(id).ok();
        assert_eq!(world.rows("requests WHERE delivery <> 'definitely_failed'"), 0);
        two.drain();
    });
}

/// Whatever is left of a session can be read and ended, and then another can start.
fn pair(sweep: &Sweep, verb: &str) {
    let world = World::quick();
    let two = Two::new(&world, &[]);
    sweep.over(&world, |trial| {
        if verb != "start" {
            two.lead("pair start first").ok();
        }
        // This goes inline. Text with quotes goes through a file in the inbox.
        let quote = if verb == "send" { "'" } else { "" };
        let acked = trial.run(two.lead("pair").arg(verb).arg(format!("{}{quote}", trial.token)));
        let arrived = two.assert_safe(trial, acked && verb != "send", &trial.token);
        let read = world.line("pair read").from(&two.peer.pane).output();
        assert!(!(acked || arrived) || read.stdout.contains(&trial.token), "{read:?}");
        let done = two.lead("pair done --json").output();
        assert!(
            done.status == 0 || done.json().text("error.code") == "PAIR_NO_SESSION",
            "{done:?}"
        );
    });
}
