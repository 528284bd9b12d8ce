//! The real agent programs in a `World`, talking to the mock model. See tests/agents/README.md.

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use tmt::agent::{AgentState, AgentStatus, Screen};

use super::{Dig, Json, Pane, Process, World};

/// A cold start on a busy machine takes far longer than anything else that tests wait for.
const PATIENCE: Duration = Duration::from_secs(240);

/// A `World` whose `work` directory is the agents' project, with a mock model of its own.
pub struct Rig {
    world: World,
    model: Child,
    port: String,
}

fn script(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/agents").join(name)
}

impl Rig {
    pub fn new() -> Rig {
        let mut world = World::new();
        // Not under /tmp, which Codex's sandbox may write to.
        let outside = Path::new("/var/tmp").canonicalize().unwrap();
        world.home = outside.join(world.root.file_name().unwrap());
        world.work = world.home.join("project");
        world.state = world.home.join(".config/tmux-team");
        tmt::sys::files::create_private_dir(&world.work).unwrap();
        std::os::unix::fs::symlink(&world.bin, world.home.join("bin")).unwrap();

        let mut model = Command::new(script("mock_model.py"));
        model.arg("--log").arg(world.root.join("model.jsonl")).stdout(Stdio::piped());
        let mut model = model.spawn().unwrap();
        let port = BufReader::new(model.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        Rig { world, model, port }
    }

    /// Starts an agent in a tmux session of its own, and waits until it is idle. Codex gets no
    /// daemon. From then on the agent's name on `PATH` starts another like it.
    #[track_caller]
    pub fn start(&self, agent: &str) -> Pane {
        let pane = self.launch(&[], agent, if agent == "codex" { &["--no-daemon"] } else { &[] });
        self.until_state(&pane, AgentState::Idle);
        pane
    }

    /// Writes an agent's first settings, which `install` would keep the rig from doing.
    #[track_caller]
    pub fn prepare(&self, options: &[&str], agent: &str) {
        self.idle_pane();
        self.tmux(["set", "-g", "remain-on-exit", "on"]);
        let first = self.launch(options, agent, &["--version"]);
        self.tmux(["kill-pane", "-t", &first.id]);
    }

    /// Returns at once. `options` are start-agent's, and `arguments` the agent's own.
    #[track_caller]
    pub fn launch(&self, options: &[&str], agent: &str, arguments: &[&str]) -> Pane {
        let prefix = std::env::var_os("TMT_AGENTS_PREFIX").expect("run tests/agents/run");
        let mut command = self.command(script("start-agent"));
        command.env("TMT_AGENTS_PREFIX", prefix).env("TMT_MOCK_PORT", &self.port);
        command.args(options).arg(agent).arg(&self.socket).arg(&self.home).args(arguments);
        self.pane_with_id(super::Run::new(command).ok().trim())
    }

    /// `None` while no agent runs there.
    pub fn reading(&self, pane: &Pane) -> Option<AgentStatus> {
        let format = "#{cursor_x} #{cursor_y} #{cursor_flag} #{pane_width} #{pane_title}";
        let id = pane.id.as_str();
        let printed =
            self.tmux(["display", "-p", "-t", id, format, ";", "capture-pane", "-pet", id]);
        let (fields, capture) = printed.split_once('\n').unwrap();
        let fields: Vec<&str> = fields.splitn(5, ' ').collect();
        let screen = Screen {
            cursor_x: fields[0].parse().unwrap(),
            cursor_y: fields[1].parse().unwrap(),
            cursor_visible: fields[2] == "1",
            width: fields[3].parse().unwrap(),
            title: fields[4].into(),
            capture: capture.into(),
        };
        tmt::agent::in_pane(pane.pid).agent().map(|running| running.read(&screen))
    }

    /// Waits until the agent has been in that state for several looks in a row.
    #[track_caller]
    pub fn until_state(&self, pane: &Pane, state: AgentState) {
        let mut looks = 0;
        self.until(pane, &format!("it is {}", state.word()), || {
            let is_so = self.reading(pane).is_some_and(|it| {
                it.state == state && (state != AgentState::Idle || it.composer.is_some())
            });
            looks = if is_so { looks + 1 } else { 0 };
            looks == 4
        });
    }

    /// Waits for a condition, and shows the pane if it never comes.
    #[track_caller]
    pub fn until(&self, pane: &Pane, what: &str, mut condition: impl FnMut() -> bool) {
        let start = Instant::now();
        while !condition() {
            assert!(start.elapsed() < PATIENCE, "never saw that {what}:\n{}", self.screen(pane));
            std::thread::sleep(Duration::from_millis(100));
        }
    }

    /// The model's requests so far: `{time, api, texts, results}`.
    pub fn requests(&self) -> Vec<Json> {
        let log = std::fs::read(self.root.join("model.jsonl")).unwrap_or_default();
        let log = String::from_utf8_lossy(&log);
        log.split_inclusive('\n').filter(|line| line.ends_with('\n')).map(super::json).collect()
    }

    /// Every user message with `marker` in it that has reached the model.
    pub fn received(&self, marker: &str) -> Vec<String> {
        let requests = self.requests();
        let texts = requests.iter().flat_map(|it| it.list("texts")).filter_map(Json::as_str);
        texts.filter(|text| text.contains(marker)).map(str::to_owned).collect()
    }

    /// Waits for the first such message.
    #[track_caller]
    pub fn until_received(&self, pane: &Pane, marker: &str) -> String {
        self.until(pane, &format!("the model got {marker:?}"), || {
            !self.received(marker).is_empty()
        });
        self.received(marker).remove(0)
    }

    /// Lets agents that start from now on run `tmt` without asking. Codex needs no rule to reply.
    pub fn allow_tmt(&self) {
        self.write(
            self.home.join(".claude/settings.json"),
            r#"{"permissions": {"defaultMode": "default", "allow": ["Bash(tmt:*)"]}}"#,
        );
        self.write(
            self.home.join(".gemini/policies/rig.toml"),
            "[[rule]]\ntoolName = \"run_shell_command\"\ncommandPrefix = \"tmt\"\n\
             decision = \"allow\"\npriority = 100\n",
        );
    }

    /// Codex's shared daemon, which outlives every pane.
    pub fn codex_daemon(&self) -> Option<Process> {
        let file = self.home.join(".codex/app-server-daemon/daemon.pid");
        let text = std::fs::read_to_string(file).ok()?;
        let recorded = || i32::try_from(Json::parse(&text).ok()?.get("pid")?.as_i64()?).ok();
        let pid = text.trim().parse().ok().or_else(recorded)?;
        Some(self.process(pid))
    }
}

impl std::ops::Deref for Rig {
    type Target = World;

    fn deref(&self) -> &World {
        &self.world
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        // Killed, the agents cannot write to their home while it is being removed.
        let mut list = self.tmux_command(&self.socket);
        list.args(["list-panes", "-a", "-F", "#{?pane_dead,,#{pane_pid}}"]);
        let panes = super::Run::new(list).output().stdout;
        let panes = panes.lines().filter_map(|pid| pid.parse().ok()).map(Process::of);
        for process in panes.chain(self.codex_daemon()).flat_map(Process::tree) {
            process.signal(libc::SIGKILL);
        }
        let _ = self.model.kill();
        let _ = self.model.wait();
        let _ = std::fs::remove_dir_all(&self.home);
    }
}
