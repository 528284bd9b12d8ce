//! The records of a JSON Lines file, read from its end through one small window.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom};
use std::os::unix::fs::FileExt;
use std::path::Path;

use super::event::{Events, RecordEvents};
use crate::json::Json;
use crate::json::prune::{self, Unread, WantedPaths};
use crate::sys::input::open_regular;

const WINDOW_BYTES: u64 = 32 * 1024;
/// How far into a file its opening records are looked for.
const HEAD_BYTES: u64 = 1 << 20;

/// The events of a file whose records each stand alone.
pub(crate) fn events(
    path: &Path,
    wanted: WantedPaths,
    read: fn(&Json) -> Option<RecordEvents>,
) -> Option<Events> {
    Some(Backwards::open(path, wanted)?.events(read))
}

/// The first records of a file.
pub(crate) fn head(path: &Path, wanted: WantedPaths) -> impl Iterator<Item = Json> + use<> {
    let mut source = open_regular(path).ok().map(|file| BufReader::new(file.take(HEAD_BYTES)));
    std::iter::from_fn(move || {
        let source = source.as_mut()?;
        let record = prune::read(source, wanted).ok()?;
        let _ = source.skip_until(b'\n');
        Some(record)
    })
}

/// A file that is one JSON document.
pub(crate) fn document(path: &Path, wanted: WantedPaths) -> Result<Json, Unread> {
    let file = open_regular(path).map_err(|_| Unread::Malformed)?;
    prune::read(&mut BufReader::new(file), wanted)
}

pub(crate) struct Backwards {
    file: File,
    wanted: WantedPaths,
    /// The bytes of the file from `window_start` on that have not been passed yet.
    window: Vec<u8>,
    window_start: u64,
    /// Where the next line ends; `None` once the first line was given.
    line_end: Option<u64>,
}

impl Backwards {
    pub(crate) fn open(path: &Path, wanted: WantedPaths) -> Option<Backwards> {
        Backwards::open_before(path, wanted, u64::MAX)
    }

    /// Reads only the bytes before this offset.
    pub(crate) fn open_before(path: &Path, wanted: WantedPaths, end: u64) -> Option<Backwards> {
        let file = open_regular(path).ok()?;
        let length = file.metadata().ok()?.len().min(end);
        let line_end = Some(length);
        Some(Backwards { file, wanted, window: Vec::new(), window_start: length, line_end })
    }

    /// `read` gets the records newest first, and gives nothing for one that says nothing.
    pub(crate) fn events(
        self,
        mut read: impl FnMut(&Json) -> Option<RecordEvents> + 'static,
    ) -> Events {
        let batches = self.filter_map(move |record| match record {
            Ok(record) => read(&record),
            Err(unread) => Some(RecordEvents::of_unread(unread)),
        });
        Box::new(batches.flat_map(RecordEvents::newest_first))
    }

    /// Moves the window back until it holds the start of the next line, and gives that place in it.
    fn line_start(&mut self) -> Option<usize> {
        loop {
            if let Some(newline) = self.window.iter().rposition(|&byte| byte == b'\n') {
                return Some(newline + 1);
            }
            if self.window_start == 0 {
                return Some(0);
            }
            let length = self.window_start.min(WINDOW_BYTES);
            self.window_start -= length;
            self.window.resize(length as usize, 0);
            self.file.read_exact_at(&mut self.window, self.window_start).ok()?;
        }
    }
}

impl Iterator for Backwards {
    type Item = Result<Json, Unread>;

    fn next(&mut self) -> Option<Self::Item> {
        let end = self.line_end.take()?;
        let start = self.line_start()?;
        // The part of the line past the window is read again, forwards.
        let window_end = self.window_start + self.window.len() as u64;
        let mut seen = self.window.get(start..).unwrap_or_default();
        let record = if window_end == end {
            prune::read(&mut seen, self.wanted)
        } else {
            (&self.file).seek(SeekFrom::Start(window_end)).ok()?;
            let rest = BufReader::new((&self.file).take(end - window_end));
            prune::read(&mut seen.chain(rest), self.wanted)
        };
        self.line_end = (self.window_start + start as u64).checked_sub(1);
        self.window.truncate(start.saturating_sub(1));
        Some(record)
    }
}
