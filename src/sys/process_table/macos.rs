//! The process table as libproc and sysctl show it.

use super::{MAX_PROCESSES, Process, StartTime};
use libc::{c_char, c_int};
use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

// From <sys/proc_info.h>; the libc crate leaves these out.
const PROC_TTY_ONLY: u32 = 3;
const PROC_PPID_ONLY: u32 = 6;
const PROC_PIDFDVNODEPATHINFO: c_int = 2;
const PROC_FLAG_INEXIT: u32 = 4;
const PROC_FLAG_EXEC: u32 = 0x4000;
/// As the argument of `PROC_PIDTBSDINFO`. Without it a zombie is not found, yet `kill` finds it.
const FIND_ZOMBIES: u64 = 1;

#[repr(C)]
struct VnodeFdInfoWithPath {
    _file_info: [u64; 3],
    vnode: libc::vnode_info_path,
}

/// One fixed-size record about a process.
///
/// # Safety
/// `T` is the plain C structure that the kernel fills for `flavor`.
unsafe fn pid_info<T>(pid: i32, flavor: c_int, argument: u64) -> Option<T> {
    let size = size_of::<T>() as c_int;
    // SAFETY: zeroes are a valid `T`, and the kernel writes at most `size` bytes of it.
    unsafe {
        let mut info: T = std::mem::zeroed();
        (libc::proc_pidinfo(pid, flavor, argument, (&raw mut info).cast(), size) == size)
            .then_some(info)
    }
}

fn until_nul(text: &[c_char]) -> Vec<u8> {
    text.iter().map(|&byte| byte as u8).take_while(|&byte| byte != 0).collect()
}

fn path_of(vnode: &libc::vnode_info_path) -> Option<PathBuf> {
    let path = until_nul(vnode.vip_path.as_flattened());
    (!path.is_empty()).then(|| OsString::from_vec(path).into())
}

pub(super) fn get(pid: i32) -> Option<Process> {
    // SAFETY: PROC_PIDTBSDINFO fills a proc_bsdinfo.
    let info: libc::proc_bsdinfo = unsafe { pid_info(pid, libc::PROC_PIDTBSDINFO, FIND_ZOMBIES) }?;
    let start = info.pbi_start_tvsec.checked_mul(1_000_000)?.checked_add(info.pbi_start_tvusec)?;
    Some(Process {
        pid,
        parent: i32::try_from(info.pbi_ppid).ok()?,
        group: i32::try_from(info.pbi_pgid).ok()?,
        foreground_group: i32::try_from(info.e_tpgid).ok().filter(|&group| group > 0),
        terminal: Some(info.e_tdev).filter(|&device| device != u32::MAX),
        start: StartTime(i64::try_from(start).ok()?),
        name: String::from_utf8_lossy(&until_nul(&info.pbi_comm)).into_owned(),
        zombie: info.pbi_status == libc::SZOMB || info.pbi_flags & PROC_FLAG_INEXIT != 0,
        is_bare_fork: info.pbi_flags & PROC_FLAG_EXEC == 0,
        threaded: false,
    })
}

/// The arguments and the environment, each a run of NUL-ended strings.
fn blocks(pid: i32) -> Option<(Vec<u8>, Vec<u8>)> {
    let mut name = [libc::CTL_KERN, libc::KERN_PROCARGS2, pid];
    // Given too little room the kernel returns the wrong end, so offer the most there can be.
    // SAFETY: sysconf takes no pointer and has no side effect.
    let mut size = usize::try_from(unsafe { libc::sysconf(libc::_SC_ARG_MAX) }).ok()?;
    let mut area = vec![0u8; size];
    // SAFETY: `name` has three elements, and `area` has the `size` bytes that the kernel may write.
    let status = unsafe {
        libc::sysctl(
            name.as_mut_ptr(),
            3,
            area.as_mut_ptr().cast(),
            &mut size,
            std::ptr::null_mut(),
            0,
        )
    };
    if status != 0 {
        return None;
    }
    // The layout: argc, the program's path, padding, the arguments, the environment.
    let (count, rest) = area.get(..size)?.split_first_chunk::<4>()?;
    let count = usize::try_from(i32::from_ne_bytes(*count)).ok()?;
    let strings = rest.split_inclusive(|&byte| byte == 0);
    let mut strings = strings.skip(1).skip_while(|string| *string == [0]);
    let arguments = strings.by_ref().take(count).flatten().copied().collect();
    Some((arguments, strings.flatten().copied().collect()))
}

pub(super) fn argument_block(pid: i32) -> Option<Vec<u8>> {
    blocks(pid).map(|(arguments, _)| arguments)
}

pub(super) fn environment_block(pid: i32) -> Option<Vec<u8>> {
    blocks(pid).map(|(_, environment)| environment)
}

pub fn cwd(pid: i32) -> Option<PathBuf> {
    // SAFETY: PROC_PIDVNODEPATHINFO fills a proc_vnodepathinfo.
    let info: libc::proc_vnodepathinfo = unsafe { pid_info(pid, libc::PROC_PIDVNODEPATHINFO, 0) }?;
    path_of(&info.pvi_cdir)
}

/// The file that a process runs.
pub fn executable(pid: i32) -> Option<PathBuf> {
    let mut path = vec![0u8; libc::PROC_PIDPATHINFO_MAXSIZE as usize];
    // SAFETY: the kernel writes at most the given size, which is that of `path`.
    let length = unsafe { libc::proc_pidpath(pid, path.as_mut_ptr().cast(), path.len() as u32) };
    path.truncate(usize::try_from(length).ok()?);
    (!path.is_empty()).then(|| OsString::from_vec(path).into())
}

pub(super) fn terminal_path(device: u32) -> Option<PathBuf> {
    const MINOR_MASK: u32 = 0xff_ffff;
    Some(format!("/dev/ttys{:03}", device & MINOR_MASK).into())
}

/// The paths of the files that a process holds open.
pub fn open_files(pid: i32) -> Vec<PathBuf> {
    let mut list = vec![libc::proc_fdinfo { proc_fd: 0, proc_fdtype: 0 }; 4096];
    let room = size_of_val(list.as_slice()) as c_int;
    // SAFETY: the kernel writes at most `room` bytes, which is the size of `list`.
    let filled = unsafe {
        libc::proc_pidinfo(pid, libc::PROC_PIDLISTFDS, 0, list.as_mut_ptr().cast(), room)
    };
    list.truncate(usize::try_from(filled).unwrap_or(0) / size_of::<libc::proc_fdinfo>());
    let files = list.iter().filter(|entry| entry.proc_fdtype == libc::PROX_FDTYPE_VNODE as u32);
    files.filter_map(|entry| open_file(pid, entry.proc_fd)).collect()
}

pub(super) fn open_file(pid: i32, fd: c_int) -> Option<PathBuf> {
    let size = size_of::<VnodeFdInfoWithPath>() as c_int;
    // SAFETY: zeroes are valid for this plain structure, and the kernel writes at most `size` bytes.
    let (filled, info) = unsafe {
        let mut info: VnodeFdInfoWithPath = std::mem::zeroed();
        let place = (&raw mut info).cast();
        (libc::proc_pidfdinfo(pid, fd, PROC_PIDFDVNODEPATHINFO, place, size), info)
    };
    if filled == size { path_of(&info.vnode) } else { None }
}

/// Which set of pids this process sees: macOS has only one.
pub fn namespace() -> Option<u64> {
    Some(0)
}

pub(super) fn children(pid: i32, _every_thread: bool) -> Vec<i32> {
    list(PROC_PPID_ONLY, pid as u32)
}

pub(super) fn on_terminal(device: u64) -> Vec<i32> {
    list(PROC_TTY_ONLY, device as u32)
}

pub(super) fn of_user() -> Vec<i32> {
    const PROC_UID_ONLY: u32 = 4;
    list_up_to(PROC_UID_ONLY, crate::sys::files::user_id(), 32 * MAX_PROCESSES)
}

fn list(kind: u32, value: u32) -> Vec<i32> {
    list_up_to(kind, value, MAX_PROCESSES)
}

fn list_up_to(kind: u32, value: u32, most: usize) -> Vec<i32> {
    let mut pids = vec![0i32; most];
    let room = size_of_val(pids.as_slice()) as c_int;
    // SAFETY: the kernel writes at most `room` bytes, which is the size of `pids`.
    let filled = unsafe { libc::proc_listpids(kind, value, pids.as_mut_ptr().cast(), room) };
    pids.truncate(usize::try_from(filled).unwrap_or(0) / size_of::<i32>());
    pids
}

/// A start is counted in microseconds since the epoch.
pub(super) fn epoch_ms(start: StartTime) -> i64 {
    start.0 / 1000
}
