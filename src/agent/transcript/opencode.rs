//! OpenCode: every conversation is in one SQLite file, which is only ever opened read-only.

use std::path::{Path, PathBuf};
use std::time::Duration;

use rusqlite::{Connection, OpenFlags, Row, params};

use super::search::MAX_CANDIDATES;
use super::{Candidate, Event, Events, Format, Kind, Search, Transcript};
use super::{is_set, is_shortened, moment, string};
use crate::json::Json;
use crate::json::prune::{self, Wanted};

pub static FORMAT: Format = Format {
    agent: "opencode",
    events,
    candidates: |search| candidates(search).unwrap_or_default(),
    locate: |search, _| Some(database(search)),
    is_named_in: |session, title| {
        let shown = title.strip_prefix("OC | ").zip(session.name.as_deref());
        shown.is_some_and(|(shown, name)| is_shortened(shown, name))
    },
    is_fresh_title: |title, _| title == "OpenCode",
    ..Format::PLAIN
};

const BUSY_WAIT: Duration = Duration::from_millis(250);

fn database(search: &Search) -> PathBuf {
    search.root.join("opencode.db")
}

fn open(path: &Path) -> Option<Connection> {
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let connection = path.is_file().then(|| Connection::open_with_flags(path, flags).ok())??;
    connection.busy_timeout(BUSY_WAIT).ok()?;
    Some(connection)
}

fn data(row: &Row, wanted: Wanted) -> rusqlite::Result<Json> {
    let mut bytes = row.get_ref("data")?.as_bytes().unwrap_or_default();
    Ok(prune::read(&mut bytes, wanted).unwrap_or(Json::Null))
}

struct Stored {
    id: String,
    created: i64,
    data: Json,
}

fn events(transcript: &Transcript) -> Option<Events> {
    let (connection, session) = (open(&transcript.path)?, transcript.id.clone());
    let mut before = (i64::MAX, String::new());
    let messages = std::iter::from_fn(move || {
        let message = message_before(&connection, &session, &before).ok()?;
        let event = event(&connection, &message).ok()?;
        before = (message.created, message.id);
        Some(event)
    });
    Some(Box::new(messages.flatten()))
}

fn message_before(
    connection: &Connection,
    session: &str,
    (created, id): &(i64, String),
) -> rusqlite::Result<Stored> {
    let mut query = connection.prepare_cached(
        "SELECT id, time_created, data FROM message
         WHERE session_id = ?1 AND (time_created, id) < (?2, ?3)
         ORDER BY time_created DESC, id DESC LIMIT 1",
    )?;
    query.query_row(params![session, created, id], |row| {
        let data = data(row, &["role", "finish", "summary"])?;
        Ok(Stored { id: row.get(0)?, created: row.get(1)?, data })
    })
}

fn event(connection: &Connection, message: &Stored) -> rusqlite::Result<Option<Event>> {
    let finish = string(&message.data, &["finish"]);
    let kind = match string(&message.data, &["role"]) {
        Some("user") => Kind::Prompt,
        // A summary is what compaction wrote, and the other endings are calls of tools.
        Some("assistant") if is_set(&message.data, "summary") => return Ok(None),
        Some("assistant") if finish.is_none_or(|it| it == "stop") => Kind::Fragment,
        _ => return Ok(None),
    };
    let mut query = connection
        .prepare_cached("SELECT data FROM part WHERE message_id = ?1 ORDER BY time_created, id")?;
    let parts = query
        .query_map([&message.id], |row| data(row, &["type", "text", "reason", "synthetic"]))?;
    let (mut texts, mut has_ended) = (Vec::new(), kind == Kind::Prompt || finish.is_some());
    for part in parts {
        let part = part?;
        match string(&part, &["type"]) {
            Some("text") if !is_set(&part, "synthetic") => {
                texts.extend(string(&part, &["text"]).map(String::from));
            }
            Some("step-finish") => has_ended |= string(&part, &["reason"]) == Some("stop"),
            _ => {}
        }
    }
    let at = moment(Some(&message.created.into()));
    Ok(Event::said(kind, texts.join("\n\n"), at).filter(|_| has_ended))
}

fn candidates(search: &Search) -> Option<Vec<Candidate>> {
    let connection = open(&database(search))?;
    // Only `id` and `directory` are in every version's table.
    let mut query = connection
        .prepare(
            "SELECT *, (SELECT max(time_created) FROM message WHERE session_id = session.id) AS last
             FROM session WHERE directory = ?1 AND last >= ?2 ORDER BY last DESC",
        )
        .ok()?;
    let rows = query.query_map(params![search.cwd.to_str()?, search.since.unwrap_or(0)], |row| {
        let session = Candidate {
            transcript: search.transcript(&row.get::<_, String>("id")?, database(search)),
            created: row.get("time_created").ok(),
            modified: row.get("last")?,
            name: row.get("title").ok(),
        };
        Ok(row.get::<_, String>("parent_id").is_err().then_some(session))
    });
    Some(rows.ok()?.flatten().flatten().take(MAX_CANDIDATES).collect())
}
