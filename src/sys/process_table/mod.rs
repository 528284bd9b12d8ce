//! Questions about other processes: who runs in a pane, who started us, who is still alive.
//!
//! Processes come and go while they are read, and a sandbox may hide them, so every answer can be
//! "nothing". Only [`Instance::liveness`] tells "gone" from "cannot say".

#[cfg(not(target_os = "macos"))]
mod linux;
#[cfg(target_os = "macos")]
mod macos;

#[cfg(not(target_os = "macos"))]
use linux as os;
#[cfg(target_os = "macos")]
use macos as os;

pub use os::{cwd, executable, namespace, open_files};

use std::collections::VecDeque;
use std::ffi::{CStr, OsStr, OsString};
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileTypeExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use miniserde::{Deserialize, Serialize};

/// Bounds every walk, so that a fork bomb or a recycled pid cannot hold a command up.
const MAX_PROCESSES: usize = 256;

/// When a process started, in the system's own unit. With the pid it names one process for good.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct StartTime(pub i64);

impl StartTime {
    /// The same moment on the wall clock.
    pub fn epoch_ms(self) -> i64 {
        os::epoch_ms(self)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Process {
    pub pid: i32,
    pub parent: i32,
    pub group: i32,
    /// The group that reads this process's terminal, if it has one.
    pub(crate) foreground_group: Option<i32>,
    /// The device number of its terminal, if it has one.
    pub(crate) terminal: Option<u32>,
    pub start: StartTime,
    /// The kernel's short name for the program.
    pub name: String,
    /// The process has exited, and its parent has not collected it yet.
    pub zombie: bool,
    /// The process has run no program since its fork, so it still has its parent's name and
    /// arguments.
    pub(crate) is_bare_fork: bool,
    /// The process has several threads. Linux lists children by the thread that started them.
    threaded: bool,
}

impl Process {
    pub fn instance(&self) -> Instance {
        Instance::new(self.pid, self.start)
    }

    /// Its terminal's device, if that is a pseudo-terminal.
    pub(crate) fn terminal_path(&self) -> Option<PathBuf> {
        os::terminal_path(self.terminal?)
    }
}

/// A pid with its start time, which never means another process and can be stored. A pid is valid
/// only in the [`namespace`] where it was seen: compare that first if it came from another process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Instance {
    #[serde(rename = "pid")]
    pub pid: i32,
    #[serde(rename = "start")]
    pub start: i64,
}

impl Instance {
    pub(crate) fn new(pid: i32, start: StartTime) -> Instance {
        Instance { pid, start: start.0 }
    }

    /// Sends SIGTERM, if the pid is still the same process.
    pub(crate) fn terminate(self) {
        self.signal(libc::SIGTERM);
        // A suspended process would not see the SIGTERM otherwise.
        self.signal(libc::SIGCONT);
    }

    pub(crate) fn kill(self) {
        self.signal(libc::SIGKILL);
    }

    fn signal(self, signal: libc::c_int) {
        if self.liveness() == Liveness::Alive {
            // SAFETY: the call takes no pointer, and a live process's pid is above zero.
            unsafe { libc::kill(self.pid, signal) };
        }
    }

    pub fn liveness(self) -> Liveness {
        match get(self.pid) {
            Some(process) if process.instance() == self && !process.zombie => Liveness::Alive,
            Some(_) => Liveness::Gone,
            None if is_absent(self.pid) => Liveness::Gone,
            None => Liveness::Unknown,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Liveness {
    Alive,
    Gone,
    Unknown,
}

pub fn get(pid: i32) -> Option<Process> {
    if pid > 0 { os::get(pid) } else { None }
}

/// The command line; empty if it cannot be read.
pub fn argv(pid: i32) -> Vec<String> {
    let block = os::argument_block(pid).unwrap_or_default();
    // A program that retitles itself pads the rest with NULs.
    let words = block.split(|&byte| byte == 0).filter(|word| !word.is_empty());
    words.map(|word| String::from_utf8_lossy(word).into_owned()).collect()
}

/// The command line with its empty words too, for a program that does not retitle itself.
pub(crate) fn exact_argv(pid: i32) -> Vec<String> {
    let block = os::argument_block(pid).unwrap_or_default();
    let Some(words) = block.strip_suffix(&[0]) else { return Vec::new() };
    words.split(|&byte| byte == 0).map(|word| String::from_utf8_lossy(word).into_owned()).collect()
}

/// The environment that a process was started with.
pub struct ProcessEnvironment(Vec<u8>);

impl ProcessEnvironment {
    /// `None` where it cannot be read, as for another user's process, or one of macOS's own programs.
    pub fn of(pid: i32) -> Option<ProcessEnvironment> {
        os::environment_block(pid).filter(|block| block.contains(&b'=')).map(ProcessEnvironment)
    }

    pub fn get(&self, name: &str) -> Option<OsString> {
        let mut rest = &self.0[..];
        loop {
            // `CStr` finds the NUL a word at a time, where `split` looks at each byte.
            let entry = CStr::from_bytes_until_nul(rest).map_or(rest, CStr::to_bytes);
            if let Some([b'=', value @ ..]) = entry.strip_prefix(name.as_bytes()) {
                return Some(OsStr::from_bytes(value).to_owned());
            }
            rest = rest.get(entry.len() + 1..)?;
        }
    }
}

/// Our parent, its parent and so on, read only as far as the iterator is followed.
pub(crate) fn ancestors() -> impl Iterator<Item = Process> {
    let mut next = i32::try_from(std::os::unix::process::parent_id()).unwrap_or(0);
    let parents = std::iter::from_fn(move || {
        let process = get(next)?;
        next = process.parent;
        Some(process)
    });
    parents.take(MAX_PROCESSES)
}

/// The processes that read the terminal on which `first` was the first, parents before their
/// children. They are read only as far as the iterator is followed.
pub(crate) fn foreground(first: Process) -> impl Iterator<Item = Process> {
    let group = first.foreground_group;
    let mut found: VecDeque<Process> = VecDeque::new();
    if group.is_some() {
        found.push_back(first);
    }
    let mut unexpanded: VecDeque<Process> = VecDeque::new();
    let on_terminal = std::iter::from_fn(move || {
        while found.is_empty() {
            let children = children(&unexpanded.pop_front()?);
            found.extend(children.filter(|child| child.foreground_group == group));
        }
        let process = found.pop_front()?;
        unexpanded.push_back(process.clone());
        Some(process)
    });
    on_terminal
        .take(MAX_PROCESSES)
        .filter(move |process| Some(process.group) == group && !process.zombie)
}

/// The oldest process that has this terminal, from which the others on it descend.
pub(crate) fn first_on_terminal(device: &Path) -> Option<Process> {
    let device = device.metadata().ok().filter(|metadata| metadata.file_type().is_char_device())?;
    let processes = os::on_terminal(device.rdev()).into_iter().filter_map(get);
    processes.filter(|it| !it.zombie).min_by_key(|process| (process.start, process.pid))
}

pub fn children(parent: &Process) -> impl Iterator<Item = Process> + use<> {
    os::children(parent.pid, parent.threaded).into_iter().filter_map(get)
}

/// As [`children`], but it may miss those that other threads than the first started. A script's
/// interpreter has a dozen threads and starts programs from the first.
pub fn main_thread_children(parent: i32) -> impl Iterator<Item = Process> {
    os::children(parent, false).into_iter().filter_map(get)
}

/// The file or device that the process reads its input from.
pub(crate) fn standard_input(pid: i32) -> Option<PathBuf> {
    os::open_file(pid, 0)
}

/// Our user's processes whose input is a terminal.
pub(crate) fn reading_terminals() -> Vec<i32> {
    let mut pids = os::of_user();
    pids.retain(|&pid| standard_input(pid).is_some_and(|path| is_terminal(&path)));
    pids
}

/// A sandbox may show its terminal as the console.
fn is_terminal(path: &Path) -> bool {
    let starts = ["/dev/pts/", "/dev/ttys", "/dev/console"];
    path.to_str().is_some_and(|path| starts.iter().any(|start| path.starts_with(start)))
}

/// Whether its terminal holds input that the process has yet to read. False if that cannot be told.
pub fn has_unread_input(pid: i32) -> bool {
    let is_ours = |path: &PathBuf| is_terminal(path) && !path.ends_with("console");
    let Some(path) = standard_input(pid).filter(is_ours) else { return false };
    let flags = libc::O_NOCTTY | libc::O_NONBLOCK;
    let Ok(terminal) = File::options().read(true).custom_flags(flags).open(path) else {
        return false;
    };
    super::pipe::unread_bytes(&terminal) > 0
}

/// Whether the system says that no such process exists, or only its zombie. Being denied an answer is
/// not that.
pub fn is_absent(pid: i32) -> bool {
    (pid > 0 && probe(pid) == Some(libc::ESRCH)) || get(pid).is_some_and(|it| it.zombie)
}

/// Whether the process exists and is another user's.
pub(crate) fn is_foreign(pid: i32) -> bool {
    pid > 0 && probe(pid) == Some(libc::EPERM)
}

/// Whether the group has processes, and all are another user's.
pub(crate) fn is_foreign_group(group: i32) -> bool {
    group > 1 && probe(-group) == Some(libc::EPERM)
}

/// The error with which a signal to `target` would fail.
fn probe(target: i32) -> Option<i32> {
    // SAFETY: signal 0 sends nothing; the call only checks that the target exists.
    let failed = unsafe { libc::kill(target, 0) } != 0;
    if failed { std::io::Error::last_os_error().raw_os_error() } else { None }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::io::Read;
    use std::process::{Child, Command, Stdio};
    use std::time::{SystemTime, UNIX_EPOCH};

    fn own_pid() -> i32 {
        std::process::id() as i32
    }

    /// A shell that has started and waits for its input to end.
    fn waiting_shell() -> Child {
        let mut child = Command::new("/bin/sh")
            .args(["-c", "echo; read line", "two words"])
            .current_dir("/")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        child.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
        child
    }

    #[test]
    fn describes_a_child_until_it_is_gone() {
        let now = || SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_millis() as i64;
        let before = now();
        let mut child = waiting_shell();
        let pid = child.id() as i32;
        let process = get(pid).unwrap();
        assert_eq!(process.parent, own_pid());
        assert!((before - 50..=now() + 50).contains(&process.start.epoch_ms()));
        assert_eq!(argv(pid), ["/bin/sh", "-c", "echo; read line", "two words"]);
        assert_eq!(cwd(pid), Some("/".into()));
        assert!(children(&get(own_pid()).unwrap()).any(|child| child.pid == pid));
        assert_eq!(process.instance().liveness(), Liveness::Alive);
        assert_eq!(Instance { pid, start: process.start.0 - 1 }.liveness(), Liveness::Gone);
        child.wait().unwrap();
        assert_eq!(process.instance().liveness(), Liveness::Gone);
    }

    #[test]
    fn a_zombie_is_gone() {
        let mut child = waiting_shell();
        let instance = get(child.id() as i32).unwrap().instance();
        assert!(!is_absent(instance.pid));
        child.kill().unwrap();
        // SAFETY: zeroes are a valid `siginfo_t`. WNOWAIT leaves the child uncollected.
        let status = unsafe {
            let mut info = std::mem::zeroed();
            libc::waitid(libc::P_PID, child.id(), &mut info, libc::WEXITED | libc::WNOWAIT)
        };
        assert_eq!((status, instance.liveness()), (0, Liveness::Gone));
        assert!(is_absent(instance.pid));
        child.wait().unwrap();
    }

    /// Reads our own environment, since macOS hides that of `/bin/sh`.
    #[test]
    fn reads_an_environment() {
        let own = ProcessEnvironment::of(own_pid()).unwrap();
        assert_eq!(own.get("PATH"), Some(std::env::var_os("PATH").unwrap()));
        let given = ProcessEnvironment(b"PROBE=a=b\0".to_vec());
        assert_eq!((given.get("PROBE"), given.get("PROB")), (Some("a=b".into()), None));
    }

    #[test]
    fn lists_open_files_and_ancestors() {
        let path = std::env::current_exe().unwrap().canonicalize().unwrap();
        let _held = std::fs::File::open(&path).unwrap();
        assert!(open_files(own_pid()).contains(&path));
        assert_eq!(ancestors().next().unwrap().pid, get(own_pid()).unwrap().parent);
    }

    #[test]
    fn a_pid_that_names_no_single_process_proves_nothing() {
        for pid in [0, -1] {
            assert_eq!(Instance { pid, start: 0 }.liveness(), Liveness::Unknown);
            assert_eq!(get(pid), None);
        }
    }
}
