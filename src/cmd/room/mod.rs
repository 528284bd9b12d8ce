//! `room`: a file for each family of verbs. `tt` lists the same entries under its own names.

mod chat;
pub(crate) mod context;
mod events;
mod guard;
mod handoff;
mod health;
mod instructions;
mod invite;
mod left_out;
mod members;
mod msg;
mod notes;
mod roles;
mod rooms;
mod standby;
mod state;
mod take;
mod visit;
mod wait;

use super::table::Command;
pub(crate) use left_out::{SELF_UPDATE, UP};
pub(crate) use rooms::{CREATE, LIST, REMOVE};
pub(crate) use visit::{ASK, BRIEF, REPLIES};

/// The verbs that follow `tt` directly.
pub(crate) static VERBS: &[&Command] = &[
    &members::JOIN,
    &members::LEAVE,
    &members::KICK,
    &members::WHOAMI,
    &wait::WAIT,
    &wait::TRY,
    &handoff::RELEASE,
    &handoff::PASS,
    &handoff::ASSIGN,
    &take::TAKE,
    &standby::STANDBY,
    &standby::ACK,
    &msg::MSG,
    &notes::NOTES,
    &events::EVENTS,
    &state::STATE,
    &health::HEALTH,
    &chat::CHAT,
    &instructions::INSTRUCTIONS,
    &roles::ROLES,
    &LIST,
    &UP,
    &SELF_UPDATE,
];

/// The verbs that follow only `room`.
static OF_ROOMS: &[&Command] =
    &[&CREATE, &REMOVE, &BRIEF, &ASK, &REPLIES, &invite::INVITE, &guard::GUARD];

static ALL: [&Command; VERBS.len() + OF_ROOMS.len()] = {
    let mut all = [&LIST; VERBS.len() + OF_ROOMS.len()];
    let (first, rest) = all.split_at_mut(VERBS.len());
    first.copy_from_slice(VERBS);
    rest.copy_from_slice(OF_ROOMS);
    all
};

pub(crate) static ROOM: Command = Command {
    name: "room",
    summary: "Take turns at a checkout, and share one stream of events",
    options: context::COMMON,
    subcommands: &ALL,
    ..Command::BLANK
};
