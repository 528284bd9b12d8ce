//! Deciding what to start: which program, where, with which arguments and in which conversation.
//! It changes nothing, so it is all that a dry run does.

use std::path::{Path, PathBuf};

use super::SPAWN_FAILED;
use super::command::{self, Introduction, LaunchCommand};
use super::environment::LaunchEnvironment;
use super::mates::{self, Newcomer};
use super::restore;
use super::tools::Grantee;
use super::worktree::{self, Worktree};
use crate::agent::tools::ToolLevel;
use crate::agent::{self, Agent, Occupant};
use crate::error::Result;
use crate::mux::{Endpoint, Pane};
use crate::peer::identity::Name;
use crate::peer::identity::binding::NAME_ALREADY_ACTIVE;
use crate::peer::identity::remembered::{self, Remembered};
use crate::peer::{Invocation, Roster, lookup, rights};
use crate::program::TMT;
use crate::store::Store;
use crate::sys::environment;
use crate::text::{fingerprint, first_line, shell_word};

/// Linux refuses an argument of 128 KiB.
pub(crate) const MAX_ARGUMENT_BYTES: usize = 120_832;

/// One agent, as `spawn`, a team's file or our memory describes it.
pub(crate) struct TeamMember {
    pub(crate) name: Name,
    pub(crate) agent: &'static Agent,
    pub(crate) directory: PathBuf,
    /// A branch of the repository around `directory`, whose worktree it runs in.
    pub(crate) worktree: Option<String>,
    pub(crate) split: bool,
    /// Any agent may resume it, or begin its conversation afresh.
    pub(crate) is_worker: bool,
    /// The agent gets no identity, so `name` is only what its window and our messages call it.
    pub(crate) is_one_off: bool,
    pub(crate) role: Option<String>,
    pub(crate) arguments: Vec<String>,
    /// The names of the secrets that were taken out of remembered arguments.
    pub(crate) withheld: Vec<String>,
    pub(crate) introduced: bool,
    /// The level of the MCP server that it is given at launch.
    pub(crate) tools: Option<ToolLevel>,
    /// Given in place of an introduction that would be a message.
    pub(crate) first_prompt: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum StartMode {
    /// A new conversation, under a name that is free.
    Spawn,
    /// Start the agents that are not running, each in the conversation that it had.
    Restore,
    /// Start an agent as it was, but in a new conversation, since it never saved the one that it
    /// had.
    Afresh,
}

pub(super) enum PlanStep {
    Running(Endpoint),
    Start(Box<AgentStart>),
}

pub(super) struct AgentStart {
    pub(crate) line: LaunchCommand,
    /// The file that the line's first word stands for.
    pub(crate) launcher: PathBuf,
    pub(super) environment: LaunchEnvironment,
    /// Where it starts now.
    pub(crate) directory: PathBuf,
    /// Where its conversation began, which it may have left since.
    pub(crate) first_directory: PathBuf,
    /// The permission modes that it is put back in.
    pub(crate) modes: Vec<String>,
    /// The agent's role, empty for none. `None` if the agent gets no introduction.
    pub(crate) role: Option<String>,
    pub(crate) worktree: Option<Worktree>,
    /// What is remembered under the agent's name. It is restored if the agent dies as it starts.
    pub(crate) previous: Option<Remembered>,
    pub(crate) resumes: bool,
    /// The agent that starts it, or that first did if it is brought back.
    pub(crate) starter: Option<String>,
    /// The pane that still has the name, and no agent.
    pub(crate) vacated: Option<Endpoint>,
    pub(crate) notes: Vec<String>,
}

/// The agent of this type, if it is one that can be started.
pub(crate) fn agent_type(name: &str) -> Result<&'static Agent> {
    let can_start = |agent: &&Agent| !command::program(agent).is_empty();
    agent::named(name).filter(can_start).ok_or_else(|| {
        let known: Vec<&str> =
            agent::all().iter().copied().filter(can_start).map(|it| it.name).collect();
        SPAWN_FAILED.error(format!(
            "There is no agent '{}'. Use one of: {}.",
            first_line(name, 60),
            known.join(", ")
        ))
    })
}

/// The name that the caller means: a team-mate's, if one is called that.
pub(crate) fn name_meant(store: &Store, invocation: &Invocation, text: &str) -> Result<Name> {
    let name = Name::parse(text)?;
    if !store.exists() {
        return Ok(name);
    }
    Name::parse(&store.read(|tx| lookup::full_name(tx, invocation, &name.display))?)
}

/// The real path of a directory that must exist. tmux would silently start in another one.
pub(super) fn existing(directory: &Path) -> Result<PathBuf> {
    let refuse =
        |why| SPAWN_FAILED.error(format!("{} {why}, or give another.", directory.display()));
    match directory.canonicalize().ok().filter(|real| real.join(".").is_dir()) {
        // Such a path could be neither stored nor printed as it is.
        Some(real) if real.to_str().is_none() => Err(refuse("is not valid UTF-8. Rename it")),
        Some(real) => Ok(real),
        None => Err(refuse("is not a directory. Make it")),
    }
}

/// The file that the caller would run by typing the agent's command.
pub(super) fn installed(agent: &Agent, caller: &LaunchEnvironment) -> Result<PathBuf> {
    let program = command::program(agent);
    environment::search(&caller.get("PATH").unwrap_or_default(), program).ok_or_else(|| {
        SPAWN_FAILED
            .error(format!("`{program}` is not on PATH. Install it, or choose another agent."))
    })
}

impl TeamMember {
    pub(crate) fn new(name: Name, agent: &'static Agent, directory: PathBuf) -> TeamMember {
        TeamMember {
            name,
            agent,
            directory,
            worktree: None,
            split: false,
            is_worker: false,
            is_one_off: false,
            role: None,
            arguments: Vec::new(),
            withheld: Vec::new(),
            introduced: true,
            tools: Some(ToolLevel::Reply),
            first_prompt: None,
        }
    }

    pub(crate) fn as_remembered(known: &Remembered) -> Result<TeamMember> {
        let (name, agent) = (Name::parse(&known.identity.name)?, agent_type(&known.agent)?);
        let directory =
            if known.directory.is_dir() { &known.directory } else { known.working_directory() };
        Ok(TeamMember {
            arguments: known.arguments.clone().unwrap_or_default(),
            withheld: known.withheld.clone(),
            introduced: known.introduced,
            tools: known.tools,
            ..TeamMember::new(name, agent, directory.to_owned())
        })
    }

    fn as_newcomer(&self) -> Newcomer<'_> {
        Newcomer { name: &self.name, role: self.role.as_deref() }
    }

    /// `others` are started with it. `is_from_file` is whether a team's file describes them.
    pub(super) fn plan(
        &self,
        roster: &Roster,
        others: &[&TeamMember],
        mode: StartMode,
        is_from_file: bool,
    ) -> Result<PlanStep> {
        let previous = remembered::named(roster.store, &self.name.display)?;
        let previous = previous.filter(|_| !self.is_one_off).map(Remembered::with_published);
        let pane = roster.named_exactly(&self.name.display).filter(|_| !self.is_one_off);
        match (pane, mode) {
            (Some(pane), StartMode::Restore | StartMode::Afresh)
                if is_occupied(pane, previous.as_ref()) =>
            {
                return Ok(PlanStep::Running(pane.endpoint.clone()));
            }
            (Some(pane), StartMode::Spawn) if !pane.dead => {
                return Err(NAME_ALREADY_ACTIVE.error(format!(
                    "'{}' is active in pane {}. Run `{TMT} stop {}`, or choose another name.",
                    self.name.display,
                    pane.id(),
                    shell_word(&self.name.display)
                )));
            }
            _ => {}
        }
        let environment = LaunchEnvironment::of_caller(roster.invocation);
        let launcher = installed(self.agent, &environment)?;
        if mode != StartMode::Spawn && !is_from_file && !self.directory.exists() {
            return Err(restore::directory_gone(&self.name.display, &self.directory));
        }
        let mut directory = existing(&self.directory)?;
        let worktree = self
            .worktree
            .as_deref()
            .map(|branch| worktree::find(&directory, branch))
            .transpose()?;
        if let Some(worktree) = &worktree {
            directory.clone_from(&worktree.path);
        }
        let others: Vec<Newcomer> = others.iter().map(|other| other.as_newcomer()).collect();
        let introduce = |asks_by_tool| {
            mates::introduce(roster, self.as_newcomer(), &others, is_from_file, asks_by_tool)
        };
        let mut start = AgentStart {
            line: LaunchCommand::default(),
            launcher,
            environment,
            first_directory: directory.clone(),
            directory,
            modes: Vec::new(),
            role: None,
            worktree,
            previous: previous.clone(),
            resumes: false,
            starter: match &previous {
                Some(known) if mode != StartMode::Spawn => known.starter.clone(),
                _ => rights::starter(roster),
            },
            vacated: pane.map(|it| it.endpoint.clone()),
            notes: Vec::new(),
        };
        self.choose_line(&mut start, roster, previous.as_ref(), &introduce, mode)?;
        if start.line.argv.iter().any(|word| word.len() > MAX_ARGUMENT_BYTES) {
            return Err(SPAWN_FAILED
                .error(format!("An argument has over {MAX_ARGUMENT_BYTES} bytes. Shorten it.")));
        }
        Ok(PlanStep::Start(Box::new(start)))
    }

    fn choose_line(
        &self,
        start: &mut AgentStart,
        roster: &Roster,
        previous: Option<&Remembered>,
        introduce: &dyn Fn(bool) -> Result<(String, String)>,
        mode: StartMode,
    ) -> Result<()> {
        let (mut arguments, mut resumed, mut wrapping) = (self.arguments.clone(), None, None);
        match (previous, mode) {
            (None, _) => {}
            (Some(known), StartMode::Spawn) => start.notes.extend(restore::given_up(known)),
            (Some(known), StartMode::Restore | StartMode::Afresh) => {
                restore::require_ended(known)?;
                wrapping = restore::wrapping_launcher(known, self.agent)?;
                start.notes.extend(self.losses(known));
                match restore::conversation(
                    known,
                    self.agent,
                    &start.directory,
                    mode == StartMode::Afresh,
                ) {
                    Ok(id) => resumed = Some(id),
                    Err(why) => {
                        start.notes.insert(0, format!("It is in a new conversation, since {why}."))
                    }
                }
                if known.agent == self.agent.name {
                    start.environment.restore(known);
                    let mut back =
                        restore::resumption(known, self.agent, &start.directory, &arguments);
                    (start.directory, arguments, start.modes) =
                        (back.directory, back.arguments, back.modes);
                    start.notes.append(&mut back.notes);
                }
                if resumed.is_some() {
                    start.notes.extend(restore::doubt(roster.store, known)?);
                }
            }
        }
        let grantee = Grantee {
            agent: self.agent,
            arguments: &arguments,
            directory: &start.directory,
            environment: &mut start.environment,
        };
        let grant = grantee.grant(self.tools, roster.store.home());
        arguments.splice(..0, grant.arguments);
        start.notes.extend(grant.note);
        let asks_by_tool = grant.level == Some(ToolLevel::Ask);
        let (role, text) = self.introduced.then(|| introduce(asks_by_tool)).transpose()?.unzip();
        start.role = role;
        let file = format!("introductions/{:016x}.md", fingerprint(self.name.canonical.as_bytes()));
        let introduction = text.as_deref().map(|text| Introduction {
            text,
            file: roster.store.home().path().join(file),
            directory: &start.directory,
            environment: &start.environment,
        });
        let resumed = resumed
            .and_then(|id| command::resumed(self.agent, id, &arguments, introduction.as_ref()));
        if let Some(prompt) = &self.first_prompt {
            arguments.extend(agent::Launch::fill(self.agent.launch.first_prompt, prompt));
        }
        start.resumes = resumed.is_some();
        start.line = resumed
            .unwrap_or_else(|| command::fresh(self.agent, &arguments, introduction.as_ref()));
        start.line.files.extend(grant.file);
        start.line.has_server = grant.level.is_some();
        // This caller's PATH may lead to the bare agent.
        if let Some(launcher) = wrapping.filter(|launcher| *launcher != start.launcher) {
            start.line.argv.splice(..1, [launcher.to_string_lossy().into_owned()]);
            start.launcher = launcher;
        }
        Ok(())
    }

    /// What the remembered agent had and does not get back, as a sentence.
    fn losses(&self, known: &Remembered) -> Option<String> {
        if known.arguments.is_none() && self.arguments.is_empty() {
            let product = self.agent.product;
            Some(format!(
                "It has no arguments, since {product} hides those that it was started with."
            ))
        } else if !self.withheld.is_empty() {
            let names = self.withheld.join(", ");
            Some(format!("Its arguments lack their secrets, which are never stored: {names}."))
        } else {
            None
        }
    }
}

/// Whether a named pane has an agent, or a program that may be one.
fn is_occupied(pane: &Pane, known: Option<&Remembered>) -> bool {
    if pane.dead {
        return false;
    }
    let known = known.filter(|remembered| remembered.pane == pane.endpoint);
    match agent::in_pane(pane.endpoint.pane_pid()) {
        Occupant::Agent(_) | Occupant::Hidden => true,
        Occupant::Shell => known.is_some_and(Remembered::is_running),
        Occupant::Other => {
            known.is_none_or(|remembered| remembered.opened || remembered.is_running())
        }
    }
}

impl AgentStart {
    /// What is remembered of the agent, if this start resumes its conversation.
    pub(super) fn resumed(&self) -> Option<&Remembered> {
        self.previous.as_ref().filter(|_| self.resumes)
    }

    /// The last message of the conversation, for an agent that is ready only once it shows that.
    pub(crate) fn last_message(&self, agent: &Agent) -> Option<String> {
        if !self.resumes || !agent.launch.resumes_late {
            return None;
        }
        restore::transcript_of(self.previous.as_ref()?)?.messages().next()
    }

    /// The agent's role, if the conversation that it resumes was told another.
    pub(crate) fn new_role(&self) -> Option<&str> {
        let told = self.previous.as_ref().filter(|_| self.resumes)?.role.as_deref();
        self.role.as_deref().filter(|role| *role != told.unwrap_or_default())
    }
}
