//! The console as a member of a room: what it knows, and what each key does.

use std::os::fd::BorrowedFd;

use super::feed::Feed;
use super::members::ChatMembers;
use super::{completion, images};
use crate::error::Result;
use crate::json::Json;
use crate::peer::Invocation;
use crate::room::codes::{ROOM_CLOSED, UNKNOWN_MEMBER};
use crate::room::membership::{self, Joining};
use crate::room::{Locator, Room, RoomCaller, RoomTx, policy};
use crate::store::Store;
use crate::store::doorbell::Doorbell;
use crate::sys::clock::Deadline;
use crate::sys::detach;
use crate::tui::{Editor, Key, Line, Style};

/// No doorbell rings when a member's process dies, so the room is also read this often.
const REFRESH_EVERY_MS: u64 = 1000;
/// However often the bell rings, the store is left alone for this long between readings.
const REST_MS: u64 = 20;
const UPKEEP_EVERY_MS: u64 = 60_000;
const OLDER_AT_ONCE: usize = 100;

pub(crate) struct ConsoleOptions {
    /// How many earlier events to start with.
    pub(crate) history: usize,
    /// Show claims and whole handoffs.
    pub(crate) detailed: bool,
    pub(crate) fullscreen: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Flow {
    Stay,
    Quit,
}

pub(crate) struct Console<'a> {
    pub(crate) store: &'a Store,
    pub(crate) locator: Locator,
    options: ConsoleOptions,
    pub(crate) me: RoomCaller,
    pub(crate) members: ChatMembers,
    pub(crate) feed: Feed,
    pub(crate) editor: Editor,
    /// The images attached to the next message.
    pub(crate) images: Vec<Json>,
    /// Shown under the draft until the next key.
    pub(crate) hint: Option<String>,
    next_refresh: Deadline,
    /// The earliest time for another stop: two quick Escapes open a menu in some agents.
    pub(crate) next_stop: Deadline,
    /// The rows that one scroll moves.
    page: usize,
    /// The earliest time of the next reading.
    rested: Deadline,
    next_upkeep: Deadline,
    bell: Doorbell,
}

impl<'a> Console<'a> {
    pub(crate) fn open(
        store: &'a Store,
        invocation: &Invocation,
        locator: Locator,
        options: ConsoleOptions,
    ) -> Result<Console<'a>> {
        let (me, now) = (RoomCaller::console(invocation), Deadline::after_ms(0));
        let (room, bell, warning) = enter(store, &locator, &me)?;
        let mut console = Console {
            members: ChatMembers::new(room, &me.id),
            feed: Feed::default(),
            editor: Editor::new(policy::MESSAGE_BYTES),
            images: Vec::new(),
            hint: None,
            next_refresh: now,
            next_stop: now,
            page: 1,
            rested: now,
            next_upkeep: Deadline::after_ms(UPKEEP_EVERY_MS),
            store,
            locator,
            options,
            me,
            bell,
        };
        console.feed.detailed = console.options.detailed;
        console.show_room(warning)?;
        Ok(console)
    }

    pub(crate) fn go(&mut self, selector: &str) -> Result<()> {
        let locator = Locator { selector: Some(selector.into()), ..self.locator.clone() };
        let (room, bell, warning) = enter(self.store, &locator, &self.me)?;
        if room.uuid != self.members.room.uuid {
            self.leave();
        }
        (self.members, self.bell, self.locator) =
            (ChatMembers::new(room, &self.me.id), bell, locator);
        self.show_room(warning)
    }

    /// Should this fail, the room drops the member once it finds this process gone.
    pub(crate) fn leave(&self) {
        let _ = membership::leave(self.store, &self.members.room, &self.me);
    }

    fn show_room(&mut self, warning: Option<String>) -> Result<()> {
        let history = self.options.history;
        self.read(|room_tx, members, feed| feed.start(room_tx, members, history))?;
        let Room { name, path, .. } = &self.members.room;
        let title = Line::of(Style::BOLD, format!("#{name}")).with(Style::DIM, format!(" {path}"));
        let mut lines = vec![title];
        if let Some(warning) = warning {
            lines.push(Line::of(Style::WARNING, warning));
        }
        self.feed.tell(lines);
        Ok(())
    }

    pub(crate) fn bell(&self) -> BorrowedFd<'_> {
        self.bell.descriptor()
    }

    pub(crate) fn next_refresh(&self) -> Deadline {
        self.next_refresh
    }

    pub(crate) fn on_bell(&mut self) {
        self.bell.silence();
        self.next_refresh = self.next_refresh.min(self.rested);
    }

    /// Reads the room if that is due. Fails only where the console has no room any more.
    pub(crate) fn refresh_if_due(&mut self) -> Result<()> {
        if !self.next_refresh.has_passed() {
            return Ok(());
        }
        detach::reap_helpers();
        if self.next_upkeep.has_passed() {
            self.next_upkeep = Deadline::after_ms(UPKEEP_EVERY_MS);
            // Any change also retries the wakes that are pending.
            let _ = RoomTx::change(self.store, &self.members.room, |room_tx| {
                room_tx.act_as(&self.me).map(drop)
            });
        }
        let me = self.me.id.clone();
        let read = self.read(|room_tx, members, feed| match room_tx.member(&me) {
            Some(_) => feed.read_newer(room_tx, members),
            None if room_tx.room.closed => Err(ROOM_CLOSED.error("The room was closed.")),
            None => Err(UNKNOWN_MEMBER.error("This console was removed from the room.")),
        });
        self.rested = Deadline::after_ms(REST_MS);
        self.next_refresh =
            Deadline::after_ms(if matches!(read, Ok(true)) { 0 } else { REFRESH_EVERY_MS });
        match read {
            Err(error) if [ROOM_CLOSED, UNKNOWN_MEMBER].contains(&error.code) => {
                return Err(
                    error.and(format!("To come back, run `{} chat`.", self.locator.program))
                );
            }
            Err(error) => self.members.read_error = Some(error.message.clone()),
            Ok(_) => self.members.read_error = None,
        }
        Ok(())
    }

    /// Reads the members again, and runs `work` in the same transaction.
    pub(crate) fn read<T>(
        &mut self,
        work: impl FnOnce(&RoomTx, &ChatMembers, &mut Feed) -> Result<T>,
    ) -> Result<T> {
        RoomTx::view(self.store, &self.members.room.clone(), |room_tx| {
            self.members.read(room_tx, &self.me.id)?;
            work(room_tx, &self.members, &mut self.feed)
        })
    }

    /// `columns` is the width of the draft, and `rows` the height of the transcript.
    pub(crate) fn press(&mut self, key: &Key, columns: usize, rows: usize) -> Flow {
        (self.hint, self.page) = (None, rows.saturating_sub(1).max(1));
        self.apply(key, columns).unwrap_or_else(|error| {
            self.feed.say(Style::BAD, &error.message);
            Flow::Stay
        })
    }

    fn apply(&mut self, key: &Key, columns: usize) -> Result<Flow> {
        let is_empty = self.editor.text().is_empty() && self.images.is_empty();
        match key {
            Key::Enter => return self.submit(),
            Key::Control('d') if is_empty => return Ok(Flow::Quit),
            Key::Control('c') if is_empty => self.hint = Some("To leave, press Ctrl-D.".into()),
            Key::Escape if self.feed.transcript.is_scrolled() => self.feed.transcript.follow(),
            Key::Escape if is_empty => self.stop_agents()?,
            Key::Tab => self.hint = completion::complete(&mut self.editor, &self.members),
            Key::PageUp => self.scroll_up()?,
            Key::PageDown => self.feed.transcript.scroll_down(self.page),
            Key::Control('v') => self.feed.say(Style::WARNING, images::NO_CLIPBOARD),
            Key::Paste(text) if self.attach_pasted(text) => {}
            _ => {
                if *key == Key::Control('c') {
                    self.images.clear();
                }
                if *key == Key::OversizedPaste || self.editor.press(key, columns).is_err() {
                    let text =
                        "Left out: a message may be 64 KiB at most. Send a file's path instead.";
                    self.feed.say(Style::BAD, text);
                }
            }
        }
        Ok(Flow::Stay)
    }

    pub(crate) fn attach(&mut self, typed: &str) -> Result<()> {
        let said = images::attach(self.store.home(), &mut self.images, typed)?;
        self.feed.say(Style::PLAIN, &said);
        Ok(())
    }

    /// Attaches the image whose path was pasted. False if the paste is just text.
    fn attach_pasted(&mut self, text: &str) -> bool {
        images::is_path(text) && !self.editor.text().starts_with('/') && self.attach(text).is_ok()
    }

    pub(crate) fn scroll_up(&mut self) -> Result<()> {
        let page = self.page;
        if self.feed.transcript.rows_up(2 * page + 1) <= 2 * page {
            self.read(|room_tx, members, feed| {
                feed.read_older(room_tx, members, OLDER_AT_ONCE + page)
            })?;
        }
        if !self.feed.transcript.scroll_up(page, page + 1) {
            self.hint = Some("This is the start of the room's history.".into());
        }
        Ok(())
    }

    /// The row under the draft.
    pub(crate) fn hint(&self) -> Line {
        let transcript = &self.feed.transcript;
        let mut line = Line::of(Style::PLAIN, "  ");
        if let Some(read_error) = &self.members.read_error {
            return line.with(Style::BAD, read_error);
        }
        if let Some(hint) = &self.hint {
            return line.with(Style::DIM, hint);
        }
        if transcript.is_scrolled() {
            let news = match transcript.unseen() {
                0 => "Scrolled back".into(),
                count => format!("{count} new below"),
            };
            line.push(Style::WARNING, format!("{news}; Esc returns. "));
        }
        if !self.images.is_empty() {
            line.push(Style::GOOD, format!("[{} attached] ", self.images.len()));
        }
        line.then(&completion::preview(self.editor.text(), &self.members))
    }
}

/// Joins the room. The third value is the warning about a faulty `room.toml`, if any.
fn enter(
    store: &Store,
    locator: &Locator,
    me: &RoomCaller,
) -> Result<(Room, Doorbell, Option<String>)> {
    let joining = Joining::prepare(store, locator, me)?;
    let room = joining.enter(store, |room_tx| Ok(room_tx.room.clone()))?;
    let bell = Doorbell::register(store.home(), &[room.topic(), room.topic_of(&me.id)])?;
    Ok((room, bell, joining.site.warning))
}
