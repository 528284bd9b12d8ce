//! An agent as a client of `tmt mcp`: what a call may take, with no time-out set for the server.

use std::time::Duration;

#[derive(Clone, Copy)]
pub(crate) struct ToolClient {
    /// How its `clientInfo.name` begins.
    pub(crate) name: Option<&'static str>,
    /// How long a tool call may last before the agent stops waiting for it in that turn.
    pub(crate) wait: Duration,
    /// As `wait`, where we registered the server ourselves, if that differs.
    pub(crate) wait_when_set_up: Option<Duration>,
    /// The most bytes of a result that reach its model whole.
    pub(crate) result_limit: usize,
    /// The agent tells the server when its person stops a call.
    pub(crate) cancels: bool,
}

impl ToolClient {
    /// What every known client can take.
    pub(crate) const UNKNOWN: ToolClient = ToolClient {
        name: None,
        wait: Duration::from_secs(25),
        wait_when_set_up: None,
        result_limit: 10_000,
        cancels: true,
    };

    pub(super) const fn new(name: &'static str, wait_s: u64, result_limit: usize) -> ToolClient {
        let wait = Duration::from_secs(wait_s);
        ToolClient { name: Some(name), wait, result_limit, ..ToolClient::UNKNOWN }
    }
}
