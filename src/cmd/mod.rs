//! A file a verb: its entry in the command table, and a short `run` that calls down and prints.

pub(crate) mod args;
pub(crate) mod body;
mod context;
mod declared;
pub(crate) mod forward;
mod stored_answer;
pub mod table;

pub(crate) use args::Args;
pub(crate) use context::{Context, restart_helpers};
use table::{Complete, Group, Operand, Opt};

use crate::json::Object;
use crate::mux::Pane;
use crate::object;
use crate::output::Output;
use crate::peer::Roster;
use crate::send::outcome::{Accepted, Sent};

pub(crate) const TARGET: Operand = Operand::required("TARGET").completing(Complete::Target);

static IDENTITY: Opt = Opt::value("identity", "NAME", "Act as this identity, not this pane's")
    .completing(Complete::Identity);
static WHEN_IDLE: Opt =
    Opt::flag("when-idle", "Hold the message until the pane is idle, for up to 30 minutes");

/// Outside tmux, nothing else shows on which server a pane was found.
fn warn_outside_tmux(roster: &Roster, pane: &Pane, out: &mut Output) {
    if roster.invocation.access().is_default_server() {
        out.warn(format!("Not inside tmux, so using the server at {}.", pane.endpoint.socket()));
    }
}

/// The JSON keys that say how a delivery went.
fn sent_json(sent: &Sent) -> Object {
    let warnings = Some(sent.warnings.clone()).filter(|it| !it.is_empty());
    object! { "confirmed": sent.confirmed }.with_some("warnings", warnings)
}

/// Prints a delivery's warnings, and gives the JSON keys that say how it went or where it is held.
fn report_delivery(accepted: &mut Accepted, out: &mut Output) -> Object {
    accepted.warnings().iter().for_each(|warning| out.warn(warning));
    match accepted {
        Accepted::Sent(sent) => sent_json(sent),
        Accepted::Queued(queued) => {
            let warnings = Some(queued.warnings.clone()).filter(|it| !it.is_empty());
            object! { "queueId": &queued.id, "expiresAtMs": queued.expires_at }
                .with_some("warnings", warnings)
        }
    }
}

mod answers;
mod ask;
mod await_replies;
mod cancel;
mod mcp;
mod pending;
mod reply;
mod request;
mod result;
mod talk;
pub(crate) mod tell;
mod x;
pub(crate) static ASKING: Group = Group {
    title: "Ask and answer",
    commands: &[
        &ask::ASK,
        &talk::TALK,
        &reply::REPLY,
        &result::RESULT,
        &await_replies::AWAIT,
        &cancel::CANCEL,
        &pending::PENDING,
        &tell::TELL,
        &x::X,
        &mcp::MCP,
    ],
};

mod down;
mod resume;
mod run;
mod spawn;
mod starting;
mod stop;
mod up;
pub(crate) static TEAMS: Group = Group {
    title: "Start and stop agents",
    commands: &[
        &spawn::SPAWN,
        &run::RUN,
        &up::UP,
        &down::DOWN,
        &resume::RESUME,
        &stop::STOP,
        &spawn::GATE,
        &run::KEEP,
    ],
};

mod identity;
mod list;
mod name;
mod preamble;
mod role;
mod unbind;
mod whoami;
pub(crate) static NAMING: Group = Group {
    title: "Name agents",
    commands: &[
        &name::NAME,
        &name::ADD,
        &list::LIST,
        &whoami::WHOAMI,
        &unbind::UNBIND,
        &identity::IDENTITY,
        &role::ROLE,
        &preamble::PREAMBLE,
    ],
};

pub(crate) mod check;
mod explain;
mod focus;
pub(crate) mod idle;
mod log;
pub(crate) mod panes;
mod queue;
mod status;
pub(crate) mod wait;
pub(crate) static WATCHING: Group = Group {
    title: "See who is busy",
    commands: &[
        &status::STATUS,
        &focus::FOCUS,
        &log::LOG,
        &panes::PANES,
        &idle::IDLE,
        &wait::WAIT,
        &check::CHECK,
        &queue::QUEUE,
    ],
};

pub(crate) mod handoff;
pub(crate) mod last;
pub(crate) mod type_text;

pub(crate) static RELAYING: Group =
    Group { title: "Relay", commands: &[&last::LAST, &handoff::HANDOFF, &type_text::TYPE] };

pub(crate) mod room;

pub(crate) static ROOMS: Group = Group { title: "Take turns", commands: &[&room::ROOM] };

pub(crate) static PAIRING: Group = Group { title: "Pair", commands: &[&pair::PAIR] };

mod config;
mod import;
mod init;
mod link;

mod pair;
pub(crate) static SETTINGS: Group = Group {
    title: "Configure",
    commands: &[&config::CONFIG, &init::INIT, &import::IMPORT, &link::LINK],
};

mod doctor;
mod hook;
pub(crate) mod install;
mod learn;
pub(crate) mod uninstall;
mod upgrade;
pub(crate) static SETUP: Group = Group {
    title: "Set up",
    commands: &[
        &install::INSTALL,
        &uninstall::UNINSTALL,
        &doctor::DOCTOR,
        &upgrade::UPGRADE,
        &learn::LEARN,
        &hook::HOOK,
    ],
};
