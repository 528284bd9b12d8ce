//! `tmt` lets coding agents in terminal panes work with each other. It starts, does one thing and
//! exits: there is no daemon and no thread, and what must outlive a command is in the store.
//!
//! Imports point down this map, never up.
//!
//! | Layer | Module | Its job |
//! | --- | --- | --- |
//! | commands | [`cli`] | The parser, help, completions, and the other tools' spellings |
//! | | [`cmd`] | A file a verb: its table entry, and a `run` that calls down and prints |
//! | | [`mcp`] | The tools, served over MCP on stdio |
//! | what combines features | [`link`] | Links to other hosts, and what travels over them |
//! | | [`setup`] | Skills, hooks, allow rules, upgrading, the doctor |
//! | | [`tools`] | What an agent may do without the right to run anything |
//! | | [`board`] | The team as its person sees it: rows, the live view, the timeline |
//! | | [`team`] | Starting, resuming and stopping agents, and the team file |
//! | features | [`pair`] | Pair sessions and their messages |
//! | | [`room`] | Members, the turn, events, wakes, the console |
//! | | [`relay`] | An agent's last answer, and handing it on |
//! | | [`exchange`] | Requests, replies, attention, retention |
//! | shared | [`send`] | The outbox, its worker, the guard and typing |
//! | | [`peer`] | Names, the caller, targets, status, conversations |
//! | | [`agent`] | Agents' specs, and the readers of their screens and transcripts |
//! | | [`tui`] | A live view in the terminal: keys, a line editor, painting |
//! | the outside | [`output`] | Text or JSON, on stdout and stderr |
//! | | [`config`] | The two settings files |
//! | | [`git`] | A directory's working tree and branch, read from `.git` |
//! | | [`mux`] | tmux and cmux: the only code that spells their command lines |
//! | | [`store`] | The SQLite file, its format, and the doorbell that follows a commit |
//! | | [`rpc`] | JSON-RPC, a message a line |
//! | | [`sys`] | Processes, `poll`, signals, locks, files: the only `unsafe` |
//! | plain data | [`error`], [`json`], [`order`], [`text`], [`program`] | The error type, pure functions, and our own name |
//!
//! A feature owns its rules and its SQL, and imports no other feature. Rules are pure functions
//! with the clock passed in.
//!
//! Three things hold everywhere. A pane is named by its whole [`mux::Endpoint`], which the command
//! that pastes checks again. Nothing is acknowledged before its commit is synced. And [`send`] ends
//! as sent, queued, proven unsent or uncertain, never as a guess.
//!
//! # How to add
//!
//! - **A verb**: a file in `cmd/` with its table entry and `run`, a line in `cmd/mod.rs`, and its
//!   page in `man/`. A test finds each option and error code that the page lacks.
//! - **An ending**, in three files of `exchange/`: its variant of `Outcome` in `state.rs`, its words
//!   in `ending.rs`, which the compiler demands, and its event where that is seen, usually in
//!   `judge.rs`. If the person has to act on it, add it to `board/gather.rs`.
//! - **An agent**, in two files: its spec in `agent/`, and its lines in `agent/mod.rs`. A screen or
//!   a transcript of a new kind is one more file, and one more line, in `agent/reader/` or
//!   `agent/transcript/`. With neither, a user's file of tmt-agents(5) needs no code.
//! - **A tool**, in one file: its entry in `tools/catalogue.rs`, which is served over MCP and over
//!   links alike. Its work goes in `tools/asking.rs` or `tools/answering.rs`.
//!
//! These modules are no public interface. What is `pub` is so for the tests, and may change in any
//! release; the interface is the command line.

pub mod agent;
mod board;
pub mod cli;
pub mod cmd;
mod config;
mod error;
pub mod exchange;
mod git;
pub mod json;
pub mod link;
mod mcp;
pub mod mux;
mod order;
mod output;
pub mod pair;
pub mod peer;
mod program;
pub mod relay;
pub mod room;
pub mod rpc;
mod send;
pub mod setup;
pub mod store;
pub mod sys;
mod team;
pub mod text;
mod tools;
pub mod tui;
