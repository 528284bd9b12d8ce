//! Where a member runs, and what that says about whether it still does.
//!
//! A glance is one reading, and counts against a member only after a grace. Proof takes two
//! readings of the process, or tmux's word that the pane is gone, and counts at once.
//!
//! The names in `#[serde(rename)]` are stored, and must not change.

use std::sync::OnceLock;

use miniserde::{Deserialize, Serialize};

use super::turn::Life;
use super::{Caller, Locator};
use crate::agent::{self, Running};
use crate::mux::{self, Detail, Endpoint};
use crate::peer::caller::{self as pane_caller, Claim};
use crate::send::channel::Channel;
use crate::store::Store;
use crate::sys::clock::Deadline;
use crate::sys::process_table::{self, Instance, Liveness, Start};
use crate::sys::{host, poll};

const BETWEEN_READINGS_MS: u64 = 100;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Origin {
    /// How it spells our commands, which is how its wakes spell them.
    #[serde(rename = "program")]
    pub program: String,
    /// It named its room, so the commands that we suggest must name it too.
    #[serde(rename = "selected")]
    pub selected: bool,
    #[serde(rename = "harness")]
    pub agent: Option<String>,
    #[serde(rename = "session")]
    pub session: Option<String>,
    /// The host and PID namespace in which the pids below mean something.
    #[serde(rename = "realm")]
    pub pid_namespace: String,
    #[serde(rename = "process")]
    pub process: Option<Instance>,
    /// Its process showed this conversation as its own, so it is no subagent.
    #[serde(rename = "primary")]
    pub primary: bool,
    #[serde(rename = "pane")]
    pub pane: Option<MemberPane>,
    #[serde(rename = "channel")]
    pub channel: Option<Channel>,
}

/// A tmux pane that was shown to be the member's.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct MemberPane {
    #[serde(rename = "endpoint")]
    pub endpoint: String,
    /// The pane's first process, through which its end shows without asking tmux.
    #[serde(rename = "first")]
    first: Option<Instance>,
    /// The agent in it that is this member, and so the only one to which a wake is typed.
    #[serde(rename = "reader")]
    reader: Option<Instance>,
}

impl MemberPane {
    fn find(store: &Store) -> Option<MemberPane> {
        Claim::from_environment()?;
        let snapshot = mux::current().snapshot(Detail::Basic).ok()?;
        let endpoint = &pane_caller::find(&snapshot, store).ok()?.pane.endpoint;
        let first = process_table::get(endpoint.pane_pid()).map(|it| it.instance());
        Some(MemberPane { endpoint: endpoint.to_string(), first, reader: None })
    }

    pub fn endpoint(&self) -> Option<Endpoint> {
        Endpoint::parse(&self.endpoint)
    }

    /// A process that outlives its pane loses its terminal.
    fn looks_intact(&self) -> Option<bool> {
        let first = self.first?;
        let found = process_table::get(first.pid).filter(|it| it.instance() == first);
        Some(found.is_some_and(|it| !it.zombie && it.foreground_group.is_some()))
    }

    fn is_claimed(&self) -> bool {
        let both = Claim::from_environment().zip(self.endpoint());
        both.is_some_and(|(claim, it)| {
            claim.pane == it.pane() && claim.server_pid == it.server_pid()
        })
    }

    fn occupant(&self) -> Option<Running> {
        agent::in_pane(self.endpoint()?.pane_pid()).agent()
    }
}

fn group(process: Instance) -> Option<i32> {
    process_table::get(process.pid).map(|it| it.group)
}

fn pid_namespace() -> &'static str {
    static PID_NAMESPACE: OnceLock<String> = OnceLock::new();
    PID_NAMESPACE.get_or_init(|| format!("{} {:?}", host::name(), process_table::namespace()))
}

impl Origin {
    /// `known` is what the room already has, which spares asking tmux again.
    pub fn observe(
        store: &Store,
        locator: &Locator,
        caller: &Caller,
        known: Option<&Origin>,
    ) -> Origin {
        let mut origin = Origin::of_agent(caller).speaking_as(locator);
        let known = known.filter(|it| it.is_local());
        // A command that outlives its agent finds no ancestor, and must not hide that death.
        let same_agent = known.filter(|it| it.agent == origin.agent);
        origin.process = origin.process.or(same_agent.and_then(|it| it.process));
        let pane = known.and_then(|it| it.pane.clone());
        // Codex's commands descend from a daemon, which has some other pane's variables and
        // outlives the conversation.
        let is_read =
            |seat: &MemberPane| seat.reader.is_some_and(|it| it.liveness() == Liveness::Alive);
        let stands =
            |seat: &MemberPane| if origin.is_codex() { is_read(seat) } else { seat.is_claimed() };
        let pane = pane.filter(|seat| stands(seat) && seat.looks_intact() == Some(true));
        origin.pane = pane.or_else(|| MemberPane::find(store));
        let occupant = origin.agent_in_pane().map(|it| it.instance());
        if origin.is_codex() {
            origin.process = occupant.or(origin.process);
        }
        if let Some(seat) = &mut origin.pane {
            // An agent that another one started has that one's pane in its variables.
            seat.reader =
                occupant.filter(|it| origin.process.is_none_or(|own| group(own) == group(*it)));
        }
        let running = origin.running();
        origin.primary = origin.session.is_some() && origin.shown_session() == origin.session;
        let (spec, session) = (caller.agent.and_then(agent::named), caller.session.as_deref());
        origin.channel = spec.and_then(|spec| Channel::of_caller(spec, session, running));
        origin
    }

    pub fn of_agent(caller: &Caller) -> Origin {
        Origin {
            agent: caller.agent.map(String::from),
            session: caller.session.clone(),
            pid_namespace: pid_namespace().into(),
            process: caller.process().map(|it| it.instance()),
            ..Default::default()
        }
    }

    /// For a console, which is a member for as long as this very process runs.
    pub fn of_this_process(locator: &Locator) -> Origin {
        let process = process_table::get(std::process::id() as i32).map(|it| it.instance());
        Origin { pid_namespace: pid_namespace().into(), process, ..Default::default() }
            .speaking_as(locator)
    }

    fn speaking_as(self, locator: &Locator) -> Origin {
        Origin { program: locator.program.clone(), selected: locator.selector.is_some(), ..self }
    }

    /// Follows a conversation that was resumed in another process.
    pub fn revive(&mut self, caller: &Caller) {
        let resumed = (self.liveness() == Life::Missing).then(|| caller.process()).flatten();
        if let Some(process) = resumed {
            self.process = Some(process.instance());
            self.pane.take_if(|seat| seat.looks_intact() == Some(false));
        }
    }

    pub fn endpoint(&self) -> Option<Endpoint> {
        self.pane.as_ref()?.endpoint()
    }

    /// The agent in its pane, if that is this member's kind of agent.
    pub fn agent_in_pane(&self) -> Option<Running> {
        let fits = |it: &Running| self.agent.as_deref().is_none_or(|name| name == it.agent.name);
        self.pane.as_ref()?.occupant().filter(fits)
    }

    /// Whether what is typed into its pane would reach it, and not a successor or a shell.
    pub fn reads_its_pane(&self) -> bool {
        let reader = self.pane.as_ref().and_then(|seat| seat.reader).filter(|_| self.is_local());
        reader.is_some() && self.agent_in_pane().map(|it| it.instance()) == reader
    }

    /// Whether a wake would find nobody, or the conversation that followed a `/clear`.
    pub fn has_moved_on(&self) -> bool {
        // Outside a known pane, the process that Codex was seen under says nothing of its thread.
        let is_missing =
            self.liveness() == Life::Missing && (!self.is_codex() || self.pane.is_some());
        let shown = (self.primary && self.is_local()).then(|| self.shown_session()).flatten();
        is_missing || (shown.is_some() && shown != self.session)
    }

    fn shown_session(&self) -> Option<String> {
        self.running()?.published()?.session_id
    }

    pub fn has_something_to_watch(&self) -> bool {
        self.is_local() && (self.process.is_some() || self.pane.is_some())
    }

    pub fn liveness(&self) -> Life {
        if !self.is_local() {
            return Life::Unknown;
        }
        let pane_is_gone = self.pane.as_ref().and_then(MemberPane::looks_intact) == Some(false);
        match self.process.map(Instance::liveness) {
            Some(Liveness::Alive) => Life::Alive,
            Some(Liveness::Gone) if self.is_codex() && self.agent_in_pane().is_some() => {
                Life::Unknown
            }
            Some(Liveness::Gone) => Life::Missing,
            _ if pane_is_gone => Life::Missing,
            _ => Life::Unknown,
        }
    }

    /// It sleeps or runs tmux only where a first reading raises a doubt. Never in a transaction.
    pub fn is_proven_gone(&self) -> bool {
        let lacks_process = || self.process.is_some_and(|it| it.liveness() == Liveness::Gone);
        if self.is_local() && !self.is_codex() && lacks_process() {
            poll::sleep_through_signals(Deadline::after_ms(BETWEEN_READINGS_MS));
            if lacks_process() {
                return true;
            }
        }
        let Some(seat) = &self.pane else { return false };
        let intact = self.is_local().then(|| seat.looks_intact()).flatten();
        let Some(endpoint) = seat.endpoint().filter(|_| intact != Some(true)) else { return false };
        // No server at that path proves nothing by itself: it may be on another machine.
        mux::of(&endpoint).snapshot(Detail::Basic).is_ok_and(|there| {
            let answers =
                there.panes.iter().any(|it| it.endpoint.server_pid() == endpoint.server_pid());
            (answers || intact == Some(false)) && there.at(&endpoint).is_none_or(|pane| pane.dead)
        })
    }

    /// Whether a conversation that starts here ends the other: one process shows only one.
    pub fn supersedes(&self, other: &Origin) -> bool {
        self.primary && other.primary && self.session != other.session && self.shares_process(other)
    }

    pub fn shares_process(&self, other: &Origin) -> bool {
        self.process.is_some()
            && (self.process, &self.pid_namespace) == (other.process, &other.pid_namespace)
    }

    pub fn is_codex(&self) -> bool {
        self.agent.as_deref() == Some(agent::codex::AGENT.name)
    }

    fn is_local(&self) -> bool {
        self.pid_namespace == pid_namespace()
    }

    fn running(&self) -> Option<Running> {
        let (agent, process) = (agent::named(self.agent.as_deref()?)?, self.process?);
        Some(Running { agent, pid: process.pid, start: Start(process.start) })
    }
}
