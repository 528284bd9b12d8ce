//! `make test-agents`: the real agents against a mock model. See tests/agents/README.md.

mod ask;
mod chat;
mod delivery;
mod endings;
mod pair;
mod relay;
mod rooms;
mod setup;
mod team;
