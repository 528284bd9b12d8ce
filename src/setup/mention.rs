//! Whether a message that was pasted into an agent has reached its model.
//!
//! Claude Code and Gemini CLI hold what arrives during a turn for a turn of its own. Reminding them
//! of it before that would have it answered twice.

use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

use super::host::Host;
use crate::sys::clock::{self, EpochMs};
use crate::sys::input;

/// Enough for the largest message, and for what followed it if it is still held.
const TAIL_BYTES: u64 = 8 << 20;
const CLAUDE_QUEUE_RECORD: &str = r#""type":"queue-operation""#;

#[derive(Debug, PartialEq, Eq)]
pub enum Mention {
    Seen,
    Held,
    Unknown,
}

/// Looks in a transcript for a word of a message that was sent at this time.
pub fn find(host: Host, transcript: Option<&Path>, word: &str, sent_at: EpochMs) -> Mention {
    let Some((tail, whole_since)) = transcript.and_then(tail) else { return Mention::Unknown };
    let mentions: Vec<_> = tail.lines().filter(|line| line.contains(word)).collect();
    match mentions.first() {
        // Gemini writes nothing of what it holds.
        None if host == Host::Gemini && whole_since.is_some_and(|it| it < sent_at) => Mention::Held,
        None => Mention::Unknown,
        Some(_) if mentions.iter().all(|line| line.contains(CLAUDE_QUEUE_RECORD)) => Mention::Held,
        Some(_) => Mention::Seen,
    }
}

/// The end of a file, and when the file was made if that is all of it.
fn tail(path: &Path) -> Option<(String, Option<EpochMs>)> {
    let mut file = input::open_regular(path).ok()?;
    let about = file.metadata().ok()?;
    let start = file.seek(SeekFrom::Start(about.len().saturating_sub(TAIL_BYTES))).ok()?;
    let mut bytes = Vec::new();
    file.take(TAIL_BYTES).read_to_end(&mut bytes).ok()?;
    let whole_since = about.created().ok().filter(|_| start == 0).map(clock::epoch_ms);
    Some((String::from_utf8_lossy(&bytes).into_owned(), whole_since))
}
