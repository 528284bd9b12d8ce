//! OpenCode: every conversation is in one SQLite file, which is only ever opened read-only.

use std::path::Path;
use std::time::Duration;

use rusqlite::{Connection, OpenFlags, Row, params};

use super::event::CUT_SHORT;
use super::search::MAX_CANDIDATES;
use super::{ContextSize, usage};
use super::{
    EndSign, Events, Format, PossibleConversation, RecordEvents, Search, Transcript, TurnEventKind,
};
use super::{id_after, is_set, moment, string};
use crate::json::Json;
use crate::json::prune::{self, WantedPaths};

pub(crate) static FORMAT: Format = Format {
    agent: "opencode",
    context_size,
    events,
    is_database: true,
    prompts_steer: true,
    end_sign: EndSign::Stop,
    // A relative name is resolved against OpenCode's own directory.
    root: |running, directory| {
        directory.join(running.variable("OPENCODE_DB").unwrap_or_else(|| "opencode.db".into()))
    },
    candidates: |search| candidates(search).unwrap_or_default(),
    locate: |search, _| Some(search.root.clone()),
    is_named_in: |session, title| {
        title.strip_prefix("OC | ").is_some_and(|shown| session.has_name(shown))
    },
    is_fresh_title: |title, _| title == "OpenCode",
    starts_slowly: true,
    ..Format::PLAIN
};

const BUSY_WAIT: Duration = Duration::from_millis(250);

fn open(path: &Path) -> Option<Connection> {
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    if !path.is_file() {
        return None;
    }
    let connection = Connection::open_with_flags(path, flags).ok()?;
    connection.busy_timeout(BUSY_WAIT).ok()?;
    Some(connection)
}

fn data(row: &Row, wanted: WantedPaths) -> rusqlite::Result<Json> {
    let mut bytes = row.get_ref("data")?.as_bytes().unwrap_or_default();
    Ok(prune::read(&mut bytes, wanted).unwrap_or(Json::Null))
}

struct StoredMessage {
    id: String,
    created: i64,
    data: Json,
}

fn events(transcript: &Transcript) -> Option<Events> {
    let (connection, session) = (open(&transcript.path)?, transcript.id.clone());
    let mut before = first_undone(&connection, &session).unwrap_or((i64::MAX, String::new()));
    let messages = std::iter::from_fn(move || {
        let message = message_before(&connection, &session, &before).ok()?;
        let batch = read(&connection, &message).ok()?;
        before = (message.created, message.id);
        Some(batch)
    });
    Some(Box::new(messages.flat_map(RecordEvents::newest_first)))
}

fn context_size(transcript: &Transcript) -> Option<ContextSize> {
    const COUNTS: WantedPaths = &[
        "tokens.input",
        "tokens.output",
        "tokens.reasoning",
        "tokens.cache.read",
        "tokens.cache.write",
    ];
    let connection = open(&transcript.path)?;
    let sql = "SELECT data FROM message WHERE session_id = ? ORDER BY time_created DESC LIMIT 20";
    let mut query = connection.prepare(sql).ok()?;
    let messages = query.query_map([&transcript.id], |row| data(row, COUNTS)).ok()?;
    messages.flatten().find_map(|message| usage::sum(&message, COUNTS))
}

/// After `/undo`, the messages from this one on stay until the next prompt deletes them.
fn first_undone(connection: &Connection, session: &str) -> Option<(i64, String)> {
    let sql = "SELECT revert AS data FROM session WHERE id = ?1";
    let revert = connection.query_row(sql, [session], |row| data(row, &["messageID"])).ok()?;
    let sql = "SELECT time_created, id FROM message WHERE id = ?1";
    let id = string(&revert, &["messageID"])?;
    connection.query_row(sql, [id], |row| Ok((row.get(0)?, row.get(1)?))).ok()
}

fn message_before(
    connection: &Connection,
    session: &str,
    (created, id): &(i64, String),
) -> rusqlite::Result<StoredMessage> {
    const WANTED: WantedPaths =
        &["role", "finish", "summary", "time.completed", "error.name", "error.data.message"];
    let mut query = connection.prepare_cached(
        "SELECT id, time_created, data FROM message
         WHERE session_id = ?1 AND (time_created, id) < (?2, ?3)
         ORDER BY time_created DESC, id DESC LIMIT 1",
    )?;
    query.query_row(params![session, created, id], |row| {
        let data = data(row, WANTED)?;
        Ok(StoredMessage { id: row.get(0)?, created: row.get(1)?, data })
    })
}

fn read(connection: &Connection, message: &StoredMessage) -> rusqlite::Result<RecordEvents> {
    const WANTED: WantedPaths = &[
        "type",
        "text",
        "reason",
        "synthetic",
        "state.input.command",
        "state.input.request",
        "state.metadata.jobId",
        "metadata.providerExecuted",
    ];
    let mut batch = RecordEvents::at(moment(Some(&message.created.into())));
    let mut query = connection
        .prepare_cached("SELECT data FROM part WHERE message_id = ?1 ORDER BY time_created, id")?;
    let parts: Vec<Json> =
        query.query_map([&message.id], |row| data(row, WANTED))?.collect::<Result<_, _>>()?;
    let of_type = |kind| parts.iter().filter(move |part| string(part, &["type"]) == Some(kind));
    let texts = of_type("text").filter(|part| !is_set(part, "synthetic"));
    let text = texts.filter_map(|part| string(part, &["text"])).collect::<Vec<_>>().join("\n\n");
    let last_step = of_type("step-finish").next_back().and_then(|part| string(part, &["reason"]));
    let finish = string(&message.data, &["finish"]).or(last_step);
    let is_done = |call: &Json| {
        call.get("metadata").is_some_and(|metadata| is_set(metadata, "providerExecuted"))
    };
    match (string(&message.data, &["role"]), string(&message.data, &["error", "name"])) {
        (Some("user"), _) => {
            let added = of_type("text").filter(|part| is_set(part, "synthetic"));
            for text in added.filter_map(|part| string(part, &["text"])) {
                if let Some(task) = id_after(text, "<task id=\"") {
                    batch.say(TurnEventKind::TaskEnded, task);
                    batch.say(TurnEventKind::Notice, text);
                }
            }
            batch.say(TurnEventKind::Prompt, text);
        }
        (Some("assistant"), _) if is_set(&message.data, "summary") => {
            batch.mark(TurnEventKind::Compacted)
        }
        (Some("assistant"), Some("MessageAbortedError")) => batch.interrupt(),
        (Some("assistant"), Some(error)) => {
            batch.error(
                Some(error),
                string(&message.data, &["error", "data", "message"]).unwrap_or_default(),
            );
        }
        // Some providers say `stop` for a message that calls tools which are still to be run.
        (Some("assistant"), None) if finish == Some("stop") && of_type("tool").all(is_done) => {
            batch.say(TurnEventKind::Fragment, text);
            batch.mark_at(TurnEventKind::Stopped, moment(message.data.at(&["time", "completed"])));
        }
        (Some("assistant"), None) if finish == Some("length") => batch.error(None, CUT_SHORT),
        // The message calls tools, or is still being written.
        (Some("assistant"), None) => {
            batch.tool(None);
            for call in of_type("tool") {
                let input = |key| string(call, &["state", "input", key]);
                batch.call(string(call, &["tool"]), input("command").or(input("request")));
                let task = string(call, &["state", "metadata", "jobId"]);
                batch.say(TurnEventKind::TaskStarted, task.unwrap_or_default());
            }
        }
        _ => {}
    }
    Ok(batch)
}

fn candidates(search: &Search) -> Option<Vec<PossibleConversation>> {
    let connection = open(&search.root)?;
    // Only `id` and `directory` are in every version's table.
    let mut query = connection
        .prepare(
            "SELECT *, (SELECT max(time_created) FROM message WHERE session_id = session.id) AS last
             FROM session WHERE directory = ?1 AND last >= ?2 ORDER BY last DESC",
        )
        .ok()?;
    let rows = query.query_map(params![search.cwd.to_str()?, search.since.unwrap_or(0)], |row| {
        let session = PossibleConversation {
            transcript: search.transcript(&row.get::<_, String>("id")?, search.root.clone()),
            created: row.get("time_created").ok(),
            modified: row.get("last")?,
            name: row.get("title").ok(),
        };
        Ok(row.get::<_, String>("parent_id").is_err().then_some(session))
    });
    Some(rows.ok()?.flatten().flatten().take(MAX_CANDIDATES).collect())
}
