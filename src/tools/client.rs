//! Who calls a tool, and what it can reach.

use std::cell::OnceCell;
use std::time::Duration;

use crate::agent::tools::{ToolClient, ToolLevel};
use crate::agent::{self, Occupant};
use crate::config::Settings;
use crate::error::{Error, Result};
use crate::exchange::ask::{Addressee, Asker, Target};
use crate::exchange::helpers::Chores;
use crate::exchange::{RESPONSE_REQUEST_NOT_FOUND, Request};
use crate::mux::{Detail, Endpoint};
use crate::peer::identity::{self, NAME_NOT_FOUND, name, team};
use crate::peer::rights::{Actor, NOT_ALLOWED};
use crate::peer::{Invocation, PANE_NOT_FOUND, Roster, liveness, lookup, record};
use crate::store::Store;

#[derive(Clone)]
pub(crate) struct ToolUser {
    pub(crate) invocation: Invocation,
    pub(crate) who: Who,
    pub(crate) level: ToolLevel,
    /// How long a call may wait for an answer.
    pub(crate) wait: Duration,
    /// The most bytes of a result.
    pub(crate) result_limit: usize,
}

#[derive(Clone)]
pub(crate) enum Who {
    /// The agent in the pane that the invocation shows.
    Invoker,
    /// The agent in this very pane.
    Pane(Endpoint),
    /// A name that its person chose. It has no pane, whatever its variables say.
    Named(String),
}

impl ToolUser {
    pub(crate) fn new(invocation: Invocation, who: Who, level: ToolLevel) -> ToolUser {
        let ToolClient { wait, result_limit, .. } = ToolClient::UNKNOWN;
        ToolUser { invocation, who, level, wait, result_limit }
    }

    /// For a process that serves the agent in this pane, and need not be in tmux itself.
    pub(crate) fn in_pane(pane: &Endpoint, level: ToolLevel) -> ToolUser {
        ToolUser::new(Invocation::in_pane(pane), Who::Pane(pane.clone()), level)
    }

    pub(crate) fn has_inbox(&self) -> bool {
        matches!(self.who, Who::Named(_))
    }

    pub(super) fn require(&self, level: ToolLevel) -> Result<()> {
        if level == ToolLevel::Ask && self.level != ToolLevel::Ask {
            let problem =
                "Your user lets you answer other agents, but not ask them. Tell your user.";
            return Err(NOT_ALLOWED.error(problem));
        }
        Ok(())
    }

    /// As for a command, taking one also restarts missing helpers.
    pub(crate) fn roster<'a>(&'a self, store: &'a Store) -> Result<Roster<'a>> {
        if !matches!(self.who, Who::Named(_)) {
            self.invocation.claim().map_err(unknown_caller)?;
        }
        let chores = OnceCell::new();
        let find_chores = || _ = chores.set(Chores::read(store));
        let roster = Roster::with(store, &self.invocation, Detail::Basic, None, &find_chores)?;
        chores.get().into_iter().for_each(|chores| chores.run(store));
        Ok(roster)
    }

    /// Refuses a caller that cannot be told.
    pub(crate) fn identify<'a>(&self, roster: &'a Roster) -> Result<Asker<'a>> {
        let pane = match &self.who {
            Who::Named(name) => {
                let identity = roster.store.read(|tx| lookup::identity(tx, &self.invocation, name));
                return Ok(Asker { identity: Some(identity?), pane: None });
            }
            Who::Pane(pane) => (roster.snapshot.at(pane))
                .ok_or_else(|| PANE_NOT_FOUND.error("Your pane has closed."))?,
            Who::Invoker => roster.caller().map_err(unknown_caller)?.pane,
        };
        Ok(Asker { identity: roster.identity_of(pane).cloned(), pane: Some(&pane.endpoint) })
    }

    /// Whoever calls a tool is an agent, though our ancestors may not show it.
    pub(crate) fn actor(&self, roster: &Roster) -> Actor {
        match (&self.who, Actor::calling(roster)) {
            (Who::Pane(_), _) | (_, Actor::Person) => Actor::Agent(Vec::new()),
            (_, agent) => agent,
        }
    }

    /// Whether it is in a pane that tmux has confirmed before, which needs no call of tmux.
    pub(crate) fn is_in(&self, pane: &Endpoint) -> bool {
        match &self.who {
            Who::Invoker => self.invocation.is_in(pane) && liveness::runs_under_its_server(pane),
            Who::Pane(own) => own == pane,
            Who::Named(_) => false,
        }
    }
}

fn unknown_caller(error: Error) -> Error {
    PANE_NOT_FOUND.error(format!(
        "Who you are cannot be told, so nothing was done. Tell your user: {error} Outside tmux, the \
         server needs --identity NAME."
    ))
}

/// Another's request gets the words of one that does not exist.
pub(crate) fn not_own(id: &str) -> Error {
    RESPONSE_REQUEST_NOT_FOUND.error(format!("You have no request {id:.60}. Check the id."))
}

/// Whether the caller made this request. An earlier program in its pane is someone else.
pub(crate) fn is_asker(caller: &Asker, request: &Request) -> bool {
    let is_named =
        caller.identity.as_ref().is_some_and(|own| Some(own.key) == request.from.identity);
    let is_here = |pane| {
        request.from.pane.as_ref() == Some(pane) && request.from.agent == liveness::agent_in(pane)
    };
    is_named || caller.pane.is_some_and(is_here)
}

/// A team's member reaches its team-mates, and anyone else the names of no team.
pub(crate) fn reaches(caller: &Asker, name: &str) -> bool {
    team_of(caller) == team::split(&name::canonical(name)).0
}

fn team_of<'a>(caller: &'a Asker) -> Option<&'a str> {
    team::split(&caller.identity.as_ref()?.canonical).0
}

/// The full name that the caller means, if that is within its reach.
pub(crate) fn name_in_reach(caller: &Asker, text: &str) -> Result<String> {
    let full = match team_of(caller) {
        Some(team) if !text.contains('/') => format!("{team}/{}", name::trim(text)),
        _ => text.to_owned(),
    };
    if reaches(caller, &full) { Ok(full) } else { Err(out_of_reach(text)) }
}

/// A named, recognised agent within the caller's reach.
pub(crate) fn recipient(roster: &Roster, caller: &Asker, text: &str) -> Result<Addressee> {
    if let Some(Ok(found)) = Addressee::on_host(roster, text)? {
        // The near side can be asked only by one that owes it an answer, which the request checks.
        let asks_back = matches!(&found.target, Target::Host(remote) if remote.is_guest());
        let is_allowed = asks_back || on_hosts(roster.store)?.contains(&found.label);
        return if is_allowed { Ok(found) } else { Err(out_of_reach(text)) };
    }
    let full = name_in_reach(caller, text)?;
    match roster.named_exactly(&full) {
        Some(pane) if has_agent(roster.store, &pane.endpoint) => {
            Ok(Addressee::in_pane(roster, pane, text))
        }
        _ if roster.store.read_any(|tx| identity::find(tx, &full))?.is_none() => {
            Err(out_of_reach(text))
        }
        pane => {
            let refusal = NAME_NOT_FOUND.error(format!(
                "No known agent runs as '{text}' here, so nothing was sent. Tell your user, or ask \
                 another: the team tool lists them."
            ));
            let inbox = Addressee::in_inbox(roster.store, &full, text, &refusal)?;
            inbox.filter(|_| pane.is_none()).ok_or(refusal)
        }
    }
}

/// The agents on other hosts that the person has put within reach, as `name@host`.
pub(super) fn on_hosts(store: &Store) -> Result<Vec<String>> {
    let mut names = Vec::new();
    for host in Settings::for_directory(store.home(), "/".as_ref())?.hosts() {
        names.extend(host.reach.iter().map(|name| format!("{name}@{}", host.name)));
    }
    Ok(names)
}

/// Those of one request for whichever is free, each once. One that has ended may come back for it.
pub(crate) fn pool(roster: &Roster, caller: &Asker, names: &[&str]) -> Result<Vec<Addressee>> {
    let mut members: Vec<Addressee> = Vec::new();
    for text in names {
        let member = recipient(roster, caller, text).or_else(|error| {
            let full = name_in_reach(caller, text)?;
            let is_taken = roster.named_exactly(&full).is_some_and(|pane| {
                !pane.dead && agent::in_pane(pane.endpoint.pane_pid()) != Occupant::Shell
            });
            let stopped = Addressee::stopped(roster, &full)?.filter(|_| !is_taken);
            stopped.filter(|stopped| reaches(caller, &stopped.label)).ok_or(error)
        })?;
        if members.iter().all(|other| other.label != member.label) {
            members.push(member);
        }
    }
    Ok(members)
}

/// One that is out of sight, as behind ssh, counts if its person has declared it.
pub(super) fn has_agent(store: &Store, pane: &Endpoint) -> bool {
    match agent::in_pane(pane.pane_pid()) {
        Occupant::Shell => false,
        occupant => occupant.agent().is_some() || record::notes(store.home(), pane).by_screen,
    }
}

pub(crate) fn out_of_reach(text: &str) -> Error {
    NAME_NOT_FOUND.error(format!(
        "No agent that you can ask is called '{text:.100}'. The team tool lists those that you can."
    ))
}
