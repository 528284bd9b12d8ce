//! Reading a file or stdin whole, where it may be endless, stalled or not a file at all.

use std::fs::{File, OpenOptions};
use std::io::{self, IsTerminal, Read};
use std::os::fd::AsFd;
use std::os::unix::fs::{FileTypeExt, OpenOptionsExt};
use std::path::Path;

use super::clock::Deadline;
use super::descriptor::{LARGEST_READ, read_some};
use super::poll::{self, Watch, Woken};

#[derive(Debug)]
pub(crate) enum ReadError {
    TooLarge,
    /// A directory, FIFO or device where a file was expected, or a terminal on stdin.
    WrongKind,
    TimedOut,
    Io(io::Error),
}

impl From<io::Error> for ReadError {
    fn from(error: io::Error) -> ReadError {
        ReadError::Io(error)
    }
}

impl ReadError {
    pub(crate) fn is_missing(&self) -> bool {
        use io::ErrorKind::{NotADirectory, NotFound};
        matches!(self, ReadError::Io(error) if matches!(error.kind(), NotFound | NotADirectory))
    }
}

impl std::fmt::Display for ReadError {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            ReadError::TooLarge => f.write_str("it is too large"),
            ReadError::WrongKind => f.write_str("it is not a regular file"),
            ReadError::TimedOut => f.write_str("it did not end in time"),
            ReadError::Io(error) => error.fmt(f),
        }
    }
}

/// Opens a regular file. A FIFO is refused without waiting for its writer.
pub(crate) fn open_regular(path: &Path) -> Result<File, ReadError> {
    open_with_length(path).map(|(file, _)| file)
}

fn open_with_length(path: &Path) -> Result<(File, u64), ReadError> {
    let flags = libc::O_NONBLOCK | libc::O_NOCTTY;
    let file = OpenOptions::new().read(true).custom_flags(flags).open(path)?;
    let metadata = file.metadata()?;
    if metadata.is_file() { Ok((file, metadata.len())) } else { Err(ReadError::WrongKind) }
}

pub(crate) fn read_file(path: &Path, limit: usize) -> Result<Vec<u8>, ReadError> {
    let (file, length) = open_with_length(path)?;
    let length = usize::try_from(length).ok().filter(|size| *size <= limit);
    let mut bytes = Vec::with_capacity(length.ok_or(ReadError::TooLarge)? + 1);
    file.take(limit as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > limit { Err(ReadError::TooLarge) } else { Ok(bytes) }
}

pub(crate) fn stdin_is_pipe() -> bool {
    let stdin = io::stdin().as_fd().try_clone_to_owned();
    stdin
        .and_then(|metadata| File::from(metadata).metadata())
        .is_ok_and(|metadata| metadata.file_type().is_fifo())
}

pub(crate) fn read_stdin(limit: usize, deadline: Deadline) -> Result<Vec<u8>, ReadError> {
    if io::stdin().is_terminal() {
        return Err(ReadError::WrongKind);
    }
    // Unbuffered, so that `poll` knows of everything not yet read.
    let stdin = File::from(io::stdin().as_fd().try_clone_to_owned()?);
    let mut bytes = Vec::new();
    while bytes.len() <= limit {
        match poll::wait(&[Watch::Read(stdin.as_fd())], deadline)? {
            Woken::Ready(_) if !deadline.has_passed() => {}
            Woken::Interrupted => return Err(ReadError::Io(io::ErrorKind::Interrupted.into())),
            _ => return Err(ReadError::TimedOut),
        }
        // Doubling would ask for twice the limit, only to find that the input is over it.
        if bytes.len() > limit / 4 {
            bytes.reserve_exact(limit + LARGEST_READ - bytes.len());
        }
        if !read_some(&stdin, &mut bytes)? {
            return Ok(bytes);
        }
    }
    Err(ReadError::TooLarge)
}
