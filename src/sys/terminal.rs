//! The modes of another program's terminal, which tell how that program reads its input.

use std::fs::File;
use std::os::fd::AsRawFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InputMode {
    /// Whole lines, echoed: how a shell leaves the terminal for a command.
    Lines,
    /// Whole lines, not echoed: how a password is read.
    HiddenLines,
    /// Each key as it is pressed: a line editor, a full-screen program or a relay such as ssh.
    Keys,
}

impl InputMode {
    pub(crate) fn words(self) -> &'static str {
        match self {
            InputMode::Lines => "lines",
            InputMode::HiddenLines => "lines without echo",
            InputMode::Keys => "keys",
        }
    }
}

/// `None` if the device cannot be opened, as when it is another user's.
pub(crate) fn input_mode(device: &Path) -> Option<InputMode> {
    let terminal = open(device)?;
    // SAFETY: zeroes are a valid termios, the descriptor is open, and tcgetattr fills one termios.
    let (status, modes) = unsafe {
        let mut modes: libc::termios = std::mem::zeroed();
        (libc::tcgetattr(terminal.as_raw_fd(), &raw mut modes), modes)
    };
    if status != 0 {
        return None;
    }
    Some(match (modes.c_lflag & libc::ICANON != 0, modes.c_lflag & libc::ECHO != 0) {
        (true, true) => InputMode::Lines,
        (true, false) => InputMode::HiddenLines,
        (false, _) => InputMode::Keys,
    })
}

/// Whether the terminal holds unread input; false if that cannot be told. In line mode, an
/// unfinished line does not count.
pub(crate) fn has_unread_input(device: &Path) -> bool {
    open(device).is_some_and(|terminal| super::pipe::unread_bytes(&terminal) > 0)
}

pub(crate) fn discard_input(device: &Path) {
    if let Some(terminal) = open(device) {
        // SAFETY: the descriptor is open until the call has returned.
        unsafe { libc::tcflush(terminal.as_raw_fd(), libc::TCIFLUSH) };
    }
}

fn open(device: &Path) -> Option<File> {
    File::options().read(true).custom_flags(libc::O_NOCTTY | libc::O_NONBLOCK).open(device).ok()
}
