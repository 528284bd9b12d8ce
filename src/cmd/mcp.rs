//! `mcp`: the tools, for the agent that starts this as its MCP server.

use super::Args;
use super::args::usage;
use super::table::{Command, Complete, JSON_UNSUPPORTED, Opt};
use crate::agent::tools::ToolLevel;
use crate::error::Result;
use crate::exchange::inbox::{self, Listener, Stay};
use crate::mcp::{self, McpSession};
use crate::mux::Detail;
use crate::output::Output;
use crate::peer::Roster;
use crate::store::Store;
use crate::tools::{ToolUser, Who};

static ALLOW: Opt = Opt::value("allow", "LEVEL", "reply (the default) only answers; ask also asks")
    .completing(Complete::Words(&["reply", "ask"]));
static APPROVED: Opt =
    Opt::flag("approved", "The agent runs these tools unasked, so requests may name them");
static IDENTITY: Opt = Opt::value("identity", "NAME", "Be this name, for an agent outside tmux")
    .completing(Complete::Identity);

pub(crate) static MCP: Command = Command {
    name: "mcp",
    summary: "Serve an agent the tools to ask and answer, over MCP on stdio",
    options: &[&ALLOW, &APPROVED, &IDENTITY],
    diagnostics: false,
    refuses_json: Some(JSON_UNSUPPORTED),
    run: Some(run),
    ..Command::BLANK
};

fn run(args: &Args, _out: &mut Output) -> Result<()> {
    let level = ToolLevel::from_word(args.text(&ALLOW)?.unwrap_or(ToolLevel::Reply.word()))
        .ok_or_else(|| usage("--allow takes reply or ask."))?;
    let (who, _listener) = match args.text(&IDENTITY)? {
        Some(name) => {
            let store = Store::locate()?;
            // An inbox needs no tmux.
            if let Ok(roster) = Roster::of(&store, &args.invocation, Detail::Basic) {
                inbox::refuse_name_in_pane(&roster, name)?;
            }
            let identity = inbox::owner(&store, &args.invocation, name)?;
            let listener = Listener::start(&store, identity.key, Stay::Session)?;
            store.close();
            (Who::Named(identity.name), Some(listener))
        }
        None => (Who::Invoker, None),
    };
    mcp::serve(McpSession::new(
        ToolUser::new(args.invocation.clone(), who, level),
        args.has(&APPROVED),
    ))
}
