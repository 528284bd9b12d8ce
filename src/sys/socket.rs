//! Writing to another local program's Unix socket, without ever blocking past a deadline.

use std::io::{self, Write};
use std::os::fd::{AsFd, AsRawFd, FromRawFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::path::Path;

use super::clock::Deadline;
use super::descriptor::is_transient;
use super::poll::{self, Watch};

/// Fails at once where the listener's backlog is full; the standard library would wait for good.
pub(crate) fn connect(path: &Path) -> io::Result<UnixStream> {
    // SAFETY: zeroes are a valid `sockaddr_un`.
    let mut address: libc::sockaddr_un = unsafe { std::mem::zeroed() };
    let name = path.as_os_str().as_bytes();
    if name.len() >= address.sun_path.len() {
        return Err(io::ErrorKind::InvalidFilename.into());
    }
    address.sun_family = libc::AF_UNIX as _;
    address.sun_path.iter_mut().zip(name).for_each(|(slot, byte)| *slot = *byte as _);
    // SAFETY: the call takes no pointers, and nothing else owns the descriptor that it returns.
    let stream = match unsafe { libc::socket(libc::AF_UNIX, libc::SOCK_STREAM, 0) } {
        -1 => return Err(io::Error::last_os_error()),
        // SAFETY: as above.
        fd => unsafe { UnixStream::from_raw_fd(fd) },
    };
    stream.set_nonblocking(true)?;
    let size = size_of_val(&address) as libc::socklen_t;
    // SAFETY: the pointer and size describe the address, which outlives the call.
    match unsafe { libc::connect(stream.as_raw_fd(), (&raw const address).cast(), size) } {
        0 => Ok(stream),
        _ => Err(io::Error::last_os_error()),
    }
}

pub(crate) fn write_all(
    mut stream: &UnixStream,
    mut bytes: &[u8],
    deadline: Deadline,
) -> io::Result<()> {
    while !bytes.is_empty() {
        if poll::wait_through_signals(&[Watch::Write(stream.as_fd())], deadline)?.is_none() {
            return Err(io::ErrorKind::TimedOut.into());
        }
        match stream.write(bytes) {
            Ok(count) => bytes = bytes.get(count..).unwrap_or_default(),
            Err(error) if is_transient(&error) => {}
            Err(error) => return Err(error),
        }
    }
    Ok(())
}
