//! What the server knows of its client: the handshake, and who makes each call.

use crate::agent::tools::{Cancels, ToolClient, ToolLevel};
use crate::agent::{self, Agent, calling, codex};
use crate::error::Result;
use crate::exchange::toolset;
use crate::json::{Json, Object};
use crate::link::declared::KEY;
use crate::link::declared::tool_calls::{RelayedResult, ToolCalls};
use crate::mux::Endpoint;
use crate::object;
use crate::peer::PANE_NOT_FOUND;
use crate::peer::status::{Activity, PaneStatus};
use crate::program::VERSION;
use crate::rpc::Fault;
use crate::store::Store;
use crate::store::doorbell::Doorbell;
use crate::tools::{Tool, ToolUser, Who};

/// The newest first. Nothing that we use differs between them.
const PROTOCOLS: [&str; 4] = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"];

const ANSWERING: &str = "Other agents may send you requests, and cannot see your chat. Answer \
    each with the reply tool.";
const ASKING: &str = " To ask another agent, use the ask tool; the team tool lists them.";
const LISTENING: &str = " You have no pane, so a request reaches you only through the wait tool.";

pub(crate) struct McpSession {
    client: ToolUser,
    /// Its person has approved the tools, so that no call of one shows a dialog.
    is_approved: bool,
    /// The agent that the client says it is.
    agent: Option<&'static Agent>,
    /// Codex's daemon stands between us and the nearest agent in a terminal.
    is_under_daemon: bool,
    /// It has run more than a reply needs. That much stays mapped, since someone waits for a reply.
    pub(super) has_spare_code: bool,
    /// The agent's pane, once that is known, and the sign that it has the tools.
    announced: Option<(Endpoint, Option<Doorbell>)>,
    /// Those of a declared agent, which go over its link.
    pub(super) tool_calls: ToolCalls,
}

impl McpSession {
    pub(crate) fn new(client: ToolUser, is_approved: bool) -> McpSession {
        let mut session = McpSession {
            client,
            is_approved,
            agent: None,
            is_under_daemon: calling::nearest().is_some_and(|process| calling::is_daemon(&process)),
            has_spare_code: false,
            announced: None,
            tool_calls: ToolCalls::default(),
        };
        session.tool_calls.set_opening(session.opening(&Json::Null));
        session
    }

    /// For a declared agent, whose own server has had the handshake and sent [`McpSession::opening`].
    pub(crate) fn over_link(store: &Store, mut client: ToolUser, opening: &Json) -> McpSession {
        let level = opening.get("allow").and_then(Json::as_str).and_then(ToolLevel::from_word);
        client.level = level.unwrap_or(ToolLevel::Reply);
        let is_approved = opening.get("approved") == Some(&Json::Bool(true));
        let mut session =
            McpSession { is_under_daemon: false, ..McpSession::new(client, is_approved) };
        session.initialize(opening);
        session.announce(store, &session.client.clone());
        session
    }

    fn opening(&self, initialize: &Json) -> Object {
        let name = initialize.at(&["clientInfo", "name"]).cloned();
        object! { "allow": self.client.level, "approved": self.is_approved }
            .with("clientInfo", object! { "name": name })
    }

    pub(super) fn is_over_link(&self) -> bool {
        self.client.invocation.is_over_link()
    }

    /// Whether the client could be an agent that is declared on another machine.
    pub(super) fn may_be_guest(&self) -> bool {
        matches!(self.client.who, Who::Invoker)
    }

    pub(super) fn step_tool_calls(&mut self, store: &Store) -> Vec<(Json, RelayedResult)> {
        self.tool_calls.step(store.home(), &self.client.invocation.in_codex_thread(None))
    }

    /// Any method but `tools/call`.
    pub(super) fn answer(
        &mut self,
        store: &Store,
        method: &str,
        params: &Json,
    ) -> Result<Json, Fault> {
        self.has_spare_code = true;
        let result = match method {
            "initialize" => self.initialize(params),
            "ping" => Object::new(),
            "tools/list" => {
                if self.is_approved && self.may_be_guest() {
                    let invocation = self.client.invocation.in_codex_thread(None);
                    self.tool_calls.connect_early(store.home(), &invocation);
                }
                if self.is_approved && !self.is_under_daemon {
                    self.announce(store, &self.client_of(&Json::Null));
                }
                // Claude would otherwise hide the tools until its model searches for them.
                let meta = object! { "anthropic/alwaysLoad": true };
                let meta = Some(meta).filter(|_| self.agent == Some(&agent::claude::AGENT));
                let tools = Tool::given_to(&self.client);
                let tools = tools.map(|tool| tool.to_json().with_some("_meta", meta.clone()));
                object! { "tools": Json::array(tools) }
            }
            _ => return Err(Fault::unknown_method(method)),
        };
        Ok(result.into())
    }

    fn initialize(&mut self, params: &Json) -> Object {
        let name = params.at(&["clientInfo", "name"]).and_then(Json::as_str).unwrap_or_default();
        let is_client = |agent: &&Agent| {
            agent.tool_client.name.is_some_and(|own| {
                name.strip_prefix(own).is_some_and(|rest| rest.is_empty() || rest.starts_with('-'))
            })
        };
        self.agent = agent::BUILT_IN.iter().copied().find(is_client);
        self.tool_calls.set_opening(self.opening(params));
        let limits = self.limits();
        self.client.wait =
            limits.wait_when_set_up.filter(|_| self.is_approved).unwrap_or(limits.wait);
        self.client.result_limit = limits.result_limit;

        let offered = params.get("protocolVersion").and_then(Json::as_str);
        let protocol = offered.filter(|offered| PROTOCOLS.contains(offered));
        let asking = if self.client.level == ToolLevel::Ask { ASKING } else { "" };
        let listening = if self.client.has_inbox() { LISTENING } else { "" };
        object! {
            "protocolVersion": protocol.unwrap_or(PROTOCOLS[0]),
            "capabilities": object! { "tools": Object::new() },
            "serverInfo": object! { "name": "tmt", "version": VERSION },
            "instructions": format!("{ANSWERING}{listening}{asking}"),
        }
    }

    fn limits(&self) -> ToolClient {
        self.agent.map_or(ToolClient::UNKNOWN, |agent| agent.tool_client)
    }

    pub(super) fn cancels(&self) -> Cancels {
        self.limits().cancels
    }

    /// Codex names its thread in each call. A thread in our own variables is an outer agent's.
    pub(super) fn client_of(&self, params: &Json) -> ToolUser {
        if self.is_over_link() {
            let key = params.at(&["_meta", KEY]).and_then(Json::as_str);
            return ToolUser {
                invocation: self.client.invocation.over_link(key),
                ..self.client.clone()
            };
        }
        let is_codex = matches!(self.client.who, Who::Invoker)
            && (self.is_under_daemon || self.agent == Some(&codex::AGENT));
        let thread = params.at(&["_meta", "threadId"]).and_then(Json::as_str).filter(|_| is_codex);
        ToolUser {
            invocation: self.client.invocation.in_codex_thread(thread),
            ..self.client.clone()
        }
    }

    /// Refuses a call whose pane only the daemon's variables would tell.
    pub(super) fn check(&self, client: &ToolUser) -> Result<()> {
        let is_inferred = matches!(client.who, Who::Invoker);
        if self.is_under_daemon && is_inferred && client.invocation.codex_thread().is_none() {
            let problem = "Who you are cannot be told, so nothing was done: Codex's shared daemon \
                passes on another pane's TMUX_PANE, and this call names no thread.";
            return Err(PANE_NOT_FOUND.error(problem).and(calling::CODEX_REMEDY));
        }
        Ok(())
    }

    /// Learns the agent's pane if that is still unknown, and has its requests name the tools. A
    /// call is evidence as a listing is: a client that restarts us does not list them again.
    pub(super) fn announce(&mut self, store: &Store, client: &ToolUser) {
        let is_wanted = self.is_approved || self.cancels() == Cancels::Never;
        let is_named = matches!(client.who, Who::Named(_));
        if !is_wanted || is_named || self.announced.is_some() || self.check(client).is_err() {
            return;
        }
        let Ok(roster) = client.roster(store) else { return };
        let Some(pane) = client.identify(&roster).ok().and_then(|caller| caller.pane) else {
            return;
        };
        // An agent that the pane's own has started may have tools that the other lacks.
        let in_pane = agent::in_pane(pane.pane_pid()).agent().map(|running| running.agent);
        let is_another = self.agent.zip(in_pane).is_some_and(|(client, found)| client != found);
        let sign = (self.is_approved && !is_another)
            .then(|| toolset::announce(store.home(), pane, client.level));
        self.announced = Some((pane.clone(), sign.and_then(Result::ok)));
    }

    /// Whether a result would have a reader. A client that never cancels may have given
    /// up on the call, so its agent must be seen to be in a turn.
    pub(super) fn is_listening(&self, store: &Store) -> bool {
        let Some((pane, _)) = self.announced.as_ref().filter(|_| self.cancels() == Cancels::Never)
        else {
            return true;
        };
        PaneStatus::capture(store.home(), pane)
            .is_some_and(|status| status.activity == Activity::Working)
    }
}
