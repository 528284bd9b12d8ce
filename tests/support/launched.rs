//! Stand-ins that the program starts itself, and what each was started with.

use std::fs;
use std::path::PathBuf;

use super::{Agent, Dig, Json, Pane, Process, StandIn, World, eventually, until};

/// It logs its start, publishes its conversation as Claude does, and becomes the scripted agent.
/// The file `die` makes it fail, `locked` makes one start fail, and `forget` makes it refuse to resume.
/// The link `serve` makes it connect to our MCP server, a moment after it is idle, or once the
/// file `late` has gone.
const LAUNCHER: &str = r#"printf '%s\0' "$PWD" "$@" >"$root/starts/$$.new"
mv "$root/starts/$$.new" "$root/starts/$$.args"
test -e "$root/die" && { echo 'no licence was found'; exit 3; }
rm "$root/locked" 2>/dev/null && { echo 'Error: database is locked'; exit 1; }
id=made-by-hand-$$ previous=
for word; do
    case $previous in --session-id | --resume) id=$word ;; esac
    case $word in
        --resume) test -e "$root/forget" && { echo 'No conversation found'; exit 1; } ;;
        --slow) sleep 0.3 ;;
    esac
    previous=$word
done
printf '{"sessionId": "%s"}' "$id" >"$HOME/.claude/sessions/$$.json"
test -e "$root/serve" && {
    sleep 0.2
    while test -e "$root/late" && kill -0 $$; do sleep 0.02; done
    echo '{"jsonrpc": "2.0", "id": 1, "method": "tools/list"}'
    while kill -0 $$; do sleep 0.1; done
} 2>/dev/null | "$root/serve" mcp --approved >/dev/null 2>&1 &
exec "$program" "$root/starts/$$.log" "$@""#;

const WITHOUT_SERVER: [(&str, &str); 2] = [
    (".mcp.json", r#"{"mcpServers": {"tmt": {}}}"#),
    (".codex/config.toml", "mcp_servers.tmt.enabled = false\n"),
];

impl World {
    /// With stand-ins for `claude` and `codex` on `PATH`, and no server yet.
    pub fn with_agents() -> World {
        let world = World::quick();
        world.install_agents();
        world
    }

    /// They speak no MCP, so settings above every project keep them from being given our server.
    pub fn install_agents(&self) {
        for (file, text) in WITHOUT_SERVER {
            self.write(self.root.join(file), text);
        }
        for directory in [self.root.join("starts"), self.home.join(".claude/sessions")] {
            fs::create_dir_all(directory).unwrap();
        }
        for name in ["claude", "codex"] {
            let program = self.stand_in_program(name);
            let variables =
                format!("root='{}' program='{}'", self.root.display(), program.display());
            self.script(name, &format!("{variables}\n{LAUNCHER}"));
        }
    }

    /// From now on they are given the MCP server as real agents are, and connect to it.
    pub fn let_agents_connect(&self) {
        for (file, _) in WITHOUT_SERVER {
            fs::remove_file(self.root.join(file)).unwrap();
        }
        std::os::unix::fs::symlink(self.bin.join("tmt"), self.root.join("serve")).unwrap();
    }

    /// How many of them have been started.
    pub fn starts(&self) -> usize {
        let files = fs::read_dir(self.root.join("starts")).unwrap().flatten();
        files.filter(|it| it.path().extension().is_some_and(|it| it == "args")).count()
    }

    /// None where no server runs.
    pub fn pane_ids(&self) -> Vec<String> {
        let mut list = self.tmux_command(&self.socket);
        let printed = list.args(["list-panes", "-a", "-F", "#{pane_id}"]).output().unwrap().stdout;
        String::from_utf8_lossy(&printed).lines().map(String::from).collect()
    }

    /// The pids of the helpers that end one-off agents.
    pub fn keepers(&self) -> Vec<i32> {
        self.running_for_panes("tmt run-keeper ")
    }

    #[track_caller]
    pub fn until_no_keeper(&self) {
        until("no keeper runs", || self.keepers().is_empty());
    }

    /// A pane that something else has opened.
    pub fn pane_with_id(&self, id: &str) -> Pane {
        let printed = self.tmux(["display", "-p", "-t", id, "#{pane_pid} #{pid}"]);
        let (pid, server) = printed.split_once(' ').unwrap();
        Pane::new(id, pid, server, format!("{},{server},0", self.socket.display()))
    }

    /// The stand-in in the pane that a report of `spawn`, `up` or `resume` names.
    pub fn launched(&self, report: &Json) -> StandIn<'_> {
        let pane = self.pane_with_id(report.text("pane"));
        self.stand_in_at(Agent { log: self.start_file(&pane, "log"), pane })
    }

    /// Its directory, and then its arguments.
    pub fn started_with(&self, pane: &Pane) -> Vec<String> {
        let path = self.start_file(pane, "args");
        let words = eventually("the agent starts", || fs::read_to_string(&path).ok());
        words.split_terminator('\0').map(String::from).collect()
    }

    fn start_file(&self, pane: &Pane, extension: &str) -> PathBuf {
        self.root.join(format!("starts/{}.{extension}", pane.pid))
    }

    /// Ends the server and all that runs in it, as a reboot does.
    pub fn end_server(&self) {
        let server = Process::of(self.tmux(["display", "-p", "#{pid}"]).parse().unwrap());
        let processes = server.tree();
        let _ = self.tmux_command(&self.socket).arg("kill-server").output();
        until("all has ended", || processes.iter().all(|it| !it.is_running()));
    }
}
