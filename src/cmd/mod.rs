//! A file a verb: its entry in the command table, and a short `run` that calls down and prints.

pub mod args;
pub mod body;
pub mod table;

pub use args::Args;
use table::Group;

// A blank line between the groups' modules keeps each list sorted on its own.
mod config;
mod init;

pub static ASKING: Group = Group { title: "Ask and answer", commands: &[] };

pub static NAMING: Group = Group { title: "Name agents", commands: &[] };

pub static WATCHING: Group = Group { title: "See who is busy", commands: &[] };

pub static RELAYING: Group = Group { title: "Relay", commands: &[] };

pub static ROOMS: Group = Group { title: "Take turns", commands: &[] };

pub static PAIRING: Group = Group { title: "Pair", commands: &[] };

pub static SETTINGS: Group =
    Group { title: "Configure", commands: &[&config::CONFIG, &init::INIT] };

pub static SETUP: Group = Group { title: "Set up", commands: &[] };
