//! The panes in which a script runs, and the meaning of its lines. See tests/release/README.md.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::symlink;
use std::os::unix::net::UnixListener;
use std::path::Path;

use tmt::text::timestamp::iso;

use crate::support::relay::{append, converse, publish};
use crate::support::{Agent, Frame, Json, Outcome, Pane, Run, StandIn, World, example, now, until};

pub type Variables = BTreeMap<String, String>;

const TMUX_TEAM_STORE: &str = "
    CREATE TABLE _migrations (version INTEGER PRIMARY KEY);
    CREATE TABLE identities (id, name, canonical_name);
    CREATE TABLE role_profiles (identity_id, content, updated_at);
    CREATE TABLE identity_preambles (identity_id, content, updated_at);
    INSERT INTO _migrations VALUES (8);
    INSERT INTO identities VALUES ('id-1', 'Ann', 'ann');
    INSERT INTO role_profiles VALUES ('id-1', 'Reviews.', '2020-03-01T10:20:30.456Z');";

pub struct Stage<'w> {
    pub world: &'w World,
    pub lead: Pane,
    pub reviewer: Agent,
    pub claude: StandIn<'w>,
    pub codex: StandIn<'w>,
    /// The agent that `! launched` last found.
    launched: Option<StandIn<'w>>,
    /// What `! keep` has named.
    pub kept: Variables,
    /// The last value that any call printed under each key.
    latest: Variables,
    _claude_socket: UnixListener,
}

impl<'w> Stage<'w> {
    /// With `program` under all of our names, or else with this build.
    pub fn new(world: &'w World, program: Option<&Path>) -> Stage<'w> {
        if let Some(program) = program {
            world.use_program(program);
        }
        world.write(".git/HEAD", "ref: refs/heads/main\n");
        world.script("codex", "echo 'no rollout found' >&2; exit 1");
        symlink(world.within_reach(&example("cmux")), world.bin.join("cmux")).unwrap();
        let original = rusqlite::Connection::open(world.work.join("original.db")).unwrap();
        original.execute_batch(TMUX_TEAM_STORE).unwrap();
        let stage = Stage {
            world,
            lead: world.idle_pane(),
            reviewer: world.agent(),
            claude: world.stand_in("claude"),
            codex: world.stand_in("codex"),
            launched: None,
            kept: Variables::new(),
            latest: Variables::new(),
            _claude_socket: UnixListener::bind(world.root.join("claude.sock")).unwrap(),
        };
        // tmux names a window after its program, but only after a while.
        for (window, name) in ["lead", "reviewer", "claude", "codex"].iter().enumerate() {
            world.tmux(["rename-window", "-t", &format!("main:{window}"), name]);
        }
        converse(world, "codex", "thread-1", 0, &[]);
        converse(world, "claude", "conversation-1", 0, &["Why?", "Because.", "Sure?", "Quite."]);
        publish(world, &stage.claude.pane, "conversation-1");
        stage
    }

    /// Runs one line. A call has an outcome, and a direction has none.
    pub fn play(&mut self, line: &str) -> Option<Outcome> {
        let (who, rest) = line.split_once(' ').unwrap();
        if who == "!" {
            self.direct(rest);
            return None;
        }
        let outcome = self.shell(who.trim_end_matches('='), rest).output();
        println!("{line}: {} {}", outcome.status, outcome.stderr);
        if let Ok(document) = Json::parse(&outcome.stdout) {
            self.remember("", &document);
        }
        Some(outcome)
    }

    fn direct(&mut self, direction: &str) {
        let (verb, rest) = direction.split_once(' ').unwrap_or((direction, ""));
        let (first, more) = rest.split_once(' ').unwrap_or((rest, ""));
        match verb {
            "order" => self.stand_in(first).set(more),
            "conclude" => {
                let request = self.received("claude", &self.latest["requestId"]);
                let path = converse(self.world, "claude", "conversation-1", 0, &[&request, rest]);
                let end = tmt::object! { "type": "system", "subtype": "turn_duration", "timestamp": iso(now()) };
                append(&path, &(Json::from(end).compact() + "\n"));
                self.claude.set("idle");
            }
            "launchers" => self.world.install_agents(),
            "launched" => {
                let report = tmt::object! { "pane": &self.latest["pane"] };
                self.launched = Some(self.world.launched(&report.into()));
            }
            "end-helpers" => until("the helpers have gone", || {
                let helpers = self.world.helpers();
                helpers.iter().for_each(|&pid| self.world.kill(pid));
                helpers.is_empty()
            }),
            "received" => drop(self.received(first, more)),
            "receipt" => {
                let frame = Frame::of(&self.received(first, &self.latest["requestId"]));
                self.latest.insert("receipt".into(), frame.receipt);
            }
            "keep" => drop(self.kept.insert(first.into(), self.latest[more].clone())),
            "use" => drop(self.latest.insert(more.into(), self.kept[first].clone())),
            "received-once" | "never-received" => {
                let messages = self.stand_in(first).messages();
                let count = messages.iter().filter(|message| message.contains(more)).count();
                assert_eq!(count, usize::from(verb == "received-once"), "{direction}");
            }
            "answering" => drop(self.world.answering_agent()),
            "until" => until(rest, || self.shell("outside", rest).output().status == 0),
            "sandboxed" => {
                let _sandbox = self.world.read_only();
                assert!(
                    self.shell("reviewer", &format!("{rest} --json"))
                        .output()
                        .stdout
                        .contains("spooled")
                );
            }
            _ => panic!("no such direction: {direction}"),
        }
    }

    fn stand_in(&self, who: &str) -> &StandIn<'w> {
        match who {
            "claude" => &self.claude,
            "codex" => &self.codex,
            "launched" => self.launched.as_ref().expect("`! launched` comes first"),
            _ => panic!("no such agent: {who}"),
        }
    }

    fn received(&self, who: &str, text: &str) -> String {
        let agent: &Agent = if who == "reviewer" { &self.reviewer } else { self.stand_in(who) };
        let find = || agent.messages().into_iter().find(|it| it.contains(text));
        crate::support::eventually(&format!("{who} has received {text:?}"), find)
    }

    pub fn shell(&self, who: &str, line: &str) -> Run {
        let world = self.world;
        let mut run = world.run("sh", ["-c", line]);
        run.command.envs(self.latest.iter().filter(|(name, _)| line.contains(&format!("${name}"))));
        run.command.envs(&self.kept);
        match who {
            "outside" => run,
            "lead" => run.from(&self.lead),
            "reviewer" => run.from(&self.reviewer.pane),
            "claude" => run.from(&self.claude.pane),
            "codex" => run.from(&self.codex.pane),
            "@claude" => run
                .from(&self.claude.pane)
                .env("CLAUDECODE", "1")
                .env("CLAUDE_PID", self.claude.pane.pid.to_string())
                .env("CLAUDE_CODE_SESSION_ID", "conversation-1")
                .env("CLAUDE_CODE_MESSAGING_SOCKET", world.root.join("claude.sock"))
                .env("CLAUDE_CODE_MESSAGING_TOKEN", "made-up"),
            "@codex" => {
                run.env("CODEX_THREAD_ID", "thread-1").env("CODEX_HOME", world.at(".codex"))
            }
            "@gemini" => run
                .env("GEMINI_CLI", "1")
                .env("TT_HARNESS_AGENT_ID", "gemini:1")
                .env("CMUX_SOCKET_PATH", &world.socket)
                .env("CMUX_WORKSPACE_ID", "ABCDEF00-0000-4000-8000-000000000000")
                .env("CMUX_SURFACE_ID", "5AFACE00-0000-4000-8000-000000000003"),
            _ => run.env("TT_HARNESS_AGENT_ID", who.strip_prefix('@').expect("a known caller")),
        }
    }

    fn remember(&mut self, key: &str, value: &Json) {
        match value {
            Json::Object(object) => object.iter().for_each(|(key, it)| self.remember(key, it)),
            Json::Array(items) => items.iter().for_each(|it| self.remember(key, it)),
            _ => {
                let text = value.as_str().map_or_else(|| value.compact(), String::from);
                self.latest.insert(key.into(), text);
            }
        }
    }
}

/// A script's lines, without blank ones and comments.
pub fn script(name: &str) -> Vec<String> {
    let text = fs::read_to_string(super::directory().join(format!("scripts/{name}.txt"))).unwrap();
    text.lines().filter(|it| !it.is_empty() && !it.starts_with('#')).map(String::from).collect()
}
