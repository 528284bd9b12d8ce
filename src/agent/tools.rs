//! How an agent is given our MCP server: its entry, where that goes, and what approves it.

use std::time::Duration;

use crate::json::{Json, Object};
use crate::object;

/// The server's name in every agent.
pub(crate) const SERVER: &str = "tmt";

crate::word_enum! {
    /// What the server lets its agent do.
    pub(crate) enum ToolLevel {
        /// Answer, and read what it owes.
        Reply = "reply",
        Ask = "ask",
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Tools {
    pub(crate) file: ServerFile,
    /// Where a project lists its own servers, in the same format.
    pub(crate) project_file: &'static str,
    pub(crate) format: ServerFormat,
    /// The rest of the entry, as JSON: what approves the tools and shows them to the model at once.
    pub(crate) settings: &'static str,
    /// What else approves an installed server.
    pub(crate) approval: Option<ServerApproval>,
    pub(crate) at_launch: Option<AtLaunch>,
    /// Options with which the agent could not use a server that it is given at launch.
    pub(crate) ruled_out_by: &'static str,
    /// This option says that its user wants no servers but those that they name.
    pub(crate) only_named: Option<&'static str>,
}

/// The user's file of servers.
#[derive(Clone, Copy)]
pub(crate) enum ServerFile {
    /// In the agent's directory.
    Own(&'static str),
    /// In the home directory, unless a variable has moved the agent's.
    HomeUnlessMoved(&'static str),
    /// Below `XDG_CONFIG_HOME`.
    Config(&'static str),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum ServerFormat {
    /// `{"mcpServers": {NAME: {"command": ..., "args": [...]}}}`.
    Json,
    /// `{"mcp": {NAME: {"command": [...]}}}`.
    OpenCode,
    /// `[mcp_servers.NAME]`, with `command` and `args`.
    Toml,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum ServerApproval {
    /// An item of `permissions.allow`, in the file of its allow rules.
    Rule,
    /// A `PermissionRequest` hook in this file.
    Hook(&'static str),
}

/// How one run of an agent is given a server, beside its user's.
#[derive(Clone, Copy)]
pub(crate) enum AtLaunch {
    /// In these arguments, `{}` stands for settings that hold the server.
    Arguments(&'static [&'static str]),
    /// This variable holds such settings.
    Variable(&'static str),
    /// This option takes the path of a module for Pi.
    Extension(&'static str),
}

/// Who has the server's name in some settings.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Registered {
    Nobody,
    /// An entry that this program wrote.
    Ours,
    /// An entry that a person wrote, whatever it runs.
    Theirs,
}

impl ToolLevel {
    /// What follows the program in an entry of ours.
    pub(crate) fn arguments(self) -> [String; 3] {
        ["mcp".into(), format!("--allow={}", self.word()), "--approved".into()]
    }

    pub(super) fn is_given_by(words: &[Json]) -> bool {
        [ToolLevel::Reply, ToolLevel::Ask]
            .iter()
            .any(|level| level.arguments().map(Json::from) == words)
    }
}

impl ServerFormat {
    /// The keys that lead to our entry.
    pub(crate) fn path(self) -> [&'static str; 2] {
        match self {
            ServerFormat::Json => ["mcpServers", SERVER],
            ServerFormat::OpenCode => ["mcp", SERVER],
            ServerFormat::Toml => ["mcp_servers", SERVER],
        }
    }
}

impl Tools {
    /// What most agents have.
    pub(crate) const USUAL: Tools = Tools {
        file: ServerFile::Own("settings.json"),
        project_file: "",
        format: ServerFormat::Json,
        settings: "{}",
        approval: None,
        at_launch: None,
        ruled_out_by: "",
        only_named: None,
    };

    pub(crate) fn entry(&self, program: &str, level: ToolLevel) -> Object {
        let arguments = level.arguments().to_vec();
        let entry = match self.format {
            ServerFormat::OpenCode => {
                object! { "command": [vec![program.into()], arguments].concat() }
            }
            _ => object! { "command": program, "args": arguments },
        };
        let settings = Json::parse(self.settings).ok();
        entry.and(settings.as_ref().and_then(Json::as_object).cloned().unwrap_or_default())
    }

    /// Settings that hold only this entry, as the agent takes them on its command line.
    pub(crate) fn inline(&self, entry: Object) -> String {
        let [servers, name] = self.format.path();
        match self.format {
            ServerFormat::Toml => {
                format!("{servers}.{name}={}", super::inline_toml::print(&entry.into()))
            }
            _ => Json::from(Object::new().with(servers, Object::new().with(name, entry))).compact(),
        }
    }

    /// Whether one of these arguments keeps it from using a server that is given at launch.
    pub(crate) fn is_ruled_out(&self, arguments: &[String]) -> bool {
        let mut names = arguments.iter().filter_map(|word| word.split('=').next());
        names.any(|name| super::options::has(self.ruled_out_by, name))
    }
}

/// An agent as a client of `tmt mcp`: what a call may take, with no time-out set for the server.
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
    pub(crate) cancels: Cancels,
}

/// Which calls a client tells the server that it has given up.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Cancels {
    Never,
    /// Those whose result it will not read.
    Unread,
    /// Also those whose result it has read.
    Any,
}

impl ToolClient {
    /// What every known client can take.
    pub(crate) const UNKNOWN: ToolClient = ToolClient {
        name: None,
        wait: Duration::from_secs(25),
        wait_when_set_up: None,
        result_limit: 10_000,
        cancels: Cancels::Unread,
    };

    pub(super) const fn new(name: &'static str, wait_s: u64, result_limit: usize) -> ToolClient {
        let wait = Duration::from_secs(wait_s);
        ToolClient { name: Some(name), wait, result_limit, ..ToolClient::UNKNOWN }
    }
}
