//! From a terminal device to the processes on it, for a multiplexer that names only the device.

use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::Path;

use super::process_table::{self, Process};

/// The oldest process of ours that has this terminal, from which the others on it descend.
pub fn first_process(device: &Path) -> Option<Process> {
    let device = device.metadata().ok().filter(|it| it.file_type().is_char_device())?;
    let processes = pids_on(device.rdev()).into_iter().filter_map(process_table::get);
    processes.filter(|it| !it.zombie).min_by_key(|it| (it.start, it.pid))
}

#[cfg(not(target_os = "macos"))]
fn pids_on(device: u64) -> Vec<i32> {
    let terminal_of = |pid: &i32| {
        let stat = std::fs::read(format!("/proc/{pid}/stat")).ok()?;
        let after_name = str::from_utf8(stat.rsplit(|&byte| byte == b')').next()?).ok()?;
        after_name.split_ascii_whitespace().nth(4)?.parse::<u64>().ok()
    };
    let entries = std::fs::read_dir("/proc").into_iter().flatten().flatten();
    let pids = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    pids.filter(|pid| terminal_of(pid) == Some(device)).collect()
}

#[cfg(target_os = "macos")]
fn pids_on(device: u64) -> Vec<i32> {
    // From <sys/proc_info.h>; the libc crate leaves it out.
    const PROC_TTY_ONLY: u32 = 3;
    let mut pids = vec![0i32; 1024];
    let (place, room) = (pids.as_mut_ptr().cast(), size_of_val(pids.as_slice()) as libc::c_int);
    // SAFETY: the kernel writes at most `room` bytes, which is the size of `pids`.
    let filled = unsafe { libc::proc_listpids(PROC_TTY_ONLY, device as u32, place, room) };
    pids.truncate(usize::try_from(filled).unwrap_or(0) / size_of::<i32>());
    pids
}
