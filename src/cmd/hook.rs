//! `hook`: what the agents' hooks run. It fails open: whatever goes wrong, the agent carries on.

use std::time::Duration;

use super::Args;
use super::table::{Command, Operand};
use crate::agent::{self, setup::HookMoment};
use crate::error::Result;
use crate::output::Output;
use crate::setup::allow::AllowLevel;
use crate::setup::approval;
use crate::setup::hooks::{HookInput, respond};
use crate::store::Store;
use crate::sys::clock::Deadline;
use crate::sys::input;

/// An event holds the last answer, or a tool's output.
const MAX_EVENT_BYTES: usize = 32 << 20;
/// How long to wait for stdin and for the store. The agent is waiting meanwhile.
const PATIENCE: Duration = Duration::from_secs(2);

pub(crate) static HOOK: Command = Command {
    name: "hook",
    summary: "Take an agent's hook event on stdin",
    operands: &[Operand::required("AGENT"), Operand::required("MOMENT")],
    hidden: true,
    run: Some(run),
    ..Command::BLANK
};

fn run(args: &Args, out: &mut Output) -> Result<()> {
    let Ok(input) = input::read_stdin(MAX_EVENT_BYTES, Deadline::after(PATIENCE)) else {
        return Ok(());
    };
    let word = args.operand(1).unwrap_or_default();
    let level = AllowLevel::BOTH.into_iter().find(|level| approval::hook_word(*level) == word);
    if level.is_some() || word == approval::TOOLS_WORD {
        let answer = match level {
            Some(level) => approval::answer(level, &input),
            None => approval::answer_for_tool(&input),
        };
        if let Some(answer) = answer {
            out.document(answer);
        }
        return Ok(());
    }
    let (Some(event), Ok(store)) = (parse(args, &input), Store::with_patience(PATIENCE)) else {
        return Ok(());
    };
    let (words, failures) = respond::to(&store, &args.invocation, &event);
    failures.iter().for_each(|error| out.trace(|| error.to_string()));
    if !words.is_empty() {
        out.document(event.answer(words.join("\n\n")));
    }
    Ok(())
}

fn parse(args: &Args, input: &[u8]) -> Option<HookInput> {
    let agent = agent::named(args.operand(0).ok()?)?;
    HookInput::parse(agent, HookMoment::from_word(args.operand(1).ok()?)?, input)
}
