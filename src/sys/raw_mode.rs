//! The terminal in raw mode, put back as it was however the program ends.

use std::fs::File;
use std::io::{self, PipeReader, Read};
use std::os::fd::{AsFd, BorrowedFd, IntoRawFd};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicI32, Ordering::SeqCst};

use super::{descriptor, poll, signals};

/// Signals that end the program and that no wait catches.
const FATAL: [libc::c_int; 8] = [
    libc::SIGQUIT,
    libc::SIGABRT,
    libc::SIGILL,
    libc::SIGFPE,
    libc::SIGUSR1,
    libc::SIGUSR2,
    libc::SIGXCPU,
    libc::SIGXFSZ,
];

/// The settings that we found, and the sequence that undoes our modes.
static ORIGINAL: OnceLock<(libc::termios, &'static str)> = OnceLock::new();
static IS_RAW: AtomicBool = AtomicBool::new(false);
static NOTES: AtomicI32 = AtomicI32::new(-1);
static NOTED: AtomicI32 = AtomicI32::new(0);

/// Escape sequences that switch the terminal's modes on, and off again.
#[derive(Clone, Copy)]
pub(crate) struct Modes {
    pub(crate) on: &'static str,
    pub(crate) off: &'static str,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Size {
    pub(crate) columns: usize,
    pub(crate) rows: usize,
}

/// The terminal's signals that have arrived since the last check.
pub(crate) struct Changes {
    pub(crate) resized: bool,
    pub(crate) asked_to_stop: bool,
    /// The job was suspended and continued, so another program had the terminal meanwhile.
    pub(crate) continued: bool,
}

pub(crate) struct Terminal {
    keyboard: File,
    notes: PipeReader,
    modes: Modes,
}

/// A terminal that does not know its size is taken to be 80 by 24.
pub(crate) fn stdout_size() -> Size {
    // SAFETY: zeroes are a valid `winsize`, which is what this request fills in.
    let size = unsafe {
        let mut size: libc::winsize = std::mem::zeroed();
        libc::ioctl(libc::STDOUT_FILENO, libc::TIOCGWINSZ, &mut size);
        size
    };
    let or = |count: u16, usual| if count == 0 { usual } else { usize::from(count) };
    Size { columns: or(size.ws_col, 80), rows: or(size.ws_row, 24) }
}

impl Terminal {
    /// Takes over stdin and stdout. SIGINT, SIGTERM and SIGHUP end waits from now on.
    pub(crate) fn open(modes: Modes) -> io::Result<Terminal> {
        // SAFETY: zeroes are a valid `termios`, which outlives the call that fills it in.
        let (status, found) = unsafe {
            let mut found: libc::termios = std::mem::zeroed();
            (libc::tcgetattr(libc::STDIN_FILENO, &mut found), found)
        };
        check(status)?;
        ORIGINAL.get_or_init(|| (found, modes.off));
        let (notes, writer) = io::pipe()?;
        NOTES.store(writer.into_raw_fd(), SeqCst);
        signals::catch();
        for signal in [libc::SIGWINCH, libc::SIGTSTP, libc::SIGCONT] {
            signals::handle(signal, note as *const () as libc::sighandler_t);
        }
        for signal in FATAL {
            signals::handle(signal, die as *const () as libc::sighandler_t);
        }
        let report = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            abandon();
            report(panic);
        }));
        descriptor::set_nonblocking(notes.as_fd());
        let keyboard = io::stdin().as_fd().try_clone_to_owned()?.into();
        let terminal = Terminal { keyboard, notes, modes };
        terminal.make_raw()?;
        Ok(terminal)
    }

    pub(crate) fn make_raw(&self) -> io::Result<()> {
        let Some(&(mut raw, _)) = ORIGINAL.get() else { return Ok(()) };
        IS_RAW.store(true, SeqCst);
        // SAFETY: `raw` is a valid `termios`, and outlives both calls.
        check(unsafe {
            libc::cfmakeraw(&mut raw);
            libc::tcsetattr(libc::STDIN_FILENO, libc::TCSANOW, &raw)
        })?;
        self.write(self.modes.on)
    }

    /// Stops our job as Ctrl-Z does, and returns, no longer raw, when it is continued.
    pub(crate) fn suspend(&self) {
        restore();
        let ours = signals::handle(libc::SIGTSTP, libc::SIG_DFL);
        // SAFETY: `kill` takes only numbers.
        unsafe { libc::kill(0, libc::SIGTSTP) };
        signals::handle(libc::SIGTSTP, ours);
        self.changes();
    }

    pub(crate) fn size(&self) -> Size {
        stdout_size()
    }

    pub(crate) fn keyboard(&self) -> BorrowedFd<'_> {
        self.keyboard.as_fd()
    }

    /// What was typed, once `poll` has said that there is some; `None` if the terminal is gone.
    pub(crate) fn read(&self) -> Option<Vec<u8>> {
        let mut bytes = Vec::new();
        descriptor::read_some(&self.keyboard, &mut bytes).ok()?.then_some(bytes)
    }

    pub(crate) fn write(&self, text: &str) -> io::Result<()> {
        poll::write_all(io::stdout().as_fd(), text.as_bytes())
    }

    /// Readable when [`Terminal::changes`] has something to say.
    pub(crate) fn signals(&self) -> BorrowedFd<'_> {
        self.notes.as_fd()
    }

    pub(crate) fn changes(&self) -> Changes {
        let _ = (&self.notes).read(&mut [0; 16]);
        let noted = NOTED.swap(0, SeqCst);
        let has = |signal| noted & bit(signal) != 0;
        Changes {
            resized: has(libc::SIGWINCH),
            asked_to_stop: has(libc::SIGTSTP),
            continued: has(libc::SIGCONT),
        }
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        restore();
        NOTES.store(-1, SeqCst);
    }
}

/// Safe inside a signal handler.
fn restore() {
    let (Some((original, off)), true) = (ORIGINAL.get(), IS_RAW.swap(false, SeqCst)) else {
        return;
    };
    // SAFETY: both calls are async-signal-safe, and read only static data.
    unsafe {
        libc::write(libc::STDOUT_FILENO, off.as_ptr().cast(), off.len());
        libc::tcsetattr(libc::STDIN_FILENO, libc::TCSANOW, original);
    }
}

/// Restores the terminal at a fatal signal, and moves the cursor below what is on the screen.
fn abandon() {
    const NEW_ROW: &str = "\x1b[999B\r\n";
    if IS_RAW.load(SeqCst) {
        // SAFETY: `write` is async-signal-safe, and reads a static string.
        unsafe { libc::write(libc::STDOUT_FILENO, NEW_ROW.as_ptr().cast(), NEW_ROW.len()) };
    }
    restore();
}

fn bit(signal: libc::c_int) -> i32 {
    1 << (signal & 31)
}

extern "C" fn note(signal: libc::c_int) {
    let fd = NOTES.load(SeqCst);
    // Only the first of a batch writes, so the pipe cannot fill and `errno` is not disturbed.
    if fd >= 0 && NOTED.fetch_or(bit(signal), SeqCst) == 0 {
        // SAFETY: `write` is async-signal-safe, and reads one byte of a static string.
        unsafe { libc::write(fd, c"!".as_ptr().cast(), 1) };
    }
}

extern "C" fn die(signal: libc::c_int) {
    abandon();
    signals::handle(signal, libc::SIG_DFL);
    // SAFETY: `raise` is async-signal-safe. The signal arrives when this handler returns.
    unsafe { libc::raise(signal) };
}

fn check(status: libc::c_int) -> io::Result<()> {
    if status == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}
