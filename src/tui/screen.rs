//! The terminal while a view has it: raw mode, keys, resizing and job control.

use std::io::{self, IsTerminal};
use std::os::fd::BorrowedFd;

use super::keys::{Key, KeyDecoder};
use super::painter::{Painter, Picture};
use crate::error::{Code, Error, Result};
use crate::output::is_colourful;
use crate::sys::clock::Deadline;
use crate::sys::poll::{self, Watch, Woken};
use crate::sys::raw_mode::{Modes, Size, Terminal};
use crate::sys::signals;

pub const TERMINAL_REQUIRED: Code = Code::failure("TERMINAL_REQUIRED");

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ScreenMode {
    /// The alternate screen, which leaves nothing behind.
    Fullscreen,
    /// The main screen, with the terminal's own scrollback.
    Inline,
}

/// What ended a [`LiveScreen::wait`]. After any but `Interrupted`, the view draws again.
pub enum TerminalEvent {
    Keys(Vec<Key>),
    /// The size may have changed, or another program had the terminal.
    Redraw,
    /// The view's own descriptor is readable.
    Ready,
    TimedOut,
    /// SIGINT, SIGTERM or SIGHUP came; `signals::caught` says which.
    Interrupted,
}

pub struct LiveScreen {
    terminal: Terminal,
    mode: ScreenMode,
    painter: Painter,
    decoder: KeyDecoder,
    /// When to stop waiting for the rest of an escape sequence.
    sequence_deadline: Deadline,
    /// The last frame's `kept_rows`. `None` while nothing of ours is on the screen.
    kept_rows: Option<usize>,
}

/// Whether stdin and stdout are a terminal that can move its cursor.
pub fn is_available() -> bool {
    let is_dumb = std::env::var_os("TERM").is_some_and(|term| term == "dumb");
    io::stdin().is_terminal() && io::stdout().is_terminal() && !is_dumb
}

impl ScreenMode {
    /// The sequences that enter and leave this mode. Both modes turn bracketed paste on and
    /// wrapping off.
    fn sequences(self) -> Modes {
        match self {
            ScreenMode::Fullscreen => Modes {
                on: "\x1b[?1049h\x1b[?2004h\x1b[?7l",
                off: "\x1b[m\x1b[?2004l\x1b[?7h\x1b[?25h\x1b[?1049l",
            },
            ScreenMode::Inline => {
                Modes { on: "\x1b[?2004h\x1b[?7l", off: "\x1b[m\x1b[?2004l\x1b[?7h\x1b[?25h\r" }
            }
        }
    }
}

impl LiveScreen {
    /// A paste of more than `paste_limit` bytes comes as [`Key::OversizedPaste`].
    pub(crate) fn open(mode: ScreenMode, paste_limit: usize) -> Result<LiveScreen> {
        let terminal = Terminal::open(mode.sequences()).map_err(lost)?;
        let mut screen = LiveScreen {
            painter: Painter::new(terminal.size(), is_colourful(io::stdout())),
            terminal,
            mode,
            decoder: KeyDecoder::new(paste_limit),
            sequence_deadline: Deadline::Never,
            kept_rows: None,
        };
        screen.claim()?;
        Ok(screen)
    }

    pub(crate) fn size(&self) -> Size {
        self.painter.size()
    }

    /// Writes nothing if the frame is the same as the last.
    pub(crate) fn draw(&mut self, mut frame: Picture) -> Result<()> {
        if self.mode == ScreenMode::Fullscreen {
            frame.scrollback.clear();
        }
        self.kept_rows = Some(frame.kept_rows);
        self.terminal.write(&self.painter.paint(frame)).map_err(lost)
    }

    /// Waits for the user, a signal, the deadline, or `also`, such as a doorbell's descriptor.
    pub(crate) fn wait(
        &mut self,
        also: Option<BorrowedFd>,
        deadline: Deadline,
    ) -> Result<TerminalEvent> {
        if signals::caught().is_some() {
            return Ok(TerminalEvent::Interrupted);
        }
        let mut watches = vec![self.terminal.signals(), self.terminal.keyboard()];
        watches.extend(also);
        let watches: Vec<Watch> = watches.into_iter().map(Watch::Read).collect();
        let woken = poll::wait(&watches, deadline.min(self.sequence_deadline)).map_err(lost)?;
        let keys = match woken {
            Woken::Interrupted => return Ok(TerminalEvent::Interrupted),
            Woken::Ready(0) => return self.handle_signals(),
            Woken::Ready(1) => match self.terminal.read() {
                Some(bytes) => self.decoder.feed(&bytes),
                None => return Err(lost(io::ErrorKind::UnexpectedEof.into())),
            },
            _ if self.sequence_deadline.has_passed() => Vec::from_iter(self.decoder.give_up()),
            Woken::Ready(_) => return Ok(TerminalEvent::Ready),
            Woken::TimedOut => return Ok(TerminalEvent::TimedOut),
        };
        self.sequence_deadline = self.decoder.patience().map_or(Deadline::Never, Deadline::after);
        if keys.contains(&Key::Control('l')) {
            self.painter.reset(self.terminal.size());
        }
        if keys.contains(&Key::Control('z')) && !self.suspend()? {
            return Ok(TerminalEvent::Interrupted);
        }
        Ok(TerminalEvent::Keys(keys))
    }

    fn handle_signals(&mut self) -> Result<TerminalEvent> {
        let changes = self.terminal.changes();
        if changes.asked_to_stop {
            return Ok(if self.suspend()? {
                TerminalEvent::Redraw
            } else {
                TerminalEvent::Interrupted
            });
        }
        if changes.continued {
            self.terminal.make_raw().map_err(lost)?;
        }
        if changes.resized || changes.continued {
            self.painter.reset(self.terminal.size());
        }
        Ok(TerminalEvent::Redraw)
    }

    /// Suspends the job, as for Ctrl-Z. False if it was continued only to be ended: it may then be
    /// in the background, and must leave the terminal alone.
    fn suspend(&mut self) -> Result<bool> {
        self.release().map_err(lost)?;
        self.terminal.suspend();
        if signals::caught().is_some() {
            return Ok(false);
        }
        self.terminal.make_raw().map_err(lost)?;
        self.claim()?;
        Ok(true)
    }

    /// Scrolls away what the shell left on the main screen, so that it is not painted over.
    fn claim(&mut self) -> Result<()> {
        let size = self.terminal.size();
        self.painter.reset(size);
        if self.mode == ScreenMode::Inline {
            self.terminal.write(&"\n".repeat(size.rows - 1)).map_err(lost)?;
        }
        Ok(())
    }

    /// Erases the rows that are not kept, and leaves the cursor where the shell should go on.
    fn release(&mut self) -> io::Result<()> {
        match self.kept_rows.take() {
            Some(kept) => self.terminal.write(&format!("\x1b[{}H\x1b[J", kept + 1)),
            None => Ok(()),
        }
    }
}

impl Drop for LiveScreen {
    fn drop(&mut self) {
        let _ = self.release();
    }
}

fn lost(error: io::Error) -> Error {
    TERMINAL_REQUIRED.error(format!("Cannot use the terminal: {error}. Run the command again."))
}
