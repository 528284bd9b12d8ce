//! Deciding what to start: which program, where, with which arguments and in which conversation.
//! It changes nothing, so it is all that a dry run does.

use std::path::{Path, PathBuf};
use std::time::Duration;

use super::SPAWN_FAILED;
use super::command::{self, CommandLine};
use super::introduction::{self, Mate};
use super::worktree::{self, Worktree};
use crate::agent::transcript::{Search, Transcript};
use crate::agent::{self, Agent, Occupant};
use crate::error::Result;
use crate::mux::{Endpoint, Pane};
use crate::peer::Roster;
use crate::peer::identity::binding::NAME_ALREADY_ACTIVE;
use crate::peer::identity::profile::Kind;
use crate::peer::identity::remembered::{self, Remembered};
use crate::peer::identity::{self, Name, team};
use crate::program::TMT;
use crate::sys::clock::Deadline;
use crate::sys::{environment, poll};
use crate::text::{fingerprint, first_line, shell_word};

/// How long an agent whose server has just ended may take to follow it.
const EXIT_WAIT: Duration = Duration::from_secs(5);
/// Linux refuses an argument of 128 KiB.
pub(crate) const MAX_ARGUMENT_BYTES: usize = 120_832;

/// One agent, as `spawn`, a team's file or our memory describes it.
pub(crate) struct Member {
    pub(crate) name: Name,
    pub(crate) agent: &'static Agent,
    pub(crate) directory: PathBuf,
    /// A branch of the repository around `directory`, whose worktree it runs in.
    pub(crate) worktree: Option<String>,
    pub(crate) split: bool,
    pub(crate) role: Option<String>,
    pub(crate) arguments: Vec<String>,
    pub(crate) introduced: bool,
    /// Given in place of an introduction that would be a message.
    pub(crate) first_prompt: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Mode {
    /// A new conversation, under a name that is free.
    Spawn,
    /// Whatever is missing, in the conversation that it had.
    Restore,
}

pub(super) enum Step {
    Running(Endpoint),
    Start(Box<Start>),
}

pub(super) struct Start {
    pub(crate) line: CommandLine,
    pub(crate) directory: PathBuf,
    pub(crate) worktree: Option<Worktree>,
    /// What is remembered under its name, and comes back if it dies.
    pub(crate) previous: Option<Remembered>,
    pub(crate) resumes: bool,
    /// The pane that has the name and no agent.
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

/// tmux would start in another directory, and open a window for a missing program, unasked.
pub(super) fn existing(directory: &Path) -> Result<PathBuf> {
    directory.canonicalize().ok().filter(|it| it.join(".").is_dir()).ok_or_else(|| {
        SPAWN_FAILED
            .error(format!("{} is not a directory. Make it, or give another.", directory.display()))
    })
}

/// tmux gives a new pane our `PATH`.
pub(super) fn require_installed(agent: &Agent) -> Result<()> {
    let program = command::program(agent);
    match environment::on_path(program) {
        Some(_) => Ok(()),
        None => Err(SPAWN_FAILED
            .error(format!("`{program}` is not on PATH. Install it, or choose another agent."))),
    }
}

impl Member {
    pub(crate) fn new(name: Name, agent: &'static Agent, directory: PathBuf) -> Member {
        Member {
            name,
            agent,
            directory,
            worktree: None,
            split: false,
            role: None,
            arguments: Vec::new(),
            introduced: true,
            first_prompt: None,
        }
    }

    pub(crate) fn as_remembered(known: &Remembered) -> Result<Member> {
        let (name, agent) = (Name::parse(&known.identity.name)?, agent_type(&known.agent)?);
        Ok(Member {
            arguments: known.arguments.clone().unwrap_or_default(),
            introduced: known.introduced,
            ..Member::new(name, agent, known.directory.clone())
        })
    }

    /// `others` are started with it.
    pub(super) fn plan(&self, roster: &Roster, others: &[&Member], mode: Mode) -> Result<Step> {
        let previous =
            roster.store.read_any(|tx| match identity::find(tx, &self.name.display)? {
                Some(identity) => remembered::find(tx, &identity),
                None => Ok(None),
            })?;
        let previous = previous.map(Remembered::with_published);
        let pane = roster.named_exactly(&self.name.display);
        match (pane, mode) {
            (Some(pane), Mode::Restore) if is_occupied(pane, previous.as_ref()) => {
                return Ok(Step::Running(pane.endpoint.clone()));
            }
            (Some(pane), Mode::Spawn) if !pane.dead => {
                return Err(NAME_ALREADY_ACTIVE.error(format!(
                    "'{}' is active in pane {}. Run `{TMT} stop {}`, or choose another name.",
                    self.name.display,
                    pane.id(),
                    shell_word(&self.name.display)
                )));
            }
            _ => {}
        }
        require_installed(self.agent)?;
        let mut directory = existing(&self.directory)?;
        let worktree = self
            .worktree
            .as_deref()
            .map(|branch| worktree::find(&directory, branch))
            .transpose()?;
        if let Some(worktree) = &worktree {
            directory.clone_from(&worktree.path);
        }
        let introduction = self.introduction(roster, others)?;
        let mut notes = Vec::new();
        let mut resumed = None;
        if let (Some(known), Mode::Restore) = (&previous, mode) {
            require_ended(known)?;
            match self.resume_line(known, &directory, introduction.as_deref()) {
                Ok(line) => resumed = Some(line),
                Err(why) => notes.push(format!("It is in a new conversation, since {why}.")),
            }
            if known.arguments.is_none() && self.arguments.is_empty() {
                notes.push(format!(
                    "It has no arguments, since {} hides those that it was started with.",
                    self.agent.product
                ));
            }
        }
        let resumes = resumed.is_some();
        let line = resumed.unwrap_or_else(|| self.fresh_line(roster, introduction.as_deref()));
        if line.argv.iter().any(|it| it.len() > MAX_ARGUMENT_BYTES) {
            return Err(SPAWN_FAILED
                .error(format!("An argument has over {MAX_ARGUMENT_BYTES} bytes. Shorten it.")));
        }
        let vacated = pane.map(|it| it.endpoint.clone());
        Ok(Step::Start(Box::new(Start {
            line,
            directory,
            worktree,
            previous,
            resumes,
            vacated,
            notes,
        })))
    }

    fn fresh_line(&self, roster: &Roster, introduction: Option<&str>) -> CommandLine {
        let mut arguments = self.arguments.clone();
        if let Some(prompt) = &self.first_prompt {
            arguments.extend(agent::Launch::fill(self.agent.launch.first_prompt, prompt));
        }
        let file = format!("introductions/{:016x}.md", fingerprint(self.name.canonical.as_bytes()));
        command::fresh(self.agent, &arguments, introduction, &roster.store.home().path().join(file))
    }

    /// Or why there is none, as a clause.
    fn resume_line(
        &self,
        known: &Remembered,
        directory: &Path,
        introduction: Option<&str>,
    ) -> Result<CommandLine, String> {
        let Some(id) = &known.conversation else {
            return Err("none was ever seen to be its own".into());
        };
        if known.agent != self.agent.name || known.directory != directory {
            return Err(format!(
                "its last one, {id}, was with {} in {}",
                known.agent,
                known.directory.display()
            ));
        }
        let argv = command::resume_argv(self.agent, id, &self.arguments, introduction)
            .ok_or_else(|| format!("no way is known to make {} resume {id}", self.agent.name))?;
        Ok(CommandLine { argv, conversation: Some(id.clone()), ..CommandLine::default() })
    }

    fn introduction(&self, roster: &Roster, others: &[&Member]) -> Result<Option<String>> {
        if !self.introduced {
            return Ok(None);
        }
        let (identities, roles, known) = roster
            .store
            .read_any(|tx| Ok((identity::all(tx)?, Kind::Role.all(tx)?, remembered::all(tx)?)))?;
        let stored_role = |name: &str| {
            let canonical = identity::name::canonical(name);
            roles
                .iter()
                .find(|(owner, _)| identity::name::canonical(owner) == canonical)
                .map(|(_, role)| role.clone())
        };
        // A team's members count while they are down too, if they can be resumed.
        let own_team = team::split(&self.name.canonical).0;
        let stored = identities.iter().filter(|it| {
            (own_team.is_some() && known.iter().any(|known| known.identity.key == it.key))
                || roster.named_exactly(&it.name).is_some()
        });
        let starting =
            others.iter().map(|it| (&it.name.display, &it.name.canonical, it.role.clone()));
        let (mut mates, mut seen) = (Vec::new(), vec![&self.name.canonical]);
        for (name, canonical, role) in
            starting.chain(stored.map(|it| (&it.name, &it.canonical, None)))
        {
            if team::split(canonical).0 == own_team && !seen.contains(&canonical) {
                seen.push(canonical);
                mates.push(Mate {
                    name: team::split(name).1.to_owned(),
                    role: role.or_else(|| stored_role(name)),
                });
            }
        }
        let role = self.role.clone().or_else(|| stored_role(&self.name.display));
        Ok(Some(introduction::compose(&self.name.display, role.as_deref(), &mates)))
    }
}

/// Whether a named pane has an agent, or a program that may be one.
fn is_occupied(pane: &Pane, known: Option<&Remembered>) -> bool {
    if pane.dead {
        return false;
    }
    let known = known.filter(|it| it.pane == pane.endpoint);
    match agent::in_pane(pane.endpoint.pane_pid()) {
        Occupant::Agent(_) | Occupant::Hidden => true,
        Occupant::Shell => known.is_some_and(Remembered::is_running),
        Occupant::Other => known.is_none_or(|it| it.opened || it.is_running()),
    }
}

/// Two processes must not write one conversation.
fn require_ended(known: &Remembered) -> Result<()> {
    let deadline = Deadline::after(EXIT_WAIT);
    while known.is_running() {
        if deadline.has_passed() || !poll::sleep(Deadline::after_ms(20)) {
            return Err(NAME_ALREADY_ACTIVE.error(format!(
                "'{}' still runs, as process {}, last seen in pane {} of the tmux server at {}. End it first.",
                known.identity.name, known.process.map_or(0, |it| it.pid), known.pane.pane(), known.pane.socket()
            )));
        }
    }
    Ok(())
}

/// The transcript of the conversation that is remembered. Most agents write none until something
/// is said.
pub(super) fn transcript_of(known: &Remembered) -> Option<Transcript> {
    let (id, running) = (known.conversation.clone()?, known.running()?);
    if let Some(path) = known.transcript.clone().filter(|it| it.exists()) {
        return Some(Transcript { agent: running.agent, id, path });
    }
    // Without a process, the agent's directory is where our own environment puts it.
    let ended = agent::Running { pid: 0, ..running };
    Search::of(&ended, &known.directory)?.by_id(&id)
}

impl Start {
    /// The last message of the conversation, for an agent that is ready only once it shows that.
    pub(crate) fn last_message(&self, agent: &Agent) -> Option<String> {
        if !self.resumes || !agent.launch.resumes_late {
            return None;
        }
        transcript_of(self.previous.as_ref()?)?.messages().next()
    }
}
