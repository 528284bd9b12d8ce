//! The operator's console: a room's events above a status bar and a line editor.
//!
//! One wait covers the keyboard and the room's doorbell. The [`console`] applies keys to the draft
//! or sends it, the [`feed`] reads events into the [`transcript`], and the [`layout`] makes a frame
//! of them.

mod commands;
mod completion;
mod console;
mod entry;
mod feed;
mod images;
mod layout;
mod listings;
mod members;
pub mod mentions;
pub mod slash;
mod stop;
pub mod transcript;

use super::{Locator, policy};
use crate::error::Result;
use crate::peer::Invocation;
use crate::store::Store;
use crate::sys::signals;
use crate::tui::{self, Key, LiveScreen, ScreenMode, TERMINAL_REQUIRED, TerminalEvent};
pub(crate) use console::ConsoleOptions;
use console::{Console, Flow};
use layout::ChatLayout;

/// Runs until the operator leaves or a signal comes. `unsent` gets the draft, however it ends.
pub(crate) fn run(
    store: &Store,
    invocation: &Invocation,
    locator: Locator,
    options: ConsoleOptions,
    unsent: &mut String,
) -> Result<()> {
    if !tui::is_available() {
        let program = &locator.program;
        return Err(TERMINAL_REQUIRED.error(format!(
            "The console needs a terminal that can move its cursor, on both stdin and stdout. \
             From a script, use `{program} msg send` and `{program} events --follow`."
        )));
    }
    // Catch signals before joining, so that none leaves a member behind.
    signals::catch();
    let mode = if options.fullscreen { ScreenMode::Fullscreen } else { ScreenMode::Inline };
    let mut console = Console::open(store, invocation, locator, options)?;
    let outcome = interact(&mut console, mode);
    *unsent = console.editor.text().to_owned();
    console.leave();
    outcome
}

fn interact(console: &mut Console, mode: ScreenMode) -> Result<()> {
    let mut screen = LiveScreen::open(mode, policy::MESSAGE_BYTES)?;
    let mut layout = ChatLayout::new(screen.size());
    loop {
        console.refresh_if_due()?;
        draw(console, &mut layout, &mut screen)?;
        match screen.wait(Some(console.bell()), console.next_refresh())? {
            TerminalEvent::Interrupted => return Ok(()),
            TerminalEvent::Redraw | TerminalEvent::TimedOut => {}
            TerminalEvent::Ready => console.on_bell(),
            TerminalEvent::Keys(keys) => {
                for key in keys {
                    if key == Key::Enter {
                        // Waking an agent can take seconds.
                        console.hint = Some("sending…".into());
                        draw(console, &mut layout, &mut screen)?;
                    }
                    let (columns, rows) = (layout.draft_columns(), layout.transcript_rows());
                    if console.press(&key, columns, rows) == Flow::Quit {
                        return Ok(());
                    }
                }
            }
        }
    }
}

fn draw(console: &mut Console, layout: &mut ChatLayout, screen: &mut LiveScreen) -> Result<()> {
    let size = screen.size();
    layout.resize(size);
    console.feed.transcript.set_width(size.columns);
    let (bar, hint) = (console.members.bar(size.columns), console.hint());
    screen.draw(layout.frame(&console.feed.transcript, bar, &console.editor, hint))
}
