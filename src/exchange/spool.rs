//! Replies from inside a sandbox, where the store can be read but not written.
//!
//! The reply is left in a private directory ([`sandbox`]), and the waiter, or the next command that
//! reads requests, commits it under the usual rules. An entry is named by its receipt; it holds one
//! line with the request's id, the time and the answering thread, and then the exact body.
//! A progress note or a failure has its purpose as an extension, and the latest of each stands.

use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::reply::{self, Accepted, MAX_BODY_BYTES, Purpose, Reply, Verdict};
use super::{RESPONSE_ERROR, Receipt, Request, topic};
use crate::error::{Error, Result};
use crate::json::Json;
use crate::object;
use crate::program::sandbox_hint;
use crate::store::doorbell::{self, Doorbell};
use crate::store::wait::{self, Next, Waited};
use crate::store::{STORAGE_ERROR, Store, Tx, sandbox};
use crate::sys::clock::{Deadline, EpochMs, now_ms};
use crate::sys::{files, input, random};

const DIRECTORY: &str = "replies";
/// How long a reply waits for a live waiter to commit it.
const COMMIT_WAIT_MS: u64 = 2000;
/// Begins the name of an entry that is still being written.
const DRAFT: char = '.';

impl Reply {
    /// Commits it, or spools it where the store cannot be written.
    pub(crate) fn submit(&self, store: &Store) -> Result<Accepted> {
        if !store.exists() {
            return Err(reply::not_found(&self.request_id));
        }
        // A reply that is already spooled came first, so it is committed first.
        match commit_waiting_then(store, |tx| self.commit(tx, now_ms())) {
            Err(error) if crate::store::is_denied(&error) => leave(store, self),
            Err(error) => Err(error),
            Ok((submitted_at, request)) => {
                if reply::announce(store, &request) {
                    reply::see_it_printed(store, &request);
                }
                request.remember_recipient(store);
                Ok(Accepted::Submitted(submitted_at))
            }
        }
    }
}

fn leave(store: &Store, reply: &Reply) -> Result<Accepted> {
    if let Some(submitted_at) = committed(store, reply)? {
        return Ok(Accepted::Submitted(submitted_at));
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
    let topics = request.map_or_else(|| topic::all_of(id), |it| topic::with_helper(&it));
    let is_awaited = doorbell::ring(store.home(), &topics) > 0;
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
    Ok(submitted_at.map_or(Accepted::Spooled, Accepted::Submitted))
}

/// When this very reply was committed, if it was; an error if the rules refuse it.
fn committed(store: &Store, reply: &Reply) -> Result<Option<EpochMs>> {
    match store.read(|tx| reply.judge(tx, now_ms())) {
        Ok(Verdict::Retry(submitted_at, _)) => store.sync().map(|()| Some(submitted_at)),
        Ok(Verdict::First(_)) => Ok(None),
        // A journal left by a crash can be undone only by a writer, who will apply the rules.
        Err(error) if crate::store::is_denied(&error) => Ok(None),
        Err(error) => Err(error),
    }
}

/// The path of the entry, which is an earlier writer's if that one came first.
fn spool(store: &Store, reply: &Reply) -> io::Result<PathBuf> {
    let directory = sandbox::writable_directory(store.home())?.join(DIRECTORY);
    let mut path = directory.join(reply.receipt.as_str());
    if reply.purpose != Purpose::Answer {
        path.set_extension(reply.purpose.word());
        let _ = fs::remove_file(&path);
    }
    match create(&path, reply) {
        Err(error) if error.kind() != io::ErrorKind::AlreadyExists => Err(error),
        _ => Ok(path),
    }
}

fn directories(store: &Store) -> impl Iterator<Item = PathBuf> {
    sandbox::directories(store.home()).into_iter().map(|it| it.join(DIRECTORY))
}

fn find(store: &Store, receipt: &str) -> Option<PathBuf> {
    directories(store).map(|it| it.join(receipt)).find(|path| path.exists())
}

/// An entry appears whole or not at all, and only the first of its name does.
fn create(path: &Path, reply: &Reply) -> io::Result<()> {
    let draft = files::parent(path).join(format!("{DRAFT}{}", random::hex::<6>()));
    let thread = reply.thread.as_deref().unwrap_or_default();
    let header = object! { "id": &reply.request_id, "at": now_ms(), "thread": thread };
    let mut file = files::open_private(&draft, OpenOptions::new().write(true).create_new(true))?;
    let linked = writeln!(file, "{}", Json::from(header).compact())
        .and_then(|()| file.write_all(reply.body.as_bytes()))
        .and_then(|()| file.sync_all())
        .and_then(|()| fs::hard_link(&draft, path));
    let _ = fs::remove_file(&draft);
    linked.and_then(|()| files::sync_dir(files::parent(path)))
}

fn load(path: &Path) -> Option<(Reply, EpochMs)> {
    let content = String::from_utf8(input::read_file(path, 2 * MAX_BODY_BYTES).ok()?).ok()?;
    let (header, body) = content.split_once('\n').filter(|it| it.1.len() <= MAX_BODY_BYTES)?;
    let header = Json::parse(header).ok()?;
    let id = header.get("id")?.as_str()?;
    let reply = Reply {
        purpose: match path.extension() {
            Some(extension) => Purpose::from_word(extension.to_str()?)?,
            None => Purpose::Answer,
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
            || files::age(&entry.path()).is_some_and(|it| it.as_secs() > 600)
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
    commit_waiting_then(store, |_| Ok(()))
}

/// Commits whatever is spooled and does more work, all under one lock. What was spooled stays
/// committed if the rules refuse the work.
pub(crate) fn commit_waiting_then<T>(
    store: &Store,
    work: impl FnOnce(&Tx) -> Result<T>,
) -> Result<T> {
    let by_the_rules = |error: &Error| error.code != STORAGE_ERROR;
    let (mut done, mut topics, mut requests) = (Vec::new(), Vec::new(), Vec::new());
    let outcome = store.write(|tx| {
        for path in entries(store) {
            if let Some((reply, spooled_at)) = load(&path) {
                match reply.commit(tx, spooled_at.min(now_ms())) {
                    Err(error) if !by_the_rules(&error) => return Err(error),
                    Err(_) => {}
                    Ok((_, request)) => requests.push(request),
                }
                topics.push(topic::spooler(&reply.request_id));
            }
            done.push(path);
        }
        match work(tx) {
            Err(error) if !by_the_rules(&error) => Err(error),
            outcome => Ok(outcome),
        }
    })?;
    for path in done {
        let _ = fs::remove_file(path);
    }
    for request in &requests {
        reply::announce(store, request);
    }
    if !topics.is_empty() {
        doorbell::ring(store.home(), &topics);
    }
    outcome
}

fn cannot_spool(error: io::Error) -> Error {
    let hint = sandbox_hint();
    RESPONSE_ERROR
        .error(format!("The store is read-only, and the reply cannot be left in {error}."))
        .and(hint.as_deref().unwrap_or("Run this where either can be written."))
}
