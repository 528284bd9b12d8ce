//! The scripted agent's look when it is started under the name `claude` or `codex`: a composer, a
//! working state and a dialog, drawn as that agent draws them. Lines written to the FIFO beside its
//! log change its state; `StandIn` in stand_in.rs lists them.

use std::fmt::Write as _;
use std::fs::File;
use std::io::{BufRead, BufReader, Read, Write};
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard};

use tmt::json::Json;

use super::turn_taker::{self, TurnTaker};
use super::{PASTE_END, PASTE_START};

const ESCAPE: u8 = 0x1b;
const COLUMNS: usize = 76;
const MAX_COMPOSER_ROWS: usize = 30;

#[derive(Default)]
pub struct Face {
    codex: bool,
    composer: Vec<u8>,
    pasting: bool,
    pub working: bool,
    pub dialog: bool,
    enters_to_lose: usize,
    blinks: bool,
    /// An order that waits for the end of a paste, or for a submit.
    on_paste: Option<String>,
    on_submit: Option<String>,
    orders_obeyed: usize,
    last_message: String,
    pub turn_taker: Option<TurnTaker>,
}

pub fn run(codex: bool, fifo: &Path, mut raw: File, mut log: File, answers: bool) -> ! {
    tmt::sys::files::create_fifo(fifo).unwrap();
    let orders = File::options().read(true).write(true).open(fifo).unwrap();
    let dialog = std::env::args().any(|argument| argument == "--dialog");
    let face = Arc::new(Mutex::new(Face { codex, dialog, ..Face::default() }));
    if !codex && std::env::args().any(|argument| argument == "--takes-turns") {
        let (taker, openings) = TurnTaker::new();
        face.lock().unwrap().turn_taker = Some(taker);
        let (face, times) =
            (Arc::clone(&face), File::create(fifo.with_extension("turns")).unwrap());
        std::thread::spawn(move || turn_taker::run(&face, openings, times));
    }
    print!("\x1b[?1049h\x1b[?2004h");
    face.lock().unwrap().draw();

    let ordered = Arc::clone(&face);
    std::thread::spawn(move || {
        for order in BufReader::new(orders).lines() {
            let mut face = lock_for_order(&ordered);
            face.obey(&order.unwrap());
            // The count tells the test to go on, so the status file must be written before it.
            face.publish();
            face.orders_obeyed += 1;
            face.draw();
        }
    });

    let mut chunk = [0; 65536];
    while let Ok(count @ 1..) = std::io::stdin().read(&mut chunk) {
        raw.write_all(&chunk[..count]).unwrap();
        let mut face = face.lock().unwrap();
        let messages: Vec<String> =
            chunk[..count].iter().filter_map(|&it| face.key(it, count == 1)).collect();
        for message in &messages {
            log.write_all((Json::from(message).compact() + "\n").as_bytes()).unwrap();
        }
        if !face.pasting {
            face.draw();
        }
        drop(face);
        for message in messages.iter().filter(|_| answers) {
            super::answer(message).unwrap();
        }
    }
    std::process::exit(0)
}

/// A test has its answer before the turn ends, and that end would undo an order such as `work`.
fn lock_for_order(face: &Mutex<Face>) -> MutexGuard<'_, Face> {
    loop {
        let face = face.lock().unwrap();
        if !face.turn_taker.as_ref().is_some_and(|taker| taker.is_answering) {
            return face;
        }
        drop(face);
        std::thread::sleep(std::time::Duration::from_millis(2));
    }
}

impl Face {
    fn obey(&mut self, order: &str) {
        match order.split_once(' ').unwrap_or((order, "")) {
            ("idle", _) => (self.working, self.dialog) = (false, false),
            ("work", _) => (self.working, self.dialog) = (true, false),
            ("dialog", _) => self.dialog = true,
            ("draft", text) => self.composer = text.into(),
            ("lose-enters", count) => self.enters_to_lose = count.parse().unwrap(),
            ("blink", _) => self.blinks = true,
            ("on-paste", order) => self.on_paste = Some(order.into()),
            ("on-submit", order) => self.on_submit = Some(order.into()),
            ("run", line) => {
                let mut shell = std::process::Command::new("sh");
                shell.args(["-c", line]).stdin(std::process::Stdio::null());
                std::thread::spawn(move || shell.status());
            }
            ("exit", _) => {
                print!("\x1b[?1049l\x1b[?2004l\x1b[?25h");
                let _ = std::io::stdout().flush();
                let _ = std::process::Command::new("stty").arg("sane").status();
                std::process::exit(0)
            }
            (order, value) => self.turn_taker.as_mut().expect("no such order").obey(order, value),
        }
    }

    /// Takes one byte of input, and gives the message that it submits.
    fn key(&mut self, byte: u8, is_alone: bool) -> Option<String> {
        if byte == ESCAPE && is_alone && !self.pasting && self.composer.is_empty() {
            self.working = false;
            self.turn_taker.iter_mut().for_each(TurnTaker::interrupt);
            return Some("<escape>".into());
        }
        if self.dialog {
            self.dialog = byte != b'\r';
            return (byte == b'\r').then(|| "<dialog answered>".into());
        }
        if byte != b'\r' || self.pasting {
            self.composer.push(byte);
            if self.composer.ends_with(if self.pasting { PASTE_END } else { PASTE_START }) {
                self.composer.truncate(self.composer.len() - PASTE_START.len());
                self.pasting = !self.pasting;
                if let Some(order) = self.on_paste.take_if(|_| !self.pasting) {
                    self.obey(&order);
                }
            }
            return None;
        }
        if self.enters_to_lose > 0 {
            self.enters_to_lose -= 1;
            self.composer.push(b'\n');
            if self.blinks {
                print!("\x1b[H\x1b[J");
                let _ = std::io::stdout().flush();
                std::thread::sleep(std::time::Duration::from_millis(400));
            }
            return None;
        }
        let message = String::from_utf8_lossy(&std::mem::take(&mut self.composer)).into_owned();
        self.last_message = tmt::text::first_line(&message, COLUMNS - 10);
        self.working |= self.turn_taker.as_mut().is_some_and(|taker| taker.take(&message));
        if let Some(order) = self.on_submit.clone() {
            self.obey(&order);
        }
        Some(message)
    }

    pub fn draw(&mut self) {
        let mut rows = vec![format!("ready after {} orders", self.orders_obeyed)];
        rows.push(format!("got: {}", self.last_message));
        let prompt = if self.codex { '›' } else { '❯' };
        let mut cursor = "\x1b[?25l".to_owned();
        if self.dialog {
            rows.extend([" Do you want to proceed?".into(), format!(" {prompt} 1. Yes")]);
        } else {
            rows.push(match (self.working, self.codex) {
                (false, _) => String::new(),
                (true, false) => "✻ Baking…".into(),
                (true, true) => "• \x1b[2mWorking (1s • esc to interrupt)\x1b[0m".into(),
            });
            rows.push("─".repeat(COLUMNS + 2));
            let typed = self.wrapped();
            for (index, row) in typed.iter().enumerate() {
                rows.push(format!("{} {row}", if index == 0 { prompt } else { ' ' }));
            }
            let column = 3 + typed.last().map_or(0, |row| row.chars().count());
            cursor = format!("\x1b[?25h\x1b[{};{column}H", rows.len());
            rows.extend(["─".repeat(COLUMNS + 2), "  ? for shortcuts".into()]);
            rows.extend(self.turn_taker.as_ref().map(|taker| format!("  {}", taker.footer)));
        }
        // One write, over the old rows, so that no capture finds the screen half drawn.
        let mut frame = String::from("\x1b[H");
        rows.iter().for_each(|row| write!(frame, "{row}\x1b[K\r\n").unwrap());
        write!(frame, "\x1b[J{cursor}").unwrap();
        let _ = std::io::stdout().flush();
        // SAFETY: the pointer and length are those of `frame`, which outlives the call.
        unsafe { libc::write(1, frame.as_ptr().cast(), frame.len()) };
        self.publish();
    }

    fn publish(&mut self) {
        if let Some(taker) = &mut self.turn_taker {
            taker.files.publish(match (self.dialog, self.working) {
                (true, _) => "waiting",
                (false, true) => "busy",
                (false, false) => "idle",
            });
        }
    }

    /// The composer's last rows.
    fn wrapped(&self) -> Vec<String> {
        let mut rows = Vec::new();
        for line in String::from_utf8_lossy(&self.composer).split('\n') {
            let chars: Vec<char> = line.chars().filter(|c| !c.is_control()).collect();
            let widest = chars.iter().map(|&c| tmt::text::unicode::width(c)).fold(1, usize::max);
            rows.extend(chars.chunks(COLUMNS / widest).map(String::from_iter));
            rows.extend(chars.is_empty().then(String::new));
        }
        rows.split_off(rows.len().saturating_sub(MAX_COMPOSER_ROWS))
    }
}
