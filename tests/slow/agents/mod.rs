//! `make test-agents`: the real agents against a mock model. See tests/agents/README.md.

mod ask;
mod chat;
mod codex;
pub mod corpus;
mod delivery;
mod endings;
mod fresh;
mod hosts;
mod loops;
mod modes;
mod pair;
mod relay;
mod rooms;
mod sdk;
mod setup;
mod team;
mod tool_calls;
mod tools;
