//! `last`: an agent's last answer, from its transcript. Stdout is that and nothing else.

use super::table::{Command, Complete, Operand, Opt};
use super::{Args, Context, stored_answer};
use crate::error::Result;
use crate::json::Object;
use crate::mux::Extent;
use crate::object;
use crate::output::Output;
use crate::program::TMT;
use crate::relay::excerpt::{Excerpt, MAX_TURNS};
use crate::relay::{NAMES_FIRST, NO_TRANSCRIPT, RelayEnd, Resolve, Side};

const SCREEN: Extent = Extent::History(50);

pub(crate) const REFERENCE: Operand = Operand::required("REF").completing(Complete::Target);

pub(crate) static TURNS: Opt =
    Opt::value("turns", "N", "Take N answers and the prompts between them (1 to 20)").short('t');

pub(crate) const LAST_ENTRY: Command = Command {
    name: "last",
    summary: "Print an agent's last answer",
    operands: &[REFERENCE],
    options: &[&TURNS],
    run: Some(run),
    ..Command::BLANK
};

pub(crate) static LAST: Command = LAST_ENTRY;

pub(crate) fn turns(args: &Args) -> Result<usize> {
    Ok(args.count(&TURNS, 1..=MAX_TURNS as i64)?.map_or(1, |count| count as usize))
}

pub(crate) struct LastAnswer {
    pub(crate) excerpt: Excerpt,
    pub(crate) document: Object,
    /// The keys that describe its pane, to follow `document`.
    pane: Object,
    is_screen: bool,
}

fn run(args: &Args, out: &mut Output) -> Result<()> {
    let (LastAnswer { excerpt, document, pane, is_screen }, context) =
        read(args, NAMES_FIRST, out)?;
    if excerpt.is_truncated() && !is_screen {
        out.warn("A part was left out: these turns are over the limit of 8 MiB.");
    }
    let replies = stored_answer::given_in(&context.store, &excerpt);
    for id in &replies {
        out.warn(format!("It gave its full answer as a reply. `{TMT} result {id}` prints that."));
    }
    let replies = if replies.is_empty() { None } else { Some(replies) };
    out.either(document.and(pane).with_some("replies", replies), |out| out.body(&excerpt.text()));
    Ok(())
}

/// Says on stderr what the reference came to, and when the text is no answer.
pub(crate) fn read(
    args: &Args,
    resolve: Resolve,
    out: &mut Output,
) -> Result<(LastAnswer, Context)> {
    let (reference, turns) = (args.operand(0)?, turns(args)?);
    let context = Context::of(args)?;
    let roster = context.roster_with_capture(reference, SCREEN)?;
    let session = RelayEnd::find(&roster, reference, resolve, Side::From)?;
    session.echo().into_iter().for_each(|line| out.stderr_line(line));
    let (excerpt, is_screen) = match session.excerpt(turns) {
        Ok((_, excerpt)) => (excerpt, false),
        Err(why) => {
            let screen = Excerpt::of_screen(&roster.capture(session.pane(), SCREEN)?.text);
            let screen = screen.ok_or_else(|| {
                NO_TRANSCRIPT.error(format!("Nothing to read: {why}, and its screen is empty."))
            })?;
            out.warn(format!("This is the pane's screen, not an answer: {why}."));
            (screen, true)
        }
    };
    let mut document = session.id_json();
    document.set("source", if is_screen { "pane" } else { "transcript" });
    if out.json {
        document.set("turns", excerpt.to_json());
    }
    document.set("truncated", excerpt.is_truncated());
    if let Some((cause, notice)) = excerpt.failure() {
        out.warn(format!("This is not an answer: the turn ended in {}.", cause.noun()));
        document.set("failure", object! { "cause": cause, "message": notice });
    }
    let (document, pane) = (document.and(session.resolution_json()), session.pane_json());
    Ok((LastAnswer { excerpt, document, pane, is_screen }, context))
}
