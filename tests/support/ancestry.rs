//! The program takes a command for an agent's if an agent is among its ancestors. The tests play a
//! person, so where a coding agent has started them, they leave their ancestors before `main`.

use std::io::{Read, Write};
use std::os::unix::process::parent_id;
use std::time::Duration;

use tmt::sys::process_table;

#[used]
#[cfg_attr(target_os = "linux", unsafe(link_section = ".init_array"))]
#[cfg_attr(target_os = "macos", unsafe(link_section = "__DATA,__mod_init_func"))]
static BEFORE_MAIN: extern "C" fn() = leave_agents;

/// Returns in the child of an orphan, which sends the exit status back to the first process. All
/// stay in one process group, so Ctrl-C ends them all.
extern "C" fn leave_agents() {
    if !is_below_agent() {
        return;
    }
    let (mut reader, mut writer) = std::io::pipe().unwrap();
    if let Some(child) = fork() {
        drop(writer);
        wait_for(child);
        let mut status = [1];
        let _ = reader.read_exact(&mut status);
        exit(status[0]);
    }
    let link = std::process::id();
    if fork().is_some() {
        exit(0);
    }
    while parent_id() == link {
        std::thread::sleep(Duration::from_millis(1));
    }
    if let Some(tests) = fork() {
        let _ = writer.write_all(&[wait_for(tests)]);
        exit(0);
    }
}

fn is_below_agent() -> bool {
    let parent = process_table::get(parent_id() as i32);
    let mut above = std::iter::successors(parent, |process| process_table::get(process.parent));
    above.any(|process| tmt::agent::recognise_process(process.pid).is_some())
}

/// The child's id, or `None` in the child.
fn fork() -> Option<i32> {
    // SAFETY: before `main` there is one thread.
    let pid = unsafe { libc::fork() };
    assert!(pid >= 0, "fork: {}", std::io::Error::last_os_error());
    (pid > 0).then_some(pid)
}

fn wait_for(child: i32) -> u8 {
    let mut status = 0;
    // SAFETY: `status` is valid to write to.
    let has_ended = unsafe { libc::waitpid(child, &mut status, 0) } == child;
    if has_ended && libc::WIFEXITED(status) { libc::WEXITSTATUS(status) as u8 } else { 1 }
}

fn exit(status: u8) -> ! {
    // SAFETY: nothing has been buffered yet.
    unsafe { libc::_exit(status.into()) }
}
