//! Replies from inside a sandbox, where the store can be read but not written.
//!
//! The reply is left in a private directory ([`sandbox`]), and the recipient's helper, the waiter or
//! the next command that reads requests commits it under the usual rules. Until then it would not
//! survive a reboot, so it is not acknowledged.
//!
//! An entry is named by its receipt; it holds one
//! line with the request's id, the time and the answering thread, and then the exact body.
//! A progress note or a failure has its purpose as an extension, and the latest of each stands.

use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::reply::{self, MAX_BODY_BYTES, Reply, ReplyKind, ReplyVerdict};
use super::request::Request;
use super::writer::Writer;
use super::{RESPONSE_ERROR, Receipt, topic};
use crate::error::{Code, Error, Result};
use crate::json::Json;
use crate::object;
use crate::program::sandbox_hint;
use crate::send::helper::{self, Wakes};
use crate::store::doorbell::{self, Doorbell};
use crate::store::wait::{self, Next, Waited};
use crate::store::{STORAGE_ERROR, Store, sandbox};
use crate::sys::clock::{Deadline, EpochMs, now_ms};
use crate::sys::{files, input, random};

const RESPONSE_NOT_DURABLE: Code = Code::failure("RESPONSE_NOT_DURABLE");

const DIRECTORY: &str = "replies";
/// How long a reply waits for a helper or a waiter to commit it. One that no doorbell reaches
/// reads the store every two seconds.
const COMMIT_WAIT_MS: u64 = 4000;
/// Begins the name of an entry that is still being written.
const DRAFT: char = '.';

impl Reply {
    /// Commits the reply, or spools it for another process where the store cannot be written. Gives
    /// the time of the commit.
    pub(crate) fn submit(&self, store: &Store) -> Result<EpochMs> {
        if !store.exists() {
            return Err(reply::not_found(&self.request_id));
        }
        // A reply that is already spooled came first, so it is committed first.
        match commit_waiting_then(store, |writer| self.commit(writer)) {
            Err(error) if crate::store::is_denied(&error) => leave(store, self),
            Err(error) => Err(error),
            Ok(((submitted_at, request), wakes)) => {
                reply::announce(store, &request, wakes);
                request.remember_recipient(store);
                Ok(submitted_at)
            }
        }
    }
}

fn leave(store: &Store, reply: &Reply) -> Result<EpochMs> {
    if let Some(submitted_at) = committed(store, reply)? {
        return Ok(submitted_at);
    }
    let id = &reply.request_id;
    let path = match find(store, reply.receipt.as_str()) {
        Some(earlier) => earlier,
        None => spool(store, reply).map_err(cannot_spool)?,
    };
    let differs =
        |(first, _): (Reply, _)| (first.purpose, &first.body) != (reply.purpose, &reply.body);
    if load(&path).is_some_and(differs) {
        return Err(reply::conflict(id));
    }
    let bell = Doorbell::register(store.home(), &[topic::spooler(id)]);
    let request = store.read(|tx| Request::find(tx, id, now_ms())).ok().flatten();
    let helper = request.and_then(|it| it.to.place.helper());
    let topics: Vec<String> =
        topic::all_of(id).into_iter().chain(helper.iter().map(helper::topic)).collect();
    let is_awaited = doorbell::ring(store.home(), &topics) > 0
        || helper.is_some_and(|to| helper::is_running(store.home(), &to));
    let submitted_at = match bell {
        Ok(bell) if is_awaited => {
            let read = || Ok(committed(store, reply)?.map_or(Next::Sleep, Next::Done));
            match wait::on(&bell, Deadline::after_ms(COMMIT_WAIT_MS), read)? {
                Waited::Done(submitted_at) => Some(submitted_at),
                Waited::TimedOut | Waited::Interrupted => None,
            }
        }
        // This also catches another reply that was committed while ours was being written.
        _ => committed(store, reply)?,
    };
    submitted_at.ok_or_else(|| {
        RESPONSE_NOT_DURABLE
            .error(format!(
                "The store is read-only here, and nothing has taken in the reply to {id} yet. It is \
                 kept in a temporary file, where its asker will find it, but a reboot would lose it."
            ))
            .suggest("Running the same command again is safe, and succeeds once it is stored.".into())
            .context(object! { "status": "spooled", "requestId": id, "bodyBytes": reply.body.len() })
    })
}

/// When this very reply was committed, if it was; an error if the rules refuse it.
fn committed(store: &Store, reply: &Reply) -> Result<Option<EpochMs>> {
    match store.read(|tx| reply.judge(tx, now_ms())) {
        Ok(ReplyVerdict::Retry(submitted_at, _)) => store.sync().map(|()| Some(submitted_at)),
        Ok(ReplyVerdict::First(_)) => Ok(None),
        // A journal left by a crash can be undone only by a writer, who will apply the rules.
        Err(error) if crate::store::is_denied(&error) => Ok(None),
        Err(error) => Err(error),
    }
}

/// The path of the entry, which is an earlier writer's if that one came first.
fn spool(store: &Store, reply: &Reply) -> io::Result<PathBuf> {
    let directory = sandbox::writable_directory(store.home())?.join(DIRECTORY);
    let mut path = directory.join(reply.receipt.as_str());
    if reply.purpose != ReplyKind::Answer {
        path.set_extension(reply.purpose.word());
        let _ = fs::remove_file(&path);
    }
    match create(&path, reply) {
        Err(error) if error.kind() != io::ErrorKind::AlreadyExists => Err(error),
        _ => Ok(path),
    }
}

fn directories(store: &Store) -> impl Iterator<Item = PathBuf> {
    sandbox::directories(store.home()).into_iter().map(|directory| directory.join(DIRECTORY))
}

fn find(store: &Store, receipt: &str) -> Option<PathBuf> {
    directories(store).map(|directory| directory.join(receipt)).find(|path| path.exists())
}

/// Writes an entry whole or not at all. If one of that name exists, it stays.
fn create(path: &Path, reply: &Reply) -> io::Result<()> {
    let draft = files::parent(path).join(format!("{DRAFT}{}", random::hex::<6>()));
    let thread = reply.thread.as_deref().unwrap_or_default();
    let header = object! { "id": &reply.request_id, "at": now_ms(), "thread": thread };
    let mut file = files::open_private(&draft, OpenOptions::new().write(true).create_new(true))?;
    let linked = writeln!(file, "{}", Json::from(header).compact())
        .and_then(|()| file.write_all(reply.body.as_bytes()))
        .and_then(|()| files::sync_all(&file))
        .and_then(|()| fs::hard_link(&draft, path));
    let _ = fs::remove_file(&draft);
    linked.and_then(|()| files::sync_dir(files::parent(path)))
}

fn load(path: &Path) -> Option<(Reply, EpochMs)> {
    let content = String::from_utf8(input::read_file(path, 2 * MAX_BODY_BYTES).ok()?).ok()?;
    let (header, body) =
        content.split_once('\n').filter(|parts| parts.1.len() <= MAX_BODY_BYTES)?;
    let header = Json::parse(header).ok()?;
    let id = header.get("id")?.as_str()?;
    let reply = Reply {
        purpose: match path.extension() {
            Some(extension) => ReplyKind::from_word(extension.to_str()?)?,
            None => ReplyKind::Answer,
        },
        request_id: id.into(),
        receipt: Receipt::parse(path.file_stem()?.to_str()?, id).ok()?,
        body: body.into(),
        thread: header.get("thread")?.as_str().filter(|it| !it.is_empty()).map(String::from),
    };
    Some((reply, header.get("at")?.as_i64()?))
}

fn entries(store: &Store) -> Vec<PathBuf> {
    let is_ready = |entry: &fs::DirEntry| {
        // A draft this old was left by a writer that died. It does not load, and so is removed.
        !entry.file_name().to_string_lossy().starts_with(DRAFT)
            || files::age(&entry.path()).is_some_and(|age| age.as_secs() > 600)
    };
    let listed = directories(store).flat_map(fs::read_dir).flatten().flatten();
    listed.filter(is_ready).map(|entry| entry.path()).collect()
}

/// For a reader that cannot commit: the sentences that say so, if this request's reply is spooled.
pub(crate) fn explain_waiting(store: &Store, request: &Request) -> Option<String> {
    find(store, &request.receipt)?;
    let hint = sandbox_hint().map(|hint| format!(" {hint}")).unwrap_or_default();
    Some(format!(
        "A reply is spooled, and only a command that can write to the store can take it in.{hint}"
    ))
}

/// Commits whatever is spooled, if anything is and we can.
pub(crate) fn commit_waiting(store: &Store) -> Result<()> {
    if entries(store).is_empty() || !store.is_writable() {
        return Ok(());
    }
    commit_waiting_then(store, |_| Ok(())).map(drop)
}

/// Commits whatever is spooled and does more work, all under one lock. What was spooled stays
/// committed if the rules refuse the work, whose own wakes are left to the caller.
fn commit_waiting_then<T>(
    store: &Store,
    work: impl FnOnce(&mut Writer) -> Result<T>,
) -> Result<(T, Wakes)> {
    let by_the_rules = |error: &Error| error.code != STORAGE_ERROR;
    let (mut done, mut wakes) = (Vec::new(), Wakes::default());
    let outcome = store.write(|tx| {
        for path in entries(store) {
            if let Some((reply, spooled_at)) = load(&path) {
                let mut writer = Writer::new(tx, store.home());
                writer.now = writer.now.min(spooled_at);
                match reply.commit(&mut writer) {
                    Err(error) if !by_the_rules(&error) => return Err(error),
                    _ => wakes.add(writer.wakes),
                }
                wakes.topics.push(topic::spooler(&reply.request_id));
            }
            done.push(path);
        }
        let mut writer = Writer::new(tx, store.home());
        match work(&mut writer) {
            Err(error) if !by_the_rules(&error) => Err(error),
            outcome => Ok(outcome.map(|value| (value, writer.wakes))),
        }
    })?;
    for path in done {
        let _ = fs::remove_file(path);
    }
    wakes.send(store);
    outcome
}

fn cannot_spool(error: io::Error) -> Error {
    let hint = sandbox_hint();
    RESPONSE_ERROR
        .error(format!("The store is read-only, and the reply cannot be left in {error}."))
        .and(hint.as_deref().unwrap_or("Run this where either can be written."))
}
