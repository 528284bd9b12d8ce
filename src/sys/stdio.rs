//! Writing to stdout and stderr, which someone else may have made non-blocking.

use std::io;
use std::os::fd::{AsRawFd, BorrowedFd};

use super::clock::Deadline;
use super::poll::{self, Watch};

pub(crate) fn write_all(fd: BorrowedFd, mut bytes: &[u8]) -> io::Result<()> {
    while !bytes.is_empty() {
        // SAFETY: the pointer and length describe one live slice.
        let written = unsafe { libc::write(fd.as_raw_fd(), bytes.as_ptr().cast(), bytes.len()) };
        match usize::try_from(written).map_err(|_| io::Error::last_os_error()) {
            Ok(count) => bytes = bytes.get(count..).unwrap_or_default(),
            Err(error) if super::descriptor::is_transient(&error) => {
                if poll::wait(&[Watch::Write(fd)], Deadline::Never)? == poll::Woken::Interrupted {
                    return Err(error);
                }
            }
            Err(error) => return Err(error),
        }
    }
    Ok(())
}
