//! Pipes and memory files that another process of ours opens through /proc. Only Linux has them.

use std::fs::File;
use std::io::{self, PipeReader, PipeWriter, Write};
use std::os::fd::{AsFd, AsRawFd};

/// The most bytes that one write puts into an empty pipe whole, even if we are killed.
pub(crate) const ATOMIC_BYTES: usize = 4096;

/// The directory in which another process finds our descriptors, if there is one.
pub(crate) fn descriptor_directory() -> Option<String> {
    if !cfg!(target_os = "linux") {
        return None;
    }
    // Ask /proc for our pid, since it may have been mounted in another PID namespace.
    let pid = std::fs::read_link("/proc/self").ok()?;
    Some(format!("/proc/{}/fd", pid.to_str()?))
}

/// A pipe that can be replaced by an empty one under the same descriptor number.
pub(crate) struct PipeSlot {
    reader: PipeReader,
    writer: Option<PipeWriter>,
}

impl PipeSlot {
    pub(crate) fn new() -> io::Result<PipeSlot> {
        let (reader, writer) = io::pipe()?;
        Ok(PipeSlot { reader, writer: Some(writer) })
    }

    pub(crate) fn number(&self) -> i32 {
        self.reader.as_raw_fd()
    }

    /// Makes a closed slot an open, empty pipe again.
    pub(crate) fn reopen(&mut self) -> io::Result<()> {
        if self.writer.is_some() {
            return Ok(());
        }
        let (reader, writer) = io::pipe()?;
        // SAFETY: both descriptors are ours and open, and the slot's stays open under its number.
        let failed = unsafe {
            libc::dup2(reader.as_raw_fd(), self.number()) < 0
                || libc::fcntl(self.number(), libc::F_SETFD, libc::FD_CLOEXEC) < 0
        };
        if failed {
            return Err(io::Error::last_os_error());
        }
        self.writer = Some(writer);
        Ok(())
    }

    /// Writes at most [`ATOMIC_BYTES`] and closes the write end, so that a reader sees their end.
    pub(crate) fn fill(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.writer.take().ok_or(io::ErrorKind::BrokenPipe)?.write_all(bytes)
    }

    pub(crate) fn close(&mut self) {
        self.writer = None;
    }

    /// Whether what was written is still there.
    pub(crate) fn is_unread(&self) -> bool {
        unread_bytes(&self.reader) > 0
    }
}

/// How much input waits in a pipe or a terminal; 0 if that cannot be told.
pub fn unread_bytes(file: &impl AsFd) -> usize {
    let mut unread: libc::c_int = 0;
    // SAFETY: the descriptor is open, and FIONREAD writes one int to the place that it is given.
    let status = unsafe { libc::ioctl(file.as_fd().as_raw_fd(), libc::FIONREAD, &raw mut unread) };
    if status == 0 { usize::try_from(unread).unwrap_or(0) } else { 0 }
}

/// A file with these bytes that is on no disk, and is gone once nobody has it open.
#[cfg(target_os = "linux")]
pub(crate) fn memory_file(bytes: &[u8]) -> io::Result<File> {
    use std::os::fd::FromRawFd;
    // SAFETY: the name is a static C string.
    let descriptor = unsafe { libc::memfd_create(c"tmt".as_ptr(), libc::MFD_CLOEXEC) };
    if descriptor < 0 {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: the descriptor is new, so nothing else owns it.
    let mut file = unsafe { File::from_raw_fd(descriptor) };
    file.write_all(bytes)?;
    Ok(file)
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn memory_file(_bytes: &[u8]) -> io::Result<File> {
    Err(io::ErrorKind::Unsupported.into())
}
