//! The process table as /proc shows it.

use super::{Process, StartTime};
use crate::sys::clock;
use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

const PF_FORKNOEXEC: u32 = 0x40;

/// Room for a usual environment, so that one read takes it all.
const USUAL_BYTES: usize = 8192;

/// `fs::read` would first ask for a size, which /proc does not know.
fn read(path: &str) -> Option<Vec<u8>> {
    let mut bytes = Vec::with_capacity(USUAL_BYTES);
    File::open(path).ok()?.take(u64::MAX).read_to_end(&mut bytes).ok()?;
    Some(bytes)
}

pub(super) fn get(pid: i32) -> Option<Process> {
    // One read gives the whole line, and the fields that matter are in its first few hundred bytes.
    let mut stat = [0; 1024];
    let length = File::open(format!("/proc/{pid}/stat")).ok()?.read(&mut stat).ok()?;
    parse_stat(pid, &String::from_utf8_lossy(stat.get(..length)?))
}

fn parse_stat(pid: i32, stat: &str) -> Option<Process> {
    // The name may itself hold spaces and parentheses.
    let (name, rest) = stat.split_once('(')?.1.rsplit_once(')')?;
    let fields: Vec<&str> = rest.split_ascii_whitespace().take(20).collect();
    let field = |number: usize| fields.get(number - 3).copied(); // Numbered as in proc(5).
    // A process that is being reaped shows no threads, and no parent or terminal either.
    let threaded = field(20).filter(|&threads| threads != "0")? != "1";
    Some(Process {
        pid,
        parent: field(4)?.parse().ok()?,
        group: field(5)?.parse().ok()?,
        foreground_group: field(8)?.parse().ok().filter(|&group| group > 0),
        terminal: field(7)?.parse().ok().filter(|&device| device != 0),
        start: StartTime(field(22)?.parse().ok()?),
        name: name.to_owned(),
        // A process whose first thread has ended shows as a zombie while the others run.
        zombie: matches!(field(3)?, "Z" | "X") && !threaded,
        is_bare_fork: field(9)?.parse::<u32>().ok()? & PF_FORKNOEXEC != 0,
        threaded,
    })
}

pub(super) fn argument_block(pid: i32) -> Option<Vec<u8>> {
    read(&format!("/proc/{pid}/cmdline"))
}

pub(super) fn environment_block(pid: i32) -> Option<Vec<u8>> {
    read(&format!("/proc/{pid}/environ"))
}

pub fn cwd(pid: i32) -> Option<PathBuf> {
    fs::read_link(format!("/proc/{pid}/cwd")).ok()
}

/// The file that a process runs.
pub fn executable(pid: i32) -> Option<PathBuf> {
    fs::read_link(format!("/proc/{pid}/exe")).ok()
}

pub(super) fn terminal_path(device: u32) -> Option<PathBuf> {
    const PTY_MAJOR: u32 = 136;
    let (major, minor) = (libc::major(device.into()), libc::minor(device.into()));
    (major == PTY_MAJOR).then(|| format!("/dev/pts/{minor}").into())
}

/// The paths of the files that a process holds open.
pub fn open_files(pid: i32) -> Vec<PathBuf> {
    let entries = fs::read_dir(format!("/proc/{pid}/fd")).into_iter().flatten().flatten();
    let targets = entries.filter_map(|entry| fs::read_link(entry.path()).ok());
    targets.filter(|target| target.is_absolute()).collect()
}

pub(super) fn open_file(pid: i32, fd: i32) -> Option<PathBuf> {
    fs::read_link(format!("/proc/{pid}/fd/{fd}")).ok()
}

/// Which set of pids this process sees. A sandbox has its own; `None` if that cannot be told.
pub fn namespace() -> Option<u64> {
    fs::metadata("/proc/self/ns/pid").ok().map(|namespace| namespace.ino())
}

pub(super) fn children(pid: i32, every_thread: bool) -> Vec<i32> {
    let threads = if every_thread { numbers_in(&format!("/proc/{pid}/task")) } else { vec![pid] };
    let mut children = Vec::new();
    for thread in threads {
        match read(&format!("/proc/{pid}/task/{thread}/children")) {
            Some(list) => {
                let list = String::from_utf8_lossy(&list);
                children.extend(list.split(' ').filter_map(|child| child.parse::<i32>().ok()));
            }
            None if !Path::new("/proc/thread-self/children").exists() => return scan_for(pid),
            None => {}
        }
    }
    children
}

/// The slow way to a process's children, for kernels built without the list.
fn scan_for(parent: i32) -> Vec<i32> {
    let mut pids = numbers_in("/proc");
    pids.retain(|&pid| get(pid).is_some_and(|process| process.parent == parent));
    pids
}

pub(super) fn on_terminal(device: u64) -> Vec<i32> {
    let terminal_of = |pid: i32| {
        let stat = read(&format!("/proc/{pid}/stat"))?;
        let after_name = str::from_utf8(stat.rsplit(|&byte| byte == b')').next()?).ok()?;
        after_name.split_ascii_whitespace().nth(4)?.parse::<u64>().ok()
    };
    numbers_in("/proc").into_iter().filter(|&pid| terminal_of(pid) == Some(device)).collect()
}

/// Our user's processes. The list has other users' too, but their files cannot be read.
pub(super) fn of_user() -> Vec<i32> {
    numbers_in("/proc")
}

fn numbers_in(directory: &str) -> Vec<i32> {
    let entries = fs::read_dir(directory).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
}

/// A start is counted in clock ticks since boot.
pub(super) fn epoch_ms(start: StartTime) -> i64 {
    // SAFETY: sysconf takes no pointer and has no side effect.
    let ticks_a_second = unsafe { libc::sysconf(libc::_SC_CLK_TCK) }.max(1);
    let since_boot = i128::from(start.0) * 1000 / i128::from(ticks_a_second);
    let boot = i128::from(clock::now_ms() - clock::uptime_ms());
    i64::try_from(boot + since_boot).unwrap_or(i64::MAX)
}

#[cfg(test)]
mod tests {
    use super::*;

    const STAT: &str = "7 (a) S (b) R 3 7 3 34816 9 0 0 0 0 0 0 0 0 0 20 0 11 0 45144 1 2";

    #[test]
    fn a_name_cannot_forge_the_fields_after_it() {
        let process = parse_stat(7, STAT).unwrap();
        assert_eq!((process.name.as_str(), process.parent, process.group), ("a) S (b", 3, 7));
        assert_eq!((process.foreground_group, process.start), (Some(9), StartTime(45144)));
    }

    #[test]
    fn a_line_cut_before_the_start_time_is_no_process() {
        for end in 0..STAT.find("45144").unwrap() {
            assert_eq!(parse_stat(7, &STAT[..end]), None);
        }
    }

    #[test]
    fn a_process_is_a_zombie_with_its_last_thread_and_none_while_it_is_reaped() {
        let is_zombie = |state: &str, threads: u32| {
            let stat = format!("7 (a) {state} 0 -1 -1 0 -1 0 0 0 0 0 0 0 0 0 20 0 {threads} 0 9");
            parse_stat(7, &stat).map(|process| process.zombie)
        };
        assert_eq!([is_zombie("Z", 2), is_zombie("Z", 1)], [Some(false), Some(true)]);
        assert_eq!(["R", "Z", "X"].map(|state| is_zombie(state, 0)), [None; 3]);
    }

    #[test]
    fn scanning_finds_a_child_too() {
        let me = get(std::process::id() as i32).unwrap();
        assert!(scan_for(me.parent).contains(&me.pid));
    }
}
