//! The link of an agent that is shown in a pane here, and runs on a host.
//!
//! Each such agent has a link of its own, so the near helper that opened it knows who speaks on it,
//! and no message says so. After `hello`, all are notifications:
//!
//! | Method | From | It carries |
//! | --- | --- | --- |
//! | `clues` | near | What helps to find the agent's process and conversation |
//! | `report` | far | What its files say, and a copy of its transcript when that has news |
//! | `line`, `close` | both | One JSON-RPC message of a numbered [call](calls), or that call's end |
//! | `bye` | near | It is declared no longer |
//!
//! A call joins a `tmt` on the far side ([`caller`]) to a process on the near side that has only
//! the rights of the agent's tools.

pub(crate) mod caller;
mod calls;
pub(crate) mod far;
pub(crate) mod guest;
pub(crate) mod near;
pub(crate) mod tool_calls;

/// In `hello`.
pub(crate) const ROLE: &str = "agent";

const CLUES: &str = "clues";
const REPORT: &str = "report";
const LINE: &str = "line";
const CLOSE: &str = "close";
const BYE: &str = "bye";

/// The first message of a call: run one of the verbs that an agent may use.
pub(crate) const COMMAND: &str = "command";
/// The same: run one tool that does not wait.
pub(crate) const TOOL: &str = "tool";
/// The same: be an MCP server from here on.
pub(crate) const TOOLS: &str = "tools";
/// From a command. It is answered once the text has been printed.
pub(crate) const STDOUT: &str = "stdout";
pub(crate) const STDERR: &str = "stderr";
/// To that server: the result of the call with this `requestId` has crossed the link.
pub(crate) const RECEIVED: &str = "tmt/received";
/// What makes an `ask` the same one when it is sent again.
pub(crate) const KEY: &str = "tmt/key";
