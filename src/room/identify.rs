//! Finding the caller's id: one that is given, one that is stored, or one made from its session.

use super::Member;
use super::caller::{ID_VARIABLE, RoomCaller, fits_an_id};
use super::codes::INVALID_INPUT;
use crate::error::Result;
use crate::peer::{CallingAgent, Invocation};
use crate::store::{Store, Tx};
use crate::sys::files;
use crate::text::{sha256, to_hex};

const MAX_ID_BYTES: usize = 128;

impl RoomCaller {
    /// `given` is the value of `--agent`.
    pub(crate) fn identify(
        store: &Store,
        invocation: &Invocation,
        given: Option<&str>,
    ) -> Result<RoomCaller> {
        let calling = invocation.agent().cloned();
        let (id, source, given_by) = match (given, invocation.variables().text(ID_VARIABLE)) {
            (Some(id), _) => (id.to_owned(), "agent_override", "--agent"),
            (None, Some(id)) => (id, "environment", ID_VARIABLE),
            (None, None) => {
                return Ok(match calling {
                    Some(agent) => RoomCaller::of_agent(store, invocation, agent),
                    None => RoomCaller::human(invocation),
                });
            }
        };
        // Ids stand in envelope headers and in commands that agents are told to run.
        if id.is_empty() || id.len() > MAX_ID_BYTES || id == "room" || !id.chars().all(fits_an_id) {
            return Err(INVALID_INPUT.error(format!(
                "{given_by} must be 1 to {MAX_ID_BYTES} bytes of letters, digits and `:._-@+`, \
                 and not `room`."
            )));
        }
        Ok(RoomCaller::new(invocation, id, calling, source, format!("Given by {given_by}.")))
    }

    pub(super) fn of_agent(
        store: &Store,
        invocation: &Invocation,
        calling: CallingAgent,
    ) -> RoomCaller {
        let (agent, key) = (calling.spec.name, calling.session_key());
        let detail = format!("This runs under {agent}; its session key is {key}.");
        let mut caller = RoomCaller::new(
            invocation,
            hashed_id(agent, "", &key),
            Some(calling.clone()),
            "harness",
            detail,
        );
        // A failed read is ignored here: every command but `whoami` reports it later.
        if let Ok(Some(older)) = store.read_any(|tx| older_id(tx, &caller.id, &calling, &key)) {
            caller.alias = Some(std::mem::replace(&mut caller.id, older));
        }
        caller
    }
}

/// `hostname` is empty, except to recognise an id from the first release.
pub(super) fn hashed_id(agent: &str, hostname: &str, key: &str) -> String {
    let seed = [agent, hostname, key, &files::user_id().to_string()].join("\0");
    format!("{agent}:{}", to_hex(&sha256::digest(seed.as_bytes())[..4]))
}

/// The first release hashed the hostname into ids. Such a member keeps its id: it is found by the
/// hostname that was stored with it, or by the alias that it has been given since. A resumed member
/// has an alias that is made from its new process.
fn older_id(tx: &Tx, id: &str, calling: &CallingAgent, key: &str) -> Result<Option<String>> {
    if Member::exists_anywhere(tx, id)? {
        return Ok(None);
    }
    let agent = calling.spec.name;
    let members = Member::of_agent_anywhere(tx, agent)?;
    let mut aliases = vec![id.to_owned()];
    if members.iter().any(|member| member.origin.alias.is_some())
        && let Some(process) = calling.process()
    {
        aliases.push(hashed_id(agent, "", &CallingAgent::key_of_process(process.instance())));
    }
    let is_caller = |member: &Member| {
        member.origin.alias.as_ref().is_some_and(|alias| aliases.contains(alias))
            || member.id == hashed_id(agent, member.origin.hostname(), key)
    };
    Ok(members.into_iter().find(is_caller).map(|member| member.id))
}
