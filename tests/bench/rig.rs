//! A test world fitted for timing: the build under test, a store on a real disk, named panes.

use std::fs::{self, File, OpenOptions};
use std::io::Read;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::rc::Rc;
use std::time::{Instant, SystemTime};

use crate::observe;
use crate::support::{Frame, Pane, World};

pub struct Rig {
    pub world: World,
    /// Named `lead`. Commands run as if in it.
    pub caller: Pane,
    /// Under the build directory: `/tmp` may be in memory, where a commit costs nothing.
    pub disk: PathBuf,
}

/// A pane whose input comes straight back to us.
pub struct Ear {
    input: File,
    pub pane: Pane,
}

/// What a pane was sent, and when its first byte and its Enter arrived.
pub struct Heard {
    pub text: String,
    pub began: Instant,
    pub entered: Instant,
}

pub fn binary() -> PathBuf {
    let chosen = std::env::var_os("TMT_BENCH_BINARY").unwrap_or(env!("CARGO_BIN_EXE_tmt").into());
    fs::canonicalize(&chosen).unwrap_or_else(|error| panic!("{}: {error}", chosen.display()))
}

impl Rig {
    pub fn new() -> Rc<Rig> {
        Rig::with_paste_delay(0)
    }

    pub fn with_paste_delay(milliseconds: u128) -> Rc<Rig> {
        let rig = Rig::unconfigured(&binary());
        rig.set_paste_delay(milliseconds);
        rig
    }

    pub fn set_paste_delay(&self, milliseconds: u128) {
        self.world
            .configure(&format!(r#"{{"defaults": {{"pasteEnterDelayMs": {milliseconds}}}}}"#));
    }

    /// With this build, and no settings file.
    pub fn unconfigured(binary: &Path) -> Rc<Rig> {
        let world = World::new();
        let disk = Path::new(env!("CARGO_TARGET_TMPDIR")).join(world.root.file_name().unwrap());
        fs::create_dir_all(&disk).unwrap();
        symlink(&disk, world.home.join(".config")).unwrap();
        fs::remove_file(world.bin.join("tmt")).unwrap();
        symlink(binary, world.bin.join("tmt")).unwrap();
        let caller = world.idle_pane();
        world.name(&caller, "lead");
        Rc::new(Rig { world, caller, disk })
    }

    pub fn tmt(&self, arguments: &[&str]) -> Command {
        self.tmt_in(&self.caller, arguments)
    }

    pub fn tmt_in(&self, pane: &Pane, arguments: &[&str]) -> Command {
        let mut command = self.world.command(self.world.bin.join("tmt"));
        command.args(arguments).env("TMUX", &pane.tmux_variable).env("TMUX_PANE", &pane.id);
        command
    }

    /// A probe that runs one command, which must print `expected`.
    pub fn timing(
        self: &Rc<Rig>,
        arguments: &[&str],
        expected: &str,
    ) -> impl FnMut() -> std::time::Duration + use<> {
        let (rig, mut command, expected) = (self.clone(), self.tmt(arguments), expected.to_owned());
        move || {
            let _alive = &rig;
            observe::run(&mut command, &expected)
        }
    }

    pub fn reply(&self, frame: &Frame, body: &str) -> Command {
        self.tmt(&["reply", &frame.id, "--receipt", &frame.receipt, "--message", body])
    }

    /// Adds the scripted agent, which answers each request with `echo: ` and its text.
    pub fn add_answerer(&self, name: &str) {
        self.world.name(&self.world.answering_agent().pane, name);
    }

    pub fn add_ear(&self, name: &str) -> Ear {
        let path = self.world.root.join(name);
        tmt::sys::files::create_fifo(&path).unwrap();
        let script = r#"stty raw -echo && exec cat >"$0""#;
        let pane = self.world.pane(&["sh", "-c", script, path.to_str().unwrap()]);
        // This blocks until the pane is ready.
        let input = OpenOptions::new().read(true).open(path).unwrap();
        self.world.name(&pane, name);
        Ear { input, pane }
    }

    /// Makes a request of an ear, and leaves it unanswered.
    pub fn ask(&self, name: &str, ear: &Ear) -> Frame {
        observe::run(&mut self.tmt(&["talk", name, "ping", "--detach"]), "req_");
        Frame::of(&ear.hear().text)
    }

    /// How many tmux processes a command starts, and how many of our files it makes or changes.
    pub fn traces(&self, command: &mut Command) -> (f64, f64) {
        let (calls, tmux) = (self.world.write("calls", ""), World::real_tmux());
        let counter = format!("echo >>'{}'; exec '{}' \"$@\"", calls.display(), tmux.display());
        let counter = self.world.script("tmux", &counter);
        let before = files(&self.world.state);
        // File times are coarser than the clock.
        std::thread::sleep(std::time::Duration::from_millis(20));
        observe::run(command, "");
        // Whoever opens the store first builds SQLite's index of the log, which is shared memory.
        let mut changed = files(&self.world.state);
        changed.retain(|it| !before.contains(it) && !it.0.ends_with("tmt.db-shm"));
        let written = changed.len();
        fs::remove_file(counter).unwrap();
        (fs::read(calls).unwrap().len() as f64, written as f64)
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.disk);
    }
}

impl Ear {
    /// Blocks until the next Enter.
    pub fn hear(&self) -> Heard {
        let (mut bytes, mut chunk, mut began) = (Vec::new(), [0; 4096], None);
        while bytes.last() != Some(&b'\r') {
            let count = (&self.input).read(&mut chunk).unwrap();
            assert!(count > 0, "the pane has ended");
            began.get_or_insert_with(Instant::now);
            bytes.extend(&chunk[..count]);
        }
        let entered = Instant::now();
        Heard { text: String::from_utf8(bytes).unwrap(), began: began.unwrap(), entered }
    }
}

fn files(path: &Path) -> Vec<(PathBuf, SystemTime)> {
    let inside = fs::read_dir(path).into_iter().flatten().flat_map(|it| files(&it.unwrap().path()));
    inside.chain([(path.to_owned(), path.metadata().unwrap().modified().unwrap())]).collect()
}
