//! What is remembered of a named agent, so that it can be started again: its type, arguments,
//! directory and conversation. Nothing here writes unless one of those has changed.

use std::path::{Path, PathBuf};

use rusqlite::{Row, ToSql, params};

use super::Identity;
use super::binding::{self, Binding};
use crate::agent::{self, Agent, Foreground, Running};
use crate::error::Result;
use crate::json::Json;
use crate::mux::Endpoint;
use crate::store::{Store, Tx};
use crate::sys::process_table::{Instance, Liveness, Start};
use crate::sys::random;

/// How many named panes one command looks into, in the time that tmux takes to start.
const MAX_LOOKS: usize = 8;

#[derive(Clone, Debug)]
pub(crate) struct Remembered {
    pub(crate) identity: Identity,
    /// Its type's name.
    pub(crate) agent: String,
    /// Without a first prompt or a choice of conversation. `None` where the process hid them.
    pub(crate) arguments: Option<Vec<String>>,
    pub(crate) directory: PathBuf,
    pub(crate) conversation: Option<String>,
    pub(crate) transcript: Option<PathBuf>,
    /// Where it ran last.
    pub(crate) pane: Endpoint,
    pub(crate) process: Option<Instance>,
    /// We opened that pane, and the agent is its only program.
    pub(crate) opened: bool,
    /// It is told its name, role and team-mates when it starts.
    pub(crate) introduced: bool,
}

fn select(tx: &Tx, clause: &str, values: &[&dyn ToSql]) -> Result<Vec<Remembered>> {
    let sql = format!(
        "SELECT key, id, name, canonical_name, type, arguments, directory, conversation, transcript,
         pane, pid, started, opened, introduced FROM agents CROSS JOIN identities ON key = identity {clause}"
    );
    tx.all(&sql, values, &Remembered::from_row)
}

pub(crate) fn all(tx: &Tx) -> Result<Vec<Remembered>> {
    select(tx, "", &[])
}

pub(crate) fn find(tx: &Tx, identity: &Identity) -> Result<Option<Remembered>> {
    Ok(select(tx, "WHERE identity = ?", &[&identity.key])?.pop())
}

/// The named agent that was last seen in this pane.
pub(crate) fn in_pane(tx: &Tx, pane: &Endpoint) -> Result<Option<Remembered>> {
    Ok(select(tx, "WHERE pane = ?", &[pane])?.pop())
}

pub(crate) fn forget(tx: &Tx, identity: &Identity) -> Result<()> {
    tx.run("DELETE FROM agents WHERE identity = ?", &[&identity.key]).map(drop)
}

/// The named agents whose process has ended, in the order of their canonical names.
pub(crate) fn resumable(store: &Store) -> Result<Vec<Remembered>> {
    let mut ended = store.read_any(|tx| select(tx, "ORDER BY canonical_name", &[]))?;
    ended.retain(|it| !it.is_running());
    Ok(ended.into_iter().map(Remembered::with_published).collect())
}

impl Remembered {
    fn from_row(row: &Row) -> rusqlite::Result<Remembered> {
        let words = |text: String| {
            let list = Json::parse(&text).ok()?;
            list.as_array()?.iter().map(|it| it.as_str().map(String::from)).collect()
        };
        Ok(Remembered {
            identity: Identity::from_row(row)?,
            agent: row.get(4)?,
            arguments: row.get::<_, Option<String>>(5)?.and_then(words),
            directory: row.get::<_, String>(6)?.into(),
            conversation: row.get(7)?,
            transcript: row.get::<_, Option<String>>(8)?.map(PathBuf::from),
            pane: row.get(9)?,
            process: crate::peer::liveness::agent_from_row(row, 10)?,
            opened: row.get(12)?,
            introduced: row.get(13)?,
        })
    }

    pub(crate) fn save(&self, tx: &Tx) -> Result<()> {
        // A pane that has changed its name holds one agent, not two.
        let sql = "DELETE FROM agents WHERE pane = ? AND pid = ?";
        tx.run(sql, params![self.pane, self.process.map(|it| it.pid)])?;
        let values = params![
            self.identity.key,
            self.agent,
            self.arguments.clone().map(|it| Json::from(it).compact()),
            self.directory.to_string_lossy(),
            self.conversation,
            self.transcript.as_deref().map(Path::to_string_lossy),
            self.pane,
            self.process.map(|it| it.pid),
            self.process.map(|it| it.start),
            self.opened,
            self.introduced,
        ];
        let sql = "REPLACE INTO agents (identity, type, arguments, directory, conversation,
            transcript, pane, pid, started, opened, introduced) VALUES (?,?,?,?,?,?,?,?,?,?,?)";
        tx.run(sql, values).map(drop)
    }

    /// `None` if its type is no longer known.
    pub(crate) fn spec(&self) -> Option<&'static Agent> {
        agent::named(&self.agent)
    }

    pub(crate) fn is_running(&self) -> bool {
        self.process.is_some_and(|it| it.liveness() != Liveness::Gone)
    }

    /// Its process, which may have ended.
    pub(crate) fn running(&self) -> Option<Running> {
        let Instance { pid, start } = self.process?;
        Some(Running { agent: self.spec()?, pid, start: Start(start) })
    }

    /// With the conversation that its process last published. That file outlives a power failure.
    pub(crate) fn with_published(mut self) -> Remembered {
        if let Some(id) = self.running().and_then(published_id) {
            self.enter(&id, None);
        }
        self
    }

    fn enter(&mut self, conversation: &str, transcript: Option<&Path>) {
        if self.conversation.as_deref() != Some(conversation) {
            (self.conversation, self.transcript) = (Some(conversation.to_owned()), None);
        }
        if let Some(path) = transcript {
            self.transcript = Some(path.to_owned());
        }
    }

    /// Whether this is that agent, or the process that launched it.
    fn is_of(&self, pane: &Endpoint, running: Running) -> bool {
        self.pane == *pane
            && self.agent == running.agent.name
            && (self.opened || self.process == Some(running.instance()))
    }

    fn is_like(&self, other: &Remembered) -> bool {
        (&self.pane, self.process, &self.conversation, &self.transcript)
            == (&other.pane, other.process, &other.conversation, &other.transcript)
    }
}

fn published_id(running: Running) -> Option<String> {
    running.published()?.session_id
}

/// An agent that was seen in a named pane.
pub(crate) struct Sighting {
    pub(crate) identity: Identity,
    pane: Endpoint,
    running: Running,
    /// Its conversation's id and transcript, where those are known.
    conversation: Option<(String, Option<PathBuf>)>,
}

impl Sighting {
    /// It reads no transcript and asks no multiplexer.
    pub(crate) fn in_pane(identity: &Identity, pane: &Endpoint) -> Option<Sighting> {
        let foreground = Foreground::of(pane.pane_pid(), Some(pane.server_pid()));
        if foreground.headless {
            return None;
        }
        Some(Sighting::of(identity, pane, foreground.occupant.agent()?))
    }

    fn of(identity: &Identity, pane: &Endpoint, running: Running) -> Sighting {
        let conversation = published_id(running).map(|id| (id, None));
        Sighting { identity: identity.clone(), pane: pane.clone(), running, conversation }
    }

    /// Stores it if it is news. A command that cannot write leaves that to a later one.
    pub(crate) fn note(&self, store: &Store) {
        let Ok(known) = store.read_any(|tx| find(tx, &self.identity)) else { return };
        if self.news(known.as_ref()).is_some() && store.is_writable() {
            let _ = store.write(|tx| {
                // The name may have moved on meanwhile.
                let is_bound =
                    |it: &Binding| it.identity.key == self.identity.key && it.endpoint == self.pane;
                match self.news(find(tx, &self.identity)?.as_ref()) {
                    Some(news) if binding::all(tx)?.iter().any(is_bound) => news.save(tx),
                    _ => Ok(()),
                }
            });
        }
    }

    /// What to remember, unless it is what is known.
    fn news(&self, known: Option<&Remembered>) -> Option<Remembered> {
        let mut now = match known {
            Some(known) if known.is_of(&self.pane, self.running) => known.clone(),
            _ => Remembered {
                identity: self.identity.clone(),
                agent: self.running.agent.name.to_owned(),
                arguments: self
                    .running
                    .arguments()
                    .map(|it| self.running.agent.launch.sort(&it).lasting),
                directory: self.running.cwd()?,
                conversation: None,
                transcript: None,
                pane: self.pane.clone(),
                process: None,
                opened: false,
                introduced: false,
            },
        };
        now.process = Some(self.running.instance());
        if let Some((id, transcript)) = &self.conversation {
            now.enter(id, transcript.as_deref());
        }
        if known.is_some_and(|it| it.is_like(&now)) { None } else { Some(now) }
    }
}

/// The agents that have started in named panes, or have published another conversation, since
/// they were last seen. Of many panes, it looks into a few at random.
pub(crate) fn news(bindings: &[Binding], known: &[Remembered]) -> Vec<Sighting> {
    let skipped =
        if bindings.len() > MAX_LOOKS { u16::from_le_bytes(random::bytes()).into() } else { 0 };
    let look = |binding: &Binding| {
        let Binding { identity, endpoint, .. } = binding;
        let known = known.iter().find(|it| it.identity.key == identity.key);
        let same = known.filter(|it| it.pane == *endpoint && it.is_running());
        let sighting = match same.and_then(Remembered::running) {
            Some(running) => Sighting::of(identity, endpoint, running),
            None => Sighting::in_pane(identity, endpoint)?,
        };
        sighting.news(known).map(|_| sighting)
    };
    let (later, first) = bindings.split_at(skipped % bindings.len().max(1));
    first.iter().chain(later).take(MAX_LOOKS).filter_map(look).collect()
}

/// Notes which conversation an agent is in, if its pane has a name.
pub(crate) fn note_conversation(
    store: &Store,
    pane: &Endpoint,
    running: Running,
    id: &str,
    transcript: Option<&Path>,
) {
    let bindings = store.read_any(binding::all).unwrap_or_default();
    if let Some(Binding { identity, .. }) = bindings.into_iter().find(|it| it.endpoint == *pane) {
        let conversation = Some((id.to_owned(), transcript.map(Path::to_owned)));
        Sighting { identity, pane: pane.clone(), running, conversation }.note(store);
    }
}
