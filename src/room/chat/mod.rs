//! The operator's console: a room's events above a status bar and a line editor.
//!
//! One `poll` waits on the keyboard, the terminal's signals and the room's doorbell. Bytes become
//! [`keys`], which the [`console`] applies to the [`editor`] or sends; the [`feed`] reads events
//! into the [`transcript`]; and the [`screen`] paints whatever changed.

mod commands;
mod company;
mod completion;
mod console;
pub mod editor;
mod entry;
mod feed;
mod images;
pub mod keys;
pub mod line;
mod listings;
pub mod mentions;
mod screen;
pub mod slash;
mod stop;
pub mod transcript;

use std::io::{self, IsTerminal};

use super::address::PaneOf;
use super::{Locator, policy};
use crate::error::{Code, Error, Result};
use crate::output::is_colourful;
use crate::store::Store;
use crate::sys::clock::Deadline;
use crate::sys::poll::{self, Watch, Woken};
use crate::sys::raw_mode::Terminal;
use crate::sys::signals;
pub use company::PaneNames;
use console::{Console, Flow};
use keys::{Decoder, Key};
use screen::Screen;

pub const TERMINAL_REQUIRED: Code = Code::failure("TERMINAL_REQUIRED");

pub struct Options {
    pub history: usize,
    pub detailed: bool,
    pub fullscreen: bool,
    pub pane_of: PaneOf,
    pub pane_names: PaneNames,
}

/// Runs until the operator leaves or a signal comes. `unsent` gets the draft, however it ends.
pub fn run(store: &Store, locator: Locator, options: Options, unsent: &mut String) -> Result<()> {
    let is_dumb = std::env::var_os("TERM").is_some_and(|it| it == "dumb");
    if !io::stdin().is_terminal() || !io::stdout().is_terminal() || is_dumb {
        let program = &locator.program;
        return Err(TERMINAL_REQUIRED.error(format!(
            "The console needs a terminal that can move its cursor, on both stdin and stdout. \
             From a script, use `{program} msg send` and `{program} events --follow`."
        )));
    }
    // From before joining, so that no signal leaves a member behind.
    signals::catch();
    let fullscreen = options.fullscreen;
    let mut console = Console::open(store, locator, options)?;
    let outcome = Terminal::open(Screen::modes(fullscreen)).map_err(lost).and_then(|terminal| {
        let screen = Screen::new(terminal.size(), fullscreen, is_colourful(io::stdout()));
        let mut session = Session { terminal, screen, console: &mut console };
        let outcome = session.attend();
        let _ = session.terminal.write(&session.screen.release());
        outcome
    });
    *unsent = console.editor.text().to_owned();
    console.leave();
    outcome
}

struct Session<'a, 'b> {
    terminal: Terminal,
    screen: Screen,
    console: &'a mut Console<'b>,
}

impl Session<'_, '_> {
    fn attend(&mut self) -> Result<()> {
        let mut decoder = Decoder::new(policy::MESSAGE_BYTES);
        let mut rest_of_key = Deadline::Never;
        self.claim()?;
        while signals::caught().is_none() {
            self.console.keep_up()?;
            self.paint()?;
            let watches = [self.terminal.signals(), self.terminal.keyboard(), self.console.bell()];
            let deadline = self.console.next_look.min(rest_of_key);
            let keys = match poll::wait(&watches.map(Watch::Read), deadline).map_err(lost)? {
                Woken::Interrupted => break,
                Woken::Ready(0) => {
                    self.heed_signals()?;
                    continue;
                }
                Woken::Ready(1) => {
                    let bytes = self.terminal.read();
                    decoder.feed(&bytes.ok_or_else(|| lost(io::ErrorKind::UnexpectedEof.into()))?)
                }
                _ if rest_of_key.has_passed() => decoder.give_up().into_iter().collect(),
                Woken::Ready(_) => {
                    self.console.rung();
                    continue;
                }
                Woken::TimedOut => continue,
            };
            for key in keys {
                if self.press(key)? == Flow::Quit {
                    return Ok(());
                }
            }
            rest_of_key = decoder.patience().map_or(Deadline::Never, Deadline::after);
        }
        Ok(())
    }

    fn press(&mut self, key: Key) -> Result<Flow> {
        match key {
            Key::Control('z') => self.suspend()?,
            Key::Control('l') => self.screen.resize(self.terminal.size()),
            Key::Enter => {
                // Waking an agent can take seconds.
                self.console.hint = Some("sending…".into());
                self.paint()?;
            }
            _ => {}
        }
        Ok(self.console.press(&key, self.screen.draft_columns(), self.screen.bar_row))
    }

    fn heed_signals(&mut self) -> Result<()> {
        let changes = self.terminal.changes();
        if changes.asked_to_stop {
            return self.suspend();
        }
        if changes.continued {
            self.terminal.make_raw().map_err(lost)?;
        }
        if changes.resized || changes.continued {
            self.screen.resize(self.terminal.size());
        }
        Ok(())
    }

    fn suspend(&mut self) -> Result<()> {
        self.terminal.write(&self.screen.release()).map_err(lost)?;
        self.terminal.suspend();
        // Continued only to be ended, we may be in the background, where the terminal is not ours.
        if signals::caught().is_some() {
            return Ok(());
        }
        self.terminal.make_raw().map_err(lost)?;
        self.claim()
    }

    fn claim(&mut self) -> Result<()> {
        self.terminal.write(&self.screen.claim(self.terminal.size())).map_err(lost)
    }

    fn paint(&mut self) -> Result<()> {
        let (console, columns) = (&mut *self.console, self.screen.size.columns);
        console.feed.transcript.set_width(columns);
        let (bar, hint) = (console.company.bar(columns), console.hint());
        let frame = self.screen.frame(&console.feed.transcript, bar, &console.editor, hint);
        self.terminal.write(&frame).map_err(lost)
    }
}

fn lost(error: io::Error) -> Error {
    TERMINAL_REQUIRED.error(format!("Cannot use the terminal: {error}. Open the console again."))
}
