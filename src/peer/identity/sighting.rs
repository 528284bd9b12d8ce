//! Keeping what is remembered of an agent in step with its process. Nothing is written unless
//! something has changed.

use std::path::{Path, PathBuf};

use super::Identity;
use super::binding::{self, Binding};
use super::remembered::{Remembered, find, lasting_variables};
use crate::agent::{Foreground, RunningAgent};
use crate::mux::Endpoint;
use crate::store::Store;
use crate::sys::process_table::ProcessEnvironment;
use crate::sys::random;

/// How many named panes one command looks into, in the time that tmux takes to start.
const MAX_LOOKS: usize = 8;

/// An agent that was seen in a named pane.
pub(crate) struct Sighting {
    pub(crate) identity: Identity,
    pane: Endpoint,
    running: RunningAgent,
    /// Its conversation's id and transcript, where those are known.
    conversation: Option<(String, Option<PathBuf>)>,
    /// Its wrapper is looked for even if its process is known. A launcher keeps its pid when it
    /// enters a sandbox and becomes the agent.
    is_thorough: bool,
}

impl Sighting {
    /// The agent in a named pane, found without reading a transcript or asking the multiplexer.
    pub(crate) fn in_pane(identity: &Identity, pane: &Endpoint) -> Option<Sighting> {
        let foreground = Foreground::of(pane.pane_pid(), Some(pane.server_pid()));
        if foreground.headless {
            return None;
        }
        Some(Sighting::of(identity, pane, foreground.occupant.agent()?))
    }

    fn of(identity: &Identity, pane: &Endpoint, running: RunningAgent) -> Sighting {
        let conversation =
            running.published().and_then(|published| Some((published.session_id?, None)));
        Sighting {
            identity: identity.clone(),
            pane: pane.clone(),
            running,
            conversation,
            is_thorough: false,
        }
    }

    pub(crate) fn thorough(self) -> Sighting {
        Sighting { is_thorough: true, ..self }
    }

    /// Stores what was seen, if it is new. A command that cannot write leaves that to a later one.
    pub(crate) fn note(&self, store: &Store) {
        let Ok(known) = store.read_any(|tx| find(tx, &self.identity)) else { return };
        if self.news(known.as_ref()).is_some() && store.is_writable() {
            let _ = store.write(|tx| {
                // The name may have moved on meanwhile.
                let is_bound = |binding: &Binding| {
                    binding.identity.key == self.identity.key && binding.endpoint == self.pane
                };
                match self.news(find(tx, &self.identity)?.as_ref()) {
                    Some(news) if binding::all(tx)?.iter().any(is_bound) => news.save(tx),
                    _ => Ok(()),
                }
            });
        }
    }

    /// What to remember of the agent, or `None` if `known` already says the same.
    fn news(&self, known: Option<&Remembered>) -> Option<Remembered> {
        // A declared agent is not remembered: resuming would start it here, outside its container.
        if self.running.declared().is_some() {
            return None;
        }
        let (running, cwd) = (self.running, self.running.cwd());
        let mut now = match known {
            Some(known) if known.is_of(&self.pane, running) => known.clone(),
            _ => {
                let arguments = running.arguments();
                let (identity, pane) = (&self.identity, &self.pane);
                Remembered::new(identity, running.agent, arguments.as_deref(), cwd.clone()?, pane)
            }
        };
        if self.is_thorough || now.process != Some(running.instance()) || now.variables.is_none() {
            now.wrapper = now.wrapper.or_else(|| running.wrapper(self.pane.server_pid()));
            if now.variables.is_none()
                && let Some(environment) = ProcessEnvironment::of(running.pid)
            {
                now.variables =
                    Some(lasting_variables(running.agent, |name| environment.get(name)));
            }
        }
        now.process = Some(running.instance());
        if let Some(cwd) = cwd.filter(|cwd| cwd.is_dir()) {
            now.moved_to = Some(cwd).filter(|cwd| *cwd != now.directory);
        }
        if let Some((id, transcript)) = &self.conversation {
            now.enter(id, transcript.as_deref());
        }
        if known.is_some_and(|remembered| remembered.is_like(&now)) { None } else { Some(now) }
    }
}

/// The agents that have started in named panes, or have published another conversation, since
/// they were last seen. Of many panes, it looks into a few at random.
pub(crate) fn news(bindings: &[Binding], known: &[Remembered]) -> Vec<Sighting> {
    let skipped =
        if bindings.len() > MAX_LOOKS { u16::from_le_bytes(random::bytes()).into() } else { 0 };
    let look = |binding: &Binding| {
        let Binding { identity, endpoint, .. } = binding;
        let known = known.iter().find(|remembered| remembered.identity.key == identity.key);
        let same =
            known.filter(|remembered| remembered.pane == *endpoint && remembered.is_running());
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
    running: RunningAgent,
    id: &str,
    transcript: Option<&Path>,
) {
    let bindings = store.read_any(binding::all).unwrap_or_default();
    if let Some(Binding { identity, .. }) =
        bindings.into_iter().find(|binding| binding.endpoint == *pane)
    {
        let conversation = Some((id.to_owned(), transcript.map(Path::to_owned)));
        Sighting { identity, pane: pane.clone(), running, conversation, is_thorough: false }
            .note(store);
    }
}
