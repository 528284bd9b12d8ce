//! A copy of a conversation's latest events, as it crosses a link and is kept on the near side: one
//! JSON array of `[kind, text, time]`, newest first. Every reader of turns works on it as on the
//! agent's own file.

use super::event::{Cause, Event, Events, Kind};
use super::{EndSign, Format, Search, Transcript, moment};
use crate::json::Json;
use crate::sys::clock::EpochMs;
use crate::sys::input;

pub(crate) const EXTENSION: &str = "copy";
/// The most bytes of JSON in a copy. An event that would pass this ends the copy, as a gap.
const MAX_BYTES: usize = 7 << 20;
const MAX_EVENTS: usize = 20_000;
/// A tool's command is cut to this length, since it is only ever shown.
const MAX_COMMAND_CHARS: usize = 400;
const LIMIT_RESETS: &str = "limit-resets";

static KINDS: [(&str, Kind); 24] = [
    ("prompt", Kind::Prompt),
    ("remark", Kind::Remark),
    ("queued", Kind::Queued),
    ("withdrawn", Kind::Withdrawn),
    ("notice", Kind::Notice),
    ("fragment", Kind::Fragment),
    ("closing", Kind::Closing),
    ("whole", Kind::Whole),
    ("plan", Kind::Plan),
    ("sent-back", Kind::SentBack),
    ("tool", Kind::Tool),
    ("task-started", Kind::TaskStarted),
    ("alarm-set", Kind::AlarmSet),
    ("task-reported", Kind::TaskReported),
    ("task-ended", Kind::TaskEnded),
    ("started", Kind::Started),
    ("stopped", Kind::Stopped),
    ("ended", Kind::Ended),
    ("usage-limit", Kind::Failed(Cause::UsageLimit)),
    ("api-error", Kind::Failed(Cause::ApiError)),
    ("interrupted", Kind::Failed(Cause::Interrupted)),
    ("resumed", Kind::Resumed),
    ("compacted", Kind::Compacted),
    ("gap", Kind::Gap),
];

pub(super) static FORMAT: Format = Format { events, locate, ..Format::PLAIN };

fn locate(search: &Search, id: &str) -> Option<std::path::PathBuf> {
    Some(search.root.join(format!("{id}.{EXTENSION}"))).filter(|path| path.exists())
}

fn events(transcript: &Transcript) -> Option<Events> {
    let bytes = input::read_file(&transcript.path, 2 * MAX_BYTES).ok()?;
    let Ok(Json::Array(list)) = Json::parse(str::from_utf8(&bytes).ok()?) else { return None };
    Some(Box::new(list.into_iter().filter_map(|event| decode(&event, 0))))
}

fn encode(Event { kind, text, at }: Event) -> Json {
    let word = KINDS.iter().find(|(_, known)| *known == kind).map_or("gap", |(word, _)| word);
    let (word, text): (&str, Json) = match kind {
        Kind::LimitResets(reset) => (LIMIT_RESETS, reset.into()),
        Kind::Tool => (word, text.chars().take(MAX_COMMAND_CHARS).collect::<String>().into()),
        _ => (word, text.into()),
    };
    Json::Array(vec![word.into(), text, at.into()])
}

/// An event of a copy, with `shift` added to its time. A limit's reset is not shifted: it is the
/// provider's time.
fn decode(event: &Json, shift: i64) -> Option<Event> {
    let [word, text, at] = event.as_array()? else { return None };
    let (word, at) = (word.as_str()?, moment(Some(at)).map(|at| at.saturating_add(shift)));
    if word == LIMIT_RESETS {
        return Some(Event { kind: Kind::LimitResets(moment(Some(text))?), text: "".into(), at });
    }
    let (_, kind) = KINDS.iter().find(|(known, _)| *known == word)?;
    Some(Event { kind: *kind, text: text.as_str()?.into(), at })
}

/// What to keep of a copy that another host has sent: what we understand, by our own clock.
pub fn checked(events: &[Json], shift: i64) -> String {
    let known = events.iter().take(MAX_EVENTS).filter_map(|event| decode(event, shift));
    Json::array(known.map(encode)).compact()
}

impl Transcript {
    pub(super) fn is_copy(&self) -> bool {
        self.path.extension().is_some_and(|extension| extension == EXTENSION)
    }

    /// Its events from this time on, and those of a few turns before it.
    pub(crate) fn copy_since(&self, since: EpochMs) -> Vec<Json> {
        let (mut copy, mut bytes) = (Vec::new(), 0);
        for event in self.events_since(since) {
            let (at, event) = (event.at, encode(event));
            bytes += event.compact().len() + 1;
            if bytes > MAX_BYTES || copy.len() + 1 == MAX_EVENTS {
                copy.push(encode(Event { kind: Kind::Gap, text: String::new(), at }));
                break;
            }
            copy.push(event);
        }
        copy
    }

    /// A summary that changes when a copy is worth sending again. More of the same work leaves it
    /// as it is.
    pub(crate) fn outline(&self) -> String {
        let marks_its_end = Format::of(self.agent).end_sign != EndSign::None;
        let is_work = |event: &Event| {
            event.kind == Kind::Tool || (event.kind == Kind::Fragment && marks_its_end)
        };
        let mut events = self.events().peekable();
        let is_at_work = events.peek().is_some_and(is_work);
        let mut outline = format!("{} {is_at_work}", self.id);
        for event in events.filter(|event| !is_work(event)).take(2) {
            outline += &encode(Event { text: event.text.len().to_string(), ..event }).compact();
        }
        outline
    }
}
