//! The exchanges between all agents, for a person who wants to see what is going on.

use std::collections::BTreeMap;

use super::{Mark, Request, State, Text, topic};
use crate::error::Result;
use crate::store::doorbell::Doorbell;
use crate::store::{Store, Tx};
use crate::sys::clock::EpochMs;
use crate::text::first_line;

/// How many of the requests that were made before a follower began it checks for changes.
const WATCHED_AT_MOST: i64 = 1000;

pub struct Line {
    pub request: Request,
    /// Its state, in one word.
    pub standing: &'static str,
    pub sender: Option<String>,
    pub addressee: String,
    pub question: Option<String>,
    pub answer: Option<String>,
}

fn standing(request: &Request, now: EpochMs) -> &'static str {
    match request.state {
        _ if request.submitted_at.is_some() => "answered",
        State::Unsent => "unsent",
        _ if request.mark.is_some() => request.mark.map_or("", Mark::word),
        _ if now >= request.accepts_reply_until() => "expired",
        State::Prepared => "queued",
        State::Sending | State::Sent => "waiting",
        State::Uncertain => "uncertain",
    }
}

fn line(tx: &Tx, request: Request, now: EpochMs) -> Result<Line> {
    let excerpt = |which| {
        Ok::<_, crate::error::Error>(request.text(tx, which, now)?.map(|it| first_line(&it, 72)))
    };
    Ok(Line {
        standing: standing(&request, now),
        sender: request.sender(tx)?,
        addressee: request.addressee(tx)?,
        question: excerpt(Text::Prompt)?,
        answer: excerpt(Text::Response)?,
        request,
    })
}

fn newest(tx: &Tx, limit: i64, now: EpochMs) -> Result<Vec<Request>> {
    Request::select(tx, "WHERE forget_at > ? ORDER BY key DESC LIMIT ?", &[&now, &limit])
}

/// The latest exchanges, oldest first.
pub fn recent(store: &Store, limit: i64) -> Result<Vec<Line>> {
    super::read(store, |tx, now| {
        newest(tx, limit, now)?.into_iter().rev().map(|it| line(tx, it, now)).collect()
    })
}

/// Reports each exchange that is new, or whose state has changed.
pub struct Follower<'a> {
    store: &'a Store,
    last_key: i64,
    open: BTreeMap<i64, &'static str>,
}

impl<'a> Follower<'a> {
    /// Also gives the latest exchanges, so that nothing falls between them and the first change.
    pub fn start(store: &'a Store, limit: i64) -> Result<(Doorbell, Follower<'a>, Vec<Line>)> {
        let bell = Doorbell::register(store.home(), &[topic::ANY])?;
        let (known, lines, now) = super::read(store, |tx, now| {
            let known = newest(tx, limit.max(WATCHED_AT_MOST), now)?;
            let shown = known.iter().take(limit as usize).rev();
            let lines = shown.map(|it| line(tx, it.clone(), now)).collect::<Result<Vec<_>>>()?;
            Ok((known, lines, now))
        })?;
        let mut follower = Follower { store, last_key: 0, open: BTreeMap::new() };
        known.iter().for_each(|request| follower.note(request, standing(request, now)));
        Ok((bell, follower, lines))
    }

    pub fn changes(&mut self) -> Result<Vec<Line>> {
        let lines = super::read(self.store, |tx, now| {
            let mut changed = Vec::new();
            for (key, was) in &self.open {
                let request = Request::select(tx, "WHERE key = ?", &[key])?.pop();
                changed.extend(request.filter(|it| standing(it, now) != *was));
            }
            changed.extend(Request::select(tx, "WHERE key > ? ORDER BY key", &[&self.last_key])?);
            changed.into_iter().map(|it| line(tx, it, now)).collect::<Result<Vec<_>>>()
        })?;
        lines.iter().for_each(|line| self.note(&line.request, line.standing));
        Ok(lines)
    }

    fn note(&mut self, request: &Request, standing: &'static str) {
        self.last_key = self.last_key.max(request.key);
        if request.submitted_at.is_some() || request.state == State::Unsent {
            self.open.remove(&request.key);
        } else {
            self.open.insert(request.key, standing);
        }
    }
}
