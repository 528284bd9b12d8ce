//! `make test`: a module a capability. Run one with `cargo test --test quick talk::`.

#[path = "../support/mod.rs"]
mod support;

mod agent_settings;
mod agent_setup;
mod ask;
mod attention;
mod awaiting;
mod bindings;
mod careful;
mod codex;
mod config;
mod costs;
mod delivery;
mod doctor;
mod faults;
mod grammar;
mod hooks;
mod import;
mod layers;
mod limits;
mod load;
mod manual;
mod one_client;
mod pair;
mod parsers;
mod profiles;
mod queue;
mod read_only;
mod recognition;
mod relay;
mod release;
mod reply;
mod retention;
mod room;
mod sandbox;
mod screens;
mod shapes;
mod skill;
mod store;
mod talk;
mod team;
mod terminal;
mod transcripts;
mod upgrade;
mod watching;
