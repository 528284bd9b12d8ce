//! A copy of a conversation's latest events, as it crosses a link and is kept on the near side: one
//! JSON array of `[kind, text, time]`, newest first. Every reader of turns works on it as on the
//! agent's own file.

use super::event::{Events, TurnEvent, TurnEventKind, TurnFailure};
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

static KINDS: [(&str, TurnEventKind); 24] = [
    ("prompt", TurnEventKind::Prompt),
    ("remark", TurnEventKind::Remark),
    ("queued", TurnEventKind::Queued),
    ("withdrawn", TurnEventKind::Withdrawn),
    ("notice", TurnEventKind::Notice),
    ("fragment", TurnEventKind::Fragment),
    ("closing", TurnEventKind::Closing),
    ("whole", TurnEventKind::Whole),
    ("plan", TurnEventKind::Plan),
    ("sent-back", TurnEventKind::SentBack),
    ("tool", TurnEventKind::Tool),
    ("task-started", TurnEventKind::TaskStarted),
    ("alarm-set", TurnEventKind::AlarmSet),
    ("task-reported", TurnEventKind::TaskReported),
    ("task-ended", TurnEventKind::TaskEnded),
    ("started", TurnEventKind::Started),
    ("stopped", TurnEventKind::Stopped),
    ("ended", TurnEventKind::Ended),
    ("usage-limit", TurnEventKind::Failed(TurnFailure::UsageLimit)),
    ("api-error", TurnEventKind::Failed(TurnFailure::ApiError)),
    ("interrupted", TurnEventKind::Failed(TurnFailure::Interrupted)),
    ("resumed", TurnEventKind::Resumed),
    ("compacted", TurnEventKind::Compacted),
    ("gap", TurnEventKind::Gap),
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

fn encode(TurnEvent { kind, text, at }: TurnEvent) -> Json {
    let word = KINDS.iter().find(|(_, known)| *known == kind).map_or("gap", |(word, _)| word);
    let (word, text): (&str, Json) = match kind {
        TurnEventKind::LimitResets(reset) => (LIMIT_RESETS, reset.into()),
        TurnEventKind::Tool => {
            (word, text.chars().take(MAX_COMMAND_CHARS).collect::<String>().into())
        }
        _ => (word, text.into()),
    };
    Json::Array(vec![word.into(), text, at.into()])
}

/// An event of a copy, with `shift` added to its time. A limit's reset is not shifted: it is the
/// provider's time.
fn decode(event: &Json, shift: i64) -> Option<TurnEvent> {
    let [word, text, at] = event.as_array()? else { return None };
    let (word, at) = (word.as_str()?, moment(Some(at)).map(|at| at.saturating_add(shift)));
    if word == LIMIT_RESETS {
        return Some(TurnEvent {
            kind: TurnEventKind::LimitResets(moment(Some(text))?),
            text: "".into(),
            at,
        });
    }
    let (_, kind) = KINDS.iter().find(|(known, _)| *known == word)?;
    Some(TurnEvent { kind: *kind, text: text.as_str()?.into(), at })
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
                copy.push(encode(TurnEvent { kind: TurnEventKind::Gap, text: String::new(), at }));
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
        let is_work = |event: &TurnEvent| {
            event.kind == TurnEventKind::Tool
                || (event.kind == TurnEventKind::Fragment && marks_its_end)
        };
        let mut events = self.events().peekable();
        let is_at_work = events.peek().is_some_and(is_work);
        let mut outline = format!("{} {is_at_work}", self.id);
        for event in events.filter(|event| !is_work(event)).take(2) {
            outline += &encode(TurnEvent { text: event.text.len().to_string(), ..event }).compact();
        }
        outline
    }
}
