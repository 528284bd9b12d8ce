//! Whether a process is confined in a way that another is not, as by a sandbox that left no process
//! of its own behind.

/// What confines `pid` and not `outer`, as a noun. What cannot be read is no evidence.
#[cfg(target_os = "linux")]
pub(crate) fn beyond(pid: i32, outer: i32) -> Option<&'static str> {
    use std::fs;

    let link = |pid: i32, name: &str| fs::read_link(format!("/proc/{pid}/{name}")).ok();
    for (name, noun) in [
        ("ns/mnt", "a mount namespace"),
        ("ns/net", "a network namespace"),
        ("ns/pid", "a PID namespace"),
        ("ns/user", "a user namespace"),
        ("root", "a chroot"),
    ] {
        if link(pid, name).zip(link(outer, name)).is_some_and(|(own, outers)| own != outers) {
            return Some(noun);
        }
    }
    let status = |pid: i32| fs::read_to_string(format!("/proc/{pid}/status")).ok();
    let (own, outers) = (status(pid)?, status(outer)?);
    for (key, noun) in [
        ("Uid:", "another user's account"),
        ("Seccomp_filters:", "a seccomp filter"),
        // Landlock shows in no other way.
        ("NoNewPrivs:", "a sandbox that set no_new_privs"),
    ] {
        let is_key = |line: &&str| line.starts_with(key);
        if own.lines().find(is_key) != outers.lines().find(is_key) {
            return Some(noun);
        }
    }
    None
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn beyond(pid: i32, outer: i32) -> Option<&'static str> {
    unsafe extern "C" {
        fn sandbox_check(
            pid: libc::pid_t,
            operation: *const libc::c_char,
            filter: libc::c_int,
            ...
        ) -> libc::c_int;
    }
    // SAFETY: with no operation and no filter, the call only asks whether the process has a sandbox.
    let is_sandboxed = |pid| unsafe { sandbox_check(pid, std::ptr::null(), 0) } == 1;
    (is_sandboxed(pid) && !is_sandboxed(outer)).then_some("a macOS sandbox")
}
