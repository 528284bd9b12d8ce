//! Runs a program on a terminal of its own and relays the bytes, as `script` does.

use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::{FromRawFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::ptr::null_mut;

pub fn run(program: &[String]) -> ! {
    let (mut outer, mut inner) = (0, 0);
    // SAFETY: openpty writes the two descriptors, which nothing else owns; the rest may be null.
    let (mut outer, inner) = unsafe {
        assert_eq!(
            libc::openpty(&raw mut outer, &raw mut inner, null_mut(), null_mut(), null_mut()),
            0
        );
        libc::fcntl(outer, libc::F_SETFD, libc::FD_CLOEXEC);
        (File::from_raw_fd(outer), OwnedFd::from_raw_fd(inner))
    };
    super::enter_raw_mode();
    let mut command = Command::new(&program[0]);
    command.args(&program[1..]).stdin(inner.try_clone().unwrap()).stdout(inner);
    // SAFETY: both calls are safe between fork and exec.
    unsafe {
        command.pre_exec(|| {
            libc::setsid();
            libc::ioctl(0, libc::TIOCSCTTY as _, 0);
            Ok(())
        });
    }
    let mut child = command.spawn().unwrap();
    drop(command);
    let to_program = outer.try_clone().unwrap();
    std::thread::spawn(move || relay(std::io::stdin(), to_program));
    relay(&mut outer, std::io::stdout());
    std::process::exit(child.wait().unwrap().code().unwrap_or(1))
}

fn relay(mut from: impl Read, mut to: impl Write) {
    let mut chunk = [0; 4096];
    while let Ok(count @ 1..) = from.read(&mut chunk) {
        to.write_all(&chunk[..count]).and_then(|()| to.flush()).unwrap();
    }
}
