//! A file a verb: its entry in the command table, and a short `run` that calls down and prints.

pub mod args;
pub mod body;
pub mod table;

pub use args::Args;
use table::{Complete, Group, Operand};

const TARGET: Operand = Operand::required("TARGET").completing(Complete::Target);

pub static ASKING: Group = Group { title: "Ask and answer", commands: &[] };

mod list;
mod name;
mod unbind;
mod whoami;
pub static NAMING: Group = Group {
    title: "Name agents",
    commands: &[&name::NAME, &name::ADD, &list::LIST, &whoami::WHOAMI, &unbind::UNBIND],
};

pub mod check;
pub static WATCHING: Group = Group { title: "See who is busy", commands: &[&check::CHECK] };

pub mod last;

pub static RELAYING: Group = Group { title: "Relay", commands: &[&last::LAST] };

pub static ROOMS: Group = Group { title: "Take turns", commands: &[] };

pub static PAIRING: Group = Group { title: "Pair", commands: &[] };

mod config;
mod init;
pub static SETTINGS: Group =
    Group { title: "Configure", commands: &[&config::CONFIG, &init::INIT] };

pub static SETUP: Group = Group { title: "Set up", commands: &[] };
