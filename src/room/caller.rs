//! The id that the caller has in rooms.

use super::codes::INVALID_INPUT;
use super::member::{self, Member};
use crate::error::Result;
use crate::peer::caller::CallingAgent;
use crate::store::{Store, Tx};
use crate::sys::environment::variable;
use crate::sys::process_table::Process;
use crate::sys::{files, random};
use crate::text::{sha256, to_hex};

const MAX_ID_BYTES: usize = 128;
const ID_VARIABLE: &str = "TT_HARNESS_AGENT_ID";

#[derive(Clone, Debug)]
pub struct Caller {
    pub id: String,
    pub agent: Option<&'static str>,
    pub session: Option<String>,
    /// Where the id came from, as a word and as a sentence.
    pub source: &'static str,
    pub detail: String,
    /// Set where `id` is an older member's: the id that the caller would get today.
    pub(super) alias: Option<String>,
    calling: Option<CallingAgent>,
}

impl Caller {
    /// `given` is the value of `--agent`.
    pub fn identify(store: &Store, given: Option<&str>) -> Result<Caller> {
        let calling = CallingAgent::detect();
        let (id, source, given_by) = match (given, variable(ID_VARIABLE)) {
            (Some(id), _) => (id.to_owned(), "agent_override", "--agent"),
            (None, Some(id)) => (id, "environment", ID_VARIABLE),
            (None, None) => {
                return Ok(calling.map_or_else(Caller::human, |it| Caller::of_agent(store, it)));
            }
        };
        // Ids stand in envelope headers and in commands that agents are told to run.
        if id.is_empty() || id.len() > MAX_ID_BYTES || id == "room" || !id.chars().all(fits_an_id) {
            return Err(INVALID_INPUT.error(format!(
                "{given_by} must be 1 to {MAX_ID_BYTES} bytes of letters, digits and `:._-@+`, \
                 and not `room`."
            )));
        }
        Ok(Caller::new(id, calling, source, format!("Given by {given_by}.")))
    }

    /// A new console of the user who runs this.
    pub fn console() -> Caller {
        let human = Caller::human();
        Caller { id: format!("{}:chat:{}", human.id, random::hex::<4>()), ..human }
    }

    pub(super) fn of_agent(store: &Store, calling: CallingAgent) -> Caller {
        let (agent, key) = (calling.spec.name, calling.session_key());
        let detail = format!("This runs under {agent}; its session key is {key}.");
        let mut caller = Caller::new(hashed_id(agent, "", &key), Some(calling), "harness", detail);
        // A store that cannot be read fails the command later, unless that is only `whoami`.
        if let Ok(Some(older)) = store.read_any(|tx| older_id(tx, &caller.id, agent, &key)) {
            caller.alias = Some(std::mem::replace(&mut caller.id, older));
        }
        caller
    }

    fn human() -> Caller {
        let user = variable("USER").or_else(|| variable("LOGNAME"));
        let user = user.unwrap_or_else(|| files::user_id().to_string());
        let id = format!("human:{}", user.replace(|c| c == ':' || !fits_an_id(c), "_"));
        let detail = "No agent's marker is in the environment, so this is the user.";
        Caller::new(id, None, "human", detail.into())
    }

    fn new(
        id: String,
        calling: Option<CallingAgent>,
        source: &'static str,
        detail: String,
    ) -> Caller {
        let agent = calling.as_ref().map(|it| it.spec.name);
        let session = calling.as_ref().and_then(|it| it.session.clone());
        Caller { id, agent, session, source, detail, alias: None, calling }
    }

    pub fn is_human(&self) -> bool {
        member::is_human(&self.id)
    }

    /// The agent's process, where it is among our ancestors.
    pub fn process(&self) -> Option<Process> {
        self.calling.as_ref()?.process()
    }
}

/// Whether an agent runs this command, as opposed to a person.
pub fn is_run_by_agent() -> bool {
    variable(ID_VARIABLE).is_some() || CallingAgent::detect().is_some()
}

/// `hostname` is empty, except to recognise an id from the first release.
fn hashed_id(agent: &str, hostname: &str, key: &str) -> String {
    let seed = [agent, hostname, key, &files::user_id().to_string()].join("\0");
    format!("{agent}:{}", to_hex(&sha256::digest(seed.as_bytes())[..4]))
}

/// The first release hashed the hostname into ids. Such a member keeps its id: it is found by the
/// hostname that was stored with it, or by the alias that it has been given since.
fn older_id(tx: &Tx, id: &str, agent: &str, key: &str) -> Result<Option<String>> {
    if Member::exists_anywhere(tx, id)? {
        return Ok(None);
    }
    let is_caller = |it: &Member| {
        it.origin.alias.as_deref() == Some(id)
            || it.id == hashed_id(agent, it.origin.hostname(), key)
    };
    Ok(Member::of_agent_anywhere(tx, agent)?.into_iter().find(is_caller).map(|it| it.id))
}

fn fits_an_id(c: char) -> bool {
    c.is_alphanumeric() || ":._-@+".contains(c)
}
