//! What is remembered of a named agent, so that it can be started again: its type, arguments,
//! directory, account and conversation, and never a secret.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use rusqlite::{Row, ToSql, params};

use super::Identity;
use crate::agent::tools::ToolLevel;
use crate::agent::{self, Agent, RunningAgent, secrets};
use crate::error::Result;
use crate::json::{Json, Object};
use crate::mux::Endpoint;
use crate::peer::liveness::agent_from_row;
use crate::store::{Store, Tx};
use crate::sys::clock::now_ms;
use crate::sys::process_table::{Instance, Liveness, StartTime};

crate::word_enum! {
    /// What was known of an agent when we ended it.
    pub(crate) enum Stop {
        InKnownConversation = "known",
        InUnknownConversation = "unknown",
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Remembered {
    pub(crate) identity: Identity,
    /// The name of the agent's type.
    pub(crate) agent: String,
    /// Its arguments, without a first prompt or a choice of conversation. `None` where the process
    /// hid them.
    pub(crate) arguments: Option<Vec<String>>,
    /// The names of the secrets that were taken out of the arguments.
    pub(crate) withheld: Vec<String>,
    /// The store still holds those secrets, as 0.2.0 wrote them.
    is_exposed: bool,
    /// Where it was started.
    pub(crate) directory: PathBuf,
    pub(crate) moved_to: Option<PathBuf>,
    /// The variables that choose its account or its sandbox. `None` where they could not be read.
    pub(crate) variables: Option<Vec<(String, String)>>,
    /// The program or sandbox that it ran inside.
    pub(crate) wrapper: Option<String>,
    /// The file that we ran to start it.
    pub(crate) launcher: Option<PathBuf>,
    /// The permission modes that it was last seen in.
    pub(crate) modes: Vec<String>,
    /// The role that its conversation was last told, empty for none, if that is known.
    pub(crate) role: Option<String>,
    pub(crate) stopped: Option<Stop>,
    pub(crate) conversation: Option<String>,
    pub(crate) transcript: Option<PathBuf>,
    /// Where it ran last.
    pub(crate) pane: Endpoint,
    pub(crate) process: Option<Instance>,
    /// We opened that pane, and the agent is its only program.
    pub(crate) opened: bool,
    /// It is told its name, role and team-mates when it starts.
    pub(crate) introduced: bool,
    /// The level of the MCP server that we gave it at launch.
    pub(crate) tools: Option<ToolLevel>,
    /// The agent that started it, if one did.
    pub(crate) starter: Option<String>,
}

fn select(tx: &Tx, clause: &str, values: &[&dyn ToSql]) -> Result<Vec<Remembered>> {
    let sql = format!(
        "SELECT key, id, name, canonical_name, type, arguments, directory, conversation, transcript,
         pane, pid, started, opened, introduced, variables, wrapper, launcher, moved_to, mode, role,
         withheld, stopped, starter, tools
         FROM agents CROSS JOIN identities ON key = identity {clause}"
    );
    tx.all(&sql, values, &Remembered::from_row)
}

pub(crate) fn all(tx: &Tx) -> Result<Vec<Remembered>> {
    select(tx, "", &[])
}

pub(crate) fn find(tx: &Tx, identity: &Identity) -> Result<Option<Remembered>> {
    Ok(select(tx, "WHERE identity = ?", &[&identity.key])?.pop())
}

/// The agent that last had this name.
pub(crate) fn named(store: &Store, name: &str) -> Result<Option<Remembered>> {
    store.read_any(|tx| super::find(tx, name)?.map_or(Ok(None), |identity| find(tx, &identity)))
}

/// As [`named`], if it has ended.
pub(crate) fn ended(store: &Store, name: &str) -> Result<Option<Remembered>> {
    Ok(named(store, name)?.filter(|known| !known.is_running()))
}

/// The named agent that was last seen in this pane.
pub(crate) fn in_pane(tx: &Tx, pane: &Endpoint) -> Result<Option<Remembered>> {
    Ok(select(tx, "WHERE pane = ?", &[pane])?.pop())
}

/// What the agent in this pane was told about itself, if only its conversation holds that.
pub(crate) fn introduction(tx: &Tx, pane: &Endpoint) -> Result<Option<String>> {
    let sql = "SELECT content FROM agents CROSS JOIN profiles USING (identity)
        WHERE pane = ? AND introduced AND kind = 'introduction'";
    tx.value(sql, &[pane])
}

pub(crate) fn set_introduction(tx: &Tx, identity: &Identity, text: Option<&str>) -> Result<()> {
    tx.run("DELETE FROM profiles WHERE identity = ? AND kind = 'introduction'", &[&identity.key])?;
    let Some(text) = text else { return Ok(()) };
    let sql = "INSERT INTO profiles VALUES (?, 'introduction', ?, ?)";
    tx.run(sql, params![identity.key, now_ms(), text]).map(drop)
}

pub(crate) fn forget(tx: &Tx, identity: &Identity) -> Result<()> {
    set_introduction(tx, identity, None)?;
    tx.run("DELETE FROM agents WHERE identity = ?", &[&identity.key]).map(drop)
}

/// The named agents whose process has ended, in the order of their canonical names.
pub(crate) fn resumable(store: &Store) -> Result<Vec<Remembered>> {
    // Usually all are running, and then no whole row need be read.
    let sql = "SELECT pid, started FROM agents";
    let processes: Vec<Option<Instance>> =
        store.read_any(|tx| tx.all(sql, &[], &|row| agent_from_row(row, 0)))?;
    if processes.into_iter().all(is_running) {
        return Ok(Vec::new());
    }
    let mut ended = store.read_any(|tx| select(tx, "ORDER BY canonical_name", &[]))?;
    ended.retain(|it| !it.is_running());
    Ok(ended.into_iter().map(Remembered::with_published).collect())
}

fn is_running(process: Option<Instance>) -> bool {
    process.is_some_and(|process| process.liveness() != Liveness::Gone)
}

/// Rewrites the arguments that 0.2.0 stored with their secrets, and erases the old bytes. A command
/// that cannot write leaves that to a later one.
pub(crate) fn erase_secrets(store: &Store, known: &[Remembered]) {
    if known.iter().any(|agent| agent.is_exposed) && store.is_writable() {
        let rewrite = |tx: &Tx| {
            all(tx)?.iter().filter(|agent| agent.is_exposed).try_for_each(|agent| agent.save(tx))
        };
        let _ = store.write(rewrite).and_then(|()| store.erase_deleted());
    }
}

/// The variables to remember of an agent, whose environment `variable` reads.
pub(crate) fn lasting_variables(
    agent: &Agent,
    variable: impl Fn(&str) -> Option<OsString>,
) -> Vec<(String, String)> {
    let accounts = agent.directory_variables.iter().map(|(name, _)| *name);
    let has_own_home = variable("HOME") != std::env::var_os("HOME");
    let names = accounts
        .chain(agent.launch.options.variables.split_ascii_whitespace())
        .chain(has_own_home.then_some("HOME"));
    let with_value = |name: &str| Some((name.to_owned(), variable(name)?.into_string().ok()?));
    names.filter_map(with_value).collect()
}

impl Remembered {
    /// An agent that was started by hand, of which no more is known yet.
    pub(crate) fn new(
        identity: &Identity,
        agent: &Agent,
        arguments: Option<&[String]>,
        directory: PathBuf,
        pane: &Endpoint,
    ) -> Remembered {
        let scrubbed = arguments.map(|all| secrets::scrub(&agent.launch.sort(all).lasting));
        let (arguments, withheld) = scrubbed.map(|clean| (clean.arguments, clean.withheld)).unzip();
        Remembered {
            identity: identity.clone(),
            agent: agent.name.to_owned(),
            arguments,
            withheld: withheld.unwrap_or_default(),
            is_exposed: false,
            directory,
            moved_to: None,
            variables: None,
            wrapper: None,
            launcher: None,
            modes: Vec::new(),
            role: None,
            stopped: None,
            conversation: None,
            transcript: None,
            pane: pane.clone(),
            process: None,
            opened: false,
            introduced: false,
            tools: None,
            starter: None,
        }
    }

    fn from_row(row: &Row) -> rusqlite::Result<Remembered> {
        let text = |column| row.get::<_, Option<String>>(column);
        let words = |text: String| -> Option<Vec<String>> {
            let list = Json::parse(&text).ok()?;
            list.as_array()?.iter().map(|word| word.as_str().map(String::from)).collect()
        };
        let pairs = |text: String| {
            let pair = |(name, value): (&str, &Json)| Some((name.into(), value.as_str()?.into()));
            Json::parse(&text).ok()?.as_object()?.iter().map(pair).collect()
        };
        let mut known = Remembered {
            identity: Identity::from_row(row)?,
            agent: row.get(4)?,
            arguments: text(5)?.and_then(words),
            directory: row.get::<_, String>(6)?.into(),
            conversation: row.get(7)?,
            transcript: text(8)?.map(PathBuf::from),
            pane: row.get(9)?,
            process: agent_from_row(row, 10)?,
            opened: row.get(12)?,
            introduced: row.get(13)?,
            variables: text(14)?.and_then(pairs),
            wrapper: text(15)?,
            launcher: text(16)?.map(PathBuf::from),
            moved_to: text(17)?.map(PathBuf::from),
            modes: text(18)?.unwrap_or_default().split_whitespace().map(String::from).collect(),
            role: text(19)?,
            withheld: Vec::new(),
            is_exposed: false,
            stopped: row.get(21)?,
            starter: row.get(22)?,
            tools: row.get(23)?,
        };
        match (text(20)?.and_then(words), &mut known.arguments) {
            (Some(withheld), _) => known.withheld = withheld,
            (None, Some(arguments)) => {
                let scrubbed = secrets::scrub(arguments);
                known.is_exposed = !scrubbed.withheld.is_empty();
                (*arguments, known.withheld) = (scrubbed.arguments, scrubbed.withheld);
            }
            (None, None) => {}
        }
        Ok(known)
    }

    pub(crate) fn save(&self, tx: &Tx) -> Result<()> {
        // A pane that has changed its name holds one agent, not two.
        let sql = "DELETE FROM agents WHERE pane = ? AND pid = ?";
        tx.run(sql, params![self.pane, self.process.map(|it| it.pid)])?;
        let as_object = |pairs: &Vec<(String, String)>| {
            let add = |all: Object, (name, value): (String, String)| all.with(name, value);
            Json::from(pairs.iter().cloned().fold(Object::new(), add)).compact()
        };
        let values = params![
            self.identity.key,
            self.agent,
            self.arguments.clone().map(|words| Json::from(words).compact()),
            self.directory.to_string_lossy(),
            self.conversation,
            self.transcript.as_deref().map(Path::to_string_lossy),
            self.pane,
            self.process.map(|it| it.pid),
            self.process.map(|it| it.start),
            self.opened,
            self.introduced,
            self.variables.as_ref().map(as_object),
            self.wrapper,
            self.launcher.as_deref().map(Path::to_string_lossy),
            self.moved_to.as_deref().map(Path::to_string_lossy),
            self.modes.join(" "),
            self.role,
            Json::from(self.withheld.clone()).compact(),
            self.stopped,
            self.starter,
            self.tools,
        ];
        let sql = "REPLACE INTO agents (identity, type, arguments, directory, conversation,
            transcript, pane, pid, started, opened, introduced, variables, wrapper, launcher,
            moved_to, mode, role, withheld, stopped, starter, tools)
            VALUES (?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?)";
        tx.run(sql, values).map(drop)
    }

    pub(crate) fn working_directory(&self) -> &Path {
        self.moved_to.as_ref().unwrap_or(&self.directory)
    }

    pub(crate) fn has_been_in(&self, directory: &Path) -> bool {
        self.directory == directory || self.working_directory() == directory
    }

    /// Where its account keeps its settings and conversations.
    pub(crate) fn agent_directory(&self) -> Option<PathBuf> {
        self.spec()?.directory_in(|name| {
            let own = self.variables.iter().flatten().find(|(own, _)| own == name);
            let is_ours = name == "HOME" || self.variables.is_none();
            own.map(|(_, value)| value.into()).or(std::env::var_os(name).filter(|_| is_ours))
        })
    }

    /// `None` if its type is no longer known.
    pub(crate) fn spec(&self) -> Option<&'static Agent> {
        agent::named(&self.agent)
    }

    pub(crate) fn is_running(&self) -> bool {
        is_running(self.process)
    }

    /// Its process, which may have ended.
    pub(crate) fn running(&self) -> Option<RunningAgent> {
        let Instance { pid, start } = self.process?;
        Some(RunningAgent::new(self.spec()?, pid, StartTime(start)))
    }

    /// Adds the conversation that the agent's process last published. That file outlives a power
    /// failure.
    pub(crate) fn with_published(mut self) -> Remembered {
        if let Some(id) = self.running().and_then(|running| running.published()?.session_id) {
            self.enter(&id, None);
        }
        self
    }

    pub(super) fn enter(&mut self, conversation: &str, transcript: Option<&Path>) {
        if self.conversation.as_deref() != Some(conversation) {
            (self.conversation, self.transcript) = (Some(conversation.to_owned()), None);
        }
        if let Some(path) = transcript {
            self.transcript = Some(path.to_owned());
        }
    }

    /// Whether this is that agent, or the process that launched it.
    pub(super) fn is_of(&self, pane: &Endpoint, running: RunningAgent) -> bool {
        self.pane == *pane
            && self.agent == running.agent.name
            && (self.opened || self.process == Some(running.instance()))
    }

    pub(super) fn is_like(&self, other: &Remembered) -> bool {
        (&self.pane, self.process, &self.conversation, &self.transcript)
            == (&other.pane, other.process, &other.conversation, &other.transcript)
            && (&self.moved_to, &self.wrapper, &self.variables)
                == (&other.moved_to, &other.wrapper, &other.variables)
    }
}
