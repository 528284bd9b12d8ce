//! The rules that let an agent run this program without asking its user.
//!
//! They list what is allowed, so a new command is not until someone adds it here. Left out on
//! purpose: raw typing (`type`, which is `ccmux send`), whatever changes settings or installs,
//! whatever starts or ends agents, and what belongs to the person at the console or starts their
//! editor. A rule starts with its verb, so none covers a line with `-L` or `-S`, which come first.

use std::path::PathBuf;

use super::programs;
use crate::error::{ERROR, Result};
use crate::program::TMT;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum AllowLevel {
    /// Answering, and reading the requests to the caller and our help.
    Reply,
    All,
}

impl AllowLevel {
    pub(crate) const BOTH: [AllowLevel; 2] = [AllowLevel::All, AllowLevel::Reply];

    pub(crate) fn option(self) -> &'static str {
        match self {
            AllowLevel::Reply => "--allow=reply",
            AllowLevel::All => "--allow",
        }
    }

    pub(crate) fn notice(self) -> &'static str {
        match self {
            AllowLevel::Reply => {
                "An agent with these rules can, without asking, read a request and answer it with any \
                 text, or with any file that you can read. It cannot send one, or read or type into \
                 a pane."
            }
            AllowLevel::All => {
                "An agent with these rules can, without asking and from outside its sandbox, read \
                 other panes, send messages to the agents and programs in them, and send them any \
                 file that you can read. That lets it run any command as you."
            }
        }
    }
}

/// For `--allow=ask`, which is the MCP server and the rules of [`Level::Reply`].
pub(crate) const ASK_NOTICE: &str = "An agent with these tools can, without asking, send requests \
    to other named agents, which may have more rights than it has. It can answer with any text, or \
    with any file that you can read. It cannot run a command, or read a pane.";

/// With this option, the allowed verb [`SPAWN_VERB`] starts an agent, so the user is still asked.
pub(crate) const SPAWN_OPTION: &str = "--spawn";
pub(crate) const SPAWN_VERB: &str = "handoff";

const ANSWERING: &str = "reply pending learn help";
const OWN: &str = "ask cancel talk send reply result await pending check read x tell queue name \
    this add whoami unbind list ls identity role preamble panes idle wait last handoff pair learn \
    doctor help version status log";
const ROOM: &str = "join leave kick whoami state health status list wait try release pass assign \
    take takeover msg notes events standby ack roles";
const OTHER_ROOMS: &str = "create adopt brief ask replies";

pub const NAMES: [&str; 5] = ["tmt", "tmux-team", "tt", "ccmux", "tmux-talk"];

/// The words with which an allowed command line continues after this name.
pub fn verbs(name: &str) -> Vec<String> {
    let under = |parent: &'static str, verbs: &'static str| {
        verbs.split(' ').map(move |verb| format!("{parent}{verb}"))
    };
    match name {
        "ccmux" => under("", "last handoff").collect(),
        "tmux-talk" => under("", "list whoami send read-screen wait idle").collect(),
        "tt" => under("", ROOM)
            .chain(under("", "help version"))
            .chain(under("room ", "list"))
            .chain(under("room ", OTHER_ROOMS))
            .chain(under("instructions ", "show"))
            .collect(),
        _ => under("", OWN)
            .chain(under("room ", ROOM))
            .chain(under("room ", "invite"))
            .chain(under("room ", OTHER_ROOMS))
            .chain(under("room instructions ", "show"))
            .collect(),
    }
}

pub(crate) fn verbs_at(level: AllowLevel, name: &str) -> Vec<String> {
    match (level, name) {
        (AllowLevel::All, _) => verbs(name),
        (AllowLevel::Reply, "tmt" | "tmux-team") => {
            ANSWERING.split(' ').map(String::from).collect()
        }
        (AllowLevel::Reply, _) => Vec::new(),
    }
}

/// Whether the rules allow this command line.
pub(crate) fn permits(level: AllowLevel, name: &str, arguments: &[String]) -> bool {
    let matches = |verb: &String| {
        let words: Vec<_> = verb.split(' ').map(String::from).collect();
        let spawns =
            verb == SPAWN_VERB && arguments.iter().any(|word| word.starts_with(SPAWN_OPTION));
        arguments.starts_with(&words) && !spawns
    };
    NAMES.contains(&name) && verbs_at(level, name).iter().any(matches)
}

pub(crate) struct Installed {
    pub(crate) name: &'static str,
    pub(crate) paths: Vec<PathBuf>,
}

/// The names that run this program. A rule for any other would allow a stranger.
pub(crate) fn installed() -> Result<Vec<Installed>> {
    let names = NAMES.into_iter().filter(|&name| name != "tmt" || name == TMT);
    let found = names.map(|name| Installed { name, paths: programs::installed_as(name) });
    let found: Vec<_> = found.filter(|it| !it.paths.is_empty()).collect();
    match programs::path_problem() {
        Some((problem, remedy)) if found.is_empty() => Err(ERROR.error(problem).suggest(remedy)),
        _ => Ok(found),
    }
}
