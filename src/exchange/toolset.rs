//! Which agents have our tools now. A server that is connected and approved holds a doorbell named
//! for its agent's pane, so the sign ends with the server, however that ends.

use crate::agent::tools::ToolLevel;
use crate::error::Result;
use crate::mux::Endpoint;
use crate::peer::{liveness, record};
use crate::store::Home;
use crate::store::doorbell::{self, Doorbell};
use crate::sys::clock::Deadline;
use crate::sys::poll;
use crate::text::fingerprint;

const TOPIC: &str = "tools.";

/// While the result is kept, the agent that is in this pane now is told to use the tools.
pub(crate) fn announce(home: &Home, pane: &Endpoint, level: ToolLevel) -> Result<Doorbell> {
    let sign = Doorbell::register(home, &[topic(pane) + level.word()])?;
    record::note_server_due(home, pane, false);
    Ok(sign)
}

/// `None` for an agent that is to be told commands.
pub(crate) fn level_at(home: &Home, pane: &Endpoint) -> Option<ToolLevel> {
    let own = std::cell::OnceCell::new();
    let own = || own.get_or_init(|| topic(pane)).as_str();
    let found =
        doorbell::awaited(home, |topic| topic.starts_with(TOPIC) && topic.starts_with(own()));
    let has = |level: &ToolLevel| found.iter().any(|topic| topic.ends_with(level.word()));
    [ToolLevel::Ask, ToolLevel::Reply].into_iter().find(has)
}

/// Waits a while for the agent in this pane to have the tools again.
pub(super) fn await_return(home: &Home, pane: &Endpoint) {
    let deadline = Deadline::after(record::SERVER_HOLD);
    while level_at(home, pane).is_none() && !deadline.has_passed() {
        poll::sleep_through_signals(Deadline::after_ms(10));
    }
}

/// A server may outlive its agent, so the next agent in the pane has another topic.
fn topic(pane: &Endpoint) -> String {
    let agent = liveness::agent_in(pane).map_or((0, 0), |agent| (agent.pid, agent.start));
    format!("{TOPIC}{:x}.{}.{}.", fingerprint(pane.key().as_bytes()), agent.0, agent.1)
}
