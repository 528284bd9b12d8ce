//! Where a member runs, and what that says about whether it still does.
//!
//! [`CallingProcess::liveness`] is one reading of the process table, and counts against a member only after
//! a grace. [`CallingProcess::is_proven_gone`] takes two readings, or asks tmux, and counts at once.
//!
//! The names in `#[serde(rename)]` are stored, and must not change.

use miniserde::{Deserialize, Serialize};

use super::turn::Life;
use super::{Locator, RoomCaller};
use crate::agent::channel::Channel;
use crate::agent::{self, Agent, RunningAgent};
use crate::mux::{self, Detail, Endpoint, Extent};
use crate::peer::Invocation;
use crate::peer::caller::Caller as PaneCaller;
use crate::peer::liveness::{self, Liveness, PidNamespace};
use crate::peer::status::{Activity, PaneStatus};
use crate::store::{Home, Store};
use crate::sys::process_table::{self, Instance, StartTime};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct CallingProcess {
    /// How the member spells our commands. Its wakes spell them the same way.
    #[serde(rename = "program")]
    pub(crate) program: String,
    /// The member named its room, so the commands that we suggest must name it too.
    #[serde(rename = "selected")]
    pub(crate) selected: bool,
    #[serde(rename = "harness")]
    pub(crate) agent: Option<String>,
    #[serde(rename = "session")]
    pub(crate) session: Option<String>,
    /// The id that the member would get today, if its own came from a hostname or an earlier
    /// process.
    #[serde(rename = "alias")]
    pub(super) alias: Option<String>,
    /// With `machine`, the [`PidNamespace`] of the pids below.
    #[serde(rename = "realm")]
    pid_namespace: String,
    #[serde(rename = "machine")]
    machine: Option<String>,
    #[serde(rename = "process")]
    pub(crate) process: Option<Instance>,
    /// The agent's process showed this conversation as its own, so the member is no subagent.
    #[serde(rename = "primary")]
    primary: bool,
    #[serde(rename = "pane")]
    pub(crate) pane: Option<MemberPane>,
    #[serde(rename = "channel")]
    pub(crate) channel: Option<Channel>,
}

/// A tmux pane that was shown to be the member's.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct MemberPane {
    #[serde(rename = "endpoint")]
    pub(crate) endpoint: String,
    /// The pane's first process, which shows the pane's end without a call to tmux.
    #[serde(rename = "first")]
    first: Option<Instance>,
    /// The member's agent process in this pane. A wake is typed to no other process.
    #[serde(rename = "reader")]
    reader: Option<Instance>,
}

impl MemberPane {
    fn find(store: &Store, invocation: &Invocation) -> Option<MemberPane> {
        invocation.claim().ok()?;
        let snapshot = invocation.mux().snapshot(Detail::Basic).ok()?;
        Some(MemberPane::at(&PaneCaller::find(invocation, &snapshot, store).ok()?.pane.endpoint))
    }

    fn at(endpoint: &Endpoint) -> MemberPane {
        let first = process_table::get(endpoint.pane_pid()).map(|process| process.instance());
        MemberPane { endpoint: endpoint.to_string(), first, reader: None }
    }

    pub(crate) fn endpoint(&self) -> Option<Endpoint> {
        Endpoint::parse(&self.endpoint)
    }

    fn terminal_liveness(&self) -> Liveness {
        self.first.map_or(Liveness::Unknown, liveness::of_terminal)
    }

    /// Whether the caller's variables name this pane.
    fn is_claimed(&self, invocation: &Invocation) -> bool {
        let (Some(claim), Some(pane)) = (invocation.access().claim(), self.endpoint()) else {
            return false;
        };
        claim.pane == pane.pane() && claim.server_pid == pane.server_pid()
    }

    fn occupant(&self) -> Option<RunningAgent> {
        agent::in_pane(self.endpoint()?.pane_pid()).agent()
    }
}

fn group(process: Instance) -> Option<i32> {
    process_table::get(process.pid).map(|it| it.group)
}

impl CallingProcess {
    /// `known` is what the room already has, which spares asking tmux again.
    pub(crate) fn observe(
        store: &Store,
        locator: &Locator,
        caller: &RoomCaller,
        known: Option<&CallingProcess>,
    ) -> CallingProcess {
        let mut origin = CallingProcess::of_agent(caller).speaking_as(locator);
        if let Some(known) = known.filter(|it| it.is_local()) {
            // A command that outlives its agent finds no ancestor, and must not hide that death.
            if origin.process.is_none() && known.agent == origin.agent {
                origin.process = known.process;
            }
            origin.pane =
                known.pane.clone().filter(|pane| origin.is_still_in(pane, &caller.invocation));
        }
        if origin.pane.is_none() {
            origin.pane = MemberPane::find(store, &caller.invocation);
        }
        let occupant = origin.agent_in_pane().map(|it| it.instance());
        if origin.is_codex() {
            origin.process = occupant.or(origin.process);
        }
        if let Some(pane) = &mut origin.pane {
            // An agent that another one started has that one's pane in its variables.
            pane.reader = occupant
                .filter(|in_pane| origin.process.is_none_or(|own| group(own) == group(*in_pane)));
        }
        let running = origin.running();
        origin.primary = origin.session.is_some() && origin.shown_session() == origin.session;
        let (spec, session) = (caller.agent.and_then(agent::named), caller.session.as_deref());
        origin.channel = spec.and_then(|spec| {
            Channel::of_caller(caller.invocation.variables(), spec, session, running)
        });
        origin
    }

    fn is_still_in(&self, pane: &MemberPane, invocation: &Invocation) -> bool {
        // Codex's commands descend from a daemon, which has some other pane's variables and
        // outlives the conversation.
        let is_ours = if self.is_codex() {
            pane.reader.is_some_and(|reader| reader.liveness() == Liveness::Alive)
        } else {
            pane.is_claimed(invocation)
        };
        is_ours && pane.terminal_liveness() == Liveness::Alive
    }

    pub(crate) fn of_agent(caller: &RoomCaller) -> CallingProcess {
        CallingProcess {
            agent: caller.agent.map(String::from),
            session: caller.session.clone(),
            alias: caller.alias.clone(),
            ..CallingProcess::of_process(caller.process().map(|it| it.instance()))
        }
    }

    /// For a console, which is a member for as long as this very process runs.
    pub(crate) fn of_this_process(locator: &Locator) -> CallingProcess {
        let process = process_table::get(std::process::id() as i32).map(|it| it.instance());
        CallingProcess::of_process(process).speaking_as(locator)
    }

    fn of_process(process: Option<Instance>) -> CallingProcess {
        let PidNamespace { name, machine } = PidNamespace::ours();
        let (pid_namespace, machine) = (name.into(), machine.map(String::from));
        CallingProcess { pid_namespace, machine, process, ..Default::default() }
    }

    fn speaking_as(self, locator: &Locator) -> CallingProcess {
        CallingProcess {
            program: locator.program.clone(),
            selected: locator.selector.is_some(),
            ..self
        }
    }

    /// Follows a conversation that was resumed in another process.
    pub(crate) fn revive(&mut self, caller: &RoomCaller) {
        if self.liveness() == Life::Missing
            && let Some(process) = caller.process()
        {
            self.process = Some(process.instance());
            self.pane.take_if(|pane| pane.terminal_liveness() == Liveness::Gone);
        }
    }

    /// Whether the member was this pane's own agent, and of this type.
    pub(super) fn read_in(&self, pane: &Endpoint, agent: &Agent) -> bool {
        self.agent.as_deref() == Some(agent.name)
            && self.endpoint().as_ref() == Some(pane)
            && self.pane.as_ref().is_some_and(|own| own.reader.is_some())
    }

    pub(super) fn move_to(&mut self, pane: &Endpoint, agent: RunningAgent) {
        let process = Some(agent.instance());
        let CallingProcess { pid_namespace, machine, .. } = CallingProcess::of_process(process);
        (self.pid_namespace, self.machine, self.process) = (pid_namespace, machine, process);
        self.pane = Some(MemberPane { reader: process, ..MemberPane::at(pane) });
        self.primary = self.session.is_some() && self.shown_session() == self.session;
        // Claude Code's socket ended with its process. Codex's queue is the thread's.
        if !self.is_codex() {
            self.channel = None;
        }
    }

    pub(crate) fn endpoint(&self) -> Option<Endpoint> {
        self.pane.as_ref()?.endpoint()
    }

    /// The agent in the member's pane, if it is of the member's type.
    pub(crate) fn agent_in_pane(&self) -> Option<RunningAgent> {
        let fits = |running: &RunningAgent| {
            self.agent.as_deref().is_none_or(|name| name == running.agent.name)
        };
        self.pane.as_ref()?.occupant().filter(fits)
    }

    /// Whether text typed into the member's pane would reach the member, not a successor or a
    /// shell.
    pub(crate) fn reads_its_pane(&self) -> bool {
        let Some(reader) = self.pane.as_ref().and_then(|pane| pane.reader) else { return false };
        self.is_local() && self.agent_in_pane().is_some_and(|running| running.instance() == reader)
    }

    /// What the member's screen shows it doing, or `None` if it has no screen to read. Runs tmux.
    pub(crate) fn activity(&self, home: &Home) -> Option<Activity> {
        if !self.reads_its_pane() {
            return None;
        }
        let pane = self.endpoint()?;
        let capture = mux::of(&pane).capture(&pane, Extent::Styled).ok()?;
        Some(PaneStatus::at(home, &pane, capture).activity)
    }

    /// Whether a wake would find nobody, or the conversation that followed a `/clear`.
    pub(crate) fn has_moved_on(&self) -> bool {
        // Outside a known pane, the process that Codex was seen under says nothing of its thread.
        if self.liveness() == Life::Missing && (!self.is_codex() || self.pane.is_some()) {
            return true;
        }
        self.primary
            && self.is_local()
            && self.shown_session().is_some_and(|shown| Some(shown) != self.session)
    }

    fn shown_session(&self) -> Option<String> {
        self.running()?.published()?.session_id
    }

    pub(crate) fn has_something_to_watch(&self) -> bool {
        self.is_local() && (self.process.is_some() || self.pane.is_some())
    }

    pub(crate) fn liveness(&self) -> Life {
        if !self.is_local() {
            return Life::Unknown;
        }
        let pane_is_gone =
            self.pane.as_ref().is_some_and(|pane| pane.terminal_liveness() == Liveness::Gone);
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

    /// Whether the member has certainly ended. This may sleep or run tmux: call it in no
    /// transaction.
    pub(crate) fn is_proven_gone(&self) -> bool {
        let is_local = self.is_local();
        // Codex changes its process between turns.
        if is_local
            && !self.is_codex()
            && self.process.is_some_and(|process| liveness::confirmed(process) == Liveness::Gone)
        {
            return true;
        }
        let Some(pane) = self.endpoint() else { return false };
        let answer =
            if is_local { liveness::of_pane(&pane) } else { liveness::of_foreign_pane(&pane) };
        answer == Liveness::Gone
    }

    /// Whether a conversation that starts here ends the other: one process shows only one.
    pub(crate) fn supersedes(&self, other: &CallingProcess) -> bool {
        self.primary && other.primary && self.session != other.session && self.shares_process(other)
    }

    pub(crate) fn shares_process(&self, other: &CallingProcess) -> bool {
        self.process.is_some()
            && self.process == other.process
            && self.pid_namespace().is_same(other.pid_namespace())
    }

    pub(crate) fn is_codex(&self) -> bool {
        self.agent.as_deref() == Some(agent::codex::AGENT.name)
    }

    fn is_local(&self) -> bool {
        self.pid_namespace().is_same(PidNamespace::ours())
    }

    /// The hostname when the member last joined or waited.
    pub(super) fn hostname(&self) -> &str {
        self.pid_namespace().hostname()
    }

    fn pid_namespace(&self) -> PidNamespace<'_> {
        PidNamespace { name: &self.pid_namespace, machine: self.machine.as_deref() }
    }

    fn running(&self) -> Option<RunningAgent> {
        let (agent, process) = (agent::named(self.agent.as_deref()?)?, self.process?);
        Some(RunningAgent::new(agent, process.pid, StartTime(process.start)))
    }
}
