//! `last`: an agent's last answer, from its transcript. Stdout is that and nothing else.

use super::table::{Command, Complete, Operand, Opt};
use super::{Args, Context};
use crate::error::Result;
use crate::mux::Extent;
use crate::object;
use crate::output::Output;
use crate::relay::excerpt::{Excerpt, MAX_TURNS};
use crate::relay::{CCMUX, NO_TRANSCRIPT, Session};

const SCREEN: Extent = Extent::History(50);

pub const REFERENCE: Operand = Operand::required("REF").completing(Complete::Target);

pub static TURNS: Opt =
    Opt::value("turns", "N", "Take N answers and the prompts between them (1 to 20)").short('t');

pub const LAST_ENTRY: Command = Command {
    name: "last",
    summary: "Print an agent's last answer",
    operands: &[REFERENCE],
    options: &[&TURNS],
    run: Some(run),
    ..Command::BLANK
};

pub static LAST: Command = LAST_ENTRY;

pub fn turns(args: &Args) -> Result<usize> {
    Ok(args.count(&TURNS, 1..=MAX_TURNS as i64)?.map_or(1, |count| count as usize))
}

pub fn run(args: &Args, out: &mut Output) -> Result<()> {
    let (reference, turns) = (args.operand(0)?, turns(args)?);
    let context = Context::open()?;
    let roster = context.roster_with_capture(reference, SCREEN)?;
    let session = Session::find(&roster, reference, args.program)?;
    session.echo().into_iter().for_each(|line| out.stderr_line(line));
    let (source, excerpt) = match session.excerpt(turns) {
        Ok((_, excerpt)) => ("transcript", excerpt),
        Err(why) => {
            let screen = Excerpt::of_screen(&roster.shot(session.pane(), SCREEN)?.text);
            let screen = screen.ok_or_else(|| {
                NO_TRANSCRIPT.error(format!("Nothing to read: {why}, and its screen is empty."))
            })?;
            out.warn(format!("This is the pane's screen, not an answer: {why}."));
            ("pane", screen)
        }
    };
    if excerpt.truncated && source != "pane" && args.program != CCMUX {
        out.warn("A part was left out: these turns are over the limit of 8 MiB.");
    }
    if out.json {
        let (turns, truncated) = (excerpt.to_json(), excerpt.truncated);
        let mut document = session.id_json();
        document.extend(object! { "source": source, "turns": turns, "truncated": truncated });
        document.extend(session.origin_json(args.program));
        out.document(document);
    } else {
        out.body(&excerpt.text());
    }
    Ok(())
}
