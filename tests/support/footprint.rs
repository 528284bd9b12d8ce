//! What a command costs in memory and reading, on Linux.
//!
//! `getrusage` would count its parent's size at the fork, and its children's. So its stdout is a
//! full pipe, which stops it at its output while the kernel's own figures for it are read.

use std::io::Write;
use std::os::fd::{AsFd, AsRawFd};
use std::process::{Command, Stdio};

#[cfg(target_os = "linux")]
const WRITE: Option<libc::c_long> = Some(libc::SYS_write);
#[cfg(not(target_os = "linux"))]
const WRITE: Option<libc::c_long> = None;

#[derive(Clone, Copy, Debug)]
pub struct Footprint {
    pub peak_mb: f64,
    /// By it and its finished children, from files and pipes.
    pub read_kb: f64,
}

impl Footprint {
    /// Up to its first output, where it is killed. `None` where the system does not tell.
    pub fn of(command: &mut Command) -> Option<Footprint> {
        let writing_to_stdout = format!("{} 0x1 ", WRITE?);
        let (_unread, mut pipe) = std::io::pipe().unwrap();
        tmt::sys::descriptor::set_nonblocking(pipe.as_fd());
        while pipe.write(&[0; 4096]).is_ok() {}
        // SAFETY: the descriptor is open, and this only clears its flags.
        unsafe { libc::fcntl(pipe.as_raw_fd(), libc::F_SETFL, 0) };

        let mut child = command.stdout(pipe).stderr(Stdio::null()).spawn().unwrap();
        let pid = child.id();
        super::until("the command has its output ready", || {
            assert!(child.try_wait().unwrap().is_none(), "{command:?} printed nothing");
            proc_file(pid, "syscall").is_none_or(|call| call.starts_with(&writing_to_stdout))
        });
        let number = |file, key| proc_value(pid, file, key)?.parse::<f64>().ok();
        let figures = proc_file(pid, "syscall").and(number("status", "VmHWM:"));
        let figures = figures.zip(number("io", "rchar:"));
        child.kill().and_then(|()| child.wait()).unwrap();
        figures.map(|(peak, read)| Footprint { peak_mb: peak * 1024.0 / 1e6, read_kb: read / 1e3 })
    }
}

/// The word after a key in one of a process's files under `/proc`.
pub fn proc_value(pid: u32, file: &str, key: &str) -> Option<String> {
    let text = proc_file(pid, file)?;
    let rest = text.lines().find_map(|line| line.strip_prefix(key))?;
    rest.split_whitespace().next().map(String::from)
}

fn proc_file(pid: u32, name: &str) -> Option<String> {
    std::fs::read_to_string(format!("/proc/{pid}/{name}")).ok()
}
