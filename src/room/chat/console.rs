//! The console as a member of a room: what it knows, and what each key does.

use std::os::fd::BorrowedFd;

use super::company::Company;
use super::editor::Editor;
use super::feed::Feed;
use super::keys::Key;
use super::line::{Line, Style};
use super::{Options, completion, images};
use crate::error::Result;
use crate::json::Json;
use crate::room::codes::{ROOM_CLOSED, UNKNOWN_MEMBER};
use crate::room::membership::{self, Arrival};
use crate::room::{Caller, Locator, Room, RoomTx, policy};
use crate::store::Store;
use crate::store::doorbell::Doorbell;
use crate::sys::clock::Deadline;
use crate::sys::detach;

/// Nothing rings when a member's process dies.
const LOOK_EVERY_MS: u64 = 1000;
/// However often the bell rings, the store is left alone for this long between readings.
const REST_MS: u64 = 20;
const UPKEEP_EVERY_MS: u64 = 60_000;
const OLDER_AT_ONCE: usize = 100;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Flow {
    Stay,
    Quit,
}

pub struct Console<'a> {
    pub store: &'a Store,
    pub locator: Locator,
    pub options: Options,
    pub me: Caller,
    pub company: Company,
    pub feed: Feed,
    pub editor: Editor,
    /// For the next message.
    pub images: Vec<Json>,
    /// Shown under the draft until the next key.
    pub hint: Option<String>,
    pub next_look: Deadline,
    /// A second Escape, too soon, would do more to an agent than stop it.
    pub next_stop: Deadline,
    /// The rows that one scroll moves.
    pub page: usize,
    rested: Deadline,
    next_upkeep: Deadline,
    bell: Doorbell,
}

impl<'a> Console<'a> {
    pub fn open(store: &'a Store, locator: Locator, options: Options) -> Result<Console<'a>> {
        let (me, now) = (Caller::console(), Deadline::after_ms(0));
        let (room, bell, warning) = enter(store, &locator, &me)?;
        let mut console = Console {
            company: Company::new(room, &me.id),
            feed: Feed::default(),
            editor: Editor::new(policy::MESSAGE_BYTES),
            images: Vec::new(),
            hint: None,
            next_look: now,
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
        console.greet(warning)?;
        Ok(console)
    }

    pub fn go(&mut self, selector: &str) -> Result<()> {
        let locator = Locator { selector: Some(selector.into()), ..self.locator.clone() };
        let (room, bell, warning) = enter(self.store, &locator, &self.me)?;
        if room.uuid != self.company.room.uuid {
            self.leave();
        }
        (self.company, self.bell, self.locator) = (Company::new(room, &self.me.id), bell, locator);
        self.greet(warning)
    }

    /// Should this fail, the room drops the member once it finds this process gone.
    pub fn leave(&self) {
        let _ = membership::leave(self.store, &self.company.room, &self.me);
    }

    fn greet(&mut self, warning: Option<String>) -> Result<()> {
        let history = self.options.history;
        self.read(|room_tx, company, feed| feed.start(room_tx, company, history))?;
        let Room { name, path, .. } = &self.company.room;
        let title = Line::of(Style::BOLD, format!("#{name}")).with(Style::DIM, format!(" {path}"));
        self.feed.tell([title].into_iter().chain(warning.map(|it| Line::of(Style::WARNING, it))));
        Ok(())
    }

    pub fn bell(&self) -> BorrowedFd<'_> {
        self.bell.descriptor()
    }

    pub fn rung(&mut self) {
        self.bell.silence();
        self.next_look = self.next_look.min(self.rested);
    }

    /// Reads the room if that is due. Fails only where the console has no room any more.
    pub fn keep_up(&mut self) -> Result<()> {
        if !self.next_look.has_passed() {
            return Ok(());
        }
        detach::reap_helpers();
        if self.next_upkeep.has_passed() {
            self.next_upkeep = Deadline::after_ms(UPKEEP_EVERY_MS);
            // Any change also retries the wakes that are pending.
            let _ =
                RoomTx::change(self.store, &self.company.room, |it| it.act_as(&self.me).map(drop));
        }
        let me = self.me.id.clone();
        let read = self.read(|room_tx, company, feed| match room_tx.member(&me) {
            Some(_) => feed.read_newer(room_tx, company),
            None if room_tx.room.closed => Err(ROOM_CLOSED.error("The room was closed.")),
            None => Err(UNKNOWN_MEMBER.error("This console was removed from the room.")),
        });
        self.rested = Deadline::after_ms(REST_MS);
        self.next_look =
            Deadline::after_ms(if matches!(read, Ok(true)) { 0 } else { LOOK_EVERY_MS });
        match read {
            Err(error) if [ROOM_CLOSED, UNKNOWN_MEMBER].contains(&error.code) => {
                return Err(
                    error.and(format!("To come back, run `{} chat`.", self.locator.program))
                );
            }
            Err(error) => self.company.trouble = Some(error.message.clone()),
            Ok(_) => self.company.trouble = None,
        }
        Ok(())
    }

    /// Brings the company up to date, and does some work in the same reading.
    pub fn read<T>(
        &mut self,
        work: impl FnOnce(&RoomTx, &Company, &mut Feed) -> Result<T>,
    ) -> Result<T> {
        RoomTx::view(self.store, &self.company.room.clone(), |room_tx| {
            self.company.read(room_tx, &self.me.id, self.options.pane_names)?;
            work(room_tx, &self.company, &mut self.feed)
        })
    }

    /// `columns` is the width of the draft, and `rows` the height of the transcript.
    pub fn press(&mut self, key: &Key, columns: usize, rows: usize) -> Flow {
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
            Key::Tab => self.hint = completion::complete(&mut self.editor, &self.company),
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

    pub fn scroll_up(&mut self) -> Result<()> {
        let page = self.page;
        if self.feed.transcript.rows_up(2 * page + 1) <= 2 * page {
            self.read(|room_tx, company, feed| {
                feed.read_older(room_tx, company, OLDER_AT_ONCE + page)
            })?;
        }
        if !self.feed.transcript.scroll_up(page, page + 1) {
            self.hint = Some("This is the start of the room's history.".into());
        }
        Ok(())
    }

    /// The row under the draft.
    pub fn hint(&self) -> Line {
        let transcript = &self.feed.transcript;
        let mut line = Line::of(Style::PLAIN, "  ");
        if let Some(trouble) = &self.company.trouble {
            return line.with(Style::BAD, trouble);
        }
        if let Some(hint) = &self.hint {
            return line.with(Style::DIM, hint);
        }
        if transcript.is_scrolled() {
            let unseen = Some(transcript.unseen).filter(|&count| count > 0);
            let news = unseen.map_or("Scrolled back".into(), |count| format!("{count} new below"));
            line.push(Style::WARNING, format!("{news}; Esc returns. "));
        }
        if !self.images.is_empty() {
            line.push(Style::GOOD, format!("[{} attached] ", self.images.len()));
        }
        line.then(&completion::preview(self.editor.text(), &self.company))
    }
}

/// Also gives the warning of a faulty declaration.
fn enter(
    store: &Store,
    locator: &Locator,
    me: &Caller,
) -> Result<(Room, Doorbell, Option<String>)> {
    let arrival = Arrival::prepare(store, locator, me)?;
    let room = arrival.enter(store, |room_tx| Ok(room_tx.room.clone()))?;
    let bell = Doorbell::register(store.home(), &[room.topic(), room.topic_of(&me.id)])?;
    Ok((room, bell, arrival.site.warning))
}
