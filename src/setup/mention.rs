//! Whether a message that was pasted into an agent has reached its model.
//!
//! Most agents hold what arrives during a turn for a turn of its own. Reminding them
//! of it before that would have it answered twice.

use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

use crate::agent::setup::HeldMessages;
use crate::sys::clock::{self, EpochMs};
use crate::sys::{files, input};

/// How much of a transcript's end is read: enough for the largest message and what may follow it.
const TAIL_BYTES: u64 = 8 << 20;

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum SeenInSettings {
    Seen,
    Held,
    Unknown,
}

/// Looks in a transcript for a word of a message that was sent at this time.
pub(crate) fn find(
    held: HeldMessages,
    transcript: Option<&Path>,
    word: &str,
    sent_at: EpochMs,
) -> SeenInSettings {
    let Some((tail, whole_since)) = transcript.and_then(tail) else {
        return SeenInSettings::Unknown;
    };
    let mentions: Vec<_> = tail.lines().filter(|line| line.contains(word)).collect();
    if mentions.is_empty() {
        let is_whole = whole_since.is_some_and(|created| created < sent_at);
        return if held == HeldMessages::Nothing && is_whole {
            SeenInSettings::Held
        } else {
            SeenInSettings::Unknown
        };
    }
    match held {
        HeldMessages::Records(mark) if mentions.iter().all(|mention| mention.contains(mark)) => {
            SeenInSettings::Held
        }
        _ => SeenInSettings::Seen,
    }
}

/// The end of a file, and when the file was made if that is all of it.
fn tail(path: &Path) -> Option<(String, Option<EpochMs>)> {
    let mut file = input::open_regular(path).ok()?;
    let about = file.metadata().ok()?;
    let start = file.seek(SeekFrom::Start(about.len().saturating_sub(TAIL_BYTES))).ok()?;
    let (created, mut bytes) = (files::created(&file), Vec::new());
    file.take(TAIL_BYTES).read_to_end(&mut bytes).ok()?;
    let whole_since = if start == 0 { created.map(clock::epoch_ms) } else { None };
    Some((String::from_utf8_lossy(&bytes).into_owned(), whole_since))
}
