//! Claude and Codex in one workspace, driven through either multiplexer.

use std::os::unix::fs::symlink;
use std::path::PathBuf;

use crate::support::{Agent, Dig, Json, Pane, Run, StandIn, World, example, json};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mux {
    Tmux,
    Cmux,
}

pub struct Desk<'w> {
    pub world: &'w World,
    pub mux: Mux,
    pub claude: StandIn<'w>,
    pub codex: StandIn<'w>,
}

pub const HERE: &[&str] = &["new-window", "-t=main:"];
pub const ELSEWHERE: &[&str] = &["new-session", "-s", "other", "-x120", "-y40"];

pub fn number(pane: &Pane) -> u32 {
    pane.id[1..].parse().unwrap()
}

pub fn surface_uuid(pane: &Pane) -> String {
    format!("5AFACE00-0000-4000-8000-{:012X}", number(pane))
}

impl<'w> Desk<'w> {
    pub fn new(world: &'w World, mux: Mux) -> Desk<'w> {
        world.configure(r#"{"defaults": {"pasteEnterDelayMs": 20}}"#);
        symlink(example("cmux"), world.bin.join("cmux")).unwrap();
        Desk { world, mux, claude: world.stand_in("claude"), codex: world.stand_in("codex") }
    }

    pub fn agent(&self, kind: &str, how: &[&str]) -> StandIn<'w> {
        self.world.stand_in_with(kind, &[], |program| self.world.open(how, program))
    }

    /// Any program, with the variables that it would have in that pane.
    pub fn run(&self, pane: &Pane, program: &str, arguments: &[&str]) -> Run {
        let run = self.world.run(program, arguments);
        if self.mux == Mux::Tmux {
            return run.from(pane);
        }
        let workspace: u32 = pane.tmux_variable.rsplit(',').next().unwrap().parse().unwrap();
        run.env("CMUX_SOCKET_PATH", &self.world.socket)
            .env("CMUX_WORKSPACE_ID", format!("ABCDEF00-0000-4000-8000-{workspace:012X}"))
            .env("CMUX_SURFACE_ID", surface_uuid(pane))
    }

    pub fn pair(&self, from: &Agent, arguments: &[&str]) -> Run {
        self.run(&from.pane, "tmt", &[&["pair"], arguments].concat())
    }

    /// Claude sends Codex a first task.
    pub fn start(&self) -> Json {
        let started = self.pair(&self.claude, &["start", "Review the plan"]).json();
        self.codex.message(0);
        started
    }

    /// What this multiplexer calls a pane.
    pub fn reference(&self, pane: &Pane) -> String {
        match self.mux {
            Mux::Tmux => pane.id.clone(),
            Mux::Cmux => format!("surface:{}", number(pane)),
        }
    }

    pub fn root(&self) -> PathBuf {
        self.world.home.join(".cmux-pair")
    }

    /// The workspace's directory, given any pair command's JSON.
    pub fn folder(&self, about: &Json) -> PathBuf {
        self.root().join("workspaces").join(about.text("workspace"))
    }

    pub fn active_file(&self, about: &Json) -> PathBuf {
        self.folder(about).join("active-session.json")
    }

    pub fn inbox(&self, about: &Json) -> PathBuf {
        self.folder(about).join("sessions").join(about.text("sessionId")).join("inbox")
    }

    /// The contents of the session files that were moved aside.
    pub fn stale_files(&self, about: &Json) -> Vec<String> {
        let paths = std::fs::read_dir(self.folder(about)).unwrap().map(|it| it.unwrap().path());
        let stale = paths.filter(|path| path.to_string_lossy().contains("/stale-session-"));
        stale.map(|path| std::fs::read_to_string(path).unwrap()).collect()
    }

    pub fn close(&self, agent: &Agent) {
        self.world.tmux(["kill-pane", "-t", agent.id()]);
    }

    /// The arguments of each call to cmux, after the global flags.
    pub fn cmux_calls(&self) -> Vec<Vec<String>> {
        let log = std::fs::read_to_string(format!("{}.calls", self.world.socket.display()));
        let words =
            |line| json(line).list("").iter().skip(3).map(|it| it.text("").into()).collect();
        log.as_deref().unwrap_or_default().lines().map(words).collect()
    }
}

/// A message as the protocol's own template has it, written by hand.
pub fn by_hand(about: &Json, from: &str, to: &str, id: u32, body: &str) -> String {
    let (workspace, session) = (about.text("workspace"), about.text("sessionId"));
    format!(
        "<pair-msg from=\"{from}\" to=\"{to}\" workspace=\"{workspace}\" session=\"{session}\" \
         id=\"{id}\" kind=\"task\">\n<body>\n{body}\n</body>\n</pair-msg>\n"
    )
}
