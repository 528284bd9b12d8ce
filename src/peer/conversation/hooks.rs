//! What agents' hooks have said about which conversation is in which pane. A record holds only for
//! the process that was in the pane when it was made.

use std::path::{Path, PathBuf};

use super::{AgentPane, Conversation, Evidence};
use crate::agent::transcript::{Search, Transcript};
use crate::agent::{self, Agent, RunningAgent};
use crate::error::Result;
use crate::mux::{Endpoint, Pane};
use crate::peer::identity::sighting;
use crate::store::{Store, Tx};
use crate::sys::process_table::{self, Instance, Liveness};

#[derive(PartialEq, Eq)]
struct HookRecord {
    id: String,
    transcript: Option<String>,
}

/// Notes that this pane's agent is in this conversation. It writes only a change, and ignores
/// an agent that the pane's own agent runs as a tool, which inherits the pane's variables.
pub(crate) fn record(
    store: &Store,
    pane: &Pane,
    agent: &Agent,
    id: &str,
    transcript: Option<&Path>,
) -> Result<()> {
    let Some(agent_pane) = AgentPane::of(pane).filter(|found| found.running.agent == agent) else {
        return Ok(());
    };
    let transcript = transcript.filter(|it| it.is_absolute()).and_then(Path::to_str);
    let is_known = hook_record(store, &agent_pane)?.is_some_and(|known| {
        known.id == id && transcript.is_none_or(|path| known.transcript.as_deref() == Some(path))
    });
    if is_known || id.is_empty() || is_called_by_nested_agent(&agent_pane) {
        return Ok(());
    }
    sighting::note_conversation(
        store,
        &pane.endpoint,
        agent_pane.running,
        id,
        transcript.map(Path::new),
    );
    store.write(|tx| {
        forget_exited(tx)?;
        tx.run(
            "INSERT OR REPLACE INTO conversations VALUES (?, ?, ?, ?, ?)",
            &[
                &pane.endpoint,
                &agent_pane.running.pid,
                &agent_pane.running.start.0,
                &id,
                &transcript,
            ],
        )
        .map(drop)
    })
}

/// Notes, inside a reply's commit, that this Codex thread answered a request put to this pane.
pub(crate) fn record_answer(tx: &Tx, pane: &Endpoint, asked: Instance, thread: &str) -> Result<()> {
    let is_asked =
        |found: &RunningAgent| *found.agent == agent::codex::AGENT && found.instance() == asked;
    if agent::in_pane(pane.pane_pid()).agent().filter(is_asked).is_some() {
        let sql = "INSERT INTO conversations VALUES (?1, ?2, ?3, ?4, NULL) ON CONFLICT DO UPDATE
                   SET pid = ?2, started = ?3, id = ?4, transcript = NULL WHERE id <> ?4 OR pid <> ?2";
        tx.run(sql, &[pane, &asked.pid, &asked.start, &thread])?;
    }
    Ok(())
}

/// Notes that a conversation has ended. It writes only if there is something to forget.
pub(crate) fn forget(store: &Store, id: &str) -> Result<()> {
    if recorded_panes(store, id)?.is_empty() {
        return Ok(());
    }
    store.write(|tx| tx.run("DELETE FROM conversations WHERE id = ?", &[&id]).map(drop))
}

/// The panes where a hook last placed this conversation, while the same agent still runs there.
pub(crate) fn recorded_panes(store: &Store, id: &str) -> Result<Vec<Endpoint>> {
    let found = store.read_any(|tx| processes(tx, Some(id)))?;
    Ok(found.into_iter().filter(|(_, has_exited)| !has_exited).map(|(pane, _)| pane).collect())
}

pub(super) fn conversation(
    store: &Store,
    agent_pane: &AgentPane,
    search: &Search,
) -> Result<Option<Conversation>> {
    Ok(hook_record(store, agent_pane)?.map(|HookRecord { id, transcript }| {
        let named = |path| Transcript { agent: search.agent, id: id.clone(), path };
        let recorded = transcript.map(PathBuf::from).map(named);
        let transcript = if agent_pane.format().hooks_lag {
            // After a rewind, the conversation goes on in another file.
            search.by_id(&id).or(recorded)
        } else {
            recorded.or_else(|| search.by_id(&id))
        };
        Conversation { id, transcript, evidence: Evidence::Hook }
    }))
}

fn hook_record(store: &Store, agent_pane: &AgentPane) -> Result<Option<HookRecord>> {
    store.read_any(|tx| {
        tx.one(
            "SELECT id, transcript FROM conversations WHERE pane = ? AND pid = ? AND started = ?",
            &[&agent_pane.pane.endpoint, &agent_pane.running.pid, &agent_pane.running.start.0],
            &|row| Ok(HookRecord { id: row.get(0)?, transcript: row.get(1)? }),
        )
    })
}

/// The panes on record, each with whether its agent has exited since.
fn processes(tx: &Tx, id: Option<&str>) -> Result<Vec<(Endpoint, bool)>> {
    let sql = "SELECT pane, pid, started FROM conversations WHERE ?1 IS NULL OR id = ?1";
    tx.all(sql, &[&id], &|row| {
        let liveness = Instance { pid: row.get(1)?, start: row.get(2)? }.liveness();
        Ok((row.get(0)?, liveness == Liveness::Gone))
    })
}

fn forget_exited(tx: &Tx) -> Result<()> {
    for (pane, _) in processes(tx, None)?.iter().filter(|(_, has_exited)| *has_exited) {
        tx.run("DELETE FROM conversations WHERE pane = ?", &[pane])?;
    }
    Ok(())
}

/// Whether another process of the same agent stands between us and the pane's. Codex's daemon may,
/// and runs the hooks of every pane.
fn is_called_by_nested_agent(agent_pane: &AgentPane) -> bool {
    let ancestors: Vec<i32> = process_table::ancestors().map(|process| process.pid).collect();
    let is_same_agent =
        |pid: &i32| agent::recognise(&process_table::argv(*pid)) == Some(agent_pane.running.agent);
    !agent_pane.format().hooks_lag
        && ancestors.contains(&agent_pane.running.pid)
        && ancestors.iter().take_while(|pid| **pid != agent_pane.running.pid).any(is_same_agent)
}
