//! `learn`: a first tour for a person, and the skill's texts for an agent.

use super::Args;
use super::args::usage;
use super::table::{Command, Complete, JSON_UNSUPPORTED, Operand, Opt};
use crate::error::Result;
use crate::output::Output;
use crate::program::TMT;
use crate::setup::skill::{self, TOPICS};
use crate::text::suggest::did_you_mean;

static SKILL: Opt = Opt::flag("skill", "Print the skill that agents read");

pub(crate) static LEARN: Command = Command {
    name: "learn",
    summary: "Print a short guide, the agents' skill, or one of its topics",
    operands: &[Operand::optional("TOPIC").completing(Complete::Words(TOPICS))],
    options: &[&SKILL],
    refuses_json: Some(JSON_UNSUPPORTED),
    run: Some(run),
    ..Command::BLANK
};

fn run(args: &Args, out: &mut Output) -> Result<()> {
    let text = match (args.optional_operand(0)?, args.has(&SKILL)) {
        (None, false) => guide().into(),
        (None, true) => skill::text(),
        (Some(_), true) => return Err(usage("Give a topic or --skill, not both.")),
        (Some(name), false) => skill::topic(name).ok_or_else(|| {
            let hint = did_you_mean(name, TOPICS.iter().copied());
            usage(format!("Unknown topic '{name}'.{hint} The topics are {}.", TOPICS.join(", ")))
        })?,
    };
    out.exact(&text);
    Ok(())
}

fn guide() -> String {
    let topics = TOPICS.join(", ");
    format!(
        "\
{TMT} lets an agent in one tmux pane ask an agent in another, and get its exact answer.

1. Let your agents ask and answer each other. Then start them in tmux panes.
     {TMT} install --allow=ask

2. Find their panes, and give them names.
     {TMT} panes
     {TMT} add %3 reviewer

3. Ask, or tell your own agent to \"ask reviewer\". The question is typed into that
   pane when its agent is idle, and the answer is printed here.
     {TMT} ask reviewer 'Any bugs in src/parser.rs?'

4. Ask several at once, or whichever is free, and see who is doing what.
     {TMT} ask reviewer tester 'Review the diff.'
     {TMT} ask --any reviewer tester 'Run the tests.'
     {TMT} status

A timeout cancels nothing, so do not ask again: `{TMT} await ID` goes on waiting.
When something does not work, `{TMT} doctor` says why and how to fix it.

More: {TMT} learn TOPIC ({topics}), {TMT} learn --skill, man {TMT}
"
    )
}
