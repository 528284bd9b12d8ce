//! `make test-agents`: the real agents against a mock model. See tests/agents/README.md.

/// One test for each agent, which calls `$check` with its name.
macro_rules! test_each_agent {
    ($check:ident) => {
        test_each_agent!($check: claude codex gemini opencode pi copilot qwen kimi);
    };
    ($check:ident: $($agent:ident)*) => {$(
        #[test]
        #[ignore = "make test-agents"]
        fn $agent() {
            $check(stringify!($agent));
        }
    )*};
}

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
