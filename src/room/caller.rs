//! Who runs a room command: its id there, and the agent behind it.

use super::is_human_id;
use crate::peer::{CallingAgent, Invocation};
use crate::sys::process_table::Process;
use crate::sys::{files, random};

pub(super) const ID_VARIABLE: &str = "TT_HARNESS_AGENT_ID";

#[derive(Clone, Debug)]
pub(crate) struct RoomCaller {
    pub(crate) id: String,
    pub(crate) agent: Option<&'static str>,
    pub(crate) session: Option<String>,
    /// Where the id came from, as a word and as a sentence.
    pub(crate) source: &'static str,
    pub(crate) detail: String,
    /// Set where the caller keeps an older member's `id`: the id that it would get today.
    pub(super) alias: Option<String>,
    pub(super) invocation: Invocation,
    calling: Option<CallingAgent>,
}

impl RoomCaller {
    /// A new console of the user who runs this.
    pub(crate) fn console(invocation: &Invocation) -> RoomCaller {
        let human = RoomCaller::human(invocation);
        RoomCaller { id: format!("{}:chat:{}", human.id, random::hex::<4>()), ..human }
    }

    pub(super) fn human(invocation: &Invocation) -> RoomCaller {
        let variables = invocation.variables();
        let user = variables.text("USER").or_else(|| variables.text("LOGNAME"));
        let user = user.unwrap_or_else(|| files::user_id().to_string());
        let id = format!("human:{}", user.replace(|c| c == ':' || !fits_an_id(c), "_"));
        let detail = "No agent's marker is in the environment, so this is the user.";
        RoomCaller::new(invocation, id, None, "human", detail.into())
    }

    pub(super) fn new(
        invocation: &Invocation,
        id: String,
        calling: Option<CallingAgent>,
        source: &'static str,
        detail: String,
    ) -> RoomCaller {
        let agent = calling.as_ref().map(|it| it.spec.name);
        let session = calling.as_ref().and_then(|it| it.session.clone());
        RoomCaller {
            id,
            agent,
            session,
            source,
            detail,
            alias: None,
            invocation: invocation.clone(),
            calling,
        }
    }

    pub(crate) fn is_human(&self) -> bool {
        is_human_id(&self.id)
    }

    /// The agent's process, where it is among our ancestors.
    pub(crate) fn process(&self) -> Option<Process> {
        self.calling.as_ref()?.process()
    }
}

/// Whether an agent runs this command, as opposed to a person.
pub(crate) fn is_run_by_agent(invocation: &Invocation) -> bool {
    invocation.variables().text(ID_VARIABLE).is_some() || invocation.agent().is_some()
}

pub(super) fn fits_an_id(c: char) -> bool {
    c.is_alphanumeric() || ":._-@+".contains(c)
}
