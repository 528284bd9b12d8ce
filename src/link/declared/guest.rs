//! On a host: the agents here that are declared on a near side, and which of them is calling.
//!
//! The far end of each link keeps a small file, which outlives a dropped link. Every process of the
//! user here can read it, so it tells agents apart, and does not defend them from each other.

use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::agent::{calling, codex};
use crate::error::{Error, Result};
use crate::order;
use crate::peer::follower::{self, VARIABLE};
use crate::peer::{Invocation, PANE_NOT_FOUND};
use crate::program::TMT;
use crate::store::{Home, Store, doorbell};
use crate::sys::clock::{Deadline, now_ms};
use crate::sys::process_table::{self, Instance};
use crate::sys::{files, input, poll, random};
use crate::text::sanitize;

const DIRECTORY: &str = "guests";
const MAX_FILE_BYTES: usize = 64 << 10;
/// How long a far end gets to find an agent that has only just started or been asked.
const FOUND_WITHIN_MS: u64 = 1500;
/// Rung when any guest's file changes.
pub(super) const CHANGES: &str = "guests";

#[derive(Clone, Debug, Default, PartialEq, Eq, miniserde::Serialize, miniserde::Deserialize)]
pub(crate) struct Guest {
    /// Stands for its name on one near side.
    pub(super) key: String,
    pub(super) name: String,
    pub(super) agent: String,
    pub(super) carrier: String,
    pub(super) far_end: Option<Instance>,
    pub(super) process: Option<Instance>,
    pub(super) conversation: Option<String>,
    /// No other process here could be it.
    pub(super) is_alone: bool,
    /// The receipts of its latest requests.
    pub(super) words: Vec<String>,
}

impl Guest {
    /// The one that was last written first.
    pub(super) fn all(home: &Home) -> Vec<Guest> {
        let entries = fs::read_dir(home.run(DIRECTORY)).into_iter().flatten().flatten();
        let mut paths: Vec<PathBuf> = entries.map(|entry| entry.path()).collect();
        paths.retain(|path| path.extension().is_none());
        order::sort_by_key(&mut paths, |path| files::age(path));
        let read = |path: &PathBuf| {
            let bytes = input::read_file(path, MAX_FILE_BYTES).ok()?;
            miniserde::json::from_str(str::from_utf8(&bytes).ok()?).ok()
        };
        paths.iter().filter_map(read).collect()
    }

    pub(super) fn save(&self, home: &Home) -> io::Result<()> {
        let path = home.run(DIRECTORY).join(&self.key);
        let draft = path.with_extension("new");
        files::open_private(&draft, OpenOptions::new().write(true).create(true).truncate(true))?
            .write_all(miniserde::json::to_string(self).as_bytes())?;
        fs::rename(draft, path)?;
        doorbell::ring(home, &[CHANGES]);
        Ok(())
    }

    pub(super) fn age(&self, home: &Home) -> Option<Duration> {
        files::age(&home.run(DIRECTORY).join(&self.key))
    }

    pub(super) fn remove(&self, home: &Home) {
        let _ = fs::remove_file(home.run(DIRECTORY).join(&self.key));
    }

    /// What its far end sleeps on.
    pub(super) fn topic(&self) -> String {
        format!("guest.{}", self.key)
    }

    pub(super) fn is_linked(&self, home: &Home) -> bool {
        let own = self.topic();
        !doorbell::awaited(home, |topic| topic == own).is_empty()
    }

    /// Where its replies wait for a link.
    pub(super) fn kept_directory(&self, home: &Home) -> PathBuf {
        home.path().join("kept-replies").join(&self.key)
    }

    /// Stores the first message of a call durably, for its far end to send.
    pub(crate) fn keep(&self, home: &Home, line: &str) -> io::Result<()> {
        let name = format!("{:016}-{}.call", now_ms(), random::hex::<4>());
        files::replace_private(&self.kept_directory(home).join(name), line.as_bytes())?;
        doorbell::ring(home, &[self.topic()]);
        Ok(())
    }

    /// The declared agent that is calling, if one is. `receipt` is one that it has shown. With no
    /// guest here, this costs one `open`.
    pub(crate) fn calling(
        store: &Store,
        invocation: &Invocation,
        receipt: Option<&str>,
    ) -> Result<Option<Guest>> {
        let (home, named) = (store.home(), invocation.variables().text(VARIABLE));
        let deadline = Deadline::after_ms(FOUND_WITHIN_MS);
        loop {
            let all = Guest::all(home);
            if all.is_empty() && named.is_none() {
                return Ok(None);
            }
            if let Some(guest) = Guest::among(&all, home, invocation, receipt) {
                return Ok(Some(guest.clone()));
            }
            // Whoever has a tmux or a store here has a use for this host's own `tmt`.
            let may_be_local = has_pane(invocation) || store.exists();
            let may_be_guest = receipt.is_some() || invocation.agent().is_some();
            if named.is_none() && (may_be_local || !may_be_guest) {
                return Ok(None);
            }
            let topics: Vec<String> = all.iter().map(Guest::topic).collect();
            if deadline.has_passed() || doorbell::ring(home, &topics) == 0 {
                // The near side checks a receipt.
                return match (&all[..], &named, receipt) {
                    ([only], None, Some(_)) => Ok(Some(only.clone())),
                    _ => Err(unknown(named.as_deref())),
                };
            }
            poll::sleep_through_signals(Deadline::after_ms(50));
        }
    }

    /// By the best evidence that fits any.
    pub(super) fn among<'a>(
        all: &'a [Guest],
        home: &Home,
        invocation: &Invocation,
        receipt: Option<&str>,
    ) -> Option<&'a Guest> {
        let find = |is_it: &dyn Fn(&Guest) -> bool| all.iter().find(|guest| is_it(guest));
        if let Some(guest) = find(&|guest| guest.words.iter().any(|word| Some(&**word) == receipt))
        {
            return Some(guest);
        }
        let (thread, has_pane) = (invocation.codex_thread(), has_pane(invocation));
        let session = thread.clone().or_else(|| invocation.agent()?.session.clone());
        // A conversation may have been resumed in this host's own tmux, long after its link.
        let is_in_session = |guest: &Guest| {
            session.is_some()
                && guest.conversation == session
                && (!has_pane || guest.is_linked(home))
        };
        let above = process_table::ancestors().take_while(|process| !calling::is_daemon(process));
        let above: Vec<Instance> = above.map(|process| process.instance()).collect();
        let is_above = |guest: &Guest| guest.process.is_some_and(|own| above.contains(&own));
        // Codex's daemon lends one agent's variables to all.
        let is_lent = thread.is_some() && all.iter().filter(|it| it.is_codex()).count() > 1;
        let named = invocation.variables().text(VARIABLE).filter(|_| !is_lent);
        let is_named = |guest: &Guest| {
            named.as_ref().is_some_and(|name| follower::is_same_name(name, &guest.name))
        };
        // A sandbox or a daemon hides the caller's ancestors.
        let is_the_only = |guest: &Guest| {
            let is_its_type = (thread.is_some() && guest.is_codex())
                || invocation.agent().is_some_and(|agent| agent.spec.name == guest.agent);
            let sees_agent = thread.is_none()
                && invocation.agent().is_some_and(|agent| agent.process().is_some());
            guest.is_alone && is_its_type && !has_pane && !sees_agent && guest.is_linked(home)
        };
        (find(&is_in_session).or_else(|| find(&is_above)))
            .or_else(|| find(&|guest| is_named(guest) && guest.is_linked(home)))
            .or_else(|| find(&is_named))
            .or_else(|| find(&is_the_only))
    }

    fn is_codex(&self) -> bool {
        self.agent == codex::AGENT.name
    }
}

/// A container may inherit the variables of a tmux that it cannot reach.
pub(super) fn has_pane(invocation: &Invocation) -> bool {
    invocation.access().claim().is_some_and(|claim| Path::new(&claim.socket).exists())
}

fn unknown(named: Option<&str>) -> Error {
    match named.map(sanitize::line) {
        Some(name) => PANE_NOT_FOUND.error(format!(
            "{VARIABLE} is '{name}', and no link has come here for that name, so nothing was done. \
             Tell your user to run `{TMT} add PANE {name} --agent TYPE --host HOST` outside."
        )),
        None => PANE_NOT_FOUND.error(format!(
            "Which declared agent you are cannot be told, so nothing was done. Tell your user to \
             start each with {VARIABLE}=NAME."
        )),
    }
}
