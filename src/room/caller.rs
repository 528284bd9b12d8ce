//! Which member is running this command: its id, and the agent process behind it.

use super::codes::INVALID_INPUT;
use crate::agent;
use crate::error::Result;
use crate::sys::environment::variable;
use crate::sys::process_table::{self, Process};
use crate::sys::{files, host, random};
use crate::text::{sha256, to_hex};

const MAX_ID_BYTES: usize = 128;

/// An agent program that marks the environment of its commands.
struct Agent {
    name: &'static str,
    /// Set to `1`.
    marker: &'static str,
    session: Option<&'static str>,
}

const fn agent(name: &'static str, marker: &'static str, session: &'static str) -> Agent {
    Agent { name, marker, session: if session.is_empty() { None } else { Some(session) } }
}

static AGENTS: [Agent; 6] = [
    agent("claude", "CLAUDECODE", "CLAUDE_CODE_SESSION_ID"),
    agent("codex", "CODEX_MANAGED_BY_NPM", "CODEX_THREAD_ID"),
    agent("antigravity", "ANTIGRAVITY_AGENT", "ANTIGRAVITY_CONVERSATION_ID"),
    agent("gemini", "GEMINI_CLI", ""),
    agent("opencode", "OPENCODE", "OPENCODE_RUN_ID"),
    agent("grok", "GROK_AGENT", "GROK_SESSION_ID"),
];

#[derive(Clone, Debug)]
pub struct Caller {
    pub id: String,
    pub agent: Option<&'static str>,
    pub session: Option<String>,
    /// Where the id came from, as a word and as a sentence.
    pub source: &'static str,
    pub detail: String,
}

/// An operator, by the look of its id.
pub fn is_human(id: &str) -> bool {
    id.starts_with("human:")
}

/// A console watches and speaks, and never holds the turn.
pub fn is_console(id: &str) -> bool {
    is_human(id) && id.contains(":chat:")
}

impl Caller {
    /// `given` is the value of `--agent`.
    pub fn identify(given: Option<&str>) -> Result<Caller> {
        let detected = Caller::detect();
        let chosen = given.map(|id| (id.to_owned(), "agent_override", "--agent")).or_else(|| {
            Some((variable("TT_HARNESS_AGENT_ID")?, "environment", "TT_HARNESS_AGENT_ID"))
        });
        let Some((id, source, origin)) = chosen else { return Ok(detected) };
        // Ids stand in envelope headers and in commands that agents are told to run.
        if id.is_empty() || id.len() > MAX_ID_BYTES || id == "room" || !id.chars().all(fits_an_id) {
            return Err(INVALID_INPUT.error(format!(
                "{origin} must be 1 to {MAX_ID_BYTES} bytes of letters, digits and `:._-@+`, \
                 and not `room`."
            )));
        }
        Ok(Caller { id, source, detail: format!("Given by {origin}."), ..detected })
    }

    /// A new console of the user who runs this.
    pub fn console() -> Caller {
        let human = Caller::human();
        Caller { id: format!("{}:chat:{}", human.id, random::hex::<4>()), ..human }
    }

    /// The member that a hook is about. A hook's environment lacks what a command's has.
    pub fn of_session(agent: &str, session: Option<&str>) -> Option<Caller> {
        let agent = AGENTS.iter().find(|it| it.name == agent)?;
        let session = session.filter(|_| agent.session.is_some()).map(String::from);
        Some(Caller::agent(agent.name, session))
    }

    fn detect() -> Caller {
        let session = |agent: &Agent| agent.session.and_then(variable);
        let marked: Vec<&Agent> = (AGENTS.iter())
            .filter(|it| {
                variable(it.marker).is_some_and(|value| value == "1")
                    || (it.name == "codex" && session(it).is_some())
            })
            .collect();
        let named = |name: &str| AGENTS.iter().find(|it| it.name == name);
        // An agent that another one started inherits the other's marker: the nearest is the caller.
        // One that sets no marker can be known only by its process.
        let fits = |name: &&str| {
            *name == "grok" || named(name).is_none() || marked.iter().any(|it| it.name == *name)
        };
        let nearest = || process_table::ancestors().filter_map(|it| agent_of(&it)).find(fits);
        let name = match marked.as_slice() {
            [only] => Some(only.name),
            several => nearest().or(several.first().map(|it| it.name)),
        };
        name.map_or_else(Caller::human, |name| Caller::agent(name, named(name).and_then(session)))
    }

    fn human() -> Caller {
        let user = variable("USER").or_else(|| variable("LOGNAME"));
        let user = user.unwrap_or_else(|| files::user_id().to_string());
        Caller {
            id: format!("human:{}", user.replace(|c| c == ':' || !fits_an_id(c), "_")),
            agent: None,
            session: None,
            source: "human",
            detail: "No agent's marker is in the environment, so this is the user.".into(),
        }
    }

    fn agent(agent: &'static str, session: Option<String>) -> Caller {
        let by_process =
            || nearest_process(agent).map(|it| format!("pid:{}@{}", it.pid, it.start.0));
        let by_terminal = || {
            let names = ["TMUX_PANE", "CMUX_SURFACE_ID", "ITERM_SESSION_ID", "TERM_SESSION_ID"];
            names.into_iter().find_map(|name| Some(format!("{name}:{}", variable(name)?)))
        };
        let key = session.as_ref().map(|id| format!("harness:{id}")).or_else(by_process);
        let key = key.or_else(by_terminal).unwrap_or_else(|| "none".into());
        let seed = [agent, &host::name(), &key, &files::user_id().to_string()].join("\0");
        Caller {
            id: format!("{agent}:{}", to_hex(&sha256::digest(seed.as_bytes())[..4])),
            agent: Some(agent),
            session,
            source: "harness",
            detail: format!("This runs under {agent}; its session key is {key}."),
        }
    }

    pub fn is_human(&self) -> bool {
        is_human(&self.id)
    }

    pub fn is_agent(&self) -> bool {
        self.agent.is_some() || self.source == "environment"
    }

    /// The agent's process, where it is among our ancestors.
    pub fn process(&self) -> Option<Process> {
        nearest_process(self.agent?)
    }
}

fn fits_an_id(c: char) -> bool {
    c.is_alphanumeric() || ":._-@+".contains(c)
}

fn nearest_process(agent: &str) -> Option<Process> {
    let stated = variable(&format!("{}_PID", agent.to_ascii_uppercase()));
    let stated = stated.and_then(|pid| pid.parse().ok());
    // Any other of its kind above us is an outer agent, not the one that has ended.
    if stated.is_some_and(process_table::is_absent) {
        return None;
    }
    process_table::ancestors().find(|it| Some(it.pid) == stated || agent_of(it) == Some(agent))
}

fn agent_of(process: &Process) -> Option<&'static str> {
    if process.name == "grok" {
        return Some("grok");
    }
    agent::recognise(&process_table::argv(process.pid)).map(|agent| agent.name)
}
