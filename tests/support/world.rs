//! A scratch home with a tmux server of its own, both gone when the test ends.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use rusqlite::config::DbConfig;

use super::{Process, Run};

pub struct World {
    pub root: PathBuf,
    /// `HOME`.
    pub home: PathBuf,
    /// Where commands run, unless told otherwise.
    pub work: PathBuf,
    /// First on `PATH`, with `tmt` in it.
    pub bin: PathBuf,
    /// Where the store and the global config are.
    pub state: PathBuf,
    /// Our program finds it through `TMUX_TMPDIR`. The server starts with the first pane.
    pub socket: PathBuf,
    /// Whom its programs run as.
    pub user: u32,
}

#[derive(Clone, Debug)]
pub struct Pane {
    /// Such as `%3`.
    pub id: String,
    pub pid: i32,
    pub process: Process,
    pub server_pid: i32,
    pub server: Process,
    /// What `TMUX` is inside it.
    pub tmux_variable: String,
}

impl Pane {
    pub(super) fn new(id: &str, pid: &str, server_pid: &str, tmux_variable: String) -> Pane {
        let (pid, server_pid) = (pid.parse().unwrap(), server_pid.parse().unwrap());
        let (process, server) = (Process::of(pid), Process::of(server_pid));
        Pane { id: id.into(), pid, process, server_pid, server, tmux_variable }
    }
}

/// A program under `[[example]]` in Cargo.toml, which `cargo test` builds.
pub fn example(name: &str) -> PathBuf {
    let path = Path::new(env!("CARGO_BIN_EXE_tmt")).with_file_name("examples").join(name);
    assert!(path.exists(), "{} is missing: run `cargo build --examples`", path.display());
    path
}

impl World {
    pub fn new() -> World {
        World::of_user(tmt::sys::files::user_id())
    }

    pub(super) fn of_user(user: u32) -> World {
        super::pass_on_no_ignored_hangup();
        // Under /tmp, since a socket's path has to be short.
        let name = format!("tmt-test-{}", tmt::sys::random::hex::<6>());
        let root = Path::new("/tmp").canonicalize().unwrap().join(name);
        let sockets = root.join(format!("tmux-{user}"));
        let world = World {
            home: root.join("home"),
            work: root.join("home/work"),
            bin: root.join("bin"),
            state: root.join("home/.config/tmux-team"),
            socket: sockets.join("default"),
            root,
            user,
        };
        for directory in [&world.work, &world.bin, &sockets] {
            tmt::sys::files::create_private_dir(directory).unwrap();
        }
        for name in ["tmt", "tmux-team", "tt", "ccmux", "tmux-talk"] {
            symlink(env!("CARGO_BIN_EXE_tmt"), world.bin.join(name)).unwrap();
        }
        world
    }

    /// With no delay between paste and Enter.
    pub fn quick() -> World {
        let world = World::new();
        world.configure(r#"{"defaults": {"pasteEnterDelayMs": 0}}"#);
        world
    }

    /// Replaces the global config.
    pub fn configure(&self, json: &str) {
        self.write(self.state.join("config.json"), json);
    }

    /// Writes a file, under `work` if the path is relative.
    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.work.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        self.hand_over();
        path
    }

    /// Puts a shell script on `PATH`.
    pub fn script(&self, name: &str, body: &str) -> PathBuf {
        // Another thread's fork could still hold a file that we wrote, and it could not be run.
        let (source, path) = (self.root.join(format!("{name}.sh")), self.bin.join(name));
        self.write(&source, format!("#!/bin/sh\n{body}\n"));
        let _ = fs::remove_file(&path);
        assert!(Command::new("cp").arg(source).arg(&path).status().unwrap().success());
        fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
        path
    }

    /// Any program, with nothing of the test's own environment but `PATH`.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let path = format!("{}:{}", self.bin.display(), std::env::var("PATH").unwrap());
        // Given a bare name, `Command` forks this large process, which costs far more than a spawn.
        let mut places = std::env::split_paths(&path).map(|it| it.join(program.as_ref()));
        let is_bare = !program.as_ref().as_encoded_bytes().contains(&b'/');
        let found = places.find(|it| is_bare && it.is_file());
        let mut command = Command::new(found.as_deref().map_or(program.as_ref(), Path::as_os_str));
        command.arg0(program).env_clear().current_dir(&self.work).stdin(Stdio::null());
        command.env("PATH", path).env("HOME", &self.home).env("TMUX_TMPDIR", &self.root);
        command.env("LANG", "C.UTF-8").env("SHELL", "/bin/sh").env("USER", "tester");
        command.envs(std::env::var_os("TMT_TMUX_CALLS").map(|way| ("TMT_TMUX_CALLS", way)));
        if self.is_another_users() {
            command.uid(self.user).gid(self.user);
        }
        command
    }

    pub fn tmt(&self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Run {
        self.run("tmt", arguments)
    }

    /// A program on `PATH`: ours under one of its other names, or any other.
    pub fn run(
        &self,
        program: &str,
        arguments: impl IntoIterator<Item = impl AsRef<OsStr>>,
    ) -> Run {
        let mut command = self.command(program);
        command.args(arguments);
        Run::new(command)
    }

    /// Runs tmux on the private server, and gives its output without the final newline.
    #[track_caller]
    pub fn tmux<'a>(&self, arguments: impl IntoIterator<Item = &'a str>) -> String {
        self.tmux_at(&self.socket, arguments)
    }

    /// Whether the private server is of this version or a later one.
    pub fn has_tmux(&self, version: &str) -> bool {
        self.tmux(["display", "-p", "#{version}"]).as_str() >= version
    }

    /// For a second server, whose socket goes beside `socket` so that it is ended too.
    #[track_caller]
    pub fn tmux_at<'a>(
        &self,
        socket: &Path,
        arguments: impl IntoIterator<Item = &'a str>,
    ) -> String {
        let output = self.tmux_command(socket).args(arguments).output().unwrap();
        assert!(output.status.success(), "tmux: {}", String::from_utf8_lossy(&output.stderr));
        let printed = String::from_utf8_lossy(&output.stdout);
        printed.strip_suffix('\n').unwrap_or(&printed).to_owned()
    }

    pub fn tmux_command(&self, socket: &Path) -> Command {
        let mut command = self.command(World::real_tmux());
        command.args(["-u", "-f", "/dev/null", "-S"]).arg(socket);
        command
    }

    /// tmux itself, even where a test has put a script of that name on `PATH`.
    pub fn real_tmux() -> PathBuf {
        let path = std::env::var("PATH").unwrap();
        let found = std::env::split_paths(&path).map(|it| it.join("tmux")).find(|it| it.exists());
        found.expect("the tests need tmux 3.2 or later on PATH")
    }

    /// A new window of the session `main`, 120 by 40, running this program with no shell.
    #[track_caller]
    pub fn pane(&self, program: &[&str]) -> Pane {
        let has_main = self.tmux_command(&self.socket).args(["has-session", "-t=main"]).output();
        if has_main.unwrap().status.success() {
            self.open(&["new-window", "-t=main:"], program)
        } else {
            self.open(&["new-session", "-s", "main", "-x120", "-y40"], program)
        }
    }

    /// A pane whose program does nothing, for a caller to be in.
    pub fn idle_pane(&self) -> Pane {
        self.pane(&["cat"])
    }

    /// A pane made by `new-session`, `new-window` or `split-window`, with any options.
    #[track_caller]
    pub fn open(&self, how: &[&str], program: &[&str]) -> Pane {
        self.open_at(&self.socket, how, program)
    }

    #[track_caller]
    pub fn open_at(&self, socket: &Path, how: &[&str], program: &[&str]) -> Pane {
        let format = "#{pane_id} #{pane_pid} #{pid} #{socket_path},#{pid},#{session_id}";
        // With `env` first there are always several words, which tmux runs without a shell.
        let mut words = [how, &["-d", "-P", "-F", format, "env"], program].concat();
        // tmux 3.2 ignores the size of a new session's first window.
        let size = how.iter().filter(|it| it.starts_with("-x") || it.starts_with("-y"));
        let resize = size.fold("resize-window".to_owned(), |command, it| command + " " + it);
        if how.first() == Some(&"new-session") && resize.contains(' ') {
            words.extend([";", "if-shell", "-F", "#{m:3.2*,#{version}}", &resize]);
        }
        let printed = self.tmux_at(socket, words).replace("\\$", "").replace('$', "");
        let fields: Vec<&str> = printed.splitn(4, ' ').collect();
        Pane::new(fields[0], fields[1], fields[2], fields[3].into())
    }

    #[track_caller]
    pub fn name(&self, pane: &Pane, name: &str) {
        self.tmt(["name", name]).from(pane).ok();
    }

    pub fn screen(&self, pane: &Pane) -> String {
        let socket = pane.tmux_variable.rsplitn(3, ',').last().unwrap();
        self.tmux_at(Path::new(socket), ["capture-pane", "-p", "-t", &pane.id])
    }

    #[track_caller]
    pub fn until_shown(&self, pane: &Pane, text: &str) {
        super::until(&format!("{} shows {text:?}", pane.id), || self.screen(pane).contains(text));
    }

    /// The store, for looking at or ageing its rows.
    pub fn store(&self) -> rusqlite::Connection {
        let store = rusqlite::Connection::open(self.state.join("tmt.db")).unwrap();
        store.busy_timeout(super::PATIENCE).unwrap();
        // The log stays as the program left it.
        store.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true).unwrap();
        store
    }

    /// Whether the store has a write-ahead log, and not a rollback journal.
    pub fn has_log(&self) -> bool {
        let mode = self.store().query_row("PRAGMA journal_mode", [], |row| row.get::<_, String>(0));
        mode.unwrap() == "wal"
    }

    /// Moves the log's commits into the store's main file.
    pub fn empty_log(&self) {
        let is_blocked = |row: &rusqlite::Row| row.get::<_, bool>(0);
        assert!(
            !self.store().query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], is_blocked).unwrap()
        );
    }

    /// All that the store holds, as one file.
    pub fn store_bytes(&self) -> Vec<u8> {
        self.empty_log();
        fs::read(self.state.join("tmt.db")).unwrap()
    }

    /// Where a sandboxed command of this world leaves things.
    pub fn sandbox_dir(&self) -> PathBuf {
        let fingerprint = tmt::text::fingerprint(self.state.to_string_lossy().as_bytes());
        format!("/tmp/tmt-{}/{fingerprint:016x}", self.user).into()
    }
}

impl Drop for World {
    fn drop(&mut self) {
        for socket in fs::read_dir(self.socket.parent().unwrap()).into_iter().flatten().flatten() {
            // A test that failed may have left its server stopped, so this does not wait for ever.
            let mut kill = self.tmux_command(&socket.path());
            if let Ok(call) = tmt::sys::spawn::start(kill.arg("kill-server")) {
                let _ = call.finish(b"", 4096, tmt::sys::clock::Deadline::after_ms(5000));
            }
        }
        let _ = fs::remove_dir_all(self.sandbox_dir());
        let _ = fs::remove_dir_all(&self.root);
    }
}
